#include "report/watch.h"

#include "base/clock.h"
#include "report/json.h"
#include "report/trace.h"
#include "report/words.h"

typedef struct timed {
    frit_routine inner;
    frit_stopwatch *stopwatch;
} timed;

typedef struct traced {
    frit_job_watcher watcher; /* First, so that it leads back here. */
    frit_routine inner;
    const char *members;
    int64_t bytes_in_use;
} traced;

typedef struct queued_call {
    frit_routine routine;
    const frit_call *call;
} queued_call;

static frit_status queue_call(const void *context) {
    const queued_call *queued = context;
    return queued->routine.run(queued->routine.state, queued->call);
}

frit_timed_call frit_time_call(frit_routine routine, const frit_call *call) {
    int64_t begun = frit_nanoseconds(), nanoseconds = INT64_MAX;
    frit_driver *driver = call->driver;
    frit_status status = driver && driver->calls->time
                             ? driver->calls->time(driver, queue_call, &(queued_call){routine, call}, &nanoseconds)
                             : routine.run(routine.state, call);
    int64_t ended = frit_nanoseconds();
    return (frit_timed_call){status, frit_max(begun, ended - nanoseconds), ended};
}

static frit_status run_timed(const void *state, const frit_call *call) {
    const timed *t = state;
    frit_stopwatch *stopwatch = t->stopwatch;
    int64_t arrival = stopwatch->latest_arrival ? frit_nanoseconds() : 0;
    if (stopwatch->latest_arrival)
        *stopwatch->latest_arrival = arrival;
    frit_timed_call done = frit_time_call(t->inner, call);
    int64_t nanoseconds = done.ended - done.begun;
    stopwatch->nanoseconds += nanoseconds;
    stopwatch->calls++;
    if (stopwatch->latest_arrival && *stopwatch->latest_arrival == arrival)
        stopwatch->nanoseconds_as_latest += nanoseconds;
    return done.status;
}

const frit_routine *frit_time_routines(frit_arena *arena, const frit_plan *plan, const frit_routine *routines,
                                       frit_stopwatch *stopwatches) {
    frit_routine *watched = FRIT_COPY(arena, frit_routine, routines, plan->step_count);
    for (int i = 0; i < plan->step_count; i++)
        if (routines[i].run) {
            watched[i].run = run_timed;
            watched[i].state = FRIT_COPY(arena, timed, (&(timed){routines[i], &stopwatches[i]}), 1);
        }
    return watched;
}

static void trace_worker(const frit_job_watcher *watcher, int64_t begun) {
    frit_trace_span(((const traced *)watcher)->members, begun);
}

static frit_status run_traced(const void *state, const frit_call *call) {
    const traced *t = state;
    frit_trace_bytes(FRIT_ARRAYS_COUNTER, frit_nanoseconds(), t->bytes_in_use);
    const frit_job_watcher *outer = frit_watch_jobs(&t->watcher);
    frit_timed_call done = frit_time_call(t->inner, call);
    frit_trace_span(t->members, done.begun);
    frit_watch_jobs(outer);
    return done.status;
}

static const char *members_of(frit_arena *arena, const frit_entry *entry) {
    frit_text facts = {.arena = frit_arena_child(arena)};
    frit_json_open(&facts, NULL, '{');
    frit_json_string(&facts, "type", entry->shape);
    frit_json_string(&facts, "source", frit_say_place(facts.arena, entry->location));
    frit_json_close(&facts, '}');
    const char *name = frit_format(facts.arena, "#%d %s", entry->step->id, entry->title);
    const char *members = frit_trace_span_members(arena, "kernel", name, facts.data);
    frit_arena_end(facts.arena);
    return members;
}

const frit_routine *frit_trace_routines(frit_arena *arena, const frit_report *report, const frit_routine *routines) {
    frit_routine *watched = FRIT_COPY(arena, frit_routine, routines, report->plan->step_count);
    for (int e = 0; e < report->outline.count; e++) {
        const frit_entry *entry = &report->outline.entries[e];
        frit_routine *routine = &watched[entry->step->id];
        if (!routine->run)
            continue;
        int64_t bytes = report->memory.peak - report->memory.scratch + entry->live_bytes;
        routine->state =
            FRIT_COPY(arena, traced, (&(traced){{trace_worker}, *routine, members_of(arena, entry), bytes}), 1);
        routine->run = run_traced;
    }
    return watched;
}
