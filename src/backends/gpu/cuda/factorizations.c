/* The cholesky and triangular_solve ops, and JAX's calls of LAPACK, as problems for cuSOLVER. Small kernels before and
 * after it keep to the CPU's conventions for `info` and NaN. */
#include "backends/gpu/cuda/cusolver.h"
#include "library/linalg/handlers.h"
#include "library/linalg/lanes.h"

/* A batched call gives each matrix few threads, so it is for matrices whose order is at most so many times their count.
 * Without one, the CPU is quicker for many small matrices. */
enum { ORDER_PER_MEMBER = 128, MANY_MATRICES = 32, SMALL_ORDER = 128 };

static const char *const names[] = {[FRIT_POTRF] = "potrf", [FRIT_TRSM] = "trsm",   [FRIT_GETRF] = "getrf",
                                    [FRIT_GEQRF] = "geqrf", [FRIT_ORGQR] = "orgqr", [FRIT_SYEVD] = "syevd"};

typedef struct factorization {
    frit_cusolver_problem problem;
    int info_result; /* Or -1, and then they go in the workspace. */
    int work_count;
    size_t infos_at, tables_at, flags_at; /* In the workspace, which starts with cuSOLVER's. */
    frit_item_kernel before, after[2];    /* Each takes the arrays that `add_kernel` names. */
} factorization;

static frit_status run_factorization(const void *state, const frit_call *call) {
    const factorization *f = state;
    const frit_cusolver_problem *p = &f->problem;
    char *workspace = frit_aligned_workspace(call);
    void *source = call->operands[p->routine == FRIT_TRSM];
    frit_cusolver_arrays x = {call->results[0],
                              p->routine == FRIT_POTRF   ? call->results[0]
                              : p->routine == FRIT_TRSM  ? call->operands[0]
                              : p->routine == FRIT_ORGQR ? call->operands[1]
                                                         : call->results[1],
                              f->info_result < 0 ? workspace + f->infos_at : call->results[f->info_result],
                              (void **)(workspace + f->tables_at),
                              workspace,
                              f->work_count};
    if (source != x.matrices)
        FRIT_TRY(frit_driver_copy(
            call->driver, (frit_copy){x.matrices, source, p->batch * p->m * p->n * frit_dtypes[p->dtype].bytes, NULL}));
    void *arrays[] = {x.matrices, x.others, x.infos, (void *)x.tables, workspace + f->flags_at};
    FRIT_TRY(frit_launch_items(&f->before, call->driver, arrays));
    frit_gpu *gpu = frit_gpu_of(call->driver);
    FRIT_TRY(frit_numerics_outcome(gpu, FRIT_CUSOLVER, frit_call_cusolver(gpu, p, &x)));
    FRIT_TRY(frit_launch_items(&f->after[0], call->driver, arrays));
    return frit_launch_items(&f->after[1], call->driver, arrays);
}

static const char fill_tables[] = "  tables[item] = (u64)(a + item * m * n * parts);\n";
static const char fill_tables_of_solve[] = "  tables[item] = (u64)(a + item * m * n * parts);\n"
                                           "  tables[batch + item] = (u64)(others + item * k * k * parts);\n";

/* cuSOLVER does not promise to count a NaN as a pivot that is not positive. */
static const char find_failed_pivot[] = "  i32 info = infos[item];\n"
                                        "  for (i32 j = (info > 0 ? info - 1 : n) - 1; j >= 0; j--)\n"
                                        "    if (!(a[((item * n + j) * n + j) * parts] > 0)) info = j + 1;\n"
                                        "  infos[item] = info;\n";

static const char finish_factor[] = "  i64 row = item / parts % n, column = item / parts / n % n;\n"
                                    "  if (lower ? row < column : row > column) a[item] = 0;\n"
                                    "  else if (infos[item / parts / n / n]) a[item] = nan;\n";

