/* The pipeline, from a program's text to its routines. */
#include "api/executable.h"

#include "api/observe.h"
#include "backends/cpu/backend.h"
#include "import/import.h"
#include "ir/verify.h"
#include "passes/passes.h"
#include "plan/cost.h"

#include "runtime/float_mode.h"

#include <time.h>

static const frit_pass *const passes[] = {
    &frit_normalize_pass,    &frit_expand_pass, &frit_absorb_layouts_pass, &frit_contractions_pass,
    &frit_vector_forms_pass, &frit_loops_pass,  &frit_reductions_pass,     &frit_carries_pass,
};

struct frit_executable {
    frit_arena arena;
    frit_executable_info info;
    frit_plan plan;
    const frit_routine *routines;
    frit_observer *observer;
};

typedef struct compilation {
    const frit_compile_request *request;
    frit_executable *executable;
} compilation;

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void optimise(frit_executable *executable, const frit_compile_request *request) {
    frit_arena *arena = &executable->arena;
    frit_executable_info *info = &executable->info;
    frit_observe_stage(executable->observer, "import", &info->module, (frit_str){0});
    frit_rewriter rewriter = {.arena = arena};
    if (request->constants_are_data)
        info->module.main = frit_rewrite(&rewriter, &frit_hide_constants_pass, info->module.main);
    rewriter.simplifies = true;
    for (size_t i = 0; i < FRIT_COUNT(passes); i++) {
        frit_text trace = {.arena = arena};
        rewriter.trace = request->options.log >= FRIT_LOG_DEBUG ? &trace : NULL;
        info->module.main = frit_rewrite(&rewriter, passes[i], info->module.main);
        info->ops = info->ops ? info->ops : rewriter.ops_seen;
        frit_observe_stage(executable->observer, passes[i]->name, &info->module, frit_text_str(&trace));
    }
    frit_verify(arena, info->module.main);
}

static void describe_plan(frit_executable_info *info, const frit_plan *plan, const frit_cpu_program *program) {
    frit_cost cost = frit_plan_cost(plan);
    info->plan = plan;
    info->routines = program->routines;
    info->flops = cost.flops;
    info->transcendentals = cost.transcendentals;
    info->bytes_accessed = cost.bytes_accessed;
    info->result_aliases = plan->result_aliases;
    info->scratch_bytes = frit_executor_scratch_bytes(plan);
    info->code_bytes = program->code_bytes;
    info->kernel_uses = program->kernel_uses;
    info->peak_bytes = (int64_t)info->scratch_bytes;
    for (int i = 0; i < plan->buffer_count; i++)
        if (plan->buffers[i].kind == FRIT_BUFFER_PARAMETER || plan->buffers[i].kind == FRIT_BUFFER_RESULT)
            info->peak_bytes += plan->buffers[i].bytes;
    for (int i = 0; i < plan->buffer_count; i++)
        if (plan->buffers[i].kind == FRIT_BUFFER_CONSTANT)
            info->constant_bytes += (size_t)plan->buffers[i].bytes;
    *(info->options.isa == FRIT_ISA_PORTABLE ? &info->interpreted : &info->native) = program->generated;
    info->library = program->library;
    info->kernels = program->generated + program->library;
}

static void run_pipeline(void *context) {
    const frit_compile_request *request = ((compilation *)context)->request;
    frit_executable *executable = ((compilation *)context)->executable;
    frit_arena *arena = &executable->arena;
    frit_executable_info *info = &executable->info;

    double start = seconds_now();
    executable->observer = frit_begin_observing(arena, request);
    info->module = request->module ? *request->module : frit_import(arena, request->program, request->source_name);
    optimise(executable, request);
    executable->plan = frit_make_plan(arena, &info->module);
    frit_cpu_target target = {request->options.isa, request->options.threads, request->options.strict, 0};
    frit_cpu_program program = frit_compile_for_cpu(arena, &executable->plan, target, request->resolver, INT64_MAX);

    frit_assign_offsets(arena, &executable->plan);
    frit_check_offsets(arena, &executable->plan);
    describe_plan(info, &executable->plan, &program);
    info->compile_seconds = seconds_now() - start;
    executable->routines = frit_observe_compiled(executable->observer, info);
}

frit_status frit_compile(frit_allocator *heap, const frit_compile_request *request, frit_executable **out) {
    *out = NULL;
    frit_executable *executable = heap->allocate(heap, sizeof *executable);
    if (!executable)
        return frit_out_of_memory();
    *executable = (frit_executable){.arena = frit_arena_begin(heap), .info.options = request->options};

    /* What is folded must not depend on the mode that the caller happens to be in. */
    frit_float_mode mode = frit_get_float_mode();
    frit_set_float_mode(frit_program_float_mode(true));
    frit_status status = frit_catch(run_pipeline, &(compilation){request, executable});
    frit_set_float_mode(mode);
    if (status) {
        frit_executable_destroy(executable);
        return status;
    }

    *out = executable;
    return NULL;
}

void frit_executable_destroy(frit_executable *executable) {
    if (!executable)
        return;
    frit_arena_end(&executable->arena);
    executable->arena.heap->release(executable->arena.heap, executable);
}

const frit_executable_info *frit_executable_describe(const frit_executable *executable) {
    return &executable->info;
}

frit_status frit_execute(const frit_executable *executable, const frit_run_request *request) {
    frit_float_mode mode = frit_get_float_mode();
    frit_set_float_mode(frit_program_float_mode(executable->info.options.strict));
    int64_t begun = frit_observe_run_begin(executable->observer, request);
    frit_status status = frit_run_plan(&executable->plan, executable->routines, request);
    frit_observe_run_end(executable->observer, request, begun);
    frit_set_float_mode(mode);
    return status;
}
