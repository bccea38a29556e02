/* What the graph IR's element types and elementwise ops mean, in the kernel IR's few types and instructions.
 * Every function here acts on each lane alone, and ends for any bits in any lane. */
#ifndef FRIT_LOWER_ELEMENTS_ELEMENTS_H
#define FRIT_LOWER_ELEMENTS_ELEMENTS_H

#include "ir/graph.h"
#include "lower/emit.h"

/* One element in each lane. A bool is a mask of either width. An integer of up to 32 bits is an I32, extended by its
 * own signedness. A float of up to 32 bits is the F32 of exactly its value. `imag` is 0 unless the type is complex. */
typedef struct frit_element {
    frit_value real, imag;
} frit_element;

/* The type in which a real element, or a part of a complex one, is loaded and stored. */
frit_value_type frit_storage_type(frit_dtype dtype);
/* Whether the first type is a float of 16 bits that holds every value of the second, which is narrower. */
static inline bool frit_half_holds(frit_dtype half, frit_dtype narrow) {
    if (frit_dtype_is(narrow, FRIT_KIND_FLOAT))
        return half == FRIT_BF16 && frit_dtypes[narrow].bits <= 8 && narrow != FRIT_F8E8M0FNU;
    return (half == FRIT_BF16 || half == FRIT_F16) && frit_dtypes[narrow].bits <= frit_dtypes[half].mantissa_bits + 1;
}

/* From what a load gave, and to what a store takes. They leave complex numbers as they are. */
frit_element frit_decode_element(frit_emitter *e, frit_dtype dtype, frit_element stored);
frit_element frit_encode_element(frit_emitter *e, frit_dtype dtype, frit_element element);

frit_element frit_constant_element(frit_emitter *e, frit_dtype dtype, const void *bytes);
frit_element frit_convert_element(frit_emitter *e, frit_dtype from, frit_dtype to, frit_element element);
/* Takes a mask of either width, and bools of either width. */
frit_element frit_select_element(frit_emitter *e, frit_value mask, frit_element if_set, frit_element if_clear);

/* Any node with the trait ELEMENTWISE. Of its operands, only their element types are read. */
frit_element frit_emit_elementwise(frit_emitter *e, const frit_node *node, const frit_element *operands);

/* Whether the ops that read this node's floats must not see how they were made (frit_emit_opaque).
 *
 * A value that is computed in two places must get the same bits in both, or `x == x.max()` could be nowhere true. But a
 * function may take a shorter way if it sees how its operand was made, as `pow` does for a constant exponent. So that
 * is hidden wherever another place might not see it: for a value that is also stored, and for a choice that only some
 * schedules settle. A float that comes from a table, a mask or an integer is such a choice: it is a constant where its
 * index is. */
bool frit_must_be_opaque(const frit_node *node, bool is_stored);

#endif
