/* cuDNN's stand-in: convolutions of images, their two gradients, and changes of layout. It has the algorithms that are
 * matrix products. They differ in what they take, in the workspace that they spoil, and in whether they are
 * deterministic. One that is not gives another result at each call. */
#include "cudnn.h"

enum { IMPLICIT_GEMM, PRECOMPUTED_GEMM, GEMM, WORKSPACE_ALIGNMENT = 16 };
enum { X, FILTER, Y, TENSORS };

/* By the tensor that is computed. */
static const unsigned algorithm_counts[TENSORS] = {6, 7, 8};

/* A change of layout has no filter, and a fill has only Y. */
typedef struct operation {
    tensor of[TENSORS];
    window window;
    int result;
    double alpha, beta, noise;
    const void *addresses[TENSORS], *workspace;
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
    const tensor *x = &o->of[X], *w = &o->of[FILTER], *y = &o->of[Y];
    element sums = o->window.type;
    if (!x->type || w->type != x->type || y->type != x->type)
        return "the types differ, or a descriptor is not set";
    if (sums != (x->type == F64 ? F64 : F32) && !(sums == F16 && x->type == F16))
        return "the sums have the wrong type";
    if (x->size[C] != w->size[C] * o->window.groups || w->size[N] % o->window.groups)
        return "the features do not match the filter and the groups";
    if (y->size[N] != x->size[N] || y->size[C] != w->size[N])
        return "the output has the wrong images or features";
    for (int d = 0; d < 2; d++) {
        int64_t room = x->size[H + d] + 2 * o->window.padding[d] - (w->size[H + d] - 1) * o->window.dilation[d] - 1;
        if (room < 0 || y->size[H + d] != room / o->window.stride[d] + 1)
            return "the filter exceeds the padded input, or the output has the wrong size";
    }
    return NULL;
}

/* Every function takes its operands in the order x, w, y. */
static int operand_of(int result, int index) {
    return index + (index >= result);
}

static cudnnStatus_t describe(operation *o, int result, const tensor *first, const tensor *second, const window *v,
                              const tensor *last) {
    if (!first || !second || !v || !last)
        return emulated_misuse(BAD_PARAM, "cuDNN refuses a convolution: a descriptor is NULL");
    *o = (operation){.window = *v, result};
    o->of[operand_of(result, 0)] = *first, o->of[operand_of(result, 1)] = *second, o->of[result] = *last;
    return fault_of(o) ? emulated_misuse(BAD_PARAM, "cuDNN refuses a convolution: %s", fault_of(o)) : 0;
}

static bool is_packed(const tensor *t, bool as_nhwc) {
    int64_t c = t->size[C], image = t->size[H] * t->size[W], pixel = as_nhwc ? c : 1;
    const int64_t packed[RANK] = {image * c, as_nhwc ? 1 : image, t->size[W] * pixel, pixel};
    for (int d = 0; d < RANK; d++)
        if (t->size[d] > 1 && t->stride[d] != packed[d])
            return false;
    return true;
}

static bool is_deterministic(const operation *o, unsigned algorithm) {
    return o->result == Y || (algorithm != 0 && !(o->result == FILTER && algorithm == 3));
}

static bool takes(const operation *o, unsigned algorithm) {
    bool is_dilated = o->window.dilation[0] > 1 || o->window.dilation[1] > 1, is_nhwc = o->of[FILTER].is_nhwc_filter;
    if ((o->of[X].type == BF16 && emulated_capability() < 80) ||
        ((is_nhwc || o->result != Y) && !(is_packed(&o->of[X], is_nhwc) && is_packed(&o->of[Y], is_nhwc))))
        return false;
    if (o->result != Y)
        return algorithm == 1 || !is_deterministic(o, algorithm);
    return algorithm <= GEMM && (!is_dilated || algorithm == IMPLICIT_GEMM) && !(is_nhwc && algorithm == GEMM);
}

static cudnnStatus_t find_workspace(const operation *o, unsigned algorithm, size_t *bytes) {
    const tensor *w = &o->of[FILTER], *y = &o->of[Y];
    if (algorithm >= algorithm_counts[o->result])
        return emulated_misuse(BAD_PARAM, "cuDNN has no algorithm %u", algorithm);
    if (!takes(o, algorithm))
        return NOT_SUPPORTED;
    size_t pixels = (size_t)(y->size[H] * y->size[W]), patch = (size_t)w->stride[N] * size_of(w->type);
    *bytes = algorithm == GEMM ? (size_t)y->size[N] * pixels * patch : algorithm ? pixels * sizeof(int) : 0;
    return 0;
}

static cudnnStatus_t check_query(const emulated_handle *d) {
    ENTER_OR_RETURN(DNN_EXECUTION_FAILED);
    return emulated_owns(call.card, d) ? 0 : BAD_PARAM;
}

