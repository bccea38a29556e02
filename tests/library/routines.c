#include "library/routines.h"

#include "ir/eval/eval.h"
#include "ops/scalar.h"
#include "support/guarded.h"

#include <math.h>

/* Floats that are made of the first are NaN, and of the second large. A routine that meets a NaN may start again by
 * another method, so only a workspace of each kind shows that its old contents do not matter. */
enum { POISON = 0xFF, FINITE_POISON = 0x4B };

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

frit_threads *three_threads(void) {
    static frit_threads *threads;
    if (!threads)
        frit_require(frit_threads_create(frit_system_allocator(), 3, &threads));
    return threads;
}

enum { CROWD = 16 };

frit_library_options crowded_options(void) {
    static frit_machine machine;
    machine = *frit_this_machine();
    machine.costs.task = 1000;
    return (frit_library_options){frit_best_isa(), CROWD, .machine = &machine};
}

frit_threads *crowd_of_threads(void) {
    static frit_threads *threads;
    if (!threads)
        frit_require(frit_threads_create(frit_system_allocator(), CROWD, &threads));
    return threads;
}

void **run_guarded(frit_arena *arena, frit_routine routine, const frit_node *node, void *const *operands,
                   frit_threads *threads) {
    frit_arena *scratch = frit_arena_child(arena);
    size_t end_alignment = threads ? 0 : 1;
    void **copies = FRIT_ARRAY(scratch, void *, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) {
        guarded copy = guarded_memory(scratch, (size_t)frit_type_bytes(node->operands[i]->type), end_alignment, POISON);
        copies[i] = memcpy(copy.at, operands[i], copy.bytes);
        make_read_only(copy);
    }
    int count = frit_result_count(node);
    guarded *written = FRIT_ARRAY(scratch, guarded, count);
    void **results = FRIT_ARRAY(arena, void *, count);
    for (int i = 0; i < count; i++) {
        written[i] = guarded_memory(scratch, (size_t)frit_type_bytes(frit_result_type(node, i)), end_alignment, POISON);
        results[i] = written[i].at;
    }
    guarded workspace =
        guarded_memory(scratch, routine.workspace_bytes, FRIT_ALIGNMENT, threads ? FINITE_POISON : POISON);
    frit_require(
        routine.run(routine.state, &(frit_call){copies, results, workspace.at, threads, .driver = &frit_host_driver}));
    check_slack(workspace);
    for (int i = 0; i < count; i++) {
        check_slack(written[i]);
        results[i] = frit_arena_copy(arena, written[i].at, written[i].bytes);
    }
    frit_arena_end(scratch);
    return results;
}

static void **run_with(frit_arena *arena, frit_library_options options, routine_maker make, const frit_node *node,
                       void *const *operands, frit_threads *threads) {
    frit_arena *scratch = frit_arena_child(arena);
    void **results =
        run_guarded(arena, make(scratch, &options, frit_library_operation(scratch, node)), node, operands, threads);
    frit_arena_end(scratch);
    return results;
}

static void check_same_bits(frit_arena *arena, const frit_node *node, void **alone, void **together) {
    for (int i = 0; i < frit_result_count(node); i++)
        if (memcmp(alone[i], together[i], (size_t)frit_type_bytes(frit_result_type(node, i))) != 0)
            FAIL("result %d, a %s, depends on the thread count", i, frit_type_name(arena, frit_result_type(node, i)));
}

void **run_routine(frit_arena *arena, frit_isa isa, routine_maker make, const frit_node *node, void *const *operands) {
    void **alone = run_with(arena, (frit_library_options){isa, .threads = 1}, make, node, operands, NULL);
    for (int64_t limit = 0; limit <= 1; limit++) {
        frit_library_options options = {isa, 3, .workspace_limit = limit};
        check_same_bits(arena, node, alone, run_with(arena, options, make, node, operands, three_threads()));
    }
    if (isa == frit_best_isa())
        check_same_bits(arena, node, alone,
                        run_with(arena, crowded_options(), make, node, operands, crowd_of_threads()));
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
