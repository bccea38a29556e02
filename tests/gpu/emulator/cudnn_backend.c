/* cuDNN's graph API. It has engines only for the graph of forward attention, as cudnn-frontend spells it, and runs that
 * op by op. The first engine is not deterministic, and the second cannot be built. Under EMULATED_SHORT_SUMS, all are
 * wrong by a tenth. */
#include "cudnn.h"

enum { MOST_ATTRIBUTES = 8, MOST_VALUES = 24, MOST_IDS = 128, ENGINES = 3, WORKSPACE = 4096 };

typedef struct attribute {
    unsigned name, type;
    int64_t count;
    union {
        int64_t integers[MOST_VALUES];
        unsigned code;
        bool flag;
        struct descriptor *links[MOST_VALUES];
    };
} attribute;

typedef struct descriptor {
    unsigned kind;
    bool is_final;
    int count;
    int64_t engine;
    attribute attributes[MOST_ATTRIBUTES];
} descriptor;

static const attribute *find(const descriptor *d, unsigned name) {
    static const attribute absent;
    for (int i = 0; d && i < d->count; i++)
        if (d->attributes[i].name == name)
            return &d->attributes[i];
    return &absent;
}

#define AT(d, name) find(d, CUDNN_ATTR_##name)
#define LINKED(d, name) (AT(d, name)->links[0])
#define SIZES(t) (AT(t, TENSOR_DIMENSIONS)->integers)
#define STRIDES(t) (AT(t, TENSOR_STRIDES)->integers)
#define ID(t) (AT(t, TENSOR_UNIQUE_ID)->integers[0])
#define TYPE(t) (AT(t, TENSOR_DATA_TYPE)->code)

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind, void **made) {
    descriptor *d = *made = emulated_new(sizeof *d);
    d->kind = kind;
    return 0;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(void *d) {
    free(d);
    return 0;
}

cudnnStatus_t cudnnBackendSetAttribute(void *to, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                                       int64_t count, const void *values) {
    descriptor *d = to;
    if (!d || d->is_final || d->count == MOST_ATTRIBUTES || count > MOST_VALUES)
        return emulated_misuse(BAD_PARAM, "cuDNN cannot set attribute %u", name);
    bool is_link = type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
    bool is_long = is_link || type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE;
    attribute *a = &d->attributes[d->count++];
    *a = (attribute){name, type, .count = count};
    memcpy(a->integers, values, (size_t)count * (is_long ? 8 : type == CUDNN_TYPE_BOOLEAN ? 1 : 4));
    for (int i = 0; is_link && i < count; i++)
        if (!a->links[i] || !a->links[i]->is_final)
            return emulated_misuse(BAD_PARAM, "cuDNN's attribute %u is a descriptor that is not finalized", name);
    return 0;
}

/* An op of any kind, with a letter for what it does. */
typedef struct step {
    char letter;
    const descriptor *x, *b, *t, *y;
    int64_t axis;
} step;

static step step_of(const descriptor *op) {
    static const unsigned modes[] = {CUDNN_POINTWISE_MUL,           CUDNN_POINTWISE_GEN_INDEX, CUDNN_POINTWISE_CMP_GE,
                                     CUDNN_POINTWISE_BINARY_SELECT, CUDNN_POINTWISE_SUB,       CUDNN_POINTWISE_EXP,
                                     CUDNN_POINTWISE_LOG,           CUDNN_POINTWISE_ADD,       CUDNN_POINTWISE_DIV};
    if (op->kind == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
        return (step){'@', LINKED(op, OPERATION_MATMUL_ADESC), LINKED(op, OPERATION_MATMUL_BDESC),
                      .y = LINKED(op, OPERATION_MATMUL_CDESC)};
    if (op->kind == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR) {
        unsigned mode = AT(LINKED(op, OPERATION_REDUCTION_DESC), REDUCTION_OPERATOR)->code;
        return (step){mode == CUDNN_REDUCE_TENSOR_MAX   ? 'M'
                      : mode == CUDNN_REDUCE_TENSOR_ADD ? 'S'
                                                        : '!',
                      LINKED(op, OPERATION_REDUCTION_XDESC), .y = LINKED(op, OPERATION_REDUCTION_YDESC)};
    }
    const descriptor *how = LINKED(op, OPERATION_POINTWISE_PW_DESCRIPTOR);
    size_t i = 0;
    while (i < sizeof modes / sizeof *modes && modes[i] != AT(how, POINTWISE_MODE)->code)
        i++;
    return (step){"*i>?-el+/!"[i],
                  LINKED(op, OPERATION_POINTWISE_XDESC),
                  LINKED(op, OPERATION_POINTWISE_BDESC),
                  LINKED(op, OPERATION_POINTWISE_TDESC),
                  LINKED(op, OPERATION_POINTWISE_YDESC),
                  AT(how, POINTWISE_AXIS) -> integers[0]};
}

static bool is_attention(const descriptor *graph) {
    const attribute *ops = AT(graph, OPERATIONGRAPH_OPS);
    char letters[MOST_VALUES + 1] = "";
    for (int i = 0; i < ops->count; i++)
        letters[i] = step_of(ops->links[i]).letter;
    if (emulated_capability() < 80 || (strcmp(letters, "@*M-eSl+/@") != 0 && strcmp(letters, "@*ii>?M-eSl+/@") != 0))
        return false;
    step first = step_of(ops->links[0]), last = step_of(ops->links[ops->count - 1]);
    const descriptor *arrays[] = {first.x, first.b, last.b, last.y};
    for (int i = 0; i < 4; i++) {
        const descriptor *t = arrays[i];
        int inner = i == 1 ? 2 : 3;
        if (TYPE(t) != TYPE(last.x) || STRIDES(t)[inner] != 1 || SIZES(t)[inner] % 8 || SIZES(t)[inner] > 256 ||
            SIZES(t)[0] != SIZES(first.x)[0] || SIZES(first.x)[1] % SIZES(t)[1])
            return false;
    }
    return TYPE(last.x) == CUDNN_DATA_HALF || TYPE(last.x) == CUDNN_DATA_BFLOAT16;
}

cudnnStatus_t cudnnBackendFinalize(void *which) {
    descriptor *d = which;
    for (int i = 0; d->kind == CUDNN_BACKEND_TENSOR_DESCRIPTOR && i < RANK; i++)
        if (SIZES(d)[i] < 1 || STRIDES(d)[i] < 1 || ID(d) < 0 || ID(d) >= MOST_IDS)
            return emulated_misuse(BAD_PARAM, "a tensor of cuDNN has a wrong size, stride or id");
    if (d->kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
        ENTER_OR_RETURN(DNN_EXECUTION_FAILED);
        if (!emulated_owns(call.card, (void *)LINKED(d, EXECUTION_PLAN_HANDLE)))
            return BAD_PARAM;
        if (LINKED(d, EXECUTION_PLAN_ENGINE_CONFIG)->engine == 1 || emulated_fails(__func__))
            return NOT_SUPPORTED;
    }
    d->is_final = true;
    return 0;
}

cudnnStatus_t cudnnBackendGetAttribute(void *from, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                                       int64_t most, int64_t *count, void *values) {
    const descriptor *d = from;
    descriptor **links = values;
    *count = 1;
    if (!d->is_final || most < 1)
        return emulated_misuse(BAD_PARAM, "cuDNN's attribute %u is read from what is not finalized", name);
    if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS && type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        *count = !is_attention(LINKED(d, ENGINEHEUR_OPERATION_GRAPH)) ? 0 : most < ENGINES ? most : ENGINES;
        for (int i = 0; i < *count; i++)
            *links[i] = *d, links[i]->kind = CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, links[i]->engine = i;
    } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE && type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        links[0]->engine = d->engine, links[0]->is_final = true;
    } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE && type == CUDNN_TYPE_NUMERICAL_NOTE) {
        *count = d->engine == 0;
        *(unsigned *)values = CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
    } else if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE && type == CUDNN_TYPE_INT64) {
        *(int64_t *)values = WORKSPACE;
    } else {
        return emulated_misuse(BAD_PARAM, "cuDNN has no attribute %u of type %u", name, type);
    }
    return 0;
}

