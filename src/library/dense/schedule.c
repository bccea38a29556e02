/* Cuts a planned contraction into tasks, and lays out its workspace. Only a limit changes the order of a sum. */
#include "library/dense/contraction.h"

#include <math.h>
#include <stdlib.h>

enum {
    BLOCK_COLUMNS = 2048,       /* Keeps the columns' offsets, and a few rows of C, in the cache. */
    CHUNK_COLUMNS = 256,        /* The same for the sums of a whole chunk, which are scattered or go to an epilogue. */
    PREPACKED_SHARE = 4,        /* A prepacked block is this much smaller, to leave room for the next one and for A. */
    PREPACKED_SHARE_ROWS = 96,  /* With this many rows in a task, there is time to fetch the next block. */
    NATURAL_PITCH_BYTES = 4096, /* A stage takes rows in one call if they lie as far apart as in its whole array. */
    GROUP_BYTES = 32 << 10,     /* Of the blocks of B that a group of batches goes through for each chunk of rows. */
    SPARE_SHARE_ROWS = 768,     /* With this many rows in a task, packing B once more costs about a hundredth. */
    TABLE_BYTES = 512 << 10,    /* Bounds all of a worker's memory but the packed B. */
};

/* Cycles for each term, as in plan.c: to bring a vector of B and an element of A to a task. */
static const double B_FETCH = 4;
static const double A_FETCH = 0.3;

int frit_useful_workers(const frit_machine *machine, double cycles, int threads) {
    return (int)fmax(1, fmin(threads, frit_tasks_worth(machine, cycles)));
}

/* How long the workers take if the rows and columns are cut in this way, for each of `others` splits and groups. */
static double makespan(const frit_contraction_plan *plan, int64_t others, int64_t block_columns, int64_t row_shares) {
    int64_t blocks = frit_ceil_div(plan->columns.size, block_columns);
    int64_t tiles = frit_ceil_div(frit_ceil_div(plan->rows.size, plan->microtile.rows), row_shares);
    double rows = (double)frit_min(plan->rows.size, tiles * plan->microtile.rows);
    double vectors = (double)block_columns / plan->kernels->lanes;
    double task = rows * vectors / 2 + vectors * B_FETCH + rows * A_FETCH;
    return task * (double)frit_ceil_div(others * blocks * row_shares, plan->workers);
}

/* Each block of columns reads all of A again, and each share of rows packs B again. So this tries the few cuts that
 * give each worker about one task, and takes the quickest. Then, while the shares stay long, it doubles them to balance
 * load. */
static void cut_rows_and_columns(frit_contraction_plan *plan, int64_t most_columns, int64_t block_bytes) {
    int64_t grain = frit_column_grain(plan);
    int64_t others = plan->k_splits * frit_ceil_div(plan->batch.size, plan->group_batches);
    int64_t panels = frit_ceil_div(plan->columns.size, grain);
    int64_t fewest_blocks = frit_ceil_div(panels, frit_max(most_columns / grain, 1));
    double shortest = INFINITY;
    for (int64_t blocks = fewest_blocks; blocks <= frit_min(panels, fewest_blocks + plan->workers - 1); blocks++) {
        int64_t columns = frit_ceil_div(panels, blocks) * grain;
        int64_t tasks = others * frit_ceil_div(plan->columns.size, columns);
        const int64_t shares[] = {frit_max(1, plan->workers / tasks), frit_ceil_div(plan->workers, tasks),
                                  plan->workers};
        for (size_t i = 0; i < FRIT_COUNT(shares); i++) {
            double time = makespan(plan, others, columns, shares[i]);
            if (time < shortest) {
                shortest = time;
                plan->block_columns = columns;
                plan->row_shares = shares[i];
            }
        }
    }
    int64_t tasks = others * frit_ceil_div(plan->columns.size, plan->block_columns);
    int64_t a_bytes = plan->rows.size * plan->terms.size * plan->kernels->element_bytes;
    for (;; plan->row_shares *= 2) {
        bool is_uneven = plan->workers > 1 && tasks * plan->row_shares < (int64_t)FRIT_TASKS_PER_WORKER * plan->workers;
        bool rereads_a =
            plan->is_prepacked && plan->block_columns < plan->columns.size && a_bytes > plan->row_shares * block_bytes;
        int64_t fewest_rows = plan->is_prepacked ? PREPACKED_SHARE_ROWS : SPARE_SHARE_ROWS;
        if (!(is_uneven || rereads_a) || plan->rows.size < 2 * plan->row_shares * fewest_rows)
            return;
    }
}

