/* Bounds an elementwise op by evaluating it at the corners of its operands' intervals. Rounding is monotonic, so a
 * monotonic op's result lies between the corners' results. The places where an op is not monotonic are ruled out. */
#include "random/bounds.h"

/* A real function may be off by 2 ulp and the evaluator by half of one; a narrow type rounds an f32 result. A complex
 * function may be off by some ulp of its result's magnitude, for operands that are off by some ulp of theirs. */
#define REAL_ULPS 2.5
#define NARROW_ULPS 1
#define COMPLEX_RESULT_ULPS 8
#define COMPLEX_OPERAND_ULPS 2
/* Complex formulas may overflow or underflow on the way, outside this range of magnitudes and its reciprocal. */
#define COMPLEX_RANGE 0x1p30

enum { MOST_OPERANDS = 3 };

bool is_approximate(frit_op op, frit_dtype dtype) {
    bool is_costly = frit_ops[op].traits & FRIT_TRAIT_COSTLY;
    if (frit_dtype_is(dtype, FRIT_KIND_COMPLEX))
        return is_costly || op == FRIT_OP_ABS || op == FRIT_OP_SIGN || op == FRIT_OP_MULTIPLY;
    return frit_dtype_is(dtype, FRIT_KIND_FLOAT) && is_costly && op != FRIT_OP_SQRT && op != FRIT_OP_DIVIDE &&
           op != FRIT_OP_REMAINDER;
}

/* One element of each operand, with how far it may be off, and the result. */
typedef struct point {
    const frit_node *node;
    frit_dtype dtype; /* The operands'. */
    double complex values[MOST_OPERANDS], result;
    double radii[MOST_OPERANDS];
} point;

static double complex evaluate_corner(const point *p, unsigned corner) {
    frit_element_storage elements[MOST_OPERANDS], result;
    const void *operands[MOST_OPERANDS];
    frit_node scalar = *p->node;
    scalar.type.shape = FRIT_NO_INTS;
    for (int i = 0; i < scalar.operand_count; i++, corner >>= 2) {
        double complex offset = (corner & 1 ? 1 : -1) * p->radii[i] + (corner & 2 ? I : -I) * p->radii[i];
        frit_store_complex(p->dtype, &elements[i], p->radii[i] > 0 ? p->values[i] + offset : p->values[i]);
        operands[i] = &elements[i];
    }
    frit_eval_elementwise(&(frit_evaluation){NULL, &scalar, operands, (void *[]){&result}});
    return frit_load_complex(scalar.type.dtype, &result);
}

static double part_distance(double a, double b) {
    if (isnan(a) || isnan(b))
        return isnan(a) && isnan(b) ? 0 : INFINITY;
    return a != b ? fabs(a - b) : !signbit(a) == !signbit(b) ? 0 : EITHER_ZERO;
}

/* Each operand has two bits of a corner's number: for its real part and its imaginary part. */
static double deviation(const point *p) {
    unsigned moving = 0;
    for (int i = 0; i < p->node->operand_count; i++)
        if (p->radii[i] > 0)
            moving |= (frit_dtype_is(p->dtype, FRIT_KIND_COMPLEX) ? 3U : 1U) << 2 * i;
    double farthest = 0;
    for (unsigned corner = 0; moving && corner <= moving; corner++) {
        if (corner & ~moving)
            continue;
        double complex value = evaluate_corner(p, corner);
        farthest = fmax(farthest, hypot(part_distance(creal(value), creal(p->result)),
                                        part_distance(cimag(value), cimag(p->result))));
    }
    return farthest;
}

static bool may_be_zero(const point *p, int operand) {
    return p->radii[operand] > 0 && fabs(creal(p->values[operand])) <= 2 * p->radii[operand];
}

static bool has_nan(const point *p) {
    return is_nan(p->values[0]) || is_nan(p->values[1]) || is_nan(p->values[2]);
}

/* Whether the corners may miss what happens between them. */
static bool may_jump(const point *p) {
    bool is_inexact = p->radii[0] + p->radii[1] + p->radii[2] > 0;
    switch (p->node->op) {
    case FRIT_OP_BITCAST: return is_inexact || has_nan(p);
    case FRIT_OP_REMAINDER: return is_inexact;
    /* A type with no infinity overflows to NaN on both sides of zero. */
    case FRIT_OP_CONVERT: return (p->node->type.dtype == FRIT_BOOL || is_nan(p->result)) && may_be_zero(p, 0);
    case FRIT_OP_DIVIDE: return may_be_zero(p, 1);
    case FRIT_OP_ATAN2: return may_be_zero(p, 0);
    case FRIT_OP_POWER: return may_be_zero(p, 0) || (creal(p->values[0]) <= 0 && p->radii[1] > 0);
    case FRIT_OP_COMPARE:
        return (p->node->attrs.compare->total_order && has_nan(p)) ||
               (is_inexact && fabs(creal(p->values[0] - p->values[1])) <= p->radii[0] + p->radii[1]);
    case FRIT_OP_MAXIMUM:
    case FRIT_OP_MINIMUM:
    case FRIT_OP_CLAMP: return frit_dtype_is(p->dtype, FRIT_KIND_COMPLEX) && (is_inexact || has_nan(p));
    default: return false;
    }
}

