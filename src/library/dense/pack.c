/* Packs a contraction's operands: block by block as a task needs them, from memory or from a prologue; or all of B
 * ahead of time. A prepacked B is [batch][block of terms][panel], whatever the schedule. */
#include "library/dense/task.h"

enum { MOST_LANES = 16 };

static void pack_panels(const frit_contraction_plan *plan, const frit_packing *packing, const char *source, char *to) {
    (plan->b_member_step ? plan->kernels->pack_words : plan->kernels->pack)(packing, source, to);
}

static void flip_panels(const frit_contraction_plan *plan, char *panels, int64_t columns) {
    if (frit_flips_b(plan))
        plan->kernels->flip(panels, frit_ceil_div(columns, plan->microtile.columns) * plan->panel_bytes);
}

/* Has a prologue compute some rows into a buffer, from the element at `offset` on, and perhaps a little to either side.
 * Returns where that element is. */
static const char *produce(const frit_contraction_task *t, int array, int64_t offset, int64_t rows, int64_t row_bytes,
                           char *buffer) {
    const frit_stage *stage = t->plan->stages[array];
    int64_t first = offset / stage->element_bytes, column = first % stage->columns;
    int64_t start = column - column % stage->grain;
    int64_t end = frit_min(stage->columns, frit_round_up(column + row_bytes / stage->element_bytes, stage->grain));
    frit_stage_tile tile = {first / stage->columns, rows, start, end - start, buffer, t->plan->produced_pitch[array]};
    stage->run(stage, t->call->call, &tile, t->memory + t->plan->layout.frame);
    return buffer + (column - start) * stage->element_bytes;
}

/* For a B whose columns are adjacent: a few terms at a time, of all the columns. */
static void produce_terms(const frit_contraction_task *t, int64_t origin, char *panels) {
    const frit_contraction_plan *plan = t->plan;
    int64_t members = plan->kernels->element_bytes / plan->stages[FRIT_B]->element_bytes;
    int64_t pitch = plan->produced_pitch[FRIT_B], most = FRIT_PRODUCED_ROWS / members;
    for (int64_t done = 0; done < t->terms.count; done += most) {
        frit_k_run run = {.count = frit_min(most, t->terms.count - done)};
        const char *from = produce(t, FRIT_B, origin + done * plan->terms.at->stride[FRIT_B], run.count * members,
                                   t->columns.count * frit_b_element_bytes(plan), t->memory + plan->layout.produced);
        frit_packing packing = {{&run, &run + 1, members * pitch, 0},
                                &(frit_offsets){{0}},
                                FRIT_B,
                                (int)t->columns.count,
                                plan->microtile.columns,
                                true,
                                plan->panel_bytes,
                                pitch};
        pack_panels(plan, &packing, from, panels + done * plan->microtile.columns * plan->kernels->element_bytes);
    }
}

/* For a B whose terms are adjacent: a vector of columns at a time, with all the terms. */
static void produce_columns(const frit_contraction_task *t, int64_t origin, char *panels) {
    const frit_contraction_plan *plan = t->plan;
    int64_t element = plan->kernels->element_bytes, width = plan->microtile.columns;
    frit_offsets lanes[MOST_LANES];
    for (int i = 0; i < plan->kernels->lanes; i++)
        lanes[i].in[FRIT_B] = i * plan->produced_pitch[FRIT_B];
    frit_k_run run = {.count = t->terms.count};
    for (int64_t done = 0; done < t->columns.count; done += plan->kernels->lanes) {
        int count = (int)frit_min(plan->kernels->lanes, t->columns.count - done);
        const char *from = produce(t, FRIT_B, origin + done * plan->columns.at->stride[FRIT_B], count,
                                   t->terms.count * element, t->memory + plan->layout.produced);
        frit_packing packing = {{&run, &run + 1, element, 0}, lanes, FRIT_B, count, .width = (int)width};
        pack_panels(plan, &packing, from, panels + done / width * plan->panel_bytes + done % width * element);
    }
}

