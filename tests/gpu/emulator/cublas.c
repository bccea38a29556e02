/* The handles of cuBLAS's stand-in. Products are in cublas_lt.c. */
#include "emulator.h"

enum { BLAS_NOT_INITIALIZED = 1, BLAS_INVALID_VALUE = 7, BLAS_EXECUTION_FAILED = 13 };

typedef struct blas {
    const emulated_card *card;
    emulated_stream *stream;
} blas;

cublasStatus_t cublasGetProperty(unsigned which, int *value) {
    *value = which == 0 ? MAJOR_VERSION : 0;
    return which <= 2 ? 0 : BLAS_INVALID_VALUE;
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    ENTER_OR_RETURN(BLAS_NOT_INITIALIZED);
    if (emulated_driver_version() < 1000 * MAJOR_VERSION)
        return emulated_misuse(BLAS_NOT_INITIALIZED, "cuBLAS %d is too new for this driver", MAJOR_VERSION);
    blas *b = *handle = emulated_new(sizeof *b);
    *b = (blas){call.card, &call.card->null_stream};
    return 0;
}

static cublasStatus_t check_handle(const blas *b, const emulated_card *card) {
    return b && b->card == card ? 0 : emulated_misuse(BLAS_NOT_INITIALIZED, "cuBLAS's handle is not of this context");
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, CUstream given) {
    ENTER_OR_RETURN(BLAS_EXECUTION_FAILED);
    emulated_stream *stream = emulated_stream_of(call.card, given);
    if (!stream || check_handle(handle, call.card))
        return BLAS_NOT_INITIALIZED;
    ((blas *)handle)->stream = stream;
    return 0;
}
