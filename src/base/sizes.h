/* Counts of bytes. */
#ifndef FRIT_BASE_SIZES_H
#define FRIT_BASE_SIZES_H

#include "base/arena.h"

/* Of counts that are not negative. It stops at 2^61, so that a few such sums can still be added. */
static inline int64_t frit_add_saturating(int64_t a, int64_t b) {
    return frit_min(a + b, INT64_C(1) << 61);
}

/* "12 bytes", "3.5 KiB", "256.0 MiB" */
const char *frit_size_name(frit_arena *arena, int64_t bytes);

#endif
