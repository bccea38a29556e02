/* An op that moves elements has the opposite move as its gradient. */
#include "passes/gradient/rules.h"

static const frit_node *zero_like(const frit_pullback *p, frit_ints shape) {
    return frit_build_number(p->b, (frit_type){p->gradient->type.dtype, shape}, 0);
}

static const frit_node *undo_broadcast(const frit_pullback *p) {
    frit_ints shape = frit_pulled_operand(p)->type.shape, places = p->node->attrs.broadcast->broadcast_dimensions;
    frit_dims kept = {0}, order = {0};
    for (int d = 0; d < shape.count; d++)
        if (shape.at[d] != 1)
            frit_dims_push(&kept, places.at[d]);
    for (int i = 0; i < kept.count; i++) {
        frit_dims_push(&order, 0);
        for (int k = 0; k < kept.count; k++)
            order.at[i] += kept.at[k] < kept.at[i];
    }
    frit_dims summed = frit_dims_other(p->result->type.shape.count, FRIT_VIEW(kept), FRIT_NO_INTS);
    const frit_node *sum =
        summed.count ? frit_build_reduce(p->b, FRIT_OP_ADD, p->gradient, FRIT_VIEW(summed)) : p->gradient;
    return frit_build_reshape(p->b, frit_build_transpose(p->b, sum, FRIT_VIEW(order)), shape);
}

static const frit_node *undo_slice(const frit_pullback *p) {
    const frit_slice_attrs *slice = p->node->attrs.slice;
    frit_dims high = frit_dims_of(frit_pulled_operand(p)->type.shape), interior = frit_dims_of(slice->strides);
    for (int d = 0; d < high.count; d++) {
        high.at[d] -= slice->start_indices.at[d] + (p->result->type.shape.at[d] - 1) * slice->strides.at[d] + 1;
        interior.at[d]--;
    }
    return frit_build_pad(p->b, p->gradient, zero_like(p, FRIT_NO_INTS), slice->start_indices, FRIT_VIEW(high),
                          FRIT_VIEW(interior));
}

static const frit_node *undo_pad(const frit_pullback *p) {
    const frit_pad_attrs *pad = p->node->attrs.pad;
    int rank = p->result->type.shape.count;
    if (p->operand == 1) {
        const frit_node *inside = frit_build_number(p->b, (frit_type){FRIT_BOOL, p->node->operands[0]->type.shape}, 0);
        const frit_node *is_fill =
            frit_build_like(p->b, p->node, FRIT_NODES(inside, frit_build_number(p->b, frit_scalar_type(FRIT_BOOL), 1)));
        frit_dims all = frit_dims_range(0, rank);
        return frit_build_reduce(p->b, FRIT_OP_ADD, frit_build_masked(p->b, is_fill, p->gradient), FRIT_VIEW(all));
    }
    frit_dims zeros = frit_dims_filled(rank, 0), low = zeros, high = zeros, strides = zeros;
    for (int d = 0; d < rank; d++) {
        low.at[d] = -pad->edge_padding_low.at[d];
        high.at[d] = -pad->edge_padding_high.at[d];
        strides.at[d] = pad->interior_padding.at[d] + 1;
    }
    const frit_node *spaced = frit_build_pad(p->b, p->gradient, zero_like(p, FRIT_NO_INTS), FRIT_VIEW(low),
                                             FRIT_VIEW(high), FRIT_VIEW(zeros));
    return frit_build_slice(p->b, spaced, FRIT_VIEW(zeros), spaced->type.shape, FRIT_VIEW(strides));
}

static const frit_node *undo_concatenate(const frit_pullback *p) {
    int64_t dimension = p->node->attrs.axis->dimension, start = 0;
    for (int k = 0; k < p->operand; k++)
        start += p->node->operands[k]->type.shape.at[dimension];
    return frit_build_slice_along(p->b, p->gradient, (int)dimension, start,
                                  start + frit_pulled_operand(p)->type.shape.at[dimension]);
}

/* Reads a window of this shape from `x`, or else writes `window` there, at the node's own start. */
static const frit_node *at_start(const frit_pullback *p, const frit_node *x, const frit_node *window, frit_ints shape) {
    const frit_node *operands[2 + FRIT_MAX_RANK] = {x, window};
    int count = window ? 2 : 1;
    for (int k = p->node->operand_count - shape.count; k < p->node->operand_count; k++)
        operands[count++] = p->node->operands[k];
    frit_node sketch = {.op = FRIT_OP_DYNAMIC_UPDATE_SLICE, .operands = operands, .operand_count = count};
    frit_dynamic_slice_attrs sizes = {shape};
    if (!window) {
        sketch.op = FRIT_OP_DYNAMIC_SLICE;
        sketch.attrs.dynamic_slice = &sizes;
    }
    return frit_build(p->b, sketch);
}

const frit_node *frit_pull_back_view(const frit_pullback *p) {
    frit_ints shape = frit_pulled_operand(p)->type.shape;
    switch (p->node->op) {
    case FRIT_OP_BROADCAST: return undo_broadcast(p);
    case FRIT_OP_RESHAPE: return frit_build_reshape(p->b, p->gradient, shape);
    case FRIT_OP_TRANSPOSE: {
        frit_dims inverse = frit_dims_inverse(p->node->attrs.transpose->permutation);
        return frit_build_transpose(p->b, p->gradient, FRIT_VIEW(inverse));
    }
    case FRIT_OP_REVERSE: return frit_build_like(p->b, p->node, &p->gradient);
    case FRIT_OP_SLICE: return undo_slice(p);
    case FRIT_OP_PAD: return undo_pad(p);
    case FRIT_OP_CONCATENATE: return undo_concatenate(p);
    case FRIT_OP_DYNAMIC_SLICE: return at_start(p, zero_like(p, shape), p->gradient, shape);
    case FRIT_OP_DYNAMIC_UPDATE_SLICE:
        return at_start(p, p->gradient, p->operand ? NULL : zero_like(p, p->node->operands[1]->type.shape), shape);
    default: frit_lack_gradient(p);
    }
}
