#include "backends/gpu/program.h"

#include "backends/gpu/cards.h"
#include "backends/gpu/faults.h"
#include "backends/gpu/gatherer.h"
#include "backends/gpu/host_path.h"

typedef struct frit_loaded_program {
    frit_arena arena;
    frit_gpu_program *program;
    frit_gpu *gpu;
    const frit_str *texts;    /* Of each kernel. */
    _Atomic(void *) *kernels; /* NULL for one that is not built yet. */
    frit_graphs *graphs;      /* NULL if it is to have none. */
    char *constants;
    bool has_kernels, has_constants;
} frit_loaded_program;

static void unload(frit_loaded_program *loaded) {
    if (!loaded)
        return;
    if (loaded->has_constants) /* Otherwise it has never run. */
        frit_status_free(frit_driver_finish(&loaded->gpu->driver));
    frit_forget_steps(loaded->gpu, loaded->program->image);
    if (loaded->constants)
        loaded->gpu->driver.calls->unmap(&loaded->gpu->driver, loaded->constants,
                                         (size_t)loaded->program->image->facts.constant_bytes);
    frit_arena_end(&loaded->arena);
    loaded->arena.heap->release(loaded->arena.heap, loaded);
}

static void end_program(void *resource) {
    frit_gpu_program *program = resource;
    for (int i = 0; i < FRIT_MAX_GPUS; i++)
        unload(atomic_load(&program->loaded[i]));
}

frit_gpu_program *frit_begin_gpu_program(frit_arena *arena, const frit_image *image, const frit_options *options) {
    frit_gpu_program *program = FRIT_NEW(arena, frit_gpu_program);
    *program = (frit_gpu_program){arena, *options, image, {.arena = arena}, .mutex = PTHREAD_MUTEX_INITIALIZER};
    program->only_launches = FRIT_ARRAY(arena, bool, image->steps.count);
    for (int i = 1; i < options->gpus.count && !program->kept.arena; i++)
        if (options->gpus.numbers[i] != options->gpus.numbers[0])
            program->kept.arena = frit_arena_child(arena);
    frit_text_append(&program->kernels, (frit_str){image->source.at, (size_t)image->source.count});
    for (int k = 0; k < image->kernels.count; k++)
        program->kernel_count += image->kernels.at[k].form == FRIT_DEVICE_SOURCE;
    frit_arena_defer(arena, end_program, program);
    return program;
}

void frit_defer_kernels(frit_gpu_program *program, int first, int count) {
    for (int k = first; k < first + count; k++)
        FRIT_PUSH(program->arena, program->deferred, k);
}

/* Something to put on a card, unless it is there. */
typedef struct errand {
    frit_gpu_program *program;
    frit_gpu *gpu;
    int kernel;
} errand;

static void build(frit_loaded_program *loaded, frit_ints numbers) {
    frit_gpu_program *program = loaded->program;
    frit_kernel_order order = {loaded->gpu, &program->options, loaded->texts, numbers, &program->kept};
    frit_build_kernels(&loaded->arena, &order, loaded->kernels);
}

static frit_loaded_program *begin_loading(frit_gpu_program *program, frit_gpu *gpu) {
    frit_allocator *heap = program->arena->heap;
    frit_loaded_program *loaded = heap->allocate(heap, sizeof *loaded);
    if (!loaded)
        frit_raise(frit_out_of_memory());
    *loaded = (frit_loaded_program){frit_arena_begin(heap), program, .gpu = gpu};
    atomic_store(&program->loaded[gpu->number], loaded);
    return loaded;
}

