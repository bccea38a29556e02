#include "plan/fit/facts.h"

#include "plan/fit/loop_dimensions.h"
#include "plan/fit/selections.h"
#include "plan/fuse.h"

#include <limits.h>

static void link_nodes(const frit_facts *facts, const int *nests) {
    const frit_function *function = facts->function;
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        if (node->op == FRIT_OP_RESULT) {
            frit_facts_of_producer(facts, node)->values[node->attrs.position->index] = node;
            continue;
        }
        frit_node_facts *own = &facts->of[i];
        own->values = FRIT_ARRAY(facts->arena, const frit_node *, frit_result_count(node));
        if (!frit_has_trait(node, FRIT_TRAIT_MANY))
            own->values[0] = node;
        own->is_stored = node->op != FRIT_OP_OPTIMIZATION_BARRIER && (nests[i] >= 0 || frit_stands_alone(node));
        own->is_anchored = own->is_stored && node->operand_count;
        for (int k = 0; k < node->operand_count; k++) {
            FRIT_PUSH(facts->arena, facts->of[node->operands[k]->id].readers, node);
            own->is_anchored |= frit_facts_of_producer(facts, node->operands[k])->is_anchored;
        }
    }
}

static bool compares_floats(const frit_node *op) {
    return op->op == FRIT_OP_COMPARE && frit_dtype_is(op->operands[0]->type.dtype, FRIT_KIND_INEXACT) &&
           op->operands[0] != op->operands[1] && !frit_splat_of(op->operands[0]) && !frit_splat_of(op->operands[1]);
}

const bool *frit_find_compared(frit_arena *arena, const frit_function *function) {
    bool *is_compared = FRIT_ARRAY(arena, bool, function->node_count);
    for (int i = function->node_count - 1; i >= 0; i--) {
        const frit_node *node = function->nodes[i];
        /* A dot or a long sum is computed only once, so all its readers see the same bits, whatever its operands'
         * are. */
        bool mixes = node->op == FRIT_OP_DOT || node->op == FRIT_OP_RAGGED_DOT || node->op == FRIT_OP_CONVOLUTION ||
                     (frit_is_long_reduction(node) && frit_monoid_of(node->regions[0]) == FRIT_OP_ADD);
        for (int k = 0; (compares_floats(node) || (is_compared[i] && !mixes)) && k < node->operand_count; k++)
            is_compared[node->operands[k]->id] = true;
    }
    return is_compared;
}

frit_facts frit_gather_facts(frit_arena *arena, const frit_machine *machine, const frit_function *function) {
    frit_facts facts = {arena, function, FRIT_ARRAY(arena, frit_node_facts, function->node_count), machine};
    link_nodes(&facts, frit_fuse(arena, machine, function, false).nests);
    for (int i = 0; i < function->result_count; i++) {
        facts.of[function->results[i]->id].is_result = true;
        facts.of[function->results[i]->id].reach = INT_MAX;
    }
    for (int i = function->node_count - 1; i >= 0; i--) {
        const frit_node *node = function->nodes[i];
        int reach = facts.of[i].is_stored ? i : facts.of[i].reach;
        for (int k = 0; k < node->operand_count; k++)
            facts.of[node->operands[k]->id].reach = (int)frit_max(facts.of[node->operands[k]->id].reach, reach);
    }
    return facts;
}

static bool is_scalar(frit_type type) {
    return type.shape.count == 0 && type.dtype != FRIT_TOKEN;
}

static bool is_barrier_of_one_array(const frit_node *op) {
    return op->op == FRIT_OP_OPTIMIZATION_BARRIER &&
           (op->operand_count == 1 || (op->operand_count == 2 && is_scalar(op->operands[1]->type)));
}

static void let_rows_be_cut(const frit_facts *facts, const frit_node *selection, frit_dimension_rule *rule) {
    int64_t along = selection->op == FRIT_OP_TOP_K ? selection->operands[0]->type.shape.count - 1
                                                   : selection->attrs.axes->dimensions.at[0];
    frit_factor *factors = FRIT_COPY(facts->arena, frit_factor, rule->factors, rule->factor_count);
    for (int i = 0; i < rule->operands[0][along].count; i++)
        factors[rule->operands[0][along].at[i]].kind = FRIT_FACTOR_REDUCED;
    rule->factors = factors;
}

const frit_dimension_rule *frit_rule_of(const frit_facts *facts, const frit_node *op) {
    frit_dimension_rule *rule = &facts->of[op->id].rule;
    if (rule->results)
        return rule;
    frit_node model = *op;
    if (is_barrier_of_one_array(op)) {
        model.op = FRIT_OP_ADD;
        model.type = op->operands[0]->type;
    }
    *rule = op->op == FRIT_OP_WHILE
                ? frit_find_loop_dimensions(facts->arena, facts->machine, op, &facts->of[op->id].loop_dimensions)
                : frit_dimension_rule_of(facts->arena, &model);
    if (frit_is_selection(facts, op))
        let_rows_be_cut(facts, op, rule);
    return rule;
}

static frit_ints shape_at(const frit_node *op, int port) {
    return port < 0 ? frit_result_type(op, ~port).shape : op->operands[port]->type.shape;
}

static frit_ints factors_at(const frit_dimension_rule *rule, int port, int dimension) {
    return (port < 0 ? rule->results[~port] : rule->operands[port])[dimension];
}

static int first_long_factor(const frit_dimension_rule *rule, frit_ints factors) {
    for (int i = 0; i < factors.count; i++)
        if (rule->factors[factors.at[i]].size != 1 || rule->factors[factors.at[i]].slides)
            return (int)factors.at[i];
    return -1;
}

int frit_leading_factor(const frit_facts *facts, const frit_node *op, int port, int dimension) {
    const frit_dimension_rule *rule = frit_rule_of(facts, op);
    int factor = first_long_factor(rule, factors_at(rule, port, dimension));
    return factor < 0 || rule->factors[factor].slides || rule->factors[factor].kind == FRIT_FACTOR_UNCUTTABLE ? -1
                                                                                                              : factor;
}

int frit_led_dimension(const frit_facts *facts, const frit_node *op, int port, int factor) {
    const frit_dimension_rule *rule = frit_rule_of(facts, op);
    for (int d = 0; d < shape_at(op, port).count; d++) {
        frit_ints factors = factors_at(rule, port, d);
        if (frit_ints_find(factors, factor) >= 0)
            return first_long_factor(rule, factors) == factor ? d : FRIT_BURIES_FACTOR;
    }
    return FRIT_LACKS_FACTOR;
}
