/* The C tests' harness. A file defines cases with TEST; its program runs them all, or those named as arguments. */
#ifndef FRIT_TESTS_SUPPORT_TEST_H
#define FRIT_TESTS_SUPPORT_TEST_H

#include "base/arena.h"
#include "base/status.h"

typedef void (*test_body)(frit_arena *arena);

void test_register(const char *name, test_body body);
/* Ends the case as skipped, because an optional part is absent. In CI that is a failure. */
_Noreturn void test_skip(const char *reason);
/* How many seeds a randomized test tries: FRIT_RANDOM_COUNT if that is set, or else FRIT_TEST_PERCENT of the usual
 * number. The runs under emulation and under sanitizers set the latter. */
int64_t test_samples(int64_t usual);
void test_check_error(const char *file, int line, frit_status status, const char *expected_words);

/* A case gets a fresh `arena`, and fails if anything in it raises. */
#define TEST(name)                                                   \
    static void test_##name(frit_arena *arena);                      \
    __attribute__((constructor)) static void register_##name(void) { \
        test_register(#name, test_##name);                           \
    }                                                                \
    static void test_##name(__attribute__((unused)) frit_arena *arena)

#define FAIL(format, ...) frit_fail(FRIT_INTERNAL, "%s:%d: " format, __FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define CHECK_EQ(actual, expected)                                               \
    do {                                                                         \
        long long actual_ = (long long)(actual);                                 \
        long long expected_ = (long long)(expected);                             \
        if (actual_ != expected_)                                                \
            FAIL("%s is %lld, and should be %lld", #actual, actual_, expected_); \
    } while (0)
/* The status must be an error whose message holds these words. It is freed. */
#define CHECK_ERROR(status, expected_words) test_check_error(__FILE__, __LINE__, (status), (expected_words))

#endif
