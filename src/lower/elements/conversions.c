/* stablehlo.convert. Every result is rounded once. */
#include "lower/elements/kinds.h"
#include "lower/math/notation.inc"
#include "lower/math/precise.h"

frit_value frit_whole_to_u32(frit_emitter *e, frit_value x) {
    return frit_emit_convert(e, frit_low_bits_of_whole(e, x), FRIT_T_I32);
}

frit_value frit_whole_to_i64(frit_emitter *e, frit_value x) {
    frit_value high = whole(e, times(e, x, 0x1p-32), FRIT_ROUND_DOWN), low = mul_from(e, high, number(e, x, 0x1p32), x);
    return bit_or(e, shift_left(e, frit_low_bits_of_whole(e, high), 32),
                  low_bits(e, frit_low_bits_of_whole(e, low), 32));
}

static frit_value between_integers(frit_emitter *e, frit_dtype from, frit_dtype to, frit_value x) {
    x = frit_emit_convert(e, x, frit_storage_type(to));
    if (from == FRIT_U32 && is_wide(e, x))
        return low_bits(e, x, 32);
    bool keeps_value = frit_dtypes[from].bits < frit_dtypes[to].bits &&
                       (frit_dtype_is(from, FRIT_KIND_UNSIGNED) || frit_dtype_is(to, FRIT_KIND_SIGNED));
    return keeps_value ? x : frit_wrap_integer(e, to, x);
}

static frit_value integer_to_f64(frit_emitter *e, frit_dtype from, frit_value x) {
    if (from == FRIT_U32)
        return plus(e, frit_emit_convert(e, bit_xor(e, x, sign_bit(e, x)), FRIT_T_F64), 0x1p31);
    if (!is_wide(e, x))
        return frit_emit_convert(e, x, FRIT_T_F64);
    /* Each half becomes the mantissa of a float. The upper is made unsigned, and both offsets leave it exactly. */
    bool is_signed = from == FRIT_I64;
    frit_value upper = as_float(e, shift_right(e, is_signed ? bit_xor(e, x, sign_bit(e, x)) : x, 32));
    frit_value lower = as_float(e, low_bits(e, x, 32));
    upper = plus(e, bit_or(e, upper, number(e, upper, 0x1p84)), -(0x1p84 + 0x1p52 + (is_signed ? 0x1p63 : 0)));
    return add(e, upper, bit_or(e, lower, number(e, lower, 0x1p52)));
}

/* Where an F64 could not hold the integer, folds its low bits into one above them, which later rounding sees alike. */
static frit_value shorten_to_odd(frit_emitter *e, frit_dtype from, frit_value x) {
    frit_value low = pattern(e, x, 0x7ff), odd = and_not(e, bit_or(e, add(e, bit_and(e, x, low), low), x), low);
    frit_value raised = from == FRIT_I64 ? add(e, x, pattern(e, x, INT64_C(1) << 52)) : x;
    return choose(e, equal(e, shift_right(e, raised, 53), pattern(e, x, 0)), x, odd);
}

static frit_value round_float(frit_emitter *e, frit_dtype to, frit_value x) {
    return frit_is_narrow_float(to) ? frit_round_narrow(e, to, x) : frit_emit_convert(e, x, frit_storage_type(to));
}

static frit_value integer_to_float(frit_emitter *e, frit_dtype from, frit_dtype to, frit_value x) {
    if (to == FRIT_F64)
        return integer_to_f64(e, from, x);
    if (frit_half_holds(to, from))
        return frit_emit_convert(e, x, FRIT_T_F32);
    bool is_i32 = from == FRIT_I32 || (from == FRIT_U32 && frit_range_of(e, x).min >= 0);
    if (frit_dtypes[from].bits < 32 || (is_i32 && to == FRIT_F32))
        return round_float(e, to, frit_emit_convert(e, x, FRIT_T_F32));
    if (from == FRIT_U32 && to == FRIT_F32) {
        frit_value upper = frit_emit_convert(e, shift_right(e, x, 16), FRIT_T_F32);
        return mul_add(e, upper, number(e, upper, 0x1p16), frit_emit_convert(e, low_bits(e, x, 16), FRIT_T_F32));
    }
    return round_float(e, to, integer_to_f64(e, from, is_wide(e, x) ? shorten_to_odd(e, from, x) : x));
}

