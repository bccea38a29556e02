/* Making executables, from a program or from a saved one, and ending them. */
#include "api/statistics.h"
#include "pjrt/callbacks.h"
#include "pjrt/compile_options.h"
#include "pjrt/executable.h"
#include "pjrt/plugin.h"
#include "pjrt/saved.h"
#include "pjrt/user_rules.h"

typedef struct compilation {
    pjrt_client *client;
    frit_saved source; /* Borrowed. */
    frit_str later_options;
    bool is_saved;
    pjrt_executable *executable;
} compilation;

static void make_device_lists(pjrt_executable *executable, int count) {
    executable->device_count = (size_t)count;
    executable->devices = FRIT_ARRAY(&executable->arena, pjrt_device *, count);
    executable->logical_ids = frit_arena_array(&executable->arena, (size_t)count, sizeof *executable->logical_ids);
}

static void compile_for_one(pjrt_executable *executable, const frit_compile_request *request, pjrt_device *device) {
    frit_compile_request own = *request;
    own.device_ids = (frit_ints){FRIT_COPY(&executable->arena, int64_t, &(int64_t){device->id}, 1), 1};
    executable->compiled = frit_compile_in(&executable->arena, &own);
    make_device_lists(executable, 1);
    executable->devices[0] = device;
}

static void compile_for_group(const compilation *c, const frit_compile_request *whole,
                              const pjrt_compile_options *wanted, pjrt_answers *answers) {
    pjrt_executable *executable = c->executable;
    frit_ints ids = frit_pjrt_assigned_devices(&executable->arena, wanted);
    frit_user_rules rules = frit_pjrt_user_rules(answers);
    frit_group_request request = {*whole,
                                  {(int)wanted->replicas, (int)wanted->partitions},
                                  ids,
                                  FRIT_COPY(&executable->arena, frit_user_rules, &rules, 1)};
    const frit_group *group = executable->group = frit_compile_group(&executable->arena, c->client->cluster, &request);
    executable->compiled = group->executable;
    make_device_lists(executable, group->all.local.count);
    for (int i = 0; i < group->all.local.count; i++) {
        int device = group->all.ranks[i];
        executable->devices[i] = c->client->all_devices[ids.at[device]];
        executable->logical_ids[i][0] = device / group->grid.partitions;
        executable->logical_ids[i][1] = device % group->grid.partitions;
    }
}

static void compile_into(void *context) {
    const compilation *c = context;
    pjrt_executable *executable = c->executable;
    frit_arena *arena = &executable->arena;
    frit_saved *source = &executable->source;
    *source = frit_pjrt_copy_source(arena, &c->source, c->later_options);
    pjrt_compile_options wanted;
    frit_require(frit_pjrt_read_compile_options(source->pjrt_options, &c->client->options, &wanted));

    frit_compile_request request = {.program = c->source.program,
                                    .source_name = frit_str_of("<program>"),
                                    .image = c->source.image,
                                    .options = wanted.options,
                                    .resolver.find = frit_pjrt_find_call,
                                    .keeps_program = true,
                                    .follows_layouts = true,
                                    .packs_sub_bytes = true};
    pjrt_answers *answers = FRIT_COPY(arena, pjrt_answers, (&(pjrt_answers){{.arena = arena}, c->is_saved}), 1);
    if (c->source.answers.size)
        frit_text_append(&answers->records, c->source.answers);
    pjrt_device *first;
    frit_require(frit_pjrt_find_device(c->client, wanted.device_id, &first));
    if (wanted.replicas > 1 || wanted.partitions > 1 || !first->runtime)
        compile_for_group(c, &request, &wanted, answers);
    else
        compile_for_one(executable, &request, first);
    source->answers = frit_text_str(&answers->records);
    executable->info = frit_executable_describe(executable->compiled);
    frit_begin_forecast(&executable->forecast, executable->info);
    executable->assignment = wanted.assignment;
    executable->fingerprint = frit_format(arena, "%016llx", (unsigned long long)frit_pjrt_fingerprint(source));
    frit_pjrt_prepare_reports(executable, c->source.shardings);
    frit_count_compile(executable->info);
}

pjrt_executable *frit_pjrt_retain_executable(pjrt_executable *executable) {
    atomic_fetch_add_explicit(&executable->references, 1, memory_order_relaxed);
    return executable;
}

