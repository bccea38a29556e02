/* Brings together the parts of an attention that JAX's `scan` spreads over several functions. */
#ifndef FRIT_PASSES_ATTENTION_LOOPS_H
#define FRIT_PASSES_ATTENTION_LOOPS_H

#include "ir/compose.h"

/* Returns a sketch of the same loop, whose body computes those of its invariant carries that are cheap to compute. Its
 * operands are still nodes of the loop's function. Each carry that the loop changes keeps its place. */
frit_node frit_sink_invariants(frit_arena *arena, const frit_node *loop);

#endif
