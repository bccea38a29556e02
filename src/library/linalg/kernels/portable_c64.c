#define REAL_BITS 32
#define IS_COMPLEX 1
#define KERNELS frit_portable_c64_matrix_kernels
#include "library/linalg/kernels/portable.inc"
