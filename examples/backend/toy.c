/* A back end for a make-believe accelerator, which does elementwise f32 arithmetic, broadcasts and matrix products. It
 * has memory of its own, and a thread for each queue. docs/backends.md walks through it. */
#include <frit/backend.h>

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const frit_host *frit;

/* ---- Which ops it takes ---- */

typedef enum opcode {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    MAXIMUM,
    NEGATE,
    EXP,
    TANH,
    CONSTANT,
    BROADCAST,
    DOT,
    OTHER
} opcode;

static opcode opcode_of(const frit_node *node) {
    static const char *const names[OTHER] = {
        "stablehlo.add",      "stablehlo.subtract",         "stablehlo.multiply",    "stablehlo.divide",
        "stablehlo.maximum",  "stablehlo.negate",           "stablehlo.exponential", "stablehlo.tanh",
        "stablehlo.constant", "stablehlo.broadcast_in_dim", "stablehlo.dot_general"};
    opcode op = ADD;
    while (op < OTHER && strcmp(names[op], frit->op(node)) != 0)
        op++;
    return op;
}

static frit_type operand_type(const frit_node *node, int index) {
    return frit->type(frit->operand(node, index));
}

static int64_t count_of(frit_type type) {
    int64_t count = 1;
    for (int d = 0; d < type.shape.count; d++)
        count *= type.shape.at[d];
    return count;
}

static bool is_just(const frit_node *node, const char *attribute, int64_t value) {
    frit_ints list = frit->attribute(node, attribute);
    return list.count == 1 && list.at[0] == value;
}

static bool is_matrix_product(const frit_node *node) {
    return operand_type(node, 0).shape.count == 2 && operand_type(node, 1).shape.count == 2 &&
           is_just(node, "lhs_contracting_dimensions", 1) && is_just(node, "rhs_contracting_dimensions", 0) &&
           frit->attribute(node, "lhs_batching_dimensions").count == 0;
}

/* Whether the result is the operand over and over. */
static bool is_repetition(const frit_node *node) {
    frit_ints places = frit->attribute(node, "broadcast_dimensions"), from = operand_type(node, 0).shape;
    frit_ints to = frit->type(node).shape;
    for (int d = 0; d < from.count; d++)
        if (places.at[d] != to.count - from.count + d || from.at[d] != to.at[places.at[d]])
            return false;
    return true;
}

static const char *refuse(void *device, const frit_node *node) {
    (void)device;
    opcode op = opcode_of(node);
    if (op == OTHER)
        return "the toy has no such instruction";
    for (int i = -1; i < frit->operand_count(node); i++)
        if ((i < 0 ? frit->type(node) : operand_type(node, i)).dtype != FRIT_F32)
            return "the toy has only f32";
    if (op == DOT && !is_matrix_product(node))
        return "the toy multiplies only rows by columns, with no batch";
    return op == BROADCAST && !is_repetition(node) ? "the toy broadcasts only along leading dimensions" : NULL;
}

/* ---- Compiling. An instruction is a node, and its register has the same number. ---- */

typedef struct instruction {
    opcode op;
    int a, b;
    int64_t count;          /* Of its elements. */
    int64_t columns, depth; /* Of a product. */
    float *constant;
} instruction;

typedef struct program {
    int parameter_count, result_count, count;
    int *results;
    instruction at[];
} program;

static frit_status out_of_memory(void) {
    return frit->error(FRIT_RESOURCE_EXHAUSTED, "the toy is out of memory");
}

static void destroy(void *device, void *executable) {
    (void)device;
    program *p = executable;
    for (int i = 0; i < p->count; i++)
        free(p->at[i].constant);
    free(p->results);
    free(p);
}

static bool translate(const frit_node *node, instruction *out) {
    int operands = frit->operand_count(node);
    *out = (instruction){.op = opcode_of(node), .count = count_of(frit->type(node))};
    if (operands) {
        out->a = frit->index(frit->operand(node, 0));
        out->b = frit->index(frit->operand(node, operands - 1));
    }
    if (out->op == DOT) {
        out->depth = operand_type(node, 1).shape.at[0];
        out->columns = operand_type(node, 1).shape.at[1];
    }
    if (out->op == CONSTANT && (out->constant = malloc(sizeof(float) * (size_t)out->count)))
        memcpy(out->constant, frit->elements(node), sizeof(float) * (size_t)out->count);
    return out->op != CONSTANT || out->constant;
}

static frit_status toy_compile(void *device, const frit_function *function, void **executable) {
    int count = frit->node_count(function), result_count = frit->result_count(function);
    program *p = calloc(1, sizeof *p + sizeof(instruction) * (size_t)count);
    if (!p)
        return out_of_memory();
    *p = (program){frit->parameter_count(function), result_count, count, calloc((size_t)result_count, sizeof(int))};
    bool is_whole = p->results;
    for (int i = 0; is_whole && i < count; i++)
        is_whole = translate(frit->node(function, i), &p->at[i]);
    for (int i = 0; is_whole && i < result_count; i++)
        p->results[i] = frit->index(frit->result(function, i));
    if (!is_whole) {
        destroy(device, p);
        return out_of_memory();
    }
    *executable = p;
    return NULL;
}

/* ---- The hardware ---- */