/* Toward zero. What does not fit saturates, and NaN gives 0. */
static frit_value float_to_integer(frit_emitter *e, frit_dtype to, frit_value x) {
    bool is_signed = frit_dtype_is(to, FRIT_KIND_SIGNED);
    int value_bits = frit_dtypes[to].bits - is_signed;
    double limit = ldexp(1, value_bits);
    frit_value zero = number(e, x, 0), result;
    x = is_signed ? greater(e, choose(e, is_nan(e, x), zero, x), number(e, x, -limit)) : greater(e, x, zero);
    if (frit_dtypes[to].bits < 32)
        return frit_emit_convert(e, lesser(e, x, number(e, x, limit - 1)), FRIT_T_I32);
    if (to == FRIT_I32) {
        result = frit_emit_convert(e, x, FRIT_T_I32);
    } else {
        frit_value exact = whole(e, frit_emit_convert(e, x, FRIT_T_F64), FRIT_ROUND_TO_ZERO);
        result = to == FRIT_U32 ? frit_whole_to_u32(e, exact) : frit_whole_to_i64(e, exact);
    }
    return choose(e, is_below(e, x, limit), result, low_bits(e, pattern(e, result, -1), value_bits));
}

static frit_value to_bool(frit_emitter *e, frit_dtype from, frit_value x) {
    if (frit_dtype_is(from, FRIT_KIND_FLOAT))
        return from == FRIT_F8E8M0FNU ? frit_emit_bits(e, FRIT_T_I32, -1) : unequal(e, x, number(e, x, 0));
    return frit_emit_not(e, equal(e, x, pattern(e, x, 0)));
}

static frit_value from_bool(frit_emitter *e, frit_dtype to, frit_value mask) {
    if (frit_dtype_is(to, FRIT_KIND_INTEGER))
        return low_bits(e, frit_emit_convert(e, mask, frit_storage_type(to)), 1);
    frit_value one = frit_emit_float(e, to == FRIT_F64 ? FRIT_T_F64 : FRIT_T_F32, 1);
    return choose(e, mask, one, number(e, one, to == FRIT_F8E8M0FNU ? NAN : 0));
}

frit_value frit_convert_real(frit_emitter *e, frit_dtype from, frit_dtype to, frit_value x) {
    if (from == to)
        return x;
    if (to == FRIT_BOOL)
        return to_bool(e, from, x);
    if (from == FRIT_BOOL)
        return from_bool(e, to, x);
    bool to_float = frit_dtype_is(to, FRIT_KIND_FLOAT);
    if (frit_dtype_is(from, FRIT_KIND_INTEGER))
        return to_float ? integer_to_float(e, from, to, x) : between_integers(e, from, to, x);
    if (!to_float)
        return float_to_integer(e, to, x);
    x = frit_half_holds(to, from) ? x : round_float(e, to, x);
    /* The least f8E8M0 is a subnormal f32, which widening may have flushed. */
    return from == FRIT_F8E8M0FNU && to == FRIT_F64 ? greater(e, number(e, x, 0x1p-127), x) : x;
}

frit_element frit_convert_element(frit_emitter *e, frit_dtype from, frit_dtype to, frit_element element) {
    frit_dtype from_part = frit_real_dtype(from), to_part = frit_real_dtype(to);
    frit_element result = {frit_convert_real(e, from_part, to_part, element.real), 0};
    if (to != to_part)
        result.imag = element.imag ? frit_convert_real(e, from_part, to_part, element.imag) : number(e, result.real, 0);
    return result;
}
