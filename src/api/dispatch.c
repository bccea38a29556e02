/* A call takes one of three routes.
 *
 *   inline    It is expected to be short, and its arguments are ready.
 *   queued    It is expected to be long, or must wait for other work anyway.
 *   on trial  It has been short so far, but the data decide how long it loops. It runs inline against a deadline, with
 *             nothing committed. If it misses the deadline, it is undone and queued. */
#include "api/dispatch.h"

#include "base/clock.h"
#include "runtime/watchdog.h"

enum {
    LONG_NANOSECONDS = 1000 * 1000, /* Going to a stream and back costs a few hundredths of this. */
    MOST_SAVED_BYTES = 32 << 10,    /* Of the arguments that a trial overwrites: about a microsecond of copying. */
};

typedef enum route { INLINE, QUEUED, ON_TRIAL } route;

/* One allocation, with the arrays after it. */
typedef struct call {
    frit_work work; /* First, so that the work leads here. Its buffers are all the arguments, then all the results. */
    frit_dispatch_request request;
    const frit_executable_info *info;
    frit_allocator *heap;
    int device_count;
    frit_launch_state *launches;
    frit_participant *participants;
    void **addresses;
    atomic_bool *cancel;
    bool is_listening;
} call;

static atomic_bool *cancel_flag(call *c) {
    if (!c->is_listening && c->request.listen)
        c->cancel = c->request.listen();
    c->is_listening = true;
    return c->cancel;
}

static bool spans_processes(const call *c) {
    return c->request.group && frit_spans_processes(c->request.group);
}

/* Returns NULL if there is no memory. */
static call *make_call(const frit_dispatch_request *request, int devices) {
    const frit_executable_info *info = frit_executable_describe(request->executable);
    int arguments = request->launches->argument_count, results = info->signature.result_count;
    size_t buffers = (size_t)devices * (size_t)(arguments + results);
    size_t device_bytes = sizeof(frit_launch_state) + (request->group ? sizeof(frit_participant) : 0);
    frit_allocator *heap = request->launches->device->all->heap;
    call *c = heap->allocate(heap, sizeof *c + 2 * buffers * sizeof(void *) + (size_t)devices * device_bytes);
    if (!c)
        return NULL;
    *c = (call){{.buffers = (frit_buffer **)(c + 1), .input_count = devices * arguments, .count = (int)buffers},
                *request,
                info,
                heap,
                .device_count = devices};
    c->addresses = (void **)(c->work.buffers + buffers);
    c->launches = (frit_launch_state *)(c->addresses + buffers);
    c->participants = (frit_participant *)(c->launches + devices);
    for (int d = 0; d < devices; d++) {
        frit_buffer **own = c->work.buffers + d * arguments;
        for (int i = 0; i < arguments; i++)
            own[i] = request->launches[d].arguments[i];
        c->launches[d] = (frit_launch_state){.request = request->launches[d],
                                             .results = c->work.buffers + c->work.input_count + d * results};
        c->launches[d].request.arguments = own;
    }
    /* Collectives count as effects in the graph, but only those between processes are seen outside it. */
    c->work.has_effects =
        spans_processes(c) || (info->has_effects && (!request->group || request->group->calls_front_end));
    return c;
}

static void end_launches(call *c, bool keeps_results) {
    for (int d = 0; d < c->device_count; d++)
        frit_end_launch(&c->launches[d], keeps_results);
}

static bool is_donor_in_use(const call *c, const frit_launch_state *launch) {
    for (int i = 0; i < c->info->signature.result_count; i++) {
        int donor = c->info->signature.result_aliases[i];
        if (donor >= 0 && donor < launch->request.argument_count && launch->request.arguments[donor]->readers)
            return true;
    }
    return false;
}

static route choose_route(call *c) {
    const frit_forecast *forecast = c->request.forecast;
    if (!forecast)
        return INLINE;
    bool must_wait = c->work.has_effects && frit_stream_has_effects();
    for (int i = 0; i < c->work.input_count; i++) {
        if (c->work.buffers[i]->borrowed) /* Its owner may write to it as soon as the call returns. */
            return INLINE;
        must_wait |= !frit_buffer_is_ready(c->work.buffers[i]);
    }
    for (int d = 0; d < c->device_count && forecast->donated_bytes; d++)
        must_wait |= is_donor_in_use(c, &c->launches[d]);
    bool can_undo = !c->request.group && !c->info->capabilities.is_asynchronous && !c->info->has_effects &&
                    forecast->donated_bytes <= MOST_SAVED_BYTES;
    c->work.is_long = forecast->expected >= LONG_NANOSECONDS || (forecast->is_open_ended && !can_undo);
    return c->work.is_long || must_wait ? QUEUED : forecast->is_open_ended ? ON_TRIAL : INLINE;
}

