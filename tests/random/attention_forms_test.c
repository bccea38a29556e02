/* Random spellings of attention become the op, and the op computes what they did. Both run on the evaluator. */
#include "ir/eval/eval.h"
#include "ir/verify.h"
#include "ops/scalar.h"
#include "passes/passes.h"
#include "random/generator.h"
#include "support/test.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { QUICK_COUNT = 40 };

static void compare(frit_type type, const char *actual, const char *expected, double tolerance) {
    int bytes = frit_dtypes[type.dtype].bytes;
    double largest = 1;
    for (int64_t at = 0; at < frit_type_bytes(type); at += bytes)
        largest = fmax(largest, fabs(frit_load_number(type.dtype, expected + at)));
    for (int64_t at = 0; at < frit_type_bytes(type); at += bytes) {
        double x = frit_load_number(type.dtype, actual + at), y = frit_load_number(type.dtype, expected + at);
        if (!(fabs(x - y) <= tolerance * largest) && !(isnan(x) && isnan(y)))
            FAIL("element %" PRId64 " is %g, and should be %g", at / bytes, x, y);
    }
}

typedef struct trial {
    frit_arena *arena;
    uint64_t seed, left_alone;
} trial;

static void check_form(void *context) {
    trial *t = context;
    dice d = {frit_hash_word(0, t->seed)};
    frit_builder b = frit_builder_begin(t->arena);
    generator g = {.d = &d, .b = &b};
    const frit_node *results[MOST_ATTENTION_RESULTS];
    int count = build_attention(&g, true, results);
    const frit_function *written = frit_builder_end(&b, frit_str_of("main"), results, count);
    const frit_function *made =
        frit_rewrite(&(frit_rewriter){t->arena, .simplifies = true}, &frit_normalize_pass, written);
    double tolerance = 1e-4;
    for (int i = 0; i < written->node_count; i++)
        tolerance = frit_is_narrow_float(written->nodes[i]->type.dtype) ? 0.05 : tolerance;
    made = frit_make_attention(t->arena, made);
    frit_verify(t->arena, made);
    for (int i = 0; i < made->node_count; i++)
        t->left_alone += made->nodes[i]->op == FRIT_OP_EXP;
    const void *actual[MOST_ATTENTION_RESULTS], *expected[MOST_ATTENTION_RESULTS];
    frit_evaluate(t->arena, written, g.inputs.at, expected);
    frit_evaluate(t->arena, made, g.inputs.at, actual);
    for (int i = 0; i < count; i++)
        compare(written->results[i]->type, actual[i], expected[i], tolerance);
}

TEST(forms_become_the_op_and_keep_their_values) {
    trial t = {frit_arena_child(arena), .seed = 1};
    for (; t.seed <= (uint64_t)test_samples(QUICK_COUNT); t.seed++) {
        frit_require(frit_status_wrap(frit_catch(check_form, &t), "seed %" PRIu64, t.seed));
        frit_arena_end(t.arena);
    }
    /* A few have constant keys that are folded in two ways, or have no use for their values. */
    CHECK(t.left_alone < t.seed / 12);
}
