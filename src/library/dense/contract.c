/* Runs a scheduled contraction. From the outside in, a task loops over
 *
 *   blocks of terms       B's block is packed, and stays in the second-level cache
 *   boxes                 the terms that the box has are listed as runs
 *   chunks of rows        their offsets are listed
 *   batches               of the task's group, which share all those lists
 *   micro-tiles of rows   A's rows stay in the first-level cache
 *   panels of columns     one call of a micro-kernel
 *
 * In the last block of terms, an epilogue takes each chunk as soon as it is finished. */
#include "library/dense/task.h"

/* How far along its rows a B that is read in place is prefetched. */
enum { B_AHEAD_BYTES = 512 };

typedef frit_contraction_task task;

typedef struct job {
    const frit_contraction_plan *plan;
    const frit_contraction_call *call;
    frit_split_k c;
    const char *b; /* As the tasks read it. */
} job;

static inline void share_prefetching(task *t, frit_microtile *tile, const char *b, int64_t terms) {
    frit_prefetch_stream *stream = &t->ahead[t->ahead[FRIT_A].at >= t->ahead[FRIT_A].end];
    tile->ahead = tile->ahead_step = 0;
    if (stream->at >= stream->end)
        return;
    tile->ahead = (int64_t)(stream->at - (uintptr_t)b);
    tile->ahead_step = stream->step;
    stream->at += (uintptr_t)(stream->by_columns ? FRIT_ALIGNMENT : terms * stream->step);
}

/* A transposed A has a chunk's rows next to each other, and its terms far apart. */
static void prefetch_chunk(task *t, const char *first, int64_t step) {
    uintptr_t at = (uintptr_t)first, bytes = FRIT_CHUNK_ROWS * (uintptr_t)t->plan->kernels->element_bytes;
    t->ahead[FRIT_A] = (frit_prefetch_stream){at - at % FRIT_ALIGNMENT, at + bytes, step, true};
}

/* What the epilogue will touch for a micro-tile's rows, and for the columns of a panel that is so far into the block.
 */
static void prefetch_streams(const task *t, int rows, int64_t first, int columns) {
    const frit_stage *stage = t->plan->stages[FRIT_C];
    int shift = __builtin_ctzll((uint64_t)stage->element_bytes);
    for (const frit_stage_stream *stream = stage->streams; stream < stage->streams + stage->stream_count; stream++) {
        const char *array = t->call->call->arrays[stream->array];
        for (int r = 0; r < rows; r++) {
            const char *at =
                array + (((t->finishing_origin + t->finishing[r].in[FRIT_C]) >> shift) + first) * stream->element_bytes;
            for (const char *end = at + columns * stream->element_bytes; at < end; at += FRIT_ALIGNMENT)
                __builtin_prefetch(at, 0, 2);
        }
    }
}

/* `terms` is how many the tile has. */
static inline void multiply_tiles(task *t, frit_microtile *tile, const char *a, const char *b, char *c, int rows,
                                  int64_t terms) {
    while (rows > 0) {
        int count = frit_next_microtile_rows(t->widest, t->plan->microtile.rows, rows);
        for (const frit_panel *panel = t->panels; panel < t->panels_end; panel++) {
            const int64_t *offset = panel->offset.in;
            tile->columns = panel->column_offsets;
            if (t->finishing)
                prefetch_streams(t, count, panel->column_offsets - t->column_offsets, panel->columns);
            share_prefetching(t, tile, b + offset[FRIT_B], terms);
            panel->kernels[count - 1](tile, a + offset[FRIT_A], b + offset[FRIT_B], c + offset[FRIT_C], panel->columns);
        }
        tile->rows += count;
        t->finishing = t->finishing ? t->finishing + count : NULL;
        rows -= count;
    }
}

/* The two inner loops the other way round, so that each panel of B comes from memory once and serves all the rows.
 * Successive micro-tiles prefetch different cache lines of a later panel, in the order 0, 2, 1, 3. */
static void stream_b_in_place(const task *t, const frit_microtile *chunk, const char *a, const char *b, char *c,
                              int rows) {
    for (const frit_panel *panel = t->panels; panel < t->panels_end; panel++) {
        const int64_t *offset = panel->offset.in;
        frit_microtile tile = *chunk;
        tile.ahead_step = tile.terms.b_step;
        for (int done = 0, count = 0, turn = 0; done < rows; done += count, turn++) {
            count = frit_next_microtile_rows(t->widest, t->plan->microtile.rows, rows - done);
            tile.rows = chunk->rows + done;
            tile.ahead = tile.terms.runs->b + B_AHEAD_BYTES + (turn % 2 * 2 + turn / 2 % 2) * (int64_t)FRIT_ALIGNMENT;
            panel->kernels[count - 1](&tile, a, b + offset[FRIT_B], c + offset[FRIT_C], panel->columns);
        }
    }
}

