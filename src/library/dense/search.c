/* Inner-product search: the best k items of a table for each query, with no array of all the scores.
 *
 * Each thread takes a part of the table, and a packed block of queries. It multiplies one micro-tile of items at a
 * time, and looks through those scores at once. For each query it has a heap of the best so far, whose worst is the
 * query's *bound*. Few scores are above that, and the others are ruled out a vector of queries at a time.
 *
 * A score is one run of multiply-adds, so it does not depend on where its item is, nor on the number of threads. */
#include "library/batch.h"
#include "library/dense/operands.h"
#include "library/dense/walk.h"
#include "library/narrow.h"
#include "library/prepare.h"
#include "library/variants.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    LANES = 16,          /* Queries that are tested together. */
    BLOCK_QUERIES = 128, /* The table is read once for each such block. */
    AHEAD_BYTES = 4096,  /* How far ahead the table is prefetched. */
};

typedef struct search {
    frit_search_attrs how;
    int64_t queries, items, block_queries;
    int64_t terms; /* In words, if the operands are narrow. */
    int64_t pitch; /* Of an item's scores: a block's queries, in whole vectors. */
    bool has_offsets;
    frit_isa isa;
    const frit_dense_kernels *kernels;
    frit_microtile_shape microtile;
    int64_t parts;
    size_t scores, bounds, heaps, part_bytes; /* Where these are in a part's workspace, after the packed queries. */
} search;

typedef struct job {
    const search *s;
    const frit_call *call;
    int64_t first_query;
} job;

/* One part's state. */
typedef struct selection {
    const search *s;
    const float *offsets; /* Or NULL. */
    float *scores, *bounds;
    uint64_t *heaps;
    int64_t first_item; /* Of the micro-tile whose scores it has. */
} selection;

/* Maps the bits of a float to an unsigned number in total order, and back. */
static uint32_t rank_of(uint32_t bits) {
    return bits >> 31 ? ~bits : bits | 0x80000000U;
}

static float value_of(uint64_t key) {
    uint32_t rank = (uint32_t)(key >> 32), bits = rank >> 31 ? rank & 0x7fffffffU : ~rank;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A better item has a larger key. Of equal scores, the first is better. */
static uint64_t key_of(const selection *best, int64_t item, int64_t query) {
    const search *s = best->s;
    float score = best->scores[(item - best->first_item) * s->pitch + query];
    if (best->offsets)
        score = s->how.subtracts ? best->offsets[item] - score : best->offsets[item] + score;
    uint32_t bits;
    memcpy(&bits, &score, sizeof bits);
    return (uint64_t)rank_of(bits ^ (uint32_t)s->how.negates << 31) << 32 | (uint32_t)~item;
}

/* The heap has its least key first. */
static void replace_least(uint64_t *heap, int64_t count, uint64_t key) {
    int64_t at = 0;
    for (int64_t child = 1; child < count; child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1] < heap[child];
        if (heap[child] >= key)
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = key;
}

/* A comparison of floats does not see that 0 is above -0, so then the bound is a little lower. */
static void offer(const selection *best, int64_t item, int64_t query) {
    uint64_t key = key_of(best, item, query), *heap = best->heaps + query * best->s->how.k;
    if (key <= heap[0])
        return;
    replace_least(heap, best->s->how.k, key);
    float worst = value_of(heap[0]);
    best->bounds[query] = worst == 0 && signbit(worst) ? -FLT_MIN : worst;
}

/* A table, since not every ISA shifts each lane by its own count. */
static const uint32_t lane_bits[LANES] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};

/* A score may beat its bound if either is NaN, as a bound is until its heap is full. The loops have fixed lengths, so
 * that they vectorize. */
