/* A dot with a small matrix that is mostly zeros, but for a band. `jax.image.resize` makes two. */
#ifndef FRIT_LIBRARY_DENSE_BANDED_H
#define FRIT_LIBRARY_DENSE_BANDED_H

#include "library/dense/contraction.h"
#include "library/library.h"

/* The contraction is a whole dot's, and `matrix` is FRIT_A or FRIT_B. Returns false if the shapes do not suit, or if
 * the limit on the workspace leaves no room. */
bool frit_prepare_banded(frit_arena *arena, const frit_library_options *options, const frit_contraction *whole,
                         int matrix, frit_routine *out);

#endif
