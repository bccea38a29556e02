/* The primitives of AVX-512. See template.inc. */
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,avx512dq,avx512vl,avx512bw,fma" MORE_FEATURES)))
#define VECTOR_BYTES 64
#include "library/attention/kernels/vectors.inc"

enum { VECTORS = 4 };

INLINE vector multiply_add(vector a, vector b, vector c) {
    return _mm512_fmadd_ps(a, b, c);
}
