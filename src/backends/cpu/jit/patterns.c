#include "backends/cpu/jit/patterns.h"

bool frit_is_constant(const frit_selector *s, frit_value value, int64_t *bits) {
    *bits = frit_kernel_instruction(s, value)->immediate;
    return frit_kernel_instruction(s, value)->op == FRIT_K_CONSTANT;
}

bool frit_is_small_constant(const frit_selector *s, frit_register r, int32_t *small) {
    int64_t value;
    if (!frit_is_constant_register(&s->machine, r, &value) || !frit_fits_int32(value))
        return false;
    *small = (int32_t)value;
    return true;
}

int frit_scale_of(const frit_selector *s, frit_value value) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    int32_t factor;
    if (in->op != FRIT_K_MUL || !frit_is_small_constant(s, frit_register_of(s, in->b), &factor))
        return 1;
    return factor == 2 || factor == 4 || factor == 8 ? factor : 1;
}

/* Moves what is constant in a term to the displacement, and returns the rest, if there is any. */
static frit_value strip_constant(const frit_selector *s, frit_value term, uint64_t *displacement) {
    const frit_instruction *in = frit_kernel_instruction(s, term);
    bool is_sum = in->op == FRIT_K_ADD;
    int32_t small;
    if (!term || !frit_is_small_constant(s, frit_register_of(s, is_sum ? in->b : term), &small))
        return term;
    *displacement += (uint64_t)(int64_t)small;
    return is_sum ? in->a : 0;
}

frit_address frit_match_sum(const frit_selector *s, frit_value a, frit_value b, uint64_t displacement) {
    if (b && frit_scale_of(s, a) > frit_scale_of(s, b))
        return frit_match_sum(s, b, a, displacement);
    int scale = frit_scale_of(s, b);
    frit_register index = frit_register_of(s, scale > 1 ? frit_kernel_instruction(s, b)->a : b);
    return (frit_address){frit_register_of(s, a), index, scale, displacement};
}

frit_address frit_match_address(const frit_selector *s, const frit_instruction *access) {
    uint64_t displacement = (uint64_t)access->immediate;
    frit_value a = access->a;
    if (frit_kernel_instruction(s, a)->op == FRIT_K_ADD)
        a = strip_constant(s, a, &displacement);
    frit_value b = strip_constant(s, access->b, &displacement);
    /* A sum from outside the loop is kept, since it takes one register where its terms would take two. */
    if (!b && a > s->loop && frit_kernel_instruction(s, a)->op == FRIT_K_ADD) {
        b = strip_constant(s, frit_kernel_instruction(s, a)->b, &displacement);
        a = frit_kernel_instruction(s, a)->a;
    }
    return frit_match_sum(s, a, b, displacement);
}

frit_value frit_rotated_value(const frit_selector *s, const frit_instruction *in, int *count) {
    const frit_instruction *a = frit_kernel_instruction(s, in->a);
    const frit_instruction *b = frit_kernel_instruction(s, in->b);
    const frit_instruction *left = a->op == FRIT_K_SHL ? a : b;
    const frit_instruction *right = a->op == FRIT_K_SHL ? b : a;
    int width = frit_is_wide(in->type) ? 64 : 32;
    int64_t up, down;
    if (left->op != FRIT_K_SHL || right->op != FRIT_K_SHR_U || left->a != right->a ||
        !frit_is_constant(s, left->b, &up) || !frit_is_constant(s, right->b, &down) || up <= 0 || up >= width ||
        down != width - up)
        return 0;
    *count = (int)up;
    return left->a;
}

/* With 2^(n-1) < divisor <= 2^n, the reciprocal rounded up to 62 + n bits is exact for dividends below 2^62. */
frit_reciprocal frit_reciprocal_of(int64_t divisor) {
    uint64_t d = (uint64_t)divisor;
    if ((d & (d - 1)) == 0)
        return (frit_reciprocal){0, __builtin_ctzll(d)};
    int bits = 64 - __builtin_clzll(d);
    return (frit_reciprocal){(int64_t)(uint64_t)(((__uint128_t)1 << (62 + bits)) / d + 1), bits - 2};
}

frit_register frit_index_behind(const frit_selector *s, frit_value vector) {
    const frit_instruction *in = frit_kernel_instruction(s, vector);
    bool repeats = in->op == FRIT_K_CONVERT && frit_kernel_instruction(s, in->a)->type == FRIT_T_INDEX;
    return repeats ? frit_register_of(s, in->a) : 0;
}