/* An odd count of lines puts the rows in different sets of the cache. */
static int64_t spread_pitch(int64_t bytes) {
    return (frit_ceil_div(bytes, FRIT_ALIGNMENT) | 1) * FRIT_ALIGNMENT;
}

/* For rows of so many bytes, which a stage may round outward to its grain. */
static int64_t stage_pitch(const frit_stage *stage, int64_t bytes, int64_t grains) {
    int64_t whole = frit_stage_row_bytes(stage);
    bytes = frit_min(whole, bytes + grains * stage->grain * stage->element_bytes);
    return whole == bytes && whole < NATURAL_PITCH_BYTES ? whole : spread_pitch(bytes);
}

static void choose_pitches(frit_contraction_plan *plan) {
    int64_t element = plan->kernels->element_bytes, term_bytes = plan->block_terms * element;
    plan->sums_pitch = plan->scatters ? plan->block_columns * element : 0;
    if (plan->stages[FRIT_C] && plan->keeps_sums_aside)
        plan->sums_pitch = stage_pitch(plan->stages[FRIT_C], plan->block_columns * element, 0);
    if (plan->stages[FRIT_A])
        plan->produced_pitch[FRIT_A] = stage_pitch(plan->stages[FRIT_A], term_bytes, 2);
    if (plan->stages[FRIT_B])
        plan->produced_pitch[FRIT_B] =
            stage_pitch(plan->stages[FRIT_B],
                        frit_produces_terms(plan) ? plan->block_columns * frit_b_element_bytes(plan) : term_bytes, 2);
}

static int64_t reserve(frit_worker_layout *layout, int64_t count, int64_t size) {
    int64_t start = layout->bytes;
    layout->bytes += frit_round_up(count * size, FRIT_ALIGNMENT);
    return start;
}

static void lay_out_worker(frit_contraction_plan *plan) {
    frit_worker_layout *layout = &plan->layout;
    bool inner = plan->form == FRIT_FORM_INNER;
    int64_t runs = plan->block_terms / frit_minor_axis(plan->terms)->size + 2;
    int64_t inner_runs = inner && plan->packs_b ? plan->block_columns : 0;
    *layout = (frit_worker_layout){0};
    layout->runs = reserve(layout, frit_max(runs, inner_runs), sizeof(frit_k_run));
    layout->packed_runs = reserve(layout, plan->packs_a ? runs : 0, sizeof(frit_k_run));
    layout->columns = reserve(layout, plan->block_columns, sizeof(frit_offsets));
    layout->panels = reserve(layout, plan->block_columns / plan->microtile.columns + 1, sizeof(frit_panel));
    layout->terms = reserve(layout, inner_runs ? plan->block_terms : 0, sizeof(frit_offsets));
    layout->sums = reserve(layout, FRIT_CHUNK_ROWS, plan->sums_pitch);
    int64_t packed_row_bytes = plan->packs_a ? plan->block_terms * plan->kernels->element_bytes : 0;
    layout->packed_a = reserve(layout, FRIT_CHUNK_ROWS, frit_max(packed_row_bytes, plan->produced_pitch[FRIT_A]));
    layout->produced = reserve(layout, FRIT_PRODUCED_ROWS, plan->produced_pitch[FRIT_B]);
    int64_t frame_bytes = 0;
    for (int array = 0; array < FRIT_ARRAYS; array++)
        frame_bytes = frit_max(frame_bytes, plan->stages[array] ? plan->stages[array]->frame_bytes : 0);
    layout->frame = reserve(layout, 1, frame_bytes);
    layout->packed_b =
        reserve(layout, plan->packs_b && !plan->is_prepacked ? plan->group_batches : 0, plan->packed_b_bytes);
    FRIT_ASSERT(frame_bytes || (size_t)layout->bytes <= frit_largest_worker_bytes(plan->kernels));
}

