/* Value-range analysis of the kernel's I32s, and the folding that it allows. Narrow integers are wrapped to their type
 * after each op, and indices are clamped, which mostly changes nothing:
 *
 *     c = and x, 15;  min(max(c, 0), 15)   ->   c = and x, 15 */
#ifndef FRIT_LOWER_RANGES_H
#define FRIT_LOWER_RANGES_H

#include "lower/emit.h"

/* From the ranges of its operands. It is all of I32 for another type. */
frit_value_range frit_find_range(const frit_emitter *e, const frit_instruction *in);
/* For an instruction on I32s, returns a simpler value that equals it, or 0. */
frit_value frit_fold_by_ranges(frit_emitter *e, const frit_instruction *in);
/* A value that equals the I32 in these bits, without a mask or a sign extension that only changes others. */
frit_value frit_unmasked(const frit_emitter *e, frit_value value, uint32_t bits);

#endif
