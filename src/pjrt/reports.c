/* What an executable says about itself. */
#include "image/check.h"
#include "ir/print.h"
#include "pjrt/executable.h"
#include "pjrt/layouts.h"
#include "pjrt/plugin.h"
#include "pjrt/shardings.h"

static int find_memory_kind(frit_str name) {
    for (int kind = 0; kind < PJRT_MEMORY_KINDS; kind++)
        if (name.size == 0 || frit_str_is(name, frit_pjrt_memory_kinds[kind]))
            return kind;
    frit_fail(FRIT_INVALID_ARGUMENT,
              "a result's memory kind must be device, pinned_host or unpinned_host, but is '%.*s'", FRIT_STR_ARG(name));
}

static pjrt_values describe_values(frit_arena *arena, const frit_type *types, int count, const frit_str *kinds,
                                   const frit_ints *orders) {
    pjrt_values values = {(size_t)count,
                          0,
                          FRIT_ARRAY(arena, int, count),
                          FRIT_ARRAY(arena, const char *, count),
                          FRIT_ARRAY(arena, size_t, count),
                          .layouts = FRIT_ARRAY(arena, const pjrt_layout *, count)};
    for (int i = 0; i < count; i++) {
        values.bytes += frit_stored_bytes(types[i], true);
        values.memory_kinds[i] = kinds ? find_memory_kind(kinds[i]) : 0;
        values.memory_kind_names[i] = frit_pjrt_memory_kinds[values.memory_kinds[i]];
        values.memory_kind_sizes[i] = strlen(values.memory_kind_names[i]);
        values.layouts[i] = frit_pjrt_row_major(types[i].shape.count);
        if (orders[i].count)
            frit_require(frit_pjrt_find_layout(orders[i], &values.layouts[i]));
    }
    return values;
}

/* With no results, jaxlib wants a sharding for the empty tuple. */
static size_t count_result_shardings(const pjrt_executable *executable) {
    return executable->results.count ? executable->results.count : 1;
}

static void record_sharding(frit_text *record, const frit_sharding *sharding, int partitions) {
    frit_str message = frit_pjrt_write_sharding(record->arena, sharding, partitions);
    uint64_t size = message.size;
    frit_text_append(record, (frit_str){(const char *)&size, sizeof size});
    frit_text_append(record, message);
}

/* The size and the bytes of each parameter's message, and then of each result's. */
static frit_str record_shardings(pjrt_executable *executable, int partitions) {
    const frit_compiled_graph *graph = executable->info->graph;
    frit_text record = {.arena = &executable->arena};
    for (size_t i = 0; i < executable->parameters.count; i++)
        record_sharding(&record, &graph->parameter_shardings[i], partitions);
    for (size_t i = 0; i < count_result_shardings(executable); i++)
        record_sharding(&record, executable->results.count ? &graph->result_shardings[i] : &(frit_sharding){0},
                        partitions);
    return frit_text_str(&record);
}

static void read_shardings(frit_arena *arena, pjrt_values *values, size_t count, frit_str *record) {
    values->sharding_count = count;
    values->shardings = FRIT_ARRAY(arena, const char *, count);
    values->sharding_sizes = FRIT_ARRAY(arena, size_t, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t size;
        frit_require_of_image(record->size >= sizeof size, "each array has a sharding");
        memcpy(&size, record->data, sizeof size);
        frit_require_of_image(size <= record->size - sizeof size, "each sharding is whole");
        values->shardings[i] = record->data + sizeof size;
        values->sharding_sizes[i] = size;
        *record = (frit_str){values->shardings[i] + size, record->size - sizeof size - size};
    }
}

static pjrt_named_value cost(const char *name, double value) {
    return (pjrt_named_value){{sizeof(pjrt_named_value), NULL}, frit_str_of(name), PJRT_FLOAT, .real = (float)value, 1};
}

void frit_pjrt_prepare_reports(pjrt_executable *executable, frit_str saved_shardings) {
    frit_arena *arena = &executable->arena;
    const frit_executable_info *info = executable->info;
    const frit_program_signature *s = &info->signature;
    executable->parameters = describe_values(arena, s->parameters, s->parameter_count, NULL, s->parameter_layouts);
    executable->results =
        describe_values(arena, s->results, s->result_count, s->result_memory_kinds, s->result_layouts);
    int partitions = executable->group ? executable->group->grid.partitions : 1;
    if (partitions > 1) {
        frit_str record =
            info->graph ? record_shardings(executable, partitions) : frit_str_copy(arena, saved_shardings);
        executable->source.shardings = record;
        read_shardings(arena, &executable->parameters, executable->parameters.count, &record);
        read_shardings(arena, &executable->results, count_result_shardings(executable), &record);
    }
    executable->costs[0] = cost("flops", info->flops);
    executable->costs[1] = cost("transcendentals", info->transcendentals);
    executable->costs[2] = cost("bytes accessed", info->bytes_accessed);
}

static frit_status get_name(pjrt_string_args *args) {
    args->value = ((const pjrt_executable *)args->self)->info->signature.name;
    return NULL;
}

static frit_status fingerprint(pjrt_string_args *args) {
    args->value = frit_str_of(((const pjrt_executable *)args->self)->fingerprint);
    return NULL;
}

static frit_grid grid_of(const pjrt_executable *executable) {
    return executable->group ? executable->group->grid : (frit_grid){1, 1};
}

static frit_status replica_count(pjrt_size_args *args) {
    args->value = (size_t)grid_of(args->self).replicas;
    return NULL;
}

