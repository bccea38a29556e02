/* cuDNN's stand-in: forward convolutions of images, and changes of layout. It has the three algorithms that are matrix
 * products. They differ only in what they take, and in the workspace that they spoil. */
#include "cudnn.h"

#include <math.h>
#include <string.h>

enum { IMPLICIT_GEMM, PRECOMPUTED_GEMM, GEMM, ALGORITHMS = 8, WORKSPACE_ALIGNMENT = 16 };

/* A change of layout has no filter. */
typedef struct operation {
    tensor x, w, y;
    window window;
    double alpha, beta;
    const void *x_address, *w_address, *y_address, *workspace;
    size_t workspace_bytes;
} operation;

size_t cudnnGetVersion(void) {
    return 91000;
}

/* That of the newest CUDA that serves the driver and the cards. */
size_t cudnnGetCudartVersion(void) {
    return emulated_driver_version() < 13000 || emulated_capability() < 75 ? 12080 : 13000;
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    ENTER_OR_RETURN(DNN_NOT_INITIALIZED);
    *handle = emulated_new_handle(call.card);
    return 0;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, CUstream stream) {
    ENTER_OR_RETURN(DNN_EXECUTION_FAILED);
    return emulated_set_stream(call.card, handle, stream) ? 0 : BAD_PARAM;
}

static const char *fault_of(const operation *o) {
    size_t bytes = o->x.element_bytes;
    if (!bytes || o->w.element_bytes != bytes || o->y.element_bytes != bytes || o->window.element_bytes != bytes)
        return "the types differ, or a descriptor is not set";
    if (o->x.size[C] != o->w.size[C] * o->window.groups || o->w.size[N] % o->window.groups)
        return "the features do not match the filter and the groups";
    if (o->y.size[N] != o->x.size[N] || o->y.size[C] != o->w.size[N])
        return "the output has the wrong images or features";
    for (int d = 0; d < 2; d++) {
        int64_t room = o->x.size[H + d] + 2 * o->window.padding[d] - (o->w.size[H + d] - 1) * o->window.dilation[d] - 1;
        if (room < 0 || o->y.size[H + d] != room / o->window.stride[d] + 1)
            return "the filter exceeds the padded input, or the output has the wrong size";
    }
    return NULL;
}

static cudnnStatus_t describe(operation *o, const tensor *x, const tensor *w, const window *v, const tensor *y) {
    if (!x || !w || !v || !y)
        return emulated_misuse(BAD_PARAM, "cuDNN refuses a convolution: a descriptor is NULL");
    *o = (operation){*x, *w, *y, .window = *v};
    return fault_of(o) ? emulated_misuse(BAD_PARAM, "cuDNN refuses a convolution: %s", fault_of(o)) : 0;
}

static bool is_packed_nhwc(const tensor *t) {
    const int64_t *size = t->size, packed[RANK] = {size[H] * size[W] * size[C], 1, size[W] * size[C], size[C]};
    for (int d = 0; d < RANK; d++)
        if (size[d] > 1 && t->stride[d] != packed[d])
            return false;
    return true;
}

