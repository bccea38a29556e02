/* The error, gamma, zeta and Bessel functions. coefficients.h says what each polynomial stands for. */
#include "import/chlo/coefficients.h"
#include "import/chlo/functions.h"

/* From here on, the asymptotic series of lgamma, digamma and zeta are exact in f64. */
enum { FAR = 10 };
/* erfc has underflowed by here. */
static const double ERFC_LIMIT = 28;

static frit_expr polynomial(frit_expr t, const double *coefficients, size_t count) {
    frit_expr sum = literal(t, coefficients[--count]);
    while (count)
        sum = offset(product_of(sum, t), coefficients[--count]);
    return sum;
}

#define POLYNOMIAL(t, coefficients) polynomial((t), (coefficients), FRIT_COUNT(coefficients))

static frit_expr is_whole(frit_expr x) {
    return compare(x, FRIT_EQ, apply(FRIT_OP_FLOOR, x));
}

/* exp(-x^2). The top half of x's bits has an exact square, so the rounding of x^2 is not magnified. */
static frit_expr gaussian(frit_expr x) {
    frit_expr bits = reinterpreted(x, FRIT_U64);
    frit_expr top = reinterpreted(combine(FRIT_OP_AND, bits, bit_pattern(bits, UINT64_MAX << 27)), FRIT_F64);
    frit_expr rest = apply(FRIT_OP_EXP, product_of(difference_of(top, x), sum_of(top, x)));
    return product_of(apply(FRIT_OP_EXP, product_of(apply(FRIT_OP_NEGATE, top), top)), rest);
}

static frit_expr erfc_of_positive(frit_expr x) {
    frit_expr scaled = POLYNOMIAL(quotient_of(offset(x, -4), offset(x, 4)), ERFC_SCALED);
    return product_of(quotient_of(scaled, offset(scale(x, 2), 1)), gaussian(x));
}

frit_expr frit_real_erfc(frit_expr x) {
    frit_expr tail = erfc_of_positive(combine(FRIT_OP_MINIMUM, apply(FRIT_OP_ABS, x), literal(x, ERFC_LIMIT)));
    frit_expr away = where(is(x, FRIT_LT, 0), difference_of(literal(x, 2), tail), tail);
    return where(is(apply(FRIT_OP_ABS, x), FRIT_LT, 0.5), one_minus(apply(FRIT_OP_ERF, x)), away);
}

/* erf_inv(x) / x is a smooth function of w = -log(1 - x^2), which stays below 37 in f64 and below 16 in f32. */
static frit_expr erf_inv_by(frit_expr x, double stretch, const double *slope, size_t count) {
    frit_expr w = apply(FRIT_OP_NEGATE, apply(FRIT_OP_LOG, product_of(one_minus(x), offset(x, 1))));
    frit_expr t = offset(scale(quotient_of(w, offset(w, 11)), stretch), -1);
    frit_expr ratio = offset(product_of(w, polynomial(t, slope, count)), 0.886226925452758);
    return product_of(x, unless(is(w, FRIT_EQ, INFINITY), INFINITY, ratio));
}

frit_expr frit_real_erf_inv(frit_expr x) {
    return erf_inv_by(x, 2.609375, ERF_INV_SLOPE, FRIT_COUNT(ERF_INV_SLOPE));
}

frit_expr frit_narrow_erf_inv(frit_expr x) {
    return erf_inv_by(x, 3.375, NARROW_ERF_INV_SLOPE, FRIT_COUNT(NARROW_ERF_INV_SLOPE));
}

/* The gamma functions are computed at z, which is x or its reflection 1 - x, whichever is at least a half. */
typedef struct gamma_point {
    frit_expr is_reflected, z, log_z, t, inverse;
    frit_expr turn; /* pi x, less a multiple of pi. */
} gamma_point;

static gamma_point gamma_point_of(frit_expr x) {
    frit_expr is_reflected = is(x, FRIT_LT, 0.5), z = where(is_reflected, one_minus(x), x),
              log_z = apply(FRIT_OP_LOG, z);
    frit_expr t = scale(offset(log_z, -0.8125), 1 / 1.5),
              fraction = difference_of(x, apply(FRIT_OP_ROUND_NEAREST_EVEN, x));
    return (gamma_point){is_reflected, z, log_z, t, one_over(z), scale(fraction, M_PI)};
}

frit_expr frit_real_lgamma(frit_expr x) {
    gamma_point p = gamma_point_of(x);
    frit_expr near = product_of(product_of(offset(p.z, -1), offset(p.z, -2)), POLYNOMIAL(p.t, LGAMMA_REDUCED));
    frit_expr series = product_of(p.inverse, POLYNOMIAL(product_of(p.inverse, p.inverse), LGAMMA_FAR));
    frit_expr far = sum_of(product_of(offset(p.z, -0.5), offset(p.log_z, -1)), offset(series, (log(2 * M_PI) - 1) / 2));
    frit_expr direct = where(is(p.z, FRIT_LT, FAR), near, far);
    frit_expr log_sine = apply(FRIT_OP_LOG, scale(apply(FRIT_OP_ABS, apply(FRIT_OP_SIN, p.turn)), M_1_PI));
    frit_expr value = where(p.is_reflected, apply(FRIT_OP_NEGATE, sum_of(log_sine, direct)), offset(direct, 0));
    return unless(is(x, FRIT_EQ, -INFINITY), INFINITY, value);
}

