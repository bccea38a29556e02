/* Compiling, saving and running. */
#include "api/public/handles.h"
#include "api/source.h"
#include "api/specializations.h"
#include "base/files.h"

#include <stdlib.h>

struct frit_program {
    frit_arena arena;
    frit_devices *devices;
    frit_saved source;
    frit_executable *executable; /* NULL if it has symbolic shapes, and then it has these two. */
    const frit_declared_signature *symbolic;
    frit_specializations *specializations;
};

struct frit_cancel {
    atomic_bool is_requested;
};

typedef struct making {
    frit_program *program;
    const frit_context *context;
    frit_source_finder find;
    const void *subject;
    frit_compile_options options;
} making;

/* As with JAX's compiler options, a program may ask for less than its device has, and not for more. */
static frit_options options_for(const frit_options *context, const frit_options *own) {
    frit_options options = *context;
    if (!own)
        return options;
#define FRIT_OPTION(name, variable, per_program, ...) options.name = (per_program) ? own->name : options.name;
#include "base/options.def"
#undef FRIT_OPTION
    options.threads = (int)frit_min(own->threads, context->threads);
    bool own_binds =
        !own->memory_limit_source && (context->memory_limit_source || own->memory_limit < context->memory_limit);
    options.memory_limit = (own_binds ? own : context)->memory_limit;
    options.memory_limit_source = (own_binds ? own : context)->memory_limit_source;
    return options;
}

static void make_program(void *state) {
    const making *m = state;
    frit_program *program = m->program;
    frit_arena *arena = &program->arena;
    frit_saved *source = &program->source;
    *source = m->find(arena, m->subject, &m->options);
    source->source_name = frit_str_copy(arena, source->source_name);
    frit_compile_request request = {.program = source->program,
                                    .source_name = source->source_name,
                                    .image = source->image,
                                    .options = options_for(&m->context->options, m->options.options)};
    source->strict = request.options.strict = source->strict || request.options.strict;
    program->executable = frit_compile_unless_symbolic(arena, source, &request, &program->symbolic);
    if (program->symbolic)
        program->specializations = frit_begin_specializations(arena, source, program->symbolic, request.options);
}

frit_status frit_make_program(frit_context *context, frit_source_finder find, const void *subject,
                              const frit_compile_options *options, frit_program **out) {
    making m = {.context = context, find, subject};
    FRIT_TRY(FRIT_READ_SIZED(frit_compile_options, options, &m.options));
    frit_allocator *heap = context->devices->heap;
    m.program = heap->allocate(heap, sizeof *m.program);
    if (!m.program)
        return frit_out_of_memory();
    *m.program = (frit_program){.arena = frit_arena_begin(heap), .devices = context->devices};
    frit_devices_retain(context->devices);
    frit_status status = frit_catch(make_program, &m);
    if (status)
        frit_program_destroy(m.program);
    else
        *out = m.program;
    return status;
}

static frit_saved named_source(frit_str bytes, const frit_compile_options *options, const char *otherwise) {
    if (options->donated_count)
        frit_fail(FRIT_INVALID_ARGUMENT, "`donated` is for a graph; any other program says itself what it donates");
    return frit_source_of(bytes, options->name ? options->name : otherwise);
}

static frit_saved source_in_memory(frit_arena *arena, const void *bytes, const frit_compile_options *options) {
    return named_source(frit_str_copy(arena, *(const frit_str *)bytes), options, "program");
}

static frit_saved source_in_file(frit_arena *arena, const void *path, const frit_compile_options *options) {
    return named_source(frit_read_path(arena, path), options, path);
}

frit_status frit_program_compile(frit_context *context, const void *bytes, size_t count,
                                 const frit_compile_options *options, frit_program **out) {
    FRIT_DEMAND_OUT(out);
    FRIT_DEMAND(context && bytes, "neither the context nor the bytes may be NULL");
    return frit_make_program(context, source_in_memory, &(frit_str){bytes, count}, options, out);
}

frit_status frit_program_load(frit_context *context, const char *path, const frit_compile_options *options,
                              frit_program **out) {
    FRIT_DEMAND_OUT(out);
    FRIT_DEMAND(context && path, "neither the context nor the path may be NULL");
    return frit_make_program(context, source_in_file, path, options, out);
}

