/* Reduces sliding windows in time that does not grow with their size. A window of several dimensions is reduced along
 * one after another. Along one, the array is cut into blocks as long as the window, as van Herk, Gil and Werman do.
 * Each window is then the end of one block and the start of the next, and a scan gives all of those:
 *
 *     max(windows(x, size 100), axis 1)
 *         ->   max(reverse_scan(x[0:]: f32[n,100], axis 1), scan(x[99:]: f32[n,100], axis 1))
 *
 * Nothing is subtracted, so a sum has only the terms of its own window. */
#include "passes/indexed.h"

enum {
    /* These costs are for an element, in the time that one term of a plain window takes. */
    PASS_COST = 6,
    SCANS_COST = 36,
    MIN_SAVED_COST = 1 << 14,
    MAX_NARROW_SUM = 256, /* A scan adds one term after another, so a longer one is made in f64. */
};

typedef struct slide {
    int axis;
    int64_t size, stride, dilation;
} slide;

static slide slide_of(const frit_windows_attrs *windows, int i) {
    return (slide){(int)windows->dimensions.at[i], windows->sizes.at[i], windows->strides.at[i],
                   windows->dilations.at[i]};
}

static int64_t reach_of(slide s) {
    return (s.size - 1) * s.dilation;
}

/* The scans run over whole blocks, however few windows there are. */
static double scans_cost(slide s, int64_t length) {
    return SCANS_COST * (double)frit_round_up(length - reach_of(s), s.size * s.dilation);
}

static double plain_cost(slide s, int64_t length) {
    return (double)(s.size + PASS_COST) * (double)frit_ceil_div(length - reach_of(s), s.stride);
}

static const frit_node *reduce_plainly(frit_builder *b, frit_op monoid, const frit_node *x, slide s) {
    frit_windows_attrs attrs = {FRIT_INTS(s.axis), FRIT_INTS(s.size), FRIT_INTS(s.stride), FRIT_INTS(s.dilation)};
    const frit_node *windows = frit_build(b, (frit_node){FRIT_OP_WINDOWS, FRIT_OPERANDS(x), .attrs.windows = &attrs});
    return frit_build_reduce_with(b, frit_build_combiner(b, monoid, x->type.dtype), windows,
                                  frit_build_identity(b, frit_scalar_type(x->type.dtype), monoid),
                                  FRIT_INTS(x->type.shape.count));
}

static const frit_node *scan_blocks(frit_builder *b, frit_op monoid, const frit_node *x, bool reverse) {
    const frit_function *body = frit_build_combiner(b, monoid, x->type.dtype);
    return frit_build(b, (frit_node){.op = FRIT_OP_SCAN,
                                     FRIT_OPERANDS(x, frit_build_identity(b, frit_scalar_type(x->type.dtype), monoid)),
                                     .regions = &body,
                                     .region_count = 1,
                                     .attrs.scan = &(frit_scan_attrs){2, reverse}});
}

static const frit_node *reduce_by_scans(frit_builder *b, frit_op monoid, const frit_node *x, slide s) {
    frit_dims shape = frit_dims_of(x->type.shape), none = frit_dims_filled(shape.count, 0), high = none;
    int64_t count = shape.at[s.axis] - reach_of(s), covered = frit_round_up(count, s.size * s.dilation);
    int64_t outer = frit_ints_product((frit_ints){shape.at, s.axis});
    frit_ints blocks = FRIT_INTS(outer, covered / s.size / s.dilation, s.size,
                                 frit_type_elements(x->type) / outer / shape.at[s.axis] * s.dilation);
    frit_dtype own = x->type.dtype;
    frit_dtype dtype = own == FRIT_F32 && monoid == FRIT_OP_ADD && s.size > MAX_NARROW_SUM ? FRIT_F64 : own;
    high.at[s.axis] = covered - count;
    x = frit_build_pad(b, x, frit_build_identity(b, frit_scalar_type(own), monoid), FRIT_VIEW(none), FRIT_VIEW(high),
                       FRIT_VIEW(none));
    /* Otherwise every block would test for padding. */
    x = frit_build_convert(b, x->op == FRIT_OP_PAD ? frit_build_apart(b, x) : x, dtype);
    const frit_node *ends = frit_build_reshape(b, frit_build_slice_along(b, x, s.axis, 0, covered), blocks);
    const frit_node *starts =
        frit_build_reshape(b, frit_build_slice_along(b, x, s.axis, reach_of(s), reach_of(s) + covered), blocks);
    /* The first of the starts is also the last of the ends. */
    frit_type places = {s.size > INT32_MAX ? FRIT_I64 : FRIT_I32, blocks};
    const frit_node *is_first =
        frit_build_compare(b, FRIT_EQ, frit_build_iota(b, places, 2), frit_build_bits(b, places, 0));
    starts = frit_build_select(b, is_first, frit_build_identity(b, starts->type, monoid), starts);
    x = frit_build_binary(b, monoid, scan_blocks(b, monoid, ends, true), scan_blocks(b, monoid, starts, false));
    shape.at[s.axis] = covered;
    x = frit_build_reshape(b, frit_build_convert(b, x, own), FRIT_VIEW(shape));
    frit_dims strides = frit_dims_filled(shape.count, 1);
    shape.at[s.axis] = count;
    strides.at[s.axis] = s.stride;
    return frit_build_slice(b, x, FRIT_VIEW(none), FRIT_VIEW(shape), FRIT_VIEW(strides));
}

