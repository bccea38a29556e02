/* The ops on complex numbers. Beyond sums and products, a complex64 is computed as a complex128. */
#include "lower/elements/kinds.h"
#include "lower/math/complex_functions.h"
#include "lower/math/notation.inc"

static frit_complex widen(frit_emitter *e, frit_element z) {
    return (frit_complex){frit_emit_convert(e, z.real, FRIT_T_F64), frit_emit_convert(e, z.imag, FRIT_T_F64)};
}

static frit_value has_nan(frit_emitter *e, frit_element z) {
    return bit_or(e, is_nan(e, z.real), is_nan(e, z.imag));
}

/* `a` if it lies in that direction from `b`. A number with a NaN in it wins. */
static frit_element extremum(frit_emitter *e, frit_direction direction, frit_dtype dtype, frit_element a,
                             frit_element b) {
    frit_value ahead = frit_compare_elements(e, dtype, (frit_compare_attrs){direction, false}, a, b);
    return frit_select_element(e, bit_or(e, has_nan(e, a), and_not(e, ahead, has_nan(e, b))), a, b);
}

/* The `x` of the result is 0 if there is no such function. */
static frit_complex function_op(frit_emitter *e, frit_op op, frit_complex a, frit_complex b) {
    switch (op) {
    case FRIT_OP_ABS: return (frit_complex){frit_complex_abs(e, a), 0};
    case FRIT_OP_SIGN: return frit_complex_sign(e, a);
    case FRIT_OP_SQRT: return frit_complex_sqrt(e, a);
    case FRIT_OP_RSQRT: return frit_complex_inverse(e, frit_complex_sqrt(e, a));
    case FRIT_OP_CBRT: return frit_complex_cbrt(e, a);
    case FRIT_OP_EXP: return frit_complex_exp(e, a);
    case FRIT_OP_EXPM1: return frit_complex_expm1(e, a);
    case FRIT_OP_LOG: return frit_complex_log(e, a);
    case FRIT_OP_LOG1P: return frit_complex_log1p(e, a);
    case FRIT_OP_LOGISTIC: return frit_complex_logistic(e, a);
    case FRIT_OP_SIN: return frit_complex_sin(e, a);
    case FRIT_OP_COS: return frit_complex_cos(e, a);
    case FRIT_OP_TAN: return frit_complex_tan(e, a);
    case FRIT_OP_TANH: return frit_complex_tanh(e, a);
    case FRIT_OP_DIVIDE: return frit_complex_quotient(e, a, b);
    case FRIT_OP_POWER: return frit_complex_pow(e, a, b);
    case FRIT_OP_ATAN2: return frit_complex_atan2(e, a, b);
    default: return (frit_complex){0, 0};
    }
}

frit_element frit_complex_op(frit_emitter *e, frit_op op, frit_dtype dtype, frit_element a, frit_element b) {
    switch (op) {
    case FRIT_OP_REAL: return (frit_element){a.real, 0};
    case FRIT_OP_IMAG: return (frit_element){a.imag, 0};
    case FRIT_OP_NEGATE: return (frit_element){negate(e, a.real), negate(e, a.imag)};
    case FRIT_OP_ADD: return (frit_element){add(e, a.real, b.real), add(e, a.imag, b.imag)};
    case FRIT_OP_SUBTRACT: return (frit_element){sub(e, a.real, b.real), sub(e, a.imag, b.imag)};
    case FRIT_OP_MULTIPLY: {
        frit_complex product = frit_complex_product(e, (frit_complex){a.real, a.imag}, (frit_complex){b.real, b.imag});
        return (frit_element){product.x, product.y};
    }
    case FRIT_OP_MAXIMUM:
    case FRIT_OP_MINIMUM: return extremum(e, op == FRIT_OP_MAXIMUM ? FRIT_GE : FRIT_LE, dtype, a, b);
    case FRIT_OP_DIVIDE:
        if (constant_number(e, b.imag) != 0)
            break;
        a.real = frit_float_quotient(e, a.real, b.real);
        return (frit_element){a.real, frit_float_quotient(e, a.imag, b.real)};
    default: break;
    }
    frit_complex result = function_op(e, op, widen(e, a), widen(e, b.real ? b : a));
    frit_value_type part = frit_storage_type(dtype);
    return (frit_element){result.x ? frit_emit_convert(e, result.x, part) : 0,
                          result.y ? frit_emit_convert(e, result.y, part) : 0};
}