typedef struct saving {
    frit_arena arena;
    const frit_program *program;
    const char *path;
} saving;

static void save(void *state) {
    saving *s = state;
    frit_new_file *file = frit_begin_file(&s->arena, s->path);
    frit_write(file, frit_save(&s->arena, &s->program->source, s->program->executable));
    frit_finish_file(file, true);
}

frit_status frit_program_save(const frit_program *program, const char *path) {
    FRIT_DEMAND(program && path, "no argument may be NULL");
    saving s = {frit_arena_begin(program->arena.heap), program, path};
    frit_status status = frit_catch(save, &s);
    frit_arena_end(&s.arena);
    return status;
}

void frit_program_destroy(frit_program *program) {
    if (!program)
        return;
    frit_devices *devices = program->devices;
    frit_arena_end(&program->arena);
    devices->heap->release(devices->heap, program);
    frit_devices_release(devices);
}

static frit_program_facts facts_of(const frit_program *program) {
    const frit_declared_signature *declared = program->symbolic;
    if (declared)
        return (frit_program_facts){.parameter_count = declared->parameter_count,
                                    .result_count = declared->result_count,
                                    .parameters = declared->parameters,
                                    .results = declared->results};
    const frit_executable_info *info = frit_executable_describe(program->executable);
    return (frit_program_facts){.parameter_count = info->signature.parameter_count,
                                .result_count = info->signature.result_count,
                                .parameters = info->signature.parameters,
                                .results = info->signature.results,
                                .peak_bytes = info->peak_bytes,
                                .scratch_bytes = (int64_t)info->scratch_bytes,
                                .ops = info->ops,
                                .kernels = info->kernels,
                                .interpreted_kernels = info->interpreted,
                                .flops = info->flops,
                                .compile_seconds = info->compile_seconds};
}

void frit_program_describe(const frit_program *program, frit_program_facts *facts) {
    if (!program || !facts)
        return;
    frit_program_facts all = facts_of(program);
    frit_write_sized(facts, &all, sizeof all);
}

frit_status frit_cancel_create(frit_cancel **out) {
    FRIT_DEMAND_OUT(out);
    *out = calloc(1, sizeof **out);
    return *out ? NULL : frit_out_of_memory();
}

void frit_cancel_set(frit_cancel *cancel, bool requested) {
    if (cancel)
        atomic_store(&cancel->is_requested, requested);
}

void frit_cancel_destroy(frit_cancel *cancel) {
    free(cancel);
}

frit_status frit_program_run(const frit_program *program, frit_buffer *const *arguments, int argument_count,
                             frit_buffer **results, int result_count, const frit_run_options *options) {
    for (int i = 0; results && i < result_count; i++)
        results[i] = NULL;
    FRIT_DEMAND(program, "the program is NULL");
    FRIT_DEMAND((arguments || !argument_count) && (results || !result_count), "a list is NULL");
    frit_run_options given;
    FRIT_TRY(FRIT_READ_SIZED(frit_run_options, options, &given));
    FRIT_DEMAND(given.kept.count == 0 || (given.kept.count > 0 && given.kept.at), "`kept` is no list");
    int expected = facts_of(program).result_count;
    if (result_count != expected)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "the program has %d results, but there is room for %d", expected,
                           result_count);
    for (int i = 0; i < argument_count; i++)
        if (!arguments[i])
            return frit_errorf(FRIT_INVALID_ARGUMENT, "argument %d is NULL", i);
    frit_device *device = given.device         ? given.device
                          : argument_count > 0 ? arguments[0]->device
                                               : program->devices->at;
    FRIT_DEMAND(device->all == program->devices, "the device is of another context than the program");
    const atomic_bool *cancel = given.cancel ? &given.cancel->is_requested : NULL;
    FRIT_TRY(frit_check_cancel(cancel));
    frit_launch_request request = {device, arguments, argument_count, .kept = given.kept, .cancel = cancel};
    return program->symbolic ? frit_launch_specialized(program->specializations, &request, results)
                             : frit_launch(program->executable, &request, results);
}
