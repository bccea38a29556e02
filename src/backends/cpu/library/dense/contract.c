/* Runs a scheduled contraction. From the outside in, a task loops over
 *
 *   blocks of terms    B's block is packed, and stays in the second-level cache
 *   boxes              the terms that the box has are listed as runs
 *   chunks of rows     their places are listed
 *   batches            of the task's group, which share all those lists
 *   tiles of rows      A's rows stay in the first-level cache
 *   panels of columns  one call of a kernel
 */
#include "backends/cpu/library/dense/walk.h"

#include <stdalign.h>

/* Of C, for one task that adds up the parts. */
enum { ADDED_BYTES = 16 << 10 };

typedef struct job {
    const frit_contraction_plan *plan;
    const char *a, *b;
    char *c, *workspace;
    char *copies; /* Of C, for the parts after the first. */
    int64_t copy_bytes;
} job;

typedef struct task {
    const frit_contraction_plan *plan;
    const char *a, *b;
    char *c, *memory;
    frit_range columns, terms;
    int64_t row_share;
    int batch_count;
    frit_place batches[FRIT_GROUP_BATCHES];
    const frit_place *column_places; /* As the kernels take them. */
} task;

static void pack_b(task *t) {
    const frit_contraction_plan *plan = t->plan;
    frit_run *runs = (frit_run *)(t->memory + plan->layout.runs);
    frit_packing packing = {.array = FRIT_B, .panel_bytes = plan->panel_bytes};
    if (plan->form == FRIT_FORM_INNER) {
        /* The terms are the lanes here, and all columns make one panel. */
        frit_place *terms = (frit_place *)(t->memory + plan->layout.terms);
        frit_list_places(plan->sums, t->terms, (frit_place){{0}}, terms);
        packing.terms = frit_list_source(plan->columns, t->columns, FRIT_B, runs);
        packing.lanes = terms;
        packing.lane_count = (int)t->terms.count;
        packing.width = (int)(plan->panel_bytes / plan->kernels->element_bytes);
    } else {
        packing.terms = frit_list_source(plan->sums, t->terms, FRIT_B, runs);
        packing.lanes = t->column_places;
        packing.lane_count = (int)t->columns.count;
        packing.width = plan->tile_columns;
        packing.adjacent = frit_axes_adjacent(plan->columns, FRIT_B, plan->kernels->element_bytes);
    }
    for (int i = 0; i < t->batch_count; i++)
        plan->kernels->pack(&packing, t->b + t->batches[i].in[FRIT_B],
                            t->memory + plan->layout.packed_b + i * plan->packed_b_bytes);
}

/* Packs a chunk of rows into panels of one vector, and points the tile at them. Returns their address. */
static const char *pack_a(const task *t, frit_tile *tile, const char *a, int rows, frit_place *packed_rows) {
    const frit_dense_kernels *kernels = t->plan->kernels;
    int64_t element = kernels->element_bytes;
    int64_t step = kernels->lanes * element;
    frit_packing packing = {tile->terms, tile->rows, FRIT_A, rows, kernels->lanes, true, (t->terms.count + 1) * step};
    for (int r = 0; r < rows; r++) {
        packing.adjacent &= tile->rows[r].in[FRIT_A] == tile->rows[0].in[FRIT_A] + r * element;
        packed_rows[r] = tile->rows[r];
        packed_rows[r].in[FRIT_A] = r / kernels->lanes * packing.panel_bytes + r % kernels->lanes * element;
    }
    char *panels = t->memory + t->plan->layout.packed_a;
    kernels->pack(&packing, a, panels);

    frit_run *runs = (frit_run *)(t->memory + t->plan->layout.packed_runs);
    frit_run *end = runs;
    int64_t offset = 0;
    for (const frit_run *run = tile->terms.runs; run < tile->terms.end; run++) {
        *end++ = (frit_run){offset, run->b, run->count};
        offset += run->count * step;
    }
    tile->terms = (frit_terms){runs, end, step, tile->terms.b_step};
    tile->rows = packed_rows;
    return panels;
}

/* For a C whose columns are not adjacent. */
static void scatter_tile(const task *t, frit_tile_kernel kernel, const frit_tile *tile, const char *a, const char *b,
                         char *c, int rows, int columns) {
    const frit_dense_kernels *kernels = t->plan->kernels;
    alignas(FRIT_ALIGNMENT) char sums[FRIT_TILE_ROWS * FRIT_TILE_VECTORS * FRIT_ALIGNMENT];
    frit_place places[FRIT_TILE_ROWS];
    int64_t row_bytes = (int64_t)FRIT_TILE_VECTORS * kernels->lanes * kernels->element_bytes;
    for (int r = 0; r < rows; r++)
        places[r] = (frit_place){{tile->rows[r].in[FRIT_A], 0, r * row_bytes}};
    kernel(&(frit_tile){tile->terms, places, NULL, FRIT_STORE_SET}, a, b, sums, columns);
    kernels->scatter(tile, sums, c, rows, columns);
}

