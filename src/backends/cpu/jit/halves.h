/* Finds the vectors of which only the lower half of the lanes need be computed. */
#ifndef FRIT_BACKENDS_CPU_JIT_HALVES_H
#define FRIT_BACKENDS_CPU_JIT_HALVES_H

#include "kernel/kernel.h"

enum frit_upper_half {
    FRIT_UPPER_NEEDED = 1 << 0,   /* It reaches an effect. */
    FRIT_UPPER_DISTINCT = 1 << 1, /* It may differ from the lower, whatever is put in the unspecified lanes. */
};

/* Returns those bits for each value. */
const uint8_t *frit_find_upper_halves(frit_arena *arena, const frit_kernel *kernel);

#endif
