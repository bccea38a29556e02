typedef float real;
#define KERNELS frit_neon_bf16_kernels
#define EXCHANGED_KERNELS KERNELS
#define NARROW_BYTES 2
#define FLIPS_A 0
#define DOT_INSTRUCTION "bfdot %0.4s, %1.8h, %2.8h"
#include "library/dense/kernels/neon.inc"
