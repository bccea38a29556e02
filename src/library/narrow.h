/* Which products of 8- and 16-bit operands the library computes as they are, with no widened copy. */
#ifndef FRIT_LIBRARY_NARROW_H
#define FRIT_LIBRARY_NARROW_H

#include "library/library.h"
#include "ops/product.h"

/* A dot-product instruction takes a *word* of consecutive terms from each operand, in each lane. */
enum { FRIT_WORD_BYTES = 4 };

/* Whether it has kernels for operands of these types. Their sums are f32 for bf16, and otherwise an i32 that wraps. */
bool frit_has_narrow_kernels(const frit_library_options *options, frit_dtype a, frit_dtype b);
/* Whether it also takes their layout. One operand, and in a convolution the input, must have an axis of K innermost,
 * which must be a whole number of 4-byte words. The other must have that same axis innermost, or else one of its own.
 */
bool frit_takes_narrow_product(const frit_library_options *options, const frit_product *product);

#endif
