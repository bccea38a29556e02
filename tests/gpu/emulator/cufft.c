/* cuFFT's stand-in: batches in the basic layout, out of place, by the sums that define a transform. */
#include "matrices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BAD_PLAN = 1, BAD_TYPE = 3, BAD_VALUE = 4, NOT_EXECUTED = 6, NOT_SET_UP = 7, BAD_SIZE = 8, NO_WORKSPACE = 13 };
enum { R2C = 0x2a, C2R = 0x2c, C2C = 0x29, DOUBLE = 0x40, MOST_PLANS = 1 << 12 };

typedef struct plan {
    const emulated_card *card; /* NULL once it is destroyed. */
    emulated_stream *stream;
    bool is_made, leaves_work_area;
    unsigned type;
    long long lengths[3], batch;
    void *work;
} plan;

typedef struct transform {
    cufftHandle handle;
    plan plan;
    stored_matrix from, to; /* Each has one column. */
    int sign;
} transform;

static plan plans[MOST_PLANS];
static int plan_count;

#define ENTER_WITH_PLAN()                                                             \
    ENTER_OR_RETURN(NOT_EXECUTED);                                                    \
    if (handle < 0 || handle >= plan_count || plans[handle].card != call.card)        \
        return emulated_misuse(BAD_PLAN, "%s has no plan of this context", __func__); \
    plan *p = &plans[handle]

cufftResult cufftCreate(cufftHandle *handle) {
    ENTER_OR_RETURN(NOT_SET_UP);
    if (emulated_driver_version() < 1000 * (MAJOR_VERSION + 1) || plan_count == MOST_PLANS)
        return emulated_misuse(NOT_SET_UP, "cuFFT %d is too new for this driver, or has no more plans", MAJOR_VERSION);
    *handle = plan_count++;
    plans[*handle] = (plan){call.card, .stream = &call.card->null_stream};
    return 0;
}

cufftResult cufftDestroy(cufftHandle handle) {
    ENTER_WITH_PLAN();
    p->card = NULL;
    return 0;
}

cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) {
    ENTER_WITH_PLAN();
    p->leaves_work_area = p->is_made ? p->leaves_work_area : !allocates;
    return 0;
}

cufftResult cufftSetStream(cufftHandle handle, CUstream stream) {
    ENTER_WITH_PLAN();
    return (p->stream = emulated_stream_of(call.card, stream)) ? 0 : BAD_VALUE;
}

cufftResult cufftSetWorkArea(cufftHandle handle, void *work) {
    ENTER_WITH_PLAN();
    p->work = work;
    return 0;
}

static long long count_elements(const plan *p, bool is_halved) {
    return p->batch * p->lengths[0] * p->lengths[1] * (is_halved ? p->lengths[2] / 2 + 1 : p->lengths[2]);
}

static size_t work_bytes(const plan *p) {
    return (size_t)count_elements(p, false) * (p->type & DOUBLE ? 16 : 8);
}

/* Without the embeddings, the strides and distances are ignored. */
cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, const long long *lengths, const long long *in_embedding,
                                long long in_stride, long long in_distance, const long long *out_embedding,
                                long long out_stride, long long out_distance, cufftType type, long long batch,
                                size_t *bytes) {
    (void)in_stride, (void)in_distance, (void)out_stride, (void)out_distance;
    ENTER_WITH_PLAN();
    unsigned kind = type & ~(unsigned)DOUBLE;
    if (kind != R2C && kind != C2R && kind != C2C)
        return emulated_misuse(BAD_TYPE, "cuFFT has no type %#x", type);
    if (p->is_made || !p->leaves_work_area || in_embedding || out_embedding)
        return emulated_misuse(BAD_VALUE, "a plan is made twice, or with a layout or a work area that is not emulated");
    for (int d = 0; d < 3 && rank >= 1 && rank <= 3; d++)
        p->lengths[d] = d < 3 - rank ? 1 : lengths[d - 3 + rank];
    if (batch < 1 || p->lengths[0] < 1 || p->lengths[1] < 1 || p->lengths[2] < 1)
        return emulated_misuse(BAD_SIZE, "cuFFT refuses a rank, a length or a batch");
    if (emulated_fails(__func__))
        return NOT_SET_UP;
    p->is_made = true;
    p->type = type;
    p->batch = batch;
    *bytes = work_bytes(p);
    return 0;
}

