/* Decomposes CHLO's ops, and StableHLO's exp2 and log2, into ops of the graph IR. The binary ones broadcast their
 * operands, as NumPy does or as an attribute says. */
#include "import/chlo/functions.h"
#include "import/translate/translator.h"

static frit_expr operand(const frit_site *site, int index, unsigned kinds) {
    const frit_node *node = site->operands.at[index];
    if (!frit_dtype_is(node->type.dtype, kinds) || node->type.dtype != site->operands.at[0]->type.dtype)
        frit_reject(site, "operand %d cannot be a %s", index, frit_type_name(site->scratch, node->type));
    return (frit_expr){site->b, node};
}

static void broadcast_operands(frit_site *site) {
    const frit_mlir_attr *given = frit_attr(site, "broadcast_dimensions");
    frit_dims shape = {0}, places[3];
    for (int i = 0; i < site->operands.count; i++)
        shape = frit_dims_filled((int)frit_max(shape.count, site->operands.at[i]->type.shape.count), 1);
    for (int i = 0; i < site->operands.count; i++) {
        frit_ints own = site->operands.at[i]->type.shape;
        places[i] = given && own.count < shape.count ? frit_dims_of(frit_as_ints(site, given, "broadcast_dimensions"))
                                                     : frit_dims_range(shape.count - own.count, own.count);
        for (int d = 0; d < own.count && d < places[i].count; d++)
            if (own.at[d] != 1 && places[i].at[d] >= 0 && places[i].at[d] < shape.count)
                shape.at[places[i].at[d]] = own.at[d];
    }
    for (int i = 0; i < site->operands.count; i++)
        if (!frit_ints_equal(site->operands.at[i]->type.shape, FRIT_VIEW(shape)))
            site->operands.at[i] =
                frit_build_broadcast(site->b, site->operands.at[i], FRIT_VIEW(shape), FRIT_VIEW(places[i]));
}

static void translate_broadcasting(frit_site *site) {
    broadcast_operands(site);
    frit_translate_plain(site);
}

enum { ACOS, ACOSH, ASIN, ASINH, ATAN, ATANH, COSH, SINH, EXP2, LOG2, BESSEL_I1E, DIGAMMA, ERF_INV, ERFC, LGAMMA };

static const struct {
    frit_formula *of_real, *of_complex;
} functions[] = {
    [ACOS] = {frit_real_acos, frit_complex_acos}, [ACOSH] = {frit_real_acosh, frit_complex_acosh},
    [ASIN] = {frit_real_asin, frit_complex_asin}, [ASINH] = {frit_real_asinh, frit_complex_asinh},
    [ATAN] = {frit_real_atan, frit_complex_atan}, [ATANH] = {frit_real_atanh, frit_complex_atanh},
    [COSH] = {frit_real_cosh, frit_complex_cosh}, [SINH] = {frit_real_sinh, frit_complex_sinh},
    [BESSEL_I1E] = {frit_real_bessel_i1e, NULL},  [DIGAMMA] = {frit_real_digamma, NULL},
    [ERF_INV] = {frit_real_erf_inv, NULL},        [ERFC] = {frit_real_erfc, NULL},
    [LGAMMA] = {frit_real_lgamma, NULL},          [EXP2] = {frit_real_exp2, frit_complex_exp2},
    [LOG2] = {frit_real_log2, frit_complex_log2},
};

static void translate_function(frit_site *site) {
    frit_formula *of_real = functions[site->variant].of_real, *of_complex = functions[site->variant].of_complex;
    frit_expr x = operand(site, 0, of_complex ? FRIT_KIND_INEXACT : FRIT_KIND_FLOAT);
    frit_dtype dtype = x.node->type.dtype;
    if (site->variant == ERF_INV && dtype != FRIT_F64)
        of_real = frit_narrow_erf_inv;
    bool is_complex = of_complex && frit_dtype_is(dtype, FRIT_KIND_COMPLEX);
    frit_expr value = is_complex ? of_complex(converted(x, FRIT_C128)) : of_real(converted(x, FRIT_F64));
    frit_yield(site, converted(value, dtype).node);
}

enum { POLYGAMMA, ZETA };

static void translate_binary_function(frit_site *site) {
    broadcast_operands(site);
    frit_expr x = operand(site, 0, FRIT_KIND_FLOAT), y = converted(operand(site, 1, FRIT_KIND_FLOAT), FRIT_F64);
    frit_expr value = (site->variant == ZETA ? frit_real_zeta : frit_real_polygamma)(converted(x, FRIT_F64), y);
    frit_yield(site, converted(value, x.node->type.dtype).node);
}

/* A float's signed distance from zero, in units in the last place. It is an integer, and so is never flushed to
 * zero. */
static frit_expr rank_of(frit_expr bits, uint64_t sign) {
    frit_expr size = converted(combine(FRIT_OP_AND, bits, bit_pattern(bits, sign - 1)), FRIT_I64);
    return where(compare(bits, FRIT_GE, bit_pattern(bits, sign)), apply(FRIT_OP_NEGATE, size), size);
}

