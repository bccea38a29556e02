/* The graph's ops that move elements. */
#include "api/public/graph.h"

static int rank_of(const frit_node *x) {
    return x->type.shape.count;
}

static const frit_node *reshape(frit_builder *b, const frit_node *x, frit_ints wanted) {
    frit_dims shape = frit_dims_of(frit_given_list("the shape", wanted));
    int open = frit_ints_find(wanted, -1);
    if (open >= 0) {
        shape.at[open] = 1;
        int64_t rest = frit_type_elements(frit_given_type((frit_type){x->type.dtype, FRIT_VIEW(shape)}));
        if (!rest || frit_type_elements(x->type) % rest)
            frit_fail(FRIT_INVALID_ARGUMENT, "a %s cannot take the shape %s", frit_type_name(b->arena, x->type),
                      frit_ints_name(b->arena, wanted));
        shape.at[open] = frit_type_elements(x->type) / rest;
    }
    return frit_build_reshape(b, x, FRIT_VIEW(shape));
}

frit_tensor frit_op_reshape(frit_tensor x, frit_ints shape) {
    FRIT_RETURN_OP(frit_graph_of(x), reshape(b, x->node, shape));
}

static const frit_node *along(frit_builder *b, const frit_node *(*build)(frit_builder *, const frit_node *, frit_ints),
                              const frit_node *x, frit_ints dimensions) {
    frit_dims given = frit_given_dimensions(dimensions, rank_of(x));
    return build(b, x, FRIT_VIEW(given));
}

frit_tensor frit_op_transpose(frit_tensor x, frit_ints permutation) {
    FRIT_RETURN_OP(frit_graph_of(x), along(b, frit_build_transpose, x->node, permutation));
}

frit_tensor frit_op_reverse(frit_tensor x, frit_ints dimensions) {
    FRIT_RETURN_OP(frit_graph_of(x), along(b, frit_build_reverse, x->node, dimensions));
}

frit_tensor frit_op_broadcast(frit_tensor x, frit_ints shape) {
    FRIT_RETURN_OP(frit_graph_of(x), frit_stretch(b, x->node, frit_given_list("the shape", shape)));
}

static const frit_node *slice(frit_builder *b, const frit_node *x, int dimension, int64_t start, int64_t limit,
                              int64_t stride) {
    int d = frit_given_dimension(dimension, rank_of(x));
    frit_dims starts = frit_dims_filled(rank_of(x), 0), limits = frit_dims_of(x->type.shape);
    frit_dims strides = frit_dims_filled(rank_of(x), 1);
    starts.at[d] = start;
    limits.at[d] = limit;
    strides.at[d] = stride;
    return frit_build_slice(b, x, FRIT_VIEW(starts), FRIT_VIEW(limits), FRIT_VIEW(strides));
}

frit_tensor frit_op_slice(frit_tensor x, int dimension, int64_t start, int64_t limit, int64_t stride) {
    FRIT_RETURN_OP(frit_graph_of(x), slice(b, x->node, dimension, start, limit, stride));
}

static const frit_node *pad(frit_builder *b, const frit_node *x, const frit_node *fill, frit_ints low, frit_ints high) {
    frit_dims none = frit_dims_filled(rank_of(x), 0);
    return frit_build_pad(b, x, fill, frit_given_list("`low`", low), frit_given_list("`high`", high), FRIT_VIEW(none));
}

frit_tensor frit_op_pad(frit_tensor x, frit_tensor fill, frit_ints low, frit_ints high) {
    FRIT_RETURN_OP(frit_graph_of(x), pad(b, x->node, frit_node_of(b, fill), low, high));
}

static const frit_node *concatenate(frit_builder *b, const frit_tensor *parts, int count, int dimension) {
    const frit_node **nodes = FRIT_ARRAY(b->arena, const frit_node *, count);
    for (int i = 0; i < count; i++)
        nodes[i] = frit_node_of(b, parts[i]);
    return frit_build_concatenate(b, nodes, count, frit_given_dimension(dimension, rank_of(parts[0]->node)));
}

frit_tensor frit_op_concatenate(const frit_tensor *parts, int count, int dimension) {
    FRIT_RETURN_OP(frit_graph_of(parts && count > 0 ? parts[0] : NULL), concatenate(b, parts, count, dimension));
}

