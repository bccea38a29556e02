/* The error, gamma, zeta and Bessel functions. coefficients.h says what each polynomial stands for. */
#include "import/chlo/coefficients.h"
#include "import/chlo/functions.h"

/* From here on, the asymptotic series of lgamma, digamma and zeta are exact in f64. */
enum { FAR = 10 };
/* erfc has underflowed by here. */
static const double ERFC_LIMIT = 28;

static frit_term polynomial(frit_term t, const double *coefficients, size_t count) {
    frit_term sum = number(t, coefficients[--count]);
    while (count)
        sum = plus(multiply(sum, t), coefficients[--count]);
    return sum;
}

#define POLYNOMIAL(t, coefficients) polynomial((t), (coefficients), FRIT_COUNT(coefficients))

static frit_term is_whole(frit_term x) {
    return compare(x, FRIT_EQ, apply(FRIT_OP_FLOOR, x));
}

/* exp(-x^2). The top half of x's bits has an exact square, so the rounding of x^2 is not magnified. */
static frit_term gaussian(frit_term x) {
    frit_term bits = reinterpreted(x, FRIT_U64);
    frit_term top = reinterpreted(combine(FRIT_OP_AND, bits, bit_pattern(bits, UINT64_MAX << 27)), FRIT_F64);
    frit_term rest = apply(FRIT_OP_EXP, multiply(subtract(top, x), add(top, x)));
    return multiply(apply(FRIT_OP_EXP, multiply(apply(FRIT_OP_NEGATE, top), top)), rest);
}

static frit_term erfc_of_positive(frit_term x) {
    frit_term scaled = POLYNOMIAL(divide(plus(x, -4), plus(x, 4)), ERFC_SCALED);
    return multiply(divide(scaled, plus(times(x, 2), 1)), gaussian(x));
}

frit_term frit_real_erfc(frit_term x) {
    frit_term tail = erfc_of_positive(combine(FRIT_OP_MINIMUM, apply(FRIT_OP_ABS, x), number(x, ERFC_LIMIT)));
    frit_term away = choose(is(x, FRIT_LT, 0), subtract(number(x, 2), tail), tail);
    return choose(is(apply(FRIT_OP_ABS, x), FRIT_LT, 0.5), one_minus(apply(FRIT_OP_ERF, x)), away);
}

/* A guess, and two steps of Halley's method. Near 1 the error of erf is taken from erfc, where it is not lost. */
frit_term frit_real_erf_inv(frit_term x) {
    frit_term a = apply(FRIT_OP_ABS, x), rest = one_minus(a);
    frit_term depth = apply(FRIT_OP_SQRT, apply(FRIT_OP_ABS, apply(FRIT_OP_LOG, multiply(rest, plus(a, 1)))));
    frit_term y = multiply(a, POLYNOMIAL(plus(times(depth, 1 / 3.05), -1), ERF_INV_GUESS));
    for (int step = 0; step < 2; step++) {
        frit_term error =
            choose(is(a, FRIT_LT, 0.8), subtract(apply(FRIT_OP_ERF, y), a), subtract(rest, erfc_of_positive(y)));
        frit_term newton = divide(error, times(gaussian(y), M_2_SQRTPI));
        y = subtract(y, divide(newton, plus(multiply(y, newton), 1)));
    }
    return with_sign_of(x, unless(is(a, FRIT_EQ, 1), INFINITY, y));
}

/* The gamma functions are computed at z, which is x or its reflection 1 - x, whichever is at least a half. */
typedef struct gamma_point {
    frit_term is_reflected, z, log_z, t, inverse;
    frit_term turn; /* pi x, less a multiple of pi. */
} gamma_point;

static gamma_point gamma_point_of(frit_term x) {
    frit_term is_reflected = is(x, FRIT_LT, 0.5), z = choose(is_reflected, one_minus(x), x),
              log_z = apply(FRIT_OP_LOG, z);
    frit_term t = times(plus(log_z, -0.8125), 1 / 1.5), fraction = subtract(x, apply(FRIT_OP_ROUND_NEAREST_EVEN, x));
    return (gamma_point){is_reflected, z, log_z, t, reciprocal(z), times(fraction, M_PI)};
}

