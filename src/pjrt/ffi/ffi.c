/* A call site is described once, when its program is compiled. A run only fills in addresses, in its workspace. */
#include "pjrt/ffi/ffi.h"

#include "pjrt/ffi/describe.h"
#include "pjrt/ffi/registry.h"
#include "pjrt/ffi/services.h"
#include "pjrt/ffi/staging.h"
#include "pjrt/ffi/untyped.h"

typedef struct call_site {
    const frit_node *node;
    const char *name;
    frit_allocator *heap;
    ffi_function *execute;
    bool typed;
    /* The rest is for typed handlers. */
    const ffi_buffer *buffers;
    const int *buffer_kinds;
    ffi_dictionary attributes;
    ffi_state *state;
} call_site;

/* For each array a workspace holds its address; and after those, a descriptor and a pointer to that. */
static size_t workspace_bytes(const frit_node *node) {
    return (size_t)frit_ffi_array_count(node) * (sizeof(void *) + sizeof(ffi_buffer) + sizeof(ffi_buffer *));
}

static ffi_frame make_frame(const call_site *site, int stage, void **workspace) {
    int count = frit_ffi_array_count(site->node), operand_count = site->node->operand_count;
    ffi_buffer *buffers = (ffi_buffer *)(workspace + count);
    ffi_buffer **pointers = (ffi_buffer **)(buffers + count);
    for (int i = 0; i < count; i++) {
        buffers[i] = site->buffers[i];
        buffers[i].data = workspace[i];
        pointers[i] = &buffers[i];
    }
    return (ffi_frame){
        .stage = stage,
        .operands = {FFI_HEADER(ffi_buffers), operand_count, site->buffer_kinds, pointers},
        .results = {FFI_HEADER(ffi_buffers), count - operand_count, site->buffer_kinds, pointers + operand_count},
        .attributes = site->attributes,
    };
}

static frit_status call_typed(const call_site *site, const frit_call *call) {
    ffi_setting setting = {.state = site->state, .threads = frit_threads_count(call->threads)};
    if (call->host_context)
        setting.run = *(const frit_ffi_run *)call->host_context;
    return frit_ffi_invoke((ffi_handler *)site->execute, make_frame(site, FFI_STAGE_EXECUTE, call->workspace), setting);
}

typedef struct staged_call {
    const frit_node *node;
    const frit_call *call;
    frit_arena copies;
} staged_call;

static void stage(void *context) {
    staged_call *staged = context;
    frit_ffi_stage(&staged->copies, staged->node, staged->call, staged->call->workspace);
}

static frit_status run(const void *state, const frit_call *call) {
    const call_site *site = state;
    staged_call staged = {site->node, call, frit_arena_begin(site->heap)};
    frit_status status = frit_catch(stage, &staged);
    if (!status)
        status =
            site->typed ? call_typed(site, call) : frit_ffi_call_untyped(site->execute, site->node, call->workspace);
    if (!status)
        frit_ffi_unstage(site->node, call, call->workspace);
    frit_arena_end(&staged.copies);
    return frit_status_wrap(status, "%s", site->name); /* The executor adds the user's line. */
}

/* A handler's traits concern only GPUs, so its version is all that matters here. */
static frit_status check_version(ffi_handler *handler, ffi_setting setting) {
    ffi_metadata metadata = {FFI_METADATA_SIZE, .version = {FFI_HEADER(ffi_version)}};
    ffi_metadata_extension query = {{sizeof query, FFI_EXTENSION_METADATA, NULL}, &metadata};
    FRIT_TRY(frit_ffi_invoke(handler, (ffi_frame){.header.extensions = &query.base}, setting));
    if (metadata.version.major != FFI_MAJOR_VERSION)
        return frit_errorf(FRIT_UNIMPLEMENTED,
                           "the handler is built for version %d.%d of XLA's FFI; build it with headers of version %d",
                           metadata.version.major, metadata.version.minor, FFI_MAJOR_VERSION);
    return NULL;
}

static void require(const call_site *site, frit_status status) {
    if (status)
        frit_raise(frit_blame(status, site->name, site->node->location));
}

static void prepare_typed(frit_arena *arena, call_site *site, ffi_handler *instantiate) {
    int count = frit_ffi_array_count(site->node);
    int *kinds = FRIT_ARRAY(arena, int, count);
    for (int i = 0; i < count; i++)
        kinds[i] = FFI_VALUE_BUFFER;
    site->buffer_kinds = kinds;
    site->buffers = frit_ffi_describe_arrays(arena, site->node);
    site->attributes = frit_ffi_describe_attributes(arena, site->node);
    site->state = FRIT_NEW(arena, ffi_state);

    ffi_setting setting = {.state = site->state, .threads = 1};
    require(site, check_version((ffi_handler *)site->execute, setting));
    if (instantiate) {
        frit_arena_defer(arena, frit_ffi_destroy_state, site->state);
        /* This stage sees the arrays' types, and null addresses. */
        void **workspace = frit_arena_array(arena, 1, workspace_bytes(site->node));
        ffi_frame frame = make_frame(site, FFI_STAGE_INSTANTIATE, workspace);
        require(site, frit_ffi_invoke(instantiate, frame, setting));
    }
}

/* JAX marks a typed call by giving it a dictionary, and leaves its api_version alone. */
static bool is_typed(const frit_custom_call_attrs *attrs) {
    return attrs->api_version == FFI_TYPED ||
           (attrs->backend_config && attrs->backend_config->kind == FRIT_ATTRIBUTE_DICTIONARY);
}

bool frit_ffi_find(void *context, frit_arena *arena, const frit_node *node, frit_routine *out) {
    (void)context;
    frit_str name = node->attrs.custom_call->call_target_name;
    bool typed = is_typed(node->attrs.custom_call);
    const ffi_target *target = frit_ffi_find_target(name, typed);
    if (!target && frit_ffi_find_target(name, !typed))
        frit_fail_at(node, FRIT_INVALID_ARGUMENT,
                     "the call to %.*s is %s, and its handler is not; register one with api_version=%d",
                     FRIT_STR_ARG(name), typed ? "typed" : "untyped", typed);
    if (!target)
        return false;
    call_site *site = FRIT_NEW(arena, call_site);
    *site = (call_site){.node = node,
                        .name = frit_str_copy(arena, name).data,
                        .heap = arena->heap,
                        .execute = target->execute,
                        .typed = typed};
    if (typed)
        prepare_typed(arena, site, target->instantiate);
    *out = (frit_routine){run, site, workspace_bytes(node)};
    return true;
}
