/* Loads NVIDIA's libraries. Those of CUDA 13 load beside an older driver or card, but do not work with it. */
#include "backends/gpu/cuda/numerics.h"
#include "backends/gpu/cuda/search.h"
#include "backends/gpu/symbols.h"
#include "base/os/process.h"

#include <dlfcn.h>
#include <stdio.h>

#define LIST(result, name, parameters) {#name, (void *)&frit_cuda.name},
#define LIBRARY(functions, remedy, ...)                                                              \
    {                                                                                                \
        (const char *const[]){__VA_ARGS__, NULL}, (const frit_symbol[]){functions(LIST)},            \
            FRIT_COUNT(((const frit_symbol[]){functions(LIST)})), remedy, frit_open_cuda_file, false \
    }
#define INSTALL "install Frit's extra, as with `pip install '.[cuda]'`"

frit_cuda_functions frit_cuda;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int newest_release;
static frit_shared_library driver =
    LIBRARY(FRIT_CUDA_FUNCTIONS, "install NVIDIA's driver, or leave FRIT_DEVICES unset for the CPU", "libcuda.so.1");
static frit_shared_library nvrtc = LIBRARY(FRIT_NVRTC_FUNCTIONS, INSTALL, "libnvrtc.so.13", "libnvrtc.so.12");
static frit_shared_library nvrtc_12 =
    LIBRARY(FRIT_NVRTC_FUNCTIONS, "this driver or card needs NVRTC 12, so " INSTALL, "libnvrtc.so.12");
static frit_shared_library cublas =
    LIBRARY(FRIT_CUBLAS_FUNCTIONS, "for faster products, " INSTALL, "libcublasLt.so.13", "libcublasLt.so.12");
static frit_shared_library cublas_12 =
    LIBRARY(FRIT_CUBLAS_FUNCTIONS, "for faster products, " INSTALL, "libcublasLt.so.12");
static frit_shared_library cudnn = LIBRARY(FRIT_CUDNN_FUNCTIONS, "for faster convolutions, " INSTALL, "libcudnn.so.9");
static frit_shared_library nccl = LIBRARY(FRIT_NCCL_FUNCTIONS, "for faster collectives, " INSTALL, "libnccl.so.2");

static frit_status load(frit_shared_library *library) {
    pthread_mutex_lock(&mutex);
    frit_status status = frit_load_symbols(library);
    pthread_mutex_unlock(&mutex);
    return status;
}

frit_status frit_load_cuda_driver(void) {
    return load(&driver);
}

void frit_limit_cuda_release(int release) {
    newest_release = release;
}

/* NVRTC opens its builtins by name at the first compile, and so finds a wheel's only if they are loaded by then. */
static void load_builtins(void) {
    int major = 0, minor = 0;
    char path[PATH_MAX];
    const char *own = frit_library_holding((void *)frit_cuda.nvrtcVersion), *slash = own ? strrchr(own, '/') : NULL;
    frit_cuda.nvrtcVersion(&major, &minor);
    if (slash && snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - own), own, major, minor) <
                     PATH_MAX)
        (void)dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

frit_status frit_load_nvrtc(void) {
    FRIT_TRY(load(newest_release < 13 ? &nvrtc_12 : &nvrtc));
    load_builtins();
    return NULL;
}

/* cuDNN has one file name for every release of CUDA. It opens that release's cuBLASLt by name when it first needs it,
 * and aborts the process if that fails. */
static frit_status load_cudnn(void) {
    FRIT_TRY(load(&cudnn));
    int release = (int)(frit_cuda.cudnnGetCudartVersion() / 1000);
    if (release > newest_release)
        return frit_errorf(FRIT_FAILED_PRECONDITION,
                           "%s is for CUDA %d, which is too new for this driver or card; install a cuDNN for CUDA %d",
                           frit_cuda_library_file(FRIT_CUDNN), release, newest_release);
    char file[sizeof "libcublasLt.so.-2147483648"];
    (void)snprintf(file, sizeof file, "libcublasLt.so.%d", release);
    if (!frit_open_cuda_file(file))
        return frit_errorf(FRIT_UNAVAILABLE, "it needs %s, which does not load (%s); install cuBLAS %d", file,
                           dlerror(), release);
    return NULL;
}

#undef LIST
#define LIST(result, name, parameters) {#name, (void *)&frit_numerics.name},

/* The numbers of these two are one behind CUDA's. Each finds the libraries that it needs by itself. */
static frit_shared_library cufft =
    LIBRARY(FRIT_CUFFT_FUNCTIONS, "for FFTs on the card, " INSTALL, "libcufft.so.12", "libcufft.so.11");
static frit_shared_library cufft_12 = LIBRARY(FRIT_CUFFT_FUNCTIONS, "for FFTs on the card, " INSTALL, "libcufft.so.11");
static frit_shared_library cusolver = LIBRARY(FRIT_CUSOLVER_FUNCTIONS, "for factorizations on the card, " INSTALL,
                                              "libcusolver.so.12", "libcusolver.so.11");
static frit_shared_library cusolver_12 =
    LIBRARY(FRIT_CUSOLVER_FUNCTIONS, "for factorizations on the card, " INSTALL, "libcusolver.so.11");

frit_status frit_load_cuda_library(frit_cuda_library library) {
    if (library == FRIT_CUFFT)
        return load(newest_release < 13 ? &cufft_12 : &cufft);
    if (library == FRIT_CUSOLVER)
        return load(newest_release < 13 ? &cusolver_12 : &cusolver);
    if (library == FRIT_CUDNN)
        return load_cudnn();
    return load(library == FRIT_NCCL ? &nccl : newest_release < 13 ? &cublas_12 : &cublas);
}

const char *frit_cuda_library_file(frit_cuda_library library) {
    const char *file = frit_library_holding(library == FRIT_CUBLAS     ? (void *)frit_cuda.cublasLtCreate
                                            : library == FRIT_CUDNN    ? (void *)frit_cuda.cudnnCreate
                                            : library == FRIT_CUFFT    ? (void *)frit_numerics.cufftCreate
                                            : library == FRIT_CUSOLVER ? (void *)frit_numerics.cusolverDnCreate
                                                                       : (void *)frit_cuda.ncclGetUniqueId);
    return file ? file : frit_cuda_library_names[library];
}
