/* Builds the masks and biases of a match in the forms that take least memory. Each function reads values of the match's
 * function, unless it says that they are new, and gives new ones. */
#ifndef FRIT_PASSES_ATTENTION_TERMS_H
#define FRIT_PASSES_ATTENTION_TERMS_H

#include "passes/attention/match.h"

enum { FRIT_MOST_ELEMENTWISE_OPERANDS = 3 };

/* compact.c. Whether the value is elementwise, and the search may go on into it. */
bool frit_may_look_into(frit_attention_builder *a, frit_labelled value, int depth);
/* Finds the axes that an iota counts along. Returns false for any other node, or if they end within an axis. */
bool frit_find_counted_axes(frit_attention_builder *a, frit_labelled iota, frit_axis_order *axes);
/* These two apply an elementwise op to new values, along the axes of any of them. */
frit_labelled frit_build_labelled(frit_attention_builder *a, frit_node sketch, const frit_labelled *operands);
frit_labelled frit_build_combined(frit_attention_builder *a, frit_op op, frit_labelled x, frit_labelled y);
frit_labelled frit_build_compact(frit_attention_builder *a, frit_labelled value);

/* positions.c. An integer that is `slope` times the key's index, plus a new i64 value that lies between two limits. */
typedef struct frit_linear {
    int slope;
    frit_labelled rest;
    double least, most;
} frit_linear;

frit_labelled frit_build_i64(frit_attention_builder *a, int64_t value);
bool frit_find_linear(frit_attention_builder *a, frit_labelled value, int depth, frit_linear *l);
/* The op is ADD or SUBTRACT. */
frit_linear frit_linear_sum(frit_attention_builder *a, frit_op op, frit_linear x, frit_linear y);

/* masks.c. Makes the bounds and the mask leave only the keys at which a bool has this value. */
void frit_require_of_keys(frit_attention_builder *a, frit_labelled condition, bool value);
/* If the bias is only 0 and one negative number, does the same for where it is 0, and writes that number. */
bool frit_mask_by_bias(frit_attention_builder *a, frit_labelled bias, double sign, double *fill);

/* tables.c. Replaces the bias with a new table, and sets the shift, if it can. */
bool frit_tabulate_bias(frit_attention_builder *a, frit_labelled *bias);

#endif
