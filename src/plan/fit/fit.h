/* Slicing and rematerialization, either to fit a budget of memory or for speed. Both take a function that has been
 * through the passes up to vector-forms. They keep its results, except that sums may be grouped differently. */
#ifndef FRIT_PLAN_FIT_FIT_H
#define FRIT_PLAN_FIT_FIT_H

#include "base/machine.h"
#include "ir/graph.h"

/* What was done to fit. */
typedef struct frit_fitting {
    int sliced_subgraphs;
    int64_t most_slices;
    int recomputed_values, checkpointed_loops;
    int64_t peak; /* An estimate of the scratch that is left. */
} frit_fitting;

/* Brings the scratch down to the budget, or as near as it can. */
const frit_function *frit_fit(frit_arena *arena, const frit_function *function, int64_t budget,
                              const frit_machine *machine, frit_fitting *fitting);
/* Slices the subgraphs whose arrays then stay in a cache. Returns the same function if there are none. */
const frit_function *frit_tile_for_cache(frit_arena *arena, const frit_function *function, const frit_machine *machine);

#endif
