/* The process's timeline, in the trace-event JSON that Perfetto opens. Any thread may add to it. */
#ifndef FRIT_REPORT_TRACE_H
#define FRIT_REPORT_TRACE_H

#include "base/text.h"

#define FRIT_ARRAYS_COUNTER "arrays in use"

/* Opens the file, unless the process has one already. */
frit_status frit_trace_start(const char *path);
/* What an event says beside its times: JSON members, as this makes them. `arguments` is an object, or NULL. */
const char *frit_trace_span_members(frit_arena *arena, const char *category, const char *name, const char *arguments);
/* From that nanosecond until now, on this thread. */
void frit_trace_span(const char *members, int64_t begun);
/* The name needs no escapes. */
void frit_trace_bytes(const char *name, int64_t when, int64_t bytes);
/* Adds to the memory that the running programs hold, as one starts, or takes from it as one ends. */
void frit_trace_reserve(int64_t bytes);
/* Leaves the file whole, as it then stays whatever becomes of the process. */
void frit_trace_flush(void);
/* Whether everything so far was written. */
frit_status frit_trace_status(void);

#endif
