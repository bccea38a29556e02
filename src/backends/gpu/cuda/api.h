/* The parts of NVIDIA's libraries that Frit calls, under the toolkit's own names. A test includes the toolkit's headers
 * in place of these types, and compares each function and constant. */
#ifndef FRIT_BACKENDS_GPU_CUDA_API_H
#define FRIT_BACKENDS_GPU_CUDA_API_H

#include "backends/gpu/cuda/graph_api.h"

#include <stddef.h>
#include <stdint.h>

// clang-format off
/* The errors that leave a context dead. */
#define FRIT_CUDA_FAULTS(X) \
    X(CUDA_ERROR_ECC_UNCORRECTABLE, 214) X(CUDA_ERROR_NVLINK_UNCORRECTABLE, 220) X(CUDA_ERROR_CONTAINED, 226) \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700) X(CUDA_ERROR_LAUNCH_TIMEOUT, 702) X(CUDA_ERROR_ASSERT, 710) \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714) X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715) \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, 716) X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717) X(CUDA_ERROR_INVALID_PC, 718) \
    X(CUDA_ERROR_LAUNCH_FAILED, 719) X(CUDA_ERROR_TENSOR_MEMORY_LEAK, 721) X(CUDA_ERROR_MPS_CLIENT_TERMINATED, 810) \
    X(CUDA_ERROR_EXTERNAL_DEVICE, 911)

