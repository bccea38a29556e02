#include "runtime/collectives/sums.h"

/* A tile stays in the first cache while its terms pass. A task takes some tens of microseconds. */
enum { TILE_BYTES = 4096, TASK_BYTES = 128 << 10, RUN = 16 };

typedef void adder(void *restrict total, const void *restrict term, size_t bytes);

/* The runs of a fixed length are what lets the compiler use vectors. */
#define DEFINE_ADDER(name, type)                                                      \
    static void name(void *restrict total, const void *restrict term, size_t bytes) { \
        size_t count = bytes / sizeof(type), i = 0;                                   \
        for (; i + RUN <= count; i += RUN)                                            \
            for (size_t k = 0; k < RUN; k++)                                          \
                ((type *)total)[i + k] += ((const type *)term)[i + k];                \
        for (; i < count; i++)                                                        \
            ((type *)total)[i] += ((const type *)term)[i];                            \
    }

DEFINE_ADDER(add_f32, float)
DEFINE_ADDER(add_f64, double)
DEFINE_ADDER(add_32_bits, uint32_t)
DEFINE_ADDER(add_64_bits, uint64_t)

static adder *adder_of(frit_dtype dtype) {
    bool is_wide = frit_dtypes[frit_real_dtype(dtype)].bytes == 8;
    if (frit_dtype_is(dtype, FRIT_KIND_INEXACT))
        return is_wide ? add_f64 : add_f32;
    return is_wide ? add_64_bits : add_32_bits;
}

static void add_piece(void *context, int64_t task, int worker) {
    (void)worker;
    const frit_sum *sum = context;
    adder *add = adder_of(sum->dtype);
    _Alignas(FRIT_ALIGNMENT) union {
        float f32[TILE_BYTES / 4];
        double f64[TILE_BYTES / 8];
        uint32_t u32[TILE_BYTES / 4];
        uint64_t u64[TILE_BYTES / 8];
    } tile;
    int64_t end = frit_min((task + 1) * TASK_BYTES, sum->bytes);
    for (int64_t at = task * TASK_BYTES; at < end; at += TILE_BYTES) {
        size_t bytes = (size_t)frit_min(TILE_BYTES, end - at);
        memcpy(&tile, (const char *)sum->terms[0] + at, bytes);
        for (int i = 1; i < sum->term_count; i++)
            add(&tile, (const char *)sum->terms[i] + at, bytes);
        for (int i = 0; i < sum->target_count; i++)
            memcpy((char *)sum->targets[i] + at, &tile, bytes);
    }
}

void frit_add_arrays(frit_threads *threads, frit_sum sum) {
    if (sum.term_count > 1 || sum.target_count > 1 || (sum.target_count && sum.targets[0] != sum.terms[0]))
        frit_parallel_for(threads, frit_ceil_div(sum.bytes, TASK_BYTES), add_piece, &sum);
}
