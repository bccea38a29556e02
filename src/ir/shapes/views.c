/* Shape rules of the views whose indices are known when compiling. */
#include "ir/shapes/rules.h"

static void set_shape(frit_arena *arena, frit_node *node, frit_ints shape) {
    node->type = frit_new_type(arena, node, frit_operand_type(node, 0).dtype, shape);
}

void frit_shape_broadcast(frit_arena *arena, frit_node *node) {
    frit_ints from = frit_operand_type(node, 0).shape, to = node->type.shape;
    frit_ints dimensions = node->attrs.broadcast->broadcast_dimensions;
    set_shape(arena, node, to);
    frit_expect_list(arena, node, "broadcast_dimensions", dimensions, from.count, 0);
    frit_expect_dimensions(arena, node, "broadcast_dimensions", dimensions, to.count, 0);
    for (int d = 0; d < from.count; d++)
        EXPECT(from.at[d] == 1 || from.at[d] == to.at[dimensions.at[d]],
               "cannot broadcast %s to %s along %s: dimension %d must have size 1 or %" PRId64, INTS_NAME(from),
               INTS_NAME(to), INTS_NAME(dimensions), d, to.at[dimensions.at[d]]);
}

void frit_shape_reshape(frit_arena *arena, frit_node *node) {
    frit_type operand = frit_operand_type(node, 0);
    set_shape(arena, node, node->type.shape);
    EXPECT(frit_type_elements(operand) == frit_type_elements(node->type),
           "expected the %" PRId64 " elements of %s, but %s has %" PRId64, frit_type_elements(operand),
           TYPE_NAME(operand), TYPE_NAME(node->type), frit_type_elements(node->type));
}

void frit_shape_transpose(frit_arena *arena, frit_node *node) {
    frit_ints from = frit_operand_type(node, 0).shape, permutation = node->attrs.transpose->permutation;
    frit_expect_list(arena, node, "permutation", permutation, from.count, 0);
    frit_expect_dimensions(arena, node, "permutation", permutation, from.count, 0);
    frit_dims shape = frit_dims_pick(from, permutation);
    set_shape(arena, node, FRIT_VIEW(shape));
}

void frit_shape_reverse(frit_arena *arena, frit_node *node) {
    node->type = frit_operand_type(node, 0);
    frit_expect_dimensions(arena, node, "dimensions", node->attrs.axes->dimensions, node->type.shape.count, 0);
}

void frit_shape_slice(frit_arena *arena, frit_node *node) {
    const frit_slice_attrs *slice = node->attrs.slice;
    frit_dims shape = frit_dims_of(frit_operand_type(node, 0).shape);
    frit_expect_list(arena, node, "start_indices", slice->start_indices, shape.count, 0);
    frit_expect_list(arena, node, "limit_indices", slice->limit_indices, shape.count, 0);
    frit_expect_list(arena, node, "strides", slice->strides, shape.count, 1);
    for (int d = 0; d < shape.count; d++) {
        int64_t start = slice->start_indices.at[d], limit = slice->limit_indices.at[d];
        EXPECT(start <= limit && limit <= shape.at[d],
               "expected start <= limit <= %" PRId64 " in dimension %d, but got %" PRId64 ":%" PRId64, shape.at[d], d,
               start, limit);
        shape.at[d] = frit_ceil_div(limit - start, slice->strides.at[d]);
    }
    set_shape(arena, node, FRIT_VIEW(shape));
}

void frit_shape_pad(frit_arena *arena, frit_node *node) {
    const frit_pad_attrs *pad = node->attrs.pad;
    frit_type operand = frit_operand_type(node, 0);
    frit_dims shape = frit_dims_of(operand.shape);
    frit_expect_type(arena, node, "the padding value", frit_operand_type(node, 1), (frit_type){.dtype = operand.dtype});
    frit_expect_list(arena, node, "edge_padding_low", pad->edge_padding_low, shape.count, -FRIT_MAX_ELEMENTS);
    frit_expect_list(arena, node, "edge_padding_high", pad->edge_padding_high, shape.count, -FRIT_MAX_ELEMENTS);
    frit_expect_list(arena, node, "interior_padding", pad->interior_padding, shape.count, 0);
    for (int d = 0; d < shape.count; d++)
        shape.at[d] = pad->edge_padding_low.at[d] + pad->edge_padding_high.at[d] +
                      frit_dilated_size(node, shape.at[d], pad->interior_padding.at[d] + 1);
    set_shape(arena, node, FRIT_VIEW(shape));
}

void frit_shape_concatenate(frit_arena *arena, frit_node *node) {
    frit_expect_operands(node, 1);
    frit_type first = frit_operand_type(node, 0);
    frit_dims shape = frit_dims_of(first.shape);
    int64_t axis = node->attrs.axis->dimension, length = 0;
    frit_expect_dimensions(arena, node, "dimension", FRIT_INTS(axis), shape.count, 0);
    for (int i = 0; i < node->operand_count; i++) {
        frit_type part = frit_operand_type(node, i);
        if (part.shape.count == shape.count)
            shape.at[axis] = part.shape.at[axis];
        frit_expect_type(arena, node, "an operand", part, (frit_type){first.dtype, FRIT_VIEW(shape)});
        length += shape.at[axis];
        frit_expect_range(node, "a joined length", length, 0, FRIT_MAX_ELEMENTS);
    }
    shape.at[axis] = length;
    set_shape(arena, node, FRIT_VIEW(shape));
}

void frit_shape_windows(frit_arena *arena, frit_node *node) {
    const frit_windows_attrs *windows = node->attrs.windows;
    frit_dims shape = frit_dims_of(frit_operand_type(node, 0).shape);
    int count = windows->dimensions.count;
    frit_expect_dimensions(arena, node, "dimensions", windows->dimensions, shape.count, 0);
    frit_expect_list(arena, node, "sizes", windows->sizes, count, 0);
    frit_expect_list(arena, node, "strides", windows->strides, count, 1);
    frit_expect_list(arena, node, "dilations", windows->dilations, count, 1);
    for (int i = 0; i < count; i++) {
        int64_t *size = &shape.at[windows->dimensions.at[i]];
        *size = frit_window_count(node, *size, windows->sizes.at[i], windows->dilations.at[i], windows->strides.at[i]);
    }
    frit_dims_append(&shape, windows->sizes);
    set_shape(arena, node, FRIT_VIEW(shape));
}
