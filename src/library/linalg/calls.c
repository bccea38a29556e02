/* Prepares and runs the handlers of handlers.h: what they all have in common. */
#include "library/linalg/handlers.h"
#include "ops/scalar.h"
#include "runtime/copy.h"
#include "runtime/float_mode.h"

#include <float.h>
#include <limits.h>
#include <math.h>

enum {
    LAPACK_CALL_CYCLES = 1000,
    OWN_CALL_CYCLES = 50,
};

typedef struct linalg_job {
    const frit_linalg_problem *problem;
    const frit_call *call;
} linalg_job;

/* An empty array gets an address too, since a NULL argument is one that is left out. */
static void *member_of(void *array, frit_linalg_array layout, int64_t index, void *nowhere) {
    return layout.bytes ? (char *)array + index * layout.bytes : nowhere;
}

static void solve_members(void *context, int64_t begin, int64_t end, void *scratch) {
    const linalg_job *job = context;
    const frit_linalg_problem *problem = job->problem;
    frit_linalg_item item = {.problem = problem, .solver = problem->solver, .work = scratch};
    item.solver.threads = job->call->threads;
    item.solver.workspace = scratch;
    item.work_count = (int)problem->work_count;
    frit_float_mode mode = frit_get_float_mode();
    if (!problem->own_code) {
        item.real_work = problem->is_complex ? (char *)scratch + problem->real_work_offset : NULL;
        item.integer_work = (char *)scratch + problem->integer_work_offset;
        /* LAPACK's scaling and its tests of convergence count on gradual underflow. */
        frit_set_float_mode(frit_program_float_mode(true));
    }
    item.spare = problem->spare_bytes ? (char *)scratch + problem->spare_offset : (char *)&item;
    for (int64_t index = begin; index < end; index++) {
        for (int i = 0; i < problem->operand_count; i++)
            item.in[i] = member_of(job->call->operands[i], problem->in[i], index, &item);
        for (int i = 0; i < problem->result_count; i++) {
            frit_linalg_array layout = problem->out[i];
            item.out[i] = member_of(job->call->results[i], layout, index, &item);
            if (layout.source >= 0 && item.out[i] != item.in[layout.source])
                frit_copy_bytes(problem->batch.slots == 1 ? job->call->threads : NULL, item.out[i],
                                item.in[layout.source], layout.bytes);
        }
        item.info = 0;
        problem->handler->solve(&item);
        if (problem->has_info)
            *(int32_t *)item.out[problem->result_count - 1] = item.info;
    }
    if (!problem->own_code)
        frit_set_float_mode(mode);
}

static int64_t largest_matrix(const frit_linalg_problem *problem) {
    return frit_max(problem->in[0].bytes, problem->out[0].bytes) / frit_dtypes[problem->dtype].bytes;
}

static frit_status run_linalg_call(const void *state, const frit_call *call) {
    const frit_linalg_problem *problem = state;
    if (!problem->own_code) /* Either our threads share the batch, or LAPACK's may share each matrix. */
        frit_lapack_enter(problem->batch.slots == 1 ? frit_threads_at_once(call->threads) : 1);
    frit_run_batch(&problem->batch, call->threads, call->workspace, solve_members, &(linalg_job){problem, call});
    if (!problem->own_code)
        frit_lapack_leave();
    return NULL;
}

static void find_function(frit_arena *arena, frit_linalg_problem *problem) {
    const char *routine = problem->is_complex ? problem->handler->complex_name : problem->handler->real_name;
    char letter = "sdcz"[2 * problem->is_complex + (frit_real_dtype(problem->dtype) == FRIT_F64)];
    const char *name = frit_format(arena, "%c%s", letter, routine);
    problem->function = frit_lapack_find(name);
    if (!problem->function)
        frit_fail_call(problem->operation, FRIT_UNAVAILABLE,
                       "this needs LAPACK's %s, and no library with it was found. Under Python, run `pip install "
                       "scipy`; otherwise install libopenblas.so.0 or liblapack.so.3 (Debian's libopenblas0)",
                       name);
}

/* The answer comes as an element, which in single precision may have been rounded down. */
static int64_t ask_work_count(const frit_linalg_problem *problem) {
    double answer[2] = {0}, unused[2] = {0}, integers[1] = {0};
    frit_linalg_item item = {.problem = problem, .work = answer, .integer_work = integers, .work_count = -1};
    item.real_work = problem->is_complex ? unused : NULL;
    item.spare = unused;
    for (int i = 0; i < FRIT_MOST_LINALG_ARRAYS; i++)
        item.in[i] = item.out[i] = unused;
    problem->handler->solve(&item);
    double count = frit_load_number(frit_real_dtype(problem->dtype), answer);
    return count < 0 ? INT64_MAX : (int64_t)ceil(count * (1 + FLT_EPSILON));
}

