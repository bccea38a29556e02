/* One part of an op that is cut along factors of its dimension rule. */
#ifndef FRIT_IR_CUT_H
#define FRIT_IR_CUT_H

#include "ir/builder.h"
#include "ir/dimensions.h"

/* Each list has an entry for each factor of the rule. A factor that slides or is uncuttable keeps its size. */
typedef struct frit_cut {
    const frit_dimension_rule *rule;
    const int64_t *sizes;
    /* Where the part starts, as a scalar integer; only read for a factor that needs it. NULL stands for 0. */
    const frit_node *const *offsets;
} frit_cut;

/* The part's shape, of a value whose dimensions have these factors. */
frit_dims frit_cut_shape(frit_cut cut, frit_ints whole, const frit_ints *dimensions);
/* The op on operands that are already cut. As from frit_build, an op with many results is returned as one node. */
const frit_node *frit_build_cut(frit_builder *b, const frit_node *whole, frit_cut cut,
                                const frit_node *const *operands);

#endif
