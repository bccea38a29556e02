/* The fft op, by cuFFT. Its inverse transforms do not scale, so a kernel does that. One from complex to real also
 * overwrites its input, and is undefined unless that is Hermitian. So it is given a copy that has been made so. */
#include "backends/gpu/cuda/numerics.h"

enum { MOST_RANK = 3, NOT_SUPPORTED = 16 };

typedef struct transform {
    frit_fft_type kind;
    bool is_double;
    int rank;
    long long lengths[MOST_RANK], batch;
    size_t copy_bytes, work_bytes; /* The workspace has the copy of the spectrum, and then cuFFT's work area. */
    frit_item_kernel before, after;
    pthread_mutex_t mutex; /* A plan has one work area at a time. */
    struct card_plan {
        frit_gpu *gpu; /* NULL until it is made. */
        cufftHandle handle;
        size_t work_bytes;
    } plans[FRIT_MAX_GPUS];
} transform;

/* The card must have been entered. */
static cufftResult make_plan(transform *t, frit_gpu *gpu) {
    static const cufftType types[][2] = {[FRIT_FFT] = {CUFFT_C2C, CUFFT_Z2Z},
                                         [FRIT_IFFT] = {CUFFT_C2C, CUFFT_Z2Z},
                                         [FRIT_RFFT] = {CUFFT_R2C, CUFFT_D2Z},
                                         [FRIT_IRFFT] = {CUFFT_C2R, CUFFT_Z2D}};
    struct card_plan plan = {.gpu = gpu};
    cufftResult code = frit_numerics.cufftCreate(&plan.handle);
    if (code)
        return code;
    code = frit_numerics.cufftSetAutoAllocation(plan.handle, 0);
    code = code ? code
                : frit_numerics.cufftMakePlanMany64(plan.handle, t->rank, t->lengths, NULL, 1, 0, NULL, 1, 0,
                                                    types[t->kind][t->is_double], t->batch, &plan.work_bytes);
    code =
        code ? code : frit_numerics.cufftSetStream(plan.handle, ((frit_cuda_card *)gpu)->streams[FRIT_COMPUTE_QUEUE]);
    if (code)
        frit_numerics.cufftDestroy(plan.handle);
    else
        t->plans[gpu->number] = plan;
    return code;
}

/* Queued transforms still read their plan's tables. */
static void destroy_plans(void *resource) {
    transform *t = resource;
    for (struct card_plan *plan = t->plans; plan < t->plans + FRIT_MAX_GPUS; plan++) {
        if (!plan->gpu)
            continue;
        frit_status_free(frit_driver_finish(&plan->gpu->driver));
        frit_enter_card(plan->gpu);
        frit_numerics.cufftDestroy(plan->handle);
        frit_leave_card();
        plan->gpu = NULL;
    }
}

static cufftResult execute(transform *t, frit_gpu *gpu, void *from, void *to, void *work) {
    const frit_numerics_functions *f = &frit_numerics;
    const struct card_plan *plan = &t->plans[gpu->number];
    cufftResult code = plan->gpu ? 0 : make_plan(t, gpu);
    code = code ? code : plan->work_bytes > t->work_bytes ? NOT_SUPPORTED : f->cufftSetWorkArea(plan->handle, work);
    if (code)
        return code;
    if (t->kind == FRIT_RFFT)
        return t->is_double ? f->cufftExecD2Z(plan->handle, from, to) : f->cufftExecR2C(plan->handle, from, to);
    if (t->kind == FRIT_IRFFT)
        return t->is_double ? f->cufftExecZ2D(plan->handle, from, to) : f->cufftExecC2R(plan->handle, from, to);
    int direction = t->kind == FRIT_FFT ? CUFFT_FORWARD : CUFFT_INVERSE;
    return t->is_double ? f->cufftExecZ2Z(plan->handle, from, to, direction)
                        : f->cufftExecC2C(plan->handle, from, to, direction);
}

static frit_status run_transform(const void *state, const frit_call *call) {
    transform *t = (transform *)state;
    frit_gpu *gpu = frit_gpu_of(call->driver);
    char *copy = frit_aligned_workspace(call);
    FRIT_TRY(frit_launch_items(&t->before, call->driver, (void *[]){call->operands[0], copy}));
    frit_enter_card(gpu);
    pthread_mutex_lock(&t->mutex);
    cufftResult code =
        execute(t, gpu, t->copy_bytes ? copy : call->operands[0], call->results[0], copy + t->copy_bytes);
    pthread_mutex_unlock(&t->mutex);
    frit_leave_card();
    FRIT_TRY(frit_numerics_outcome(gpu, FRIT_CUFFT, code));
    return frit_launch_items(&t->after, call->driver, call->results);
}