/* Hands a chunk's finished rows to the epilogue, as few rectangles as can be. `sums` is NULL if they are in C. */
static void finish_rows(const task *t, const frit_offsets *offsets, int rows, int64_t batch, const char *sums) {
    const frit_contraction_plan *plan = t->plan;
    const frit_stage *stage = plan->stages[FRIT_C];
    int64_t row_bytes = frit_stage_row_bytes(stage);
    batch += t->columns.first * stage->element_bytes;
    for (int r = 0, count = 0; r < rows; r += count) {
        int64_t start = offsets[r].in[FRIT_C], whole = t->call->c_offset + batch + start;
        for (count = 1; r + count < rows && offsets[r + count].in[FRIT_C] == start + count * row_bytes;)
            count++;
        frit_stage_tile tile = {whole / row_bytes,
                                count,
                                whole % row_bytes / stage->element_bytes,
                                t->columns.count,
                                sums ? sums + r * plan->sums_pitch : t->c + batch + start,
                                sums ? plan->sums_pitch : row_bytes};
        stage->run(stage, t->call->call, &tile, t->memory + plan->layout.frame);
    }
}

/* If C's columns are not adjacent, or if only the epilogue wants the sums, they go to the workspace. */
static void multiply_aside(task *t, const frit_microtile *chunk, const char *a, const char *b, int64_t batch, int rows,
                           int64_t terms) {
    const frit_contraction_plan *plan = t->plan;
    char *sums = t->memory + plan->layout.sums;
    frit_offsets offsets[FRIT_CHUNK_ROWS + FRIT_MICROTILE_ROWS];
    for (int r = 0; r < rows + FRIT_MICROTILE_ROWS; r++)
        offsets[r] = (frit_offsets){{chunk->rows[r].in[FRIT_A], chunk->rows[r].in[FRIT_B], r * plan->sums_pitch}};
    multiply_tiles(t, &(frit_microtile){.terms = chunk->terms, offsets, .is_c_near = true}, a, b, sums, rows, terms);
    if (plan->scatters)
        plan->kernels->scatter(chunk, sums, plan->sums_pitch, t->c + batch, rows, (int)t->columns.count);
    else
        finish_rows(t, chunk->rows, rows, batch, sums);
}

static void multiply_chunk(task *t, const frit_microtile *chunk, frit_offsets *offsets, int rows, int64_t terms) {
    const frit_contraction_plan *plan = t->plan;
    for (int i = 0; i < t->batch_count; i++) {
        const int64_t *batch = t->batches[i].in;
        frit_microtile tile = *chunk;
        frit_offsets packed_rows[FRIT_CHUNK_ROWS + FRIT_MICROTILE_ROWS];
        bool copies_a = plan->packs_a || plan->stages[FRIT_A];
        const char *a = copies_a ? frit_pack_a(t, &tile, batch[FRIT_A], rows, packed_rows) : t->a + batch[FRIT_A];
        const char *b = plan->packs_b ? t->packed_b + i * t->packed_b_step : t->b + batch[FRIT_B];
        if (plan->packs_a && terms)
            prefetch_chunk(t, t->a + batch[FRIT_A] + offsets[rows].in[FRIT_A] + chunk->terms.runs->a,
                           chunk->terms.a_step);
        if (frit_flips_b(plan))
            plan->kernels->find_corrections(&tile.terms, a, copies_a ? packed_rows : offsets, rows);
        t->finishing = t->is_last_block && plan->stages[FRIT_C] && plan->stages[FRIT_C]->stream_count ? offsets : NULL;
        t->finishing_origin = t->call->c_offset + batch[FRIT_C] + t->columns.first * plan->kernels->element_bytes;
        if (plan->sums_pitch) {
            multiply_aside(t, &tile, a, b, batch[FRIT_C], rows, terms);
            continue;
        }
        if (plan->streams_b_in_place)
            stream_b_in_place(t, &tile, a, b, t->c + batch[FRIT_C], rows);
        else
            multiply_tiles(t, &tile, a, b, t->c + batch[FRIT_C], rows, terms);
        if (plan->stages[FRIT_C] && t->is_last_block)
            finish_rows(t, offsets, rows, batch[FRIT_C], NULL);
    }
}

