/* Evaluates a program, and derives for each element how far from the evaluator's a right result may lie.
 *
 * The only freedoms are those that Frit documents: regrouped sums and products, math functions within 2 ulp, the sign
 * and payload of NaN, and, unless strict, contracted multiply-adds, flushed subnormals, bf16 formulas in f32, and the
 * unrounded sums of some narrow products. An error of 0 asks for the same bits. An infinite one says that nothing is
 * known, as after comparing two numbers that are too close to call. */
#ifndef FRIT_TESTS_RANDOM_BOUNDS_H
#define FRIT_TESTS_RANDOM_BOUNDS_H

#include "ir/eval/parts.h"

#include <float.h>
#include <math.h>

/* The error of a zero whose sign is free. */
#define EITHER_ZERO DBL_TRUE_MIN

typedef struct bounded {
    const void *elements;
    const double *errors; /* NULL if all are 0. */
    /* Through views, it is a converted bool; or the result of a narrow dot or convolution. Never so when strict. */
    bool is_mask, is_narrow_product;
    bool has_filler; /* Likewise, some of it may be the zeros of a masked or a sparse term. */
} bounded;

/* Raises FRIT_CANCELLED for a loop that does not end soon. */
void bound_function(frit_arena *arena, bool strict, const frit_function *function, const bounded *arguments,
                    bounded *results);
/* Whether an element lies within `error` of the expected one. */
bool is_within(frit_dtype dtype, const void *actual, const void *expected, double error);
/* Whether an elementwise op is less than correctly rounded. */
bool is_approximate(frit_op op, frit_dtype dtype);

/* The rest is shared by the files that bound the ops. */
typedef struct bounding {
    frit_arena *arena;
    bool strict;
    const frit_node *node;
    const bounded *operands;
    const void *result; /* The evaluator's value of the result that is being bounded. */
    frit_type type;     /* Of that. */
    int64_t count;      /* Its elements. */
    bool is_observed;   /* Something is sure to read the result, and not to add it, so it cannot be contracted. */
} bounding;

/* Evaluates any node, and bounds each of its results. */
void bound_node(bounding *n, bounded *results);

/* bounds_lenient.c: where a program that is not strict has other values than the evaluator's. Each of the first two
 * returns false if the node is nothing of its kind. */
bool bound_masked_product(const bounding *n, bounded *result);
/* The node is a conversion, and the only reader of its operand, whose own operands are `factors`. */
bool bound_widened_product(const bounding *n, const bounded *factors, bounded *result);
/* Allows for what those two leave open, and notes what the result is. */
void allow_leniency(const bounding *n, bounded *result);

/* Each returns the errors of the result. */
double *bound_elementwise(const bounding *n);
double *bound_sum(const bounding *n);
double *bound_product(const bounding *n);
double *bound_dot(const bounding *n);
double *bound_fft(const bounding *n);
double *bound_linear_algebra(const bounding *n);

double *filled(const bounding *n, int64_t count, double value);
const double *errors_of(const bounding *n, int operand);
bool has_errors(const bounding *n);
/* Whether the operand only says which elements of the others to take. */
bool steers(const frit_node *node, int operand);
/* Runs the node in f64 on these arrays, which stand for the operands that do not steer, with this op as its region. */
double *run_on_doubles(const bounding *n, const double *const *arrays, frit_op monoid);
/* The same, with each array made from its operand by `measure`. */
double *run_on_measures(const bounding *n, const double *(*measure)(const bounding *n, int operand), frit_op monoid);

static inline const void *element_at(frit_dtype dtype, const void *elements, int64_t place) {
    return (const char *)elements + place * frit_dtypes[dtype].bytes;
}

static inline double complex operand_value(const bounding *n, int operand, int64_t place) {
    frit_dtype dtype = n->node->operands[operand]->type.dtype;
    return frit_load_complex(dtype, element_at(dtype, n->operands[operand].elements, place));
}

static inline double complex result_value(const bounding *n, int64_t place) {
    return frit_load_complex(n->type.dtype, element_at(n->type.dtype, n->result, place));
}

static inline double error_at(bounded value, int64_t place) {
    return value.errors ? value.errors[place] : 0;
}

static inline bool is_nan(double complex value) {
    return isnan(creal(value)) || isnan(cimag(value));
}

/* Of a float type, or of a complex type's parts. */
double ulp_of(frit_dtype dtype, double magnitude);
double largest_of(frit_dtype dtype);
/* Narrow types are computed in f32, so this is f32's for them too. */
double smallest_normal_of(frit_dtype dtype);

#endif
