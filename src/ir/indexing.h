/* What a gather and a scatter have in common. Both pair each element of their *slices*, which are the gather's result
 * or the scatter's updates, with an element of the operand. Some dimensions of the slices run within a window of the
 * operand. The others, in order, are the batch dimensions of the indices, and choose where the window starts. */
#ifndef FRIT_IR_INDEXING_H
#define FRIT_IR_INDEXING_H

#include "ir/graph.h"

typedef struct frit_indexing {
    frit_ints window_dims;    /* Of the slices. */
    frit_ints collapsed_dims; /* Of the operand. */
    frit_ints operand_batching_dims, indices_batching_dims;
    frit_ints index_map; /* The dimension of the operand that each part of an index vector moves along. */
    int64_t index_vector_dim;
    int operand_rank;
    frit_type indices;
} frit_indexing;

frit_indexing frit_indexing_of(const frit_node *gather_or_scatter);
/* The dimensions of the indices other than the index vector's. */
frit_dims frit_index_batch_dims(const frit_indexing *indexing);
/* The dimensions of the operand that `window_dims` run along. */
frit_dims frit_operand_window_dims(const frit_indexing *indexing);

/* Whether a scatter's updates may be made in parts, which start from its region's identity and are then combined. Those
 * of a complex product may not, since multiplying by 1 makes NaN of an infinity that no update touches. */
static inline bool frit_can_scatter_in_parts(const frit_node *scatter) {
    frit_op monoid = frit_monoid_of(scatter->regions[0]);
    return monoid != FRIT_OP_COUNT &&
           !(monoid == FRIT_OP_MULTIPLY && frit_dtype_is(scatter->operands[0]->type.dtype, FRIT_KIND_COMPLEX));
}

/* A scatter of narrow floats rounds after each update, and so must make them in order. */
static inline bool frit_may_regroup_scatter(const frit_node *scatter) {
    return frit_can_scatter_in_parts(scatter) && !frit_is_narrow_float(scatter->operands[0]->type.dtype);
}

#endif
