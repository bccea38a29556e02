#include "runtime/executor.h"

#include "base/clock.h"
#include "image/operations.h"
#include "ops/scalar.h"

#include <stdlib.h>

enum {
    TASKS_PER_WORKER = 32,  /* So that a thread that is held up costs little. */
    MAX_DIRECT_COPY = 4096, /* Bytes. No more are worth a driver's call, where the host can copy them itself. */
    MAX_QUEUED_TRIPS = 128, /* Of counted loops. It bounds a device's queue, and the time that cancelling takes. */
};

/* A loop that is running. It owns the packings of what it only reads. */
typedef struct running_loop {
    const frit_image_step *step;
    frit_packing_owner packings;
    struct running_loop *outer;
} running_loop;

typedef struct execution {
    const frit_loaded_image *loaded;
    const frit_image *image;
    const frit_routine *routines;
    const frit_run_request *request;
    void **addresses;        /* Of each buffer. */
    void **arguments;        /* Of the current step. */
    void **run_states;       /* Of each step; NULL if no routine has a hook. */
    frit_semaphore *permits; /* NULL on a worker. */
    running_loop *loop;      /* The innermost, or NULL. */
    frit_threads *threads;
    int64_t *counted_trips; /* Those begun so far, by all loops whose conditions are not read. */
    bool is_alone;          /* Short steps stay on this thread. */
} execution;

typedef struct wave_job {
    const execution *e;
    const int64_t *ids;
    _Atomic(frit_status) failure;
} wave_job;

typedef struct trips_job {
    const execution *e;
    const frit_image_step *step;
    const frit_shared_trips *shared;
    char *workspace;
    int64_t worker_bytes, tasks;
    _Atomic(frit_status) failure;
} trips_job;

static frit_status run_block(const execution *e, int64_t block);

static frit_driver *driver_of(const execution *e) {
    return e->request->driver ? e->request->driver : &frit_host_driver;
}

static frit_status copy_buffer(const execution *e, int64_t from, int64_t to) {
    frit_copy copy = {e->addresses[to], e->addresses[from], e->loaded->buffers.at[to].bytes, e->threads};
    if (driver_of(e) != &frit_host_driver || copy.bytes > MAX_DIRECT_COPY || !copy.bytes)
        return frit_driver_copy(driver_of(e), copy);
    memcpy(copy.to, copy.from, (size_t)copy.bytes);
    return NULL;
}

/* The scalar that steers a loop or a branch. */
static inline frit_status read_choice(const execution *e, int64_t buffer, void *choice, size_t bytes) {
    if (driver_of(e) != &frit_host_driver)
        return frit_driver_read(driver_of(e), FRIT_COMPUTE_QUEUE,
                                (frit_copy){choice, e->addresses[buffer], (int64_t)bytes, NULL});
    memcpy(choice, e->addresses[buffer], bytes);
    return NULL;
}

static frit_threads *threads_of(const execution *e, int64_t id) {
    return e->is_alone && e->loaded->steps[id].is_short ? NULL : e->threads;
}

static frit_call call_of(const execution *e, int64_t id) {
    return (frit_call){.workspace = e->addresses[e->image->steps.at[id].workspace],
                       .threads = threads_of(e, id),
                       .host_context = e->request->host_context,
                       .cancel = e->request->cancel,
                       .driver = driver_of(e),
                       .run_state = e->run_states ? &e->run_states[id] : NULL};
}

static frit_status blame_step(const execution *e, int64_t id, frit_status error) {
    const frit_image_step *step = &e->image->steps.at[id];
    frit_location location = frit_location_of_step(e->image, step);
    return frit_blame(error, frit_ops[step->op].name, &location);
}

/* Moves the addresses of the operands that are slices of their buffers. */
static void shift_operands(const execution *e, const frit_image_step *step) {
    const frit_image_shift *shifts = frit_image_shifts(e->image, step);
    for (const frit_image_shift *shift = shifts; shift < shifts + frit_count_shifts(step); shift++) {
        int64_t index = shift->start < 0
                            ? shift->limit
                            : frit_clamp_start((frit_dtype)shift->dtype, e->arguments[shift->start], shift->limit);
        e->arguments[shift->operand] = (char *)e->arguments[shift->operand] + index * shift->stride;
    }
}

static frit_packing_owner *find_owner(const execution *e, int64_t id, int64_t number) {
    const frit_image_buffer *buffer = &e->loaded->buffers.at[number];
    if (buffer->kind == FRIT_BUFFER_CONSTANT)
        return &e->loaded->constant_owners[number];
    if (buffer->kind == FRIT_BUFFER_PARAMETER && !buffer->is_aliased) {
        frit_packing_owner *owner = e->request->owner_of(e->request->owner_context, (int)buffer->index);
        if (owner && !owner->is_barred)
            return owner;
    }
    running_loop *loop = e->loop;
    while (loop && loop->step != e->loaded->steps[id].packing_loop)
        loop = loop->outer;
    return loop ? &loop->packings : NULL;
}

