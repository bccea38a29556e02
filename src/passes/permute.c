#include "passes/permute.h"

static const frit_window_attrs *permute_window(frit_builder *b, const frit_window_attrs *window, frit_ints order) {
    int64_t *padding = FRIT_ARRAY(b->arena, int64_t, window->padding.count);
    for (int i = 0; i < window->padding.count; i++)
        padding[i] = window->padding.at[2 * order.at[i / 2] + i % 2];
    frit_window_attrs permuted = {frit_ints_pick(b->arena, window->window_dimensions, order),
                                  frit_ints_pick(b->arena, window->window_strides, order),
                                  frit_ints_pick(b->arena, window->base_dilations, order),
                                  frit_ints_pick(b->arena, window->window_dilations, order),
                                  {padding, window->padding.count}};
    return FRIT_COPY(b->arena, frit_window_attrs, &permuted, 1);
}

static void permute_starts(frit_builder *b, frit_node *node, frit_ints order) {
    const frit_node **operands = FRIT_COPY(b->arena, const frit_node *, node->operands, node->operand_count);
    int first = node->operand_count - order.count;
    for (int d = 0; d < order.count; d++)
        operands[first + d] = node->operands[first + order.at[d]];
    node->operands = operands;
}

bool frit_permute_op(frit_builder *b, frit_node *node, frit_ints order) {
    frit_dims places = frit_dims_inverse(order);
    switch (node->op) {
    case FRIT_OP_CONCATENATE: {
        frit_axis_attrs axis = {places.at[node->attrs.axis->dimension]};
        node->attrs.axis = FRIT_COPY(b->arena, frit_axis_attrs, &axis, 1);
        return true;
    }
    case FRIT_OP_REDUCE:
    case FRIT_OP_REVERSE: {
        frit_dims moved = frit_dims_pick(FRIT_VIEW(places), node->attrs.axes->dimensions);
        frit_dims sorted = frit_dims_ascending(order.count, FRIT_VIEW(moved));
        frit_axes_attrs axes = {frit_ints_copy(b->arena, FRIT_VIEW(sorted))};
        node->attrs.axes = FRIT_COPY(b->arena, frit_axes_attrs, &axes, 1);
        return true;
    }
    case FRIT_OP_SLICE: {
        const frit_slice_attrs *old = node->attrs.slice;
        frit_slice_attrs slice = {frit_ints_pick(b->arena, old->start_indices, order),
                                  frit_ints_pick(b->arena, old->limit_indices, order),
                                  frit_ints_pick(b->arena, old->strides, order)};
        node->attrs.slice = FRIT_COPY(b->arena, frit_slice_attrs, &slice, 1);
        return true;
    }
    case FRIT_OP_PAD: {
        const frit_pad_attrs *old = node->attrs.pad;
        frit_pad_attrs pad = {frit_ints_pick(b->arena, old->edge_padding_low, order),
                              frit_ints_pick(b->arena, old->edge_padding_high, order),
                              frit_ints_pick(b->arena, old->interior_padding, order)};
        node->attrs.pad = FRIT_COPY(b->arena, frit_pad_attrs, &pad, 1);
        return true;
    }
    case FRIT_OP_IOTA: {
        frit_iota_attrs iota = {places.at[node->attrs.iota->iota_dimension]};
        node->attrs.iota = FRIT_COPY(b->arena, frit_iota_attrs, &iota, 1);
        return true;
    }
    case FRIT_OP_SCAN: {
        frit_scan_attrs scan = {places.at[node->attrs.scan->dimension], node->attrs.scan->reverse};
        node->attrs.scan = FRIT_COPY(b->arena, frit_scan_attrs, &scan, 1);
        return true;
    }
    case FRIT_OP_DYNAMIC_SLICE: {
        frit_dynamic_slice_attrs slice = {frit_ints_pick(b->arena, node->attrs.dynamic_slice->slice_sizes, order)};
        node->attrs.dynamic_slice = FRIT_COPY(b->arena, frit_dynamic_slice_attrs, &slice, 1);
        permute_starts(b, node, order);
        return true;
    }
    case FRIT_OP_DYNAMIC_UPDATE_SLICE: permute_starts(b, node, order); return true;
    case FRIT_OP_REDUCE_WINDOW:
    case FRIT_OP_SELECT_AND_SCATTER: node->attrs.window = permute_window(b, node->attrs.window, order); return true;
    default: return frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE);
    }
}

frit_dims frit_order_of_results(const frit_node *node, frit_dims order) {
    if (node->op != FRIT_OP_REDUCE)
        return order;
    frit_dims kept = frit_dims_other(order.count, node->attrs.axes->dimensions, FRIT_NO_INTS), left = {0};
    for (int d = 0; d < order.count; d++)
        if (frit_ints_find(FRIT_VIEW(kept), order.at[d]) >= 0)
            frit_dims_push(&left, frit_ints_find(FRIT_VIEW(kept), order.at[d]));
    return left;
}
