/* Rewrites three kinds of reduction into forms that vectorize better, or need less memory.
 *
 * An argmax becomes two plain reductions:
 *
 *     argmax(x)   ->   min(select(x == max(x) or x != x, iota, INT_MAX))
 *
 * A sum over short rows reads a transposed copy of a much-used operand, so that each lane can take a row:
 *
 *     sum(a - broadcast(b: f32[200,3]), last axis)   ->   ... broadcast(transpose(barrier(transpose(b)))) ...
 *
 * The top_k of long rows is taken in two levels, unless it can be fused with a dot (searches.c):
 *
 *     top_k(x: f32[2,65536], 4)   ->   top_k(reshape(top_k(reshape(x, [2,8,8192]), 4), [2,32]), 4)
 *
 * It also marks the dots whose sums are mostly zeros (bands.c). */
#include "ir/lookups.h"
#include "passes/bands.h"
#include "passes/passes.h"
#include "passes/searches.h"
#include "passes/simplify.h"

enum {
    MIN_SEARCH_LENGTH = 32, /* A shorter search is as quick with a row in each lane. */
    MAX_SHORT_ROW = 64,     /* For so short a row, summing across the lanes costs more than the terms do. */
    MIN_COLUMN = 64,
    MIN_REUSE = 16, /* How often each element must be read, to repay a transposed copy. */
    MAX_DEPTH = 4,  /* Of the elementwise ops between a reduction and the array to transpose. */
    MAX_SELECTED_BLOCK = 1 << 13,
    MIN_SELECTED_RATIO = 256, /* Of a block's length to what is selected from it. */
};

static bool reduces_last_dimension(const frit_node *reduce) {
    return frit_ints_equal(reduce->attrs.axes->dimensions, FRIT_INTS(reduce->operands[0]->type.shape.count - 1));
}

static bool is_parameter(const frit_node *node, int index) {
    return node->op == FRIT_OP_PARAMETER && node->id == index;
}

static bool compares(const frit_node *node, frit_direction direction, int first, int second) {
    return node->op == FRIT_OP_COMPARE && node->attrs.compare->comparison_direction == direction &&
           !node->attrs.compare->total_order && is_parameter(node->operands[0], first) &&
           is_parameter(node->operands[1], second);
}

static bool selects(const frit_node *node, int first, int second) {
    return node->op == FRIT_OP_SELECT && is_parameter(node->operands[1], first) &&
           is_parameter(node->operands[2], second);
}

/* Whether the region is argmax's or argmin's. Given (a, i) and (b, j), that keeps a if it is better or NaN. It keeps i
 * in those cases, and also if a == b and i < j. */
static bool is_argmax_region(const frit_function *region, frit_direction better) {
    enum { A, I, B, J };
    if (!selects(region->results[0], A, B) || !selects(region->results[1], I, J))
        return false;
    const frit_node *wins = region->results[0]->operands[0], *keeps = region->results[1]->operands[0];
    if (wins->op != FRIT_OP_OR || keeps->op != FRIT_OP_OR || keeps->operands[0] != wins ||
        keeps->operands[1]->op != FRIT_OP_AND)
        return false;
    const frit_node *ties = keeps->operands[1];
    return compares(wins->operands[0], better, A, B) && compares(wins->operands[1], FRIT_NE, A, A) &&
           compares(ties->operands[0], FRIT_EQ, A, B) && compares(ties->operands[1], FRIT_LT, I, J);
}

static bool counts_along_last(const frit_node *node) {
    int64_t last = node->type.shape.count - 1;
    if (node->op == FRIT_OP_BROADCAST && frit_ints_equal(node->attrs.broadcast->broadcast_dimensions, FRIT_INTS(last)))
        return node->operands[0]->op == FRIT_OP_IOTA;
    return node->op == FRIT_OP_IOTA && node->attrs.iota->iota_dimension == last;
}

/* An argmax must visit its terms in order. The maximum need not, nor need the least index at which the maximum
 * occurs. */
static bool split_argmax(const frit_match *m) {
    frit_builder *b = m->b;
    const frit_node *node = m->node;
    if (node->result_count != 2 || !reduces_last_dimension(node) || !counts_along_last(node->operands[1]))
        return false;
    const frit_node *x = node->operands[0], *places = node->operands[1];
    frit_ints shape = x->type.shape, last = node->attrs.axes->dimensions;
    frit_op best = is_argmax_region(node->regions[0], FRIT_GT) ? FRIT_OP_MAXIMUM : FRIT_OP_MINIMUM;
    int64_t length = shape.at[shape.count - 1], first_place;
    bool can_count = places->type.dtype == FRIT_I64 || (places->type.dtype == FRIT_I32 && length <= INT32_MAX);
    if (length < MIN_SEARCH_LENGTH || !can_count || frit_dtype_is(x->type.dtype, FRIT_KIND_COMPLEX) ||
        (best == FRIT_OP_MINIMUM && !is_argmax_region(node->regions[0], FRIT_LT)) ||
        node->operands[2] != frit_build_identity(b, node->operands[2]->type, best) ||
        !frit_constant_index(node->operands[3], &first_place) || first_place)
        return false;
    frit_dims rows = frit_dims_range(0, shape.count - 1);
    const frit_node *winner = frit_build_broadcast(b, frit_build_reduce(b, best, x, last), shape, FRIT_VIEW(rows));
    const frit_node *wins = frit_build_binary(b, FRIT_OP_OR, frit_build_compare(b, FRIT_EQ, x, winner),
                                              frit_build_compare(b, FRIT_NE, x, x));
    places = frit_build_select(b, wins, places, frit_build_identity(b, node->operands[3]->type, FRIT_OP_MINIMUM));
    /* The extreme value still comes from the original op, which knows whether it is 0 or -0. It is seldom used. */
    frit_build_results(b, *node, m->results);
    m->results[1] = frit_build_reduce(b, FRIT_OP_MINIMUM, places, last);
    return true;
}