/* Returns the first failure among the arguments that are ready. If it `waits`, that is all of them. */
static frit_status check_arguments(call *c, bool waits) {
    for (int i = 0; i < c->work.input_count; i++) {
        bool is_ready = frit_buffer_is_ready(c->work.buffers[i]);
        if (c->work.buffers[i]->ready && (is_ready || waits))
            FRIT_TRY(frit_buffer_wait(c->work.buffers[i], is_ready ? NULL : cancel_flag(c)));
    }
    return NULL;
}

/* The fastest plan is given up only when no queued work is left to wait for. So the plan, and with it the last digits
 * of the results, does not depend on how far the caller has run ahead. */
static frit_status prepare_launches(call *c, frit_stream *stream) {
    for (bool keeps_plan = !c->request.is_nested;;) {
        frit_status status = NULL;
        for (int d = 0; d < c->device_count && !status; d++) {
            frit_launch_state *launch = &c->launches[d];
            launch->executable = c->request.executable;
            launch->stream = stream;
            launch->keeps_plan = keeps_plan;
            status = frit_prepare_launch(launch);
        }
        if (!keeps_plan || frit_status_code(status) != FRIT_RESOURCE_EXHAUSTED)
            return status;
        frit_status_free(status);
        end_launches(c, false);
        FRIT_TRY(frit_streams_make_room(cancel_flag(c), &keeps_plan));
    }
}

/* This is the last moment at which Ctrl-C costs nothing. */
static frit_status prepare(call *c, frit_stream *stream) {
    frit_status status = check_arguments(c, !stream);
    status = status ? status : prepare_launches(c, stream);
    status = status ? status : frit_check_cancel(c->cancel);
    if (c->request.group)
        status = frit_agree_to_run(c->request.group, status, c->cancel);
    if (status)
        end_launches(c, false);
    return status;
}

static void commit(call *c) {
    for (int d = 0; d < c->device_count; d++)
        frit_commit_launch(&c->launches[d]);
}

static void give_results(const call *c) {
    for (int d = 0; d < c->device_count; d++)
        for (int i = 0; i < c->launches[d].made; i++)
            c->request.results[d][i] = c->launches[d].results[i];
}

/* Consumes `failure`, and with one runs nothing. The time of a callback says nothing about the next call's. */
static frit_status run(call *c, frit_status failure, atomic_bool *stop) {
    bool is_timed = c->request.forecast && c->request.forecast->is_timed && !c->work.has_effects;
    int64_t start = is_timed ? frit_nanoseconds() : 0;
    if (c->request.group) {
        failure = frit_run_group(c->request.group, c->launches, c->participants, c->addresses, failure,
                                 stop ? stop : &c->work.stop);
    } else if (!failure) {
        c->launches->request.cancel = stop;
        failure = frit_run_launch(c->launches, c->addresses);
    }
    if (is_timed && !failure)
        frit_update_forecast(c->request.forecast, frit_nanoseconds() - start);
    return failure;
}

/* The permit is taken before the commit, so that Ctrl-C can end a wait for it at no cost. */
static frit_status begin_inline(call *c, bool *has_permit) {
    FRIT_TRY(prepare(c, NULL));
    frit_threads *threads = c->launches->request.device->all->threads;
    *has_permit = !c->request.group && !frit_threads_own_semaphore();
    if (!*has_permit || frit_threads_try_enter(threads))
        return NULL;
    frit_status status = frit_threads_enter(threads, cancel_flag(c));
    if (status)
        end_launches(c, false);
    return status;
}

static frit_status end_inline(call *c, bool has_permit, frit_status outcome) {
    if (has_permit)
        frit_threads_leave();
    if (!outcome)
        give_results(c);
    end_launches(c, !outcome);
    return outcome;
}

/* A short run is better finished than stopped, which would cost its donated arguments. */
static frit_status run_inline(call *c) {
    const frit_forecast *forecast = c->request.forecast;
    bool is_short = forecast && forecast->expected < LONG_NANOSECONDS && !forecast->is_open_ended, has_permit;
    if (c->work.has_effects && !c->request.is_nested && frit_stream_has_effects())
        FRIT_TRY(frit_streams_catch_up(cancel_flag(c)));
    FRIT_TRY(begin_inline(c, &has_permit));
    commit(c);
    return end_inline(c, has_permit, run(c, NULL, is_short && !c->work.has_effects ? NULL : c->cancel));
}

