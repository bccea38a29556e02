/* Runs the library's routines on made-up arrays. */
#ifndef FRIT_TESTS_BACKENDS_CPU_LIBRARY_ROUTINES_H
#define FRIT_TESTS_BACKENDS_CPU_LIBRARY_ROUTINES_H

#include "ir/compose.h"
#include "ir/library_operation.h"
#include "library/prepare.h"
#include "support/test.h"

typedef frit_routine (*routine_maker)(frit_arena *arena, const frit_library_options *options,
                                      const frit_operation *operation);

uint64_t next_random(void);
/* Of a float or complex type, with every part between -1 and 1. */
void *random_numbers(frit_arena *arena, frit_type type);

/* One pool for the whole test. */
frit_threads *three_threads(void);
/* Options for a large machine on which the least work repays a task, so that small arrays are cut as large ones are. */
frit_library_options crowded_options(void);
frit_threads *crowd_of_threads(void);

/* Runs once, with each array and the workspace against a page that may not be touched: the arrays at their starts if
 * there is a pool, and otherwise at their ends. The results are in the arena. */
void **run_guarded(frit_arena *arena, frit_routine routine, const frit_node *node, void *const *operands,
                   frit_threads *threads);
/* Returns the results with one thread, having checked that three threads give the same bits, with and without a limit
 * on the workspace, and so does a crowd. */
void **run_routine(frit_arena *arena, frit_isa isa, routine_maker make, const frit_node *node, void *const *operands);
const void **evaluate(frit_arena *arena, const frit_node *node, void *const *operands);
/* No part may be further from the expected one than so many units of rounding of the largest. */
void check_close(frit_arena *arena, frit_type type, const void *actual, const void *expected, double units);

#define EACH_ISA(isa)                                                       \
    for (frit_isa isa = FRIT_ISA_PORTABLE; (isa) < FRIT_ISA_COUNT; (isa)++) \
        if (frit_isa_available(isa))

#endif
