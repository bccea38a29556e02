/* Convolutions of images with a small kernel, the same padding on opposite sides, and no input dilation. The workspace
 * holds the kernel, laid out as cuDNN wants it, and then the algorithm's own. The algorithms that fit are tried in
 * cuDNN's order, and one that fails is dropped. Frit's own kernel is the last resort. */
#include "backends/gpu/cuda/card.h"
#include "base/log.h"
#include "ops/product.h"

enum { RANK = 2, LARGEST_KERNEL = 11, WORKSPACE_ALIGNMENT = 256, MOST_WORKSPACE = 1 << 30 };

typedef enum tensor { INPUT, OUTPUT, KERNEL, LAID_OUT, TENSORS } tensor;

typedef struct convolution {
    frit_routine own;
    cudnnDataType_t type;
    cudnnTensorDescriptor_t tensors[TENSORS];
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t window;
    size_t kernel_bytes, algorithm_bytes;
    cudnnConvolutionFwdAlgo_t algorithms[CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    int count;
    atomic_int dropped;
    frit_library_use use;
} convolution;

static bool suits(const frit_product *product) {
    if (product->window_count != RANK || product->has_batch_groups)
        return false;
    int64_t largest = 0;
    for (int array = 0; array < FRIT_ARRAYS; array++)
        largest = frit_max(largest, frit_product_elements(product, array));
    for (const frit_product_window *w = product->windows; w < product->windows + RANK; w++) {
        if (w->input_dilation != 1 || w->is_reversed != product->windows[0].is_reversed || w->padding[0] < 0 ||
            w->padding[0] != w->padding[1] || w->size[FRIT_B] > LARGEST_KERNEL)
            return false;
        largest = frit_max(frit_max(largest, w->padding[0]), frit_max(w->window_stride, w->tap_dilation));
    }
    return largest <= INT32_MAX;
}

static void destroy_descriptors(void *resource) {
    const convolution *v = resource;
    for (int i = 0; i < TENSORS; i++)
        if (v->tensors[i])
            frit_cuda.cudnnDestroyTensorDescriptor(v->tensors[i]);
    if (v->filter)
        frit_cuda.cudnnDestroyFilterDescriptor(v->filter);
    if (v->window)
        frit_cuda.cudnnDestroyConvolutionDescriptor(v->window);
}

/* The dimensions that cuDNN calls n, c, h and w. */
typedef struct layout {
    int size[4], stride[4];
} layout;

/* cuDNN counts the features of all groups together, but for the kernel's inputs. */
static layout layout_of(const frit_product *product, int array) {
    static const frit_role roles[FRIT_ARRAYS][2] = {
        {FRIT_ROLE_M, FRIT_ROLE_K}, {FRIT_ROLE_N, FRIT_ROLE_K}, {FRIT_ROLE_M, FRIT_ROLE_N}};
    layout l;
    for (int i = 0; i < 2; i++) {
        l.size[i] = (int)product->axes[roles[array][i]].at->size;
        l.stride[i] = (int)product->axes[roles[array][i]].at->stride[array];
        l.size[2 + i] = (int)product->windows[i].size[array];
        l.stride[2 + i] = (int)product->windows[i].stride[array];
    }
    l.size[array == FRIT_B ? 0 : 1] *= (int)frit_product_size(product, FRIT_ROLE_BATCH);
    return l;
}

/* The same sizes, as NHWC or else NCHW. */
static layout packed(layout l, bool features_last) {
    int c = l.size[1], h = l.size[2], w = l.size[3], pixel = features_last ? c : 1;
    return (layout){{l.size[0], c, h, w}, {c * h * w, features_last ? 1 : h * w, w * pixel, pixel}};
}

static bool describe_tensor(convolution *v, tensor which, layout l) {
    return !frit_cuda.cudnnCreateTensorDescriptor(&v->tensors[which]) &&
           !frit_cuda.cudnnSetTensor4dDescriptorEx(v->tensors[which], v->type, l.size[0], l.size[1], l.size[2],
                                                   l.size[3], l.stride[0], l.stride[1], l.stride[2], l.stride[3]);
}

static bool describe(convolution *v, const frit_product *product) {
    const frit_product_window *h = &product->windows[0], *w = &product->windows[1];
    layout input = layout_of(product, FRIT_A), kernel = layout_of(product, FRIT_B);
    /* The features of an NCHW image of one pixel have a stride of 1 too. */
    bool features_last = input.stride[1] == 1 && input.size[2] * input.stride[2] > 1;
    return describe_tensor(v, INPUT, input) && describe_tensor(v, OUTPUT, layout_of(product, FRIT_C)) &&
           describe_tensor(v, KERNEL, kernel) && describe_tensor(v, LAID_OUT, packed(kernel, features_last)) &&
           !frit_cuda.cudnnCreateFilterDescriptor(&v->filter) &&
           !frit_cuda.cudnnSetFilter4dDescriptor(v->filter, v->type,
                                                 features_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW, kernel.size[0],
                                                 kernel.size[1], kernel.size[2], kernel.size[3]) &&
           !frit_cuda.cudnnCreateConvolutionDescriptor(&v->window) &&
           !frit_cuda.cudnnSetConvolution2dDescriptor(
               v->window, (int)h->padding[0], (int)w->padding[0], (int)h->window_stride, (int)w->window_stride,
               (int)h->tap_dilation, (int)w->tap_dilation, h->is_reversed ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION,
               v->type) &&
           !frit_cuda.cudnnSetConvolutionGroupCount(v->window, (int)frit_product_size(product, FRIT_ROLE_BATCH)) &&
           !frit_cuda.cudnnSetConvolutionMathType(v->window, CUDNN_FMA_MATH);
}

/* Returns NULL if cuDNN does not start. Either way, `release_handle` must follow. */
static cudnnHandle_t take_handle(frit_gpu *gpu) {
    frit_cuda_card *c = frit_enter_card(gpu);
    pthread_mutex_lock(&c->mutex);
    if (!c->dnn && frit_cuda.cudnnCreate(&c->dnn))
        c->dnn = NULL;
    return c->dnn && !frit_cuda.cudnnSetStream(c->dnn, c->streams[FRIT_COMPUTE_QUEUE]) ? c->dnn : NULL;
}

static void release_handle(frit_gpu *gpu) {
    pthread_mutex_unlock(&((frit_cuda_card *)gpu)->mutex);
    frit_leave_card();
}

/* The algorithms after the direct one are FFTs and Winograd's, which mix neighbouring windows. */
static bool is_plain_sum(cudnnConvolutionFwdAlgo_t algorithm) {
    return algorithm <= CUDNN_CONVOLUTION_FWD_ALGO_DIRECT;
}

/* The first that fits the room sets the size of the workspace, and later ones are kept only if they need no more. */
static void list_algorithms(convolution *v, cudnnHandle_t handle, bool may_mix_windows, int64_t room) {
    frit_cudnn_choice choices[CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    int count = 0;
    if (frit_cuda.cudnnGetConvolutionForwardAlgorithm_v7(handle, v->tensors[INPUT], v->filter, v->window,
                                                         v->tensors[OUTPUT], FRIT_COUNT(choices), &count, choices))
        return;
    for (const frit_cudnn_choice *choice = choices; choice < choices + count; choice++) {
        size_t bytes = 0;
        if (choice->status || choice->determinism != CUDNN_DETERMINISTIC ||
            !(may_mix_windows || is_plain_sum(choice->algo)) ||
            frit_cuda.cudnnGetConvolutionForwardWorkspaceSize(handle, v->tensors[INPUT], v->filter, v->window,
                                                              v->tensors[OUTPUT], choice->algo, &bytes) ||
            (int64_t)bytes > (v->count ? (int64_t)v->algorithm_bytes : room))
            continue;
        v->algorithm_bytes = v->count ? v->algorithm_bytes : bytes;
        v->algorithms[v->count++] = choice->algo;
    }
}

static bool try_algorithm(const convolution *v, cudnnHandle_t handle, int index, const frit_call *call) {
    static const float singles[] = {0, 1};
    static const double doubles[] = {0, 1};
    const void *zero = v->type == CUDNN_DATA_FLOAT ? (const void *)singles : doubles;
    const void *one = v->type == CUDNN_DATA_FLOAT ? (const void *)&singles[1] : &doubles[1];
    char *kernel = (char *)call->workspace + -(uintptr_t)call->workspace % WORKSPACE_ALIGNMENT;
    return !frit_cuda.cudnnTransformTensor(handle, one, v->tensors[KERNEL], call->operands[1], zero,
                                           v->tensors[LAID_OUT], kernel) &&
           !frit_cuda.cudnnConvolutionForward(handle, one, v->tensors[INPUT], call->operands[0], v->filter, kernel,
                                              v->window, v->algorithms[index], kernel + v->kernel_bytes,
                                              v->algorithm_bytes, zero, v->tensors[OUTPUT], call->results[0]);
}

static frit_status run_convolution(const void *state, const frit_call *call) {
    convolution *v = (convolution *)state;
    cudnnHandle_t handle = take_handle(frit_gpu_of(call->driver));
    int index = handle ? atomic_load(&v->dropped) : v->count;
    while (index < v->count && !try_algorithm(v, handle, index, call)) {
        atomic_store(&v->dropped, ++index);
        if (index < v->count)
            frit_log(v->use.log, FRIT_LOG_WARNING, "an algorithm of cuDNN's failed on a %s, so its next is tried",
                     v->use.result);
    }
    release_handle(frit_gpu_of(call->driver));
    frit_tell_library_use(&v->use, index < v->count);
    return index < v->count ? NULL : v->own.run(v->own.state, call);
}

frit_routine frit_prefer_cudnn(frit_arena *arena, frit_gpu *gpu, const frit_options *options,
                               const frit_operation *operation, frit_routine own, int64_t room) {
    frit_product product;
    frit_describe_product(operation, &product);
    convolution *v = FRIT_NEW(arena, convolution);
    *v = (convolution){own, product.sum_dtype == FRIT_F32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE,
                       .kernel_bytes =
                           (size_t)frit_round_up(frit_type_bytes(operation->operand_types[1]), WORKSPACE_ALIGNMENT),
                       .use = {FRIT_CUDNN, options->log, .result = frit_type_name(arena, operation->result_types[0])}};
    if (!suits(&product))
        return frit_decline_library(&v->use, "it is not given windows of this kind", own);
    frit_arena_defer(arena, destroy_descriptors, v);
    int64_t fixed = (int64_t)v->kernel_bytes + WORKSPACE_ALIGNMENT;
    if (!describe(v, &product))
        return frit_decline_library(&v->use, "it does not take these layouts", own);
    cudnnHandle_t handle = take_handle(gpu);
    if (handle)
        list_algorithms(v, handle, options->winograd && product.precision != FRIT_PRECISION_HIGHEST,
                        frit_min(room - fixed, MOST_WORKSPACE));
    release_handle(gpu);
    size_t bytes = (size_t)frit_max(fixed + (int64_t)v->algorithm_bytes, (int64_t)own.workspace_bytes);
    if (!v->count)
        return frit_decline_library(&v->use, "none of its algorithms is deterministic and fits in the memory", own);
    return (frit_routine){.run = run_convolution, v, bytes};
}
