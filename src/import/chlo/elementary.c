/* The inverse circular functions, the hyperbolic ones, exp2 and log2. Each is arranged so that nothing cancels or
 * overflows early, and the complex ones follow C99 on their branch cuts: the sign of a zero chooses the side. */
#include "import/chlo/functions.h"

/* Beyond this, 1 is lost beside a square. */
static const double LARGE = 0x1p28;
/* Between this and its reciprocal, a square neither overflows nor underflows. */
static const double HUGE_ROOT = 0x1p500;
/* exp overflows a little after this, and half of it a little later still. */
static const double NEAR_OVERFLOW = 700;

static frit_term magnitude(frit_term x) {
    return apply(FRIT_OP_ABS, x);
}

static frit_term square(frit_term x) {
    return multiply(x, x);
}

static frit_term one_minus_square(frit_term x) {
    return multiply(one_minus(x), plus(x, 1));
}

static frit_term angle(frit_term y, frit_term x) {
    return combine(FRIT_OP_ATAN2, y, x);
}

frit_term frit_real_asin(frit_term x) {
    return angle(x, apply(FRIT_OP_SQRT, one_minus_square(x)));
}

frit_term frit_real_acos(frit_term x) {
    return angle(apply(FRIT_OP_SQRT, one_minus_square(x)), x);
}

frit_term frit_real_atan(frit_term x) {
    return angle(x, number(x, 1));
}

/* log(1 + excess), which is log(2x) for large x. */
static frit_term log_of_nearly_twice(frit_term x, frit_term excess) {
    frit_term is_large = is(x, FRIT_GT, LARGE);
    frit_term logarithm = apply(FRIT_OP_LOG1P, choose(is_large, plus(x, -1), excess));
    return choose(is_large, plus(logarithm, M_LN2), logarithm);
}

frit_term frit_real_asinh(frit_term x) {
    frit_term a = magnitude(x), root = apply(FRIT_OP_SQRT, plus(square(a), 1));
    return with_sign_of(x, log_of_nearly_twice(a, add(a, divide(square(a), plus(root, 1)))));
}

frit_term frit_real_acosh(frit_term x) {
    frit_term above = plus(x, -1), root = apply(FRIT_OP_SQRT, multiply(above, plus(x, 1)));
    return unless(is(x, FRIT_LT, 1), NAN, log_of_nearly_twice(x, add(above, root)));
}

frit_term frit_real_atanh(frit_term x) {
    frit_term a = magnitude(x);
    return with_sign_of(x, times(apply(FRIT_OP_LOG1P, divide(times(a, 2), one_minus(a))), 0.5));
}

/* Half of `twice`, or of exp(a) where that would overflow. */
static frit_term halve_exponential(frit_term a, frit_term twice) {
    frit_term root = apply(FRIT_OP_EXP, times(a, 0.5));
    return choose(is(a, FRIT_GT, NEAR_OVERFLOW), multiply(times(root, 0.5), root), times(twice, 0.5));
}

frit_term frit_real_sinh(frit_term x) {
    frit_term a = magnitude(x), grown = apply(FRIT_OP_EXPM1, a);
    return with_sign_of(x, halve_exponential(a, add(grown, divide(grown, plus(grown, 1)))));
}

frit_term frit_real_cosh(frit_term x) {
    frit_term a = magnitude(x), grown = apply(FRIT_OP_EXP, a);
    return halve_exponential(a, add(grown, reciprocal(grown)));
}

static frit_term real(frit_term z) {
    return apply(FRIT_OP_REAL, z);
}

static frit_term imaginary(frit_term z) {
    return apply(FRIT_OP_IMAG, z);
}

static frit_term pair(frit_term x, frit_term y) {
    return combine(FRIT_OP_COMPLEX, x, y);
}

static frit_term swap_parts(frit_term z) {
    return pair(imaginary(z), real(z));
}

/* Half of |x + iy|, which cannot overflow. */
static frit_term half_modulus(frit_term x, frit_term y) {
    return magnitude(pair(times(x, 0.5), times(y, 0.5)));
}

/* With z = sin(u + iv): cos u cosh v, which is to the real part of z as cos u is to sin u; and |v|. */
typedef struct arcsine {
    frit_term adjacent, height;
} arcsine;

/* Both come from products of the parts of sqrt(1 - z) and sqrt(1 + z), which in the first quadrant all add. */
static arcsine arcsine_of(frit_term z) {
    frit_term x = magnitude(real(z)), y = magnitude(imaginary(z));
    frit_term below = apply(FRIT_OP_SQRT, pair(one_minus(x), y)), above = apply(FRIT_OP_SQRT, pair(plus(x, 1), y));
    frit_term adjacent = add(multiply(real(below), real(above)), multiply(imaginary(below), imaginary(above)));
    frit_term sinh = add(multiply(real(below), imaginary(above)), multiply(imaginary(below), real(above)));
    frit_term is_large = either(is(x, FRIT_GT, LARGE), is(y, FRIT_GT, LARGE));
    frit_term far_height = plus(apply(FRIT_OP_LOG, half_modulus(x, y)), 2 * M_LN2);
    return (arcsine){choose(is_large, y, adjacent), choose(is_large, far_height, frit_real_asinh(sinh))};
}

