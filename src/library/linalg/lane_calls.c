/* Runs the handlers of handlers.h in lanes, where the matrices are tiny and many. LAPACK is then not needed. */
#include "library/linalg/handlers.h"
#include "library/linalg/lanes.h"

enum {
    FEWEST_MATRICES = 4,
    MOST_ORDER = 24,      /* LAPACK takes other steps for a larger matrix, and so gives its vectors other signs. */
    MOST_ELEMENTS = 2048, /* Of any one array. */
};

static const frit_linalg_problem *problem_of(const frit_lane_group *group) {
    return group->plan->problem;
}

static frit_matrix_view matrix(const frit_lane_group *group, void *at, char rows, char columns) {
    const frit_linalg_problem *problem = problem_of(group);
    return frit_transposed(
        frit_rows_in_lanes(group, at, frit_linalg_size(problem, columns), frit_linalg_size(problem, rows)));
}

static void potrf(const frit_lane_group *group) {
    frit_matrix_view a = matrix(group, group->out[0], 'n', 'n');
    a = problem_of(group)->options[0] == 'L' ? a : frit_transposed(a);
    group->plan->kernels->cholesky(&a, group->out[1]);
}

static void trsm(const frit_lane_group *group) {
    frit_matrix_view a = matrix(group, group->in[0], 'r', 'r'), b = matrix(group, group->out[0], 'm', 'n');
    frit_solve_attrs how = frit_trsm_attrs(problem_of(group));
    frit_solve_triangular_in_lanes(group, &a, &b, &how);
}

static void getrf(const frit_lane_group *group) {
    frit_matrix_view a = matrix(group, group->out[0], 'm', 'n');
    group->plan->kernels->lu(&a, group->out[1], group->out[2]);
}

static void geqrf(const frit_lane_group *group) {
    frit_matrix_view a = matrix(group, group->out[0], 'm', 'n');
    group->plan->kernels->qr(&a, group->out[1]);
}

static void orgqr(const frit_lane_group *group) {
    frit_matrix_view a = matrix(group, group->out[0], 'm', 'n');
    group->plan->kernels->form_q(&a, group->in[1], frit_linalg_size(problem_of(group), 't'));
}

static void syevd(const frit_lane_group *group) {
    const int *options = problem_of(group)->options;
    frit_matrix_view a = matrix(group, group->out[0], 'n', 'n');
    group->plan->kernels->eigh(&a, options[1] == 'L', options[0] == 'V', group->out[1], group->out[2], group->work);
}

static void gesdd(const frit_lane_group *group) {
    frit_matrix_view a = matrix(group, group->out[0], 'm', 'n');
    frit_matrix_view u = matrix(group, group->out[2], 'm', 'u'), vt = matrix(group, group->out[3], 'v', 'n');
    bool has_vectors = problem_of(group)->options[0] != 'N';
    group->plan->kernels->svd(&a, group->out[1], has_vectors ? &u : NULL, &vt, group->out[4], group->work);
}

typedef enum method { ELIMINATES, REFLECTS, ITERATES } method;

static const struct {
    const char *name;
    void (*solve)(const frit_lane_group *group);
    method method;
    unsigned integer_results; /* A bit for each. */
} routines[] = {
    {"potrf", potrf, ELIMINATES, 1 << 1}, {"trsm", trsm, ELIMINATES, 0}, {"getrf", getrf, ELIMINATES, 1 << 1 | 1 << 2},
    {"geqrf", geqrf, REFLECTS, 0},        {"orgqr", orgqr, REFLECTS, 0}, {"syevd", syevd, ITERATES, 1 << 2},
    {"gesdd", gesdd, ITERATES, 1 << 4},
};

bool frit_prepare_call_in_lanes(frit_arena *arena, const frit_linalg_problem *problem, frit_routine *out) {
    size_t row = 0;
    while (row < FRIT_COUNT(routines) && strcmp(routines[row].name, problem->handler->real_name) != 0)
        row++;
    if (row == FRIT_COUNT(routines))
        return false;
    method how = routines[row].method;
    int64_t bytes = frit_dtypes[problem->dtype].bytes, real_bytes = frit_dtypes[frit_real_dtype(problem->dtype)].bytes;
    frit_lane_plan plan = {problem->dtype,
                           problem->batch.count,
                           problem->operand_count,
                           problem->result_count,
                           .keeps_subnormals = how != ELIMINATES,
                           .solve = routines[row].solve,
                           .problem = problem};
    int64_t elements = 0, largest = 0, order = frit_linalg_size(problem, 'n');
    for (int i = 0; i < problem->operand_count; i++) {
        plan.in[i].count = problem->in[i].bytes / real_bytes;
        elements += problem->in[i].bytes / bytes;
    }
    for (int i = 0; i < problem->result_count; i++) {
        bool is_integer = routines[row].integer_results >> i & 1;
        plan.out[i] = (frit_lane_array){problem->out[i].bytes / (is_integer ? (int64_t)sizeof(int32_t) : real_bytes),
                                        is_integer, .source = problem->out[i].source};
        if (plan.solve == gesdd && problem->options[0] == 'N' && (i == 2 || i == 3))
            plan.out[i].count = 0;
        largest = frit_max(largest, plan.out[i].count * real_bytes / bytes);
    }
    if (plan.solve == trsm)
        order = frit_linalg_size(problem, 'r');
    else if (frit_linalg_size(problem, 'm') >= 0)
        order = frit_min(order, frit_linalg_size(problem, 'm'));
    if (how == ELIMINATES ? !frit_eliminates_in_lanes(problem->library.isa, plan.dtype, plan.count, order, elements)
                          : plan.count < FEWEST_MATRICES || order == 0 || order > MOST_ORDER || largest > MOST_ELEMENTS)
        return false;
    plan.work_elements = how == ITERATES ? frit_lane_work(order) : 0;
    plan.steps = (double)(elements * (order + 2)) * (how == ITERATES ? 10 : 1);
    *out = frit_prepare_lanes(arena, &problem->library, plan);
    return true;
}
