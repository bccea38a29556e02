#define REAL_BITS 64
#define IS_COMPLEX 0
#define KERNELS frit_portable_f64_matrix_kernels
#include "library/linalg/kernels/portable.inc"
