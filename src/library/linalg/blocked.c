/* Recursive Cholesky, LU and triangular solves. Each halves its matrix down to leaves that the kernels take, which puts
 * nearly all the work in matrix products. The cuts depend on the matrices alone, so the results are the same at any
 * thread count. */
#include "library/dense/matmul.h"
#include "library/linalg/matrix.h"

enum {
    PANEL_COLUMNS = 192,   /* Right-hand sides that are solved together: enough to pay for packing the triangle. */
    LEAF_COLUMNS = 48,     /* The same, if the triangle is one leaf. */
    FLOPS_PER_CYCLE = 8,   /* A guess between the leaves' rate and the products'. */
    MATRIX_CYCLES = 50,    /* What the smallest problem costs. */
    SHARED_ORDER = 128,    /* A smaller triangle has no product worth sharing among threads. */
    SHARED_WORK = 1 << 19, /* Nor has a solve with fewer multiply-adds, counting the whole square. */
};

typedef struct panels {
    const frit_solver *solver;
    frit_triangular_system system;
    int64_t width, count;
    bool skips_zeros;
} panels;

static void solve_by_halves(const frit_solver *solver, const frit_triangular_system *system, frit_matrix_view a,
                            frit_matrix_view b) {
    if (a.rows <= FRIT_SOLVED_LEAF) {
        solver->kernels->solve_triangle(&a, &b, system->lower, system->unit_diagonal);
        return;
    }
    int64_t early = frit_first_half(a.rows, FRIT_SOLVED_LEAF), late = a.rows - early;
    int64_t early_at = system->lower ? 0 : late, late_at = system->lower ? early : 0;
    frit_matrix_view known = frit_submatrix(b, early_at, 0, early, b.columns);
    frit_matrix_view rest = frit_submatrix(b, late_at, 0, late, b.columns);
    solve_by_halves(solver, system, frit_submatrix(a, early_at, early_at, early, early), known);
    frit_subtract_product(solver, rest, frit_submatrix(a, late_at, early_at, late, early), known, false);
    solve_by_halves(solver, system, frit_submatrix(a, late_at, late_at, late, late), rest);
}

/* For a triangular right-hand side, this order puts the longest first. */
static frit_matrix_view panel_of(const panels *p, int64_t number) {
    int64_t first = (p->system.lower ? number : p->count - 1 - number) * p->width;
    return frit_submatrix(p->system.b, 0, first, p->system.b.rows, frit_min(p->width, p->system.b.columns - first));
}

static void solve_panels(void *context, int64_t begin, int64_t end, void *scratch) {
    const panels *p = context;
    frit_solver solver = *p->solver;
    solver.workspace = scratch;
    for (int64_t number = begin; number < end; number++) {
        frit_matrix_view b = panel_of(p, number);
        int64_t zeros = p->skips_zeros ? frit_count_zero_rows(solver.dtype, b, p->system.lower) : 0;
        int64_t first = p->system.lower ? zeros : 0, order = b.rows - zeros;
        if (order)
            solve_by_halves(&solver, &p->system, frit_submatrix(p->system.a, first, first, order, order),
                            frit_submatrix(b, first, 0, order, b.columns));
    }
}

/* Unknowns stay 0 for as long as the right-hand sides are, as those of an inverse or of a Cholesky's gradient do. That
 * does not hold if the triangle is singular or not finite. */
static bool may_skip_zeros(const panels *p) {
    const frit_triangular_system *system = &p->system;
    return !p->solver->strict && p->count > 1 && system->a.rows > FRIT_SOLVED_LEAF &&
           frit_count_zero_rows(p->solver->dtype, panel_of(p, p->count - 1), system->lower) >= system->a.rows / 4 &&
           frit_is_regular_triangle(p->solver, system);
}

/* An even count of panels is easier to share. */
static int64_t panel_width(int64_t order, int64_t sides) {
    if (order <= FRIT_SOLVED_LEAF)
        return LEAF_COLUMNS;
    int64_t count = frit_ceil_div(sides, PANEL_COLUMNS);
    return frit_round_up(frit_ceil_div(sides, count + count % 2 * (sides > PANEL_COLUMNS / 2)), LEAF_COLUMNS / 2);
}

static void solve_panel_in_team(void *context, int64_t number, int worker) {
    (void)worker;
    panels p = *(const panels *)context;
    int size = (int)(p.solver->slots / p.count);
    frit_solver team = frit_solver_in_slots(p.solver, (int)number * size, size);
    p.solver = &team;
    solve_panels(&p, number, number + 1, team.workspace);
}

/* Threads share the panels. If there are few, each has a team of threads for its products. */
static void solve_from_left(const frit_solver *solver, const frit_triangular_system *system) {
    int64_t order = system->a.rows, width = panel_width(order, system->b.columns);
    panels p = {solver, *system, width, frit_ceil_div(system->b.columns, width), false};
    p.skips_zeros = may_skip_zeros(&p);
    if (solver->slots == 1 || p.count == 1) {
        solve_panels(&p, 0, p.count, solver->workspace);
        return;
    }
    if (2 * p.count <= solver->slots && order > FRIT_SOLVED_LEAF) {
        frit_parallel_for(solver->threads, p.count, solve_panel_in_team, &p);
        return;
    }
    frit_solver alone = frit_solver_in_slots(solver, 0, 1);
    p.solver = &alone;
    frit_batch batch = frit_plan_batch(frit_this_machine(), solver->slots, p.count,
                                       (double)order * (double)(order * width) / FLOPS_PER_CYCLE, solver->slot_bytes);
    frit_run_batch(&batch, solver->threads, solver->workspace, solve_panels, &p);
}

