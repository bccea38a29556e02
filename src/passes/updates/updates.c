#include "passes/updates/updates.h"

#include "passes/updates/parts.h"

/* A loop's transposes go before its body is swept, since they stand between a select and the scan that it belongs in.
 */
const frit_function *frit_find_updates(frit_arena *arena, const frit_function *function, bool is_strict) {
    static frit_sweeper *const all[] = {frit_sweep_windows, frit_sweep_one_hots, frit_sweep_loops, frit_sweep_selects,
                                        frit_sweep_layers};
    return frit_run_sweeps(arena, function, &(frit_sweepers){all, FRIT_COUNT(all), frit_sweep_loops, is_strict});
}
