/* Dots that are batches of plain or transposed matrices, through cuBLASLt. It is column-major, so it computes the
 * transposed product, with the operands exchanged. Algorithms are chosen when the program is loaded, so that a run only
 * queues work. */
#include "backends/gpu/cuda/card.h"
#include "ops/matrices.h"

enum { MOST_WORKSPACE = 32 << 20, VECTOR_BYTES = 16 };

/* An array that is a part of another may be aligned only for its elements, so there is an algorithm for that too. */
enum { FOR_VECTORS, FOR_ELEMENTS, ALIGNMENTS };

typedef struct gemm {
    frit_routine own;
    frit_dtype sum_dtype;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layouts[FRIT_ARRAYS];
    cublasLtMatmulPreference_t preference;
    struct algorithm {
        int count; /* 0 if there is none. */
        uint32_t alignments[FRIT_ARRAYS];
        frit_cublas_choice choice;
    } algorithms[ALIGNMENTS];
    atomic_bool has_failed;
    frit_library_use use;
} gemm;

#define SET(kind, descriptor, attribute, type, value) \
    (!frit_cuda.cublasLt##kind##SetAttribute(descriptor, attribute, &(type){(type)(value)}, sizeof(type)))

/* NULL if it does. */
static const char *why_unsuited(const frit_product *dot) {
    if (!frit_is_batch_of_matrices(dot))
        return "its operands are not batches of matrices";
    if (frit_max(frit_product_elements(dot, FRIT_A), frit_product_elements(dot, FRIT_B)) > INT32_MAX)
        return "an operand is too large";
    if (dot->dtypes[FRIT_A] == FRIT_I8 && (!frit_has_byte_groups(dot) || frit_may_overflow_byte_sums(dot)))
        return "its integers are not in groups of 4, or their sums may overflow";
    return NULL;
}

static cudaDataType_t type_of(frit_dtype dtype) {
    switch (dtype) {
    case FRIT_I8: return CUDA_R_8I;
    case FRIT_I32: return CUDA_R_32I;
    case FRIT_F16: return CUDA_R_16F;
    case FRIT_BF16: return CUDA_R_16BF;
    case FRIT_F32: return CUDA_R_32F;
    default: return CUDA_R_64F;
    }
}

static void destroy_descriptors(void *resource) {
    const gemm *g = resource;
    for (int array = 0; array < FRIT_ARRAYS; array++)
        if (g->layouts[array])
            frit_cuda.cublasLtMatrixLayoutDestroy(g->layouts[array]);
    if (g->operation)
        frit_cuda.cublasLtMatmulDescDestroy(g->operation);
    if (g->preference)
        frit_cuda.cublasLtMatmulPreferenceDestroy(g->preference);
}

/* What cuBLAS calls rows is the minor index. */
static bool describe_matrices(gemm *g, const frit_product *dot, int array, frit_role minor, frit_role major) {
    int64_t rows = frit_product_size(dot, minor), columns = frit_product_size(dot, major);
    cublasLtMatrixLayout_t *layout = &g->layouts[array];
    return !frit_cuda.cublasLtMatrixLayoutCreate(layout, type_of(dot->dtypes[array]), (uint64_t)rows, (uint64_t)columns,
                                                 rows) &&
           SET(MatrixLayout, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t,
               frit_product_size(dot, FRIT_ROLE_BATCH)) &&
           SET(MatrixLayout, *layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t, rows * columns);
}

static bool describe(gemm *g, const frit_product *dot, bool uses_tf32) {
    const frit_role m = FRIT_ROLE_M, n = FRIT_ROLE_N, k = FRIT_ROLE_K;
    bool turns_a = dot->axes[k].at->stride[FRIT_A] != 1, turns_b = dot->axes[k].at->stride[FRIT_B] == 1;
    cublasComputeType_t compute = g->sum_dtype == FRIT_I32   ? CUBLAS_COMPUTE_32I
                                  : g->sum_dtype == FRIT_F64 ? CUBLAS_COMPUTE_64F
                                  : uses_tf32                ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                             : CUBLAS_COMPUTE_32F;
    return !frit_cuda.cublasLtMatmulDescCreate(&g->operation, compute, type_of(g->sum_dtype)) &&
           SET(MatmulDesc, g->operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t, turns_b ? CUBLAS_OP_T : CUBLAS_OP_N) &&
           SET(MatmulDesc, g->operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t, turns_a ? CUBLAS_OP_T : CUBLAS_OP_N) &&
           describe_matrices(g, dot, FRIT_A, turns_a ? m : k, turns_a ? k : m) &&
           describe_matrices(g, dot, FRIT_B, turns_b ? k : n, turns_b ? n : k) &&
           describe_matrices(g, dot, FRIT_C, n, m);
}

/* The parts of a split sum must be kept in the type of the sums, and added in a separate step. */
static bool state_preferences(gemm *g, int64_t workspace_bytes) {
    return !frit_cuda.cublasLtMatmulPreferenceCreate(&g->preference) &&
           SET(MatmulPreference, g->preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, workspace_bytes) &&
           SET(MatmulPreference, g->preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
               CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
}

/* Returns NULL if cuBLAS does not start. The card must be locked. */
static cublasLtHandle_t handle_of(frit_cuda_card *card) {
    if (!card->blas && frit_cuda.cublasLtCreate(&card->blas))
        card->blas = NULL;
    return card->blas;
}

static bool ask_for_algorithm(const gemm *g, cublasLtHandle_t handle, struct algorithm *a) {
    const uint32_t *bytes = a->alignments;
    return SET(MatmulPreference, g->preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, uint32_t, bytes[FRIT_B]) &&
           SET(MatmulPreference, g->preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, uint32_t, bytes[FRIT_A]) &&
           SET(MatmulPreference, g->preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, uint32_t, bytes[FRIT_C]) &&
           SET(MatmulPreference, g->preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, uint32_t, bytes[FRIT_C]) &&
           !frit_cuda.cublasLtMatmulAlgoGetHeuristic(handle, g->operation, g->layouts[FRIT_B], g->layouts[FRIT_A],
                                                     g->layouts[FRIT_C], g->layouts[FRIT_C], g->preference, 1,
                                                     &a->choice, &a->count) &&
           !a->choice.state;
}

/* Returns the workspace that they need. */
static int64_t choose_algorithms(gemm *g, frit_gpu *gpu, const frit_product *dot) {
    cublasLtHandle_t handle = handle_of(frit_lock_card(gpu));
    int64_t bytes = 0;
    for (int i = 0; handle && i < ALIGNMENTS; i++) {
        struct algorithm *a = &g->algorithms[i];
        for (int array = 0; array < FRIT_ARRAYS; array++)
            a->alignments[array] = i == FOR_VECTORS                ? VECTOR_BYTES
                                   : dot->dtypes[array] == FRIT_I8 ? FRIT_BYTE_GROUP
                                                                   : (uint32_t)frit_dtypes[dot->dtypes[array]].bytes;
        if (!ask_for_algorithm(g, handle, a))
            a->count = 0;
        bytes = frit_max(bytes, a->count ? (int64_t)a->choice.workspaceSize : 0);
    }
    frit_unlock_card(gpu);
    return bytes;
}

/* NULL if none takes these addresses. */
static const frit_cublas_choice *algorithm_for(const gemm *g, const frit_call *call) {
    for (const struct algorithm *a = g->algorithms; a < g->algorithms + ALIGNMENTS; a++)
        if (a->count && (uintptr_t)call->operands[0] % a->alignments[FRIT_A] == 0 &&
            (uintptr_t)call->operands[1] % a->alignments[FRIT_B] == 0 &&
            (uintptr_t)call->results[0] % a->alignments[FRIT_C] == 0)
            return &a->choice;
    return NULL;
}

static bool multiply(const gemm *g, const frit_cublas_choice *choice, const frit_call *call) {
    frit_cuda_card *card = frit_lock_card(frit_gpu_of(call->driver));
    bool has_run = handle_of(card) &&
                   !frit_cuda.cublasLtMatmul(card->blas, g->operation, frit_one_of(g->sum_dtype), call->operands[1],
                                             g->layouts[FRIT_B], call->operands[0], g->layouts[FRIT_A], &(double){0},
                                             call->results[0], g->layouts[FRIT_C], call->results[0], g->layouts[FRIT_C],
                                             &choice->algo, choice->workspaceSize ? frit_aligned_workspace(call) : NULL,
                                             choice->workspaceSize, card->streams[FRIT_COMPUTE_QUEUE]);
    frit_unlock_card(&card->gpu);
    return has_run;
}

static frit_status run_gemm(const void *state, const frit_call *call) {
    gemm *g = (gemm *)state;
    const frit_cublas_choice *choice = algorithm_for(g, call);
    if (choice && !atomic_load(&g->has_failed)) {
        bool has_run = multiply(g, choice, call);
        frit_tell_library_use(&g->use, has_run);
        if (has_run)
            return NULL;
        atomic_store(&g->has_failed, true);
    }
    return g->own.run(g->own.state, call);
}

frit_routine frit_prefer_cublas(frit_arena *arena, frit_gpu *gpu, const frit_options *options,
                                const frit_operation *operation, frit_routine own, int64_t room) {
    frit_product dot;
    frit_describe_product(operation, &dot);
    gemm *g = FRIT_NEW(arena, gemm);
    *g = (gemm){own, dot.sum_dtype,
                .use = {FRIT_CUBLAS, options->log, .result = frit_type_name(arena, operation->result_types[0])}};
    if (why_unsuited(&dot))
        return frit_decline_library(&g->use, why_unsuited(&dot), own);
    frit_arena_defer(arena, destroy_descriptors, g);
    int64_t most = frit_min(frit_max(room - FRIT_LIBRARY_ALIGNMENT, 0), MOST_WORKSPACE);
    if (!describe(g, &dot, frit_may_use_tf32(gpu, &dot)) || !state_preferences(g, most))
        return frit_decline_library(&g->use, "it does not take these types or layouts", own);
    int64_t bytes = choose_algorithms(g, gpu, &dot);
    if (!g->algorithms[FOR_VECTORS].count && !g->algorithms[FOR_ELEMENTS].count)
        return frit_decline_library(&g->use, "it has no algorithm for it", own);
    bytes += bytes ? FRIT_LIBRARY_ALIGNMENT : 0;
    return (frit_routine){.run = run_gemm, g, (size_t)frit_max(bytes, (int64_t)own.workspace_bytes)};
}
