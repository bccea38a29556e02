/* The kernels for AVX2. See template.inc. */
#ifdef __x86_64__
#include <immintrin.h>

#define TARGET FRIT_FOR_AVX2
#define VECTOR_BITS 256
#include "library/linalg/kernels/types.inc"

#if REAL_BITS == 32
#define INTRINSIC(name) _mm256_##name##_ps
#else
#define INTRINSIC(name) _mm256_##name##_pd
#endif
#define MASK_BITS(m) INTRINSIC(movemask)((vector)(m))

enum { TILE_VECTORS = IS_COMPLEX ? 2 : 3, TILE_COLUMNS = 4 };

INLINE vector load_first(const char *from, int count) {
    return INTRINSIC(maskload)((const real *)from, (__m256i)(lane_numbers() < count));
}

/* A masked store is slow on some processors. */
INLINE void store_first(char *to, vector value, int count) {
    if (count == LANES)
        store(to, value);
    else
        INTRINSIC(maskstore)((real *)to, (__m256i)(lane_numbers() < count), value);
}

/* The instruction moves units of four bytes. */
INLINE vector pick_lanes(vector x, mask numbers) {
#if REAL_BITS == 64
    numbers = 2 * numbers | (2 * numbers + 1) << 32;
#endif
    return (vector)_mm256_permutevar8x32_ps((__m256)x, (__m256i)numbers);
}

#include "library/linalg/kernels/x86.inc"
#endif
