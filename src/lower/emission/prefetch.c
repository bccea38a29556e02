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
static int64_t bytes_read(const frit_emission *em, frit_noted_loads loads, frit_value address) {
    int64_t bytes = 0;
    for (const frit_noted_load *load = loads.at; load < loads.at + loads.count; load++)
        if (load->address == address)
            bytes += (int64_t)load->bytes * (load->index->varying ? em->e->lanes : 1);
    return bytes;
}

static bool fetch_later_region(frit_emission *em, frit_noted_loads loads, const frit_noted_load *load, int level,
                               const frit_index *trip, int64_t trips) {
    int64_t region = frit_factor_of(load->index, level), share = frit_ceil_div(region, trips);
    if (region <= 0 || region * load->bytes > MAX_REGION || share * load->bytes > bytes_read(em, loads, load->address))
        return false;
    int64_t distance = frit_max(region, MIN_DISTANCE / load->bytes);
    const frit_index *later = frit_index_affine(em->x, region_start(em->x, load->index, level), 1, distance);
    prefetch(em, load, frit_index_add(em->x, later, share, trip), share * load->bytes);
    return true;
}

/* Fetches the lines that the same loads will read for later columns. */
static void fetch_later_columns(frit_emission *em, frit_noted_loads loads, frit_value address) {
    const frit_index *last = NULL;
    for (const frit_noted_load *load = loads.at; load < loads.at + loads.count; load++) {
        int64_t step = frit_factor_of(load->index, FRIT_THIN_COLUMN);
        if (load->address != address || step <= 0)
            continue;
        const frit_index *index = frit_index_add(em->x, load->index, -1, frit_index_varying_part(em->x, load->index));
        const frit_index *apart = last ? frit_index_add(em->x, index, -1, last) : NULL;
        if (apart && !apart->count && llabs(apart->constant) * load->bytes < LINE_BYTES)
            continue;
        last = index;
        prefetch(em, load, frit_index_affine(em->x, index, 1, frit_max(step, LINE_BYTES / load->bytes)), 1);
    }
}

void frit_emit_prefetches(frit_emission *em, frit_noted_loads loads, int level, const frit_index *trip, int64_t trips) {
    for (const frit_noted_load *load = loads.at; load < loads.at + loads.count; load++) {
        const frit_noted_load *first = loads.at;
        while (first->address != load->address)
            first++;
        if (first == load && !fetch_later_region(em, loads, load, level, trip, trips))
            fetch_later_columns(em, loads, load->address);
    }
}
