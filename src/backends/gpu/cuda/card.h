/* What the parts of the CUDA driver share. */
#ifndef FRIT_BACKENDS_GPU_CUDA_CARD_H
#define FRIT_BACKENDS_GPU_CUDA_CARD_H

#include "backends/gpu/cuda/api.h"
#include "backends/gpu/cuda/convolutions.h"
#include "backends/gpu/cuda/libraries.h"

#include <pthread.h>

/* An entry is set once its library has loaded. */
typedef struct frit_cuda_functions {
#define FRIT_DECLARE_POINTER(result, name, parameters) \
    result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    FRIT_CUDA_FUNCTIONS(FRIT_DECLARE_POINTER)
    FRIT_NVRTC_FUNCTIONS(FRIT_DECLARE_POINTER)
    FRIT_CUBLAS_FUNCTIONS(FRIT_DECLARE_POINTER)
    FRIT_CUDNN_FUNCTIONS(FRIT_DECLARE_POINTER)
    FRIT_NCCL_FUNCTIONS(FRIT_DECLARE_POINTER)
} frit_cuda_functions;

extern frit_cuda_functions frit_cuda;

/* The driver's own library must be first. It then says which is the newest major release of CUDA that suits both it and
 * the cards, and no library of a later one is taken. */
frit_status frit_load_cuda_driver(void);
void frit_limit_cuda_release(int release);
frit_status frit_load_nvrtc(void);
frit_status frit_load_cuda_library(frit_cuda_library library);

typedef struct frit_cuda_card {
    frit_gpu gpu;
    CUdevice device;
    CUcontext context;
    _Atomic int64_t frees; /* How many allocations it has given back. */
    CUstream streams[FRIT_QUEUE_COUNT];
    int architecture;      /* Such as 86. */
    pthread_mutex_t mutex; /* Held while cuBLAS, cuDNN or NCCL queues work. */
    cublasLtHandle_t blas; /* These two are made when first needed. */
    cudnnHandle_t dnn;
} frit_cuda_card;

/* Between these, the card's context is the thread's own. What the thread had before is put back. */
static inline frit_cuda_card *frit_enter_card(frit_gpu *gpu) {
    frit_cuda.cuCtxPushCurrent_v2(((frit_cuda_card *)gpu)->context);
    return (frit_cuda_card *)gpu;
}

static inline void frit_leave_card(void) {
    frit_cuda.cuCtxPopCurrent_v2(&(CUcontext){0});
}

/* The status of a call of the driver. A fault makes the card fail. */
frit_status frit_cuda_outcome(frit_gpu *gpu, CUresult code, const char *call);

enum { FRIT_OLDEST_CAPABILITY = 60 };

/* Sets the card's architecture and toolchain, from its compute capability. */
frit_status frit_choose_architecture(frit_cuda_card *card, int capability);
/* Raises if the source does not compile. */
frit_str frit_run_nvrtc(frit_arena *arena, frit_str source, int architecture);

/* What a library is asked to do, apart from sizes and layouts. Each kind must pass a trial of its own. */
typedef struct frit_product_kind {
    frit_cuda_library library;
    frit_cudnn_tensor direction; /* The tensor that a convolution computes. */
    frit_dtype operands, result;
    bool uses_tf32;
} frit_product_kind;

/* Each has a library that is loaded do a little of its work on the card, and checks the outcome. */
frit_status frit_try_product(frit_gpu *gpu, frit_product_kind kind);
frit_status frit_try_nccl(frit_gpu *gpu);

/* A product that a library is to compute. Only the log can tell whether it did. */
typedef struct frit_library_use {
    frit_cuda_library library;
    frit_log_level log;
    const char *result; /* Its type. */
    atomic_bool has_told[2];
} frit_library_use;

/* Logs the first time that the library takes the product, and the first time that it fails to. */
void frit_tell_library_use(frit_library_use *use, bool has_run);
/* Logs why the library will not be asked, and returns `own`. */
frit_routine frit_decline_library(const frit_library_use *use, const char *reason, frit_routine own);

/* As frit_enter_card and frit_leave_card, with the card's mutex held in between. */
frit_cuda_card *frit_lock_card(frit_gpu *gpu);
void frit_unlock_card(frit_gpu *gpu);
/* Returns NULL if cuDNN does not start. The card must be locked. */
cudnnHandle_t frit_cudnn_handle(frit_cuda_card *card);

/* Whether its operands may be rounded to TF32. */
bool frit_may_use_tf32(const frit_gpu *gpu, const frit_product *product);
/* The factor 1 on the host, as an f32, an f64 or an i32. */
const void *frit_one_of(frit_dtype dtype);

/* A library's workspace starts at such a multiple, so a routine asks for this many more bytes. */
enum { FRIT_LIBRARY_ALIGNMENT = 256 };

static inline char *frit_aligned_workspace(const frit_call *call) {
    return (char *)call->workspace + -(uintptr_t)call->workspace % FRIT_LIBRARY_ALIGNMENT;
}

/* Each returns `own` if the library is of no use for the operation. */
frit_routine frit_prefer_cublas(frit_arena *arena, frit_gpu *gpu, const frit_options *options,
                                const frit_operation *operation, frit_routine own, int64_t room);
frit_routine frit_prefer_cudnn(frit_arena *arena, frit_gpu *gpu, const frit_options *options,
                               const frit_operation *operation, frit_routine own, int64_t room);

#endif
