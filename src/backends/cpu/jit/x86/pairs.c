/* The two parts of a complex number are loaded or stored by neighbouring instructions. Such a *pair* of accesses moves
 * whole numbers, and shuffles them in registers:
 *
 *     [r0 i0 r1 i1] [r2 i2 r3 i3]   <->   [r0 r1 r2 r3] [i0 i1 i2 i3]
 */
#include "backends/cpu/jit/x86/build.h"

/* Immediates that pick four units, with two bits for each. */
enum { EVEN = 0x88, ODD = 0xDD, EARLY = 0x44, LATE = 0xEE, SWAP_MIDDLE = 0xD8 };

static bool continues(const frit_instruction *first, const frit_instruction *second) {
    frit_access access = first->access;
    bool is_gather = first->op == FRIT_K_GATHER;
    return second->op == first->op && second->type == first->type && second->a == first->a && second->b == first->b &&
           (!is_gather || second->c == first->c) && access.bytes >= 4 && access.count > 1 &&
           second->access.bytes == access.bytes && second->access.count == access.count &&
           second->access.stride == access.stride &&
           (uint64_t)second->immediate - (uint64_t)first->immediate == (uint64_t)access.bytes &&
           (is_gather || access.stride >= 2 * access.bytes || access.stride <= -2 * access.bytes);
}

/* Only the last two of a longer series are a pair. */
bool frit_x86_starts_pair(const frit_selector *s, frit_value value) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    if (value + 1 == s->kernel->count || !continues(in, in + 1) ||
        (value + 2 < s->kernel->count && continues(in + 1, in + 2)))
        return false;
    return in->op == FRIT_K_STORE || s->upper_halves[value] == s->upper_halves[value + 1];
}

/* Of units of four bytes, from the two registers end to end. */
static frit_register pick(frit_selector *s, const frit_register from[2], int bytes, bool zips, int half) {
    int units = bytes / 4, lanes = s->vector_bytes / bytes;
    uint32_t order[FRIT_ALIGNMENT / 4];
    for (int i = 0; i < lanes * units; i++) {
        int lane = i / units, source = zips ? lane % 2 * lanes + (half * lanes + lane) / 2 : 2 * lane + half;
        order[i] = (uint32_t)(source * units + i % units);
    }
    frit_register control = frit_constant_register(&s->machine, FRIT_BANK_VECTOR, order, (size_t)s->vector_bytes);
    return X86_EMIT(s, X86_VPERMT2D, .in = {from[0], control, from[1]});
}

static frit_register swap_middle(frit_selector *s, frit_register vector) {
    return s->vector_bytes == 16 ? vector : X86_EMIT(s, X86_VPERMQ, .in = {vector}, .immediate = SWAP_MIDDLE);
}

frit_register frit_x86_unzip(frit_selector *s, const frit_register pairs[2], int bytes, int part) {
    if (frit_x86_has_evex(s))
        return pick(s, pairs, bytes, false, part);
    int units = bytes == 4 ? (part ? ODD : EVEN) : (part ? LATE : EARLY);
    return swap_middle(s, X86_EMIT(s, X86_VSHUFPS, .in = {pairs[0], pairs[1]}, .immediate = units));
}

void frit_x86_zip(frit_selector *s, const frit_register parts[2], int bytes, frit_register pairs[2]) {
    if (frit_x86_has_evex(s)) {
        for (int half = 0; half < 2; half++)
            pairs[half] = pick(s, parts, bytes, true, half);
        return;
    }
    frit_register first = swap_middle(s, parts[0]), second = swap_middle(s, parts[1]);
    for (int half = 0; half < 2; half++) {
        pairs[half] = X86_EMIT(s, X86_VSHUFPS, .in = {first, second}, .immediate = half ? LATE : EARLY);
        if (bytes == 4)
            pairs[half] = X86_EMIT(s, X86_VPSHUFD, .in = {pairs[half]}, .immediate = SWAP_MIDDLE);
    }
}
