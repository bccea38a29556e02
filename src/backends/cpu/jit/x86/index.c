/* INDEX arithmetic and addresses. */
#include "backends/cpu/jit/x86/build.h"

static bool is_small_constant(const frit_selector *s, frit_register r, int32_t *small) {
    int64_t value;
    if (!frit_is_constant_register(&s->machine, r, &value) || !frit_fits_int32(value))
        return false;
    *small = (int32_t)value;
    return true;
}

static frit_register register_of(const frit_selector *s, frit_value value) {
    return s->values[value].part[0];
}

static frit_register lea(frit_selector *s, frit_x86_address address) {
    return X86_EMIT_AT(s, address, X86_LEA, .immediate = 0);
}

void frit_x86_compare(frit_selector *s, frit_register a, frit_register b) {
    int32_t small;
    if (is_small_constant(s, b, &small))
        X86_EMIT(s, X86_CMP_IMMEDIATE, .in = {a}, .immediate = small);
    else
        X86_EMIT(s, X86_CMP, .in = {a, b});
}

frit_register frit_x86_add(frit_selector *s, frit_register a, frit_register b) {
    int32_t small;
    if (is_small_constant(s, b, &small))
        return lea(s, (frit_x86_address){.base = a, .displacement = (uint64_t)(int64_t)small});
    return X86_EMIT(s, X86_ADD, .in = {a, b});
}

frit_register frit_x86_flags_to_mask(frit_selector *s, frit_x86_form move) {
    return X86_EMIT(s, move, .in = {frit_integer_register(&s->machine, 0), frit_integer_register(&s->machine, -1)});
}

/* If the value is another times 2, 4 or 8, returns that factor; and otherwise 1. */
static int scale_of(const frit_selector *s, frit_value value) {
    const frit_instruction *in = frit_source(s, value);
    int32_t factor;
    if (in->op != FRIT_K_MUL || !is_small_constant(s, register_of(s, in->b), &factor))
        return 1;
    return factor == 2 || factor == 4 || factor == 8 ? factor : 1;
}

/* Moves what is constant in a term to the displacement, and returns the rest, if there is any. */
static frit_value strip_constant(const frit_selector *s, frit_value term, uint64_t *displacement) {
    const frit_instruction *in = frit_source(s, term);
    bool is_sum = in->op == FRIT_K_ADD;
    int32_t small;
    if (!term || !is_small_constant(s, register_of(s, is_sum ? in->b : term), &small))
        return term;
    *displacement += (uint64_t)(int64_t)small;
    return is_sum ? in->a : 0;
}

static frit_x86_address sum_of(const frit_selector *s, frit_value a, frit_value b, uint64_t displacement) {
    if (b && scale_of(s, a) > scale_of(s, b))
        return sum_of(s, b, a, displacement);
    int scale = scale_of(s, b);
    frit_register index = register_of(s, scale > 1 ? frit_source(s, b)->a : b);
    return (frit_x86_address){register_of(s, a), index, scale, displacement};
}

frit_x86_address frit_x86_address_of(frit_selector *s, const frit_instruction *access) {
    uint64_t displacement = (uint64_t)access->immediate;
    frit_value a = access->a;
    if (frit_source(s, a)->op == FRIT_K_ADD)
        a = strip_constant(s, a, &displacement);
    frit_value b = strip_constant(s, access->b, &displacement);
    /* A sum from outside the loop is kept, since it takes one register where its terms would take two. */
    if (!b && a > s->loop && frit_source(s, a)->op == FRIT_K_ADD) {
        b = strip_constant(s, frit_source(s, a)->b, &displacement);
        a = frit_source(s, a)->a;
    }
    return sum_of(s, a, b, displacement);
}

static frit_register multiply(frit_selector *s, frit_register a, frit_register b) {
    int32_t factor;
    if (!is_small_constant(s, b, &factor))
        return X86_EMIT(s, X86_IMUL, .in = {a, b});
    if (factor > 0 && (factor & (factor - 1)) == 0)
        return X86_EMIT(s, X86_SHL, .in = {a}, .immediate = __builtin_ctz((unsigned)factor));
    if (factor == 3 || factor == 5 || factor == 9)
        return lea(s, (frit_x86_address){a, a, factor - 1, 0});
    return X86_EMIT(s, X86_IMUL_IMMEDIATE, .in = {a}, .immediate = factor);
}

/* With 2^(n-1) < divisor <= 2^n, the reciprocal rounded up to 62 + n bits is exact for dividends below 2^62. */
static frit_register divide(frit_selector *s, frit_register a, uint64_t divisor) {
    if ((divisor & (divisor - 1)) == 0)
        return X86_EMIT(s, X86_SHR, .in = {a}, .immediate = __builtin_ctzll(divisor));
    int bits = 64 - __builtin_clzll(divisor);
    int64_t reciprocal = (int64_t)(uint64_t)(((__uint128_t)1 << (62 + bits)) / divisor + 1);
    frit_register high = X86_EMIT(s, X86_MULX, .in = {a, frit_integer_register(&s->machine, reciprocal)});
    return bits == 2 ? high : X86_EMIT(s, X86_SHR, .in = {high}, .immediate = bits - 2);
}

frit_register frit_x86_select_index(frit_selector *s, const frit_instruction *in) {
    frit_register a = register_of(s, in->a);
    frit_register b = register_of(s, in->b);
    int32_t small;
    switch (in->op) {
    case FRIT_K_ADD:
        if (is_small_constant(s, b, &small) || (scale_of(s, in->a) == 1 && scale_of(s, in->b) == 1))
            return frit_x86_add(s, a, b);
        return lea(s, sum_of(s, in->a, in->b, 0));
    case FRIT_K_SUB:
        if (is_small_constant(s, b, &small))
            return frit_x86_add(s, a, frit_integer_register(&s->machine, -(int64_t)small));
        return X86_EMIT(s, X86_SUB, .in = {a, b});
    case FRIT_K_MUL: return multiply(s, a, b);
    case FRIT_K_QUOTIENT: return divide(s, a, (uint64_t)in->immediate);
    case FRIT_K_AND:
        if (is_small_constant(s, b, &small))
            return X86_EMIT(s, X86_AND_IMMEDIATE, .in = {a}, .immediate = small);
        return X86_EMIT(s, X86_AND, .in = {a, b});
    case FRIT_K_OR: return X86_EMIT(s, X86_OR, .in = {a, b});
    case FRIT_K_XOR: return X86_EMIT(s, X86_XOR, .in = {a, b});
    case FRIT_K_MIN:
    case FRIT_K_MAX:
        frit_x86_compare(s, a, b);
        return X86_EMIT(s, in->op == FRIT_K_MIN ? X86_CMOVG : X86_CMOVL, .in = {a, b});
    default:
        assert(in->op == FRIT_K_EQ || in->op == FRIT_K_LT);
        frit_x86_compare(s, a, b);
        return frit_x86_flags_to_mask(s, in->op == FRIT_K_EQ ? X86_CMOVE : X86_CMOVL);
    }
}
