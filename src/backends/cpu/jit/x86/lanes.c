/* What changes the width of elements, or moves them between lanes. */
#include "backends/cpu/jit/x86/build.h"

/* Immediates that reorder four elements, with two bits for each. */
enum { SWAP_NEIGHBOURS = 0xB1, SWAP_PAIRS = 0x4E, EVEN_ELEMENTS = 0x88, SWAP_MIDDLE = 0xD8 };

static frit_register vector_constant(frit_selector *s, const void *bytes, size_t size) {
    return frit_constant_register(&s->machine, FRIT_BANK_VECTOR, bytes, size);
}

frit_register frit_x86_narrow(frit_selector *s, const frit_selected *value, int bytes, int count) {
    if (bytes == 2 && value->compact)
        return value->compact;
    if (count == 1)
        return value->part[0];
    uint8_t length = frit_x86_length_for(4 * count);
    if (frit_x86_has_evex(s))
        return X86_EMIT(s, bytes == 1 ? X86_VPMOVDB : X86_VPMOVDW, .bytes = length, .in = {value->part[0]});
    uint8_t order[32];
    for (int i = 0; i < 32; i++)
        order[i] = (uint8_t)(i / bytes % 4 * 4 + i % bytes);
    frit_register control = vector_constant(s, order, sizeof order);
    frit_register packed = X86_EMIT(s, X86_VPSHUFB, .bytes = length, .in = {value->part[0], control});
    if (length == 16)
        return packed;
    if (bytes == 2)
        return X86_EMIT(s, X86_VPERMQ, .in = {packed}, .immediate = SWAP_MIDDLE);
    static const uint32_t first_of_each_half[] = {0, 4};
    return X86_EMIT(s, X86_VPERMD, .in = {vector_constant(s, first_of_each_half, sizeof first_of_each_half), packed});
}

void frit_x86_widen(frit_selector *s, frit_selected *out, frit_register packed, int bytes) {
    out->part[0] = X86_EMIT(s, bytes == 1 ? X86_VPMOVZXBD : X86_VPMOVZXWD, .in = {packed});
    out->compact = bytes == 2 ? packed : 0;
    out->bytes = bytes == 1 ? packed : 0;
}

frit_register frit_x86_widen_signed(frit_selector *s, const frit_instruction *shift) {
    const frit_instruction *left = frit_kernel_instruction(s, shift->a);
    int64_t count;
    if (shift->type != FRIT_T_I32 || left->op != FRIT_K_SHL || left->b != shift->b ||
        !frit_is_constant(s, shift->b, &count))
        return 0;
    frit_register packed = count == 24 ? s->values[left->a].bytes : count == 16 ? s->values[left->a].compact : 0;
    return packed ? X86_EMIT(s, count == 24 ? X86_VPMOVSXBD : X86_VPMOVSXWD, .in = {packed}) : 0;
}

static void convert_to_wide(frit_selector *s, frit_value value, frit_value_type from) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    const frit_selected *a = &s->values[in->a];
    frit_x86_form form = in->type == FRIT_T_I64 ? X86_VPMOVSXDQ : from == FRIT_T_I32 ? X86_VCVTDQ2PD : X86_VCVTPS2PD;
    for (int part = 0; part < frit_part_count(s, value); part++) {
        if (in->type == FRIT_T_I64 && a->mask[0]) {
            frit_register mask = a->mask[0];
            frit_x86_set_mask(s, value, part,
                              part ? X86_EMIT(s, X86_KSHIFTRW, .in = {mask}, .immediate = s->kernel->lanes / 2) : mask);
        } else {
            frit_register source = part ? frit_x86_upper_piece(s, a->part[0], s->vector_bytes / 2) : a->part[0];
            s->values[value].part[part] = X86_EMIT(s, form, .in = {source});
        }
    }
}

static frit_register low_halves(frit_selector *s, frit_register low, frit_register high) {
    static const uint32_t even[] = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    if (s->vector_bytes == 64)
        return X86_EMIT(s, X86_VPERMT2D, .in = {low, vector_constant(s, even, sizeof even), high});
    frit_register mixed = X86_EMIT(s, X86_VSHUFPS, .in = {low, high}, .immediate = EVEN_ELEMENTS);
    return s->vector_bytes == 16 ? mixed : X86_EMIT(s, X86_VPERMQ, .in = {mixed}, .immediate = SWAP_MIDDLE);
}

