/* Makes a routine of a contraction: it takes on the stages that it can, and offers to pack B ahead of time. */
#include "library/dense/contraction.h"

enum {
    MOST_GRAIN = 256,              /* Of a stage, in columns. A coarser one would spoil the blocks. */
    FEWEST_PREPACKED_BYTES = 4096, /* Less is packed as quickly as it is looked up. */
    MOST_PREPACKED_ROWS = 16384,   /* With more, packing B is lost in the rest. */
    FEWEST_PACKING_SHARES = 4,     /* Of the rows. So many repay a job that packs B for all of them, */
    MOST_SHARE_ROWS = 384,         /* unless each is so long that its own packing is lost in the rest. */
};

bool frit_can_run_epilogue(const frit_contraction_plan *plan, const frit_stage *stage) {
    int64_t columns = plan->columns.size;
    bool lines_up = stage->columns == columns || (stage->columns % columns == 0 && columns % stage->grain == 0);
    return lines_up && stage->grain <= MOST_GRAIN && plan->form != FRIT_FORM_INNER && !plan->scatters &&
           plan->k_splits == 1;
}

/* Whether one axis runs along the stage's rows, and the other from row to row. */
static bool is_matrix(const frit_stage *stage, frit_contraction_axes along, frit_contraction_axes across, int array,
                      int64_t along_bytes, int64_t across_rows) {
    return along.count == 1 && along.at->stride[array] == along_bytes &&
           along.size * along_bytes == frit_stage_row_bytes(stage) &&
           (!across_rows ||
            (across.count == 1 && across.at->stride[array] == across_rows * frit_stage_row_bytes(stage)));
}

static bool can_run_prologue(const frit_contraction_plan *plan, const frit_stage *stage, int array) {
    int64_t element = plan->kernels->element_bytes;
    if (plan->form != FRIT_FORM_OUTER || plan->box_count > 1 || plan->terms.at->window ||
        (stage->grain > MOST_GRAIN && stage->columns * stage->element_bytes > plan->block_terms * element))
        return false;
    if (array == FRIT_A)
        return is_matrix(stage, plan->terms, plan->rows, FRIT_A, element, 0);
    return is_matrix(stage, plan->columns, plan->terms, FRIT_B, stage->element_bytes, element / stage->element_bytes) ||
           (!plan->b_member_step && is_matrix(stage, plan->terms, plan->columns, FRIT_B, element, 1));
}

void frit_take_stages(frit_contraction_plan *plan, frit_stages *stages, int first) {
    if (!stages)
        return;
    for (int array = 0; array < FRIT_ARRAYS; array++) {
        int own = array == FRIT_C ? FRIT_C : array ^ first ^ plan->swapped;
        const frit_stage *stage = stages->at[own];
        if (!stage || !(array == FRIT_C ? frit_can_run_epilogue(plan, stage) : can_run_prologue(plan, stage, array)))
            continue;
        plan->stages[array] = stage;
        plan->cycles += stage->cycles;
        stages->at[own] = NULL;
    }
    if (plan->stages[FRIT_B]) {
        plan->packs_b = true;
        plan->streams_b_in_place = false;
    }
    if (plan->stages[FRIT_C]) {
        plan->keeps_sums_aside =
            !stages->is_stored[FRIT_C] && plan->block_terms == plan->terms.size && !plan->streams_b_in_place;
        stages->is_stored[FRIT_C] = !plan->keeps_sums_aside;
    }
}

static void pack_ahead(const frit_packer *self, const void *operand, void *packed, void *scratch,
                       frit_threads *threads) {
    (void)scratch;
    frit_prepack(self->state, operand, packed, threads);
}

