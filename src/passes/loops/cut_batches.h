/* Builds a loop over the parts of a batch, each of which runs its own copy of a loop or of a chain. */
#ifndef FRIT_PASSES_LOOPS_CUT_BATCHES_H
#define FRIT_PASSES_LOOPS_CUT_BATCHES_H

#include "ir/builder.h"
#include "passes/loops/batches.h"

/* If the parts do not divide the batch, the last overlaps the one before. */
typedef struct frit_batch_split {
    const frit_node *op;   /* A loop, or a case with one branch. */
    const bool *is_wanted; /* For each of its results. */
    const frit_batches *batches;
    frit_batch_class batch;
    const bool *is_partial; /* For each result, if the batch is summed. */
    int64_t rows, parts;    /* The rows are those of one part. */
} frit_batch_split;

static inline const frit_batch_region *frit_body_of(const frit_batch_split *s) {
    return &s->batches->regions[s->op->region_count - 1];
}

/* The value's dimension that is cut, or -1. */
static inline int frit_cut_dimension(const frit_batch_split *s, const frit_batch_region *r, const frit_node *value) {
    return frit_batch_dimension(s->batches, r, value, s->batch.number);
}

/* Whether the op reads or gives a value that is cut. */
bool frit_has_batch(const frit_batch_split *s, const frit_batch_region *r, const frit_node *op);
/* Writes the results that are wanted. */
void frit_build_in_parts(frit_builder *b, const frit_batch_split *s, const frit_node *const *operands,
                         const frit_node **results);

#endif
