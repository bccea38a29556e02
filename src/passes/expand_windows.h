/* Windowed ops as plain reductions over a view, so that one lowering serves them all. */
#ifndef FRIT_PASSES_EXPAND_WINDOWS_H
#define FRIT_PASSES_EXPAND_WINDOWS_H

#include "passes/rewrite.h"

/* Pads and dilates `x` with `fill`, and lays out its windows. Each dimension whose window is longer than 1, or that
 * has a stride, adds one dimension at the end. */
const frit_node *frit_build_windows(frit_builder *b, const frit_node *x, const frit_node *fill,
                                    const frit_window_attrs *window);

bool frit_expand_cumulative(const frit_match *m);
bool frit_expand_reduce_window(const frit_match *m);
bool frit_expand_select_and_scatter(const frit_match *m);

#endif
