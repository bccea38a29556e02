/* What every ISA spells alike. The including file defines TARGET and VECTOR_BYTES. */
#include "library/attention/kernels.h"

#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline)) TARGET

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t integers __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
enum { LANES = VECTOR_BYTES / 4, LANE_BITS = LANES == 16 ? 4 : LANES == 8 ? 3 : 2 };

INLINE vector load(const void *from) {
    vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store(void *to, vector value) {
    memcpy(to, &value, sizeof value);
}

/* It keeps every bit, since a pair of bf16 may look like any f32. */
INLINE vector splat(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (vector)((words){0} + bits);
}

INLINE vector choose(integers condition, vector x, vector y) {
    return (vector)((condition & (integers)x) | (~condition & (integers)y));
}