static void multiply_box(task *t, int64_t index, frit_store_mode store) {
    const frit_contraction_plan *plan = t->plan;
    frit_box box;
    frit_find_box(plan->rows, index, &box);
    /* A box with few micro-tiles cannot be shared evenly, so the task that gets the extra ones changes from box to box.
     */
    int64_t tiles = frit_ceil_div(box.rows.size, plan->microtile.rows);
    frit_range share = frit_share(tiles, plan->row_shares,
                                  (t->row_share + (tiles < 4 * plan->row_shares ? index : 0)) % plan->row_shares);
    if (share.count == 0)
        return;
    int64_t packed_step =
        plan->kernels->element_bytes * (int64_t)(plan->form == FRIT_FORM_INNER ? 1 : plan->microtile.columns);
    frit_k_run *runs = (frit_k_run *)(t->memory + plan->layout.runs);
    frit_offsets rows[FRIT_CHUNK_ROWS + FRIT_MICROTILE_ROWS];
    frit_microtile chunk = {frit_list_terms(plan->terms, t->terms, &box, plan->packs_b ? packed_step : 0, runs), rows,
                            t->column_offsets, .store = store};
    int64_t terms = 0;
    for (const frit_k_run *run = chunk.terms.runs; run < chunk.terms.end; run++)
        terms += run->count;
    if (!terms && store != FRIT_STORE_SET && !(plan->stages[FRIT_C] && t->is_last_block))
        return;
    int64_t end = frit_min(box.rows.size, (share.first + share.count) * plan->microtile.rows);
    for (int64_t first = share.first * plan->microtile.rows; first < end; first += FRIT_CHUNK_ROWS) {
        int count = (int)frit_min(FRIT_CHUNK_ROWS, end - first);
        int listed = (int)frit_min(count + FRIT_MICROTILE_ROWS, box.rows.size - first);
        frit_list_offsets(box.rows, (frit_range){first, listed}, box.origin, rows);
        frit_repeat_last_row(rows, listed, count);
        multiply_chunk(t, &chunk, rows, count, terms);
    }
}

static void list_column_offsets(task *t) {
    const frit_contraction_plan *plan = t->plan;
    frit_offsets *offsets = (frit_offsets *)(t->memory + plan->layout.columns);
    bool inner = plan->form == FRIT_FORM_INNER;
    bool adjacent = !inner && !plan->scatters && frit_axes_adjacent(plan->columns, FRIT_B, frit_b_element_bytes(plan));
    adjacent |= plan->is_prepacked && !plan->scatters;
    frit_list_offsets(plan->columns, (frit_range){t->columns.first, adjacent ? 1 : t->columns.count},
                      (frit_offsets){{0}}, offsets);
    for (int64_t i = 0; inner && plan->packs_b && i < t->columns.count; i++)
        offsets[i].in[FRIT_B] = i * plan->panel_bytes;
    t->column_offsets = offsets;
}

/* Where a panel starts, if its columns are lanes and have no offsets. */
static frit_offsets offset_of_panel(const task *t, int64_t first) {
    const frit_contraction_plan *plan = t->plan;
    int64_t element = plan->kernels->element_bytes;
    int64_t in_place = (t->columns.first + first) * element;
    int64_t packed = first / plan->microtile.columns * plan->panel_bytes + first % plan->microtile.columns * element;
    return (frit_offsets){{plan->form == FRIT_FORM_LANEWISE ? in_place : 0, plan->packs_b ? packed : in_place,
                           plan->sums_pitch ? first * element : in_place}};
}

static void list_panels(task *t) {
    const frit_contraction_plan *plan = t->plan;
    bool inner = plan->form == FRIT_FORM_INNER;
    int lanes = inner ? 1 : plan->kernels->lanes;
    frit_panel *panel = (frit_panel *)(t->memory + plan->layout.panels);
    t->panels = panel;
    for (int64_t first = 0; first < t->columns.count; first += panel++->columns) {
        int columns = (int)frit_min(plan->microtile.columns, t->columns.count - first);
        /* A ragged vector that is read in place is left to the kernel that is one vector wide. */
        if ((plan->form == FRIT_FORM_LANEWISE || !plan->packs_b) && columns > lanes)
            columns &= -lanes;
        *panel = (frit_panel){plan->kernels->microkernels[plan->form][(columns - 1) / lanes], t->column_offsets + first,
                              inner ? (frit_offsets){{0}} : offset_of_panel(t, first), columns};
    }
    t->panels_end = panel;
}

static int64_t count_column_blocks(const frit_contraction_plan *plan) {
    return frit_ceil_div(plan->columns.size, plan->block_columns);
}

static int64_t count_groups(const frit_contraction_plan *plan) {
    return frit_ceil_div(plan->batch.size, plan->group_batches);
}

/* After its last block of terms, a thread most likely goes on to the next block of columns. Returns the columns, and
 * moves `block` on. */
static frit_range find_next_block(const task *t, int64_t *block, frit_range blocks) {
    const frit_contraction_plan *plan = t->plan;
    *block = t->is_last_block ? blocks.first : *block + 1;
    int64_t next = (t->columns.first / plan->block_columns + t->is_last_block) % count_column_blocks(plan);
    return frit_piece(plan->columns.size, plan->block_columns, next);
}

