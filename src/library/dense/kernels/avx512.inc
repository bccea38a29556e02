/* The kernels for AVX-512. See template.inc. */
#ifdef __x86_64__
#include "library/dense/kernels.h"

#include <immintrin.h>

#ifndef MORE_FEATURES
#define MORE_FEATURES ""
#endif
#define TARGET __attribute__((target("avx512f,avx512dq,avx512vl,avx512bw,fma,prfchw" MORE_FEATURES)))
#define INLINE static inline __attribute__((always_inline)) TARGET

typedef real vector __attribute__((vector_size(64)));
typedef __mmask16 lane_mask; /* A bit for each four bytes. */
enum { LANES = sizeof(vector) / sizeof(real), BLOCK_BYTES = 512 << 10 };

// clang-format off
#ifdef NARROW_BYTES
#define EACH_MICROKERNEL(X) \
    ROWS_1_TO_4_6(X, OUTER, 1) X(OUTER, 1, 8) ROWS_1_TO_4_6(X, OUTER, 2) X(OUTER, 2, 8) ROWS_1_TO_4_6(X, OUTER, 3) \
    ROWS_1_TO_4_6(X, OUTER, 4) ROWS_1_2_4(X, INNER, 1) ROWS_1_2_4(X, INNER, 2)
#else
#define EACH_MICROKERNEL(X) \
    ROWS_TO_8(X, OUTER, 1) ROWS_TO_8(X, OUTER, 2) ROWS_TO_8(X, OUTER, 3) ROWS_TO_6(X, OUTER, 4) \
    ROWS_1_2_4_8(X, LANEWISE, 1) ROWS_1_2_4_8(X, LANEWISE, 2) ROWS_1_2_4(X, LANEWISE, 3) ROWS_1_2_4(X, LANEWISE, 4) \
    ROWS_1_2_4_8(X, INNER, 1) ROWS_1_2_4(X, INNER, 2) ROWS_1_2_4(X, INNER, 3) ROWS_1_2_4(X, INNER, 4)
#endif
// clang-format on

INLINE lane_mask first_lanes(int count) {
    return (lane_mask)((1U << (count * sizeof(real) / 4)) - 1);
}

INLINE vector load_masked(const char *from, lane_mask mask) {
    return (vector)_mm512_maskz_loadu_ps(mask, from);
}

INLINE void store_masked(char *to, vector value, lane_mask mask) {
    _mm512_mask_storeu_ps(to, mask, (__m512)value);
}

INLINE vector multiply_add(vector a, vector b, vector c) {
    if (sizeof(real) == 4)
        return (vector)_mm512_fmadd_ps((__m512)a, (__m512)b, (__m512)c);
    return (vector)_mm512_fmadd_pd((__m512d)a, (__m512d)b, (__m512d)c);
}

INLINE vector interleave(vector a, vector b, int half) {
    __m512i low = sizeof(real) == 4 ? _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23)
                                    : _mm512_setr_epi32(0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23);
    return (vector)_mm512_permutex2var_ps((__m512)a, _mm512_add_epi32(low, _mm512_set1_epi32(8 * half)), (__m512)b);
}

INLINE real sum_lanes(vector value) {
    return sizeof(real) == 4 ? (real)_mm512_reduce_add_ps((__m512)value) : (real)_mm512_reduce_add_pd((__m512d)value);
}

#ifdef NARROW_BYTES
typedef __m512i integers;

INLINE integers widen(const char *from) {
    return NARROW_BYTES == 1 ? _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i_u *)from))
                             : _mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i_u *)from));
}
#endif

#include "library/dense/kernels/template.inc"
#endif
