/* Dots in the form that a BLAS takes. */
#ifndef FRIT_OPS_MATRICES_H
#define FRIT_OPS_MATRICES_H

#include "ops/product.h"

/* Tensor cores read 8-bit integers in groups of this many. */
enum { FRIT_BYTE_GROUP = 4 };

/* Whether each index is one axis, and the operands' matrices lie one after another. */
static inline bool frit_is_batch_of_matrices(const frit_product *dot) {
    for (int role = 0; role < FRIT_ROLE_COUNT; role++)
        if (dot->axes[role].count > 1)
            return false;
    const frit_product_axis *batch = dot->axes[FRIT_ROLE_BATCH].at;
    for (int array = FRIT_A; array <= FRIT_B; array++)
        if (batch->size > 1 && batch->size * batch->stride[array] != frit_product_elements(dot, array))
            return false;
    return true;
}

/* For a batch of matrices: whether both operands have their terms innermost, and the terms and the result's columns
 * come in whole groups. */
static inline bool frit_has_byte_groups(const frit_product *dot) {
    const frit_product_axis *k = dot->axes[FRIT_ROLE_K].at;
    return k->stride[FRIT_A] == 1 && k->stride[FRIT_B] == 1 && k->size % FRIT_BYTE_GROUP == 0 &&
           frit_product_size(dot, FRIT_ROLE_N) % FRIT_BYTE_GROUP == 0;
}

/* Whether a sum of products of i8 may leave the range of i32. Tensor cores may then saturate. */
static inline bool frit_may_overflow_byte_sums(const frit_product *dot) {
    return frit_product_size(dot, FRIT_ROLE_K) > INT32_MAX / (INT8_MIN * INT8_MIN);
}

#endif