static void load_kernels(void *context) {
    const errand *e = context;
    frit_gpu_program *program = e->program;
    frit_loaded_program *loaded = atomic_load(&program->loaded[e->gpu->number]);
    loaded = loaded ? loaded : begin_loading(program, e->gpu);
    if (loaded->has_kernels)
        return;
    frit_arena_end(&loaded->arena); /* An attempt may have failed. */
    loaded->texts = frit_split_kernels(&loaded->arena, frit_text_str(&program->kernels), program->kernel_count);
    loaded->kernels = frit_arena_array(&loaded->arena, (size_t)program->kernel_count, sizeof *loaded->kernels);
    bool *is_deferred = FRIT_ARRAY(&loaded->arena, bool, program->kernel_count);
    for (int i = 0; i < program->deferred.count; i++)
        is_deferred[program->deferred.at[i]] = true;
    int64_t *numbers = FRIT_ARRAY(&loaded->arena, int64_t, program->kernel_count);
    int count = 0;
    for (int k = 0; k < program->kernel_count; k++)
        if (!is_deferred[k])
            numbers[count++] = k;
    build(loaded, (frit_ints){numbers, count});
    const frit_options *options = &program->options;
    if (e->gpu->kind == FRIT_CUDA && !options->guard && !(options->without & 1U << FRIT_CUDA_GRAPHS))
        loaded->graphs = frit_begin_graphs(&loaded->arena, e->gpu, program->image->steps.count, options->log);
    loaded->has_kernels = true;
}

static void load_deferred_kernel(void *context) {
    const errand *e = context;
    frit_loaded_program *loaded = atomic_load(&e->program->loaded[e->gpu->number]);
    if (!atomic_load(&loaded->kernels[e->kernel]))
        build(loaded, FRIT_INTS(e->kernel));
}

static char *map_constants(frit_gpu *gpu, size_t bytes) {
    if (gpu->driver.largest_segment && bytes > gpu->driver.largest_segment)
        frit_fail(FRIT_RESOURCE_EXHAUSTED,
                  "the program's %zu bytes of constants are more than the %zu that %s allows in one piece; pass them "
                  "as arguments",
                  bytes, gpu->driver.largest_segment, gpu->name);
    char *constants = gpu->driver.calls->map(&gpu->driver, bytes);
    if (!constants)
        frit_fail(FRIT_RESOURCE_EXHAUSTED,
                  "%s has no room for the program's %zu bytes of constants; drop some arrays that are held", gpu->name,
                  bytes);
    return constants;
}

static void load_all(void *context) {
    const errand *e = context;
    load_kernels(context);
    frit_loaded_program *loaded = atomic_load(&e->program->loaded[e->gpu->number]);
    const frit_image *image = e->program->image;
    if (loaded->has_constants)
        return;
    if (image->facts.constant_bytes && !loaded->constants)
        loaded->constants = map_constants(e->gpu, (size_t)image->facts.constant_bytes);
    for (const frit_image_buffer *buffer = image->buffers.at; buffer < image->buffers.at + image->buffers.count;
         buffer++)
        if (buffer->kind == FRIT_BUFFER_CONSTANT && buffer->bytes)
            frit_require(frit_driver_write(
                &e->gpu->driver, FRIT_TRANSFER_QUEUE,
                (frit_copy){loaded->constants + buffer->offset, image->constants[buffer->index], buffer->bytes, NULL}));
    loaded->has_constants = true;
}

static frit_status run_errand(void (*load)(void *context), errand e) {
    pthread_mutex_lock(&e.program->mutex);
    frit_status status = frit_catch(load, &e);
    pthread_mutex_unlock(&e.program->mutex);
    return status;
}

void frit_put_kernels_on(frit_gpu_program *program, frit_gpu *gpu) {
    frit_require(run_errand(load_kernels, (errand){program, .gpu = gpu}));
}

static void load_on_first_card(void *context) {
    errand *e = context;
    e->gpu = frit_choose_cards(&e->program->options).at[0];
    load_kernels(e);
}

/* An OpenCL driver may put off much of its work until a kernel is launched, so there it all waits for the first run. */
frit_status frit_build_gpu_kernels(const frit_loaded_image *loaded) {
    frit_gpu_program *program = loaded->target_state;
    return program->options.gpus.kind == FRIT_CUDA ? run_errand(load_on_first_card, (errand){.program = program})
                                                   : NULL;
}

