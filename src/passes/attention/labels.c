#include "passes/attention/labels.h"

#include "ops/scalar.h"

#include <math.h>

unsigned frit_axis_set(frit_axis_order axes) {
    unsigned set = 0;
    for (int i = 0; i < axes.count; i++)
        set |= 1U << axes.at[i];
    return set;
}

frit_axis_order frit_axes_among(frit_axis_order order, unsigned set) {
    frit_axis_order axes = {0};
    for (int i = 0; i < order.count; i++)
        if (set >> order.at[i] & 1)
            axes.at[axes.count++] = order.at[i];
    return axes;
}

frit_axis_order frit_with_axis_last(frit_axis_order axes, int axis) {
    frit_axis_order moved = frit_axes_among(axes, ~(1U << axis));
    if (moved.count < axes.count)
        moved.at[moved.count++] = (int8_t)axis;
    return moved;
}

frit_dims frit_shape_along(const frit_axis_sizes *sizes, frit_axis_order axes) {
    frit_dims shape = {.count = axes.count};
    for (int i = 0; i < axes.count; i++)
        shape.at[i] = sizes->of[axes.at[i]];
    return shape;
}

bool frit_group_axes(frit_axis_sizes *sizes, frit_axis_order axes, frit_ints shape, frit_grouped_axes *grouped) {
    int next = 0;
    grouped->axes = axes;
    for (int d = 0; d < shape.count; d++) {
        grouped->starts[d] = (int8_t)next;
        for (int64_t left = shape.at[d]; left != 1; left /= sizes->of[axes.at[next++]]) {
            if (next == axes.count)
                return false;
            int axis = (int)axes.at[next];
            if (left % sizes->of[axis] == 0)
                continue;
            if (axis >= FRIT_AXIS_OUTER && sizes->of[axis] % left == 0 && !sizes->split_size) {
                sizes->split_axis = axis;
                sizes->split_size = left;
            }
            return false;
        }
    }
    grouped->starts[shape.count] = (int8_t)next;
    return next == axes.count;
}

void frit_append_group(frit_axis_order *axes, const frit_grouped_axes *grouped, int64_t dimension) {
    for (int i = (int)grouped->starts[dimension]; i < grouped->starts[dimension + 1]; i++)
        axes->at[axes->count++] = grouped->axes.at[i];
}

static bool widens_float(const frit_node *node) {
    return node->op == FRIT_OP_CONVERT && node->type.dtype == FRIT_F32 &&
           frit_is_attention_dtype(node->operands[0]->type.dtype);
}

/* Where each dimension of a transpose's or a broadcast's operand goes. */
static frit_dims destinations_of(const frit_node *view) {
    return view->op == FRIT_OP_TRANSPOSE ? frit_dims_inverse(view->attrs.transpose->permutation)
                                         : frit_dims_of(view->attrs.broadcast->broadcast_dimensions);
}

frit_labelled frit_origin_of(frit_axis_sizes *sizes, frit_labelled value) {
    for (;; value.node = value.node->operands[0]) {
        const frit_node *node = value.node;
        if (node->op == FRIT_OP_RESHAPE || widens_float(node))
            continue;
        frit_grouped_axes grouped;
        if (node->op == FRIT_OP_BROADCAST && frit_type_elements(node->operands[0]->type) == 1) {
            value.axes.count = 0;
            continue;
        }
        if ((node->op != FRIT_OP_TRANSPOSE && node->op != FRIT_OP_BROADCAST) ||
            !frit_group_axes(sizes, value.axes, node->type.shape, &grouped))
            return value;
        frit_dims destinations = destinations_of(node);
        value.axes.count = 0;
        for (int d = 0; d < destinations.count; d++)
            if (node->operands[0]->type.shape.at[d] != 1)
                frit_append_group(&value.axes, &grouped, destinations.at[d]);
    }
}

