/* The product of paired tiles. */
#include "library/attention/kernels.h"

#ifdef __x86_64__
#define MORE_FEATURES ",avx512bf16"
#include "library/attention/kernels/avx512.inc"

INLINE vector add_product(vector a, vector b, vector sums) {
    return _mm512_dpbf16_ps(sums, (__m512bh)a, (__m512bh)b);
}

#define MULTIPLY void frit_multiply_bf16_tiles
#include "library/attention/kernels/multiply.inc"
#endif
