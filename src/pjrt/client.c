#include "pjrt/client.h"

#include "backends/target.h"
#include "library/linalg/lapack.h"
#include "pjrt/plugin.h"

#include <limits.h>
#include <stdio.h>

const char *const frit_pjrt_memory_kinds[PJRT_MEMORY_KINDS] = {"device", "pinned_host", "unpinned_host"};

static int device_count(const pjrt_client *client) {
    return client->cluster->process_count * client->runtime->count;
}

static pjrt_device *make_device(pjrt_client *client, int id) {
    frit_arena *arena = &client->arena;
    pjrt_device *device = FRIT_NEW(arena, pjrt_device);
    /* Checkpoints name a device by its short name, so the CPU's is the same as XLA's. */
    const frit_target *target = frit_target_of(&client->options);
    *device = (pjrt_device){id, id / client->runtime->count, .kind = client->runtime->kind,
                            .name = frit_format(arena, "Frit%sDevice(id=%d)", target->device_type, id),
                            .short_name = frit_format(arena, "%s:%d", target->has_own_memory ? "frit" : "cpu", id)};
    if (device->process != client->cluster->process)
        return device;
    device->runtime = &client->runtime->at[id % client->runtime->count];
    device->memories = &client->memories[device->runtime->id * PJRT_MEMORY_KINDS];
    for (int kind = 0; kind < PJRT_MEMORY_KINDS; kind++) {
        const char *name = frit_format(arena, "FritMemory(device=%d, kind=%s)", id, frit_pjrt_memory_kinds[kind]);
        device->memories[kind] = FRIT_NEW(arena, pjrt_memory);
        *device->memories[kind] = (pjrt_memory){device, kind, name};
    }
    return device;
}

void frit_pjrt_make_devices(pjrt_client *client) {
    client->runtime = client->cluster->local;
    client->runtime->owner = client;
    client->all_devices = FRIT_ARRAY(&client->arena, pjrt_device *, device_count(client));
    client->devices = &client->all_devices[client->cluster->process * client->runtime->count];
    client->memories = FRIT_ARRAY(&client->arena, pjrt_memory *, client->runtime->count * PJRT_MEMORY_KINDS);
    for (int id = 0; id < device_count(client); id++)
        client->all_devices[id] = make_device(client, id);
    client->topology_name =
        frit_format(&client->arena, "%dx%d", client->cluster->process_count, client->runtime->count);
}

typedef struct client_request {
    pjrt_client *client;
    int process, process_count;
    bool is_asynchronous;
    frit_str devices; /* Empty if the options decide. */
} client_request;

static void start_client(void *context) {
    const client_request *request = context;
    pjrt_client *client = request->client;
    frit_require(frit_options_from_environment(&client->options));
    if (request->devices.size)
        frit_require(frit_set_option(&client->options, frit_str_of("devices"), request->devices));
    client->cluster = frit_make_cluster(&client->arena, &client->options, request->process, request->process_count);
    client->cluster->local->packs_sub_bytes = true;
    frit_pjrt_make_devices(client);
}

pjrt_client *frit_pjrt_new_client(void) {
    frit_allocator *heap = frit_system_allocator();
    pjrt_client *client = heap->allocate(heap, sizeof *client);
    if (client)
        *client = (pjrt_client){.arena = frit_arena_begin(heap), .references = 1};
    return client;
}

void frit_pjrt_release_client(pjrt_client *client) {
    if (!client || atomic_fetch_sub(&client->references, 1) > 1)
        return;
    frit_allocator *heap = client->arena.heap;
    frit_arena_end(&client->arena);
    heap->release(heap, client);
}

/* JAX passes every plugin the same options, so those of others are ignored. */
static void apply_option(client_request *request, const pjrt_named_value *option) {
    if (frit_str_is(option->name, "num_nodes") && option->kind == PJRT_INT && option->integer > 1)
        request->process_count = (int)frit_min(option->integer, INT_MAX);
    if (frit_str_is(option->name, "node_id") && option->kind == PJRT_INT)
        request->process = (int)option->integer;
    if (frit_str_is(option->name, "asynchronous") && option->kind == PJRT_INT)
        request->is_asynchronous = option->integer != 0;
    if (frit_str_is(option->name, "devices") && option->kind == PJRT_STRING)
        request->devices = (frit_str){option->string, option->size};
    if (frit_str_is(option->name, "lapack") && option->kind == PJRT_STRING) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%.*s", (int)option->size, option->string);
        frit_lapack_prefer(path);
    }
}

