#include "api/launch.h"

#include "api/room.h"

enum { ADDRESSES_ON_STACK = 512 };

typedef frit_launch_state launch;

typedef struct mismatch {
    frit_arena *arena;
    int index;
    frit_type expected, given;
} mismatch;

static void raise_mismatch(void *context) {
    const mismatch *m = context;
    frit_fail(FRIT_INVALID_ARGUMENT, "argument %d should be a %s, but is a %s", m->index,
              frit_type_name(m->arena, m->expected), frit_type_name(m->arena, m->given));
}

static const frit_executable_info *info_of(const launch *l) {
    return frit_executable_describe(l->executable);
}

static const frit_program_signature *signature_of(const launch *l) {
    return &info_of(l)->signature;
}

static frit_status check_argument(const launch *l, int index, frit_type expected) {
    const frit_buffer *argument = l->request.arguments[index];
    frit_device *device = l->request.device;
    if (argument->device != device)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "argument %d is on device %d, but the program runs on device %d",
                           index, argument->device->id, device->id);
    if (expected.dtype == FRIT_TOKEN ? frit_type_bytes(argument->type) == 0 : frit_type_equal(expected, argument->type))
        return NULL;
    frit_arena arena = frit_arena_begin(device->all->heap);
    frit_status error = frit_catch(raise_mismatch, &(mismatch){&arena, index, expected, argument->type});
    frit_arena_end(&arena);
    return error;
}

static frit_status pin_arguments(launch *l) {
    const frit_program_signature *signature = signature_of(l);
    if (l->request.argument_count != signature->parameter_count)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "the program takes %d arguments, but was given %d",
                           signature->parameter_count, l->request.argument_count);
    for (; l->pinned < signature->parameter_count; l->pinned++) {
        FRIT_TRY(check_argument(l, l->pinned, signature->parameters[l->pinned]));
        frit_status error = frit_buffer_pin(l->request.arguments[l->pinned]);
        if (error)
            return frit_status_wrap(error, "argument %d", l->pinned);
    }
    return NULL;
}

static frit_buffer *donor_of(const launch *l, int result) {
    int parameter = signature_of(l)->result_aliases[result];
    return parameter < 0 ? NULL : l->request.arguments[parameter];
}

static bool is_kept(const launch *l, int parameter) {
    return l->request.kept.count && frit_ints_find(l->request.kept, parameter) >= 0;
}

frit_buffer *frit_overwritten_argument(const launch *l, int result) {
    frit_buffer *donor = donor_of(l, result), *heir = l->results[result];
    return donor && heir->data == donor->data && frit_type_bytes(heir->type) > 0 ? donor : NULL;
}

static frit_status make_result(const launch *l, int index) {
    frit_type type = signature_of(l)->results[index];
    frit_buffer *donor = donor_of(l, index);
    if (donor && frit_type_bytes(type) > 0 && !is_kept(l, signature_of(l)->result_aliases[index])) {
        FRIT_TRY(frit_buffer_offer(donor, l->stream, type, &l->results[index]));
        if (l->results[index])
            return NULL;
    }
    return frit_buffer_create(l->request.device, type, &l->results[index]);
}

/* Those that cannot take a donor's memory. */
static int64_t fresh_result_bytes(const launch *l) {
    int64_t bytes = 0;
    for (int i = 0; i < signature_of(l)->result_count; i++) {
        const frit_buffer *donor = donor_of(l, i);
        if (!donor || frit_buffer_is_read_only(donor) || frit_buffer_is_shared(donor, l->stream) ||
            is_kept(l, signature_of(l)->result_aliases[i]))
            bytes += frit_device_bytes(l->request.device, signature_of(l)->results[i]);
    }
    return bytes;
}

static frit_status choose_plan(launch *l) {
    int64_t results = fresh_result_bytes(l), scratch = l->scratch ? 0 : (int64_t)info_of(l)->scratch_bytes;
    frit_room left = frit_find_room(l->request.device, results + scratch);
    if (results + scratch <= left.bytes)
        return NULL;
    if (l->keeps_plan)
        return frit_out_of_memory();
    FRIT_TRY(frit_executable_within(l->executable, left.bytes - results, &l->executable));
    scratch = (int64_t)info_of(l)->scratch_bytes;
    if (results + scratch <= left.bytes)
        return NULL;
    left.shortage.other_bytes = frit_max(left.in_use + results + scratch - info_of(l)->peak_bytes, 0);
    return frit_refuse(l->request.device->all->heap, info_of(l), left.shortage);
}

/* The system, or another thread, may leave less than there seemed to be. Then half as much is tried. */
static frit_status take_scratch(launch *l) {
    for (;;) {
        size_t bytes = info_of(l)->scratch_bytes;
        frit_status refused = frit_pool_allocate(l->request.device->pool, bytes, FRIT_FOR_SCRATCH, &l->scratch);
        if (!refused || l->keeps_plan)
            return refused;
        frit_status status = frit_executable_within(l->executable, (int64_t)bytes / 2, &l->executable);
        if (!status && info_of(l)->scratch_bytes >= bytes)
            return refused;
        frit_status_free(refused);
        FRIT_TRY(status);
    }
}

static frit_status give_scratch_to_stream(launch *l) {
    frit_status status =
        frit_stream_add_scratch(l->stream, l->request.device->pool, l->scratch, info_of(l)->scratch_bytes);
    l->shares_scratch = !status;
    l->scratch = status ? NULL : l->scratch;
    return status;
}

