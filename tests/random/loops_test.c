/* Random loops that are large enough to be cut into parts, turned, or shared among threads. For a long run, set
 * FRIT_RANDOM_COUNT and FRIT_RANDOM_SEED. */
#include "api/executable.h"
#include "ir/eval/eval.h"
#include "ir/print.h"
#include "passes/loops/apart.h"
#include "passes/loops/loops.h"
#include "passes/passes.h"
#include "passes/updates/updates.h"
#include "random/generator.h"
#include "random/program.h"
#include "support/test.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { QUICK_COUNT = 400, BATCH_SHARE = 20, CHAIN_SHARE = 4, ROW_SHARE = 4, SUM_SHARE = 100, THREADED_SHARE = 50 };

static uint64_t first_seed(void) {
    const char *text = getenv("FRIT_RANDOM_SEED");
    return text ? strtoull(text, NULL, 10) : 1;
}

static uint64_t end_seed(uint64_t share) {
    const char *text = getenv("FRIT_RANDOM_COUNT");
    return first_seed() + (text ? strtoull(text, NULL, 10) : QUICK_COUNT) / share;
}

static void expect_pass(frit_arena *arena, const program *p) {
    outcome o = check_program(p, true);
    frit_text text = {.arena = arena};
    if (o.verdict != VERDICT_PASSED) {
        frit_print_module(&text, &p->module, false);
        FAIL("seed %" PRIu64 " fails while %s\n%s", p->seed, o.message, text.data);
    }
}

static program program_of(frit_arena *arena, uint64_t seed, maker *make) {
    dice d = {frit_hash_word(0, seed)};
    frit_builder b = frit_builder_begin(arena);
    generator g = {.d = &d, .b = &b, .limit = INT64_MAX, .is_large = true};
    make(&g, frit_build_number(&b, frit_scalar_type(FRIT_F32), 0));
    return (program){
        seed, {.main = frit_builder_end(&b, frit_str_of("main"), g.pool.at, g.pool.count)}, .inputs = g.inputs.at};
}

TEST(loops_over_batches_agree_with_the_evaluator) {
    int predicated = 0, chained = 0, split = 0, turned = 0;
    for (uint64_t seed = first_seed(); seed < end_seed(BATCH_SHARE); seed++) {
        frit_arena *scratch = frit_arena_child(arena);
        program p = program_of(scratch, seed, seed % CHAIN_SHARE ? make_batched_loop : make_batched_chain);
        expect_pass(scratch, &p);
        const frit_function *plain = frit_prune_carries(
            scratch, frit_rewrite(&(frit_rewriter){scratch, .simplifies = true}, &frit_normalize_pass, p.module.main));
        const frit_function *carried = frit_carry_predicates(scratch, plain),
                            *updated = frit_find_updates(scratch, carried, false);
        bool is_split = frit_split_batches(scratch, updated, &frit_reference_machine, false) != updated;
        split += is_split;
        chained += is_split && seed % CHAIN_SHARE == 0;
        predicated += is_split && carried != plain;
        turned += frit_turn_batches_last(scratch, updated) != updated;
        frit_arena_end(scratch);
    }
    printf("%d were cut, %d of them with predicates and %d as chains, and %d were turned\n", split, predicated, chained,
           turned);
    CHECK(predicated > 0 && chained > 0 && split > predicated + chained && turned > 0);
}

TEST(sums_leave_a_loop_whose_trips_are_otherwise_independent) {
    int distributed = 0;
    for (uint64_t seed = first_seed(); seed < end_seed(SUM_SHARE); seed++) {
        frit_arena *scratch = frit_arena_child(arena);
        program p = program_of(scratch, seed, make_summing_loop);
        expect_pass(scratch, &p);
        distributed += frit_distribute_sums(scratch, p.module.main) != p.module.main;
        frit_arena_end(scratch);
    }
    CHECK(distributed > 0);
}

static program row_program(frit_arena *arena, uint64_t seed, int64_t trips, int64_t width, bool is_backward) {
    dice d = {frit_hash_word(0, seed)};
    frit_builder b = frit_builder_begin(arena);
    generator g = {.d = &d, .b = &b};
    const frit_node *x = build_row_updates(&g, trips, width, is_backward);
    return (program){seed, {.main = frit_builder_end(&b, frit_str_of("main"), &x, 1)}, .inputs = g.inputs.at};
}

TEST(trips_that_keep_apart_may_run_backward) {
    int apart = 0, dependent = 0;
    for (uint64_t seed = first_seed(); seed < end_seed(ROW_SHARE); seed++) {
        frit_arena *scratch = frit_arena_child(arena);
        const void *results[2];
        program p;
        for (int backward = 1; backward >= 0; backward--) {
            p = row_program(scratch, seed, 6, 2, backward);
            frit_evaluate(scratch, p.module.main, p.inputs, &results[backward]);
        }
        const frit_node *x = p.module.main->results[0];
        frit_counted_loop counting = frit_count_trips(scratch, x->operands[0]);
        bool is_apart = frit_trips_keep_apart(scratch, &counting, 2);
        bool agree = memcmp(results[0], results[1], (size_t)frit_type_bytes(x->type)) == 0;
        if (is_apart && !agree)
            FAIL("the trips of seed %" PRIu64 " depend on each other", seed);
        apart += is_apart;
        dependent += !agree;
        frit_arena_end(scratch);
    }
    CHECK(apart > dependent && dependent > 0);
}

TEST(threads_share_the_trips_of_a_small_loop) {
    int shared = 0;
    for (uint64_t seed = first_seed(); seed < end_seed(THREADED_SHARE); seed++) {
        frit_arena *scratch = frit_arena_child(arena);
        program p = row_program(scratch, seed, 16, 2500, false);
        expect_pass(scratch, &p);
        const frit_executable *executable =
            frit_compile_in(scratch, &(frit_compile_request){.module = &p.module, .options = {.threads = 2}});
        const frit_loaded_image *loaded = frit_executable_describe(executable)->loaded;
        for (int id = 0; id < loaded->image->steps.count; id++)
            shared += loaded->steps[id].shared && loaded->image->steps.at[id].loop.sharing == FRIT_SHARE_RANGES;
        frit_arena_end(scratch);
    }
    CHECK(shared > 0);
}
