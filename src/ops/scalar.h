/* Single elements in memory, of any type, as C numbers. The addresses need no alignment. */
#ifndef FRIT_OPS_SCALAR_H
#define FRIT_OPS_SCALAR_H

#include "ops/types.h"

/* Of a bool, integer or real float type: its bits, zero-extended. */
uint64_t frit_load_bits(frit_dtype dtype, const void *element);
/* Keeps as many low bits as the type has. */
void frit_store_bits(frit_dtype dtype, void *element, uint64_t bits);
/* Of a bool or integer type: its value, extended by its own signedness. */
int64_t frit_load_integer(frit_dtype dtype, const void *element);

/* Exact, for every real float type. */
double frit_decode_float(frit_dtype dtype, uint64_t bits);
/* Rounds to nearest, ties to even. Overflow gives infinity, or else NaN, or else the largest value. */
uint64_t frit_encode_float(frit_dtype dtype, double value);

/* Of any array type: its value, or its real part, rounded to a double. */
double frit_load_number(frit_dtype dtype, const void *element);
/* Stores the value as `stablehlo.convert` from f64 would. */
void frit_store_number(frit_dtype dtype, void *element, double value);
/* A slice's start, which may be of any integer type, clamped between 0 and `limit`. */
int64_t frit_clamp_start(frit_dtype dtype, const void *start, int64_t limit);

#endif