static void multiply_inner_rows(const task *t, frit_tile *tile, const char *a, const char *b, char *c, int rows) {
    const frit_contraction_plan *plan = t->plan;
    for (int64_t first = 0; first < t->columns.count; first += plan->tile_columns) {
        int columns = (int)frit_min(plan->tile_columns, t->columns.count - first);
        tile->columns = t->column_places + first;
        plan->kernels->tiles[FRIT_FORM_INNER][columns - 1][rows - 1](tile, a, b, c, columns);
    }
}

static void multiply_rows(const task *t, frit_tile *tile, const char *a, const char *b, char *c, int rows) {
    const frit_contraction_plan *plan = t->plan;
    int lanes = plan->kernels->lanes;
    int lane_bits = __builtin_ctz((unsigned)lanes);
    int64_t element = plan->kernels->element_bytes;
    bool lanewise = plan->form == FRIT_FORM_LANEWISE;
    int64_t first = 0;
    while (first < t->columns.count) {
        int columns = (int)frit_min(plan->tile_columns, t->columns.count - first);
        /* A ragged vector that is read in place is left to the kernel that is one vector wide. */
        if ((lanewise || !plan->packs_b) && columns > lanes)
            columns &= -lanes;
        frit_tile_kernel kernel = plan->kernels->tiles[plan->form][(columns - 1) >> lane_bits][rows - 1];
        const char *a_columns = lanewise ? a + (t->columns.first + first) * element : a;
        if (plan->scatters) {
            tile->columns = t->column_places + first;
            scatter_tile(t, kernel, tile, a_columns, b, c, rows, columns);
        } else {
            kernel(tile, a_columns, b, c + (t->columns.first + first) * element, columns);
        }
        b += plan->packs_b && columns == plan->tile_columns ? plan->panel_bytes : columns * element;
        first += columns;
    }
}

/* The rows of the next tile. The last two share what is left, as a very short one would wait on its own sums. */
static int next_tile_rows(const frit_contraction_plan *plan, const frit_tile_kernel *kernels, int left) {
    int rows = left < plan->tile_rows ? left : plan->tile_rows;
    if (left > rows && left < 2 * rows && kernels[(left - 1) / 2])
        return (left + 1) / 2;
    while (!kernels[rows - 1])
        rows--;
    return rows;
}

static void multiply_chunk(const task *t, const frit_tile *chunk, int rows) {
    const frit_contraction_plan *plan = t->plan;
    bool inner = plan->form == FRIT_FORM_INNER;
    int width = inner ? plan->tile_columns : plan->tile_columns / plan->kernels->lanes;
    const frit_tile_kernel *kernels = plan->kernels->tiles[plan->form][width - 1];
    for (int i = 0; i < t->batch_count; i++) {
        const char *a = t->a + t->batches[i].in[FRIT_A];
        const char *b = t->b + t->batches[i].in[FRIT_B] + (inner ? 0 : t->columns.first * plan->kernels->element_bytes);
        char *c = t->c + t->batches[i].in[FRIT_C];
        frit_tile tile = *chunk;
        frit_place packed_rows[FRIT_CHUNK_ROWS];
        if (plan->packs_a)
            a = pack_a(t, &tile, a, rows, packed_rows);
        if (plan->packs_b)
            b = t->memory + plan->layout.packed_b + i * plan->packed_b_bytes;
        int left = rows;
        while (left > 0) {
            int count = next_tile_rows(plan, kernels, left);
            (inner ? multiply_inner_rows : multiply_rows)(t, &tile, a, b, c, count);
            tile.rows += count;
            left -= count;
        }
    }
}

