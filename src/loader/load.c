#include "loader/load.h"

#include "loader/estimates.h"
#include "loader/kernels.h"
#include "loader/offsets.h"
#include "loader/packings.h"
#include "loader/shared_trips.h"
#include "loader/waves.h"

#include <math.h>

/* Threads that have trips of their own each keep their data in their own cache, and never wait for each other. That is
 * worth no more memory than this for each. */
enum { MAX_WORKER_BYTES = 64 << 20 };
/* Steps that run side by side are bound for this many times their part of the threads, since estimates err. */
enum { OVERSUBSCRIPTION = 2 };
/* Waves may raise the peak of the live arrays by one part in so many of each thread's L2 cache. */
enum { WAVE_CACHE_SHARE = 4 };

typedef struct loading {
    frit_loader loader;
    frit_binder binder;
    frit_loaded_image *loaded;
    frit_routine *routines;
    frit_ints live_bytes;   /* Without the workspaces. */
    frit_wave_former waves; /* Zeros if it forms none. */
    bool has_waves;
} loading;

/* Who runs a block: how many leaders at once, and how many threads each has. */
typedef struct runners {
    int leaders, threads;
} runners;

static void bind_block(loading *l, int64_t block, runners who);

frit_routine frit_bind_on_host(frit_loader *loader, int step, frit_step_budget budget) {
    const frit_image_step *record = &loader->image->steps.at[step];
    if (record->kind == FRIT_STEP_FUSION)
        return frit_bind_fusion(loader, step, budget.threads);
    if (record->kind == FRIT_STEP_SMALL_LOOP)
        return frit_bind_small_loop(loader, step);
    frit_library_options library = frit_library_options_of(loader->request.options);
    library.threads = budget.threads;
    library.workspace_limit = budget.workspace_bytes;
    library.keeps_packings = !frit_stated_memory_limit(loader->request.options);
    /* A machine with no features, such as the reference machine, gets the portable routines, which every host has. */
    if (!frit_library_machine(&library)->features)
        library.isa = FRIT_ISA_PORTABLE;
    const frit_operation *operation = frit_decode_operation(&loader->decoder, record);
    if (frit_calls_of(record).count)
        return frit_prepare_staged_product(loader->arena, FRIT_COPY(loader->arena, frit_library_options, &library, 1),
                                           operation, frit_bind_stages(loader, record, operation));
    frit_comparator comparator = {0};
    if (record->library.comparator >= 0)
        comparator = frit_bind_comparator(loader, record->library.comparator, operation->operand_count);
    return frit_prepare_library_call(loader->arena, FRIT_COPY(loader->arena, frit_library_options, &library, 1),
                                     operation, comparator.is_less ? &comparator : NULL, loader->request.resolver);
}

/* What the limit leaves for workspaces while the step runs. At least 1. */
static int64_t room_at(const loading *l, const frit_image_step *step) {
    const frit_image_buffer *workspace = &l->loaded->buffers.at[step->workspace];
    int64_t most = 0;
    for (int time = workspace->first; time <= workspace->last; time++)
        most = frit_max(most, l->live_bytes.at[time]);
    return frit_max(l->loader.request.scratch_limit - l->loaded->table_bytes - most, 1);
}

/* With few trips, more than a quarter of the threads' time could be idle. */
static bool share_evenly(int64_t trips, int threads) {
    return trips >= 3 * (int64_t)threads || 4 * trips >= 3 * frit_round_up(trips, threads);
}

static int64_t worker_bytes(const loading *l, const frit_shared_trips *shared) {
    return shared->own_bytes + frit_round_up(l->loaded->table_bytes, FRIT_ALIGNMENT);
}

/* Where the trips are too few to go round, or their last round is, the threads that are left help with their steps. */
static int threads_in_trip(const frit_image_step *loop, int threads) {
    int64_t trips = loop->loop.trips;
    if (loop->loop.sharing != FRIT_SHARE_IF_EVEN || share_evenly(trips, threads))
        return 1;
    return (int)frit_min(threads, OVERSUBSCRIPTION * frit_ceil_div(threads, trips));
}

/* Returns false if the threads had better work on one trip together. The workers' buffers may take half of the room,
 * and their workspaces the other half. */
