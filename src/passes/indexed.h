/* The passes for windows, transposed convolutions, gathers and scatters. Each file opens with an example. */
#ifndef FRIT_PASSES_INDEXED_H
#define FRIT_PASSES_INDEXED_H

#include "passes/rewrite.h"

/* Makes the phases of a transposed convolution into output features. It costs some memory. */
extern const frit_pass frit_sub_pixels_pass;
bool frit_has_sub_pixels(const frit_function *function);
/* Unrolls binary searches, and narrows the gathers, scatters and running counts that do more than is needed. */
extern const frit_pass frit_lookups_pass;
bool frit_has_lookups(const frit_function *function);
/* Transposes the arrays of a long scatter whose updates are columns. It costs some memory. */
extern const frit_pass frit_scatter_rows_pass;
bool frit_scatters_long_rows(const frit_function *function);
/* Joins scatters that have the same indices. It costs some memory. Returns the same function if it finds none. */
const frit_function *frit_pair_scatters(frit_arena *arena, const frit_function *function);
/* A rule for a scatter into a few bins, which makes each a reduction. */
bool frit_reduce_each_bin(const frit_match *match);
/* Reduces wide windows by scans, and along one dimension at a time. It costs some memory. */
extern const frit_pass frit_sliding_windows_pass;
bool frit_has_wide_windows(const frit_function *function);

#endif
