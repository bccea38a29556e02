/* The host's memory as a device. It has no queues: each call does its work before it returns. */
#include "base/os/segments.h"
#include "runtime/copy.h"
#include "runtime/driver.h"

static void *map(frit_driver *driver, size_t bytes) {
    (void)driver;
    return frit_map_segment(bytes);
}

static void unmap(frit_driver *driver, void *segment, size_t bytes) {
    (void)driver;
    (void)frit_unmap_segment(segment, bytes, true, true);
}

static frit_status copy_within(frit_driver *driver, frit_copy copy) {
    (void)driver;
    frit_copy_bytes(copy.threads, copy.to, copy.from, copy.bytes);
    return NULL;
}

static frit_status transfer(frit_driver *driver, frit_queue queue, frit_copy copy) {
    (void)queue;
    return copy_within(driver, copy);
}

static frit_status finish(frit_driver *driver) {
    (void)driver;
    return NULL;
}

static const frit_driver_calls calls = {map, unmap, transfer, transfer, copy_within, finish, NULL};

frit_driver frit_host_driver = {&calls, .is_host_memory = true};
