/* Finds what a loop computes alike in every trip, and chooses the values to hoist. */
#ifndef FRIT_PASSES_LOOPS_INVARIANTS_H
#define FRIT_PASSES_LOOPS_INVARIANTS_H

#include "ir/builder.h"

/* The loop's condition or body, or a branch of a case within those. Each list has an entry for each node. */
typedef struct frit_hoisting {
    const frit_function *function;
    const frit_node **outside;       /* For an invariant node, its copy before the loop; otherwise NULL. */
    int *places;                     /* For a hoisted node, 1 more than its place in `hoisted`; otherwise 0. */
    struct frit_hoisting **branches; /* For a case that is not invariant; otherwise NULL. */
    int first, end;                  /* The hoisted values that come from it, or from its cases. */
} frit_hoisting;

typedef struct frit_invariants {
    frit_hoisting regions[2];
    frit_node_list hoisted; /* Before the loop. */
} frit_invariants;

/* Builds every invariant node before the loop. Those that are not hoisted are later dropped as dead. */
frit_invariants frit_find_invariants(frit_builder *outer, const frit_node *loop);

/* These two rebuild a region, in which `hoisted` stands for the hoisted values. The first returns the copy of one node,
 * given those of the nodes before it. The second copies them all, and ends the builder. */
const frit_node *frit_copy_or_take_hoisted(frit_builder *b, const frit_hoisting *h, const frit_node *node,
                                           const frit_node *const *copies, const frit_node *const *hoisted);
const frit_function *frit_end_with_hoisted(frit_builder *b, const frit_hoisting *h, const frit_node *const *arguments,
                                           const frit_node *const *hoisted);

#endif
