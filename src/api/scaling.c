/* The program is loaded for the simulated machine's threads, and *rehearsed*: a stand-in for the pool runs each task on
 * this thread, and times it. Each *span*, which is a step or a job of steps that no other holds, is then replayed on
 * the simulated cores. It takes no less time than its bytes need at the stated bandwidth.
 *
 * One task that the system holds up would count for as much as all the cores, so each step keeps its best time. */
#include "api/scaling.h"

#include "base/clock.h"
#include "plan/cost.h"
#include "report/replay.h"

#include <math.h>

enum {
    MOST_TASKS = 1 << 20, /* Of a span. Jobs that find no room count as serial. */
    MOST_JOBS = 1 << 16,
    MOST_JOB_TASKS = 1 << 14, /* More are timed in runs. */
    FEWEST_RUNS = 2,
    MOST_RUNS = 30,
};
/* Runs go on for the first time, and for up to the second while they are so few that packings are still being made. */
static const double TIMED_SECONDS = 0.5, LONGEST_SECONDS = 3;
enum { PACKING_RUNS = 6 };

typedef struct rehearsal {
    frit_stand_in stand_in; /* First, so that it leads back here. */
    frit_replayer *replayer;
    frit_score score;
    int depth;     /* Of routines and jobs. A span ends at 0. */
    int *link;     /* Where the current task's next job is to be linked. */
    int64_t clock; /* Since when the current task has worked on its own. */
    double bytes_per_second, core_bytes_per_second;
    const double *step_bytes; /* For one call; 0 if the caches hold the program. */
    /* Of the current span: the steps that it has run, with the work of each. */
    int *steps, step_count;
    double *work, bytes;
    int64_t span_nanoseconds; /* Of all spans so far, with their replays. */
    int64_t span_begun;
    frit_scaled_step *scaled; /* For each step, and then one for what is in no step. */
    int outside;
} rehearsal;

static double lap(rehearsal *r) {
    int64_t before = r->clock;
    r->clock = frit_nanoseconds();
    return 1e-9 * (double)(r->clock - before);
}

static void enter(rehearsal *r) {
    if (r->depth++)
        return;
    r->score.task_count = 1;
    r->score.job_count = r->step_count = 0;
    r->bytes = 0;
    *(r->link = &r->score.tasks->first_job) = -1;
    r->span_begun = r->clock = frit_nanoseconds();
}

static void add_part(frit_scaled_step *sum, frit_scaled_step span, double part) {
    sum->work += part * span.work;
    sum->seconds += part * span.seconds;
    sum->critical_seconds += part * span.critical_seconds;
    sum->memory_seconds += part * span.memory_seconds;
}

/* A span's times are shared among its steps by their work. */
static void leave(rehearsal *r) {
    if (--r->depth)
        return;
    r->score.tasks->after = lap(r);
    double computing = frit_replay(r->replayer, &r->score), streaming = r->bytes / r->bytes_per_second, work = 0;
    frit_scaled_step span = {1e-9 * (double)(r->clock - r->span_begun), fmax(computing, streaming),
                             fmin(frit_replay_unbounded(r->replayer, &r->score), computing),
                             .memory_seconds = fmax(streaming - computing, 0)};
    for (int i = 0; i < r->step_count; i++)
        work += r->work[r->steps[i]];
    for (int i = 0; i < r->step_count; i++) {
        add_part(&r->scaled[r->steps[i]], span, r->work[r->steps[i]] / work);
        r->work[r->steps[i]] = 0;
    }
    add_part(&r->scaled[r->outside], span, !r->step_count);
    r->span_nanoseconds += frit_nanoseconds() - r->span_begun;
}

static void run_job(const frit_stand_in *self, int seats, int64_t count, frit_task task, void *context) {
    rehearsal *r = (rehearsal *)self;
    enter(r);
    int runs = (int)frit_min(count, MOST_JOB_TASKS);
    frit_timed_job *job = NULL;
    if (r->score.job_count < MOST_JOBS && r->score.task_count + runs <= MOST_TASKS) {
        job = &r->score.jobs[ *r->link = r->score.job_count++];
        *job = (frit_timed_job){lap(r), seats, r->score.task_count, runs, -1};
        r->score.task_count += runs;
    }
    for (int64_t run = 0, i = 0; run < runs; run++) {
        frit_timed_task *timed = job ? &r->score.tasks[job->first_task + run] : NULL;
        if (timed)
            *(r->link = &timed->first_job) = -1;
        for (int64_t end = i + count / runs + (run < count % runs); i < end; i++)
            task(context, i, 0);
        if (timed)
            timed->after = lap(r);
    }
    r->link = job ? &job->next_job : r->link;
    leave(r);
}

typedef struct rehearsed {
    frit_routine inner;
    rehearsal *rehearsal;
    int step;
} rehearsed;

/* A step that reads only parts of its arrays cannot have moved more than one core can in its time. */
static frit_status run_rehearsed(const void *state, const frit_call *call) {
    const rehearsed *s = state;
    rehearsal *r = s->rehearsal;
    enter(r);
    int64_t begun = frit_nanoseconds();
    frit_status status = s->inner.run(s->inner.state, call);
    double seconds = 1e-9 * (double)frit_max(frit_nanoseconds() - begun, 1);
    if (r->work[s->step] == 0)
        r->steps[r->step_count++] = s->step;
    r->work[s->step] += seconds;
    r->bytes += fmin(r->step_bytes[s->step], seconds * r->core_bytes_per_second);
    leave(r);
    return status;
}