void frit_pjrt_release_executable(pjrt_executable *executable) {
    if (!executable || atomic_fetch_sub(&executable->references, 1) > 1)
        return;
    frit_allocator *heap = executable->arena.heap;
    pjrt_client *client = executable->client;
    frit_arena_end(&executable->arena);
    heap->release(heap, executable);
    frit_pjrt_release_client(client);
}

static frit_status make_executable(compilation c, pjrt_executable **out) {
    frit_allocator *heap = c.client->arena.heap;
    c.executable = heap->allocate(heap, sizeof *c.executable);
    if (!c.executable)
        return frit_out_of_memory();
    *c.executable = (pjrt_executable){.arena = frit_arena_begin(heap), .references = 1, .client = c.client};
    c.client->references++;
    frit_status status = frit_catch(compile_into, &c);
    if (status)
        frit_pjrt_release_executable(c.executable);
    else
        *out = c.executable;
    return status;
}

static frit_status compile(pjrt_compile_args *args) {
    if (!frit_str_is(args->program->format, "mlir"))
        return frit_errorf(FRIT_UNIMPLEMENTED, "Frit reads StableHLO, in the format 'mlir', but this program is '%.*s'",
                           FRIT_STR_ARG(args->program->format));
    frit_saved source = {.program = {args->program->code, args->program->size}, .pjrt_options = args->options};
    return make_executable((compilation){args->client, .source = source}, &args->executable);
}

static frit_status compile_for_topology(pjrt_compile_ahead_args *args) {
    pjrt_compile_args own = {args->header, args->topology, args->program, .options = args->options};
    FRIT_TRY(compile(&own));
    args->executable = own.executable;
    return NULL;
}

static frit_status deserialize(pjrt_deserialize_args *args) {
    frit_saved saved;
    FRIT_TRY(frit_pjrt_read_saved(args->saved, &saved));
    /* A caller with no options of its own may leave their size unset. */
    frit_str later = args->options.data ? args->options : (frit_str){0};
    return make_executable((compilation){args->client, saved, later, .is_saved = true}, &args->executable);
}

/* The bytes are made when they are asked for, since most programs are never saved. */
typedef struct serialization {
    frit_arena arena;
    const pjrt_executable *executable;
    frit_str bytes;
} serialization;

static void write_saved(void *context) {
    serialization *s = context;
    s->bytes = frit_save(&s->arena, &s->executable->source, s->executable->compiled);
}

static void release_saved(void *owner) {
    serialization *s = owner;
    frit_arena_end(&s->arena);
    s->arena.heap->release(s->arena.heap, s);
}

static frit_status serialize(pjrt_owned_args *args) {
    const pjrt_executable *executable = args->self;
    frit_allocator *heap = executable->arena.heap;
    serialization *s = heap->allocate(heap, sizeof *s);
    if (!s)
        return frit_out_of_memory();
    *s = (serialization){frit_arena_begin(heap), .executable = executable};
    frit_status status = frit_catch(write_saved, s);
    if (status)
        release_saved(s);
    else
        *args = (pjrt_owned_args){args->header, args->self, {s->bytes.data, s->bytes.size}, s, release_saved};
    return status;
}

static frit_status get_executable(pjrt_pointer_args *args) {
    args->value = frit_pjrt_retain_executable(args->self);
    return NULL;
}

static frit_status destroy(pjrt_object_args *args) {
    frit_pjrt_release_executable(args->self);
    return NULL;
}

static frit_status mark_deleted(pjrt_object_args *args) {
    atomic_store(&((pjrt_executable *)args->self)->deleted, true);
    return NULL;
}

static frit_status is_deleted(pjrt_bool_args *args) {
    args->value = atomic_load(&((pjrt_executable *)args->self)->deleted);
    return NULL;
}

void frit_pjrt_add_compiling(pjrt_api *api) {
    api->Client_Compile = PJRT_FUNCTION(compile);
    api->Compile = PJRT_FUNCTION(compile_for_topology);
    api->Executable_DeserializeAndLoad = PJRT_FUNCTION(deserialize);
    api->Executable_Serialize = PJRT_FUNCTION(serialize);
    api->LoadedExecutable_GetExecutable = PJRT_FUNCTION(get_executable);
    api->Executable_Destroy = api->LoadedExecutable_Destroy = PJRT_FUNCTION(destroy);
    api->LoadedExecutable_Delete = PJRT_FUNCTION(mark_deleted);
    api->LoadedExecutable_IsDeleted = PJRT_FUNCTION(is_deleted);
}
