#ifndef FRIT_PASSES_EXPAND_RANDOM_H
#define FRIT_PASSES_EXPAND_RANDOM_H

#include "ir/builder.h"

/* Builds the two results of a RNG_BIT_GENERATOR node from elementwise ops and views, with the bits that XLA gives.
 * `state` stands for the node's operand. */
void frit_expand_rng_bits(frit_builder *b, const frit_node *node, const frit_node *state, const frit_node **results);

#endif
