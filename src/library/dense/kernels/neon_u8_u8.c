#include <stdint.h>

typedef uint32_t real;
#define KERNELS frit_neon_u8_u8_kernels
#define EXCHANGED_KERNELS KERNELS
#define NARROW_BYTES 1
#define FLIPS_A 0
#define DOT_INSTRUCTION "udot %0.4s, %1.16b, %2.16b"
#include "library/dense/kernels/neon.inc"