/* Copies the arguments that the launch overwrites to `saved`, or back from there. */
static void save_arguments(const frit_launch_state *launch, char *saved, bool restores) {
    for (int i = 0; i < launch->made; i++) {
        const frit_buffer *donor = frit_overwritten_argument(launch, i);
        size_t bytes = donor ? (size_t)frit_buffer_bytes(launch->results[i]) : 0;
        if (bytes)
            memcpy(restores ? donor->data : saved, restores ? saved : donor->data, bytes);
        saved += bytes;
    }
}

/* If this fails, it has changed nothing. With CANCELLED, and no Ctrl-C, the deadline was missed. */
static frit_status run_on_trial(call *c) {
    bool has_permit;
    FRIT_TRY(begin_inline(c, &has_permit));
    char saved[MOST_SAVED_BYTES];
    save_arguments(c->launches, saved, false);
    frit_deadline deadline;
    bool is_watched = frit_deadline_begin(&deadline, LONG_NANOSECONDS);
    frit_status status = run(c, NULL, is_watched ? &deadline.has_passed : c->cancel);
    frit_deadline_end(&deadline);
    status = status ? status : frit_check_cancel(c->cancel);
    if (status)
        save_arguments(c->launches, saved, true);
    else
        commit(c);
    return end_inline(c, has_permit, status);
}

static frit_status run_work(frit_work *work, frit_status failure) {
    call *c = (call *)work;
    failure = run(c, failure, &work->stop);
    for (int d = 0; d < c->device_count; d++)
        frit_free_launch_scratch(&c->launches[d]);
    return failure;
}

static void destroy_work(frit_work *work) {
    call *c = (call *)work;
    c->request.release(c->request.owner);
    c->heap->release(c->heap, c);
}

/* The new results, and the arguments that may live on only for this call, as a batch does. */
static int64_t count_queued_bytes(const call *c) {
    int64_t bytes = -c->device_count * c->request.forecast->donated_bytes;
    for (int i = 0; i < c->info->signature.result_count; i++)
        bytes += c->info->signature.result_aliases[i] < 0
                     ? c->device_count * frit_type_bytes(c->info->signature.results[i])
                     : 0;
    for (int i = 0; i < c->work.input_count; i++)
        bytes += c->work.buffers[i]->readers ? 0 : frit_buffer_bytes(c->work.buffers[i]);
    return frit_max(bytes, 0);
}

static frit_status enqueue(call *c, frit_stream *stream, frit_event **done) {
    c->work.bytes = count_queued_bytes(c);
    frit_status status = frit_stream_admit(stream, &c->work, cancel_flag(c));
    status = status ? status : prepare(c, stream);
    if (status) {
        frit_stream_withdraw(stream, &c->work);
        return status;
    }
    commit(c);
    give_results(c);
    c->work.run = run_work;
    c->work.destroy = destroy_work;
    *done = frit_event_retain(c->work.done);
    frit_stream_submit(stream, &c->work);
    return NULL;
}

static frit_status follow_route(call *c, frit_event **done) {
    if (c->info->has_loops || c->work.has_effects)
        cancel_flag(c);
    if (spans_processes(c) && !c->request.is_nested) /* The network serves one program at a time. */
        FRIT_TRY(frit_streams_drain(c->cancel));
    route chosen = choose_route(c);
    if (chosen == ON_TRIAL) {
        frit_status status = run_on_trial(c);
        if (frit_status_code(status) != FRIT_CANCELLED || (c->cancel && *c->cancel))
            return status;
        frit_status_free(status);
        c->work.is_long = true;
        c->request.forecast->expected = c->request.forecast->last = INT64_MAX;
    }
    frit_stream *stream = NULL;
    if (chosen != INLINE) /* If there can be none, the call runs inline after all. */
        frit_status_free(frit_stream_open(c->heap, &c->work, &stream));
    return stream ? enqueue(c, stream, done) : run_inline(c);
}

frit_status frit_dispatch(const frit_dispatch_request *request, frit_event **done) {
    *done = NULL;
    int devices = request->group ? request->group->all.local.count : 1;
    if (!devices)
        return NULL;
    call *c = make_call(request, devices);
    if (!c)
        return request->group ? frit_agree_to_run(request->group, frit_out_of_memory(), NULL) : frit_out_of_memory();
    frit_allocator *heap = c->heap;
    frit_status status = follow_route(c, done);
    if (!*done)
        heap->release(heap, c);
    return status;
}
