/* Vector instructions that work lane by lane, for one register of their value. */
#include "backends/cpu/jit/x86/build.h"

/* The immediates of comparisons. The first three serve integers too. */
enum { EQUAL = 0, LESS = 1, LESS_OR_EQUAL = 2, UNEQUAL = 4 };
/* The immediate that keeps a rounding from raising the inexact flag, and VPTERNLOG's truth table for a select. */
enum { QUIETLY = 8, FIRST_CHOOSES = 0xCA };

typedef struct operation {
    frit_selector *s;
    const frit_instruction *in;
    frit_value_type type; /* Of the first operand. */
    bool wide;
    frit_register a, b, c;
    frit_register a_mask, b_mask;
    int part;
} operation;

/* Takes the form for 32-bit elements. */
static frit_register binary(const operation *o, frit_x86_form form, frit_register a, frit_register b) {
    return X86_EMIT(o->s, form + o->wide, .in = {a, b});
}

static frit_register with_immediate(const operation *o, frit_x86_form form, frit_register a, int64_t immediate) {
    return X86_EMIT(o->s, form + o->wide, .in = {a}, .immediate = (int32_t)immediate);
}

static frit_register zero(const operation *o) {
    return frit_repeating_register(&o->s->machine, 0);
}

/* AVX2 lacks several instructions for 64-bit integers. */
static bool lacks_wide_forms(const operation *o) {
    return o->type == FRIT_T_I64 && !frit_x86_has_evex(o->s);
}

void frit_x86_set_mask(frit_selector *s, frit_value value, int part, frit_register mask) {
    s->values[value].mask[part] = mask;
    s->values[value].part[part] =
        X86_EMIT(s, X86_VPMOVM2D + frit_is_wide(frit_kernel_instruction(s, value)->type), .in = {mask});
}

static int predicate(frit_opcode op) {
    return op == FRIT_K_EQ ? EQUAL : op == FRIT_K_LT ? LESS : op == FRIT_K_LE ? LESS_OR_EQUAL : UNEQUAL;
}

/* The second source may be in memory, so a constant goes there. */
static frit_register compare(const operation *o, frit_x86_form form) {
    enum { FLOAT_GREATER = 14, FLOAT_GREATER_OR_EQUAL = 13, INTEGER_GREATER = 6 };
    int chosen = predicate(o->in->op);
    int64_t bits;
    if (!frit_is_constant(o->s, o->in->a, &bits) || (chosen != LESS && chosen != LESS_OR_EQUAL))
        return X86_EMIT(o->s, form + o->wide, .in = {o->a, o->b}, .immediate = chosen);
    chosen = o->type & FRIT_T_INTS ? INTEGER_GREATER : chosen == LESS ? FLOAT_GREATER : FLOAT_GREATER_OR_EQUAL;
    return X86_EMIT(o->s, form + o->wide, .in = {o->b, o->a}, .immediate = chosen);
}

static frit_register compare_to_vector(const operation *o) {
    if (o->type & FRIT_T_FLOATS)
        return compare(o, X86_VCMPPS);
    return o->in->op == FRIT_K_EQ ? binary(o, X86_VPCMPEQD, o->a, o->b) : binary(o, X86_VPCMPGTD, o->b, o->a);
}

/* Returns the result in a mask register, or 0 if no instruction gives it there. */
static frit_register compute_mask(const operation *o) {
    bool both = o->a_mask && o->b_mask;
    int64_t bits;
    switch (o->in->op) {
    case FRIT_K_EQ:
    case FRIT_K_LT:
    case FRIT_K_LE:
    case FRIT_K_NE: return compare(o, o->type & FRIT_T_FLOATS ? X86_VCMPPS_MASK : X86_VPCMPD);
    case FRIT_K_AND: return both ? X86_EMIT(o->s, X86_KANDW, .in = {o->a_mask, o->b_mask}) : 0;
    case FRIT_K_OR: return both ? X86_EMIT(o->s, X86_KORW, .in = {o->a_mask, o->b_mask}) : 0;
    case FRIT_K_AND_NOT: return both ? X86_EMIT(o->s, X86_KANDNW, .in = {o->b_mask, o->a_mask}) : 0;
    case FRIT_K_XOR:
        if (o->a_mask && frit_is_constant(o->s, o->in->b, &bits) && bits == -1)
            return X86_EMIT(o->s, X86_KNOTW, .in = {o->a_mask});
        return both ? X86_EMIT(o->s, X86_KXORW, .in = {o->a_mask, o->b_mask}) : 0;
    default: return 0;
    }
}