static frit_status partition_count(pjrt_size_args *args) {
    args->value = (size_t)grid_of(args->self).partitions;
    return NULL;
}

static frit_status result_count(pjrt_size_args *args) {
    args->value = ((const pjrt_executable *)args->self)->results.count;
    return NULL;
}

static frit_status result_memory_kinds(pjrt_strings_args *args) {
    const pjrt_values *results = &((const pjrt_executable *)args->self)->results;
    args->count = results->count;
    args->strings = results->memory_kind_names;
    args->sizes = results->memory_kind_sizes;
    return NULL;
}

static frit_status devices(pjrt_list_args *args) {
    const pjrt_executable *executable = args->self;
    args->value = (pjrt_list){executable->devices, executable->device_count};
    return NULL;
}

static frit_status logical_ids(pjrt_list_args *args) {
    const pjrt_executable *executable = args->self;
    args->value = (pjrt_list){executable->logical_ids, executable->device_count};
    return NULL;
}

static frit_status device_assignment(pjrt_owned_args *args) {
    const pjrt_executable *executable = args->self;
    return frit_pjrt_lend(args, executable->assignment.data, executable->assignment.size);
}

static frit_status compile_options(pjrt_owned_args *args) {
    const pjrt_executable *executable = args->self;
    return frit_pjrt_lend(args, executable->source.pjrt_options.data, executable->source.pjrt_options.size);
}

static frit_status code_size(pjrt_size_args *args) {
    const frit_executable_info *info = ((const pjrt_executable *)args->self)->info;
    args->value = info->code_bytes + info->constant_bytes;
    return NULL;
}

static frit_status costs(pjrt_counted_args *args) {
    args->count = PJRT_COSTS;
    args->at = ((const pjrt_executable *)args->self)->costs;
    return NULL;
}

/* Everything is allocated before a run starts, so the peak is the total. Constants count as code. */
static frit_status memory_needs(pjrt_compiled_memory_args *args) {
    const frit_executable_info *info = args->executable->info;
    pjrt_compiled_memory_args needs = {args->header,
                                       args->executable,
                                       .code = (int64_t)(info->code_bytes + info->constant_bytes),
                                       .arguments = args->executable->parameters.bytes,
                                       .results = args->executable->results.bytes,
                                       .scratch = (int64_t)info->scratch_bytes};
    for (int i = 0; i < info->signature.result_count; i++)
        if (info->signature.result_aliases[i] >= 0)
            needs.aliased += frit_stored_bytes(info->signature.results[i], true);
    needs.peak = needs.total = needs.allocated = needs.arguments + needs.results - needs.aliased + needs.scratch;
    memcpy(args, &needs, (size_t)frit_min(sizeof needs, (int64_t)args->header.struct_size));
    return NULL;
}

typedef struct printing {
    frit_text text;
    const pjrt_executable *executable;
} printing;

static void print(void *context) {
    printing *p = context;
    const frit_group *group = p->executable->group;
    const frit_executable *compiled;
    frit_require(frit_executable_with_graph(p->executable->compiled, &compiled));
    frit_print_device_module(&p->text, &frit_executable_describe(compiled)->graph->module,
                             group ? frit_grid_size(group->grid) : 0);
}

/* The caller asks first for the size, and then for the text. Few ever do, so it is not kept. */
static frit_status optimized_program(pjrt_pointer_args *args) {
    const pjrt_executable *executable = args->self;
    pjrt_program *program = args->value;
    frit_arena arena = frit_arena_begin(executable->arena.heap);
    printing p = {{.arena = &arena}, executable};
    frit_status status = frit_catch(print, &p);
    if (!status && program->code && program->size < p.text.size)
        status = frit_errorf(FRIT_INVALID_ARGUMENT, "the program has %zu bytes, but there is room for %zu", p.text.size,
                             program->size);
    if (!status && program->code)
        memcpy(program->code, p.text.data, p.text.size);
    program->size = p.text.size;
    program->format = frit_str_of("mlir");
    frit_arena_end(&arena);
    return status;
}

void frit_pjrt_add_reports(pjrt_api *api) {
    api->Executable_Name = PJRT_FUNCTION(get_name);
    api->Executable_Fingerprint = api->LoadedExecutable_Fingerprint = PJRT_FUNCTION(fingerprint);
    api->Executable_NumReplicas = PJRT_FUNCTION(replica_count);
    api->Executable_NumPartitions = PJRT_FUNCTION(partition_count);
    api->Executable_NumOutputs = PJRT_FUNCTION(result_count);
    api->Executable_OutputMemoryKinds = PJRT_FUNCTION(result_memory_kinds);
    api->LoadedExecutable_AddressableDevices = PJRT_FUNCTION(devices);
    api->LoadedExecutable_AddressableDeviceLogicalIds = PJRT_FUNCTION(logical_ids);
    api->LoadedExecutable_GetDeviceAssignment = PJRT_FUNCTION(device_assignment);
    api->Executable_GetCompileOptions = PJRT_FUNCTION(compile_options);
    api->Executable_SizeOfGeneratedCodeInBytes = PJRT_FUNCTION(code_size);
    api->Executable_GetCostAnalysis = PJRT_FUNCTION(costs);
    api->Executable_GetCompiledMemoryStats = PJRT_FUNCTION(memory_needs);
    api->Executable_OptimizedProgram = PJRT_FUNCTION(optimized_program);
}