/* Rebuilds `x` so that it reads each much-used broadcast operand from a transposed copy. Only an operand that has the
 * last two dimensions of `x` qualifies. */
static const frit_node *read_by_columns(frit_builder *b, const frit_node *x, int depth) {
    if (frit_has_trait(x, FRIT_TRAIT_ELEMENTWISE) && !frit_has_trait(x, FRIT_TRAIT_COSTLY) && depth < MAX_DEPTH) {
        const frit_node *operands[3];
        for (int k = 0; k < x->operand_count; k++)
            operands[k] = read_by_columns(b, x->operands[k], depth + 1);
        return frit_build_like(b, x, operands);
    }
    if (x->op != FRIT_OP_BROADCAST)
        return x;
    const frit_node *source = x->operands[0];
    frit_ints dimensions = x->attrs.broadcast->broadcast_dimensions;
    int rank = dimensions.count;
    if (rank < 2 || dimensions.at[rank - 1] != x->type.shape.count - 1 ||
        dimensions.at[rank - 2] != x->type.shape.count - 2 ||
        frit_type_elements(x->type) / frit_type_elements(source->type) < MIN_REUSE)
        return x;
    frit_dims swap = frit_dims_range(0, rank - 2);
    frit_dims_append(&swap, FRIT_INTS(rank - 1, rank - 2));
    frit_node barrier = {.op = FRIT_OP_OPTIMIZATION_BARRIER,
                         FRIT_OPERANDS(frit_build_transpose(b, source, FRIT_VIEW(swap)))};
    frit_build_results(b, barrier, &source);
    return frit_build_like(b, x, FRIT_NODES(frit_build_transpose(b, source, FRIT_VIEW(swap))));
}

/* With short rows, as in distances between points, each lane should take a row, so that a load fetches a column. */
static bool reduce_rows_by_columns(const frit_match *m) {
    const frit_node *node = m->node;
    frit_ints shape = node->operands[0]->type.shape;
    if (node->result_count != 1 || shape.count < 3 || !reduces_last_dimension(node) ||
        shape.at[shape.count - 1] > MAX_SHORT_ROW || shape.at[shape.count - 2] < MIN_COLUMN || m->on_scalars)
        return false;
    frit_node reduce = *node;
    reduce.operands = FRIT_NODES(read_by_columns(m->b, node->operands[0], 0), node->operands[1]);
    frit_build_results(m->b, reduce, m->results);
    return true;
}

/* The largest elements of a long row are among the largest of its blocks. Slicing can then cut between blocks, so a
 * whole row need never be in memory. */
static bool top_k_in_blocks(const frit_match *m) {
    frit_builder *b = m->b;
    const frit_node *x = m->node->operands[0];
    int last = x->type.shape.count - 1;
    int64_t length = x->type.shape.at[last], k = m->node->attrs.top_k->k,
            blocks = frit_ceil_div(length, MAX_SELECTED_BLOCK);
    if (blocks < 4 || !last || last + 1 == FRIT_MAX_RANK || x->op == FRIT_OP_PARAMETER || length > INT32_MAX)
        return false;
    for (int64_t most = 8 * blocks; length % blocks && blocks < most;)
        blocks++;
    if (length % blocks || length / blocks < MIN_SELECTED_RATIO * k)
        return false;
    frit_dims blocked = frit_dims_of(x->type.shape), joined = blocked;
    blocked.at[last] = blocks;
    frit_dims_push(&blocked, length / blocks);
    joined.at[last] = blocks * k;
    const frit_node *first = frit_build_like(b, m->node, FRIT_NODES(frit_build_reshape(b, x, FRIT_VIEW(blocked))));
    const frit_node *places = frit_build_result(b, first, 1);
    const frit_node *starts = frit_build_binary(b, FRIT_OP_MULTIPLY, frit_build_iota(b, places->type, last),
                                                frit_build_bits(b, places->type, (uint64_t)(length / blocks)));
    places = frit_build_reshape(b, frit_build_binary(b, FRIT_OP_ADD, starts, places), FRIT_VIEW(joined));
    const frit_node *second = frit_build_like(
        b, m->node, FRIT_NODES(frit_build_reshape(b, frit_build_result(b, first, 0), FRIT_VIEW(joined))));
    m->results[0] = frit_build_result(b, second, 0);
    m->results[1] = frit_build_take_along_last(b, places, frit_build_result(b, second, 1));
    return true;
}

static const frit_rule rules[] = {
    {FRIT_OP_DOT, "mark-banded-operand", frit_mark_banded_operand},
    {FRIT_OP_TOP_K, "fuse-search", frit_fuse_search},
    {FRIT_OP_TOP_K, "top-k-in-blocks", top_k_in_blocks},
    {FRIT_OP_REDUCE, "split-argmax", split_argmax},
    {FRIT_OP_REDUCE, "reduce-rows-by-columns", reduce_rows_by_columns},
};

const frit_pass frit_vector_forms_pass = FRIT_PASS("vector-forms", rules);
