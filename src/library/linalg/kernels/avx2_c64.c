#define REAL_BITS 32
#define IS_COMPLEX 1
#define KERNELS frit_avx2_c64_matrix_kernels
#include "library/linalg/kernels/avx2.inc"