FRIT_ALWAYS_INLINE void scan_items(const selection *best, int count) {
    const search *s = best->s;
    float sign = s->how.subtracts != s->how.negates ? -1 : 1, offsets[FRIT_MICROTILE_ROWS] = {0};
    for (int i = 0; best->offsets && i < count; i++)
        offsets[i] = s->how.negates ? -best->offsets[best->first_item + i] : best->offsets[best->first_item + i];
    for (int64_t query = 0; query < s->block_queries; query += LANES) {
        const float *sums = best->scores + query, *bounds = best->bounds + query;
        uint32_t winners[LANES], any = 0; /* A bit for each item, and one for each query. */
        for (int lane = 0; lane < LANES; lane++) {
            uint32_t bits = 0;
            _Pragma("GCC unroll 8") for (int i = 0; i < FRIT_MICROTILE_ROWS; i++) bits |=
                -(uint32_t) !(sign * sums[i * s->pitch + lane] + offsets[i] <= bounds[lane]) & 1U << i;
            winners[lane] = bits & ((1U << count) - 1);
            any |= -(uint32_t)(winners[lane] != 0) & lane_bits[lane];
        }
        for (any &= (1U << frit_min(LANES, s->block_queries - query)) - 1; any; any &= any - 1)
            for (uint32_t bits = winners[__builtin_ctz(any)]; bits; bits &= bits - 1)
                offer(best, best->first_item + __builtin_ctz(bits), query + __builtin_ctz(any));
    }
}

FRIT_VARIANTS(scan, void, (const selection *best, int count), scan_items(best, count));

static char *workspace_of(const job *j, int64_t part) {
    return (char *)j->call->workspace + (size_t)part * j->s->part_bytes;
}

static int64_t panel_bytes(const search *s) {
    return s->terms * s->microtile.columns * FRIT_WORD_BYTES;
}

static void pack_queries(const job *j, char *panels) {
    const search *s = j->s;
    frit_offsets queries[BLOCK_QUERIES];
    for (int64_t i = 0; i < s->block_queries; i++)
        queries[i].in[FRIT_B] = (j->first_query + i) * s->terms * FRIT_WORD_BYTES;
    frit_k_run run = {.count = s->terms};
    frit_packing packing = {
        {&run, &run + 1, FRIT_WORD_BYTES, 0}, queries, FRIT_B, (int)s->block_queries, s->microtile.columns,
        .panel_bytes = panel_bytes(s)};
    s->kernels->pack(&packing, j->call->operands[0], panels);
}

static void search_items(selection *best, const char *table, const char *panels, frit_range items) {
    const search *s = best->s;
    int64_t item_bytes = s->terms * FRIT_WORD_BYTES;
    frit_offsets rows[2 * FRIT_MICROTILE_ROWS];
    for (int64_t i = 0; i < (int64_t)FRIT_COUNT(rows); i++)
        rows[i] = (frit_offsets){{i * item_bytes, 0, i * s->pitch * FRIT_WORD_BYTES}};
    frit_k_run run = {.count = s->terms};
    frit_microtile tile = {{&run, &run + 1, FRIT_WORD_BYTES, (int64_t)s->microtile.columns * FRIT_WORD_BYTES},
                           .rows = rows};
    const frit_microkernel(*kernels)[FRIT_MICROTILE_ROWS] = s->kernels->microkernels[FRIT_FORM_OUTER];
    int64_t end = items.first + items.count, fetched = items.first * item_bytes;
    for (int64_t item = items.first, count; item < end; item += count) {
        count = end - item >= s->microtile.rows ? s->microtile.rows : 1;
        for (; fetched < frit_min((item + count) * item_bytes + AHEAD_BYTES, end * item_bytes);
             fetched += FRIT_ALIGNMENT)
            __builtin_prefetch(table + fetched, 0, 2);
        const char *panel = panels;
        for (int64_t query = 0; query < s->block_queries; query += s->microtile.columns, panel += panel_bytes(s)) {
            int columns = (int)frit_min(s->microtile.columns, s->block_queries - query);
            kernels[(columns - 1) / s->kernels->lanes][count - 1](&tile, table + item * item_bytes, panel,
                                                                  (char *)(best->scores + query), columns);
        }
        best->first_item = item;
        scan[s->isa](best, (int)count);
    }
}

