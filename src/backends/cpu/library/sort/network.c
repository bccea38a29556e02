/* Sorts many short rows at once, one in each vector lane, with Batcher's odd-even merge network. No step depends on the
 * data, so no branch is mispredicted. */
#include "backends/cpu/library/sort/rows.h"

enum {
    LANES = 8,
    LONGEST_ROW = 512, /* The lanes' items fill a first-level cache. */
    ITEM_CYCLES = 12,
};

typedef struct exchange {
    uint16_t low, high;
} exchange;

typedef struct network_sort {
    frit_rows rows;
    FRIT_VECTOR(exchange) exchanges;
    frit_batch batch;
} network_sort;

typedef struct network_job {
    const network_sort *sort;
    const frit_call *call;
} network_job;

/* Signed, because more instruction sets compare those. */
typedef int64_t lane_items[LANES];
static const uint64_t SIGN = UINT64_C(1) << 63;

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

FRIT_ALWAYS_INLINE void exchange_lanes(int64_t *restrict low, int64_t *restrict high) {
    for (int lane = 0; lane < LANES; lane++) {
        int64_t x = low[lane], y = high[lane];
        low[lane] = x < y ? x : y;
        high[lane] = x < y ? y : x;
    }
}

FRIT_ALWAYS_INLINE void apply_exchanges(const exchange *exchanges, int count, lane_items *tile) {
    for (int i = 0; i < count; i++)
        exchange_lanes(tile[exchanges[i].low], tile[exchanges[i].high]);
}

FRIT_VARIANTS(apply_network, void, (const exchange *exchanges, int count, lane_items *tile),
              apply_exchanges(exchanges, count, tile));

static void sort_tiles(void *context, int64_t begin, int64_t end, void *scratch) {
    const network_job *job = context;
    const frit_rows *rows = &job->sort->rows;
    int64_t length = rows->length, needed = rows->piece_count == 1 ? rows->kept : length;
    lane_items *tile = scratch;
    uint64_t *items = (uint64_t *)(tile + length);
    memset(tile, 0, (size_t)length * sizeof *tile);
    for (int64_t first = begin * LANES; first < end * LANES; first += LANES) {
        frit_row lanes[LANES];
        int used = (int)frit_min(LANES, rows->count - first);
        for (int lane = 0; lane < used; lane++) {
            lanes[lane] = frit_row_at(rows, job->call, first + lane);
            frit_make_items(&lanes[lane], 0, length, items);
            for (int64_t i = 0; i < length; i++)
                tile[i][lane] = (int64_t)(items[i] ^ SIGN);
        }
        apply_network[rows->isa](job->sort->exchanges.at, job->sort->exchanges.count, tile);
        for (int lane = 0; lane < used; lane++) {
            for (int64_t i = 0; i < needed; i++)
                items[i] = (uint64_t)tile[i][lane] ^ SIGN;
            frit_break_ties(&lanes[lane], 0, items, items + length, length);
            frit_write_results(&lanes[lane], items, 0, length);
        }
    }
}

static frit_status run_network_sort(const void *state, const frit_call *call) {
    network_job job = {state, call};
    frit_run_batch(&job.sort->batch, call->threads, call->workspace, sort_tiles, &job);
    return NULL;
}

bool frit_suits_network(const frit_rows *rows) {
    return rows->length <= LONGEST_ROW && rows->count >= LANES / 2;
}

frit_routine frit_prepare_network_sort(frit_arena *arena, int threads, const frit_rows *rows) {
    network_sort *sort = FRIT_NEW(arena, network_sort);
    sort->rows = *rows;
    add_network(arena, sort, 0, 1 << rows->index_bits);
    sort->batch =
        frit_plan_batch(threads, frit_ceil_div(rows->count, LANES), (double)rows->length * LANES * ITEM_CYCLES,
                        (size_t)rows->length * (LANES + 2) * sizeof(uint64_t));
    return (frit_routine){run_network_sort, sort, frit_batch_bytes(&sort->batch)};
}
