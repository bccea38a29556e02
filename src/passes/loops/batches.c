/* Each dimension of each value, and each factor of each op's dimension rule, is an entry of a union-find. An op joins
 * its factors to the dimensions that they lead, and a loop or a case joins what passes through it. One walk does it. */
#include "passes/loops/batches.h"

#include "ir/library_operation.h"

enum { MAX_CONJUNCTS = 4 };

static const frit_node *find_any(const frit_node *test, int depth) {
    const frit_node *op = frit_producer_of(test);
    if (op->op == FRIT_OP_AND && depth < MAX_CONJUNCTS) {
        const frit_node *first = find_any(op->operands[0], depth + 1);
        return first ? first : find_any(op->operands[1], depth + 1);
    }
    const void *start = op->op == FRIT_OP_REDUCE ? frit_splat_of(op->operands[1]) : NULL;
    return start && frit_monoid_of(op->regions[0]) == FRIT_OP_OR && !*(const char *)start ? op : NULL;
}

const frit_node *frit_find_any_test(const frit_node *loop) {
    return find_any(loop->regions[0]->results[0], 0);
}

bool frit_is_plain_sum(const frit_node *op) {
    bool adds = op->op == FRIT_OP_DOT || (op->op == FRIT_OP_REDUCE && frit_monoid_of(op->regions[0]) == FRIT_OP_ADD);
    return adds && frit_dtypes[frit_result_type(op, 0).dtype].bits >= 32 &&
           frit_dtype_is(frit_result_type(op, 0).dtype, FRIT_KIND_INTEGER | FRIT_KIND_FLOAT);
}

static int root_of(const frit_batches *b, int entry) {
    frit_batch_class *sets = b->sets.at;
    while (sets[entry].number != entry)
        entry = sets[entry].number = sets[sets[entry].number].number;
    return entry;
}

static void add_entry(frit_batches *b, int64_t rows) {
    frit_batch_class alone = {b->sets.count, rows, false};
    FRIT_PUSH(b->arena, b->sets, alone);
}

static void join(const frit_batches *b, int x, int y) {
    frit_batch_class *kept = &b->sets.at[root_of(b, x)], *joined = &b->sets.at[root_of(b, y)];
    kept->rows = frit_gcd(kept->rows, joined->rows);
    kept->is_summed |= joined->is_summed;
    joined->number = kept->number;
}

static void forbid(const frit_batches *b, int entry) {
    b->sets.at[root_of(b, entry)].rows = 1;
}

static void join_all(const frit_batches *b, int x, int y, int count) {
    for (int d = 0; d < count; d++)
        join(b, x + d, y + d);
}

static int first_of_result(const frit_batch_region *r, const frit_node *op, int result) {
    int first = r->first_dimensions[op->id];
    for (int i = 0; i < result; i++)
        first += op->result_types[i].shape.count;
    return first;
}

/* Only the major factor of a dimension can cut it into contiguous parts. */
static void join_factors(const frit_batches *b, const frit_dimension_rule *rule, int first_factor,
                         const frit_ints *dimensions, int first_dimension, int rank) {
    for (int d = 0; d < rank; d++) {
        bool leads = true;
        for (int i = 0; i < dimensions[d].count; i++) {
            int factor = (int)dimensions[d].at[i];
            if (rule->factors[factor].size == 1 && !rule->factors[factor].slides)
                continue;
            if (leads)
                join(b, first_factor + factor, first_dimension + d);
            else
                forbid(b, first_factor + factor);
            leads = false;
        }
    }
}

static void join_by_rule(frit_batches *b, const frit_batch_region *r, const frit_node *op, bool is_any_test) {
    const frit_dimension_rule *rule = &r->rules[op->id];
    r->rules[op->id] = frit_dimension_rule_of(b->arena, op);
    int first = r->first_factors[op->id] = b->sets.count;
    for (const frit_factor *factor = rule->factors; factor < rule->factors + rule->factor_count; factor++) {
        bool is_summed = factor->kind == FRIT_FACTOR_REDUCED && frit_is_plain_sum(op);
        bool can_cut = (factor->kind == FRIT_FACTOR_PARALLEL && !factor->slides) || is_summed || is_any_test;
        add_entry(b, can_cut ? factor->size : 1);
        b->sets.at[b->sets.count - 1].is_summed = is_summed;
    }
    for (int k = 0; k < op->operand_count; k++)
        join_factors(b, rule, first, rule->operands[k], r->first_dimensions[op->operands[k]->id],
                     op->operands[k]->type.shape.count);
    for (int i = 0; i < frit_result_count(op); i++)
        join_factors(b, rule, first, rule->results[i], first_of_result(r, op, i), frit_result_type(op, i).shape.count);
}

static void join_linear_algebra(const frit_batches *b, const frit_batch_region *r, const frit_node *call) {
    for (int port = -call->result_count; port < call->operand_count; port++) {
        int rank = (port < 0 ? call->result_types[~port] : call->operands[port]->type).shape.count;
        int first = port < 0 ? first_of_result(r, call, ~port) : r->first_dimensions[call->operands[port]->id];
        bool lacks_batch = rank == 2 && frit_calls(call, "frit.solve");
        for (int d = 0; d < rank; d++) {
            if (d < frit_batch_rank_of_call(call) && !lacks_batch)
                join(b, r->first_dimensions[call->operands[0]->id] + d, first + d);
            else
                forbid(b, first + d);
        }
    }
}

static frit_batch_region *walk_control(frit_batches *b, const frit_node *op);

