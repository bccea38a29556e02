/* The kernels for AVX2. See template.inc. */
#ifdef __x86_64__
#include "library/dense/kernels.h"

#include <immintrin.h>

#ifndef MORE_FEATURES
#define MORE_FEATURES ""
#endif
#define TARGET __attribute__((target("avx2,fma,prfchw" MORE_FEATURES)))
#define INLINE static inline __attribute__((always_inline)) TARGET

typedef real vector __attribute__((vector_size(32)));
typedef __m256i lane_mask;
enum { LANES = sizeof(vector) / sizeof(real), BLOCK_BYTES = 256 << 10 };

// clang-format off
#ifdef NARROW_BYTES
#define EACH_MICROKERNEL(X) \
    ROWS_1_TO_4_6(X, OUTER, 1) ROWS_1_TO_4_6(X, OUTER, 2) ROWS_1_2_4(X, INNER, 1) ROWS_1_2_4(X, INNER, 2)
#else
#define EACH_MICROKERNEL(X) \
    ROWS_TO_8(X, OUTER, 1) ROWS_TO_6(X, OUTER, 2) \
    ROWS_1_2_4_8(X, LANEWISE, 1) ROWS_1_2_4(X, LANEWISE, 2) \
    ROWS_1_2_4_8(X, INNER, 1) ROWS_1_2_4(X, INNER, 2)
#endif
// clang-format on

INLINE lane_mask first_lanes(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count * (int)sizeof(real)),
                              _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
}

INLINE vector load_masked(const char *from, lane_mask mask) {
    return (vector)_mm256_maskload_ps((const float *)from, mask);
}

INLINE void store_masked(char *to, vector value, lane_mask mask) {
    _mm256_maskstore_ps((float *)to, mask, (__m256)value);
}

INLINE vector multiply_add(vector a, vector b, vector c) {
    if (sizeof(real) == 4)
        return (vector)_mm256_fmadd_ps((__m256)a, (__m256)b, (__m256)c);
    return (vector)_mm256_fmadd_pd((__m256d)a, (__m256d)b, (__m256d)c);
}

INLINE vector interleave(vector a, vector b, int half) {
    bool single = sizeof(real) == 4;
    __m256 low = single ? _mm256_unpacklo_ps((__m256)a, (__m256)b) : (__m256)_mm256_unpacklo_pd((__m256d)a, (__m256d)b);
    __m256 high =
        single ? _mm256_unpackhi_ps((__m256)a, (__m256)b) : (__m256)_mm256_unpackhi_pd((__m256d)a, (__m256d)b);
    return (vector)(half ? _mm256_permute2f128_ps(low, high, 0x31) : _mm256_permute2f128_ps(low, high, 0x20));
}

INLINE real sum_lanes(vector value) {
    typedef real half_vector __attribute__((vector_size(16)));
    half_vector sum =
        (half_vector)_mm256_castps256_ps128((__m256)value) + (half_vector)_mm256_extractf128_ps((__m256)value, 1);
    sum += (half_vector)_mm_movehl_ps((__m128)sum, (__m128)sum);
    return sizeof(real) == 4 ? sum[0] + sum[1] : sum[0];
}

#ifdef NARROW_BYTES
typedef __m256i integers;

INLINE integers widen(const char *from) {
    return NARROW_BYTES == 1 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i_u *)from))
                             : _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i_u *)from));
}
#endif

#include "library/dense/kernels/template.inc"
#endif
