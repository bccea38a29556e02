/* Rewrites reductions into forms that vectorize better, or need less memory. For an argmax, see argmax.c.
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
#include "passes/argmax.h"
#include "passes/bands.h"
#include "passes/passes.h"
#include "passes/searches.h"

enum {
    MAX_SHORT_ROW = 64, /* For so short a row, summing across the lanes costs more than the terms do. */
    MIN_COLUMN = 64,
    MIN_REUSE = 16, /* How often each element must be read, to repay a transposed copy. */
    MAX_DEPTH = 4,  /* Of the elementwise ops between a reduction and the array to transpose. */
    MAX_SELECTED_BLOCK = 1 << 13,
    MIN_SELECTED_RATIO = 256, /* Of a block's length to what is selected from it. */
};

static bool reduces_last_dimension(const frit_node *reduce) {
    return frit_ints_equal(reduce->attrs.axes->dimensions, FRIT_INTS(reduce->operands[0]->type.shape.count - 1));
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
    {FRIT_OP_REDUCE, "split-argmax", frit_split_or_defer_argmax},
    {FRIT_OP_REDUCE, "reduce-rows-by-columns", reduce_rows_by_columns},
};

const frit_pass frit_vector_forms_pass = FRIT_PASS("vector-forms", rules);
