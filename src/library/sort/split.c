/* Sorts a long row on all threads. Each splits a part of the row into shared buckets by the top digit, and then takes
 * some whole buckets through to the results while they are in its cache. */
#include "library/sort/radix.h"
#include "library/sort/rows.h"

enum {
    SMALLEST_PART = 1 << 14,       /* Its items should outnumber its counters well. */
    MAX_UNSHARED_LENGTH = 1 << 19, /* Beyond it, many threads beat one even if most keys are equal. */
    PARTS_PER_THREAD = 4,
    BLOCK_ITEMS = 2048, /* Items are made afresh for each pass, a block at a time, which beats storing them. */
};

typedef struct part {
    frit_item_range range;
    int64_t places[FRIT_BUCKETS];
} part;

typedef struct split_sort {
    frit_sort_rows rows;
    int64_t part_count;
    size_t items_offset, spare_offset;
} split_sort;

typedef struct split_job {
    frit_sort_row row;
    int64_t part_count;
    part *parts;
    uint64_t *items, *spare;
    frit_radix_digit digit;
    enum { MEASURE, COUNT, DISTRIBUTE } pass;
} split_job;

static int64_t part_start(const split_job *job, int64_t index) {
    int64_t length = job->row.rows->length;
    return frit_min(frit_ceil_div(length, job->part_count) * index, length);
}

static frit_item_range join_ranges(frit_item_range a, frit_item_range b) {
    return (frit_item_range){a.least < b.least ? a.least : b.least, a.greatest > b.greatest ? a.greatest : b.greatest};
}

static void pass_over_part(void *context, int64_t index, int worker) {
    (void)worker;
    const split_job *job = context;
    part *own = &job->parts[index];
    if (job->pass == MEASURE)
        *own = (part){.range = {UINT64_MAX, 0}};
    for (int64_t begin = part_start(job, index), end = part_start(job, index + 1); begin < end; begin += BLOCK_ITEMS) {
        uint64_t block[BLOCK_ITEMS];
        int64_t count = frit_min(BLOCK_ITEMS, end - begin);
        frit_make_items(&job->row, begin, begin + count, block);
        if (job->pass == MEASURE)
            own->range = join_ranges(own->range, frit_range_of_items(block, count));
        else if (job->pass == COUNT)
            frit_count_digits(block, count, job->digit, own->places);
        else
            frit_distribute(block, count, job->digit, own->places, job->items);
    }
}

/* Sorts the buckets that start within the part. The last part's places have come to be the buckets' ends. */
static void finish_buckets(void *context, int64_t index, int worker) {
    (void)worker;
    const split_job *job = context;
    const int64_t *ends = job->parts[job->part_count - 1].places;
    int64_t first = part_start(job, index), limit = part_start(job, index + 1), begin = 0;
    uint64_t *spare = NULL; /* The buckets take turns in the room of the first ones, which stays in cache. */
    for (int bucket = 0; begin < limit; begin = ends[bucket++]) {
        int64_t count = ends[bucket] - begin;
        if (begin < first || count == 0)
            continue;
        uint64_t *items = job->items + begin;
        spare = spare ? spare : job->spare + begin;
        frit_radix_sort(items, spare, count, job->row.rows->index_bits);
        frit_break_ties(&job->row, 0, items, spare, count);
        frit_write_results(&job->row, items, begin, begin + count);
    }
}

static void sort_row(split_job *job, frit_threads *threads) {
    job->pass = MEASURE;
    frit_parallel_for(threads, job->part_count, pass_over_part, job);
    frit_item_range range = job->parts[0].range;
    for (int64_t i = 1; i < job->part_count; i++)
        range = join_ranges(range, job->parts[i].range);
    job->digit = frit_top_digit(range, job->row.rows->index_bits, FRIT_DIGIT_BITS);

    job->pass = COUNT;
    frit_parallel_for(threads, job->part_count, pass_over_part, job);
    int64_t total = 0;
    for (int bucket = 0; bucket < FRIT_BUCKETS; bucket++) {
        for (int64_t i = 0; i < job->part_count; i++) {
            int64_t size = job->parts[i].places[bucket];
            job->parts[i].places[bucket] = total;
            total += size;
        }
    }

    job->pass = DISTRIBUTE;
    frit_parallel_for(threads, job->part_count, pass_over_part, job);
    frit_parallel_for(threads, job->part_count, finish_buckets, job);
}

static frit_status run_split_sort(const void *state, const frit_call *call) {
    const split_sort *sort = state;
    char *workspace = call->workspace;
    split_job job = {.part_count = sort->part_count,
                     .parts = call->workspace,
                     .items = (uint64_t *)(workspace + sort->items_offset),
                     .spare = (uint64_t *)(workspace + sort->spare_offset)};
    for (int64_t i = 0; i < sort->rows.count; i++) {
        job.row = frit_sort_row_at(&sort->rows, call, i);
        if (sort->rows.length > MAX_UNSHARED_LENGTH || !frit_sort_around_common_key(&job.row, job.items, job.spare))
            sort_row(&job, call->threads);
    }
    return NULL;
}

frit_routine frit_prepare_split_sort(frit_arena *arena, int threads, const frit_sort_rows *rows) {
    split_sort *sort = FRIT_NEW(arena, split_sort);
    sort->rows = *rows;
    sort->part_count = frit_min(frit_ceil_div(rows->length, SMALLEST_PART), (int64_t)threads * PARTS_PER_THREAD);
    size_t bytes = 0;
    frit_reserve(&bytes, (size_t)sort->part_count * sizeof(part));
    sort->items_offset = frit_reserve(&bytes, (size_t)rows->length * sizeof(uint64_t));
    sort->spare_offset = frit_reserve(&bytes, (size_t)rows->length * sizeof(uint64_t));
    return (frit_routine){.run = run_split_sort, sort, bytes};
}
