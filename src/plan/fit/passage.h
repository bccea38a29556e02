/* A dimension that passes through a loop, as a batch passes through a scan and through its gradient. */
#ifndef FRIT_PLAN_FIT_PASSAGE_H
#define FRIT_PLAN_FIT_PASSAGE_H

#include "ir/builder.h"
#include "plan/fit/facts.h"

/* A value of the body that lacks the dimension is either the same for every slice, or one slice's share of a sum. */
enum { FRIT_SAME_VALUE = FRIT_LACKS_FACTOR, FRIT_SHARE_OF_SUM = -3 };

typedef struct frit_passage {
    const frit_facts *body;
    int *dimensions; /* Of each of the body's values, and so first of the carries; or one of the two above. */
    int *factors;    /* Of each of its ops, or -1. */
    int64_t rows;
} frit_passage;

/* A rule for a loop, with a parallel factor for each passage. The results that lack it are as the passage says. */
frit_dimension_rule frit_find_passages(frit_arena *arena, const frit_node *loop, const frit_passage **passages);

/* The loop on one slice of `whole_rows`. Sums start from zero, as the whole loop's do. */
typedef struct frit_passage_slice {
    int64_t whole_rows, rows;
    const frit_node *first_row;
} frit_passage_slice;

const frit_node *frit_build_passage(frit_builder *b, const frit_node *loop, const frit_passage *passage,
                                    frit_passage_slice slice, const frit_node *const *operands);

#endif
