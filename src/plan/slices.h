/* A slice whose elements are next to each other in its array needs no copy: a routine of the library can be given its
 * address. That is how a product reads one layer of the weights that a scan has stacked.
 *
 *     w = dynamic_slice(stack: f32[12,768,768], i, 0, 0)
 *     y = dot(x, reshape(w))                                 ->     dot(x, stack + 768 * 768 * clamp(i, 0, 11))
 */
#ifndef FRIT_PLAN_SLICES_H
#define FRIT_PLAN_SLICES_H

#include "image/image.h"
#include "ir/graph.h"

/* The slice that this operand is, under any reshapes, if the op can read it in place; or NULL. */
const frit_node *frit_slice_in_place(const frit_node *op, int operand);

typedef FRIT_VECTOR(frit_image_shift) frit_shift_list;

/* Adds the terms of the slice's offset. The starts that they read go to the end of `inputs`, and a shift's `start` is a
 * place there. */
void frit_list_shifts(frit_arena *arena, const frit_node *slice, int operand, frit_shift_list *shifts,
                      frit_node_list *inputs);

#endif
