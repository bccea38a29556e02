/* Legalizes dots, convolutions and factorizations for the library.
 *
 * - A stored matrix times a vector is left to the library, where that is faster (linalg/vector_products.c).
 * - Any other dot with few rows becomes a thin product, which fuses with what decodes its weights (thin_products.c).
 * - Narrow operands stay narrow where the processor has dot-product instructions for them (narrow_products.c), or
 * tensor cores (tensor_cores.c).
 * - Other narrow floats are widened, and a complex product becomes four real ones.
 * - Other narrow integers are converted to a float type that holds every sum exactly.
 * - The remaining integer products, and dots too small to repay packing or widening, become a multiply and a reduce,
 * which can fuse with their neighbours.
 *
 *     dot(x: f16[64,64], y: f16[64,64])     ->   f16(dot(f32(x), f32(y)))
 *     dot(x: f32[100,3], y: f32[3,50])      ->   sum(multiply(broadcast(x), broadcast(y)): f32[100,50,3], axis 2)
 */
#include "ir/library_operation.h"
#include "passes/expand_windows.h"
#include "passes/linalg/linalg.h"
#include "passes/narrow_products.h"
#include "passes/passes.h"
#include "passes/tensor_cores.h"
#include "passes/thin_products.h"

#include <math.h>

enum {
    MAX_FUSED_DEPTH = 4, /* Terms in each sum. A register tile gains nothing from so few. */
    MAX_WEIGHTED_TERMS = 8,
    MAX_FUSED_PRODUCTS = 512, /* Multiplications in one matrix product of a batch. */
    MAX_FUSED_SIDE = 2,       /* With so few rows or columns, widening the other operand costs more than the product. */
    MIN_INTEGER_SIDE = 8,     /* With this many rows and columns, integers are faster to multiply as floats. */
};

/* A few weights times as many arrays, such as the stages of a Runge-Kutta step. */
static bool is_short_weighted_sum(const frit_product *dot) {
    const frit_product_axes *terms = &dot->axes[FRIT_ROLE_K];
    bool has_one_row = frit_product_size(dot, FRIT_ROLE_M) == 1;
    return (has_one_row || frit_product_size(dot, FRIT_ROLE_N) == 1) && terms->count == 1 &&
           terms->at->size <= MAX_WEIGHTED_TERMS && terms->at->stride[has_one_row ? FRIT_B : FRIT_A] > 1;
}

static bool is_small_dot(const frit_product *dot) {
    int64_t depth = frit_product_size(dot, FRIT_ROLE_K);
    int64_t outputs = frit_product_size(dot, FRIT_ROLE_M) * frit_product_size(dot, FRIT_ROLE_N);
    return depth <= MAX_FUSED_DEPTH || outputs == 1 || outputs <= MAX_FUSED_PRODUCTS / depth ||
           is_short_weighted_sum(dot);
}

/* The rows or the columns of one matrix product, whichever are fewer. */
static int64_t shorter_side(const frit_product *dot) {
    return frit_min(frit_product_size(dot, FRIT_ROLE_M), frit_product_size(dot, FRIT_ROLE_N));
}

/* An upper bound on an integer's magnitude. It looks through a conversion that only widened the integer. */
static double largest_magnitude(const frit_node *x) {
    const frit_dtype_info *info = &frit_dtypes[x->type.dtype];
    const frit_dtype_info *source = x->op == FRIT_OP_CONVERT ? &frit_dtypes[x->operands[0]->type.dtype] : info;
    if (!(info->kind & FRIT_KIND_INTEGER))
        return INFINITY;
    if (source->bits < info->bits && (source->kind == info->kind || source->kind == FRIT_KIND_UNSIGNED))
        info = source;
    return ldexp(1, info->bits - (info->kind == FRIT_KIND_SIGNED));
}

/* The float type in which a dot of integers is exact, or else the dot's own. */
static frit_dtype exact_type(const frit_node *dot, int64_t depth) {
    double largest = largest_magnitude(dot->operands[0]) * largest_magnitude(dot->operands[1]) * (double)depth;
    return largest <= 0x1p24 ? FRIT_F32 : largest <= 0x1p53 ? FRIT_F64 : dot->type.dtype;
}

