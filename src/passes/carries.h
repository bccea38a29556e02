/* What a loop's carries start as. */
#ifndef FRIT_PASSES_CARRIES_H
#define FRIT_PASSES_CARRIES_H

#include "ir/builder.h"

/* The custom call `frit.unset` gives memory that nothing has written. Its one operand only tells it from others. */
const frit_node *frit_build_unset(frit_builder *b, frit_type type);
bool frit_is_unset(const frit_node *node);
/* An array that is filled by itself, and merges with no other. */
const frit_node *frit_build_fill(frit_builder *b, const frit_node *scalar, frit_ints shape);

#endif
