#include "pjrt/explain.h"

#include "api/explain.h"
#include "backends/target.h"
#include "base/os/processors.h"
#include "library/linalg/lapack.h"
#include "pjrt/callbacks.h"
#include "pjrt/user_rules.h"

typedef struct explanation {
    frit_explain_call *call;
    frit_arena arena;
    const frit_group *group; /* NULL for one device. */
    frit_executable *executable;
    frit_threads *threads;
} explanation;

static const void *const *check_arguments(explanation *e) {
    const frit_executable_info *info = frit_executable_describe(e->executable);
    const frit_function *main = info->graph->module.main;
    if (!e->call->runs || frit_has_outside_effects(main))
        return NULL;
    if (e->call->argument_count != main->parameter_count)
        frit_fail(FRIT_INVALID_ARGUMENT, "the program takes %d arguments, but JAX gave %d; pass run=False",
                  main->parameter_count, (int)e->call->argument_count);
    const void **arguments = FRIT_ARRAY(&e->arena, const void *, main->parameter_count);
    for (int i = 0; i < main->parameter_count; i++) {
        frit_str given = e->call->arguments[i];
        frit_type type = frit_whole_type(&e->arena, info, i);
        if (given.data && given.size != (size_t)frit_type_bytes(type))
            frit_fail(FRIT_INVALID_ARGUMENT, "argument %d should be a %s, but has %zu bytes; pass run=False", i,
                      frit_type_name(&e->arena, type), given.size);
        arguments[i] = given.data;
    }
    return arguments;
}

/* The group gets devices of its own. Where it spans processes, it is compiled as the first of them would do it, and the
 * others are never contacted. */
static const frit_group *compile_group(explanation *e, frit_compile_request whole, frit_grid grid) {
    int count = frit_grid_size(grid);
    if (!frit_target_of(&whole.options)->has_own_memory)
        whole.options.devices = e->call->local_devices;
    frit_cluster *cluster = frit_make_cluster(&e->arena, &whole.options, 0, 1);
    cluster->process_count = (int)frit_ceil_div(count, cluster->local->count);
    int64_t *ids = FRIT_ARRAY(&e->arena, int64_t, count);
    for (int device = 0; device < count; device++)
        ids[device] = device;
    frit_user_rules rules =
        frit_pjrt_user_rules(FRIT_COPY(&e->arena, pjrt_answers, &(pjrt_answers){.records.arena = &e->arena}, 1));
    return frit_compile_group(
        &e->arena, cluster,
        &(frit_group_request){whole, grid, {ids, count}, FRIT_COPY(&e->arena, frit_user_rules, &rules, 1)});
}

static void explain(void *context) {
    explanation *e = context;
    frit_explain_call *call = e->call;
    frit_compile_request compile = {.program = call->program,
                                    .source_name = frit_str_of("<program>"),
                                    .resolver.find = frit_pjrt_find_call,
                                    .packs_sub_bytes = true,
                                    .takes_least = true};
    frit_require(frit_options_from_environment(&compile.options));
    for (const char *const *option = call->options; *option; option += 2)
        frit_require(frit_set_program_option(&compile.options, frit_str_of(option[0]), frit_str_of(option[1])));
    if (call->lapack)
        frit_lapack_prefer(call->lapack);
    frit_grid grid = {call->replicas, call->partitions};
    e->group = frit_grid_size(grid) > 1 ? compile_group(e, compile, grid) : NULL;
    e->executable = e->group ? e->group->executable : frit_compile_in(&e->arena, &compile);
    frit_require(
        frit_threads_create_with(e->arena.heap,
                                 (frit_threads_request){frit_executable_describe(e->executable)->options.threads,
                                                        .processors = frit_allowed_processors()},
                                 &e->threads));
    frit_explain_request request = {call->runs, check_arguments(e), e->threads,     &call->cancel,
                                    e->group,   call->reader,       call->simulated};
    frit_report report = frit_explain(&e->arena, e->executable, &request);

    frit_text summary = {.arena = &e->arena}, json = summary, page = summary;
    frit_print_summary(&summary, &report, false);
    frit_print_report_json(&json, &report, false);
    frit_print_page(&page, &report);
    call->receive("summary", summary.data);
    call->receive("json", json.data);
    call->receive("page", page.data);
}

void frit_explain_for_python(frit_explain_call *call) {
    explanation e = {.call = call, .arena = frit_arena_begin(frit_system_allocator())};
    frit_status error = frit_catch(explain, &e);
    if (error)
        call->receive("error", frit_status_message(error));
    frit_status_free(error);
    frit_arena_end(&e.arena);
    frit_threads_destroy(e.threads);
}
