#include "gpu/stand_ins.h"

#include <stdio.h>
#include <stdlib.h>

int succeed(void) {
    return 0;
}

static CUresult say_version(int *version) {
    *version = 13000;
    return 0;
}

static CUresult count_cards(int *count) {
    *count = STAND_IN_CARDS;
    return 0;
}

static CUresult say_name(char *name, int size) {
    (void)snprintf(name, (size_t)size, "a stand-in");
    return 0;
}

static CUresult say_capability(int *value, CUdevice_attribute which) {
    *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
    return 0;
}

static CUresult say_free_bytes(size_t *bytes) {
    *bytes = (size_t)64 << 30;
    return 0;
}

static CUresult allocate(void **address, size_t bytes) {
    *address = calloc(1, bytes);
    return *address ? 0 : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult release(void *address) {
    free(address);
    return 0;
}

static CUresult copy(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
    return 0;
}

static CUresult make_handle(void **handle) {
    *handle = &frit_cuda;
    return 0;
}

static int offer_one_algorithm(void *handle, void *x, void *w, void *window, void *y, int most, int *count,
                               frit_cudnn_choice *choices) {
    (void)handle, (void)x, (void)w, (void)window, (void)y, (void)most;
    *count = 1;
    *choices = (frit_cudnn_choice){.algo = 1, .determinism = CUDNN_DETERMINISTIC};
    return 0;
}

static int offer_one_matmul(void *handle, void *how, void *a, void *b, void *c, void *d, void *preference, int most,
                            frit_cublas_choice *choices, int *count) {
    (void)handle, (void)how, (void)a, (void)b, (void)c, (void)d, (void)preference, (void)most;
    *count = 1;
    *choices = (frit_cublas_choice){0};
    return 0;
}

void install_stand_ins(void) {
    FRIT_CUDA_FUNCTIONS(SUCCEED) FRIT_CUBLAS_FUNCTIONS(SUCCEED);
    FRIT_CUDNN_FUNCTIONS(SUCCEED) FRIT_NCCL_FUNCTIONS(SUCCEED);
    STAND_IN(cuDriverGetVersion, say_version) STAND_IN(cuDeviceGetCount, count_cards);
    STAND_IN(cuDeviceGetName, say_name) STAND_IN(cuDeviceGetAttribute, say_capability);
    STAND_IN(cuMemGetInfo_v2, say_free_bytes) STAND_IN(cuMemAlloc_v2, allocate) STAND_IN(cuMemFree_v2, release);
    STAND_IN(cuMemcpyHtoDAsync_v2, copy) STAND_IN(cuMemcpyDtoHAsync_v2, copy) STAND_IN(cuMemcpyDtoDAsync_v2, copy);
    STAND_IN(cuModuleGetFunction, make_handle) STAND_IN(cuEventCreate, make_handle);
    STAND_IN(cublasLtCreate, make_handle) STAND_IN(cudnnCreate, make_handle);
    STAND_IN(cudnnGetConvolutionForwardAlgorithm_v7, offer_one_algorithm);
    STAND_IN(cudnnGetConvolutionBackwardDataAlgorithm_v7, offer_one_algorithm);
    STAND_IN(cudnnGetConvolutionBackwardFilterAlgorithm_v7, offer_one_algorithm);
    STAND_IN(cublasLtMatmulAlgoGetHeuristic, offer_one_matmul);
}
