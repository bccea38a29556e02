/* A loop's *batches*: the dimensions along which nothing in it, at any depth, mixes one row with another. */
#ifndef FRIT_PASSES_LOOPS_BATCHES_H
#define FRIT_PASSES_LOOPS_BATCHES_H

#include "ir/dimensions.h"

/* The loop's condition or body, or a region of a loop or a case within them. Each list has an entry for each node. */
typedef struct frit_batch_region {
    const frit_function *function;
    int *first_dimensions, *first_factors; /* Numbers in the union-find. The others follow these. */
    frit_dimension_rule *rules;
    struct frit_batch_region **regions;
} frit_batch_region;

/* Dimensions that must be cut together. Each one's size is a multiple of `rows`, which is 1 if they cannot be cut. */
typedef struct frit_batch_class {
    int number;
    int64_t rows;
    bool is_summed; /* Some op adds its rows up. */
} frit_batch_class;

typedef struct frit_batches {
    frit_arena *arena;
    FRIT_VECTOR(frit_batch_class) sets; /* The union-find. An entry's `number` is its parent's. */
    frit_batch_region *regions;
} frit_batches;

/* Takes a loop or a case. Returns NULL if that has effects, or calls anything but linear algebra. Neither a plain sum
 * nor a loop's test of whether any row goes on counts as mixing the rows.  */
const frit_batches *frit_find_batches(frit_arena *arena, const frit_node *loop);
frit_batch_class frit_batch_at(const frit_batches *batches, const frit_batch_region *region, const frit_node *value,
                               int dimension);
/* The value's dimension, or the op's factor, that is of the class with this number; or -1. */
int frit_batch_dimension(const frit_batches *batches, const frit_batch_region *region, const frit_node *value,
                         int number);
int frit_batch_factor(const frit_batches *batches, const frit_batch_region *region, const frit_node *op, int number);

/* If the loop goes on only while any element of an array is true, returns the reduction in its condition that tests
 * that. Otherwise returns NULL. */
const frit_node *frit_find_any_test(const frit_node *loop);
/* Whether a part of the batch may leave the loop once its own rows are done, which holds if later trips would leave
 * them as they are. Carries that lack the batch may then end with other values. */
bool frit_done_rows_stay(const frit_batches *batches, const frit_batch_region *regions, const frit_node *loop,
                         int number);
/* Whether it is a dot or a sum in 32 bits or more, so that it can be added up in parts. */
bool frit_is_plain_sum(const frit_node *op);
/* For each result of the op whose batches these are, whether the parts' results must be added up. Returns NULL if
 * anything within it needs a whole sum. */
const bool *frit_find_partial_sums(const frit_batches *batches, const frit_node *op, int number);

#endif
