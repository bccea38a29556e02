#ifndef FRIT_PASSES_BINARY_SEARCHES_H
#define FRIT_PASSES_BINARY_SEARCHES_H

#include "passes/rewrite.h"

/* Whether a loop's body is one step of many searches, and the rule that unrolls such a loop. */
bool frit_steps_searches(const frit_node *loop);
bool frit_unroll_searches(const frit_match *m);

#endif