static void schedule(frit_contraction_plan *plan, const frit_machine *machine, int threads, int64_t block_bytes) {
    const frit_dense_kernels *kernels = plan->kernels;
    plan->workers = frit_useful_workers(machine, plan->cycles, threads);
    /* In the inner form each column is a panel. In the others one spare term sets the panels apart in the cache. */
    int64_t panel_terms =
        plan->form == FRIT_FORM_INNER ? frit_round_up(plan->block_terms, kernels->lanes) : plan->block_terms + 1;
    int64_t column_bytes = panel_terms * kernels->element_bytes;
    bool has_chunks = plan->scatters || plan->stages[FRIT_C];
    int64_t most_bytes = plan->is_prepacked ? block_bytes / PREPACKED_SHARE : block_bytes;
    int64_t most_columns =
        frit_min(has_chunks ? CHUNK_COLUMNS : BLOCK_COLUMNS, most_bytes / (plan->block_terms * kernels->element_bytes));
    most_columns = frit_max(most_columns, plan->microtile.columns);

    int64_t columns = frit_min(most_columns, frit_round_up(plan->columns.size, plan->microtile.columns));
    int64_t group = frit_min(FRIT_GROUP_BATCHES,
                             frit_max(1, frit_min(GROUP_BYTES, block_bytes) / frit_max(columns * column_bytes, 1)));
    int64_t groups = frit_round_up(frit_ceil_div(plan->batch.size, group), plan->workers);
    plan->group_batches = frit_ceil_div(plan->batch.size, groups);

    cut_rows_and_columns(plan, most_columns, block_bytes);
    plan->panel_bytes = column_bytes * (plan->form == FRIT_FORM_INNER ? 1 : plan->microtile.columns);
    plan->packed_b_bytes = plan->block_columns * column_bytes;
    choose_pitches(plan);
    lay_out_worker(plan);
}

/* Over the limit, it halves the splits of K while their partial sums take over half of that, and otherwise B's block.
 */
void frit_schedule_contraction(frit_contraction_plan *plan, const frit_machine *machine, int threads, int64_t limit) {
    int64_t block_bytes = frit_min(plan->kernels->block_bytes, machine->caches.l2 / 2);
    schedule(plan, machine, threads, block_bytes);
    while (limit > 0 && frit_contraction_workspace_bytes(plan) > (size_t)limit &&
           (plan->k_splits > 1 || block_bytes > 0)) {
        if (block_bytes == 0 || 2 * frit_partial_sums_bytes(plan->k_splits, plan->c_bytes) > limit)
            plan->k_splits /= 2;
        else
            block_bytes /= 2;
        schedule(plan, machine, threads, block_bytes);
    }
}

int64_t frit_shared_packing_offset(const frit_contraction_plan *plan) {
    return plan->workers * plan->layout.bytes + frit_partial_sums_bytes(plan->k_splits, plan->c_bytes);
}

size_t frit_contraction_workspace_bytes(const frit_contraction_plan *plan) {
    int64_t packed = plan->shares_packing ? frit_round_up(frit_prepacked_bytes(plan), FRIT_ALIGNMENT) : 0;
    size_t own = (size_t)(frit_shared_packing_offset(plan) + packed);
    size_t other = plan->prepacked ? frit_contraction_workspace_bytes(plan->prepacked) : 0;
    return own > other ? own : other;
}

size_t frit_largest_worker_bytes(const frit_dense_kernels *kernels) {
    return (size_t)kernels->block_bytes + BLOCK_COLUMNS * (size_t)FRIT_ALIGNMENT + TABLE_BYTES;
}
