/* The ops on real floats. A narrow float is computed in F32, and rounded after each op. */
#include "lower/elements/kinds.h"
#include "lower/math/functions.h"
#include "lower/math/notation.inc"

/* NaN wins, and -0 is below 0. `op` is MIN or MAX, which give their second operand for NaN and for two zeros. */
static frit_value extremum(frit_emitter *e, frit_opcode op, frit_value a, frit_value b) {
    if (is_constant(e, a) && !is_constant(e, b))
        return extremum(e, op, b, a);
    double bound = constant_number(e, b);
    frit_value a_on_ties = frit_emit2(e, op, b, a);
    if (!isnan(bound) && (bound != 0 || (signbit(bound) != 0) == (op == FRIT_K_MAX)))
        return a_on_ties;
    if (bound == 0 && op == FRIT_K_MAX)
        return plus(e, a_on_ties, 0);
    /* The two orders differ only for NaN and zeros, and their union is NaN or -0. For a maximum, taking away their
     * difference, which is then -0, makes that 0. */
    frit_value b_on_ties = frit_emit2(e, op, a, b), either = bit_or(e, a_on_ties, b_on_ties);
    return op == FRIT_K_MIN ? either : sub(e, either, bit_xor(e, a_on_ties, b_on_ties));
}

/* The ops that only pick a value or change a sign. 0 for any other. */
static frit_value picking_op(frit_emitter *e, frit_op op, frit_value a, frit_value b) {
    switch (op) {
    case FRIT_OP_ABS: return magnitude(e, a);
    case FRIT_OP_NEGATE: return negate(e, a);
    case FRIT_OP_SIGN: return choose(e, is_above(e, magnitude(e, a), 0), with_sign(e, number(e, a, 1), a), a);
    case FRIT_OP_REAL: return a;
    case FRIT_OP_IMAG: return number(e, a, 0);
    case FRIT_OP_MAXIMUM: return extremum(e, FRIT_K_MAX, a, b);
    case FRIT_OP_MINIMUM: return extremum(e, FRIT_K_MIN, a, b);
    default: return 0;
    }
}

/* Makes a subnormal of this sign normal, and moves no other number past a whole one. Flushed, it would leave a floor or
 * a ceiling off by 1. */
static frit_value unflushed(frit_emitter *e, frit_value x, int sign) {
    if (e->subnormals == FRIT_SUBNORMALS_KEPT)
        return x;
    frit_value bits = as_bits(e, sign < 0 ? negate(e, x) : x), has_that_sign = less(e, pattern(e, bits, 0), bits);
    return sub(e, x, choose(e, has_that_sign, number(e, x, ldexp(-sign, 1 - bias_of(e, x))), number(e, x, 0)));
}

static frit_value arithmetic_op(frit_emitter *e, frit_op op, frit_value a, frit_value b) {
    switch (op) {
    case FRIT_OP_ADD: return add(e, a, b);
    case FRIT_OP_SUBTRACT: return sub(e, a, b);
    case FRIT_OP_MULTIPLY:
    case FRIT_OP_SUMMED_PRODUCT: return mul(e, a, b);
    case FRIT_OP_DIVIDE: return frit_float_quotient(e, a, b);
    case FRIT_OP_SQRT: return square_root(e, a);
    case FRIT_OP_CEIL: return whole(e, unflushed(e, a, 1), FRIT_ROUND_UP);
    case FRIT_OP_FLOOR: return whole(e, unflushed(e, a, -1), FRIT_ROUND_DOWN);
    case FRIT_OP_ROUND_NEAREST_EVEN: return whole(e, a, FRIT_ROUND_EVEN);
    case FRIT_OP_ROUND_NEAREST_AFZ: {
        /* With just under a half added, only what was at least halfway rounds up to the next whole number. */
        frit_value nudge = with_sign(e, number_by_width(e, a, 0.5 - 0x1p-25, 0.5 - 0x1p-54), a);
        return whole(e, add(e, a, nudge), FRIT_ROUND_TO_ZERO);
    }
    default: return 0;
    }
}

