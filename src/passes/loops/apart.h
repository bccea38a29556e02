/* Dependence analysis for the trips of a counted loop. */
#ifndef FRIT_PASSES_LOOPS_APART_H
#define FRIT_PASSES_LOOPS_APART_H

#include "passes/counted_loops.h"

/* Whether each trip only reads and updates a band of the carry that no other trip touches. */
bool frit_trips_keep_apart(frit_arena *arena, const frit_counted_loop *counting, int carry);
/* Whether the trips pass nothing to each other: each carry is the counter, is invariant, or is updated apart. */
bool frit_has_independent_trips(frit_arena *arena, const frit_counted_loop *counting);

#endif
