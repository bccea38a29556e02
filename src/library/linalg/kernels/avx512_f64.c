#define REAL_BITS 64
#define IS_COMPLEX 0
#define KERNELS frit_avx512_f64_matrix_kernels
#include "library/linalg/kernels/avx512.inc"