/* Broadcasts one side of a dot over the batch, both sides' free dimensions, and the contracted ones. */
static const frit_node *spread_side(frit_builder *b, const frit_node *x, frit_ints batching, frit_ints contracting,
                                    int first_free, frit_ints shape) {
    frit_dims destinations = frit_dims_filled(x->type.shape.count, 0);
    frit_dims free = frit_dims_other(destinations.count, batching, contracting);
    for (int i = 0; i < batching.count; i++)
        destinations.at[batching.at[i]] = i;
    for (int i = 0; i < free.count; i++)
        destinations.at[free.at[i]] = first_free + i;
    for (int i = 0; i < contracting.count; i++)
        destinations.at[contracting.at[i]] = shape.count - contracting.count + i;
    return frit_build_broadcast(b, x, shape, FRIT_VIEW(destinations));
}

static const frit_node *multiply_and_reduce(frit_builder *b, const frit_dot_attrs *dot, const frit_node *lhs,
                                            const frit_node *rhs, frit_ints result_shape) {
    frit_dims shape = frit_dims_of(result_shape),
              depth = frit_dims_pick(lhs->type.shape, dot->lhs_contracting_dimensions);
    frit_dims_append(&shape, FRIT_VIEW(depth));
    rhs = spread_side(b, rhs, dot->rhs_batching_dimensions, dot->rhs_contracting_dimensions,
                      lhs->type.shape.count - depth.count, FRIT_VIEW(shape));
    lhs = spread_side(b, lhs, dot->lhs_batching_dimensions, dot->lhs_contracting_dimensions,
                      dot->lhs_batching_dimensions.count, FRIT_VIEW(shape));
    frit_dims contracted = frit_dims_range(result_shape.count, depth.count);
    return frit_build_reduce(b, FRIT_OP_ADD, frit_build_binary(b, FRIT_OP_MULTIPLY, lhs, rhs), FRIT_VIEW(contracted));
}

/* The list [first, second, spatial...]. */
static frit_dims roles(int64_t first, int64_t second, frit_ints spatial) {
    frit_dims order = frit_dims_of(FRIT_INTS(first, second));
    frit_dims_append(&order, spatial);
    return order;
}

/* Views the input as [batch, feature, window positions..., taps...]. Only a dimension whose window is longer than 1, or
 * has a stride, gets a dimension of taps. */
static const frit_node *input_windows(frit_builder *b, const frit_convolution_attrs *conv, const frit_node *x,
                                      frit_ints kernel_shape) {
    frit_dims order = roles(conv->input_batch_dimension, conv->input_feature_dimension, conv->input_spatial_dimensions);
    frit_dims kernel_sizes = frit_dims_pick(kernel_shape, conv->kernel_spatial_dimensions);
    frit_dims sizes = roles(1, 1, FRIT_VIEW(kernel_sizes)), strides = roles(1, 1, conv->window_strides);
    frit_dims base = roles(1, 1, conv->lhs_dilation), dilations = roles(1, 1, conv->rhs_dilation);
    int64_t *padding = FRIT_ARRAY(b->arena, int64_t, 2 * order.count);
    for (int i = 0; i < conv->padding.count; i++)
        padding[4 + i] = conv->padding.at[i];
    frit_window_attrs window = {
        FRIT_VIEW(sizes), FRIT_VIEW(strides), FRIT_VIEW(base), FRIT_VIEW(dilations), {padding, 2 * order.count}};
    return frit_build_windows(b, frit_build_transpose(b, x, FRIT_VIEW(order)),
                              frit_build_number(b, frit_scalar_type(x->type.dtype), 0), &window);
}

