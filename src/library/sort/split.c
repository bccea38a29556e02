/* Sorts a long row on all threads. Each splits a part of the row into shared buckets by the top digit, and then takes
 * some whole buckets through to the results while they are in its cache. A bucket that is more than one thread's share,
 * as the few exponents of floats make them, is split again in the same way. */
#include "library/sort/radix.h"
#include "library/sort/rows.h"

enum {
    SMALLEST_PART = 1 << 14,       /* Its items should outnumber its counters well. */
    MAX_UNSHARED_LENGTH = 1 << 19, /* Beyond it, many threads beat one even if most keys are equal. */
    PARTS_PER_THREAD = 4,
    BLOCK_ITEMS = 2048,        /* Items are made afresh for each pass, a block at a time, which beats storing them. */
    SUMMED_COUNTERS = 1 << 14, /* By one task. */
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

/* Splits `length` items, which end up from `first` on in the sorted row. */
typedef struct split_job {
    frit_sort_row row;
    frit_threads *threads;
    int64_t first, length, part_count;
    part *parts;
    const uint64_t *source; /* NULL for the row itself. */
    uint64_t *items, *spare;
    frit_radix_digit digit;
    enum { MEASURE, COUNT, DISTRIBUTE } pass;
    int64_t summing_tasks;
    int64_t starts[FRIT_BUCKETS + 1];
} split_job;

static int64_t part_length(const split_job *job) {
    return frit_ceil_div(job->length, job->part_count);
}

static int64_t part_start(const split_job *job, int64_t index) {
    return frit_min(part_length(job) * index, job->length);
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
    for (int bucket = 0; job->pass == DISTRIBUTE && bucket < FRIT_BUCKETS; bucket++)
        own->places[bucket] += job->starts[bucket];
    for (int64_t begin = part_start(job, index), end = part_start(job, index + 1); begin < end; begin += BLOCK_ITEMS) {
        uint64_t made[BLOCK_ITEMS];
        int64_t count = frit_min(BLOCK_ITEMS, end - begin);
        if (!job->source)
            frit_make_items(&job->row, begin, begin + count, made);
        const uint64_t *block = job->source ? job->source + begin : made;
        if (job->pass == MEASURE)
            own->range = join_ranges(own->range, frit_range_of_items(block, count));
        else if (job->pass == COUNT)
            frit_count_digits(block, count, job->digit, own->places);
        else
            frit_distribute(block, count, job->digit, own->places, job->items);
    }
}

/* For some buckets, turns each part's count into its place within the bucket. A bucket's size follows its start. */
static void sum_counts(void *context, int64_t index, int worker) {
    (void)worker;
    split_job *job = context;
    int64_t first = FRIT_BUCKETS * index / job->summing_tasks, end = FRIT_BUCKETS * (index + 1) / job->summing_tasks;
    int64_t *sizes = job->starts + 1;
    for (part *p = job->parts; p < job->parts + job->part_count; p++)
        for (int64_t bucket = first; bucket < end; bucket++) {
            int64_t count = p->places[bucket];
            p->places[bucket] = sizes[bucket];
            sizes[bucket] += count;
        }
}

static void split_and_sort(split_job *job);

/* A bucket of the row takes over the parts that start within it. Not inlined, so that few tasks hold a second job. */
__attribute__((noinline)) static void split_again(const split_job *job, int64_t begin, int64_t end) {
    int64_t first_part = frit_ceil_div(begin, part_length(job));
    split_and_sort(&(split_job){job->row, job->threads, begin, end - begin,
                                frit_ceil_div(end, part_length(job)) - first_part, job->parts + first_part,
                                job->items + begin, job->spare + begin, .spare = job->items + begin});
}

/* Sorts the buckets that start within the part. */
static void finish_buckets(void *context, int64_t index, int worker) {
    (void)worker;
    const split_job *job = context;
    int64_t first = part_start(job, index), limit = part_start(job, index + 1);
    int64_t share = frit_max(job->length / frit_threads_at_once(job->threads), 2 * part_length(job));
    uint64_t *spare = NULL; /* The buckets take turns in the room of the first ones, which stays in cache. */
    for (const int64_t *start = job->starts; *start < limit; start++) {
        int64_t begin = *start, count = start[1] - begin;
        if (begin < first || count == 0)
            continue;
        if (!job->source && count > share && job->digit.shift > job->row.rows->index_bits) {
            split_again(job, begin, begin + count);
            continue;
        }
        uint64_t *items = job->items + begin;
        spare = spare ? spare : job->spare + begin;
        frit_radix_sort(items, spare, count, job->row.rows->index_bits);
        frit_break_ties(&job->row, 0, items, spare, count);
        frit_write_results(&job->row, items, job->first + begin, job->first + begin + count);
    }
}

static void split_and_sort(split_job *job) {
    job->pass = MEASURE;
    frit_parallel_for(job->threads, job->part_count, pass_over_part, job);
    frit_item_range range = job->parts[0].range;
    for (int64_t i = 1; i < job->part_count; i++)
        range = join_ranges(range, job->parts[i].range);
    job->digit = frit_top_digit(range, job->row.rows->index_bits, FRIT_DIGIT_BITS);

    job->pass = COUNT;
    frit_parallel_for(job->threads, job->part_count, pass_over_part, job);
    job->summing_tasks = frit_min(frit_ceil_div(job->part_count * FRIT_BUCKETS, SUMMED_COUNTERS), FRIT_BUCKETS);
    frit_parallel_for(job->threads, job->summing_tasks, sum_counts, job);
    for (int bucket = 0; bucket < FRIT_BUCKETS; bucket++)
        job->starts[bucket + 1] += job->starts[bucket];

    job->pass = DISTRIBUTE;
    frit_parallel_for(job->threads, job->part_count, pass_over_part, job);
    frit_parallel_for(job->threads, job->part_count, finish_buckets, job);
}

static frit_status run_split_sort(const void *state, const frit_call *call) {
    const split_sort *sort = state;
    uint64_t *items = (uint64_t *)((char *)call->workspace + sort->items_offset);
    uint64_t *spare = (uint64_t *)((char *)call->workspace + sort->spare_offset);
    for (int64_t i = 0; i < sort->rows.count; i++) {
        frit_sort_row row = frit_sort_row_at(&sort->rows, call, i);
        if (sort->rows.length > MAX_UNSHARED_LENGTH || !frit_sort_around_common_key(&row, items, spare))
            split_and_sort(&(split_job){row, call->threads, 0, sort->rows.length, sort->part_count, call->workspace,
                                        .items = items, spare});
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