static void convert_from_wide(frit_selector *s, frit_value value, frit_value_type from) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    const frit_selected *a = &s->values[in->a];
    frit_register *out = &s->values[value].part[0];
    bool needs_upper = s->upper_halves[value] & FRIT_UPPER_NEEDED;
    if (from == FRIT_T_F64) {
        frit_x86_form form = in->type == FRIT_T_I32 ? X86_VCVTTPD2DQ : X86_VCVTPD2PS;
        *out = X86_EMIT(s, form, .in = {a->part[0]});
        if (needs_upper) {
            frit_register high = a->part[1] == a->part[0] ? *out : X86_EMIT(s, form, .in = {a->part[1]});
            *out = frit_x86_join(s, *out, high, s->vector_bytes / 2);
        }
    } else if (a->mask[0] && !needs_upper) {
        frit_x86_set_mask(s, value, 0, a->mask[0]);
    } else if (a->mask[0] && s->kernel->lanes == 16) {
        frit_x86_set_mask(s, value, 0, X86_EMIT(s, X86_KUNPCKBW, .in = {a->mask[1], a->mask[0]}));
    } else {
        *out = low_halves(s, a->part[0], a->part[1]);
    }
}

void frit_x86_select_convert(frit_selector *s, frit_value value) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    frit_value_type from = frit_kernel_instruction(s, in->a)->type;
    frit_register a = s->values[in->a].part[0];
    frit_register *out = &s->values[value].part[0];
    if (from == FRIT_T_INDEX)
        *out = X86_EMIT(s, X86_VPBROADCASTD + frit_is_wide(in->type), .in = {X86_EMIT(s, X86_VMOVQ, .in = {a})});
    else if (frit_is_wide(in->type))
        convert_to_wide(s, value, from);
    else if (frit_is_wide(from))
        convert_from_wide(s, value, from);
    else
        *out = X86_EMIT(s, from == FRIT_T_I32 ? X86_VCVTDQ2PS : X86_VCVTTPS2DQ, .in = {a});
}

static frit_register swap_within(frit_selector *s, frit_register a, int64_t distance) {
    if (distance == 32)
        return X86_EMIT(s, X86_VSHUFI64X2, .in = {a, a}, .immediate = SWAP_PAIRS);
    return X86_EMIT(s, distance == 16 ? X86_VPERMQ : X86_VPSHUFD, .in = {a},
                    .immediate = distance == 4 ? SWAP_NEIGHBOURS : SWAP_PAIRS);
}

void frit_x86_select_swap(frit_selector *s, frit_value value) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    const frit_register *a = s->values[in->a].part;
    int64_t distance = in->immediate * (frit_is_wide(in->type) ? 8 : 4);
    for (int part = 0; part < frit_part_count(s, value); part++)
        s->values[value].part[part] = distance == s->vector_bytes ? a[1 - part] : swap_within(s, a[part], distance);
}

frit_register frit_x86_permute(frit_selector *s, frit_register vector, frit_register numbers) {
    if (s->vector_bytes == 16)
        return X86_EMIT(s, X86_VPERMILPS, .in = {vector, numbers});
    return X86_EMIT(s, X86_VPERMD, .in = {numbers, vector});
}

/* An integer that is nonzero if any lane is set. */
static frit_register lane_bits(frit_selector *s, const frit_selected *a, bool wide) {
    if (a->mask[0]) {
        frit_register mask = a->mask[0];
        if (a->mask[1] != mask)
            mask = X86_EMIT(s, X86_KORW, .in = {mask, a->mask[1]});
        frit_register bits = X86_EMIT(s, X86_KMOVW_OUT, .in = {mask});
        int lanes = s->kernel->lanes >> wide;
        return lanes == 16 ? bits : X86_EMIT(s, X86_AND_IMMEDIATE, .in = {bits}, .immediate = (1 << lanes) - 1);
    }
    frit_register vector = a->part[0];
    if (a->part[1] != vector)
        vector = X86_EMIT(s, X86_VORPS, .in = {vector, a->part[1]});
    if (!frit_x86_has_evex(s))
        return X86_EMIT(s, X86_VMOVMSKPS, .in = {vector});
    return X86_EMIT(s, X86_KMOVW_OUT, .in = {X86_EMIT(s, X86_VPTESTMD, .in = {vector, vector})});
}

void frit_x86_select_any(frit_selector *s, frit_value value) {
    frit_value mask = frit_kernel_instruction(s, value)->a;
    frit_selected *out = &s->values[value];
    out->compact = lane_bits(s, &s->values[mask], frit_is_wide(frit_kernel_instruction(s, mask)->type));
    frit_x86_compare(s, out->compact, frit_integer_register(&s->machine, 0));
    out->part[0] = frit_x86_flags_to_mask(s, X86_CMOVNE);
}
