/* Writes a dot with few rows as a thin product (ir/thin_product.h). */
#ifndef FRIT_PASSES_THIN_PRODUCTS_H
#define FRIT_PASSES_THIN_PRODUCTS_H

#include "ir/compose.h"

/* If the dot has the sizes of a thin product, returns which operand is the weights; otherwise -1. */
int frit_thin_weights_of(const frit_node *dot);
/* Returns the dot's sums, in a type of at least 32 bits. Returns NULL if the library is better for it. */
const frit_node *frit_build_thin_product(frit_builder *b, const frit_node *dot, bool has_narrow_kernels);

#endif