static frit_status create_client(pjrt_create_client_args *args) {
    client_request request = {.process_count = 1, .is_asynchronous = true};
    for (size_t i = 0; i < args->option_count; i++)
        apply_option(&request, &args->options[i]);
    request.process = request.process_count > 1 ? request.process : 0;
    pjrt_client *client = request.client = frit_pjrt_new_client();
    if (!client)
        return frit_out_of_memory();
    client->is_asynchronous = request.is_asynchronous;
    frit_status status = frit_catch(start_client, &request);
    if (status)
        frit_pjrt_release_client(client);
    else
        args->client = client;
    return status;
}

static frit_status destroy_client(pjrt_object_args *args) {
    frit_pjrt_release_client(args->self);
    return NULL;
}

static frit_status answer(pjrt_string_args *args, const char *string) {
    args->value = frit_str_of(string);
    return NULL;
}

/* JAX and its libraries choose their code by this name. A card takes the same programs as the CPU. */
static frit_status platform_name(pjrt_string_args *args) {
    return answer(args, "cpu");
}

/* JAX puts this in its cache's keys. It needs no options, because a saved executable is compiled as it is loaded. */
static frit_status platform_version(pjrt_string_args *args) {
    return answer(args, "frit " FRIT_VERSION);
}

static frit_status client_process(pjrt_int_args *args) {
    args->value = ((const pjrt_client *)args->self)->cluster->process;
    return NULL;
}

static frit_status device_process(pjrt_int_args *args) {
    args->value = ((const pjrt_device *)args->self)->process;
    return NULL;
}

static frit_status list_all_devices(pjrt_list_args *args) {
    const pjrt_client *client = args->self;
    args->value = (pjrt_list){client->all_devices, (size_t)device_count(client)};
    return NULL;
}

static frit_status list_devices(pjrt_list_args *args) {
    const pjrt_client *client = args->self;
    args->value = (pjrt_list){client->devices, (size_t)client->runtime->count};
    return NULL;
}

static frit_status list_memories(pjrt_list_args *args) {
    const pjrt_client *client = args->self;
    args->value = (pjrt_list){client->memories, (size_t)client->runtime->count * PJRT_MEMORY_KINDS};
    return NULL;
}

frit_status frit_pjrt_find_device(const pjrt_client *client, int64_t id, pjrt_device **out) {
    if (id < 0 || id >= device_count(client))
        return frit_errorf(FRIT_INVALID_ARGUMENT, "there is no device %lld: Frit has %d; FRIT_DEVICES=cpu:N makes N",
                           (long long)id, device_count(client));
    *out = client->all_devices[id];
    return NULL;
}

frit_status frit_pjrt_require_local(const pjrt_device *device) {
    return device->runtime
               ? NULL
               : frit_errorf(FRIT_INVALID_ARGUMENT, "device %d belongs to process %d", device->id, device->process);
}

static frit_status look_up_local_device(pjrt_lookup_args *args) {
    if (args->id < 0 || args->id >= args->client->runtime->count)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "this process has no device %d", args->id);
    args->device = args->client->devices[args->id];
    return NULL;
}

static frit_status look_up_device(pjrt_lookup_args *args) {
    return frit_pjrt_find_device(args->client, args->id, &args->device);
}

static frit_status default_assignment(pjrt_assignment_args *args) {
    int64_t count = (int64_t)args->replicas * args->partitions;
    pjrt_device *last;
    FRIT_TRY(frit_pjrt_find_device(args->client, count - 1, &last));
    for (int id = 0; id < frit_min(count, (int64_t)args->room); id++)
        args->device_ids[id] = id;
    return NULL;
}

static frit_status device_id(pjrt_int_args *args) {
    args->value = ((const pjrt_device *)args->self)->id;
    return NULL;
}

static frit_status device_local_id(pjrt_int_args *args) {
    const pjrt_device *device = args->self;
    args->value = device->runtime ? device->runtime->id : -1;
    return NULL;
}

static frit_status device_kind(pjrt_string_args *args) {
    return answer(args, ((const pjrt_device *)args->self)->kind);
}

static frit_status device_name(pjrt_string_args *args) {
    return answer(args, ((const pjrt_device *)args->self)->name);
}

static frit_status device_short_name(pjrt_string_args *args) {
    return answer(args, ((const pjrt_device *)args->self)->short_name);
}

static frit_status device_attributes(pjrt_owned_args *args) {
    return frit_pjrt_lend(args, NULL, 0);
}

static frit_status device_description(pjrt_pointer_args *args) {
    args->value = args->self;
    return NULL;
}

static frit_status device_is_addressable(pjrt_bool_args *args) {
    args->value = ((const pjrt_device *)args->self)->runtime != NULL;
    return NULL;
}

static frit_status device_memories(pjrt_list_args *args) {
    const pjrt_device *device = args->self;
    args->value = (pjrt_list){device->memories, device->runtime ? PJRT_MEMORY_KINDS : 0};
    return NULL;
}

