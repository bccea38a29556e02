/* Turns a mask into bounds on the keys, as far as it can, so that it need not be stored.
 *
 *     and(iota(key) <= positions[row], valid[key])   ->   end = positions + 1, mask = valid
 */
#include "ir/eval/eval.h"
#include "ir/identity.h"
#include "ops/scalar.h"
#include "passes/attention/match.h"

#include <math.h>

enum { MOST_DEPTH = 10, MOST_OPERANDS = 3 };

static frit_labelled operand_of(frit_attention_builder *a, frit_labelled value, int operand) {
    return frit_operand_origin(&a->m->sizes, value, operand);
}

static bool may_look_into(frit_attention_builder *a, frit_labelled value, int depth) {
    return frit_has_trait(value.node, FRIT_TRAIT_ELEMENTWISE) && depth < MOST_DEPTH && a->budget-- > 0;
}

/* The axes that an iota counts along. Returns false if they end within an axis. */
static bool find_counted_axes(frit_attention_builder *a, frit_labelled iota, frit_axis_order *axes) {
    frit_grouped_axes grouped;
    *axes = (frit_axis_order){0};
    if (iota.node->op != FRIT_OP_IOTA || !frit_group_axes(&a->m->sizes, iota.axes, iota.node->type.shape, &grouped))
        return false;
    frit_append_group(axes, &grouped, iota.node->attrs.iota->iota_dimension);
    return true;
}

/* The operands are new values. */
static frit_labelled build_elementwise(frit_attention_builder *a, frit_node sketch, const frit_labelled *operands) {
    unsigned set = 0;
    const frit_node *arranged[MOST_OPERANDS];
    for (int k = 0; k < sketch.operand_count; k++)
        set |= frit_axis_set(operands[k].axes);
    frit_axis_order axes = frit_axes_among(a->m->order, set);
    for (int k = 0; k < sketch.operand_count; k++)
        arranged[k] = frit_arrange(a->b, &a->m->sizes, operands[k], axes);
    return (frit_labelled){frit_build_like(a->b, &sketch, arranged), axes};
}

frit_labelled frit_build_combined(frit_attention_builder *a, frit_op op, frit_labelled x, frit_labelled y) {
    return build_elementwise(a, (frit_node){op, .operand_count = 2}, (frit_labelled[]){x, y});
}

static frit_labelled build_compact(frit_attention_builder *a, frit_labelled value, int depth) {
    const frit_node *node = value.node;
    frit_axis_order counted;
    if (find_counted_axes(a, value, &counted)) {
        frit_type type = {node->type.dtype, FRIT_INTS(node->type.shape.at[node->attrs.iota->iota_dimension])};
        return (frit_labelled){frit_build_iota(a->b, type, 0), counted};
    }
    if (!value.axes.count || !may_look_into(a, value, depth))
        return frit_rebuilt(a, value);
    frit_labelled operands[MOST_OPERANDS];
    for (int k = 0; k < node->operand_count; k++) {
        operands[k] = build_compact(a, operand_of(a, value, k), depth + 1);
        operands[k].node = frit_build_convert(a->b, operands[k].node, node->operands[k]->type.dtype);
    }
    frit_labelled compact = build_elementwise(a, *node, operands);
    return compact.axes.count < value.axes.count ? compact : frit_rebuilt(a, value);
}

frit_labelled frit_build_compact(frit_attention_builder *a, frit_labelled value) {
    return build_compact(a, value, 0);
}

/* A value that is one constant where a condition is false, and another where it is true. */
typedef struct choice {
    frit_labelled condition; /* With no node, the two are the same. */
    frit_element_storage values[2];
} choice;

static bool find_choice(frit_attention_builder *a, frit_labelled value, int depth, choice *c);

static bool fold_choices(frit_attention_builder *a, frit_labelled value, int depth, choice *c) {
    const frit_node *node = value.node, *operands[MOST_OPERANDS];
    frit_node scalar = *node, scalars[MOST_OPERANDS];
    choice parts[MOST_OPERANDS];
    for (int k = 0; k < node->operand_count; k++) {
        frit_labelled origin = operand_of(a, value, k);
        if (origin.node->type.dtype != node->operands[k]->type.dtype)
            origin = (frit_labelled){node->operands[k], value.axes};
        if (!find_choice(a, origin, depth + 1, &parts[k]) ||
            (parts[k].condition.node && !frit_claim_origin(&c->condition, parts[k].condition)))
            return false;
        scalars[k] = (frit_node){.type = frit_scalar_type(origin.node->type.dtype)};
        operands[k] = &scalars[k];
    }
    scalar.type = frit_scalar_type(node->type.dtype);
    scalar.operands = operands;
    for (int holds = 0; holds < 2; holds++) {
        const void *elements[MOST_OPERANDS], *result;
        for (int k = 0; k < node->operand_count; k++)
            elements[k] = &parts[k].values[holds];
        frit_evaluate_node(a->b->arena, &scalar, elements, &result);
        memcpy(&c->values[holds], result, (size_t)frit_dtypes[node->type.dtype].bytes);
    }
    return true;
}

