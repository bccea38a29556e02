/* The device interface: all that the runtime needs of a device's memory. Any thread may use a driver, and it lasts as
 * long as the process.
 *
 * Every device's memory has addresses, so the pool and the executor do the same arithmetic on all of them. But only a
 * driver may read or write at them, unless `is_host_memory`. */
#ifndef FRIT_RUNTIME_DRIVER_H
#define FRIT_RUNTIME_DRIVER_H

#include "runtime/threads.h"

typedef struct frit_driver frit_driver;

/* Each queue does its work in order, and neither need wait for the other. Programs run on the first. */
typedef enum frit_queue { FRIT_COMPUTE_QUEUE, FRIT_TRANSFER_QUEUE, FRIT_QUEUE_COUNT } frit_queue;

typedef struct frit_copy {
    void *to;
    const void *from;
    int64_t bytes;         /* A driver is never given 0. */
    frit_threads *threads; /* They may share the work. It may be NULL. */
} frit_copy;

typedef struct frit_driver_calls {
    /* A segment of memory, or NULL if the device has no room. */
    void *(*map)(frit_driver *driver, size_t bytes);
    void (*unmap)(frit_driver *driver, void *segment, size_t bytes);
    /* From the host's memory, and to it. Both return when they are done. */
    frit_status (*write)(frit_driver *driver, frit_queue queue, frit_copy copy);
    frit_status (*read)(frit_driver *driver, frit_queue queue, frit_copy copy);
    /* Within the device. It need only be added to the compute queue. */
    frit_status (*copy)(frit_driver *driver, frit_copy copy);
    /* Waits until the compute queue has done all that it has now. */
    frit_status (*finish)(frit_driver *driver);
    /* NULL for the host. Calls `queue`, waits for what that adds to the compute queue, and writes how long the device
     * took over it. If the device did no part of it, the nanoseconds may stay as they were. */
    frit_status (*time)(frit_driver *driver, frit_status (*queue)(const void *context), const void *context,
                        int64_t *nanoseconds);
} frit_driver_calls;

/* A back end's own record of a device starts with this. */
struct frit_driver {
    const frit_driver_calls *calls;
    /* The memory is the process's own pages. So the host can address it, a pool can give back any part of a segment,
     * and it counts against the machine's free memory. */
    bool is_host_memory;
    atomic_bool has_passed; /* The self-check, which may precede its first use. */
    size_t largest_segment; /* That it can map; 0 stands for any size. */
    /* What made it useless for the rest of the process; or NULL. It is set once, and is the cause of all that follows.
     */
    _Atomic(frit_status) failure;
};

extern frit_driver frit_host_driver;

/* A copy; or NULL, if the device is in order. */
static inline frit_status frit_driver_failure(frit_driver *driver) {
    return frit_status_copy(atomic_load(&driver->failure));
}

static inline frit_status frit_driver_write(frit_driver *driver, frit_queue queue, frit_copy copy) {
    return copy.bytes ? driver->calls->write(driver, queue, copy) : NULL;
}

static inline frit_status frit_driver_read(frit_driver *driver, frit_queue queue, frit_copy copy) {
    return copy.bytes ? driver->calls->read(driver, queue, copy) : NULL;
}

static inline frit_status frit_driver_copy(frit_driver *driver, frit_copy copy) {
    return copy.bytes ? driver->calls->copy(driver, copy) : NULL;
}

static inline frit_status frit_driver_finish(frit_driver *driver) {
    return driver->calls->finish(driver);
}

#endif
