/* The listeners are a lock-free stack. Finishing swaps the stack for a mark that says so. */
#include "runtime/event.h"

#include "base/os/semaphore.h"

#include <stdatomic.h>

typedef struct listening {
    frit_listener listener;
    void *context;
    struct listening *next;
} listening;

struct frit_event {
    _Atomic(listening *) listeners;
    atomic_int references;
    frit_status outcome;
    frit_allocator *heap;
};

static listening finished;
static frit_event done = {.listeners = &finished};

frit_status frit_event_create(frit_allocator *heap, frit_event **out) {
    *out = heap->allocate(heap, sizeof **out);
    if (!*out)
        return frit_out_of_memory();
    **out = (frit_event){.references = 1, .heap = heap};
    return NULL;
}

frit_event *frit_event_done(void) {
    return &done;
}

frit_event *frit_event_retain(frit_event *event) {
    if (event != &done)
        atomic_fetch_add(&event->references, 1);
    return event;
}

void frit_event_release(frit_event *event) {
    if (!event || event == &done || atomic_fetch_sub(&event->references, 1) > 1)
        return;
    assert(!event->listeners || frit_event_is_finished(event));
    frit_status_free(event->outcome);
    event->heap->release(event->heap, event);
}

void frit_event_finish(frit_event *event, frit_status outcome) {
    assert(!frit_event_is_finished(event));
    event->outcome = outcome;
    for (listening *entry = atomic_exchange(&event->listeners, &finished); entry;) {
        listening heard = *entry;
        event->heap->release(event->heap, entry);
        heard.listener(frit_status_copy(outcome), heard.context);
        entry = heard.next;
    }
}

bool frit_event_is_finished(const frit_event *event) {
    return atomic_load(&event->listeners) == &finished;
}

frit_status frit_event_listen(frit_event *event, frit_listener listener, void *context) {
    if (!frit_event_is_finished(event)) {
        listening *entry = event->heap->allocate(event->heap, sizeof *entry);
        if (!entry)
            return frit_out_of_memory();
        *entry = (listening){listener, context, NULL};
        while (entry->next != &finished)
            if (atomic_compare_exchange_weak(&event->listeners, &entry->next, entry))
                return NULL;
        event->heap->release(event->heap, entry);
    }
    listener(frit_status_copy(event->outcome), context);
    return NULL;
}

/* A wait may end before its listener is called, so the last of the two frees this. */
typedef struct waiting {
    frit_os_semaphore heard;
    atomic_int references;
    frit_allocator *heap;
} waiting;

static void release_waiting(waiting *w) {
    if (atomic_fetch_sub(&w->references, 1) > 1)
        return;
    frit_os_semaphore_end(&w->heard);
    w->heap->release(w->heap, w);
}

static void post(frit_status outcome, void *context) {
    frit_status_free(outcome);
    frit_post(&((waiting *)context)->heard);
    release_waiting(context);
}

/* With no memory to listen with, it polls. */
frit_status frit_event_wait(frit_event *event, const atomic_bool *cancel) {
    if (frit_event_is_finished(event))
        return NULL;
    waiting on_stack, *w = event->heap->allocate(event->heap, sizeof *w);
    w = w ? w : &on_stack;
    *w = (waiting){.references = 2, .heap = event->heap};
    frit_os_semaphore_begin(&w->heard);
    frit_status deaf = w == &on_stack ? frit_out_of_memory() : frit_event_listen(event, post, w), status = NULL;
    while (!frit_event_is_finished(event) && !(status = frit_check_cancel(cancel)))
        if (cancel || deaf)
            frit_wait_for_post_within(&w->heard, FRIT_CANCEL_POLL_NANOSECONDS);
        else
            frit_wait_for_post(&w->heard);
    if (w == &on_stack)
        frit_os_semaphore_end(&w->heard);
    else {
        w->references -= deaf != NULL;
        release_waiting(w);
    }
    frit_status_free(deaf);
    return status;
}

frit_status frit_event_outcome(const frit_event *event) {
    return frit_status_copy(event->outcome);
}
