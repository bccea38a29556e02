/* The kernels for NEON. See template.inc. */
#include "library/dense/kernels.h"

typedef real vector __attribute__((vector_size(16)));
typedef int lane_mask; /* NEON has no masks, so this is the count of lanes. */
enum { LANES = sizeof(vector) / sizeof(real), BLOCK_BYTES = 256 << 10 };

/* The largest keeps 24 sums, which leaves 8 of the 32 registers for the factors. */
// clang-format off
#ifdef NARROW_BYTES
#define EACH_MICROKERNEL(X) \
    ROWS_1_2_4(X, OUTER, 1) X(OUTER, 1, 6) ROWS_1_2_4(X, OUTER, 2) X(OUTER, 2, 6) \
    ROWS_1_2_4(X, OUTER, 3) X(OUTER, 3, 6) ROWS_1_2_4(X, OUTER, 4) X(OUTER, 4, 6) \
    ROWS_1_2_4(X, INNER, 1) ROWS_1_2_4(X, INNER, 2)
#else
#define EACH_MICROKERNEL(X) \
    ROWS_TO_8(X, OUTER, 1) ROWS_TO_8(X, OUTER, 2) ROWS_TO_6(X, OUTER, 3) ROWS_TO_6(X, OUTER, 4) \
    ROWS_1_2_4_8(X, LANEWISE, 1) ROWS_1_2_4(X, LANEWISE, 2) \
    ROWS_1_2_4_8(X, INNER, 1) ROWS_1_2_4(X, INNER, 2) ROWS_1_2_4(X, INNER, 3) ROWS_1_2_4(X, INNER, 4)
#endif
// clang-format on

#ifdef __aarch64__
#include <arm_neon.h>
#include <string.h>

#define TARGET
#define INLINE static inline __attribute__((always_inline))

INLINE lane_mask first_lanes(int count) {
    return count;
}

/* A word of narrow terms need not be aligned. */
INLINE real load_element(const char *from) {
    real value;
    memcpy(&value, from, sizeof value);
    return value;
}

/* A ragged vector goes in pieces of 8 and 4 bytes. A call here would make a tile spill its sums. */
INLINE vector load_masked(const char *from, lane_mask count) {
    const uint8_t *bytes = (const uint8_t *)from;
    if (__builtin_expect(count == LANES, true))
        return (vector)vld1q_u8(bytes);
    vector value = (vector)vcombine_u8(count >= LANES / 2 ? vld1_u8(bytes) : vdup_n_u8(0), vdup_n_u8(0));
    if (sizeof(real) == 4 && count == 1)
        value[0] = load_element(from);
    if (sizeof(real) == 4 && count == 3)
        value[LANES / 2] = load_element(from + sizeof(vector) / 2);
    return value;
}

INLINE void store_masked(char *to, vector value, lane_mask count) {
#pragma GCC unroll 4
    for (int i = 0; i < LANES; i++)
        if (i < count)
            ((real *)to)[i] = value[i];
}

INLINE vector multiply_add(vector a, vector b, vector c) {
    if (sizeof(real) == 4)
        return (vector)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
    return (vector)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
}

INLINE vector interleave(vector a, vector b, int half) {
    if (sizeof(real) == 4)
        return (vector)(half ? vzip2q_f32((float32x4_t)a, (float32x4_t)b) : vzip1q_f32((float32x4_t)a, (float32x4_t)b));
    return (vector)(half ? vzip2q_f64((float64x2_t)a, (float64x2_t)b) : vzip1q_f64((float64x2_t)a, (float64x2_t)b));
}

INLINE real sum_lanes(vector value) {
    return sizeof(real) == 4 ? (real)vaddvq_f32((float32x4_t)value) : (real)vaddvq_f64((float64x2_t)value);
}

#ifdef NARROW_BYTES
typedef uint32x4_t integers;

/* The C file gives the instruction as text, since compilers differ in how its intrinsic can be enabled for one file.
 * The directive lasts to the end of the file, so it also allows what the compiler's own flags may bring. */
INLINE integers dot_words(integers a, integers b, integers sums) {
    __asm__(".arch armv8.6-a+fp16+sve2\n" DOT_INSTRUCTION : "+w"(sums) : "w"(a), "w"(b));
    return sums;
}
#define DOT_WORDS dot_words

INLINE integers widen(const char *from) {
    uint64_t bits = 0;
    memcpy(&bits, from, (size_t)LANES * NARROW_BYTES);
    return vmovl_u16(NARROW_BYTES == 1 ? vget_low_u16(vmovl_u8(vcreate_u8(bits))) : vcreate_u16(bits));
}
#endif

#include "library/dense/kernels/template.inc"
#elif !defined(NARROW_BYTES)
/* Another processor plans for NEON when it compiles a library. That needs only to know which kernels there are. */
#include "library/dense/kernels/shapes.inc"

#include <stdlib.h>

#define LIST_MICROKERNEL(form, width, rows) \
    [FRIT_FORM_##form][(width)-1][(rows)-1] = (frit_microkernel)(void (*)(void))abort,
#define LIST_DEPTHWISE_KERNEL(taps, stride) [taps][stride] = (frit_depthwise_kernel)(void (*)(void))abort,
const frit_dense_kernels KERNELS = {.element_bytes = sizeof(real),
                                    .lanes = LANES,
                                    .block_bytes = BLOCK_BYTES,
                                    .microkernels = {EACH_MICROKERNEL(LIST_MICROKERNEL)},
                                    .depthwise = {EACH_DEPTHWISE_KERNEL(LIST_DEPTHWISE_KERNEL)}};
#endif
