/* Dependence analysis for the trips of a counted loop. */
#ifndef FRIT_PASSES_LOOPS_APART_H
#define FRIT_PASSES_LOOPS_APART_H

#include "passes/counted_loops.h"

/* Whether each trip only reads and updates a band of the carry that no other trip touches. */
bool frit_trips_keep_apart(frit_arena *arena, const frit_counted_loop *counting, int carry);
/* Whether the carry is the counter, is invariant, or is updated apart; and whether every carry is. */
bool frit_passes_nothing_on(frit_arena *arena, const frit_counted_loop *counting, int carry);
bool frit_has_independent_trips(frit_arena *arena, const frit_counted_loop *counting);
/* Whether it calls a handler that is not known to be safe on two threads at once. */
bool frit_calls_out(const frit_node *node);

#endif