typedef struct tracked_step {
    const frit_loaded_image *loaded;
    const frit_routine *routine;
    frit_gpu *gpu;
    frit_gatherer *gatherer; /* May be NULL. */
    int id;
} tracked_step;

static frit_status run_tracked(const void *state, const frit_call *call) {
    const tracked_step *step = state;
    const frit_gpu_program *program = step->loaded->target_state;
    if (step->gatherer && program->only_launches[step->id]) {
        FRIT_TRY(frit_gather_step(step->gatherer, step->id));
        return step->routine->run(step->routine->state, call);
    }
    if (step->gatherer)
        FRIT_TRY(frit_queue_gathered(step->gatherer));
    frit_call direct = *call;
    direct.driver = &step->gpu->driver;
    bool is_on_card = !frit_runs_on_host(step->loaded->routines[step->id]);
    if (is_on_card)
        frit_note_step(step->gpu, program->image, step->id);
    FRIT_TRY(step->routine->run(step->routine->state, &direct));
    return is_on_card && program->options.guard ? frit_driver_finish(direct.driver) : NULL;
}

static frit_status run_tracking_steps(const frit_loaded_image *loaded, const frit_routine *routines,
                                      const frit_run_request *request) {
    const frit_gpu_program *program = loaded->target_state;
    frit_gpu *gpu = frit_gpu_of(request->driver);
    const frit_loaded_program *on_card = atomic_load(&program->loaded[gpu->number]);
    size_t count = (size_t)loaded->image->steps.count, gatherers = on_card->graphs != NULL;
    frit_allocator *heap = program->arena->heap;
    frit_gatherer *memory =
        heap->allocate(heap, gatherers * sizeof(frit_gatherer) + count * (sizeof(frit_routine) + sizeof(tracked_step)) +
                                 (size_t)loaded->table_bytes + 1);
    if (!memory)
        return frit_out_of_memory();
    frit_gatherer *gatherer = gatherers ? memory : NULL;
    frit_routine *tracked = (frit_routine *)(memory + gatherers);
    tracked_step *steps = (tracked_step *)(tracked + count);
    for (size_t id = 0; id < count; id++) {
        tracked[id] = routines[id];
        steps[id] = (tracked_step){loaded, &routines[id], gpu, gatherer, (int)id};
        if (routines[id].run) {
            tracked[id].run = run_tracked;
            tracked[id].state = &steps[id];
        }
    }
    frit_run_request whole = *request;
    whole.constants = on_card->constants ? on_card->constants : "";
    whole.tables = steps + count;
    if (gatherer) {
        frit_begin_gathering(gatherer, gpu, on_card->graphs, program->image);
        whole.driver = &gatherer->face.driver;
    }
    frit_status status = frit_run_steps(loaded, tracked, &whole);
    status = gatherer ? frit_end_gathering(gatherer, status) : status;
    heap->release(heap, memory);
    return status;
}

frit_status frit_run_on_gpu(const frit_loaded_image *loaded, const frit_routine *routines,
                            const frit_run_request *request) {
    FRIT_TRY(frit_driver_failure(request->driver));
    FRIT_TRY(run_errand(load_all, (errand){loaded->target_state, .gpu = frit_gpu_of(request->driver)}));
    return run_tracking_steps(loaded, routines, request);
}

frit_status frit_launch_kernel(const frit_gpu_program *program, frit_gpu *gpu, int number, frit_gpu_launch launch) {
    frit_loaded_program *loaded = atomic_load(&program->loaded[gpu->number]);
    if (!atomic_load(&loaded->kernels[number]))
        FRIT_TRY(run_errand(load_deferred_kernel, (errand){loaded->program, loaded->gpu, number}));
    launch.kernel = atomic_load(&loaded->kernels[number]);
    return gpu->calls->launch(gpu, &launch);
}
