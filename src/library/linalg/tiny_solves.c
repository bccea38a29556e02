/* `frit.solve(a, b)` is the x for which a x = b, by LU with partial pivoting, for a batch of tiny row-major matrices.
 * `b` may lack the batch. */
#include "library/linalg/handlers.h"
#include "library/linalg/lanes.h"

enum { MOST_SIDE = 1024 };

static void solve_group(const frit_lane_group *group) {
    const int64_t *sizes = group->plan->problem;
    frit_matrix_view a = frit_rows_in_lanes(group, group->in[0], sizes[0], sizes[0]);
    frit_matrix_view b = frit_rows_in_lanes(group, group->out[0], sizes[0], sizes[1]);
    group->plan->kernels->solve(&a, &b);
}

static bool has_types_of_solve(const frit_operation *operation) {
    if (operation->operand_count != 2 || operation->result_count != 1)
        return false;
    frit_type a = operation->operand_types[0], b = operation->operand_types[1];
    frit_type x = operation->result_types[0];
    int rank = x.shape.count;
    if (rank < 2 || frit_type_elements(x) == 0 || x.shape.at[rank - 2] > MOST_SIDE || x.shape.at[rank - 1] > MOST_SIDE)
        return false;
    frit_dims square = frit_dims_of(x.shape);
    square.at[rank - 1] = square.at[rank - 2];
    bool is_shared = frit_type_equal(b, (frit_type){x.dtype, {x.shape.at + rank - 2, 2}});
    return frit_is_lapack_dtype(x.dtype) && frit_type_equal(a, (frit_type){x.dtype, FRIT_VIEW(square)}) &&
           (is_shared || frit_type_equal(b, x));
}

frit_routine frit_prepare_tiny_solves(frit_arena *arena, const frit_library_options *options,
                                      const frit_operation *operation) {
    frit_check_own_call(operation, has_types_of_solve(operation), "small square matrices, and sides that fit them");
    frit_type x = operation->result_types[0];
    const int64_t *sizes = FRIT_COPY(arena, int64_t, x.shape.at + x.shape.count - 2, 2);
    int64_t n = sizes[0], elements = n * sizes[1];
    frit_lane_array sides = frit_lane_matrix(x.dtype, elements, 1);
    frit_lane_plan plan = {x.dtype,
                           frit_type_elements(x) / elements,
                           2,
                           1,
                           .in = {frit_lane_matrix(x.dtype, n * n, -1), sides},
                           .out = {sides},
                           .steps = (double)(n * (n * n + elements)),
                           .solve = solve_group,
                           .problem = sizes};
    plan.in[1].is_shared = operation->operand_types[1].shape.count == 2;
    return frit_prepare_lanes(arena, options, plan);
}
