/* The kernels of a `FULL_TRACE` run, which the Python package adds to TensorFlow's step statistics. */
#ifndef FRIT_TENSORFLOW_TIMELINE_H
#define FRIT_TENSORFLOW_TIMELINE_H

#include "base/status.h"

typedef struct frit_tf_event {
    const char *program, *kernel, *type;
    const char *op;       /* The name of its weightiest op in TensorFlow's graph, with a colon. It may be empty. */
    int64_t begun, ended; /* As `frit_nanoseconds` has them. */
    int64_t live_bytes;   /* Of scratch. */
    int thread;
} frit_tf_event;

typedef struct frit_tf_timeline frit_tf_timeline;

/* It fails if anything else is recording. */
FRIT_API frit_status frit_tf_start_timeline(frit_tf_timeline **out);
/* Reports each call of a kernel since the start, and frees the timeline. */
FRIT_API void frit_tf_stop_timeline(frit_tf_timeline *timeline, void (*report)(const frit_tf_event *event));

#endif
