/* cuBLAS's stand-in: batches of products of column-major matrices. Each sum is a chain of fused multiply-adds. */
#include "emulator.h"

#include <math.h>

enum { BLAS_NOT_INITIALIZED = 1, BLAS_INVALID_VALUE = 7, BLAS_EXECUTION_FAILED = 13, LAST_OPERATION = 2 };

/* A batch of matrices, as they are stored. */
typedef struct matrices {
    const void *address;
    long long rows, columns, leading, stride;
} matrices;

typedef struct gemm {
    size_t element_bytes;
    cublasOperation_t operations[2]; /* All but 0 transpose. */
    int m, n, k, count;
    double alpha, beta;
    matrices a, b, c;
} gemm;

cublasStatus_t cublasGetProperty(unsigned which, int *value) {
    *value = which == 0 ? MAJOR_VERSION : 0;
    return which <= 2 ? 0 : BLAS_INVALID_VALUE;
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    ENTER_OR_RETURN(BLAS_NOT_INITIALIZED);
    if (emulated_driver_version() < 1000 * MAJOR_VERSION)
        return emulated_misuse(BLAS_NOT_INITIALIZED, "cuBLAS %d is too new for this driver", MAJOR_VERSION);
    *handle = emulated_new_handle(call.card);
    return 0;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, CUstream stream) {
    ENTER_OR_RETURN(BLAS_EXECUTION_FAILED);
    return emulated_set_stream(call.card, handle, stream) ? 0 : BLAS_NOT_INITIALIZED;
}

static size_t bytes_of(const gemm *g, matrices x) {
    long long last = (g->count - 1) * x.stride + (x.columns - 1) * x.leading + x.rows;
    return g->count && x.rows && x.columns ? (size_t)last * g->element_bytes : 0;
}

/* If beta is 0, C is not read. */
#define DEFINE_MULTIPLY(name, real, fused)                                                              \
    static void name(const gemm *g, const real *a, const real *b, __typeof__(real) *c) {                \
        long long a_i = g->operations[0] ? g->a.leading : 1, a_k = g->operations[0] ? 1 : g->a.leading; \
        long long b_k = g->operations[1] ? g->b.leading : 1, b_j = g->operations[1] ? 1 : g->b.leading; \
        for (int t = 0; t < g->count; t++, a += g->a.stride, b += g->b.stride, c += g->c.stride)        \
            for (int j = 0; j < g->n; j++)                                                              \
                for (int i = 0; i < g->m; i++) {                                                        \
                    real sum = 0, old = g->beta == 0 ? 0 : (real)g->beta * c[i + j * g->c.leading];     \
                    for (int k = 0; k < g->k; k++)                                                      \
                        sum = fused(a[i * a_i + k * a_k], b[k * b_k + j * b_j], sum);                   \
                    c[i + j * g->c.leading] = (real)g->alpha * sum + old;                               \
                }                                                                                       \
    }

DEFINE_MULTIPLY(multiply_f32, float, fmaf)
DEFINE_MULTIPLY(multiply_f64, double, fma)

static void run_gemm(emulated_card *card, void *argument) {
    const gemm *g = argument;
    const void *a = emulated_reach(card, g->a.address, bytes_of(g, g->a), g->element_bytes, "cuBLAS's A");
    const void *b = emulated_reach(card, g->b.address, bytes_of(g, g->b), g->element_bytes, "cuBLAS's B");
    void *c = emulated_reach(card, g->c.address, bytes_of(g, g->c), g->element_bytes, "cuBLAS's C");
    if (c && g->element_bytes == sizeof(float))
        multiply_f32(g, a, b, c);
    else if (c)
        multiply_f64(g, a, b, c);
}

static const char *fault_of(const gemm *g) {
    if (g->m < 0 || g->n < 0 || g->k < 0 || g->count < 0)
        return "a size is negative";
    if (g->operations[0] > LAST_OPERATION || g->operations[1] > LAST_OPERATION)
        return "an operation is unknown";
    const matrices all[] = {g->a, g->b, g->c};
    for (const matrices *x = all; x < all + 3; x++) {
        if (x->leading < 1 || x->leading < x->rows)
            return "a leading dimension is too small";
        if (x->stride < 0)
            return "a negative stride is not emulated";
        if (x < all + 2 && emulated_overlap(x->address, bytes_of(g, *x), g->c.address, bytes_of(g, g->c)))
            return "C overlaps an operand";
    }
    bool are_apart = g->c.stride >= (g->n - 1) * g->c.leading + g->m;
    return g->count > 1 && g->m && g->n && !are_apart ? "the matrices of C overlap" : NULL;
}

static cublasStatus_t enqueue_gemm(const emulated_handle *handle, const gemm *g) {
    ENTER_OR_RETURN(BLAS_EXECUTION_FAILED);
    if (!emulated_owns(call.card, handle))
        return BLAS_NOT_INITIALIZED;
    if (fault_of(g))
        return emulated_misuse(BLAS_INVALID_VALUE, "cuBLAS refuses a product: %s", fault_of(g));
    emulated_enqueue(handle->stream, run_gemm, g, sizeof *g);
    return 0;
}

#define DEFINE_GEMM(name, real)                                                                                     \
    cublasStatus_t name(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b, int m, int n, int k, \
                        const real *alpha, const real *a, int lda, long long a_stride, const real *b, int ldb,      \
                        long long b_stride, const real *beta, __typeof__(real) *c, int ldc, long long c_stride,     \
                        int count) {                                                                                \
        if (!alpha || !beta)                                                                                        \
            return emulated_misuse(BLAS_INVALID_VALUE, "cuBLAS refuses a product: alpha or beta is NULL");          \
        return enqueue_gemm(handle, &(gemm){sizeof(real),                                                           \
                                            {of_a, of_b},                                                           \
                                            m,                                                                      \
                                            n,                                                                      \
                                            k,                                                                      \
                                            count,                                                                  \
                                            *alpha,                                                                 \
                                            *beta,                                                                  \
                                            {a, of_a ? k : m, of_a ? m : k, lda, a_stride},                         \
                                            {b, of_b ? n : k, of_b ? k : n, ldb, b_stride},                         \
                                            {c, m, n, ldc, c_stride}});                                             \
    }

DEFINE_GEMM(cublasSgemmStridedBatched, float)
DEFINE_GEMM(cublasDgemmStridedBatched, double)
