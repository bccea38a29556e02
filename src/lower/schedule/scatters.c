/* Threads share a scatter of wide windows by the rule that the *owner computes*. Each owns a range of the result. It
 * reads every index, and makes only the updates that fall in its range:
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
    MIN_OWNED_WINDOW = 8, /* A smaller window costs less to write than to skip. */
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

void frit_schedule_windows(frit_schedule *schedule, const frit_accesses *accesses, const frit_machine *machine) {
    int level = schedule->count;
    int64_t window = 1;
    while (level && !(frit_collapsed_loops(schedule, level - 1, &accesses->loops) & accesses->ordered_loops))
        window *= schedule->loops[--level].extent;
    if (!level || level == schedule->count)
        return;
    schedule->window_level = level;
    const frit_node *scatter = accesses->domain->root;
    if (!schedule->grid.rank && window >= MIN_OWNED_WINDOW && frit_tasks_worth(machine, schedule->cycles) >= 2 &&
        has_disjoint_windows(scatter))
        schedule->grid = (frit_kernel_grid){.rank = 1, .owned_elements = frit_type_elements(scatter->result_types[0])};
}