static bool find_choice(frit_attention_builder *a, frit_labelled value, int depth, choice *c) {
    frit_dtype dtype = value.node->type.dtype;
    const void *element = frit_splat_of(value.node);
    *c = (choice){0};
    for (int holds = 0; element && holds < 2; holds++)
        memcpy(&c->values[holds], element, (size_t)frit_dtypes[dtype].bytes);
    if (element || (may_look_into(a, value, depth) && fold_choices(a, value, depth, c)))
        return true;
    *c = (choice){.condition = value};
    frit_store_bits(FRIT_BOOL, &c->values[1], 1);
    return dtype == FRIT_BOOL;
}

/* An integer that is `slope` times the key's index, plus a new i64 value that lies between two limits. */
typedef struct linear {
    int slope;
    frit_labelled rest;
    double least, most;
} linear;

static frit_labelled build_index(frit_attention_builder *a, int64_t value) {
    return (frit_labelled){.node = frit_build_bits(a->b, frit_scalar_type(FRIT_I64), (uint64_t)value)};
}

static linear constant_plus_key(frit_attention_builder *a, int64_t first) {
    return (linear){1, build_index(a, first), (double)first, (double)first};
}

/* Past this an index is as good as infinite, and sums of a few cannot overflow. */
static const double far = 0x1p40;

static bool linear_constant(frit_attention_builder *a, frit_labelled value, linear *l) {
    frit_dtype dtype = value.node->type.dtype;
    const char *elements = value.node->attrs.constant->value.data;
    int64_t count = frit_type_elements(value.node->type);
    double first = frit_load_number(dtype, elements);
    bool counts_keys = value.axes.count == 1 && value.axes.at[0] == FRIT_AXIS_KEY && fabs(first) < far;
    if (frit_has_axis(value, FRIT_AXIS_KEY) && !counts_keys)
        return false;
    l->least = l->most = first;
    for (int64_t i = 0; i < count; i++) {
        double element = frit_load_number(dtype, elements + i * frit_dtypes[dtype].bytes);
        if (counts_keys && element != first + (double)i)
            return false;
        l->least = fmin(l->least, element);
        l->most = fmax(l->most, element);
    }
    if (counts_keys)
        *l = constant_plus_key(a, (int64_t)first);
    return true;
}

/* Whether it lies within the type at every key, and so has not wrapped. */
static bool fits(const frit_attention_builder *a, linear l, frit_dtype dtype) {
    double reach = (double)l.slope * (double)(a->m->sizes.of[FRIT_AXIS_KEY] - 1);
    double limit = fmin(ldexp(1, frit_dtypes[dtype].bits - 1), far);
    return l.least + fmin(reach, 0) >= (frit_dtype_is(dtype, FRIT_KIND_SIGNED) ? -limit : 0) &&
           l.most + fmax(reach, 0) < limit;
}

static linear linear_sum(frit_attention_builder *a, frit_op op, linear x, linear y) {
    frit_labelled rest = frit_build_combined(a, op, x.rest, y.rest);
    return op == FRIT_OP_ADD ? (linear){x.slope + y.slope, rest, x.least + y.least, x.most + y.most}
                             : (linear){x.slope - y.slope, rest, x.least - y.most, x.most - y.least};
}

static bool find_linear(frit_attention_builder *a, frit_labelled value, int depth, linear *l) {
    const frit_node *node = value.node;
    frit_dtype dtype = node->type.dtype;
    if (!frit_dtype_is(dtype, FRIT_KIND_INTEGER) || dtype == FRIT_U64)
        return false;
    linear x, y;
    bool is_sum = node->op == FRIT_OP_ADD || node->op == FRIT_OP_SUBTRACT;
    if ((is_sum || node->op == FRIT_OP_CONVERT) && may_look_into(a, value, depth) &&
        find_linear(a, operand_of(a, value, 0), depth + 1, &x) &&
        (!is_sum || find_linear(a, operand_of(a, value, 1), depth + 1, &y))) {
        *l = is_sum ? linear_sum(a, node->op, x, y) : x;
        if (fits(a, *l, dtype))
            return true;
    }
    *l = (linear){.least = -far, .most = far};
    frit_axis_order counted;
    if (find_counted_axes(a, value, &counted)) {
        bool counts_keys = counted.count == 1 && counted.at[0] == FRIT_AXIS_KEY;
        double last = (double)node->type.shape.at[node->attrs.iota->iota_dimension] - 1;
        linear range = counts_keys ? constant_plus_key(a, 0) : (linear){.least = 0, .most = last};
        *l = fits(a, range, dtype) ? range : *l;
    } else if (node->op == FRIT_OP_CONSTANT && !linear_constant(a, value, l)) {
        return false;
    }
    if (l->slope)
        return true;
    l->rest = frit_build_compact(a, value);
    l->rest.node = frit_build_convert(a->b, l->rest.node, FRIT_I64);
    if (dtype == FRIT_I64)
        l->rest.node = frit_build_clamp(a->b, build_index(a, -2 * (int64_t)far).node, l->rest.node,
                                        build_index(a, 2 * (int64_t)far).node);
    return !frit_has_axis(l->rest, FRIT_AXIS_KEY);
}

