/* Sinking a transpose through an op whose arrays all have the same dimensions, but for those that it reduces. */
#ifndef FRIT_PASSES_PERMUTE_H
#define FRIT_PASSES_PERMUTE_H

#include "ir/builder.h"

/* Rewrites the sketch's attributes and starts for arrays that are transposed to this order. Returns false if a
 * transpose cannot sink through the op. */
bool frit_permute_op(frit_builder *b, frit_node *node, frit_ints order);
/* The order that the results have, if the operands have this one. */
frit_dims frit_order_of_results(const frit_node *node, frit_dims order);

#endif
