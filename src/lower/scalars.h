#ifndef FRIT_LOWER_SCALARS_H
#define FRIT_LOWER_SCALARS_H

#include "kernel/kernel.h"
#include "ops/types.h"

/* Returns the same kernel with the integers whose lanes are all equal computed as indices, and with those that are
 * invariant hoisted. `read_only` lists the arguments whose arrays nothing writes while it runs. */
frit_kernel frit_scalarize_kernel(frit_arena *arena, const frit_kernel *kernel, frit_ints read_only);

#endif
