/* JAX solves a system in five steps. For tiny matrices, moving the data between them costs far more than the
 * arithmetic, so they become one call:
 *
 *     lu, pivots = getrf(a);  triangular_solve(upper lu, triangular_solve(unit lower lu, b[permutation(pivots - 1)]))
 *         ->   frit.solve(a, b)
 */
#include "library/linalg/lanes.h"
#include "ops/scalar.h"
#include "passes/linalg/linalg.h"

enum {
    MAX_VIEWS = 4,
    MAX_LONE_ORDER = 8, /* Up to here, one call is faster even if most lanes are idle. */
    MAX_SIDES = 64,
};

static bool is_result(const frit_node *node, int index) {
    return node->op == FRIT_OP_RESULT && node->attrs.position->index == index;
}

static bool is_integer(const frit_node *node, int64_t value) {
    const void *element = frit_splat_of(node);
    return element && node->type.dtype == FRIT_I32 && frit_load_integer(FRIT_I32, element) == value;
}

static bool solves_with(const frit_node *node, const frit_node *lu, bool lower) {
    if (node->op != FRIT_OP_TRIANGULAR_SOLVE)
        return false;
    const frit_solve_attrs *how = node->attrs.solve;
    return node->operands[0] == lu && how->left_side && how->lower == lower && how->unit_diagonal == lower &&
           how->transpose_a == FRIT_NO_TRANSPOSE;
}

/* Whether it is the call that JAX makes, whose factors are those of the operand as it stands. */
static bool is_plain_lu(const frit_node *call) {
    if (!frit_calls_lapack(call, "getrf_ffi") || call->operand_count != 1 || call->result_count != 3 ||
        !frit_type_equal(call->operands[0]->type, call->result_types[0]))
        return false;
    const frit_custom_call_attrs *attrs = call->attrs.custom_call;
    frit_type type = call->result_types[0];
    int rank = type.shape.count;
    if (attrs->laid_out || attrs->has_side_effect || attrs->layouts.count != 4 * rank - 3 ||
        !frit_type_equal(call->result_types[1], (frit_type){FRIT_I32, {type.shape.at, rank - 1}}) ||
        !frit_is_lapack_dtype(type.dtype))
        return false;
    for (int i = 0; i < rank; i++) {
        int64_t expected = i < 2 ? rank - 2 + i : rank - 1 - i;
        if (attrs->layouts.at[i] != expected || attrs->layouts.at[rank + i] != expected ||
            (i + 1 < rank && attrs->layouts.at[2 * rank + i] != rank - 2 - i))
            return false;
    }
    return true;
}

/* Whether the indices are the LU's permutation, each in a vector of its own. JAX wraps any that are negative. */
static bool is_permutation_of(const frit_node *indices, const frit_node *call) {
    frit_ints shape = call->result_types[1].shape;
    if (indices->type.shape.count != shape.count + 1 || indices->type.shape.at[shape.count] != 1 ||
        (indices->op != FRIT_OP_RESHAPE &&
         (indices->op != FRIT_OP_BROADCAST || !frit_ints_is_iota(indices->attrs.broadcast->broadcast_dimensions))) ||
        !frit_ints_equal((frit_ints){indices->type.shape.at, shape.count}, shape))
        return false;
    const frit_node *x = indices->operands[0];
    if (x->op == FRIT_OP_SELECT) {
        const frit_node *test = x->operands[0];
        x = x->operands[2];
        if (test->op != FRIT_OP_COMPARE || test->attrs.compare->comparison_direction != FRIT_LT ||
            test->operands[0] != x || !is_integer(test->operands[1], 0))
            return false;
    }
    if (!frit_type_equal(x->type, call->result_types[1]) || !is_result(x, 0) ||
        !frit_calls(x->operands[0], "frit.lu_permutation") || x->operands[0]->operand_count != 1)
        return false;
    x = x->operands[0]->operands[0];
    return x->op == FRIT_OP_SUBTRACT && is_integer(x->operands[1], 1) && is_result(x->operands[0], 1) &&
           x->operands[0]->operands[0] == call;
}

/* The gather's operand, with its dimensions in the order of the result's. Returns NULL unless the gather only permutes
 * the rows of each matrix, and the axes are its batch and those rows. */
