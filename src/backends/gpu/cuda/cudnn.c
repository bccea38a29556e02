/* Convolutions and their gradients, through cuDNN. It gets all three tensors packed, as NHWC or else as NCHW. One that
 * is laid out otherwise is *staged*: it has a packed copy in the workspace, before the algorithm's own part of that.
 * The algorithms that fit are tried in cuDNN's order, and one that fails is dropped. Frit's own kernel is the last
 * resort. */
#include "backends/gpu/cuda/card.h"
#include "base/log.h"

/* cuDNN may list each algorithm twice: with tensor cores, and without. */
enum { MOST_WORKSPACE = 1 << 30, MOST_CHOICES = 2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT, NOT_STAGED = -1 };

typedef struct tensor {
    void *packed;                          /* For W it is a filter's descriptor. */
    cudnnTensorDescriptor_t array, within; /* The array's own elements: where they are, and in the copy. */
    int64_t offset;                        /* Of the copy. */
    bool has_margins;
    int64_t start; /* The bytes of the copy that precede the first element. */
} tensor;

typedef struct convolution {
    frit_routine own;
    frit_cudnn_form form;
    frit_dtype dtype, sum_dtype;
    tensor tensors[FRIT_ARRAYS];
    frit_cudnn_tensor operands[2];
    cudnnConvolutionDescriptor_t window;
    int64_t staged_bytes;
    size_t algorithm_bytes;
    unsigned algorithms[MOST_CHOICES];
    int count;
    atomic_int dropped;
    frit_library_use use;
} convolution;

