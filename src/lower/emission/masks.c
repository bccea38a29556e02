#include "lower/emission/masks.h"

#include <stdlib.h>

static frit_value with_constant(frit_emitter *e, frit_opcode op, frit_value a, int64_t constant) {
    return frit_emit2(e, op, a, frit_emit_bits(e, FRIT_T_INDEX, constant));
}

static frit_value clamped(frit_emitter *e, frit_value a, int64_t min, int64_t max) {
    return with_constant(e, FRIT_K_MIN, with_constant(e, FRIT_K_MAX, a, min), max);
}

/* Of max(a + offset, 0). */
static frit_value quotient_of(frit_emitter *e, frit_value a, int64_t offset, int64_t divisor) {
    a = with_constant(e, FRIT_K_MAX, with_constant(e, FRIT_K_ADD, a, offset), 0);
    return divisor == 1 ? a : frit_emit_with(e, FRIT_K_QUOTIENT, a, divisor);
}

static void apply_bound(frit_emission *em, const frit_mask_bound *bound, int64_t extent, frit_counter_range *range) {
    frit_emitter *e = em->e;
    frit_element element = frit_element_at(em, bound->limit, bound->position);
    if (bound->limit->type.dtype == FRIT_U32)
        element = frit_convert_element(e, FRIT_U32, FRIT_I64, element);
    /* Clamping to just beyond what it is compared with changes no outcome, and keeps the rest from overflowing. */
    int64_t step = llabs(bound->factor), reach = step * extent;
    frit_value limit =
        clamped(e, frit_emit1(e, FRIT_K_FIRST_LANE, element.real), bound->base->min - reach, bound->base->max + reach);
    frit_value base = frit_emit_index(e, bound->base);
    bool rises = bound->factor > 0;
    /* Now `step * counter` is compared with this. */
    frit_value distance = frit_emit2(e, FRIT_K_SUB, rises ? limit : base, rises ? base : limit);
    frit_direction direction = bound->direction;
    bool is_below = direction == FRIT_LT || direction == FRIT_LE,
         includes = direction != FRIT_LT && direction != FRIT_GT;
    if (direction == FRIT_EQ || is_below != rises)
        range->begin = frit_emit2(e, FRIT_K_MAX, quotient_of(e, distance, step - includes, step), range->begin);
    if (direction == FRIT_EQ || is_below == rises)
        range->end = frit_emit2(e, FRIT_K_MIN, quotient_of(e, distance, step - !includes, step), range->end);
}

/* Unless the condition, which is a mask, holds, the range is widened to all. */
static void keep_only_if(frit_emitter *e, frit_value condition, frit_value all, frit_counter_range *range) {
    range->begin = frit_emit2(e, FRIT_K_AND, range->begin, condition);
    range->end = frit_emit2(e, FRIT_K_MAX, range->end, frit_emit2(e, FRIT_K_AND, all, frit_emit_not(e, condition)));
}

frit_counter_range frit_emit_mask_range(frit_emission *em, const frit_domain *domain, frit_masked_loop loop) {
    frit_emitter *e = em->e;
    loop.zero = frit_emit_bits(e, FRIT_T_INDEX, 0);
    loop.is_strict = e->strict;
    frit_mask_bounds bounds = frit_find_mask_bounds(em->x, domain, loop);
    if (!bounds.count)
        return (frit_counter_range){0};
    int64_t extent = loop.loop.extent;
    frit_value all = frit_emit_bits(e, FRIT_T_INDEX, extent);
    frit_counter_range range = {loop.zero, all};
    for (int i = 0; i < bounds.count; i++)
        apply_bound(em, &bounds.at[i], extent, &range);
    bool has_begin = range.begin != loop.zero;
    range.begin = with_constant(e, FRIT_K_MIN, range.begin, extent);
    if (loop.term) {
        frit_value last = has_begin ? frit_emit2(e, FRIT_K_MAX, range.end, range.begin) : range.end;
        range.end =
            range.end == all ? all : with_constant(e, FRIT_K_MIN, with_constant(e, FRIT_K_ADD, last, 1), extent);
        range.begin = quotient_of(e, range.begin, -1, 1);
    }
    const frit_function *nest = domain->nest;
    for (int i = 0; bounds.copied && i < nest->result_count; i++)
        keep_only_if(e,
                     frit_emit2(e, FRIT_K_EQ, em->arrays[bounds.copied[i]]->address,
                                em->arrays[nest->parameter_count + i]->address),
                     all, &range);
    if (bounds.waiver) {
        frit_value is_waived =
            frit_emit1(e, FRIT_K_FIRST_LANE, frit_element_at(em, bounds.waiver, bounds.waiver_position).real);
        keep_only_if(e, with_constant(e, FRIT_K_EQ, is_waived, 0), all, &range);
    }
    return range;
}

void frit_emit_trips_in_range(frit_emitter *e, frit_counter_range range, int64_t start, int64_t span, int64_t first,
                              frit_value *trips) {
    trips[0] = with_constant(e, FRIT_K_ADD, quotient_of(e, range.begin, -start, span), first);
    trips[1] = with_constant(e, FRIT_K_ADD, quotient_of(e, range.end, span - 1 - start, span), first);
}
