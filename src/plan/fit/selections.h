/* A *selection* is a top_k or an argmax. Like a sum, it can be cut along its rows: the best so far, with their places,
 * are merged with the best of each slice. */
#ifndef FRIT_PLAN_FIT_SELECTIONS_H
#define FRIT_PLAN_FIT_SELECTIONS_H

#include "ir/builder.h"
#include "plan/fit/facts.h"

/* False for an argmax whose values are used, since merging may change the sign of a zero. */
bool frit_is_selection(const frit_facts *facts, const frit_node *op);

/* Merges a slice of the op's operand, which starts at `offset`, into the values and the places in `best`. Before the
 * first slice, they may hold anything. That slice has at least as many elements as are selected. */
void frit_merge_selection(frit_builder *b, const frit_node *op, const frit_node *slice, const frit_node *offset,
                          const frit_node *best[2]);

#endif
