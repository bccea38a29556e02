#include "pjrt/ffi/services.h"

#include "base/os/thread.h"
#include "pjrt/ffi/registry.h"

#include <pthread.h>
#include <stdlib.h>

/* A count of unfinished work, which one thread waits on. */
typedef struct latch {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    int pending;
} latch;

#define LATCH_OF(count) ((latch){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, (count)})

static bool latch_add_below(latch *work, int limit) {
    pthread_mutex_lock(&work->lock);
    bool added = work->pending < limit;
    work->pending += added;
    pthread_mutex_unlock(&work->lock);
    return added;
}

static void latch_finish_one(latch *work) {
    pthread_mutex_lock(&work->lock);
    work->pending--;
    pthread_cond_signal(&work->finished);
    pthread_mutex_unlock(&work->lock);
}

static void latch_wait_and_destroy(latch *work) {
    pthread_mutex_lock(&work->lock);
    while (work->pending > 0)
        pthread_cond_wait(&work->finished, &work->lock);
    pthread_mutex_unlock(&work->lock);
    pthread_cond_destroy(&work->finished);
    pthread_mutex_destroy(&work->lock);
}

struct ffi_context {
    ffi_setting setting;
    int stage;
    latch tasks;
};

struct ffi_future {
    latch completion;
    frit_status error;
};

static frit_status create_error(ffi_error_create_args *args) {
    if (args->code == FRIT_OK)
        return NULL;
    frit_code code = args->code > 0 && args->code <= FFI_LAST_ERROR_CODE ? (frit_code)args->code : FRIT_UNKNOWN;
    return frit_errorf(code, "%s", args->message ? args->message : "");
}

static void get_error_message(ffi_error_args *args) {
    args->message = frit_status_message(args->error);
}

static void destroy_error(ffi_error_args *args) {
    frit_status_free(args->error);
}

static frit_status refuse_registration(void *args) {
    (void)args;
    return frit_errorf(FRIT_UNIMPLEMENTED, "a handler cannot register others; use jax.ffi.register_ffi_target");
}

static frit_status get_stream(void *args) {
    (void)args;
    return frit_errorf(FRIT_UNIMPLEMENTED, "the handler asks for a GPU stream, and runs on the CPU");
}

static frit_status get_user_data(ffi_user_data_args *args) {
    frit_ffi_user_data given = args->context->setting.run.user_data;
    if (!given.data || given.type != *args->type)
        return frit_errorf(FRIT_NOT_FOUND,
                           "the execution carries no such user data; pass it as an attribute or as state");
    args->data = given.data;
    return NULL;
}

static frit_status unknown_service(void *args) {
    (void)args;
    return frit_errorf(FRIT_UNIMPLEMENTED, "the handler uses a part of XLA's FFI that is newer than version %d.%d",
                       FFI_MAJOR_VERSION, FFI_MINOR_VERSION);
}

const char *const frit_ffi_stage_names[] = {"instantiate", "prepare", "initialize", "execute"};

static frit_status check_state_args(const ffi_state_args *args) {
    /* Earlier versions have no `stage`, and so lay these arguments out otherwise. */
    if (args->header.struct_size < sizeof *args)
        return frit_errorf(FRIT_UNIMPLEMENTED, "a handler with state needs version %d.%d of XLA's FFI or a later one",
                           FFI_MAJOR_VERSION, FFI_MINOR_VERSION);
    if (args->stage < FFI_STAGE_INSTANTIATE || args->stage >= FFI_STAGE_EXECUTE)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "only the instantiate, prepare and initialize stages have state");
    return NULL;
}

static frit_status set_state(ffi_state_args *args) {
    FRIT_TRY(check_state_args(args));
    ffi_state *state = args->context->setting.states[args->stage];
    if (args->context->stage != args->stage || !state || state->object)
        return frit_errorf(FRIT_FAILED_PRECONDITION, "a handler may set its state once, in its %s stage",
                           frit_ffi_stage_names[args->stage]);
    if (!frit_ffi_find_type(*args->type))
        return frit_errorf(FRIT_FAILED_PRECONDITION,
                           "the type of the handler's state is unknown; register it with jax.ffi.register_ffi_type");
    *state = (ffi_state){*args->type, args->state};
    return NULL;
}

static frit_status get_state(ffi_state_args *args) {
    FRIT_TRY(check_state_args(args));
    const ffi_state *state = args->context->setting.states[args->stage];
    if (!state || !state->object)
        return frit_errorf(FRIT_NOT_FOUND, "the handler asks for state, and no %s stage has set any",
                           frit_ffi_stage_names[args->stage]);
    if (state->type != *args->type)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "the handler asks for state of type %lld, and has set type %lld",
                           (long long)*args->type, (long long)state->type);
    args->state = state->object;
    return NULL;
}

