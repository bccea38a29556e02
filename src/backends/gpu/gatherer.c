#include "backends/gpu/gatherer.h"

#include "backends/gpu/faults.h"
#include "image/operations.h"

/* A run of so many commands ends with its loop's trip, so that the next begins at the same step. */
enum { ENOUGH_COMMANDS = 32 };

static frit_gatherer *gatherer_of(frit_driver *driver) {
    return (frit_gatherer *)driver;
}

static frit_status queue_command(const frit_gatherer *g, const frit_gpu_command *command, void *const *addresses) {
    if (!command->kernel)
        return frit_driver_copy(&g->gpu->driver, (frit_copy){addresses[0], addresses[1], command->size, NULL});
    frit_status status =
        g->gpu->calls->launch(g->gpu, &(frit_gpu_launch){command->kernel, command->size, command->group_size, addresses,
                                                         command->address_count});
    if (!status)
        return NULL;
    const frit_image_step *step = &g->image->steps.at[command->step];
    frit_location location = frit_location_of_step(g->image, step);
    return frit_blame(status, frit_ops[step->op].name, &location);
}

frit_status frit_queue_gathered(frit_gatherer *g) {
    frit_straight_run *run = &g->run;
    for (const frit_gpu_command *command = run->commands; command < run->commands + run->count; command++)
        if (command->kernel && (command == run->commands || !command[-1].kernel || command[-1].step != command->step))
            frit_note_step(g->gpu, g->image, (int)command->step);
    int count = frit_replay_run(g->graphs, run) ? 0 : run->count;
    void *const *addresses = run->addresses;
    for (int i = 0; i < count && !g->failure; addresses += run->commands[i++].address_count)
        g->failure = queue_command(g, &run->commands[i], addresses);
    run->count = run->address_count = 0;
    return frit_status_copy(g->failure);
}

static frit_status hold_back(frit_gatherer *g, frit_gpu_command command, void *const *addresses) {
    frit_straight_run *run = &g->run;
    bool is_too_large = command.size > INT32_MAX; /* For a node. */
    if (is_too_large || run->count == FRIT_MOST_RUN_COMMANDS ||
        run->address_count + command.address_count > FRIT_MOST_RUN_ADDRESSES)
        FRIT_TRY(frit_queue_gathered(g));
    run->commands[run->count++] = command;
    for (int i = 0; i < command.address_count; i++)
        run->addresses[run->address_count++] = addresses[i];
    return is_too_large ? frit_queue_gathered(g) : NULL;
}

static frit_status launch(frit_gpu *face, const frit_gpu_launch *l) {
    frit_gatherer *g = gatherer_of(&face->driver);
    return hold_back(g, (frit_gpu_command){l->kernel, l->groups, l->group_size, l->array_count, g->step}, l->arrays);
}

static frit_status copy_within(frit_driver *driver, frit_copy copy) {
    return hold_back(gatherer_of(driver), (frit_gpu_command){.size = copy.bytes, .address_count = 2},
                     (void *[]){copy.to, (void *)copy.from});
}

static frit_status download(frit_driver *driver, frit_queue queue, frit_copy copy) {
    FRIT_TRY(frit_queue_gathered(gatherer_of(driver)));
    return frit_driver_read(&gatherer_of(driver)->gpu->driver, queue, copy);
}

static frit_status finish(frit_driver *driver) {
    FRIT_TRY(frit_queue_gathered(gatherer_of(driver)));
    return frit_driver_finish(&gatherer_of(driver)->gpu->driver);
}

typedef struct timed_work {
    frit_gatherer *gatherer;
    frit_status (*queue)(const void *context);
    const void *context;
} timed_work;

static frit_status queue_at_once(const void *context) {
    const timed_work *work = context;
    FRIT_TRY(work->queue(work->context));
    return frit_queue_gathered(work->gatherer);
}

static frit_status time_work(frit_driver *driver, frit_status (*queue)(const void *context), const void *context,
                             int64_t *nanoseconds) {
    frit_gatherer *g = gatherer_of(driver);
    FRIT_TRY(frit_queue_gathered(g));
    return g->gpu->driver.calls->time(&g->gpu->driver, queue_at_once, &(timed_work){g, queue, context}, nanoseconds);
}

/* The executor and the kernels' routines make no others. */
static const frit_driver_calls driver_calls = {
    .read = download, .copy = copy_within, .finish = finish, .time = time_work};
static const frit_gpu_calls gpu_calls = {.launch = launch};

void frit_begin_gathering(frit_gatherer *g, frit_gpu *gpu, frit_graphs *graphs, const frit_image *image) {
    g->face = (frit_gpu){{.calls = &driver_calls}, &gpu_calls, gpu->kind, .number = gpu->number};
    g->gpu = gpu;
    g->graphs = graphs;
    g->image = image;
    g->failure = NULL;
    g->step = g->run.count = g->run.address_count = 0;
}

frit_status frit_gather_step(frit_gatherer *g, int id) {
    bool begins_trip = id <= g->step;
    g->step = id;
    return begins_trip && g->run.count >= ENOUGH_COMMANDS ? frit_queue_gathered(g) : NULL;
}

/* The executor has blamed a command's failure on whichever step it had come to. */
frit_status frit_end_gathering(frit_gatherer *g, frit_status status) {
    frit_status_free(frit_queue_gathered(g));
    if (!g->failure)
        return status;
    frit_status_free(status);
    return g->failure;
}
