/* Split-K: a long sum into a small C is cut into splits, so that threads can share it. The first split sums into C, and
 * each other into a *partial sum* of C's size. These are then added to C in order. The count of splits follows from the
 * shapes alone, so the result does not depend on the threads. */
#ifndef FRIT_LIBRARY_DENSE_SPLIT_K_H
#define FRIT_LIBRARY_DENSE_SPLIT_K_H

#include "library/dense/kernels.h"
#include "runtime/threads.h"

enum { FRIT_MOST_K_SPLITS = 64 };

typedef struct frit_split_k {
    const frit_dense_kernels *kernels;
    char *c, *partials;
    int64_t bytes, count; /* Of C, and of the splits. */
} frit_split_k;

/* How many splits to make, if the sum is long enough for `most`. A C of 0 bytes gets one. */
int64_t frit_count_k_splits(int64_t most, int64_t bytes, double operand_bytes);
int64_t frit_partial_sums_bytes(int64_t count, int64_t bytes);
/* Where a split puts its sums. */
char *frit_partial_sum(const frit_split_k *split, int64_t index);
void frit_add_partial_sums(const frit_split_k *split, frit_threads *threads);

#endif
