/* Vectors of VECTOR_BITS, and what any instruction set does with them alike. */
#include "library/linalg/kernels/scalars.inc"

#define LANES (VECTOR_BITS / REAL_BITS)
enum { VECTOR_BYTES = VECTOR_BITS / 8, WIDTH = LANES / PARTS /* The scalars in a vector. */ };

typedef real vector __attribute__((vector_size(VECTOR_BYTES)));
typedef integer mask __attribute__((vector_size(VECTOR_BYTES)));

#define TWO_LANES(f, i, d) f(i, d), f((i) + 1, d)
#define FOUR_LANES(f, i, d) TWO_LANES(f, i, d), TWO_LANES(f, (i) + 2, d)
#define EIGHT_LANES(f, i, d) FOUR_LANES(f, i, d), FOUR_LANES(f, (i) + 4, d)
#if LANES == 2
#define EACH_LANE(f, d) TWO_LANES(f, 0, d)
#elif LANES == 4
#define EACH_LANE(f, d) FOUR_LANES(f, 0, d)
#elif LANES == 8
#define EACH_LANE(f, d) EIGHT_LANES(f, 0, d)
#else
#define EACH_LANE(f, d) EIGHT_LANES(f, 0, d), EIGHT_LANES(f, 8, d)
#endif

/* Lane i takes lane f(i, d) of the two vectors end to end. */
#ifdef __clang__
#define SHUFFLE(x, y, f, d) __builtin_shufflevector(x, y, EACH_LANE(f, (d) % LANES))
#else
#define SHUFFLE(x, y, f, d) __builtin_shuffle(x, y, (mask){EACH_LANE(f, (d) % LANES)})
#endif
#define SHUFFLE_BY(x, y, f, d)        \
    ((d) == 1   ? SHUFFLE(x, y, f, 1) \
     : (d) == 2 ? SHUFFLE(x, y, f, 2) \
     : (d) == 4 ? SHUFFLE(x, y, f, 4) \
                : SHUFFLE(x, y, f, 8))
#define OPPOSITE(i, d) ((i) ^ (d))
#define EARLY_HALVES(i, d) ((i) & (d) ? LANES + (i) - (d) : (i))
#define LATE_HALVES(i, d) ((i) & (d) ? LANES + (i) : (i) + (d))

INLINE mask lane_numbers(void) {
    return (mask){EACH_LANE(OPPOSITE, 0)};
}

INLINE vector splat(real x) {
    return x - (vector){0};
}

INLINE vector load(const char *from) {
    vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store(char *to, vector value) {
    memcpy(to, &value, sizeof value);
}

INLINE vector choose(mask m, vector if_set, vector if_clear) {
    return (vector)((m & (mask)if_set) | (~m & (mask)if_clear));
}

INLINE vector magnitude(vector x) {
    return (vector)((mask)x & ~(mask)splat(-0.0F));
}

/* Lane i takes lane i ^ distance, which is a power of two. */
INLINE vector swap_lanes(vector x, int distance) {
    return SHUFFLE_BY(x, x, OPPOSITE, distance);
}

/* Transposes each 2 by 2 block of runs of `distance` lanes. */
INLINE void trade_lanes(vector *x, vector *y, int distance) {
    vector early = SHUFFLE_BY(*x, *y, EARLY_HALVES, distance);
    *y = SHUFFLE_BY(*x, *y, LATE_HALVES, distance);
    *x = early;
}
