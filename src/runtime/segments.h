/* A device's memory for a short while, apart from its pool. */
#ifndef FRIT_RUNTIME_SEGMENTS_H
#define FRIT_RUNTIME_SEGMENTS_H

#include "base/arena.h"
#include "runtime/driver.h"

/* It lasts as long as the arena, and until the device has done its work. Raises if the device has no room. */
void *frit_map_in_arena(frit_arena *arena, frit_driver *driver, size_t bytes);

#endif
