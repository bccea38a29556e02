/* Turns a mask into bounds on the keys, as far as it can, so that it need not be stored.
 *
 *     and(iota(key) <= positions[row], valid[key])   ->   end = positions + 1, mask = valid
 */
#include "ir/eval/eval.h"
#include "ir/identity.h"
#include "ops/scalar.h"
#include "passes/attention/terms.h"

/* A value that is one constant where a condition is false, and another where it is true. */
typedef struct choice {
    frit_labelled condition; /* With no node, the two are the same. */
    frit_element_storage values[2];
} choice;

static bool find_choice(frit_attention_builder *a, frit_labelled value, int depth, choice *c);

static bool fold_choices(frit_attention_builder *a, frit_labelled value, int depth, choice *c) {
    const frit_node *node = value.node, *operands[FRIT_MOST_ELEMENTWISE_OPERANDS];
    frit_node scalar = *node, scalars[FRIT_MOST_ELEMENTWISE_OPERANDS];
    choice parts[FRIT_MOST_ELEMENTWISE_OPERANDS];
    for (int k = 0; k < node->operand_count; k++) {
        frit_labelled origin = frit_operand_origin(&a->m->sizes, value, k);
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
        const void *elements[FRIT_MOST_ELEMENTWISE_OPERANDS], *result;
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
    if (element || (frit_may_look_into(a, value, depth) && fold_choices(a, value, depth, c)))
        return true;
    *c = (choice){.condition = value};
    frit_store_bits(FRIT_BOOL, &c->values[1], 1);
    return dtype == FRIT_BOOL;
}

static void tighten(frit_attention_builder *a, frit_attention_role role, frit_labelled bound) {
    frit_op op = role == FRIT_ATTENTION_FIRST ? FRIT_OP_MAXIMUM
                 : role == FRIT_ATTENTION_END ? FRIT_OP_MINIMUM
                                              : FRIT_OP_AND;
    a->arrays[role] = a->arrays[role].node ? frit_build_combined(a, op, a->arrays[role], bound) : bound;
}

static bool bound_by_comparison(frit_attention_builder *a, frit_labelled compare, bool value) {
    int64_t direction = compare.node->attrs.compare->comparison_direction;
    frit_linear x, y;
    if (direction == FRIT_EQ || direction == FRIT_NE ||
        !frit_find_linear(a, frit_operand_origin(&a->m->sizes, compare, 0), 0, &x) ||
        !frit_find_linear(a, frit_operand_origin(&a->m->sizes, compare, 1), 0, &y) ||
        (x.slope - y.slope != 1 && y.slope - x.slope != 1))
        return false;
    /* The condition is key < bound, key <= bound, or the negation of one. */
    bool is_key_left = x.slope > y.slope, is_less = direction == FRIT_LT || direction == FRIT_LE;
    bool is_upper = is_less == is_key_left, is_strict = direction == FRIT_LT || direction == FRIT_GT;
    frit_labelled bound = frit_linear_sum(a, FRIT_OP_SUBTRACT, is_key_left ? y : x, is_key_left ? x : y).rest;
    if (is_upper != is_strict)
        bound = frit_build_combined(a, FRIT_OP_ADD, bound, frit_build_i64(a, 1));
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
        require(a, frit_operand_origin(&a->m->sizes, condition, 0), value, depth + 1);
        require(a, frit_operand_origin(&a->m->sizes, condition, 1), value, depth + 1);
        return true;
    }
    for (int taken = 1; op == FRIT_OP_SELECT && taken <= 2; taken++) {
        if (is_constantly(frit_operand_origin(&a->m->sizes, condition, 3 - taken), !value)) {
            require(a, frit_operand_origin(&a->m->sizes, condition, 0), taken == 1, depth + 1);
            require(a, frit_operand_origin(&a->m->sizes, condition, taken), value, depth + 1);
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
            tighten(a, FRIT_ATTENTION_END, frit_build_i64(a, 0));
        return;
    }
    value = if_true == value;
    if (frit_may_look_into(a, c.condition, depth) && require_of_parts(a, c.condition, value, depth))
        return;
    frit_labelled mask = frit_build_compact(a, c.condition);
    mask.node = value ? mask.node : frit_build_unary(a->b, FRIT_OP_NOT, mask.node);
    if (frit_has_axis(mask, FRIT_AXIS_KEY)) {
        tighten(a, FRIT_ATTENTION_MASK, mask);
        return;
    }
    mask.node = frit_build_convert(a->b, mask.node, FRIT_I64);
    tighten(a, FRIT_ATTENTION_END,
            frit_build_combined(a, FRIT_OP_MULTIPLY, mask, frit_build_i64(a, a->m->sizes.of[FRIT_AXIS_KEY])));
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
