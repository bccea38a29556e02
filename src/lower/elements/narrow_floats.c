/* Floats of under 32 bits, which are held as F32s. No code's way in or out passes through arithmetic on an f32
 * subnormal, so the thread's floating-point mode does not matter. */
#include "lower/elements/kinds.h"
#include "lower/math/notation.inc"
#include "ops/scalar.h"

enum {
    F32_MANTISSA_BITS = 23,
    F32_BIAS = 127,
    F32_INFINITY = 0x7f800000,
    F32_QUIET_BIT = 0x00400000, /* Alone, it is 2^-127. */
    F32_NAN = F32_INFINITY | F32_QUIET_BIT,
};

/* Of a code, without its sign. */
static int magnitude_bits(const frit_dtype_info *format) {
    return format->exponent_bits + format->mantissa_bits;
}

static int largest_code(frit_dtype dtype) {
    return (int)frit_encode_float(dtype, INFINITY) - (frit_dtypes[dtype].specials != FRIT_SPECIALS_NONE);
}

static frit_value decode_power_of_two(frit_emitter *e, frit_value code) {
    frit_value bits = shift_left(e, code, F32_MANTISSA_BITS);
    frit_value at_an_end = bit_or(e, equal(e, code, pattern(e, code, 0)), equal(e, code, pattern(e, code, 0xff)));
    return as_float(e, bit_or(e, bits, bit_and(e, at_an_end, pattern(e, code, F32_QUIET_BIT))));
}

static frit_value decode_small(frit_emitter *e, frit_dtype dtype, frit_value code) {
    const frit_dtype_info *format = &frit_dtypes[dtype];
    int width = magnitude_bits(format);
    frit_value size = low_bits(e, code, width),
               aligned = shift_left(e, size, F32_MANTISSA_BITS - format->mantissa_bits);
    frit_value normal = add(e, aligned, pattern(e, code, (F32_BIAS - format->bias) << F32_MANTISSA_BITS));
    double least = ldexp(1, 1 - format->bias - format->mantissa_bits);
    frit_value subnormal = as_bits(e, times(e, frit_emit_convert(e, size, FRIT_T_F32), least));
    frit_value bits = choose(e, less(e, size, pattern(e, code, 1 << format->mantissa_bits)), subnormal, normal);

    frit_value beyond = less(e, pattern(e, code, largest_code(dtype)), size);
    if (format->specials == FRIT_SPECIALS_IEEE || format->specials == FRIT_SPECIALS_NAN_ALL_ONES)
        bits = bit_or(e, bits, bit_and(e, beyond, pattern(e, code, F32_INFINITY)));
    bits = with_sign(e, bits, shift_left(e, code, 31 - width));
    if (format->specials == FRIT_SPECIALS_NAN_NEGATIVE_ZERO)
        bits = choose(e, equal(e, code, pattern(e, code, 1 << width)), pattern(e, code, F32_NAN), bits);
    return as_float(e, bits);
}

static bool fits_in_half(const frit_dtype_info *format) {
    return format->bits == 8 &&
           (format->specials == FRIT_SPECIALS_IEEE || format->specials == FRIT_SPECIALS_NAN_ALL_ONES);
}

/* Moves the fields to an f16's places, so that the conversion of that takes care of subnormals. */
static frit_value decode_as_half(frit_emitter *e, frit_dtype dtype, frit_value code) {
    const frit_dtype_info *format = &frit_dtypes[dtype], *half = &frit_dtypes[FRIT_F16];
    int shift = half->mantissa_bits - format->mantissa_bits, fields = 0x7f << shift;
    frit_value moved =
        bit_and(e, shift_left(e, frit_wrap_integer(e, FRIT_I8, code), shift), pattern(e, code, 0x8000 | fields));
    frit_value size = bit_and(e, moved, pattern(e, code, fields)), x = frit_emit1(e, FRIT_K_FROM_HALF, moved);
    if (format->bias == half->bias) { /* The conversion made the one signalling NaN quiet. */
        frit_value signals = equal(e, size, pattern(e, code, (largest_code(dtype) + 2) << shift));
        return as_float(e, bit_xor(e, as_bits(e, x), bit_and(e, signals, pattern(e, code, F32_QUIET_BIT))));
    }
    frit_value beyond = less(e, pattern(e, code, largest_code(dtype) << shift), size);
    x = times(e, x, ldexp(1, half->bias - format->bias));
    return as_float(e, bit_or(e, as_bits(e, x), bit_and(e, beyond, pattern(e, code, F32_INFINITY))));
}

