#define REAL_BITS 64
#define IS_COMPLEX 1
#define KERNELS frit_avx512_c128_matrix_kernels
#include "library/linalg/kernels/avx512.inc"
