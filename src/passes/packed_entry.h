/* Makes a program take and give arrays of 2 and 4 bits packed (ops/sub_byte.h). */
#ifndef FRIT_PASSES_PACKED_ENTRY_H
#define FRIT_PASSES_PACKED_ENTRY_H

#include "ir/graph.h"

bool frit_has_sub_byte_entry(const frit_function *main);
/* Replaces the function, which has no calls, with one that has arrays of u8 for those. Returns the former types of its
 * parameters and then of its results, in `lasting`. */
const frit_type *frit_pack_entry(frit_arena *arena, frit_arena *lasting, const frit_function **main);

#endif
