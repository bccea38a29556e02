/* Chooses among the variants of kernels/template.inc. */
#include "library/linalg/matrix.h"
#include "library/variants.h"

#define EACH_TYPE(prefix, isa)                                                      \
    prefix frit_##isa##_f32_matrix_kernels, prefix frit_##isa##_f64_matrix_kernels, \
        prefix frit_##isa##_c64_matrix_kernels, prefix frit_##isa##_c128_matrix_kernels
#define ROW(isa) ((const frit_matrix_kernels *const[]){EACH_TYPE(&, isa)})

extern const frit_matrix_kernels EACH_TYPE(, portable), EACH_TYPE(, avx2), EACH_TYPE(, avx512);

static const frit_matrix_kernels *const *const variants[FRIT_ISA_COUNT] =
    FRIT_BY_ISA(ROW(portable), ROW(avx2), ROW(avx512));

const frit_matrix_kernels *frit_matrix_kernels_of(frit_isa isa, frit_dtype dtype) {
    frit_dtype real = frit_real_dtype(dtype);
    FRIT_ASSERT(frit_is_lapack_dtype(dtype));
    return variants[isa][2 * (real != dtype) + (real == FRIT_F64)];
}
