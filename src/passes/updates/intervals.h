/* Value-range analysis of a graph's integers and bools. Its facts come from constants, iotas and the counters of loops.
 */
#ifndef FRIT_PASSES_UPDATES_INTERVALS_H
#define FRIT_PASSES_UPDATES_INTERVALS_H

#include "ir/graph.h"

/* Every element lies in it. It says nothing of a value whose type `frit_has_interval` rejects. */
typedef struct frit_interval {
    int64_t min, max;
} frit_interval;

static inline bool frit_has_interval(frit_dtype dtype) {
    return frit_dtype_is(dtype, FRIT_KIND_BITS) && dtype != FRIT_U64;
}

static inline bool frit_lies_within(frit_interval inner, frit_interval outer) {
    return inner.min >= outer.min && inner.max <= outer.max;
}

frit_interval frit_interval_of_type(frit_dtype dtype);
/* One for each node. `parameters` may be NULL if nothing is known of them. */
const frit_interval *frit_find_intervals(frit_arena *arena, const frit_function *function,
                                         const frit_interval *parameters);
/* Of the parameters of a loop's body or of a case's branches, from those of the function that has the op. */
const frit_interval *frit_intervals_inside(frit_arena *arena, const frit_node *control, const frit_interval *outside);

#endif