/* For a gradient, the best is one that is not deterministic. */
static cudnnStatus_t rank_algorithms(const operation *o, int most, int *count, frit_cudnn_choice *choices) {
    int all = (int)algorithm_counts[o->result];
    for (*count = 0; *count < most && *count < all; ++*count) {
        unsigned algorithm = (unsigned)(o->result == Y ? all - 1 - *count : *count);
        frit_cudnn_choice *choice = &choices[*count];
        *choice = (frit_cudnn_choice){algorithm, .determinism = is_deterministic(o, algorithm), o->window.math};
        choice->status = find_workspace(o, algorithm, &choice->memory);
    }
    return most < 1 ? BAD_PARAM : 0;
}

static int64_t count_of(const tensor *t) {
    return t->size[N] * t->size[C] * t->size[H] * t->size[W];
}

static int64_t offset_of(const tensor *t, int64_t n, int64_t c, int64_t h, int64_t w) {
    return n * t->stride[N] + c * t->stride[C] + h * t->stride[H] + w * t->stride[W];
}

static void unravel(const tensor *t, int64_t index, int64_t at[RANK]) {
    for (int d = RANK - 1; d >= 0; index /= t->size[d--])
        at[d] = index % t->size[d];
}

/* Each term of the forward sum for this place of Y joins three elements, and adds the product of two to the sum of the
 * third. The padding is zeros, which are multiplied like any other element. */
static void add_terms(const operation *o, element kept, bool uses_tf32, void *const *data, const int64_t *at,
                      double *sums) {
    const window *v = &o->window;
    const tensor *x = &o->of[X], *w = &o->of[FILTER];
    int64_t first_feature = at[C] / (w->size[N] / v->groups) * w->size[C];
    for (int64_t tap = 0; tap < w->size[H] * w->size[W]; tap++) {
        int64_t r = tap / w->size[W], s = tap % w->size[W];
        int64_t row = at[H] * v->stride[0] + r * v->dilation[0] - v->padding[0];
        int64_t column = at[W] * v->stride[1] + s * v->dilation[1] - v->padding[1];
        bool is_inside = row >= 0 && row < x->size[H] && column >= 0 && column < x->size[W];
        if (v->is_flipped)
            r = w->size[H] - 1 - r, s = w->size[W] - 1 - s;
        for (int64_t c = 0; c < w->size[C] && (is_inside || o->result != X); c++) {
            const int64_t places[TENSORS] = {offset_of(x, at[N], first_feature + c, row, column),
                                             offset_of(w, at[C], c, r, s),
                                             offset_of(&o->of[Y], at[N], at[C], at[H], at[W])};
            int a = operand_of(o->result, 0), b = operand_of(o->result, 1);
            double *sum = &sums[places[o->result]];
            *sum = multiply_add(kept, uses_tf32, is_inside ? load_element(x->type, data[a], places[a]) : 0,
                                load_element(x->type, data[b], places[b]), *sum);
        }
    }
}

/* If beta is 0, the output is not read. Unless told to use only FMAs, a card that has TF32 uses it. */
static void run_operation(emulated_card *card, void *argument) {
    const operation *o = argument;
    const tensor *out = &o->of[o->result];
    void *workspace = emulated_reach(card, o->workspace, o->workspace_bytes, WORKSPACE_ALIGNMENT, "cuDNN's workspace");
    void *data[TENSORS];
    for (int i = 0; i < TENSORS; i++)
        data[i] = emulated_reach(card, o->addresses[i], span_of(&o->of[i]), size_of(out->type), "a tensor of cuDNN's");
    if (!data[Y])
        return;
    memset(workspace, GARBAGE, o->workspace_bytes);
    double *sums = emulated_new(span_of(out) / size_of(out->type) * sizeof *sums);
    bool uses_tf32 = out->type == F32 && o->window.math != FMA_MATH && has_tf32();
    element kept = sums_in(o->window.type, out->type);
    int64_t at[RANK];
    for (int64_t i = 0; i < count_of(&o->of[Y]); i++) {
        unravel(&o->of[Y], i, at);
        if (o->addresses[FILTER])
            add_terms(o, kept, uses_tf32, data, at, sums);
        else
            sums[offset_of(out, at[N], at[C], at[H], at[W])] =
                o->addresses[X] ? load_element(out->type, data[X], offset_of(&o->of[X], at[N], at[C], at[H], at[W]))
                                : 1;
    }
    for (int64_t i = 0; i < count_of(out); i++) {
        unravel(out, i, at);
        int64_t to = offset_of(out, at[N], at[C], at[H], at[W]);
        double old = o->beta == 0 ? 0 : o->beta * load_element(out->type, data[o->result], to);
        store_element(out->type, data[o->result], to, o->alpha * sums[to] + old + o->noise);
    }
    free(sums);
}