frit_labelled frit_operand_origin(frit_axis_sizes *sizes, frit_labelled value, int operand) {
    return frit_origin_of(sizes, (frit_labelled){value.node->operands[operand], value.axes});
}

bool frit_same_labelled(frit_labelled a, frit_labelled b) {
    return a.node == b.node && a.axes.count == b.axes.count && !memcmp(a.axes.at, b.axes.at, (size_t)a.axes.count);
}

bool frit_claim_origin(frit_labelled *origin, frit_labelled value) {
    *origin = origin->node ? *origin : value;
    return frit_same_labelled(*origin, value);
}

bool frit_label_reader(frit_axis_sizes *sizes, const frit_node *reader, frit_axis_order of_operand,
                       frit_axis_order *axes) {
    *axes = of_operand;
    if (reader->op == FRIT_OP_RESHAPE || frit_has_trait(reader, FRIT_TRAIT_ELEMENTWISE))
        return true;
    frit_grouped_axes grouped;
    frit_type operand = reader->operands[0]->type;
    if ((reader->op != FRIT_OP_TRANSPOSE && reader->op != FRIT_OP_BROADCAST) ||
        frit_type_elements(operand) != frit_type_elements(reader->type) ||
        !frit_group_axes(sizes, of_operand, operand.shape, &grouped))
        return false;
    frit_dims destinations = destinations_of(reader);
    axes->count = 0;
    for (int d = 0; d < reader->type.shape.count; d++)
        if (frit_ints_find(FRIT_VIEW(destinations), d) >= 0)
            frit_append_group(axes, &grouped, frit_ints_find(FRIT_VIEW(destinations), d));
    return true;
}

bool frit_label_reduced(frit_axis_sizes *sizes, frit_labelled result, frit_op monoid, frit_labelled *operand) {
    const frit_node *reduce = frit_producer_of(result.node);
    if (reduce->op != FRIT_OP_REDUCE || reduce->operand_count != 2 || frit_monoid_of(reduce->regions[0]) != monoid)
        return false;
    const void *init = frit_splat_of(reduce->operands[1]);
    frit_ints shape = reduce->operands[0]->type.shape, reduced = reduce->attrs.axes->dimensions;
    int64_t length = frit_elements_along(shape, reduced);
    frit_grouped_axes grouped;
    if (!init || frit_load_number(result.node->type.dtype, init) != (monoid == FRIT_OP_ADD ? 0 : -INFINITY) ||
        (length != 1 && (length != sizes->of[FRIT_AXIS_KEY] || frit_has_axis(result, FRIT_AXIS_KEY))) ||
        !frit_group_axes(sizes, result.axes, result.node->type.shape, &grouped))
        return false;
    *operand = (frit_labelled){.node = reduce->operands[0]};
    for (int d = 0, kept = 0; d < shape.count; d++) {
        if (frit_ints_find(reduced, d) < 0)
            frit_append_group(&operand->axes, &grouped, kept++);
        else if (shape.at[d] != 1 && shape.at[d] != length)
            return false;
        else if (shape.at[d] != 1)
            operand->axes.at[operand->axes.count++] = FRIT_AXIS_KEY;
    }
    return true;
}

const frit_node *frit_arrange(frit_builder *b, const frit_axis_sizes *sizes, frit_labelled value,
                              frit_axis_order axes) {
    frit_dims own = frit_shape_along(sizes, value.axes), shape = frit_shape_along(sizes, axes), places = {0};
    const frit_node *node = frit_build_reshape(b, value.node, FRIT_VIEW(own));
    for (int i = 0; i < value.axes.count; i++)
        frit_dims_push(&places, (const int8_t *)memchr(axes.at, value.axes.at[i], (size_t)axes.count) - axes.at);
    if (places.count < axes.count)
        return frit_build_broadcast(b, node, FRIT_VIEW(shape), FRIT_VIEW(places));
    frit_dims permutation = frit_dims_inverse(FRIT_VIEW(places));
    return frit_build_transpose(b, node, FRIT_VIEW(permutation));
}