static void tighten(frit_attention_builder *a, frit_attention_role role, frit_labelled bound) {
    frit_op op = role == FRIT_ATTENTION_FIRST ? FRIT_OP_MAXIMUM
                 : role == FRIT_ATTENTION_END ? FRIT_OP_MINIMUM
                                              : FRIT_OP_AND;
    a->arrays[role] = a->arrays[role].node ? frit_build_combined(a, op, a->arrays[role], bound) : bound;
}

static bool bound_by_comparison(frit_attention_builder *a, frit_labelled compare, bool value) {
    int64_t direction = compare.node->attrs.compare->comparison_direction;
    linear x, y;
    if (direction == FRIT_EQ || direction == FRIT_NE || !find_linear(a, operand_of(a, compare, 0), 0, &x) ||
        !find_linear(a, operand_of(a, compare, 1), 0, &y) || (x.slope - y.slope != 1 && y.slope - x.slope != 1))
        return false;
    /* The condition is key < bound, key <= bound, or the negation of one. */
    bool is_key_left = x.slope > y.slope, is_less = direction == FRIT_LT || direction == FRIT_LE;
    bool is_upper = is_less == is_key_left, is_strict = direction == FRIT_LT || direction == FRIT_GT;
    frit_labelled bound = linear_sum(a, FRIT_OP_SUBTRACT, is_key_left ? y : x, is_key_left ? x : y).rest;
    if (is_upper != is_strict)
        bound = frit_build_combined(a, FRIT_OP_ADD, bound, build_index(a, 1));
    tighten(a, is_upper == value ? FRIT_ATTENTION_END : FRIT_ATTENTION_FIRST, bound);
    return true;
}

static bool is_constantly(frit_labelled origin, bool value) {
    return frit_splat_of(origin.node) && (frit_load_bits(FRIT_BOOL, frit_splat_of(origin.node)) != 0) == value;
}

static void require(frit_attention_builder *a, frit_labelled condition, bool value, int depth);

static bool require_of_parts(frit_attention_builder *a, frit_labelled condition, bool value, int depth) {
    frit_op op = condition.node->op;
    if (op == (value ? FRIT_OP_AND : FRIT_OP_OR) || (op == FRIT_OP_MULTIPLY && value)) {
        require(a, operand_of(a, condition, 0), value, depth + 1);
        require(a, operand_of(a, condition, 1), value, depth + 1);
        return true;
    }
    for (int taken = 1; op == FRIT_OP_SELECT && taken <= 2; taken++) {
        if (is_constantly(operand_of(a, condition, 3 - taken), !value)) {
            require(a, operand_of(a, condition, 0), taken == 1, depth + 1);
            require(a, operand_of(a, condition, taken), value, depth + 1);
            return true;
        }
    }
    return op == FRIT_OP_COMPARE && bound_by_comparison(a, condition, value);
}

static void require(frit_attention_builder *a, frit_labelled condition, bool value, int depth) {
    choice c;
    find_choice(a, condition, 0, &c);
    bool if_false = frit_load_bits(FRIT_BOOL, &c.values[0]), if_true = frit_load_bits(FRIT_BOOL, &c.values[1]);
    if (if_false == if_true) {
        if (if_true != value)
            tighten(a, FRIT_ATTENTION_END, build_index(a, 0));
        return;
    }
    value = if_true == value;
    if (may_look_into(a, c.condition, depth) && require_of_parts(a, c.condition, value, depth))
        return;
    frit_labelled mask = frit_build_compact(a, c.condition);
    mask.node = value ? mask.node : frit_build_unary(a->b, FRIT_OP_NOT, mask.node);
    if (frit_has_axis(mask, FRIT_AXIS_KEY)) {
        tighten(a, FRIT_ATTENTION_MASK, mask);
        return;
    }
    mask.node = frit_build_convert(a->b, mask.node, FRIT_I64);
    tighten(a, FRIT_ATTENTION_END,
            frit_build_combined(a, FRIT_OP_MULTIPLY, mask, build_index(a, a->m->sizes.of[FRIT_AXIS_KEY])));
}

void frit_require_of_keys(frit_attention_builder *a, frit_labelled condition, bool value) {
    require(a, condition, value, 0);
}

bool frit_mask_by_bias(frit_attention_builder *a, frit_labelled bias, double sign, double *fill) {
    choice c;
    if (!find_choice(a, bias, 0, &c) || !c.condition.node)
        return false;
    bool live_if = frit_load_number(bias.node->type.dtype, &c.values[1]) == 0;
    *fill = sign * frit_load_number(bias.node->type.dtype, &c.values[!live_if]);
    if (frit_load_number(bias.node->type.dtype, &c.values[live_if]) != 0 || !(*fill < 0))
        return false;
    require(a, c.condition, live_if, 0);
    return true;
}
