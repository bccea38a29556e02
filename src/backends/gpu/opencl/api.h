/* The part of OpenCL 1.2 that Frit calls. Every handle is a pointer, and every function returns 0 for success. */
#ifndef FRIT_BACKENDS_GPU_OPENCL_API_H
#define FRIT_BACKENDS_GPU_OPENCL_API_H

#include "base/common.h"

enum {
    CL_DEVICE_TYPE_GPU = 1 << 2,
    CL_DEVICE_TYPE_OTHERS = 1 << 1 | 1 << 3,
    CL_MEM_READ_WRITE = 1,
    CL_QUEUE_PROFILING_ENABLE = 1 << 1,
    CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7,
    CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
    CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    CL_DEVICE_MAX_PARAMETER_SIZE = 0x1017,
    CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
    CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
    CL_DEVICE_NAME = 0x102B,
    CL_DRIVER_VERSION = 0x102D,
    CL_DEVICE_DOUBLE_FP_CONFIG = 0x1032,
    CL_PROGRAM_BINARY_SIZES = 0x1165,
    CL_PROGRAM_BINARIES = 0x1166,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_PROFILING_COMMAND_START = 0x1282,
    CL_PROFILING_COMMAND_END = 0x1283,
    CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    CL_OUT_OF_HOST_MEMORY = -6,
};

#define FRIT_OPENCL_FUNCTIONS(X)                                                                                      \
    X(int, clGetPlatformIDs, (unsigned, void **, unsigned *))                                                         \
    X(int, clGetDeviceIDs, (void *, uint64_t, unsigned, void **, unsigned *))                                         \
    X(int, clGetDeviceInfo, (void *, unsigned, size_t, void *, size_t *))                                             \
    X(void *, clCreateContext, (const intptr_t *, unsigned, void *const *, void *, void *, int *))                    \
    X(int, clReleaseContext, (void *))                                                                                \
    X(void *, clCreateCommandQueue, (void *, void *, uint64_t, int *))                                                \
    X(int, clFlush, (void *))                                                                                         \
    X(void *, clCreateBuffer, (void *, uint64_t, size_t, void *, int *))                                              \
    X(int, clReleaseMemObject, (void *))                                                                              \
    X(int, clEnqueueWriteBuffer,                                                                                      \
      (void *, void *, unsigned, size_t, size_t, const void *, unsigned, void *const *, void **))                     \
    X(int, clEnqueueReadBuffer, (void *, void *, unsigned, size_t, size_t, void *, unsigned, void *const *, void **)) \
    X(int, clEnqueueCopyBuffer, (void *, void *, void *, size_t, size_t, size_t, unsigned, void *const *, void **))   \
    X(int, clEnqueueMarkerWithWaitList, (void *, unsigned, void *const *, void **))                                   \
    X(int, clWaitForEvents, (unsigned, void *const *))                                                                \
    X(int, clGetEventProfilingInfo, (void *, unsigned, size_t, void *, size_t *))                                     \
    X(int, clReleaseEvent, (void *))                                                                                  \
    X(void *, clCreateProgramWithSource, (void *, unsigned, const char **, const size_t *, int *))                    \
    X(void *, clCreateProgramWithBinary,                                                                              \
      (void *, unsigned, void *const *, const size_t *, const char **, int *, int *))                                 \
    X(int, clBuildProgram, (void *, unsigned, void *const *, const char *, void *, void *))                           \
    X(int, clGetProgramInfo, (void *, unsigned, size_t, void *, size_t *))                                            \
    X(int, clGetProgramBuildInfo, (void *, void *, unsigned, size_t, void *, size_t *))                               \
    X(int, clReleaseProgram, (void *))                                                                                \
    X(void *, clCreateKernel, (void *, const char *, int *))                                                          \
    X(int, clSetKernelArg, (void *, unsigned, size_t, const void *))                                                  \
    X(int, clEnqueueNDRangeKernel,                                                                                    \
      (void *, void *, unsigned, const size_t *, const size_t *, const size_t *, unsigned, void *const *, void **))   \
    X(int, clReleaseKernel, (void *))

#endif
