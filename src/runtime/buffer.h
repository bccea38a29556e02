/* An array on a device. Whoever reads its memory pins it first. Deleting it refuses new pins, and the memory goes with
 * the last one. Donation takes the memory only if nobody else can see it. Any thread may use a buffer.
 * Work in a stream *holds* its buffers: that keeps the memory too, but lets later work in the same stream take it over.
 * <frit/frit.h> declares copying and destroying, which deletes the buffer and drops the creator's reference. */
#ifndef FRIT_RUNTIME_BUFFER_H
#define FRIT_RUNTIME_BUFFER_H

#include "ops/sub_byte.h"
#include "runtime/device.h"
#include "runtime/event.h"
#include "runtime/packings.h"

/* The host's own memory, and how to say that Frit is done with it. */
typedef struct frit_loan {
    void (*give_back)(void *data, void *context); /* May be NULL. */
    void *context;
} frit_loan;

typedef struct frit_buffer {
    frit_device *device;
    frit_type type;
    void *data; /* Valid while it is pinned. It is the device's address. */
    /* These two are the front end's own, and start as 0. To all else, the elements are row-major. */
    int memory_kind;
    const void *layout;

    frit_pool_block *block;
    bool borrowed;
    bool may_overwrite; /* The front end sets it on borrowed memory that may be donated. That outlasts its heir. */
    frit_loan loan;
    frit_packing_owner packings; /* Barred if the memory is the host's, or once its address has been given out. */
    /* NULL unless a stream writes it. Then the elements are valid only once this has finished, and has succeeded. */
    frit_event *ready;
    atomic_int readers;                         /* Pieces of work in streams that have yet to read it, */
    _Atomic(const struct frit_stream *) reader; /* and their stream; NULL if there are several. */
    _Atomic uint64_t state;                     /* The counts of pins and holds, and flags. */
    atomic_uint references;                     /* The creator's, and one for each pin and each hold. */
    int64_t shape[];
} frit_buffer;

/* What an array takes in the device's memory. */
static inline int64_t frit_device_bytes(const frit_device *device, frit_type type) {
    return frit_stored_bytes(type, device->all->packs_sub_bytes);
}

static inline int64_t frit_buffer_bytes(const frit_buffer *buffer) {
    return frit_device_bytes(buffer->device, buffer->type);
}

static inline bool frit_buffer_is_read_only(const frit_buffer *buffer) {
    return buffer->borrowed && !buffer->may_overwrite;
}

/* The elements are not cleared. */
frit_status frit_buffer_create(frit_device *device, frit_type type, frit_buffer **out);
/* Uses dense host memory in place, and never writes to it; a device with memory of its own takes a copy. The loan is
 * given back only if this succeeds. */
frit_status frit_buffer_borrow(frit_device *device, frit_type type, const void *data, frit_loan loan,
                               frit_buffer **out);

/* From and to dense memory of the host's, which is packed if the buffer is. The first is for a new buffer, and the
 * second for one that is pinned. */
frit_status frit_buffer_fill(frit_buffer *buffer, const void *elements);
frit_status frit_buffer_fetch(const frit_buffer *buffer, void *elements);
/* Returns the outcome. If that is an error, it destroys the buffer, and leaves NULL. */
frit_status frit_buffer_keep_if(frit_status outcome, frit_buffer **made);
/* The elements where the host can read them: in place, or else copied to the arena. It may raise. */
const void *frit_buffer_on_host(frit_arena *arena, const frit_buffer *buffer);

frit_status frit_buffer_pin(frit_buffer *buffer);
void frit_buffer_unpin(frit_buffer *buffer);
void frit_buffer_delete(frit_buffer *buffer);
bool frit_buffer_is_deleted(const frit_buffer *buffer);
/* For one that is pinned, or that nobody else has seen yet. */
void frit_buffer_hold(frit_buffer *buffer);
void frit_buffer_let_go(frit_buffer *buffer);
/* Whether a pin's holder, whose work goes to this stream, would have to share it. The stream may be NULL. */
bool frit_buffer_is_shared(const frit_buffer *buffer, const struct frit_stream *stream);
/* Whether it is deleted, and nothing outside this stream will read it. */
bool frit_buffer_is_dropped(const frit_buffer *buffer, const struct frit_stream *stream);

static inline bool frit_buffer_is_ready(const frit_buffer *buffer) {
    return !buffer->ready || frit_event_is_finished(buffer->ready);
}

/* Waits until it is ready, and returns the failure of the work that wrote it. A token only orders work, and has
 * none. */
frit_status frit_buffer_wait(const frit_buffer *buffer, const atomic_bool *cancel);
/* Copies a pinned buffer's elements to a new one, on any device. */
frit_status frit_buffer_transfer(const frit_buffer *source, frit_buffer *copy);

/* Offers the buffer for donation; the caller holds a pin. If the buffer is neither shared nor read-only,
 * `*heir` is a new buffer of the given type on the same memory. Otherwise it is NULL. Until the donation is settled,
 * the donor refuses pins and still owns the memory, so the heir can be destroyed without harm to it. */
frit_status frit_buffer_offer(frit_buffer *donor, const struct frit_stream *stream, frit_type type, frit_buffer **heir);
/* Hands the memory to the heir and deletes the donor; or, if `heir` is NULL, withdraws the offer. */
void frit_buffer_settle(frit_buffer *donor, frit_buffer *heir);

#endif