frit_status frit_prepare_launch(launch *l) {
    FRIT_TRY(pin_arguments(l));
    if (l->stream)
        l->scratch = frit_stream_share_scratch(l->stream, l->request.device->pool, info_of(l)->scratch_bytes);
    l->shares_scratch = l->scratch != NULL;
    if (frit_must_find_room(l->request.device, info_of(l)->peak_bytes))
        FRIT_TRY(choose_plan(l));
    for (int count = signature_of(l)->result_count; l->made < count; l->made++)
        FRIT_TRY(make_result(l, l->made));
    if (l->scratch)
        return NULL;
    FRIT_TRY(take_scratch(l));
    return l->stream && l->scratch ? give_scratch_to_stream(l) : NULL;
}

static void settle_offers(const launch *l, bool accepted) {
    for (int i = 0; i < l->made; i++) {
        frit_buffer *donor = frit_overwritten_argument(l, i);
        if (donor)
            frit_buffer_settle(donor, accepted ? l->results[i] : NULL);
    }
}

static void consume(const launch *l, int parameter) {
    if (!is_kept(l, parameter) && !frit_buffer_is_shared(l->request.arguments[parameter], l->stream))
        frit_buffer_delete(l->request.arguments[parameter]);
}

void frit_commit_launch(launch *l) {
    settle_offers(l, true);
    l->is_committed = true;
    const frit_executable_info *info = info_of(l);
    for (int i = 0; i < l->made; i++)
        if (info->signature.result_aliases[i] >= 0)
            consume(l, info->signature.result_aliases[i]);
    for (int i = 0; !l->request.spares_unused && i < l->pinned; i++)
        if (info->signature.is_donated[i])
            consume(l, i);
}

/* A result whose donor may not be overwritten starts as a copy of it. */
static frit_status copy_donor(const launch *l, const frit_buffer *donor, frit_buffer *result) {
    frit_device *device = l->request.device;
    return frit_driver_copy(device->driver,
                            (frit_copy){result->data, donor->data, frit_buffer_bytes(result), device->all->threads});
}

static frit_packing_owner *owner_of(const void *state, int parameter) {
    return &((const launch *)state)->request.arguments[parameter]->packings;
}

static frit_status run_with_permit(const launch *l, void **addresses) {
    const frit_executable_info *info = info_of(l);
    void **results = addresses + l->request.argument_count;
    for (int i = 0; i < l->request.argument_count; i++)
        addresses[i] = l->request.arguments[i]->data;
    for (int i = 0; i < l->made; i++) {
        results[i] = l->results[i]->data;
        if (info->signature.result_aliases[i] < 0)
            continue;
        if (addresses[info->signature.result_aliases[i]] != results[i])
            FRIT_TRY(copy_donor(l, donor_of(l, i), l->results[i]));
        addresses[info->signature.result_aliases[i]] = results[i];
    }
    frit_run_request request = {addresses,
                                results,
                                frit_block_address(l->scratch),
                                frit_threads_narrow(l->request.device->all->threads, info->options.threads),
                                l->request.host_context,
                                l->request.cancel,
                                .driver = l->request.device->driver,
                                .owner_of = l->request.device->all->memory_limit ? NULL : owner_of,
                                .owner_context = l};
    return frit_execute(l->executable, &request);
}

frit_status frit_run_launch(const launch *l, void **addresses) {
    bool enters = !frit_threads_own_semaphore();
    if (enters)
        FRIT_TRY(frit_threads_enter(l->request.device->all->threads, l->request.cancel));
    frit_status status = run_with_permit(l, addresses);
    if (enters)
        frit_threads_leave();
    frit_status late = frit_driver_finish(l->request.device->driver);
    /* A step that met a device's failure need not be the one that caused it, and may have taken it for another error.
     */
    bool is_late = !status || (late && atomic_load(&l->request.device->driver->failure));
    frit_status_free(is_late ? status : late);
    return is_late ? late : status;
}

void frit_free_launch_scratch(launch *l) {
    if (l->shares_scratch)
        frit_stream_release_scratch(l->stream, l->scratch);
    else
        frit_pool_free(l->request.device->pool, l->scratch);
    l->scratch = NULL;
    l->shares_scratch = false;
}

void frit_end_launch(launch *l, bool keeps_results) {
    if (!l->is_committed)
        settle_offers(l, false);
    frit_free_launch_scratch(l);
    for (int i = 0; i < l->pinned; i++)
        frit_buffer_unpin(l->request.arguments[i]);
    for (int i = 0; !keeps_results && i < l->made; i++) {
        frit_buffer_destroy(l->results[i]);
        l->results[i] = NULL;
    }
    l->pinned = l->made = 0;
    l->is_committed = false;
}

frit_status frit_launch(const frit_executable *executable, const frit_launch_request *request, frit_buffer **results) {
    launch l = {executable, *request, .results = results};
    frit_allocator *heap = request->device->all->heap;
    size_t count = (size_t)signature_of(&l)->parameter_count + (size_t)signature_of(&l)->result_count;
    void *on_stack[ADDRESSES_ON_STACK];
    void **addresses = count <= ADDRESSES_ON_STACK ? on_stack : (void **)heap->allocate(heap, sizeof(void *) * count);
    if (!addresses)
        return frit_out_of_memory();
    frit_status status = frit_prepare_launch(&l);
    if (!status) {
        frit_commit_launch(&l);
        status = frit_run_launch(&l, addresses);
    }
    frit_end_launch(&l, !status);
    if (addresses != on_stack)
        heap->release(heap, (void *)addresses);
    return status;
}