static double bound_real_function(const point *p) {
    double error = deviation(p), magnitude = cabs(p->result);
    if (!isfinite(magnitude))
        return error;
    if (p->node->op == FRIT_OP_SIN || p->node->op == FRIT_OP_COS)
        error = p->radii[0];
    /* Across a pole, the tangents at the ends of so short an interval differ by more than 1. */
    if (p->node->op == FRIT_OP_TAN && (p->radii[0] > 0.25 || error > 1))
        return INFINITY;
    return error + (frit_dtypes[p->dtype].bits < 32 ? NARROW_ULPS : REAL_ULPS) * ulp_of(p->dtype, magnitude + error);
}

static bool is_moderate(double complex value) {
    return value == 0 || (cabs(value) > 1 / COMPLEX_RANGE && cabs(value) < COMPLEX_RANGE);
}

/* Away from poles and cuts, where the corners would stray far, an analytic function is close to linear. */
static double bound_complex_function(point *p) {
    if (!is_moderate(p->values[0]) || !is_moderate(p->values[1]) || !is_moderate(p->result))
        return INFINITY;
    bool is_smooth = p->node->op == FRIT_OP_MULTIPLY || p->node->op == FRIT_OP_ABS;
    for (int i = 0; i < p->node->operand_count && !is_smooth; i++) {
        p->radii[i] += COMPLEX_OPERAND_ULPS * ulp_of(p->dtype, cabs(p->values[i]));
        if (p->radii[i] > fmin(cabs(p->values[i]), 1) / 16)
            return INFINITY;
    }
    double error = deviation(p), magnitude = cabs(p->result);
    if (!is_smooth && error > magnitude / 8)
        return INFINITY;
    /* atan2 is the logarithm of a number near 1. */
    magnitude += p->node->op == FRIT_OP_ATAN2;
    return 2 * error + COMPLEX_RESULT_ULPS * ulp_of(p->dtype, magnitude + error);
}

/* A contracted product reaches its sum unrounded, which matters unless it is exact. */
static double bound_contractible(const point *p) {
    double error = deviation(p), x = creal(p->values[0]), y = creal(p->values[1]), product = creal(p->result);
    bool is_exact = !isfinite(x) || !isfinite(y) || (fma(x, y, -product) == 0 && (product != 0 || x == 0 || y == 0));
    return is_exact && p->radii[0] + p->radii[1] == 0 ? 0 : error + ulp_of(p->dtype, fabs(product) + error);
}

/* Within a formula, a bf16 result reaches its readers unrounded, which matters unless it is exact. */
static double excess_precision_of(const point *p, double error) {
    frit_op op = p->node->op;
    bool is_arithmetic = frit_ops[op].traits & FRIT_TRAIT_COSTLY || op == FRIT_OP_ADD || op == FRIT_OP_SUBTRACT ||
                         op == FRIT_OP_MULTIPLY;
    if (p->dtype != FRIT_BF16 || !is_arithmetic)
        return 0;
    double unrounded = frit_real_arithmetic(op, creal(p->values[0]), creal(p->values[1]));
    bool is_exact = error + p->radii[0] + p->radii[1] == 0 && (isnan(unrounded) || unrounded == creal(p->result));
    return is_exact ? 0 : ulp_of(p->dtype, cabs(p->result) + error);
}

static double bound_point(point *p, bool may_contract) {
    if (isinf(p->radii[0] + p->radii[1] + p->radii[2]) || may_jump(p))
        return INFINITY;
    if (is_approximate(p->node->op, p->dtype))
        return frit_dtype_is(p->dtype, FRIT_KIND_COMPLEX) ? bound_complex_function(p) : bound_real_function(p);
    if (p->node->op == FRIT_OP_MULTIPLY && may_contract && (p->dtype == FRIT_F32 || p->dtype == FRIT_F64))
        return bound_contractible(p);
    return deviation(p);
}

double *bound_elementwise(const bounding *n) {
    frit_dtype dtype = n->node->operands[0]->type.dtype;
    if (frit_dtype_is(dtype, FRIT_KIND_BITS) && !has_errors(n))
        return NULL;
    double *errors = filled(n, n->count, 0);
    for (int64_t place = 0; place < n->count; place++) {
        point p = {.node = n->node, .dtype = dtype, .result = result_value(n, place)};
        for (int i = 0; i < n->node->operand_count; i++) {
            p.values[i] = operand_value(n, i, place);
            p.radii[i] = error_at(n->operands[i], place);
        }
        errors[place] = bound_point(&p, !n->strict && !n->is_observed);
        if (!n->strict && !n->is_observed)
            errors[place] += excess_precision_of(&p, errors[place]);
    }
    return errors;
}
