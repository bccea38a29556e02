/* The product of an array with its own transpose, of which only one triangle is computed. */
#ifndef FRIT_LIBRARY_DENSE_SYMMETRIC_H
#define FRIT_LIBRARY_DENSE_SYMMETRIC_H

#include "library/dense/contraction.h"
#include "library/library.h"

/* The contraction is a dot's whose result is symmetric. Returns false if the whole product would be as quick, or if the
 * limit on the workspace leaves no room. */
bool frit_prepare_symmetric(frit_arena *arena, const frit_library_options *options, const frit_contraction *whole,
                            frit_routine *out);

#endif
