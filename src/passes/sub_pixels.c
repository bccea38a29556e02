/* Turns a transposed convolution with a long stride into a *sub-pixel* convolution. Positions that are a stride
 * apart use the same taps, and are one *phase*. So the phases can be output features of a plain convolution, where they
 * fill the lanes, and are then moved into their places:
 *
 *     convolution(x: f32[1,200,64], k: f32[1024,64,1], lhs_dilation 256)
 *         ->   reshape(convolution(x, k: f32[4,64,256]): f32[1,203,256], [1,51968,1])
 *
 * No tap is added, since a zero would spread an infinity beyond its window. */
#include "ir/library_operation.h"
#include "passes/indexed.h"

enum {
    MIN_PHASES = 17,  /* The library takes fewer one by one, which is as fast, */
    FEW_FEATURES = 8, /* unless the features are so few, and the phases are all alike. */
    MIN_ALIKE_PHASES = 4,
    MIN_POSITIONS = 8, /* Of the input. They repay the copy of the kernel. */
    MAX_SPATIAL = 3,
};

static bool gains_from_sub_pixels(const frit_node *node) {
    if (node->op != FRIT_OP_CONVOLUTION)
        return false;
    const frit_convolution_attrs *conv = node->attrs.convolution;
    frit_type x = node->operands[0]->type, kernel = node->operands[1]->type;
    if (conv->lhs_dilation.count > MAX_SPATIAL || !frit_ints_all(conv->window_strides, 1) ||
        !frit_ints_all(conv->rhs_dilation, 1) || conv->feature_group_count * conv->batch_group_count != 1 ||
        !frit_dtype_is(x.dtype, FRIT_KIND_FLOAT) || !frit_dtype_is(node->type.dtype, FRIT_KIND_FLOAT) ||
        !frit_type_elements(x) || !frit_type_elements(kernel) || !frit_type_elements(node->type))
        return false;
    int64_t phases = 1;
    bool are_alike = true;
    for (int i = 0; i < conv->lhs_dilation.count; i++) {
        if (node->type.shape.at[conv->output_spatial_dimensions.at[i]] < 2 * conv->lhs_dilation.at[i] - 1)
            return false;
        int64_t taps = kernel.shape.at[conv->kernel_spatial_dimensions.at[i]];
        phases *= frit_min(conv->lhs_dilation.at[i], taps);
        are_alike &= taps % conv->lhs_dilation.at[i] == 0;
    }
    bool has_few_features = kernel.shape.at[conv->kernel_output_feature_dimension] <= FEW_FEATURES;
    return phases >= (are_alike && has_few_features ? MIN_ALIKE_PHASES : MIN_PHASES) &&
           frit_type_elements(x) / x.shape.at[conv->input_feature_dimension] >= MIN_POSITIONS;
}

bool frit_has_sub_pixels(const frit_function *function) {
    return frit_has_node(function, gains_from_sub_pixels);
}

/* In the layouts [images, positions..., features] and, for the kernel, [taps..., inputs, outputs]. */
typedef struct transposed {
    const frit_convolution_attrs *attrs;
    const frit_node *x;
    frit_type result;
} transposed;

