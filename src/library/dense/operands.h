/* A product's operands as the kernels take them: in bytes, and with narrow terms in words (see kernels.h). */
#ifndef FRIT_LIBRARY_DENSE_OPERANDS_H
#define FRIT_LIBRARY_DENSE_OPERANDS_H

#include "library/dense/contraction.h"
#include "library/library.h"

typedef struct frit_dense_operands {
    const frit_dense_kernels *kernels;
    /* For narrow kernels, the bytes from one member of a word to the next, in A and in B. */
    int64_t member_steps[2];
} frit_dense_operands;

/* Chooses the kernels, and changes the product's strides from elements to bytes. If the kernels are narrow, it also
 * makes one axis of K count words. The library must take the product. */
frit_dense_operands frit_prepare_operands(const frit_library_options *options, frit_product *product);
/* Does that for a product with no windows, and lists its axes in their order. K is not to be split. */
frit_contraction frit_contraction_of(frit_arena *arena, const frit_library_options *options, frit_product *product);

#endif
