/* The remainder of floats, by long division in which a digit is nearly as long as a mantissa. */
#include "lower/math/functions.h"
#include "lower/math/notation.inc"

/* |y| scaled by a power of two, to lie from 1 up to 2. */
static frit_value significand_of(frit_emitter *e, frit_value size) {
    if (!surely_flushes(e))
        size = choose(e, is_below(e, size, 1), times(e, size, 0x1p52), size);
    return bit_or(e, low_bits(e, size, mantissa_bits_of(e, size)), number(e, size, 1));
}

/* Takes from `rest` all the multiples of `step` that fit. Their count must be below 2^(mantissa bits). */
static frit_value take_multiples(frit_emitter *e, frit_value rest, frit_value step) {
    /* The rounded quotient may be one too many. The sign shows that even if the difference is flushed. */
    frit_value digit = whole(e, divide(e, rest, step), FRIT_ROUND_TO_ZERO), left = mul_from(e, digit, step, rest);
    return choose(e, has_sign(e, left), mul_from(e, plus(e, digit, -1), step, rest), left);
}

frit_value frit_emit_fmod(frit_emitter *e, frit_value x, frit_value y) {
    frit_value size = magnitude(e, x), divisor = magnitude(e, y);
    int exponent, digit_bits = mantissa_bits_of(e, x) - 2;
    if (frexp(fabs(constant_number(e, y)), &exponent) == 0.5 && exponent > 0 && exponent <= bias_of(e, y)) {
        frit_value count = whole(e, times(e, size, ldexp(1, 1 - exponent)), FRIT_ROUND_TO_ZERO);
        return with_sign(e, mul_from(e, count, divisor, size), x);
    }

    /* Most remainders only wrap a number that has just left its range, which one exact subtraction does. */
    frit_value wrapped = choose(e, less(e, size, divisor), size, sub(e, size, divisor));
    frit_value variable = frit_emit_variable(e, wrapped, is_varying(e, wrapped));
    if_any(e, frit_emit_not(e, less(e, wrapped, divisor)));
    frit_value defined = bit_and(e, is_below(e, size, INFINITY), is_above(e, divisor, 0));
    frit_value significand = significand_of(e, divisor);
    set(e, variable, choose(e, defined, size, number(e, x, NAN)));
    loop_at_most(e, (2 * bias_of(e, x) + mantissa_bits_of(e, x)) / (digit_bits - 1) + 2);
    frit_value rest = get(e, variable), unfinished = at_most(e, divisor, rest);
    while_any(e, unfinished);
    frit_value binade = bit_and(e, rest, number(e, x, INFINITY));
    frit_value step = greater(e, mul(e, mul(e, significand, binade), number(e, x, ldexp(1, -digit_bits))), divisor);
    set(e, variable, choose(e, unfinished, take_multiples(e, rest, step), rest));
    frit_emit_end(e);
    frit_emit_end(e);
    return with_sign(e, get(e, variable), x);
}
