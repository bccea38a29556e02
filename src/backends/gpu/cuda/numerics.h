/* FFTs and factorizations, by cuFFT and cuSOLVER. Without the library, such a step goes by way of the host. */
#ifndef FRIT_BACKENDS_GPU_CUDA_NUMERICS_H
#define FRIT_BACKENDS_GPU_CUDA_NUMERICS_H

#include "backends/gpu/cuda/card.h"
#include "backends/gpu/cuda/numerics_api.h"
#include "backends/gpu/item_kernels.h"

/* An entry is set once its library has loaded. */
typedef struct frit_numerics_functions {
    FRIT_CUFFT_FUNCTIONS(FRIT_DECLARE_POINTER)
    FRIT_CUSOLVER_FUNCTIONS(FRIT_DECLARE_POINTER)
} frit_numerics_functions;

extern frit_numerics_functions frit_numerics;

typedef struct frit_numerics_request {
    frit_gpu_program *program; /* The routine's state and kernels go there. */
    frit_gpu *gpu;             /* The first, whose needs stand for all. */
    const frit_operation *operation;
    int64_t room; /* For the workspace. */
} frit_numerics_request;

/* Returns false if the operation is for neither library, or if its library is of no use, which is logged. */
bool frit_find_cuda_numerics(const frit_numerics_request *request, frit_routine *out);

/* The rest is what the parts share. The two binders need their library loaded. Each returns why it declines, or NULL.
 */
const char *frit_bind_cufft(const frit_numerics_request *request, frit_routine *out);
const char *frit_bind_cusolver(const frit_numerics_request *request, frit_routine *out);
bool frit_is_for_cusolver(const frit_operation *operation);
/* Loads the library, which must then give the CPU's results for a few small operations. */
frit_status frit_try_numerics(frit_gpu *gpu, frit_cuda_library library);
/* The status of a library's call. A step that has begun may have overwritten its operand, so there is no way back. */
frit_status frit_numerics_outcome(frit_gpu *gpu, frit_cuda_library library, unsigned code);

/* As kernels name the type of its real part. */
static inline const char *frit_real_name(frit_dtype dtype) {
    return frit_real_dtype(dtype) == FRIT_F32 ? "f32" : "f64";
}

#endif
