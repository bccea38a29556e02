#include "library/linalg/lanes.h"

#include "runtime/float_mode.h"

enum {
    MOST_ORDER = 24,
    MOST_GROUP_BYTES = 128 << 10, /* Of a matrix and its right-hand sides. */
    ORDER_PER_SPARE_LANE = 4,     /* The larger a matrix is, the better it fills vectors by itself. */
    GROUP_CYCLES = 200,
};

typedef struct lane_job {
    const frit_lane_plan *plan;
    const frit_call *call;
} lane_job;

bool frit_eliminates_in_lanes(frit_isa isa, frit_dtype dtype, int64_t count, int64_t order, int64_t elements) {
    int64_t lanes = frit_matrix_kernels_of(isa, dtype)->in_lanes->lanes;
    return order > 0 && order <= MOST_ORDER && count >= frit_min(lanes, 3 + order / ORDER_PER_SPARE_LANE) &&
           elements <= MOST_GROUP_BYTES / (lanes * frit_dtypes[dtype].bytes);
}

static void store_integers(const frit_lane_plan *plan, const void *vectors, int32_t *to, int64_t length,
                           int64_t count) {
    bool is_wide = frit_real_dtype(plan->dtype) == FRIT_F64;
    for (int64_t i = 0, first = 0; i < length; i++, first += plan->kernels->lanes)
        for (int64_t lane = 0; lane < count; lane++)
            to[lane * length + i] = is_wide ? (int32_t)((const double *)vectors)[first + lane]
                                            : (int32_t)((const float *)vectors)[first + lane];
}

static void solve_groups(void *context, int64_t begin, int64_t end, void *scratch) {
    const lane_job *job = context;
    const frit_lane_plan *plan = job->plan;
    const frit_lane_kernels *kernels = plan->kernels;
    int64_t real_bytes = frit_dtypes[frit_real_dtype(plan->dtype)].bytes;
    frit_lane_group group = {plan, .work = (char *)scratch + plan->work_offset};
    for (int i = 0; i < plan->operand_count; i++)
        group.in[i] = (char *)scratch + plan->in[i].offset;
    for (int i = 0; i < plan->result_count; i++)
        group.out[i] = (char *)scratch + plan->out[i].offset;
    frit_float_mode mode = frit_get_float_mode();
    if (plan->keeps_subnormals)
        frit_set_float_mode(frit_program_float_mode(true));
    for (int64_t first = begin * kernels->lanes; first < end * kernels->lanes; first += kernels->lanes) {
        int64_t count = frit_min(kernels->lanes, plan->count - first);
        for (int i = 0; i < plan->operand_count; i++) {
            int64_t step = plan->in[i].is_shared ? 0 : plan->in[i].count * real_bytes;
            if (plan->in[i].count)
                kernels->load(group.in[i], (char *)job->call->operands[i] + first * step, step, plan->in[i].count,
                              count);
        }
        plan->solve(&group);
        for (int i = 0; i < plan->result_count; i++) {
            int64_t length = plan->out[i].count;
            if (length && plan->out[i].is_integer)
                store_integers(plan, group.out[i], (int32_t *)job->call->results[i] + first * length, length, count);
            else if (length)
                kernels->store(group.out[i], (char *)job->call->results[i] + first * length * real_bytes, length,
                               count);
        }
    }
    if (plan->keeps_subnormals)
        frit_set_float_mode(mode);
}

static frit_status run_lanes(const void *state, const frit_call *call) {
    const frit_lane_plan *plan = state;
    frit_run_batch(&plan->groups, call->threads, call->workspace, solve_groups, &(lane_job){plan, call});
    return NULL;
}

frit_routine frit_prepare_lanes(frit_arena *arena, const frit_library_options *options, frit_lane_plan plan) {
    plan.kernels = frit_matrix_kernels_of(options->isa, plan.dtype)->in_lanes;
    size_t bytes = 0,
           vector_bytes = (size_t)plan.kernels->lanes * (size_t)frit_dtypes[frit_real_dtype(plan.dtype)].bytes;
    for (frit_lane_array *array = plan.in; array < plan.in + plan.operand_count; array++)
        array->offset = frit_reserve(&bytes, (size_t)array->count * vector_bytes);
    for (frit_lane_array *array = plan.out; array < plan.out + plan.result_count; array++)
        array->offset = array->source >= 0 ? plan.in[array->source].offset
                                           : frit_reserve(&bytes, (size_t)array->count * vector_bytes);
    plan.work_offset =
        frit_reserve(&bytes, (size_t)frit_lane_matrix(plan.dtype, plan.work_elements, -1).count * vector_bytes);
    double cycles = GROUP_CYCLES + plan.steps * (frit_dtype_is(plan.dtype, FRIT_KIND_COMPLEX) ? 4 : 2);
    plan.groups = frit_plan_batch(frit_library_machine(options), frit_affordable_threads(options, bytes),
                                  frit_ceil_div(plan.count, plan.kernels->lanes), cycles, bytes);
    return (frit_routine){.run = run_lanes, FRIT_COPY(arena, frit_lane_plan, &plan, 1), frit_batch_bytes(&plan.groups)};
}

void frit_solve_triangular_in_lanes(const frit_lane_group *group, const frit_matrix_view *a, const frit_matrix_view *b,
                                    const frit_solve_attrs *how) {
    frit_triangular_system system = frit_system_from_left(group->plan->dtype, a, b, how);
    group->plan->kernels->solve_triangle(&system.a, &system.b, system.lower, system.unit_diagonal);
}
