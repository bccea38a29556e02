/* From a softmax's operand back to the product of queries and keys. */
#include "passes/attention/match.h"

static bool label_factor(const frit_node *dot, int side, const frit_grouped_axes *result, int summed,
                         frit_labelled *factor) {
    const frit_dot_attrs *attrs = dot->attrs.dot;
    frit_ints batching = side ? attrs->rhs_batching_dimensions : attrs->lhs_batching_dimensions;
    frit_ints contracting = side ? attrs->rhs_contracting_dimensions : attrs->lhs_contracting_dimensions;
    frit_ints shape = dot->operands[side]->type.shape;
    int free = side ? dot->operands[0]->type.shape.count - contracting.count : batching.count, sums = 0;
    *factor = (frit_labelled){.node = dot->operands[side]};
    for (int d = 0; d < shape.count; d++) {
        if (frit_ints_find(contracting, d) < 0)
            frit_append_group(&factor->axes, result,
                              frit_ints_find(batching, d) >= 0 ? frit_ints_find(batching, d) : free++);
        else if (shape.at[d] != 1 && !sums++)
            factor->axes.at[factor->axes.count++] = (int8_t)summed;
    }
    return sums == 1;
}

bool frit_label_factors(frit_axis_sizes *sizes, frit_labelled dot, int summed, frit_labelled factors[2]) {
    const frit_node *node = dot.node;
    frit_grouped_axes grouped;
    if (node->op != FRIT_OP_DOT || !frit_is_attention_dtype(node->type.dtype) || frit_has_axis(dot, summed) ||
        !frit_group_axes(sizes, dot.axes, node->type.shape, &grouped))
        return false;
    int64_t size = frit_elements_along(node->operands[0]->type.shape, node->attrs.dot->lhs_contracting_dimensions);
    frit_labelled sides[2];
    if (size < 2 || (sizes->of[summed] && sizes->of[summed] != size) ||
        !label_factor(node, 0, &grouped, summed, &sides[0]) || !label_factor(node, 1, &grouped, summed, &sides[1]) ||
        frit_has_axis(sides[0], FRIT_AXIS_KEY) == frit_has_axis(sides[1], FRIT_AXIS_KEY))
        return false;
    sizes->of[summed] = size;
    for (int side = 0; side < 2; side++)
        factors[frit_has_axis(sides[side], FRIT_AXIS_KEY)] = frit_origin_of(sizes, sides[side]);
    return frit_is_attention_dtype(factors[0].node->type.dtype) && frit_is_attention_dtype(factors[1].node->type.dtype);
}

/* Takes this operand for the score, and describes the rest. */
static bool describe_step(frit_attention_match *m, frit_labelled value, int score, frit_score_step *step) {
    *step = (frit_score_step){value.node->op, .result = value};
    switch (value.node->op) {
    case FRIT_OP_CONVERT:
    case FRIT_OP_TANH: return true;
    case FRIT_OP_SELECT:
        if (score == 0)
            return false;
        step->operand = frit_operand_origin(&m->sizes, value, 0);
        step->fill = frit_operand_origin(&m->sizes, value, 3 - score);
        step->live_if = score == 1;
        return step->fill.axes.count == 0;
    case FRIT_OP_ADD:
    case FRIT_OP_SUBTRACT:
        step->operand = frit_operand_origin(&m->sizes, value, !score);
        return step->op == FRIT_OP_ADD || score == 0;
    case FRIT_OP_MULTIPLY:
    case FRIT_OP_DIVIDE:
        step->operand = frit_operand_origin(&m->sizes, value, !score);
        return step->operand.axes.count == 0 && (step->op == FRIT_OP_MULTIPLY || score == 0);
    default: return false;
    }
}

static bool follow(frit_attention_match *m, frit_labelled value, int depth, int *budget) {
    if (value.axes.count != m->order.count || !frit_is_attention_dtype(value.node->type.dtype) || (*budget)-- <= 0)
        return false;
    if (value.node->op == FRIT_OP_DOT) {
        frit_labelled factors[2];
        m->sizes.of[FRIT_AXIS_DEPTH] = 0;
        if (!frit_label_factors(&m->sizes, value, FRIT_AXIS_DEPTH, factors))
            return false;
        m->product = value;
        m->queries = factors[0];
        m->keys = factors[1];
        return true;
    }
    for (int k = 0; depth < FRIT_MOST_SCORE_STEPS && k < value.node->operand_count; k++) {
        frit_score_step step;
        if (describe_step(m, value, k, &step) &&
            follow(m, frit_operand_origin(&m->sizes, value, k), depth + 1, budget)) {
            m->steps[m->step_count++] = step;
            return true;
        }
    }
    return false;
}

/* The op has one cap, which comes first. Its selects come in a row and share a fill. Its biases all come before them,
 * or all after. Scales and roundings may be anywhere else. */
static bool has_steps_in_order(frit_attention_match *m) {
    bool has_cap = false, has_bias = false;
    const frit_score_step *select = NULL;
    for (const frit_score_step *step = m->steps; step < m->steps + m->step_count; step++) {
        if (step->op == FRIT_OP_TANH) {
            if (has_cap || has_bias || select)
                return false;
            has_cap = true;
        } else if (step->op == FRIT_OP_SELECT) {
            if (select && (select != step - 1 || select->fill.node != step->fill.node))
                return false;
            select = step;
        } else if (step->op == FRIT_OP_ADD || step->op == FRIT_OP_SUBTRACT) {
            if (select && has_bias && m->masking == FRIT_FILL_REPLACES)
                return false;
            m->masking = select ? FRIT_FILL_BEFORE_BIAS : FRIT_FILL_REPLACES;
            has_bias = true;
        }
    }
    return true;
}

bool frit_match_scores(frit_attention_match *m) {
    int budget = 4 * FRIT_MOST_SCORE_STEPS;
    frit_labelled operand;
    if (!frit_label_reduced(&m->sizes, m->maximum, FRIT_OP_MAXIMUM, &operand))
        return false;
    m->order = frit_with_axis_last(operand.axes, FRIT_AXIS_KEY);
    m->scores = frit_origin_of(&m->sizes, operand);
    return follow(m, m->scores, 0, &budget) && has_steps_in_order(m);
}
