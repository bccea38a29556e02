/* The cholesky and triangular_solve ops. */
#include "library/linalg/lanes.h"
#include "ops/scalar.h"
#include "ops/triangles.h"

#include <math.h>

enum { COPIED_ROWS = 32, SHARED_BYTES = 1 << 20 };

typedef struct matrix_op {
    frit_solver solver;
    frit_batch batch;
    int64_t order, rows, columns; /* Of the triangle, and of each matrix of the result. */
    frit_solve_attrs how;         /* A Cholesky has only `lower`. */
    frit_batch_body body;
} matrix_op;

typedef struct matrix_job {
    const matrix_op *op;
    const frit_call *call;
} matrix_job;

static frit_solver solver_in(const matrix_job *job, void *scratch) {
    frit_solver solver = job->op->solver;
    solver.threads = job->call->threads;
    solver.workspace = scratch;
    return solver;
}

static frit_matrix_view matrix_at(void *array, frit_dtype dtype, int64_t index, int64_t rows, int64_t columns) {
    return frit_row_major((char *)array + index * rows * columns * frit_dtypes[dtype].bytes, dtype, rows, columns);
}

typedef struct copy {
    frit_matrix_view to, from;
    frit_triangle kept; /* The rest becomes 0. */
} copy;

static void copy_rows(void *context, int64_t task, int worker) {
    (void)worker;
    const copy *c = context;
    int64_t first = task * COPIED_ROWS, end = frit_min(first + COPIED_ROWS, c->to.rows), pitch = c->to.down;
    if (c->kept == FRIT_WHOLE) {
        memcpy(c->to.at + first * pitch, c->from.at + first * pitch, (size_t)((end - first) * pitch));
        return;
    }
    for (int64_t i = first; i < end; i++) {
        bool lower = c->kept == FRIT_LOWER;
        int64_t row = i * pitch, cut = (i + lower) * c->to.across, kept = row + (lower ? 0 : cut);
        memcpy(c->to.at + kept, c->from.at + kept, (size_t)(lower ? cut : pitch - cut));
        memset(c->to.at + row + (lower ? cut : 0), 0, (size_t)(lower ? pitch - cut : cut));
    }
}

/* Returns the result's matrix, made a copy of the operand's. */
static frit_matrix_view copy_to_result(const matrix_job *job, int operand, int64_t index, frit_triangle kept) {
    const matrix_op *op = job->op;
    copy c = {matrix_at(job->call->results[0], op->solver.dtype, index, op->rows, op->columns),
              matrix_at(job->call->operands[operand], op->solver.dtype, index, op->rows, op->columns), kept};
    if (op->rows <= COPIED_ROWS)
        copy_rows(&c, 0, 0);
    else
        frit_parallel_for(op->solver.slots > 1 && op->rows * c.to.down >= SHARED_BYTES ? job->call->threads : NULL,
                          frit_ceil_div(op->rows, COPIED_ROWS), copy_rows, &c);
    return c.to;
}

static void fill_lower_with_nan(frit_matrix_view a, frit_dtype dtype) {
    frit_dtype real = frit_real_dtype(dtype);
    for (int64_t i = 0; i < a.rows; i++)
        for (int64_t j = 0; j <= i; j++)
            for (int64_t part = 0; part < frit_dtypes[dtype].bytes; part += frit_dtypes[real].bytes)
                frit_store_number(real, a.at + i * a.down + j * a.across + part, NAN);
}

/* The transpose of an upper factor is the lower factor of the transpose. */
static void factor_matrices(void *context, int64_t begin, int64_t end, void *scratch) {
    const matrix_job *job = context;
    frit_solver solver = solver_in(job, scratch);
    bool lower = job->op->how.lower;
    for (int64_t i = begin; i < end; i++) {
        frit_matrix_view a = copy_to_result(job, 0, i, lower ? FRIT_LOWER : FRIT_UPPER);
        a = lower ? a : frit_transposed(a);
        if (frit_factor_cholesky(&solver, a) != 0)
            fill_lower_with_nan(a, solver.dtype);
    }
}

static void solve_systems(void *context, int64_t begin, int64_t end, void *scratch) {
    const matrix_job *job = context;
    frit_solver solver = solver_in(job, scratch);
    for (int64_t i = begin; i < end; i++) {
        frit_matrix_view a = matrix_at(job->call->operands[0], solver.dtype, i, job->op->order, job->op->order);
        frit_matrix_view b = copy_to_result(job, 1, i, FRIT_WHOLE);
        frit_solve_triangular(&solver, &a, &b, &job->op->how);
    }
}

static frit_status run_matrix_op(const void *state, const frit_call *call) {
    const matrix_op *op = state;
    frit_run_batch(&op->batch, call->threads, call->workspace, op->body, &(matrix_job){op, call});
    return NULL;
}

static void factor_group(const frit_lane_group *group) {
    const matrix_op *op = group->plan->problem;
    frit_matrix_view a = frit_rows_in_lanes(group, group->out[0], op->order, op->order);
    a = op->how.lower ? a : frit_transposed(a);
    group->plan->kernels->cholesky(&a, NULL);
}

static void solve_group(const frit_lane_group *group) {
    const matrix_op *op = group->plan->problem;
    frit_matrix_view a = frit_rows_in_lanes(group, group->in[0], op->order, op->order);
    frit_matrix_view b = frit_rows_in_lanes(group, group->out[0], op->rows, op->columns);
    frit_solve_triangular_in_lanes(group, &a, &b, &op->how);
}

static frit_routine prepare(frit_arena *arena, const frit_library_options *options, frit_type type,
                            frit_solve_attrs how, frit_batch_body body) {
    matrix_op *op = FRIT_NEW(arena, matrix_op);
    int64_t rows = type.shape.at[type.shape.count - 2], columns = type.shape.at[type.shape.count - 1];
    *op = (matrix_op){
        .order = how.left_side ? rows : columns, .rows = rows, .columns = columns, .how = how, .body = body};
    int64_t count = frit_type_elements(type) / (rows * columns), square = op->order * op->order;
    bool solves = body == solve_systems;
    if (frit_eliminates_in_lanes(options->isa, type.dtype, count, op->order, square + (solves ? rows * columns : 0))) {
        frit_lane_array result = frit_lane_matrix(type.dtype, rows * columns, solves);
        return frit_prepare_lanes(arena, options,
                                  (frit_lane_plan){type.dtype, count, 1 + solves, 1,
                                                   .in = {frit_lane_matrix(type.dtype, square, -1), result},
                                                   .out = {result}, .steps = (double)(rows * columns * op->order),
                                                   .solve = solves ? solve_group : factor_group, .problem = op});
    }
    op->solver = frit_plan_solver(options, type.dtype, count, op->order, how.left_side ? columns : rows, &op->batch);
    return (frit_routine){.run = run_matrix_op, op, frit_batch_bytes(&op->batch)};
}

frit_routine frit_prepare_cholesky(frit_arena *arena, const frit_library_options *options,
                                   const frit_operation *operation) {
    return prepare(arena, options, operation->result_types[0],
                   (frit_solve_attrs){.lower = operation->attrs.cholesky->lower}, factor_matrices);
}

frit_routine frit_prepare_triangular_solve(frit_arena *arena, const frit_library_options *options,
                                           const frit_operation *operation) {
    return prepare(arena, options, operation->result_types[0], *operation->attrs.solve, solve_systems);
}
