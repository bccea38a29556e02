#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CASES = 1024, EXIT_SKIPPED = 77 };

typedef struct test_case {
    const char *name;
    test_body body;
    frit_arena *arena;
} test_case;

static test_case cases[MAX_CASES];
static int case_count;
static bool skipping;

void test_register(const char *name, test_body body) {
    assert(case_count < MAX_CASES);
    cases[case_count++] = (test_case){name, body, NULL};
}

void test_skip(const char *reason) {
    skipping = !getenv("CI");
    frit_fail(FRIT_UNAVAILABLE, "%s", reason);
}

int64_t test_samples(int64_t usual) {
    const char *count = getenv("FRIT_RANDOM_COUNT"), *percent = getenv("FRIT_TEST_PERCENT");
    if (!count && !percent)
        return usual;
    char *end;
    int64_t number = strtoll(count ? count : percent, &end, 10);
    if (*end || number < 1)
        frit_fail(FRIT_INVALID_ARGUMENT, "expected a positive number in FRIT_RANDOM_COUNT or FRIT_TEST_PERCENT");
    return count ? number : frit_ceil_div(usual * number, 100);
}

void test_check_error(const char *file, int line, frit_status status, const char *expected_words) {
    if (!status)
        frit_fail(FRIT_INTERNAL, "%s:%d: expected an error about \"%s\"", file, line, expected_words);
    if (!strstr(frit_status_message(status), expected_words))
        frit_raise(frit_status_wrap(status, "%s:%d: expected \"%s\" in", file, line, expected_words));
    frit_status_free(status);
}

static void run_case(void *context) {
    test_case *test = context;
    test->body(test->arena);
}

static bool is_wanted(const char *name, int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], name) == 0)
            return true;
    return argc == 1;
}

int main(int argc, char **argv) {
    int passed = 0, failed = 0, skipped = 0;
    for (test_case *test = cases; test < cases + case_count; test++) {
        if (!is_wanted(test->name, argc, argv))
            continue;
        frit_arena arena = frit_arena_begin(frit_system_allocator());
        test->arena = &arena;
        skipping = false;
        frit_status status = frit_catch(run_case, test);
        test->arena = NULL;
        frit_arena_end(&arena);
        if (status)
            printf("%s %s: %s\n", skipping ? "SKIP" : "FAIL", test->name, frit_status_message(status));
        *(!status ? &passed : skipping ? &skipped : &failed) += 1;
        frit_status_free(status);
    }
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    if (failed || passed + skipped == 0)
        return EXIT_FAILURE;
    return passed ? EXIT_SUCCESS : EXIT_SKIPPED;
}
