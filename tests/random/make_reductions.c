/* Makers of reductions, scans and windows, and of the regions that they combine with. A region that is more than one
 * monoid op never rounds, so its results are exact if its inputs are. */
#include "random/generator.h"

static frit_op roll_monoid(generator *g, frit_dtype dtype) {
    for (;;) {
        frit_op op = one_in(g->d, 64) ? FRIT_OP_ADD : (frit_op)roll(g->d, 0, FRIT_OP_COUNT - 1);
        if (frit_ops[op].traits & FRIT_TRAIT_MONOID && frit_dtype_is(dtype, frit_ops[op].kinds))
            return op;
    }
}

/* An initial value need not be an identity: it must be used exactly once. */
static const frit_node *roll_init(generator *g, frit_dtype dtype, frit_op monoid) {
    frit_type scalar = frit_scalar_type(dtype);
    if (one_in(g->d, 4) || dtype == FRIT_F8E8M0FNU)
        return value_of(g, scalar);
    return monoid == FRIT_OP_ADD ? frit_build_number(g->b, scalar, 0) : frit_build_identity(g->b, scalar, monoid);
}

/* As JAX writes argmax and argmin: NaN wins, and of equals the lower index does. */
static void combine_extremes(frit_builder *b, frit_direction better, const frit_node *const *p, const frit_node **out) {
    const frit_node *wins = frit_build_binary(b, FRIT_OP_OR, frit_build_compare(b, better, p[0], p[2]),
                                              frit_build_compare(b, FRIT_NE, p[0], p[0]));
    const frit_node *ties = frit_build_binary(b, FRIT_OP_AND, frit_build_compare(b, FRIT_EQ, p[0], p[2]),
                                              frit_build_compare(b, FRIT_LT, p[1], p[3]));
    out[0] = frit_build_select(b, wins, p[0], p[2]);
    out[1] = frit_build_select(b, frit_build_binary(b, FRIT_OP_OR, wins, ties), p[1], p[3]);
}

/* Keeps the last values whose first is not zero, or now and then simply the last. */
static void combine_latest(generator *g, frit_builder *b, const frit_node *const *p, int count, const frit_node **out) {
    const frit_node *is_set = frit_build_compare(b, FRIT_NE, p[count], frit_build_number(b, p[0]->type, 0));
    bool overwrites = one_in(g->d, 2);
    for (int i = 0; i < count; i++)
        out[i] = overwrites ? p[count + i] : frit_build_select(b, is_set, p[count + i], p[i]);
}

/* Composes the maps x -> p[0] * x + p[1] and x -> p[2] * x + p[3]. */
static void combine_maps(frit_builder *b, const frit_node *const *p, const frit_node **out) {
    out[0] = frit_build_binary(b, FRIT_OP_MULTIPLY, p[0], p[2]);
    out[1] = frit_build_binary(b, FRIT_OP_ADD, frit_build_binary(b, FRIT_OP_MULTIPLY, p[1], p[2]), p[3]);
}

const frit_function *roll_combiner(generator *g, const frit_node *const *inputs, int count, bool must_commute,
                                   const frit_node **inits) {
    frit_dtype dtype = inputs[0]->type.dtype;
    bool commutes = must_commute || one_in(g->d, count == 1 ? 1 + one_in(g->d, 2) : 4);
    if (commutes && count == 1) {
        frit_op monoid = roll_monoid(g, dtype);
        inits[0] = roll_init(g, dtype, monoid);
        return frit_build_combiner(g->b, monoid, roll_wider(g, dtype));
    }
    frit_builder b = frit_builder_nested(g->b);
    const frit_node *p[4] = {0}, *out[2];
    for (int i = 0; i < 2 * count; i++)
        p[i] = frit_build_parameter(&b, frit_scalar_type(inputs[i % count]->type.dtype));
    for (int i = 0; i < count; i++)
        inits[i] = value_of(g, p[i]->type);
    if (commutes) {
        out[0] = frit_build_binary(&b, one_in(g->d, 2) ? FRIT_OP_MAXIMUM : FRIT_OP_MINIMUM, p[0], p[2]);
        out[1] = frit_build_binary(&b, roll_monoid(g, p[1]->type.dtype), p[1], p[3]);
    } else if (count == 2 && dtype == p[1]->type.dtype && one_in(g->d, 2)) {
        combine_maps(&b, p, out);
    } else if (count == 2 && !one_in(g->d, 4)) {
        combine_extremes(&b, one_in(g->d, 2) ? FRIT_GT : FRIT_LT, p, out);
    } else {
        combine_latest(g, &b, p, count, out);
    }
    return frit_builder_end(&b, (frit_str){0}, out, count);
}

