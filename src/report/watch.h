/* Routines that watch others. Each function that takes a list returns a new one, with an entry for each of the plan's
 * steps. */
#ifndef FRIT_REPORT_WATCH_H
#define FRIT_REPORT_WATCH_H

#include "report/report.h"

typedef struct frit_stopwatch {
    _Atomic int64_t nanoseconds, calls;
    /* For a collective, all devices point to one time: when the latest arrived. That one waits for no other, so its
     * calls measure the work itself. */
    _Atomic int64_t *latest_arrival;
    _Atomic int64_t nanoseconds_as_latest;
} frit_stopwatch;

typedef struct frit_timed_call {
    frit_status status;
    int64_t begun, ended; /* Nanoseconds. */
} frit_timed_call;

/* A device with a queue is waited for, and itself measures how long before the end the call began. */
frit_timed_call frit_time_call(frit_routine routine, const frit_call *call);

/* Each call adds to its step's stopwatch. */
const frit_routine *frit_time_routines(frit_arena *arena, const frit_plan *plan, const frit_routine *routines,
                                       frit_stopwatch *stopwatches);
/* Each call goes on the timeline, with the workers' parts in it and the memory in use. They keep nothing of the
 * report. */
const frit_routine *frit_trace_routines(frit_arena *arena, const frit_report *report, const frit_routine *routines);

#endif