void frit_ffi_destroy_state(void *state) {
    const ffi_state *held = state;
    const ffi_type_info *type = held->object ? frit_ffi_find_type(held->type) : NULL;
    if (type && type->destroy)
        type->destroy(held->object);
}

/* These two leave the context alone, because a handler's own thread may free memory after the call has ended. */
static frit_status allocate(ffi_allocate_args *args) {
    if (args->alignment & (args->alignment - 1))
        return frit_errorf(FRIT_INVALID_ARGUMENT, "an alignment must be a power of two, and is %zu", args->alignment);
    if (posix_memalign(&args->data, args->alignment > FRIT_ALIGNMENT ? args->alignment : FRIT_ALIGNMENT, args->bytes))
        return frit_errorf(FRIT_RESOURCE_EXHAUSTED, "cannot allocate %zu bytes of scratch", args->bytes);
    return NULL;
}

static frit_status release(ffi_free_args *args) {
    free(args->data);
    return NULL;
}

static void *run_task(void *copy) {
    ffi_schedule_args args = *(ffi_schedule_args *)copy;
    free(copy);
    args.task(args.data);
    latch_finish_one(&args.context->tasks);
    return NULL;
}

static bool start_thread(const ffi_schedule_args *args) {
    ffi_schedule_args *copy = malloc(sizeof *copy);
    if (!copy)
        return false;
    *copy = *args;
    pthread_t thread;
    if (frit_create_thread(&thread, run_task, copy) != 0) {
        free(copy);
        return false;
    }
    pthread_detach(thread);
    return true;
}

/* The pool's jobs are whole loops, and a handler may block on a single task, so a task gets a thread of its own. The
 * pool idles meanwhile. Once as many threads compute as it has, a task runs on the one that schedules it. */
static frit_status schedule(ffi_schedule_args *args) {
    ffi_context *context = args->context;
    if (latch_add_below(&context->tasks, context->setting.threads - 1)) {
        if (start_thread(args))
            return NULL;
        latch_finish_one(&context->tasks);
    }
    args->task(args->data);
    return NULL;
}

static frit_status get_thread_count(ffi_query_args *args) {
    *args->thread_count = args->context->setting.threads;
    return NULL;
}

static frit_status get_run_id(ffi_query_args *args) {
    args->run_id = args->context->setting.run.run_id;
    return NULL;
}

static frit_status get_device_ordinal(ffi_query_args *args) {
    args->device_ordinal = args->context->setting.run.device_ordinal;
    return NULL;
}

static frit_status create_future(ffi_future_args *args) {
    args->future = malloc(sizeof *args->future);
    if (!args->future)
        return frit_out_of_memory();
    *args->future = (ffi_future){.completion = LATCH_OF(1)};
    return NULL;
}

static frit_status complete_future(ffi_future_args *args) {
    latch_finish_one(&args->future->completion);
    return NULL;
}

static frit_status fail_future(ffi_future_args *args) {
    args->future->error = args->error;
    return complete_future(args);
}

static frit_status await_and_free(ffi_future *future) {
    latch_wait_and_destroy(&future->completion);
    frit_status error = future->error;
    free(future);
    return error;
}

static const ffi_api api = {
    .header = {offsetof(ffi_api, later), NULL},
    .version = {FFI_HEADER(ffi_version), FFI_MAJOR_VERSION, FFI_MINOR_VERSION},
    .create_error = create_error,
    .get_error_message = get_error_message,
    .destroy_error = destroy_error,
    .register_handler = refuse_registration,
    .get_stream = get_stream,
    .register_type = refuse_registration,
    .get_user_data = get_user_data,
    .set_state = set_state,
    .get_state = get_state,
    .allocate = allocate,
    .release = release,
    .schedule = schedule,
    .get_thread_count = get_thread_count,
    .create_future = create_future,
    .complete_future = complete_future,
    .fail_future = fail_future,
    .get_run_id = get_run_id,
    .get_device_ordinal = get_device_ordinal,
    .later = {unknown_service, unknown_service, unknown_service, unknown_service, unknown_service, unknown_service,
              unknown_service, unknown_service},
};

frit_status frit_ffi_invoke(ffi_handler *handler, ffi_frame frame, ffi_setting setting) {
    ffi_context context = {setting, frame.stage, LATCH_OF(0)};
    frame.header.struct_size = FFI_FRAME_SIZE;
    frame.api = &api;
    frame.context = &context;
    frit_status status = handler(&frame);
    if (!status && frame.future)
        status = await_and_free(frame.future);
    latch_wait_and_destroy(&context.tasks);
    return status;
}
