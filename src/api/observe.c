#include "api/observe.h"

#include "base/log.h"
#include "plan/print.h"

struct frit_observer {
    frit_arena *arena;
};

static void log_lines(frit_str lines) {
    for (const char *line = lines.data, *end; line && (end = strchr(line, '\n')); line = end + 1)
        frit_log(FRIT_LOG_DEBUG, FRIT_LOG_DEBUG, "%.*s", (int)(end - line), line);
}

frit_observer *frit_begin_observing(frit_arena *arena, const frit_compile_request *request) {
    (void)request;
    return FRIT_COPY(arena, frit_observer, &(frit_observer){arena}, 1);
}

void frit_observe_stage(frit_observer *observer, const char *stage, const frit_module *module, frit_str rules) {
    (void)observer, (void)stage, (void)module;
    log_lines(rules);
}

const frit_routine *frit_observe_compiled(frit_observer *observer, const frit_executable_info *info) {
    if (info->options.log >= FRIT_LOG_DEBUG) {
        frit_text text = {.arena = observer->arena};
        frit_print_plan(&text, info->plan);
        log_lines(frit_text_str(&text));
    }
    frit_str name = info->module.name.size ? info->module.name : frit_str_of("main");
    frit_log(info->options.log, FRIT_LOG_INFO,
             "compiled %.*s: %d ops -> %d kernels (%d native, %d library, %d interpreted), %s, %d threads, %zu scratch "
             "bytes, %.2f ms",
             FRIT_STR_ARG(name), info->ops, info->kernels, info->native, info->library, info->interpreted,
             frit_isa_name(info->options.isa), info->options.threads, info->scratch_bytes, 1e3 * info->compile_seconds);
    return info->routines;
}

int64_t frit_observe_run_begin(frit_observer *observer, const frit_run_request *request) {
    (void)observer, (void)request;
    return 0;
}

void frit_observe_run_end(frit_observer *observer, const frit_run_request *request, int64_t begun) {
    (void)observer, (void)request, (void)begun;
}