static void translate_next_after(frit_site *site) {
    broadcast_operands(site);
    frit_expr x = operand(site, 0, FRIT_KIND_FLOAT), y = operand(site, 1, FRIT_KIND_FLOAT);
    const frit_dtype_info *info = &frit_dtypes[x.node->type.dtype];
    frit_dtype word = frit_integer_dtype(FRIT_KIND_UNSIGNED, info->bits);
    if (word == FRIT_DTYPE_COUNT || info->specials == FRIT_SPECIALS_POWERS_OF_TWO)
        frit_unsupported(site, "Frit does not support this op on %s", info->name);
    uint64_t sign = UINT64_C(1) << (info->bits - 1);
    frit_expr from = rank_of(reinterpreted(x, word), sign), to = rank_of(reinterpreted(y, word), sign);
    frit_expr next = where(compare(from, FRIT_LT, to), offset(from, 1), offset(from, -1));
    frit_expr bits = converted(apply(FRIT_OP_ABS, next), word), is_negative = is(next, FRIT_LT, 0);
    if (info->specials != FRIT_SPECIALS_NAN_NEGATIVE_ZERO)
        is_negative = either(is_negative, is(from, FRIT_LT, 0));
    bits = where(is_negative, combine(FRIT_OP_OR, bits, bit_pattern(bits, sign)), bits);
    frit_expr stays = either(compare(from, FRIT_EQ, to), compare(y, FRIT_NE, y));
    frit_yield(site, where(compare(x, FRIT_NE, x), x, where(stays, y, reinterpreted(bits, x.node->type.dtype))).node);
}

static void translate_square(frit_site *site) {
    frit_expr z = operand(site, 0, FRIT_KIND_ARRAY);
    if (!frit_dtype_is(z.node->type.dtype, FRIT_KIND_COMPLEX)) {
        frit_yield(site, product_of(z, z).node);
        return;
    }
    frit_expr x = apply(FRIT_OP_REAL, z), y = apply(FRIT_OP_IMAG, z);
    /* On a diagonal one factor is zero, and the other may have overflowed. */
    frit_expr cancels = is(difference_of(apply(FRIT_OP_ABS, x), apply(FRIT_OP_ABS, y)), FRIT_EQ, 0);
    frit_expr real = unless(cancels, 0, product_of(difference_of(x, y), sum_of(x, y)));
    /* The smaller factor is doubled, so that nothing overflows or underflows before the result does. */
    frit_expr is_flat = compare(apply(FRIT_OP_ABS, y), FRIT_LT, apply(FRIT_OP_ABS, x));
    frit_expr imaginary = product_of(where(is_flat, x, y), scale(where(is_flat, y, x), 2));
    frit_yield(site, combine(FRIT_OP_COMPLEX, real, imaginary).node);
}

static void translate_conjugate(frit_site *site) {
    frit_expr z = operand(site, 0, FRIT_KIND_NUMBER);
    if (frit_dtype_is(z.node->type.dtype, FRIT_KIND_COMPLEX))
        z = combine(FRIT_OP_COMPLEX, apply(FRIT_OP_REAL, z), apply(FRIT_OP_NEGATE, apply(FRIT_OP_IMAG, z)));
    frit_yield(site, z.node);
}

/* The variant is the sign of the infinity, or 0 for either. */
static void translate_is_infinite(frit_site *site) {
    frit_expr x = operand(site, 0, FRIT_KIND_FLOAT);
    x = converted(x, x.node->type.dtype == FRIT_F64 ? FRIT_F64 : FRIT_F32);
    frit_yield(site,
               is(site->variant ? x : apply(FRIT_OP_ABS, x), FRIT_EQ, site->variant < 0 ? -INFINITY : INFINITY).node);
}

static frit_expr shifted_down(frit_expr x, int bits) {
    bool is_signed = frit_dtype_is(x.node->type.dtype, FRIT_KIND_SIGNED);
    return combine(is_signed ? FRIT_OP_SHIFT_RIGHT_SIGNED : FRIT_OP_SHIFT_RIGHT_LOGICAL, x, literal(x, bits));
}

static frit_expr low_half(frit_expr x) {
    return combine(FRIT_OP_AND, x, bit_pattern(x, UINT32_MAX));
}

/* The high half of a product: in a type twice as wide if there is one, and otherwise from products of halves. */
static void translate_multiply_high(frit_site *site) {
    frit_expr x = operand(site, 0, FRIT_KIND_INTEGER), y = operand(site, 1, FRIT_KIND_INTEGER);
    frit_dtype dtype = x.node->type.dtype;
    int bits = frit_dtypes[dtype].bits;
    frit_dtype wide = frit_integer_dtype(frit_dtypes[dtype].kind, 2 * bits);
    if (wide != FRIT_DTYPE_COUNT) {
        frit_yield(site, converted(shifted_down(product_of(converted(x, wide), converted(y, wide)), bits), dtype).node);
        return;
    }
    frit_expr x_high = shifted_down(x, 32), y_high = shifted_down(y, 32);
    frit_expr carry = combine(FRIT_OP_SHIFT_RIGHT_LOGICAL, product_of(low_half(x), low_half(y)), literal(x, 32));
    frit_expr first = sum_of(product_of(x_high, low_half(y)), carry);
    frit_expr second = sum_of(product_of(low_half(x), y_high), low_half(first));
    frit_yield(site,
               sum_of(product_of(x_high, y_high), sum_of(shifted_down(first, 32), shifted_down(second, 32))).node);
}

