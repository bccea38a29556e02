#ifndef FRIT_TESTS_GPU_CACHES_H
#define FRIT_TESTS_GPU_CACHES_H

#include "base/arena.h"

/* An empty folder, which is removed when the arena ends. */
const char *new_cache_folder(frit_arena *arena);

#endif
