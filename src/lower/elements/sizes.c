#include "lower/elements/sizes.h"

#include "lower/elements/elements.h"
#include "ops/scalar.h"

#include <math.h>

typedef enum column { I32, U32, I64, U64, F32, F64, C64, C128, COLUMNS } column;

/* For operands that are no constants. A narrower type adds its wrapping or rounding to the figure for I32 or F32. */
/* clang-format off */
static const short sizes[FRIT_OP_COUNT][COLUMNS] = {
    /*                               I32 U32 I64 U64  F32  F64  C64 C128 */
    [FRIT_OP_ABS]                 = {  2,  0,  2,  0,   1,   1,  13,  23},
    [FRIT_OP_NEGATE]              = {  1,  1,  1,  1,   1,   1,   2,   2},
    [FRIT_OP_SIGN]                = {  2,  2,  2,  2,   5,   5,  25,  32},
    [FRIT_OP_NOT]                 = {  1,  1,  1,  1},
    [FRIT_OP_POPCNT]              = { 15, 15, 17, 17},
    [FRIT_OP_COUNT_LEADING_ZEROS] = {  7,  7, 15, 15},
    [FRIT_OP_CEIL]                = {  0,  0,  0,  0,   4,   4},
    [FRIT_OP_FLOOR]               = {  0,  0,  0,  0,   5,   5},
    [FRIT_OP_ROUND_NEAREST_AFZ]   = {  0,  0,  0,  0,   4,   4},
    [FRIT_OP_ROUND_NEAREST_EVEN]  = {  0,  0,  0,  0,   1,   1},
    [FRIT_OP_IS_FINITE]           = {  0,  0,  0,  0,   2,   2},
    [FRIT_OP_SQRT]                = {  0,  0,  0,  0,   1,   1,  30,  39},
    [FRIT_OP_RSQRT]               = {  0,  0,  0,  0,   2,   2, 146, 155},
    [FRIT_OP_CBRT]                = {  0,  0,  0,  0,  27,  37, 313, 359},
    [FRIT_OP_EXP]                 = {  0,  0,  0,  0,  16,  21, 250, 246},
    [FRIT_OP_EXPM1]               = {  0,  0,  0,  0,  22,  27, 287, 283},
    [FRIT_OP_LOG]                 = {  0,  0,  0,  0,  20,  27, 155, 169},
    [FRIT_OP_LOG1P]               = {  0,  0,  0,  0,  27,  34, 175, 171},
    [FRIT_OP_LOGISTIC]            = {  0,  0,  0,  0,  19,  28, 369, 365},
    [FRIT_OP_SIN]                 = {  0,  0,  0,  0, 122, 197, 299, 295},
    [FRIT_OP_COS]                 = {  0,  0,  0,  0, 122, 197, 300, 296},
    [FRIT_OP_TAN]                 = {  0,  0,  0,  0, 154, 229, 301, 297},
    [FRIT_OP_TANH]                = {  0,  0,  0,  0,  28,  39, 301, 297},
    [FRIT_OP_ERF]                 = {  0,  0,  0,  0,  33,  54},
    [FRIT_OP_REDUCE_PRECISION]    = {  0,  0,  0,  0,  10,  14},
    [FRIT_OP_ADD]                 = {  1,  1,  1,  1,   1,   1,   2,   2},
    [FRIT_OP_SUBTRACT]            = {  1,  1,  1,  1,   1,   1,   2,   2},
    [FRIT_OP_MULTIPLY]            = {  1,  1,  1,  1,   1,   1,   6,   6},
    [FRIT_OP_SUMMED_PRODUCT]      = {  0,  0,  0,  0,   1,   1},
    [FRIT_OP_THIN_PRODUCT]        = {  1,  1,  1,  1,   1,   1,   6,   6},
    [FRIT_OP_DIVIDE]              = {  6, 12, 54, 45,   1,   1,  75, 116},
    [FRIT_OP_REMAINDER]           = {  6, 12, 54, 45,  23,  23},
    [FRIT_OP_POWER]               = { 16,  8, 16,  8, 116, 127, 572, 586},
    [FRIT_OP_ATAN2]               = {  0,  0,  0,  0,  36,  47, 341, 335},
    [FRIT_OP_MAXIMUM]             = {  1,  4,  1,  4,   5,   5,  14,  14},
    [FRIT_OP_MINIMUM]             = {  1,  4,  1,  4,   3,   3,  14,  14},
    [FRIT_OP_AND]                 = {  1,  1,  1,  1},
    [FRIT_OP_OR]                  = {  1,  1,  1,  1},
    [FRIT_OP_XOR]                 = {  1,  1,  1,  1},
    [FRIT_OP_SHIFT_LEFT]          = {  1,  1,  1,  1},
    [FRIT_OP_SHIFT_RIGHT_SIGNED]  = {  1,  1,  1,  1},
    [FRIT_OP_SHIFT_RIGHT_LOGICAL] = {  1,  1,  1,  1},
    [FRIT_OP_FMA]                 = {  0,  0,  0,  0,   1,   1},
    [FRIT_OP_MULTIPLY_ADD]        = {  0,  0,  0,  0,   1,   1},
};

