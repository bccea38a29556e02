/* Spares a scan some of what it stacks for its gradient. */
#ifndef FRIT_PASSES_RESIDUALS_H
#define FRIT_PASSES_RESIDUALS_H

#include "ir/graph.h"

/* May return the function itself. */
const frit_function *frit_recompute_simple_residuals(frit_arena *arena, const frit_function *function);
/* Takes a loop, and a later one that reads its results. If the first stacks attention's scores for the second, writes
 * sketches of both in which the second computes them again. `uses` are those of the nodes of the loops' function. */
bool frit_recompute_scores(frit_arena *arena, const frit_node *const loops[2], const int *uses, frit_node sketches[2]);

#endif
