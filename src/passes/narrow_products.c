/* It gives the operands the narrowest types that hold their values and have kernels. If a dot's layout does not suit
 * those kernels, it moves the terms innermost in the lhs, and pads them with zeros to whole words. A
 * convolution is laid out likewise.
 *
 *     dot(i32(x: i8[64,80]), i32(y: u8[80,32]))      ->   dot(x, y): i32[64,32]
 *     dot(x: bf16[81,64], y: bf16[81,32]) over 0, 0  ->   dot(pad(transpose(x)): bf16[64,82], pad(y): bf16[82,32]): f32
 */
#include "passes/narrow_products.h"

#include "ir/library_operation.h"

#include <math.h>

enum {
    /* With fewer input or output features, the library has better methods for a convolution of floats. */
    MIN_FLOAT_FEATURES = 8,
};

static bool is_signed(frit_dtype dtype) {
    return frit_dtype_is(dtype, FRIT_KIND_SIGNED);
}

static bool holds_all_of(frit_dtype wide, frit_dtype narrow) {
    if (!frit_dtype_is(wide, FRIT_KIND_INTEGER) || !frit_dtype_is(narrow, FRIT_KIND_INTEGER))
        return narrow == FRIT_BF16 && (wide == FRIT_BF16 || wide == FRIT_F32);
    if (is_signed(wide) == is_signed(narrow))
        return frit_dtypes[wide].bits >= frit_dtypes[narrow].bits;
    return is_signed(wide) && frit_dtypes[wide].bits > frit_dtypes[narrow].bits;
}

/* Looks through conversions that change no value. */
static const frit_node *narrowest_form(const frit_node *x) {
    while (x->op == FRIT_OP_CONVERT && holds_all_of(x->type.dtype, x->operands[0]->type.dtype))
        x = x->operands[0];
    return x;
}

/* Returns false if no kernels hold both operands. */
static bool choose_types(const frit_library_options *library, const frit_node *const *operands, frit_dtype *chosen) {
    static const frit_dtype pairs[][2] = {{FRIT_BF16, FRIT_BF16}, {FRIT_U8, FRIT_I8}, {FRIT_I8, FRIT_U8},
                                          {FRIT_I8, FRIT_I8},     {FRIT_U8, FRIT_U8}, {FRIT_I16, FRIT_I16}};
    for (size_t i = 0; i < FRIT_COUNT(pairs); i++) {
        memcpy(chosen, pairs[i], sizeof pairs[i]);
        if (holds_all_of(chosen[0], operands[0]->type.dtype) && holds_all_of(chosen[1], operands[1]->type.dtype) &&
            frit_has_narrow_kernels(library, chosen[0], chosen[1]))
            return true;
    }
    return false;
}

static double largest_magnitude(frit_dtype dtype) {
    return ldexp(1, frit_dtypes[dtype].bits - is_signed(dtype));
}

/* The kernels' integer sums wrap at 32 bits. That is right for a result of no more bits, or if no sum can overflow. */
static bool has_right_sums(const frit_product *product, const frit_node *const *operands, frit_dtype narrow) {
    frit_dtype sum = product->sum_dtype;
    if (narrow == FRIT_BF16)
        return sum == FRIT_F32;
    double largest = largest_magnitude(operands[0]->type.dtype) * largest_magnitude(operands[1]->type.dtype) *
                     (double)frit_product_size(product, FRIT_ROLE_K);
    return frit_dtype_is(sum, FRIT_KIND_INTEGER) && (frit_dtypes[sum].bits <= 32 || largest < 0x1p31);
}

/* Makes the operand [batch..., free..., terms], or else [batch..., terms, free...], with whole words of terms. Returns
 * the dimension of the terms in `at`. */
static const frit_node *lay_out_terms(frit_builder *b, const frit_node *x, frit_ints batching, frit_ints contracting,
                                      bool are_last, int64_t *at) {
    frit_dims free = frit_dims_other(x->type.shape.count, batching, contracting), order = frit_dims_of(batching);
    frit_dims_append(&order, are_last ? FRIT_VIEW(free) : FRIT_NO_INTS);
    frit_dims shape = frit_dims_pick(x->type.shape, FRIT_VIEW(order)),
              after = frit_dims_pick(x->type.shape, FRIT_VIEW(free));
    int64_t terms = frit_elements_along(x->type.shape, contracting);
    *at = shape.count;
    frit_dims_append(&order, contracting);
    frit_dims_push(&shape, terms);
    if (!are_last) {
        frit_dims_append(&order, FRIT_VIEW(free));
        frit_dims_append(&shape, FRIT_VIEW(after));
    }
    x = frit_build_reshape(b, frit_build_transpose(b, x, FRIT_VIEW(order)), FRIT_VIEW(shape));
    frit_dims none = frit_dims_filled(shape.count, 0), high = none;
    high.at[*at] = frit_round_up(terms, FRIT_WORD_BYTES / frit_dtypes[x->type.dtype].bytes) - terms;
    if (!high.at[*at])
        return x;
    const frit_node *zero = frit_build_number(b, frit_scalar_type(x->type.dtype), 0);
    return frit_build_pad(b, x, zero, FRIT_VIEW(none), FRIT_VIEW(high), FRIT_VIEW(none));
}

