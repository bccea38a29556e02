/* The *footprint* of some slices and updates is the list of the elements that they touch, by row-major number. It is
 * computed ahead of them all, so their indices must not depend on the array. */
#ifndef FRIT_PASSES_UPDATES_FOOTPRINTS_H
#define FRIT_PASSES_UPDATES_FOOTPRINTS_H

#include "passes/updates/parts.h"

typedef struct frit_footprint {
    frit_builder *b;
    frit_arena *scratch;
    frit_node_list parts; /* One vector for each distinct place. */
    int64_t elements;
} frit_footprint;

/* Whether the op reads a small part of its first operand. */
bool frit_reads_part(const frit_node *op);
/* Whether a loop or a case runs its regions few enough times for their footprints to be listed. */
bool frit_runs_few_times(frit_arena *scratch, const frit_node *control);

/* `known` has, for each node of the function, its value in the footprint's builder, or NULL. This fills in those from
 * `first` on that follow from the others by cheap ops, unless they are `withheld`. That may be NULL. */
void frit_compute_ahead(const frit_footprint *f, const frit_function *function, int first, const bool *withheld,
                        const frit_node **known);
/* Adds the place of a slice, a gather or an update. Returns where in the footprint it starts, or -1 if its indices are
 * not known. */
int64_t frit_add_place(frit_footprint *f, const frit_node *op, const frit_node *const *known);
/* Adds all that a loop or a case may touch of one operand, which it makes into this result. False if that is not known,
 * or if it does more with the operand than read and update parts. */
bool frit_add_places_within(frit_footprint *f, const frit_node *control, int result, const frit_node *const *known);

#endif