static bool gains_from_passes(const frit_node *windows) {
    frit_ints shape = windows->operands[0]->type.shape;
    double elements = (double)frit_ints_product(shape), cost = 0;
    for (int i = 0; i < windows->attrs.windows->dimensions.count; i++) {
        slide s = slide_of(windows->attrs.windows, i);
        int64_t length = shape.at[s.axis];
        double rows = elements / (double)length, plain = plain_cost(s, length), scans = scans_cost(s, length);
        cost += rows * (plain < scans ? plain : scans);
        elements = rows * (double)windows->type.shape.at[s.axis];
    }
    return 1.25 * cost + MIN_SAVED_COST < (double)frit_type_elements(windows->type);
}

/* For each dimension of what a reduce reads, the dimension of the windows that it is. They may be transposed. */
static const frit_node *find_windows(const frit_node *reduce, frit_dims *order) {
    const frit_node *x = reduce->operands[0];
    bool is_transposed = x->op == FRIT_OP_TRANSPOSE;
    *order = is_transposed ? frit_dims_of(x->attrs.transpose->permutation) : frit_dims_range(0, x->type.shape.count);
    return is_transposed ? x->operands[0] : x;
}

static bool reduces_windows(const frit_node *node) {
    frit_dims order;
    const frit_node *windows = node->op == FRIT_OP_REDUCE ? find_windows(node, &order) : node;
    if (windows == node || windows->op != FRIT_OP_WINDOWS)
        return false;
    frit_op monoid = frit_monoid_of(node->regions[0]);
    frit_dims reduced = frit_dims_pick(FRIT_VIEW(order), node->attrs.axes->dimensions);
    frit_dims kept = frit_dims_other(order.count, FRIT_VIEW(reduced), FRIT_NO_INTS);
    /* A complex product has no exact identity. */
    return monoid != FRIT_OP_COUNT && kept.count == windows->operands[0]->type.shape.count &&
           frit_ints_is_iota(FRIT_VIEW(kept)) &&
           !(monoid == FRIT_OP_MULTIPLY && frit_dtype_is(windows->type.dtype, FRIT_KIND_COMPLEX)) &&
           frit_type_elements(windows->type) && gains_from_passes(windows);
}

bool frit_has_wide_windows(const frit_function *function) {
    return frit_has_node(function, reduces_windows);
}

static bool reduce_in_passes(const frit_match *m) {
    frit_builder *b = m->b;
    if (m->on_scalars || !reduces_windows(m->node))
        return false;
    frit_dims order;
    const frit_node *windows = find_windows(m->node, &order);
    frit_op monoid = frit_monoid_of(m->node->regions[0]);
    frit_dtype dtype = frit_is_narrow_float(windows->type.dtype) ? FRIT_F32 : windows->type.dtype;
    const frit_node *x = frit_build_convert(b, windows->operands[0], dtype);
    for (int i = 0; i < windows->attrs.windows->dimensions.count; i++) {
        slide s = slide_of(windows->attrs.windows, i);
        int64_t length = x->type.shape.at[s.axis];
        x = (plain_cost(s, length) < scans_cost(s, length) ? reduce_plainly : reduce_by_scans)(b, monoid, x, s);
    }
    frit_dims kept = frit_dims_other(order.count, m->node->attrs.axes->dimensions, FRIT_NO_INTS);
    order = frit_dims_pick(FRIT_VIEW(order), FRIT_VIEW(kept));
    x = frit_build_transpose(b, x, FRIT_VIEW(order));
    x = frit_build_binary(b, monoid, frit_build_convert(b, m->node->operands[1], dtype), x);
    return frit_replace(m, frit_build_convert(b, x, windows->type.dtype));
}

static const frit_rule rules[] = {{FRIT_OP_REDUCE, "reduce-in-passes", reduce_in_passes}};

const frit_pass frit_sliding_windows_pass = FRIT_PASS("sliding-windows", rules);
