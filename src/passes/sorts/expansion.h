/* Sorts, and scatters that need one, in the compiler's own ops. They are for a device with thousands of threads, so
 * they do more work than a CPU's routines would, and take few steps. */
#ifndef FRIT_PASSES_SORTS_EXPANSION_H
#define FRIT_PASSES_SORTS_EXPANSION_H

#include "library/sort/keys.h"
#include "passes/rewrite.h"

/* Afterwards there is no sort or top_k, unless its rows are longer than this. */
extern const frit_pass frit_expand_sorts_pass;
enum { FRIT_MAX_EXPANDED_ROW = 1 << 29 };
/* Sorts the updates of long scatters by their places. It leaves sorts for the pass above. */
extern const frit_pass frit_group_scatters_pass;

/* These take matrices, and give the *order* of each row: the i32 columns of its elements, from first to last. Equal
 * elements keep their order. The first gives only so many, and is in rank_merge.c; the second is in network.c. */
const frit_node *frit_build_order_by_keys(frit_builder *b, const frit_node *const *operands, frit_sort_keys keys,
                                          int64_t count);
const frit_node *frit_build_order_by_comparator(frit_builder *b, const frit_node *const *operands,
                                                const frit_function *comparator);

static inline const frit_node *frit_build_like_bits(frit_builder *b, const frit_node *model, int64_t bits) {
    return frit_build_bits(b, frit_scalar_type(model->type.dtype), (uint64_t)bits);
}

/* An op on integers whose second operand is a constant. */
static inline const frit_node *frit_build_with_bits(frit_builder *b, frit_op op, const frit_node *x, int64_t bits) {
    return frit_build_binary(b, op, x, frit_build_like_bits(b, x, bits));
}

#endif
