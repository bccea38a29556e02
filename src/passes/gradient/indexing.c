/* The pullbacks of gather and scatter, each of which is the other. But a gather clamps a window that is out of bounds,
 * and a scatter drops it. */
#include "ir/indexing.h"
#include "passes/gradient/rules.h"

const frit_node *frit_build_places(frit_builder *b, frit_ints shape) {
    int64_t count = frit_ints_product(shape);
    return frit_build_reshape(
        b, frit_build_iota(b, (frit_type){count > INT32_MAX ? FRIT_I64 : FRIT_I32, {&count, 1}}, 0), shape);
}

static const frit_node *scatter_with(frit_builder *b, const frit_function *body, const frit_node *x,
                                     const frit_node *indices, const frit_node *updates,
                                     const frit_scatter_attrs *attrs) {
    frit_node sketch = {.op = FRIT_OP_SCATTER,
                        FRIT_OPERANDS(x, indices, updates),
                        .regions = &body,
                        .region_count = 1,
                        .attrs.scatter = attrs};
    return frit_build_result(b, frit_build(b, sketch), 0);
}

const frit_node *frit_build_scatter_sum(frit_builder *b, frit_type type, const frit_node *indices,
                                        const frit_node *updates, const frit_scatter_attrs *attrs) {
    return scatter_with(b, frit_build_combiner(b, FRIT_OP_ADD, type.dtype), frit_build_number(b, type, 0), indices,
                        updates, attrs);
}

static const frit_node *widened(frit_builder *b, const frit_node *indices) {
    return frit_dtypes[indices->type.dtype].bits < 32 ? frit_build_convert(b, indices, FRIT_I32) : indices;
}

/* The node's indices, clamped so that windows of these sizes lie within its operand. */
static const frit_node *clamped(const frit_pullback *p, const frit_indexing *indexing, frit_ints sizes) {
    const frit_node *indices = widened(p->b, p->node->operands[1]);
    int64_t *last = FRIT_ARRAY(p->b->arena, int64_t, indexing->index_map.count), count = indexing->index_map.count;
    int64_t largest = indices->type.dtype == FRIT_I32   ? INT32_MAX
                      : indices->type.dtype == FRIT_U32 ? UINT32_MAX
                                                        : INT64_MAX;
    for (int i = 0; i < count; i++) {
        int64_t d = indexing->index_map.at[i];
        last[i] = frit_min(p->node->operands[0]->type.shape.at[d] - sizes.at[d], largest);
    }
    int vector_rank = indexing->index_vector_dim < indices->type.shape.count;
    const frit_node *high = frit_build_constant(p->b, (frit_type){FRIT_I64, {&count, vector_rank}}, last);
    high = frit_build_broadcast(p->b, frit_build_convert(p->b, high, indices->type.dtype), indices->type.shape,
                                (frit_ints){&indexing->index_vector_dim, vector_rank});
    return frit_build_clamp(p->b, frit_build_number(p->b, indices->type, 0), indices, high);
}

const frit_node *frit_pull_back_gather(const frit_pullback *p) {
    frit_indexing i = frit_indexing_of(p->node);
    frit_scatter_attrs attrs = {i.window_dims, i.collapsed_dims,   i.operand_batching_dims, i.indices_batching_dims,
                                i.index_map,   i.index_vector_dim, .unique_indices = false};
    return frit_build_scatter_sum(p->b, frit_pulled_operand(p)->type,
                                  clamped(p, &i, p->node->attrs.gather->slice_sizes), p->gradient, &attrs);
}

static frit_dims window_sizes(const frit_node *scatter, const frit_indexing *indexing) {
    frit_dims sizes = frit_dims_filled(indexing->operand_rank, 1), window = frit_operand_window_dims(indexing);
    for (int w = 0; w < window.count; w++)
        sizes.at[window.at[w]] = scatter->operands[2]->type.shape.at[indexing->window_dims.at[w]];
    return sizes;
}

/* Gathers the elements of `x` at which the scatter's updates land. */
static const frit_node *at_updates(const frit_pullback *p, const frit_node *x) {
    frit_indexing i = frit_indexing_of(p->node);
    frit_dims sizes = window_sizes(p->node, &i);
    frit_gather_attrs attrs = {i.window_dims, i.collapsed_dims,   i.operand_batching_dims, i.indices_batching_dims,
                               i.index_map,   i.index_vector_dim, FRIT_VIEW(sizes)};
    return frit_build(
        p->b, (frit_node){.op = FRIT_OP_GATHER, FRIT_OPERANDS(x, p->node->operands[1]), .attrs.gather = &attrs});
}

static const frit_node *updates_in_bounds(const frit_pullback *p) {
    frit_indexing i = frit_indexing_of(p->node);
    frit_ints shape = p->node->operands[2]->type.shape;
    frit_dims sizes = window_sizes(p->node, &i), batch = frit_dims_other(shape.count, i.window_dims, FRIT_NO_INTS);
    const frit_node *fits =
        frit_build_compare(p->b, FRIT_EQ, widened(p->b, p->node->operands[1]), clamped(p, &i, FRIT_VIEW(sizes)));
    if (i.index_vector_dim < i.indices.shape.count)
        fits = frit_build_reduce(p->b, FRIT_OP_AND, fits, (frit_ints){&i.index_vector_dim, 1});
    return frit_build_broadcast(p->b, fits, shape, FRIT_VIEW(batch));
}

/* A mask of the updates that survive. Of those that overwrite one element, that is the last. */
static const frit_node *updates_that_stay(const frit_pullback *p) {
    const frit_node *places = frit_build_places(p->b, p->node->operands[2]->type.shape);
    const frit_node *none = frit_build_number(p->b, (frit_type){places->type.dtype, p->result->type.shape}, -1);
    const frit_node *last = scatter_with(p->b, frit_build_combiner(p->b, FRIT_OP_MAXIMUM, places->type.dtype), none,
                                         p->node->operands[1], places, p->node->attrs.scatter);
    return frit_build_compare(p->b, FRIT_EQ, at_updates(p, last), places);
}

const frit_node *frit_pull_back_scatter(const frit_pullback *p) {
    const frit_function *body = p->node->regions[0];
    bool adds = frit_monoid_of(body) == FRIT_OP_ADD, overwrites = body->results[0] == body->nodes[1];
    if (p->node->result_count != 1 || !(adds || overwrites))
        frit_lack_gradient(p);
    if (p->operand == 2)
        return frit_build_masked(p->b, adds ? updates_in_bounds(p) : updates_that_stay(p), at_updates(p, p->gradient));
    if (adds)
        return p->gradient;
    const frit_node *zeros =
        frit_build_number(p->b, (frit_type){p->gradient->type.dtype, p->node->operands[2]->type.shape}, 0);
    return scatter_with(p->b, body, p->gradient, p->node->operands[1], zeros, p->node->attrs.scatter);
}
