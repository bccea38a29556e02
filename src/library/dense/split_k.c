#include "library/dense/split_k.h"

#include <math.h>

enum {
    CACHED_BYTES = 2 << 20, /* Of partial sums. So few stay in the cache, and cost next to nothing. */
    MOST_BYTES = 32 << 20,
    /* Between those, they must be small beside the operands, or each split must be some times the shortest. */
    OPERANDS_SHARE = 16,
    LONG_SPLIT = 4,
    ADDED_BYTES = 16 << 10, /* Of C, for one task. */
};

int64_t frit_count_k_splits(int64_t most, int64_t bytes, double operand_bytes) {
    double repaid = fmax(operand_bytes / OPERANDS_SHARE, (double)bytes * (double)most / LONG_SPLIT);
    int64_t room = (int64_t)fmax(CACHED_BYTES, fmin(repaid, MOST_BYTES)), count = 1;
    while (bytes > 0 && 2 * count <= frit_min(most, FRIT_MOST_K_SPLITS) && 2 * count * bytes <= room)
        count *= 2;
    return count;
}

int64_t frit_partial_sums_bytes(int64_t count, int64_t bytes) {
    return (count - 1) * frit_round_up(bytes, FRIT_ALIGNMENT);
}

char *frit_partial_sum(const frit_split_k *split, int64_t index) {
    return index == 0 ? split->c : split->partials + frit_partial_sums_bytes(index, split->bytes);
}

static void add_piece(void *context, int64_t index, int worker) {
    (void)worker;
    const frit_split_k *split = context;
    int64_t first = index * ADDED_BYTES;
    int64_t count = frit_min(ADDED_BYTES, split->bytes - first) / split->kernels->element_bytes;
    split->kernels->add_partial_sums(split->partials + first, frit_round_up(split->bytes, FRIT_ALIGNMENT),
                                     split->count - 1, split->c + first, count);
}

void frit_add_partial_sums(const frit_split_k *split, frit_threads *threads) {
    frit_split_k context = *split;
    if (split->count > 1)
        frit_parallel_for(threads, frit_ceil_div(split->bytes, ADDED_BYTES), add_piece, &context);
}
