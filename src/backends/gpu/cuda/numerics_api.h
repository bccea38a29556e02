/* As api.h, for cuFFT and cuSOLVER, and for the solvers in the cuBLAS that cuSOLVER loads. */
#ifndef FRIT_BACKENDS_GPU_CUDA_NUMERICS_API_H
#define FRIT_BACKENDS_GPU_CUDA_NUMERICS_API_H

#include "backends/gpu/cuda/api.h"

// clang-format off
#define FRIT_NUMERICS_CONSTANTS(X) \
    X(CUFFT_R2C, 0x2a) X(CUFFT_C2R, 0x2c) X(CUFFT_C2C, 0x29) X(CUFFT_D2Z, 0x6a) X(CUFFT_Z2D, 0x6c) X(CUFFT_Z2Z, 0x69) \
    X(CUFFT_FORWARD, -1) X(CUFFT_INVERSE, 1) \
    X(CUBLAS_FILL_MODE_LOWER, 0) X(CUBLAS_FILL_MODE_UPPER, 1) X(CUBLAS_DIAG_NON_UNIT, 0) X(CUBLAS_DIAG_UNIT, 1) \
    X(CUBLAS_SIDE_LEFT, 0) X(CUBLAS_SIDE_RIGHT, 1) X(CUBLAS_OP_C, 2) \
    X(CUSOLVER_EIG_MODE_NOVECTOR, 0) X(CUSOLVER_EIG_MODE_VECTOR, 1)

#define FRIT_CUFFT_FUNCTIONS(X) \
    X(cufftResult, cufftCreate, (cufftHandle *)) \
    X(cufftResult, cufftDestroy, (cufftHandle)) \
    X(cufftResult, cufftSetAutoAllocation, (cufftHandle, int)) \
    X(cufftResult, cufftMakePlanMany64, (cufftHandle, int, long long *, long long *, long long, long long, \
                                         long long *, long long, long long, cufftType, long long, size_t *)) \
    X(cufftResult, cufftSetStream, (cufftHandle, CUstream)) \
    X(cufftResult, cufftSetWorkArea, (cufftHandle, void *)) \
    X(cufftResult, cufftExecC2C, (cufftHandle, cuComplex *, cuComplex *, int)) \
    X(cufftResult, cufftExecR2C, (cufftHandle, float *, cuComplex *)) \
    X(cufftResult, cufftExecC2R, (cufftHandle, cuComplex *, float *)) \
    X(cufftResult, cufftExecZ2Z, (cufftHandle, cuDoubleComplex *, cuDoubleComplex *, int)) \
    X(cufftResult, cufftExecD2Z, (cufftHandle, double *, cuDoubleComplex *)) \
    X(cufftResult, cufftExecZ2D, (cufftHandle, cuDoubleComplex *, double *))

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* For the elements T, whose letter is L and whose real type is R. Two routines have other names for complex types. */
#define FRIT_SOLVER_FUNCTIONS_OF(X, L, T, R, orgqr, syevd) \
    X(cusolverStatus_t, cusolverDn##L##potrf_bufferSize, (cusolverDnHandle_t, cublasFillMode_t, int, T *, int, int *)) \
    X(cusolverStatus_t, cusolverDn##L##potrf, (cusolverDnHandle_t, cublasFillMode_t, int, T *, int, T *, int, int *)) \
    X(cusolverStatus_t, cusolverDn##L##potrfBatched, (cusolverDnHandle_t, cublasFillMode_t, int, T **, int, int *, int)) \
    X(cusolverStatus_t, cusolverDn##L##getrf_bufferSize, (cusolverDnHandle_t, int, int, T *, int, int *)) \
    X(cusolverStatus_t, cusolverDn##L##getrf, (cusolverDnHandle_t, int, int, T *, int, T *, int *, int *)) \
    X(cusolverStatus_t, cusolverDn##L##geqrf_bufferSize, (cusolverDnHandle_t, int, int, T *, int, int *)) \
    X(cusolverStatus_t, cusolverDn##L##geqrf, (cusolverDnHandle_t, int, int, T *, int, T *, T *, int, int *)) \
    X(cusolverStatus_t, cusolverDn##L##orgqr##_bufferSize, (cusolverDnHandle_t, int, int, int, const T *, int, \
                                                            const T *, int *)) \
    X(cusolverStatus_t, cusolverDn##L##orgqr, (cusolverDnHandle_t, int, int, int, T *, int, const T *, T *, int, int *)) \
    X(cusolverStatus_t, cusolverDn##L##syevd##_bufferSize, (cusolverDnHandle_t, cusolverEigMode_t, cublasFillMode_t, \
                                                            int, const T *, int, const R *, int *)) \
    X(cusolverStatus_t, cusolverDn##L##syevd, (cusolverDnHandle_t, cusolverEigMode_t, cublasFillMode_t, int, T *, int, \
                                               R *, T *, int, int *)) \
    X(cublasStatus_t, cublas##L##getrfBatched, (cublasHandle_t, int, T *const *, int, int *, int *, int)) \
    X(cublasStatus_t, cublas##L##trsm_v2, (cublasHandle_t, cublasSideMode_t, cublasFillMode_t, cublasOperation_t, \
                                           cublasDiagType_t, int, int, const T *, const T *, int, T *, int)) \
    X(cublasStatus_t, cublas##L##trsmBatched, (cublasHandle_t, cublasSideMode_t, cublasFillMode_t, cublasOperation_t, \
        cublasDiagType_t, int, int, const T *, const T *const *, int, T *const *, int, int))
/* NOLINTEND(bugprone-macro-parentheses) */

#define FRIT_CUSOLVER_FUNCTIONS(X) \
    X(cusolverStatus_t, cusolverDnCreate, (cusolverDnHandle_t *)) \
    X(cusolverStatus_t, cusolverDnSetStream, (cusolverDnHandle_t, CUstream)) \
    X(cublasStatus_t, cublasCreate_v2, (cublasHandle_t *)) \
    X(cublasStatus_t, cublasSetStream_v2, (cublasHandle_t, CUstream)) \
    FRIT_SOLVER_FUNCTIONS_OF(X, S, float, float, orgqr, syevd) \
    FRIT_SOLVER_FUNCTIONS_OF(X, D, double, double, orgqr, syevd) \
    FRIT_SOLVER_FUNCTIONS_OF(X, C, cuComplex, float, ungqr, heevd) \
    FRIT_SOLVER_FUNCTIONS_OF(X, Z, cuDoubleComplex, double, ungqr, heevd)
// clang-format on

#ifndef CUDA_VERSION
typedef int cufftHandle;
typedef unsigned cufftResult, cufftType, cusolverStatus_t, cusolverEigMode_t, cublasFillMode_t, cublasSideMode_t,
    cublasDiagType_t, cublasOperation_t;
typedef void *cusolverDnHandle_t, *cublasHandle_t;
typedef struct cuComplex cuComplex;
typedef struct cuDoubleComplex cuDoubleComplex;

enum { FRIT_NUMERICS_CONSTANTS(FRIT_DEFINE_CONSTANT) };
#endif

#endif
