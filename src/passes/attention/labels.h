/* Values whose elements are labelled with attention's axes, so that a match does not depend on any layout.
 *
 * A label lists the axes in row-major order, and ignores where the node's dimensions begin and end. So a reshape keeps
 * it, a transpose permutes it, and a broadcast adds to it. No axis has a size of 1. */
#ifndef FRIT_PASSES_ATTENTION_LABELS_H
#define FRIT_PASSES_ATTENTION_LABELS_H

#include "ir/compose.h"
#include "ops/attention.h"

typedef struct frit_axis_order {
    int8_t at[FRIT_ATTENTION_AXES];
    int count;
} frit_axis_order;

typedef struct frit_labelled {
    const frit_node *node;
    frit_axis_order axes;
} frit_labelled;

typedef struct frit_axis_sizes {
    int64_t of[FRIT_ATTENTION_AXES];
    /* If `split_size` is not 0, a dimension ended within this outer axis, after a major part of that size. */
    int split_axis;
    int64_t split_size;
} frit_axis_sizes;

/* The axes of dimension d are those from starts[d] up to starts[d + 1]. */
typedef struct frit_grouped_axes {
    frit_axis_order axes;
    int8_t starts[FRIT_MAX_RANK + 1];
} frit_grouped_axes;

/* A bit for each axis. */
unsigned frit_axis_set(frit_axis_order axes);
/* The axes of the set, in the order in which they come in `order`. */
frit_axis_order frit_axes_among(frit_axis_order order, unsigned set);
/* The same axes, with this one last if it is among them. */
frit_axis_order frit_with_axis_last(frit_axis_order axes, int axis);
frit_dims frit_shape_along(const frit_axis_sizes *sizes, frit_axis_order axes);

/* Returns false if a dimension ends within an axis. */
bool frit_group_axes(frit_axis_sizes *sizes, frit_axis_order axes, frit_ints shape, frit_grouped_axes *grouped);
void frit_append_group(frit_axis_order *axes, const frit_grouped_axes *grouped, int64_t dimension);

/* The origin of a value, behind reshapes, transposes, broadcasts and conversions that widen a float. */
frit_labelled frit_origin_of(frit_axis_sizes *sizes, frit_labelled value);
/* The origin of an operand of an elementwise op. */
frit_labelled frit_operand_origin(frit_axis_sizes *sizes, frit_labelled value, int operand);
bool frit_same_labelled(frit_labelled a, frit_labelled b);
/* Sets the origin if it is not set. Returns whether it is now this one. */
bool frit_claim_origin(frit_labelled *origin, frit_labelled value);
/* Labels an elementwise op, or a view that keeps the count of elements, from its operand's label. */
bool frit_label_reader(frit_axis_sizes *sizes, const frit_node *reader, frit_axis_order of_operand,
                       frit_axis_order *axes);
/* Labels the operand of a reduction whose one long dimension is the key. Returns false for any other node. */
bool frit_label_reduced(frit_axis_sizes *sizes, frit_labelled result, frit_op monoid, frit_labelled *operand);

/* The value with a dimension for each of these axes, which include its own. */
const frit_node *frit_arrange(frit_builder *b, const frit_axis_sizes *sizes, frit_labelled value, frit_axis_order axes);

static inline bool frit_has_axis(frit_labelled value, int axis) {
    return frit_axis_set(value.axes) >> axis & 1;
}

#endif