static void produce_b(const frit_contraction_task *t, int64_t batch, char *panels) {
    const frit_contraction_plan *plan = t->plan;
    int64_t origin =
        batch + t->terms.first * plan->terms.at->stride[FRIT_B] + t->columns.first * plan->columns.at->stride[FRIT_B];
    (frit_produces_terms(plan) ? produce_terms : produce_columns)(t, origin, panels);
}

void frit_pack_b(frit_contraction_task *t) {
    const frit_contraction_plan *plan = t->plan;
    frit_k_run *runs = (frit_k_run *)(t->memory + plan->layout.runs);
    frit_packing packing = {.array = FRIT_B, .panel_bytes = plan->panel_bytes, .member_step = plan->b_member_step};
    if (plan->form == FRIT_FORM_INNER) {
        /* The terms are the lanes here, and all columns make one panel. */
        frit_offsets *terms = (frit_offsets *)(t->memory + plan->layout.terms);
        frit_list_offsets(plan->terms, t->terms, (frit_offsets){{0}}, terms);
        packing.terms = frit_list_source(plan->columns, t->columns, FRIT_B, runs);
        packing.lanes = terms;
        packing.lane_count = (int)t->terms.count;
        packing.width = (int)(plan->panel_bytes / plan->kernels->element_bytes);
    } else {
        packing.terms = frit_list_source(plan->terms, t->terms, FRIT_B, runs);
        packing.lanes = t->column_offsets;
        packing.lane_count = (int)t->columns.count;
        packing.width = plan->microtile.columns;
        packing.adjacent = frit_axes_adjacent(plan->columns, FRIT_B, frit_b_element_bytes(plan));
    }
    t->packed_b = t->memory + plan->layout.packed_b;
    t->packed_b_step = plan->packed_b_bytes;
    for (int i = 0; i < t->batch_count; i++) {
        char *panels = t->memory + plan->layout.packed_b + i * plan->packed_b_bytes;
        if (plan->stages[FRIT_B])
            produce_b(t, t->batches[i].in[FRIT_B], panels);
        else
            pack_panels(plan, &packing, t->b + t->batches[i].in[FRIT_B], panels);
        flip_panels(plan, panels, t->columns.count);
    }
}

/* The terms are one run, and a prologue lays them out as they are wanted. */
static const char *produce_a(const frit_contraction_task *t, frit_microtile *tile, int64_t batch, int rows,
                             frit_offsets *packed_rows) {
    const frit_contraction_plan *plan = t->plan;
    int64_t pitch = plan->produced_pitch[FRIT_A], row_bytes = frit_stage_row_bytes(plan->stages[FRIT_A]);
    const frit_k_run *run = tile->terms.runs;
    char *copy = t->memory + plan->layout.packed_a;
    const char *first = copy;
    for (int r = 0, count = 0; r < rows; r += count) {
        int64_t start = tile->rows[r].in[FRIT_A];
        for (count = 1; r + count < rows && tile->rows[r + count].in[FRIT_A] == start + count * row_bytes;)
            count++;
        first = produce(t, FRIT_A, batch + start + run->a, count, run->count * plan->kernels->element_bytes,
                        copy + r * pitch) -
                r * pitch;
    }
    for (int r = 0; r < rows; r++)
        packed_rows[r] = (frit_offsets){{r * pitch - run->a, 0, tile->rows[r].in[FRIT_C]}};
    frit_repeat_last_row(packed_rows, rows, rows);
    tile->rows = packed_rows;
    return first;
}

/* A transposed A stays so, as one panel: the chunk's rows side by side, for one term after another. */
const char *frit_pack_a(const frit_contraction_task *t, frit_microtile *tile, int64_t batch, int rows,
                        frit_offsets *packed_rows) {
    const frit_contraction_plan *plan = t->plan;
    if (plan->stages[FRIT_A])
        return produce_a(t, tile, batch, rows, packed_rows);
    int64_t element = plan->kernels->element_bytes, term_bytes = FRIT_CHUNK_ROWS * element, count = 0;
    frit_k_run *runs = (frit_k_run *)(t->memory + plan->layout.packed_runs), *end = runs;
    for (const frit_k_run *run = tile->terms.runs; run < tile->terms.end; count += run++->count) {
        if (end > runs && run->b == end[-1].b + end[-1].count * tile->terms.b_step)
            end[-1].count += run->count;
        else
            *end++ = (frit_k_run){count * term_bytes, run->b, run->count};
    }
    frit_packing packing = {tile->terms, tile->rows, FRIT_A, rows, FRIT_CHUNK_ROWS, .adjacent = true};
    for (int r = 0; r < rows; r++) {
        packing.adjacent &= tile->rows[r].in[FRIT_A] == tile->rows->in[FRIT_A] + r * element;
        packed_rows[r] = tile->rows[r];
        packed_rows[r].in[FRIT_A] = r * element;
    }
    frit_repeat_last_row(packed_rows, rows, rows);
    char *copy = t->memory + plan->layout.packed_a;
    plan->kernels->pack(&packing, t->a + batch, copy);

    tile->terms = (frit_k_runs){runs, end, term_bytes, tile->terms.b_step};
    tile->rows = packed_rows;
    return copy;
}

