/* One lock guards all the streams. A stream belongs to a thread while it has work or is reserved, and is otherwise free
 * for any. Streams and their threads are never destroyed. */
#include "runtime/stream.h"

#include "base/os/semaphore.h"
#include "base/os/thread.h"
#include "runtime/watchdog.h"

#include <stdlib.h>
#include <unistd.h>

/* Two long launches keep the threads busy while the caller prepares a third. More are let in while they cost little. */
enum { ALWAYS_QUEUED = 2, MOST_LONG = 32, MOST_QUEUED = 1024, MOST_QUEUED_BYTES = 64 << 20 };
enum { EXIT_MILLISECONDS = 10 * 1000 }; /* For a kernel to end, once its work is stopped. */

typedef struct shared_scratch {
    frit_pool *pool;
    frit_pool_block *block;
    size_t bytes;
    int users;
    struct shared_scratch *next;
} shared_scratch;

struct frit_stream {
    pthread_t owner;
    int reservations;
    int presses; /* Of Ctrl-C, when its owner took it. */
    frit_work *first, *last;
    int count, long_count, effect_count;
    int64_t bytes;
    shared_scratch *scratch;
    frit_os_semaphore queued;
    struct frit_stream *next;
};

static struct {
    frit_lock lock;
    frit_stream *list;
    atomic_int effect_count, running_count;
    atomic_bool is_exiting;
    /* Only a signal's handler writes these. */
    _Atomic(pthread_t) main_thread;
    atomic_int presses;
    atomic_bool ends_script;
} all;

static _Thread_local const frit_stream *served; /* The stream whose thread this is. */

static bool is_taken(const frit_stream *stream) {
    return stream->count || stream->reservations;
}

static int presses_heard(const frit_stream *stream) {
    int presses = all.presses;
    return presses && pthread_equal(stream->owner, all.main_thread) ? presses - stream->presses : 0;
}

static bool is_own(const frit_stream *stream) {
    return is_taken(stream) && pthread_equal(stream->owner, pthread_self());
}

static bool is_current(const frit_stream *stream) {
    return is_own(stream) && !presses_heard(stream);
}

static void count_work(frit_stream *stream, const frit_work *work, int sign) {
    stream->count += sign;
    stream->long_count += sign * work->is_long;
    stream->effect_count += sign * work->has_effects;
    all.effect_count += sign * work->has_effects;
    stream->bytes += sign * work->bytes;
}

static void announce(frit_work *work, frit_status outcome) {
    frit_status news = frit_status_code(outcome) == FRIT_CANCELLED ? NULL : frit_status_copy(outcome);
    frit_event_finish(work->ready, outcome);
    frit_event_finish(work->done, news);
}

static void release_events(frit_work *work) {
    frit_event_release(work->ready);
    frit_event_release(work->done);
    work->ready = work->done = NULL;
}

/* Even stopped work waits for all its inputs, because it may own memory that earlier work is still writing. */
static frit_status wait_for_inputs(const frit_work *work) {
    frit_status first = NULL;
    for (int i = 0; i < work->input_count; i++) {
        frit_status failure = frit_buffer_wait(work->buffers[i], NULL);
        frit_status_free(first ? failure : NULL);
        first = first ? first : failure;
    }
    return first ? first : frit_check_cancel(&work->stop);
}

/* Once the process is exiting, nothing starts, and nobody is told of an end: they may be gone. */
static frit_status run_unless_exiting(frit_work *work, frit_status failure) {
    all.running_count++;
    frit_status outcome = all.is_exiting ? failure : work->run(work, failure);
    all.running_count--;
    while (all.is_exiting)
        pause();
    return outcome;
}

/* Whoever hears that the work is done finds its memory free, and its inputs free to be donated. */
static void run_first(frit_stream *stream) {
    frit_lock_acquire(&all.lock);
    frit_work *work = stream->first;
    frit_lock_release(&all.lock);
    frit_status outcome = run_unless_exiting(work, wait_for_inputs(work));
    frit_lock_acquire(&all.lock);
    int input_count = work->input_count, count = work->count;
    work->input_count = work->count = 0;
    frit_lock_release(&all.lock);
    for (int i = 0; i < count; i++) {
        work->buffers[i]->readers -= i < input_count;
        frit_buffer_let_go(work->buffers[i]);
    }
    frit_lock_acquire(&all.lock);
    stream->first = work->next;
    count_work(stream, work, -1);
    frit_lock_release(&all.lock);
    announce(work, outcome);
    release_events(work);
    work->destroy(work);
}

static void *serve(void *context) {
    frit_stream *stream = context;
    served = stream;
    frit_set_thread_name("frit-stream");
    for (;;) {
        frit_wait_for_post(&stream->queued);
        run_first(stream);
    }
    return NULL;
}

static void stop_all(frit_stream *stream) {
    for (frit_work *work = stream->first; work; work = work->next)
        work->stop = true;
}