frit_value frit_decode_narrow(frit_emitter *e, frit_dtype dtype, frit_value code) {
    switch (dtype) {
    case FRIT_BF16: return as_float(e, shift_left(e, code, 16));
    case FRIT_F16: return frit_emit1(e, FRIT_K_FROM_HALF, code);
    case FRIT_F8E8M0FNU: return decode_power_of_two(e, code);
    default: return (fits_in_half(&frit_dtypes[dtype]) ? decode_as_half : decode_small)(e, dtype, code);
    }
}

static frit_value encode_small(frit_emitter *e, const frit_dtype_info *format, frit_value x) {
    int width = magnitude_bits(format);
    frit_value size = magnitude(e, x);
    frit_value aligned = shift_right(e, as_bits(e, size), F32_MANTISSA_BITS - format->mantissa_bits);
    frit_value normal = sub(e, aligned, pattern(e, aligned, (F32_BIAS - format->bias) << format->mantissa_bits));
    frit_value steps = times(e, size, ldexp(1, format->bias - 1 + format->mantissa_bits));
    frit_value is_subnormal = is_below(e, size, ldexp(1, 1 - format->bias));
    frit_value code = choose(e, is_subnormal, frit_emit_convert(e, steps, FRIT_T_I32), normal);

    if (format->specials == FRIT_SPECIALS_IEEE)
        code = choose(e, is_finite(e, x), code, low_bits(e, aligned, width));
    else if (format->specials == FRIT_SPECIALS_NAN_ALL_ONES)
        code = lesser(e, code, pattern(e, code, (1 << width) - 1));
    else if (format->specials == FRIT_SPECIALS_NAN_NEGATIVE_ZERO)
        code = choose(e, is_nan(e, x), pattern(e, code, 1 << width), code);
    return bit_or(e, code, shift_right(e, as_bits(e, sign_of(e, x)), 31 - width));
}

/* Where `x` was just loaded or rounded, this takes the code from before the last step. */
static frit_value encode_bf16(frit_emitter *e, frit_value x) {
    const frit_instruction *last = frit_instruction_of(e, x);
    while (last->op == FRIT_K_BITCAST || (last->op == FRIT_K_CONVERT && last->type == frit_type_of(e, last->a)))
        last = frit_instruction_of(e, last->a);
    const frit_instruction *before = frit_instruction_of(e, last->a), *amount = frit_instruction_of(e, last->b);
    bool is_code = before->op == FRIT_K_TO_BFLOAT || (before->op == FRIT_K_LOAD && before->access.bytes == 2);
    if (last->op == FRIT_K_SHL && is_code && amount->op == FRIT_K_CONSTANT && amount->immediate == 16)
        return last->a;
    bool clears_low_bits = last->op == FRIT_K_AND && amount->op == FRIT_K_CONSTANT && amount->immediate == ~0xffff;
    return shift_right(e, as_bits(e, clears_low_bits ? last->a : x), 16);
}

frit_value frit_encode_narrow(frit_emitter *e, frit_dtype dtype, frit_value x) {
    const frit_instruction *source = frit_instruction_of(e, x);
    switch (dtype) {
    case FRIT_BF16: return encode_bf16(e, x);
    case FRIT_F16: return source->op == FRIT_K_FROM_HALF ? source->a : frit_emit1(e, FRIT_K_TO_HALF, x);
    case FRIT_F8E8M0FNU: return shift_right(e, as_bits(e, magnitude(e, x)), F32_MANTISSA_BITS);
    default: return encode_small(e, &frit_dtypes[dtype], x);
    }
}

/* Rounds a magnitude, as though the format's exponent had no upper limit: adding a float whose last place is the
 * format's leaves nothing finer. */
static frit_value round_magnitude(frit_emitter *e, const frit_dtype_info *format, double largest, frit_value size) {
    size = lesser(e, number(e, size, 2 * largest), size);
    frit_value binade = bit_and(e, size, number(e, size, INFINITY));
    binade = greater(e, binade, number(e, size, ldexp(1, 1 - format->bias)));
    frit_value rounder = times(e, binade, ldexp(1, mantissa_bits_of(e, size) - format->mantissa_bits));
    return sub(e, add(e, size, rounder), rounder);
}