frit_expr frit_real_digamma(frit_expr x) {
    gamma_point p = gamma_point_of(x);
    frit_expr from_root = offset(offset(p.z, -DIGAMMA_ROOT[0]), -DIGAMMA_ROOT[1]),
              squared = product_of(p.inverse, p.inverse);
    frit_expr near = product_of(quotient_of(from_root, p.z), POLYNOMIAL(p.t, DIGAMMA_REDUCED));
    frit_expr far =
        difference_of(p.log_z, sum_of(scale(p.inverse, 0.5), product_of(squared, POLYNOMIAL(squared, DIGAMMA_FAR))));
    frit_expr direct = where(is(p.z, FRIT_LT, FAR), near, far);
    frit_expr reflected = difference_of(direct, quotient_of(literal(x, M_PI), apply(FRIT_OP_TAN, p.turn)));
    return where(p.is_reflected, unless(is_whole(x), NAN, reflected), direct);
}

frit_expr frit_real_bessel_i1e(frit_expr x) {
    frit_expr a = apply(FRIT_OP_ABS, x);
    frit_expr near = product_of(quotient_of(a, offset(a, 1)), POLYNOMIAL(offset(scale(a, 0.25), -1), I1E_NEAR));
    frit_expr far =
        quotient_of(POLYNOMIAL(offset(quotient_of(literal(a, 16), a), -1), I1E_FAR), apply(FRIT_OP_SQRT, a));
    return with_sign_of(x, where(is(a, FRIT_LE, 8), near, far));
}

/* The first terms are summed, and the rest are taken by the Euler-Maclaurin formula. */
static frit_expr zeta_of_positive(frit_expr s, frit_expr q) {
    frit_expr power = apply(FRIT_OP_NEGATE, s), end = offset(q, FAR), inverse = one_over(end), series = literal(s, 0);
    for (int k = FRIT_COUNT(ZETA_FAR) - 1; k >= 0; k--) {
        frit_expr ratio =
            product_of(product_of(offset(s, 2 * k + 1), inverse), product_of(offset(s, 2 * k + 2), inverse));
        series = offset(product_of(series, ratio), ZETA_FAR[k]);
    }
    frit_expr corrections = offset(product_of(product_of(s, inverse), series), 0.5);
    frit_expr end_power = combine(FRIT_OP_POWER, end, one_minus(s));
    frit_expr sum = product_of(end_power, sum_of(one_over(offset(s, -1)), product_of(inverse, corrections)));
    sum = unless(is(end_power, FRIT_EQ, 0), 0, sum);
    for (int k = FAR - 1; k >= 0; k--)
        sum = sum_of(sum, combine(FRIT_OP_POWER, offset(q, k), power));
    return sum;
}

/* For negative q and whole s, the terms before 0 are the difference of two sums that run the other way. */
frit_expr frit_real_zeta(frit_expr s, frit_expr q) {
    frit_expr is_positive = is(q, FRIT_GT, 0), is_even = is_whole(scale(s, 0.5)), floor = apply(FRIT_OP_FLOOR, q);
    frit_expr after = zeta_of_positive(s, where(is_positive, q, difference_of(q, floor)));
    frit_expr before =
        difference_of(zeta_of_positive(s, difference_of(offset(floor, 1), q)), zeta_of_positive(s, one_minus(q)));
    frit_expr value = where(is_even, sum_of(after, before), difference_of(after, before));
    value = where(is_whole(q), unless(is_even, INFINITY, literal(q, NAN)), value);
    value = where(is_positive, after, where(is_whole(s), value, literal(q, NAN)));
    return unless(is(s, FRIT_EQ, 1), INFINITY, unless(is(s, FRIT_LT, 1), NAN, value));
}

frit_expr frit_real_polygamma(frit_expr n, frit_expr x) {
    frit_expr factorial = apply(FRIT_OP_ROUND_NEAREST_EVEN, apply(FRIT_OP_EXP, frit_real_lgamma(offset(n, 1))));
    frit_expr value = product_of(factorial, frit_real_zeta(offset(n, 1), x));
    value = where(is_whole(scale(n, 0.5)), apply(FRIT_OP_NEGATE, value), value);
    value = where(is(n, FRIT_EQ, 0), frit_real_digamma(x), value);
    return where(both(is_whole(n), is(n, FRIT_GE, 0)), value, literal(x, NAN));
}
