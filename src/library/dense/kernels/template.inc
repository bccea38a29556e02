/* The one source of every set of kernels. A C file names the element type `real` and the table KERNELS, and includes an
 * instruction set's header, which defines these and includes this file:
 *
 *   TARGET, INLINE                    what a function and an inlined one are declared with
 *   vector, LANES, BLOCK_BYTES
 *   EACH_MICROKERNEL(X)               X(form, width, rows) for each micro-tile that suits its registers
 *   lane_mask, first_lanes(count), load_masked, store_masked
 *   multiply_add(a, b, c), sum_lanes(value)
 *   interleave(a, b, half)            the lanes of that half of a and of b, in turn
 *
 * For narrow kernels, `real` is the type of the sums, and narrow.inc says what else must be defined.
 */
#include "library/dense/kernels/shapes.inc"

#include <string.h>

/* Unrolled loops over constant bounds turn arrays of vectors into registers. */
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif

#define VECTOR_BYTES ((int64_t)sizeof(vector))
#define REAL_BYTES ((int64_t)sizeof(real))

INLINE vector load(const char *from) {
    vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store(char *to, vector value) {
    memcpy(to, &value, sizeof value);
}

INLINE vector broadcast(real value) {
    return value - (vector){0};
}

/* Masked stores are slow on some processors, so a whole vector avoids them. */
INLINE void store_first(char *to, vector value, int count) {
    if (count == LANES)
        store(to, value);
    else
        store_masked(to, value, first_lanes(count));
}

#include "library/dense/kernels/packing.inc"

#ifdef NARROW_BYTES
#include "library/dense/kernels/narrow.inc"
#else
enum { CORRECTS_SUMS = false };

INLINE vector broadcast_term(const char *from) {
    return broadcast(*(const real *)from);
}

INLINE vector add_products(vector a, vector b, vector sums) {
    return multiply_add(a, b, sums);
}

#define add_packed_products add_products

INLINE vector add_signed(vector sign, vector value, vector sums) {
    return multiply_add(sign, value, sums);
}

INLINE real total_of(vector sums) {
    return sum_lanes(sums);
}
#endif

/* The scatter uses packing's transpose. */
#include "library/dense/kernels/microkernels.inc"

#define DEFINE_MICROKERNEL(form, width, rows)                                                                          \
    TARGET static void microkernel_##form##_##rows##x##width(const frit_microtile *tile, const char *a, const char *b, \
                                                             char *c, int columns) {                                   \
        if (FRIT_FORM_##form == FRIT_FORM_INNER)                                                                       \
            inner_microkernel(tile, a, b, c, rows, width);                                                             \
        else                                                                                                           \
            column_microkernel(tile, a, b, c, columns, FRIT_FORM_##form, rows, width);                                 \
    }
EACH_MICROKERNEL(DEFINE_MICROKERNEL)

#ifndef NARROW_BYTES
#include "library/dense/kernels/depthwise.inc"
#include "library/dense/kernels/transforms.inc"

/* Zero times a number is zero if that is finite, and otherwise NaN. */
TARGET static bool all_finite(const char *array, int64_t count) {
    vector zeros = {0};
    int64_t i = 0;
    for (; i + 2 * (int64_t)LANES <= count; i += 2 * (int64_t)LANES)
        zeros += load(array + i * REAL_BYTES) * 0 + load(array + (i + LANES) * REAL_BYTES) * 0;
    for (; i < count; i += LANES)
        zeros += load_masked(array + i * REAL_BYTES, first_lanes((int)frit_min(LANES, count - i))) * 0;
    return sum_lanes(zeros) == 0;
}

#define EACH_COUNT_OF_POINTS(X, kind) X(kind, 1) X(kind, 4) X(kind, 6) X(kind, 8)
#define EACH_TRANSFORM(X) \
    EACH_COUNT_OF_POINTS(X, WEIGH_WINDOW) EACH_COUNT_OF_POINTS(X, EVALUATE) EACH_COUNT_OF_POINTS(X, COLLECT)
#define DEFINE_TRANSFORM(kind, points)                                                                             \
    TARGET static bool transform_##kind##_##points(const frit_transform_lines *pass, const char *from, char *to) { \
        return transform(pass, from, to, FRIT_##kind, points);                                                     \
    }
EACH_TRANSFORM(DEFINE_TRANSFORM)
#define LIST_TRANSFORM(kind, points) [FRIT_##kind][(points) / 2] = transform_##kind##_##points,
#endif

#define LIST_MICROKERNEL(form, width, rows) \
    [FRIT_FORM_##form][(width)-1][(rows)-1] = microkernel_##form##_##rows##x##width,
const frit_dense_kernels KERNELS = {
    .element_bytes = sizeof(real),
    .lanes = LANES,
    .block_bytes = BLOCK_BYTES,
    .microkernels = {EACH_MICROKERNEL(LIST_MICROKERNEL)},
    .pack = pack,
    .scatter = scatter,
    .add_partial_sums = add_partial_sums,
#ifdef NARROW_BYTES
    .narrow_bytes = NARROW_BYTES,
    .exchanged = &EXCHANGED_KERNELS,
    .pack_words = pack_words,
    .flip = CORRECTS_SUMS ? flip : NULL,
    .find_corrections = CORRECTS_SUMS ? find_corrections : NULL,
#else
    .transforms = {EACH_TRANSFORM(LIST_TRANSFORM)},
    .all_finite = all_finite,
    .depthwise = {EACH_DEPTHWISE_KERNEL(LIST_DEPTHWISE_KERNEL)},
#endif
};
