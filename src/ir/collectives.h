/* What devices do together. Each collective is a custom call to one of a few targets, which move or combine whole
 * blocks. The layouts and the other reductions around those are ordinary ops, and so are fused.
 *
 * They are built without effects, so that dead ones go. Partitioning ends by fixing their order.
 */
#ifndef FRIT_IR_COLLECTIVES_H
#define FRIT_IR_COLLECTIVES_H

#include "ir/compose.h"

/* A block is an array without its first dimension, which has an entry for each member of the group. */
typedef enum frit_collective_kind {
    FRIT_ALL_REDUCE,     /* Of each operand. Only this one may have several, all of one element type. */
    FRIT_REDUCE_SCATTER, /* Member i gets the blocks i, reduced. */
    FRIT_ALL_GATHER,     /* Block j is member j's operand. */
    FRIT_ALL_TO_ALL,     /* Member i's block j is member j's block i. */
    FRIT_PERMUTE,        /* The rows are sources and targets. A device that is no target gets zeros. */
    FRIT_DEVICE_ID,      /* An i32. It has no operand and no groups. */
    FRIT_NO_COLLECTIVE,
} frit_collective_kind;

/* Rows of devices, in which each comes once. Those of an all-reduce or an all-gather may be padded with -1. */
typedef struct frit_groups {
    frit_ints devices;
    int width;
} frit_groups;

const char *frit_collective_target(frit_collective_kind kind);
frit_collective_kind frit_collective_kind_of(const frit_node *node);
/* Raises unless the node is well formed for so many devices. */
frit_groups frit_groups_of(frit_arena *arena, const frit_node *collective, int device_count);
/* What a reduction combines with: addition, or for real numbers the maximum or the minimum. */
frit_op frit_collective_monoid(const frit_node *collective);
/* Whether two reductions have the same groups, monoid and element type. */
bool frit_reduce_alike(const frit_node *a, const frit_node *b);
/* An integer of a custom call's configuration. */
int64_t frit_config_int(const frit_node *call, const char *name, int64_t otherwise);

/* This device's entry of the table, as an i32. */
const frit_node *frit_build_by_device(frit_builder *b, frit_ints table);

/* A reduce, of inputs and initial values, that passes over whatever has a false flag. So a region needs no identity.
 * Its last result says whether there was anything to reduce. */
const frit_node *frit_build_flagged_reduce(frit_builder *b, const frit_function *combiner,
                                           const frit_node *const *operands, const frit_node *flags,
                                           const frit_node *initial_flag, frit_ints dimensions);

/* A reduction adds. */
const frit_node *frit_build_collective(frit_builder *b, frit_collective_kind kind, frit_groups groups,
                                       const frit_node *x);
/* These four mean what StableHLO's ops do. A combiner has the element type of `x`, and NULL stands for addition. */
const frit_node *frit_build_all_gather(frit_builder *b, frit_groups groups, const frit_node *x, int dimension);
const frit_node *frit_build_all_to_all(frit_builder *b, frit_groups groups, const frit_node *x, int split, int concat);
const frit_node *frit_build_all_reduce(frit_builder *b, frit_groups groups, const frit_node *x,
                                       const frit_function *combiner);
const frit_node *frit_build_reduce_scatter(frit_builder *b, frit_groups groups, const frit_node *x,
                                           const frit_function *combiner, int dimension);

#endif
