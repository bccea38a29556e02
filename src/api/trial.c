#include "api/trial.h"

#include "api/timing.h"
#include "backends/target.h"
#include "base/clock.h"
#include "runtime/float_mode.h"
#include "runtime/segments.h"

typedef struct device_run {
    const void **arguments; /* As they were at first. */
    frit_run_request request;
} device_run;

struct frit_trial {
    const frit_executable_info *info;
    frit_trial_request request;
    int count;
    device_run *devices;
    frit_participant *participants;
    const frit_routine *const *routines;
};

frit_type frit_whole_type(frit_arena *arena, const frit_executable_info *info, int parameter) {
    const frit_sharding *shardings = info->graph->parameter_shardings;
    frit_type type = info->signature.parameters[parameter];
    int64_t *shape = FRIT_COPY(arena, int64_t, type.shape.at, type.shape.count);
    for (int d = 0; shardings && d < type.shape.count; d++)
        shape[d] *= frit_split_count(shardings[parameter].dims[d]);
    type.shape.at = shape;
    return type;
}

/* Copies a partition's share of a whole array, from a dimension inward. `bytes` are those of that share. */
static void copy_share(char *to, const char *from, int64_t bytes, frit_type type, const frit_sharding *sharding,
                       int partition, int dimension) {
    int64_t inner_parts = 1;
    for (int d = dimension + 1; d < type.shape.count; d++)
        inner_parts *= frit_split_count(sharding->dims[d]);
    if (dimension < type.shape.count)
        from += frit_split_part(sharding->dims[dimension], partition) * bytes * inner_parts;
    if (inner_parts == 1) {
        memcpy(to, from, (size_t)bytes);
        return;
    }
    int64_t row_bytes = bytes / type.shape.at[dimension];
    for (int64_t row = 0; row < type.shape.at[dimension]; row++)
        copy_share(to + row * row_bytes, from + row * row_bytes * inner_parts, row_bytes, type, sharding, partition,
                   dimension + 1);
}

static const void *as_stored(frit_arena *arena, const frit_trial *t, int parameter, const void *elements) {
    frit_type type = t->info->signature.parameters[parameter];
    if (!t->info->loaded->image->facts.packs_sub_bytes || !frit_is_sub_byte(type.dtype))
        return elements;
    void *packed = frit_arena_bytes(arena, (size_t)frit_stored_bytes(type, true));
    frit_pack_sub_bytes(type, packed, elements);
    return packed;
}

/* Random arguments are alike on all devices, as those that the devices share must be. */
static const void *make_argument(frit_arena *arena, const frit_trial *t, int device, int parameter) {
    const frit_group *group = t->request.group;
    const void *given = t->request.arguments ? t->request.arguments[parameter] : NULL;
    if (given && !group)
        return given;
    frit_type type = t->info->signature.parameters[parameter];
    int64_t bytes = frit_type_bytes(type);
    void *own = frit_arena_bytes(arena, (size_t)bytes);
    if (!given || !bytes) {
        frit_fill_randomly(type, own, (uint64_t)parameter);
        return own;
    }
    const frit_sharding *sharding = &t->info->graph->parameter_shardings[parameter];
    int partition = device % group->grid.partitions;
    if (frit_split_part(sharding->partial, partition) == 0)
        copy_share(own, given, bytes, type, sharding, partition, 0);
    else
        memset(own, 0, (size_t)bytes);
    return own;
}

typedef struct packing_owners {
    frit_packing_owner *at; /* For each parameter. */
    int count;
} packing_owners;

static frit_packing_owner *owner_of(const void *owners, int parameter) {
    return &((const packing_owners *)owners)->at[parameter];
}

static void drop_packings(void *context) {
    const packing_owners *owners = context;
    for (int i = 0; i < owners->count; i++)
        frit_drop_packings(&owners->at[i]);
}

/* NULL for the host. */
static frit_driver *find_driver(frit_arena *arena, const frit_trial *t, int device) {
    if (!t->info->target->has_own_memory)
        return NULL;
    if (t->request.group)
        return frit_group_device(t->request.group, device)->driver;
    return t->info->target->find_devices(arena, FRIT_COPY(arena, frit_options, &t->info->options, 1)).drivers[0];
}

static void *allocate(frit_arena *arena, frit_driver *driver, int64_t bytes) {
    return driver ? frit_map_in_arena(arena, driver, (size_t)bytes) : frit_arena_bytes(arena, (size_t)bytes);
}

static void fill(const frit_trial *t, frit_driver *driver, void *to, const void *elements, frit_type type) {
    int64_t bytes = frit_stored_bytes(type, t->info->loaded->image->facts.packs_sub_bytes);
    frit_require(frit_driver_write(driver ? driver : &frit_host_driver, FRIT_COMPUTE_QUEUE,
                                   (frit_copy){to, elements, bytes, NULL}));
}