int64_t frit_prepacked_offset(const frit_contraction_plan *plan, int64_t batch, int64_t block, int64_t column) {
    int64_t blocks = frit_ceil_div(plan->terms.size, plan->block_terms);
    int64_t panels = frit_ceil_div(plan->columns.size, plan->microtile.columns);
    return ((batch * blocks + block) * panels + column / plan->microtile.columns) * plan->panel_bytes;
}

int64_t frit_prepacked_bytes(const frit_contraction_plan *plan) {
    return frit_prepacked_offset(plan, plan->batch.size, 0, 0);
}

typedef struct prepacking {
    const frit_contraction_plan *plan;
    const char *b;
    char *packed;
    int64_t task_columns;
} prepacking;

/* Each task packs some panels of one block, and lists its runs a few at a time. */
enum { PREPACKED_PANELS = 4, PREPACKED_TERMS = 128 };

static void prepack_panels(void *context, int64_t index, int worker) {
    (void)worker;
    const prepacking *p = context;
    const frit_contraction_plan *plan = p->plan;
    frit_range columns = frit_piece(plan->columns.size, p->task_columns,
                                    frit_take_digit(&index, frit_ceil_div(plan->columns.size, p->task_columns)));
    int64_t block = frit_take_digit(&index, frit_ceil_div(plan->terms.size, plan->block_terms));
    frit_offsets batch, lanes[PREPACKED_PANELS * FRIT_MICROTILE_VECTORS * MOST_LANES];
    frit_list_offsets(plan->batch, (frit_range){index, 1}, plan->origin, &batch);
    frit_list_offsets(plan->columns, columns, (frit_offsets){{0}}, lanes);
    frit_packing packing = {.lanes = lanes,
                            FRIT_B,
                            (int)columns.count,
                            plan->microtile.columns,
                            frit_axes_adjacent(plan->columns, FRIT_B, frit_b_element_bytes(plan)),
                            plan->panel_bytes,
                            plan->b_member_step};
    char *panels = p->packed + frit_prepacked_offset(plan, index, block, columns.first);
    frit_range terms = frit_piece(plan->terms.size, plan->block_terms, block);
    for (int64_t done = 0; done < terms.count; done += PREPACKED_TERMS) {
        frit_k_run runs[PREPACKED_TERMS];
        frit_range some = {terms.first + done, frit_min(PREPACKED_TERMS, terms.count - done)};
        packing.terms = frit_list_source(plan->terms, some, FRIT_B, runs);
        pack_panels(plan, &packing, p->b + batch.in[FRIT_B],
                    panels + done * plan->microtile.columns * plan->kernels->element_bytes);
    }
    flip_panels(plan, panels, columns.count);
}

void frit_prepack(const frit_contraction_plan *plan, const void *b, void *packed, frit_threads *threads) {
    int64_t blocks = plan->batch.size * frit_ceil_div(plan->terms.size, plan->block_terms);
    int64_t share = blocks * frit_ceil_div(plan->columns.size, plan->microtile.columns) / frit_threads_at_once(threads);
    int64_t columns = frit_max(frit_min(share / 2, PREPACKED_PANELS), 1) * plan->microtile.columns;
    frit_parallel_for(threads, blocks * frit_ceil_div(plan->columns.size, columns), prepack_panels,
                      &(prepacking){plan, b, packed, columns});
}
