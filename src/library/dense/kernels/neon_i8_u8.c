#include <stdint.h>

typedef uint32_t real;
#define KERNELS frit_neon_i8_u8_kernels
#define EXCHANGED_KERNELS frit_neon_u8_i8_kernels
#define NARROW_BYTES 1
#define FLIPS_A 0
#define DOT_INSTRUCTION "usdot %0.4s, %2.16b, %1.16b"
#include "library/dense/kernels/neon.inc"