static frit_value function_op(frit_emitter *e, frit_op op, frit_value a, frit_value b) {
    switch (op) {
    case FRIT_OP_RSQRT: return frit_emit_rsqrt(e, a);
    case FRIT_OP_CBRT: return frit_emit_cbrt(e, a);
    case FRIT_OP_EXP: return frit_emit_exp(e, a);
    case FRIT_OP_EXPM1: return frit_emit_expm1(e, a);
    case FRIT_OP_LOG: return frit_emit_log(e, a);
    case FRIT_OP_LOG1P: return frit_emit_log1p(e, a);
    case FRIT_OP_LOGISTIC: return frit_emit_logistic(e, a);
    case FRIT_OP_SIN: return frit_emit_sin(e, a);
    case FRIT_OP_COS: return frit_emit_cos(e, a);
    case FRIT_OP_TAN: return frit_emit_tan(e, a);
    case FRIT_OP_TANH: return frit_emit_tanh(e, a);
    case FRIT_OP_ERF: return frit_emit_erf(e, a);
    case FRIT_OP_REMAINDER: return frit_emit_fmod(e, a, b);
    case FRIT_OP_POWER: return frit_emit_pow(e, a, b);
    case FRIT_OP_ATAN2: return frit_emit_atan2(e, a, b);
    default: return 0;
    }
}

frit_value frit_float_op(frit_emitter *e, frit_op op, frit_dtype dtype, frit_value a, frit_value b) {
    if (op == FRIT_OP_IS_FINITE)
        return is_finite(e, a);
    /* This format reaches below F32's normal range, and has no 0 to flush to. */
    if (dtype == FRIT_F8E8M0FNU) {
        a = frit_convert_real(e, dtype, FRIT_F64, a);
        b = b ? frit_convert_real(e, dtype, FRIT_F64, b) : 0;
    }
    bool narrow = frit_is_narrow_float(dtype);
    frit_value result = picking_op(e, op, a, b);
    if (result)
        return frit_dtypes[dtype].specials == FRIT_SPECIALS_IEEE ? result : frit_round_narrow(e, dtype, result);
    result = arithmetic_op(e, op, a, b);
    if (result)
        return narrow ? frit_round_narrow_arithmetic(e, dtype, result) : result;
    result = function_op(e, op, a, b);
    return result && narrow ? frit_round_narrow(e, dtype, result) : result;
}

/* On the code of a format with IEEE's layout. Whatever is subnormal with fewer exponent bits becomes 0. */
static frit_value reduce_code(frit_emitter *e, const frit_dtype_info *from, const frit_precision_attrs *to,
                              frit_value code) {
    int mantissa_bits = from->mantissa_bits, dropped = mantissa_bits - (int)frit_min(to->mantissa_bits, mantissa_bits);
    frit_value size = low_bits(e, code, from->bits - 1), result = size;
    frit_value infinity = pattern(e, code, ((INT64_C(1) << from->exponent_bits) - 1) << mantissa_bits);
    if (dropped) {
        frit_value odd = low_bits(e, shift_right(e, size, dropped), 1);
        result = add(e, add(e, size, pattern(e, code, (INT64_C(1) << (dropped - 1)) - 1)), odd);
        result = bit_and(e, result, pattern(e, code, -(INT64_C(1) << dropped)));
    }
    if (to->exponent_bits < from->exponent_bits) {
        int64_t reach = (INT64_C(1) << (to->exponent_bits - 1)) - 1;
        frit_value least = pattern(e, code, (from->bias - reach + 1) << mantissa_bits);
        frit_value beyond = pattern(e, code, (from->bias + reach + 1) << mantissa_bits);
        result = choose(e, less(e, result, beyond), and_not(e, result, less(e, result, least)), infinity);
    }
    /* With no mantissa there is no NaN. */
    return choose(e, less(e, infinity, size), to->mantissa_bits ? code : infinity,
                  bit_or(e, result, bit_xor(e, code, size)));
}

frit_value frit_reduce_precision(frit_emitter *e, frit_dtype dtype, const frit_precision_attrs *to, frit_value x) {
    frit_dtype layout = frit_dtypes[dtype].specials == FRIT_SPECIALS_IEEE ? dtype : FRIT_F32;
    frit_dtype bits = frit_integer_dtype(FRIT_KIND_UNSIGNED, frit_dtypes[layout].bits);
    frit_value code = reduce_code(e, &frit_dtypes[layout], to, frit_bitcast_real(e, layout, bits, x));
    return frit_convert_real(e, layout, dtype, frit_bitcast_real(e, bits, layout, code));
}
