#include "runtime/buffer.h"

enum { DELETED = 1, OFFERED = 2, ONE_PIN = 4 };
#define ONE_HOLD (UINT64_C(1) << 32)

/* Returns NULL if the host has no memory. */
static frit_buffer *new_buffer(frit_device *device, frit_type type, void *data) {
    frit_allocator *heap = device->all->heap;
    frit_buffer *buffer = heap->allocate(heap, sizeof *buffer + sizeof(int64_t) * (size_t)type.shape.count);
    if (!buffer)
        return NULL;
    *buffer = (frit_buffer){device, {type.dtype, {buffer->shape, type.shape.count}}, data, .references = 1};
    for (int i = 0; i < type.shape.count; i++)
        buffer->shape[i] = type.shape.at[i];
    frit_devices_retain(device->all);
    return buffer;
}

frit_status frit_buffer_create(frit_device *device, frit_type type, frit_buffer **out) {
    *out = NULL;
    frit_pool_block *block;
    FRIT_TRY(frit_pool_allocate(device->pool, (size_t)frit_device_bytes(device, type), FRIT_FOR_ARRAY, &block));
    *out = new_buffer(device, type, frit_block_address(block));
    if (!*out) {
        frit_pool_free(device->pool, block);
        return frit_out_of_memory();
    }
    (*out)->block = block;
    return NULL;
}

static frit_copy whole_copy(const frit_buffer *buffer, void *to, const void *from) {
    return (frit_copy){to, from, frit_buffer_bytes(buffer), buffer->device->all->threads};
}

frit_status frit_buffer_fill(frit_buffer *buffer, const void *elements) {
    return frit_driver_write(buffer->device->driver, FRIT_TRANSFER_QUEUE, whole_copy(buffer, buffer->data, elements));
}

frit_status frit_buffer_fetch(const frit_buffer *buffer, void *elements) {
    return frit_driver_read(buffer->device->driver, FRIT_TRANSFER_QUEUE, whole_copy(buffer, elements, buffer->data));
}

const void *frit_buffer_on_host(frit_arena *arena, const frit_buffer *buffer) {
    if (frit_is_addressable(buffer->device))
        return buffer->data;
    void *elements = frit_arena_bytes(arena, (size_t)frit_buffer_bytes(buffer));
    frit_require(frit_buffer_fetch(buffer, elements));
    return elements;
}

frit_status frit_buffer_keep_if(frit_status outcome, frit_buffer **made) {
    if (outcome) {
        frit_buffer_destroy(*made);
        *made = NULL;
    }
    return outcome;
}

frit_status frit_buffer_borrow(frit_device *device, frit_type type, const void *data, frit_loan loan,
                               frit_buffer **out) {
    *out = NULL;
    if (!frit_is_addressable(device)) {
        FRIT_TRY(frit_buffer_create(device, type, out));
        FRIT_TRY(frit_buffer_keep_if(frit_buffer_fill(*out, data), out));
        if (loan.give_back)
            loan.give_back((void *)data, loan.context);
        return NULL;
    }
    FRIT_TRY(frit_pool_borrow(device->pool, (size_t)frit_device_bytes(device, type)));
    *out = new_buffer(device, type, (void *)data);
    if (!*out) {
        frit_pool_give_back(device->pool, (size_t)frit_device_bytes(device, type));
        return frit_out_of_memory();
    }
    (*out)->borrowed = true;
    frit_bar_packings(&(*out)->packings);
    (*out)->loan = loan;
    return NULL;
}

frit_status frit_buffer_transfer(const frit_buffer *source, frit_buffer *copy) {
    if (frit_is_addressable(source->device))
        return frit_buffer_fill(copy, source->data);
    if (frit_is_addressable(copy->device))
        return frit_buffer_fetch(source, copy->data);
    frit_driver *driver = source->device->driver;
    if (driver == copy->device->driver) {
        FRIT_TRY(frit_driver_copy(driver, whole_copy(source, copy->data, source->data)));
        return frit_driver_finish(driver);
    }
    frit_allocator *heap = source->device->all->heap;
    void *elements = heap->allocate(heap, (size_t)frit_buffer_bytes(source) + 1);
    frit_status status = elements ? frit_buffer_fetch(source, elements) : frit_out_of_memory();
    status = status ? status : frit_buffer_fill(copy, elements);
    heap->release(heap, elements);
    return status;
}

frit_status frit_buffer_copy(frit_buffer *source, frit_device *device, frit_buffer **out) {
    if (out)
        *out = NULL;
    if (!source || !device || !out)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "frit_buffer_copy: no argument may be NULL");
    FRIT_TRY(frit_buffer_pin(source));
    frit_status status = frit_buffer_create(device, source->type, out);
    if (*out)
        status = frit_buffer_keep_if(frit_buffer_transfer(source, *out), out);
    frit_buffer_unpin(source);
    return status;
}

