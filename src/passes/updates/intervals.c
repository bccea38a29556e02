#include "passes/updates/intervals.h"

#include "ops/scalar.h"
#include "passes/counted_loops.h"
#include "passes/simplify.h"

enum { MAX_CONJUNCTION_DEPTH = 4 };

static const frit_interval everything = {INT64_MIN, INT64_MAX};

frit_interval frit_interval_of_type(frit_dtype dtype) {
    if (!frit_has_interval(dtype) || dtype == FRIT_I64)
        return everything;
    int64_t count = dtype == FRIT_BOOL ? 2 : INT64_C(1) << frit_dtypes[dtype].bits;
    return frit_dtype_is(dtype, FRIT_KIND_SIGNED) ? (frit_interval){-count / 2, count / 2 - 1}
                                                  : (frit_interval){0, count - 1};
}

static frit_interval hull(frit_interval a, frit_interval b) {
    return (frit_interval){frit_min(a.min, b.min), frit_max(a.max, b.max)};
}

static frit_interval least(frit_interval a, frit_interval b) {
    return (frit_interval){frit_min(a.min, b.min), frit_min(a.max, b.max)};
}

static frit_interval greatest(frit_interval a, frit_interval b) {
    return (frit_interval){frit_max(a.min, b.min), frit_max(a.max, b.max)};
}

/* An add, a subtract and a multiply have their extremes at the corners. */
static frit_interval at_corners(frit_op op, frit_interval a, frit_interval b) {
    frit_interval result = {INT64_MAX, INT64_MIN};
    for (int corner = 0; corner < 4; corner++) {
        int64_t x = corner & 1 ? a.max : a.min, y = corner & 2 ? b.max : b.min, value;
        if (op == FRIT_OP_ADD        ? __builtin_add_overflow(x, y, &value)
            : op == FRIT_OP_SUBTRACT ? __builtin_sub_overflow(x, y, &value)
                                     : __builtin_mul_overflow(x, y, &value))
            return everything;
        result = hull(result, (frit_interval){value, value});
    }
    return result;
}

static frit_interval compared(frit_direction direction, frit_interval a, frit_interval b) {
    bool may_be_equal = a.min <= b.max && b.min <= a.max, may_differ = a.min < b.max || a.max > b.min;
    switch (direction) {
    case FRIT_LT: return (frit_interval){a.max < b.min, a.min < b.max};
    case FRIT_LE: return (frit_interval){a.max <= b.min, a.min <= b.max};
    case FRIT_GT: return compared(FRIT_LT, b, a);
    case FRIT_GE: return compared(FRIT_LE, b, a);
    case FRIT_EQ: return (frit_interval){!may_differ, may_be_equal};
    default: return (frit_interval){!may_be_equal, may_differ};
    }
}

/* It may lie beyond the node's type. */
static frit_interval elementwise_interval(const frit_node *node, const frit_interval *known) {
    frit_interval x[3] = {0};
    for (int k = 0; k < node->operand_count; k++) {
        if (!frit_has_interval(node->operands[k]->type.dtype))
            return everything;
        x[k] = known[node->operands[k]->id];
    }
    bool is_bool = node->type.dtype == FRIT_BOOL;
    switch (node->op) {
    case FRIT_OP_CONVERT: return x[0];
    case FRIT_OP_ADD:
    case FRIT_OP_SUBTRACT:
    case FRIT_OP_MULTIPLY: return at_corners(node->op, x[0], x[1]);
    case FRIT_OP_NEGATE: return at_corners(FRIT_OP_SUBTRACT, (frit_interval){0, 0}, x[0]);
    case FRIT_OP_MINIMUM: return least(x[0], x[1]);
    case FRIT_OP_MAXIMUM: return greatest(x[0], x[1]);
    case FRIT_OP_CLAMP: return least(greatest(x[0], x[1]), x[2]);
    case FRIT_OP_COMPARE: return compared((frit_direction)node->attrs.compare->comparison_direction, x[0], x[1]);
    case FRIT_OP_SELECT: return x[0].min ? x[1] : x[0].max ? hull(x[1], x[2]) : x[2];
    case FRIT_OP_NOT: return is_bool ? (frit_interval){!x[0].max, !x[0].min} : everything;
    case FRIT_OP_OR: return is_bool ? greatest(x[0], x[1]) : everything;
    case FRIT_OP_AND:
        if (is_bool)
            return least(x[0], x[1]);
        return x[1].min >= 0 ? (frit_interval){0, x[1].max} : everything;
    case FRIT_OP_DIVIDE:
        return x[0].min >= 0 && x[1].min > 0 ? (frit_interval){x[0].min / x[1].max, x[0].max / x[1].min} : everything;
    case FRIT_OP_REMAINDER:
        if (x[1].min <= 0)
            return everything;
        return (frit_interval){x[0].min < 0 ? 1 - x[1].max : 0, frit_max(frit_min(x[0].max, x[1].max - 1), 0)};
    default: return everything;
    }
}

