/* The handles of cuBLAS's stand-in. Products are in cublas_lt.c. */
#include "emulator.h"

enum { BLAS_NOT_INITIALIZED = 1, BLAS_INVALID_VALUE = 7, BLAS_EXECUTION_FAILED = 13 };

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