/* A convolution as im2col: a multiply and a reduce over a view of the input's windows, so nothing is copied. */
static const frit_node *convolve_by_windows(frit_builder *b, const frit_node *node, const frit_node *x,
                                            const frit_node *kernel) {
    const frit_convolution_attrs *conv = node->attrs.convolution;
    x = input_windows(b, conv, x, kernel->type.shape);
    for (int i = 0; i < conv->window_reversal.count; i++)
        if (conv->window_reversal.at[i])
            kernel = frit_build_reverse(b, kernel, FRIT_INTS(conv->kernel_spatial_dimensions.at[i]));
    frit_dims order = roles(conv->kernel_output_feature_dimension, conv->kernel_input_feature_dimension,
                            conv->kernel_spatial_dimensions);
    kernel = frit_build_transpose(b, kernel, FRIT_VIEW(order));

    order = roles(conv->output_batch_dimension, conv->output_feature_dimension, conv->output_spatial_dimensions);
    frit_dims shape = frit_dims_pick(node->type.shape, FRIT_VIEW(order));
    int64_t groups = conv->feature_group_count * conv->batch_group_count, batch = shape.at[0],
            outputs = shape.at[1] / groups;
    int64_t inputs = kernel->type.shape.at[1],
            taps = frit_elements_along(node->operands[1]->type.shape, conv->kernel_spatial_dimensions);
    int64_t places = frit_elements_along(node->type.shape, conv->output_spatial_dimensions),
            group_axis = conv->batch_group_count == 1;
    x = frit_build_reshape(b, x,
                           FRIT_INTS(group_axis ? batch : groups, group_axis ? groups : batch, inputs, places, taps));
    kernel = frit_build_reshape(b, kernel, FRIT_INTS(groups, outputs, inputs, taps));
    frit_dot_attrs dot = {FRIT_INTS(group_axis), FRIT_INTS(0), FRIT_INTS(2, 4),
                          .rhs_contracting_dimensions = FRIT_INTS(2, 3)};
    const frit_node *result = multiply_and_reduce(b, &dot, x, kernel, FRIT_INTS(groups, batch, places, outputs));
    result = frit_build_reshape(b, frit_build_transpose(b, result, FRIT_INTS(1, 0, 3, 2)), FRIT_VIEW(shape));
    frit_dims back = frit_dims_inverse(FRIT_VIEW(order));
    return frit_build_transpose(b, result, FRIT_VIEW(back));
}

static const frit_node *call_library(frit_builder *b, const frit_node *model, const frit_node *lhs,
                                     const frit_node *rhs) {
    frit_node sketch = *model;
    sketch.type.dtype = lhs->type.dtype;
    return frit_build_like(b, &sketch, FRIT_NODES(lhs, rhs));
}

static const frit_node *contract_complex(frit_builder *b, const frit_node *model, const frit_node *lhs,
                                         const frit_node *rhs) {
    const frit_node *lhs_real = frit_build_unary(b, FRIT_OP_REAL, lhs),
                    *lhs_imag = frit_build_unary(b, FRIT_OP_IMAG, lhs);
    const frit_node *rhs_real = frit_build_unary(b, FRIT_OP_REAL, rhs),
                    *rhs_imag = frit_build_unary(b, FRIT_OP_IMAG, rhs);
    const frit_node *real = call_library(b, model, lhs_real, rhs_real),
                    *imag = call_library(b, model, lhs_real, rhs_imag);
    real = frit_build_binary(b, FRIT_OP_SUBTRACT, real, call_library(b, model, lhs_imag, rhs_imag));
    imag = frit_build_binary(b, FRIT_OP_ADD, imag, call_library(b, model, lhs_imag, rhs_real));
    return frit_build_binary(b, FRIT_OP_COMPLEX, real, imag);
}

/* Integers that are multiplied as floats must not be rounded to TF32. */
static const frit_node *call_library_exactly(frit_builder *b, const frit_node *dot, const frit_node *lhs,
                                             const frit_node *rhs) {
    frit_node model = *dot;
    frit_dot_attrs attrs = *dot->attrs.dot;
    attrs.precision_config = FRIT_INTS(FRIT_PRECISION_HIGHEST, FRIT_PRECISION_HIGHEST);
    model.attrs.dot = &attrs;
    return call_library(b, &model, lhs, rhs);
}

