#include "backends/gpu/cuda/cusolver.h"

enum { MOST_AT_ONCE = 65535, NOT_SUPPORTED = 9 }; /* Some releases fail on more matrices than a grid has layers. */

/* By the card's number. They are made when first needed, and the card's mutex guards them. */
static struct handles {
    cusolverDnHandle_t solver;
    cublasHandle_t blas;
} handles[FRIT_MAX_GPUS];

/* Calls the function for the problem's type. */
#define TYPED(prefix, real, complex, ...)                                   \
    (p->dtype == FRIT_F32   ? frit_numerics.prefix##S##real(__VA_ARGS__)    \
     : p->dtype == FRIT_F64 ? frit_numerics.prefix##D##real(__VA_ARGS__)    \
     : p->dtype == FRIT_C64 ? frit_numerics.prefix##C##complex(__VA_ARGS__) \
                            : frit_numerics.prefix##Z##complex(__VA_ARGS__))
#define SOLVER(name, ...) TYPED(cusolverDn, name, name, h->solver, __VA_ARGS__)
#define BLAS(name, ...) TYPED(cublas, name, name, h->blas, __VA_ARGS__)

/* Whatever it returns, `release_handles` must follow. */
static unsigned take_handles(frit_gpu *gpu) {
    frit_cuda_card *card = frit_lock_card(gpu);
    struct handles *h = &handles[gpu->number];
    void *made = NULL;
    unsigned code = 0;
    if (!h->solver && !(code = frit_numerics.cusolverDnCreate(&made)))
        h->solver = made;
    if (!code && !h->blas && !(code = frit_numerics.cublasCreate_v2(&made)))
        h->blas = made;
    code = code ? code : frit_numerics.cusolverDnSetStream(h->solver, card->streams[FRIT_COMPUTE_QUEUE]);
    return code ? code : frit_numerics.cublasSetStream_v2(h->blas, card->streams[FRIT_COMPUTE_QUEUE]);
}

static unsigned release_handles(frit_gpu *gpu, unsigned code) {
    frit_unlock_card(gpu);
    return code;
}

static cublasFillMode_t fill_mode(const frit_cusolver_problem *p) {
    return p->how.lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
}

static cusolverEigMode_t eigen_mode(const frit_cusolver_problem *p) {
    return p->wants_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

static unsigned ask_work(const struct handles *h, const frit_cusolver_problem *p, int *count) {
    int m = p->m, n = p->n;
    *count = 0;
    switch (p->is_batched ? FRIT_TRSM : p->routine) {
    case FRIT_POTRF: return SOLVER(potrf_bufferSize, fill_mode(p), n, NULL, n, count);
    case FRIT_GETRF: return SOLVER(getrf_bufferSize, m, n, NULL, m, count);
    case FRIT_GEQRF: return SOLVER(geqrf_bufferSize, m, n, NULL, m, count);
    case FRIT_ORGQR:
        return TYPED(cusolverDn, orgqr_bufferSize, ungqr_bufferSize, h->solver, m, n, p->k, NULL, m, NULL, count);
    case FRIT_SYEVD:
        return TYPED(cusolverDn, syevd_bufferSize, heevd_bufferSize, h->solver, eigen_mode(p), fill_mode(p), n, NULL, n,
                     NULL, count);
    default: return 0;
    }
}

unsigned frit_ask_cusolver_work(frit_gpu *gpu, const frit_cusolver_problem *problem, int *work_count) {
    unsigned code = take_handles(gpu);
    return release_handles(gpu, code ? code : ask_work(&handles[gpu->number], problem, work_count));
}

static unsigned solve(const struct handles *h, const frit_cusolver_problem *p, const void *a, void *b, int count) {
    static _Alignas(16) const float single_one[] = {1, 0};
    static _Alignas(16) const double double_one[] = {1, 0};
    const void *one = frit_real_dtype(p->dtype) == FRIT_F32 ? (const void *)single_one : double_one;
    cublasSideMode_t side = p->how.left_side ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
    cublasDiagType_t diagonal = p->how.unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
    cublasOperation_t operation = p->how.transpose_a == FRIT_ADJOINT     ? CUBLAS_OP_C
                                  : p->how.transpose_a == FRIT_TRANSPOSE ? CUBLAS_OP_T
                                                                         : CUBLAS_OP_N;
    if (p->is_batched)
        return BLAS(trsmBatched, side, fill_mode(p), operation, diagonal, p->m, p->n, one, a, p->k, b, p->m, count);
    return BLAS(trsm_v2, side, fill_mode(p), operation, diagonal, p->m, p->n, one, a, p->k, b, p->m);
}

static unsigned call_on_many(const struct handles *h, const frit_cusolver_problem *p, const frit_cusolver_arrays *x,
                             int64_t first) {
    int count = (int)frit_min(p->batch - first, MOST_AT_ONCE);
    void *table = (void *)(x->tables + first);
    if (p->routine == FRIT_POTRF)
        return SOLVER(potrfBatched, fill_mode(p), p->n, table, p->n, x->infos + first, count);
    if (p->routine == FRIT_GETRF)
        return BLAS(getrfBatched, p->n, table, p->n, (int *)x->others + first * p->n, x->infos + first, count);
    return solve(h, p, (const void *)(x->tables + p->batch + first), table, count);
}

static unsigned call_on_one(const struct handles *h, const frit_cusolver_problem *p, const frit_cusolver_arrays *x,
                            int64_t i) {
    int m = p->m, n = p->n, *info = x->infos + i;
    int64_t bytes = frit_dtypes[p->dtype].bytes, place = i * p->k; /* Of its vector. */
    void *a = x->matrices + i * m * n * bytes, *work = x->work;
    switch (p->routine) {
    case FRIT_POTRF: return SOLVER(potrf, fill_mode(p), n, a, n, work, x->work_count, info);
    case FRIT_GETRF: return SOLVER(getrf, m, n, a, m, work, (int *)x->others + place, info);
    case FRIT_GEQRF: return SOLVER(geqrf, m, n, a, m, (void *)(x->others + place * bytes), work, x->work_count, info);
    case FRIT_ORGQR:
        return TYPED(cusolverDn, orgqr, ungqr, h->solver, m, n, p->k, a, m, (void *)(x->others + place * bytes), work,
                     x->work_count, info);
    case FRIT_SYEVD:
        return TYPED(cusolverDn, syevd, heevd, h->solver, eigen_mode(p), fill_mode(p), n, a, n,
                     (void *)(x->others + place * frit_dtypes[frit_real_dtype(p->dtype)].bytes), work, x->work_count,
                     info);
    default: return solve(h, p, x->others + place * p->k * bytes, a, 1);
    }
}

/* A card of another kind than the first may want more room, and getrf is not told how much there is. */
unsigned frit_call_cusolver(frit_gpu *gpu, const frit_cusolver_problem *p, const frit_cusolver_arrays *arrays) {
    const struct handles *h = &handles[gpu->number];
    int needed = 0;
    unsigned code = take_handles(gpu);
    code = code ? code : ask_work(h, p, &needed);
    code = !code && needed > arrays->work_count ? NOT_SUPPORTED : code;
    for (int64_t i = 0; i < p->batch && !code; i += p->is_batched ? MOST_AT_ONCE : 1)
        code = p->is_batched ? call_on_many(h, p, arrays, i) : call_on_one(h, p, arrays, i);
    return release_handles(gpu, code);
}