static void multiply_box(const task *t, int64_t index, frit_store store) {
    const frit_contraction_plan *plan = t->plan;
    frit_box box;
    frit_find_box(plan->rows, index, &box);
    /* The shares take turns at the boxes that are too small to cut. */
    int64_t tiles = frit_ceil_div(box.rows.size, plan->tile_rows);
    frit_range share = frit_share(tiles, plan->row_shares,
                                  (t->row_share + (tiles < 4 * plan->row_shares ? index : 0)) % plan->row_shares);
    if (share.count == 0)
        return;
    int64_t packed_step =
        plan->kernels->element_bytes * (int64_t)(plan->form == FRIT_FORM_INNER ? 1 : plan->tile_columns);
    frit_run *runs = (frit_run *)(t->memory + plan->layout.runs);
    frit_place rows[FRIT_CHUNK_ROWS];
    frit_tile chunk = {frit_list_terms(plan->sums, t->terms, &box, plan->packs_b ? packed_step : 0, runs), rows, NULL,
                       store};
    if (chunk.terms.runs == chunk.terms.end && store != FRIT_STORE_SET)
        return;
    int64_t end = frit_min(box.rows.size, (share.first + share.count) * plan->tile_rows);
    for (int64_t first = share.first * plan->tile_rows; first < end; first += FRIT_CHUNK_ROWS) {
        int count = (int)frit_min(FRIT_CHUNK_ROWS, end - first);
        frit_list_places(box.rows, (frit_range){first, count}, box.origin, rows);
        multiply_chunk(t, &chunk, count);
    }
}

static void place_columns(task *t) {
    const frit_contraction_plan *plan = t->plan;
    frit_place *places = (frit_place *)(t->memory + plan->layout.columns);
    bool inner = plan->form == FRIT_FORM_INNER;
    bool adjacent =
        !inner && !plan->scatters && frit_axes_adjacent(plan->columns, FRIT_B, plan->kernels->element_bytes);
    frit_list_places(plan->columns, (frit_range){t->columns.first, adjacent ? 1 : t->columns.count}, (frit_place){{0}},
                     places);
    for (int64_t i = 0; inner && plan->packs_b && i < t->columns.count; i++)
        places[i].in[FRIT_B] = i * plan->panel_bytes;
    t->column_places = places;
}

/* Takes the next digit off a task's index. */
static int64_t take(int64_t *index, int64_t radix) {
    int64_t digit = *index % radix;
    *index /= radix;
    return digit;
}

static int64_t count_column_blocks(const frit_contraction_plan *plan) {
    return frit_ceil_div(plan->columns.size, plan->block_columns);
}

static int64_t count_groups(const frit_contraction_plan *plan) {
    return frit_ceil_div(plan->batch.size, plan->group_batches);
}

static void run_task(void *context, int64_t index, int worker) {
    const job *j = context;
    const frit_contraction_plan *plan = j->plan;
    task t;
    t.plan = plan;
    t.memory = j->workspace + worker * plan->layout.bytes;
    t.columns = frit_piece(plan->columns.size, plan->block_columns, take(&index, count_column_blocks(plan)));
    t.row_share = take(&index, plan->row_shares);
    frit_range batches = frit_piece(plan->batch.size, plan->group_batches, take(&index, count_groups(plan)));
    t.batch_count = (int)batches.count;
    t.a = j->a;
    t.b = j->b;
    t.c = index == 0 ? j->c : j->copies + (index - 1) * j->copy_bytes;
    frit_list_places(plan->batch, batches, plan->origin, t.batches);
    place_columns(&t);

    frit_range blocks = frit_share(frit_ceil_div(plan->sums.size, plan->block_terms), plan->parts, index);
    for (int64_t block = 0; block < blocks.count; block++) {
        t.terms = frit_piece(plan->sums.size, plan->block_terms, blocks.first + block);
        if (plan->packs_b)
            pack_b(&t);
        for (int64_t box = 0; box < plan->box_count; box++)
            multiply_box(&t, box, block > 0 && plan->store == FRIT_STORE_SET ? FRIT_STORE_ADD : plan->store);
    }
}

static void add_parts(void *context, int64_t index, int worker) {
    (void)worker;
    const job *j = context;
    const frit_dense_kernels *kernels = j->plan->kernels;
    frit_range bytes = frit_piece(j->plan->c_bytes, ADDED_BYTES, index);
    kernels->add_parts(j->copies + bytes.first, j->copy_bytes, j->plan->parts - 1, j->c + bytes.first,
                       bytes.count / kernels->element_bytes);
}

void frit_contract(const frit_contraction_plan *plan, const void *a, const void *b, void *c, void *workspace,
                   frit_threads *threads) {
    job j = {plan, plan->swapped ? b : a, plan->swapped ? a : b, c, workspace, NULL, 0};
    j.copies = j.workspace + plan->workers * plan->layout.bytes;
    j.copy_bytes = frit_round_up(plan->c_bytes, FRIT_ALIGNMENT);
    frit_threads *pool = plan->workers > 1 ? threads : NULL;
    frit_parallel_for(pool, plan->parts * count_groups(plan) * plan->row_shares * count_column_blocks(plan), run_task,
                      &j);
    if (plan->parts > 1)
        frit_parallel_for(pool, frit_ceil_div(plan->c_bytes, ADDED_BYTES), add_parts, &j);
}
