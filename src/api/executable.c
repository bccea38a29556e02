/* An executable is a loaded image, and what it takes to make another. If a device has too little memory left for it, it
 * is planned again from its simplified module. One that was loaded from a file has no module, and is first compiled
 * from its source. */
#include "api/executable.h"

#include "api/isa_check.h"
#include "api/pipeline.h"
#include "api/refusal.h"
#include "api/saved_image.h"
#include "base/clock.h"
#include "image/file.h"
#include "runtime/float_mode.h"
#include "runtime/guard.h"

struct frit_executable {
    frit_arena arena;
    frit_compile_request request;
    frit_simplified simplified; /* Unless it was loaded. */
    frit_excerpts excerpts;
    frit_pieces program; /* If the request keeps it. */
    frit_executable_info info;
    const frit_routine *routines;
    frit_observer *observer;
    bool is_least; /* No plan with less scratch was found. */
    /* Made when first needed: the next plan, which has less scratch; or, for a loaded one, the compiled one. */
    _Atomic(frit_executable *) *next;
};

typedef struct compilation {
    frit_executable *executable;
    const frit_executable *loaded; /* The one whose program this is, or NULL. */
    const frit_executable *looser; /* The plan before, or NULL. */
    int64_t scratch_limit;         /* If there is one. */
    frit_status unbuilt;           /* Why the device's own compiler failed. */
} compilation;

static void count_kernel(frit_executable_info *info, int64_t kernel) {
    ++*(info->loaded->image->kernels.at[kernel].form == FRIT_KERNEL_IR ? &info->interpreted : &info->native);
}

static void count_parts(frit_executable_info *info) {
    const frit_image *image = info->loaded->image;
    for (const frit_image_step *step = image->steps.at; step < image->steps.at + image->steps.count; step++) {
        for (int64_t i = 0; i < frit_calls_of(step).count; i++)
            count_kernel(info, image->calls.at[frit_calls_of(step).first + i].kernel);
        if (step->kind == FRIT_STEP_SMALL_LOOP)
            count_kernel(info, step->small_loop.kernel);
        info->library += step->kind == FRIT_STEP_LIBRARY;
    }
    info->kernels = info->native + info->interpreted + info->library;
    for (int i = 0; i < image->buffers.count; i++)
        if (image->buffers.at[i].kind == FRIT_BUFFER_CONSTANT)
            info->constant_bytes += (size_t)image->buffers.at[i].bytes;
    info->code_bytes = info->loaded->code ? (size_t)image->code.count : 0;
}

static void describe(frit_executable *e, const frit_loaded_image *loaded, const frit_compiled_graph *graph) {
    const frit_image_facts *facts = &loaded->image->facts;
    const frit_target *target = frit_target_of(&e->request.options);
    frit_image_decoder decoder = frit_begin_decoding(&e->arena, loaded->image);
    frit_program_signature signature = frit_decode_signature(&decoder);
    e->info = (frit_executable_info){.signature = signature,
                                     .loaded = loaded,
                                     .graph = graph,
                                     .target = target,
                                     .capabilities = target->capabilities(&e->request.options),
                                     .peak_bytes =
                                         signature.argument_bytes + signature.result_bytes + frit_scratch_bytes(loaded),
                                     .scratch_bytes = (size_t)frit_scratch_bytes(loaded),
                                     .device_ids = e->request.device_ids,
                                     .ops = (int)facts->ops,
                                     .flops = facts->flops,
                                     .transcendentals = facts->transcendentals,
                                     .bytes_accessed = facts->bytes_accessed,
                                     .has_effects = facts->has_effects != 0,
                                     .has_loops = facts->has_loops != 0,
                                     .options = e->request.options};
    count_parts(&e->info);
}

static void compile(compilation *c) {
    frit_executable *e = c->executable;
    frit_compile_request *request = &e->request;
    if (c->looser) {
        e->simplified = c->looser->simplified;
    } else {
        e->simplified = frit_simplify_program(&e->arena, request, e->observer);
        c->scratch_limit = frit_scratch_limit_of(&e->arena, &request->options, &e->simplified.module);
    }
    e->excerpts = e->simplified.excerpts;
    const frit_compiled *compiled =
        frit_compile_within(&e->arena, request, e->observer, &e->simplified, c->scratch_limit);
    describe(e, compiled->loaded, &compiled->graph);
    e->is_least = (int64_t)e->info.scratch_bytes > c->scratch_limit;
    /* The machine's own limit is left to the launch, since a program may be compiled only to be looked at. */
    if (e->is_least && !c->looser && !request->options.memory_limit_source && !request->takes_least)
        frit_raise(frit_refuse(e->arena.heap, &e->info, (frit_shortage){.limit = request->options.memory_limit}));
}

