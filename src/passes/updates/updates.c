#include "passes/updates/updates.h"

#include "passes/updates/parts.h"

const frit_function *frit_find_updates(frit_arena *arena, const frit_function *function, bool is_strict) {
    /* These go from the outside in, since a sum that has moved into a region may move on from there. */
    function = frit_run_sweeps(arena, function, &(frit_sweepers){.outside_in = frit_sweep_barriers});
    function = frit_run_sweeps(arena, function,
                               &(frit_sweepers){.outside_in = frit_sweep_accumulators, .is_strict = is_strict});
    static frit_sweeper *const first[] = {frit_sweep_hard_forks, frit_sweep_sums,  frit_sweep_windows,
                                          frit_sweep_one_hots,   frit_sweep_loops, frit_sweep_selects,
                                          frit_sweep_layers};
    /* A loop's transposes go before its body is swept, since they stand between a select and the scan that it belongs
     * in. */
    function =
        frit_run_sweeps(arena, function, &(frit_sweepers){first, FRIT_COUNT(first), frit_sweep_loops, is_strict});
    /* These would hide chains and layers from the others. */
    static frit_sweeper *const last[] = {frit_sweep_forks, frit_sweep_undo_logs, frit_sweep_slices,
                                         frit_sweep_recurrences};
    return frit_run_sweeps(arena, function,
                           &(frit_sweepers){.at = last, .count = FRIT_COUNT(last), .is_strict = is_strict});
}
