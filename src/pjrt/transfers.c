#include "pjrt/transfers.h"

#include "pjrt/callbacks.h"
#include "pjrt/interrupts.h"
#include "pjrt/layouts.h"
#include "runtime/copy.h"
#include "runtime/stream.h"

#include <stdlib.h>

typedef struct transfer {
    frit_work work;          /* First, so that the work leads here. */
    frit_buffer *buffers[2]; /* The source, and its copy; or else it goes to `data`. */
    void *data;
    frit_dims order;
} transfer;

frit_status frit_pjrt_create_buffer(frit_device *device, frit_type type, frit_buffer **out) {
    for (bool may_wait = !frit_is_calling_back();;) {
        frit_status refused = frit_buffer_create(device, type, out);
        if (!refused || !may_wait)
            return refused;
        frit_status_free(refused);
        FRIT_TRY(frit_pjrt_stop_listening(frit_streams_make_room(frit_pjrt_listen(), &may_wait)));
    }
}

frit_status frit_pjrt_wait(const frit_buffer *buffer) {
    return frit_buffer_is_ready(buffer) ? NULL
                                        : frit_pjrt_stop_listening(frit_event_wait(buffer->ready, frit_pjrt_listen()));
}

void frit_pjrt_expect_wait(const frit_buffer *buffer) {
    if (!frit_buffer_is_ready(buffer) && frit_pjrt_listen())
        frit_pjrt_stop_listening(NULL);
}

static frit_status fetch_elements(const frit_buffer *buffer, void *elements) {
    FRIT_TRY(frit_buffer_fetch(buffer, elements));
    if (frit_is_sub_byte(buffer->type.dtype))
        frit_unpack_sub_bytes(buffer->type, elements, elements);
    return NULL;
}

/* From memory that is packed, or that the host cannot address, the elements come by way of a dense copy. */
static frit_status fetch_in_order(frit_buffer *buffer, frit_ints order, void *data) {
    frit_ints own = FRIT_VIEW(frit_pjrt_layout_of(buffer)->order);
    if (frit_ints_equal(order, own))
        return fetch_elements(buffer, data);
    bool in_place = frit_is_addressable(buffer->device) && !frit_is_sub_byte(buffer->type.dtype);
    void *fetched = in_place ? NULL : malloc((size_t)frit_type_bytes(buffer->type) + 1);
    if (!in_place && !fetched)
        return frit_out_of_memory();
    frit_dims dense = frit_pjrt_strides(buffer->type, own);
    frit_dims shape = frit_dims_pick(buffer->type.shape, order), strides = frit_dims_pick(FRIT_VIEW(dense), order);
    frit_status status = fetched ? fetch_elements(buffer, fetched) : NULL;
    if (!status)
        frit_copy_strided(buffer->device->all->threads, data, fetched ? fetched : buffer->data,
                          (frit_type){buffer->type.dtype, FRIT_VIEW(shape)}, strides.at);
    free(fetched);
    return status;
}

static frit_status run_transfer(frit_work *work, frit_status failure) {
    const transfer *t = (const transfer *)work;
    FRIT_TRY(failure);
    return t->buffers[1] ? frit_buffer_transfer(t->buffers[0], t->buffers[1])
                         : fetch_in_order(t->buffers[0], FRIT_VIEW(t->order), t->data);
}

static void free_transfer(frit_work *work) {
    free(work);
}

/* The source is pinned, and this takes the pin over. `done` may be NULL. */
static frit_status start(transfer *t, frit_event **done) {
    frit_buffer *source = t->buffers[0];
    transfer *queued = frit_buffer_is_ready(source) ? NULL : malloc(sizeof *queued);
    frit_stream *stream = NULL;
    if (queued) {
        *queued = *t;
        queued->work = (frit_work){run_transfer, free_transfer, queued->buffers, 1, .count = t->buffers[1] ? 2 : 1};
        frit_status_free(frit_stream_open(source->device->all->heap, &queued->work, &stream));
    }
    if (stream) {
        if (done)
            *done = frit_event_retain(queued->work.ready);
        frit_stream_submit(stream, &queued->work);
        return NULL;
    }
    free(queued);
    frit_status status = run_transfer(&t->work, frit_buffer_wait(source, NULL));
    frit_buffer_unpin(source);
    return status;
}

frit_status frit_pjrt_fetch(frit_buffer *source, frit_ints order, void *data, frit_event **done) {
    transfer t = {.buffers = {source}, data, frit_dims_of(order)};
    *done = frit_event_done();
    FRIT_TRY(frit_buffer_pin(source));
    frit_pjrt_expect_wait(source);
    return start(&t, done);
}

frit_status frit_pjrt_copy(frit_buffer *source, frit_device *device, frit_buffer **out) {
    FRIT_TRY(frit_pjrt_create_buffer(device, source->type, out));
    (*out)->layout = source->layout;
    FRIT_TRY(frit_buffer_keep_if(frit_buffer_pin(source), out));
    return frit_buffer_keep_if(start(&(transfer){.buffers = {source, *out}}, NULL), out);
}