/* The next block is fetched at a pace that just gets through it. */
static void use_prepacked_b(task *t, int64_t batch, int64_t block, frit_range blocks) {
    const frit_contraction_plan *plan = t->plan;
    t->packed_b = t->b + frit_prepacked_offset(plan, batch, block, t->columns.first);
    t->packed_b_step = frit_prepacked_offset(plan, 1, 0, 0);
    frit_range next = find_next_block(t, &block, blocks);
    const char *ahead = t->b + frit_prepacked_offset(plan, batch, block, next.first);
    if (t->is_last_block && next.first == 0 && t->call->next_packed)
        ahead = t->call->next_packed;
    int64_t bytes = ahead == t->packed_b ? 0 : frit_ceil_div(next.count, plan->microtile.columns) * plan->panel_bytes;
    int64_t tiles = frit_max(plan->rows.size / (plan->row_shares * plan->microtile.rows), 1);
    int64_t step = frit_ceil_div(bytes, frit_max(tiles * (t->panels_end - t->panels) * t->terms.count, 1)) + 1;
    t->ahead[FRIT_B] = (frit_prefetch_stream){(uintptr_t)ahead, (uintptr_t)ahead + (uintptr_t)bytes,
                                              frit_min(step, FRIT_ALIGNMENT), false};
}

/* The index is a mixed-radix number. From its lowest digit: block of columns, share of rows, group, split of K. */
static void run_task(void *context, int64_t index, int worker) {
    const job *j = context;
    const frit_contraction_plan *plan = j->plan;
    task t;
    t.plan = plan;
    t.call = j->call;
    t.widest = plan->kernels->microkernels[plan->form][plan->microtile.width - 1];
    t.memory = (char *)j->call->workspace + worker * plan->layout.bytes;
    t.columns = frit_piece(plan->columns.size, plan->block_columns, frit_take_digit(&index, count_column_blocks(plan)));
    t.row_share = frit_take_digit(&index, plan->row_shares);
    frit_range batches = frit_piece(plan->batch.size, plan->group_batches, frit_take_digit(&index, count_groups(plan)));
    t.batch_count = (int)batches.count;
    t.a = j->call->operands[plan->swapped];
    t.b = j->b;
    t.c = frit_partial_sum(&j->c, index);
    t.ahead[FRIT_A] = t.ahead[FRIT_B] = (frit_prefetch_stream){0};
    frit_list_offsets(plan->batch, batches, plan->origin, t.batches);
    list_column_offsets(&t);
    list_panels(&t);

    frit_range blocks = frit_share(frit_ceil_div(plan->terms.size, plan->block_terms), plan->k_splits, index);
    for (int64_t block = 0; block < blocks.count; block++) {
        t.terms = frit_piece(plan->terms.size, plan->block_terms, blocks.first + block);
        t.is_last_block = block + 1 == blocks.count;
        if (plan->is_prepacked)
            use_prepacked_b(&t, batches.first, blocks.first + block, blocks);
        else if (plan->packs_b)
            frit_pack_b(&t);
        for (int64_t box = 0; box < plan->box_count; box++)
            multiply_box(&t, box, block > 0 && plan->store == FRIT_STORE_SET ? FRIT_STORE_ADD : plan->store);
    }
}

void frit_run_contraction(const frit_contraction_plan *plan, const frit_contraction_call *call) {
    if (plan->prepacked && call->call && call->call->packed)
        plan = plan->prepacked;
    char *c = plan->sums_pitch && !plan->scatters ? NULL : (char *)call->c + call->c_offset;
    frit_split_k split = {plan->kernels, c, (char *)call->workspace + plan->workers * plan->layout.bytes, plan->c_bytes,
                          plan->k_splits};
    job j = {plan, call, split, call->operands[!plan->swapped]};
    frit_threads *pool = frit_threads_narrow(call->threads, plan->workers);
    if (plan->shares_packing) {
        char *packed = (char *)call->workspace + frit_shared_packing_offset(plan);
        frit_prepack(plan, j.b, packed, pool);
        j.b = packed;
    } else if (plan->is_prepacked) {
        FRIT_ASSERT(call->call);
        j.b = call->call->packed;
    }
    frit_parallel_for(pool, plan->k_splits * count_groups(plan) * plan->row_shares * count_column_blocks(plan),
                      run_task, &j);
    frit_add_partial_sums(&split, pool);
}

void frit_contract(const frit_contraction_plan *plan, const void *a, const void *b, void *c, void *workspace,
                   frit_threads *threads) {
    frit_run_contraction(plan, &(frit_contraction_call){{a, b}, c, 0, workspace, .threads = threads});
}
