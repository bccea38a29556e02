/* Dead-code elimination through loops and cases. The builder sees only whether an op as a whole is needed. */
#ifndef FRIT_PASSES_DEAD_CARRIES_H
#define FRIT_PASSES_DEAD_CARRIES_H

#include "ir/graph.h"

/* May return the function itself, or share regions with it. */
const frit_function *frit_drop_dead_carries(frit_arena *arena, const frit_function *function);
/* For each carry of a loop's body, whether any of the wanted carries depends on it, in any number of trips. */
bool *frit_find_needed_carries(frit_arena *arena, const frit_function *body, const bool *wanted);

#endif
