/* The descriptors of cuDNN's stand-in. */
#ifndef FRIT_TESTS_GPU_EMULATOR_CUDNN_H
#define FRIT_TESTS_GPU_EMULATOR_CUDNN_H

#include "elements.h"

enum { DNN_NOT_INITIALIZED = 1001, BAD_PARAM = 2000, NOT_SUPPORTED = 3000, DNN_EXECUTION_FAILED = 5000 };
enum { N, C, H, W, RANK };
enum { FMA_MATH = 3 };

/* A filter is one too, with its outputs as N. A descriptor that was never set has no type. */
typedef struct tensor {
    element type;
    int64_t size[RANK], stride[RANK];
    bool is_nhwc_filter;
} tensor;

typedef struct window {
    element type; /* Of the sums. */
    int padding[2], stride[2], dilation[2];
    bool is_flipped;
    int groups;
    cudnnMathType_t math;
} window;

/* From the first element to the end of the last. */
static inline size_t span_of(const tensor *t) {
    int64_t last = 0;
    for (int d = 0; d < RANK; d++)
        last += (t->size[d] - 1) * t->stride[d];
    return (size_t)(last + 1) * size_of(t->type);
}

#endif
