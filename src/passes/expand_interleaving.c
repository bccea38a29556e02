/* Filling a new array with strided scatters is a concatenation, which is a view, and so fuses with its readers:
 *
 *     zeros(f32[8]).at[0::2].set(x).at[1::2].set(y)   ->   reshape(concatenate(x: f32[4,1], y: f32[4,1], axis 1), [8])
 */
#include "passes/expand_interleaving.h"

#include "passes/simplify.h"

enum { MAX_STRIDE = 16, MAX_DEPTH = 8 };

/* Element number i is first + i * stride. Both are small, so no index wraps in a type of 32 bits. */
typedef struct progression {
    int64_t first, stride;
} progression;

static bool find_progression(const frit_node *x, int depth, progression *p) {
    progression a, b;
    *p = (progression){0, x->op == FRIT_OP_IOTA};
    if (x->op == FRIT_OP_IOTA)
        return x->type.shape.count == 1;
    if (frit_constant_index(x, &p->first))
        return p->first >= 0 && p->first <= MAX_STRIDE;
    bool is_reshape =
        x->op == FRIT_OP_RESHAPE || (x->op == FRIT_OP_BROADCAST && x->operands[0]->type.shape.count == 1 &&
                                     frit_type_elements(x->operands[0]->type) == frit_type_elements(x->type));
    if (depth == MAX_DEPTH || !(is_reshape || x->op == FRIT_OP_ADD || x->op == FRIT_OP_MULTIPLY))
        return false;
    if (is_reshape)
        return find_progression(x->operands[0], depth + 1, p);
    if (!find_progression(x->operands[0], depth + 1, &a) || !find_progression(x->operands[1], depth + 1, &b))
        return false;
    *p = x->op == FRIT_OP_ADD ? (progression){a.first + b.first, a.stride + b.stride}
                              : (progression){a.first * b.first, a.first * b.stride + b.first * a.stride};
    return (x->op == FRIT_OP_ADD || !a.stride || !b.stride) && p->first <= MAX_STRIDE && p->stride <= MAX_STRIDE;
}

/* Any other array is better updated in place. */
static bool is_being_filled(const frit_node *x) {
    return frit_splat_of(x) || (x->op == FRIT_OP_RESHAPE && x->operands[0]->op == FRIT_OP_CONCATENATE);
}

/* Whether a vector of indices replaces whole slices along one dimension. */
static bool sets_slices(const frit_node *node) {
    const frit_scatter_attrs *scatter = node->attrs.scatter;
    const frit_function *region = node->regions[0];
    if (node->result_count != 1 || region->results[0] != region->nodes[1] || scatter->input_batching_dims.count ||
        scatter->inserted_window_dims.count != 1 ||
        !frit_ints_equal(scatter->inserted_window_dims, scatter->scatter_dims_to_operand_dims))
        return false;
    frit_ints shape = node->operands[0]->type.shape, updates = node->operands[2]->type.shape;
    frit_dims others = frit_dims_other(shape.count, scatter->inserted_window_dims, FRIT_NO_INTS);
    return updates.count == shape.count && frit_dtypes[node->operands[1]->type.dtype].bits >= 32 &&
           frit_elements_along(updates, scatter->update_window_dims) == frit_elements_along(shape, FRIT_VIEW(others));
}

bool frit_expand_interleaving(const frit_match *m) {
    frit_builder *b = m->b;
    const frit_node *x = m->node->operands[0], *indices = m->node->operands[1];
    progression p;
    if (!sets_slices(m->node) || !is_being_filled(x) || !find_progression(indices, 0, &p))
        return false;
    const frit_scatter_attrs *scatter = m->node->attrs.scatter;
    frit_ints whole = x->type.shape;
    int axis = (int)scatter->inserted_window_dims.at[0];
    int64_t count = frit_type_elements(indices->type);
    if (p.first >= p.stride || p.stride < 2 || count * p.stride != whole.at[axis] || whole.at[axis] > INT32_MAX)
        return false;

    frit_dims order = {0}, scattered = frit_dims_other(whole.count, scatter->update_window_dims, FRIT_NO_INTS);
    for (int d = 0; d < whole.count; d++)
        frit_dims_push(&order, d == axis ? scattered.at[0] : scatter->update_window_dims.at[d - (d > axis)]);
    int64_t outer = frit_ints_product((frit_ints){whole.at, axis}),
            inner = frit_type_elements(x->type) / outer / whole.at[axis];
    const frit_node *parts[MAX_STRIDE], *updates = frit_build_transpose(b, m->node->operands[2], FRIT_VIEW(order));
    x = frit_build_reshape(b, x, FRIT_INTS(outer, count, p.stride, inner));
    for (int64_t i = 0; i < p.stride; i++)
        parts[i] = i == p.first ? frit_build_reshape(b, updates, FRIT_INTS(outer, count, 1, inner))
                                : frit_build_slice_along(b, x, 2, i, i + 1);
    return frit_replace(m, frit_build_reshape(b, frit_build_concatenate(b, parts, (int)p.stride, 2), whole));
}
