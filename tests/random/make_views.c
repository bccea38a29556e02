/* Makers of the views whose indices are known when compiling. */
#include "random/generator.h"

void make_broadcast(generator *g, const frit_node *x) {
    frit_ints from = x->type.shape;
    int rank = from.count + (int)roll(g->d, 0, 2);
    int64_t room = g->limit / frit_max(frit_type_elements(x->type), 1);
    frit_dims dimensions = one_in(g->d, 4) ? roll_permutation(g->d, rank) : roll_dimensions(g->d, rank, from.count);
    frit_dims shape = frit_dims_filled(rank, 1);
    dimensions.count = from.count;
    for (int d = 0; d < from.count; d++)
        shape.at[dimensions.at[d]] = from.at[d];
    for (int d = 0; d < rank; d++) {
        if (shape.at[d] == 1) {
            shape.at[d] = roll_size(g, room);
            room /= frit_max(shape.at[d], 1);
        }
    }
    offer(g, frit_build_broadcast(g->b, x, FRIT_VIEW(shape), FRIT_VIEW(dimensions)));
}

static int64_t roll_divisor(generator *g, int64_t size) {
    int64_t divisor = roll(g->d, 1, frit_max(frit_min(size, 200), 1));
    while (size % divisor)
        divisor--;
    return size && one_in(g->d, 2) ? size / divisor : divisor;
}

/* Merges runs of dimensions and splits each anew, so the two shapes may or may not have factors in common. */
void make_reshape(generator *g, const frit_node *x) {
    frit_ints from = x->type.shape;
    frit_dims shape = frit_dims_filled(one_in(g->d, 6), 1);
    for (int d = 0; d < from.count;) {
        int64_t size = from.at[d++];
        while (d < from.count && one_in(g->d, 2))
            size *= from.at[d++];
        for (int64_t splits = ROLL_AMONG(g->d, 0, 0, 1, 1, 2); splits > 0; splits--) {
            frit_dims_push(&shape, roll_divisor(g, size));
            size /= shape.at[shape.count - 1];
        }
        if (size != 1)
            frit_dims_push(&shape, size);
    }
    offer(g, frit_build_reshape(g->b, x, FRIT_VIEW(shape)));
}

void make_transpose(generator *g, const frit_node *x) {
    frit_dims permutation = roll_permutation(g->d, x->type.shape.count);
    offer(g, frit_build_transpose(g->b, x, FRIT_VIEW(permutation)));
}

void make_reverse(generator *g, const frit_node *x) {
    int rank = x->type.shape.count;
    frit_dims dimensions = roll_dimensions(g->d, rank, (int)roll(g->d, rank > 0, rank));
    offer(g, frit_build_reverse(g->b, x, FRIT_VIEW(dimensions)));
}

void make_slice(generator *g, const frit_node *x) {
    frit_dims limit = frit_dims_of(x->type.shape);
    frit_dims start = frit_dims_filled(limit.count, 0), strides = frit_dims_filled(limit.count, 1);
    for (int d = 0; d < limit.count; d++) {
        if (one_in(g->d, 3))
            continue;
        start.at[d] = roll(g->d, 0, limit.at[d] / 2);
        limit.at[d] = roll(g->d, frit_min(start.at[d] + !one_in(g->d, 20), limit.at[d]), limit.at[d]);
        strides.at[d] = ROLL_AMONG(g->d, 1, 1, 1, 1, 2, 2, 3, 7);
    }
    offer(g, frit_build_slice(g->b, x, FRIT_VIEW(start), FRIT_VIEW(limit), FRIT_VIEW(strides)));
}

