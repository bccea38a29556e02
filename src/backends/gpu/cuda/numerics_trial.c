/* Before cuFFT or cuSOLVER computes anything for a program, it must give the CPU's results for some small operations.
 * They go the way that a program's do, so this tries Frit's calls and kernels as much as the library. QR and eigh are
 * not among them, since the CPU needs LAPACK for those. */
#include "backends/gpu/cuda/numerics.h"
#include "library/library.h"
#include "runtime/segments.h"

#include <math.h>

enum { MOST_ARRAYS = 4, MOST_CASES = 6 };

typedef struct trial {
    frit_arena arena;
    frit_gpu *gpu;
    frit_cuda_library library;
    frit_gpu_program *program;
    int count;
    frit_operation operations[MOST_CASES];
    frit_routine routines[MOST_CASES];
} trial;

#define TYPE(dtype, ...) ((frit_type){FRIT_##dtype, frit_ints_copy(&t->arena, FRIT_INTS(__VA_ARGS__))})
#define ADD(op, attrs, operands, ...) \
    add(t, FRIT_OP_##op, attrs, operands, (frit_type[]){__VA_ARGS__}, FRIT_COUNT(((frit_type[]){__VA_ARGS__})))

/* The types are those of the operands, and then those of the results. */
static void add(trial *t, frit_op op, const void *attrs, int operands, const frit_type *types, int count) {
    types = FRIT_COPY(&t->arena, frit_type, types, count);
    frit_operation *operation = &t->operations[t->count];
    *operation = (frit_operation){op, operands, count - operands, types, types + operands, .attrs.any = attrs};
    frit_numerics_request request = {t->program, t->gpu, operation, INT64_MAX};
    const char *reason =
        (t->library == FRIT_CUFFT ? frit_bind_cufft : frit_bind_cusolver)(&request, &t->routines[t->count++]);
    if (reason)
        frit_fail(FRIT_UNAVAILABLE, "in a trial, %s; see whether it suits the card", reason);
}

static void add_transforms(trial *t) {
    static const int64_t lengths[] = {3, 5, 8};
    static const frit_fft_attrs forward = {FRIT_RFFT, {lengths + 2, 1}}, inverse = {FRIT_IFFT, {lengths + 1, 2}},
                                to_reals = {FRIT_IRFFT, {lengths, 3}};
    ADD(FFT, &forward, 1, TYPE(F32, 2, 8), TYPE(C64, 2, 5));
    ADD(FFT, &inverse, 1, TYPE(C64, 2, 5, 8), TYPE(C64, 2, 5, 8));
    ADD(FFT, &to_reals, 1, TYPE(C64, 2, 3, 5, 5), TYPE(F32, 2, 3, 5, 8));
}

/* Each routine has one function for a single matrix, and another for a batch. */
static void add_factorizations(trial *t) {
    static const frit_cholesky_attrs lower = {true};
    static const frit_solve_attrs how = {.left_side = true, .lower = true, .transpose_a = FRIT_ADJOINT};
    static const frit_custom_call_attrs lu = {
        .call_target_name = {"lapack_sgetrf_ffi", sizeof "lapack_sgetrf_ffi" - 1}};
    for (int64_t batch = 1; batch <= 2; batch++) {
        ADD(CHOLESKY, &lower, 1, TYPE(F32, batch, 5, 5), TYPE(F32, batch, 5, 5));
        ADD(TRIANGULAR_SOLVE, &how, 2, TYPE(C64, batch, 5, 5), TYPE(C64, batch, 5, 3), TYPE(C64, batch, 5, 3));
        ADD(CUSTOM_CALL, &lu, 1, TYPE(F32, batch, 5, 5), TYPE(F32, batch, 5, 5), TYPE(I32, batch, 5), TYPE(I32, batch));
    }
}

/* Each row has one element that outweighs the rest: on the diagonal, or beside it for LU, which then has to pivot. */
static void *make_operand(frit_arena *arena, frit_type type, bool is_for_lu) {
    int64_t parts = type.dtype == FRIT_C64 ? 2 : 1, n = type.shape.at[type.shape.count - 1];
    float *elements = FRIT_ARRAY(arena, float, parts *frit_type_elements(type));
    for (int64_t i = 0; i < parts * frit_type_elements(type); i++)
        elements[i] = (float)(i * i % 11 - i % 7) / 8;
    for (int64_t row = 0; row < frit_type_elements(type) / n; row++)
        elements[parts * (row * n + (row + is_for_lu) % n)] += 16;
    return elements;
}

static void compare(frit_type type, const void *found, const void *right) {
    for (int64_t i = 0; i < frit_type_bytes(type) / (int64_t)sizeof(float); i++) {
        double a = type.dtype == FRIT_I32 ? ((const int32_t *)found)[i] : (double)((const float *)found)[i];
        double b = type.dtype == FRIT_I32 ? ((const int32_t *)right)[i] : (double)((const float *)right)[i];
        if (!(fabs(a - b) <= 1e-4 * (1 + fabs(b))))
            frit_fail(FRIT_INTERNAL, "it gave %g for %g in a trial; please report it", a, b);
    }
}

static void check(trial *t, const frit_operation *operation, frit_routine routine) {
    frit_arena *arena = &t->arena;
    frit_driver *driver = &t->gpu->driver;
    const frit_type *types = operation->operand_types;
    int operands = operation->operand_count, count = operands + operation->result_count;
    void *on_host[MOST_ARRAYS] = {0}, *on_card[MOST_ARRAYS] = {0};
    for (int i = 0; i < count; i++) {
        int64_t bytes = frit_type_bytes(types[i]);
        on_host[i] = i < operands ? make_operand(arena, types[i], operation->op == FRIT_OP_CUSTOM_CALL)
                                  : frit_arena_bytes(arena, (size_t)bytes);
        on_card[i] = frit_map_in_arena(arena, driver, (size_t)bytes);
        if (i < operands)
            frit_require(
                frit_driver_write(driver, FRIT_COMPUTE_QUEUE, (frit_copy){on_card[i], on_host[i], bytes, NULL}));
    }
    frit_require(routine.run(routine.state, &(frit_call){on_card, on_card + operands,
                                                         frit_map_in_arena(arena, driver, routine.workspace_bytes),
                                                         .driver = driver}));
    frit_library_options library = frit_library_options_of(&t->program->options);
    frit_routine own = frit_prepare_library_call(arena, FRIT_COPY(arena, frit_library_options, &library, 1), operation,
                                                 NULL, (frit_call_resolver){0});
    void *workspace = frit_aligned_workspace(
        &(frit_call){.workspace = frit_arena_bytes(arena, own.workspace_bytes + FRIT_LIBRARY_ALIGNMENT)});
    frit_require(own.run(own.state, &(frit_call){on_host, on_host + operands, workspace, .driver = &frit_host_driver}));
    for (int i = operands; i < count; i++) {
        void *found = frit_arena_bytes(arena, (size_t)frit_type_bytes(types[i]));
        frit_require(frit_driver_read(driver, FRIT_COMPUTE_QUEUE,
                                      (frit_copy){found, on_card[i], frit_type_bytes(types[i]), NULL}));
        compare(types[i], found, on_host[i]);
    }
}

static void run_trial(void *context) {
    trial *t = context;
    frit_options options = {.isa = FRIT_ISA_PORTABLE, .threads = 1, .cache = ""};
    t->program = frit_begin_gpu_program(&t->arena, FRIT_NEW(&t->arena, frit_image), &options);
    (t->library == FRIT_CUFFT ? add_transforms : add_factorizations)(t);
    frit_put_kernels_on(t->program, t->gpu);
    for (int i = 0; i < t->count; i++)
        check(t, &t->operations[i], t->routines[i]);
}

frit_status frit_try_numerics(frit_gpu *gpu, frit_cuda_library library) {
    FRIT_TRY(frit_load_cuda_library(library));
    trial t = {frit_arena_begin(frit_system_allocator()), gpu, .library = library};
    frit_status status = frit_catch(run_trial, &t);
    frit_arena_end(&t.arena);
    return status;
}