static bool lower_for(const frit_match *m, bool has_tensor_cores) {
    const frit_node *node = m->node, *result;
    frit_product product;
    frit_describe_product_node(node, &product);
    frit_dtype dtype = product.sum_dtype;
    bool is_dot = node->op == FRIT_OP_DOT, is_small = is_dot && (m->on_scalars || is_small_dot(&product));
    bool is_thin = is_dot && shorter_side(&product) <= MAX_FUSED_SIDE;
    const frit_node *narrow = is_small || is_thin ? NULL
                              : has_tensor_cores  ? frit_build_tensor_product(m->b, node)
                                                  : frit_build_narrow_product(m->b, m->library, node);
    result = is_dot && !is_small && m->library && !frit_suits_vector_routine(m, &product)
                 ? frit_build_thin_product(m->b, node, narrow != NULL)
                 : NULL;
    if (result || narrow)
        return frit_replace(m, frit_build_convert(m->b, result ? result : narrow, node->type.dtype));
    bool is_integer = frit_dtype_is(dtype, FRIT_KIND_INTEGER);
    if (is_dot && is_integer && !is_small && shorter_side(&product) >= MIN_INTEGER_SIDE)
        dtype = exact_type(node, frit_product_size(&product, FRIT_ROLE_K));
    const frit_node *lhs = frit_build_convert(m->b, node->operands[0], dtype);
    const frit_node *rhs = frit_build_convert(m->b, node->operands[1], dtype);
    bool is_exact = !frit_dtype_is(dtype, FRIT_KIND_INEXACT);
    bool needs_copies =
        frit_dtype_is(dtype, FRIT_KIND_COMPLEX) || (lhs != node->operands[0] && rhs != node->operands[1]);
    if (is_dot && (is_exact || is_small || (needs_copies && is_thin)))
        result = multiply_and_reduce(m->b, node->attrs.dot, lhs, rhs, node->type.shape);
    else if (is_exact)
        result = convolve_by_windows(m->b, node, lhs, rhs);
    else if (frit_dtype_is(dtype, FRIT_KIND_COMPLEX))
        result = contract_complex(m->b, node, lhs, rhs);
    else if (is_integer && has_tensor_cores)
        result = call_library_exactly(m->b, node, lhs, rhs);
    else
        result = call_library(m->b, node, lhs, rhs);
    /* Converting a float saturates, but an integer sum must wrap. So the sum goes through an integer type that holds
     * it. */
    if (is_integer && !is_exact)
        result = frit_build_convert(m->b, result, dtype == FRIT_F32 ? FRIT_I32 : FRIT_I64);
    return frit_replace(m, frit_build_convert(m->b, result, node->type.dtype));
}

static bool lower_contraction(const frit_match *m) {
    return lower_for(m, false);
}

static bool lower_for_tensor_cores(const frit_match *m) {
    return lower_for(m, true);
}

static bool widen_factorization(const frit_match *m) {
    frit_dtype own = m->node->type.dtype, dtype = frit_sum_dtype(own, own, own);
    if (dtype == own)
        return false;
    const frit_node *operands[2];
    for (int i = 0; i < m->node->operand_count; i++)
        operands[i] = frit_build_convert(m->b, m->node->operands[i], dtype);
    return frit_replace(m, frit_build_convert(m->b, frit_build_like(m->b, m->node, operands), own));
}

static const frit_rule rules[] = {
    {FRIT_OP_DOT, "lower-dot", lower_contraction},
    {FRIT_OP_CONVOLUTION, "lower-convolution", lower_contraction},
    {FRIT_OP_CHOLESKY, "widen-cholesky", widen_factorization},
    {FRIT_OP_TRIANGULAR_SOLVE, "widen-triangular-solve", widen_factorization},
};

const frit_pass frit_legalize_dots_pass = {"legalize-dots", rules, FRIT_COUNT(rules), frit_find_rewritten_matrices};

static const frit_rule tensor_rules[] = {
    {FRIT_OP_DOT, "lower-dot", lower_for_tensor_cores},
    {FRIT_OP_CONVOLUTION, "lower-convolution", lower_for_tensor_cores},
    {FRIT_OP_CHOLESKY, "widen-cholesky", widen_factorization},
    {FRIT_OP_TRIANGULAR_SOLVE, "widen-triangular-solve", widen_factorization},
};

const frit_pass frit_legalize_for_tensor_cores_pass = FRIT_PASS("tensor-cores", tensor_rules);

static bool is_illegal(const frit_library_options *library, const frit_node *node) {
    if ((node->op != FRIT_OP_DOT && node->op != FRIT_OP_CONVOLUTION) ||
        frit_dtypes[node->operands[0]->type.dtype].bits > 16)
        return false;
    frit_product product;
    frit_describe_product_node(node, &product);
    return !frit_takes_narrow_product(library, &product);
}

bool frit_has_illegal_products(const frit_library_options *library, const frit_function *function) {
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        for (int r = 0; r < node->region_count; r++)
            if (frit_has_illegal_products(library, node->regions[r]))
                return true;
        if (is_illegal(library, node))
            return true;
    }
    return false;
}

static bool lower_again(const frit_match *m) {
    return is_illegal(m->library, m->node) && lower_contraction(m);
}

static const frit_rule later_rules[] = {
    {FRIT_OP_DOT, "lower-dot", lower_again},
    {FRIT_OP_CONVOLUTION, "lower-convolution", lower_again},
};

const frit_pass frit_relegalize_dots_pass = FRIT_PASS("relegalize-dots", later_rules);