void make_pad(generator *g, const frit_node *x) {
    frit_ints shape = x->type.shape;
    frit_dims low = frit_dims_filled(shape.count, 0), high = low, interior = low;
    for (int d = 0; d < shape.count; d++) {
        if (one_in(g->d, 3))
            continue;
        low.at[d] = ROLL_AMONG(g->d, 0, 0, 1, 1, 2, 3, 9, -1, -2);
        high.at[d] = frit_max(ROLL_AMONG(g->d, 0, 0, 1, 1, 2, 3, 9, -1, -2), -shape.at[d] - low.at[d]);
        interior.at[d] = ROLL_AMONG(g->d, 0, 0, 0, 0, 1, 2);
    }
    const frit_node *fill = value_of(g, frit_scalar_type(x->type.dtype));
    offer(g, frit_build_pad(g->b, x, fill, FRIT_VIEW(low), FRIT_VIEW(high), FRIT_VIEW(interior)));
}

void make_concatenate(generator *g, const frit_node *x) {
    enum { MOST_PARTS = 12 };
    frit_dims shape = frit_dims_of(x->type.shape);
    if (!shape.count)
        return;
    int axis = (int)roll(g->d, 0, shape.count - 1), count = (int)ROLL_AMONG(g->d, 1, 2, 2, 2, 2, 3, 3, 4, MOST_PARTS);
    int64_t length = shape.at[axis], own = roll(g->d, 0, count - 1);
    const frit_node *parts[MOST_PARTS];
    for (int i = 0; i < count; i++) {
        shape.at[axis] = count < MOST_PARTS && one_in(g->d, 2) ? length : roll_size(g, length);
        parts[i] = i == own ? x : value_of(g, (frit_type){x->type.dtype, FRIT_VIEW(shape)});
    }
    offer(g, frit_build_concatenate(g->b, parts, count, axis));
}

void make_windows(generator *g, const frit_node *x) {
    int rank = x->type.shape.count, count = (int)frit_min(roll(g->d, 1, 2), rank);
    frit_dims dimensions = roll_dimensions(g->d, rank, count), sizes = {0}, strides = {0}, dilations = {0};
    for (int i = 0; i < count; i++) {
        frit_dims_push(&sizes, roll(g->d, 1, 3));
        frit_dims_push(&strides, roll(g->d, 1, 3));
        frit_dims_push(&dilations, ROLL_AMONG(g->d, 1, 1, 2));
    }
    frit_windows_attrs attrs = {FRIT_VIEW(dimensions), FRIT_VIEW(sizes), FRIT_VIEW(strides), FRIT_VIEW(dilations)};
    offer(g, frit_build(g->b, (frit_node){.op = FRIT_OP_WINDOWS, FRIT_OPERANDS(x), .attrs.windows = &attrs}));
}

/* Writes a function of the tail back, to the same place or nearly so. */
static void update_most(generator *g, const frit_node *x, int axis, const frit_node *tail) {
    int64_t size = tail->type.shape.at[axis], start = x->type.shape.at[axis] - size - one_in(g->d, 4);
    const frit_node *other = one_in(g->d, 4) ? frit_build_slice_along(g->b, x, axis, 0, size) : value_of(g, tail->type);
    const frit_node *fresh = frit_build_binary(g->b, FRIT_OP_ADD, tail, other);
    offer(g, frit_build_dynamic_update_along(g->b, one_in(g->d, 5) ? value_of(g, x->type) : x, fresh, axis,
                                             frit_build_number(g->b, frit_scalar_type(FRIT_I32), (double)start)));
}

/* Adds a value to itself rolled along a dimension, so each element is wanted at two places. */
void make_stencil(generator *g, const frit_node *x) {
    if (!x->type.shape.count)
        return;
    int axis = (int)roll(g->d, 0, x->type.shape.count - 1);
    int64_t size = x->type.shape.at[axis], cut = frit_min(roll(g->d, 1, 2), size);
    const frit_node *tail = frit_build_slice_along(g->b, x, axis, cut, size);
    if (one_in(g->d, 2)) {
        update_most(g, x, axis, tail);
        return;
    }
    const frit_node *head = frit_build_slice_along(g->b, x, axis, 0, cut);
    offer(g, frit_build_binary(g->b, FRIT_OP_ADD, x, frit_build_concatenate(g->b, FRIT_NODES(tail, head), 2, axis)));
}
