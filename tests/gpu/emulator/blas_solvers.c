/* cuBLAS's triangular solves and batched LU. Frit finds them by way of cuSOLVER, so they are in its stand-in. */
#include "matrices.h"

#include <stdlib.h>

enum { NO_HANDLE = 1, BAD_ARGUMENT = 7, NOT_EXECUTED = 13 };

/* If `count` is not negative, the addresses are those of tables. */
typedef struct problem {
    stored_matrix a, b;
    int count;
    unsigned side, fill, operation, diagonal;
    const void *alpha; /* Only during the call. */
    double complex scale;
    int *pivots, *infos;
} problem;

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    ENTER_OR_RETURN(NO_HANDLE);
    *handle = emulated_new_handle(call.card);
    return 0;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, CUstream stream) {
    ENTER_OR_RETURN(NOT_EXECUTED);
    return emulated_set_stream(call.card, handle, stream) ? 0 : NO_HANDLE;
}

static stored_matrix member(emulated_card *card, const problem *p, stored_matrix all, int index) {
    all.address = p->count < 0 ? all.address : table_entry(card, all.address, index);
    return all;
}

/* On the right side, x op(A) = b is solved as op(A)' x' = b'. */
static void substitute(const problem *p, matrix a, matrix b) {
    bool is_right = p->side == 1, is_turned = (p->operation != 0) != is_right, is_lower = (p->fill == 0) != is_turned;
    long long n = a.rows, stride = is_right ? b.rows : 1;
    for (long long system = 0; system < (is_right ? b.rows : b.columns); system++) {
        double complex *x = b.at + system * (is_right ? 1 : b.rows);
        for (long long step = 0; step < n; step++) {
            long long i = is_lower ? step : n - 1 - step;
            x[i * stride] *= p->scale;
            for (long long term = 0; term < step + (p->diagonal == 0); term++) {
                long long j = is_lower ? term : n - 1 - term;
                double complex element = is_turned ? AT(a, j, i) : AT(a, i, j);
                element = p->operation == 2 ? conj(element) : element;
                x[i * stride] = j == i ? x[i * stride] / element : x[i * stride] - element * x[j * stride];
            }
        }
    }
}

static void run_solves(emulated_card *card, void *argument) {
    const problem *p = argument;
    for (int i = 0; i < abs(p->count); i++) {
        stored_matrix triangle = member(card, p, p->a, i), sides = member(card, p, p->b, i);
        if (emulated_overlap(triangle.address, stored_bytes(triangle), sides.address, stored_bytes(sides)))
            card->fault = emulated_misuse(ILLEGAL_ADDRESS, "a solve's matrices overlap");
        matrix a = load_matrix(card, triangle), b = load_matrix(card, sides);
        if (a.at && b.at)
            substitute(p, a, b);
        store_matrix(card, sides, b);
        free(a.at);
    }
}

static void run_lus(emulated_card *card, void *argument) {
    const problem *p = argument;
    size_t count = (size_t)p->count;
    int *pivots = emulated_reach(card, p->pivots, count * (size_t)p->a.rows * sizeof(int), sizeof(int), "the pivots");
    int *infos = emulated_reach(card, p->infos, count * sizeof(int), sizeof(int), "the infos");
    for (int i = 0; i < p->count && pivots && infos; i++) {
        matrix a = load_matrix(card, member(card, p, p->a, i));
        infos[i] = a.at ? factor_lu(a, pivots + i * a.rows) : 0;
        store_matrix(card, member(card, p, p->a, i), a);
    }
}

static bool is_valid(stored_matrix x) {
    return x.rows >= 0 && x.columns >= 0 && x.leading >= 1 && x.leading >= x.rows;
}

static cublasStatus_t enqueue(const emulated_handle *h, emulated_job *job, problem p) {
    ENTER_OR_RETURN(NOT_EXECUTED);
    if (!emulated_owns(call.card, h))
        return NO_HANDLE;
    bool solves = job == run_solves;
    if (!is_valid(p.a) || p.side > 1 || p.fill > 1 || p.operation > 2 || p.diagonal > 1 ||
        (solves && (!is_valid(p.b) || !p.alpha)))
        return emulated_misuse(BAD_ARGUMENT, "cuBLAS refuses a size or a mode of a solver");
    if (solves)
        p.scale = element_at(p.a.type, p.alpha, 0);
    emulated_enqueue(h->stream, job, &p, sizeof p);
    return 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define SOLVE(L, how_many)                                         \
    enqueue(h, run_solves,                                         \
            (problem){{#L[0], a, side ? n : m, side ? n : m, lda}, \
                      {#L[0], b, m, n, ldb},                       \
                      how_many,                                    \
                      side,                                        \
                      fill,                                        \
                      operation,                                   \
                      diagonal,                                    \
                      .alpha = alpha})
#define DEFINE(L, T)                                                                                                 \
    cublasStatus_t cublas##L##trsm_v2(cublasHandle_t h, unsigned side, unsigned fill, unsigned operation,            \
                                      unsigned diagonal, int m, int n, const T *alpha, const T *a, int lda, T *b,    \
                                      int ldb) {                                                                     \
        return SOLVE(L, -1);                                                                                         \
    }                                                                                                                \
    cublasStatus_t cublas##L##trsmBatched(cublasHandle_t h, unsigned side, unsigned fill, unsigned operation,        \
                                          unsigned diagonal, int m, int n, const T *alpha, const void *a, int lda,   \
                                          const void *b, int ldb, int count) {                                       \
        return count < 0 ? BAD_ARGUMENT : SOLVE(L, count);                                                           \
    }                                                                                                                \
    cublasStatus_t cublas##L##getrfBatched(cublasHandle_t h, int n, const void *a, int lda, int *pivots, int *infos, \
                                           int count) {                                                              \
        problem p = {{#L[0], a, n, n, lda}, .count = count, .pivots = pivots, .infos = infos};                       \
        return count < 0 ? BAD_ARGUMENT : enqueue(h, run_lus, p);                                                    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE(S, float)
DEFINE(D, double)
DEFINE(C, cuComplex)
DEFINE(Z, cuDoubleComplex)
