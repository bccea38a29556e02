#include "lower/ranges.h"

static const frit_value_range everything = {INT32_MIN, INT32_MAX};

static frit_value_range unless_it_wraps(int64_t min, int64_t max) {
    return min < INT32_MIN || max > INT32_MAX ? everything : (frit_value_range){(int32_t)min, (int32_t)max};
}

static bool is_shift_count(frit_value_range count) {
    return count.min == count.max && count.min >= 0 && count.min < 32;
}

static frit_value_range shifted_range(frit_opcode op, frit_value_range a, int count) {
    if (op == FRIT_K_SHL)
        return unless_it_wraps(a.min * (INT64_C(1) << count), a.max * (INT64_C(1) << count));
    if (op == FRIT_K_SHR_U && a.min < 0)
        return unless_it_wraps(0, UINT32_MAX >> count);
    return (frit_value_range){a.min >> count, a.max >> count};
}

static frit_value_range masked_range(frit_value_range a, frit_value_range b) {
    if (a.min < 0 && b.min < 0)
        return everything;
    return unless_it_wraps(0, frit_min(a.min < 0 ? INT32_MAX : a.max, b.min < 0 ? INT32_MAX : b.max));
}

/* The least number of all ones that is no smaller. */
static int32_t ones_up_to(int32_t value) {
    return value ? (int32_t)(UINT32_MAX >> __builtin_clz((uint32_t)value)) : 0;
}

static frit_value_range combined_range(frit_opcode op, frit_value_range a, frit_value_range b) {
    switch (op) {
    case FRIT_K_ADD: return unless_it_wraps((int64_t)a.min + b.min, (int64_t)a.max + b.max);
    case FRIT_K_SUB: return unless_it_wraps((int64_t)a.min - b.max, (int64_t)a.max - b.min);
    case FRIT_K_MIN: return unless_it_wraps(frit_min(a.min, b.min), frit_min(a.max, b.max));
    case FRIT_K_MAX: return unless_it_wraps(frit_max(a.min, b.min), frit_max(a.max, b.max));
    case FRIT_K_AND: return masked_range(a, b);
    case FRIT_K_OR:
    case FRIT_K_XOR: return a.min < 0 || b.min < 0 ? everything : (frit_value_range){0, ones_up_to(a.max | b.max)};
    case FRIT_K_SHL:
    case FRIT_K_SHR_U:
    case FRIT_K_SHR_S: return is_shift_count(b) ? shifted_range(op, a, b.min) : everything;
    default: return everything;
    }
}

frit_value_range frit_find_range(const frit_emitter *e, const frit_instruction *in) {
    if (in->type != FRIT_T_I32)
        return everything;
    switch (in->op) {
    case FRIT_K_CONSTANT: return unless_it_wraps(in->immediate, in->immediate);
    case FRIT_K_LANE: return (frit_value_range){0, e->lanes - 1};
    case FRIT_K_LOAD:
    case FRIT_K_GATHER:
        return in->access.bytes < 4 ? (frit_value_range){0, (1 << 8 * in->access.bytes) - 1} : everything;
    default: return combined_range(in->op, frit_range_of(e, in->a), frit_range_of(e, in->b));
    }
}

/* If the instruction shifts back what a constant shift moved left, returns what was shifted; otherwise 0. */
static frit_value shifted_back(const frit_emitter *e, const frit_instruction *in) {
    const frit_instruction *left = frit_instruction_of(e, in->a);
    bool is_right_shift = in->op == FRIT_K_SHR_U || in->op == FRIT_K_SHR_S;
    return is_right_shift && left->op == FRIT_K_SHL && left->b == in->b && is_shift_count(frit_range_of(e, in->b))
               ? left->a
               : 0;
}

frit_value frit_unmasked(const frit_emitter *e, frit_value value, uint32_t bits) {
    const frit_instruction *in = frit_instruction_of(e, value);
    frit_value_range b = frit_range_of(e, in->b);
    if (in->op == FRIT_K_AND && b.min == b.max && !(bits & ~(uint32_t)b.min))
        return in->a;
    frit_value source = shifted_back(e, in);
    return source && bits <= UINT32_MAX >> b.min ? source : value;
}

