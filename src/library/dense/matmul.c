#include "library/dense/matmul.h"

#include "library/dense/contraction.h"

size_t frit_matmul_workspace_bytes(frit_isa isa) {
    return frit_largest_worker_bytes(frit_dense_kernels_for(isa, FRIT_F64));
}

void frit_multiply_matrices(frit_isa isa, const frit_matmul *product, void *workspace, frit_threads *threads) {
    const frit_dense_kernels *kernels = frit_dense_kernels_for(isa, product->dtype);
    int64_t element = kernels->element_bytes;
    frit_matmul_operand a = product->a;
    frit_matmul_operand b = product->b;
    frit_matmul_operand c = product->c;
    frit_contraction_axis axes[] = {
        {FRIT_ROLE_M, product->m, {a.row_stride * element, 0, c.row_stride * element}, NULL},
        {FRIT_ROLE_N, product->n, {0, b.column_stride * element, c.column_stride * element}, NULL},
        {FRIT_ROLE_K, product->k, {a.column_stride * element, b.row_stride * element, 0}, NULL},
    };
    frit_contraction contraction = {kernels, axes, FRIT_COUNT(axes), .store = product->store};
    frit_contraction_axis storage[FRIT_COUNT(axes) + FRIT_ROLE_COUNT];
    frit_contraction_plan plan = frit_plan_contraction(&contraction, storage);
    frit_schedule_contraction(&plan, frit_this_machine(), frit_threads_count(threads), 0);
    frit_share_packing(&plan, frit_this_machine(), plan.workers,
                       plan.workers * (int64_t)frit_matmul_workspace_bytes(isa));
    frit_contract(&plan, a.at, b.at, c.at, workspace, threads);
}
