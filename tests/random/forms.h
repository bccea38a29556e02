/* Checks random programs that start with one maker's ops. FRIT_RANDOM_COUNT and FRIT_RANDOM_SEED are as for
 * programs_test.c. */
#ifndef FRIT_TESTS_RANDOM_FORMS_H
#define FRIT_TESTS_RANDOM_FORMS_H

#include "random/generator.h"

/* Fails the test at the first program that is wrong, and prints that shrunk. */
void check_programs(frit_arena *arena, maker *first);

#endif
