/* cuBLASLt's stand-in: D = alpha op(A) op(B) + beta C, for batches of column-major matrices. Its heuristic takes all
 * that the preferences allow: the most alignment, and a sum in two parts that are rounded to D's type. The constants
 * are the manual's, and not Frit's. */
#include "elements.h"

enum { BLAS_NOT_INITIALIZED = 1, BLAS_INVALID_VALUE = 7, BLAS_EXECUTION_FAILED = 13, BLAS_NOT_SUPPORTED = 15 };
enum { COMPUTE_32F = 68, COMPUTE_64F = 70, COMPUTE_32I = 72, COMPUTE_TF32 = 77 };
enum { NO_REDUCTION = 0, IN_COMPUTE_TYPE = 2, IN_OUTPUT_TYPE = 4 };
enum { A, B, C, D, MATRICES, WORKSPACE_ALIGNMENT = 256, LAST_OPERATION = 2 };

typedef struct description {
    cublasComputeType_t compute;
    element scale;
    int32_t transposes[2];
} description;

typedef struct layout {
    element type;
    int64_t rows, columns, leading, stride;
    int32_t count;
} layout;

typedef struct preference {
    uint64_t workspace_bytes;
    uint32_t reductions, alignments[MATRICES];
} preference;

/* What a cublasLtMatmulAlgo_t holds. */
typedef struct algorithm {
    uint32_t is_made, reduction, alignments[MATRICES];
} algorithm;

typedef struct gemm {
    description how;
    layout of[MATRICES];
    algorithm algorithm;
    double alpha, beta;
    const void *addresses[MATRICES], *workspace;
    size_t workspace_bytes;
} gemm;

size_t cublasLtGetVersion(void) {
    return (size_t)MAJOR_VERSION * 10000;
}

/* A handle is its card. */
cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
    ENTER_OR_RETURN(BLAS_NOT_INITIALIZED);
    if (emulated_driver_version() < 1000 * MAJOR_VERSION)
        return emulated_misuse(BLAS_NOT_INITIALIZED, "cuBLAS %d is too new for this driver", MAJOR_VERSION);
    *handle = call.card;
    return 0;
}

static element element_of(cudaDataType_t type) {
    static const element all[] = {[0] = F32, [1] = F64, [2] = F16, [3] = I8, [10] = I32, [14] = BF16};
    return type < sizeof all / sizeof *all ? all[type] : NO_ELEMENT;
}

static cublasStatus_t make(void **made, const void *value, size_t bytes) {
    *made = memcpy(emulated_new(bytes), value, bytes);
    return 0;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *made, cublasComputeType_t compute, cudaDataType_t scale) {
    return make(made, &(description){compute, element_of(scale), {0}}, sizeof(description));
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *made, cudaDataType_t type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
    return make(made, &(layout){element_of(type), (int64_t)rows, (int64_t)columns, leading, 0, 1}, sizeof(layout));
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *made) {
    return make(made, &(preference){0, 7, {256, 256, 256, 256}}, sizeof(preference));
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t made) {
    free(made);
    return 0;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t made) {
    return cublasLtMatmulDescDestroy(made);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t made) {
    return cublasLtMatmulDescDestroy(made);
}

/* Within a function that sets an attribute. */
#define ATTRIBUTE(number, field)                     \
    if (which == (number) && bytes == sizeof(field)) \
    return memcpy(&(field), value, bytes), 0