#define FRIT_CUDA_CONSTANTS(X) \
    FRIT_CUDA_FAULTS(X) X(CUDA_ERROR_NOT_READY, 600) X(CU_MEMORYTYPE_DEVICE, 2) \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2) X(CUDA_ERROR_NO_DEVICE, 100) X(CU_STREAM_NON_BLOCKING, 1) \
    X(CU_EVENT_BLOCKING_SYNC, 1) X(CU_EVENT_DISABLE_TIMING, 2) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    X(CUBLAS_OP_N, 0) X(CUBLAS_OP_T, 1) \
    X(CUDA_R_32F, 0) X(CUDA_R_64F, 1) X(CUDA_R_16F, 2) X(CUDA_R_8I, 3) X(CUDA_R_32I, 10) X(CUDA_R_16BF, 14) \
    X(CUBLAS_COMPUTE_32F, 68) X(CUBLAS_COMPUTE_64F, 70) X(CUBLAS_COMPUTE_32I, 72) X(CUBLAS_COMPUTE_32F_FAST_TF32, 77) \
    X(CUBLASLT_MATMUL_DESC_TRANSA, 3) X(CUBLASLT_MATMUL_DESC_TRANSB, 4) X(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2) \
    X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5) X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6) \
    X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1) X(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3) \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5) X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6) \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7) X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8) \
    X(CUDNN_DATA_HALF, 2) X(CUDNN_DATA_BFLOAT16, 9) X(CUDNN_TENSOR_OP_MATH, 1) \
    X(CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, 1) X(CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, 1) \
    X(CUDNN_DATA_FLOAT, 0) X(CUDNN_DATA_DOUBLE, 1) X(CUDNN_TENSOR_NCHW, 0) X(CUDNN_TENSOR_NHWC, 1) \
    X(CUDNN_CONVOLUTION, 0) X(CUDNN_CROSS_CORRELATION, 1) X(CUDNN_FMA_MATH, 3) X(CUDNN_DETERMINISTIC, 1) \
    X(CUDNN_ATTR_ENGINECFG_ENGINE, 300) X(CUDNN_ATTR_ENGINEHEUR_MODE, 200) \
    X(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, 201) X(CUDNN_ATTR_ENGINEHEUR_RESULTS, 202) \
    X(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, 1303) X(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401) \
    X(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, 400) X(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402) \
    X(CUDNN_ATTR_MATMUL_COMP_TYPE, 1500) X(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 800) \
    X(CUDNN_ATTR_OPERATIONGRAPH_OPS, 801) X(CUDNN_ATTR_OPERATION_MATMUL_ADESC, 1520) \
    X(CUDNN_ATTR_OPERATION_MATMUL_BDESC, 1521) X(CUDNN_ATTR_OPERATION_MATMUL_CDESC, 1522) \
    X(CUDNN_ATTR_OPERATION_MATMUL_DESC, 1523) X(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, 752) \
    X(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, 750) X(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, 758) \
    X(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, 751) X(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, 753) \
    X(CUDNN_ATTR_OPERATION_REDUCTION_DESC, 1612) X(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, 1610) \
    X(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, 1611) X(CUDNN_ATTR_POINTWISE_AXIS, 9) \
    X(CUDNN_ATTR_POINTWISE_MATH_PREC, 1) X(CUDNN_ATTR_POINTWISE_MODE, 0) X(CUDNN_ATTR_REDUCTION_COMP_TYPE, 1601) \
    X(CUDNN_ATTR_REDUCTION_OPERATOR, 1600) X(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 900) \
    X(CUDNN_ATTR_TENSOR_DATA_TYPE, 901) X(CUDNN_ATTR_TENSOR_DIMENSIONS, 902) X(CUDNN_ATTR_TENSOR_IS_BY_VALUE, 908) \
    X(CUDNN_ATTR_TENSOR_IS_VIRTUAL, 907) X(CUDNN_ATTR_TENSOR_STRIDES, 903) X(CUDNN_ATTR_TENSOR_UNIQUE_ID, 906) \
    X(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, 1001) X(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 1000) \
    X(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 1003) X(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 3) \
    X(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, 4) X(CUDNN_BACKEND_ENGINE_DESCRIPTOR, 2) \
    X(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5) X(CUDNN_BACKEND_MATMUL_DESCRIPTOR, 18) \
    X(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15) X(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, 19) \
    X(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, 13) X(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR, 22) \
    X(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, 0) X(CUDNN_BACKEND_REDUCTION_DESCRIPTOR, 21) \
    X(CUDNN_BACKEND_TENSOR_DESCRIPTOR, 17) X(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, 16) X(CUDNN_DATA_BOOLEAN, 11) \
    X(CUDNN_DATA_INT32, 4) X(CUDNN_HEUR_MODE_A, 3) X(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, 4) \
    X(CUDNN_POINTWISE_ADD, 0) X(CUDNN_POINTWISE_BINARY_SELECT, 601) X(CUDNN_POINTWISE_CMP_GE, 303) \
    X(CUDNN_POINTWISE_DIV, 6) X(CUDNN_POINTWISE_EXP, 13) X(CUDNN_POINTWISE_GEN_INDEX, 501) \
    X(CUDNN_POINTWISE_LOG, 15) X(CUDNN_POINTWISE_MUL, 1) X(CUDNN_POINTWISE_SUB, 9) X(CUDNN_REDUCE_TENSOR_ADD, 0) \
    X(CUDNN_REDUCE_TENSOR_MAX, 3) X(CUDNN_TYPE_BACKEND_DESCRIPTOR, 15) X(CUDNN_TYPE_BOOLEAN, 2) \
    X(CUDNN_TYPE_DATA_TYPE, 1) X(CUDNN_TYPE_HANDLE, 0) X(CUDNN_TYPE_HEUR_MODE, 8) X(CUDNN_TYPE_INT64, 3) \
    X(CUDNN_TYPE_NUMERICAL_NOTE, 11) X(CUDNN_TYPE_POINTWISE_MODE, 14) X(CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, 18) \
    X(CUDNN_TYPE_VOID_PTR, 6) \
    X(CUDNN_CONVOLUTION_FWD_ALGO_DIRECT, 3) X(CUDNN_CONVOLUTION_FWD_ALGO_COUNT, 8) \
    X(ncclSum, 0) X(ncclUint8, 1) X(ncclInt32, 2) X(ncclInt64, 4) X(ncclFloat32, 7) X(ncclFloat64, 8)

