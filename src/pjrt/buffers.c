/* Buffers, and transfers to and from the host. A transfer is over when its function returns, unless its source is still
 * being computed. */
#include "pjrt/client.h"
#include "pjrt/layouts.h"
#include "pjrt/plugin.h"
#include "pjrt/transfers.h"
#include "runtime/copy.h"

#include <stdlib.h>

static _Thread_local frit_sharing sharing;

/* PJRT's number for each element type. It has others, for integers of one bit. */
static const int dtype_numbers[FRIT_DTYPE_COUNT] = {
    [FRIT_BOOL] = 1,        [FRIT_I8] = 2,          [FRIT_I16] = 3,
    [FRIT_I32] = 4,         [FRIT_I64] = 5,         [FRIT_U8] = 6,
    [FRIT_U16] = 7,         [FRIT_U32] = 8,         [FRIT_U64] = 9,
    [FRIT_F16] = 10,        [FRIT_F32] = 11,        [FRIT_F64] = 12,
    [FRIT_BF16] = 13,       [FRIT_C64] = 14,        [FRIT_C128] = 15,
    [FRIT_F8E5M2] = 16,     [FRIT_F8E4M3FN] = 17,   [FRIT_F8E4M3B11FNUZ] = 18,
    [FRIT_F8E5M2FNUZ] = 19, [FRIT_F8E4M3FNUZ] = 20, [FRIT_I4] = 21,
    [FRIT_U4] = 22,         [FRIT_TOKEN] = 23,      [FRIT_I2] = 24,
    [FRIT_U2] = 25,         [FRIT_F8E4M3] = 26,     [FRIT_F8E3M4] = 27,
    [FRIT_F8E8M0FNU] = 28,  [FRIT_F4E2M1FN] = 29,   [FRIT_F6E2M3FN] = 32,
    [FRIT_F6E3M2FN] = 33,
};

static frit_status read_type(int element_type, pjrt_dims shape, frit_type *out) {
    *out = (frit_type){0};
    frit_dtype dtype = 0;
    while (dtype < FRIT_DTYPE_COUNT && dtype_numbers[dtype] != element_type)
        dtype++;
    if (dtype == FRIT_DTYPE_COUNT)
        return frit_errorf(FRIT_UNIMPLEMENTED, "Frit has no arrays of PJRT's element type %d", element_type);
    *out = (frit_type){dtype, {shape.at, (int)frit_min((int64_t)shape.count, INT32_MAX)}};
    const char *fault = frit_type_fault(*out);
    return fault ? frit_errorf(FRIT_INVALID_ARGUMENT, "cannot make this array: %s", fault) : NULL;
}

/* The dimensions from major to minor. No layout means row-major. */
static frit_status read_order(const pjrt_memory_layout *layout, int rank, frit_dims *order) {
    *order = frit_dims_range(0, rank);
    if (!layout)
        return NULL;
    bool valid = !layout->by_strides && layout->tile_count == 0 && layout->list.count == (size_t)rank;
    for (int i = 0; valid && i < rank; i++) {
        order->at[rank - 1 - i] = layout->list.at[i];
        valid = frit_ints_find((frit_ints){layout->list.at, rank}, i) >= 0;
    }
    return valid
               ? NULL
               : frit_errorf(FRIT_UNIMPLEMENTED, "a layout must be an order of the %d dimensions, with no tiles", rank);
}

static frit_status require_row_major(const pjrt_memory_layout *layout, frit_type type) {
    frit_dims order;
    FRIT_TRY(read_order(layout, type.shape.count, &order));
    if (!frit_ints_is_iota(FRIT_VIEW(order)))
        return frit_errorf(FRIT_UNIMPLEMENTED, "an array starts row-major, and only a program gives it another layout");
    return NULL;
}

/* A caller names a memory, or a device, or neither. */
static frit_status choose_memory(const pjrt_client *client, const pjrt_device *device, const pjrt_memory **memory) {
    device = device ? device : client->devices[0];
    if (*memory)
        return NULL;
    FRIT_TRY(frit_pjrt_require_local(device));
    *memory = device->memories[0];
    return NULL;
}

static frit_status label(frit_status made, frit_buffer *const *buffer, const pjrt_memory *memory) {
    if (!made)
        (*buffer)->memory_kind = memory->kind;
    return made;
}