static void translate_constant_like(frit_site *site) {
    const frit_mlir_attr *value = frit_needed_attr(site, "value");
    if (value->kind != FRIT_MLIR_NUMBER)
        frit_unsupported(site, "the attribute value should be an integer or a real number");
    frit_yield(site,
               frit_build_bits(site->b, (frit_type){value->dtype, site->operands.at[0]->type.shape}, value->bits));
}

const frit_translation frit_chlo_translations[] = {
    {"stablehlo.exp2", translate_function, 1, EXP2},
    {"stablehlo.log2", translate_function, 1, LOG2},
    {"chlo.acos", translate_function, 1, ACOS},
    {"chlo.acosh", translate_function, 1, ACOSH},
    {"chlo.asin", translate_function, 1, ASIN},
    {"chlo.asinh", translate_function, 1, ASINH},
    {"chlo.atan", translate_function, 1, ATAN},
    {"chlo.atanh", translate_function, 1, ATANH},
    {"chlo.cosh", translate_function, 1, COSH},
    {"chlo.sinh", translate_function, 1, SINH},
    {"chlo.bessel_i1e", translate_function, 1, BESSEL_I1E},
    {"chlo.digamma", translate_function, 1, DIGAMMA},
    {"chlo.erf_inv", translate_function, 1, ERF_INV},
    {"chlo.erfc", translate_function, 1, ERFC},
    {"chlo.lgamma", translate_function, 1, LGAMMA},
    {"chlo.polygamma", translate_binary_function, 2, POLYGAMMA},
    {"chlo.zeta", translate_binary_function, 2, ZETA},
    {"chlo.next_after", translate_next_after, 2, 0},
    {"chlo.broadcast_polygamma", translate_binary_function, 2, POLYGAMMA},
    {"chlo.broadcast_zeta", translate_binary_function, 2, ZETA},
    {"chlo.broadcast_next_after", translate_next_after, 2, 0},
    {"chlo.square", translate_square, 1, 0},
    {"chlo.conj", translate_conjugate, 1, 0},
    {"chlo.is_inf", translate_is_infinite, 1, 0},
    {"chlo.is_pos_inf", translate_is_infinite, 1, 1},
    {"chlo.is_neg_inf", translate_is_infinite, 1, -1},
    {"chlo.mulhi", translate_multiply_high, 2, 0},
    {"chlo.constant_like", translate_constant_like, 1, 0},
    {"chlo.constant", frit_translate_plain, 0, FRIT_OP_CONSTANT},
    {"chlo.tan", frit_translate_plain, 1, FRIT_OP_TAN},
    {"chlo.broadcast_add", translate_broadcasting, 2, FRIT_OP_ADD},
    {"chlo.broadcast_and", translate_broadcasting, 2, FRIT_OP_AND},
    {"chlo.broadcast_atan2", translate_broadcasting, 2, FRIT_OP_ATAN2},
    {"chlo.broadcast_compare", translate_broadcasting, 2, FRIT_OP_COMPARE},
    {"chlo.broadcast_complex", translate_broadcasting, 2, FRIT_OP_COMPLEX},
    {"chlo.broadcast_divide", translate_broadcasting, 2, FRIT_OP_DIVIDE},
    {"chlo.broadcast_maximum", translate_broadcasting, 2, FRIT_OP_MAXIMUM},
    {"chlo.broadcast_minimum", translate_broadcasting, 2, FRIT_OP_MINIMUM},
    {"chlo.broadcast_multiply", translate_broadcasting, 2, FRIT_OP_MULTIPLY},
    {"chlo.broadcast_or", translate_broadcasting, 2, FRIT_OP_OR},
    {"chlo.broadcast_power", translate_broadcasting, 2, FRIT_OP_POWER},
    {"chlo.broadcast_remainder", translate_broadcasting, 2, FRIT_OP_REMAINDER},
    {"chlo.broadcast_select", translate_broadcasting, 3, FRIT_OP_SELECT},
    {"chlo.broadcast_shift_left", translate_broadcasting, 2, FRIT_OP_SHIFT_LEFT},
    {"chlo.broadcast_shift_right_arithmetic", translate_broadcasting, 2, FRIT_OP_SHIFT_RIGHT_SIGNED},
    {"chlo.broadcast_shift_right_logical", translate_broadcasting, 2, FRIT_OP_SHIFT_RIGHT_LOGICAL},
    {"chlo.broadcast_subtract", translate_broadcasting, 2, FRIT_OP_SUBTRACT},
    {"chlo.broadcast_xor", translate_broadcasting, 2, FRIT_OP_XOR},
    {0},
};