/* Gives the sketch `x`, sometimes with an array of integers beside it, and their initial values and region. */
static void offer_reduction(generator *g, frit_node sketch, const frit_node *x, int64_t along) {
    int count = one_in(g->d, 4) ? 2 : 1;
    const frit_node *operands[4] = {x};
    if (count == 2) {
        frit_type beside = {frit_dtype_is(x->type.dtype, FRIT_KIND_INTEGER) ? x->type.dtype : FRIT_I32, x->type.shape};
        operands[1] = along >= 0 && one_in(g->d, 2) ? frit_build_iota(g->b, beside, along) : value_of(g, beside);
    }
    const frit_function *region = roll_combiner(g, operands, count, false, operands + count);
    sketch.operand_count = 2 * count;
    sketch.regions = &region;
    sketch.region_count = 1;
    offer(g, frit_build_like(g->b, &sketch, operands));
}

static frit_dims roll_reduced(generator *g, int rank) {
    return roll_dimensions(g->d, rank, (int)(one_in(g->d, 2) ? rank > 0 : roll(g->d, 0, rank)));
}

void make_reduce(generator *g, const frit_node *x) {
    frit_dims reduced = roll_reduced(g, x->type.shape.count);
    frit_axes_attrs attrs = {FRIT_VIEW(reduced)};
    do
        offer_reduction(g, (frit_node){.op = FRIT_OP_REDUCE, .attrs.axes = &attrs}, x,
                        reduced.count ? reduced.at[0] : -1);
    while (one_in(g->d, 5));
}

/* Combines a value with its own reduction, once or twice, as softmax and layer normalisation do. */
void make_normalize(generator *g, const frit_node *x) {
    int rank = x->type.shape.count, trailing = (int)roll(g->d, rank > 0, frit_max(rank - 1, rank > 0));
    frit_dims reduced = one_in(g->d, 3) ? roll_reduced(g, rank) : frit_dims_range(rank - trailing, trailing);
    frit_dims kept = frit_dims_other(rank, FRIT_VIEW(reduced), FRIT_NO_INTS);
    x = as_kind(g, x, FRIT_KIND_INTEGER | FRIT_KIND_FLOAT);
    for (int64_t stages = roll(g->d, 1, 2); stages > 0; stages--) {
        frit_op monoid = one_in(g->d, 2) ? FRIT_OP_ADD : FRIT_OP_MAXIMUM;
        const frit_node *total = frit_build_reduce(g->b, monoid, x, FRIT_VIEW(reduced));
        if (one_in(g->d, 2))
            offer(g, total);
        x = frit_build_binary(g->b, FRIT_OP_SUBTRACT, x,
                              frit_build_broadcast(g->b, total, x->type.shape, FRIT_VIEW(kept)));
        offer(g, x);
    }
}

void make_scan(generator *g, const frit_node *x) {
    if (!x->type.shape.count)
        return;
    frit_op monoid = roll_monoid(g, x->type.dtype);
    const frit_function *region = frit_build_combiner(g->b, monoid, x->type.dtype);
    const frit_node *init = roll_init(g, x->type.dtype, monoid);
    frit_scan_attrs attrs = {roll(g->d, 0, x->type.shape.count - 1), false};
    attrs.reverse = one_in(g->d, 2);
    frit_node sketch = {
        .op = FRIT_OP_SCAN, FRIT_OPERANDS(x, init), .regions = &region, .region_count = 1, .attrs.scan = &attrs};
    offer(g, frit_build(g->b, sketch));
}