/* The arrays are by id. A virtual one has floats on the host. */
typedef struct execution {
    const descriptor *graph;
    void *arrays[MOST_IDS], *workspace;
    float by_value;
    double noise;
} execution;

static element element_of(const descriptor *t) {
    return TYPE(t) == CUDNN_DATA_HALF ? F16 : TYPE(t) == CUDNN_DATA_BFLOAT16 ? BF16 : F32;
}

typedef struct view {
    tensor of;
    void *data;
} view;

static view view_of(emulated_card *card, execution *e, const descriptor *t) {
    static float zero;
    view v = {{F32, {1, 1, 1, 1}, .stride = {0}}, &zero};
    if (!t)
        return v;
    v.of.type = element_of(t);
    memcpy(v.of.size, SIZES(t), sizeof v.of.size);
    memcpy(v.of.stride, STRIDES(t), sizeof v.of.stride);
    void **array = &e->arrays[ID(t)];
    if (AT(t, TENSOR_IS_VIRTUAL)->flag)
        v.data = *array = *array ? *array : emulated_new(span_of(&v.of));
    else if (AT(t, TENSOR_IS_BY_VALUE)->flag)
        v.data = &e->by_value;
    else
        v.data =
            emulated_reach(card, *array, span_of(&v.of), (size_t)AT(t, TENSOR_BYTE_ALIGNMENT)->integers[0], "cuDNN");
    return v;
}

