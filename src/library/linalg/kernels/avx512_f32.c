#define REAL_BITS 32
#define IS_COMPLEX 0
#define KERNELS frit_avx512_f32_matrix_kernels
#include "library/linalg/kernels/avx512.inc"
