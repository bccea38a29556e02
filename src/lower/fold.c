#include "lower/fold.h"

#include "lower/math/notation.inc"
#include "lower/ranges.h"

/* How many instructions back a select looks for another whose outcome it decides. */
enum { ASSUMED_DEPTH = 3 };

static bool has_bits(const frit_emitter *e, frit_value value, int64_t bits) {
    return is_constant(e, value) && frit_instruction_of(e, value)->immediate == bits;
}

static frit_value fold_integer_constants(frit_emitter *e, const frit_instruction *in, int64_t a, int64_t b) {
    switch (in->op) {
    case FRIT_K_ADD: return frit_emit_bits(e, in->type, (int64_t)((uint64_t)a + (uint64_t)b));
    case FRIT_K_SUB: return frit_emit_bits(e, in->type, (int64_t)((uint64_t)a - (uint64_t)b));
    case FRIT_K_MUL: return frit_emit_bits(e, in->type, (int64_t)((uint64_t)a * (uint64_t)b));
    case FRIT_K_MIN: return frit_emit_bits(e, in->type, frit_min(a, b));
    case FRIT_K_MAX: return frit_emit_bits(e, in->type, frit_max(a, b));
    case FRIT_K_AND: return frit_emit_bits(e, in->type, a & b);
    case FRIT_K_OR: return frit_emit_bits(e, in->type, a | b);
    case FRIT_K_XOR: return frit_emit_bits(e, in->type, a ^ b);
    case FRIT_K_AND_NOT: return frit_emit_bits(e, in->type, a & ~b);
    case FRIT_K_EQ: return frit_emit_bits(e, in->type, -(int64_t)(a == b));
    case FRIT_K_LT: return frit_emit_bits(e, in->type, -(int64_t)(a < b));
    default: return 0;
    }
}

static frit_value fold_integer_identity(const frit_instruction *in, int64_t b) {
    switch (in->op) {
    case FRIT_K_ADD:
    case FRIT_K_SUB:
    case FRIT_K_XOR:
    case FRIT_K_AND_NOT:
    case FRIT_K_SHL:
    case FRIT_K_SHR_U:
    case FRIT_K_SHR_S: return b == 0 ? in->a : 0;
    case FRIT_K_MUL: return b == 1 ? in->a : b == 0 ? in->b : 0;
    case FRIT_K_AND: return b == -1 ? in->a : b == 0 ? in->b : 0;
    case FRIT_K_OR: return b == 0 ? in->a : b == -1 ? in->b : 0;
    default: return 0;
    }
}

static frit_value fold_integers(frit_emitter *e, const frit_instruction *in) {
    const frit_instruction *a = frit_instruction_of(e, in->a);
    int64_t b = frit_instruction_of(e, in->b)->immediate;
    if (a->op == FRIT_K_CONSTANT) {
        frit_value folded = fold_integer_constants(e, in, a->immediate, b);
        if (folded)
            return folded;
    }
    if (in->op == FRIT_K_XOR && a->op == FRIT_K_XOR && a->b == in->b)
        return a->a;
    if (in->op == FRIT_K_AND && a->op == FRIT_K_AND && is_constant(e, a->b))
        return frit_emit2(e, FRIT_K_AND, a->a,
                          frit_emit_bits(e, in->type, b & frit_instruction_of(e, a->b)->immediate));
    if (in->op == FRIT_K_MUL && in->type != FRIT_T_INDEX && b > 1 && (b & (b - 1)) == 0)
        return frit_emit2(e, FRIT_K_SHL, in->a, frit_emit_bits(e, in->type, __builtin_ctzll((uint64_t)b)));
    return fold_integer_identity(in, b);
}

/* Whether the mask is clear wherever the float `x` is below the limit. */
static bool is_ruled_out(const frit_emitter *e, frit_value mask, frit_value x, double limit) {
    const frit_instruction *test = frit_instruction_of(e, mask), *tested = frit_instruction_of(e, test->b);
    return test->op == FRIT_K_LT && (test->b == x || (tested->op == FRIT_K_MIN && tested->b == x)) &&
           constant_number(e, test->a) >= limit;
}

/* The same value wherever `x` is below the limit. So a function that is wanted only near 0 drops its other branch. */
static frit_value assuming_below(frit_emitter *e, frit_value value, frit_value x, double limit, int depth) {
    frit_instruction in = *frit_instruction_of(e, value);
    if (in.op == FRIT_K_SELECT && is_ruled_out(e, in.a, x, limit))
        return in.c;
    if (depth == 0 || (in.op != FRIT_K_ADD && in.op != FRIT_K_SUB && in.op != FRIT_K_MUL && in.op != FRIT_K_OR))
        return value;
    frit_value a = assuming_below(e, in.a, x, limit, depth - 1), b = assuming_below(e, in.b, x, limit, depth - 1);
    return a == in.a && b == in.b ? value : frit_emit2(e, in.op, a, b);
}

