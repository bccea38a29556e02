/* The disk cache of compiled kernels. It only saves time, so no fault of its own is an error. */
#ifndef FRIT_BACKENDS_GPU_CACHE_H
#define FRIT_BACKENDS_GPU_CACHE_H

#include "backends/gpu/gpu.h"

typedef struct frit_cache_entry {
    const char *folder, *path; /* NULL if there is no cache. */
    frit_str key;              /* The card, its toolchain and the source, whole. */
    frit_str binary;           /* Empty if the entry is absent, cut or damaged. */
} frit_cache_entry;

frit_cache_entry frit_find_cache_entry(frit_arena *arena, const frit_options *options, const frit_gpu *gpu,
                                       frit_str source);
/* Returns whether it did. */
bool frit_store_cache_entry(frit_arena *arena, const frit_options *options, const frit_cache_entry *entry);

#endif
