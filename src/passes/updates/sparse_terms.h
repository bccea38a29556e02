/* A *sparse term* is an array that is zero but in a few places, as the gradient of a lookup or of a slice is. It is
 * made from zeros by updates, pads, sums, and elementwise ops that keep zeros. */
#ifndef FRIT_PASSES_UPDATES_SPARSE_TERMS_H
#define FRIT_PASSES_UPDATES_SPARSE_TERMS_H

#include "passes/updates/parts.h"

/* Whether every element is a zero, of either sign. */
bool frit_is_zeros(const frit_node *node);
/* Whether it is a sparse term whose places are so few that updating them is quicker than a pass over the array. */
bool frit_is_sparse_term(const frit_node *node);

#endif
