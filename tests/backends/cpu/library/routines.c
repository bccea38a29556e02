#include "backends/cpu/library/routines.h"

#include "ir/eval/eval.h"
#include "ir/scalar.h"

#include <math.h>

enum { THREADS = 3, GUARD_BYTES = 64, UNWRITTEN = 0xA5 };

uint64_t next_random(void) {
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return state ^ state >> 32;
}

void *random_numbers(frit_arena *arena, frit_type type) {
    frit_dtype real = frit_real_dtype(type.dtype);
    int64_t bytes = frit_type_bytes(type);
    char *array = frit_arena_array(arena, (size_t)bytes, 1);
    for (int64_t at = 0; at < bytes; at += frit_dtypes[real].bytes)
        frit_store_number(real, array + at, (double)(int64_t)next_random() * 0x1p-63);
    return array;
}

static void *guarded_bytes(frit_arena *arena, size_t bytes) {
    return memset(frit_arena_bytes(arena, bytes + GUARD_BYTES), UNWRITTEN, bytes + GUARD_BYTES);
}

static void check_guard(const void *memory, size_t bytes) {
    for (size_t i = 0; i < GUARD_BYTES; i++)
        CHECK_EQ(((const uint8_t *)memory)[bytes + i], UNWRITTEN);
}

static void **run_with(frit_arena *arena, frit_isa isa, routine_maker make, const frit_node *node,
                       void *const *operands, frit_threads *threads, int64_t workspace_limit) {
    void **results = FRIT_ARRAY(arena, void *, frit_result_count(node));
    for (int i = 0; i < frit_result_count(node); i++)
        results[i] = guarded_bytes(arena, (size_t)frit_type_bytes(frit_result_type(node, i)));
    frit_arena *scratch = frit_arena_child(arena);
    frit_routine routine =
        make(scratch, &(frit_cpu_target){isa, frit_threads_count(threads), false, workspace_limit}, node);
    frit_call call = {operands, results, guarded_bytes(scratch, routine.workspace_bytes), threads, .gpu = NULL};
    frit_require(routine.run(routine.state, &call));
    check_guard(call.workspace, routine.workspace_bytes);
    frit_arena_end(scratch);
    for (int i = 0; i < frit_result_count(node); i++)
        check_guard(results[i], (size_t)frit_type_bytes(frit_result_type(node, i)));
    return results;
}

void **run_routine(frit_arena *arena, frit_isa isa, routine_maker make, const frit_node *node, void *const *operands) {
    static frit_threads *threads;
    if (!threads)
        frit_require(frit_threads_create(frit_system_allocator(), THREADS, &threads));
    void **alone = run_with(arena, isa, make, node, operands, NULL, 0);
    for (int64_t limit = 0; limit <= 1; limit++) {
        void **together = run_with(arena, isa, make, node, operands, threads, limit);
        for (int i = 0; i < frit_result_count(node); i++)
            if (memcmp(alone[i], together[i], (size_t)frit_type_bytes(frit_result_type(node, i))) != 0)
                FAIL("result %d, a %s, depends on the thread count", i,
                     frit_type_name(arena, frit_result_type(node, i)));
    }
    return alone;
}

const void **evaluate(frit_arena *arena, const frit_node *node, void *const *operands) {
    const void **results = FRIT_ARRAY(arena, const void *, frit_result_count(node));
    frit_evaluate_node(arena, node, (const void *const *)operands, results);
    return results;
}

void check_close(frit_arena *arena, frit_type type, const void *actual, const void *expected, double units) {
    frit_dtype real = frit_real_dtype(type.dtype);
    int64_t bytes = frit_type_bytes(type), step = frit_dtypes[real].bytes;
    double largest = 0;
    for (int64_t at = 0; at < bytes; at += step)
        largest = fmax(largest, fabs(frit_load_number(real, (const char *)expected + at)));
    double bound = units * ldexp(largest, -frit_dtypes[real].mantissa_bits);
    for (int64_t at = 0; at < bytes; at += step) {
        double x = frit_load_number(real, (const char *)actual + at);
        double y = frit_load_number(real, (const char *)expected + at);
        if (!(fabs(x - y) <= bound) && !(isnan(x) && isnan(y)))
            FAIL("part %lld of a %s is %.17g, and should be %.17g", (long long)(at / step), frit_type_name(arena, type),
                 x, y);
    }
}
