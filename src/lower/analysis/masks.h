/* Finds the masks that bound a loop. Outside the range where such a mask holds, the loop's trips change nothing:
 *
 *     for j in 0..n:  s += select(j < i, a[j], 0)        ->   only j < i matters
 *     for j in 0..n:  x[j] = select(j >= i, y[j], x[j])  ->   only j >= i matters
 *
 * The body still tests the mask. So a loop may run over any range that includes this one, and gives the same bits. */
#ifndef FRIT_LOWER_ANALYSIS_MASKS_H
#define FRIT_LOWER_ANALYSIS_MASKS_H

#include "lower/analysis/domain.h"
#include "lower/views.h"

enum { FRIT_MAX_MASK_BOUNDS = 4 };

/* A trip matters only if `base + factor * counter` compares so with the limit's element at the position. Neither the
 * base nor that element changes along the loop, or along those inside it. */
typedef struct frit_mask_bound {
    const frit_index *base;
    int64_t factor; /* Not 0. */
    frit_direction direction;
    const frit_node *limit; /* Its values fit an int64_t. */
    frit_position position;
} frit_mask_bound;

typedef struct frit_mask_bounds {
    frit_mask_bound at[FRIT_MAX_MASK_BOUNDS];
    int count;
    /* In a map or a dynamic update, the other trips copy each result from the parameter of this number. So they may be
     * skipped only if the two are in one place. NULL for any other loop. */
    const int *copied;
    /* If not NULL, a bool that does not change along the loop either. Where it is true, there are no bounds. */
    const frit_node *waiver;
    frit_position waiver_position;
} frit_mask_bounds;

/* One loop, within those around it. */
typedef struct frit_masked_loop {
    frit_plain_loop loop;
    const frit_index *result; /* The row-major number that the loops around it have reached. */
    /* Likewise among the terms, if it is a loop of the reduction; otherwise NULL. The terms that do not matter may then
     * be no identity, but adding one of them does as much as adding all. So one must be kept at each end. */
    const frit_index *term;
    frit_value zero; /* In emission, the INDEX 0. It stands for the counters in the bounds' positions. */
    bool is_strict;
} frit_masked_loop;

/* A *gate* is a select that alone reads what a nest's reductions give. Where it takes its other side, they need not
 * run. */
typedef struct frit_gate {
    const frit_node *condition; /* NULL if there is no gate. It is read element for element, and needs no reduction. */
    bool opens_if;
} frit_gate;

frit_gate frit_find_gate(frit_arena *arena, const frit_domain *domain);

/* A quick test. If it fails, no loop has bounds. */
bool frit_may_have_masks(const frit_domain *domain);
frit_mask_bounds frit_find_mask_bounds(frit_indexer *x, const frit_domain *domain, frit_masked_loop loop);

#endif