/* The op ignores the imaginary parts that the other dimensions' transforms leave in the first column, and for an even
 * length in the last. That is to take the mean of each element there and the conjugate of its mirror image. */
static const char make_hermitian[] =
    "  const i64 columns = n / 2 + 1, column = item % columns, row = item / columns;\n"
    "  real re = x[2 * item], im = x[2 * item + 1];\n"
    "  if (column == 0 || 2 * column == n) {\n"
    "    i64 j = row % width, i = row / width % height;\n"
    "    i64 mirror = item + (((height - i) % height - i) * width + (width - j) % width - j) * columns;\n"
    "    re = re / 2 + x[2 * mirror] / 2;\n"
    "    im = mirror == item ? 0 : im / 2 - x[2 * mirror + 1] / 2;\n"
    "  }\n"
    "  y[2 * item] = re * scale, y[2 * item + 1] = im * scale;\n";

static void add_kernels(transform *t, frit_gpu_program *program, frit_type spectrum) {
    frit_arena *arena = program->arena;
    const char *real = frit_real_name(spectrum.dtype);
    long long n = t->lengths[t->rank - 1], width = t->rank > 1 ? t->lengths[t->rank - 2] : 1,
              height = t->rank > 2 ? t->lengths[0] : 1;
    const char *head =
        frit_format(arena, "  typedef %s real;\n  const real scale = (real)(1.0 / %lld);\n", real, height * width * n);
    if (t->kind == FRIT_IFFT)
        t->after = frit_add_item_kernel(program, 2 * frit_type_elements(spectrum), frit_format(arena, "%s x", real),
                                        frit_format(arena, "%s  x[item] *= scale;\n", head));
    if (t->kind == FRIT_IRFFT)
        t->before =
            frit_add_item_kernel(program, frit_type_elements(spectrum), frit_format(arena, "%s x,%s y", real, real),
                                 frit_format(arena, "%s  const i64 height = %lld, width = %lld, n = %lld;\n%s", head,
                                             height, width, n, make_hermitian));
}

const char *frit_bind_cufft(const frit_numerics_request *request, frit_routine *out) {
    const frit_operation *operation = request->operation;
    const frit_fft_attrs *attrs = operation->attrs.fft;
    bool to_reals = attrs->fft_type == FRIT_IRFFT;
    frit_type spectrum = to_reals ? operation->operand_types[0] : operation->result_types[0];
    frit_ints signal = to_reals ? operation->result_types[0].shape : operation->operand_types[0].shape;
    int first = signal.count - attrs->fft_length.count;
    transform *t = FRIT_NEW(request->program->arena, transform);
    *t = (transform){(frit_fft_type)attrs->fft_type, spectrum.dtype == FRIT_C128,
                     .batch = frit_ints_product((frit_ints){signal.at, first}),
                     .copy_bytes =
                         to_reals ? (size_t)frit_round_up(frit_type_bytes(spectrum), FRIT_LIBRARY_ALIGNMENT) : 0,
                     .mutex = PTHREAD_MUTEX_INITIALIZER};
    for (int d = first; d < signal.count; d++)
        if (signal.at[d] > 1 || d == signal.count - 1)
            t->lengths[t->rank++] = signal.at[d];
    frit_arena_defer(request->program->arena, destroy_plans, t);
    frit_enter_card(request->gpu);
    cufftResult code = make_plan(t, request->gpu);
    frit_leave_card();
    if (code)
        return frit_format(request->program->arena, "it makes no plan, with error %u", code);
    t->work_bytes = t->plans[request->gpu->number].work_bytes;
    size_t bytes = FRIT_LIBRARY_ALIGNMENT + t->copy_bytes + t->work_bytes;
    if ((int64_t)bytes > request->room) {
        destroy_plans(t);
        return "its workspace does not fit in the memory";
    }
    add_kernels(t, request->program, spectrum);
    *out = (frit_routine){.run = run_transform, t, bytes};
    return NULL;
}