#define FRIT_CUDA_FUNCTIONS(X) \
    X(CUresult, cuInit, (unsigned)) \
    X(CUresult, cuDriverGetVersion, (int *)) \
    X(CUresult, cuGetErrorString, (CUresult, const char **)) \
    X(CUresult, cuDeviceGetCount, (int *)) \
    X(CUresult, cuDeviceGet, (CUdevice *, int)) \
    X(CUresult, cuDeviceGetName, (char *, int, CUdevice)) \
    X(CUresult, cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice)) \
    X(CUresult, cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice)) \
    X(CUresult, cuDevicePrimaryCtxRelease_v2, (CUdevice)) \
    X(CUresult, cuCtxPushCurrent_v2, (CUcontext)) \
    X(CUresult, cuCtxPopCurrent_v2, (CUcontext *)) \
    X(CUresult, cuMemGetInfo_v2, (size_t *, size_t *)) \
    X(CUresult, cuMemAlloc_v2, (CUdeviceptr *, size_t)) \
    X(CUresult, cuMemFree_v2, (CUdeviceptr)) \
    X(CUresult, cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void *, size_t, CUstream)) \
    X(CUresult, cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream)) \
    X(CUresult, cuMemcpyDtoDAsync_v2, (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
    X(CUresult, cuStreamCreate, (CUstream *, unsigned)) \
    X(CUresult, cuStreamSynchronize, (CUstream)) \
    FRIT_GRAPH_FUNCTIONS(X) \
    X(CUresult, cuEventCreate, (CUevent *, unsigned)) \
    X(CUresult, cuEventRecord, (CUevent, CUstream)) \
    X(CUresult, cuEventSynchronize, (CUevent)) \
    X(CUresult, cuEventQuery, (CUevent)) \
    X(CUresult, cuEventElapsedTime, (float *, CUevent, CUevent)) \
    X(CUresult, cuEventDestroy_v2, (CUevent)) \
    X(CUresult, cuModuleLoadData, (CUmodule *, const void *)) \
    X(CUresult, cuModuleUnload, (CUmodule)) \
    X(CUresult, cuModuleGetFunction, (CUfunction *, CUmodule, const char *)) \
    X(CUresult, cuLaunchKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                                 CUstream, void **, void **))

#define FRIT_NVRTC_FUNCTIONS(X) \
    X(nvrtcResult, nvrtcVersion, (int *, int *)) \
    X(nvrtcResult, nvrtcGetNumSupportedArchs, (int *)) \
    X(nvrtcResult, nvrtcGetSupportedArchs, (int *)) \
    X(nvrtcResult, nvrtcCreateProgram, (nvrtcProgram *, const char *, const char *, int, const char *const *, \
                                        const char *const *)) \
    X(nvrtcResult, nvrtcCompileProgram, (nvrtcProgram, int, const char *const *)) \
    X(nvrtcResult, nvrtcGetProgramLogSize, (nvrtcProgram, size_t *)) \
    X(nvrtcResult, nvrtcGetProgramLog, (nvrtcProgram, char *)) \
    X(nvrtcResult, nvrtcGetCUBINSize, (nvrtcProgram, size_t *)) \
    X(nvrtcResult, nvrtcGetCUBIN, (nvrtcProgram, char *)) \
    X(nvrtcResult, nvrtcDestroyProgram, (nvrtcProgram *))

#define FRIT_CUBLAS_FUNCTIONS(X) \
    X(cublasStatus_t, cublasLtCreate, (cublasLtHandle_t *)) \
    X(cublasStatus_t, cublasLtMatmulDescCreate, (cublasLtMatmulDesc_t *, cublasComputeType_t, cudaDataType_t)) \
    X(cublasStatus_t, cublasLtMatmulDescDestroy, (cublasLtMatmulDesc_t)) \
    X(cublasStatus_t, cublasLtMatmulDescSetAttribute, (cublasLtMatmulDesc_t, cublasLtMatmulDescAttributes_t, \
                                                       const void *, size_t)) \
    X(cublasStatus_t, cublasLtMatrixLayoutCreate, (cublasLtMatrixLayout_t *, cudaDataType_t, uint64_t, uint64_t, \
                                                   int64_t)) \
    X(cublasStatus_t, cublasLtMatrixLayoutDestroy, (cublasLtMatrixLayout_t)) \
    X(cublasStatus_t, cublasLtMatrixLayoutSetAttribute, (cublasLtMatrixLayout_t, cublasLtMatrixLayoutAttribute_t, \
                                                         const void *, size_t)) \
    X(cublasStatus_t, cublasLtMatmulPreferenceCreate, (cublasLtMatmulPreference_t *)) \
    X(cublasStatus_t, cublasLtMatmulPreferenceDestroy, (cublasLtMatmulPreference_t)) \
    X(cublasStatus_t, cublasLtMatmulPreferenceSetAttribute, (cublasLtMatmulPreference_t, \
        cublasLtMatmulPreferenceAttributes_t, const void *, size_t)) \
    X(cublasStatus_t, cublasLtMatmulAlgoGetHeuristic, (cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t, \
        cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int, \
        cublasLtMatmulHeuristicResult_t *, int *)) \
    X(cublasStatus_t, cublasLtMatmul, (cublasLtHandle_t, cublasLtMatmulDesc_t, const void *, const void *, \
        cublasLtMatrixLayout_t, const void *, cublasLtMatrixLayout_t, const void *, const void *, \
        cublasLtMatrixLayout_t, void *, cublasLtMatrixLayout_t, const cublasLtMatmulAlgo_t *, void *, size_t, CUstream))

/* A direction of convolution has descriptors of these kinds for its two operands and its result. */
#define FRIT_CUDNN_DIRECTION(X, name, brief, first, second, result) \
    X(cudnnStatus_t, cudnnGetConvolution##name##Algorithm_v7, (cudnnHandle_t, cudnn##first##Descriptor_t, \
        cudnn##second##Descriptor_t, cudnnConvolutionDescriptor_t, cudnn##result##Descriptor_t, int, int *, \
        cudnnConvolution##brief##AlgoPerf_t *)) \
    X(cudnnStatus_t, cudnnGetConvolution##name##WorkspaceSize, (cudnnHandle_t, cudnn##first##Descriptor_t, \
        cudnn##second##Descriptor_t, cudnnConvolutionDescriptor_t, cudnn##result##Descriptor_t, \
        cudnnConvolution##brief##Algo_t, size_t *)) \
    X(cudnnStatus_t, cudnnConvolution##name, (cudnnHandle_t, const void *, cudnn##first##Descriptor_t, const void *, \
        cudnn##second##Descriptor_t, const void *, cudnnConvolutionDescriptor_t, cudnnConvolution##brief##Algo_t, \
        void *, size_t, const void *, cudnn##result##Descriptor_t, void *))

/* cuDNN also needs the libcublasLt.so of the CUDA that it was built for, so Frit loads that. */
#define FRIT_CUDNN_FUNCTIONS(X) \
    X(size_t, cudnnGetCudartVersion, (void)) \
    X(cudnnStatus_t, cudnnCreate, (cudnnHandle_t *)) \
    X(cudnnStatus_t, cudnnSetStream, (cudnnHandle_t, CUstream)) \
    X(cudnnStatus_t, cudnnCreateTensorDescriptor, (cudnnTensorDescriptor_t *)) \
    X(cudnnStatus_t, cudnnDestroyTensorDescriptor, (cudnnTensorDescriptor_t)) \
    X(cudnnStatus_t, cudnnSetTensor4dDescriptorEx, (cudnnTensorDescriptor_t, cudnnDataType_t, int, int, int, int, int, \
                                                    int, int, int)) \
    X(cudnnStatus_t, cudnnCreateFilterDescriptor, (cudnnFilterDescriptor_t *)) \
    X(cudnnStatus_t, cudnnDestroyFilterDescriptor, (cudnnFilterDescriptor_t)) \
    X(cudnnStatus_t, cudnnSetFilter4dDescriptor, (cudnnFilterDescriptor_t, cudnnDataType_t, cudnnTensorFormat_t, int, \
                                                  int, int, int)) \
    X(cudnnStatus_t, cudnnCreateConvolutionDescriptor, (cudnnConvolutionDescriptor_t *)) \
    X(cudnnStatus_t, cudnnDestroyConvolutionDescriptor, (cudnnConvolutionDescriptor_t)) \
    X(cudnnStatus_t, cudnnSetConvolution2dDescriptor, (cudnnConvolutionDescriptor_t, int, int, int, int, int, int, \
                                                       cudnnConvolutionMode_t, cudnnDataType_t)) \
    X(cudnnStatus_t, cudnnSetConvolutionGroupCount, (cudnnConvolutionDescriptor_t, int)) \
    X(cudnnStatus_t, cudnnSetConvolutionMathType, (cudnnConvolutionDescriptor_t, cudnnMathType_t)) \
    X(cudnnStatus_t, cudnnSetTensor, (cudnnHandle_t, cudnnTensorDescriptor_t, void *, const void *)) \
    X(cudnnStatus_t, cudnnTransformTensor, (cudnnHandle_t, const void *, cudnnTensorDescriptor_t, const void *, \
                                            const void *, cudnnTensorDescriptor_t, void *)) \
    X(cudnnStatus_t, cudnnBackendCreateDescriptor, (cudnnBackendDescriptorType_t, void **)) \
    X(cudnnStatus_t, cudnnBackendDestroyDescriptor, (void *)) \
    X(cudnnStatus_t, cudnnBackendFinalize, (void *)) \
    X(cudnnStatus_t, cudnnBackendSetAttribute, (void *, cudnnBackendAttributeName_t, cudnnBackendAttributeType_t, \
                                                int64_t, const void *)) \
    X(cudnnStatus_t, cudnnBackendGetAttribute, (void *, cudnnBackendAttributeName_t, cudnnBackendAttributeType_t, \
                                                int64_t, int64_t *, void *)) \
    X(cudnnStatus_t, cudnnBackendExecute, (cudnnHandle_t, void *, void *)) \
    FRIT_CUDNN_DIRECTION(X, Forward, Fwd, Tensor, Filter, Tensor) \
    FRIT_CUDNN_DIRECTION(X, BackwardData, BwdData, Filter, Tensor, Tensor) \
    FRIT_CUDNN_DIRECTION(X, BackwardFilter, BwdFilter, Tensor, Tensor, Filter)

#define FRIT_NCCL_FUNCTIONS(X) \
    X(const char *, ncclGetErrorString, (ncclResult_t)) \
    X(ncclResult_t, ncclGetUniqueId, (ncclUniqueId *)) \
    X(ncclResult_t, ncclCommInitRank, (ncclComm_t *, int, ncclUniqueId, int)) \
    X(ncclResult_t, ncclCommDestroy, (ncclComm_t)) \
    X(ncclResult_t, ncclCommAbort, (ncclComm_t)) \
    X(ncclResult_t, ncclGroupStart, (void)) \
    X(ncclResult_t, ncclGroupEnd, (void)) \
    X(ncclResult_t, ncclAllReduce, (const void *, void *, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t, CUstream)) \
    X(ncclResult_t, ncclReduceScatter, (const void *, void *, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t, CUstream)) \
    X(ncclResult_t, ncclAllGather, (const void *, void *, size_t, ncclDataType_t, ncclComm_t, CUstream))
// clang-format on

/* The structs that are passed whole. */
typedef struct frit_cublas_choice {
    struct frit_cublas_algorithm {
        uint64_t data[8];
    } algo;
    size_t workspaceSize;
    unsigned state;
    float wavesCount;
    int reserved[4];
} frit_cublas_choice;

typedef struct frit_cudnn_choice { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    unsigned algo, status;
    float time;
    size_t memory;
    unsigned determinism, mathType;
    int reserved[3];
} frit_cudnn_choice;

typedef struct frit_nccl_id {
    char internal[128];
} frit_nccl_id;

#ifndef CUDA_VERSION
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef unsigned CUresult, CUdevice_attribute, nvrtcResult, cublasStatus_t, cublasOperation_t, cudnnStatus_t,
    cudnnDataType_t, cudnnTensorFormat_t, cudnnConvolutionMode_t, cudnnMathType_t, cudnnConvolutionFwdAlgo_t,
    ncclResult_t, ncclDataType_t, ncclRedOp_t;
typedef void *CUcontext, *CUstream, *CUevent, *CUmodule, *CUfunction, *nvrtcProgram, *cublasHandle_t, *cudnnHandle_t,
    *cudnnTensorDescriptor_t, *cudnnFilterDescriptor_t, *cudnnConvolutionDescriptor_t, *ncclComm_t;
typedef unsigned cudaDataType_t, cublasComputeType_t, cublasLtMatmulDescAttributes_t, cublasLtMatrixLayoutAttribute_t,
    cublasLtMatmulPreferenceAttributes_t, cudnnConvolutionBwdDataAlgo_t, cudnnConvolutionBwdFilterAlgo_t;
typedef unsigned cudnnBackendDescriptorType_t, cudnnBackendAttributeName_t, cudnnBackendAttributeType_t;
typedef void *cublasLtHandle_t, *cublasLtMatmulDesc_t, *cublasLtMatrixLayout_t, *cublasLtMatmulPreference_t;
typedef struct frit_cublas_algorithm cublasLtMatmulAlgo_t;
typedef frit_cublas_choice cublasLtMatmulHeuristicResult_t;
typedef frit_cudnn_choice cudnnConvolutionFwdAlgoPerf_t, cudnnConvolutionBwdDataAlgoPerf_t,
    cudnnConvolutionBwdFilterAlgoPerf_t;
typedef frit_nccl_id ncclUniqueId;

#define FRIT_DEFINE_CONSTANT(name, value) name = (value),
enum { FRIT_CUDA_CONSTANTS(FRIT_DEFINE_CONSTANT) };
#endif

#endif
