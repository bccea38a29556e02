/* Dots and convolutions. */
#include "ir/eval/parts.h"
#include "ir/precision.h"

#include <math.h>

/* A sum of products: wrapping if all three types are integers, and otherwise in double. */
typedef struct sum {
    uint64_t integer;
    double complex inexact;
} sum;

static unsigned kinds_of(const frit_evaluation *e) {
    return frit_dtypes[e->node->type.dtype].kind | frit_dtypes[frit_eval_type(e, 0).dtype].kind |
           frit_dtypes[frit_eval_type(e, 1).dtype].kind;
}

/* NULL if the node has none. */
static const frit_dot_algorithm *algorithm_of(const frit_node *node) {
    return node->op == FRIT_OP_DOT && frit_has_algorithm(node->attrs.dot) ? &node->attrs.dot->algorithm : NULL;
}

/* The nearest number of one of an algorithm's types. */
static double rounded_to(int64_t type, frit_dtype from, const void *element) {
    frit_dtype dtype = type == FRIT_TF32 ? FRIT_F32 : (frit_dtype)type;
    uint64_t converted;
    frit_eval_convert(dtype, &converted, from, element);
    double value = frit_load_number(dtype, &converted);
    if (type != FRIT_TF32 || !isfinite(value) || value == 0)
        return value;
    int last_bit = (int)frit_max(ilogb(value), 1 - frit_dtypes[FRIT_F32].bias) - FRIT_TF32_MANTISSA_BITS;
    return (float)ldexp(nearbyint(ldexp(value, -last_bit)), last_bit);
}

static void add_product(const frit_evaluation *e, sum *total, const int64_t *lhs_index, const int64_t *rhs_index) {
    frit_type lhs = frit_eval_type(e, 0), rhs = frit_eval_type(e, 1);
    const void *x = frit_operand_at(e, 0, frit_linear_index(lhs_index, lhs.shape));
    const void *y = frit_operand_at(e, 1, frit_linear_index(rhs_index, rhs.shape));
    unsigned kinds = kinds_of(e);
    const frit_dot_algorithm *algorithm = algorithm_of(e->node);
    if (algorithm)
        total->inexact += rounded_to(frit_operand_precision(algorithm, 0), lhs.dtype, x) *
                          rounded_to(frit_operand_precision(algorithm, 1), rhs.dtype, y);
    else if (kinds & FRIT_KIND_COMPLEX)
        total->inexact += (double complex)frit_complex_arithmetic(FRIT_OP_MULTIPLY, frit_load_complex(lhs.dtype, x),
                                                                  frit_load_complex(rhs.dtype, y));
    else if (kinds & FRIT_KIND_FLOAT)
        total->inexact += frit_load_number(lhs.dtype, x) * frit_load_number(rhs.dtype, y);
    else
        total->integer += (uint64_t)frit_load_integer(lhs.dtype, x) * (uint64_t)frit_load_integer(rhs.dtype, y);
}

static void store_sum(const frit_evaluation *e, int64_t place, sum total) {
    const frit_dot_algorithm *algorithm = algorithm_of(e->node);
    if (algorithm)
        total.inexact = rounded_to(algorithm->accumulation_type, FRIT_F64, &(double){creal(total.inexact)});
    if (algorithm || kinds_of(e) & FRIT_KIND_INEXACT)
        frit_store_complex(e->node->type.dtype, frit_result_at(e, 0, place), total.inexact);
    else
        frit_eval_convert(e->node->type.dtype, frit_result_at(e, 0, place), FRIT_U64, &total.integer);
}

/* The terms of a result are numbered by [g, i], or by [p, r] if the rows are contracted. */
void frit_eval_ragged_dot(const frit_evaluation *e) {
    frit_ragged_dot_attrs how = *e->node->attrs.ragged_dot;
    const int64_t *starts = e->operands[2], *ends = e->operands[3], *positions = e->operands[4];
    frit_ints lhs = frit_eval_type(e, 0).shape, bounds = frit_eval_type(e, 2).shape;
    frit_ints terms = how.contracts_rows ? FRIT_INTS(lhs.at[1], lhs.at[2]) : FRIT_INTS(bounds.at[2], lhs.at[3]);
    FRIT_EACH_INDEX (result, e->node->type.shape) {
        sum total = {0};
        FRIT_EACH_INDEX (term, terms) {
            const int64_t *row = how.contracts_rows ? term.index : result.index + 1;
            const int64_t *weight = how.contracts_rows ? result.index + 1 : term.index;
            int64_t b = result.index[0], p = row[0], r = row[1], g = weight[0], i = weight[1], j = result.index[3];
            int64_t group = frit_linear_index((int64_t[]){b, p, g}, bounds);
            const int64_t of_rows[] = {b, p, r, j}, plain[] = {b, g, i, j}, transposed[] = {b, g, j, i};
            const int64_t *of_weights = how.transposes_rhs ? transposed : plain;
            if (starts[group] <= positions[r] && positions[r] < ends[group])
                add_product(e, &total, (int64_t[]){b, p, r, i}, how.contracts_rows ? of_rows : of_weights);
        }
        store_sum(e, result.place, total);
    }
}