static frit_status device_default_memory(pjrt_pointer_args *args) {
    FRIT_TRY(frit_pjrt_require_local(args->self));
    args->value = ((const pjrt_device *)args->self)->memories[0];
    return NULL;
}

static pjrt_optional known(size_t value) {
    return (pjrt_optional){(int64_t)value, true};
}

static frit_status device_memory_stats(pjrt_memory_stats_args *args) {
    FRIT_TRY(frit_pjrt_require_local(args->device));
    const frit_options *options = &((const pjrt_client *)args->device->runtime->all->owner)->options;
    frit_pool_stats stats = frit_pool_describe(args->device->runtime->pool);
    pjrt_memory_stats_args filled = {args->header,
                                     args->device,
                                     .bytes_in_use = (int64_t)stats.bytes_in_use,
                                     .peak_bytes_in_use = known(stats.peak_bytes_in_use),
                                     .allocations = {stats.allocations, true},
                                     .largest_allocation = known(stats.largest_allocation),
                                     .bytes_limit = {options->memory_limit, options->memory_limit > 0},
                                     .largest_free_block = known(stats.largest_free_block),
                                     .pool_bytes = known(stats.mapped_bytes),
                                     .peak_pool_bytes = known(stats.peak_mapped_bytes)};
    memcpy(args, &filled, (size_t)frit_min(sizeof filled, (int64_t)args->header.struct_size));
    return NULL;
}

static frit_status memory_id(pjrt_int_args *args) {
    const pjrt_memory *memory = args->self;
    args->value = memory->device->id * PJRT_MEMORY_KINDS + memory->kind;
    return NULL;
}

static frit_status memory_kind(pjrt_string_args *args) {
    return answer(args, frit_pjrt_memory_kinds[((const pjrt_memory *)args->self)->kind]);
}

static frit_status memory_kind_id(pjrt_int_args *args) {
    args->value = ((const pjrt_memory *)args->self)->kind;
    return NULL;
}

static frit_status memory_name(pjrt_string_args *args) {
    return answer(args, ((const pjrt_memory *)args->self)->name);
}

static frit_status memory_devices(pjrt_list_args *args) {
    args->value = (pjrt_list){&((const pjrt_memory *)args->self)->device, 1};
    return NULL;
}

void frit_pjrt_add_client(pjrt_api *api) {
    api->Client_Create = PJRT_FUNCTION(create_client);
    api->Client_Destroy = PJRT_FUNCTION(destroy_client);
    api->Client_PlatformName = PJRT_FUNCTION(platform_name);
    api->Client_PlatformVersion = PJRT_FUNCTION(platform_version);
    api->Client_ProcessIndex = PJRT_FUNCTION(client_process);
    api->Client_UpdateGlobalProcessInfo = PJRT_FUNCTION(frit_pjrt_succeed);
    api->Client_Devices = PJRT_FUNCTION(list_all_devices);
    api->Client_AddressableDevices = PJRT_FUNCTION(list_devices);
    api->Client_LookupDevice = PJRT_FUNCTION(look_up_device);
    api->Client_LookupAddressableDevice = PJRT_FUNCTION(look_up_local_device);
    api->Client_AddressableMemories = PJRT_FUNCTION(list_memories);
    api->Client_DefaultDeviceAssignment = PJRT_FUNCTION(default_assignment);
    api->DeviceDescription_Id = PJRT_FUNCTION(device_id);
    api->DeviceDescription_ProcessIndex = PJRT_FUNCTION(device_process);
    api->Device_LocalHardwareId = PJRT_FUNCTION(device_local_id);
    api->DeviceDescription_Attributes = PJRT_FUNCTION(frit_pjrt_empty_list);
    api->DeviceDescription_Kind = PJRT_FUNCTION(device_kind);
    api->DeviceDescription_DebugString = PJRT_FUNCTION(device_short_name);
    api->DeviceDescription_ToString = PJRT_FUNCTION(device_name);
    api->Device_GetAttributes = PJRT_FUNCTION(device_attributes);
    api->Device_GetDescription = PJRT_FUNCTION(device_description);
    api->Device_IsAddressable = PJRT_FUNCTION(device_is_addressable);
    api->Device_AddressableMemories = PJRT_FUNCTION(device_memories);
    api->Device_DefaultMemory = PJRT_FUNCTION(device_default_memory);
    api->Device_MemoryStats = PJRT_FUNCTION(device_memory_stats);
    api->Memory_Id = PJRT_FUNCTION(memory_id);
    api->Memory_Kind = PJRT_FUNCTION(memory_kind);
    api->Memory_Kind_Id = PJRT_FUNCTION(memory_kind_id);
    api->Memory_DebugString = api->Memory_ToString = PJRT_FUNCTION(memory_name);
    api->Memory_AddressableByDevices = PJRT_FUNCTION(memory_devices);
}
