/* The ops that take sizes as operands. Those fold to constants, and so become the static op's attributes. */
#include "import/translate/translator.h"

static void yield_on_first(frit_site *site, int operand_count, frit_node sketch) {
    site->operands.count = operand_count;
    frit_yield_sketch(site, sketch);
}

/* An iota, a reshape or a broadcast, whose last operand is the result's shape. */
static void translate_shaped(frit_site *site) {
    frit_op op = (frit_op)site->variant;
    int last = site->operands.count - 1;
    frit_type type = {frit_result_dtype(site, 0), frit_folded_ints(site, last)};
    yield_on_first(site, last, (frit_node){op, .type = type, .attrs.any = frit_read_attrs(site, op)});
}

static void translate_pad(frit_site *site) {
    frit_pad_attrs attrs = {frit_folded_ints(site, 2), frit_folded_ints(site, 3), frit_folded_ints(site, 4)};
    yield_on_first(site, 2, (frit_node){FRIT_OP_PAD, .attrs.pad = &attrs});
}

static void translate_gather(frit_site *site) {
    frit_gather_attrs *attrs = frit_read_attrs(site, FRIT_OP_GATHER);
    attrs->slice_sizes = frit_folded_ints(site, 2);
    yield_on_first(site, 2, (frit_node){FRIT_OP_GATHER, .attrs.gather = attrs});
}

static void translate_convolution(frit_site *site) {
    frit_convolution_attrs *attrs = frit_read_attrs(site, FRIT_OP_CONVOLUTION);
    attrs->padding = frit_folded_ints(site, 2);
    frit_dtype dtype = frit_result_dtype(site, 0);
    yield_on_first(site, 2, (frit_node){FRIT_OP_CONVOLUTION, .type.dtype = dtype, .attrs.convolution = attrs});
}

/* The sizes of a slice whose start varies: the limit is that start plus constants, or else the result declares them. */
static frit_ints moving_slice_sizes(frit_site *site) {
    const frit_node *start = site->operands.at[1], *limit = site->operands.at[2];
    bool adds_to_start = limit->op == FRIT_OP_ADD && (limit->operands[0] == start || limit->operands[1] == start);
    const frit_node *sizes = adds_to_start ? limit->operands[limit->operands[0] == start] : NULL;
    if (!sizes || !frit_try_folding(site->translator, sizes))
        return frit_static_type(site, frit_declared_result(site, 0)).shape;
    site->operands.at[2] = sizes;
    return frit_folded_ints(site, 2);
}

static void translate_slice(frit_site *site) {
    const frit_node *x = site->operands.at[0], *start = site->operands.at[1];
    frit_ints strides = frit_folded_ints(site, 3);
    if (frit_try_folding(site->translator, start) || !frit_ints_all(strides, 1)) {
        frit_ints starts = frit_folded_ints(site, 1);
        frit_yield(site, frit_build_slice(site->b, x, starts, frit_folded_ints(site, 2), strides));
        return;
    }
    if (!frit_ints_equal(start->type.shape, FRIT_INTS(x->type.shape.count)))
        frit_reject(site, "expected a start for each dimension, but got %s",
                    frit_type_name(site->scratch, start->type));
    frit_dynamic_slice_attrs attrs = {moving_slice_sizes(site)};
    site->operands.count = 1;
    for (int d = 0; d < x->type.shape.count; d++) {
        const frit_node *index = frit_build_slice_along(site->b, start, 0, d, d + 1);
        FRIT_PUSH(site->scratch, site->operands, frit_build_reshape(site->b, index, FRIT_NO_INTS));
    }
    frit_yield_sketch(site, (frit_node){FRIT_OP_DYNAMIC_SLICE, .attrs.dynamic_slice = &attrs});
}

static void translate_get_size(frit_site *site) {
    const frit_node *x = site->operands.at[0];
    int64_t size = x->type.shape.at[frit_dimension_attr(site, "dimension", x)];
    if (size > INT32_MAX)
        frit_reject(site, "the size of this dimension of %s does not fit an i32",
                    frit_type_name(site->scratch, x->type));
    frit_yield(site, frit_build_bits(site->b, frit_scalar_type(FRIT_I32), (uint64_t)size));
}

static void translate_set_size(frit_site *site) {
    const frit_node *x = site->operands.at[0];
    int dimension = frit_dimension_attr(site, "dimension", x);
    frit_ints size = frit_folded_ints(site, 1);
    if (size.count != 1)
        frit_reject(site, "expected one size, but got %d", size.count);
    frit_yield(site, frit_build_slice_along(site->b, x, dimension, 0, size.at[0]));
}

/* After the arrays and their initial values come the window's sizes, strides, two dilations and padding. */
void frit_translate_dynamic_windows(frit_site *site) {
    enum { WINDOW_OPERANDS = 5 };
    int first = site->operands.count - WINDOW_OPERANDS;
    if (first < 2)
        frit_reject(site, "expected at least %d operands, but got %d", WINDOW_OPERANDS + 2, site->operands.count);
    frit_window_attrs attrs = {.window_dimensions = frit_folded_ints(site, first),
                               .window_strides = frit_folded_ints(site, first + 1),
                               .base_dilations = frit_folded_ints(site, first + 2),
                               .window_dilations = frit_folded_ints(site, first + 3),
                               .padding = frit_folded_ints(site, first + 4)};
    const frit_function *body = frit_called_computation(site, 0);
    yield_on_first(site, first,
                   (frit_node){FRIT_OP_REDUCE_WINDOW, .regions = &body, .region_count = 1, .attrs.window = &attrs});
}

void frit_translate_dynamic_random_bits(frit_site *site) {
    frit_type types[] = {site->operands.at[0]->type, {frit_result_dtype(site, 1), frit_folded_ints(site, 1)}};
    yield_on_first(site, 1,
                   (frit_node){FRIT_OP_RNG_BIT_GENERATOR, .result_types = types, .result_count = 2,
                               .attrs.any = frit_read_attrs(site, FRIT_OP_RNG_BIT_GENERATOR)});
}

const frit_translation frit_dynamic_translations[] = {
    {"stablehlo.dynamic_iota", translate_shaped, 1, FRIT_OP_IOTA},
    {"stablehlo.dynamic_reshape", translate_shaped, 2, FRIT_OP_RESHAPE},
    {"stablehlo.dynamic_broadcast_in_dim", translate_shaped, 2, FRIT_OP_BROADCAST},
    {"stablehlo.dynamic_pad", translate_pad, 5, 0},
    {"stablehlo.dynamic_gather", translate_gather, 3, 0},
    {"stablehlo.dynamic_conv", translate_convolution, 3, 0},
    {"stablehlo.real_dynamic_slice", translate_slice, 4, 0},
    {"stablehlo.get_dimension_size", translate_get_size, 1, 0},
    {"stablehlo.set_dimension_size", translate_set_size, 2, 0},
    {0},
};
