/* Finds the zeros that a solve need not work on, and checks that it is safe to pass them over. */
#include "library/dense/kernels.h"
#include "library/linalg/matrix.h"
#include "ops/scalar.h"

static bool is_zero(const char *element, frit_dtype dtype) {
    bool has_parts = frit_dtype_is(dtype, FRIT_KIND_COMPLEX);
    if (frit_real_dtype(dtype) == FRIT_F32)
        return ((const float *)element)[0] == 0 && ((const float *)element)[has_parts] == 0;
    return ((const double *)element)[0] == 0 && ((const double *)element)[has_parts] == 0;
}

/* Along whichever lines are contiguous. */
int64_t frit_count_zero_rows(frit_dtype dtype, frit_matrix_view m, bool from_top) {
    bool by_rows = m.across == frit_dtypes[dtype].bytes;
    m = from_top ? m : frit_reversed(m);
    int64_t count = m.rows;
    for (int64_t line = 0; line < (by_rows ? count : m.columns); line++) {
        const char *at = m.at + line * (by_rows ? m.down : m.across);
        int64_t length = by_rows ? m.columns : count, step = by_rows ? m.across : m.down, i = 0;
        while (i < length && is_zero(at + i * step, dtype))
            i++;
        if (i < length)
            count = by_rows ? line : i;
    }
    return count;
}

bool frit_is_regular_triangle(const frit_solver *solver, const frit_triangular_system *system) {
    frit_dtype real = frit_real_dtype(solver->dtype);
    const frit_dense_kernels *kernels = frit_dense_kernels_for(solver->isa, real);
    bool by_rows = system->a.across == frit_dtypes[solver->dtype].bytes, is_before = system->lower == by_rows;
    frit_matrix_view a = by_rows ? system->a : frit_transposed(system->a);
    for (int64_t i = 0; i < a.rows; i++) {
        int64_t first = is_before ? 0 : i + system->unit_diagonal,
                end = is_before ? i + !system->unit_diagonal : a.rows;
        const char *row = a.at + i * a.down;
        if (!kernels->all_finite(row + first * a.across, (end - first) * a.across / kernels->element_bytes) ||
            (!system->unit_diagonal && is_zero(row + i * a.across, solver->dtype)))
            return false;
    }
    return true;
}