static void check_work_counts(const frit_linalg_problem *problem) {
    if (problem->work_count > INT_MAX || problem->real_work_count > INT_MAX)
        frit_fail_call(problem->operation, FRIT_INVALID_ARGUMENT,
                       "the workspace for a matrix of %lld elements does not fit LAPACK's 32-bit integers",
                       (long long)largest_matrix(problem));
}

static void plan_batch(frit_linalg_problem *problem) {
    size_t bytes = 0;
    if (!problem->own_code) {
        frit_reserve(&bytes, (size_t)problem->work_count * (size_t)frit_dtypes[problem->dtype].bytes);
        size_t real_bytes = problem->is_complex ? (size_t)frit_dtypes[problem->dtype].bytes / 2 : 0;
        problem->real_work_offset = frit_reserve(&bytes, (size_t)(problem->real_work_count + 1) * real_bytes);
        problem->integer_work_offset = frit_reserve(&bytes, (size_t)(problem->integer_work_count + 1) * sizeof(int));
    }
    problem->spare_offset = frit_reserve(&bytes, (size_t)problem->spare_bytes);
    double elements = (double)largest_matrix(problem);
    double cycles =
        problem->own_code ? OWN_CALL_CYCLES + 8 * elements : LAPACK_CALL_CYCLES + elements * (20 + sqrt(elements));
    problem->batch =
        frit_plan_batch(frit_library_machine(&problem->library), frit_affordable_threads(&problem->library, bytes),
                        problem->batch.count, cycles, bytes);
}

void frit_check_own_call(const frit_operation *operation, bool holds, const char *expected) {
    if (!holds || operation->attrs.custom_call->aliases.count)
        frit_fail_call(operation, FRIT_INVALID_ARGUMENT, "expected %s", holds ? "no aliases" : expected);
}

static const struct {
    const char *target;
    frit_own_call *prepare;
} own_calls[] = {
    {"frit.lu_permutation", frit_prepare_lu_permutation},
    {"frit.solve", frit_prepare_tiny_solves},
    {"frit.two_sided_product", frit_prepare_two_sided_product},
    {"frit.triangular_product", frit_prepare_triangular_product},
};

bool frit_prepare_linalg_call(frit_arena *arena, const frit_library_options *options, const frit_operation *operation,
                              frit_routine *out) {
    for (size_t i = 0; i < FRIT_COUNT(own_calls); i++) {
        if (frit_operation_calls(operation, own_calls[i].target)) {
            *out = own_calls[i].prepare(arena, options, operation);
            return true;
        }
    }
    frit_dtype dtype;
    const frit_linalg_handler *found = frit_find_linalg_handler(operation->attrs.custom_call->call_target_name, &dtype);
    if (!found)
        return false;
    if (dtype == FRIT_DTYPE_COUNT) {
        dtype = operation->operand_count ? operation->operand_types[0].dtype : FRIT_F32;
        if (!frit_is_lapack_dtype(dtype))
            frit_fail_call(operation, FRIT_INVALID_ARGUMENT, "expected f32, f64 or complex elements, and got %s",
                           frit_dtypes[dtype].name);
    }
    frit_linalg_problem *problem = FRIT_NEW(arena, frit_linalg_problem);
    *problem = (frit_linalg_problem){.handler = found,
                                     .operation = operation,
                                     .library = *options,
                                     .dtype = dtype,
                                     .is_complex = frit_dtype_is(dtype, FRIT_KIND_COMPLEX)};
    problem->solver.kernels = frit_matrix_kernels_of(options->isa, dtype);
    frit_match_signature(arena, problem);
    if (found->plan)
        found->plan(problem);
    if (frit_prepare_call_in_lanes(arena, problem, out))
        return true;
    if (!problem->own_code) {
        check_work_counts(problem);
        find_function(arena, problem);
        /* Some versions answer 1 for an empty matrix, and then insist on a place for each row or column. */
        int64_t least = frit_max(frit_max(frit_linalg_size(problem, 'm'), frit_linalg_size(problem, 'n')), 1);
        problem->work_count = frit_max(ask_work_count(problem), largest_matrix(problem) ? 1 : least);
        check_work_counts(problem);
    }
    if (problem->batch.slots == 0) /* A handler with a blocked solver has planned its own. */
        plan_batch(problem);
    *out = (frit_routine){.run = run_linalg_call, problem, frit_batch_bytes(&problem->batch)};
    return true;
}
