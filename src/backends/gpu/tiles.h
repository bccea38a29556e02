/* Transposes through local memory. A work-group that computes one square tile first runs the *prefetch*: the part of
 * the kernel that makes its transposing loads, with each item standing in for its mirror image in the tile. So those
 * loads coalesce too, and the kernel proper finds their elements in local memory. */
#ifndef FRIT_BACKENDS_GPU_TILES_H
#define FRIT_BACKENDS_GPU_TILES_H

#include "kernel/kernel.h"

enum { FRIT_TILE_SIDE = 16 };

typedef enum frit_prefetch_role { FRIT_NOT_PREFETCHED, FRIT_LEADS_TO_TILE, FRIT_FILLS_TILE } frit_prefetch_role;

/* The role of each instruction, or NULL if no load can fill a tile. `is_transposed` has an entry for each array. */
const frit_prefetch_role *frit_find_prefetch(frit_arena *arena, const frit_kernel *kernel, const bool *is_transposed,
                                             int array_count);

#endif
