/* The schedule of a small loop: a `while` of the plan whose trips are so short that all of it is one kernel. Its tiny
 * nests are unrolled. A tiny array that is then only accessed at constant indices is held in registers (scalar
 * replacement), so that a trip need not touch memory at all:
 *
 *     while i < n:                                       while i < n:
 *         for k in 0..2:  x[k] = x[k] * a[k]      ->         x0 = x0 * a[0];  x1 = x1 * a[1]
 *
 * A run of short steps is scheduled likewise, but its arrays stay in memory. */
#ifndef FRIT_LOWER_SCHEDULE_SMALL_LOOP_H
#define FRIT_LOWER_SCHEDULE_SMALL_LOOP_H

#include "lower/schedule/schedule.h"
#include "plan/plan.h"

typedef struct frit_scheduled_nest {
    frit_domain domain;
    frit_accesses accesses; /* Only their loops, if every index is sure to be a constant. */
    frit_schedule schedule;
    const int *arguments; /* For each parameter and then each result, its place among the loop's buffers. */
} frit_scheduled_nest;

typedef struct frit_small_loop_schedule {
    const frit_plan *plan;
    const frit_step *step;
    frit_ints buffers; /* The step's, each once. */
    int lanes;
    frit_ints read_only;                            /* Those of them that it does not write. */
    FRIT_VECTOR(const frit_scheduled_nest *) nests; /* In the order of their steps. */
    const bool *in_registers;                       /* For each of the loop's buffers. */
} frit_small_loop_schedule;

frit_small_loop_schedule frit_schedule_small_loop(frit_arena *arena, const frit_plan *plan, const frit_step *step,
                                                  const frit_machine *machine, int lanes);
/* The place of a buffer of the plan among the loop's. */
int frit_small_loop_argument(const frit_small_loop_schedule *schedule, int buffer);
void frit_print_small_loop_schedule(frit_text *text, const frit_small_loop_schedule *schedule);

#endif
