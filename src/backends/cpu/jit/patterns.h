/* Patterns for which every architecture has a cheaper instruction: immediates, addressing modes, rotations, and
 * division by a constant. */
#ifndef FRIT_BACKENDS_CPU_JIT_PATTERNS_H
#define FRIT_BACKENDS_CPU_JIT_PATTERNS_H

#include "backends/cpu/jit/select.h"

/* base + index * scale + displacement. The index may be absent. */
typedef struct frit_address {
    frit_register base, index;
    int scale;
    uint64_t displacement; /* Wraps, as addresses do. */
} frit_address;

static inline bool frit_fits_int32(int64_t value) {
    return value >= INT32_MIN && value <= INT32_MAX;
}

static inline frit_address frit_offset_address(frit_address address, int64_t count, int64_t stride) {
    address.displacement += (uint64_t)count * (uint64_t)stride;
    return address;
}

/* Each writes the constant, if it is one. A small one fits 32 bits. */
bool frit_is_constant(const frit_selector *s, frit_value value, int64_t *bits);
bool frit_is_small_constant(const frit_selector *s, frit_register r, int32_t *small);

/* If the value is another times 2, 4 or 8, returns that factor; and otherwise 1. */
int frit_scale_of(const frit_selector *s, frit_value value);
/* `b` may be absent. */
frit_address frit_match_sum(const frit_selector *s, frit_value a, frit_value b, uint64_t displacement);
frit_address frit_match_address(const frit_selector *s, const frit_instruction *access);

/* If the OR rotates a value to the left, by less than its width, returns that value and writes the count; else 0. */
frit_value frit_rotated_value(const frit_selector *s, const frit_instruction *in, int *count);

/* Division by a constant. The quotient is the high 64 bits of the unsigned product of the dividend and `factor`,
 * shifted right. If `factor` is 0, it is the dividend itself, shifted right. */
typedef struct frit_reciprocal {
    int64_t factor;
    int shift;
} frit_reciprocal;

frit_reciprocal frit_reciprocal_of(int64_t divisor);
/* If the vector only repeats an INDEX, returns that one's register; otherwise 0. */
frit_register frit_index_behind(const frit_selector *s, frit_value vector);

#endif
