/* Sorts many short rows at once, one in each vector lane, with Batcher's odd-even merge network. No step depends on the
 * data, so no branch is mispredicted. */
#include "backends/cpu/library/sort/rows.h"

enum {
    LANES = FRIT_SORT_LANES,
    LONGEST_ROW = 1024, /* From here a radix sort does less work. */
    ITEM_CYCLES = 8,
};

typedef struct exchange {
    uint16_t low, high;
} exchange;

/* The rows of a tile are evenly spaced: neighbours if there are enough of those, or else a whole stride apart. */
typedef struct tiling {
    int64_t spacing, run; /* In rows, between lanes; and how many rows are so spaced. */
} tiling;

typedef struct network_sort {
    frit_rows rows;
    tiling tiles;
    FRIT_VECTOR(exchange) exchanges;
    frit_batch batch;
} network_sort;

typedef struct network_job {
    const network_sort *sort;
    const frit_call *call;
} network_job;

/* Places past the row's end count as holding the largest item, so their exchanges are left out. */
static void add_network(frit_arena *arena, network_sort *sort, int first, int size) {
    int length = (int)sort->rows.length, half = size / 2;
    if (size < 2 || first >= length)
        return;
    add_network(arena, sort, first, half);
    add_network(arena, sort, first + half, half);
    for (int gap = half; gap > 0 && first + half < length; gap /= 2)
        for (int low = 0; low + gap < size && first + low + gap < length; low++)
            if (gap == half || (low & gap))
                FRIT_PUSH(arena, sort->exchanges, (exchange){(uint16_t)(first + low), (uint16_t)(first + low + gap)});
}

/* Drops the exchanges on which no kept place depends. */
static void prune_network(network_sort *sort) {
    bool needed[LONGEST_ROW] = {0};
    memset(needed, true, (size_t)sort->rows.kept);
    int first = sort->exchanges.count;
    for (int i = first - 1; i >= 0; i--) {
        exchange step = sort->exchanges.at[i];
        if (needed[step.low] || needed[step.high]) {
            needed[step.low] = needed[step.high] = true;
            sort->exchanges.at[--first] = step;
        }
    }
    sort->exchanges.at += first;
    sort->exchanges.count -= first;
}

/* Signed, because more instruction sets compare those. */
FRIT_ALWAYS_INLINE void exchange_lanes(int64_t *restrict low, int64_t *restrict high) {
#pragma GCC unroll 4
    for (int lane = 0; lane < LANES; lane++) {
        int64_t x = low[lane], y = high[lane];
        low[lane] = x < y ? x : y;
        high[lane] = x < y ? y : x;
    }
}

/* Returns whether later pieces have ties to break. */
FRIT_ALWAYS_INLINE bool sort_lanes(const network_sort *sort, int64_t *tile) {
    for (int i = 0, count = sort->exchanges.count; i < count; i++) {
        exchange step = sort->exchanges.at[i];
        exchange_lanes(tile + (ptrdiff_t)step.low * LANES, tile + (ptrdiff_t)step.high * LANES);
    }
    int64_t ties[LANES] = {0}, any = 0, first_key = INT64_C(1) << sort->rows.index_bits;
    for (int64_t i = 1; sort->rows.piece_count > 1 && i < sort->rows.length; i++)
        for (int64_t lane = 0; lane < LANES; lane++)
            ties[lane] |= (tile[i * LANES + lane] ^ tile[(i - 1) * LANES + lane]) - first_key;
    for (int lane = 0; lane < LANES; lane++)
        any |= ties[lane];
    return any < 0;
}

FRIT_VARIANTS(apply_network, bool, (const network_sort *sort, int64_t *tile), return sort_lanes(sort, tile));

static void break_ties(const frit_item_grid *grid, uint64_t *tile, uint64_t *items) {
    int64_t length = grid->row.rows->length;
    for (int lane = 0; lane < grid->lanes; lane++) {
        frit_row row = grid->row;
        row.first += lane * grid->row_step;
        for (int64_t i = 0; i < length; i++)
            items[i] = tile[i * LANES + lane];
        frit_break_ties(&row, 0, items, items + length, length);
        for (int64_t i = 0; i < length; i++)
            tile[i * LANES + lane] = items[i];
    }
}

static frit_item_grid grid_of_tile(const network_job *job, int64_t tile) {
    const frit_rows *rows = &job->sort->rows;
    tiling tiles = job->sort->tiles;
    int64_t per_run = frit_ceil_div(tiles.run, LANES), run = tile / per_run, within = tile % per_run * LANES;
    bool neighbours = tiles.spacing != rows->stride;
    int64_t first = neighbours ? run * tiles.run + within : run + within * tiles.spacing;
    return (frit_item_grid){.row = frit_row_at(rows, job->call, first),
                            .groups = rows->length,
                            .lanes = (int)frit_min(LANES, tiles.run - within),
                            .row_step = neighbours ? 1 : rows->length * rows->stride,
                            .result_row_step = neighbours ? 1 : rows->kept * rows->stride};
}

static void sort_tiles(void *context, int64_t begin, int64_t end, void *scratch) {
    const network_job *job = context;
    const frit_rows *rows = &job->sort->rows;
    uint64_t *tile = scratch;
    for (int64_t i = begin; i < end; i++) {
        frit_item_grid grid = grid_of_tile(job, i);
        if (grid.lanes < LANES)
            memset(tile, 0, (size_t)rows->length * LANES * sizeof *tile);
        frit_load_grid(&grid, tile);
        if (apply_network[rows->isa](job->sort, (int64_t *)tile))
            break_ties(&grid, tile, tile + rows->length * LANES);
        grid.groups = rows->kept;
        frit_store_grid(&grid, tile);
    }
}

static frit_status run_network_sort(const void *state, const frit_call *call) {
    network_job job = {state, call};
    frit_run_batch(&job.sort->batch, call->threads, call->workspace, sort_tiles, &job);
    return NULL;
}

static tiling tiling_of(const frit_rows *rows) {
    int64_t outer = rows->count / rows->stride;
    return rows->stride >= frit_min(LANES, outer) ? (tiling){1, rows->stride} : (tiling){rows->stride, outer};
}

bool frit_suits_network(const frit_rows *rows) {
    return rows->length <= LONGEST_ROW && tiling_of(rows).run >= LANES / 2;
}

frit_routine frit_prepare_network_sort(frit_arena *arena, int threads, const frit_rows *rows) {
    network_sort *sort = FRIT_NEW(arena, network_sort);
    sort->rows = *rows;
    sort->tiles = tiling_of(rows);
    add_network(arena, sort, 0, 1 << rows->index_bits);
    if (rows->piece_count == 1 && rows->kept < rows->length)
        prune_network(sort);
    int64_t tiles = rows->count / sort->tiles.run * frit_ceil_div(sort->tiles.run, LANES);
    sort->batch = frit_plan_batch(threads, tiles, (double)rows->length * LANES * ITEM_CYCLES,
                                  (size_t)rows->length * (LANES + 2) * sizeof(uint64_t));
    return (frit_routine){run_network_sort, sort, frit_batch_bytes(&sort->batch)};
}
