/* The kernels for AVX-512. See template.inc. */
#ifdef __x86_64__
#include <immintrin.h>

#define TARGET FRIT_FOR_AVX512
#define VECTOR_BITS 512
#include "library/linalg/kernels/types.inc"

#if REAL_BITS == 32
#define INTRINSIC(name) _mm512_##name##_ps
#define MASK_BITS(m) _mm512_movepi32_mask((__m512i)(m))
#else
#define INTRINSIC(name) _mm512_##name##_pd
#define MASK_BITS(m) _mm512_movepi64_mask((__m512i)(m))
#endif

enum { TILE_VECTORS = 3, TILE_COLUMNS = 8 };

INLINE vector load_first(const char *from, int count) {
    return INTRINSIC(maskz_loadu)((1U << count) - 1, from);
}

INLINE void store_first(char *to, vector value, int count) {
    INTRINSIC(mask_storeu)(to, (1U << count) - 1, value);
}

INLINE vector pick_lanes(vector x, mask numbers) {
    return INTRINSIC(permutexvar)((__m512i)numbers, x);
}

#include "library/linalg/kernels/x86.inc"
#endif