frit_term frit_real_lgamma(frit_term x) {
    gamma_point p = gamma_point_of(x);
    frit_term near = multiply(multiply(plus(p.z, -1), plus(p.z, -2)), POLYNOMIAL(p.t, LGAMMA_REDUCED));
    frit_term series = multiply(p.inverse, POLYNOMIAL(multiply(p.inverse, p.inverse), LGAMMA_FAR));
    frit_term far = add(multiply(plus(p.z, -0.5), plus(p.log_z, -1)), plus(series, (log(2 * M_PI) - 1) / 2));
    frit_term direct = choose(is(p.z, FRIT_LT, FAR), near, far);
    frit_term log_sine = apply(FRIT_OP_LOG, times(apply(FRIT_OP_ABS, apply(FRIT_OP_SIN, p.turn)), M_1_PI));
    frit_term value = choose(p.is_reflected, apply(FRIT_OP_NEGATE, add(log_sine, direct)), plus(direct, 0));
    return unless(is(x, FRIT_EQ, -INFINITY), INFINITY, value);
}

frit_term frit_real_digamma(frit_term x) {
    gamma_point p = gamma_point_of(x);
    frit_term from_root = plus(plus(p.z, -DIGAMMA_ROOT[0]), -DIGAMMA_ROOT[1]), squared = multiply(p.inverse, p.inverse);
    frit_term near = multiply(divide(from_root, p.z), POLYNOMIAL(p.t, DIGAMMA_REDUCED));
    frit_term far = subtract(p.log_z, add(times(p.inverse, 0.5), multiply(squared, POLYNOMIAL(squared, DIGAMMA_FAR))));
    frit_term direct = choose(is(p.z, FRIT_LT, FAR), near, far);
    frit_term reflected = subtract(direct, divide(number(x, M_PI), apply(FRIT_OP_TAN, p.turn)));
    return choose(p.is_reflected, unless(is_whole(x), NAN, reflected), direct);
}

frit_term frit_real_bessel_i1e(frit_term x) {
    frit_term a = apply(FRIT_OP_ABS, x);
    frit_term near = multiply(divide(a, plus(a, 1)), POLYNOMIAL(plus(times(a, 0.25), -1), I1E_NEAR));
    frit_term far = divide(POLYNOMIAL(plus(divide(number(a, 16), a), -1), I1E_FAR), apply(FRIT_OP_SQRT, a));
    return with_sign_of(x, choose(is(a, FRIT_LE, 8), near, far));
}

/* The first terms are summed, and the rest are taken by the Euler-Maclaurin formula. */
static frit_term zeta_of_positive(frit_term s, frit_term q) {
    frit_term power = apply(FRIT_OP_NEGATE, s), end = plus(q, FAR), inverse = reciprocal(end), series = number(s, 0);
    for (int k = FRIT_COUNT(ZETA_FAR) - 1; k >= 0; k--) {
        frit_term ratio = multiply(multiply(plus(s, 2 * k + 1), inverse), multiply(plus(s, 2 * k + 2), inverse));
        series = plus(multiply(series, ratio), ZETA_FAR[k]);
    }
    frit_term corrections = plus(multiply(multiply(s, inverse), series), 0.5);
    frit_term scale = combine(FRIT_OP_POWER, end, one_minus(s));
    frit_term sum = multiply(scale, add(reciprocal(plus(s, -1)), multiply(inverse, corrections)));
    sum = unless(is(scale, FRIT_EQ, 0), 0, sum);
    for (int k = FAR - 1; k >= 0; k--)
        sum = add(sum, combine(FRIT_OP_POWER, plus(q, k), power));
    return sum;
}

/* For negative q and whole s, the terms before 0 are the difference of two sums that run the other way. */
frit_term frit_real_zeta(frit_term s, frit_term q) {
    frit_term is_positive = is(q, FRIT_GT, 0), is_even = is_whole(times(s, 0.5)), floor = apply(FRIT_OP_FLOOR, q);
    frit_term after = zeta_of_positive(s, choose(is_positive, q, subtract(q, floor)));
    frit_term before = subtract(zeta_of_positive(s, subtract(plus(floor, 1), q)), zeta_of_positive(s, one_minus(q)));
    frit_term value = choose(is_even, add(after, before), subtract(after, before));
    value = choose(is_whole(q), unless(is_even, INFINITY, number(q, NAN)), value);
    value = choose(is_positive, after, choose(is_whole(s), value, number(q, NAN)));
    return unless(is(s, FRIT_EQ, 1), INFINITY, unless(is(s, FRIT_LT, 1), NAN, value));
}

frit_term frit_real_polygamma(frit_term n, frit_term x) {
    frit_term factorial = apply(FRIT_OP_ROUND_NEAREST_EVEN, apply(FRIT_OP_EXP, frit_real_lgamma(plus(n, 1))));
    frit_term value = multiply(factorial, frit_real_zeta(plus(n, 1), x));
    value = choose(is_whole(times(n, 0.5)), apply(FRIT_OP_NEGATE, value), value);
    value = choose(is(n, FRIT_EQ, 0), frit_real_digamma(x), value);
    return choose(both(is_whole(n), is(n, FRIT_GE, 0)), value, number(x, NAN));
}