static bool share_trips(loading *l, int id, runners who) {
    const frit_image *image = l->loader.image;
    const frit_image_step *loop = &image->steps.at[id];
    if (loop->kind != FRIT_STEP_WHILE || !loop->loop.trips || who.leaders > 1)
        return false;
    int threads = (int)frit_min(who.threads, loop->loop.trips), helpers = threads_in_trip(loop, who.threads);
    if (threads == 1 || (helpers > 1 && who.threads <= OVERSUBSCRIPTION))
        return false;
    frit_shared_trips shared = frit_lay_out_trips(l->loader.scratch, image, l->loaded->buffers, loop);
    if (shared.own_bytes > MAX_WORKER_BYTES || 2 * worker_bytes(l, &shared) > room_at(l, loop) / threads)
        return false;
    bind_block(l, loop->loop.condition, (runners){threads, helpers});
    bind_block(l, loop->loop.body, (runners){threads, helpers});
    shared = frit_lay_out_trips(l->loader.arena, image, l->loaded->buffers, loop);
    shared.workers = threads;
    shared.threads = helpers;
    l->loader.steps[id].shared = FRIT_COPY(l->loader.arena, frit_shared_trips, &shared, 1);
    l->loaded->buffers.at[loop->workspace].bytes = (threads - 1) * worker_bytes(l, &shared);
    return true;
}

/* `part` is the step's share of its wave's work. Only a product does more work in all when it is cut for more threads.
 */
static void bind_step(loading *l, int id, runners who, double part) {
    const frit_image_step *step = &l->loader.image->steps.at[id];
    int threads =
        frit_is_product_step(step) ? (int)fmin(ceil(OVERSUBSCRIPTION * part * who.threads), who.threads) : who.threads;
    int64_t room = room_at(l, step) / (who.leaders > 1 ? 2 * who.leaders : 1);
    frit_step_budget budget = {(int)frit_max(threads, 1),
                               frit_max(part < 1 ? (int64_t)(part * (double)room) : room, 1)};
    l->loader.steps[id].threads = budget.threads;
    l->routines[id] = l->binder.bind(l->binder.context, &l->loader, id, budget);
    l->loaded->buffers.at[step->workspace].bytes = (int64_t)l->routines[id].workspace_bytes;
    l->loaded->has_hooks |= l->routines[id].hook != NULL;
}

static void bind_block(loading *l, int64_t block, runners who) {
    frit_ints ids = l->loader.blocks[block].steps;
    if (l->waves.loader && who.threads > 1) {
        ids = l->loader.blocks[block].steps = frit_form_waves(&l->waves, ids, who.threads);
        l->has_waves |= ids.at != frit_image_block(l->loader.image, block).at;
    }
    frit_wave wave = {0};
    for (int i = 0; i < ids.count; i++, wave.count--) {
        int id = (int)ids.at[i];
        const frit_image_step *step = &l->loader.image->steps.at[id];
        wave = wave.count > 0 ? wave : l->loader.steps[id].wave;
        if (frit_has_routine(step->kind)) {
            bind_step(l, id, who, wave.count > 0 ? l->loader.steps[id].cycles / wave.cycles : 1);
        } else if (!share_trips(l, id, who)) {
            frit_image_slice blocks = frit_blocks_within(step);
            for (int64_t b = 0; b < blocks.count; b++)
                bind_block(l, blocks.first + b, who);
        }
    }
}

static void begin_waves(loading *l) {
    const frit_options *options = l->loader.request.options;
    int64_t peak = 0;
    for (int time = 0; time < l->live_bytes.count; time++)
        peak = frit_max(peak, l->live_bytes.at[time]);
    int64_t spare = frit_min(options->threads * frit_machine_of(options)->caches.l2 / WAVE_CACHE_SHARE,
                             (l->loader.request.scratch_limit - peak) / 2);
    l->waves = frit_begin_waves(&l->loader, l->loaded->buffers, (int64_t *)l->live_bytes.at, peak + spare);
}

