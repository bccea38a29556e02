/* A dot of a matrix and a vector, or a batch of them. Nothing is planned or packed while it runs, and its kernels keep
 * up with the cache at any width. */
#ifndef FRIT_LIBRARY_LINALG_MATRIX_VECTOR_H
#define FRIT_LIBRARY_LINALG_MATRIX_VECTOR_H

#include "library/stages.h"

/* Only such contiguous lines of a matrix are prefetched. */
enum { FRIT_SHORT_LINE_BYTES = 512 };

/* Which operand is the matrix, or -1 if the product is not one of these. */
int frit_matrix_of_vector_product(const frit_product *product);
/* Returns false in that case too, and if the matrix has a prologue. The stages may be NULL. */
bool frit_prepare_matrix_vector(frit_arena *arena, const frit_library_options *options, const frit_product *product,
                                const frit_stages *stages, frit_routine *out);

#endif
