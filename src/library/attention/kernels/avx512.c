/* The kernels for AVX-512. See template.inc. */
#include "library/attention/kernels.h"

#ifdef __x86_64__
#define MORE_FEATURES ""
#include "library/attention/kernels/avx512.inc"

INLINE vector larger(vector a, vector b) {
    return _mm512_max_ps(a, b);
}

INLINE vector interleave(vector a, vector b, int half) {
    integers low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    return _mm512_permutex2var_ps(a, (__m512i)(low + 8 * half), b);
}

INLINE words load_bytes(const void *from) {
    return (words)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

INLINE words load_shorts(const void *from) {
    return (words)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
}

INLINE void store_shorts(void *to, words value) {
    _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)value));
}

INLINE vector load_f16(const void *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(from));
}

INLINE void store_f16(void *to, vector value) {
    _mm256_storeu_si256(to, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

#define HAS_MASKS
INLINE vector load_part(const void *from, int bytes) {
    return (vector)_mm512_maskz_loadu_epi8((UINT64_C(1) << bytes) - 1, from);
}

INLINE void store_part(void *to, vector value, int bytes) {
    _mm512_mask_storeu_epi8(to, (UINT64_C(1) << bytes) - 1, (__m512i)value);
}

#define HAS_SCALING
INLINE vector fraction_of(vector x) {
    return _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

INLINE vector scale_by_floor(vector value, vector x) {
    return _mm512_scalef_ps(value, x);
}

#define KERNELS frit_avx512_attention_kernels
#include "library/attention/kernels/template.inc"
#endif
