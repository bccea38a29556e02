/* frit.attention, through cuDNN's graph API. cuDNN has one fused kernel for exactly this graph:
 *
 *     s = matmul(q, transposed k) * scale;   s = select(s, lowest, row >= column) if causal
 *     m = max(s);  e = exp(s - m);  z = sum(e);  m + log(z), unused;  matmul(e / z, v) */
#include "backends/gpu/cuda/attention.h"

#include "ops/attention.h"

#include <float.h>

#define ROLE(name) FRIT_ATTENTION_##name
#define SET(p, d, name, type, count, at) \
    note(p, (p)->code ? 0 : frit_cuda.cudnnBackendSetAttribute(d, CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, at))
#define LINK(p, d, name, other) SET(p, d, name, BACKEND_DESCRIPTOR, 1, (void *[]){other})
#define GET(d, name, type, most, count, at) \
    frit_cuda.cudnnBackendGetAttribute(d, CUDNN_ATTR_##name, CUDNN_TYPE_##type, most, count, at)
#define BEGIN(p, kind) begin(p, CUDNN_BACKEND_##kind##_DESCRIPTOR)

/* The ids of the tensors that have addresses. */
enum { Q = 1, K, V, O, SCALE, LOWEST, VIRTUAL };
enum { MOST_DESCRIPTORS = 96, MOST_OPS = 16, MOST_CONFIGS = 8, MOST_NOTES = 32, LARGEST_HEAD = 256, NO_ENGINE = 3000 };

typedef struct layout {
    int64_t sizes[4], strides[4]; /* Batch, head, and a matrix. */
} layout;

typedef struct plan {
    frit_gpu *gpu;
    cudnnStatus_t code; /* The first failure, after which nothing more is asked. */
    void *descriptors[MOST_DESCRIPTORS], *ops[MOST_OPS], *execution;
    int descriptor_count, op_count;
    int64_t workspace_bytes;
} plan;

typedef struct fused {
    layout layouts[O + 1];
    int positions[SCALE + 1];
    unsigned type;
    bool is_causal;
    int64_t workspace_bytes;
    plan *plans[FRIT_MAX_GPUS];
} fused;

static void note(plan *p, cudnnStatus_t code) {
    p->code = p->code ? p->code : code;
}

static void *begin(plan *p, unsigned kind) {
    void **d = &p->descriptors[p->descriptor_count];
    note(p, p->code ? 0 : frit_cuda.cudnnBackendCreateDescriptor(kind, d));
    p->descriptor_count += !p->code;
    return p->code ? NULL : *d;
}

static void *finish(plan *p, void *d) {
    note(p, p->code ? 0 : frit_cuda.cudnnBackendFinalize(d));
    return d;
}

static void destroy_descriptors(plan *p) {
    while (p->descriptor_count)
        frit_cuda.cudnnBackendDestroyDescriptor(p->descriptors[--p->descriptor_count]);
}

static void *tensor(plan *p, int id, unsigned type, const layout *l) {
    void *d = BEGIN(p, TENSOR);
    SET(p, d, TENSOR_DATA_TYPE, DATA_TYPE, 1, &type);
    SET(p, d, TENSOR_DIMENSIONS, INT64, 4, l->sizes);
    SET(p, d, TENSOR_STRIDES, INT64, 4, l->strides);
    SET(p, d, TENSOR_UNIQUE_ID, INT64, 1, &(int64_t){id == VIRTUAL ? VIRTUAL + p->descriptor_count : id});
    SET(p, d, TENSOR_BYTE_ALIGNMENT, INT64, 1, &(int64_t){id == SCALE ? 4 : 16});
    SET(p, d, TENSOR_IS_VIRTUAL, BOOLEAN, 1, &(bool){id == VIRTUAL});
    SET(p, d, TENSOR_IS_BY_VALUE, BOOLEAN, 1, &(bool){id == LOWEST});
    return finish(p, d);
}

static void *matmul(plan *p, void *a, void *b, void *c) {
    void *how = BEGIN(p, MATMUL), *op = BEGIN(p, OPERATION_MATMUL);
    SET(p, how, MATMUL_COMP_TYPE, DATA_TYPE, 1, &(unsigned){CUDNN_DATA_FLOAT});
    LINK(p, op, OPERATION_MATMUL_ADESC, a);
    LINK(p, op, OPERATION_MATMUL_BDESC, b);
    LINK(p, op, OPERATION_MATMUL_CDESC, c);
    LINK(p, op, OPERATION_MATMUL_DESC, finish(p, how));
    p->ops[p->op_count++] = finish(p, op);
    return c;
}

static void *reduce(plan *p, unsigned mode, void *x, const layout *l) {
    void *y = tensor(p, VIRTUAL, CUDNN_DATA_FLOAT, l), *how = BEGIN(p, REDUCTION), *op = BEGIN(p, OPERATION_REDUCTION);
    SET(p, how, REDUCTION_COMP_TYPE, DATA_TYPE, 1, &(unsigned){CUDNN_DATA_FLOAT});
    SET(p, how, REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, 1, &mode);
    LINK(p, op, OPERATION_REDUCTION_DESC, finish(p, how));
    LINK(p, op, OPERATION_REDUCTION_XDESC, x);
    LINK(p, op, OPERATION_REDUCTION_YDESC, y);
    p->ops[p->op_count++] = finish(p, op);
    return y;
}

typedef struct pointwise {
    unsigned mode;
    void *x, *b, *t;
    unsigned type; /* Of the result. 0 is f32. */
    int64_t axis;
} pointwise;

static void *apply(plan *p, const layout *l, const pointwise *w) {
    void *y = tensor(p, VIRTUAL, w->type, l), *how = BEGIN(p, POINTWISE), *op = BEGIN(p, OPERATION_POINTWISE);
    SET(p, how, POINTWISE_MODE, POINTWISE_MODE, 1, &w->mode);
    SET(p, how, POINTWISE_MATH_PREC, DATA_TYPE, 1,
        &(unsigned){w->mode == CUDNN_POINTWISE_DIV ? CUDNN_DATA_FLOAT : w->type});
    if (w->axis)
        SET(p, how, POINTWISE_AXIS, INT64, 1, &w->axis);
    LINK(p, op, OPERATION_POINTWISE_PW_DESCRIPTOR, finish(p, how));
    LINK(p, op, OPERATION_POINTWISE_XDESC, w->x);
    LINK(p, op, OPERATION_POINTWISE_YDESC, y);
    if (w->b)
        LINK(p, op, OPERATION_POINTWISE_BDESC, w->b);
    if (w->t)
        LINK(p, op, OPERATION_POINTWISE_TDESC, w->t);
    p->ops[p->op_count++] = finish(p, op);
    return y;
}

#define APPLY(l, name, ...) apply(p, &(l), &(pointwise){.mode = CUDNN_POINTWISE_##name, __VA_ARGS__})

static layout packed(const int64_t *sizes, int64_t last) {
    return (layout){{sizes[0], sizes[1], sizes[2], last}, {sizes[1] * sizes[2] * last, sizes[2] * last, last, 1}};
}

static void add_ops(plan *p, const fused *f) {
    void *arrays[O + 1];
    for (int id = Q; id <= O; id++)
        arrays[id] = tensor(p, id, f->type, &f->layouts[id]);
    layout all = packed(f->layouts[Q].sizes, f->layouts[K].sizes[3]), rows = packed(all.sizes, 1);
    layout one = {{1, 1, 1, 1}, {1, 1, 1, 1}};
    void *s = matmul(p, arrays[Q], arrays[K], tensor(p, VIRTUAL, CUDNN_DATA_FLOAT, &all));
    s = APPLY(all, MUL, s, tensor(p, SCALE, CUDNN_DATA_FLOAT, &one));
    if (f->is_causal) {
        void *row = APPLY(all, GEN_INDEX, s, .type = CUDNN_DATA_INT32, .axis = 2);
        void *column = APPLY(all, GEN_INDEX, s, .type = CUDNN_DATA_INT32, .axis = 3);
        void *is_live = APPLY(all, CMP_GE, row, column, .type = CUDNN_DATA_BOOLEAN);
        s = APPLY(all, BINARY_SELECT, s, tensor(p, LOWEST, CUDNN_DATA_FLOAT, &one), is_live);
    }
    void *maximum = reduce(p, CUDNN_REDUCE_TENSOR_MAX, s, &rows), *less = APPLY(all, SUB, s, maximum);
    void *e = APPLY(all, EXP, less), *sum = reduce(p, CUDNN_REDUCE_TENSOR_ADD, e, &rows), *log = APPLY(rows, LOG, sum);
    APPLY(rows, ADD, maximum, log);
    matmul(p, APPLY(all, DIV, e, sum, .type = f->type), arrays[V], arrays[O]);
}

static bool is_repeatable(plan *p, void *config) {
    void *engine = BEGIN(p, ENGINE);
    unsigned notes[MOST_NOTES];
    int64_t count = 0;
    if (p->code || GET(config, ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, &count, &engine) ||
        GET(engine, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, MOST_NOTES, &count, notes))
        return false;
    for (int i = 0; i < count; i++)
        if (notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)
            return false;
    return true;
}

/* Takes the first deterministic engine that cuDNN can build. The card must be locked. */
static void make_plan(plan *p, const fused *f, cudnnHandle_t handle) {
    add_ops(p, f);
    void *graph = BEGIN(p, OPERATIONGRAPH), *heuristic = BEGIN(p, ENGINEHEUR), *configs[MOST_CONFIGS];
    SET(p, graph, OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, p->op_count, p->ops);
    SET(p, graph, OPERATIONGRAPH_HANDLE, HANDLE, 1, &handle);
    LINK(p, heuristic, ENGINEHEUR_OPERATION_GRAPH, finish(p, graph));
    SET(p, heuristic, ENGINEHEUR_MODE, HEUR_MODE, 1, &(unsigned){CUDNN_HEUR_MODE_A});
    finish(p, heuristic);
    for (int i = 0; i < MOST_CONFIGS; i++)
        configs[i] = BEGIN(p, ENGINECFG);
    int64_t count = 0;
    note(p, p->code ? 0 : GET(heuristic, ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, MOST_CONFIGS, &count, configs));
    for (int i = 0; i < frit_min(count, MOST_CONFIGS) && !p->code; i++) {
        if (!is_repeatable(p, configs[i]))
            continue;
        p->execution = BEGIN(p, EXECUTION_PLAN);
        LINK(p, p->execution, EXECUTION_PLAN_ENGINE_CONFIG, configs[i]);
        SET(p, p->execution, EXECUTION_PLAN_HANDLE, HANDLE, 1, &handle);
        if (!p->code && !frit_cuda.cudnnBackendFinalize(p->execution) &&
            !GET(p->execution, EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, &(int64_t){0}, &p->workspace_bytes))
            return;
    }
    note(p, NO_ENGINE);
}

/* Queued work still needs its plan. */
static void end_plan(void *resource) {
    plan *p = resource;
    frit_status_free(frit_driver_finish(&p->gpu->driver));
    frit_lock_card(p->gpu);
    destroy_descriptors(p);
    frit_unlock_card(p->gpu);
}

static frit_status run_fused(const void *state, const frit_call *call) {
    static const int64_t ids[] = {Q, K, V, O, SCALE, LOWEST};
    const fused *f = state;
    frit_gpu *gpu = frit_gpu_of(call->driver);
    float lowest = -FLT_MAX;
    void *addresses[LOWEST + 1] = {[LOWEST] = &lowest}, *workspace = frit_aligned_workspace(call);
    for (int id = Q; id <= SCALE; id++)
        addresses[id] = id == O ? call->results[0] : call->operands[f->positions[id]];
    cudnnHandle_t handle = frit_cudnn_handle(frit_lock_card(gpu));
    plan run = {.code = handle && f->plans[gpu->number] ? 0 : NO_ENGINE}, *p = &run;
    void *pack = BEGIN(p, VARIANT_PACK);
    SET(p, pack, VARIANT_PACK_DATA_POINTERS, VOID_PTR, SCALE + f->is_causal, addresses + Q);
    SET(p, pack, VARIANT_PACK_UNIQUE_IDS, INT64, SCALE + f->is_causal, ids);
    SET(p, pack, VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &workspace);
    finish(p, pack);
    note(p, p->code ? 0 : frit_cuda.cudnnBackendExecute(handle, f->plans[gpu->number]->execution, pack));
    destroy_descriptors(p);
    frit_unlock_card(gpu);
    if (!run.code)
        return NULL;
    FRIT_TRY(frit_driver_finish(&gpu->driver));
    return frit_errorf(FRIT_UNAVAILABLE, "cuDNN's attention failed with error %u; FRIT_WITHOUT=cudnn avoids it",
                       run.code);
}

/* The outer axes, as cuDNN counts them. NONE stands for one of size 1. */
enum { NONE = -1 };

typedef struct outer_axes {
    int batch, head, group, row;
} outer_axes;

static bool encloses(const frit_attention *a, int head, int group) {
    const int64_t *q = a->arrays[ROLE(QUERIES)].strides, *o = a->arrays[ROLE(OUTPUT)].strides;
    return head == NONE || group == NONE ||
           (q[head] == q[group] * a->sizes[group] && o[head] == o[group] * a->sizes[group]);
}

static bool find_axes(const frit_attention *a, outer_axes *x) {
    *x = (outer_axes){NONE, NONE, NONE, NONE};
    for (int axis = FRIT_AXIS_OUTER; axis < FRIT_ATTENTION_AXES; axis++) {
        if (a->sizes[axis] == 1)
            continue;
        bool is_head = a->head_axes >> axis & 1;
        int *first = is_head ? &x->batch : &x->row, *second = is_head ? &x->head : &x->group;
        if (*second != NONE || !a->arrays[ROLE(QUERIES)].strides[axis] ||
            (is_head && !(a->arrays[ROLE(KEYS)].strides[axis] && a->arrays[ROLE(VALUES)].strides[axis])))
            return false;
        *(*first == NONE ? first : second) = axis;
    }
    if (x->group != NONE && (frit_attention_has(a, ROLE(END)) ? a->arrays[ROLE(END)].strides[x->group] != 0
                                                              : a->sizes[x->group] > a->sizes[x->row]))
        *x = (outer_axes){x->batch, x->head, x->row, x->group};
    if (!encloses(a, x->head, x->group))
        *x = (outer_axes){x->head, x->batch, x->group, x->row};
    return x->row != NONE && encloses(a, x->head, x->group);
}

static const char *describe(const frit_attention *a, fused *f) {
    static const frit_attention_role roles[] = {
        [Q] = ROLE(QUERIES), ROLE(KEYS), ROLE(VALUES), ROLE(OUTPUT), ROLE(SCALE)};
    frit_dtype dtype = a->arrays[ROLE(QUERIES)].dtype;
    outer_axes x;
    if (!find_axes(a, &x))
        return "its batch and heads have a layout that cuDNN lacks";
    *f = (fused){.type = dtype == FRIT_F16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16,
                 .is_causal = frit_attention_has(a, ROLE(END))};
    for (int id = Q; id <= SCALE; id++)
        f->positions[id] = a->arrays[roles[id]].position;
    for (int id = Q; id <= O; id++) {
        const frit_attention_array *array = &a->arrays[roles[id]];
        bool has_rows = id == Q || id == O, is_grouped = has_rows && x.group != NONE;
        int inner = id <= K ? FRIT_AXIS_DEPTH : FRIT_AXIS_WIDTH, along = has_rows ? x.row : FRIT_AXIS_KEY;
        if (dtype == FRIT_F32 || array->dtype != dtype)
            return "its arrays are not all f16 or all bf16";
        if (array->strides[inner] != 2 || a->sizes[inner] % 8 || a->sizes[inner] > LARGEST_HEAD)
            return "a head is not contiguous, or its size is not a multiple of 8 up to 256";
        int axes[] = {x.batch, is_grouped ? x.group : x.head, id == K ? inner : along, id == K ? along : inner};
        layout *l = &f->layouts[id];
        for (int d = 0; d < 4; d++) {
            l->sizes[d] = axes[d] == NONE ? 1 : a->sizes[axes[d]];
            l->strides[d] = (axes[d] == NONE ? array->strides[along] * a->sizes[along] : array->strides[axes[d]]) / 2;
        }
        l->sizes[1] *= is_grouped && x.head != NONE ? a->sizes[x.head] : 1;
    }
    return NULL;
}

const char *frit_bind_cudnn_attention(frit_arena *arena, frit_gpu *const *gpus, int count,
                                      const frit_operation *operation, frit_routine *out) {
    frit_attention a;
    frit_describe_attention(operation, &a);
    fused *f = FRIT_NEW(arena, fused);
    const char *reason = describe(&a, f);
    if (reason)
        return reason;
    for (int i = 0; i < count; i++) {
        plan *p = f->plans[gpus[i]->number] = FRIT_NEW(arena, plan);
        p->gpu = gpus[i];
        frit_arena_defer(arena, end_plan, p);
        cudnnHandle_t handle = frit_cudnn_handle(frit_lock_card(p->gpu));
        note(p, handle ? 0 : NO_ENGINE);
        make_plan(p, f, handle);
        frit_unlock_card(p->gpu);
        if (p->code)
            return frit_format(arena, "it has no deterministic engine for this form (error %u)", p->code);
        f->workspace_bytes = frit_max(f->workspace_bytes, p->workspace_bytes);
    }
    *out = (frit_routine){.run = run_fused, f, (size_t)f->workspace_bytes + FRIT_LIBRARY_ALIGNMENT};
    return NULL;
}
