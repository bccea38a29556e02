/* INDEX arithmetic and addresses. */
#include "backends/cpu/jit/arm64/build.h"

/* An access has an index or a displacement, but not both, so the accesses to one buffer share the sum of its base and
 * its index. A sum from further back than so many instructions is not worth its register. */
enum { SHARING_WINDOW = 64 };

static frit_register shared_sum(frit_selector *s, frit_arm64_form form, frit_register a, frit_register b,
                                int64_t immediate) {
    const frit_machine_op *ops = s->machine.ops.at;
    int first = (int)frit_max(s->machine.ops.count - SHARING_WINDOW, 1);
    /* The only variable among the terms is a loop's counter, which changes just before the loop's end. */
    for (int at = s->machine.ops.count - 1; at >= first && ops[at].kind < FRIT_M_LOOP; at--) {
        const frit_machine_op *op = &ops[at];
        if (op->kind == FRIT_M_COMPUTE && op->form == form && op->in[0] == a && op->in[1] == b &&
            op->immediate == immediate)
            return op->out;
    }
    return A64_EMIT(s, form, .in = {a, b}, .immediate = (int32_t)immediate);
}

static frit_register add_constant(frit_selector *s, frit_register a, uint64_t constant) {
    if (constant == 0)
        return a;
    if (frit_arm64_fits(A64_IMM12, 0, (int64_t)constant))
        return shared_sum(s, A64_ADD_IMMEDIATE, a, 0, (int64_t)constant);
    if (frit_arm64_fits(A64_IMM12, 0, (int64_t)-constant))
        return shared_sum(s, A64_SUB_IMMEDIATE, a, 0, (int64_t)-constant);
    return shared_sum(s, A64_ADD, a, frit_integer_register(&s->machine, (int64_t)constant), 0);
}

frit_register frit_arm64_sum(frit_selector *s, frit_address address) {
    frit_register sum = address.base;
    if (address.index)
        sum = shared_sum(s, A64_ADD, sum, address.index, __builtin_ctz((unsigned)address.scale));
    return add_constant(s, sum, address.displacement);
}

frit_register frit_arm64_add(frit_selector *s, frit_register a, frit_register b) {
    int64_t constant;
    if (frit_is_constant_register(&s->machine, b, &constant))
        return add_constant(s, a, (uint64_t)constant);
    return A64_EMIT(s, A64_ADD, .in = {a, b});
}

void frit_arm64_compare(frit_selector *s, frit_register a, frit_register b) {
    int32_t small;
    if (frit_is_small_constant(s, b, &small) && frit_arm64_fits(A64_IMM12, 0, small))
        A64_EMIT(s, A64_CMP_IMMEDIATE, .in = {a}, .immediate = small);
    else
        A64_EMIT(s, A64_CMP, .in = {a, b});
}

frit_register frit_arm64_choose_index(frit_selector *s, frit_condition condition, frit_register a, frit_register b) {
    return A64_EMIT(s, A64_CSEL, .in = {a, b}, .immediate = frit_arm64_condition(condition));
}

frit_register frit_arm64_flags_to_mask(frit_selector *s, frit_condition condition) {
    return A64_EMIT(s, A64_ZERO_IF, .immediate = frit_arm64_condition((int)condition ^ 1));
}

static bool is_power_of_two(int64_t value) {
    return value > 0 && (value & (value - 1)) == 0;
}

static frit_register multiply(frit_selector *s, frit_register a, frit_register b) {
    int32_t factor = 0;
    if (frit_is_small_constant(s, b, &factor) && is_power_of_two(factor))
        return A64_EMIT(s, A64_LSL, .in = {a}, .immediate = __builtin_ctz((unsigned)factor));
    if (is_power_of_two((int64_t)factor - 1))
        return A64_EMIT(s, A64_ADD, .in = {a, a}, .immediate = __builtin_ctz((unsigned)factor - 1));
    return A64_EMIT(s, A64_MUL, .in = {a, b});
}

static frit_register divide(frit_selector *s, frit_register a, frit_reciprocal reciprocal) {
    if (reciprocal.factor)
        a = A64_EMIT(s, A64_UMULH, .in = {a, frit_integer_register(&s->machine, reciprocal.factor)});
    return reciprocal.shift ? A64_EMIT(s, A64_LSR, .in = {a}, .immediate = reciprocal.shift) : a;
}

frit_register frit_arm64_select_index(frit_selector *s, const frit_instruction *in) {
    frit_register a = frit_register_of(s, in->a);
    frit_register b = frit_register_of(s, in->b);
    int64_t constant;
    bool is_constant = frit_is_constant_register(&s->machine, b, &constant);
    switch (in->op) {
    case FRIT_K_ADD:
        return is_constant ? frit_arm64_add(s, a, b) : frit_arm64_sum(s, frit_match_sum(s, in->a, in->b, 0));
    case FRIT_K_SUB: return is_constant ? add_constant(s, a, -(uint64_t)constant) : A64_EMIT(s, A64_SUB, .in = {a, b});
    case FRIT_K_MUL: return multiply(s, a, b);
    case FRIT_K_SHIFT_DOWN: return A64_EMIT(s, A64_ASR, .in = {a}, .immediate = (int32_t)in->immediate);
    case FRIT_K_QUOTIENT: return divide(s, a, frit_reciprocal_of(in->immediate));
    case FRIT_K_AND: return A64_EMIT(s, A64_AND, .in = {a, b});
    case FRIT_K_OR: return A64_EMIT(s, A64_ORR, .in = {a, b});
    case FRIT_K_XOR: return A64_EMIT(s, A64_EOR, .in = {a, b});
    default: break;
    }
    frit_arm64_compare(s, a, b);
    if (in->op == FRIT_K_EQ || in->op == FRIT_K_LT)
        return frit_arm64_flags_to_mask(s, in->op == FRIT_K_EQ ? FRIT_IF_EQUAL : FRIT_IF_LESS);
    FRIT_ASSERT(in->op == FRIT_K_MIN || in->op == FRIT_K_MAX);
    return frit_arm64_choose_index(s, in->op == FRIT_K_MIN ? FRIT_IF_LESS : FRIT_IF_NOT_LESS, a, b);
}