static const frit_routine *watch_routines(frit_arena *arena, const frit_loaded_image *loaded, rehearsal *r) {
    frit_routine *watched = FRIT_COPY(arena, frit_routine, loaded->routines, r->outside);
    for (int i = 0; i < r->outside; i++)
        if (watched[i].run) {
            watched[i].state = FRIT_COPY(arena, rehearsed, (&(rehearsed){watched[i], r, i}), 1);
            watched[i].run = run_rehearsed;
        }
    return watched;
}

static void destroy_threads(void *threads) {
    frit_threads_destroy(threads);
}

static bool wants_another_run(int runs, double seconds) {
    return runs < FEWEST_RUNS ||
           (runs < MOST_RUNS && seconds < (runs < PACKING_RUNS ? LONGEST_SECONDS : TIMED_SECONDS));
}

/* Returns the best times of each step, and then of what is in no step. */
static frit_scaled_step *rehearse(frit_arena *arena, const frit_executable *executable, frit_trial_request request,
                                  rehearsal r, int cores, double hand_over) {
    frit_scaled_step *best = FRIT_ARRAY(arena, frit_scaled_step, r.outside + 1);
    frit_arena *scratch = frit_arena_child(arena);
    frit_executable_info info = frit_load_for_threads(scratch, executable, cores);
    for (int b = 0; b < info.loaded->image->blocks.count; b++)
        if (info.loaded->blocks[b].tuner)
            frit_hold_tuner(info.loaded->blocks[b].tuner); /* Its trials would mean nothing here. */
    frit_require(frit_threads_create_with(arena->heap, (frit_threads_request){cores, .stand_in = &r.stand_in},
                                          &request.threads));
    frit_arena_defer(scratch, destroy_threads, request.threads);
    r.replayer = frit_make_replayer(scratch, cores, hand_over, MOST_JOBS);
    r.score.tasks = frit_arena_bytes(scratch, sizeof(frit_timed_task) * MOST_TASKS);
    r.score.jobs = frit_arena_bytes(scratch, sizeof(frit_timed_job) * MOST_JOBS);
    r.steps = FRIT_ARRAY(scratch, int, r.outside);
    r.work = FRIT_ARRAY(scratch, double, r.outside);
    r.scaled = FRIT_ARRAY(scratch, frit_scaled_step, r.outside + 1);
    const frit_routine *routines = watch_routines(scratch, info.loaded, &r);
    frit_trial *trial = frit_prepare_trial(scratch, &info, &request);
    frit_touch_trial(trial);
    int64_t begun = frit_nanoseconds();
    for (int runs = 0; wants_another_run(runs, frit_seconds_since(begun)); runs++) {
        memset(r.scaled, 0, sizeof *r.scaled * (size_t)(r.outside + 1));
        r.span_nanoseconds = 0;
        double rest = fmax(frit_run_trial(trial, &routines) - 1e-9 * (double)r.span_nanoseconds, 0);
        add_part(&r.scaled[r.outside], (frit_scaled_step){rest, rest, .critical_seconds = rest}, 1);
        for (int i = 0; i <= r.outside; i++)
            best[i] = !runs || r.scaled[i].seconds < best[i].seconds ? r.scaled[i] : best[i];
    }
    frit_arena_end(scratch);
    return best;
}

frit_scaling frit_predict_scaling(frit_arena *arena, const frit_executable *executable,
                                  const frit_trial_request *request, frit_machine_limits limits,
                                  frit_simulated_machine machine) {
    const frit_executable_info *info = frit_executable_describe(executable);
    const frit_plan *plan = &info->graph->plan;
    frit_scaling scaling = {machine, .is_bandwidth_stated = machine.bytes_per_second > 0,
                            frit_measure_hand_over(request->threads, frit_machine_of(&info->options))};
    if (!scaling.is_bandwidth_stated)
        scaling.machine.bytes_per_second =
            limits.bytes_per_second / frit_threads_at_once(request->threads) * machine.cores;
    double *bytes = FRIT_ARRAY(arena, double, plan->step_count);
    bool fits_caches = info->peak_bytes + (int64_t)info->constant_bytes <= frit_machine_of(&info->options)->caches.l3;
    for (int i = 0; !fits_caches && i < plan->step_count; i++)
        bytes[i] = frit_step_cost(plan, plan->steps[i]).bytes_accessed;
    rehearsal r = {{run_job},
                   .bytes_per_second = INFINITY,
                   .core_bytes_per_second = frit_measure_bandwidth(arena, NULL, info->options.isa),
                   bytes,
                   .outside = plan->step_count};
    const frit_scaled_step *alone = rehearse(arena, executable, *request, r, 1, 0);
    r.bytes_per_second = scaling.machine.bytes_per_second;
    frit_scaled_step *steps = rehearse(arena, executable, *request, r, machine.cores, scaling.hand_over);
    for (int i = 0; i <= plan->step_count; i++) {
        add_part(&scaling.whole, steps[i], 1);
        scaling.whole.one_core_seconds += steps[i].one_core_seconds = alone[i].seconds;
    }
    scaling.steps = steps;
    return scaling;
}
