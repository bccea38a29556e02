/* The matrix's outputs are cut into blocks, and each block sums only the terms from its first weight that is not zero
 * to its last:
 *
 *     x x x . . . .
 *     . x x x . . .      terms 0 to 3
 *     . . . x x x .
 *     . . . . x x x      terms 3 to 6
 *
 * The band is found in each run. Zero times an infinity or a NaN is NaN, so if the other operand has one, or if the
 * band is wide, the whole product is computed. */
#include "library/dense/banded.h"

#include "library/dense/walk.h"

#include <string.h>

enum {
    BLOCK_OUTPUTS = 16,
    MOST_AXES = 8,
    FEWEST_TERMS = 48,
    FEWEST_LINES = 256,        /* Of the other operand. They must repay the search for the band, and the planning. */
    PART_BYTES = 256 << 10,    /* Of the other operand. All blocks go through a part while it is in the cache. */
    CHECKED_ELEMENTS = 1 << 15 /* In one task. */
};

typedef struct banded {
    frit_contraction whole;
    frit_contraction_plan dense;
    int matrix;
    int outputs, terms, outermost; /* Among the axes. The last is the other operand's, and is cut into parts. */
    int64_t blocks, part_size, other_elements;
    const frit_machine *machine;
    size_t worker_bytes, ranges; /* The second is where the blocks' terms are listed, in the workspace. */
} banded;

typedef struct job {
    const banded *plan;
    const frit_call *call;
    frit_range *terms;
    atomic_bool is_spoilt;
} job;

static bool has_weight(const banded *p, const char *matrix, frit_range outputs, int64_t term) {
    const char *at = matrix + term * p->whole.axes[p->terms].stride[p->matrix];
    for (int64_t i = outputs.first; i < outputs.first + outputs.count; i++)
        if (*(const float *)(at + i * p->whole.axes[p->outputs].stride[p->matrix]) != 0)
            return true;
    return false;
}

/* Returns whether the band leaves out at least half of the terms. A block of zeros keeps one term. */
static bool find_band(const job *j) {
    const banded *p = j->plan;
    int64_t terms = p->whole.axes[p->terms].size, kept = 0;
    for (int64_t block = 0; block < p->blocks; block++) {
        frit_range outputs = frit_piece(p->whole.axes[p->outputs].size, BLOCK_OUTPUTS, block);
        int64_t first = 0, last = terms - 1;
        while (first < last && !has_weight(p, j->call->operands[p->matrix], outputs, first))
            first++;
        while (first < last && !has_weight(p, j->call->operands[p->matrix], outputs, last))
            last--;
        j->terms[block] = (frit_range){first, last + 1 - first};
        kept += j->terms[block].count;
    }
    return 2 * kept <= p->blocks * terms;
}

static void check_elements(void *context, int64_t task, int worker) {
    (void)worker;
    job *j = context;
    frit_range range = frit_piece(j->plan->other_elements, CHECKED_ELEMENTS, task);
    const float *other = j->call->operands[!j->plan->matrix];
    if (!j->plan->whole.kernels->all_finite((const char *)(other + range.first), range.count))
        j->is_spoilt = true;
}

static void narrow_axis(frit_contraction *contraction, int axis, frit_range range) {
    contraction->axes[axis].size = range.count;
    for (int array = 0; array < FRIT_ARRAYS; array++)
        contraction->origin.in[array] += range.first * contraction->axes[axis].stride[array];
}

static void multiply_block(void *context, int64_t task, int worker) {
    const job *j = context;
    const banded *p = j->plan;
    int64_t block = frit_take_digit(&task, p->blocks);
    frit_contraction_axis axes[MOST_AXES], storage[MOST_AXES + FRIT_ROLE_COUNT];
    frit_contraction part = p->whole;
    part.axes = memcpy(axes, p->whole.axes, (size_t)part.axis_count * sizeof *axes);
    narrow_axis(&part, p->outputs, frit_piece(axes[p->outputs].size, BLOCK_OUTPUTS, block));
    narrow_axis(&part, p->terms, j->terms[block]);
    narrow_axis(&part, p->outermost, frit_piece(axes[p->outermost].size, p->part_size, task));
    frit_contraction_plan plan = frit_plan_contraction(&part, storage);
    frit_schedule_contraction(&plan, p->machine, 1, 0);
    frit_contract(&plan, j->call->operands[0], j->call->operands[1], j->call->results[0],
                  (char *)j->call->workspace + (size_t)worker * p->worker_bytes, NULL);
}

