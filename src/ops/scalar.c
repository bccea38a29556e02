#include "ops/scalar.h"

#include <math.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an element's low bytes come first");

static uint64_t low_bits(int count) {
    FRIT_ASSERT(count >= 0);
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

uint64_t frit_load_bits(frit_dtype dtype, const void *element) {
    uint64_t bits = 0;
    FRIT_ASSERT(frit_dtypes[dtype].bytes <= (int)sizeof bits);
    memcpy(&bits, element, (size_t)frit_dtypes[dtype].bytes);
    return dtype == FRIT_BOOL ? bits != 0 : bits & low_bits(frit_dtypes[dtype].bits);
}

void frit_store_bits(frit_dtype dtype, void *element, uint64_t bits) {
    FRIT_ASSERT(frit_dtypes[dtype].bytes <= (int)sizeof bits);
    bits &= low_bits(frit_dtypes[dtype].bits);
    memcpy(element, &bits, (size_t)frit_dtypes[dtype].bytes);
}

int64_t frit_load_integer(frit_dtype dtype, const void *element) {
    uint64_t bits = frit_load_bits(dtype, element);
    if (!frit_dtype_is(dtype, FRIT_KIND_SIGNED))
        return (int64_t)bits;
    uint64_t sign = UINT64_C(1) << (frit_dtypes[dtype].bits - 1);
    return (int64_t)((bits ^ sign) - sign);
}

/* Without their signs, the codes of a format's finite values run from 0 up to this one, in order of size. */
static uint64_t largest_finite_code(const frit_dtype_info *format) {
    uint64_t all_ones = low_bits(format->exponent_bits + format->mantissa_bits);
    switch (format->specials) {
    case FRIT_SPECIALS_IEEE: return all_ones - low_bits(format->mantissa_bits) - 1;
    case FRIT_SPECIALS_NAN_ALL_ONES:
    case FRIT_SPECIALS_POWERS_OF_TWO: return all_ones - 1;
    default: return all_ones;
    }
}

static double decode_magnitude(const frit_dtype_info *format, uint64_t code) {
    uint64_t largest = largest_finite_code(format), fraction = code & low_bits(format->mantissa_bits);
    if (code > largest)
        return format->specials == FRIT_SPECIALS_IEEE && code == largest + 1 ? INFINITY : NAN;
    int exponent = (int)(code >> format->mantissa_bits);
    if (exponent == 0 && format->specials != FRIT_SPECIALS_POWERS_OF_TWO)
        return ldexp((double)fraction, 1 - format->bias - format->mantissa_bits);
    uint64_t significand = fraction | UINT64_C(1) << format->mantissa_bits;
    return ldexp((double)significand, exponent - format->bias - format->mantissa_bits);
}

double frit_decode_float(frit_dtype dtype, uint64_t bits) {
    union {
        uint64_t bits;
        float f32;
        double f64;
    } native = {bits};
    if (dtype == FRIT_F64)
        return native.f64;
    if (dtype == FRIT_F32 && isnormal(native.f32))
        return native.f32;
    const frit_dtype_info *format = &frit_dtypes[dtype];
    int width = format->exponent_bits + format->mantissa_bits;
    bool negative = format->bits > width && (bits >> width & 1);
    uint64_t code = bits & low_bits(width);
    if (format->specials == FRIT_SPECIALS_NAN_NEGATIVE_ZERO && negative && code == 0)
        return NAN;
    return copysign(decode_magnitude(format, code), negative ? -1 : 1);
}

/* The code of the nearest value, as though the exponent had no upper limit. A carry out of the fraction lands in the
 * exponent, as it should. */
static uint64_t nearest_code(const frit_dtype_info *format, double magnitude) {
    if (magnitude == 0)
        return 0;
    int lowest = 1 - format->bias, exponent = (int)frit_max(ilogb(magnitude), lowest);
    uint64_t significand = (uint64_t)nearbyint(ldexp(magnitude, format->mantissa_bits - exponent));
    return ((uint64_t)(exponent - lowest) << format->mantissa_bits) + significand;
}

/* Code 0 stands for 2^-127, but rounds as a subnormal zero would: whatever is larger goes to 2^-126. */
static uint64_t encode_power_of_two(const frit_dtype_info *format, double value) {
    uint64_t nan = largest_finite_code(format) + 1;
    if (!(value > 0) || isinf(value))
        return nan;
    uint64_t code = nearest_code(format, value);
    return code < nan ? code : nan;
}

static uint64_t encode_nan(const frit_dtype_info *format, uint64_t sign) {
    uint64_t beyond = largest_finite_code(format) + 1;
    switch (format->specials) {
    case FRIT_SPECIALS_IEEE: return sign | beyond | UINT64_C(1) << (format->mantissa_bits - 1);
    case FRIT_SPECIALS_NAN_ALL_ONES: return sign | beyond;
    default: return beyond; /* In the place of -0. XLA gives that code for a type with no NaN too. */
    }
}

uint64_t frit_encode_float(frit_dtype dtype, double value) {
    union {
        uint64_t bits;
        uint32_t low;
        float f32;
        double f64;
    } native = {.f64 = value};
    if (dtype == FRIT_F64)
        return native.bits;
    if (dtype == FRIT_F32 && isnormal((float)value)) {
        native.f32 = (float)value;
        return native.low;
    }
    const frit_dtype_info *format = &frit_dtypes[dtype];
    if (format->specials == FRIT_SPECIALS_POWERS_OF_TWO)
        return encode_power_of_two(format, value);
    uint64_t sign = signbit(value) ? UINT64_C(1) << (format->bits - 1) : 0, largest = largest_finite_code(format);
    if (isnan(value))
        return encode_nan(format, sign);
    uint64_t code = isinf(value) ? UINT64_MAX : nearest_code(format, fabs(value));
    if (code <= largest)
        return code == 0 && format->specials == FRIT_SPECIALS_NAN_NEGATIVE_ZERO ? 0 : sign | code;
    switch (format->specials) {
    case FRIT_SPECIALS_IEEE: return sign | (largest + 1);
    case FRIT_SPECIALS_NONE: return sign | largest;
    default: return encode_nan(format, sign);
    }
}

double frit_load_number(frit_dtype dtype, const void *element) {
    if (frit_dtype_is(dtype, FRIT_KIND_SIGNED))
        return (double)frit_load_integer(dtype, element);
    if (frit_dtype_is(dtype, FRIT_KIND_BITS))
        return (double)frit_load_bits(dtype, element);
    frit_dtype real = frit_real_dtype(dtype);
    return frit_decode_float(real, frit_load_bits(real, element));
}

/* Rounds toward zero and saturates. NaN gives 0. */
static uint64_t to_integer(frit_dtype dtype, double value) {
    bool is_signed = frit_dtype_is(dtype, FRIT_KIND_SIGNED);
    int value_bits = frit_dtypes[dtype].bits - is_signed;
    double limit = ldexp(1, value_bits);
    if (value >= limit)
        return low_bits(value_bits);
    if (value > 0)
        return (uint64_t)value;
    if (!is_signed || isnan(value))
        return 0;
    return value <= -limit ? ~low_bits(value_bits) : (uint64_t)(int64_t)value;
}

void frit_store_number(frit_dtype dtype, void *element, double value) {
    frit_dtype real = frit_real_dtype(dtype);
    if (dtype == FRIT_BOOL)
        frit_store_bits(dtype, element, value != 0);
    else if (frit_dtype_is(dtype, FRIT_KIND_INTEGER))
        frit_store_bits(dtype, element, to_integer(dtype, value));
    else
        frit_store_bits(real, element, frit_encode_float(real, value));
    if (real != dtype)
        frit_store_bits(real, (char *)element + frit_dtypes[real].bytes, 0);
}

int64_t frit_clamp_start(frit_dtype dtype, const void *start, int64_t limit) {
    int64_t value = frit_load_integer(dtype, start);
    return value < 0 && dtype == FRIT_U64 ? limit : frit_min(frit_max(value, 0), limit);
}