static frit_value round_to_format(frit_emitter *e, frit_dtype dtype, frit_value x) {
    const frit_dtype_info *format = &frit_dtypes[dtype];
    double largest = frit_decode_float(dtype, (uint64_t)largest_code(dtype));
    frit_value size = round_magnitude(e, format, largest, magnitude(e, x));
    frit_value fits = at_most(e, size, number(e, x, largest)), nan = number(e, x, NAN);
    switch (format->specials) {
    case FRIT_SPECIALS_IEEE:
        return with_sign(e, choose(e, fits, size, choose(e, is_nan(e, x), nan, number(e, x, INFINITY))), x);
    case FRIT_SPECIALS_NAN_ALL_ONES: return with_sign(e, choose(e, fits, size, nan), x);
    case FRIT_SPECIALS_NAN_NEGATIVE_ZERO: return choose(e, fits, plus(e, with_sign(e, size, x), 0), nan);
    case FRIT_SPECIALS_POWERS_OF_TWO: return choose(e, bit_and(e, fits, is_above(e, x, 0)), size, nan);
    default:
        size = lesser(e, size, number(e, x, largest));
        return choose(e, is_nan(e, x), sign_bit(e, x), with_sign(e, size, x));
    }
}

/* Halves round up. Whatever is at most 2^-127 becomes that, and whatever is not positive and in range becomes NaN. */
static frit_value round_to_power_of_two(frit_emitter *e, frit_value x) {
    frit_value bits = as_bits(e, x), least = pattern(e, bits, F32_QUIET_BIT);
    frit_value rounded = bit_and(e, add(e, bits, least), pattern(e, bits, F32_INFINITY));
    frit_value too_large = pattern(e, bits, F32_INFINITY - F32_QUIET_BIT);
    frit_value fits = bit_and(e, less(e, pattern(e, bits, 0), bits), less(e, bits, too_large));
    return as_float(e, choose(e, fits, choose(e, less(e, least, bits), rounded, least), pattern(e, bits, F32_NAN)));
}

/* Makes the upper 16 bits those of the nearest bf16, for every number and for a NaN whose low 16 bits are clear. */
static frit_value carry_into_bf16(frit_emitter *e, frit_value bits) {
    return add(e, add(e, bits, pattern(e, bits, 0x7fff)), low_bits(e, shift_right(e, bits, 16), 1));
}

static frit_value upper_half(frit_emitter *e, frit_value bits) {
    return as_float(e, bit_and(e, bits, pattern(e, bits, ~0xffff)));
}

static frit_value round_to_bf16(frit_emitter *e, frit_value x) {
    if (e->has_bfloat)
        return frit_decode_narrow(e, FRIT_BF16, frit_emit1(e, FRIT_K_TO_BFLOAT, x));
    if (!e->strict) /* It flushes a subnormal, as that instruction does. */
        x = times(e, x, 1);
    frit_value bits = as_bits(e, x), quiet = bit_or(e, bits, pattern(e, bits, F32_QUIET_BIT));
    return upper_half(e, choose(e, is_nan(e, x), quiet, carry_into_bf16(e, bits)));
}

frit_value frit_round_narrow(frit_emitter *e, frit_dtype dtype, frit_value x) {
    if (is_wide(e, x)) {
        frit_value bits = as_bits(e, frit_emit_convert(e, round_to_format(e, dtype, x), FRIT_T_F32));
        return as_float(e, dtype == FRIT_F8E8M0FNU ? greater(e, bits, pattern(e, bits, F32_QUIET_BIT)) : bits);
    }
    switch (dtype) {
    case FRIT_BF16: return round_to_bf16(e, x);
    case FRIT_F16: return frit_emit1(e, FRIT_K_FROM_HALF, frit_emit1(e, FRIT_K_TO_HALF, x));
    case FRIT_F8E8M0FNU: return round_to_power_of_two(e, x);
    default: return round_to_format(e, dtype, x);
    }
}

frit_value frit_round_narrow_arithmetic(frit_emitter *e, frit_dtype dtype, frit_value x) {
    if (dtype != FRIT_BF16 || e->has_bfloat)
        return frit_round_narrow(e, dtype, x);
    /* An instruction's NaN is an operand's, which has no low bits, or the processor's own, which has them only if it is
     * positive. */
    frit_value bits = as_bits(e, x);
    return upper_half(e, carry_into_bf16(e, lesser(e, bits, pattern(e, bits, F32_NAN))));
}