static cudnnStatus_t enqueue(const emulated_handle *d, operation *o, element factors, const void *alpha,
                             const void *beta) {
    ENTER_OR_RETURN(DNN_EXECUTION_FAILED);
    if (!emulated_owns(call.card, d))
        return BAD_PARAM;
    const void *out = o->addresses[o->result];
    for (int i = 0; i < TENSORS; i++) {
        size_t span = span_of(&o->of[i]);
        if (!alpha || !beta || (span && !o->addresses[i]))
            return emulated_misuse(BAD_PARAM, "cuDNN refuses a pointer that is NULL");
        if (emulated_overlap(o->addresses[i], span, o->workspace, o->workspace_bytes) ||
            (i != o->result && emulated_overlap(o->addresses[i], span, out, span_of(&o->of[o->result]))))
            return emulated_misuse(BAD_PARAM, "cuDNN's output or workspace overlaps another array");
    }
    o->alpha = load_element(factors, alpha, 0);
    o->beta = load_element(factors, beta, 0);
    emulated_enqueue(d->stream, run_operation, o, sizeof *o);
    return 0;
}

static element factors_for(const tensor *t) {
    return t->type == F64 ? F64 : F32;
}

/* The value is of the tensor's own type. */
cudnnStatus_t cudnnSetTensor(cudnnHandle_t handle, const tensor *of_y, void *y, const void *value) {
    operation o = {.of[Y] = *of_y, .result = Y, .addresses[Y] = y};
    return of_y->type ? enqueue(handle, &o, of_y->type, value, &(double){0})
                      : emulated_misuse(BAD_PARAM, "cuDNN refuses to fill a tensor that is not set");
}

cudnnStatus_t cudnnTransformTensor(cudnnHandle_t handle, const void *alpha, const tensor *of_x, const void *x,
                                   const void *beta, const tensor *of_y, void *y) {
    operation o = {{[X] = *of_x, [Y] = *of_y}, .result = Y, .addresses = {[X] = x, [Y] = y}};
    if (!of_x->type || of_x->type != of_y->type || memcmp(of_x->size, of_y->size, sizeof of_x->size) != 0)
        return emulated_misuse(BAD_PARAM, "cuDNN refuses a transform between different types or sizes");
    return enqueue(handle, &o, factors_for(of_x), alpha, beta);
}

static cudnnStatus_t convolve(const emulated_handle *d, operation *o, unsigned algorithm, const void *alpha,
                              const void *beta) {
    static _Atomic int calls;
    size_t needed = 0;
    cudnnStatus_t error = find_workspace(o, algorithm, &needed);
    if (error)
        return error;
    if (o->workspace_bytes < needed)
        return emulated_misuse(BAD_PARAM, "cuDNN needs a workspace of %zu bytes, and got %zu", needed,
                               o->workspace_bytes);
    o->noise = is_deterministic(o, algorithm) ? 0 : ++calls;
    return enqueue(d, o, factors_for(o->of), alpha, beta);
}

#define DEFINE_DIRECTION(name, result)                                                                                \
    cudnnStatus_t cudnnGetConvolution##name##WorkspaceSize(const emulated_handle *d, const tensor *first,             \
                                                           const tensor *second, const window *v, const tensor *last, \
                                                           unsigned algorithm, size_t *bytes) {                       \
        operation o = {0};                                                                                            \
        return check_query(d) || describe(&o, result, first, second, v, last) ? BAD_PARAM                             \
                                                                              : find_workspace(&o, algorithm, bytes); \
    }                                                                                                                 \
    cudnnStatus_t cudnnGetConvolution##name##Algorithm_v7(const emulated_handle *d, const tensor *first,              \
                                                          const tensor *second, const window *v, const tensor *last,  \
                                                          int most, int *count, frit_cudnn_choice *choices) {         \
        operation o = {0};                                                                                            \
        return check_query(d) || describe(&o, result, first, second, v, last)                                         \
                   ? BAD_PARAM                                                                                        \
                   : rank_algorithms(&o, most, count, choices);                                                       \
    }                                                                                                                 \
    cudnnStatus_t cudnnConvolution##name(const emulated_handle *d, const void *alpha, const tensor *first,            \
                                         const void *a, const tensor *second, const void *b, const window *v,         \
                                         unsigned algorithm, void *workspace, size_t workspace_bytes,                 \
                                         const void *beta, const tensor *last, void *c) {                             \
        operation o = {0};                                                                                            \
        if (describe(&o, result, first, second, v, last))                                                             \
            return BAD_PARAM;                                                                                         \
        o.addresses[operand_of(result, 0)] = a, o.addresses[operand_of(result, 1)] = b, o.addresses[result] = c;      \
        o.workspace = workspace, o.workspace_bytes = workspace_bytes;                                                 \
        return convolve(d, &o, algorithm, alpha, beta);                                                               \
    }

DEFINE_DIRECTION(Forward, Y)
DEFINE_DIRECTION(BackwardData, X)
DEFINE_DIRECTION(BackwardFilter, FILTER)
