#include "tensorflow/timeline.h"

#include "report/recording.h"

#include <stdlib.h>

struct frit_tf_timeline {
    frit_arena arena;
    frit_recording *recording;
};

static void start(void *state) {
    frit_tf_timeline *timeline = state;
    timeline->recording = frit_start_recording(&timeline->arena);
}

static void destroy(frit_tf_timeline *timeline) {
    frit_arena_end(&timeline->arena);
    free(timeline);
}

frit_status frit_tf_start_timeline(frit_tf_timeline **out) {
    frit_tf_timeline *timeline = malloc(sizeof *timeline);
    if (!timeline)
        return frit_out_of_memory();
    timeline->arena = frit_arena_begin(frit_system_allocator());
    frit_status status = frit_catch(start, timeline);
    if (status)
        destroy(timeline);
    *out = status ? NULL : timeline;
    return status;
}

void frit_tf_stop_timeline(frit_tf_timeline *timeline, void (*report)(const frit_tf_event *event)) {
    frit_recording *recording = timeline->recording;
    frit_stop_recording(recording);
    for (int i = 0; i < recording->call_count; i++) {
        frit_recorded_call call = recording->calls[i];
        const frit_label *label = &call.step->label;
        if (label->name && !call.step->is_run)
            report(&(frit_tf_event){call.step->program->name, label->name, label->type, label->framework_op, call.begun,
                                    call.ended, label->live_bytes, recording->threads.at[call.thread].id});
    }
    destroy(timeline);
}