static void finish_loan(void *data, void *event) {
    (void)data;
    frit_event_finish(event, NULL);
    frit_event_release(event);
}

static frit_status borrow_from_host(pjrt_from_host_args *args, frit_device *device, frit_type type) {
    frit_event *done;
    FRIT_TRY(frit_event_create(device->all->heap, &done));
    frit_status status = frit_buffer_borrow(device, type, args->data, (frit_loan){finish_loan, done}, &args->buffer);
    if (status)
        frit_event_release(done);
    else
        args->done_with_data = frit_event_retain(done);
    return status;
}

/* `strides` may be NULL. Without threads, it waits for nothing. A dense copy is made on the way if the elements must be
 * both reordered and packed, or either for a device's own memory. */
static frit_status copy_in(frit_device *device, frit_threads *threads, frit_type type, const void *data,
                           const int64_t *strides, frit_buffer **out) {
    FRIT_TRY(threads ? frit_pjrt_create_buffer(device, type, out) : frit_buffer_create(device, type, out));
    bool in_place = frit_is_addressable(device), packs = frit_is_sub_byte(type.dtype);
    bool reorders = strides && !((packs || !in_place) && frit_strides_are_dense(type, strides));
    if (!reorders && !packs)
        return frit_buffer_keep_if(frit_buffer_fill(*out, data), out);
    in_place &= !(reorders && packs);
    void *dense = in_place ? (*out)->data : malloc((size_t)frit_type_bytes(type) + 1);
    if (!dense)
        return frit_buffer_keep_if(frit_out_of_memory(), out);
    if (reorders)
        frit_copy_strided(threads, dense, data, type, strides);
    if (packs)
        frit_pack_sub_bytes(type, dense, reorders ? dense : data);
    if (in_place)
        return NULL;
    frit_status status = frit_buffer_fill(*out, dense);
    free(dense);
    return frit_buffer_keep_if(status, out);
}

static frit_status copy_from_host(pjrt_from_host_args *args, frit_device *device, frit_type type,
                                  const int64_t *strides) {
    args->done_with_data = frit_event_done();
    return copy_in(device, device->all->threads, type, args->data, strides, &args->buffer);
}

void frit_set_sharing(frit_sharing wanted) {
    sharing = wanted;
}

static int alignment_of(frit_dtype dtype) {
    return (int)frit_max(frit_dtypes[frit_real_dtype(dtype)].bytes, 1);
}

static bool is_aligned(const void *data, frit_dtype dtype) {
    return (uintptr_t)data % (uintptr_t)alignment_of(dtype) == 0;
}

/* JAX offers to lend every NumPy array. But scripts refill an array after passing it, so Frit takes a copy. */
static frit_status from_host(pjrt_from_host_args *args) {
    frit_type type;
    FRIT_TRY(read_type(args->element_type, args->shape, &type));
    FRIT_TRY(require_row_major(args->layout, type));
    const int64_t *strides = args->strides.count ? args->strides.at : NULL;
    if (strides && args->strides.count != args->shape.count)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "an array of rank %zu needs as many strides, but has %zu",
                           args->shape.count, args->strides.count);
    const pjrt_memory *memory = args->memory;
    FRIT_TRY(choose_memory(args->client, args->device, &memory));
    frit_device *device = memory->device->runtime;
    bool borrows = sharing == FRIT_SHARING_VIEW && frit_is_addressable(device) && args->semantics >= PJRT_MAY_BORROW &&
                   is_aligned(args->data, type.dtype) && frit_type_bytes(type) > 0 && !frit_is_sub_byte(type.dtype) &&
                   (!strides || frit_strides_are_dense(type, strides));
    return label(borrows ? borrow_from_host(args, device, type) : copy_from_host(args, device, type, strides),
                 &args->buffer, memory);
}

static frit_status copy_view(pjrt_view_args *args, frit_device *device, frit_type type, frit_ints order) {
    frit_dims strides = frit_pjrt_strides(type, order);
    if (frit_is_sub_byte(type.dtype)) {
        FRIT_TRY(frit_buffer_create(device, type, &args->buffer));
        FRIT_TRY(frit_buffer_keep_if(frit_buffer_fill(args->buffer, args->data), &args->buffer));
    } else {
        FRIT_TRY(copy_in(device, NULL, type, args->data, strides.at, &args->buffer));
    }
    if (args->loan.give_back)
        args->loan.give_back(args->data, args->loan.context);
    return NULL;
}