typedef struct window {
    frit_dims sizes, strides, base_dilations, dilations, padding, counts;
} window;

static void roll_sliding(generator *g, window *w, int64_t d, bool may_dilate) {
    w->sizes.at[d] = roll(g->d, 1, g->is_large ? 2 : 4);
    w->strides.at[d] = one_in(g->d, 3) ? w->sizes.at[d] : roll(g->d, 1, 3);
    w->base_dilations.at[d] = may_dilate && one_in(g->d, 8) ? 2 : 1;
    w->dilations.at[d] = may_dilate && one_in(g->d, 6) ? 2 : 1;
    if (one_in(g->d, 2))
        for (int side = 0; side < 2; side++)
            w->padding.at[2 * d + side] = ROLL_AMONG(g->d, 0, 1, 1, 1, 2, 3, -1);
}

static frit_window_attrs roll_window(generator *g, frit_ints shape, bool may_dilate, window *w) {
    w->sizes = w->strides = w->base_dilations = w->dilations = w->counts = frit_dims_filled(shape.count, 1);
    w->padding = frit_dims_filled(2 * shape.count, 0);
    frit_dims sliding = roll_dimensions(g->d, shape.count, (int)frit_min(roll(g->d, 1, 2), shape.count));
    int64_t along = sliding.at[0];
    if (sliding.count == 1 && shape.at[along] > 0 && shape.at[along] < 40 && !g->is_large && one_in(g->d, 2)) {
        /* How JAX writes a running total. */
        w->sizes.at[along] = shape.at[along];
        w->padding.at[2 * along + roll(g->d, 0, 1)] = shape.at[along] - 1;
    } else {
        for (int i = 0; i < sliding.count; i++)
            roll_sliding(g, w, sliding.at[i], may_dilate);
    }
    for (int64_t d = 0; d < shape.count; d++) {
        int64_t slack = shape.at[d] + w->padding.at[2 * d] + w->padding.at[2 * d + 1] - w->sizes.at[d];
        w->counts.at[d] = slack < 0 ? 0 : slack / w->strides.at[d] + 1;
    }
    return (frit_window_attrs){FRIT_VIEW(w->sizes), FRIT_VIEW(w->strides), FRIT_VIEW(w->base_dilations),
                               FRIT_VIEW(w->dilations), FRIT_VIEW(w->padding)};
}

void make_reduce_window(generator *g, const frit_node *x) {
    window w;
    frit_window_attrs attrs = roll_window(g, x->type.shape, true, &w);
    offer_reduction(g, (frit_node){.op = FRIT_OP_REDUCE_WINDOW, .attrs.window = &attrs}, x, -1);
}

void make_select_and_scatter(generator *g, const frit_node *x) {
    window w;
    frit_window_attrs attrs = roll_window(g, x->type.shape, false, &w);
    frit_builder b = frit_builder_nested(g->b);
    const frit_node *first = frit_build_parameter(&b, frit_scalar_type(x->type.dtype));
    const frit_node *second = frit_build_parameter(&b, first->type), *init;
    const frit_node *keeps = frit_build_compare(&b, (frit_direction)roll(g->d, FRIT_GE, FRIT_LT), first, second);
    const frit_function *regions[] = {frit_builder_end(&b, (frit_str){0}, &keeps, 1),
                                      roll_combiner(g, &x, 1, true, &init)};
    const frit_node *source = value_of(g, (frit_type){x->type.dtype, FRIT_VIEW(w.counts)});
    frit_node sketch = {.op = FRIT_OP_SELECT_AND_SCATTER, FRIT_OPERANDS(x, source, init), .attrs.window = &attrs};
    sketch.regions = regions;
    sketch.region_count = 2;
    offer(g, frit_build(g->b, sketch));
}
