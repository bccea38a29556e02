/* Argmax and argmin, which StableHLO writes as a reduction of values and their places. "Argmax" stands for both. */
#ifndef FRIT_PASSES_ARGMAX_H
#define FRIT_PASSES_ARGMAX_H

#include "passes/rewrite.h"

/* For an argmax along one dimension, FRIT_OP_MAXIMUM; for an argmin, FRIT_OP_MINIMUM; otherwise FRIT_OP_COUNT. */
frit_op frit_argmax_monoid(const frit_node *node);
/* Does to `x` what the argmax does to its own operand, with two plain reductions. Writes the best values and their
 * places. A best value of zero may have either sign. */
void frit_build_argmax(frit_builder *b, const frit_node *argmax, const frit_node *x, const frit_node *results[2]);

/* A rule. It leaves a very long row that is costly to compute for `frit_split_argmax_pass`, which follows fitting. */
bool frit_split_or_defer_argmax(const frit_match *m);
bool frit_has_argmax_to_split(const frit_function *function);
extern const frit_pass frit_split_argmax_pass;

#endif