/* Builds the sketch, with a start for each dimension after its operands. */
static const frit_node *with_starts(frit_builder *b, frit_node sketch, int dimension, const frit_node *start) {
    if (rank_of(start) || !frit_dtype_is(start->type.dtype, FRIT_KIND_INTEGER))
        frit_fail(FRIT_INVALID_ARGUMENT, "expected the start to be an integer scalar, but got %s",
                  frit_type_name(b->arena, start->type));
    const frit_node *operands[2 + FRIT_MAX_RANK], *zero = frit_build_number(b, start->type, 0);
    memcpy((void *)operands, (const void *)sketch.operands, sizeof(void *) * (size_t)sketch.operand_count);
    for (int d = 0; d < rank_of(operands[0]); d++)
        operands[sketch.operand_count++] = d == dimension ? start : zero;
    return frit_build_like(b, &sketch, operands);
}

static const frit_node *dynamic_slice(frit_builder *b, const frit_node *x, int dimension, const frit_node *start,
                                      int64_t size) {
    int d = frit_given_dimension(dimension, rank_of(x));
    frit_dims sizes = frit_dims_of(x->type.shape);
    sizes.at[d] = size;
    frit_dynamic_slice_attrs attrs = {FRIT_VIEW(sizes)};
    return with_starts(b, (frit_node){.op = FRIT_OP_DYNAMIC_SLICE, FRIT_OPERANDS(x), .attrs.dynamic_slice = &attrs}, d,
                       start);
}

frit_tensor frit_op_dynamic_slice(frit_tensor x, int dimension, frit_tensor start, int64_t size) {
    FRIT_RETURN_OP(frit_graph_of(x), dynamic_slice(b, x->node, dimension, frit_node_of(b, start), size));
}

static const frit_node *dynamic_update(frit_builder *b, const frit_node *x, int dimension, const frit_node *start,
                                       const frit_node *window) {
    return with_starts(b, (frit_node){.op = FRIT_OP_DYNAMIC_UPDATE_SLICE, FRIT_OPERANDS(x, window)},
                       frit_given_dimension(dimension, rank_of(x)), start);
}

frit_tensor frit_op_dynamic_update(frit_tensor x, int dimension, frit_tensor start, frit_tensor window) {
    FRIT_RETURN_OP(frit_graph_of(x),
                   dynamic_update(b, x->node, dimension, frit_node_of(b, start), frit_node_of(b, window)));
}

static const frit_node *take(frit_builder *b, const frit_node *x, const frit_node *indices, int dimension) {
    int64_t d = frit_given_dimension(dimension, rank_of(x));
    frit_dims sizes = frit_dims_of(x->type.shape), offsets = {0};
    sizes.at[d] = 1;
    for (int i = 0; i < rank_of(x); i++)
        if (i != d)
            frit_dims_push(&offsets, i < d ? i : i - 1 + rank_of(indices));
    frit_gather_attrs attrs = {.offset_dims = FRIT_VIEW(offsets),
                               .collapsed_slice_dims = {&d, 1},
                               .start_index_map = {&d, 1},
                               .index_vector_dim = rank_of(indices),
                               .slice_sizes = FRIT_VIEW(sizes)};
    return frit_build(b, (frit_node){.op = FRIT_OP_GATHER, FRIT_OPERANDS(x, indices), .attrs.gather = &attrs});
}

frit_tensor frit_op_take(frit_tensor x, frit_tensor indices, int dimension) {
    FRIT_RETURN_OP(frit_graph_of(x), take(b, x->node, frit_node_of(b, indices), dimension));
}

static const frit_node *one_hot(frit_builder *b, const frit_node *indices, int64_t classes, frit_dtype dtype) {
    if (!frit_dtype_is(indices->type.dtype, FRIT_KIND_INTEGER))
        frit_fail(FRIT_INVALID_ARGUMENT, "expected integers, but got %s", frit_type_name(b->arena, indices->type));
    bool fits_32_bits = classes <= INT32_MAX && frit_dtypes[indices->type.dtype].bits <= 32;
    indices = frit_build_convert(b, indices, fits_32_bits ? FRIT_I32 : FRIT_I64);
    frit_dims shape = frit_dims_of(indices->type.shape), own = frit_dims_range(0, rank_of(indices));
    frit_dims_push(&shape, classes);
    indices = frit_build_broadcast(b, indices, FRIT_VIEW(shape), FRIT_VIEW(own));
    const frit_node *is_hot = frit_build_compare(b, FRIT_EQ, indices, frit_build_iota(b, indices->type, own.count));
    return frit_build_convert(b, is_hot, frit_given_type(frit_scalar_type(dtype)).dtype);
}

frit_tensor frit_op_one_hot(frit_tensor indices, int64_t classes, frit_dtype dtype) {
    FRIT_RETURN_OP(frit_graph_of(indices), one_hot(b, indices->node, classes, dtype));
}
