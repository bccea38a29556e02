/* A *nest* is a function that one loop nest computes, and so one kernel. It reads its parameters from memory, writes
 * its results there, and keeps everything between in registers. There are three kinds:
 * - A map, whose results all have the same number of elements. It may contain long reductions, if they reduce operands
 *   of one shape along the same dimensions, have that many results too, do not depend on each other, and are read only
 *   element for element.
 * - A scan, which is the nest's one result.
 * - An update in place, whose results are the nest's. The parameters that it updates are not otherwise read, but
 *   another may be the same array. */
#ifndef FRIT_PLAN_NEST_H
#define FRIT_PLAN_NEST_H

#include "ir/updates.h"

/* The operand's dimensions that a reduce or a scan runs along or, if `reduced` is false, the others. They ascend. */
frit_dims frit_reduction_dimensions(const frit_node *reduction, bool reduced);
/* How many elements of each operand make one result of a reduce. */
int64_t frit_reduced_length(const frit_node *reduce);
/* A long reduction is a loop. A short one is unrolled, and so can stand wherever an elementwise op can. */
bool frit_is_long_reduction(const frit_node *node);
/* Whether it has long reductions, and all are sums of thin products. Such a nest has a schedule of its own. */
bool frit_is_thin_nest(const frit_function *nest);
/* Whether it has a math function in f64, whose polynomial is too long for a processor to overlap with the next. */
bool frit_has_long_chains(const frit_function *nest);
/* Whether the sum that reads it fuses the multiply with its additions. */
bool frit_is_unrounded_product(const frit_node *node);
/* An update of most of an array, or of a tiny one, is computed afresh instead, and fuses like a view. */
bool frit_updates_in_place(const frit_node *node);
/* Whether each element of the node needs only the element of that operand with the same row-major number. */
bool frit_reads_same_element(const frit_node *node, int operand);

/* Whether an update in place may read this slice of its own array as it runs. That is so if the update has one element.
 * If the slice is read `element_for_element` with the updates, it is also so if the two are in one place or apart. */
bool frit_can_read_while_updating(const frit_node *update, const frit_node *slice, bool element_for_element);
/* For a nest that is an update, whether this parameter may be in the memory that it updates. */
bool frit_can_share_updated(frit_arena *arena, const frit_function *nest, int parameter);

/* For each parameter, whether the nest uses it only element for element, so that a result may overwrite it. That also
 * holds for x in `x.at[1:].add(y)`, where the slice undoes the shift that the update makes. */
const bool *frit_overwritable_inputs(frit_arena *arena, const frit_function *nest);
/* For each parameter, a number n with this property: for any divisor k of n, if the parameter and the results are each
 * cut into k equal contiguous strips, strip i of the results needs only strip i of the parameter. */
const int64_t *frit_aligned_rows(frit_arena *arena, const frit_function *nest);

#endif
