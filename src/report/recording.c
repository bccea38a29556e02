/* Every routine is watched all the time, at the price of one test of a flag, so a recording that starts in the middle
 * of a long run sees the rest of it. The labels are made last, when the recording stops or the program ends, so that
 * the time for them falls in no run. */
#include "report/recording.h"

#include "base/clock.h"
#include "report/watch.h"
#include "report/words.h"
#include "runtime/collectives/rendezvous.h"
#include "runtime/lock.h"

#include <unistd.h>

enum { LONGEST_NAME = 200 };

struct frit_recordable {
    frit_str name;
    int step_count;
    frit_plan_finder plan;
    frit_ints device_ids;
    int64_t id;
    frit_recorded_program *recorded; /* In the current recording, or NULL. The lock guards it. */
};

typedef struct watched_step {
    frit_status (*run)(const void *state, const frit_call *call);
    const void *state;
    frit_recordable *program;
    int id;
} watched_step;

typedef struct finished_call {
    frit_recordable *program;
    int step, device;
    int64_t begun, ended;
} finished_call;

static atomic_bool is_recording;

static struct {
    frit_lock lock;
    frit_recording *current;
    int64_t starts;
} recorder;

/* The place is among the threads of the recording that had this many `starts`. */
static _Thread_local struct {
    int64_t starts;
    int place;
} this_thread;

static void begin_lock(void) {
    frit_lock_begin(&recorder.lock, NULL, NULL);
}

static void acquire(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, begin_lock);
    frit_lock_acquire(&recorder.lock);
}

bool frit_is_recording(void) {
    return atomic_load_explicit(&is_recording, memory_order_relaxed);
}

/* Adds the program and this thread to the recording, if they are new to it. */
static void enrol(void *context) {
    frit_recordable *program = context;
    frit_recording *r = recorder.current;
    if (this_thread.starts != recorder.starts) {
        frit_recorded_thread thread = {.id = frit_thread_id()};
        frit_get_thread_name(thread.name);
        FRIT_PUSH(r->arena, r->threads, thread);
        this_thread.starts = recorder.starts;
        this_thread.place = r->threads.count - 1;
    }
    if (program->recorded)
        return;
    int count = program->step_count + 1;
    frit_recorded_program *recorded = FRIT_NEW(r->arena, frit_recorded_program);
    *recorded = (frit_recorded_program){frit_printable(r->arena, program->name, LONGEST_NAME), program->id,
                                        FRIT_ARRAY(r->arena, frit_recorded_step, count), count, program};
    for (int i = 0; i < count; i++)
        recorded->steps[i] = (frit_recorded_step){.program = recorded, .is_run = i == count - 1};
    FRIT_PUSH(r->arena, r->programs, recorded);
    program->recorded = recorded;
}

/* A run does not fail for want of memory to record it. */
static bool is_enrolled(frit_recordable *program) {
    if (!program->recorded || this_thread.starts != recorder.starts)
        frit_status_free(frit_catch(enrol, program));
    return program->recorded && this_thread.starts == recorder.starts;
}

static void add_call(frit_recording *r, finished_call call) {
    frit_recorded_step *step = &call.program->recorded->steps[call.step];
    int64_t begun = frit_max(call.begun, r->begun);
    if (step->kept * FRIT_FREE_PLACES_PER_CALL < FRIT_MOST_RECORDED_CALLS - r->call_count) {
        step->kept++;
        r->calls[r->call_count++] = (frit_recorded_call){step, begun, call.ended, this_thread.place, call.device};
        return;
    }
    if (!step->left_out.calls++)
        step->left_out.since = begun;
    step->left_out.nanoseconds += call.ended - begun;
}

static void record(finished_call call) {
    acquire();
    if (recorder.current && call.ended >= recorder.current->begun && is_enrolled(call.program))
        add_call(recorder.current, call);
    frit_lock_release(&recorder.lock);
}

void frit_record_run(frit_recordable *program, int64_t begun) {
    record((finished_call){program, program->step_count, 0, begun, frit_nanoseconds()});
}

