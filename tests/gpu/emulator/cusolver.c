/* cuSOLVER's stand-in. */
#include "matrices.h"

#include <math.h>
#include <stdlib.h>

enum { NO_HANDLE = 1, BAD_ARGUMENT = 3, NOT_EXECUTED = 6 };

typedef enum routine { POTRF, POTRF_BATCHED, GETRF, GEQRF, ORGQR, SYEVD } routine;

typedef struct problem {
    routine routine;
    stored_matrix a; /* For a batch, its address is that of a table. */
    unsigned fill, mode;
    int count;          /* Of the matrices of a batch, or of the reflectors that make Q. */
    const void *vector; /* The pivots, the reflectors' factors or the eigenvalues. */
    void *work;
    int work_count, *infos;
} problem;

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle) {
    ENTER_OR_RETURN(NO_HANDLE);
    if (emulated_driver_version() < 1000 * (MAJOR_VERSION + 1))
        return emulated_misuse(NO_HANDLE, "cuSOLVER %d is too new for this driver", MAJOR_VERSION);
    *handle = emulated_new_handle(call.card);
    return 0;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, CUstream stream) {
    ENTER_OR_RETURN(NOT_EXECUTED);
    return emulated_set_stream(call.card, handle, stream) ? 0 : NO_HANDLE;
}

static int work_count_of(const problem *p) {
    return p->routine == POTRF_BATCHED ? 0 : (int)(p->a.rows * p->a.columns) + 3 * (int)p->routine + 1;
}

static void spoil(matrix a, bool lower, bool upper) {
    for (long long i = 0; i < a.rows * a.columns; i++)
        if (i % a.rows > i / a.rows ? lower : i % a.rows < i / a.rows ? upper : lower && upper)
            a.at[i] = CMPLX(NAN, NAN);
}

static int compute_with_vector(emulated_card *card, const problem *p, matrix a, long long least) {
    char type = p->routine != SYEVD ? p->a.type : p->a.type == 'S' || p->a.type == 'C' ? 'S' : 'D';
    stored_matrix stored = {type, p->vector, p->routine == ORGQR ? p->count : least, 1, 1};
    matrix vector = load_matrix(card, stored);
    if (!vector.at)
        return 0;
    if (p->routine == GEQRF)
        factor_qr(a, vector);
    else if (p->routine == ORGQR)
        multiply_reflectors(a, vector);
    else if (!diagonalize(a, p->fill == 1, vector))
        card->fault = emulated_misuse(LAUNCH_FAILED, "syevd was given a matrix that is not finite");
    if (p->routine == SYEVD && p->mode == 0)
        spoil(a, true, true);
    store_matrix(card, stored, vector);
    return 0;
}

static int compute(emulated_card *card, const problem *p, matrix a) {
    long long least = a.rows < a.columns ? a.rows : a.columns;
    if (p->routine == POTRF_BATCHED) /* It uses the other triangle as a workspace. */
        spoil(a, p->fill == 1, p->fill == 0);
    if (p->routine <= POTRF_BATCHED)
        return factor_cholesky(a, p->fill == 1);
    if (p->routine != GETRF)
        return compute_with_vector(card, p, a, least);
    int *pivots = emulated_reach(card, p->vector, (size_t)least * sizeof(int), sizeof(int), "the pivots");
    return pivots ? factor_lu(a, pivots) : 0;
}

static void run(emulated_card *card, void *argument) {
    const problem *p = argument;
    int count = p->routine == POTRF_BATCHED ? p->count : 1;
    int *infos = emulated_reach(card, p->infos, (size_t)count * sizeof(int), sizeof(int), "the infos");
    for (int i = 0; infos && i < count; i++) {
        stored_matrix stored = p->a;
        stored.address = p->routine == POTRF_BATCHED ? table_entry(card, stored.address, i) : stored.address;
        matrix a = load_matrix(card, stored);
        infos[i] = a.at ? compute(card, p, a) : 0;
        store_matrix(card, stored, a);
    }
    use_workspace(card, p->work, (size_t)work_count_of(p) * element_bytes(p->a.type));
}