/* From the type of a row to that of a column. */
static const unsigned char conversion_sizes[C64][C64] = {
    [I32] = {0, 0,  1,  1,  1, 1},
    [U32] = {0, 0,  2,  2,  5, 3},
    [I64] = {1, 1,  0,  0, 16, 7},
    [U64] = {1, 1,  0,  0, 14, 6},
    [F32] = {6, 7, 16, 14,  0, 1},
    [F64] = {7, 7, 14, 12,  1, 0},
};
/* clang-format on */

static column column_of(frit_dtype dtype) {
    switch (dtype) {
    case FRIT_U32: return U32;
    case FRIT_I64: return I64;
    case FRIT_U64: return U64;
    case FRIT_F64: return F64;
    case FRIT_C64: return C64;
    case FRIT_C128: return C128;
    default: return frit_dtype_is(dtype, FRIT_KIND_FLOAT) ? F32 : I32;
    }
}

static int parts_of(frit_dtype dtype) {
    return frit_dtype_is(dtype, FRIT_KIND_COMPLEX) ? 2 : 1;
}

/* Of bringing a result of 32 bits back into a narrower type. */
static int narrowing_size(frit_dtype dtype) {
    if (frit_dtypes[dtype].bits >= 32)
        return 0;
    switch (frit_dtypes[dtype].kind) {
    case FRIT_KIND_SIGNED: return 2;
    case FRIT_KIND_UNSIGNED: return 1;
    case FRIT_KIND_FLOAT: return dtype == FRIT_F16 ? 2 : dtype == FRIT_BF16 ? 8 : 11;
    default: return 0;
    }
}

/* Of a load or a store of a narrow float. */
static int recoding_size(frit_dtype dtype) {
    return frit_dtypes[dtype].bits == 16 ? 1 : 12;
}

int frit_decode_size(frit_dtype dtype) {
    if (frit_is_narrow_float(dtype))
        return recoding_size(dtype);
    return frit_dtype_is(dtype, FRIT_KIND_SIGNED) ? narrowing_size(dtype) : frit_dtypes[dtype].bits < 8;
}

int frit_encode_size(frit_dtype dtype) {
    return frit_is_narrow_float(dtype) ? recoding_size(dtype) : frit_dtypes[dtype].bits < 8;
}

int frit_select_size(frit_dtype dtype) {
    return parts_of(dtype);
}

int frit_opaque_size(frit_dtype dtype) {
    return frit_dtype_is(dtype, FRIT_KIND_FLOAT | FRIT_KIND_COMPLEX) ? parts_of(dtype) : 0;
}

int frit_convert_size(frit_dtype from, frit_dtype to) {
    int parts = (int)frit_min(parts_of(from), parts_of(to));
    from = frit_real_dtype(from);
    to = frit_real_dtype(to);
    if (from == to)
        return 0;
    if (from == FRIT_BOOL)
        return frit_dtypes[to].bits == 64 ? 2 : 1;
    if (to == FRIT_BOOL)
        return frit_dtype_is(from, FRIT_KIND_FLOAT) ? 1 : 2;
    bool from_float = frit_dtype_is(from, FRIT_KIND_FLOAT), to_float = frit_dtype_is(to, FRIT_KIND_FLOAT);
    if (from_float && !to_float && frit_dtypes[to].bits < 32)
        return frit_dtype_is(to, FRIT_KIND_SIGNED) ? 5 : 3;
    if (frit_half_holds(to, from))
        return !from_float;
    /* What an F32 cannot hold is rounded through an F64. */
    bool is_rounded_wide = frit_is_narrow_float(to) && from != FRIT_F32 && frit_dtypes[from].bits >= 32;
    column source = column_of(from), target = column_of(to);
    FRIT_ASSERT(source < C64 && target < C64);
    return parts * conversion_sizes[source][target] + (is_rounded_wide ? 13 : narrowing_size(to));
}

static int compare_size(frit_dtype dtype, frit_compare_attrs how) {
    if (frit_dtype_is(dtype, FRIT_KIND_COMPLEX))
        return 3;
    if (frit_dtype_is(dtype, FRIT_KIND_FLOAT) && !how.total_order)
        return 1;
    int64_t direction = how.comparison_direction;
    bool negates = direction == FRIT_NE || direction == FRIT_LE || direction == FRIT_GE;
    bool flips_signs = (dtype == FRIT_U32 || dtype == FRIT_U64) && direction != FRIT_EQ && direction != FRIT_NE;
    return 1 + negates + 2 * flips_signs + (frit_dtype_is(dtype, FRIT_KIND_FLOAT) ? 6 : 0);
}

