/* The elementwise ops on C numbers. Where the specification is silent, the results are XLA's. */
#include "ir/eval/parts.h"

#include <math.h>

static _Noreturn void refuse(frit_op op, const char *numbers) {
    frit_fail(FRIT_INTERNAL, "%s has no meaning for %s", frit_ops[op].name, numbers);
}

static uint64_t integer_power(uint64_t base, uint64_t exponent, bool is_signed) {
    if (is_signed && (int64_t)exponent < 0 && base != 1 && base != UINT64_MAX)
        return 0;
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1)
            power *= base;
    return power;
}

static uint64_t integer_quotient(uint64_t x, uint64_t y, bool is_signed) {
    if (y == 0)
        return UINT64_MAX;
    if (!is_signed)
        return x / y;
    return y == UINT64_MAX ? -x : (uint64_t)((int64_t)x / (int64_t)y);
}

/* The amount counts as unsigned. */
static uint64_t shift(frit_op op, int width, uint64_t bits, uint64_t amount) {
    uint64_t fill = op == FRIT_OP_SHIFT_RIGHT_SIGNED && bits >> (width - 1) ? UINT64_MAX : 0;
    if (amount >= (uint64_t)width)
        return fill;
    if (op == FRIT_OP_SHIFT_LEFT)
        return bits << amount;
    return bits >> amount | fill << ((uint64_t)width - 1 - amount) << 1;
}

uint64_t frit_integer_arithmetic(frit_op op, frit_dtype dtype, uint64_t x, uint64_t y) {
    bool is_signed = frit_dtype_is(dtype, FRIT_KIND_SIGNED), negative = is_signed && (int64_t)x < 0;
    bool less = is_signed ? (int64_t)x < (int64_t)y : x < y;
    int width = frit_dtypes[dtype].bits;
    uint64_t bits = x & UINT64_MAX >> (64 - width);
    switch (op) {
    case FRIT_OP_ABS: return negative ? -x : x;
    case FRIT_OP_NEGATE: return -x;
    case FRIT_OP_SIGN: return negative ? UINT64_MAX : x != 0;
    case FRIT_OP_NOT: return ~x;
    case FRIT_OP_POPCNT: return (uint64_t)__builtin_popcountll(bits);
    case FRIT_OP_COUNT_LEADING_ZEROS: return (uint64_t)(bits ? __builtin_clzll(bits) - (64 - width) : width);
    case FRIT_OP_ADD: return dtype == FRIT_BOOL ? x | y : x + y;
    case FRIT_OP_SUBTRACT: return x - y;
    case FRIT_OP_THIN_PRODUCT:
    case FRIT_OP_MULTIPLY: return x * y;
    case FRIT_OP_DIVIDE: return integer_quotient(x, y, is_signed);
    case FRIT_OP_REMAINDER: return x - integer_quotient(x, y, is_signed) * y;
    case FRIT_OP_POWER: return integer_power(x, y, is_signed);
    case FRIT_OP_MAXIMUM: return less ? y : x;
    case FRIT_OP_MINIMUM: return less ? x : y;
    case FRIT_OP_AND: return x & y;
    case FRIT_OP_OR: return x | y;
    case FRIT_OP_XOR: return x ^ y;
    case FRIT_OP_SHIFT_LEFT:
    case FRIT_OP_SHIFT_RIGHT_SIGNED:
    case FRIT_OP_SHIFT_RIGHT_LOGICAL: return shift(op, width, bits, y);
    default: refuse(op, "integers");
    }
}

/* NaN wins, and -0 is less than +0. */
static double extreme(bool wants_larger, double x, double y) {
    if (isnan(x) || isnan(y))
        return isnan(x) ? x : y;
    bool less = x < y || (x == y && signbit(x));
    return less == wants_larger ? y : x;
}

static long double logistic(long double x) {
    long double power = expl(-x);
    return isinf(power) ? expl(x) : 1 / (1 + power);
}

/* The extra digits of a long double leave an f64 result within about half an ulp. On macOS it has none, and a result
 * may be one or two ulps away. */
static long double transcendental(frit_op op, long double x, long double y) {
    switch (op) {
    case FRIT_OP_RSQRT: return 1 / sqrtl(x);
    case FRIT_OP_CBRT: return cbrtl(x);
    case FRIT_OP_EXP: return expl(x);
    case FRIT_OP_EXPM1: return expm1l(x);
    case FRIT_OP_LOG: return logl(x);
    case FRIT_OP_LOG1P: return log1pl(x);
    case FRIT_OP_LOGISTIC: return logistic(x);
    case FRIT_OP_SIN: return sinl(x);
    case FRIT_OP_COS: return cosl(x);
    case FRIT_OP_TAN: return tanl(x);
    case FRIT_OP_TANH: return tanhl(x);
    case FRIT_OP_ERF: return erfl(x);
    /* On x86-64, glibc's powl takes an exponent of -2^63 for positive if the base is -infinity. */
    case FRIT_OP_POWER: return isinf(x) ? pow((double)x, (double)y) : powl(x, y);
    case FRIT_OP_ATAN2: return atan2l(x, y);
    default: refuse(op, "real numbers");
    }
}

/* A double has over twice the digits of any narrower type, so rounding a sum, product, quotient or root first to a
 * double and then to that type is the same as rounding once. */