static void transform_axis(matrix x, long long length, long long stride, int sign) {
    double complex *line = emulated_new(2 * (size_t)length * sizeof *line), *roots = line + length;
    for (long long k = 0; k < length; k++)
        roots[k] = cexp(I * (sign * 2 * M_PI * (double)k / (double)length));
    for (long long each = 0; each < x.rows / length; each++) {
        double complex *first = x.at + each / stride * stride * length + each % stride;
        for (long long k = 0; k < length; k++)
            line[k] = first[k * stride];
        for (long long k = 0; k < length; k++) {
            first[k * stride] = 0;
            for (long long j = 0; j < length; j++)
                first[k * stride] += line[j] * roots[j * k % length];
        }
    }
    free(line);
}

/* The whole spectrum that a half stands for. If that is not Hermitian, the result is undefined, and here NaN. */
static void complete(const plan *p, matrix half, matrix whole) {
    const long long *n = p->lengths, columns = n[2] / 2 + 1;
    for (long long e = 0; e < whole.rows; e++) {
        long long k = e % n[2], row = e / n[2], j = row % n[1], i = row / n[1] % n[0], member = row / n[1] / n[0];
        long long opposite = (member * n[0] + (n[0] - i) % n[0]) * n[1] + (n[1] - j) % n[1], back = (n[2] - k) % n[2];
        double complex mirrored = back < columns ? conj(half.at[opposite * columns + back]) : 0;
        whole.at[e] = k < columns ? half.at[row * columns + k] : mirrored;
        if (k == back && whole.at[e] != mirrored)
            whole.at[e] = NAN;
    }
}

static void run(emulated_card *card, void *argument) {
    const transform *t = argument;
    const plan *p = &t->plan;
    if (!plans[t->handle].card)
        card->fault = emulated_misuse(ILLEGAL_ADDRESS, "a plan was destroyed before its transform ran");
    matrix from = load_matrix(card, t->from);
    if (!from.at)
        return;
    unsigned kind = p->type & ~(unsigned)DOUBLE;
    long long count = count_elements(p, false), columns = p->lengths[2] / 2 + 1;
    matrix x = {emulated_new((size_t)count * sizeof *x.at), count, 1};
    if (kind == C2R) {
        complete(p, from, x);
        memset(from.at, GARBAGE, (size_t)from.rows * sizeof *from.at);
    } else {
        memcpy(x.at, from.at, (size_t)count * sizeof *x.at);
    }
    store_matrix(card, t->from, from);
    for (long long d = 2, stride = 1; d >= 0; stride *= p->lengths[d--])
        transform_axis(x, p->lengths[d], stride, t->sign);
    for (long long e = 0; kind == R2C && e < t->to.rows; e++)
        x.at[e] = x.at[e / columns * p->lengths[2] + e % columns];
    store_matrix(card, t->to, x);
    use_workspace(card, p->work, work_bytes(p));
}

static cufftResult execute(const char *name, cufftHandle handle, unsigned type, const void *from, void *to, int sign) {
    ENTER_WITH_PLAN();
    if (!p->is_made || p->type != type)
        return emulated_misuse(BAD_PLAN, "%s was given a plan for something else", name);
    if (!p->work)
        return emulated_misuse(NO_WORKSPACE, "%s has no work area", name);
    const char *letters = type & DOUBLE ? "ZD" : "CS";
    unsigned kind = type & ~(unsigned)DOUBLE;
    transform t = {handle,
                   *p,
                   {letters[kind == R2C], from, count_elements(p, kind == C2R), 1, 0},
                   {letters[kind == C2R], to, count_elements(p, kind == R2C), 1, 0},
                   sign};
    if (abs(sign) != 1 || ((uintptr_t)from | (uintptr_t)to) % element_bytes(letters[0]) ||
        emulated_overlap(from, stored_bytes(t.from), to, stored_bytes(t.to)))
        return emulated_misuse(BAD_VALUE, "%s has no direction, or arrays that overlap or are not aligned", name);
    if (emulated_fails(name))
        return NOT_EXECUTED;
    emulated_enqueue(p->stream, run, &t, sizeof t);
    return 0;
}

#define DEFINE(c2c, r2c, c2r, precision)                                          \
    cufftResult c2c(cufftHandle handle, void *from, void *to, int direction) {    \
        return execute(__func__, handle, C2C | (precision), from, to, direction); \
    }                                                                             \
    cufftResult r2c(cufftHandle handle, void *from, void *to) {                   \
        return execute(__func__, handle, R2C | (precision), from, to, -1);        \
    }                                                                             \
    cufftResult c2r(cufftHandle handle, void *from, void *to) {                   \
        return execute(__func__, handle, C2R | (precision), from, to, 1);         \
    }

DEFINE(cufftExecC2C, cufftExecR2C, cufftExecC2R, 0)
DEFINE(cufftExecZ2Z, cufftExecD2Z, cufftExecZ2D, DOUBLE)
