/* The kernels for NEON. See template.inc. */
#include "library/attention/kernels.h"

#define VECTOR_BYTES 16
enum { VECTORS = 4 };

#ifdef __aarch64__
#include <arm_neon.h>

#define TARGET
#include "library/attention/kernels/vectors.inc"

INLINE vector multiply_add(vector a, vector b, vector c) {
    return vfmaq_f32(c, a, b);
}

INLINE vector larger(vector a, vector b) {
    return vmaxq_f32(a, b);
}

INLINE vector interleave(vector a, vector b, int half) {
    return half ? vzip2q_f32(a, b) : vzip1q_f32(a, b);
}

INLINE words load_bytes(const void *from) {
    uint32_t bytes;
    memcpy(&bytes, from, sizeof bytes);
    return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
}

INLINE words load_shorts(const void *from) {
    return vmovl_u16(vld1_u16(from));
}

INLINE void store_shorts(void *to, words value) {
    vst1_u16(to, vmovn_u32(value));
}

INLINE vector load_f16(const void *from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

INLINE void store_f16(void *to, vector value) {
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(value)));
}

#define KERNELS frit_neon_attention_kernels
#include "library/attention/kernels/template.inc"
#else
/* Another processor plans for NEON when it compiles a library, and needs only the sizes for that. */
const frit_attention_kernels frit_neon_attention_kernels = {.lanes = VECTOR_BYTES / sizeof(float),
                                                            .panel_rows = VECTOR_BYTES / sizeof(float) * VECTORS};
#endif