static void search_part(void *context, int64_t part, int worker) {
    (void)worker;
    const job *j = context;
    const search *s = j->s;
    char *workspace = workspace_of(j, part);
    selection best = {s, s->has_offsets ? j->call->operands[2] : NULL, (float *)(workspace + s->scores),
                      (float *)(workspace + s->bounds), .heaps = (uint64_t *)(workspace + s->heaps)};
    memset(best.scores, 0, s->part_bytes - s->scores);
    for (int64_t query = 0; query < s->block_queries; query++)
        best.bounds[query] = NAN;
    pack_queries(j, workspace);
    search_items(&best, j->call->operands[1], workspace, frit_share(s->items, s->parts, part));
}

/* Merges the parts' heaps into the first, and empties that from the worst to the best. */
static void write_results(const job *j, int64_t query) {
    const search *s = j->s;
    int64_t k = s->how.k, row = (j->first_query + query) * k;
    uint64_t *heap = (uint64_t *)(workspace_of(j, 0) + s->heaps) + query * k;
    for (int64_t part = 1; part < s->parts; part++) {
        const uint64_t *keys = (const uint64_t *)(workspace_of(j, part) + s->heaps) + query * k;
        for (int64_t i = 0; i < k; i++)
            if (keys[i] > heap[0])
                replace_least(heap, k, keys[i]);
    }
    for (int64_t last = k - 1; last >= 0; last--) {
        ((float *)j->call->results[0])[row + last] = value_of(heap[0]);
        ((uint32_t *)j->call->results[1])[row + last] = ~(uint32_t)heap[0];
        replace_least(heap, last, heap[last]);
    }
}

/* The last block of queries overlaps the one before. */
static frit_status run_search(const void *state, const frit_call *call) {
    const search *s = state;
    for (int64_t first = 0; first < s->queries; first += s->block_queries) {
        job j = {s, call, frit_min(first, s->queries - s->block_queries)};
        frit_parallel_for(call->threads, s->parts, search_part, &j);
        for (int64_t query = 0; query < s->block_queries; query++)
            write_results(&j, query);
    }
    return NULL;
}

frit_routine frit_prepare_search(frit_arena *arena, const frit_library_options *options,
                                 const frit_operation *operation) {
    frit_type queries = operation->operand_types[0], table = operation->operand_types[1];
    frit_product product = {{table.dtype, queries.dtype, FRIT_F32}, .sum_dtype = FRIT_F32};
    frit_product_axes *terms = &product.axes[FRIT_ROLE_K];
    *terms = (frit_product_axes){1, {{table.shape.at[1], {1, 1, 0}}}};
    if (!terms->at->size || (table.dtype != FRIT_F32 && !frit_takes_narrow_product(options, &product)))
        frit_fail_at(operation, FRIT_UNIMPLEMENTED, "there are no kernels for a table of type %s",
                     frit_type_name(arena, table));
    search *s = FRIT_NEW(arena, search);
    *s = (search){*operation->attrs.search, queries.shape.at[0], table.shape.at[0],
                  .has_offsets = operation->operand_count > 2, .isa = options->isa};
    s->kernels = frit_prepare_operands(options, &product).kernels;
    s->terms = terms->at->size;
    s->pitch = frit_round_up(frit_ceil_div(s->queries, frit_ceil_div(s->queries, BLOCK_QUERIES)), LANES);
    s->block_queries = frit_min(s->queries, s->pitch);
    frit_microtile_shape microtile = frit_choose_microtile(s->kernels, FRIT_FORM_OUTER, s->block_queries);
    s->microtile = microtile;
    frit_reserve(&s->part_bytes, (size_t)(frit_ceil_div(s->block_queries, microtile.columns) * panel_bytes(s)));
    s->scores = frit_reserve(&s->part_bytes, (size_t)(FRIT_MICROTILE_ROWS * s->pitch) * sizeof(float));
    s->bounds = frit_reserve(&s->part_bytes, (size_t)s->pitch * sizeof(float));
    s->heaps = frit_reserve(&s->part_bytes, (size_t)(s->block_queries * s->how.k) * sizeof(uint64_t));
    double cycles = (double)s->items * (double)s->terms * (double)s->pitch / (2 * s->kernels->lanes);
    s->parts =
        frit_useful_workers(frit_library_machine(options), cycles, frit_affordable_threads(options, s->part_bytes));
    return (frit_routine){.run = run_search, s, (size_t)s->parts * s->part_bytes};
}