/* Sizes of 1 are broadcast, and one head serves a group of the result's. */
static int64_t place_in(const view *v, const view *y, const int64_t *at, int64_t row, int64_t column) {
    const int64_t *size = v->of.size, *stride = v->of.stride;
    return at[N] % size[N] * stride[N] + at[C] * size[C] / y->of.size[C] * stride[C] + row % size[H] * stride[H] +
           column % size[W] * stride[W];
}

static double compute(step s, const view *v, const int64_t *at) {
#define READ(k, row, column) load_element(v[k].of.type, v[k].data, place_in(&v[k], &v[3], at, row, column))
    if (strchr("@MS", s.letter)) {
        double total = s.letter == 'M' ? -(double)INFINITY : 0;
        for (int64_t k = 0; k < v[0].of.size[W]; k++) {
            double x = READ(0, at[H], k);
            total = s.letter == 'M' ? fmax(total, x) : total + (s.letter == '@' ? x * READ(1, k, at[W]) : x);
        }
        return total;
    }
    double x = READ(0, at[H], at[W]), b = READ(1, at[H], at[W]);
    switch (s.letter) {
    case '*': return x * b;
    case 'i': return (double)at[s.axis];
    case '>': return x >= b;
    case '?': return READ(2, at[H], at[W]) != 0 ? x : b;
    case '-': return x - b;
    case 'e': return exp(x);
    case 'l': return log(x);
    case '+': return x + b;
    default: return x / b;
    }
}

static void execute(emulated_card *card, void *argument) {
    execution *e = argument;
    const attribute *ops = AT(e->graph, OPERATIONGRAPH_OPS);
    void *workspace = emulated_reach(card, e->workspace, WORKSPACE, 16, "cuDNN");
    if (workspace)
        memset(workspace, GARBAGE, WORKSPACE);
    for (int i = 0; i < ops->count; i++) {
        step s = step_of(ops->links[i]);
        view v[] = {view_of(card, e, s.x), view_of(card, e, s.b), view_of(card, e, s.t), view_of(card, e, s.y)};
        const int64_t *n = v[3].of.size;
        for (int64_t k = 0; !card->fault && k < n[N] * n[C] * n[H] * n[W]; k++) {
            int64_t at[] = {k / n[W] / n[H] / n[C], k / n[W] / n[H] % n[C], k / n[W] % n[H], k % n[W]};
            store_element(v[3].of.type, v[3].data, place_in(&v[3], &v[3], at, at[H], at[W]),
                          compute(s, v, at) + (i == ops->count - 1 ? e->noise : 0));
        }
    }
    for (int i = 0; i < ops->count - 1; i++)
        free(e->arrays[ID(step_of(ops->links[i]).y)]);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, void *execution_plan, void *variant_pack) {
    ENTER_OR_RETURN(DNN_EXECUTION_FAILED);
    const descriptor *plan = execution_plan, *pack = variant_pack, *config = LINKED(plan, EXECUTION_PLAN_ENGINE_CONFIG);
    const attribute *ids = AT(pack, VARIANT_PACK_UNIQUE_IDS), *addresses = AT(pack, VARIANT_PACK_DATA_POINTERS);
    if (!emulated_owns(call.card, handle) || !plan->is_final || !pack->is_final || ids->count != addresses->count ||
        (void *)LINKED(plan, EXECUTION_PLAN_HANDLE) != handle)
        return emulated_misuse(BAD_PARAM, "cuDNN cannot execute this plan with this handle and pack");
    execution e = {LINKED(config, ENGINEHEUR_OPERATION_GRAPH), .workspace = LINKED(pack, VARIANT_PACK_WORKSPACE),
                   .noise = config->engine == 0 || getenv("EMULATED_SHORT_SUMS") ? 0.1 : 0};
    for (int i = 0; i < ids->count; i++)
        e.arrays[ids->integers[i] % MOST_IDS] = addresses->links[i];
    const attribute *ops = AT(e.graph, OPERATIONGRAPH_OPS);
    for (int i = 0; i < ops->count; i++) {
        const descriptor *b = step_of(ops->links[i]).b;
        if (AT(b, TENSOR_IS_BY_VALUE)->flag)
            e.by_value = *(const float *)e.arrays[ID(b)];
    }
    emulated_enqueue(((emulated_handle *)handle)->stream, execute, &e, sizeof e);
    return 0;
}
