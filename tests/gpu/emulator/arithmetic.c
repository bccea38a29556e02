/* The arithmetic that built_ins.cuh declares, and the traps for undefined behaviour. */
#include "kernel.h"

#include <math.h>
#include <string.h>

enum { HALF_SIGN = 0x8000, HALF_INFINITY = 0x7C00, HALF_NAN = 0x7FFF, HALF_FRACTION_BITS = 10 };

/* A card has one NaN for the results of f32. */
static float canonical(float x) {
    if (isnan(x))
        memcpy(&x, &(uint32_t){0x7FFFFFFF}, sizeof x);
    return x;
}

#define OF_F32(name)                  \
    float emulated_##name(float x) {  \
        return canonical(name##f(x)); \
    }

OF_F32(sqrt)
OF_F32(rint)
OF_F32(floor)
OF_F32(ceil)
OF_F32(trunc)

float emulated_fma(float a, float b, float c) {
    return canonical(fmaf(a, b, c));
}

float emulated_from_half(unsigned short bits) {
    int exponent = (bits & HALF_INFINITY) >> HALF_FRACTION_BITS, fraction = bits % (1 << HALF_FRACTION_BITS);
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent     ? ldexpf((float)(fraction + (1 << HALF_FRACTION_BITS)), exponent - 25)
                                : ldexpf((float)fraction, -24);
    return canonical(bits & HALF_SIGN ? -size : size);
}

/* A fraction that rounds up to the next power of two carries into the exponent. */
unsigned short emulated_to_half(float x) {
    if (isnan(x))
        return HALF_NAN;
    float size = fminf(fabsf(x), 0x1p16F);
    int exponent = ilogbf(fmaxf(size, 0x1p-14F));
    int bits = ((exponent + 14) << HALF_FRACTION_BITS) + (int)rintf(ldexpf(size, HALF_FRACTION_BITS - exponent));
    return (unsigned short)(bits | (signbit(x) ? HALF_SIGN : 0));
}

/* What -fsanitize=undefined passes to each handler starts with this. */
typedef struct source_location {
    const char *file;
    unsigned line;
} source_location;

#define HANDLER(name, deed)                                                           \
    void emulated_##name(const source_location *at) __asm__("__ubsan_handle_" #name); \
    void emulated_##name(const source_location *at) {                                 \
        trap(LAUNCH_FAILED, "%s at line %u, which is undefined", deed, at->line);     \
    }

HANDLER(add_overflow, "overflows a signed sum")
HANDLER(sub_overflow, "overflows a signed difference")
HANDLER(mul_overflow, "overflows a signed product")
HANDLER(negate_overflow, "overflows a negation")
HANDLER(divrem_overflow, "divides by 0, or overflows a quotient")
HANDLER(shift_out_of_bounds, "shifts too far")
HANDLER(float_cast_overflow, "converts a float that the integer cannot hold")
HANDLER(out_of_bounds, "indexes past an array")
