/* Finds how an array that is computed from others lies in memory, by following single elements back to what they are
 * read from. Only speed depends on the answers. */
#ifndef FRIT_PASSES_WEIGHT_SOURCES_H
#define FRIT_PASSES_WEIGHT_SOURCES_H

#include "ir/graph.h"

/* Where one element comes from. Dynamic indices count as 0. */
typedef struct frit_weight_source {
    /* The largest array that it reads. It is NULL if the element is not cheap to compute from memory. */
    const frit_node *array;
    int64_t offset;  /* In that array. */
    uint64_t others; /* A hash of its offsets in the other arrays, such as scales. */
    uint64_t parts;  /* A hash of the parts of concatenations that it lies in. */
} frit_weight_source;

/* Whether it is a reduce with one term for each result, as in the test of bounds that JAX puts before a lookup. */
static inline bool frit_reduces_nothing(const frit_node *node) {
    return node->op == FRIT_OP_REDUCE && node->result_count == 1 &&
           frit_type_elements(node->result_types[0]) == frit_type_elements(node->operands[0]->type);
}

/* `element` is a row-major number. */
frit_weight_source frit_find_weight_source(const frit_node *x, int64_t element);

/* Neighbouring elements along a dimension, or neighbouring runs of them, which are evenly spaced in the source. */
typedef struct frit_strided_runs {
    frit_dims sizes, strides; /* Major first. The sizes multiply to that of the dimension. */
} frit_strided_runs;

/* Two codes in each byte along a dimension of 64 give the sizes [32, 2] and the strides [1, 0]. */
frit_strided_runs frit_find_strided_runs(const frit_node *x, int dimension);
/* How many elements along the dimension read the same elements of the other arrays. It divides the dimension's size. */
int64_t frit_find_group_size(const frit_node *x, int dimension);

#endif