/* With a place for the size of the workspace, it only writes that. */
static cusolverStatus_t submit(const char *name, const emulated_handle *s, problem p, int *work_count) {
    ENTER_OR_RETURN(NOT_EXECUTED);
    if (!emulated_owns(call.card, s))
        return NO_HANDLE;
    if (p.a.rows < 0 || p.a.columns < 0 || p.a.leading < 1 || p.a.leading < p.a.rows || p.fill > 1 || p.mode > 1 ||
        p.count < (p.routine == POTRF_BATCHED) ||
        (p.routine == ORGQR && (p.a.columns > p.a.rows || p.count > p.a.columns)))
        return emulated_misuse(BAD_ARGUMENT, "%s refuses a size or a mode", name);
    if (emulated_fails(name))
        return NOT_EXECUTED;
    if (work_count)
        *work_count = work_count_of(&p);
    else if (p.routine != GETRF && p.work_count < work_count_of(&p))
        return emulated_misuse(BAD_ARGUMENT, "%s has too small a workspace", name);
    else
        emulated_enqueue(s->stream, run, &p, sizeof p);
    return 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
// clang-format off
#define FUNCTION(L, name, parameters, answer, kind, m, ...) \
    cusolverStatus_t cusolverDn##L##name parameters { \
        return submit(__func__, h, (problem){kind, .a = {#L[0], a, m, n, lda}, __VA_ARGS__}, answer); \
    }
#define WORK .work = work, .work_count = size, .infos = info
#define DEFINE(L, T, R, orgqr, syevd) \
    FUNCTION(L, potrf_bufferSize, (void *h, unsigned uplo, int n, T *a, int lda, int *size), size, POTRF, n, .fill = uplo) \
    FUNCTION(L, potrf, (void *h, unsigned uplo, int n, T *a, int lda, T *work, int size, int *info), NULL, POTRF, n, \
             .fill = uplo, WORK) \
    FUNCTION(L, potrfBatched, (void *h, unsigned uplo, int n, void *a, int lda, int *info, int batch), NULL, \
             POTRF_BATCHED, n, .fill = uplo, .count = batch, .infos = info) \
    FUNCTION(L, getrf_bufferSize, (void *h, int m, int n, T *a, int lda, int *size), size, GETRF, m, .count = 0) \
    FUNCTION(L, getrf, (void *h, int m, int n, T *a, int lda, T *work, int *pivots, int *info), NULL, GETRF, m, \
             .vector = pivots, .work = work, .infos = info) \
    FUNCTION(L, geqrf_bufferSize, (void *h, int m, int n, T *a, int lda, int *size), size, GEQRF, m, .count = 0) \
    FUNCTION(L, geqrf, (void *h, int m, int n, T *a, int lda, T *tau, T *work, int size, int *info), NULL, GEQRF, m, \
             .vector = tau, WORK) \
    FUNCTION(L, orgqr##_bufferSize, (void *h, int m, int n, int k, const T *a, int lda, const T *tau, int *size), size, \
             ORGQR, m, .count = k, .vector = tau) \
    FUNCTION(L, orgqr, (void *h, int m, int n, int k, T *a, int lda, const T *tau, T *work, int size, int *info), NULL, \
             ORGQR, m, .count = k, .vector = tau, WORK) \
    FUNCTION(L, syevd##_bufferSize, (void *h, unsigned job, unsigned uplo, int n, const T *a, int lda, const R *w, \
                                     int *size), size, SYEVD, n, .fill = uplo, .mode = job, .vector = w) \
    FUNCTION(L, syevd, (void *h, unsigned job, unsigned uplo, int n, T *a, int lda, R *w, T *work, int size, int *info), \
             NULL, SYEVD, n, .fill = uplo, .mode = job, .vector = w, WORK)
// clang-format on
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE(S, float, float, orgqr, syevd)
DEFINE(D, double, double, orgqr, syevd)
DEFINE(C, cuComplex, float, ungqr, heevd)
DEFINE(Z, cuDoubleComplex, double, ungqr, heevd)