/* Each length of the kernel is a multiple of the stride, or is less than it. `before` is the low padding. */
static const frit_node *convolve_phases(frit_builder *b, const transposed *t, const frit_node *kernel,
                                        frit_dims before) {
    int rank = before.count;
    frit_ints strides = t->attrs->lhs_dilation, shape = kernel->type.shape;
    frit_dims split = {0}, taps = {0}, phases = {0}, phase_axes = {0}, order = {0}, padding = {0}, counts = {0};
    frit_dims start = frit_dims_filled(rank + 2, 0), limit = frit_dims_of(t->result.shape);
    frit_dims_push(&counts, limit.at[0]);
    for (int i = 0; i < rank; i++) {
        frit_dims_push(&phases, frit_min(strides.at[i], shape.at[i]));
        frit_dims_push(&taps, shape.at[i] / phases.at[i]);
        frit_dims_append(&split, FRIT_INTS(taps.at[i], phases.at[i]));
        frit_dims_push(&order, 2 * (int64_t)i);
        frit_dims_push(&phase_axes, 2 * i + 1);
        /* The result is part of the full convolution, in which input j first meets the kernel at j * stride. */
        int64_t offset = shape.at[i] - 1 - before.at[i], first = frit_floor_div(offset, strides.at[i]);
        start.at[i + 1] = offset - first * strides.at[i];
        limit.at[i + 1] += start.at[i + 1];
        frit_dims_push(&counts, frit_ceil_div(limit.at[i + 1], strides.at[i]));
        frit_dims_append(&padding,
                         FRIT_INTS(taps.at[i] - 1 - first, first + counts.at[i + 1] - t->x->type.shape.at[i + 1]));
    }
    int64_t inputs = shape.at[rank], outputs = shape.at[rank + 1];
    frit_dims_append(&split, FRIT_INTS(inputs, outputs));
    frit_dims_push(&order, 2 * (int64_t)rank);
    frit_dims_append(&order, FRIT_VIEW(phase_axes));
    frit_dims_push(&order, 2 * rank + 1);
    kernel = frit_build_reverse(b, frit_build_reshape(b, kernel, FRIT_VIEW(split)), FRIT_VIEW(phase_axes));
    frit_dims_append(&taps, FRIT_INTS(inputs, frit_ints_product(FRIT_VIEW(phases)) * outputs));
    kernel = frit_build_reshape(b, frit_build_transpose(b, kernel, FRIT_VIEW(order)), FRIT_VIEW(taps));

    frit_dims ones = frit_dims_filled(rank, 1), zeros = frit_dims_filled(rank, 0), plain = counts;
    frit_dims positions = frit_dims_range(1, rank), kernel_positions = frit_dims_range(0, rank);
    frit_convolution_attrs attrs = {FRIT_VIEW(ones),
                                    FRIT_VIEW(padding),
                                    FRIT_VIEW(ones),
                                    FRIT_VIEW(ones),
                                    FRIT_VIEW(zeros),
                                    .input_feature_dimension = rank + 1,
                                    FRIT_VIEW(positions),
                                    .kernel_input_feature_dimension = rank,
                                    rank + 1,
                                    FRIT_VIEW(kernel_positions),
                                    .output_feature_dimension = rank + 1,
                                    FRIT_VIEW(positions),
                                    .feature_group_count = 1,
                                    1,
                                    t->attrs->precision_config};
    frit_dims_push(&plain, taps.at[rank + 1]);
    const frit_node *y =
        frit_build(b, (frit_node){FRIT_OP_CONVOLUTION, FRIT_OPERANDS(t->x, kernel),
                                  .type = {t->result.dtype, FRIT_VIEW(plain)}, .attrs.convolution = &attrs});

    frit_dims apart = counts, woven = frit_dims_of(FRIT_INTS(0)), none = frit_dims_filled(2 * rank + 2, 0), gaps = none;
    frit_dims_append(&apart, FRIT_VIEW(phases));
    frit_dims_push(&apart, outputs);
    for (int i = 0; i < rank; i++) {
        frit_dims_append(&woven, FRIT_INTS(1 + i, 1 + rank + i));
        gaps.at[2 + 2 * i] = strides.at[i] - phases.at[i];
        counts.at[1 + i] *= strides.at[i];
    }
    frit_dims_push(&woven, 2 * rank + 1);
    frit_dims_push(&counts, outputs);
    y = frit_build_transpose(b, frit_build_reshape(b, y, FRIT_VIEW(apart)), FRIT_VIEW(woven));
    y = frit_build_pad(b, y, frit_build_number(b, frit_scalar_type(y->type.dtype), 0), FRIT_VIEW(none), FRIT_VIEW(gaps),
                       FRIT_VIEW(none));
    ones = frit_dims_filled(rank + 2, 1);
    return frit_build_slice(b, frit_build_reshape(b, y, FRIT_VIEW(counts)), FRIT_VIEW(start), FRIT_VIEW(limit),
                            FRIT_VIEW(ones));
}

/* The taps past the last multiple of a stride are a convolution of their own. */
static const frit_node *convolve_parts(frit_builder *b, const transposed *t, const frit_node *kernel,
                                       frit_dims before) {
    for (int i = 0; i < before.count; i++) {
        int64_t length = kernel->type.shape.at[i], even = length - length % t->attrs->lhs_dilation.at[i];
        if (!even || even == length)
            continue;
        const frit_node *head = convolve_parts(b, t, frit_build_slice_along(b, kernel, i, 0, even), before);
        before.at[i] -= even;
        return frit_build_binary(b, FRIT_OP_ADD, head,
                                 convolve_parts(b, t, frit_build_slice_along(b, kernel, i, even, length), before));
    }
    return convolve_phases(b, t, kernel, before);
}

static frit_dims between(int64_t first, frit_ints middle, int64_t last) {
    frit_dims order = frit_dims_of(FRIT_INTS(first));
    frit_dims_append(&order, middle);
    frit_dims_push(&order, last);
    return order;
}

static bool convolve_sub_pixels(const frit_match *m) {
    frit_builder *b = m->b;
    const frit_node *node = m->node;
    if (!gains_from_sub_pixels(node))
        return false;
    const frit_convolution_attrs *conv = node->attrs.convolution;
    frit_dims order = frit_dims_of(conv->kernel_spatial_dimensions), reversed = {0}, before = {0};
    frit_dims_append(&order, FRIT_INTS(conv->kernel_input_feature_dimension, conv->kernel_output_feature_dimension));
    for (int64_t i = 0; i < conv->lhs_dilation.count; i++) {
        frit_dims_push(&before, conv->padding.at[2 * i]);
        if (conv->window_reversal.at[i])
            frit_dims_push(&reversed, i);
    }
    const frit_node *kernel =
        frit_build_reverse(b, frit_build_transpose(b, node->operands[1], FRIT_VIEW(order)), FRIT_VIEW(reversed));
    order = between(conv->input_batch_dimension, conv->input_spatial_dimensions, conv->input_feature_dimension);
    const frit_node *x = frit_build_transpose(b, node->operands[0], FRIT_VIEW(order));
    order = between(conv->output_batch_dimension, conv->output_spatial_dimensions, conv->output_feature_dimension);
    frit_dims shape = frit_dims_pick(node->type.shape, FRIT_VIEW(order)), back = frit_dims_inverse(FRIT_VIEW(order));
    frit_product product;
    frit_describe_product_node(node, &product);
    const frit_node *y =
        convolve_parts(b, &(transposed){conv, x, {product.sum_dtype, FRIT_VIEW(shape)}}, kernel, before);
    return frit_replace(m, frit_build_transpose(b, frit_build_convert(b, y, node->type.dtype), FRIT_VIEW(back)));
}

static const frit_rule rules[] = {{FRIT_OP_CONVOLUTION, "sub-pixels", convolve_sub_pixels}};

const frit_pass frit_sub_pixels_pass = FRIT_PASS("sub-pixels", rules);