static device_run prepare_device(frit_arena *arena, const frit_trial *t, int device) {
    const frit_function *main = t->info->graph->module.main;
    frit_driver *driver = find_driver(arena, t, device);
    void **parameters = FRIT_ARRAY(arena, void *, main->parameter_count);
    void **results = FRIT_ARRAY(arena, void *, main->result_count);
    for (int i = 0; i < main->result_count; i++) {
        results[i] = allocate(arena, driver, frit_type_bytes(main->results[i]->type));
        if (t->info->signature.result_aliases[i] >= 0)
            parameters[t->info->signature.result_aliases[i]] = results[i];
    }
    const void **arguments = FRIT_ARRAY(arena, const void *, main->parameter_count);
    for (int i = 0; i < main->parameter_count; i++) {
        frit_type type = t->info->signature.parameters[i];
        arguments[i] = as_stored(arena, t, i, make_argument(arena, t, device, i));
        if (parameters[i])
            continue;
        parameters[i] = driver ? allocate(arena, driver, frit_type_bytes(type)) : (void *)arguments[i];
        if (driver)
            fill(t, driver, parameters[i], arguments[i], type);
    }
    packing_owners *owners = FRIT_NEW(arena, packing_owners);
    *owners = (packing_owners){FRIT_ARRAY(arena, frit_packing_owner, main->parameter_count), main->parameter_count};
    frit_arena_defer(arena, drop_packings, owners);
    return (device_run){arguments,
                        {.parameters = parameters,
                         .results = results,
                         .scratch = allocate(arena, driver, (int64_t)t->info->scratch_bytes),
                         .threads = t->request.threads,
                         .host_context = t->request.group ? &t->participants[device] : NULL,
                         .cancel = t->request.cancel,
                         .driver = driver,
                         .owner_of = owner_of,
                         .owner_context = owners}};
}

frit_trial *frit_prepare_trial(frit_arena *arena, const frit_executable_info *info, const frit_trial_request *request) {
    int count = request->group ? frit_grid_size(request->group->grid) : 1;
    frit_trial *t = FRIT_NEW(arena, frit_trial);
    *t = (frit_trial){info, *request, count, FRIT_ARRAY(arena, device_run, count),
                      .participants = FRIT_ARRAY(arena, frit_participant, count)};
    for (int device = 0; device < count; device++)
        t->devices[device] = prepare_device(arena, t, device);
    return t;
}

void frit_touch_trial(const frit_trial *t) {
    const frit_function *main = t->info->graph->module.main;
    for (const device_run *device = t->devices; device < t->devices + t->count; device++) {
        memset(device->request.scratch, 0, t->info->scratch_bytes);
        for (int i = 0; i < main->result_count; i++)
            memset(device->request.results[i], 0, (size_t)frit_type_bytes(main->results[i]->type));
    }
}

static void restore_donations(const frit_trial *t, const device_run *device) {
    const frit_program_signature *signature = &t->info->signature;
    for (int i = 0; i < signature->result_count; i++)
        if (signature->result_aliases[i] >= 0)
            fill(t, device->request.driver, device->request.results[i], device->arguments[signature->result_aliases[i]],
                 signature->results[i]);
}

static frit_status run_device(const frit_trial *t, int device) {
    frit_float_mode mode = frit_get_float_mode();
    frit_set_float_mode(frit_program_float_mode(t->info->options.strict));
    const frit_run_request *request = &t->devices[device].request;
    frit_status status = t->info->loaded->run(t->info->loaded, t->routines[device], request);
    frit_set_float_mode(mode);
    return status || !request->driver ? status : frit_driver_finish(request->driver);
}

static void attend(void *context, int device) {
    const frit_trial *t = context;
    t->participants[device].device = device;
    frit_status status = frit_threads_enter(t->request.threads, t->request.cancel);
    if (!status) {
        status = run_device(t, device);
        frit_threads_leave();
    }
    frit_rendezvous_leave(&t->participants[device], status);
}

static frit_status run_group(frit_trial *t) {
    frit_rendezvous rendezvous;
    frit_rendezvous_begin(&rendezvous, t->participants, t->count, (atomic_bool *)t->request.cancel);
    frit_status unstarted = frit_gang_run(t->request.group->cluster->gang, t->count, attend, t);
    frit_status failure = frit_rendezvous_end(&rendezvous);
    return unstarted ? unstarted : failure;
}

/* What is donated is put back first, so that every run does the same. */
double frit_run_trial(frit_trial *t, const frit_routine *const *routines) {
    t->routines = routines;
    for (int device = 0; device < t->count; device++)
        restore_donations(t, &t->devices[device]);
    int64_t begun = frit_nanoseconds();
    frit_status status = t->request.group ? run_group(t) : run_device(t, 0);
    double seconds = frit_seconds_since(begun);
    frit_require(status ? status : frit_check_cancel(t->request.cancel));
    return seconds;
}
