/* The rules that the builder applies to each node as it is made. Each keeps the type, moves toward a simpler form so
 * that rewriting ends, and is exact: on floats it changes no value, and no sign of a zero. */
#ifndef FRIT_PASSES_SIMPLIFY_H
#define FRIT_PASSES_SIMPLIFY_H

#include "ir/compose.h"

/* The evaluator is slow and a kernel is fast, so only small arrays are folded. This also keeps a broadcast or a pad
 * from ever becoming a large constant. */
enum { FRIT_MAX_FOLDED_ELEMENTS = 256, FRIT_MAX_FOLDED_BYTES = 16 * FRIT_MAX_FOLDED_ELEMENTS };

/* All three are of the type frit_simplifier. The first includes the others. */
const frit_node *frit_simplify(frit_builder *b, const frit_node *node);
const frit_node *frit_simplify_view(frit_builder *b, const frit_node *node);
const frit_node *frit_simplify_elementwise(frit_builder *b, const frit_node *node);

/* Whether the node is a constant integer scalar. If so, writes its value, with a huge unsigned one as INT64_MAX. */
bool frit_constant_index(const frit_node *node, int64_t *value);

#endif