static cublasStatus_t refuse_attribute(unsigned which, size_t bytes) {
    return emulated_misuse(BLAS_INVALID_VALUE, "cuBLAS has no attribute %u of %zu bytes", which, bytes);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(description *d, unsigned which, const void *value, size_t bytes) {
    ATTRIBUTE(3, d->transposes[A]);
    ATTRIBUTE(4, d->transposes[B]);
    return refuse_attribute(which, bytes);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(layout *l, unsigned which, const void *value, size_t bytes) {
    ATTRIBUTE(5, l->count);
    ATTRIBUTE(6, l->stride);
    return refuse_attribute(which, bytes);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(preference *p, unsigned which, const void *value, size_t bytes) {
    ATTRIBUTE(1, p->workspace_bytes);
    ATTRIBUTE(3, p->reductions);
    for (unsigned i = 0; i < MATRICES; i++)
        ATTRIBUTE(5 + i, p->alignments[i]);
    return refuse_attribute(which, bytes);
}

/* Of op(A) or op(B). */
static int64_t extent(const gemm *g, int which, bool of_rows) {
    return of_rows == !g->how.transposes[which] ? g->of[which].rows : g->of[which].columns;
}

static size_t bytes_of(const layout *l) {
    return (size_t)((l->count - 1) * l->stride + (l->columns - 1) * l->leading + l->rows) * size_of(l->type);
}

static const char *fault_of(const gemm *g) {
    const layout *d = &g->of[D];
    if ((unsigned)g->how.transposes[A] > LAST_OPERATION || (unsigned)g->how.transposes[B] > LAST_OPERATION)
        return "an operation is unknown";
    for (const layout *l = g->of; l < g->of + MATRICES; l++) {
        if (l->rows < 1 || l->columns < 1 || l->count < 1 || l->stride < 0 || l->count != d->count)
            return "a size is below 1, a stride is negative, or the batches differ";
        if (l->leading < l->rows)
            return "a leading dimension is too small";
    }
    if (extent(g, A, true) != d->rows || extent(g, B, false) != d->columns ||
        extent(g, A, false) != extent(g, B, true) || g->of[C].rows != d->rows || g->of[C].columns != d->columns)
        return "the sizes do not match";
    return d->count > 1 && d->stride < (d->columns - 1) * d->leading + d->rows ? "the matrices of D overlap" : NULL;
}

/* The rows of the manual's table of types that are emulated. */
static bool has_listed_types(const gemm *g) {
    element in = g->of[A].type, out = g->of[D].type, scale = g->how.scale;
    if (g->of[B].type != in || g->of[C].type != out)
        return false;
    switch (g->how.compute) {
    case COMPUTE_32I: return scale == I32 && in == I8 && out == I32;
    case COMPUTE_32F: return scale == F32 && (in == F16 || in == BF16 || in == F32) && (out == in || out == F32);
    case COMPUTE_TF32: return scale == F32 && in == F32 && out == F32;
    default: return g->how.compute == COMPUTE_64F && scale == F64 && in == F64 && out == F64;
    }
}

static bool has_kernel(const gemm *g) {
    if (g->of[A].type != I8)
        return g->of[A].type != BF16 || emulated_capability() >= 80;
    int64_t all = g->of[A].leading | g->of[B].leading | g->of[C].leading | g->of[D].rows | extent(g, B, true);
    return g->how.transposes[A] && !g->how.transposes[B] && all % 4 == 0;
}

static cublasStatus_t check(const gemm *g, cublasLtHandle_t handle, const emulated_card *card) {
    if (handle != card)
        return emulated_misuse(BLAS_NOT_INITIALIZED, "cuBLAS's handle is not of this context");
    if (fault_of(g))
        return emulated_misuse(BLAS_INVALID_VALUE, "cuBLAS refuses a product: %s", fault_of(g));
    if (!has_listed_types(g))
        return emulated_misuse(BLAS_NOT_SUPPORTED, "cuBLAS does not take these types");
    return has_kernel(g) ? 0 : BLAS_NOT_SUPPORTED;
}

static size_t workspace_of(const gemm *g, uint32_t reduction) {
    const layout *d = &g->of[D];
    return reduction ? (size_t)(2 * d->count * d->rows * d->columns) * size_of(g->how.scale) : 0;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, const description *how, const layout *a,
                                              const layout *b, const layout *c, const layout *d, const preference *p,
                                              int most, cublasLtMatmulHeuristicResult_t *results, int *count) {
    ENTER_OR_RETURN(BLAS_EXECUTION_FAILED);
    gemm g = {*how, .of = {*a, *b, *c, *d}};
    cublasStatus_t error = most < 1 ? BLAS_INVALID_VALUE : check(&g, handle, call.card);
    *count = 0;
    if (error)
        return error;
    algorithm best = {true,
                      .reduction = p->reductions & IN_OUTPUT_TYPE ? IN_OUTPUT_TYPE : p->reductions & IN_COMPUTE_TYPE};
    if (workspace_of(&g, best.reduction) > p->workspace_bytes)
        best.reduction = NO_REDUCTION;
    for (int i = 0; i < MATRICES; i++)
        if ((best.alignments[i] = p->alignments[i]) < (g.of[i].type == I8 ? 4 : size_of(g.of[i].type)))
            return BLAS_NOT_SUPPORTED;
    *results = (cublasLtMatmulHeuristicResult_t){.workspaceSize = workspace_of(&g, best.reduction)};
    memcpy(&results->algo, &best, sizeof best);
    *count = 1;
    return 0;
}

static int64_t place(const gemm *g, int which, int64_t matrix, int64_t row, int64_t column) {
    bool is_turned = which <= B && g->how.transposes[which];
    return matrix * g->of[which].stride + (is_turned ? column : row) +
           (is_turned ? row : column) * g->of[which].leading;
}

/* If beta is 0, C is not read. */
static void run_gemm(emulated_card *card, void *argument) {
    const gemm *g = argument;
    void *data[MATRICES];
    if (g->workspace_bytes) {
        void *workspace = emulated_reach(card, g->workspace, g->workspace_bytes, 1, "cuBLAS's workspace");
        if (workspace)
            memset(workspace, GARBAGE, g->workspace_bytes);
    }
    for (int i = 0; i < MATRICES; i++)
        data[i] = emulated_reach(card, g->addresses[i], bytes_of(&g->of[i]), g->algorithm.alignments[i], "a matrix");
    const layout *d = &g->of[D];
    element in = g->of[A].type, sums = sums_in(g->how.scale, in);
    bool uses_tf32 = g->how.compute == COMPUTE_TF32 && has_tf32();
    int64_t depth = extent(g, B, true);
    for (int64_t at = 0; data[D] && at < d->count * d->rows * d->columns; at++) {
        int64_t i = at % d->rows, j = at / d->rows % d->columns, t = at / d->rows / d->columns;
        double parts[2] = {0};
        for (int64_t k = 0; k < depth; k++) {
            double *sum = &parts[g->algorithm.reduction && 2 * k >= depth];
            *sum = multiply_add(sums, uses_tf32, load_element(in, data[A], place(g, A, t, i, k)),
                                load_element(in, data[B], place(g, B, t, k, j)), *sum);
        }
        element kept = g->algorithm.reduction == IN_OUTPUT_TYPE ? d->type : sums;
        double sum = rounded_to(sums, rounded_to(kept, parts[0]) + rounded_to(kept, parts[1]));
        double old = g->beta == 0 ? 0 : g->beta * load_element(d->type, data[C], place(g, C, t, i, j));
        store_element(d->type, data[D], place(g, D, t, i, j), g->alpha * sum + old);
    }
}

static const char *fault_of_call(const gemm *g) {
    if (!g->algorithm.is_made)
        return "its algorithm is not from the heuristic";
    if (g->workspace_bytes < workspace_of(g, g->algorithm.reduction) || (uintptr_t)g->workspace % WORKSPACE_ALIGNMENT)
        return "the workspace is too small, or is not aligned";
    for (int i = 0; i < MATRICES; i++) {
        size_t bytes = bytes_of(&g->of[i]);
        if (emulated_overlap(g->addresses[i], bytes, g->workspace, g->workspace_bytes) ||
            (i <= B && emulated_overlap(g->addresses[i], bytes, g->addresses[D], bytes_of(&g->of[D]))))
            return "D or the workspace overlaps another array";
    }
    return NULL;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, const description *how, const void *alpha, const void *a,
                              const layout *of_a, const void *b, const layout *of_b, const void *beta, const void *c,
                              const layout *of_c, void *d, const layout *of_d, const cublasLtMatmulAlgo_t *chosen,
                              void *workspace, size_t workspace_bytes, CUstream given) {
    ENTER_OR_RETURN(BLAS_EXECUTION_FAILED);
    emulated_stream *stream = emulated_stream_of(call.card, given);
    if (!stream || !alpha || !beta || !a || !b || !c || !d || !chosen)
        return emulated_misuse(BLAS_INVALID_VALUE, "cuBLAS refuses a stream, or a pointer that is NULL");
    gemm g = {*how, {*of_a, *of_b, *of_c, *of_d}, .addresses = {a, b, c, d}, workspace, workspace_bytes};
    memcpy(&g.algorithm, chosen, sizeof g.algorithm);
    cublasStatus_t error = check(&g, handle, call.card);
    if (error)
        return error;
    if (fault_of_call(&g))
        return emulated_misuse(BLAS_INVALID_VALUE, "cuBLAS refuses a product: %s", fault_of_call(&g));
    g.alpha = load_element(how->scale, alpha, 0);
    g.beta = load_element(how->scale, beta, 0);
    emulated_enqueue(stream, run_gemm, &g, sizeof g);
    return 0;
}