static frit_packing_entry *borrow_packing(const execution *e, int64_t id, frit_ints arrays) {
    const frit_packer *packer = e->loaded->routines[id].packer;
    if (!packer || !e->request->owner_of)
        return NULL;
    int64_t number = arrays.at[packer->operand];
    frit_packing_owner *owner = find_owner(e, id, number);
    bool is_shared_by_arrays = false;
    for (const running_loop *loop = e->loop; loop; loop = loop->outer)
        is_shared_by_arrays |= owner == &loop->packings;
    const char *elements = e->arguments[packer->operand];
    frit_packing_source source = {is_shared_by_arrays ? number : 0, elements - (const char *)e->addresses[number],
                                  e->loaded->buffers.at[number].bytes, elements};
    return owner ? frit_borrow_packing(owner, &source, packer, e->threads) : NULL;
}

static frit_status run_routine(const execution *e, int64_t id) {
    const frit_image_step *step = &e->image->steps.at[id];
    frit_ints arrays = frit_image_list(e->image, step->arrays);
    for (int i = 0; step->kind != FRIT_STEP_SMALL_LOOP && i < arrays.count; i++)
        e->arguments[i] = e->addresses[arrays.at[i]];
    frit_call call = call_of(e, id);
    call.table = e->addresses;
    call.permits = e->permits;
    call.operands = call.results = call.arrays = e->arguments;
    frit_packing_entry *packing = NULL;
    if (step->kind == FRIT_STEP_LIBRARY) {
        call.results += step->library.operand_count;
        shift_operands(e, step);
        packing = borrow_packing(e, id, arrays);
        call.packed = frit_packed_bytes(packing);
    }
    frit_status status = e->routines[id].run(e->routines[id].state, &call);
    if (packing)
        frit_give_packing_back(packing);
    return status ? blame_step(e, id, status) : NULL;
}

static void note_failure(_Atomic(frit_status) *failure, frit_status status) {
    frit_status none = NULL;
    if (status && !atomic_compare_exchange_strong(failure, &none, status))
        frit_status_free(status);
}

static void run_member(void *context, int64_t task, int worker) {
    (void)worker;
    wave_job *job = context;
    void *arguments[FRIT_MOST_WAVE_ARRAYS];
    execution e = *job->e;
    e.arguments = arguments;
    e.threads = frit_threads_narrow(e.threads, e.loaded->steps[job->ids[task]].threads);
    note_failure(&job->failure, run_routine(&e, job->ids[task]));
}

static frit_status run_wave(const execution *e, const int64_t *ids) {
    frit_wave wave = e->loaded->steps[*ids].wave;
    wave_job job = {.e = e, ids};
    frit_parallel_for(frit_threads_narrow(threads_of(e, *ids), wave.seats), wave.count, run_member, &job);
    return job.failure;
}

/* The caller holds the block's tuner. */
static frit_status run_tuned_block(execution *e, int64_t block) {
    frit_tuner *tuner = e->loaded->blocks[block].tuner;
    frit_tuned_run run = frit_next_tuned_run(tuner);
    e->is_alone = run.is_alone;
    int64_t begun = run.is_timed ? frit_nanoseconds() : 0;
    frit_status status = run_block(e, block);
    if (run.is_timed)
        frit_note_tuned_run(tuner, frit_nanoseconds() - begun);
    return status;
}

/* Returns the block's tuner, if it has one and this thread gets to hold it. */
static frit_tuner *begin_tuning(execution *e, int64_t block) {
    frit_tuner *tuner = e->loaded->blocks[block].tuner;
    if (tuner)
        e->is_alone = tuner->prefers_alone;
    return tuner && frit_hold_tuner(tuner) ? tuner : NULL;
}

static void swap_addresses(const execution *e, frit_ints pairs) {
    for (int i = 0; i < pairs.count; i += 2) {
        void *carry = e->addresses[pairs.at[i]];
        e->addresses[pairs.at[i]] = e->addresses[pairs.at[i + 1]];
        e->addresses[pairs.at[i + 1]] = carry;
    }
}

