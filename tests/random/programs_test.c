/* Compiles random programs, and compares their results with the evaluator's.
 *
 * For a long run, set FRIT_RANDOM_COUNT, and FRIT_RANDOM_SEED for the first seed. Each failure is shrunk and printed,
 * up to FRIT_RANDOM_FAILURES of them. */
#include "ir/print.h"
#include "random/bounds.h"
#include "random/program.h"
#include "support/test.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { STAGED_SHARE = 8, QUICK_COUNT = 400, DEFAULT_FAILURES = 3, SHOWN_ELEMENTS = 24 };

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    if (!text)
        return otherwise;
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    if (end == text || *end)
        frit_fail(FRIT_INVALID_ARGUMENT, "expected a whole number in %s, but got \"%s\"", name, text);
    return value;
}

static bool fails_alike(const program *candidate, void *original) {
    return check_program(candidate, true).verdict == ((const outcome *)original)->verdict;
}

static void print_inputs(frit_text *text, const program *p) {
    for (int i = 0; i < p->module.main->parameter_count; i++) {
        frit_type type = p->module.main->nodes[i]->type;
        frit_text_printf(text, "// parameter %d:", i);
        for (int64_t place = 0; place < frit_min(frit_type_elements(type), SHOWN_ELEMENTS); place++) {
            double complex value = frit_load_complex(type.dtype, element_at(type.dtype, p->inputs[i], place));
            frit_text_printf(text, " %.9g", creal(value));
            if (frit_dtype_is(type.dtype, FRIT_KIND_COMPLEX))
                frit_text_printf(text, "%+.9gi", cimag(value));
        }
        frit_text_printf(text, "%s\n", frit_type_elements(type) > SHOWN_ELEMENTS ? " ..." : "");
    }
}

static void report(frit_arena *arena, program p, outcome failure) {
    printf("// seed %" PRIu64 " fails while %s\n", p.seed, failure.message);
    (void)fflush(stdout);
    p = shrink_program(arena, p, fails_alike, &failure);
    frit_text text = {.arena = arena};
    frit_text_printf(&text, "// shrunk%s%s, it fails while %s\n", p.strict ? ", strict" : "",
                     p.constants_are_data ? ", with constants as data" : "", check_program(&p, false).message);
    print_inputs(&text, &p);
    frit_print_module(&text, &p.module, false);
    printf("%s\n", frit_text_str(&text).data);
    (void)fflush(stdout);
}

TEST(random_programs_agree_with_the_evaluator) {
    uint64_t first = setting("FRIT_RANDOM_SEED", 1), count = (uint64_t)test_samples(QUICK_COUNT);
    uint64_t most_failures = setting("FRIT_RANDOM_FAILURES", DEFAULT_FAILURES), failures = 0, done = 0, fitted = 0;
    /* Each program weighs the same, whatever its size. */
    double exact = 0, within_bounds = 0, unchecked = 0;
    for (frit_arena *scratch = frit_arena_child(arena); done < count && failures < most_failures; done++) {
        program p = generate_program(scratch, first + done, true);
        outcome o = check_program(&p, true);
        if (o.verdict != VERDICT_PASSED) {
            failures++;
            report(scratch, p, o);
        }
        fitted += o.is_fitted;
        double elements = fmax((double)(o.exact + o.bounded + o.unchecked), 1);
        exact += (double)o.exact / elements;
        within_bounds += (double)o.bounded / elements;
        unchecked += (double)o.unchecked / elements;
        frit_arena_end(scratch);
    }
    double percent = fmax(exact + within_bounds + unchecked, 1) / 100;
    printf("%" PRIu64 " programs, %" PRIu64 " also with less memory; of their elements, %.1f%% must be exact, %.1f%% "
           "are bounded, and %.1f%% have no bound\n",
           done, fitted, exact / percent, within_bounds / percent, unchecked / percent);
    CHECK_EQ(failures, 0);
    /* Bounds that give up would pass anything. */
    CHECK(done < QUICK_COUNT || unchecked / percent < 10);
    CHECK(done < QUICK_COUNT || fitted > done / 10 || getenv("FRIT_DEVICES"));
}

TEST(products_with_stages_agree_with_the_evaluator) {
    uint64_t first = setting("FRIT_RANDOM_SEED", 1), count = (uint64_t)test_samples(QUICK_COUNT) / STAGED_SHARE;
    bool is_covered[5] = {0};
    for (uint64_t seed = first; seed < first + count; seed++) {
        frit_arena *scratch = frit_arena_child(arena);
        program p = generate_staged_program(scratch, seed);
        outcome o = check_program(&p, true);
        if (o.verdict != VERDICT_PASSED)
            report(scratch, p, o);
        CHECK_EQ(o.verdict, VERDICT_PASSED);
        const bool has[] = {o.has_stage[0], o.has_stage[1], o.has_stage[2], o.has_slice, o.has_packing};
        for (size_t i = 0; i < FRIT_COUNT(has); i++)
            is_covered[i] |= has[i];
        frit_arena_end(scratch);
    }
    for (size_t i = 0; i < FRIT_COUNT(is_covered) && count >= QUICK_COUNT / STAGED_SHARE && !getenv("FRIT_DEVICES");
         i++)
        CHECK(is_covered[i]);
}

TEST(a_program_whose_barrier_has_results_past_a_tiles_reach) {
    program p = generate_program(arena, 2978, true);
    CHECK_EQ(check_program(&p, false).verdict, VERDICT_PASSED);
}