/* A constant bound spares a float's maximum or minimum the work for NaN and for the signs of zeros. */
static int extremum_size(frit_op op, frit_dtype dtype, const void *bound) {
    if (!bound || !frit_dtype_is(dtype, FRIT_KIND_FLOAT))
        return sizes[op][column_of(dtype)];
    return op == FRIT_OP_MAXIMUM && frit_load_number(dtype, bound) == 0 ? 2 : 1;
}

static bool is_power_of_two(double number) {
    int exponent;
    return frexp(fabs(number), &exponent) == 0.5;
}

/* An integer's division by a constant is a multiplication, or a shift. */
static int constant_division_size(frit_op op, frit_dtype dtype, double divisor) {
    bool shifts = is_power_of_two(divisor), is_signed = frit_dtype_is(dtype, FRIT_KIND_SIGNED);
    if (shifts && !is_signed)
        return 1;
    int size = shifts ? 1 : frit_dtypes[dtype].bits == 64 ? 14 : 5;
    return size + (is_signed ? 5 : 3) + (op == FRIT_OP_REMAINDER ? 2 : 0);
}

/* A small power that is a multiple of 1/2 is multiplied out. Returns -1 for any other. */
static int constant_power_size(frit_dtype dtype, double exponent) {
    double most = dtype == FRIT_F64 ? 3 : 64;
    if (!(fabs(exponent) <= most) || 2 * exponent != trunc(2 * exponent))
        return -1;
    if (exponent == -1.5)
        return 12;
    unsigned whole = (unsigned)fabs(exponent);
    int products = whole ? 31 - __builtin_clz(whole) + __builtin_popcount(whole) - 1 : 0;
    int root = exponent == trunc(exponent) ? 0 : 4 + (whole > 0);
    bool widens = frit_dtype_is(dtype, FRIT_KIND_FLOAT) && fabs(exponent) > 2 && exponent != 3;
    return products + root + (exponent < 0) + 2 * widens;
}

/* Of an op whose second operand is this constant; or -1, if that makes no difference. */
static int size_with_constant(frit_op op, frit_dtype dtype, double second) {
    if (frit_dtype_is(dtype, FRIT_KIND_COMPLEX))
        return -1;
    if (op == FRIT_OP_POWER)
        return constant_power_size(dtype, second);
    if (frit_dtype_is(dtype, FRIT_KIND_FLOAT))
        return op == FRIT_OP_REMAINDER && is_power_of_two(second) ? 7 : -1;
    return op == FRIT_OP_DIVIDE || op == FRIT_OP_REMAINDER ? constant_division_size(op, dtype, second) : -1;
}

/* Of an op whose result may leave a narrow type. */
static int arithmetic_size(frit_op op, frit_dtype dtype, const void *second) {
    int size = second ? size_with_constant(op, dtype, frit_load_number(dtype, second)) : -1;
    if (size < 0)
        size = sizes[op][op == FRIT_OP_POWER && frit_dtype_is(dtype, FRIT_KIND_UNSIGNED) ? U32 : column_of(dtype)];
    /* One instruction's result is quicker to round to bf16 than a function's. */
    return size + (dtype == FRIT_BF16 && size <= 5 && op != FRIT_OP_RSQRT ? 6 : narrowing_size(dtype));
}

int frit_elementwise_size(const frit_node *node, const void *const *constants) {
    frit_dtype dtype = node->operands[0]->type.dtype, to = node->type.dtype;
    switch (node->op) {
    case FRIT_OP_CONVERT: return frit_convert_size(dtype, to);
    case FRIT_OP_BITCAST: return frit_encode_size(dtype) + frit_decode_size(to);
    case FRIT_OP_SELECT: return frit_select_size(to);
    case FRIT_OP_COMPARE: return compare_size(dtype, *node->attrs.compare);
    case FRIT_OP_MAXIMUM:
    case FRIT_OP_MINIMUM: return extremum_size(node->op, dtype, constants[0] ? constants[0] : constants[1]);
    case FRIT_OP_CLAMP:
        return extremum_size(FRIT_OP_MAXIMUM, dtype, constants[0]) +
               extremum_size(FRIT_OP_MINIMUM, dtype, constants[2]);
    case FRIT_OP_FMA:
    case FRIT_OP_MULTIPLY_ADD: return frit_is_narrow_float(dtype) ? 18 : 1;
    /* These stay within any type. */
    case FRIT_OP_ABS:
    case FRIT_OP_NEGATE:
    case FRIT_OP_SIGN:
    case FRIT_OP_IS_FINITE:
    case FRIT_OP_REAL:
    case FRIT_OP_IMAG:
    case FRIT_OP_COMPLEX:
    case FRIT_OP_REDUCE_PRECISION:
    case FRIT_OP_AND:
    case FRIT_OP_OR:
    case FRIT_OP_XOR: return sizes[node->op][column_of(dtype)];
    default: return arithmetic_size(node->op, dtype, constants[1]);
    }
}
