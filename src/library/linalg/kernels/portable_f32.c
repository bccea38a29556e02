#define REAL_BITS 32
#define IS_COMPLEX 0
#define KERNELS frit_portable_f32_matrix_kernels
#include "library/linalg/kernels/portable.inc"
