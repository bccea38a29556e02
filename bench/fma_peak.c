/* Prints the GFLOP/s of f32 multiply-adds that all the threads reach on registers alone. */
#include "base/options.h"
#include "runtime/threads.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* More independent chains than any core can keep busy. */
enum { CHAINS = 12, TRIPS = 1 << 22, ROUNDS = 20 };

#define DEFINE_CHAINS(name, attributes, type, multiply_add)                                                            \
    attributes static void name(void *sink, int64_t task, int worker) {                                                \
        type sums[CHAINS], factor = {(float)worker};                                                                   \
        for (int c = 0; c < CHAINS; c++)                                                                               \
            sums[c] = (type){(float)(task + c)};                                                                       \
        for (int trip = 0; trip < TRIPS; trip++) {                                                                     \
            _Pragma("GCC unroll 12") for (int c = 0; c < CHAINS; c++) sums[c] = multiply_add(sums[c], factor, factor); \
        }                                                                                                              \
        for (int c = 0; c < CHAINS; c++)                                                                               \
            ((float *)sink)[task] += sums[c][0];                                                                       \
    }

#ifdef __x86_64__
#include <immintrin.h>
DEFINE_CHAINS(chains_of_8, __attribute__((target("avx2,fma"))), __m256, _mm256_fmadd_ps)
DEFINE_CHAINS(chains_of_16, __attribute__((target("avx512f"))), __m512, _mm512_fmadd_ps)
#else
#include <arm_neon.h>
DEFINE_CHAINS(chains_of_4, , float32x4_t, vfmaq_f32)
#endif

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double best_rate(frit_threads *threads, frit_task chains, int lanes) {
    int count = frit_threads_count(threads);
    float *sinks = calloc((size_t)count, sizeof *sinks);
    double best = 0;
    for (int round = 0; sinks && round < ROUNDS; round++) {
        double start = seconds_now();
        frit_parallel_for(threads, count, chains, sinks);
        double rate = 2.0 * lanes * CHAINS * TRIPS * count / (seconds_now() - start);
        best = rate > best ? rate : best;
    }
    free(sinks);
    return best;
}

int main(void) {
    frit_options options;
    frit_threads *threads = NULL;
    frit_status status = frit_options_from_environment(&options);
    if (status || (status = frit_threads_create(frit_system_allocator(), options.threads, &threads))) {
        (void)fprintf(stderr, "%s\n", frit_status_message(status));
        return EXIT_FAILURE;
    }
#ifdef __x86_64__
    double rate =
        options.isa == FRIT_ISA_AVX512 ? best_rate(threads, chains_of_16, 16) : best_rate(threads, chains_of_8, 8);
#else
    double rate = best_rate(threads, chains_of_4, 4);
#endif
    printf("%.0f\n", rate / 1e9);
    frit_threads_destroy(threads);
    return EXIT_SUCCESS;
}