static void free_memory(frit_buffer *buffer) {
    frit_drop_packings(&buffer->packings);
    frit_pool_free(buffer->device->pool, buffer->block);
    if (buffer->borrowed)
        frit_pool_give_back(buffer->device->pool, (size_t)frit_buffer_bytes(buffer));
    if (buffer->loan.give_back)
        buffer->loan.give_back(buffer->data, buffer->loan.context);
}

static void drop_reference(frit_buffer *buffer) {
    if (atomic_fetch_sub(&buffer->references, 1) > 1)
        return;
    frit_devices *devices = buffer->device->all;
    frit_event_release(buffer->ready);
    devices->heap->release(devices->heap, buffer);
    frit_devices_release(devices);
}

void frit_buffer_destroy(frit_buffer *buffer) {
    if (!buffer)
        return;
    frit_buffer_delete(buffer);
    drop_reference(buffer);
}

frit_status frit_buffer_pin(frit_buffer *buffer) {
    uint64_t state = atomic_load(&buffer->state);
    do {
        if (state & (DELETED | OFFERED))
            return frit_errorf(FRIT_INVALID_ARGUMENT, "the buffer has been deleted or donated");
    } while (!atomic_compare_exchange_weak(&buffer->state, &state, state + ONE_PIN));
    atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
    return NULL;
}

static void end_use(frit_buffer *buffer, uint64_t one) {
    uint64_t before = atomic_fetch_sub(&buffer->state, one);
    assert(before >= one);
    if (before == (one | DELETED))
        free_memory(buffer);
    drop_reference(buffer);
}

void frit_buffer_unpin(frit_buffer *buffer) {
    end_use(buffer, ONE_PIN);
}

void frit_buffer_hold(frit_buffer *buffer) {
    atomic_fetch_add(&buffer->state, ONE_HOLD);
    atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
}

void frit_buffer_let_go(frit_buffer *buffer) {
    end_use(buffer, ONE_HOLD);
}

void frit_buffer_delete(frit_buffer *buffer) {
    if (atomic_fetch_or(&buffer->state, DELETED) == 0)
        free_memory(buffer);
}

bool frit_buffer_is_deleted(const frit_buffer *buffer) {
    return atomic_load(&buffer->state) & DELETED;
}

static uint64_t count_pins(uint64_t state) {
    return state % ONE_HOLD / ONE_PIN;
}

static bool has_other_readers(const frit_buffer *buffer, const struct frit_stream *stream) {
    return buffer->readers && (!stream || buffer->reader != stream);
}

bool frit_buffer_is_shared(const frit_buffer *buffer, const struct frit_stream *stream) {
    return count_pins(buffer->state) > 1 || has_other_readers(buffer, stream);
}

bool frit_buffer_is_dropped(const frit_buffer *buffer, const struct frit_stream *stream) {
    uint64_t state = buffer->state;
    return state & DELETED && !count_pins(state) && !has_other_readers(buffer, stream);
}

frit_status frit_buffer_wait(const frit_buffer *buffer, const atomic_bool *cancel) {
    if (!buffer->ready)
        return NULL;
    FRIT_TRY(frit_event_wait(buffer->ready, cancel));
    return buffer->type.dtype == FRIT_TOKEN ? NULL : frit_event_outcome(buffer->ready);
}

/* A reader is counted before it gives up its pin. So once the offer has stopped new pins, none can be missed. */
frit_status frit_buffer_offer(frit_buffer *donor, const struct frit_stream *stream, frit_type type,
                              frit_buffer **heir) {
    assert(frit_device_bytes(donor->device, type) <= frit_buffer_bytes(donor));
    *heir = NULL;
    uint64_t state = donor->state;
    do {
        if (frit_buffer_is_read_only(donor) || state % ONE_HOLD != ONE_PIN)
            return NULL;
    } while (!atomic_compare_exchange_weak(&donor->state, &state, state | OFFERED));
    if (has_other_readers(donor, stream)) {
        frit_buffer_settle(donor, NULL);
        return NULL;
    }
    *heir = new_buffer(donor->device, type, donor->data);
    if (*heir)
        return NULL;
    frit_buffer_settle(donor, NULL);
    return frit_out_of_memory();
}

void frit_buffer_settle(frit_buffer *donor, frit_buffer *heir) {
    if (heir) {
        heir->block = donor->block;
        donor->block = NULL;
        frit_buffer_delete(donor);
    }
    atomic_fetch_and(&donor->state, ~(uint64_t)OFFERED);
}
