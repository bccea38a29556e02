/* Threads share a long scatter by the rule that the *owner computes*. Each owns a range of the result. It reads every
 * index, and makes only the updates that fall in its range:
 *
 *     for i0 in 0..100000                       for i0 in 0..100000
 *       for i1 in 0..64                  ->       if begin <= 64*data(i0) < end
 *         y[64*data(i0) + i1] += ...                for i1 in 0..64: vectorized by 16
 *
 * So each element gets its updates in the program's order, wherever the ranges are cut, and nothing is copied. */
#include "lower/schedule/scatters.h"

#include "ir/indexing.h"
#include "plan/nest.h"

enum {
    MIN_UPDATES_IN_LANES = 128, /* Fewer do not repay a copy of the region for each lane. */
    MAX_REGION_NODES = 12,
    MIN_OWNED_TASKS = 8, /* Each owner reads every index, so the work must be worth more than it is otherwise. */
    MIN_OWNED_WINDOW = 8,
    MIN_SIFTED_ELEMENTS = 1 << 16,
    MIN_COMPACTION = 8,
    MIN_UNCACHED_BYTES = 1 << 22,
    MIN_SHARED_CACHES = 4,
};

/* Whether two windows have the same elements, or else none in common. */
static bool has_disjoint_windows(const frit_node *scatter) {
    frit_indexing indexing = frit_indexing_of(scatter);
    frit_dims along = frit_operand_window_dims(&indexing);
    for (int i = 0; i < along.count; i++)
        if (frit_ints_find(indexing.index_map, along.at[i]) >= 0 &&
            frit_updates_of(scatter)->type.shape.at[indexing.window_dims.at[i]] > 1)
            return false;
    return true;
}

bool frit_can_scatter_by_lanes(const frit_accesses *accesses, int plain_level, int64_t extent) {
    return plain_level + 1 == accesses->loops.count && accesses->ordered_loops & frit_loop_bit(plain_level) &&
           extent >= MIN_UPDATES_IN_LANES && accesses->domain->root->regions[0]->node_count <= MAX_REGION_NODES;
}

/* Threads that write neighbouring elements of an array in their caches would pass its lines back and forth. */
bool frit_can_share_updates(const frit_node *scatter, const frit_machine *machine) {
    const frit_function *region = scatter->regions[0];
    return scatter->attrs.scatter->unique_indices && scatter->result_count == 1 &&
           region->results[0] == region->nodes[1] &&
           frit_type_bytes(scatter->result_types[0]) >= MIN_SHARED_CACHES * machine->caches.l2;
}

/* A single element costs about as much to sift as to write. That pays if most are dropped, as when an array is
 * compacted, or if they miss the cache. A monoid's are better regrouped in lanes. */
static bool gains_from_sifting_elements(const frit_node *scatter) {
    int64_t updates = frit_type_elements(frit_updates_of(scatter)->type);
    frit_type result = scatter->result_types[0];
    return updates >= MIN_SIFTED_ELEMENTS && !frit_can_scatter_in_parts(scatter) &&
           (updates >= MIN_COMPACTION * frit_type_elements(result) || frit_type_bytes(result) >= MIN_UNCACHED_BYTES);
}

static bool gains_from_owners(const frit_schedule *schedule, const frit_accesses *accesses, const frit_machine *machine,
                              int level) {
    const frit_node *scatter = accesses->domain->root;
    bool suits = level < schedule->count ? schedule->loops[level - 1].stride >= MIN_OWNED_WINDOW
                                         : gains_from_sifting_elements(scatter);
    /* A sieve would read the indices that a mask leaves out. */
    return suits && !schedule->grid.rank && !schedule->loops[level - 1].mask_bounds &&
           frit_tasks_worth(machine, schedule->cycles) >= MIN_OWNED_TASKS && has_disjoint_windows(scatter);
}

void frit_schedule_windows(frit_schedule *schedule, const frit_accesses *accesses, const frit_machine *machine,
                           int lanes) {
    int level = schedule->count;
    while (level && !(frit_collapsed_loops(schedule, level - 1, &accesses->loops) & accesses->ordered_loops))
        level--;
    bool has_owners = level && gains_from_owners(schedule, accesses, machine, level);
    if (has_owners) {
        int64_t elements = frit_type_elements(accesses->domain->root->result_types[0]);
        schedule->grid = (frit_kernel_grid){.rank = 1, .owned_elements = elements};
        schedule->loops[level - 1].kind = FRIT_LOOP_PLAIN;
        schedule->lanes = lanes;
    }
    if (has_owners || level < schedule->count)
        schedule->window_level = level;
}
