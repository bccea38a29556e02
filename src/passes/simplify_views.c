/* Simplification of views: drops those that change nothing, merges neighbours, and makes known indices static.
 *
 *     transpose(transpose(x, [1,0]), [1,0])     ->   x
 *     concatenate(x: f32[4], y)[0:2]            ->   x[0:2]
 *     dynamic_slice(x, constant 3, size 2)      ->   x[3:5]
 */
#include "passes/simplify.h"

/* The dimensions whose size is not 1. */
static frit_dims long_dimensions(frit_ints shape) {
    frit_dims dims = {0};
    for (int d = 0; d < shape.count; d++)
        if (shape.at[d] != 1)
            frit_dims_push(&dims, d);
    return dims;
}

/* Whether sending dimension d of the shape to destinations[d] leaves its elements in order. */
static bool keeps_order(frit_ints shape, frit_ints destinations) {
    int64_t previous = -1;
    for (int d = 0; d < shape.count; d++) {
        if (shape.at[d] == 1)
            continue;
        if (destinations.at[d] < previous)
            return false;
        previous = destinations.at[d];
    }
    return true;
}

/* After this, no broadcast has an operand with a dimension of size 1. */
static const frit_node *simplify_broadcast(frit_builder *b, const frit_node *node) {
    const frit_node *x = node->operands[0];
    frit_ints dimensions = node->attrs.broadcast->broadcast_dimensions;
    if (x->op == FRIT_OP_BROADCAST) {
        frit_dims merged = frit_dims_pick(dimensions, x->attrs.broadcast->broadcast_dimensions);
        return frit_build_broadcast(b, x->operands[0], node->type.shape, FRIT_VIEW(merged));
    }
    if (frit_ints_find(x->type.shape, 1) >= 0) {
        frit_dims kept = long_dimensions(x->type.shape);
        frit_dims shape = frit_dims_pick(x->type.shape, FRIT_VIEW(kept));
        frit_dims destinations = frit_dims_pick(dimensions, FRIT_VIEW(kept));
        return frit_build_broadcast(b, frit_build_reshape(b, x, FRIT_VIEW(shape)), node->type.shape,
                                    FRIT_VIEW(destinations));
    }
    bool same_shape = frit_type_equal(x->type, node->type) && frit_ints_is_iota(dimensions);
    return same_shape ? x : NULL;
}

static const frit_node *simplify_reshape(frit_builder *b, const frit_node *node) {
    const frit_node *x = node->operands[0];
    if (frit_type_equal(x->type, node->type))
        return x;
    if (x->op == FRIT_OP_RESHAPE)
        return frit_build_reshape(b, x->operands[0], node->type.shape);
    if (x->op != FRIT_OP_BROADCAST)
        return NULL;
    const frit_node *source = x->operands[0];
    frit_ints dimensions = x->attrs.broadcast->broadcast_dimensions;
    if (frit_type_elements(source->type) == frit_type_elements(x->type) && keeps_order(source->type.shape, dimensions))
        return frit_build_reshape(b, source, node->type.shape);
    return NULL;
}

static const frit_node *simplify_transpose(frit_builder *b, const frit_node *node) {
    const frit_node *x = node->operands[0];
    frit_ints permutation = node->attrs.transpose->permutation;
    if (keeps_order(node->type.shape, permutation))
        return frit_build_reshape(b, x, node->type.shape);
    if (x->op == FRIT_OP_TRANSPOSE) {
        frit_dims merged = frit_dims_pick(x->attrs.transpose->permutation, permutation);
        return frit_build_transpose(b, x->operands[0], FRIT_VIEW(merged));
    }
    if (x->op == FRIT_OP_BROADCAST) {
        frit_dims inverse = frit_dims_inverse(permutation);
        frit_dims merged = frit_dims_pick(FRIT_VIEW(inverse), x->attrs.broadcast->broadcast_dimensions);
        return frit_build_broadcast(b, x->operands[0], node->type.shape, FRIT_VIEW(merged));
    }
    return NULL;
}

