/* INDEX arithmetic. */
#include "backends/cpu/jit/x86/build.h"

static frit_register lea(frit_selector *s, frit_address address) {
    return X86_EMIT_AT(s, address, X86_LEA, .immediate = 0);
}

void frit_x86_compare(frit_selector *s, frit_register a, frit_register b) {
    int32_t small;
    if (frit_is_small_constant(s, b, &small))
        X86_EMIT(s, X86_CMP_IMMEDIATE, .in = {a}, .immediate = small);
    else
        X86_EMIT(s, X86_CMP, .in = {a, b});
}

frit_register frit_x86_add(frit_selector *s, frit_register a, frit_register b) {
    int32_t small;
    if (frit_is_small_constant(s, b, &small))
        return lea(s, (frit_address){.base = a, .displacement = (uint64_t)(int64_t)small});
    return X86_EMIT(s, X86_ADD, .in = {a, b});
}

frit_register frit_x86_choose(frit_selector *s, frit_condition condition, frit_register a, frit_register b) {
    frit_x86_form move = condition == FRIT_IF_EQUAL || condition == FRIT_IF_UNEQUAL ? X86_CMOVE : X86_CMOVL;
    bool is_inverted = condition == FRIT_IF_UNEQUAL || condition == FRIT_IF_NOT_LESS;
    return X86_EMIT(s, move, .in = {is_inverted ? a : b, is_inverted ? b : a});
}

frit_register frit_x86_flags_to_mask(frit_selector *s, frit_x86_form move) {
    return X86_EMIT(s, move, .in = {frit_integer_register(&s->machine, 0), frit_integer_register(&s->machine, -1)});
}

static frit_register multiply(frit_selector *s, frit_register a, frit_register b) {
    int32_t factor;
    if (!frit_is_small_constant(s, b, &factor))
        return X86_EMIT(s, X86_IMUL, .in = {a, b});
    if (factor > 0 && (factor & (factor - 1)) == 0)
        return X86_EMIT(s, X86_SHL, .in = {a}, .immediate = __builtin_ctz((unsigned)factor));
    if (factor == 3 || factor == 5 || factor == 9)
        return lea(s, (frit_address){a, a, factor - 1, 0});
    return X86_EMIT(s, X86_IMUL_IMMEDIATE, .in = {a}, .immediate = factor);
}

static frit_register divide(frit_selector *s, frit_register a, int64_t divisor) {
    frit_reciprocal reciprocal = frit_reciprocal_of(divisor);
    if (reciprocal.factor)
        a = X86_EMIT(s, X86_MULX, .in = {a, frit_integer_register(&s->machine, reciprocal.factor)});
    return reciprocal.shift ? X86_EMIT(s, X86_SHR, .in = {a}, .immediate = reciprocal.shift) : a;
}

frit_register frit_x86_select_index(frit_selector *s, const frit_instruction *in) {
    frit_register a = frit_register_of(s, in->a);
    frit_register b = frit_register_of(s, in->b);
    int32_t small;
    switch (in->op) {
    case FRIT_K_ADD:
        if (frit_is_small_constant(s, b, &small) || (frit_scale_of(s, in->a) == 1 && frit_scale_of(s, in->b) == 1))
            return frit_x86_add(s, a, b);
        return lea(s, frit_match_sum(s, in->a, in->b, 0));
    case FRIT_K_SUB:
        if (frit_is_small_constant(s, b, &small))
            return frit_x86_add(s, a, frit_integer_register(&s->machine, -(int64_t)small));
        return X86_EMIT(s, X86_SUB, .in = {a, b});
    case FRIT_K_MUL: return multiply(s, a, b);
    case FRIT_K_SHIFT_DOWN: return X86_EMIT(s, X86_SAR, .in = {a}, .immediate = (int32_t)in->immediate);
    case FRIT_K_QUOTIENT: return divide(s, a, in->immediate);
    case FRIT_K_AND:
        if (frit_is_small_constant(s, b, &small))
            return X86_EMIT(s, X86_AND_IMMEDIATE, .in = {a}, .immediate = small);
        return X86_EMIT(s, X86_AND, .in = {a, b});
    case FRIT_K_OR: return X86_EMIT(s, X86_OR, .in = {a, b});
    case FRIT_K_XOR: return X86_EMIT(s, X86_XOR, .in = {a, b});
    case FRIT_K_MIN:
    case FRIT_K_MAX:
        frit_x86_compare(s, a, b);
        return X86_EMIT(s, in->op == FRIT_K_MIN ? X86_CMOVG : X86_CMOVL, .in = {a, b});
    default:
        FRIT_ASSERT(in->op == FRIT_K_EQ || in->op == FRIT_K_LT);
        frit_x86_compare(s, a, b);
        return frit_x86_flags_to_mask(s, in->op == FRIT_K_EQ ? X86_CMOVE : X86_CMOVL);
    }
}
