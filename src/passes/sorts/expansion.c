/* Expands a sort or a top_k: it finds the order of each row, and gathers the operands in that order.
 *
 *     sort(k, v: f32[100,8], axis 0)   ->   p = order(transpose(k));  transpose(take(transpose(v), p)), ...
 *
 * A comparator that compares keys gives the order that the CPU's library does, since the same keys are found in it. */
#include "passes/sorts/expansion.h"

#include "ir/library_operation.h"
#include "ir/lookups.h"

static frit_dims order_with_last(int rank, int64_t dimension) {
    frit_dims order = frit_dims_other(rank, FRIT_INTS(dimension), FRIT_NO_INTS);
    frit_dims_push(&order, dimension);
    return order;
}

static const frit_node *as_rows(frit_builder *b, const frit_node *x, int64_t dimension) {
    frit_dims order = order_with_last(x->type.shape.count, dimension);
    int64_t length = x->type.shape.at[dimension];
    return frit_build_reshape(b, frit_build_transpose(b, x, FRIT_VIEW(order)),
                              FRIT_INTS(frit_type_elements(x->type) / length, length));
}

static const frit_node *from_rows(frit_builder *b, const frit_node *rows, frit_ints shape, int64_t dimension) {
    frit_dims order = order_with_last(shape.count, dimension), inverse = frit_dims_inverse(FRIT_VIEW(order));
    frit_dims turned = frit_dims_pick(shape, FRIT_VIEW(order));
    return frit_build_transpose(b, frit_build_reshape(b, rows, FRIT_VIEW(turned)), FRIT_VIEW(inverse));
}

static bool may_expand(const frit_match *m, int64_t dimension) {
    return !m->on_scalars && frit_type_elements(m->node->result_types[0]) &&
           m->node->operands[0]->type.shape.at[dimension] <= FRIT_MAX_EXPANDED_ROW;
}

static bool expand_sort(const frit_match *m) {
    frit_builder *b = m->b;
    const frit_node *sort = m->node;
    int64_t dimension = sort->attrs.sort->dimension;
    if (!may_expand(m, dimension))
        return false;
    const frit_node **rows = FRIT_ARRAY(b->arena, const frit_node *, sort->operand_count);
    for (int i = 0; i < sort->operand_count; i++)
        rows[i] = as_rows(b, sort->operands[i], dimension);
    frit_ints shape = sort->operands[0]->type.shape;
    frit_sort_keys keys = frit_unpack_sort_keys(b->arena, frit_library_operation(b->arena, sort));
    const frit_node *order = keys.count ? frit_build_order_by_keys(b, rows, keys, shape.at[dimension])
                                        : frit_build_order_by_comparator(b, rows, sort->regions[0]);
    for (int i = 0; i < sort->operand_count; i++)
        m->results[i] = from_rows(b, frit_build_take_along_last(b, rows[i], order), shape, dimension);
    return true;
}

static bool expand_top_k(const frit_match *m) {
    frit_builder *b = m->b;
    frit_ints shape = m->node->result_types[0].shape;
    if (!may_expand(m, shape.count - 1))
        return false;
    const frit_node *rows = as_rows(b, m->node->operands[0], shape.count - 1);
    frit_sort_keys keys = {&(frit_sort_key){.dtype = rows->type.dtype, .descending = true}, 1};
    const frit_node *order = frit_build_order_by_keys(b, &rows, keys, m->node->attrs.top_k->k);
    m->results[0] = frit_build_reshape(b, frit_build_take_along_last(b, rows, order), shape);
    m->results[1] = frit_build_reshape(b, order, shape);
    return true;
}

static const frit_rule rules[] = {
    {FRIT_OP_SORT, "expand-sort", expand_sort},
    {FRIT_OP_TOP_K, "expand-top-k", expand_top_k},
};

const frit_pass frit_expand_sorts_pass = FRIT_PASS("expand-sorts", rules);
