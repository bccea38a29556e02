/* A binary search, as in `searchsorted` and `interp`, is a short loop of gathers. It is unrolled, and so fuses into one
 * kernel that keeps each search in a register:
 *
 *     for 10 trips:  low, high = f(low, high, table[middle], x)   ->   f(f(... f(0, 1000, table[500], x) ...))
 *
 * An early step can probe only a few places, which follow from the *path*: a bit for each decision so far. Those probes
 * are gathered once, into a table that is small enough for registers:
 *
 *     table[middle], in the third step   ->   table[[125, 625, 375, 875]][path]
 *
 * The same elements are probed, so the table need not be sorted. */
#include "passes/binary_searches.h"

#include "ir/lookups.h"
#include "ir/updates.h"
#include "passes/counted_loops.h"

enum {
    MAX_SEARCH_TRIPS = 32,
    MAX_SEARCH_OPS = 24,
    MIN_SEARCHES = 64,
    MIN_TABULATED_SEARCHES = 1 << 13, /* They repay the kernels that make the small tables. */
    MAX_DECISIONS = 6,
    PATHS = 1 << MAX_DECISIONS,
};

static bool is_step_of_search(const frit_node *loop, const frit_node *node) {
    if (node->op == FRIT_OP_GATHER)
        return node->operands[0]->op == FRIT_OP_PARAMETER && frit_is_invariant(loop, node->operands[0]->id) &&
               frit_ints_all(node->attrs.gather->slice_sizes, 1);
    return frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) &&
           !(frit_has_trait(node, FRIT_TRAIT_COSTLY) && frit_dtype_is(node->type.dtype, FRIT_KIND_INEXACT));
}

/* Returns 0 if the loop's body is not a step of searches. */
static int64_t count_searches(const frit_node *loop) {
    const frit_function *body = loop->regions[1];
    int64_t searches = 0, ops = 0;
    for (int i = body->parameter_count; i < body->node_count; i++) {
        const frit_node *node = body->nodes[i];
        if (node->op == FRIT_OP_CONSTANT || node->op == FRIT_OP_BROADCAST || node->op == FRIT_OP_RESHAPE)
            continue;
        if (!is_step_of_search(loop, node) || ++ops > MAX_SEARCH_OPS)
            return 0;
        searches = node->op == FRIT_OP_GATHER ? frit_type_elements(node->type) : searches;
    }
    return searches;
}

bool frit_steps_searches(const frit_node *loop) {
    return count_searches(loop) >= MIN_SEARCHES;
}

/* A node of the unrolled loop. If its elements follow from their paths alone, `by_path` has the one for each path. */
typedef struct value {
    const frit_node *node, *by_path;
} value;

typedef struct unroller {
    frit_builder *b;
    const frit_node *paths; /* An i32 for each search. */
    int decisions, most_decisions;
} unroller;

static value value_of(frit_builder *b, const frit_node *node) {
    const void *element = frit_splat_of(node);
    return (value){node,
                   element ? frit_build_splat(b, (frit_type){node->type.dtype, FRIT_INTS(PATHS)}, element) : NULL};
}

static void decide(unroller *u, value *condition) {
    frit_builder *b = u->b;
    frit_type type = u->paths->type;
    const frit_node *bit = frit_build_select(b, frit_build_reshape(b, condition->node, type.shape),
                                             frit_build_bits(b, type, 1U << u->decisions), frit_build_bits(b, type, 0));
    u->paths = frit_build_binary(b, FRIT_OP_OR, u->paths, bit);
    bool *holds = FRIT_ARRAY(b->arena, bool, PATHS);
    for (int path = 0; path < PATHS; path++)
        holds[path] = path >> u->decisions & 1;
    condition->by_path = frit_build_constant(b, (frit_type){FRIT_BOOL, FRIT_INTS(PATHS)}, holds);
    u->decisions++;
}

/* `values` has one for each node of the loop's body before this one. */
static value unroll_node(unroller *u, const frit_node *node, value *values) {
    frit_builder *b = u->b;
    const frit_node *operands[3] = {0}, *by_path[3] = {0};
    bool has_all = frit_type_elements(node->type) == frit_type_elements(u->paths->type);
    if (node->op == FRIT_OP_SELECT && has_all && u->decisions < u->most_decisions &&
        !values[node->operands[0]->id].by_path && values[node->operands[1]->id].by_path &&
        values[node->operands[2]->id].by_path && frit_dtype_is(node->type.dtype, FRIT_KIND_INTEGER))
        decide(u, &values[node->operands[0]->id]);
    bool is_known = has_all;
    for (int k = 0; k < node->operand_count; k++) {
        operands[k] = values[node->operands[k]->id].node;
        by_path[k] = values[node->operands[k]->id].by_path;
        is_known &= by_path[k] != NULL;
    }
    if (node->op == FRIT_OP_GATHER && has_all && by_path[1] && u->decisions && operands[0]->type.shape.count == 1 &&
        operands[0]->type.shape.at[0] > PATHS && node->attrs.gather->start_index_map.count == 1) {
        const frit_node *places = frit_build_slice_along(b, by_path[1], 0, 0, 1 << u->decisions);
        const frit_node *probes = frit_build_take_along_last(b, operands[0], places);
        return (value){frit_build_reshape(b, frit_build_take_along_last(b, probes, u->paths), node->type.shape), NULL};
    }
    value made = value_of(b, frit_build_like(b, node, operands));
    if (!made.by_path && is_known && frit_is_reshape(node))
        made.by_path = by_path[0];
    else if (!made.by_path && is_known && frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) &&
             frit_dtype_is(operands[0]->type.dtype, FRIT_KIND_BITS))
        made.by_path = frit_build_like(b, node, by_path);
    return made;
}

bool frit_unroll_searches(const frit_match *m) {
    const frit_node *loop = m->node;
    const frit_function *body = loop->regions[1];
    int64_t searches = count_searches(loop),
            trips = searches >= MIN_SEARCHES ? frit_count_trips(m->b->arena, loop).trips : 0;
    if (trips < 1 || trips > MAX_SEARCH_TRIPS || loop->regions[0]->has_effects)
        return false;
    unroller u = {m->b, frit_build_bits(m->b, (frit_type){FRIT_I32, FRIT_INTS(searches)}, 0),
                  .most_decisions = m->library && searches >= MIN_TABULATED_SEARCHES ? MAX_DECISIONS : 0};
    value *values = FRIT_ARRAY(m->b->arena, value, body->node_count + body->result_count),
          *next = values + body->node_count;
    for (int k = 0; k < loop->operand_count; k++)
        next[k] = value_of(m->b, loop->operands[k]);
    for (int64_t trip = 0; trip < trips; trip++) {
        memcpy(values, next, (size_t)body->parameter_count * sizeof *values);
        for (int i = body->parameter_count; i < body->node_count; i++) {
            m->b->location = body->nodes[i]->location;
            values[i] = unroll_node(&u, body->nodes[i], values);
        }
        for (int k = 0; k < body->result_count; k++)
            next[k] = values[body->results[k]->id];
    }
    for (int k = 0; k < body->result_count; k++)
        m->results[k] = next[k].node;
    return true;
}
