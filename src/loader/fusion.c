/* Runs a fusion on the host. Its work is a grid of units, or its strips, and each task takes a run of those. */
#include "loader/kernels.h"

#include <math.h>

enum { TASKS_PER_THREAD = 16 }; /* So that a thread that is held up costs little. */

typedef struct kernel_call {
    const frit_loaded_kernel *kernel;
    frit_ints slots;
} kernel_call;

/* Each worker has its own part of the workspace: the arguments, the kernels' frame, and then the strip buffers. */
typedef struct fusion {
    const kernel_call *calls;
    int call_count;
    bool has_strips;
    int64_t units, tasks; /* The units are those of the grid, row-major. */
    const int64_t *strip_bytes, *strip_offsets;
    int64_t frame_offset, worker_bytes;
} fusion;

typedef struct job {
    const fusion *fusion;
    const frit_call *call;
} job;

/* A kernel knows nothing of strip buffers: it gets the address at which the whole array would start. Returns where the
 * bounds go. */
static int64_t *set_arguments(const job *j, frit_ints slots, char *workspace, int64_t strip) {
    int64_t *arguments = (int64_t *)workspace;
    for (int i = 0; i < slots.count; i++) {
        int64_t slot = slots.at[i];
        arguments[i] =
            slot >= 0 ? (intptr_t)j->call->operands[slot]
                      : (intptr_t)workspace + j->fusion->strip_offsets[~slot] - strip * j->fusion->strip_bytes[~slot];
    }
    return arguments + slots.count;
}

static void run_strips(const job *j, char *workspace, int64_t begin, int64_t end) {
    const fusion *f = j->fusion;
    for (int64_t strip = begin; strip < end; strip++)
        for (const kernel_call *call = f->calls; call < f->calls + f->call_count; call++) {
            int64_t *bounds = set_arguments(j, call->slots, workspace, strip);
            bounds[0] = strip;
            bounds[1] = strip + 1;
            frit_run_kernel(call->kernel, (int64_t *)workspace, workspace + f->frame_offset);
        }
}

/* Covers a run of units with boxes, each as large as can start where the last ended. */
static void run_boxes(const job *j, char *workspace, int64_t begin, int64_t end) {
    const frit_loaded_kernel *kernel = j->fusion->calls->kernel;
    int64_t *bounds = set_arguments(j, j->fusion->calls->slots, workspace, 0);
    while (begin < end) {
        int64_t covered = 1, place = begin;
        bool can_grow = true;
        for (int64_t d = kernel->record->grid_rank - 1; d >= 0; d--) {
            int64_t size = kernel->record->grid[d], first = place % size;
            int64_t count = can_grow ? frit_min(size - first, (end - begin) / covered) : 1;
            bounds[2 * d] = first;
            bounds[2 * d + 1] = first + count;
            can_grow &= count == size;
            covered *= count;
            place /= size;
        }
        frit_run_kernel(kernel, (int64_t *)workspace, workspace + j->fusion->frame_offset);
        begin += covered;
    }
}

static void run_units(const job *j, char *workspace, int64_t begin, int64_t end) {
    (j->fusion->has_strips ? run_strips : run_boxes)(j, workspace, begin, end);
}

static void run_task(void *context, int64_t task, int worker) {
    const job *j = context;
    const fusion *f = j->fusion;
    char *workspace = (char *)j->call->workspace + worker * f->worker_bytes;
    run_units(j, workspace, f->units * task / f->tasks, f->units * (task + 1) / f->tasks);
}

static frit_status run_fusion(const void *state, const frit_call *call) {
    job j = {state, call};
    if (j.fusion->tasks > 1 && call->threads)
        frit_parallel_for(call->threads, j.fusion->tasks, run_task, &j);
    else
        run_units(&j, call->workspace, 0, j.fusion->units);
    return NULL;
}

/* For one kernel on one thread, which is most of the steps of a loop with short trips. */
static frit_status run_whole_grid(const void *state, const frit_call *call) {
    const fusion *f = state;
    const frit_loaded_kernel *kernel = f->calls->kernel;
    int64_t *arguments = call->workspace, *bounds = arguments + f->calls->slots.count;
    for (int i = 0; i < f->calls->slots.count; i++)
        arguments[i] = (intptr_t)call->operands[f->calls->slots.at[i]];
    for (int64_t d = 0; d < kernel->record->grid_rank; d++) {
        bounds[2 * d] = 0;
        bounds[2 * d + 1] = kernel->record->grid[d];
    }
    frit_run_kernel(kernel, arguments, (char *)call->workspace + f->frame_offset);
    return NULL;
}

/* As many as the work repays. If they outnumber the threads, each thread is to get equally many. */
static int64_t count_tasks(const frit_machine *machine, double cycles, int64_t units, int64_t threads) {
    if (threads == 1)
        return 1;
    int64_t tasks = (int64_t)fmin(frit_tasks_worth(machine, cycles), (double)(threads * TASKS_PER_THREAD));
    if (tasks > threads)
        tasks -= tasks % threads;
    return frit_max(frit_min(tasks, units), 1);
}

frit_routine frit_bind_fusion(frit_loader *loader, int step, int threads) {
    const frit_image *image = loader->image;
    const frit_image_step *record = &image->steps.at[step];
    frit_ints strip_bytes = frit_image_list(image, record->fusion.strip_bytes);
    int call_count = (int)record->fusion.calls.count;
    kernel_call *calls = FRIT_ARRAY(loader->arena, kernel_call, call_count);
    int64_t argument_bytes = 0, frame_bytes = 0;
    double cycles = 0;
    for (int i = 0; i < call_count; i++) {
        const frit_kernel_call *call = &image->calls.at[record->fusion.calls.first + i];
        calls[i] = (kernel_call){&loader->kernels[call->kernel], frit_image_list(image, call->slots)};
        argument_bytes = frit_max(argument_bytes, frit_kernel_argument_bytes(calls[i].kernel));
        frame_bytes = frit_max(frame_bytes, calls[i].kernel->record->frame_bytes);
        cycles += calls[i].kernel->record->cycles;
    }
    int64_t *strip_offsets = FRIT_ARRAY(loader->arena, int64_t, strip_bytes.count);
    fusion f = {calls,
                call_count,
                record->fusion.strips > 1,
                .strip_bytes = strip_bytes.at,
                strip_offsets,
                frit_round_up(argument_bytes, FRIT_ALIGNMENT)};
    f.worker_bytes = f.frame_offset + frit_round_up(frame_bytes, FRIT_ALIGNMENT);
    for (int i = 0; i < strip_bytes.count; i++) {
        strip_offsets[i] = f.worker_bytes;
        f.worker_bytes += frit_round_up(strip_bytes.at[i], FRIT_ALIGNMENT);
    }

    const frit_host_kernel *first = calls->kernel->record;
    f.units = frit_ints_product((frit_ints){first->grid, (int)first->grid_rank});
    loader->steps[step].tasks = f.tasks =
        count_tasks(frit_machine_of(loader->request.options), cycles,
                    first->repeats_work ? frit_min(f.units, threads) : f.units, threads);
    return (frit_routine){.run = f.tasks > 1 || f.has_strips || strip_bytes.count || !f.units ? run_fusion
                                                                                              : run_whole_grid,
                          FRIT_COPY(loader->arena, fusion, &f, 1),
                          (size_t)(f.worker_bytes * frit_min(f.tasks, threads))};
}