void frit_solve_triangular(const frit_solver *solver, const frit_matrix_view *a, const frit_matrix_view *b,
                           const frit_solve_attrs *how) {
    if (b->rows == 0 || b->columns == 0)
        return;
    frit_triangular_system system = frit_system_from_left(solver->dtype, a, b, how);
    int64_t order = system.a.rows;
    if (system.b.columns == 1 && system.b.down == frit_dtypes[solver->dtype].bytes)
        solver->kernels->solve_vector(&system.a, system.b.at, system.lower, system.unit_diagonal);
    else if (order <= FRIT_SOLVED_LEAF && (solver->slots == 1 || system.b.columns < SHARED_WORK / (order * order)))
        solver->kernels->solve_triangle(&system.a, &system.b, system.lower, system.unit_diagonal);
    else
        solve_from_left(solver, &system);
}

int64_t frit_factor_cholesky(const frit_solver *solver, frit_matrix_view a) {
    if (a.rows <= FRIT_FACTORED_LEAF)
        return solver->kernels->cholesky(&a);
    int64_t early = frit_first_half(a.rows, FRIT_FACTORED_LEAF), late = a.rows - early;
    frit_matrix_view corner = frit_submatrix(a, 0, 0, early, early), below = frit_submatrix(a, early, 0, late, early);
    frit_matrix_view rest = frit_submatrix(a, early, early, late, late), adjoint = frit_transposed(below);
    int64_t info = frit_factor_cholesky(solver, corner);
    if (info)
        return info;
    frit_solve_triangular(solver, &corner, &below, &(frit_solve_attrs){.lower = true, .transpose_a = FRIT_ADJOINT});
    adjoint.conjugate = frit_dtype_is(solver->dtype, FRIT_KIND_COMPLEX);
    frit_subtract_product(solver, rest, below, adjoint, true);
    info = frit_factor_cholesky(solver, rest);
    return info ? early + info : 0;
}

typedef struct exchanges {
    const frit_solver *solver;
    frit_matrix_view a;
    const int32_t *pivots;
    int64_t count;
} exchanges;

static void exchange_in_columns(void *context, int64_t task, int worker) {
    (void)worker;
    const exchanges *e = context;
    int64_t first = task * LEAF_COLUMNS;
    frit_matrix_view part = frit_submatrix(e->a, 0, first, e->a.rows, frit_min(LEAF_COLUMNS, e->a.columns - first));
    e->solver->kernels->exchange_rows(&part, e->pivots, e->count);
}

static void exchange_rows(const frit_solver *solver, frit_matrix_view a, const int32_t *pivots, int64_t count) {
    if (solver->slots == 1 || count < SHARED_ORDER)
        solver->kernels->exchange_rows(&a, pivots, count);
    else
        frit_parallel_for(solver->threads, frit_ceil_div(a.columns, LEAF_COLUMNS), exchange_in_columns,
                          &(exchanges){solver, a, pivots, count});
}

int64_t frit_factor_lu(const frit_solver *solver, frit_matrix_view a, int32_t *pivots) {
    int64_t order = frit_min(a.rows, a.columns);
    if (a.columns <= FRIT_LU_PANEL || order == 0)
        return solver->kernels->lu_panel(&a, pivots);
    int64_t early = order <= FRIT_LU_PANEL ? order : frit_round_up(order / 2, FRIT_LU_PANEL), late = order - early;
    frit_matrix_view left = frit_submatrix(a, 0, 0, a.rows, early);
    frit_matrix_view right = frit_submatrix(a, 0, early, a.rows, a.columns - early);
    frit_matrix_view corner = frit_submatrix(left, 0, 0, early, early);
    frit_matrix_view top = frit_submatrix(right, 0, 0, early, right.columns);
    int64_t info = frit_factor_lu(solver, left, pivots);
    exchange_rows(solver, right, pivots, early);
    frit_solve_triangular(solver, &corner, &top, &(frit_solve_attrs){true, true, true, FRIT_NO_TRANSPOSE});
    if (late == 0)
        return info;
    frit_matrix_view below = frit_submatrix(left, early, 0, a.rows - early, early);
    frit_matrix_view rest = frit_submatrix(right, early, 0, below.rows, right.columns);
    frit_subtract_product(solver, rest, below, top, false);
    int64_t later_info = frit_factor_lu(solver, rest, pivots + early);
    exchange_rows(solver, below, pivots + early, late);
    for (int64_t i = early; i < order; i++)
        pivots[i] += (int32_t)early;
    return info || !later_info ? info : early + later_info;
}

frit_solver frit_plan_solver(const frit_library_options *options, frit_dtype dtype, int64_t count, int64_t order,
                             int64_t sides, frit_batch *batch) {
    frit_solver solver = {dtype, options->isa, options->strict, frit_matrix_kernels_of(options->isa, dtype),
                          .slots = 1};
    if (order > FRIT_SOLVED_LEAF && sides > 1 && !frit_dtype_is(dtype, FRIT_KIND_COMPLEX))
        solver.slot_bytes = frit_matmul_workspace_bytes(options->isa);
    int threads = frit_affordable_threads(options, solver.slot_bytes);
    double work = (double)order * (double)order * (double)sides;
    bool shares_each = threads == options->threads && count < threads && sides > 1 &&
                       (order > SHARED_ORDER || (sides > order && work >= SHARED_WORK));
    if (shares_each)
        solver.slots = threads;
    double cycles = MATRIX_CYCLES + (double)order * (double)sides + work / FLOPS_PER_CYCLE;
    *batch = frit_plan_batch(frit_library_machine(options), shares_each ? 1 : threads, count, cycles,
                             (size_t)solver.slots * solver.slot_bytes);
    return solver;
}
