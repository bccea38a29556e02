#include "api/dispatch.h"
#include "api/statistics.h"
#include "pjrt/callbacks.h"
#include "pjrt/executable.h"
#include "pjrt/interrupts.h"
#include "pjrt/layouts.h"
#include "pjrt/plugin.h"

/* What must live until a call has ended. A host context for each device follows the launches. */
typedef struct execution {
    pjrt_executable *executable;
    frit_launch_request launches[];
} execution;

static const pjrt_device *device_for(const pjrt_execute_args *args, size_t index) {
    const pjrt_executable *executable = args->executable;
    return args->device && !executable->group ? args->device : executable->devices[index];
}

static frit_status begin_execution(const pjrt_execute_args *args, execution **out) {
    frit_allocator *heap = args->executable->arena.heap;
    size_t count = args->device_count;
    execution *e = *out = heap->allocate(heap, sizeof *e + count * (sizeof *e->launches + sizeof(frit_ffi_run)));
    if (!e)
        return frit_out_of_memory();
    e->executable = frit_pjrt_retain_executable(args->executable);
    frit_ffi_run *runs = (frit_ffi_run *)(e->launches + count);
    int64_t run_id = frit_count_execution();
    pjrt_dims kept = args->options->not_donated;
    for (size_t d = 0; d < count; d++) {
        frit_device *device = device_for(args, d)->runtime;
        runs[d] = (frit_ffi_run){run_id, device->id, frit_pjrt_user_data(args->options)};
        e->launches[d] = (frit_launch_request){device,
                                               args->arguments[d],
                                               (int)args->argument_count,
                                               .kept = {kept.at, (int)kept.count},
                                               .host_context = &runs[d],
                                               .spares_unused = true};
    }
    return NULL;
}

static void end_execution(void *owner) {
    pjrt_executable *executable = ((execution *)owner)->executable;
    executable->arena.heap->release(executable->arena.heap, owner);
    frit_pjrt_release_executable(executable);
}

static frit_status dispatch(const pjrt_execute_args *args, frit_event **done) {
    pjrt_executable *executable = args->executable;
    execution *e;
    FRIT_TRY(begin_execution(args, &e));
    bool is_nested = frit_is_calling_back(), may_queue = executable->client->is_asynchronous && !is_nested;
    frit_dispatch_request request = {executable->compiled,
                                     executable->group,
                                     e->launches,
                                     args->results,
                                     may_queue ? &executable->forecast : NULL,
                                     is_nested,
                                     frit_pjrt_listen,
                                     end_execution,
                                     e};
    frit_status status = frit_dispatch(&request, done);
    if (!*done)
        end_execution(e);
    return status;
}

static frit_status check_layouts(const pjrt_execute_args *args) {
    const pjrt_values *parameters = &args->executable->parameters;
    for (size_t d = 0; d < args->device_count; d++) {
        for (size_t i = 0; i < args->argument_count && i < parameters->count; i++) {
            const frit_buffer *argument = args->arguments[d][i];
            frit_status wrong = frit_pjrt_check_layout(argument, parameters->layouts[i]);
            if (wrong)
                return frit_status_wrap(wrong, "argument %zu", i);
        }
    }
    return NULL;
}

static frit_status execute(pjrt_execute_args *args) {
    const pjrt_executable *executable = args->executable;
    if (args->device_count != executable->device_count)
        return frit_errorf(FRIT_INVALID_ARGUMENT,
                           "the program runs on %zu of this process's devices, but was given arguments for %zu",
                           executable->device_count, args->device_count);
    if (atomic_load(&executable->deleted))
        return frit_errorf(FRIT_FAILED_PRECONDITION, "the executable has been deleted");
    if (!executable->group)
        FRIT_TRY(frit_pjrt_require_local(device_for(args, 0)));
    FRIT_TRY(check_layouts(args));
    frit_event *done = NULL;
    FRIT_TRY(frit_pjrt_stop_listening(dispatch(args, &done)));
    for (size_t d = 0; d < args->device_count; d++) {
        for (size_t i = 0; i < executable->results.count; i++) {
            args->results[d][i]->memory_kind = executable->results.memory_kinds[i];
            args->results[d][i]->layout = executable->results.layouts[i];
        }
        if (args->done)
            args->done[d] = done ? frit_event_retain(done) : frit_event_done();
    }
    frit_event_release(done);
    return NULL;
}

void frit_pjrt_add_executing(pjrt_api *api) {
    api->LoadedExecutable_Execute = PJRT_FUNCTION(execute);
}
