/* Finds the programs that change a small part of a large array but are written as if they made a new one, and rewrites
 * them as updates, which the planner does in place. A key-value cache is the usual case. */
#ifndef FRIT_PASSES_UPDATES_UPDATES_H
#define FRIT_PASSES_UPDATES_UPDATES_H

#include "ir/graph.h"

/* The function must be normalized. It is returned as it is if there is nothing to do, and otherwise the result shares
 * regions with it. Unless `is_strict`, a one-hot sum leaves a -0 as it is. */
const frit_function *frit_find_updates(frit_arena *arena, const frit_function *function, bool is_strict);
/* Lets masks and iotas be seen within the loops that use them, and drops the guards that an index does not need. The
 * same holds for it. */
const frit_function *frit_simplify_indices(frit_arena *arena, const frit_function *function);
/* Writes a product with a vector as a sum, if a mask then bounds that sum's loop. The same holds for it. */
const frit_function *frit_expand_masked_products(frit_arena *arena, const frit_function *function);
/* Transposes the arrays whose columns loops take one at a time, which costs memory. The same holds for it. */
const frit_function *frit_turn_columns(frit_arena *arena, const frit_function *function);

#endif