static cudnnStatus_t find_workspace(const operation *o, cudnnConvolutionFwdAlgo_t algorithm, size_t *bytes) {
    bool is_dilated = o->window.dilation[0] > 1 || o->window.dilation[1] > 1;
    if (algorithm >= ALGORITHMS)
        return emulated_misuse(BAD_PARAM, "cuDNN has no algorithm %u", algorithm);
    if (algorithm > GEMM || (is_dilated && algorithm != IMPLICIT_GEMM) ||
        (o->w.is_nhwc_filter && (algorithm == GEMM || !is_packed_nhwc(&o->x) || !is_packed_nhwc(&o->y))))
        return NOT_SUPPORTED;
    size_t pixels = (size_t)(o->y.size[H] * o->y.size[W]), patch = (size_t)o->w.stride[N] * o->w.element_bytes;
    *bytes = algorithm == GEMM ? (size_t)o->y.size[N] * pixels * patch : algorithm ? pixels * sizeof(int) : 0;
    return 0;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                      cudnnFilterDescriptor_t w, cudnnConvolutionDescriptor_t v,
                                                      cudnnTensorDescriptor_t y, cudnnConvolutionFwdAlgo_t algorithm,
                                                      size_t *bytes) {
    ENTER_OR_RETURN(DNN_EXECUTION_FAILED);
    operation o = {0};
    return !emulated_owns(call.card, handle) || describe(&o, x, w, v, y) ? BAD_PARAM
                                                                         : find_workspace(&o, algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                     cudnnFilterDescriptor_t w, cudnnConvolutionDescriptor_t v,
                                                     cudnnTensorDescriptor_t y, int most, int *count,
                                                     cudnnConvolutionFwdAlgoPerf_t *choices) {
    ENTER_OR_RETURN(DNN_EXECUTION_FAILED);
    operation o = {0};
    if (!emulated_owns(call.card, handle) || describe(&o, x, w, v, y) || most < 1)
        return BAD_PARAM;
    for (*count = 0; *count < most && *count < ALGORITHMS; ++*count) {
        cudnnConvolutionFwdAlgoPerf_t *choice = &choices[*count];
        *choice = (cudnnConvolutionFwdAlgoPerf_t){ALGORITHMS - 1 - *count, .determinism = 1, .mathType = o.window.math};
        choice->status = find_workspace(&o, choice->algo, &choice->memory);
    }
    return 0;
}

static int64_t offset_of(const tensor *t, int64_t n, int64_t c, int64_t h, int64_t w) {
    return n * t->stride[N] + c * t->stride[C] + h * t->stride[H] + w * t->stride[W];
}

static double load(const tensor *t, const void *data, int64_t offset) {
    return t->element_bytes == sizeof(float) ? ((const float *)data)[offset] : ((const double *)data)[offset];
}

/* Unless told to use only FMAs, a card with tensor cores keeps just 10 bits of an f32's fraction. */
static double multiply_add(const operation *o, bool uses_tf32, double a, double b, double sum) {
    if (o->x.element_bytes == sizeof(double))
        return fma(a, b, sum);
    union {
        float value;
        uint32_t bits;
    } p = {(float)a}, q = {(float)b};
    if (uses_tf32) {
        p.bits &= ~0x1FFFU;
        q.bits &= ~0x1FFFU;
    }
    return fmaf(p.value, q.value, (float)sum);
}

/* The padding is zeros, which are multiplied like any other element. */
static double convolve_at(const operation *o, bool uses_tf32, const void *x, const void *w, const int64_t *at) {
    const window *v = &o->window;
    const int64_t *taps = o->w.size;
    int64_t first_feature = at[C] / (taps[N] / v->groups) * taps[C];
    double sum = 0;
    for (int64_t r = 0; r < taps[H]; r++)
        for (int64_t s = 0; s < taps[W]; s++) {
            int64_t row = at[H] * v->stride[0] + r * v->dilation[0] - v->padding[0];
            int64_t column = at[W] * v->stride[1] + s * v->dilation[1] - v->padding[1];
            bool is_inside = row >= 0 && row < o->x.size[H] && column >= 0 && column < o->x.size[W];
            int64_t pixel = offset_of(&o->x, at[N], first_feature, row, column);
            int64_t tap =
                offset_of(&o->w, at[C], 0, v->is_flipped ? taps[H] - 1 - r : r, v->is_flipped ? taps[W] - 1 - s : s);
            for (int64_t c = 0; c < taps[C]; c++)
                sum = multiply_add(o, uses_tf32, is_inside ? load(&o->x, x, pixel + c * o->x.stride[C]) : 0,
                                   load(&o->w, w, tap + c * o->w.stride[C]), sum);
        }
    return sum;
}

/* If beta is 0, the output is not read. */
static void run_operation(emulated_card *card, void *argument) {
    const operation *o = argument;
    size_t bytes = o->x.element_bytes;
    const void *x = emulated_reach(card, o->x_address, span_of(&o->x), bytes, "cuDNN's input");
    const void *w = emulated_reach(card, o->w_address, span_of(&o->w), bytes, "cuDNN's filter");
    void *workspace = emulated_reach(card, o->workspace, o->workspace_bytes, WORKSPACE_ALIGNMENT, "cuDNN's workspace");
    void *y = emulated_reach(card, o->y_address, span_of(&o->y), bytes, "cuDNN's output");
    if (!y)
        return;
    memset(workspace, GARBAGE, o->workspace_bytes);
    bool uses_tf32 = o->window.math != FMA_MATH && emulated_capability() >= 80;
    const int64_t *size = o->y.size;
    for (int64_t i = 0; i < size[N] * size[C] * size[H] * size[W]; i++) {
        int64_t at[RANK] = {i / size[W] / size[H] / size[C], i / size[W] / size[H] % size[C], i / size[W] % size[H],
                            i % size[W]};
        int64_t to = offset_of(&o->y, at[N], at[C], at[H], at[W]);
        double value = o->alpha * (o->w_address ? convolve_at(o, uses_tf32, x, w, at)
                                                : load(&o->x, x, offset_of(&o->x, at[N], at[C], at[H], at[W])));
        if (o->beta != 0)
            value += o->beta * load(&o->y, y, to);
        if (bytes == sizeof(float))
            ((float *)y)[to] = (float)value;
        else
            ((double *)y)[to] = value;
    }
}

static cudnnStatus_t enqueue(const emulated_handle *handle, operation *o, const void *alpha, const void *beta) {
    ENTER_OR_RETURN(DNN_EXECUTION_FAILED);
    if (!emulated_owns(call.card, handle))
        return BAD_PARAM;
    if (!alpha || !beta || !o->x_address || !o->y_address || (o->w.element_bytes && !o->w_address))
        return emulated_misuse(BAD_PARAM, "cuDNN refuses a pointer that is NULL");
    const void *starts[] = {o->y_address, o->workspace, o->x_address, o->w_address};
    size_t spans[] = {span_of(&o->y), o->workspace_bytes, span_of(&o->x), span_of(&o->w)};
    for (int written = 0; written < 2; written++)
        for (int other = written + 1; other < 4; other++)
            if (emulated_overlap(starts[written], spans[written], starts[other], spans[other]))
                return emulated_misuse(BAD_PARAM, "cuDNN's output or workspace overlaps another array");
    o->alpha = load(&o->x, alpha, 0);
    o->beta = load(&o->x, beta, 0);
    emulated_enqueue(handle->stream, run_operation, o, sizeof *o);
    return 0;
}

cudnnStatus_t cudnnTransformTensor(cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t x_descriptor,
                                   const void *x, const void *beta, cudnnTensorDescriptor_t y_descriptor, void *y) {
    operation o = {*(const tensor *)x_descriptor, .y = *(const tensor *)y_descriptor, .x_address = x, .y_address = y};
    if (!o.x.element_bytes || o.x.element_bytes != o.y.element_bytes ||
        memcmp(o.x.size, o.y.size, sizeof o.x.size) != 0)
        return emulated_misuse(BAD_PARAM, "cuDNN refuses a transform between different types or sizes");
    return enqueue(handle, &o, alpha, beta);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t x_descriptor,
                                      const void *x, cudnnFilterDescriptor_t w_descriptor, const void *w,
                                      cudnnConvolutionDescriptor_t v, cudnnConvolutionFwdAlgo_t algorithm,
                                      void *workspace, size_t workspace_bytes, const void *beta,
                                      cudnnTensorDescriptor_t y_descriptor, void *y) {
    operation o = {0};
    size_t needed = 0;
    cudnnStatus_t error = describe(&o, x_descriptor, w_descriptor, v, y_descriptor);
    if (error || (error = find_workspace(&o, algorithm, &needed)))
        return error;
    if (workspace_bytes < needed)
        return emulated_misuse(BAD_PARAM, "cuDNN needs a workspace of %zu bytes, and got %zu", needed, workspace_bytes);
    o.x_address = x, o.w_address = w, o.y_address = y;
    o.workspace = workspace, o.workspace_bytes = workspace_bytes;
    return enqueue(handle, &o, alpha, beta);
}
