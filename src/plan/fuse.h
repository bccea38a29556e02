/* Decides which values of a function are stored, and which nest stores each. */
#ifndef FRIT_PLAN_FUSE_H
#define FRIT_PLAN_FUSE_H

#include "base/machine.h"
#include "ir/graph.h"

/* Whether the op is never part of a nest. */
bool frit_stands_alone(const frit_node *node);

/* A stored node's *home* is the nest that stores it. Each list has an entry for each node, and an op's entry covers all
 * its results. */
typedef struct frit_nest_assignment {
    /* If a nest stores the node, the id of that nest's last node; otherwise -1. A node that is not stored, and does not
     * stand alone, is computed in every nest that needs it. Running the nests and the lone ops in the order of those
     * ids respects every dependence. */
    const int *nests;
    const char *const *reasons; /* Why it is stored. */
    const uint32_t *sliced; /* For an op of the library, a bit for each operand that it reads in place (slices.h). */
} frit_nest_assignment;

frit_nest_assignment frit_fuse(frit_arena *arena, const frit_machine *machine, const frit_function *function,
                               bool slices_in_place);

#endif
