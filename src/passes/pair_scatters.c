/* Makes one scatter of two that have the same indices, since finding an element costs more than updating it. Such pairs
 * are the counts and the weights of a histogram, or the gradients of two tables that one index reads.
 *
 *     x.at[i].add(u), y.at[i].set(v)   ->   scatter(x, y, i, u, v), with a region that adds and overwrites
 */
#include "passes/indexed.h"
#include "passes/sweep.h"

#include "ir/indexing.h"

enum { MIN_UPDATES = 512, MAX_DISTANCE = 200 /* In nodes. */, MAX_REGION_NODES = 4 };

static bool may_pair(const frit_node *node) {
    return node->op == FRIT_OP_SCATTER && node->result_count == 1 && !node->attrs.scatter->update_window_dims.count &&
           node->regions[0]->node_count <= MAX_REGION_NODES &&
           frit_type_elements(node->operands[2]->type) >= MIN_UPDATES;
}

/* The second must not need the first. One that may be regrouped would lose that beside one that may not. */
static bool are_pair(const frit_node *first, const frit_node *second) {
    return may_pair(second) && second->operands[1] == first->operands[1] &&
           frit_attrs_equal(&frit_scatter_schema, first->attrs.any, second->attrs.any) &&
           frit_ints_equal(first->result_types[0].shape, second->result_types[0].shape) &&
           frit_may_regroup_scatter(first) == frit_may_regroup_scatter(second) &&
           frit_can_copy_early(second->operands[0], first) && frit_can_copy_early(second->operands[2], first);
}

static const void *find_second(const frit_sweep *s, const void *context, const frit_node *first) {
    (void)context;
    if (!may_pair(first) || s->uses[first->operands[1]->id] < 2)
        return NULL;
    for (int i = first->id + 1; i < frit_min(s->function->node_count, first->id + MAX_DISTANCE); i++)
        if (are_pair(first, s->function->nodes[i]))
            return s->function->nodes[i];
    return NULL;
}

static const frit_function *build_both(const frit_builder *outer, const frit_node *const pair[2]) {
    frit_builder b = frit_builder_nested(outer);
    const frit_node *arguments[2][2], *results[2];
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < 2; i++)
            arguments[i][side] = frit_build_parameter(&b, frit_scalar_type(pair[i]->result_types[0].dtype));
    for (int i = 0; i < 2; i++)
        frit_build_inline(&b, pair[i]->regions[0], arguments[i], &results[i]);
    return frit_builder_end(&b, (frit_str){0}, results, 2);
}

static void make_pair(frit_sweep *s, const frit_node *first, const void *matched) {
    const frit_node *pair[] = {first, matched}, *operands[5];
    if (s->copies[first->id])
        return;
    if (s->copies[pair[1]->id]) {
        frit_copy_node(s, first);
        return;
    }
    for (int i = 0; i < 2; i++) {
        operands[i] = frit_copy_early(s, pair[i]->operands[0]);
        operands[3 + i] = frit_copy_early(s, pair[i]->operands[2]);
    }
    operands[2] = s->copies[first->operands[1]->id];
    s->b->location = first->location;
    const frit_function *region = build_both(s->b, pair);
    const frit_node *both = frit_build(s->b, (frit_node){FRIT_OP_SCATTER, .operands = operands, .operand_count = 5,
                                                         .regions = &region, .region_count = 1, .attrs = first->attrs});
    for (int i = 0; i < 2; i++) {
        s->copies[pair[i]->id] = both;
        frit_replace_node(s, pair[i], frit_build_result(s->b, both, i));
    }
}

static const frit_function *sweep(frit_sweep *s) {
    return frit_sweep_with(s, NULL, find_second, make_pair);
}

const frit_function *frit_pair_scatters(frit_arena *arena, const frit_function *function) {
    if (!frit_has_node(function, may_pair))
        return function;
    return frit_run_sweeps(arena, function, &(frit_sweepers){(frit_sweeper *const[]){sweep}, .count = 1});
}