static frit_register blend(const operation *o, frit_register mask, frit_register if_set, frit_register if_clear) {
    if (o->s->machine.registers.at[mask].bank == FRIT_BANK_MASK)
        return X86_EMIT(o->s, X86_VBLENDMPS + o->wide, .in = {if_clear, if_set, [FRIT_IN_MASK] = mask});
    if (frit_x86_has_evex(o->s))
        return X86_EMIT(o->s, X86_VPTERNLOGD, .in = {mask, if_set, if_clear}, .immediate = FIRST_CHOOSES);
    return X86_EMIT(o->s, X86_VBLENDVPS, .in = {if_clear, if_set, mask});
}

/* AVX2's blend reads only the sign of each lane, so that need not be spread. */
static frit_register select_lanes(const operation *o) {
    const frit_instruction *mask = frit_kernel_instruction(o->s, o->in->a);
    int64_t count;
    if (!frit_x86_has_evex(o->s) && !o->wide && mask->op == FRIT_K_SHR_S && frit_is_constant(o->s, mask->b, &count) &&
        count == 31)
        return blend(o, frit_register_of(o->s, mask->a), o->b, o->c);
    return blend(o, o->a_mask ? o->a_mask : o->a, o->b, o->c);
}

static frit_register bitwise_and(const operation *o) {
    if (!o->a_mask && !o->b_mask)
        return binary(o, X86_VANDPS, o->a, o->b);
    frit_register kept = o->a_mask ? o->b : o->a;
    return X86_EMIT(o->s, X86_VMOVUPS + o->wide, .in = {kept, [FRIT_IN_MASK] = o->a_mask ? o->a_mask : o->b_mask});
}

static frit_register rotate(const operation *o, frit_register x, int count) {
    if (frit_x86_has_evex(o->s))
        return with_immediate(o, X86_VPROLD, x, count);
    if (count % 8)
        return 0;
    int size = o->wide ? 8 : 4;
    uint8_t order[FRIT_ALIGNMENT];
    for (int i = 0; i < FRIT_ALIGNMENT; i++)
        order[i] = (uint8_t)(i % 16 / size * size + (i + size - count / 8) % size);
    frit_register control = frit_constant_register(&o->s->machine, FRIT_BANK_VECTOR, order, sizeof order);
    return X86_EMIT(o->s, X86_VPSHUFB, .in = {x, control});
}

static frit_register bitwise_or(const operation *o) {
    if (o->a_mask || o->b_mask)
        return blend(o, o->a_mask ? o->a_mask : o->b_mask, frit_splat_register(o->s, o->type, -1),
                     o->a_mask ? o->b : o->a);
    int count;
    frit_value source = frit_rotated_value(o->s, o->in, &count);
    frit_register rotated = source ? rotate(o, o->s->values[source].part[o->part], count) : 0;
    return rotated ? rotated : binary(o, X86_VORPS, o->a, o->b);
}

static frit_register shift(const operation *o, frit_x86_form by_immediate, frit_x86_form by_vector, frit_register a) {
    int64_t count;
    if (frit_is_constant(o->s, o->in->b, &count))
        return with_immediate(o, by_immediate, a, (uint64_t)count < 64 ? count : 64);
    return binary(o, by_vector, a, o->b);
}

static frit_register shift_signed(const operation *o) {
    frit_register widened = frit_x86_widen_signed(o->s, o->in);
    if (widened)
        return widened;
    if (!lacks_wide_forms(o))
        return shift(o, X86_VPSRAD, X86_VPSRAVD, o->a);
    frit_register sign = binary(o, X86_VPCMPGTD, zero(o), o->a);
    int64_t count;
    if (frit_is_constant(o->s, o->in->b, &count) && (uint64_t)count >= 63)
        return sign;
    return binary(o, X86_VXORPS, shift(o, X86_VPSRLD, X86_VPSRLVD, binary(o, X86_VXORPS, o->a, sign)), sign);
}

static frit_register multiply_halves(const operation *o, frit_register a, frit_register b) {
    return X86_EMIT(o->s, X86_VPMULUDQ, .in = {a, b});
}

