#include "lower/schedule/streaming.h"

enum {
    MAX_STREAMS = 4, /* A core gathers only a few lines at once. */
    LEAST_SHARE = 4, /* Smaller results than one part in this many of the last cache may well stay in it. */
    SMALLEST_STORE = 16,
};

/* Whether the nest writes each result from front to back, in aligned vectors. */
static bool writes_whole_vectors(const frit_schedule *schedule, const frit_domain *domain) {
    const frit_loop *inner = &schedule->loops[schedule->outer_count - 1];
    for (int level = 0; level < schedule->outer_count - 1; level++)
        if (schedule->loops[level].kind != FRIT_LOOP_PLAIN)
            return false;
    for (int i = 0; i < domain->nest->result_count; i++) {
        frit_dtype dtype = domain->nest->results[i]->type.dtype;
        if (frit_dtype_is(dtype, FRIT_KIND_COMPLEX) || frit_dtypes[dtype].bytes * schedule->lanes < SMALLEST_STORE)
            return false;
    }
    return inner->kind == FRIT_LOOP_VECTORIZED && !inner->splits.count &&
           (schedule->outer_count == 1 || inner->extent % schedule->lanes == 0);
}

bool frit_should_stream(const frit_schedule *schedule, const frit_domain *domain, const frit_machine *machine) {
    const frit_function *nest = domain->nest;
    if (domain->root || !schedule->outer_count || nest->result_count > MAX_STREAMS)
        return false;
    int64_t read = 0, written = 0;
    for (int i = 0; i < nest->result_count; i++)
        written += frit_type_bytes(nest->results[i]->type);
    for (int i = 0; i < nest->parameter_count; i++)
        read += frit_min(frit_type_bytes(nest->nodes[i]->type), written);
    bool outgrows_cache = written >= machine->caches.l3 / LEAST_SHARE && read + written > machine->caches.l3 * 3 / 2;
    bool waits_for_memory = schedule->cycles < machine->costs.memory_byte * (double)(read + written);
    return outgrows_cache && waits_for_memory && writes_whole_vectors(schedule, domain);
}
