/* Arm's dot-product instructions have run only under an emulator. So a process uses their kernels only once those have
 * given the sums that plain C gives. */
#ifndef FRIT_LIBRARY_DENSE_NARROW_CHECK_H
#define FRIT_LIBRARY_DENSE_NARROW_CHECK_H

#include "library/dense/kernels.h"

/* Multiplies some small matrices of these types, in both forms and with ragged edges. It allocates nothing. */
bool frit_gives_right_sums(const frit_dense_kernels *kernels, frit_dtype a, frit_dtype b);

#endif
