/* Software prefetching. A tile reads several short runs of memory at once, which a processor's own prefetcher follows
 * badly. But together they cover a contiguous region, so each trip fetches the next few lines of a later region, and
 * the memory sees one sequential stream:
 *
 *     for n:  for t in 0..6:  load w[1536*n + 384*r + 64*t] for r in 0..4
 *                             prefetch w[1536*(n + 3) + 256*t + 64*i] for i in 0..4 */
#include "lower/emission/emission.h"

#include <stdlib.h>

enum {
    LINE_BYTES = 64,
    MIN_DISTANCE = 8192,    /* In bytes: more than the memory delivers within its latency. */
    MAX_REGION = 512 << 10, /* Two must fit in the L2 cache. */
};

typedef struct prefetcher {
    frit_emission *em;
    const frit_thin_schedule *schedule;
    const frit_index *const *trips;
    frit_noted_loads loads;
} prefetcher;

/* The terms of the index that the loops inside the level do not change. */
static const frit_index *region_start(frit_indexer *x, const frit_index *index, int level) {
    const frit_index *start = index;
    for (const frit_index_term *term = index->terms; term < index->terms + index->count; term++)
        if (term->atom->varying || frit_loop_depth(term->atom->loops) > level + 1)
            start = frit_index_add(x, start, -term->factor, frit_index_leaf(x, *term->atom));
    return start;
}

static void prefetch(frit_emission *em, const frit_noted_load *load, const frit_index *index, int64_t bytes) {
    frit_instruction hint = frit_address_of(em->e, load->address, index, load->bytes);
    hint.op = FRIT_K_PREFETCH;
    for (int64_t done = 0; done < bytes; done += LINE_BYTES, hint.immediate += LINE_BYTES)
        frit_emit(em->e, hint);
}

/* An upper bound on what the loads read of one array. */
static int64_t bytes_read(const prefetcher *p, frit_value address) {
    int64_t bytes = 0;
    for (const frit_noted_load *load = p->loads.at; load < p->loads.at + p->loads.count; load++)
        if (load->address == address)
            bytes += (int64_t)load->bytes * (load->index->varying ? p->schedule->lanes : 1);
    return bytes;
}

/* Each trip of the loop at `level` reads a contiguous region. False if the array is not read that way. */
static bool fetch_later_region(const prefetcher *p, const frit_noted_load *load, int level) {
    frit_indexer *x = p->em->x;
    const frit_index *trip = frit_index_constant(x, 0);
    int64_t trips = 1;
    for (int inner = p->schedule->count - 1; inner > level; trips *= frit_thin_trips(&p->schedule->loops[inner--]))
        trip = frit_index_add(x, trip, trips, p->trips[inner]);
    int64_t region = frit_factor_of(load->index, level), share = frit_ceil_div(region, trips);
    if (region <= 0 || region * load->bytes > MAX_REGION || share * load->bytes > bytes_read(p, load->address))
        return false;
    int64_t distance = frit_max(region, MIN_DISTANCE / load->bytes);
    const frit_index *later = frit_index_affine(x, region_start(x, load->index, level), 1, distance);
    prefetch(p->em, load, frit_index_add(x, later, share, trip), share * load->bytes);
    return true;
}

/* How far from the load's index to fetch, or NULL. The loops go down a panel's terms and then across its columns, so
 * the same number of trips can go across the next group's columns and then down its terms, as they lie in memory. */
static const frit_index *into_next_group(const prefetcher *p, const frit_index *index) {
    frit_indexer *x = p->em->x;
    int columns = frit_thin_level(p->schedule, FRIT_THIN_COLUMN), terms = frit_thin_level(p->schedule, FRIT_THIN_TERM);
    int groups = frit_thin_level(p->schedule, FRIT_THIN_GROUP);
    bool has_groups = frit_thin_trips(&p->schedule->loops[groups]) > 1;
    int64_t next = frit_factor_of(index, has_groups ? groups : frit_thin_level(p->schedule, FRIT_THIN_SPLIT));
    int64_t down = frit_factor_of(index, terms), across = frit_factor_of(index, columns);
    if (!next || !down)
        return next ? frit_index_constant(x, next) : NULL;
    int64_t width = frit_thin_trips(&p->schedule->loops[columns]);
    const frit_index *trip =
        frit_index_add(x, p->trips[terms], frit_thin_trips(&p->schedule->loops[terms]), p->trips[columns]);
    const frit_index *term = frit_index_quotient(x, trip, width), *column = frit_index_remainder(x, trip, width, term);
    const frit_index *offset = frit_index_affine(x, frit_index_add(x, term, -1, p->trips[terms]), down, next);
    return frit_index_add(x, offset, across, frit_index_add(x, column, -1, p->trips[columns]));
}

static const frit_index *into_next_columns(const prefetcher *p, const frit_noted_load *load) {
    int64_t step = frit_factor_of(load->index, frit_thin_level(p->schedule, FRIT_THIN_COLUMN));
    return step > 0 ? frit_index_constant(p->em->x, frit_max(step, LINE_BYTES / load->bytes)) : NULL;
}

/* Fetches a later line for each line that the loads of an array read. */
static void fetch_later_lines(const prefetcher *p, frit_value address) {
    frit_indexer *x = p->em->x;
    const frit_index *last = NULL;
    for (const frit_noted_load *load = p->loads.at; load < p->loads.at + p->loads.count; load++) {
        if (load->address != address)
            continue;
        const frit_index *index = frit_index_add(x, load->index, -1, frit_index_varying_part(x, load->index));
        const frit_index *apart = last ? frit_index_add(x, index, -1, last) : NULL;
        if (apart && !apart->count && llabs(apart->constant) * load->bytes < LINE_BYTES)
            continue;
        last = index;
        const frit_index *offset = p->schedule->accumulates ? into_next_group(p, index) : into_next_columns(p, load);
        if (offset)
            prefetch(p->em, load, frit_index_add(x, index, 1, offset), 1);
    }
}

void frit_emit_prefetches(frit_emission *em, const frit_thin_schedule *schedule, const frit_index *const *trips,
                          frit_noted_loads loads) {
    prefetcher p = {em, schedule, trips, loads};
    int level = frit_thin_level(schedule, schedule->by_columns ? FRIT_THIN_SPLIT : FRIT_THIN_COLUMN);
    if (schedule->by_columns && frit_thin_trips(&schedule->loops[level]) == 1)
        level = frit_thin_level(schedule, FRIT_THIN_BATCH);
    for (const frit_noted_load *load = loads.at; load < loads.at + loads.count; load++) {
        const frit_noted_load *first = loads.at;
        while (first->address != load->address)
            first++;
        if (first == load && (schedule->accumulates || !fetch_later_region(&p, load, level)))
            fetch_later_lines(&p, load->address);
    }
}