static frit_value fold_select(frit_emitter *e, const frit_instruction *in) {
    const frit_instruction *mask = frit_instruction_of(e, in->a);
    if (in->b == in->c)
        return in->b;
    if (mask->op == FRIT_K_CONSTANT)
        return mask->immediate ? in->b : in->c;
    if (mask->op == FRIT_K_XOR && has_bits(e, mask->b, -1))
        return frit_emit3(e, FRIT_K_SELECT, mask->a, in->c, in->b);
    if (has_bits(e, in->c, 0))
        return frit_emit2(e, FRIT_K_AND, in->b, frit_emit_bitcast(e, in->a, in->type));
    if (has_bits(e, in->b, 0))
        return frit_emit2(e, FRIT_K_AND_NOT, in->c, frit_emit_bitcast(e, in->a, in->type));
    if (mask->op != FRIT_K_LT || !(frit_type_of(e, mask->a) & FRIT_T_FLOATS) || !is_constant(e, mask->b))
        return 0;
    frit_value simpler = assuming_below(e, in->b, mask->a, constant_number(e, mask->b), ASSUMED_DEPTH);
    return simpler == in->b ? 0 : frit_emit3(e, FRIT_K_SELECT, in->a, simpler, in->c);
}

static frit_value fold_convert(frit_emitter *e, const frit_instruction *in) {
    const frit_instruction *a = frit_instruction_of(e, in->a);
    if (a->type == in->type)
        return in->a;
    if ((a->type | in->type) & FRIT_T_FLOATS)
        return 0;
    if (a->op == FRIT_K_CONSTANT)
        return frit_emit_bits(e, in->type, a->immediate);
    bool undoes_widening = a->op == FRIT_K_CONVERT && in->type == FRIT_T_I32 && frit_type_of(e, a->a) == FRIT_T_I32;
    return undoes_widening ? a->a : 0;
}

static frit_value fold_permute(frit_emitter *e, const frit_instruction *in) {
    const frit_instruction *numbers = frit_instruction_of(e, in->b);
    if (!is_varying(e, in->a) || numbers->op == FRIT_K_LANE)
        return in->a;
    frit_value unmasked = frit_unmasked(e, in->b, (uint32_t)e->lanes - 1);
    return unmasked == in->b ? 0 : frit_emit2(e, FRIT_K_PERMUTE, in->a, unmasked);
}

frit_value frit_fold_instruction(frit_emitter *e, const frit_instruction *in) {
    const frit_instruction *a = frit_instruction_of(e, in->a);
    switch (in->op) {
    case FRIT_K_SELECT: return fold_select(e, in);
    case FRIT_K_CONVERT: return fold_convert(e, in);
    case FRIT_K_SWAP_LANES: return a->varying ? 0 : in->a;
    case FRIT_K_PERMUTE: return fold_permute(e, in);
    case FRIT_K_FIRST_LANE:
    case FRIT_K_ANY: return a->op == FRIT_K_CONSTANT ? frit_emit_bits(e, FRIT_T_INDEX, a->immediate) : 0;
    case FRIT_K_CHOOSE: return a->op != FRIT_K_CONSTANT ? 0 : a->immediate ? in->b : in->c;
    case FRIT_K_QUOTIENT:
        if (a->op == FRIT_K_CONSTANT)
            return frit_emit_bits(e, FRIT_T_INDEX, a->immediate / in->immediate);
        return in->immediate == 1 ? in->a : 0;
    case FRIT_K_BITCAST:
        if (a->type == in->type)
            return in->a;
        if (a->op == FRIT_K_CONSTANT)
            return frit_emit_bits(e, in->type, a->immediate);
        return a->op == FRIT_K_BITCAST ? a->a : 0;
    default: break;
    }
    bool is_arithmetic = !(frit_opcodes[in->op].traits & ~(unsigned)FRIT_K_TRAIT_COMMUTES);
    if (!is_arithmetic || a->type & FRIT_T_FLOATS)
        return 0;
    frit_value folded = is_constant(e, in->b) ? fold_integers(e, in) : 0;
    return folded || a->type != FRIT_T_I32 ? folded : frit_fold_by_ranges(e, in);
}
