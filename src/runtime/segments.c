#include "runtime/segments.h"

#include "base/reclaim.h"

typedef struct mapping {
    frit_driver *driver;
    size_t bytes;
    void *address;
} mapping;

static void unmap(void *resource) {
    const mapping *m = resource;
    frit_status_free(frit_driver_finish(m->driver));
    m->driver->calls->unmap(m->driver, m->address, m->bytes);
}

void *frit_map_in_arena(frit_arena *arena, frit_driver *driver, size_t bytes) {
    mapping *m = FRIT_COPY(arena, mapping, (&(mapping){driver, bytes ? bytes : 1, NULL}), 1);
    bool is_allowed = !driver->largest_segment || bytes <= driver->largest_segment;
    if (is_allowed && !(m->address = driver->calls->map(driver, m->bytes)) && frit_release_kept_memory())
        m->address = driver->calls->map(driver, m->bytes);
    if (!m->address) {
        frit_require(frit_driver_failure(driver));
        frit_fail(FRIT_RESOURCE_EXHAUSTED,
                  "out of memory: the device has no room for %zu bytes in one piece; drop some arrays that are held",
                  bytes);
    }
    frit_arena_defer(arena, unmap, m);
    return m->address;
}
