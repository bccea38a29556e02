/* Makes and checks the descriptors of cuDNN's stand-in, for floats. */
#include "cudnn.h"

#include <stdlib.h>

static element element_of(cudnnDataType_t type) {
    static const element all[] = {[0] = F32, [1] = F64, [2] = F16, [9] = BF16};
    return type < sizeof all / sizeof *all ? all[type] : NO_ELEMENT;
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *descriptor) {
    *descriptor = emulated_new(sizeof(tensor));
    return 0;
}

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *descriptor) {
    return cudnnCreateTensorDescriptor(descriptor);
}

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t *descriptor) {
    window *w = *descriptor = emulated_new(sizeof *w);
    w->groups = 1;
    return 0;
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t descriptor) {
    free(descriptor);
    return 0;
}

cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t descriptor) {
    return cudnnDestroyTensorDescriptor(descriptor);
}

cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t descriptor) {
    return cudnnDestroyTensorDescriptor(descriptor);
}

static cudnnStatus_t set_tensor(tensor *descriptor, tensor t) {
    for (int d = 0; d < RANK; d++)
        if (t.size[d] < 1 || t.stride[d] < 1 || !t.type)
            return emulated_misuse(BAD_PARAM, "cuDNN refuses a tensor's type, or a size or a stride below 1");
    if (span_of(&t) / size_of(t.type) > INT32_MAX)
        return NOT_SUPPORTED;
    *descriptor = t;
    return 0;
}

cudnnStatus_t cudnnSetTensor4dDescriptorEx(cudnnTensorDescriptor_t descriptor, cudnnDataType_t type, int n, int c,
                                           int h, int w, int n_stride, int c_stride, int h_stride, int w_stride) {
    return set_tensor(descriptor,
                      (tensor){element_of(type), {n, c, h, w}, {n_stride, c_stride, h_stride, w_stride}, false});
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t descriptor, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
    if (format > 1)
        return emulated_misuse(BAD_PARAM, "cuDNN refuses a filter's format");
    int64_t pixel = format ? c : 1, image = (int64_t)h * w;
    return set_tensor(
        descriptor,
        (tensor){element_of(type), {k, c, h, w}, {c * image, format ? 1 : image, w * pixel, pixel}, format});
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t descriptor, int pad_h, int pad_w,
                                              int stride_h, int stride_w, int dilation_h, int dilation_w,
                                              cudnnConvolutionMode_t mode, cudnnDataType_t type) {
    window *w = descriptor;
    if (pad_h < 0 || pad_w < 0 || stride_h < 1 || stride_w < 1 || dilation_h < 1 || dilation_w < 1 || mode > 1 ||
        !element_of(type))
        return emulated_misuse(BAD_PARAM, "cuDNN refuses a convolution's padding, stride, dilation, mode or type");
    *w = (window){element_of(type), {pad_h, pad_w}, {stride_h, stride_w}, {dilation_h, dilation_w}, mode == 0,
                  w->groups,        w->math};
    return 0;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t descriptor, int groups) {
    if (groups < 1)
        return emulated_misuse(BAD_PARAM, "cuDNN refuses %d groups", groups);
    ((window *)descriptor)->groups = groups;
    return 0;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t descriptor, cudnnMathType_t math) {
    if (math > FMA_MATH)
        return emulated_misuse(BAD_PARAM, "cuDNN refuses the math type %u", math);
    ((window *)descriptor)->math = math;
    return 0;
}
