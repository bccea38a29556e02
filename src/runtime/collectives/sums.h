#ifndef FRIT_RUNTIME_COLLECTIVES_SUMS_H
#define FRIT_RUNTIME_COLLECTIVES_SUMS_H

#include "ir/types.h"
#include "runtime/threads.h"

/* Adds the terms from first to last, and writes the sum to each target. A target may be one of the terms. */
typedef struct frit_sum {
    frit_dtype dtype; /* Of 32 bits or more. */
    int64_t bytes;
    void *const *terms, *const *targets;
    int term_count, target_count;
} frit_sum;

void frit_add_arrays(frit_threads *threads, frit_sum sum);

#endif