static float element(const program *p, const instruction *in, const float *a, const float *b, int64_t i) {
    double sum = 0;
    switch (in->op) {
    case ADD: return a[i] + b[i];
    case SUBTRACT: return a[i] - b[i];
    case MULTIPLY: return a[i] * b[i];
    case DIVIDE: return a[i] / b[i];
    case MAXIMUM: return isnan(a[i]) || a[i] > b[i] || (a[i] == b[i] && signbit(b[i])) ? a[i] : b[i];
    case NEGATE: return -a[i];
    case EXP: return expf(a[i]);
    case TANH: return tanhf(a[i]);
    case CONSTANT: return in->constant[i];
    case BROADCAST: return a[i % p->at[in->a].count];
    default:
        for (int64_t k = 0; k < in->depth; k++)
            sum += (double)a[i / in->columns * in->depth + k] * b[k * in->columns + i % in->columns];
        return (float)sum;
    }
}

static bool execute(const program *p, void *const *parameters, void *const *results) {
    float **registers = calloc((size_t)p->count, sizeof *registers);
    bool fits = registers;
    for (int r = 0; fits && r < p->count; r++) {
        const instruction *in = &p->at[r];
        registers[r] = r < p->parameter_count ? parameters[r] : malloc(sizeof(float) * (size_t)in->count);
        fits = registers[r];
        for (int64_t i = 0; fits && r >= p->parameter_count && i < in->count; i++)
            registers[r][i] = element(p, in, registers[in->a], registers[in->b], i);
    }
    for (int i = 0; fits && i < p->result_count; i++)
        memcpy(results[i], registers[p->results[i]], sizeof(float) * (size_t)p->at[p->results[i]].count);
    for (int r = p->parameter_count; registers && r < p->count; r++)
        free(registers[r]);
    free(registers);
    return fits;
}

static frit_status open_device(void **device) {
    *device = NULL; /* A real one would find its hardware here, or say what is missing. */
    return NULL;
}

static void close_device(void *device) {
    (void)device;
}

static frit_status allocate(void *device, size_t bytes, void **memory) {
    (void)device;
    *memory = malloc(bytes);
    return *memory ? NULL : out_of_memory();
}

static void release(void *device, void *memory) {
    (void)device;
    free(memory);
}

/* ---- Queues ---- */

enum { QUEUE_LENGTH = 64 };

/* A launch, or else a copy. */
typedef struct command {
    const program *program;
    void *const *parameters, *const *results;
    void *to;
    const void *from;
    size_t bytes;
} command;

typedef struct queue {
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    command ring[QUEUE_LENGTH];
    unsigned added, done;
    bool has_failed, is_closing;
} queue;

static void *serve(void *context) {
    queue *q = context;
    pthread_mutex_lock(&q->mutex);
    while (!q->is_closing) {
        if (q->done == q->added) {
            pthread_cond_wait(&q->changed, &q->mutex);
            continue;
        }
        command c = q->ring[q->done % QUEUE_LENGTH];
        pthread_mutex_unlock(&q->mutex);
        bool worked = !c.program || execute(c.program, c.parameters, c.results);
        if (!c.program)
            memcpy(c.to, c.from, c.bytes);
        pthread_mutex_lock(&q->mutex);
        q->has_failed |= !worked;
        q->done++;
        pthread_cond_broadcast(&q->changed);
    }
    pthread_mutex_unlock(&q->mutex);
    return NULL;
}

static frit_status open_queue(void *device, void **out) {
    (void)device;
    queue *q = malloc(sizeof *q);
    if (q)
        *q = (queue){.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    if (!q || pthread_create(&q->thread, NULL, serve, q) != 0) {
        free(q);
        return out_of_memory();
    }
    *out = q;
    return NULL;
}

static void close_queue(void *context) {
    queue *q = context;
    pthread_mutex_lock(&q->mutex);
    q->is_closing = true;
    pthread_cond_broadcast(&q->changed);
    pthread_mutex_unlock(&q->mutex);
    pthread_join(q->thread, NULL);
    free(q);
}

static frit_status add(queue *q, command c) {
    pthread_mutex_lock(&q->mutex);
    while (q->added - q->done == QUEUE_LENGTH)
        pthread_cond_wait(&q->changed, &q->mutex);
    q->ring[q->added++ % QUEUE_LENGTH] = c;
    pthread_cond_broadcast(&q->changed);
    pthread_mutex_unlock(&q->mutex);
    return NULL;
}

static frit_status upload(void *q, void *memory, const void *host, size_t bytes) {
    return add(q, (command){.to = memory, .from = host, .bytes = bytes});
}

static frit_status download(void *q, void *host, void *memory, size_t bytes) {
    return add(q, (command){.to = host, .from = memory, .bytes = bytes});
}

static frit_status launch(void *q, void *executable, void *const *parameters, void *const *results) {
    return add(q, (command){.program = executable, .parameters = parameters, .results = results});
}

static frit_status finish(void *context) {
    queue *q = context;
    pthread_mutex_lock(&q->mutex);
    while (q->done != q->added)
        pthread_cond_wait(&q->changed, &q->mutex);
    bool has_failed = q->has_failed;
    q->has_failed = false;
    pthread_mutex_unlock(&q->mutex);
    return has_failed ? out_of_memory() : NULL;
}

const frit_backend *frit_backend_entry(const frit_host *host) {
    static const frit_backend table = {
        .size = sizeof table,
        .version = FRIT_BACKEND_VERSION,
        .name = "toy",
        .open = open_device,
        .close = close_device,
        .refuse = refuse,
        .compile = toy_compile,
        .destroy = destroy,
        .allocate = allocate,
        .release = release,
        .open_queue = open_queue,
        .close_queue = close_queue,
        .upload = upload,
        .download = download,
        .launch = launch,
        .finish = finish,
    };
    if (!frit)
        frit = host;
    return &table;
}
