/* A program runs on the thread that calls it, and has finished when the call returns. Handing it to another thread
 * would cost more than a small program takes. Only a program's further devices have other threads. A GPU may still be
 * running it. */
#include "pjrt/callbacks.h"
#include "pjrt/executable.h"
#include "pjrt/plugin.h"
#include "pjrt/statistics.h"

static frit_launch_request request_for(const pjrt_execute_args *args, size_t index, const pjrt_device *device,
                                       int64_t run_id, pjrt_run *run) {
    *run = (pjrt_run){{run_id, device->runtime->id}, args->options, index, device->runtime->all->threads};
    pjrt_dims kept = args->options->not_donated;
    return (frit_launch_request){device->runtime,
                                 args->arguments[index],
                                 (int)args->argument_count,
                                 {kept.at, (int)kept.count},
                                 .host_context = run};
}

static frit_status launch_group(const pjrt_execute_args *args, int64_t run_id) {
    const pjrt_executable *executable = args->executable;
    frit_allocator *heap = executable->arena.heap;
    size_t count = args->device_count;
    frit_launch_request *requests = heap->allocate(heap, count * (sizeof *requests + sizeof(pjrt_run)) + 1);
    if (!requests)
        return frit_out_of_memory();
    pjrt_run *runs = (pjrt_run *)(requests + count);
    for (size_t i = 0; i < count; i++)
        requests[i] = request_for(args, i, executable->devices[i], run_id, &runs[i]);
    frit_status status = frit_launch_group(executable->group, requests, args->results);
    heap->release(heap, requests);
    return status;
}

static frit_status execute(pjrt_execute_args *args) {
    const pjrt_executable *executable = args->executable;
    if (args->device_count != executable->device_count)
        return frit_errorf(FRIT_INVALID_ARGUMENT,
                           "the program runs on %zu of this process's devices, but was given arguments for %zu",
                           executable->device_count, args->device_count);
    if (atomic_load(&executable->deleted))
        return frit_errorf(FRIT_FAILED_PRECONDITION, "the executable has been deleted");
    if (executable->group) {
        FRIT_TRY(launch_group(args, frit_pjrt_count_execution()));
    } else {
        const pjrt_device *device = args->device ? args->device : executable->devices[0];
        FRIT_TRY(frit_pjrt_require_local(device));
        pjrt_run run;
        frit_launch_request request = request_for(args, 0, device, frit_pjrt_count_execution(), &run);
        request.may_return_early = true;
        FRIT_TRY(frit_launch(executable->compiled, &request, args->results[0]));
    }
    for (size_t d = 0; d < args->device_count; d++) {
        for (size_t i = 0; i < executable->results.count; i++)
            args->results[d][i]->memory_kind = executable->results.memory_kinds[i];
        if (args->done)
            args->done[d] = frit_event_done();
    }
    return NULL;
}

void frit_pjrt_add_executing(pjrt_api *api) {
    api->LoadedExecutable_Execute = PJRT_FUNCTION(execute);
}