static frit_value with_constant(frit_emitter *e, frit_opcode op, frit_value a, int64_t constant) {
    return frit_emit2(e, op, a, frit_emit_bits(e, FRIT_T_I32, constant));
}

/* The count, if the instruction is this shift by a constant; otherwise -1. */
static int count_of(const frit_emitter *e, const frit_instruction *in, frit_opcode shift) {
    return in->op == shift && is_shift_count(frit_range_of(e, in->b)) ? frit_range_of(e, in->b).min : -1;
}

/* These two merge the shifts that take a field out of a byte with those that take the byte out of a word. A shift left
 * that loses nothing is undone. */
static frit_value fold_unsigned_shift(frit_emitter *e, const frit_instruction *a, int count) {
    int left = count_of(e, a, FRIT_K_SHL), right = count_of(e, a, FRIT_K_SHR_U);
    frit_value_range source = frit_range_of(e, a->a), mask = frit_range_of(e, a->b);
    if (left >= count && source.min >= 0 && (uint32_t)source.max <= UINT32_MAX >> left)
        return with_constant(e, FRIT_K_SHL, a->a, left - count);
    if (right >= 0)
        return with_constant(e, FRIT_K_SHR_U, a->a, right + count);
    if (a->op == FRIT_K_AND && mask.min == mask.max && count_of(e, frit_instruction_of(e, a->a), FRIT_K_SHR_U) >= 0)
        return with_constant(e, FRIT_K_AND, with_constant(e, FRIT_K_SHR_U, a->a, count), (uint32_t)mask.min >> count);
    return 0;
}

static frit_value fold_signed_shift(frit_emitter *e, const frit_instruction *a, int count) {
    if (count_of(e, a, FRIT_K_SHL) != count)
        return 0;
    frit_value_range range = frit_range_of(e, a->a);
    if (range.min >= INT32_MIN >> count && range.max <= INT32_MAX >> count)
        return a->a;
    const frit_instruction *source = frit_instruction_of(e, a->a);
    int right = count_of(e, source, FRIT_K_SHR_U);
    if (right < 0 || right > count)
        return 0;
    return with_constant(e, FRIT_K_SHR_S, with_constant(e, FRIT_K_SHL, source->a, count - right), count);
}

/* The instruction without what only changes other bits of its first operand than these; or 0. */
static frit_value reading_only(frit_emitter *e, const frit_instruction *in, uint32_t bits) {
    frit_value unmasked = frit_unmasked(e, in->a, bits);
    return unmasked == in->a ? 0 : frit_emit2(e, in->op, unmasked, in->b);
}

frit_value frit_fold_by_ranges(frit_emitter *e, const frit_instruction *in) {
    frit_value_range a = frit_range_of(e, in->a), b = frit_range_of(e, in->b);
    const frit_instruction *operand = frit_instruction_of(e, in->a);
    switch (in->op) {
    case FRIT_K_MIN: return a.max <= b.min ? in->a : b.max <= a.min ? in->b : 0;
    case FRIT_K_MAX: return a.min >= b.max ? in->a : b.min >= a.max ? in->b : 0;
    case FRIT_K_LT: return a.max < b.min || a.min >= b.max ? frit_emit_bits(e, in->type, -(a.max < b.min)) : 0;
    case FRIT_K_AND:
        if (b.min != b.max)
            return 0;
        return a.min >= 0 && !(ones_up_to(a.max) & ~b.min) ? in->a : reading_only(e, in, (uint32_t)b.min);
    case FRIT_K_SHL:
        if (!is_shift_count(b))
            return 0;
        if (count_of(e, operand, FRIT_K_SHR_U) == b.min)
            return with_constant(e, FRIT_K_AND, operand->a, UINT32_MAX << b.min);
        return reading_only(e, in, UINT32_MAX >> b.min);
    case FRIT_K_SHR_U: return is_shift_count(b) ? fold_unsigned_shift(e, operand, b.min) : 0;
    case FRIT_K_SHR_S: return is_shift_count(b) ? fold_signed_shift(e, operand, b.min) : 0;
    default: return 0;
    }
}
