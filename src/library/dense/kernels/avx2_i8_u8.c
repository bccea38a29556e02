#include <stdint.h>

typedef uint32_t real;
#define KERNELS frit_avx2_i8_u8_kernels
#define EXCHANGED_KERNELS frit_avx2_u8_i8_kernels
#define NARROW_BYTES 1
#define FLIPS_A 0
#define MORE_FEATURES ",avxvnni"
#define DOT_WORDS(a, b, sums) _mm256_dpbusd_avx_epi32(sums, b, a)
#include "library/dense/kernels/avx2.inc"