void frit_eval_dot(const frit_evaluation *e) {
    const frit_dot_attrs *dot = e->node->attrs.dot;
    frit_ints lhs = frit_eval_type(e, 0).shape, rhs = frit_eval_type(e, 1).shape;
    frit_dims lhs_free = frit_dims_other(lhs.count, dot->lhs_batching_dimensions, dot->lhs_contracting_dimensions);
    frit_dims rhs_free = frit_dims_other(rhs.count, dot->rhs_batching_dimensions, dot->rhs_contracting_dimensions);
    frit_dims contracted = frit_dims_pick(lhs, dot->lhs_contracting_dimensions);
    int batch_rank = dot->lhs_batching_dimensions.count;
    int64_t left[FRIT_MAX_RANK] = {0}, right[FRIT_MAX_RANK] = {0};
    FRIT_EACH_INDEX (at, e->node->type.shape) {
        frit_set_index(left, dot->lhs_batching_dimensions, at.index);
        frit_set_index(right, dot->rhs_batching_dimensions, at.index);
        frit_set_index(left, FRIT_VIEW(lhs_free), at.index + batch_rank);
        frit_set_index(right, FRIT_VIEW(rhs_free), at.index + batch_rank + lhs_free.count);
        sum total = {0};
        FRIT_EACH_INDEX (term, FRIT_VIEW(contracted)) {
            frit_set_index(left, dot->lhs_contracting_dimensions, term.index);
            frit_set_index(right, dot->rhs_contracting_dimensions, term.index);
            add_product(e, &total, left, right);
        }
        store_sum(e, at.place, total);
    }
}

/* Sets the input's spatial indices under one tap of the kernel. Returns false if it lies on padding or a hole, which
 * add nothing even where the kernel is not finite. */
static bool place_tap(const frit_evaluation *e, const int64_t *output, const frit_odometer *tap, int64_t *input) {
    const frit_convolution_attrs *conv = e->node->attrs.convolution;
    for (int64_t s = 0; s < tap->shape.count; s++) {
        int64_t within = conv->window_reversal.at[s] ? tap->shape.at[s] - 1 - tap->index[s] : tap->index[s];
        int64_t position = output[conv->output_spatial_dimensions.at[s]] * conv->window_strides.at[s] +
                           within * conv->rhs_dilation.at[s];
        int64_t d = conv->input_spatial_dimensions.at[s];
        input[d] = frit_unpadded_index(position, conv->padding.at[2 * s], conv->lhs_dilation.at[s],
                                       frit_eval_type(e, 0).shape.at[d]);
        if (input[d] < 0)
            return false;
    }
    return true;
}

void frit_eval_convolution(const frit_evaluation *e) {
    const frit_convolution_attrs *conv = e->node->attrs.convolution;
    frit_ints kernel_shape = frit_eval_type(e, 1).shape, output_shape = e->node->type.shape;
    frit_dims window = frit_dims_pick(kernel_shape, conv->kernel_spatial_dimensions);
    int64_t features = kernel_shape.at[conv->kernel_input_feature_dimension];
    int64_t outputs = output_shape.at[conv->output_feature_dimension];
    int64_t batch = output_shape.at[conv->output_batch_dimension];
    int64_t input[FRIT_MAX_RANK] = {0}, kernel[FRIT_MAX_RANK] = {0};
    FRIT_EACH_INDEX (at, output_shape) {
        int64_t output_feature = at.index[conv->output_feature_dimension];
        int64_t feature_group = output_feature / (outputs / conv->feature_group_count);
        int64_t batch_group = output_feature / (outputs / conv->batch_group_count);
        input[conv->input_batch_dimension] = batch_group * batch + at.index[conv->output_batch_dimension];
        kernel[conv->kernel_output_feature_dimension] = output_feature;
        sum total = {0};
        FRIT_EACH_INDEX (tap, FRIT_VIEW(window)) {
            if (!place_tap(e, at.index, &tap, input))
                continue;
            frit_set_index(kernel, conv->kernel_spatial_dimensions, tap.index);
            for (int64_t feature = 0; feature < features; feature++) {
                input[conv->input_feature_dimension] = feature_group * features + feature;
                kernel[conv->kernel_input_feature_dimension] = feature;
                add_product(e, &total, input, kernel);
            }
        }
        store_sum(e, at.place, total);
    }
}
