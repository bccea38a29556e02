/* Avoids sorting what a program does not need in order, as when it samples a token from a long row of logits. */
#ifndef FRIT_PASSES_SORTS_SORTS_H
#define FRIT_PASSES_SORTS_SORTS_H

#include "ir/graph.h"

/* Cumulative sums must be scans by now. The result may be the function itself, or share regions with it. */
const frit_function *frit_shorten_sorts(frit_arena *arena, const frit_function *function);

#endif