/* All that the packed bytes depend on, besides B's elements. */
static frit_ints describe_layout(frit_arena *arena, const frit_contraction_plan *plan) {
    FRIT_VECTOR(int64_t) numbers = {0};
    const int64_t facts[] = {(intptr_t)plan->kernels, plan->origin.in[FRIT_B], plan->block_terms,
                             plan->microtile.columns, plan->b_member_step};
    for (size_t i = 0; i < FRIT_COUNT(facts); i++)
        FRIT_PUSH(arena, numbers, facts[i]);
    const frit_contraction_axes groups[] = {plan->batch, plan->columns, plan->terms};
    for (const frit_contraction_axes *axes = groups; axes < groups + FRIT_COUNT(groups); axes++) {
        FRIT_PUSH(arena, numbers, axes->count);
        for (const frit_contraction_axis *axis = axes->at; axis < axes->at + axes->count; axis++) {
            FRIT_PUSH(arena, numbers, axis->size);
            FRIT_PUSH(arena, numbers, axis->stride[FRIT_B]);
        }
    }
    return (frit_ints){numbers.at, numbers.count};
}

static bool gains_from_prepacking(const frit_contraction_plan *plan) {
    /* A batch that B lacks would be packed again for each of its values. */
    for (int i = 0; i < plan->batch.count; i++)
        if (plan->batch.at[i].size > 1 && !plan->batch.at[i].stride[FRIT_B])
            return false;
    return plan->form == FRIT_FORM_OUTER && plan->packs_b && !plan->stages[FRIT_A] && !plan->stages[FRIT_B] &&
           plan->rows.size <= MOST_PREPACKED_ROWS && 2 * plan->columns.size >= plan->microtile.columns &&
           frit_prepacked_bytes(plan) >= FEWEST_PREPACKED_BYTES;
}

void frit_share_packing(frit_contraction_plan *plan, const frit_machine *machine, int threads, int64_t limit) {
    if (plan->row_shares < FEWEST_PACKING_SHARES || plan->rows.size / plan->row_shares > MOST_SHARE_ROWS ||
        !gains_from_prepacking(plan) || frit_prepacked_bytes(plan) > plan->workers * machine->caches.l2)
        return;
    frit_contraction_plan shared = *plan;
    shared.is_prepacked = shared.shares_packing = true;
    frit_schedule_contraction(&shared, machine, threads, 0);
    if (limit <= 0 || frit_contraction_workspace_bytes(&shared) <= (size_t)limit)
        *plan = shared;
}

frit_packer *frit_offer_packer(frit_arena *arena, frit_contraction_plan *plan, const frit_machine *machine, int threads,
                               int first) {
    if (!gains_from_prepacking(plan))
        return NULL;
    frit_contraction_plan *prepacked = FRIT_COPY(arena, frit_contraction_plan, plan, 1);
    prepacked->is_prepacked = true;
    prepacked->shares_packing = false;
    frit_schedule_contraction(prepacked, machine, threads, 0);
    plan->prepacked = prepacked;
    frit_packer packer = {!(first ^ plan->swapped), frit_prepacked_bytes(plan), describe_layout(arena, plan),
                          pack_ahead, .state = prepacked};
    return FRIT_COPY(arena, frit_packer, &packer, 1);
}

typedef struct whole {
    frit_contraction_plan plan;
    int first;
} whole;

static frit_status run_whole(const void *state, const frit_call *call) {
    const whole *w = state;
    frit_run_contraction(&w->plan, &(frit_contraction_call){{call->operands[w->first], call->operands[!w->first]},
                                                            call->results[0],
                                                            0,
                                                            call->workspace,
                                                            call->threads,
                                                            .call = call});
    return NULL;
}

frit_routine frit_contraction_routine(frit_arena *arena, const frit_library_options *options,
                                      const frit_contraction_plan *plan, frit_stages *stages, int first) {
    whole *w = FRIT_NEW(arena, whole);
    *w = (whole){*plan, first};
    frit_take_stages(&w->plan, stages, first);
    frit_schedule_contraction(&w->plan, frit_library_machine(options), options->threads, options->workspace_limit);
    frit_share_packing(&w->plan, frit_library_machine(options), options->threads, options->workspace_limit);
    const frit_packer *packer =
        options->keeps_packings
            ? frit_offer_packer(arena, &w->plan, frit_library_machine(options), options->threads, first)
            : NULL;
    return (frit_routine){.run = run_whole, w, frit_contraction_workspace_bytes(&w->plan), .packer = packer};
}
