/* The gradient of a scan is a pair of loops. The *forward* loop stacks a layer in each trip, and the *backward* loop
 * reads those layers, last first. *Checkpointing* keeps only the forward loop's state at the start of each *segment* of
 * trips, and runs a segment again just before its layers are needed. */
#ifndef FRIT_PLAN_FIT_CHECKPOINTS_H
#define FRIT_PLAN_FIT_CHECKPOINTS_H

#include "plan/fit/slicing.h"

/* A segment may itself be cut into segments. Each such level runs the forward loop once more. */
enum { FRIT_MAX_CHECKPOINT_LEVELS = 4 };

typedef struct frit_loop_pair {
    const frit_node *forward, *backward;
    int64_t trips;
    bool *is_stack;    /* For each carry of the forward loop: it is a stack that only the backward loop reads, */
    bool *is_replayed; /* and: those stacks' layers depend on it. */
    int *stacks;       /* For each carry of the backward loop: which of those stacks it is, or -1. */
    int levels;
    int64_t lengths[FRIT_MAX_CHECKPOINT_LEVELS]; /* Of a segment at each level, the shortest first. */
    int64_t kept; /* If no more trips than this follow the last segment, their layers are stacked at once. */
} frit_loop_pair;

typedef struct frit_checkpointing {
    FRIT_VECTOR(frit_loop_pair) pairs; /* No loop is in two. */
    int64_t peak;
    double cycles;
} frit_checkpointing;

/* Chooses the fewest levels that reach the budget. The pairs are in the arena of the facts. */
frit_checkpointing frit_choose_checkpoints(frit_goal goal, const frit_timeline *timeline, const frit_facts *facts);
const frit_function *frit_build_checkpoints(frit_arena *arena, const frit_function *function,
                                            const frit_checkpointing *chosen);

#endif
