/* Division of floats. The divider takes as long for an f64 vector as the multipliers do for eight products or more. So
 * if it is busy, and the divisor is the same throughout the loop, they take the next quotient:
 *
 *     q = x * (1 / c);   x / c = q - (q * c - x) * (1 / c)
 *
 * With fused multiply-adds that is rounded correctly, unless something overflows or underflows (Brisebarre, Muller and
 * Raina, "Accelerating correctly rounded floating-point division when the divisor is known in advance", 2004). So `x`
 * is scaled up first, and a vector in which anything overflowed goes to the divider after all. */
#include "lower/elements/kinds.h"
#include "lower/math/notation.inc"

#include <stdlib.h>

enum {
    BUSY_INSTRUCTIONS = 12, /* So many are done while the divider works on one vector. */
    MIN_LANES = 8,
    SCALE_EXPONENT = 110, /* It keeps the remainder of the least normal number normal. */
    DIVISOR_EXPONENT = 300,
};

static bool is_divider_busy(const frit_emitter *e, frit_value x) {
    for (frit_value v = e->emitted.count - 1; v > 0 && v >= e->emitted.count - BUSY_INSTRUCTIONS; v--)
        if (frit_instruction_of(e, v)->op == FRIT_K_DIV && is_varying(e, v) && frit_in_scope(e, v) &&
            frit_depth_of(e, v) == frit_depth_of(e, x))
            return true;
    return false;
}

/* The scale carries the divisor's sign, since only a positive divisor leaves a zero's sign right. */
static frit_value multiply_by_reciprocal(frit_emitter *e, frit_value x, frit_value c) {
    frit_value size = magnitude(e, c), scale = number(e, c, ldexp(1, SCALE_EXPONENT));
    frit_value is_extreme =
        bit_or(e, is_below(e, size, ldexp(1, -DIVISOR_EXPONENT)), is_above(e, size, ldexp(1, DIVISOR_EXPONENT)));
    frit_value inverse = nan_where(e, is_extreme, reciprocal(e, size));
    struct frit_scope *suspended = frit_suspend_scope(e, (frit_value[]){x, c}, 2);
    frit_value scaled = mul(e, x, with_sign(e, scale, c)), guess = mul(e, scaled, inverse);
    frit_value exact = mul_from(e, mul_sub(e, guess, size, scaled), inverse, guess);
    frit_value result = frit_emit_variable(e, times(e, exact, ldexp(1, -SCALE_EXPONENT)), true);
    if_any(e, frit_emit_not(e, is_finite(e, exact)));
    set(e, result, divide(e, x, c));
    frit_emit_end(e);
    result = get(e, result);
    frit_resume_scope(e, suspended);
    return result;
}

frit_value frit_float_quotient(frit_emitter *e, frit_value a, frit_value b) {
    int exponent;
    double divisor = constant_number(e, b);
    if (fabs(frexp(divisor, &exponent)) == 0.5 && abs(exponent - 1) < bias_of(e, b))
        return times(e, a, 1 / divisor);
    bool may_multiply = e->has_permutes && e->lanes >= MIN_LANES && surely_flushes(e) && is_wide(e, a) &&
                        is_varying(e, a) && frit_depth_of(e, b) < frit_depth_of(e, a);
    return may_multiply && is_divider_busy(e, a) ? multiply_by_reciprocal(e, a, b) : divide(e, a, b);
}