static bool is_wanted(const frit_stream *stream) {
    for (const frit_work *work = stream->first; work; work = work->next) {
        if (work->input_count == work->count && !work->has_effects && work->count)
            return true; /* It copies to the host. */
        for (int i = work->input_count; i < work->count; i++)
            if (work->buffers[i]->type.dtype != FRIT_TOKEN && !frit_buffer_is_dropped(work->buffers[i], stream))
                return true;
    }
    return false;
}

/* The watchdog calls this, again and again for as long as it returns true. */
static bool stop_interrupted(void) {
    bool is_any_left = false;
    frit_lock_acquire(&all.lock);
    for (frit_stream *stream = all.list; stream; stream = stream->next) {
        int presses = is_taken(stream) ? presses_heard(stream) : 0;
        if (presses > 1 || (presses && all.ends_script && !stream->reservations && !is_wanted(stream)))
            stop_all(stream);
        is_any_left |= presses > 0;
    }
    frit_lock_release(&all.lock);
    return is_any_left;
}

void frit_streams_interrupt(pthread_t main_thread, bool ends_script) {
    all.main_thread = main_thread;
    all.ends_script = ends_script;
    all.presses++;
    frit_watchdog_alert();
}

typedef bool (*stream_test)(const frit_stream *stream, const void *context);

/* Waits for the first work of a stream that passes the test, if there is one. */
static frit_status wait_for_one(stream_test passes, const void *context, const atomic_bool *cancel, bool *waited) {
    frit_lock_acquire(&all.lock);
    frit_stream *stream = all.list;
    while (stream && !(stream->first && passes(stream, context)))
        stream = stream->next;
    frit_event *done = stream ? frit_event_retain(stream->first->done) : NULL;
    frit_lock_release(&all.lock);
    *waited = done != NULL;
    frit_status status = done ? frit_event_wait(done, cancel) : NULL;
    frit_event_release(done);
    return status;
}

static frit_status wait_for_all(stream_test passes, const void *context, const atomic_bool *cancel) {
    for (bool waited = true; waited;)
        FRIT_TRY(wait_for_one(passes, context, cancel, &waited));
    return NULL;
}

typedef struct admission {
    const frit_stream *stream;
    const frit_work *work;
} admission;

static bool is_full(const frit_stream *stream, const void *context) {
    const admission *a = context;
    const frit_work *work = a->work;
    bool is_free = work->is_long ? stream->long_count < ALWAYS_QUEUED : work->bytes <= MOST_QUEUED_BYTES / MOST_QUEUED;
    bool is_cheap = stream->bytes + work->bytes <= MOST_QUEUED_BYTES && stream->long_count + work->is_long <= MOST_LONG;
    return stream == a->stream && (stream->count >= MOST_QUEUED || !(is_free || is_cheap));
}

static bool is_callers(const frit_stream *stream, const void *context) {
    (void)context;
    return is_own(stream);
}

static bool holds_spare_memory(const frit_stream *stream, const void *context) {
    (void)context;
    return is_own(stream) || (stream->count > 1 && stream != served);
}

static bool is_current_with(const frit_stream *stream, const void *effects_only) {
    return is_current(stream) && (stream->effect_count || !effects_only);
}

/* A forked child has none of the threads. The work that they had will never be done, and keeps its memory. */
static void forget_threads(void *context) {
    (void)context;
    for (frit_stream *stream = all.list; stream; stream = stream->next)
        for (frit_work *work = stream->first; work; work = work->next)
            announce(work, frit_errorf(FRIT_FAILED_PRECONDITION, "the process forked before this was computed"));
    all.list = NULL;
    all.effect_count = all.running_count = 0;
}

/* Stops every stream, or those with effects, and waits a while for the count to reach 0. */
static void stop_and_wait(bool effects_only, const atomic_int *count) {
    frit_lock_acquire(&all.lock);
    for (frit_stream *stream = all.list; stream; stream = stream->next)
        if (stream->effect_count || !effects_only)
            stop_all(stream);
    frit_lock_release(&all.lock);
    for (int waited = 0; *count && waited < EXIT_MILLISECONDS && !served; waited++)
        usleep(1000);
}

/* No program may be running while the libraries that it calls are taken down. */
static void stop_at_exit(void) {
    all.is_exiting = true;
    stop_and_wait(false, &all.running_count);
}

static void begin(void) {
    frit_lock_begin(&all.lock, forget_threads, NULL);
    (void)atexit(stop_at_exit);
}

static void begin_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, begin);
}

/* The caller holds the lock. The thread blocks no signal, since a process that a callback starts would inherit that. */
static frit_stream *add_stream(void) {
    frit_stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return NULL;
    frit_os_semaphore_begin(&stream->queued);
    pthread_t thread;
    if (frit_create_thread(&thread, serve, stream) != 0) {
        free(stream);
        return NULL;
    }
    pthread_detach(thread);
    stream->next = all.list;
    return all.list = stream;
}