/* What is misaligned cannot be used in place. What is transposed is so used only if the script insists, since a
 * row-major copy suits every compiled program. The caller holds the GIL, so the copy takes no permit. */
static frit_status create_view(pjrt_view_args *args) {
    frit_type type;
    frit_dims order;
    FRIT_TRY(read_type(args->element_type, args->shape, &type));
    FRIT_TRY(read_order(args->layout, type.shape.count, &order));
    const pjrt_memory *memory = args->memory;
    FRIT_TRY(choose_memory(args->client, args->device, &memory));
    frit_device *device = memory->device->runtime;
    if (frit_is_sub_byte(type.dtype)) /* A view's are packed already. */
        FRIT_TRY(require_row_major(args->layout, type));
    if (sharing == FRIT_SHARING_VIEW && !is_aligned(args->data, type.dtype)) /* JAX looks for these words. */
        return frit_errorf(FRIT_INVALID_ARGUMENT, "the memory is not aligned to %d bytes.", alignment_of(type.dtype));
    bool borrows =
        sharing == FRIT_SHARING_VIEW ||
        (sharing != FRIT_SHARING_COPY && frit_ints_is_iota(FRIT_VIEW(order)) && is_aligned(args->data, type.dtype));
    if (!borrows)
        return label(copy_view(args, device, type, FRIT_VIEW(order)), &args->buffer, memory);
    const pjrt_layout *layout;
    FRIT_TRY(frit_pjrt_find_layout(FRIT_VIEW(order), &layout));
    FRIT_TRY(label(frit_buffer_borrow(device, type, args->data, args->loan, &args->buffer), &args->buffer, memory));
    args->buffer->layout = layout;
    return NULL;
}

static frit_status create_uninitialized(pjrt_uninitialized_args *args) {
    frit_type type;
    FRIT_TRY(read_type(args->element_type, args->shape, &type));
    FRIT_TRY(require_row_major(args->layout, type));
    const pjrt_memory *memory = args->memory;
    FRIT_TRY(choose_memory(args->client, args->device, &memory));
    return label(frit_pjrt_create_buffer(memory->device->runtime, type, &args->buffer), &args->buffer, memory);
}

/* With nowhere to put the elements, the caller is asking for their size. */
static frit_status to_host(pjrt_to_host_args *args) {
    frit_buffer *buffer = args->buffer;
    size_t bytes = (size_t)frit_type_bytes(buffer->type);
    args->done = frit_event_done();
    if (!args->data) {
        args->bytes = bytes;
        return NULL;
    }
    if (args->bytes < bytes)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "the array has %zu bytes, but there is room for %zu", bytes,
                           args->bytes);
    frit_dims order = frit_pjrt_layout_of(buffer)->order;
    if (bytes && args->layout)
        FRIT_TRY(read_order(args->layout, buffer->type.shape.count, &order));
    return frit_pjrt_fetch(buffer, FRIT_VIEW(order), args->data, &args->done);
}

static frit_status copy_to(pjrt_copy_args *args, const pjrt_memory *memory) {
    return label(frit_pjrt_copy(args->buffer, memory->device->runtime, &args->copy), &args->copy, memory);
}

static frit_status copy_to_memory(pjrt_copy_args *args) {
    return copy_to(args, args->destination);
}

static frit_status copy_to_device(pjrt_copy_args *args) {
    FRIT_TRY(frit_pjrt_require_local(args->destination));
    return copy_to(args, ((const pjrt_device *)args->destination)->memories[0]);
}

static frit_status destroy(pjrt_object_args *args) {
    frit_buffer_destroy(args->self);
    return NULL;
}

static frit_status delete_memory(pjrt_object_args *args) {
    frit_buffer_delete(args->self);
    return NULL;
}

static frit_status is_deleted(pjrt_bool_args *args) {
    args->value = frit_buffer_is_deleted(args->self);
    return NULL;
}

static frit_status element_type(pjrt_int_args *args) {
    const frit_buffer *buffer = args->self;
    args->value = dtype_numbers[buffer->type.dtype];
    return NULL;
}

static frit_status dimensions(pjrt_list_args *args) {
    const frit_buffer *buffer = args->self;
    args->value = (pjrt_list){buffer->shape, (size_t)buffer->type.shape.count};
    return NULL;
}