static const frit_node *unpermuted(frit_builder *b, const frit_node *gather, const frit_strided_axis *axes, int count) {
    const frit_gather_attrs *attrs = gather->attrs.gather;
    const frit_node *x = gather->operands[0];
    frit_ints batching = attrs->operand_batching_dims, collapsed = attrs->collapsed_slice_dims;
    if (attrs->index_vector_dim != count || collapsed.count != 1 ||
        !frit_ints_equal(collapsed, attrs->start_index_map) || batching.count != count - 1 ||
        !frit_ints_is_iota(attrs->start_indices_batching_dims))
        return NULL;
    int rank = gather->type.shape.count;
    frit_dims indexed = frit_dims_other(rank, attrs->offset_dims, FRIT_NO_INTS), order = frit_dims_filled(rank, 0);
    frit_dims sliced = frit_dims_other(rank, batching, collapsed);
    for (int i = 0; i < count; i++) {
        order.at[indexed.at[i]] = i < batching.count ? batching.at[i] : collapsed.at[0];
        if (axes[i].size > 1 && frit_dimension_of_axis(gather, axes[i]) != indexed.at[i])
            return NULL;
    }
    for (int i = 0; i < sliced.count; i++)
        order.at[attrs->offset_dims.at[i]] = sliced.at[i];
    x = frit_build_transpose(b, x, FRIT_VIEW(order));
    return frit_type_equal(x->type, gather->type) ? x : NULL;
}

/* Rebuilds the views between the gather and the solve on the gather's operand. */
static const frit_node *find_sides(frit_builder *b, const frit_node *x, const frit_node *call, frit_strided_axis *axes,
                                   int count, int depth) {
    if (x->op == FRIT_OP_GATHER)
        return is_permutation_of(x->operands[1], call) ? unpermuted(b, x, axes, count) : NULL;
    if (depth == MAX_VIEWS || !frit_follow_axes(x, axes, count))
        return NULL;
    const frit_node *sides = find_sides(b, x->operands[0], call, axes, count, depth + 1);
    return sides ? frit_build_like(b, x, &sides) : NULL;
}

/* If the whole batch has one matrix, as an inverse has the identity, returns that. */
static const frit_node *without_batch(frit_builder *b, const frit_node *sides) {
    int rank = sides->type.shape.count;
    frit_strided_axis axes[] = {frit_axis_of(sides, rank - 2), frit_axis_of(sides, rank - 1)};
    const frit_node *x = sides;
    for (int i = 0; i < 2 * MAX_VIEWS && frit_follow_axes(x, axes, 2); i++)
        x = x->operands[0];
    if (frit_type_elements(x->type) != axes[0].size * axes[1].size)
        return sides;
    frit_dims limits = frit_dims_filled(rank, 1), zeros = frit_dims_filled(rank, 0), ones = limits;
    limits.at[rank - 2] = axes[0].size;
    limits.at[rank - 1] = axes[1].size;
    return frit_build_reshape(b, frit_build_slice(b, sides, FRIT_VIEW(zeros), FRIT_VIEW(limits), FRIT_VIEW(ones)),
                              FRIT_INTS(axes[0].size, axes[1].size));
}

bool frit_fuse_tiny_solve(const frit_match *m) {
    const frit_node *lu = m->node->operands[0], *first = m->node->operands[1];
    frit_type type = m->node->type;
    if (!is_result(lu, 0) || !solves_with(m->node, lu, false) || !solves_with(first, lu, true) ||
        !is_plain_lu(lu->operands[0]) || frit_type_elements(type) == 0)
        return false;
    int rank = type.shape.count;
    int64_t n = type.shape.at[rank - 2], columns = type.shape.at[rank - 1];
    if (columns > MAX_SIDES ||
        (frit_max(n, columns) > MAX_LONE_ORDER &&
         !frit_eliminates_in_lanes(m->library->isa, type.dtype, frit_type_elements(type) / (n * columns), n,
                                   n * (n + columns))))
        return false;
    frit_strided_axis axes[FRIT_MAX_RANK];
    for (int d = 0; d + 1 < rank; d++)
        axes[d] = frit_axis_of(first, d);
    const frit_node *call = lu->operands[0], *sides = find_sides(m->b, first->operands[1], call, axes, rank - 1, 0);
    if (!sides)
        return false;
    const frit_node *solve = frit_build_library_call(
        m->b, "frit.solve", NULL, FRIT_NODES(call->operands[0], without_batch(m->b, sides)), 2, &type, 1);
    return frit_replace(m, frit_build_result(m->b, solve, 0));
}