static const frit_node *build_laid_out_dot(frit_builder *b, frit_node sketch) {
    const frit_dot_attrs *dot = sketch.attrs.dot;
    const frit_node *lhs = sketch.operands[0], *rhs = sketch.operands[1];
    bool ends_in_terms = frit_ints_find(dot->rhs_contracting_dimensions, rhs->type.shape.count - 1) >= 0;
    int64_t terms[2];
    lhs = lay_out_terms(b, lhs, dot->lhs_batching_dimensions, dot->lhs_contracting_dimensions, true, &terms[0]);
    rhs =
        lay_out_terms(b, rhs, dot->rhs_batching_dimensions, dot->rhs_contracting_dimensions, ends_in_terms, &terms[1]);
    frit_dims batch = frit_dims_range(0, dot->lhs_batching_dimensions.count);
    frit_dot_attrs attrs = {
        FRIT_VIEW(batch), FRIT_VIEW(batch), {&terms[0], 1}, {&terms[1], 1}, .precision_config = dot->precision_config};
    sketch.attrs.dot = &attrs;
    return frit_build_like(b, &sketch, FRIT_NODES(lhs, rhs));
}

/* Transposes x to this order, and pads the dimension that comes to be at `features` to whole words. */
static const frit_node *lay_out_features(frit_builder *b, const frit_node *x, frit_ints order, int features) {
    x = frit_build_transpose(b, x, order);
    frit_dims none = frit_dims_filled(order.count, 0), high = none;
    int64_t size = x->type.shape.at[features];
    high.at[features] = frit_round_up(size, FRIT_WORD_BYTES / frit_dtypes[x->type.dtype].bytes) - size;
    const frit_node *zero = frit_build_number(b, frit_scalar_type(x->type.dtype), 0);
    return frit_build_pad(b, x, zero, FRIT_VIEW(none), FRIT_VIEW(high), FRIT_VIEW(none));
}

/* With an NHWC input and an HWIO filter. */
static const frit_node *build_laid_out_convolution(frit_builder *b, frit_node sketch) {
    frit_convolution_attrs attrs = *sketch.attrs.convolution;
    int spatial = attrs.input_spatial_dimensions.count;
    frit_dims input = frit_dims_of(FRIT_INTS(attrs.input_batch_dimension));
    frit_dims_append(&input, attrs.input_spatial_dimensions);
    frit_dims_push(&input, attrs.input_feature_dimension);
    frit_dims filter = frit_dims_of(attrs.kernel_spatial_dimensions);
    frit_dims_append(&filter, FRIT_INTS(attrs.kernel_input_feature_dimension, attrs.kernel_output_feature_dimension));
    frit_dims positions = frit_dims_range(1, spatial), taps = frit_dims_range(0, spatial);
    attrs.input_batch_dimension = 0;
    attrs.input_spatial_dimensions = FRIT_VIEW(positions);
    attrs.kernel_spatial_dimensions = FRIT_VIEW(taps);
    attrs.kernel_input_feature_dimension = spatial;
    attrs.input_feature_dimension = attrs.kernel_output_feature_dimension = spatial + 1;
    sketch.attrs.convolution = &attrs;
    return frit_build_like(b, &sketch,
                           FRIT_NODES(lay_out_features(b, sketch.operands[0], FRIT_VIEW(input), spatial + 1),
                                      lay_out_features(b, sketch.operands[1], FRIT_VIEW(filter), spatial)));
}

/* Floats have good methods of their own, and so are worth a transposition of the filter alone. */
static bool suits_narrow_kernels(const frit_product *convolution, bool is_taken) {
    const frit_product_axis *inputs = convolution->axes[FRIT_ROLE_K].at, *outputs = convolution->axes[FRIT_ROLE_N].at;
    bool has_words = inputs->size % (FRIT_WORD_BYTES / frit_dtypes[convolution->dtypes[FRIT_A]].bytes) == 0;
    if (convolution->dtypes[FRIT_A] == FRIT_BF16)
        return frit_min(inputs->size, outputs->size) >= MIN_FLOAT_FEATURES && has_words && inputs->stride[FRIT_A] == 1;
    return is_taken || has_words || convolution->axes[FRIT_ROLE_BATCH].at->size == 1;
}

const frit_node *frit_build_narrow_product(frit_builder *b, const frit_library_options *library,
                                           const frit_node *node) {
    const frit_node *operands[] = {narrowest_form(node->operands[0]), narrowest_form(node->operands[1])};
    frit_dtype dtypes[2];
    if (!library || !choose_types(library, operands, dtypes))
        return NULL;
    frit_product product;
    frit_describe_product_node(node, &product);
    if (!has_right_sums(&product, operands, dtypes[0]))
        return NULL;
    frit_node sketch = *node;
    sketch.type.dtype = product.dtypes[FRIT_C] = dtypes[0] == FRIT_BF16 ? FRIT_F32 : FRIT_I32;
    memcpy(product.dtypes, dtypes, sizeof dtypes);
    bool is_taken = frit_takes_narrow_product(library, &product);
    if (node->op == FRIT_OP_CONVOLUTION && !suits_narrow_kernels(&product, is_taken))
        return NULL;
    for (int i = 0; i < 2; i++)
        operands[i] = frit_build_convert(b, operands[i], dtypes[i]);
    sketch.operands = operands;
    if (is_taken)
        return frit_build_like(b, &sketch, operands);
    return node->op == FRIT_OP_DOT ? build_laid_out_dot(b, sketch) : build_laid_out_convolution(b, sketch);
}