/* The address of each buffer, and then those that one step is given. */
static int64_t table_bytes(const frit_image *image) {
    int64_t most_arrays = 0;
    for (const frit_image_step *step = image->steps.at; step < image->steps.at + image->steps.count; step++) {
        int64_t count = step->arrays.count;
        if (step->kind == FRIT_STEP_SMALL_LOOP)
            count = FRIT_SMALL_LOOP_WORDS + image->kernels.at[step->small_loop.kernel].host.tables.count / 2;
        most_arrays = frit_max(most_arrays, count);
    }
    return (image->buffers.count + most_arrays) * (int64_t)sizeof(void *);
}

static const char *map_machine_code(frit_arena *arena, const frit_image *image) {
    if (image->is_code_executable)
        return image->code.at;
    for (int k = 0; k < image->kernels.count; k++)
        if (image->kernels.at[k].form == FRIT_MACHINE_CODE)
            return frit_map_code(arena, (frit_str){image->code.at, (size_t)image->code.count});
    return NULL;
}

/* Writes whether any step has moved into a wave. */
static frit_loaded_image *load(frit_arena *arena, const frit_image *image, const frit_load_request *request,
                               frit_binder binder, bool *forms_waves) {
    frit_loaded_image *loaded = FRIT_NEW(arena, frit_loaded_image);
    const char *code = map_machine_code(arena, image);
    loading l = {{arena, frit_arena_child(arena), image, *request, frit_begin_decoding(arena, image),
                  frit_load_kernels(arena, image, code), FRIT_ARRAY(arena, frit_loaded_step, image->steps.count),
                  FRIT_ARRAY(arena, frit_loaded_block, image->blocks.count)},
                 binder,
                 loaded,
                 .routines = FRIT_ARRAY(arena, frit_routine, image->steps.count)};
    *loaded = (frit_loaded_image){
        .image = image,
        .buffers = {FRIT_COPY(arena, frit_image_buffer, image->buffers.at, image->buffers.count), image->buffers.count},
        .steps = l.loader.steps,
        .blocks = l.loader.blocks,
        .routines = l.routines,
        .code = code,
        .table_bytes = table_bytes(image),
        .run = frit_run_steps};
    l.live_bytes = frit_live_bytes(l.loader.scratch, loaded->buffers);
    for (int b = 0; b < image->blocks.count; b++)
        l.loader.blocks[b].steps = frit_image_block(image, b);
    bool has_threads = binder.runs_on_threads && request->options->threads > 1;
    for (int id = 0; has_threads && id < image->steps.count; id++)
        l.loader.steps[id].cycles =
            frit_estimate_cycles(frit_machine_of(request->options), image, &image->steps.at[id]);
    if (has_threads && *forms_waves)
        begin_waves(&l);
    bind_block(&l, image->facts.main, (runners){1, request->options->threads});
    if (has_threads)
        frit_assign_tuners(&l.loader);
    frit_find_packing_owners(&l.loader, loaded);
    loaded->buffer_bytes = frit_assign_offsets(l.loader.scratch, loaded->buffers);
    frit_check_offsets(l.loader.scratch, loaded->buffers, loaded->buffer_bytes);
    frit_arena_end(l.loader.scratch);
    *forms_waves = l.has_waves;
    return loaded;
}

/* Workspaces are known only once they are bound, so waves may yet turn out to break the limit. */
frit_loaded_image *frit_load_image_with(frit_arena *arena, const frit_image *image, const frit_load_request *request,
                                        frit_binder binder) {
    frit_arena *attempt = frit_arena_child(arena);
    bool has_waves = true;
    frit_loaded_image *loaded = load(attempt, image, request, binder, &has_waves);
    if (!has_waves || frit_scratch_bytes(loaded) <= request->scratch_limit)
        return loaded;
    frit_arena_end(attempt);
    return load(arena, image, request, binder, &(bool){false});
}

static frit_routine bind_on_host(void *unused, frit_loader *loader, int step, frit_step_budget budget) {
    (void)unused;
    return frit_bind_on_host(loader, step, budget);
}

frit_loaded_image *frit_load_image(frit_arena *arena, const frit_image *image, const frit_load_request *request) {
    return frit_load_image_with(arena, image, request, (frit_binder){bind_on_host, NULL, true});
}