static frit_status test_condition(const execution *e, const frit_image_step *step, int64_t trip, uint8_t *goes_on) {
    if (step->loop.counted_trips) {
        *goes_on = trip < step->loop.counted_trips;
        return *goes_on && ++*e->counted_trips % MAX_QUEUED_TRIPS == 0 ? frit_driver_finish(driver_of(e)) : NULL;
    }
    FRIT_TRY(run_block(e, step->loop.condition));
    return read_choice(e, step->loop.predicate, goes_on, sizeof *goes_on);
}

static frit_status run_trips_in_order(execution *e, const frit_image_step *step, bool tunes) {
    frit_ints swaps = frit_image_list(e->image, step->loop.swaps);
    bool is_swapped = false;
    for (int64_t trip = 0;; trip++, is_swapped = !is_swapped) {
        uint8_t goes_on;
        FRIT_TRY(test_condition(e, step, trip, &goes_on));
        if (!goes_on)
            break;
        FRIT_TRY(tunes ? run_tuned_block(e, step->loop.body) : run_block(e, step->loop.body));
        swap_addresses(e, swaps);
        frit_threads_give_way(e->permits); /* Both blocks may be empty. */
        FRIT_TRY(frit_check_cancel(e->request->cancel));
    }
    /* After the loop, the state must be in its own buffers, since the others may be given to other values. */
    if (is_swapped) {
        swap_addresses(e, swaps);
        for (int i = 0; i < swaps.count; i += 2)
            FRIT_TRY(copy_buffer(e, swaps.at[i + 1], swaps.at[i]));
    }
    return NULL;
}

static frit_status run_loop(execution *e, const frit_image_step *step) {
    frit_tuner *tuner = begin_tuning(e, step->loop.body);
    frit_status status = run_trips_in_order(e, step, tuner != NULL);
    if (tuner)
        frit_release_tuner(tuner);
    return status;
}

static void set_counter(const execution *e, const frit_image_step *step, int64_t trip) {
    void *counter = e->addresses[step->loop.counter];
    if (e->loaded->buffers.at[step->loop.counter].bytes == sizeof(int32_t))
        *(int32_t *)counter = (int32_t)(step->loop.first + trip);
    else
        *(int64_t *)counter = step->loop.first + trip;
}

static execution worker_execution(const trips_job *job, int worker) {
    execution e = *job->e;
    e.threads = job->shared->threads > 1 ? frit_threads_narrow(e.threads, job->shared->threads) : NULL;
    e.permits = frit_threads_own_semaphore();
    if (worker) {
        e.addresses = (void **)(job->workspace + (worker - 1) * job->worker_bytes + job->shared->own_bytes);
        e.arguments = e.addresses + e.loaded->buffers.count;
    }
    return e;
}

/* Runs one trip of a parallel loop; or if its body takes ranges, all up to `end`. */
static frit_status run_range(const execution *e, const frit_image_step *step, int64_t trip, int64_t end) {
    set_counter(e, step, trip);
    end += step->loop.first;
    if (step->loop.sharing == FRIT_SHARE_RANGES)
        memcpy((void *)&e->arguments[FRIT_WORD_END], &end, sizeof end);
    FRIT_TRY(frit_check_cancel(e->request->cancel));
    return run_block(e, step->loop.body);
}

static void run_trips(void *context, int64_t task, int worker) {
    trips_job *job = context;
    int64_t trips = job->step->loop.trips, end = trips * (task + 1) / job->tasks;
    int64_t stride = job->step->loop.sharing == FRIT_SHARE_RANGES ? trips : 1;
    execution e = worker_execution(job, worker);
    for (int64_t trip = trips * task / job->tasks; trip < end; trip += stride) {
        if (atomic_load_explicit(&job->failure, memory_order_relaxed))
            return;
        note_failure(&job->failure, run_range(&e, job->step, trip, end));
    }
}

static frit_status share_trips(const execution *e, const frit_image_step *step, const frit_shared_trips *shared) {
    trips_job job = {.e = e,
                     .step = step,
                     .shared = shared,
                     .workspace = e->addresses[step->workspace],
                     .worker_bytes = e->loaded->buffers.at[step->workspace].bytes / (shared->workers - 1),
                     .tasks = frit_min(step->loop.trips, (int64_t)shared->workers * TASKS_PER_WORKER)};
    for (int worker = 1; worker < shared->workers; worker++) {
        void **addresses = worker_execution(&job, worker).addresses;
        char *own = job.workspace + (worker - 1) * job.worker_bytes;
        for (const frit_trip_buffer *used = shared->buffers; used < shared->buffers + shared->buffer_count; used++)
            addresses[used->buffer] = used->offset < 0 ? e->addresses[used->buffer] : own + used->offset;
    }
    frit_parallel_for(frit_threads_narrow(e->threads, shared->workers), job.tasks, run_trips, &job);
    set_counter(e, step, step->loop.trips);
    return job.failure;
}

