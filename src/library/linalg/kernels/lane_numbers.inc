/* A *number* is the same element of as many matrices as there are lanes. No lane's value ever depends on another's:
 * where matrices need different steps, all take each step, under a mask. */
#include "library/linalg/lanes.h"

#if IS_COMPLEX
typedef struct number {
    vector re, im;
} number;
#define RE(x) ((x).re)
#define IM(x) ((x).im)
#define NUMBER(re, im) ((number){re, im})
#else
typedef struct number {
    vector re;
} number;
#define RE(x) ((x).re)
#define IM(x) splat(0)
#define NUMBER(re, im) ((number){re})
#endif

#define ELEMENT(m, row, column) (*(number *)address(&(m), row, column))

static TARGET void load_lanes(void *vectors, const void *matrices, int64_t step, int64_t reals, int64_t count) {
    transpose_reals(vectors, VECTOR_BYTES, matrices, step, count, reals, true);
}

static TARGET void store_lanes(const void *vectors, void *matrices, int64_t reals, int64_t count) {
    transpose_reals(matrices, reals * (int64_t)sizeof(real), vectors, VECTOR_BYTES, reals, count, false);
}

/* Sets aside a column-major matrix of numbers, or else of vectors, at the start of the work. */
INLINE frit_matrix_view take_matrix(char **work, int64_t rows, int64_t columns, int64_t bytes) {
    frit_matrix_view m = {*work, rows, columns, bytes, rows * bytes, false};
    *work += rows * columns * bytes;
    return m;
}

INLINE vector *take_vectors(char **work, int64_t count) {
    return (vector *)take_matrix(work, count, 1, VECTOR_BYTES).at;
}

INLINE number *take_numbers(char **work, int64_t count) {
    return (number *)take_vectors(work, count * PARTS);
}

INLINE bool any(mask m) {
    return bits_of(m) != 0;
}

INLINE vector with_sign_of(vector size, vector sign) {
    return choose((mask)splat(-0.0F), sign, size);
}

INLINE void exchange_where(mask m, vector *x, vector *y) {
    vector moved = choose(m, *y, *x);
    *y = choose(m, *x, *y);
    *x = moved;
}

/* Two powers of two whose product is 1. Times `down`, the size is near 1, unless it is 0. */
typedef struct scaling {
    vector down, up;
} scaling;

INLINE scaling scaling_for(vector size) {
    vector power = larger((vector)((mask)size & (mask)splat(INFINITY)), splat(LIMIT(MIN)));
    power = -larger(-power, splat(-1 / LIMIT(MIN)));
    return (scaling){(vector)((mask)splat(1) - (mask)power + (mask)splat(1)), power};
}

INLINE number number_of(vector x) {
    return NUMBER(x, splat(0));
}

INLINE number choose_number(mask m, number if_set, number if_clear) {
    return NUMBER(choose(m, RE(if_set), RE(if_clear)), choose(m, IM(if_set), IM(if_clear)));
}

INLINE number conjugate(number x) {
    return NUMBER(RE(x), -IM(x));
}

INLINE number negative(number x) {
    return NUMBER(-RE(x), -IM(x));
}

INLINE number scaled(number x, vector scale) {
    return NUMBER(RE(x) * scale, IM(x) * scale);
}

INLINE number product(number x, number y) {
    return NUMBER(IS_COMPLEX ? multiply_add(-IM(x), IM(y), RE(x) * RE(y)) : RE(x) * RE(y),
                  multiply_add(IM(x), RE(y), RE(x) * IM(y)));
}

INLINE number plus_product(number sum, number x, number y) {
    vector re = multiply_add(RE(x), RE(y), RE(sum));
    return NUMBER(IS_COMPLEX ? multiply_add(-IM(x), IM(y), re) : re,
                  multiply_add(IM(x), RE(y), multiply_add(RE(x), IM(y), IM(sum))));
}

INLINE number minus_product(number sum, number x, number y) {
    return plus_product(sum, negative(x), y);
}

INLINE vector plus_square(vector sum, number x) {
    sum = multiply_add(RE(x), RE(x), sum);
    return IS_COMPLEX ? multiply_add(IM(x), IM(x), sum) : sum;
}

INLINE vector pivot_size(number x) {
    return IS_COMPLEX ? magnitude(RE(x)) + magnitude(IM(x)) : magnitude(RE(x));
}

/* The larger of a size and of each part's. It passes over a NaN. */
INLINE vector largest_part(vector size, number x) {
    size = larger(magnitude(RE(x)), size);
    return IS_COMPLEX ? larger(magnitude(IM(x)), size) : size;
}

/* A complex divisor is scaled, so that its square is in range. */
typedef struct divisor {
    number turn;
    vector size, scale;
} divisor;

INLINE divisor divisor_of(number x) {
    if (!IS_COMPLEX)
        return (divisor){.size = RE(x)};
    vector scale = scaling_for(largest_part(splat(0), x)).down;
    x = scaled(x, scale);
    return (divisor){scaled(conjugate(x), splat(0.125F)), plus_square(splat(0), x) * 0.125F, scale};
}

INLINE number divided(number x, const divisor *d) {
    if (!IS_COMPLEX)
        return number_of(RE(x) / d->size);
    x = product(scaled(x, d->scale), d->turn);
    return NUMBER(RE(x) / d->size, IM(x) / d->size);
}

KERNEL void copy_numbers(const frit_matrix_view *to, const frit_matrix_view *from) {
    for (int64_t j = 0; j < from->columns; j++)
        for (int64_t i = 0; i < from->rows; i++)
            ELEMENT(*to, i, j) = ELEMENT(*from, i, j);
}
