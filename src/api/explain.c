#include "api/explain.h"

#include "api/scaling.h"
#include "backends/target.h"
#include "ir/collectives.h"

frit_report frit_report_of(const frit_executable_info *info) {
    return (frit_report){.name = frit_program_name(info),
                         .main = info->graph->module.main,
                         .placement = info->graph->placement,
                         .plan = &info->graph->plan,
                         .loaded = info->loaded,
                         .kernel_uses = info->graph->kernel_uses,
                         .options = info->options,
                         .devices = (int)frit_max(info->device_ids.count, 1),
                         .ops = info->ops,
                         .native = info->native,
                         .interpreted = info->interpreted,
                         .library = info->library,
                         .compile_seconds = info->compile_seconds,
                         .memory = {.scratch = (int64_t)info->scratch_bytes, .peak = info->peak_bytes}};
}

bool frit_has_outside_effects(const frit_function *function) {
    for (int i = 0; function->has_effects && i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        for (int r = 0; r < node->region_count; r++)
            if (frit_has_outside_effects(node->regions[r]))
                return true;
        if (node->op == FRIT_OP_CUSTOM_CALL && node->attrs.custom_call->has_side_effect &&
            frit_collective_kind_of(node) == FRIT_NO_COLLECTIVE && !frit_calls(node, "frit.seed"))
            return true;
    }
    return false;
}

static frit_scaling predict(frit_arena *arena, const frit_executable *executable, const frit_explain_request *request,
                            const frit_report *report) {
    const char *why_not = !report->timings.runs ? "Nothing is predicted, since that takes a run."
                          : request->group || report->placement
                              ? "Nothing is predicted, since that is only for a program on one CPU device."
                              : NULL;
    if (why_not)
        return (frit_scaling){request->simulated, .why_unpredicted = why_not};
    frit_trial_request trial = {request->arguments, request->threads, .cancel = request->cancel};
    return frit_predict_scaling(arena, executable, &trial, report->timings.limits, request->simulated);
}

typedef struct timing {
    frit_arena *arena;
    const frit_executable_info *info;
    frit_trial_request request;
    frit_timings *out;
} timing;

static void time_steps(void *context) {
    const timing *t = context;
    *t->out = frit_time_steps(t->arena, t->info, &t->request);
}

/* A trial has arrays of its own, and the user's may fill a device that has its own memory. */
static void time_if_room(frit_arena *arena, const frit_executable_info *info, const frit_explain_request *request,
                         frit_report *report) {
    timing t = {frit_arena_child(arena),
                info,
                {request->arguments, request->threads, request->cancel, request->group},
                &report->timings};
    frit_status status = frit_catch(time_steps, &t);
    if (!info->target->has_own_memory || frit_status_code(status) != FRIT_RESOURCE_EXHAUSTED) {
        frit_require(status);
        return;
    }
    frit_status_free(status);
    frit_arena_end(t.arena);
    report->why_untimed = "The program was not run, because the device has no room for a copy of its arrays.";
}

frit_report frit_explain(frit_arena *arena, const frit_executable *executable, const frit_explain_request *request) {
    frit_require(frit_executable_with_graph(executable, &executable));
    /* Under a limit that nobody stated, a launch is what chooses the plan. */
    const frit_executable_info *info = frit_executable_describe(executable);
    int64_t limit = info->options.memory_limit ? info->options.memory_limit : INT64_MAX;
    int64_t room = limit - (info->peak_bytes - (int64_t)info->scratch_bytes);
    frit_require(frit_executable_within(executable, frit_max(room, 0), &executable));
    info = frit_executable_describe(executable);
    frit_report report = frit_report_of(info);
    report.sources.reader = request->reader;
    if (!request->runs)
        report.why_untimed = "The program was not run, as asked.";
    else if (info->peak_bytes > limit)
        report.why_untimed = "The program was not run, because it needs more memory than the limit.";
    else if (request->group && request->group->all.local.count < report.devices)
        report.why_untimed = "The program was not run, because some of its devices are in other processes. "
                             "jax.profiler and FRIT_PROFILE time it.";
    else if (frit_has_outside_effects(info->graph->module.main))
        report.why_untimed = "The program was not run, because it has effects, such as callbacks. jax.profiler and "
                             "FRIT_PROFILE time it.";
    else
        time_if_room(arena, info, request, &report);
    if (request->simulated.cores)
        report.scaling = predict(arena, executable, request, &report);
    frit_complete_report(arena, &report);
    return report;
}
