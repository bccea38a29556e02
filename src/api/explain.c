#include "api/explain.h"

frit_report frit_report_of(const frit_executable_info *info) {
    return (frit_report){.name = frit_program_name(info),
                         .main = info->module.main,
                         .placement = info->placement,
                         .plan = info->plan,
                         .kernel_uses = info->kernel_uses,
                         .options = info->options,
                         .ops = info->ops,
                         .native = info->native,
                         .interpreted = info->interpreted,
                         .library = info->library,
                         .compile_seconds = info->compile_seconds,
                         .memory = {.scratch = (int64_t)info->scratch_bytes, .peak = info->peak_bytes}};
}

frit_report frit_explain(frit_arena *arena, const frit_executable *executable, const frit_explain_request *request) {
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
    else if (info->gpu_program)
        report.why_untimed =
            "The program was not run, because kernels on a GPU are not timed one by one. `frit bench` times the whole.";
    else if (info->peak_bytes > limit)
        report.why_untimed = "The program was not run, because it needs more memory than the limit.";
    else if (info->module.main->has_effects)
        report.why_untimed =
            "The program was not run, because it has effects, such as callbacks. FRIT_PROFILE times it.";
    else
        report.timings =
            frit_time_steps(arena, info, &(frit_timing_request){request->arguments, request->threads, request->cancel});
    frit_complete_report(arena, &report);
    return report;
}
