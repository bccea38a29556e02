/* Calls cuSOLVER, and cuBLAS for what that lacks, on a batch of column-major matrices. */
#ifndef FRIT_BACKENDS_GPU_CUDA_CUSOLVER_H
#define FRIT_BACKENDS_GPU_CUDA_CUSOLVER_H

#include "backends/gpu/cuda/numerics.h"

/* By LAPACK's names. */
typedef enum frit_cusolver_routine {
    FRIT_POTRF,
    FRIT_TRSM,
    FRIT_GETRF,
    FRIT_GEQRF,
    FRIT_ORGQR,
    FRIT_SYEVD
} frit_cusolver_routine;

typedef struct frit_cusolver_problem {
    frit_cusolver_routine routine;
    frit_dtype dtype;
    int64_t batch;
    int m, n;
    int k;                /* The order of a solve's triangle, or else the length of the vector. */
    bool is_batched;      /* One call takes many matrices, by tables of their addresses. */
    frit_solve_attrs how; /* Only a solve has more than `lower`. */
    bool wants_vectors;
} frit_cusolver_problem;

typedef struct frit_cusolver_arrays {
    char *matrices; /* They are overwritten. */
    char *others;   /* The triangles, the pivots, the reflectors' factors or the eigenvalues. */
    int *infos;
    void **tables; /* The address of each of the matrices, and then for a solve that of each triangle. */
    void *work;
    int work_count;
} frit_cusolver_arrays;

/* Both return the library's status. The count is of elements. */
unsigned frit_ask_cusolver_work(frit_gpu *gpu, const frit_cusolver_problem *problem, int *work_count);
unsigned frit_call_cusolver(frit_gpu *gpu, const frit_cusolver_problem *problem, const frit_cusolver_arrays *arrays);

#endif