/* A loaded executable's request, with its program in one piece again. */
static frit_compile_request whole_request(frit_arena *arena, const frit_executable *e) {
    frit_compile_request request = e->request;
    if (request.keeps_program) {
        char *bytes = frit_arena_bytes(arena, e->program.size);
        frit_join_pieces(e->program, bytes);
        request.program = (frit_str){bytes, e->program.size};
    }
    request.keeps_program = false;
    return request;
}

/* A profile names each step by its ops, which only the plan has. Compiling is repeatable, so a loaded executable's plan
 * can be made again, when the profile is written. */
static const frit_plan *find_plan(const void *executable, frit_arena *scratch) {
    const frit_executable *e = executable;
    if (e->info.graph)
        return &e->info.graph->plan;
    frit_compile_request quiet = whole_request(scratch, e);
    quiet.options.log = FRIT_LOG_OFF;
    frit_simplified program = frit_simplify_program(scratch, &quiet, NULL);
    int64_t limit = frit_scratch_limit_of(scratch, &quiet.options, &program.module);
    return &frit_compile_within(scratch, &quiet, NULL, &program, limit)->graph.plan;
}

static void load_or_compile(void *context) {
    compilation *c = context;
    frit_executable *e = c->executable;
    int64_t start = frit_nanoseconds();
    e->next = frit_arena_array(&e->arena, 1, sizeof *e->next);
    frit_arena *joined = frit_arena_child(&e->arena);
    if (c->loaded)
        e->request.program = whole_request(joined, c->loaded).program;
    e->observer = frit_begin_observing(&e->arena, &e->request);
    const frit_loaded_image *loaded = frit_load_saved_image(&e->arena, &e->request, &e->excerpts);
    e->request.image = (frit_str){0};
    if (loaded)
        describe(e, loaded, NULL);
    else
        compile(c);
    if (e->request.keeps_program)
        e->program = frit_keep_around_excerpts(&e->arena, e->request.program, &e->excerpts);
    if (e->request.keeps_program || !loaded)
        e->request.program = (frit_str){0};
    if (!loaded)
        e->request.source_name = (frit_str){0};
    frit_arena_end(joined);
    /* A dump has the kernels' source even if they do not compile. */
    if (e->info.target->build_kernels)
        c->unbuilt = e->info.target->build_kernels(e->info.loaded);
    e->info.compile_seconds = frit_seconds_since(start);
    e->routines = frit_observe_compiled(e->observer, &e->info, (frit_plan_finder){find_plan, e});
}

static frit_status make_executable(frit_allocator *heap, const frit_compile_request *request, compilation c,
                                   frit_executable **out) {
    *out = NULL;
    c.executable = heap->allocate(heap, sizeof *c.executable);
    if (!c.executable)
        return frit_out_of_memory();
    *c.executable = (frit_executable){.arena = frit_arena_begin(heap), .request = *request};

    /* What is folded must not depend on the mode that the caller happens to be in. */
    frit_float_mode mode = frit_get_float_mode();
    frit_set_float_mode(frit_program_float_mode(true));
    frit_status status = frit_catch(load_or_compile, &c);
    frit_set_float_mode(mode);
    frit_status_free(status ? c.unbuilt : NULL);
    status = status ? status : c.unbuilt;
    if (status)
        frit_executable_destroy(c.executable);
    else
        *out = c.executable;
    return status;
}

frit_status frit_compile(frit_allocator *heap, const frit_compile_request *request, frit_executable **out) {
    frit_compile_request settled = *request;
    *out = NULL;
    FRIT_TRY(frit_settle_isa(&settled.options.isa));
    return make_executable(heap, &settled, (compilation){0}, out);
}

static void destroy(void *executable) {
    frit_executable_destroy(executable);
}

