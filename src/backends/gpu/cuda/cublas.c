/* Dots that are batches of plain or transposed matrices. cuBLAS is column-major, so it computes the transposed product,
 * with the operands exchanged. */
#include "backends/gpu/cuda/card.h"
#include "ops/product.h"

typedef struct gemm {
    frit_routine own;
    frit_dtype dtype;
    int batch, m, n, k;
    bool has_k_minor[2]; /* In A and in B. */
    atomic_bool has_failed;
    frit_library_use use;
} gemm;

/* Whether each index is one axis, and the operands' matrices lie one after another. */
static bool is_batch_of_matrices(const frit_product *product) {
    for (int role = 0; role < FRIT_ROLE_COUNT; role++)
        if (product->axes[role].count > 1)
            return false;
    const frit_product_axis *batch = product->axes[FRIT_ROLE_BATCH].at;
    for (int array = FRIT_A; array <= FRIT_B; array++) {
        int64_t elements = frit_product_elements(product, array);
        if (elements > INT32_MAX || (batch->size > 1 && batch->size * batch->stride[array] != elements))
            return false;
    }
    return true;
}

#define MULTIPLY(function, real)                                                                                   \
    frit_cuda.function(handle, g->has_k_minor[FRIT_B] ? CUBLAS_OP_T : CUBLAS_OP_N,                                 \
                       g->has_k_minor[FRIT_A] ? CUBLAS_OP_N : CUBLAS_OP_T, n, m, k, &(real){1}, call->operands[1], \
                       g->has_k_minor[FRIT_B] ? k : n, (long long)n *k, call->operands[0],                         \
                       g->has_k_minor[FRIT_A] ? k : m, (long long)m *k, &(real){0}, call->results[0], n,           \
                       (long long)m *n, g->batch)

static cublasStatus_t multiply(cublasHandle_t handle, const gemm *g, const frit_call *call) {
    int m = g->m, n = g->n, k = g->k;
    return g->dtype == FRIT_F32 ? MULTIPLY(cublasSgemmStridedBatched, float)
                                : MULTIPLY(cublasDgemmStridedBatched, double);
}

static frit_status run_gemm(const void *state, const frit_call *call) {
    gemm *g = (gemm *)state;
    if (!atomic_load(&g->has_failed)) {
        frit_cuda_card *c = frit_enter_card(frit_gpu_of(call->driver));
        pthread_mutex_lock(&c->mutex);
        if (!c->blas && frit_cuda.cublasCreate_v2(&c->blas))
            c->blas = NULL;
        bool has_run = c->blas && !frit_cuda.cublasSetStream_v2(c->blas, c->streams[FRIT_COMPUTE_QUEUE]) &&
                       !multiply(c->blas, g, call);
        pthread_mutex_unlock(&c->mutex);
        frit_leave_card();
        frit_tell_library_use(&g->use, has_run);
        if (has_run)
            return NULL;
        atomic_store(&g->has_failed, true);
    }
    return g->own.run(g->own.state, call);
}

frit_routine frit_prefer_cublas(frit_arena *arena, const frit_options *options, const frit_operation *dot,
                                frit_routine own) {
    frit_product product;
    frit_describe_product(dot, &product);
    const frit_product_axis *k = product.axes[FRIT_ROLE_K].at;
    gemm *g = FRIT_NEW(arena, gemm);
    *g = (gemm){own,
                product.sum_dtype,
                .batch = (int)frit_product_size(&product, FRIT_ROLE_BATCH),
                .m = (int)frit_product_size(&product, FRIT_ROLE_M),
                .n = (int)frit_product_size(&product, FRIT_ROLE_N),
                .k = (int)k->size,
                .has_k_minor = {k->stride[FRIT_A] == 1, k->stride[FRIT_B] == 1},
                .use = {FRIT_CUBLAS, options->log, .result = frit_type_name(arena, dot->result_types[0])}};
    if (!is_batch_of_matrices(&product))
        return frit_decline_library(&g->use, "its operands are not batches of matrices", own);
    return (frit_routine){.run = run_gemm, g, own.workspace_bytes};
}
