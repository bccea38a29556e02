/* The kernels for AVX2. See template.inc. */
#include "library/attention/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,fma,f16c")))
#define VECTOR_BYTES 32
#include "library/attention/kernels/vectors.inc"

enum { VECTORS = 2 };

INLINE vector multiply_add(vector a, vector b, vector c) {
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vector larger(vector a, vector b) {
    return _mm256_max_ps(a, b);
}

INLINE vector interleave(vector a, vector b, int half) {
    vector low = _mm256_unpacklo_ps(a, b), high = _mm256_unpackhi_ps(a, b);
    return half ? _mm256_permute2f128_ps(low, high, 0x31) : _mm256_permute2f128_ps(low, high, 0x20);
}

INLINE words load_bytes(const void *from) {
    return (words)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}

INLINE words load_shorts(const void *from) {
    return (words)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
}

INLINE void store_shorts(void *to, words value) {
    _mm_storeu_si128(
        to, _mm_packus_epi32(_mm256_castsi256_si128((__m256i)value), _mm256_extracti128_si256((__m256i)value, 1)));
}

INLINE vector load_f16(const void *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(from));
}

INLINE void store_f16(void *to, vector value) {
    _mm_storeu_si128(to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

#define KERNELS frit_avx2_attention_kernels
#include "library/attention/kernels/template.inc"
#endif
