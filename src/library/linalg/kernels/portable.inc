/* The kernels for any processor, on the compiler's generic vectors. On Arm those are NEON's. See template.inc. */
#define TARGET
#define VECTOR_BITS 128
#include "library/linalg/kernels/types.inc"

enum { TILE_VECTORS = 2, TILE_COLUMNS = 4 };

INLINE vector load_first(const char *from, int count) {
    if (count == LANES)
        return load(from);
    vector value = {0};
    UNROLLED(i, LANES - 1)
    value[i] = i < count ? ((const real *)from)[i] : 0;
    return value;
}

static void store_first(char *to, vector value, int count) {
    if (count == LANES)
        store(to, value);
    else
        memcpy(to, &value, (size_t)count * sizeof(real));
}

INLINE vector multiply_add(vector a, vector b, vector c) {
#ifdef __aarch64__
    UNROLLED(i, LANES)
    c[i] = MATH(fma)(a[i], b[i], c[i]);
    return c;
#else
    return a * b + c;
#endif
}

static vector square_root(vector x) {
    for (int i = 0; i < LANES; i++)
        x[i] = MATH(sqrt)(x[i]);
    return x;
}

INLINE vector larger(vector x, vector y) {
    return choose(x > y, x, y);
}

INLINE unsigned bits_of(mask m) {
    unsigned bits = 0;
    UNROLLED(i, LANES)
    bits |= (unsigned)m[i] & 1U << i;
    return bits;
}

INLINE vector pick_lanes(vector x, mask numbers) {
    vector picked = x;
    UNROLLED(i, LANES)
    picked[i] = x[numbers[i] & (LANES - 1)];
    return picked;
}

#include "library/linalg/kernels/template.inc"
