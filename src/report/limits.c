#include "report/limits.h"

#include "base/clock.h"
#include "base/os/memory.h"

#include <math.h>
#include <stdatomic.h>

enum {
    CHAINS = 12, /* More independent ones than any core can keep busy. */
    TRIPS = 1 << 17,
    TASKS_PER_THREAD = 8,
    FLOP_ROUNDS = 60,    /* Enough to outlast a moment when a core is busy with something else. */
    STREAMED_CACHES = 8, /* The streamed array is this many times the L3 cache, so that it comes from memory. */
    PIECE_BYTES = 1 << 20,
    STREAM_ROUNDS = 4,
    MEETINGS = 20, /* In a round. */
    MEETING_ROUNDS = 10,
    PATIENCE_NS = 200 * 1000,
};

/* A task for each limit, in vectors of one width. NOLINTBEGIN(bugprone-macro-parentheses): a type takes none. */
#define DEFINE_TASKS(lanes, attributes, type, multiply_add)                                                            \
    attributes static void chains_of_##lanes(void *sink, int64_t task, int worker) {                                   \
        type sums[CHAINS], factor = {(float)(worker < 0)};                                                             \
        for (int c = 0; c < CHAINS; c++)                                                                               \
            sums[c] = (type){(float)(task + c)};                                                                       \
        for (int trip = 0; trip < TRIPS; trip++) {                                                                     \
            _Pragma("GCC unroll 12") for (int c = 0; c < CHAINS; c++) sums[c] = multiply_add(sums[c], factor, factor); \
        }                                                                                                              \
        _Pragma("GCC unroll 12") for (int c = 1; c < CHAINS; c++) sums[0] += sums[c];                                  \
        atomic_store((_Atomic float *)sink, sums[0][0]);                                                               \
    }                                                                                                                  \
    attributes static void stream_of_##lanes(void *array, int64_t piece, int worker) {                                 \
        (void)worker;                                                                                                  \
        for (size_t i = 0; i < PIECE_BYTES / sizeof(type); i++)                                                        \
            ((type *)array)[(size_t)piece * (PIECE_BYTES / sizeof(type)) + i] += 1;                                    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define MULTIPLY_THEN_ADD(a, b, c) ((a) * (b) + (c))
#ifdef __x86_64__
#include <immintrin.h>
DEFINE_TASKS(4, , __m128, MULTIPLY_THEN_ADD)
DEFINE_TASKS(8, __attribute__((target("avx2,fma"))), __m256, _mm256_fmadd_ps)
DEFINE_TASKS(16, __attribute__((target("avx512f"))), __m512, _mm512_fmadd_ps)
#elif defined(__aarch64__)
#include <arm_neon.h>
DEFINE_TASKS(4, , float32x4_t, vfmaq_f32)
#else
typedef float four_floats __attribute__((vector_size(16)));
DEFINE_TASKS(4, , four_floats, MULTIPLY_THEN_ADD)
#endif

typedef struct tasks {
    int lanes;
    frit_task chains, stream;
} tasks;

/* The interpreter is held against what the processor could do. */
static tasks tasks_for(frit_isa isa) {
    switch (isa == FRIT_ISA_PORTABLE ? frit_best_isa() : isa) {
#ifdef __x86_64__
    case FRIT_ISA_AVX512: return (tasks){16, chains_of_16, stream_of_16};
    case FRIT_ISA_AVX2: return (tasks){8, chains_of_8, stream_of_8};
#endif
    default: return (tasks){4, chains_of_4, stream_of_4};
    }
}

static double tasks_per_second(frit_threads *threads, int64_t count, frit_task task, void *context, int rounds) {
    double best = 0;
    for (int round = 0; round < rounds; round++) {
        int64_t start = frit_nanoseconds();
        frit_parallel_for(threads, count, task, context);
        best = fmax(best, (double)count / frit_seconds_since(start));
    }
    return best;
}

double frit_measure_flops(frit_threads *threads, frit_isa isa, int rounds) {
    tasks chosen = tasks_for(isa);
    _Atomic float sink;
    return 2.0 * chosen.lanes * CHAINS * TRIPS *
           tasks_per_second(threads, TASKS_PER_THREAD * frit_threads_at_once(threads), chosen.chains, (void *)&sink,
                            rounds);
}

/* Waits for the other task to begin, so that one thread cannot take both. */
static void meet(void *context, int64_t task, int worker) {
    (void)task;
    (void)worker;
    atomic_int *arrived = context;
    ++*arrived;
    for (int64_t start = frit_nanoseconds(); *arrived < 2 && frit_nanoseconds() - start < PATIENCE_NS;)
        ;
}

/* On a busy machine both threads may be on one core, and their time then says nothing about a hand-over. */
double frit_measure_hand_over(frit_threads *threads, const frit_machine *machine) {
    double nominal = 1e-9 * machine->costs.task / 2 / machine->cycles_per_nanosecond, best = INFINITY;
    for (int round = 0; frit_threads_at_once(threads) > 1 && round < MEETING_ROUNDS; round++) {
        int64_t start = frit_nanoseconds();
        for (int i = 0; i < MEETINGS; i++) {
            atomic_int arrived = 0;
            frit_parallel_for(threads, 2, meet, &arrived);
        }
        best = fmin(best, frit_seconds_since(start) / MEETINGS);
    }
    return best < 2 * nominal ? best : nominal;
}

double frit_measure_bandwidth(frit_arena *arena, frit_threads *threads, frit_isa isa) {
    frit_arena *scratch = frit_arena_child(arena);
    int64_t wanted = STREAMED_CACHES * frit_this_machine()->caches.l3;
    int64_t pieces = frit_max(frit_min(wanted, frit_usable_memory().free / 4) / PIECE_BYTES, 1);
    void *array = memset(frit_arena_bytes(scratch, (size_t)pieces * PIECE_BYTES), 0, (size_t)pieces * PIECE_BYTES);
    double streamed = tasks_per_second(threads, pieces, tasks_for(isa).stream, array, STREAM_ROUNDS);
    frit_arena_end(scratch);
    return 2.0 * PIECE_BYTES * streamed;
}

frit_machine_limits frit_measure_limits(frit_arena *arena, frit_threads *threads, const frit_options *options) {
    double bandwidth = frit_measure_bandwidth(arena, threads, options->isa);
    return (frit_machine_limits){frit_measure_flops(threads, options->isa, FLOP_ROUNDS), bandwidth};
}