/* An iteration might never end on an infinity or a NaN. So a column that has one is flagged, and it becomes 0. */
static const char flag_columns[] =
    "  i64 column = item % n, flag = 0;\n"
    "  a += item * n * parts;\n"
    "  for (i64 i = (lower ? column : 0) * parts; i < (lower ? n : column + 1) * parts; i++)\n"
    "    if (a[i] - a[i] != 0) a[i] = 0, flag = 1;\n"
    "  flags[item] = flag;\n";

static const char spoil_flagged[] = "  i32 flag = 0;\n"
                                    "  for (i64 j = 0; j < n; j++) flag |= flags[item - item % n + j];\n"
                                    "  if (!flag) return;\n"
                                    "  for (i64 i = 0; i < n * parts; i++) a[item * n * parts + i] = nan;\n"
                                    "  others[item] = nan;\n"
                                    "  if (item % n == 0) infos[item / n] = not_finite;\n";

static frit_item_kernel add_kernel(frit_gpu_program *program, const frit_cusolver_problem *p, int64_t items_per_member,
                                   const char *body) {
    const char *real = frit_real_name(p->dtype);
    return frit_add_item_kernel(
        program, p->batch * items_per_member,
        frit_format(program->arena, "%s a,%s others,i32 infos,u64 tables,i32 flags", real, real),
        frit_format(program->arena,
                    "  const i64 batch = %lld, m = %d, n = %d, k = %d, parts = %d, lower = %d, not_finite = %d;\n"
                    "  const %s nan = F32_OF(0x7FC00000);\n%s",
                    (long long)p->batch, p->m, p->n, p->k, 1 + frit_dtype_is(p->dtype, FRIT_KIND_COMPLEX), p->how.lower,
                    FRIT_INFO_NOT_FINITE, real, body));
}

static void add_kernels(factorization *f, frit_gpu_program *program) {
    const frit_cusolver_problem *p = &f->problem;
    if (p->is_batched)
        f->before = add_kernel(program, p, 1, p->routine == FRIT_TRSM ? fill_tables_of_solve : fill_tables);
    if (p->routine == FRIT_POTRF)
        f->after[0] = add_kernel(program, p, 1, find_failed_pivot);
    if (p->routine == FRIT_POTRF && f->info_result < 0)
        f->after[1] = add_kernel(program, p, (int64_t)p->n * p->n * (1 + frit_dtype_is(p->dtype, FRIT_KIND_COMPLEX)),
                                 finish_factor);
    if (p->routine == FRIT_SYEVD) {
        f->before = add_kernel(program, p, p->n, flag_columns);
        f->after[0] = add_kernel(program, p, p->n, spoil_flagged);
    }
}

/* -1 if it is none of them. */
static int find_routine(const frit_linalg_handler *handler) {
    for (int routine = 0; handler && routine < (int)FRIT_COUNT(names); routine++)
        if (!strcmp(handler->real_name, names[routine]))
            return routine;
    return -1;
}

bool frit_is_for_cusolver(const frit_operation *operation) {
    if (operation->op != FRIT_OP_CUSTOM_CALL)
        return operation->op == FRIT_OP_CHOLESKY || operation->op == FRIT_OP_TRIANGULAR_SOLVE;
    return find_routine(frit_find_linalg_handler(operation->attrs.custom_call->call_target_name, &(frit_dtype){0})) >=
           0;
}

/* An op's matrices are row-major, so cuSOLVER sees their transposes: the other triangle, on the other side. */
static factorization describe_op(const frit_operation *operation) {
    frit_type type = operation->result_types[0];
    int last = type.shape.count - 1;
    bool solves = operation->op == FRIT_OP_TRIANGULAR_SOLVE;
    frit_cusolver_problem p = {solves ? FRIT_TRSM : FRIT_POTRF,
                               type.dtype,
                               frit_ints_product((frit_ints){type.shape.at, last - 1}),
                               (int)frit_min(type.shape.at[last], INT32_MAX),
                               (int)frit_min(type.shape.at[last - 1], INT32_MAX),
                               .how = solves ? *operation->attrs.solve
                                             : (frit_solve_attrs){.lower = operation->attrs.cholesky->lower}};
    p.how.lower = !p.how.lower;
    p.how.left_side = !p.how.left_side;
    p.k = p.how.left_side ? p.m : p.n;
    return (factorization){p, .info_result = -1};
}