static frit_status size_in_bytes(pjrt_size_args *args) {
    args->value = (size_t)frit_buffer_bytes(args->self);
    return NULL;
}

static pjrt_device *device_of(const frit_buffer *buffer) {
    return ((const pjrt_client *)buffer->device->all->owner)->devices[buffer->device->id];
}

static frit_status get_device(pjrt_pointer_args *args) {
    args->value = device_of(args->self);
    return NULL;
}

static frit_status get_memory(pjrt_pointer_args *args) {
    const frit_buffer *buffer = args->self;
    args->value = device_of(buffer)->memories[buffer->memory_kind];
    return NULL;
}

static frit_status is_on_cpu(pjrt_bool_args *args) {
    args->value = frit_is_addressable(((const frit_buffer *)args->self)->device);
    return NULL;
}

/* jaxlib dies if this fails, so a deleted buffer's error goes in the event. */
static frit_status ready_event(pjrt_pointer_args *args) {
    frit_buffer *buffer = args->self;
    if (!frit_buffer_is_deleted(buffer)) {
        args->value = buffer->ready ? frit_event_retain(buffer->ready) : frit_event_done();
        frit_pjrt_expect_wait(buffer);
        return NULL;
    }
    frit_event *event;
    FRIT_TRY(frit_event_create(buffer->device->all->heap, &event));
    frit_event_finish(event, frit_buffer_pin(buffer));
    args->value = event;
    return NULL;
}

/* jaxlib would wait next, and for NumPy would then not hear Ctrl-C. */
static frit_status pin(pjrt_object_args *args) {
    FRIT_TRY(frit_pjrt_wait(args->self));
    return frit_buffer_pin(args->self);
}

static frit_status unpin(pjrt_object_args *args) {
    frit_buffer_unpin(args->self);
    return NULL;
}

static frit_status address(pjrt_pointer_args *args) {
    frit_buffer *buffer = args->self;
    if (!frit_is_addressable(buffer->device))
        return frit_errorf(FRIT_UNIMPLEMENTED, "an array on a GPU does not lend its memory; np.asarray copies it");
    FRIT_TRY(frit_buffer_pin(buffer));
    frit_bar_packings(&buffer->packings);
    args->value = buffer->data;
    frit_buffer_unpin(buffer);
    return NULL;
}

void frit_pjrt_add_buffers(pjrt_api *api) {
    api->Client_BufferFromHostBuffer = PJRT_FUNCTION(from_host);
    api->Client_CreateViewOfDeviceBuffer = PJRT_FUNCTION(create_view);
    api->Client_CreateUninitializedBuffer = PJRT_FUNCTION(create_uninitialized);
    api->Buffer_ToHostBuffer = PJRT_FUNCTION(to_host);
    api->Buffer_CopyToMemory = PJRT_FUNCTION(copy_to_memory);
    api->Buffer_CopyToDevice = PJRT_FUNCTION(copy_to_device);
    api->Buffer_Destroy = PJRT_FUNCTION(destroy);
    api->Buffer_Delete = PJRT_FUNCTION(delete_memory);
    api->Buffer_IsDeleted = PJRT_FUNCTION(is_deleted);
    api->Buffer_ElementType = PJRT_FUNCTION(element_type);
    api->Buffer_Dimensions = api->Buffer_UnpaddedDimensions = PJRT_FUNCTION(dimensions);
    api->Buffer_DynamicDimensionIndices = PJRT_FUNCTION(frit_pjrt_empty_list);
    api->Buffer_OnDeviceSizeInBytes = PJRT_FUNCTION(size_in_bytes);
    api->Buffer_Device = PJRT_FUNCTION(get_device);
    api->Buffer_Memory = PJRT_FUNCTION(get_memory);
    api->Buffer_IsOnCpu = PJRT_FUNCTION(is_on_cpu);
    api->Buffer_ReadyEvent = PJRT_FUNCTION(ready_event);
    api->Buffer_IncreaseExternalReferenceCount = PJRT_FUNCTION(pin);
    api->Buffer_DecreaseExternalReferenceCount = PJRT_FUNCTION(unpin);
    api->Buffer_UnsafePointer = api->Buffer_OpaqueDeviceMemoryDataPointer = PJRT_FUNCTION(address);
}
