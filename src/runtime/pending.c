#include "runtime/pending.h"

typedef struct frit_pending {
    void *event;
    frit_pool_block *scratch;
    int argument_count, count;
    frit_buffer *buffers[]; /* The arguments, and then the results. */
} frit_pending;

/* The last pin may take the devices with it, so the buffers go last. */
static frit_status settle(frit_device *device, frit_pending *pending) {
    if (!pending)
        return NULL;
    frit_allocator *heap = device->all->heap;
    frit_status status = device->gpu->driver->wait(device->gpu, pending->event);
    frit_pool_free(device->pool, pending->scratch);
    for (int i = 0; i < pending->count; i++) {
        if (i >= pending->argument_count && status)
            frit_buffer_delete(pending->buffers[i]);
        if (i >= pending->argument_count)
            atomic_store(&pending->buffers[i]->is_awaited, false);
        frit_buffer_unpin(pending->buffers[i]);
    }
    heap->release(heap, pending);
    return status;
}

frit_status frit_settle_device(frit_device *device) {
    return device->gpu ? settle(device, atomic_exchange(&device->pending, NULL)) : NULL;
}

bool frit_leave_pending(frit_device *device, const frit_launch_memory *memory) {
    frit_allocator *heap = device->all->heap;
    int count = memory->argument_count + memory->result_count;
    frit_pending *pending = heap->allocate(heap, sizeof *pending + sizeof(frit_buffer *) * (size_t)count);
    if (!pending)
        return false;
    *pending = (frit_pending){NULL, memory->scratch, memory->argument_count, count};
    frit_status unrecorded = device->gpu->driver->record(device->gpu, &pending->event);
    if (unrecorded) {
        frit_status_free(unrecorded);
        heap->release(heap, pending);
        return false;
    }
    for (int i = 0; i < memory->argument_count; i++)
        pending->buffers[i] = memory->arguments[i];
    for (int i = 0; i < memory->result_count; i++) {
        pending->buffers[memory->argument_count + i] = memory->results[i];
        frit_status_free(frit_buffer_pin(memory->results[i]));
        atomic_store(&memory->results[i]->is_awaited, true);
    }
    /* Another thread may have left one meanwhile. If that failed, its own results say so. */
    frit_status_free(settle(device, atomic_exchange(&device->pending, pending)));
    return true;
}
