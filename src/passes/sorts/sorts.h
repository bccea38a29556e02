/* Avoids sorting what a program does not need in order, as when it samples a token from a long row of logits. */
#ifndef FRIT_PASSES_SORTS_SORTS_H
#define FRIT_PASSES_SORTS_SORTS_H

#include "ir/graph.h"

/* The result of each may be the function itself, or share regions with it.
 *
 * Selects the end of a sorted row if nothing reads the rest, and writes a top_k of a whole row as a sort. */
const frit_function *frit_select_sorted_ends(frit_arena *arena, const frit_function *function);
/* Sorts only the head of a row for top-p sampling, and undoes a sort with a scatter. It costs some memory, and its rows
 * can no longer be sliced apart. Cumulative sums must be scans by now. */
const frit_function *frit_shorten_sorts(frit_arena *arena, const frit_function *function);

#endif
