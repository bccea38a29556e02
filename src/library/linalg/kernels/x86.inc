/* What AVX2 and AVX-512 spell alike. */

INLINE vector multiply_add(vector a, vector b, vector c) {
    return INTRINSIC(fmadd)(a, b, c);
}

INLINE vector square_root(vector x) {
    return INTRINSIC(sqrt)(x);
}

INLINE vector larger(vector x, vector y) {
    return INTRINSIC(max)(x, y);
}

INLINE unsigned bits_of(mask m) {
    return (unsigned)MASK_BITS(m);
}

#include "library/linalg/kernels/template.inc"
