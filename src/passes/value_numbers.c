#include "passes/value_numbers.h"

#include "base/table.h"
#include "ops/scalar.h"
#include "passes/counted_loops.h"
#include "passes/picks.h"

#include <math.h>

typedef frit_value_number value;

static void number_function(const frit_numbering *outer, const frit_function *function, const value *arguments,
                            value *results);

static value number_constant(const frit_node *node) {
    const void *splat = frit_splat_of(node);
    if (!splat || !frit_dtype_is(node->type.dtype, FRIT_KIND_FLOAT))
        return (value){frit_operation_hash(node), .may_be_product = true};
    double size = fabs(frit_load_number(node->type.dtype, splat));
    return (value){.number = frit_hash_bytes(node->type.dtype, &size, sizeof size)};
}

/* Whether its elements are the first operand's, moved or negated. Static slices are told apart, since they are mostly
 * the different components of a vector. */
static bool keeps_number(const frit_node *node) {
    return (frit_is_view_of_one(node) && node->op != FRIT_OP_SLICE) || node->op == FRIT_OP_NEGATE ||
           node->op == FRIT_OP_REDUCE_PRECISION;
}

static value number_op(const frit_numbering *n, const frit_node *node, int result) {
    frit_dtype dtype = frit_result_type(node, result).dtype;
    value v = {frit_attrs_hash(frit_hash_word(node->op, (uint64_t)result << 8 | dtype), frit_ops[node->op].schema,
                               node->attrs.any),
               .may_be_product = node->op == FRIT_OP_MULTIPLY};
    bool ignores_order = frit_has_trait(node, FRIT_TRAIT_MONOID) || node->op == FRIT_OP_SUBTRACT;
    uint64_t operands = node->region_count ? frit_monoid_of(node->regions[0]) : 0;
    for (int k = 0; k < node->operand_count; k++) {
        value x = frit_number_of(n, node->operands[k]);
        operands += frit_hash_word(ignores_order ? 0 : (uint64_t)k, x.number);
        v.may_be_product |= x.may_be_product && node->operands[k]->type.dtype == dtype && frit_may_pick(node);
        v.is_negated ^= x.is_negated && (node->op == FRIT_OP_MULTIPLY || node->op == FRIT_OP_SLICE);
    }
    v.number = frit_hash_word(v.number, operands);
    if (keeps_number(node) || node->op == FRIT_OP_DYNAMIC_UPDATE_SLICE) {
        /* An update takes the number of what it writes, so that a value which one loop stacks is recognized in the
         * next. */
        value source = frit_number_of(n, node->operands[node->op == FRIT_OP_DYNAMIC_UPDATE_SLICE]);
        v.number = source.number;
        v.is_negated = source.is_negated != (node->op == FRIT_OP_NEGATE);
    }
    return v;
}

/* A carry takes the number of its initial value, except that carries which start from the same constant get different
 * numbers. */
static void number_loop(const frit_numbering *n, const frit_node *loop, value *carries, value *results) {
    for (int i = 0; i < loop->operand_count; i++) {
        const frit_node *next = frit_producer_of(loop->regions[1]->results[i]);
        if (frit_is_invariant(loop, i))
            continue;
        if (frit_splat_of(loop->operands[i]))
            carries[i].number = frit_hash_word(carries[i].number, (uint64_t)i);
        carries[i].may_be_product = next->op == FRIT_OP_MULTIPLY || frit_may_pick(next);
    }
    number_function(n, loop->regions[0], carries, &(value){0});
    number_function(n, loop->regions[1], carries, results);
}

static void number_case(const frit_numbering *n, const frit_node *node, const value *arguments, value *results) {
    value *others = FRIT_ARRAY(n->arena, value, node->result_count);
    for (int r = 0; r < node->region_count; r++) {
        number_function(n, node->regions[r], arguments, r ? others : results);
        for (int i = 0; r && i < node->result_count; i++)
            results[i].may_be_product |= others[i].may_be_product;
    }
}

static const value *number_node(const frit_numbering *n, const frit_node *node) {
    if (node->op == FRIT_OP_RESULT)
        return n->numbers[node->operands[0]->id] + node->attrs.position->index;
    value *results = FRIT_ARRAY(n->arena, value, frit_result_count(node));
    if (node->op != FRIT_OP_OPTIMIZATION_BARRIER && node->op != FRIT_OP_WHILE && node->op != FRIT_OP_CASE) {
        for (int i = 0; i < frit_result_count(node); i++)
            results[i] = node->op == FRIT_OP_CONSTANT ? number_constant(node) : number_op(n, node, i);
        return results;
    }
    value *operands = FRIT_ARRAY(n->arena, value, node->operand_count);
    for (int k = 0; k < node->operand_count; k++)
        operands[k] = frit_number_of(n, node->operands[k]);
    if (node->op == FRIT_OP_WHILE)
        number_loop(n, node, operands, results);
    else if (node->op == FRIT_OP_CASE)
        number_case(n, node, operands + 1, results);
    return node->op == FRIT_OP_OPTIMIZATION_BARRIER ? operands : results;
}

static void number_function(const frit_numbering *outer, const frit_function *function, const value *arguments,
                            value *results) {
    frit_numbering n = *outer;
    n.function = function;
    n.numbers = FRIT_ARRAY(n.arena, const value *, function->node_count);
    for (int i = 0; i < function->node_count; i++)
        n.numbers[i] = i < function->parameter_count ? &arguments[i] : number_node(&n, function->nodes[i]);
    n.visit(&n);
    for (int i = 0; i < function->result_count; i++)
        results[i] = frit_number_of(&n, function->results[i]);
}

void frit_number_values(frit_arena *arena, const frit_function *function, void (*visit)(const frit_numbering *n),
                        void *context) {
    value *arguments = FRIT_ARRAY(arena, value, function->parameter_count);
    for (int i = 0; i < function->parameter_count; i++)
        arguments[i] = (value){frit_operation_hash(function->nodes[i]), .may_be_product = true};
    number_function(&(frit_numbering){arena, visit, .context = context}, function, arguments,
                    FRIT_ARRAY(arena, value, function->result_count));
}

bool frit_may_cancel(const frit_numbering *n, const frit_node *sum, int side) {
    value own = frit_number_of(n, sum->operands[side]), other = frit_number_of(n, sum->operands[!side]);
    return (sum->op == FRIT_OP_SUBTRACT || other.is_negated != own.is_negated) && other.may_be_product;
}
