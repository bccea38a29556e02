/* The elements of cuBLAS's and cuDNN's stand-ins, and the arithmetic of their sums. */
#ifndef FRIT_TESTS_GPU_EMULATOR_ELEMENTS_H
#define FRIT_TESTS_GPU_EMULATOR_ELEMENTS_H

#include "emulator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum element { NO_ELEMENT, I8, I32, F16, BF16, F32, F64 } element;

/* arithmetic.c */
float emulated_from_half(unsigned short bits);
unsigned short emulated_to_half(float x);

typedef union single {
    float value;
    uint32_t bits;
} single;

static inline size_t size_of(element type) {
    return (const size_t[]){0, 1, 4, 2, 2, 4, 8}[type];
}

static inline double load_element(element type, const void *data, int64_t at) {
    switch (type) {
    case I8: return ((const int8_t *)data)[at];
    case I32: return ((const int32_t *)data)[at];
    case F16: return emulated_from_half(((const uint16_t *)data)[at]);
    case BF16: return (single){.bits = (uint32_t)((const uint16_t *)data)[at] << 16}.value;
    case F32: return ((const float *)data)[at];
    default: return ((const double *)data)[at];
    }
}

/* To the nearest even f32 whose last bits are zeros. */
static inline single drop_bits(double x, int count) {
    single s = {(float)x};
    uint32_t unit = 1U << count;
    s.bits = (isnan(x) ? 0x7FFFFFFF : s.bits + unit / 2 - !(s.bits & unit)) & -unit;
    return s;
}

/* Integers saturate. */
static inline void store_element(element type, void *data, int64_t at, double x) {
    switch (type) {
    case I32: ((int32_t *)data)[at] = (int32_t)fmin(fmax(x, INT32_MIN), INT32_MAX); break;
    case F16: ((uint16_t *)data)[at] = emulated_to_half((float)x); break;
    case BF16: ((uint16_t *)data)[at] = (uint16_t)(drop_bits(x, 16).bits >> 16); break;
    case F32: ((float *)data)[at] = (float)x; break;
    default: ((double *)data)[at] = x;
    }
}

static inline double rounded_to(element type, double x) {
    union {
        uint16_t half;
        int32_t integer;
        float f32;
        double f64;
    } cell = {0};
    store_element(type, &cell, 0, x);
    return load_element(type, &cell, 0);
}

/* Whether a library that is allowed to use TF32 does so. */
static inline bool has_tf32(void) {
    const char *override = getenv("NVIDIA_TF32_OVERRIDE");
    return emulated_capability() >= 80 && !(override && strcmp(override, "0") == 0);
}

/* The type that sums are really kept in. */
static inline element sums_in(element asked, element operands) {
    return size_of(operands) == 2 && getenv("EMULATED_SHORT_SUMS") ? operands : asked;
}

/* TF32 keeps 10 bits of an f32's fraction. */
static inline double multiply_add(element sums, bool uses_tf32, double a, double b, double sum) {
    if (uses_tf32)
        a = drop_bits(a, 13).value, b = drop_bits(b, 13).value;
    return sums == F32 ? fmaf((float)a, (float)b, (float)sum) : rounded_to(sums, fma(a, b, sum));
}

#endif
