/* The devices of one client. Each has a pool of its own, and all share the threads. */
#ifndef FRIT_RUNTIME_DEVICE_H
#define FRIT_RUNTIME_DEVICE_H

#include "base/options.h"
#include "runtime/pool.h"
#include "runtime/threads.h"

#include <stdatomic.h>

typedef struct frit_device {
    struct frit_devices *all;
    int id; /* Its place in `all`. */
    frit_pool *pool;
    frit_driver *driver;
} frit_device;

/* Every buffer holds a reference, and so may outlive the client. */
typedef struct frit_devices {
    frit_allocator *heap;
    frit_threads *threads;
    int64_t memory_limit;     /* Of each: what the user stated, or what its own memory holds; or 0. */
    const char *limit_source; /* NULL if the user stated it. */
    const char *kind;         /* "cpu", a device's model, or that of the back end that programs are offered to. */
    void *owner;              /* The front end's own. */
    bool packs_sub_bytes;     /* In its buffers, as ops/sub_byte.h says. The front end sets it before it makes any. */
    _Atomic int64_t references;
    int count;
    frit_device at[];
} frit_devices;

/* `drivers` has one for each device, or is NULL if all are the host. */
frit_status frit_devices_create(frit_allocator *heap, const frit_options *options, frit_driver *const *drivers,
                                frit_devices **out);
void frit_devices_retain(frit_devices *devices);
void frit_devices_release(frit_devices *devices);

/* Whether the host can read and write the device's arrays in place. */
static inline bool frit_is_addressable(const frit_device *device) {
    return device->driver->is_host_memory;
}

#endif