static frit_status run_while(execution e, int64_t id) {
    running_loop loop = {.step = &e.image->steps.at[id], .outer = e.loop};
    e.loop = &loop;
    const frit_shared_trips *shared = e.loaded->steps[id].shared;
    frit_status status = shared ? share_trips(&e, loop.step, shared)
                         : loop.step->loop.sharing == FRIT_SHARE_RANGES
                             ? run_range(&e, loop.step, 0, loop.step->loop.trips)
                             : run_loop(&e, loop.step);
    frit_drop_packings(&loop.packings);
    return status;
}

/* An index that is out of range takes the last branch. */
static frit_status run_case(const execution *e, const frit_image_step *step) {
    frit_image_slice branches = step->branch.branches;
    int32_t index;
    FRIT_TRY(read_choice(e, step->branch.index, &index, sizeof index));
    return run_block(e, branches.first + (index >= 0 && index < branches.count ? index : branches.count - 1));
}

static frit_status run_block(const execution *e, int64_t block) {
    frit_ints ids = e->loaded->blocks[block].steps;
    for (const int64_t *id = ids.at; id < ids.at + ids.count; id++) {
        const frit_image_step *step = &e->image->steps.at[*id];
        frit_threads_give_way(e->permits);
        int members = e->loaded->steps[*id].wave.count;
        if (members) {
            FRIT_TRY(run_wave(e, id));
            id += members - 1;
            continue;
        }
        switch (step->kind) {
        case FRIT_STEP_FUSION:
        case FRIT_STEP_SMALL_LOOP:
        case FRIT_STEP_LIBRARY: FRIT_TRY(run_routine(e, *id)); break;
        case FRIT_STEP_COPY: FRIT_TRY(copy_buffer(e, step->copy.from, step->copy.to)); break;
        case FRIT_STEP_CASE: FRIT_TRY(run_case(e, step)); break;
        case FRIT_STEP_WHILE: FRIT_TRY(run_while(*e, *id)); break;
        default: break;
        }
    }
    return NULL;
}

static frit_status run_main(execution *e) {
    frit_tuner *tuner = begin_tuning(e, e->image->facts.main);
    if (!tuner)
        return run_block(e, e->image->facts.main);
    frit_status status = run_tuned_block(e, e->image->facts.main);
    frit_release_tuner(tuner);
    return status;
}

static void *address_of(const frit_image *image, const frit_image_buffer *buffer, const frit_run_request *request) {
    switch (buffer->kind) {
    case FRIT_BUFFER_PARAMETER: return request->parameters[buffer->index];
    case FRIT_BUFFER_RESULT: return request->results[buffer->index];
    case FRIT_BUFFER_CONSTANT:
        return (void *)(request->constants ? request->constants + buffer->offset : image->constants[buffer->index]);
    default: return (char *)request->scratch + buffer->offset;
    }
}

static frit_status run_hooks(const execution *e, frit_hook_stage stage) {
    for (int id = 0; id < e->image->steps.count; id++) {
        const frit_hook *hook = e->routines[id].hook;
        if (!hook)
            continue;
        frit_call call = call_of(e, id);
        frit_status status = hook->run(hook->state, stage, &call);
        if (status)
            return blame_step(e, id, status);
    }
    return NULL;
}

static frit_status run_with_hooks(execution e) {
    e.run_states = (void **)calloc((size_t)e.image->steps.count, sizeof(void *));
    if (!e.run_states)
        return frit_out_of_memory();
    frit_status status = run_hooks(&e, FRIT_HOOK_PREPARE);
    status = status ? status : run_hooks(&e, FRIT_HOOK_INITIALIZE);
    status = status ? status : run_main(&e);
    frit_status_free(run_hooks(&e, FRIT_HOOK_FINISH));
    free((void *)e.run_states);
    return status;
}

frit_status frit_run_steps(const frit_loaded_image *loaded, const frit_routine *routines,
                           const frit_run_request *request) {
    const frit_image *image = loaded->image;
    void **addresses = (void **)(request->tables ? request->tables : (char *)request->scratch + loaded->buffer_bytes);
    for (int i = 0; i < loaded->buffers.count; i++)
        addresses[i] = request->buffers ? request->buffers[i] : address_of(image, &loaded->buffers.at[i], request);
    execution e = {loaded,
                   image,
                   routines,
                   request,
                   addresses,
                   addresses + loaded->buffers.count,
                   .permits = request->threads ? frit_threads_own_semaphore() : NULL,
                   .threads = request->threads,
                   .counted_trips = &(int64_t){0}};
    return loaded->has_hooks ? run_with_hooks(e) : run_main(&e);
}