static const frit_node *simplify_reverse(const frit_node *node) {
    frit_dims sizes = frit_dims_pick(node->type.shape, node->attrs.axes->dimensions);
    return frit_ints_all(FRIT_VIEW(sizes), 1) ? node->operands[0] : NULL;
}

/* Returns the operand of a concatenation that holds the whole range, and makes the range relative to it. Returns NULL
 * if there is none. */
static const frit_node *part_holding(const frit_node *whole, frit_dims *start, frit_dims *limit) {
    int64_t axis = whole->attrs.axis->dimension, before = 0;
    for (int i = 0; i < whole->operand_count && before <= start->at[axis]; i++) {
        int64_t size = whole->operands[i]->type.shape.at[axis];
        if (limit->at[axis] <= before + size) {
            start->at[axis] -= before;
            limit->at[axis] -= before;
            return whole->operands[i];
        }
        before += size;
    }
    return NULL;
}

static const frit_node *simplify_slice(frit_builder *b, const frit_node *node) {
    const frit_node *x = node->operands[0], *part;
    if (frit_type_equal(x->type, node->type))
        return x;
    const frit_slice_attrs *slice = node->attrs.slice;
    frit_dims start = frit_dims_of(slice->start_indices), limit = frit_dims_of(slice->limit_indices);
    /* This is a loop because concatenations may nest too deeply for recursion. */
    while (x->op == FRIT_OP_CONCATENATE && (part = part_holding(x, &start, &limit)))
        x = part;
    return x == node->operands[0] ? NULL : frit_build_slice(b, x, FRIT_VIEW(start), FRIT_VIEW(limit), slice->strides);
}

static const frit_node *simplify_pad(frit_builder *b, const frit_node *node) {
    const frit_node *x = node->operands[0];
    if (frit_type_elements(x->type) == 0)
        return frit_build_broadcast(b, node->operands[1], node->type.shape, FRIT_NO_INTS);
    const frit_pad_attrs *pad = node->attrs.pad;
    bool adds_nothing = frit_ints_all(pad->edge_padding_low, 0) && frit_ints_all(pad->edge_padding_high, 0) &&
                        frit_type_equal(x->type, node->type);
    return adds_nothing ? x : NULL;
}

static const frit_node *simplify_concatenate(frit_builder *b, const frit_node *node) {
    const frit_node **parts = FRIT_ARRAY(b->arena, const frit_node *, node->operand_count);
    int count = 0;
    for (int i = 0; i < node->operand_count; i++)
        if (frit_type_elements(node->operands[i]->type))
            parts[count++] = node->operands[i];
    if (count == 1)
        return parts[0];
    return count < node->operand_count ? frit_build_concatenate(b, parts, count, node->attrs.axis->dimension) : NULL;
}

/* A gather from a broadcast is a broadcast, if it takes each of that one's source dimensions whole or as a batch. */
static const frit_node *simplify_gather(frit_builder *b, const frit_node *node) {
    const frit_node *x = node->operands[0];
    if (x->op != FRIT_OP_BROADCAST)
        return NULL;
    const frit_gather_attrs *a = node->attrs.gather;
    frit_dims dimensions = frit_dims_of(x->attrs.broadcast->broadcast_dimensions);
    frit_dims windows = frit_dims_other(x->type.shape.count, a->collapsed_slice_dims, a->operand_batching_dims);
    frit_dims batches = frit_dims_other(node->type.shape.count, a->offset_dims, FRIT_NO_INTS);
    for (int i = 0; i < dimensions.count; i++) {
        int64_t d = dimensions.at[i];
        int window = frit_ints_find(FRIT_VIEW(windows), d), batch = frit_ints_find(a->operand_batching_dims, d);
        if (batch < 0 && (window < 0 || a->slice_sizes.at[d] < x->type.shape.at[d]))
            return NULL;
        int64_t place = batch < 0 ? 0 : a->start_indices_batching_dims.at[batch];
        dimensions.at[i] = batch < 0 ? a->offset_dims.at[window] : batches.at[place - (place > a->index_vector_dim)];
    }
    return frit_build_broadcast(b, x->operands[0], node->type.shape, FRIT_VIEW(dimensions));
}

