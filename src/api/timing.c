#include "api/timing.h"

#include "backends/target.h"
#include "base/clock.h"
#include "ops/scalar.h"
#include "report/collectives.h"
#include "report/watch.h"

#include <math.h>
#include <stdlib.h>

enum { FEW_RUNS = 3, MOST_RUNS = 101, RANDOM_INTEGERS = 10 };
/* Runs go on for the first time, and for up to the second if they are too few for a median. */
static const double TIMED_SECONDS = 1, LONGEST_SECONDS = 5;

/* A list of samples has MOST_RUNS for each of its items. */
typedef struct measurement {
    const frit_plan *plan;
    int devices;
    frit_stopwatch *stopwatches;    /* For each device, one for each step. */
    double *seconds;                /* Samples, for each step. */
    double *computing, *exchanging; /* Samples, for each device. */
    int64_t *calls;
    double *overlaps; /* For each step, how many of its calls run at once. */
} measurement;

void frit_fill_randomly(frit_type type, void *elements, uint64_t seed) {
    frit_dtype part = frit_real_dtype(type.dtype);
    const frit_dtype_info *info = &frit_dtypes[part];
    int64_t choices = info->bits > 4 ? RANDOM_INTEGERS : 1 << (info->bits - (info->kind == FRIT_KIND_SIGNED));
    uint64_t stream = frit_hash_word(0, seed);
    for (int64_t at = 0, bytes = frit_type_bytes(type); at < bytes; at += info->bytes) {
        double uniform = (double)(frit_hash_word(frit_hash_word(stream, (uint64_t)at), 0) >> 40) * 0x1p-24;
        if (part == FRIT_F32)
            *(float *)((char *)elements + at) = (float)uniform;
        else
            frit_store_number(part, (char *)elements + at,
                              info->kind == FRIT_KIND_FLOAT ? uniform : floor(uniform * (double)choices));
    }
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double frit_percentile(double *values, int count, double share) {
    qsort(values, (size_t)count, sizeof *values, ascending);
    return values[frit_max((int64_t)ceil(share * count - 1e-9) - 1, 0)];
}

/* Where threads share a loop's trips, or devices run at once, their times overlap, and so each counts for its part. A
 * collective is done once for all. */
static void find_overlaps(const frit_loaded_image *loaded, frit_block block, double *overlaps, int64_t workers) {
    for (int i = 0; i < block.count; i++) {
        const frit_step *step = block.steps[i];
        overlaps[step->id] = frit_is_exchange(step) ? 1 : (double)workers;
        const frit_shared_trips *shared = loaded->steps[step->id].shared;
        int64_t own = shared ? frit_min(shared->workers, step->loop.parallel.trips) : 1;
        for (int b = 0; b < frit_count_blocks(step); b++)
            find_overlaps(loaded, frit_block_of(step, b), overlaps, frit_max(workers, own));
    }
}

static void find_waves(const frit_loaded_image *loaded, double *overlaps) {
    for (int b = 0; b < loaded->image->blocks.count; b++) {
        frit_ints ids = loaded->blocks[b].steps;
        for (int i = 0; i < ids.count; i++) {
            frit_wave wave = loaded->steps[ids.at[i]].wave;
            for (int member = 0; member < wave.count; member++)
                overlaps[ids.at[i + member]] *= (double)frit_min(wave.count, wave.seats);
        }
    }
}

static bool wants_another_run(int runs, double seconds) {
    return !runs || (runs < MOST_RUNS && seconds < (runs < FEW_RUNS ? LONGEST_SECONDS : TIMED_SECONDS));
}

static void watch_routines(frit_arena *arena, const measurement *m, const frit_routine **routines) {
    int steps = m->plan->step_count;
    _Atomic int64_t *arrivals = FRIT_ARRAY(arena, _Atomic int64_t, steps);
    for (int device = 0; device < m->devices; device++) {
        frit_stopwatch *stopwatches = m->stopwatches + (size_t)device * steps;
        for (int i = 0; i < steps; i++)
            stopwatches[i].latest_arrival = frit_is_exchange(m->plan->steps[i]) ? &arrivals[i] : NULL;
        routines[device] = frit_time_routines(arena, m->plan, routines[device], stopwatches);
    }
}

/* Returns the seconds of the run that its steps account for. */
static double read_stopwatches(const measurement *m, int run) {
    double sum = 0;
    frit_stopwatch *stopwatch = m->stopwatches;
    for (int device = 0; device < m->devices; device++) {
        for (int i = 0; i < m->plan->step_count; i++, stopwatch++) {
            double seconds = 1e-9 * (double)atomic_exchange(&stopwatch->nanoseconds, 0);
            double as_latest = 1e-9 * (double)atomic_exchange(&stopwatch->nanoseconds_as_latest, 0);
            double part = (stopwatch->latest_arrival ? as_latest : seconds) / m->overlaps[i];
            m->seconds[(size_t)i * MOST_RUNS + run] += part;
            sum += part;
            (stopwatch->latest_arrival ? m->exchanging : m->computing)[(size_t)device * MOST_RUNS + run] += seconds;
            m->calls[i] = (device ? m->calls[i] : 0) + atomic_exchange(&stopwatch->calls, 0);
        }
    }
    return sum;
}

static double median(double *samples, int item, int runs) {
    return frit_percentile(samples + (size_t)item * MOST_RUNS, runs, 0.5);
}

frit_timings frit_time_steps(frit_arena *arena, const frit_executable_info *info, const frit_trial_request *request) {
    int steps = info->graph->plan.step_count, devices = request->group ? frit_grid_size(request->group->grid) : 1,
        runs = 0;
    frit_arena *scratch = frit_arena_child(arena);
    measurement m = {&info->graph->plan,
                     devices,
                     FRIT_ARRAY(scratch, frit_stopwatch, (size_t)devices * steps),
                     FRIT_ARRAY(scratch, double, (size_t)steps *MOST_RUNS),
                     FRIT_ARRAY(scratch, double, devices *MOST_RUNS),
                     FRIT_ARRAY(scratch, double, devices *MOST_RUNS),
                     FRIT_ARRAY(arena, int64_t, steps),
                     FRIT_ARRAY(scratch, double, steps)};
    bool is_on_host = !info->target->has_own_memory;
    find_overlaps(info->loaded, info->graph->plan.main, m.overlaps,
                  is_on_host ? frit_min(devices, frit_threads_at_once(request->threads)) : devices);
    find_waves(info->loaded, m.overlaps);
    const frit_routine **routines = FRIT_ARRAY(scratch, const frit_routine *, devices);
    for (int device = 0; device < devices; device++)
        routines[device] = info->loaded->routines;
    frit_trial *trial = frit_prepare_trial(scratch, info, request);
    frit_run_trial(trial, routines); /* It takes the page faults, and starts the threads. */
    const frit_routine **watched = FRIT_COPY(scratch, const frit_routine *, routines, devices);
    watch_routines(scratch, &m, watched);
    double wholes[MOST_RUNS], rests[MOST_RUNS];
    for (int64_t begun = frit_nanoseconds(); wants_another_run(runs, frit_seconds_since(begun)); runs++) {
        wholes[runs] = frit_run_trial(trial, watched);
        if (!is_on_host) /* Waiting for each step slows the whole. */
            wholes[runs] = frit_run_trial(trial, routines);
        rests[runs] = fmax(wholes[runs] - read_stopwatches(&m, runs), 0);
    }

    double *seconds = FRIT_ARRAY(arena, double, steps), steady = median(rests, 0, runs);
    for (int i = 0; i < steps; i++)
        steady += seconds[i] = median(m.seconds, i, runs);
    frit_device_times *times = FRIT_ARRAY(arena, frit_device_times, devices);
    for (int device = 0; device < devices; device++)
        times[device] = (frit_device_times){median(m.computing, device, runs), median(m.exchanging, device, runs)};
    frit_arena_end(scratch);
    return (frit_timings){runs,
                          median(wholes, 0, runs),
                          steady,
                          seconds,
                          m.calls,
                          times,
                          is_on_host ? frit_measure_limits(arena, request->threads, &info->options)
                                     : (frit_machine_limits){0}};
}