static frit_stream *reserve(void) {
    frit_lock_acquire(&all.lock);
    frit_stream *found = NULL;
    for (frit_stream *stream = all.list; stream && !(found && is_taken(found)); stream = stream->next)
        if (is_current(stream) || (!found && !is_taken(stream)))
            found = stream;
    found = found ? found : add_stream();
    if (found && !is_taken(found)) {
        found->owner = pthread_self();
        found->presses = all.presses;
    }
    if (found)
        found->reservations++;
    frit_lock_release(&all.lock);
    return found;
}

frit_status frit_stream_open(frit_allocator *heap, frit_work *work, frit_stream **out) {
    *out = NULL;
    begin_once();
    frit_status status = frit_event_create(heap, &work->ready);
    status = status ? status : frit_event_create(heap, &work->done);
    if (!status && frit_watchdog_start(stop_interrupted))
        *out = reserve();
    if (!*out)
        release_events(work);
    return status;
}

void frit_stream_withdraw(frit_stream *stream, frit_work *work) {
    release_events(work);
    frit_lock_acquire(&all.lock);
    stream->reservations--;
    frit_lock_release(&all.lock);
}

void frit_stream_submit(frit_stream *stream, frit_work *work) {
    frit_lock_acquire(&all.lock);
    for (int i = 0; i < work->count; i++) {
        frit_buffer *buffer = work->buffers[i];
        frit_buffer_hold(buffer);
        if (i >= work->input_count) {
            buffer->ready = frit_event_retain(buffer->type.dtype == FRIT_TOKEN ? work->done : work->ready);
            continue;
        }
        buffer->reader = !buffer->readers || buffer->reader == stream ? stream : NULL;
        buffer->readers++;
        frit_buffer_unpin(buffer); /* It is held, so this frees nothing. */
    }
    work->next = NULL;
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    count_work(stream, work, 1);
    stream->reservations--;
    frit_lock_release(&all.lock);
    frit_post(&stream->queued);
}

frit_status frit_stream_admit(frit_stream *stream, const frit_work *work, const atomic_bool *cancel) {
    return wait_for_all(is_full, &(admission){stream, work}, cancel);
}

bool frit_stream_has_effects(void) {
    if (!all.effect_count)
        return false;
    frit_lock_acquire(&all.lock);
    frit_stream *stream = all.list;
    while (stream && !is_current_with(stream, &all))
        stream = stream->next;
    frit_lock_release(&all.lock);
    return stream != NULL;
}

frit_status frit_streams_make_room(const atomic_bool *cancel, bool *waited) {
    begin_once();
    return wait_for_one(holds_spare_memory, NULL, cancel, waited);
}

frit_status frit_streams_drain(const atomic_bool *cancel) {
    begin_once();
    return wait_for_all(is_callers, NULL, cancel);
}

frit_status frit_streams_catch_up(const atomic_bool *cancel) {
    begin_once();
    return wait_for_all(is_current_with, NULL, cancel);
}

void frit_streams_end_effects(const atomic_bool *cancel) {
    begin_once();
    frit_status_free(wait_for_all(is_current_with, &all, cancel));
    stop_and_wait(true, &all.effect_count);
}

frit_pool_block *frit_stream_share_scratch(frit_stream *stream, frit_pool *pool, size_t bytes) {
    frit_lock_acquire(&all.lock);
    shared_scratch *scratch = stream->scratch;
    while (scratch && (scratch->pool != pool || scratch->bytes < bytes))
        scratch = scratch->next;
    if (scratch)
        scratch->users++;
    frit_lock_release(&all.lock);
    return scratch ? scratch->block : NULL;
}

frit_status frit_stream_add_scratch(frit_stream *stream, frit_pool *pool, frit_pool_block *block, size_t bytes) {
    shared_scratch *scratch = malloc(sizeof *scratch);
    if (!scratch) {
        frit_pool_free(pool, block);
        return frit_out_of_memory();
    }
    frit_lock_acquire(&all.lock);
    *scratch = (shared_scratch){pool, block, bytes, .users = 1, .next = stream->scratch};
    stream->scratch = scratch;
    frit_lock_release(&all.lock);
    return NULL;
}

void frit_stream_release_scratch(frit_stream *stream, frit_pool_block *block) {
    frit_lock_acquire(&all.lock);
    shared_scratch **place = &stream->scratch;
    while ((*place)->block != block)
        place = &(*place)->next;
    shared_scratch *scratch = *place;
    bool is_last = --scratch->users == 0;
    if (is_last)
        *place = scratch->next;
    frit_lock_release(&all.lock);
    if (is_last) {
        frit_pool_free(scratch->pool, block);
        free(scratch);
    }
}