/* Whether it takes the whole source of a broadcast. */
static bool slices_only_repeats(const frit_node *slice) {
    const frit_node *x = slice->operands[0];
    frit_dims sizes = frit_dims_pick(
        slice->type.shape, x->op == FRIT_OP_BROADCAST ? x->attrs.broadcast->broadcast_dimensions : FRIT_NO_INTS);
    return x->op == FRIT_OP_BROADCAST && frit_ints_equal(FRIT_VIEW(sizes), x->operands[0]->type.shape);
}

/* Whether it reads the one element that has just been written. */
static bool reads_back(const frit_node *slice) {
    const frit_node *update = slice->operands[0];
    return update->op == FRIT_OP_DYNAMIC_UPDATE_SLICE && frit_type_elements(slice->type) == 1 &&
           frit_type_equal(update->operands[1]->type, slice->type) &&
           !memcmp(update->operands + 2, slice->operands + 1,
                   (size_t)slice->type.shape.count * sizeof(const frit_node *));
}

static const frit_node *simplify_dynamic_slice(frit_builder *b, const frit_node *node) {
    if (reads_back(node))
        return node->operands[0]->operands[1];
    if (slices_only_repeats(node))
        return frit_build_broadcast(b, node->operands[0]->operands[0], node->type.shape,
                                    node->operands[0]->attrs.broadcast->broadcast_dimensions);
    frit_ints whole = node->operands[0]->type.shape, part = node->type.shape;
    frit_dims start = frit_dims_filled(part.count, 0), limit = start, strides = frit_dims_filled(part.count, 1);
    for (int d = 0; d < part.count; d++) {
        if (part.at[d] < whole.at[d] && !frit_constant_index(node->operands[1 + d], &start.at[d]))
            return NULL;
        start.at[d] = frit_max(frit_min(start.at[d], whole.at[d] - part.at[d]), 0);
        limit.at[d] = start.at[d] + part.at[d];
    }
    return frit_build_slice(b, node->operands[0], FRIT_VIEW(start), FRIT_VIEW(limit), FRIT_VIEW(strides));
}

static const frit_node *simplify_update(const frit_node *node) {
    const frit_node *update = node->operands[1];
    if (frit_type_elements(update->type) == 0)
        return node->operands[0];
    return frit_type_equal(update->type, node->type) ? update : NULL;
}

/* Whether it is a view of a broadcast scalar. */
static bool views_one_value(const frit_node *node) {
    if (!frit_has_trait(node, FRIT_TRAIT_VIEW) || node->op == FRIT_OP_PAD || node->op == FRIT_OP_CONCATENATE)
        return false;
    const frit_node *x = node->operands[0];
    return x->op == FRIT_OP_BROADCAST && x->operands[0]->type.shape.count == 0;
}

const frit_node *frit_simplify_view(frit_builder *b, const frit_node *node) {
    if (views_one_value(node))
        return frit_build_broadcast(b, node->operands[0]->operands[0], node->type.shape, FRIT_NO_INTS);
    switch (node->op) {
    case FRIT_OP_BROADCAST: return simplify_broadcast(b, node);
    case FRIT_OP_RESHAPE: return simplify_reshape(b, node);
    case FRIT_OP_TRANSPOSE: return simplify_transpose(b, node);
    case FRIT_OP_REVERSE: return simplify_reverse(node);
    case FRIT_OP_SLICE: return simplify_slice(b, node);
    case FRIT_OP_PAD: return simplify_pad(b, node);
    case FRIT_OP_CONCATENATE: return simplify_concatenate(b, node);
    case FRIT_OP_DYNAMIC_SLICE: return simplify_dynamic_slice(b, node);
    case FRIT_OP_GATHER: return simplify_gather(b, node);
    case FRIT_OP_DYNAMIC_UPDATE_SLICE: return simplify_update(node);
    default: return NULL;
    }
}
