/* Streams and events. Work runs as late as it may: on the thread that waits for it, or that finds its stream full.
 * So a missing wait gives a wrong result every time. No stream waits for another. */
#include "emulator.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_QUEUED = 1024, NON_BLOCKING = 1, DISABLE_TIMING = 2, EVENT_FLAGS = 7 };

struct emulated_work {
    emulated_work *next;
    emulated_job *job;
    max_align_t argument[];
};

typedef struct event {
    const emulated_card *card;
    unsigned flags;
    emulated_stream *stream; /* NULL until it is recorded. */
    uint64_t count;          /* Of the works that precede it. */
} event;

emulated_stream *emulated_stream_of(emulated_card *card, CUstream handle) {
    emulated_stream *stream = &card->null_stream;
    while (handle && stream && stream != handle)
        stream = stream->next;
    if (!stream)
        emulated_misuse(INVALID_HANDLE, "a stream is not of the current context");
    return stream;
}

emulated_handle *emulated_new_handle(emulated_card *card) {
    emulated_handle *handle = emulated_new(sizeof *handle);
    handle->stream = &card->null_stream;
    return handle;
}

bool emulated_owns(const emulated_card *card, const emulated_handle *handle) {
    return (handle && handle->stream->card == card) ||
           emulated_misuse(0, "a library's handle is not of the current context");
}

bool emulated_set_stream(emulated_card *card, emulated_handle *handle, CUstream stream) {
    emulated_stream *own = emulated_owns(card, handle) ? emulated_stream_of(card, stream) : NULL;
    if (own)
        handle->stream = own;
    return own;
}

/* A card keeps subnormals, whatever mode the waiting thread is in. After a fault, it drops its work. */
void emulated_run_until(emulated_stream *stream, uint64_t count) {
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    while (stream->begun < count) {
        emulated_work *work = stream->first;
        stream->first = work->next;
        stream->begun++;
        if (!stream->card->fault)
            work->job(stream->card, work->argument);
        free(work);
    }
    fesetenv(&callers);
}

void emulated_enqueue(emulated_stream *stream, emulated_job *job, const void *argument, size_t bytes) {
    if (stream->added - stream->begun >= MOST_QUEUED)
        emulated_run_until(stream, stream->begun + 1);
    emulated_work *work = emulated_new(sizeof *work + bytes);
    work->job = job;
    memcpy(work->argument, argument, bytes);
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    stream->added++;
}

void emulated_finish(emulated_card *card) {
    for (emulated_stream *stream = &card->null_stream; stream; stream = stream->next)
        emulated_run_until(stream, stream->added);
}

/* A query that finds work left runs one, so that polling comes to an end. */
static CUresult await(emulated_stream *stream, uint64_t count, bool only_asks) {
    if (only_asks && stream->begun < count) {
        emulated_run_until(stream, stream->begun + 1);
        return NOT_READY;
    }
    emulated_run_until(stream, count);
    return stream->card->fault;
}

CUresult cuCtxSynchronize(void) {
    ENTER();
    emulated_finish(call.card);
    return call.card->fault;
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags) {
    ENTER();
    if (flags != NON_BLOCKING)
        return emulated_misuse(INVALID_VALUE, "only streams that do not block are emulated");
    emulated_stream *stream = *handle = emulated_new(sizeof *stream);
    *stream = (emulated_stream){call.card, .next = call.card->null_stream.next};
    call.card->null_stream.next = stream;
    return 0;
}

static CUresult await_stream(CUstream handle, bool only_asks) {
    ENTER();
    emulated_stream *stream = emulated_stream_of(call.card, handle);
    return stream ? await(stream, stream->added, only_asks) : INVALID_HANDLE;
}

CUresult cuStreamSynchronize(CUstream stream) {
    return await_stream(stream, false);
}

CUresult cuStreamQuery(CUstream stream) {
    return await_stream(stream, true);
}

CUresult cuEventCreate(CUevent *handle, unsigned flags) {
    ENTER();
    if (flags & ~(unsigned)EVENT_FLAGS)
        return emulated_misuse(INVALID_VALUE, "an event has unknown flags");
    event *e = *handle = emulated_new(sizeof *e);
    *e = (event){call.card, .flags = flags};
    return 0;
}

CUresult cuEventDestroy_v2(CUevent handle) {
    ENTER();
    free(handle);
    return 0;
}

CUresult cuEventRecord(CUevent handle, CUstream stream) {
    ENTER();
    event *e = handle;
    if (e->card != call.card)
        return emulated_misuse(INVALID_HANDLE, "an event is not of the current context");
    if (!(e->stream = emulated_stream_of(call.card, stream)))
        return INVALID_HANDLE;
    e->count = e->stream->added;
    return 0;
}

static CUresult await_event(const event *e, bool only_asks) {
    ENTER();
    return e->stream ? await(e->stream, e->count, only_asks) : 0;
}

CUresult cuEventSynchronize(CUevent handle) {
    return await_event(handle, false);
}

CUresult cuEventQuery(CUevent handle) {
    return await_event(handle, true);
}

/* On an emulated card's clock, each work takes a millisecond. */
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    ENTER();
    const event *a = start, *b = end;
    if (!a->stream || !b->stream || (a->flags | b->flags) & DISABLE_TIMING)
        return emulated_misuse(INVALID_HANDLE, "an event was never recorded, or keeps no time");
    if (a->stream->begun < a->count || b->stream->begun < b->count)
        return NOT_READY;
    *milliseconds = (float)(int64_t)(b->count - a->count);
    return 0;
}