frit_term frit_complex_asin(frit_term z) {
    arcsine a = arcsine_of(z);
    return pair(angle(real(z), a.adjacent), with_sign_of(imaginary(z), a.height));
}

frit_term frit_complex_acos(frit_term z) {
    arcsine a = arcsine_of(z);
    return pair(angle(a.adjacent, real(z)), with_sign_of(imaginary(z), apply(FRIT_OP_NEGATE, a.height)));
}

frit_term frit_complex_acosh(frit_term z) {
    arcsine a = arcsine_of(z);
    return pair(a.height, with_sign_of(imaginary(z), angle(a.adjacent, real(z))));
}

frit_term frit_complex_asinh(frit_term z) {
    return swap_parts(frit_complex_asin(swap_parts(z)));
}

/* Half the logarithm of (1 + z) / (1 - z). Far out it is 1/z + i pi/2, and next to 1 a square would underflow. */
frit_term frit_complex_atanh(frit_term z) {
    frit_term x = magnitude(real(z)), y = magnitude(imaginary(z));
    frit_term u = times(apply(FRIT_OP_LOG1P, divide(times(x, 4), add(square(one_minus(x)), square(y)))), 0.25);
    frit_term v = times(angle(times(y, 2), subtract(one_minus_square(x), square(y))), 0.5);
    frit_term is_at_pole = both(is(x, FRIT_EQ, 1), is(y, FRIT_LT, 1 / HUGE_ROOT));
    u = choose(is_at_pole, times(plus(apply(FRIT_OP_LOG, y), -M_LN2), -0.5), u);
    frit_term is_far = either(is(x, FRIT_GT, HUGE_ROOT), is(y, FRIT_GT, HUGE_ROOT)), half = half_modulus(x, y);
    frit_term far_u = unless(is(half, FRIT_EQ, INFINITY), 0, divide(times(divide(x, half), 0.25), half));
    v = unless(both(is_far, compare(y, FRIT_EQ, y)), M_PI_2, v);
    return pair(with_sign_of(real(z), choose(is_far, far_u, u)), with_sign_of(imaginary(z), v));
}

frit_term frit_complex_atan(frit_term z) {
    return swap_parts(frit_complex_atanh(swap_parts(z)));
}

/* -i sin(iz) and cos(iz), whose parts overflow only where their values do. */
frit_term frit_complex_sinh(frit_term z) {
    return swap_parts(apply(FRIT_OP_SIN, swap_parts(z)));
}

frit_term frit_complex_cosh(frit_term z) {
    return apply(FRIT_OP_COS, pair(apply(FRIT_OP_NEGATE, imaginary(z)), real(z)));
}

/* A whole number goes straight into the exponent, in two halves so that neither leaves the normal range. */
frit_term frit_real_exp2(frit_term x) {
    frit_term bounded = combine(FRIT_OP_MINIMUM, combine(FRIT_OP_MAXIMUM, x, number(x, -1100)), number(x, 1100));
    frit_term whole = apply(FRIT_OP_ROUND_NEAREST_EVEN, bounded),
              half = apply(FRIT_OP_ROUND_NEAREST_EVEN, times(whole, 0.5));
    frit_term value = apply(FRIT_OP_EXP, times(subtract(bounded, whole), M_LN2));
    for (int i = 0; i < 2; i++, half = subtract(whole, half)) {
        frit_term biased = reinterpreted(plus(half, 0x1p52 + 1023), FRIT_I64);
        value = multiply(value, reinterpreted(combine(FRIT_OP_SHIFT_LEFT, biased, number(biased, 52)), FRIT_F64));
    }
    return value;
}

/* A power of two has no bits in its mantissa, and gives a whole number. */
frit_term frit_real_log2(frit_term x) {
    frit_term value = times(apply(FRIT_OP_LOG, x), M_LOG2E), bits = reinterpreted(x, FRIT_I64);
    frit_term is_power = is(combine(FRIT_OP_SHIFT_LEFT, bits, number(bits, 12)), FRIT_EQ, 0);
    return choose(is_power, apply(FRIT_OP_ROUND_NEAREST_EVEN, value), value);
}

static frit_term scale_parts(frit_term z, double factor) {
    return combine(FRIT_OP_COMPLEX, times(apply(FRIT_OP_REAL, z), factor), times(apply(FRIT_OP_IMAG, z), factor));
}

frit_term frit_complex_exp2(frit_term x) {
    return apply(FRIT_OP_EXP, scale_parts(x, M_LN2));
}

frit_term frit_complex_log2(frit_term x) {
    return scale_parts(apply(FRIT_OP_LOG, x), M_LOG2E);
}
