/* The kernels for any processor, on the compiler's generic vectors. See template.inc. */
#include "ops/scalar.h"

#define TARGET
#define VECTOR_BYTES 16
#include "library/attention/kernels/vectors.inc"

enum { VECTORS = 2 };

INLINE vector multiply_add(vector a, vector b, vector c) {
    return a * b + c;
}

INLINE vector larger(vector a, vector b) {
    return choose(a > b, a, b);
}

INLINE vector interleave(vector a, vector b, int half) {
    return (vector){a[2 * half], b[2 * half], a[2 * half + 1], b[2 * half + 1]};
}

INLINE words load_bytes(const void *from) {
    const uint8_t *bytes = from;
    return (words){bytes[0], bytes[1], bytes[2], bytes[3]};
}

INLINE words load_shorts(const void *from) {
    uint16_t shorts[LANES];
    memcpy(shorts, from, sizeof shorts);
    return (words){shorts[0], shorts[1], shorts[2], shorts[3]};
}

INLINE void store_shorts(void *to, words value) {
    uint16_t shorts[] = {(uint16_t)value[0], (uint16_t)value[1], (uint16_t)value[2], (uint16_t)value[3]};
    memcpy(to, shorts, sizeof shorts);
}

static vector load_f16(const void *from) {
    vector value = {0};
    for (int i = 0; i < LANES; i++)
        value[i] = (float)frit_load_number(FRIT_F16, (const char *)from + 2 * i);
    return value;
}

static void store_f16(void *to, vector value) {
    for (int i = 0; i < LANES; i++)
        frit_store_number(FRIT_F16, (char *)to + 2 * i, value[i]);
}

#define KERNELS frit_portable_attention_kernels
#include "library/attention/kernels/template.inc"
