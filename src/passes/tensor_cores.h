/* Products for a target with tensor cores. */
#ifndef FRIT_PASSES_TENSOR_CORES_H
#define FRIT_PASSES_TENSOR_CORES_H

#include "passes/rewrite.h"

/* Takes a dot or a convolution, and returns its sums as f32 or i32, from a product of f16, bf16 or i8. Returns NULL if
 * there is no such product. */
const frit_node *frit_build_tensor_product(frit_builder *b, const frit_node *node);

/* It takes the place of frit_legalize_dots_pass. */
extern const frit_pass frit_legalize_for_tensor_cores_pass;
/* It must follow every pass that may split a sum. */
extern const frit_pass frit_round_products_pass;

#endif
