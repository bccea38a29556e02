/* Picks the way to sort, and holds the plainest: a radix sort of each row by one thread. */
#include "library/sort/radix.h"
#include "library/sort/rows.h"

enum {
    ITEM_CYCLES = 20,
    SPLIT_LENGTH = 1 << 15, /* From here a row is worth sharing among threads. */
};

typedef struct row_sort {
    frit_sort_rows rows;
    frit_batch batch;
} row_sort;

typedef struct row_job {
    const frit_sort_rows *rows;
    const frit_call *call;
} row_job;

static void sort_rows(void *context, int64_t begin, int64_t end, void *scratch) {
    const row_job *job = context;
    int64_t length = job->rows->length;
    uint64_t *items = scratch, *spare = items + length;
    for (int64_t i = begin; i < end; i++) {
        frit_sort_row row = frit_sort_row_at(job->rows, job->call, i);
        if (frit_sort_around_common_key(&row, items, spare))
            continue;
        frit_make_items(&row, 0, length, items);
        frit_radix_sort(items, spare, length, job->rows->index_bits);
        frit_break_ties(&row, 0, items, spare, length);
        frit_write_results(&row, items, 0, length);
    }
}

static frit_status run_row_sort(const void *state, const frit_call *call) {
    const row_sort *sort = state;
    frit_run_batch(&sort->batch, call->threads, call->workspace, sort_rows, &(row_job){&sort->rows, call});
    return NULL;
}

/* For the sorts that give each thread a row, with its items and their spare. */
static int threads_for_rows(const frit_library_options *options, const frit_sort_rows *rows) {
    return frit_affordable_threads(options, 2 * (size_t)rows->length * sizeof(uint64_t) + FRIT_ALIGNMENT);
}

frit_routine frit_prepare_key_sort(frit_arena *arena, const frit_library_options *options, const frit_sort_rows *rows) {
    if (frit_suits_network(rows))
        return frit_prepare_network_sort(arena, options, rows);
    int threads = threads_for_rows(options, rows);
    /* From this length, a copy of the items for each thread would spill from the cache. */
    int64_t large_length = frit_max(frit_library_machine(options)->caches.l2 / (int64_t)sizeof(uint64_t), SPLIT_LENGTH);
    if (rows->length >= (frit_min(rows->count, threads) < options->threads ? SPLIT_LENGTH : large_length))
        return frit_prepare_split_sort(arena, options->threads, rows);
    row_sort *sort = FRIT_NEW(arena, row_sort);
    sort->rows = *rows;
    sort->batch = frit_plan_batch(frit_library_machine(options), threads, rows->count,
                                  (double)rows->length * ITEM_CYCLES, 2 * (size_t)rows->length * sizeof(uint64_t));
    return (frit_routine){.run = run_row_sort, sort, frit_batch_bytes(&sort->batch)};
}

frit_routine frit_prepare_sort(frit_arena *arena, const frit_library_options *options, const frit_operation *operation,
                               const frit_comparator *comparator) {
    frit_sort_keys keys = frit_unpack_sort_keys(arena, operation);
    FRIT_ASSERT(keys.count || comparator);
    frit_sort_rows rows =
        frit_sort_rows_of(arena, options->isa, operation, (int)operation->attrs.sort->dimension, &keys);
    if (keys.count)
        return frit_prepare_key_sort(arena, options, &rows);
    int threads = rows.count < options->threads ? options->threads : threads_for_rows(options, &rows);
    return frit_prepare_merge_sort(arena, frit_library_machine(options), threads, &rows, comparator);
}