frit_executable *frit_adopt_executable(frit_arena *arena, frit_executable *executable) {
    frit_arena_defer(arena, destroy, executable);
    return executable;
}

frit_executable *frit_compile_in(frit_arena *arena, const frit_compile_request *request) {
    frit_executable *executable;
    frit_require(frit_compile(arena->heap, request, &executable));
    return frit_adopt_executable(arena, executable);
}

/* Threads that arrive together may each make one, and the first stands. */
static frit_status find_next(const frit_executable *e, int64_t scratch_limit, const frit_executable **out) {
    frit_executable *next = atomic_load(e->next), *made;
    if (!next) {
        frit_compile_request request = e->request;
        request.takes_least = true;
        request.keeps_program = false;
        compilation c = {
            .loaded = e->info.graph ? NULL : e, .looser = e->info.graph ? e : NULL, .scratch_limit = scratch_limit};
        FRIT_TRY(make_executable(e->arena.heap, &request, c, &made));
        if (atomic_compare_exchange_strong(e->next, &next, made))
            next = made;
        else
            frit_executable_destroy(made);
    }
    *out = next;
    return NULL;
}

/* A new plan leaves an eighth to spare, so that memory that creeps up does not have it planned again and again. */
frit_status frit_executable_within(const frit_executable *executable, int64_t scratch_limit,
                                   const frit_executable **out) {
    for (*out = executable; (int64_t)(*out)->info.scratch_bytes > scratch_limit && !(*out)->is_least;)
        FRIT_TRY(find_next(*out, scratch_limit - scratch_limit / 8, out));
    return NULL;
}

frit_status frit_executable_with_graph(const frit_executable *executable, const frit_executable **out) {
    *out = executable;
    return executable->info.graph ? NULL : find_next(executable, 0, out);
}

size_t frit_executable_image_bytes(const frit_executable *executable) {
    return executable->info.capabilities.saves_images
               ? frit_image_file_bytes(executable->info.loaded->image, &executable->excerpts)
               : 0;
}

void frit_write_executable_image(const frit_executable *executable, char *bytes) {
    frit_write_image(bytes, executable->info.loaded->image, &executable->excerpts,
                     frit_image_key(&executable->request));
}

frit_pieces frit_executable_program(const frit_executable *executable) {
    return executable->program;
}

void frit_executable_destroy(frit_executable *executable) {
    if (!executable)
        return;
    if (executable->next)
        frit_executable_destroy(atomic_load(executable->next));
    frit_arena_end(&executable->arena);
    executable->arena.heap->release(executable->arena.heap, executable);
}

const frit_executable_info *frit_executable_describe(const frit_executable *executable) {
    return &executable->info;
}

static frit_status run(const frit_executable *executable, const frit_run_request *request) {
    const frit_executable_info *info = &executable->info;
    if (info->options.guard && (!request->driver || request->driver->is_host_memory))
        return frit_run_guarded(info->loaded, executable->routines, request, info->options.guard);
    return info->loaded->run(info->loaded, executable->routines, request);
}

frit_status frit_execute(const frit_executable *executable, const frit_run_request *request) {
    frit_float_mode mode = frit_get_float_mode();
    frit_set_float_mode(frit_program_float_mode(executable->info.options.strict));
    int64_t begun = frit_observe_run_begin(executable->observer);
    frit_catcher *suspended = frit_suspend_catching();
    frit_status status = run(executable, request);
    frit_resume_catching(suspended);
    frit_observe_run_end(executable->observer, begun);
    frit_set_float_mode(mode);
    return status;
}

frit_executable_info frit_load_for_threads(frit_arena *arena, const frit_executable *executable, int threads) {
    frit_executable_info info = executable->info;
    frit_compile_request *request = FRIT_COPY(arena, frit_compile_request, &executable->request, 1);
    request->options.threads = info.options.threads = threads;
    int64_t outside_bytes = info.peak_bytes - (int64_t)info.scratch_bytes;
    info.loaded = frit_load_within(arena, request, info.loaded->image, frit_scratch_limit(&info.options, outside_bytes),
                                   info.loaded->has_taken_attention);
    info.scratch_bytes = (size_t)frit_scratch_bytes(info.loaded);
    info.peak_bytes = outside_bytes + (int64_t)info.scratch_bytes;
    return info;
}