/* It raises if the call does not fit its signature, as it would on the CPU. */
static factorization describe_call(frit_arena *arena, const frit_options *options, const frit_operation *operation) {
    frit_linalg_problem call = {.operation = operation, .library = frit_library_options_of(options)};
    call.handler = frit_find_linalg_handler(operation->attrs.custom_call->call_target_name, &call.dtype);
    call.is_complex = frit_dtype_is(call.dtype, FRIT_KIND_COMPLEX);
    frit_match_signature(arena, &call);
    int m = frit_linalg_size(&call, 'm'), n = frit_linalg_size(&call, 'n');
    frit_cusolver_problem p = {(frit_cusolver_routine)find_routine(call.handler), call.dtype, call.batch.count,
                               m < 0 ? n : m, .n = n};
    if (p.routine == FRIT_TRSM || p.routine == FRIT_ORGQR)
        call.handler->plan(&call); /* It checks the sizes. */
    p.k = p.routine == FRIT_TRSM    ? frit_linalg_size(&call, 'r')
          : p.routine == FRIT_ORGQR ? frit_linalg_size(&call, 't')
                                    : (int)frit_min(p.m, n);
    p.how = p.routine == FRIT_TRSM ? frit_trsm_attrs(&call)
                                   : (frit_solve_attrs){.lower = call.options[p.routine == FRIT_SYEVD] == 'L'};
    p.wants_vectors = call.options[0] == 'V';
    return (factorization){p, .info_result = call.has_info ? call.result_count - 1 : -1};
}

/* The batched potrf destroys the other triangle, which a call of LAPACK keeps. */
static bool has_batched_form(const factorization *f) {
    const frit_cusolver_problem *p = &f->problem;
    return p->routine == FRIT_TRSM || (p->routine == FRIT_GETRF && p->m == p->n) ||
           (p->routine == FRIT_POTRF && f->info_result < 0);
}

const char *frit_bind_cusolver(const frit_numerics_request *request, frit_routine *out) {
    frit_arena *arena = request->program->arena;
    factorization f = request->operation->op == FRIT_OP_CUSTOM_CALL
                          ? describe_call(arena, &request->program->options, request->operation)
                          : describe_op(request->operation);
    frit_cusolver_problem *p = &f.problem;
    int64_t order = frit_max(p->m, p->n);
    p->is_batched = has_batched_form(&f) && p->batch > 1 && order <= ORDER_PER_MEMBER * p->batch;
    if (!frit_is_lapack_dtype(p->dtype))
        return "it does not have this type";
    if (frit_max((int64_t)p->m * p->n, (int64_t)p->k * p->k) >= INT32_MAX)
        return "a matrix is too large for its 32-bit integers";
    if (!p->is_batched && p->batch > MANY_MATRICES && order < SMALL_ORDER)
        return "it would take these many small matrices one by one";
    unsigned code = frit_ask_cusolver_work(request->gpu, p, &f.work_count);
    if (code || f.work_count < 0)
        return frit_format(arena, "it gives no size of a workspace, with error %u", code);
    size_t bytes = (size_t)f.work_count * (size_t)frit_dtypes[p->dtype].bytes, batch = (size_t)p->batch;
    bytes = (size_t)frit_round_up((int64_t)bytes, FRIT_ALIGNMENT);
    f.infos_at = frit_reserve(&bytes, batch * sizeof(int));
    f.tables_at = frit_reserve(&bytes, p->is_batched ? 2 * batch * sizeof(void *) : 0);
    f.flags_at = frit_reserve(&bytes, p->routine == FRIT_SYEVD ? batch * (size_t)p->n * sizeof(int) : 0);
    bytes += FRIT_LIBRARY_ALIGNMENT;
    if ((int64_t)bytes > request->room)
        return "its workspace does not fit in the memory";
    add_kernels(&f, request->program);
    *out = (frit_routine){.run = run_factorization, FRIT_COPY(arena, factorization, &f, 1), bytes};
    return NULL;
}
