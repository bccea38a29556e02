/* Checks machine code against GNU objdump's reading of it. */
#ifndef FRIT_TESTS_BACKENDS_CPU_JIT_LISTING_H
#define FRIT_TESTS_BACKENDS_CPU_JIT_LISTING_H

#include "base/text.h"
#include "support/test.h"

typedef struct test_listing {
    frit_text code;
    FRIT_VECTOR(const char *) expected; /* For each instruction, with single spaces. */
} test_listing;

/* `objdump` is the program and the options that name the machine. What follows `comment` in a line is ignored. */
void test_check_listing(test_listing *l, const char *objdump, const char *comment);

#endif
