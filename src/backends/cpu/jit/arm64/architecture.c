#include "backends/cpu/jit/arm64/arm64.h"
#include "backends/cpu/jit/arm64/build.h"

static frit_register first_lane(frit_selector *s, frit_value vector) {
    frit_register index = frit_index_behind(s, vector);
    if (!index || frit_kernel_instruction(s, vector)->type == FRIT_T_I64)
        return index ? index : frit_arm64_lane(s, vector, 0);
    return A64_EMIT(s, A64_ASR, .in = {A64_EMIT(s, A64_LSL, .in = {index}, .immediate = 32)}, .immediate = 32);
}

static void select_instruction(frit_selector *s, frit_value value) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    frit_selected *out = &s->values[value];
    switch (in->op) {
    case FRIT_K_LOAD:
    case FRIT_K_GATHER: frit_arm64_select_load(s, value); break;
    case FRIT_K_STORE: frit_arm64_select_store(s, in); break;
    case FRIT_K_PREFETCH:
        A64_EMIT(s, A64_PRFM, .in[FRIT_IN_BASE] = frit_arm64_sum(s, frit_match_address(s, in)));
        break;
    case FRIT_K_PERMUTE: frit_arm64_select_permute(s, value); break;
    case FRIT_K_CONVERT: frit_arm64_select_convert(s, value); break;
    case FRIT_K_SWAP_LANES: frit_arm64_select_swap(s, value); break;
    case FRIT_K_ANY: frit_arm64_select_any(s, value); break;
    case FRIT_K_FIRST_LANE: out->part[0] = first_lane(s, in->a); break;
    /* These two keep subnormal f16s even when the float mode flushes. */
    case FRIT_K_FROM_HALF:
        out->part[0] = A64_EMIT(s, A64_FCVTL_HALF, .in = {frit_arm64_narrow(s, &s->values[in->a], 2)});
        break;
    case FRIT_K_TO_HALF:
        frit_arm64_widen(s, out, A64_EMIT(s, A64_FCVTN_HALF, .in = {frit_register_of(s, in->a)}), 2);
        break;
    default:
        for (int part = 0; part < frit_part_count(s, value); part++)
            out->part[part] =
                in->type == FRIT_T_INDEX ? frit_arm64_select_index(s, in) : frit_arm64_select_arithmetic(s, in, part);
    }
}

const frit_architecture frit_arm64_architecture = {select_instruction, frit_arm64_compare, frit_arm64_choose_index,
                                                   frit_arm64_add};
