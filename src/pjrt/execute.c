/* A program runs on the thread that calls it, and has finished when the call returns. Handing it to another thread
 * would cost more than a small program takes. */
#include "api/launch.h"
#include "pjrt/callbacks.h"
#include "pjrt/executable.h"
#include "pjrt/plugin.h"
#include "pjrt/statistics.h"

static frit_status execute(pjrt_execute_args *args) {
    const pjrt_executable *executable = args->executable;
    if (args->device_count != 1)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "the program runs on one device, but was given arguments for %zu",
                           args->device_count);
    if (atomic_load(&executable->deleted))
        return frit_errorf(FRIT_FAILED_PRECONDITION, "the executable has been deleted");
    frit_device *device = (args->device ? args->device : executable->device)->runtime;
    pjrt_run run = {{frit_pjrt_count_execution(), device->id}, args->options, device->all->threads};
    pjrt_dims kept = args->options->not_donated;
    frit_launch_request request = {
        device, args->arguments[0], (int)args->argument_count, {kept.at, (int)kept.count}, .host_context = &run};
    frit_buffer **results = args->results[0];
    FRIT_TRY(frit_launch(executable->compiled, &request, results));
    for (size_t i = 0; i < executable->results.count; i++)
        results[i]->memory_kind = executable->results.memory_kinds[i];
    if (args->done)
        args->done[0] = frit_event_done();
    return NULL;
}

void frit_pjrt_add_executing(pjrt_api *api) {
    api->LoadedExecutable_Execute = PJRT_FUNCTION(execute);
}