static void join_control(const frit_batches *b, const frit_batch_region *r, const frit_node *op) {
    const frit_batch_region *regions = r->regions[op->id];
    int skipped = op->op == FRIT_OP_CASE;
    for (int i = 0; i < op->region_count; i++)
        for (int k = skipped; k < op->operand_count; k++)
            join_all(b, r->first_dimensions[op->operands[k]->id], regions[i].first_dimensions[k - skipped],
                     op->operands[k]->type.shape.count);
    for (int i = !skipped; i < op->region_count; i++)
        for (int k = 0, first = r->first_dimensions[op->id]; k < op->result_count;
             first += op->result_types[k++].shape.count)
            join_all(b, first, regions[i].first_dimensions[op->regions[i]->results[k]->id],
                     op->result_types[k].shape.count);
}

static bool walk_node(frit_batches *b, const frit_batch_region *r, const frit_node *node, const frit_node *any_test) {
    if (node->op == FRIT_OP_RESULT) {
        r->first_dimensions[node->id] = first_of_result(r, node->operands[0], (int)node->attrs.position->index);
        return true;
    }
    r->first_dimensions[node->id] = b->sets.count;
    for (int i = 0; i < frit_result_count(node); i++)
        for (int d = 0; d < frit_result_type(node, i).shape.count; d++)
            add_entry(b, frit_result_type(node, i).shape.at[d]);
    switch (node->op) {
    case FRIT_OP_PARAMETER:
    case FRIT_OP_CONSTANT: return true;
    case FRIT_OP_WHILE:
    case FRIT_OP_CASE:
        if (!(r->regions[node->id] = walk_control(b, node)))
            return false;
        join_control(b, r, node);
        return true;
    case FRIT_OP_OPTIMIZATION_BARRIER:
        for (int k = 0; k < node->operand_count; k++)
            join_all(b, r->first_dimensions[node->operands[k]->id], first_of_result(r, node, k),
                     node->operands[k]->type.shape.count);
        return true;
    case FRIT_OP_CUSTOM_CALL:
        if (frit_calls_linear_algebra(node))
            join_linear_algebra(b, r, node);
        return frit_calls_linear_algebra(node);
    default:
        if (b->sets.count > r->first_dimensions[node->id] || !frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE))
            join_by_rule(b, r, node, node == any_test);
        return true;
    }
}

static frit_batch_region *walk_control(frit_batches *b, const frit_node *op) {
    frit_batch_region *regions = FRIT_ARRAY(b->arena, frit_batch_region, op->region_count);
    for (int i = 0; i < op->region_count; i++) {
        const frit_function *function = op->regions[i];
        int count = function->node_count;
        regions[i] = (frit_batch_region){function, FRIT_ARRAY(b->arena, int, count), FRIT_ARRAY(b->arena, int, count),
                                         FRIT_ARRAY(b->arena, frit_dimension_rule, count),
                                         FRIT_ARRAY(b->arena, frit_batch_region *, count)};
        const frit_node *any_test = op->op == FRIT_OP_WHILE && i == 0 ? frit_find_any_test(op) : NULL;
        for (int n = 0; n < count; n++)
            if (!walk_node(b, &regions[i], function->nodes[n], any_test))
                return NULL;
    }
    for (int k = 0; op->op == FRIT_OP_WHILE && k < op->operand_count; k++) {
        int carry = regions[1].first_dimensions[k], rank = op->operands[k]->type.shape.count;
        join_all(b, carry, regions[0].first_dimensions[k], rank);
        join_all(b, carry, regions[1].first_dimensions[op->regions[1]->results[k]->id], rank);
    }
    return regions;
}

/* A part would need a whole row and a whole column of such a value. */
static void forbid_squares(const frit_batches *b, const frit_batch_region *r) {
    for (int i = 0; i < r->function->node_count; i++) {
        const frit_node *node = r->function->nodes[i];
        for (int d = 1; d < node->type.shape.count; d++)
            for (int other = 0; other < d; other++)
                if (root_of(b, r->first_dimensions[i] + d) == root_of(b, r->first_dimensions[i] + other))
                    forbid(b, r->first_dimensions[i] + d);
        for (int k = 0; r->regions[i] && k < node->region_count; k++)
            forbid_squares(b, &r->regions[i][k]);
    }
}

const frit_batches *frit_find_batches(frit_arena *arena, const frit_node *loop) {
    frit_batches *b = FRIT_NEW(arena, frit_batches);
    b->arena = arena;
    b->regions = frit_has_effects(loop) ? NULL : walk_control(b, loop);
    for (int i = 0; b->regions && i < loop->region_count; i++)
        forbid_squares(b, &b->regions[i]);
    return b->regions ? b : NULL;
}

frit_batch_class frit_batch_at(const frit_batches *batches, const frit_batch_region *region, const frit_node *value,
                               int dimension) {
    return batches->sets.at[root_of(batches, region->first_dimensions[value->id] + dimension)];
}

static int find_entry(const frit_batches *batches, int first, int count, int number) {
    for (int i = 0; i < count; i++)
        if (root_of(batches, first + i) == number)
            return i;
    return -1;
}

int frit_batch_dimension(const frit_batches *batches, const frit_batch_region *region, const frit_node *value,
                         int number) {
    return find_entry(batches, region->first_dimensions[value->id], value->type.shape.count, number);
}

int frit_batch_factor(const frit_batches *batches, const frit_batch_region *region, const frit_node *op, int number) {
    return find_entry(batches, region->first_factors[op->id], region->rules[op->id].factor_count, number);
}