double frit_real_arithmetic(frit_op op, double x, double y) {
    switch (op) {
    case FRIT_OP_ABS: return fabs(x);
    case FRIT_OP_NEGATE: return -x;
    case FRIT_OP_SIGN: return x == 0 || isnan(x) ? x : copysign(1, x);
    case FRIT_OP_CEIL: return ceil(x);
    case FRIT_OP_FLOOR: return floor(x);
    case FRIT_OP_ROUND_NEAREST_AFZ: return round(x);
    case FRIT_OP_ROUND_NEAREST_EVEN: return nearbyint(x);
    case FRIT_OP_IS_FINITE: return isfinite(x) != 0;
    case FRIT_OP_REAL: return x;
    case FRIT_OP_IMAG: return 0;
    case FRIT_OP_SQRT: return sqrt(x);
    case FRIT_OP_ADD: return x + y;
    case FRIT_OP_SUBTRACT: return x - y;
    case FRIT_OP_THIN_PRODUCT:
    case FRIT_OP_MULTIPLY:
    case FRIT_OP_SUMMED_PRODUCT: return x * y;
    case FRIT_OP_DIVIDE: return x / y;
    case FRIT_OP_REMAINDER: return fmod(x, y);
    case FRIT_OP_MAXIMUM:
    case FRIT_OP_MINIMUM: return extreme(op == FRIT_OP_MAXIMUM, x, y);
    default: return (double)transcendental(op, x, y);
    }
}

typedef long double complex wide_complex;

/* Unlike `re + im * I`, this keeps an infinite part out of the other. */
static wide_complex pair(long double re, long double im) {
    union {
        long double parts[2];
        wide_complex whole;
    } number = {{re, im}};
    return number.whole;
}

/* By the schoolbook formula, as XLA has it: C's own product turns some NaNs back into infinities. */
static wide_complex complex_product(wide_complex x, wide_complex y) {
    return pair(creall(x) * creall(y) - cimagl(x) * cimagl(y), creall(x) * cimagl(y) + cimagl(x) * creall(y));
}

/* Near zero, these two keep the digits that adding or subtracting 1 would lose. */
static wide_complex complex_expm1(wide_complex z) {
    if (!(cabsl(z) < 1))
        return cexpl(z) - 1;
    long double half_sine = sinl(cimagl(z) / 2);
    return pair(expm1l(creall(z)) * cosl(cimagl(z)) - 2 * half_sine * half_sine, expl(creall(z)) * sinl(cimagl(z)));
}

static wide_complex complex_log1p(wide_complex z) {
    long double re = creall(z), im = cimagl(z);
    if (!(cabsl(z) < 0.5L))
        return clogl(pair(1 + re, im));
    return pair(log1pl(2 * re + (re * re + im * im)) / 2, atan2l(im, 1 + re));
}

static wide_complex complex_power(wide_complex x, wide_complex y) {
    if (y == 0 || x == 1)
        return 1;
    bool positive_exponent = cimagl(y) == 0 && creall(y) > 0;
    if (positive_exponent && (x == 0 || x == INFINITY))
        return cabsl(x);
    return cexpl(complex_product(y, clogl(x)));
}

static wide_complex complex_atan2(wide_complex y, wide_complex x) {
    wide_complex turned = pair(creall(x) - cimagl(y), cimagl(x) + creall(y));
    wide_complex logarithm = clogl(turned / csqrtl(x * x + y * y));
    return pair(cimagl(logarithm), -creall(logarithm));
}

static wide_complex complex_extreme(bool wants_larger, wide_complex x, wide_complex y) {
    if (isnan(creall(x)) || isnan(cimagl(x)))
        return x;
    if (isnan(creall(y)) || isnan(cimagl(y)))
        return y;
    bool less = creall(x) < creall(y) || (creall(x) == creall(y) && cimagl(x) < cimagl(y));
    return x != y && less == wants_larger ? y : x;
}

long double complex frit_complex_arithmetic(frit_op op, long double complex x, long double complex y) {
    switch (op) {
    case FRIT_OP_ABS: return cabsl(x);
    case FRIT_OP_NEGATE: return -x;
    case FRIT_OP_SIGN: return x == 0 ? x : x / cabsl(x);
    case FRIT_OP_REAL: return creall(x);
    case FRIT_OP_IMAG: return cimagl(x);
    case FRIT_OP_SQRT: return csqrtl(x);
    case FRIT_OP_RSQRT: return conjl(csqrtl(x)) / cabsl(x);
    case FRIT_OP_CBRT: return x == 0 ? x : cexpl(clogl(x) / 3);
    case FRIT_OP_EXP: return cexpl(x);
    case FRIT_OP_EXPM1: return complex_expm1(x);
    case FRIT_OP_LOG: return clogl(x);
    case FRIT_OP_LOG1P: return complex_log1p(x);
    case FRIT_OP_LOGISTIC: return 1 / (1 + cexpl(-x));
    case FRIT_OP_SIN: return csinl(x);
    case FRIT_OP_COS: return ccosl(x);
    case FRIT_OP_TAN: return ctanl(x);
    case FRIT_OP_TANH: return ctanhl(x);
    /* In double, so that a sum of f64 parts is rounded once. */
    case FRIT_OP_ADD: return (double complex)x + (double complex)y;
    case FRIT_OP_SUBTRACT: return (double complex)x - (double complex)y;
    case FRIT_OP_THIN_PRODUCT:
    case FRIT_OP_MULTIPLY: return complex_product(x, y);
    case FRIT_OP_DIVIDE: return x / y;
    case FRIT_OP_POWER: return complex_power(x, y);
    case FRIT_OP_ATAN2: return complex_atan2(x, y);
    case FRIT_OP_MAXIMUM:
    case FRIT_OP_MINIMUM: return complex_extreme(op == FRIT_OP_MAXIMUM, x, y);
    default: refuse(op, "complex numbers");
    }
}
