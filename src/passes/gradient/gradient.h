/* Reverse-mode gradients, as a pass that adds to a function while it is being built. What it adds has gradients too. */
#ifndef FRIT_PASSES_GRADIENT_GRADIENT_H
#define FRIT_PASSES_GRADIENT_GRADIENT_H

#include "ir/builder.h"

/* Writes the gradient of the float scalar `of` with respect to each input. The builder should never merge nodes. */
void frit_build_gradients(frit_builder *b, const frit_node *of, const frit_node *const *inputs, int count,
                          const frit_node **gradients);
/* A call that returns its argument, and so leaves nothing once it is inlined. */
const frit_node *frit_build_stop_gradient(frit_builder *b, const frit_node *x);

#endif
