#include "pjrt/ffi/staging.h"

#include "ops/sub_byte.h"
#include "pjrt/ffi/describe.h"

static bool needs_copy(frit_type type, const void *address) {
    int64_t bytes = frit_type_bytes(type);
    /* No aligned load is wider than the array, so scalars stay where they are. */
    uintptr_t alignment = FRIT_ALIGNMENT;
    while (alignment > 1 && (int64_t)alignment > bytes)
        alignment /= 2;
    return bytes > 0 && (frit_is_sub_byte(type.dtype) || (uintptr_t)address % alignment != 0);
}

static void copy_in(frit_type type, void *staged, const void *array) {
    if (frit_is_sub_byte(type.dtype))
        frit_pack_sub_bytes(type, staged, array);
    else
        memcpy(staged, array, frit_type_bytes(type));
}

static void copy_out(frit_type type, void *array, const void *staged) {
    if (frit_is_sub_byte(type.dtype))
        frit_unpack_sub_bytes(type, array, staged);
    else
        memcpy(array, staged, frit_type_bytes(type));
}

/* The operand whose memory a result must be, or -1. */
static int64_t alias_of(const frit_operation *operation, int result) {
    frit_ints aliases = operation->attrs.custom_call->aliases;
    for (int i = 0; i < aliases.count; i += 2)
        if (aliases.at[i] == result)
            return aliases.at[i + 1];
    return -1;
}

size_t frit_ffi_pin(const frit_operation *operation, char *pinned, void **addresses) {
    size_t bytes = 0;
    for (int i = 0; i < frit_ffi_array_count(operation); i++) {
        int64_t operand = i < operation->operand_count ? -1 : alias_of(operation, i - operation->operand_count);
        if (addresses)
            addresses[i] = operand >= 0 ? addresses[operand] : pinned + bytes;
        if (operand < 0)
            bytes += (size_t)frit_round_up(frit_type_bytes(frit_ffi_array_type(operation, i)), FRIT_ALIGNMENT);
    }
    return bytes;
}

static void *place(frit_arena *arena, frit_type type, void *address) {
    return needs_copy(type, address) ? frit_arena_bytes(arena, frit_type_bytes(type)) : address;
}

void frit_ffi_place(frit_arena *arena, const frit_operation *operation, const frit_call *call, void **addresses) {
    for (int i = 0; i < operation->operand_count; i++)
        addresses[i] = place(arena, operation->operand_types[i], call->operands[i]);
    for (int i = 0; i < operation->result_count; i++) {
        int64_t operand = alias_of(operation, i);
        addresses[operation->operand_count + i] =
            operand >= 0 ? addresses[operand] : place(arena, operation->result_types[i], call->results[i]);
    }
}

void frit_ffi_stage(const frit_operation *operation, const frit_call *call, void *const *addresses) {
    for (int i = 0; i < operation->operand_count; i++)
        if (addresses[i] != call->operands[i] && frit_type_bytes(operation->operand_types[i]) > 0)
            copy_in(operation->operand_types[i], addresses[i], call->operands[i]);
}

void frit_ffi_unstage(const frit_operation *operation, const frit_call *call, void *const *addresses) {
    for (int i = 0; i < operation->result_count; i++) {
        const void *staged = addresses[operation->operand_count + i];
        if (staged != call->results[i] && frit_type_bytes(operation->result_types[i]) > 0)
            copy_out(operation->result_types[i], call->results[i], staged);
    }
}
