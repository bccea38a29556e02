/* The part of api.h that is for graphs. */
#ifndef FRIT_BACKENDS_GPU_CUDA_GRAPH_API_H
#define FRIT_BACKENDS_GPU_CUDA_GRAPH_API_H

#include <stddef.h>

// clang-format off
#define FRIT_GRAPH_FUNCTIONS(X) \
    X(CUresult, cuGraphCreate, (CUgraph *, unsigned)) \
    X(CUresult, cuGraphDestroy, (CUgraph)) \
    X(CUresult, cuGraphAddKernelNode_v2, (CUgraphNode *, CUgraph, const CUgraphNode *, size_t, \
                                          const CUDA_KERNEL_NODE_PARAMS *)) \
    X(CUresult, cuGraphAddMemcpyNode, (CUgraphNode *, CUgraph, const CUgraphNode *, size_t, const CUDA_MEMCPY3D *, \
                                       CUcontext)) \
    X(CUresult, cuGraphInstantiateWithFlags, (CUgraphExec *, CUgraph, unsigned long long)) \
    X(CUresult, cuGraphLaunch, (CUgraphExec, CUstream)) \
    X(CUresult, cuGraphExecDestroy, (CUgraphExec))
// clang-format on

typedef struct frit_cuda_kernel_node {
    void *func;
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    void **kernelParams, **extra;
    void *kern, *ctx;
} frit_cuda_kernel_node;

typedef struct frit_cuda_copy_node {
    size_t srcXInBytes, srcY, srcZ, srcLOD;
    unsigned srcMemoryType;
    const void *srcHost;
    unsigned long long srcDevice;
    void *srcArray, *reserved0;
    size_t srcPitch, srcHeight;
    size_t dstXInBytes, dstY, dstZ, dstLOD;
    unsigned dstMemoryType;
    void *dstHost;
    unsigned long long dstDevice;
    void *dstArray, *reserved1;
    size_t dstPitch, dstHeight;
    size_t WidthInBytes, Height, Depth;
} frit_cuda_copy_node;

#ifndef CUDA_VERSION
typedef void *CUgraph, *CUgraphNode, *CUgraphExec;
typedef frit_cuda_kernel_node CUDA_KERNEL_NODE_PARAMS;
typedef frit_cuda_copy_node CUDA_MEMCPY3D;
#endif

#endif