static int device_of(const frit_recordable *program, const frit_call *call) {
    frit_ints ids = program->device_ids;
    return ids.count ? (int)ids.at[ids.count > 1 ? ((const frit_participant *)call->host_context)->device : 0] : 0;
}

/* Not inlined, so that its caller needs no frame. */
__attribute__((noinline)) static frit_status run_and_record(const watched_step *step, const frit_call *call) {
    frit_timed_call done = frit_time_call((frit_routine){step->run, .state = step->state}, call);
    record((finished_call){step->program, step->id, device_of(step->program, call), done.begun, done.ended});
    return done.status;
}

static frit_status run_watched(const void *state, const frit_call *call) {
    const watched_step *step = state;
    return frit_is_recording() ? run_and_record(step, call) : step->run(step->state, call);
}

static void label_steps(void *context) {
    frit_recorded_program *program = context;
    frit_arena *arena = recorder.current->arena, *scratch = frit_arena_child(arena);
    const frit_plan *plan = program->source->plan.find(program->source->plan.context, scratch);
    program->steps[program->step_count - 1].label = (frit_label){.name = program->name};
    bool is_same = plan->step_count == program->source->step_count;
    frit_outline outline = is_same ? frit_make_outline(scratch, plan, 0) : (frit_outline){0};
    for (int e = 0; e < outline.count; e++) {
        const frit_entry *entry = &outline.entries[e];
        frit_recorded_step *step = &program->steps[entry->step->id];
        if (step->kept || step->left_out.calls)
            step->label = frit_label_entry(arena, scratch, entry);
    }
    frit_arena_end(scratch);
}

/* From here on, the recording needs nothing of the program. */
static void detach(frit_recorded_program *program) {
    if (!program || !program->source)
        return;
    frit_status_free(frit_catch(label_steps, program));
    program->source->recorded = NULL;
    program->source = NULL;
}

static void end_program(void *program) {
    acquire();
    detach(((frit_recordable *)program)->recorded);
    frit_lock_release(&recorder.lock);
}

frit_recordable *frit_make_recordable(frit_arena *arena, frit_str name, int step_count, frit_plan_finder plan,
                                      frit_ints device_ids, const frit_routine **routines) {
    static _Atomic int64_t programs;
    frit_recordable *program = FRIT_NEW(arena, frit_recordable);
    *program = (frit_recordable){name, step_count, plan, device_ids, .id = ++programs};
    frit_routine *watched = FRIT_COPY(arena, frit_routine, *routines, step_count);
    watched_step *steps = FRIT_ARRAY(arena, watched_step, step_count);
    for (int i = 0; i < step_count; i++) {
        if (!watched[i].run)
            continue;
        steps[i] = (watched_step){watched[i].run, watched[i].state, program, i};
        watched[i].run = run_watched;
        watched[i].state = &steps[i];
    }
    frit_arena_defer(arena, end_program, program);
    *routines = watched;
    return program;
}

frit_recording *frit_start_recording(frit_arena *arena) {
    frit_recording *recording = FRIT_NEW(arena, frit_recording);
    *recording = (frit_recording){
        arena, .calls = frit_arena_bytes(arena, FRIT_MOST_RECORDED_CALLS * sizeof(frit_recorded_call))};
    acquire();
    bool is_free = !recorder.current;
    if (is_free) {
        recording->begun = frit_nanoseconds();
        recorder.current = recording;
        recorder.starts++;
        atomic_store(&is_recording, true);
    }
    frit_lock_release(&recorder.lock);
    if (!is_free)
        frit_fail(FRIT_FAILED_PRECONDITION, "another profiler is recording Frit's kernels already");
    return recording;
}

void frit_stop_recording(frit_recording *recording) {
    acquire();
    if (recorder.current == recording) {
        atomic_store(&is_recording, false);
        for (int i = 0; i < recording->programs.count; i++)
            detach(recording->programs.at[i]);
        recorder.current = NULL;
    }
    frit_lock_release(&recorder.lock);
}
