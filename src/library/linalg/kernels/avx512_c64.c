#define REAL_BITS 32
#define IS_COMPLEX 1
#define KERNELS frit_avx512_c64_matrix_kernels
#include "library/linalg/kernels/avx512.inc"