static frit_interval interval_of(const frit_node *node, const frit_interval *known) {
    int64_t value;
    if (frit_constant_index(node, &value))
        return (frit_interval){value, value};
    if (node->op == FRIT_OP_IOTA)
        return (frit_interval){0, frit_max(node->type.shape.at[node->attrs.iota->iota_dimension] - 1, 0)};
    if (frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE))
        return elementwise_interval(node, known);
    if (!frit_has_trait(node, FRIT_TRAIT_VIEW))
        return everything;
    frit_interval all = known[node->operands[0]->id];
    for (int k = 1; k < node->operand_count && (node->op == FRIT_OP_CONCATENATE || node->op == FRIT_OP_PAD); k++)
        all = hull(all, known[node->operands[k]->id]);
    return all;
}

const frit_interval *frit_find_intervals(frit_arena *arena, const frit_function *function,
                                         const frit_interval *parameters) {
    frit_interval *known = FRIT_ARRAY(arena, frit_interval, function->node_count);
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        known[i] = everything;
        if (!frit_has_interval(node->type.dtype))
            continue;
        frit_interval all = frit_interval_of_type(node->type.dtype);
        frit_interval own = parameters && i < function->parameter_count ? parameters[i] : interval_of(node, known);
        known[i] = frit_lies_within(own, all) ? own : all;
    }
    return known;
}

/* What each trip adds to the carry; 0 if that is not a constant. */
static int64_t step_of(const frit_function *body, int carry) {
    const frit_node *next = body->results[carry];
    int64_t step;
    if ((next->op != FRIT_OP_ADD && next->op != FRIT_OP_SUBTRACT) || next->operands[0] != body->nodes[carry] ||
        !frit_constant_index(next->operands[1], &step) || step == INT64_MIN)
        return 0;
    return next->op == FRIT_OP_ADD ? step : -step;
}

/* Narrows the interval of each scalar carry to where the test can hold. */
static void assume(const frit_node *test, const frit_interval *known, int depth, frit_interval *carries) {
    for (int k = 0; test->op == FRIT_OP_AND && depth < MAX_CONJUNCTION_DEPTH && k < 2; k++)
        assume(test->operands[k], known, depth + 1, carries);
    if (test->op != FRIT_OP_COMPARE || !frit_has_interval(test->operands[0]->type.dtype))
        return;
    frit_direction direction = (frit_direction)test->attrs.compare->comparison_direction;
    bool is_below = direction == FRIT_LT || direction == FRIT_LE,
         is_open = direction == FRIT_LT || direction == FRIT_GT;
    for (int k = 0; k < 2 && direction != FRIT_EQ && direction != FRIT_NE; k++) {
        if (test->operands[k]->op != FRIT_OP_PARAMETER)
            continue;
        frit_interval *carry = &carries[test->operands[k]->id], limit = known[test->operands[!k]->id];
        if (is_below == !k)
            carry->max = frit_min(carry->max, limit.max - (is_open && limit.max > INT64_MIN));
        else
            carry->min = frit_max(carry->min, limit.min + (is_open && limit.min < INT64_MAX));
    }
}

/* An induction variable never goes back past its start, unless it wraps. */
static frit_interval counter_interval(frit_interval start, frit_interval tested, int64_t step, int64_t trips,
                                      frit_interval all) {
    frit_interval steps = {step, step};
    frit_interval counted = at_corners(FRIT_OP_MULTIPLY, steps, (frit_interval){0, trips - 1});
    counted = at_corners(FRIT_OP_ADD, start, counted);
    if (trips && counted.min > all.min && counted.max < all.max)
        return counted;
    if (step > 0 ? tested.max > all.max - step : tested.min < all.min - step)
        return tested;
    frit_interval onward = {step > 0 ? frit_max(start.min, tested.min) : tested.min,
                            step > 0 ? tested.max : frit_min(start.max, tested.max)};
    return onward.min <= onward.max ? onward : start;
}

const frit_interval *frit_intervals_inside(frit_arena *arena, const frit_node *control, const frit_interval *outside) {
    bool is_case = control->op == FRIT_OP_CASE;
    int count = control->operand_count - is_case;
    frit_interval *inside = FRIT_ARRAY(arena, frit_interval, count);
    for (int k = 0; k < count; k++)
        inside[k] = is_case || frit_is_invariant(control, k) ? outside[control->operands[k + is_case]->id]
                                                             : frit_interval_of_type(control->operands[k]->type.dtype);
    if (is_case)
        return inside;
    const frit_function *condition = control->regions[0];
    frit_interval *tested = FRIT_COPY(arena, frit_interval, inside, count);
    assume(condition->results[0], frit_find_intervals(arena, condition, inside), 0, tested);
    int64_t trips = frit_count_trips(arena, control).trips;
    for (int k = 0; k < count; k++) {
        frit_dtype dtype = control->operands[k]->type.dtype;
        int64_t step = frit_has_interval(dtype) && dtype != FRIT_BOOL ? step_of(control->regions[1], k) : 0;
        if (step && tested[k].min <= tested[k].max)
            inside[k] = counter_interval(outside[control->operands[k]->id], tested[k], step, trips, inside[k]);
    }
    return inside;
}
