#include "backends/cpu/jit/x86/build.h"
#include "backends/cpu/jit/x86/x86.h"

static frit_register first_lane(frit_selector *s, const frit_instruction *in, frit_register *compact) {
    /* Right after a load, the element is still in memory, and need not pass through a vector. */
    const frit_instruction *source = frit_kernel_instruction(s, in->a);
    if (source + 1 == in && source->op == FRIT_K_LOAD && source->access.bytes != 2) {
        int bytes = source->access.bytes;
        return X86_EMIT_AT(s, frit_match_address(s, source),
                           bytes == 1   ? X86_MOVZX
                           : bytes == 4 ? X86_MOVSXD
                                        : X86_MOV,
                           .immediate = 0);
    }
    frit_register index = frit_index_behind(s, in->a), vector = s->values[in->a].part[0];
    if (index)
        return source->type == FRIT_T_I64 ? index : X86_EMIT(s, X86_MOVSXD, .in = {index});
    if (frit_kernel_instruction(s, in->a)->type == FRIT_T_I64)
        return X86_EMIT(s, X86_VMOVQ_OUT, .in = {vector});
    *compact = X86_EMIT(s, X86_VMOVD_OUT, .in = {vector});
    return X86_EMIT(s, X86_MOVSXD, .in = {*compact});
}

static void select_store(frit_selector *s, const frit_instruction *in) {
    frit_register index = in->access.count == 1 && in->access.bytes >= 4 ? frit_index_behind(s, in->c) : 0;
    if (index)
        X86_EMIT_AT(s, frit_match_address(s, in), in->access.bytes == 8 ? X86_MOV_STORE : X86_MOV_STORE32,
                    .in = {index});
    else
        frit_x86_select_store(s, in);
}

static void select_instruction(frit_selector *s, frit_value value) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    frit_selected *out = &s->values[value];
    const frit_selected *a = &s->values[in->a];
    switch (in->op) {
    case FRIT_K_LOAD:
    case FRIT_K_GATHER: frit_x86_select_load(s, value); break;
    case FRIT_K_STORE: select_store(s, in); break;
    case FRIT_K_PREFETCH: X86_EMIT_AT(s, frit_match_address(s, in), X86_PREFETCHT0, .kind = FRIT_M_STORE); break;
    case FRIT_K_CONVERT: frit_x86_select_convert(s, value); break;
    case FRIT_K_SWAP_LANES: frit_x86_select_swap(s, value); break;
    case FRIT_K_ANY: frit_x86_select_any(s, value); break;
    case FRIT_K_FIRST_LANE: out->part[0] = first_lane(s, in, &out->compact); break;
    case FRIT_K_FROM_HALF:
        out->part[0] = X86_EMIT(s, X86_VCVTPH2PS, .in = {frit_x86_narrow(s, a, 2, s->kernel->lanes)});
        break;
    case FRIT_K_TO_HALF: frit_x86_widen(s, out, X86_EMIT(s, X86_VCVTPS2PH, .in = {a->part[0]}), 2); break;
    case FRIT_K_TO_BFLOAT: frit_x86_widen(s, out, X86_EMIT(s, X86_VCVTNEPS2BF16, .in = {a->part[0]}), 2); break;
    default:
        if (in->type == FRIT_T_INDEX)
            out->part[0] = frit_x86_select_index(s, in);
        else
            for (int part = 0; part < frit_part_count(s, value); part++)
                frit_x86_select_arithmetic(s, value, part);
    }
}

const frit_architecture frit_x86_architecture = {select_instruction, frit_x86_compare, frit_x86_choose, frit_x86_add};