static frit_status run_banded(const void *state, const frit_call *call) {
    const banded *p = state;
    job j = {p, call, .terms = (frit_range *)((char *)call->workspace + p->ranges)};
    j.is_spoilt = !find_band(&j);
    if (!j.is_spoilt)
        frit_parallel_for(call->threads, frit_ceil_div(p->other_elements, CHECKED_ELEMENTS), check_elements, &j);
    if (j.is_spoilt)
        frit_contract(&p->dense, call->operands[0], call->operands[1], call->results[0], call->workspace,
                      call->threads);
    else
        frit_parallel_for(call->threads, p->blocks * frit_ceil_div(p->whole.axes[p->outermost].size, p->part_size),
                          multiply_block, &j);
    return NULL;
}

/* Returns false unless the matrix has one axis of outputs and one of terms, and no batch. */
static bool find_axes(banded *p) {
    frit_role own = p->matrix == FRIT_A ? FRIT_ROLE_M : FRIT_ROLE_N;
    int counts[FRIT_ROLE_COUNT] = {0};
    p->outermost = -1;
    p->other_elements = 1;
    for (int i = 0; i < p->whole.axis_count; i++) {
        const frit_contraction_axis *axis = &p->whole.axes[i];
        counts[axis->role] += axis->size > 1;
        p->other_elements *= axis->role == own ? 1 : axis->size;
        if (axis->role == own)
            p->outputs = i;
        else if (axis->role == FRIT_ROLE_K)
            p->terms = i;
        else if (axis->role != FRIT_ROLE_BATCH && p->outermost < 0)
            p->outermost = i;
    }
    return !counts[FRIT_ROLE_BATCH] && counts[own] == 1 && counts[FRIT_ROLE_K] == 1 && p->whole.axis_count <= MOST_AXES;
}

bool frit_prepare_banded(frit_arena *arena, const frit_library_options *options, const frit_contraction *whole,
                         int matrix, frit_routine *out) {
    banded p = {*whole, .matrix = matrix, .machine = frit_library_machine(options)};
    if (whole->kernels != frit_dense_kernels_for(options->isa, FRIT_F32) || !find_axes(&p))
        return false;
    int64_t terms = whole->axes[p.terms].size, lines = p.other_elements / terms, size = whole->axes[p.outermost].size;
    p.blocks = frit_ceil_div(whole->axes[p.outputs].size, BLOCK_OUTPUTS);
    if (terms < FEWEST_TERMS || lines < FEWEST_LINES || p.blocks < 2)
        return false;
    int64_t part_lines = frit_max(PART_BYTES / (int64_t)sizeof(float) / terms, FEWEST_LINES);
    p.part_size = frit_ceil_div(frit_round_up(part_lines, FRIT_ALIGNMENT), lines / size);

    frit_contraction dense = *whole;
    dense.axes = FRIT_COPY(arena, frit_contraction_axis, whole->axes, whole->axis_count);
    p.dense = frit_plan_contraction(&dense, FRIT_ARRAY(arena, frit_contraction_axis, MOST_AXES + FRIT_ROLE_COUNT));
    frit_schedule_contraction(&p.dense, p.machine, options->threads, 0);
    p.worker_bytes = frit_largest_worker_bytes(whole->kernels);
    p.ranges = (size_t)options->threads * p.worker_bytes;
    size_t bytes = p.ranges + (size_t)p.blocks * sizeof(frit_range);
    *out = (frit_routine){.run = run_banded, FRIT_COPY(arena, banded, &p, 1), bytes};
    return !options->workspace_limit || bytes <= (size_t)options->workspace_limit;
}