/* The three directions have functions of one shape. */
#define FOR_DIRECTION(v, before, after)                                         \
    ((v)->form.result == FRIT_CUDNN_Y   ? frit_cuda.before##Forward##after      \
     : (v)->form.result == FRIT_CUDNN_X ? frit_cuda.before##BackwardData##after \
                                        : frit_cuda.before##BackwardFilter##after)

static cudnnDataType_t type_of(frit_dtype dtype) {
    switch (dtype) {
    case FRIT_F16: return CUDNN_DATA_HALF;
    case FRIT_BF16: return CUDNN_DATA_BFLOAT16;
    case FRIT_F32: return CUDNN_DATA_FLOAT;
    default: return CUDNN_DATA_DOUBLE;
    }
}

static void destroy_descriptors(void *resource) {
    const convolution *v = resource;
    for (int i = 0; i < FRIT_ARRAYS; i++) {
        const tensor *t = &v->tensors[i];
        if (t->packed)
            (i == FRIT_CUDNN_W ? frit_cuda.cudnnDestroyFilterDescriptor
                               : frit_cuda.cudnnDestroyTensorDescriptor)(t->packed);
        if (t->array)
            frit_cuda.cudnnDestroyTensorDescriptor(t->array);
        if (t->within)
            frit_cuda.cudnnDestroyTensorDescriptor(t->within);
    }
    if (v->window)
        frit_cuda.cudnnDestroyConvolutionDescriptor(v->window);
}

static frit_cudnn_layout pack(const frit_cudnn_form *form, int which, bool features_last) {
    int size[4];
    for (int d = 0; d < 4; d++)
        size[d] = form->layouts[which].size[d] +
                  (which == FRIT_CUDNN_X && d >= 2 ? form->before[d - 2] + form->after[d - 2] : 0);
    int c = size[1], h = size[2], w = size[3], pixel = features_last ? c : 1;
    return (frit_cudnn_layout){{size[0], c, h, w}, {c * h * w, features_last ? 1 : h * w, w * pixel, pixel}};
}

static bool is_same_layout(const frit_cudnn_layout *a, const frit_cudnn_layout *b) {
    for (int d = 0; d < 4; d++)
        if (a->size[d] != b->size[d] || (a->size[d] > 1 && a->stride[d] != b->stride[d]))
            return false;
    return true;
}

static bool describe_strides(const convolution *v, cudnnTensorDescriptor_t *made, const int *size, const int *stride) {
    return !frit_cuda.cudnnCreateTensorDescriptor(made) &&
           !frit_cuda.cudnnSetTensor4dDescriptorEx(*made, type_of(v->dtype), size[0], size[1], size[2], size[3],
                                                   stride[0], stride[1], stride[2], stride[3]);
}

static bool describe_tensor(convolution *v, int which, bool features_last) {
    tensor *t = &v->tensors[which];
    const frit_cudnn_layout *own = &v->form.layouts[which], packed = pack(&v->form, which, features_last);
    t->offset = is_same_layout(own, &packed) ? NOT_STAGED : v->staged_bytes;
    if (t->offset != NOT_STAGED) {
        int64_t bytes = (int64_t)packed.size[0] * packed.stride[0] * frit_dtypes[v->dtype].bytes;
        t->has_margins = memcmp(own->size, packed.size, sizeof packed.size) != 0;
        for (int d = 0; t->has_margins && d < 2; d++)
            t->start += (int64_t)v->form.before[d] * packed.stride[2 + d] * frit_dtypes[v->dtype].bytes;
        v->staged_bytes += frit_round_up(bytes, FRIT_LIBRARY_ALIGNMENT);
        if (!describe_strides(v, &t->array, own->size, own->stride) ||
            !describe_strides(v, &t->within, own->size, packed.stride))
            return false;
    }
    if (which != FRIT_CUDNN_W)
        return describe_strides(v, &t->packed, packed.size, packed.stride);
    return !frit_cuda.cudnnCreateFilterDescriptor(&t->packed) &&
           !frit_cuda.cudnnSetFilter4dDescriptor(t->packed, type_of(v->dtype),
                                                 features_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW, packed.size[0],
                                                 packed.size[1], packed.size[2], packed.size[3]);
}

/* An image of one feature or one pixel is of both formats, and then Y decides. */
static bool has_features_last(const frit_cudnn_form *form) {
    const frit_cudnn_layout *x = &form->layouts[FRIT_CUDNN_X];
    bool decides = x->size[1] > 1 && x->size[2] * x->size[3] > 1;
    return (decides ? x : &form->layouts[FRIT_CUDNN_Y])->stride[1] == 1;
}

static bool describe(convolution *v, bool uses_tf32) {
    const frit_cudnn_form *f = &v->form;
    for (int i = 0, count = 0; i < FRIT_ARRAYS; i++) {
        if (!describe_tensor(v, i, has_features_last(f)))
            return false;
        if (i != (int)f->result)
            v->operands[count++] = (frit_cudnn_tensor)i;
    }
    return !frit_cuda.cudnnCreateConvolutionDescriptor(&v->window) &&
           !frit_cuda.cudnnSetConvolution2dDescriptor(
               v->window, f->padding[0], f->padding[1], f->stride[0], f->stride[1], f->dilation[0], f->dilation[1],
               f->is_flipped ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION, type_of(v->sum_dtype)) &&
           !frit_cuda.cudnnSetConvolutionGroupCount(v->window, f->groups) &&
           !frit_cuda.cudnnSetConvolutionMathType(
               v->window, uses_tf32 || v->dtype != v->sum_dtype ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH);
}

cudnnHandle_t frit_cudnn_handle(frit_cuda_card *card) {
    if (!card->dnn && frit_cuda.cudnnCreate(&card->dnn))
        card->dnn = NULL;
    return card->dnn && !frit_cuda.cudnnSetStream(card->dnn, card->streams[FRIT_COMPUTE_QUEUE]) ? card->dnn : NULL;
}

/* The others are FFTs and Winograd's, which mix neighbouring windows, or else use atomics. */
static bool is_plain_sum(const convolution *v, unsigned algorithm) {
    switch (v->form.result) {
    case FRIT_CUDNN_X: return algorithm == CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
    case FRIT_CUDNN_W: return algorithm == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;
    default: return algorithm <= CUDNN_CONVOLUTION_FWD_ALGO_DIRECT;
    }
}

/* The first that fits the room sets the size of the workspace, and later ones are kept only if they need no more. */
static void list_algorithms(convolution *v, cudnnHandle_t handle, bool may_mix_windows, int64_t room) {
    void *first = v->tensors[v->operands[0]].packed, *second = v->tensors[v->operands[1]].packed;
    void *result = v->tensors[v->form.result].packed;
    frit_cudnn_choice choices[MOST_CHOICES];
    int count = 0;
    if (FOR_DIRECTION(v, cudnnGetConvolution, Algorithm_v7)(handle, first, second, v->window, result, MOST_CHOICES,
                                                            &count, choices))
        return;
    for (const frit_cudnn_choice *choice = choices; choice < choices + count; choice++) {
        size_t bytes = 0;
        if (choice->status || choice->determinism != CUDNN_DETERMINISTIC ||
            !(may_mix_windows || is_plain_sum(v, choice->algo)) ||
            FOR_DIRECTION(v, cudnnGetConvolution, WorkspaceSize)(handle, first, second, v->window, result, choice->algo,
                                                                 &bytes) ||
            (int64_t)bytes > (v->count ? (int64_t)v->algorithm_bytes : room))
            continue;
        v->algorithm_bytes = v->count ? v->algorithm_bytes : bytes;
        v->algorithms[v->count++] = choice->algo;
    }
}

static void *array_of(const convolution *v, frit_cudnn_tensor which, const frit_call *call) {
    return which == v->form.result ? call->results[0] : call->operands[v->form.arrays[which]];
}

static void *packed_of(const convolution *v, frit_cudnn_tensor which, const frit_call *call) {
    int64_t offset = v->tensors[which].offset;
    return offset == NOT_STAGED ? array_of(v, which, call) : frit_aligned_workspace(call) + offset;
}

/* Copies a staged operand in, or a staged result out. */
static bool stage(const convolution *v, cudnnHandle_t handle, frit_cudnn_tensor which, const frit_call *call) {
    const tensor *t = &v->tensors[which];
    const void *one = frit_one_of(v->sum_dtype), *zero = &(double){0};
    char *array = array_of(v, which, call), *copy = packed_of(v, which, call);
    if (t->offset == NOT_STAGED)
        return true;
    if (which == v->form.result)
        return !frit_cuda.cudnnTransformTensor(handle, one, t->within, copy + t->start, zero, t->array, array);
    return !(t->has_margins && frit_cuda.cudnnSetTensor(handle, t->packed, copy, zero)) &&
           !frit_cuda.cudnnTransformTensor(handle, one, t->array, array, zero, t->within, copy + t->start);
}

static bool try_algorithm(const convolution *v, cudnnHandle_t handle, int index, const frit_call *call) {
    frit_cudnn_tensor first = v->operands[0], second = v->operands[1], result = v->form.result;
    return stage(v, handle, first, call) && stage(v, handle, second, call) &&
           !FOR_DIRECTION(v, cudnnConvolution, )(handle, frit_one_of(v->sum_dtype), v->tensors[first].packed,
                                                 packed_of(v, first, call), v->tensors[second].packed,
                                                 packed_of(v, second, call), v->window, v->algorithms[index],
                                                 frit_aligned_workspace(call) + v->staged_bytes, v->algorithm_bytes,
                                                 &(double){0}, v->tensors[result].packed, packed_of(v, result, call)) &&
           stage(v, handle, result, call);
}

static frit_status run_convolution(const void *state, const frit_call *call) {
    convolution *v = (convolution *)state;
    cudnnHandle_t handle = frit_cudnn_handle(frit_lock_card(frit_gpu_of(call->driver)));
    int index = handle ? atomic_load(&v->dropped) : v->count;
    while (index < v->count && !try_algorithm(v, handle, index, call)) {
        atomic_store(&v->dropped, ++index);
        if (index < v->count)
            frit_log(v->use.log, FRIT_LOG_WARNING, "an algorithm of cuDNN's failed on a %s, so its next is tried",
                     v->use.result);
    }
    frit_unlock_card(frit_gpu_of(call->driver));
    frit_tell_library_use(&v->use, index < v->count);
    return index < v->count ? NULL : v->own.run(v->own.state, call);
}

frit_routine frit_prefer_cudnn(frit_arena *arena, frit_gpu *gpu, const frit_options *options,
                               const frit_operation *operation, frit_routine own, int64_t room) {
    frit_product product;
    frit_describe_product(operation, &product);
    convolution *v = FRIT_NEW(arena, convolution);
    *v = (convolution){own, .dtype = product.dtypes[FRIT_A], product.sum_dtype,
                       .use = {FRIT_CUDNN, options->log, .result = frit_type_name(arena, operation->result_types[0])}};
    if (product.dtypes[FRIT_C] != v->dtype)
        return frit_decline_library(&v->use, "its result is wider than its operands", own);
    if (!frit_find_cudnn_form(&product, &v->form))
        return frit_decline_library(&v->use, "it is not given windows of this kind", own);
    frit_arena_defer(arena, destroy_descriptors, v);
    if (!describe(v, frit_may_use_tf32(gpu, &product)))
        return frit_decline_library(&v->use, "it does not take these layouts", own);
    int64_t fixed = v->staged_bytes + FRIT_LIBRARY_ALIGNMENT;
    cudnnHandle_t handle = frit_cudnn_handle(frit_lock_card(gpu));
    if (handle)
        list_algorithms(v, handle, options->winograd && product.precision != FRIT_PRECISION_HIGHEST,
                        frit_min(room - fixed, MOST_WORKSPACE));
    frit_unlock_card(gpu);
    size_t bytes = (size_t)frit_max(fixed + (int64_t)v->algorithm_bytes, (int64_t)own.workspace_bytes);
    if (!v->count)
        return frit_decline_library(&v->use, "none of its algorithms is deterministic and fits in the memory", own);
    return (frit_routine){.run = run_convolution, v, bytes};
}
