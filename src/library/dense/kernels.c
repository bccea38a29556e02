#include "library/dense/kernels.h"

const frit_dense_kernels *frit_dense_kernels_for(frit_isa isa, frit_dtype dtype) {
    static const frit_dense_kernels *const kernels[FRIT_ISA_COUNT][2] = {
        [FRIT_ISA_PORTABLE] = {&frit_portable_f32_kernels, &frit_portable_f64_kernels},
        [FRIT_ISA_NEON] = {&frit_neon_f32_kernels, &frit_neon_f64_kernels},
#ifdef __x86_64__
        [FRIT_ISA_AVX2] = {&frit_avx2_f32_kernels, &frit_avx2_f64_kernels},
        [FRIT_ISA_AVX512] = {&frit_avx512_f32_kernels, &frit_avx512_f64_kernels},
#endif
    };
    FRIT_ASSERT((dtype == FRIT_F32 || dtype == FRIT_F64) && kernels[isa][0]);
    return kernels[isa][dtype == FRIT_F64];
}

frit_microtile_shape frit_choose_microtile(const frit_dense_kernels *kernels, frit_microkernel_form form,
                                           int64_t columns) {
    int lanes = form == FRIT_FORM_INNER ? 1 : kernels->lanes;
    int widest = FRIT_MICROTILE_VECTORS;
    while (!kernels->microkernels[form][widest - 1][0])
        widest--;
    int64_t vectors = frit_ceil_div(columns, lanes);
    int width = (int)frit_ceil_div(vectors, frit_ceil_div(vectors, widest));
    int rows = FRIT_MICROTILE_ROWS;
    while (!kernels->microkernels[form][width - 1][rows - 1])
        rows--;
    return (frit_microtile_shape){rows, width * lanes, width};
}
