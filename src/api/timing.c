#include "api/timing.h"

#include "base/clock.h"
#include "ir/scalar.h"
#include "report/watch.h"
#include "runtime/float_mode.h"

#include <math.h>
#include <stdlib.h>

enum { FEW_RUNS = 3, MOST_RUNS = 101, RANDOM_INTEGERS = 10 };
/* Runs go on for the first time, and for up to the second if they are too few for a median. */
static const double TIMED_SECONDS = 1, LONGEST_SECONDS = 5;

/* A program, and memory to run it on again and again. */
typedef struct trial {
    const frit_executable_info *info;
    const frit_routine *routines;
    const void **arguments;
    frit_run_request request;
} trial;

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

static trial prepare_trial(frit_arena *arena, const frit_executable_info *info, const frit_timing_request *request) {
    const frit_function *main = info->module.main;
    const void **arguments = FRIT_ARRAY(arena, const void *, main->parameter_count);
    for (int i = 0; i < main->parameter_count; i++) {
        arguments[i] = request->arguments ? request->arguments[i] : NULL;
        if (arguments[i])
            continue;
        void *random = frit_arena_bytes(arena, (size_t)frit_type_bytes(main->nodes[i]->type));
        frit_fill_randomly(main->nodes[i]->type, random, (uint64_t)i);
        arguments[i] = random;
    }
    void **parameters = FRIT_COPY(arena, void *, arguments, main->parameter_count);
    void **results = FRIT_ARRAY(arena, void *, main->result_count);
    for (int i = 0; i < main->result_count; i++) {
        results[i] = frit_arena_bytes(arena, (size_t)frit_type_bytes(main->results[i]->type));
        if (info->result_aliases[i] >= 0)
            parameters[info->result_aliases[i]] = results[i];
    }
    return (trial){info, .arguments = arguments,
                   .request = {.parameters = parameters,
                               .results = results,
                               .scratch = frit_arena_bytes(arena, info->scratch_bytes),
                               .threads = request->threads,
                               .cancel = request->cancel}};
}

/* What is donated is put back first, so that every run does the same. */
static double run_once(const trial *t) {
    const frit_function *main = t->info->module.main;
    for (int i = 0; i < main->result_count; i++)
        if (t->info->result_aliases[i] >= 0)
            memcpy(t->request.results[i], t->arguments[t->info->result_aliases[i]],
                   (size_t)frit_type_bytes(main->results[i]->type));
    frit_float_mode mode = frit_get_float_mode();
    frit_set_float_mode(frit_program_float_mode(t->info->options.strict));
    int64_t begun = frit_nanoseconds();
    frit_status status = frit_run_plan(t->info->plan, t->routines, &t->request);
    double seconds = frit_seconds_since(begun);
    frit_set_float_mode(mode);
    frit_require(status ? status : frit_check_cancel(t->request.cancel));
    return seconds;
}

/* Where threads share a loop's trips, their times overlap, and so each counts for its part. */
static void share_overlapping_times(frit_block block, double *seconds, int64_t workers) {
    for (int i = 0; i < block.count; i++) {
        const frit_step *step = block.steps[i];
        seconds[step->id] /= (double)workers;
        int64_t own = step->free_trips ? frit_min(step->free_trips->workers, step->free_trips->count) : 1;
        for (int b = 0; b < step->block_count; b++)
            share_overlapping_times(step->blocks[b], seconds, frit_max(workers, own));
    }
}

static bool wants_another_run(int runs, double seconds) {
    return !runs || (runs < MOST_RUNS && seconds < (runs < FEW_RUNS ? LONGEST_SECONDS : TIMED_SECONDS));
}

frit_timings frit_time_steps(frit_arena *arena, const frit_executable_info *info, const frit_timing_request *request) {
    int steps = info->plan->step_count, runs = 0;
    double *seconds = FRIT_ARRAY(arena, double, steps), wholes[MOST_RUNS];
    int64_t *calls = FRIT_ARRAY(arena, int64_t, steps);
    frit_arena *scratch = frit_arena_child(arena);
    double *samples = FRIT_ARRAY(scratch, double, (size_t)steps *MOST_RUNS);
    frit_stopwatch *stopwatches = FRIT_ARRAY(scratch, frit_stopwatch, steps);
    trial t = prepare_trial(scratch, info, request);
    t.routines = info->routines;
    run_once(&t); /* It takes the page faults, and starts the threads. */
    t.routines = frit_time_routines(scratch, info->plan, info->routines, stopwatches);
    for (int64_t begun = frit_nanoseconds(); wants_another_run(runs, frit_seconds_since(begun)); runs++) {
        wholes[runs] = run_once(&t);
        for (int i = 0; i < steps; i++) {
            samples[(size_t)i * MOST_RUNS + runs] = 1e-9 * (double)atomic_exchange(&stopwatches[i].nanoseconds, 0);
            calls[i] = atomic_exchange(&stopwatches[i].calls, 0);
        }
    }
    for (int i = 0; i < steps; i++)
        seconds[i] = frit_percentile(samples + (size_t)i * MOST_RUNS, runs, 0.5);
    share_overlapping_times(info->plan->main, seconds, 1);
    frit_arena_end(scratch);
    return (frit_timings){runs, frit_percentile(wholes, runs, 0.5), seconds, calls,
                          frit_measure_limits(arena, request->threads, &info->options)};
}
