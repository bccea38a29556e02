/* Rough estimates of the time that ops take on one core, for the passes that decide about whole loops. */
#ifndef FRIT_PASSES_LOOPS_WORK_H
#define FRIT_PASSES_LOOPS_WORK_H

#include "ir/graph.h"

/* The trips of a loop, or a guess if they are not known. */
double frit_likely_trips(frit_arena *scratch, const frit_node *loop);
/* In cycles. A loop counts with all its trips, and a case with its longest branch. */
double frit_estimate_op(frit_arena *scratch, const frit_node *op);
double frit_estimate_function(frit_arena *scratch, const frit_function *function);
/* Of the longest op in the function or its regions, for one run of that op. */
double frit_estimate_longest_op(frit_arena *scratch, const frit_function *function);

#endif
