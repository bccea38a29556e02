#include "runtime/device.h"

#include "base/os/processors.h"

frit_status frit_devices_create(frit_allocator *heap, const frit_options *options, frit_driver *const *drivers,
                                frit_devices **out) {
    *out = NULL;
    frit_devices *devices = heap->allocate(heap, sizeof *devices + sizeof(frit_device) * (size_t)options->devices);
    if (!devices)
        return frit_out_of_memory();
    *devices = (frit_devices){.heap = heap,
                              .kind = "cpu",
                              .references = 1,
                              .memory_limit = options->memory_limit_source && !drivers ? 0 : options->memory_limit,
                              .limit_source = options->memory_limit_source};
    frit_status status = frit_threads_create_with(
        heap, (frit_threads_request){options->threads, .processors = frit_allowed_processors()}, &devices->threads);
    for (; !status && devices->count < options->devices; devices->count++) {
        frit_device *device = &devices->at[devices->count];
        *device = (frit_device){
            .all = devices, .id = devices->count, .driver = drivers ? drivers[devices->count] : &frit_host_driver};
        status = frit_pool_create(heap, device->driver, (size_t)devices->memory_limit, &device->pool);
    }
    if (status)
        frit_devices_release(devices);
    else
        *out = devices;
    return status;
}

void frit_devices_retain(frit_devices *devices) {
    atomic_fetch_add_explicit(&devices->references, 1, memory_order_relaxed);
}

void frit_devices_release(frit_devices *devices) {
    if (!devices || atomic_fetch_sub(&devices->references, 1) > 1)
        return;
    for (int i = 0; i < devices->count; i++)
        frit_pool_destroy(devices->at[i].pool);
    frit_threads_destroy(devices->threads);
    devices->heap->release(devices->heap, devices);
}