static frit_register multiply_integers(const operation *o) {
    if (!lacks_wide_forms(o))
        return binary(o, X86_VPMULLD, o->a, o->b);
    frit_register cross = multiply_halves(o, with_immediate(o, X86_VPSRLD, o->a, 32), o->b);
    int64_t bits;
    bool constant = frit_is_constant(o->s, o->in->b, &bits);
    if (!constant || bits >> 32) {
        frit_register high =
            constant ? frit_splat_register(o->s, o->type, bits >> 32) : with_immediate(o, X86_VPSRLD, o->b, 32);
        cross = binary(o, X86_VPADDD, cross, multiply_halves(o, o->a, high));
    }
    cross = with_immediate(o, X86_VPSLLD, cross, 32);
    return binary(o, X86_VPADDD, cross, multiply_halves(o, o->a, o->b));
}

static frit_register integer_extreme(const operation *o) {
    bool is_max = o->in->op == FRIT_K_MAX;
    if (!lacks_wide_forms(o))
        return binary(o, is_max ? X86_VPMAXSD : X86_VPMINSD, o->a, o->b);
    return blend(o, binary(o, X86_VPCMPGTD, o->a, o->b), is_max ? o->a : o->b, is_max ? o->b : o->a);
}

static frit_register fused(const operation *o, frit_x86_form form) {
    return X86_EMIT(o->s, form + o->wide, .in = {o->a, o->b, o->c});
}

static frit_register compute_vector(const operation *o) {
    bool is_float = o->type & FRIT_T_FLOATS;
    switch (o->in->op) {
    case FRIT_K_ADD: return binary(o, is_float ? X86_VADDPS : X86_VPADDD, o->a, o->b);
    case FRIT_K_SUB: return binary(o, is_float ? X86_VSUBPS : X86_VPSUBD, o->a, o->b);
    case FRIT_K_MUL: return is_float ? binary(o, X86_VMULPS, o->a, o->b) : multiply_integers(o);
    case FRIT_K_MIN: return is_float ? binary(o, X86_VMINPS, o->a, o->b) : integer_extreme(o);
    case FRIT_K_MAX: return is_float ? binary(o, X86_VMAXPS, o->a, o->b) : integer_extreme(o);
    case FRIT_K_DIV: return binary(o, X86_VDIVPS, o->a, o->b);
    case FRIT_K_SQRT: return with_immediate(o, X86_VSQRTPS, o->a, 0);
    case FRIT_K_FMA: return fused(o, X86_VFMADD132PS);
    case FRIT_K_FMS: return fused(o, X86_VFMSUB132PS);
    case FRIT_K_FNMA: return fused(o, X86_VFNMADD132PS);
    case FRIT_K_ROUND: return with_immediate(o, X86_VROUNDPS, o->a, QUIETLY | o->in->immediate);
    case FRIT_K_MUL_HALVES: return multiply_halves(o, o->a, o->b);
    case FRIT_K_AND: return bitwise_and(o);
    case FRIT_K_OR: return bitwise_or(o);
    case FRIT_K_XOR: return binary(o, X86_VXORPS, o->a, o->b);
    case FRIT_K_AND_NOT: return o->b_mask ? blend(o, o->b_mask, zero(o), o->a) : binary(o, X86_VANDNPS, o->b, o->a);
    case FRIT_K_SHL: return shift(o, X86_VPSLLD, X86_VPSLLVD, o->a);
    case FRIT_K_SHR_U: return shift(o, X86_VPSRLD, X86_VPSRLVD, o->a);
    case FRIT_K_SHR_S: return shift_signed(o);
    case FRIT_K_SELECT: return select_lanes(o);
    case FRIT_K_PERMUTE: return frit_x86_permute(o->s, o->a, o->b);
    default: return compare_to_vector(o);
    }
}

void frit_x86_select_arithmetic(frit_selector *s, frit_value value, int part) {
    const frit_instruction *in = frit_kernel_instruction(s, value);
    const frit_selected *a = &s->values[in->a];
    const frit_selected *b = &s->values[in->b];
    operation o = {.s = s,
                   .in = in,
                   .type = frit_kernel_instruction(s, in->a)->type,
                   .wide = frit_is_wide(in->type),
                   .a = a->part[part],
                   .b = b->part[part],
                   .c = s->values[in->c].part[part],
                   .a_mask = a->mask[part],
                   .b_mask = b->mask[part],
                   .part = part};
    frit_register mask = frit_x86_has_evex(s) ? compute_mask(&o) : 0;
    if (mask)
        frit_x86_set_mask(s, value, part, mask);
    else
        s->values[value].part[part] = compute_vector(&o);
}
