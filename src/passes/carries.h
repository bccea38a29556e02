#ifndef FRIT_PASSES_CARRIES_H
#define FRIT_PASSES_CARRIES_H

#include "ir/graph.h"

/* Whether it is the custom call `frit.unset`, whose result is memory that nothing has written. Its one operand only
 * tells it from others. */
bool frit_is_unset(const frit_node *node);

#endif
