/* What changes the width of elements, or moves them between lanes. */
#include "backends/cpu/jit/arm64/build.h"

frit_register frit_arm64_narrow(frit_selector *s, const frit_selected *value, int bytes) {
    frit_register halves = value->compact ? value->compact : A64_EMIT(s, A64_XTN_HALF, .in = {value->part[0]});
    return bytes == 2 ? halves : A64_EMIT(s, A64_XTN_BYTE, .in = {halves});
}

void frit_arm64_widen(frit_selector *s, frit_selected *out, frit_register packed, int bytes) {
    out->compact = bytes == 2 ? packed : A64_EMIT(s, A64_UXTL_BYTE, .in = {packed});
    out->part[0] = A64_EMIT(s, A64_UXTL_HALF, .in = {out->compact});
}

/* To integers as wide as the floats. FCVTZS saturates, and gives 0 for NaN, where INT32_MIN is promised. */
static frit_register truncated(frit_selector *s, frit_register a, frit_value_type type) {
    uint8_t bytes = frit_arm64_element_bytes(type);
    frit_register two_to_31 = frit_splat_register(s, type, bytes == 8 ? INT64_C(0x41E0000000000000) : 0x4F000000);
    frit_register fits = A64_EMIT(s, A64_FACGT, .bytes = bytes, .in = {two_to_31, a});
    frit_register whole = A64_EMIT(s, A64_FCVTZS, .bytes = bytes, .in = {a});
    return frit_arm64_choose(s, fits, whole, frit_splat_register(s, FRIT_T_I32, INT32_MIN));
}

static frit_register convert_to_wide(frit_selector *s, const frit_instruction *in, int part) {
    frit_register a = frit_register_of(s, in->a);
    if (frit_kernel_instruction(s, in->a)->type == FRIT_T_F32)
        return A64_EMIT(s, A64_FCVTL + part, .in = {a});
    frit_register wide = A64_EMIT(s, A64_SXTL + part, .in = {a});
    return in->type == FRIT_T_F64 ? A64_EMIT(s, A64_SCVTF, .bytes = 8, .in = {wide}) : wide;
}

static frit_register convert_from_wide(frit_selector *s, frit_value value, frit_value_type from) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    const frit_register *a = s->values[in->a].part;
    bool needs_upper = s->upper_halves[value] & FRIT_UPPER_NEEDED;
    if (in->type == FRIT_T_F32) {
        frit_register low = A64_EMIT(s, A64_FCVTN, .in = {a[0]});
        return needs_upper ? A64_EMIT(s, A64_FCVTN2, .in = {low, a[1]}) : low;
    }
    frit_register low = from == FRIT_T_F64 ? truncated(s, a[0], from) : a[0];
    frit_register high = !needs_upper || a[1] == a[0] ? low : from == FRIT_T_F64 ? truncated(s, a[1], from) : a[1];
    return A64_EMIT(s, A64_UZP1, .in = {low, high});
}

static frit_register convert(frit_selector *s, frit_value value, int part) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    frit_value_type from = frit_kernel_instruction(s, in->a)->type;
    frit_register a = frit_register_of(s, in->a);
    if (from == FRIT_T_INDEX)
        return A64_EMIT(s, frit_is_wide(in->type) ? A64_DUP : A64_DUP_WORD, .in = {a});
    if (frit_is_wide(in->type))
        return convert_to_wide(s, in, part);
    if (frit_is_wide(from))
        return convert_from_wide(s, value, from);
    return from == FRIT_T_I32 ? A64_EMIT(s, A64_SCVTF, .bytes = 4, .in = {a}) : truncated(s, a, from);
}

void frit_arm64_select_convert(frit_selector *s, frit_value value) {
    for (int part = 0; part < frit_part_count(s, value); part++)
        s->values[value].part[part] = convert(s, value, part);
}

void frit_arm64_select_swap(frit_selector *s, frit_value value) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    const frit_register *a = s->values[in->a].part;
    int distance = (int)in->immediate * frit_arm64_element_bytes(in->type);
    for (int part = 0; part < frit_part_count(s, value); part++)
        s->values[value].part[part] =
            distance == A64_VECTOR_BYTES ? a[1 - part] : frit_arm64_swap(s, a[part], distance);
}

/* TBL picks bytes, so lane number n becomes the bytes 4n to 4n + 3. */
void frit_arm64_select_permute(frit_selector *s, frit_value value) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    frit_register picks =
        A64_EMIT(s, A64_VAND, .in = {frit_register_of(s, in->b), frit_splat_register(s, FRIT_T_I32, 3)});
    picks = A64_EMIT(s, A64_VMUL, .in = {picks, frit_splat_register(s, FRIT_T_I32, 0x04040404)});
    picks = A64_EMIT(s, A64_VORR, .in = {picks, frit_splat_register(s, FRIT_T_I32, 0x03020100)});
    s->values[value].part[0] = A64_EMIT(s, A64_TBL, .in = {frit_register_of(s, in->a), picks});
}

/* Pairwise maxima bring all the lanes into 64 bits. */
void frit_arm64_select_any(frit_selector *s, frit_value value) {
    const frit_register *a = s->values[frit_kernel_instruction(s, value)->a].part;
    frit_selected *out = &s->values[value];
    frit_register mask = a[1] == a[0] ? a[0] : A64_EMIT(s, A64_VORR, .in = {a[0], a[1]});
    out->compact = A64_EMIT(s, A64_UMOV, .in = {A64_EMIT(s, A64_UMAXP, .in = {mask, mask})});
    frit_arm64_compare(s, out->compact, frit_integer_register(&s->machine, 0));
    out->part[0] = frit_arm64_flags_to_mask(s, FRIT_IF_UNEQUAL);
}
