/* Types of 2 and 4 bits. Within a program an element takes a byte. *Packed*, the elements of a row-major array share
 * bytes, the first in the low bits, and the last byte is filled up with zeros. */
#ifndef FRIT_OPS_SUB_BYTE_H
#define FRIT_OPS_SUB_BYTE_H

#include "ops/types.h"

/* When packed. It is 1 for any other type, whatever its size. */
static inline int frit_elements_per_byte(frit_dtype dtype) {
    int bits = frit_dtypes[dtype].bits;
    return bits == 2 || bits == 4 ? 8 / bits : 1;
}

static inline bool frit_is_sub_byte(frit_dtype dtype) {
    return frit_elements_per_byte(dtype) > 1;
}

/* The size of an array of any type, where sub-byte types are packed or are not. */
static inline int64_t frit_stored_bytes(frit_type type, bool is_packed) {
    return frit_ceil_div(frit_type_bytes(type), is_packed ? frit_elements_per_byte(type.dtype) : 1);
}

/* For a sub-byte type. The first may write over its source. */
void frit_pack_sub_bytes(frit_type type, void *packed, const void *elements);
/* The packed bytes may be the first of `elements`. */
void frit_unpack_sub_bytes(frit_type type, void *elements, const void *packed);

#endif
