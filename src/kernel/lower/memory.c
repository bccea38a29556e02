#include "kernel/lower/lowering.h"

void frit_record(frit_lowering *l, frit_access_record record) {
    if (l->survey)
        FRIT_PUSH(l->arena, l->survey->records, record);
}

static bool is_strided(const frit_index *varying) {
    return varying->count == 0 || (varying->count == 1 && varying->terms[0].atom->kind == FRIT_ATOM_LANE);
}

/* The access to the real parts: a load if the lanes are evenly spaced, and otherwise a gather. */
static frit_instruction access_to(frit_lowering *l, frit_value base, frit_dtype dtype, const frit_index *index) {
    int bytes = frit_dtypes[dtype].bytes, part_bytes = frit_dtypes[frit_real_dtype(dtype)].bytes;
    const frit_index *varying = frit_index_varying_part(l->x, index);
    frit_instruction access = frit_address_of(l->e, base, frit_index_add(l->x, index, -1, varying), bytes);
    access.type = frit_storage_type(dtype);
    access.access = (frit_access){.bytes = part_bytes, .count = varying->count ? l->active : 1};
    access.op = is_strided(varying) ? FRIT_K_LOAD : FRIT_K_GATHER;
    if (access.op == FRIT_K_GATHER)
        access.c = frit_emit_index_vector(l->e, frit_index_affine(l->x, varying, bytes / part_bytes, 0));
    else if (varying->count)
        access.access.stride = varying->terms[0].factor * bytes;
    return access;
}

frit_element frit_load_element(frit_lowering *l, frit_value base, frit_dtype dtype, const frit_index *index,
                               bool is_written) {
    frit_record(l, (frit_access_record){index, FRIT_RECORD_LOAD});
    frit_value (*emit)(frit_emitter *, frit_instruction) = is_written ? frit_emit_pinned : frit_emit;
    frit_instruction load = access_to(l, base, dtype, index);
    frit_element stored = {emit(l->e, load), 0};
    if (frit_dtype_is(dtype, FRIT_KIND_COMPLEX)) {
        load.immediate += load.access.bytes;
        stored.imag = emit(l->e, load);
    }
    return frit_decode_element(l->e, dtype, stored);
}

void frit_store_element(frit_lowering *l, frit_value base, frit_dtype dtype, const frit_index *index,
                        frit_element element) {
    frit_record(l, (frit_access_record){index, FRIT_RECORD_STORE});
    frit_instruction store = access_to(l, base, dtype, index);
    if (store.op != FRIT_K_LOAD)
        frit_fail(FRIT_INTERNAL, "the lanes of a store are not evenly spaced");
    element = frit_encode_element(l->e, dtype, element);
    store.op = FRIT_K_STORE;
    store.type = FRIT_T_NONE;
    store.access.stride = store.access.stride ? store.access.stride : store.access.bytes;
    store.c = element.real;
    frit_emit(l->e, store);
    if (element.imag) {
        store.immediate += store.access.bytes;
        store.c = element.imag;
        frit_emit(l->e, store);
    }
}
