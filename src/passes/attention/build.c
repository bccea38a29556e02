/* Builds the ops of a match, and their operands. */
#include "passes/attention/terms.h"

#define ROLE(name) FRIT_ATTENTION_##name

enum { BUDGET = 2000, MOST_REPEATED_DEPTH = 6 };

static frit_labelled build_scalar(const frit_attention_builder *a, double value) {
    return (frit_labelled){.node = frit_build_number(a->b, frit_scalar_type(FRIT_F32), value)};
}

static frit_labelled as_dtype(const frit_attention_builder *a, frit_labelled value, frit_dtype dtype) {
    return (frit_labelled){frit_build_convert(a->b, value.node, dtype), value.axes};
}

/* Applies a step that scales or rounds the scores to one of the terms that are already in them. */
static void apply_step(frit_attention_builder *a, const frit_score_step *step, frit_attention_role role,
                       frit_dtype dtype) {
    if (!a->arrays[role].node)
        return;
    frit_labelled term = as_dtype(a, a->arrays[role], dtype);
    if (step->op != FRIT_OP_CONVERT)
        term = frit_build_combined(a, step->op, term, as_dtype(a, frit_rebuilt(a, step->operand), dtype));
    a->arrays[role] = term;
}

/* With no select, the first bias that is only 0 and one other number is a mask. So may be a term of a sum. */
static bool take_mask_from(frit_attention_builder *a, frit_labelled *bias, double sign) {
    double fill;
    if (frit_mask_by_bias(a, *bias, sign, &fill)) {
        bias->node = NULL;
    } else {
        int k = bias->node->op == FRIT_OP_ADD ? 0 : 2;
        while (k < 2 && !frit_mask_by_bias(a, frit_operand_origin(&a->m->sizes, *bias, k), sign, &fill))
            k++;
        if (k == 2)
            return false;
        *bias = frit_operand_origin(&a->m->sizes, *bias, !k);
    }
    a->arrays[ROLE(FILL)] = build_scalar(a, fill);
    return true;
}

static void add_bias(frit_attention_builder *a, const frit_score_step *step, bool has_select) {
    frit_labelled bias = step->operand, *sum = &a->arrays[ROLE(BIAS)];
    if (!has_select && a->masking != FRIT_FILL_ADDS && take_mask_from(a, &bias, step->op == FRIT_OP_ADD ? 1 : -1))
        a->masking = FRIT_FILL_ADDS;
    a->bias_dtype = step->result.node->type.dtype;
    if (!bias.node)
        return;
    bool is_only_bias = !sum->node;
    for (const frit_score_step *later = step + 1; later < a->m->steps + a->m->step_count; later++)
        is_only_bias &= later->op != FRIT_OP_ADD && later->op != FRIT_OP_SUBTRACT;
    if (!is_only_bias || !frit_tabulate_bias(a, &bias))
        bias = frit_build_compact(a, bias);
    if (sum->node)
        *sum = frit_build_combined(a, step->op, as_dtype(a, *sum, FRIT_F32), as_dtype(a, bias, FRIT_F32));
    else
        *sum = (frit_labelled){step->op == FRIT_OP_ADD ? bias.node : frit_build_unary(a->b, FRIT_OP_NEGATE, bias.node),
                               bias.axes};
}

static void build_score_terms(frit_attention_builder *a) {
    const frit_score_step *steps = a->m->steps, *end = steps + a->m->step_count;
    bool has_select = false;
    for (const frit_score_step *step = steps; step < end; step++)
        has_select |= step->op == FRIT_OP_SELECT;
    a->masking = a->m->masking;
    a->bias_dtype = FRIT_F32;
    a->arrays[ROLE(SCALE)] = build_scalar(a, 1);
    for (const frit_score_step *step = steps; step < end; step++) {
        frit_dtype dtype = step->result.node->type.dtype;
        if (step->op == FRIT_OP_TANH) {
            a->arrays[ROLE(CAP)] = build_scalar(a, 1);
        } else if (step->op == FRIT_OP_SELECT) {
            a->arrays[ROLE(FILL)] = frit_rebuilt(a, step->fill);
            frit_require_of_keys(a, step->operand, step->live_if);
        } else if (step->op == FRIT_OP_ADD || step->op == FRIT_OP_SUBTRACT) {
            add_bias(a, step, has_select);
        } else if (step->op == FRIT_OP_CONVERT) {
            apply_step(a, step, ROLE(FILL), dtype);
            a->bias_dtype = a->arrays[ROLE(BIAS)].node || a->masking == FRIT_FILL_ADDS ? dtype : FRIT_F32;
        } else {
            apply_step(a, step, a->arrays[ROLE(CAP)].node ? ROLE(CAP) : ROLE(SCALE), FRIT_F32);
            apply_step(a, step, ROLE(BIAS), FRIT_F32);
            apply_step(a, step, ROLE(FILL), dtype);
        }
    }
    a->arrays[ROLE(FILL)] =
        a->arrays[ROLE(FILL)].node ? as_dtype(a, a->arrays[ROLE(FILL)], FRIT_F32) : build_scalar(a, 0);
}

/* The axis that the library wants innermost in an array, or -1. It also takes keys and values with the key innermost.
 */
static int innermost_axis(frit_attention_role role, frit_axis_order axes) {
    bool ends_with_key = axes.count && axes.at[axes.count - 1] == FRIT_AXIS_KEY;
    if ((role == ROLE(KEYS) || role == ROLE(VALUES)) && ends_with_key)
        return FRIT_AXIS_KEY;
    unsigned set = frit_axis_set(axes);
    return set >> FRIT_AXIS_DEPTH & 1 ? FRIT_AXIS_DEPTH : set >> FRIT_AXIS_WIDTH & 1 ? FRIT_AXIS_WIDTH : FRIT_AXIS_KEY;
}

/* A node in the making. */
typedef struct draft {
    const frit_node *operands[FRIT_ATTENTION_ROLES];
    int64_t roles[FRIT_ATTENTION_ROLES], ranks[FRIT_ATTENTION_ROLES], dtypes[FRIT_ATTENTION_ROLES];
    int64_t axes[FRIT_ATTENTION_ROLES * FRIT_ATTENTION_AXES];
    int operand_count, result_count, axis_count, table_axis;
} draft;

/* Returns the axes in the order that the op gets. */
static frit_axis_order list_array(draft *d, frit_attention_role role, frit_axis_order axes) {
    axes = frit_with_axis_last(axes, innermost_axis(role, axes));
    d->roles[d->operand_count + d->result_count] = role;
    d->ranks[d->operand_count + d->result_count] = axes.count;
    for (int i = 0; i < axes.count; i++)
        d->axes[d->axis_count++] = axes.at[i] == d->table_axis ? FRIT_AXIS_SHIFTED_KEY : (int64_t)axes.at[i];
    return axes;
}

static draft list_operands(const frit_attention_builder *a, frit_attention_role last) {
    draft d = {.table_axis = a->table_axis};
    for (frit_attention_role role = 0; role <= last; role++) {
        if (!a->arrays[role].node)
            continue;
        frit_axis_order axes = list_array(&d, role, a->arrays[role].axes);
        d.operands[d.operand_count++] = frit_arrange(a->b, &a->m->sizes, a->arrays[role], axes);
    }
    return d;
}

static void list_result(frit_attention_builder *a, draft *d, frit_attention_role role, frit_axis_order axes,
                        frit_dtype dtype) {
    a->arrays[role].axes = list_array(d, role, axes);
    d->dtypes[d->result_count++] = dtype;
}

static void list_exit(frit_attention_builder *a, draft *d, frit_attention_role role) {
    const frit_attention_exit *exit = &a->m->exits[role];
    if (!exit->count)
        return;
    frit_labelled last = exit->aliases[exit->count - 1];
    bool is_final = exit->factor == 1 && role != ROLE(BIAS_GRADIENT);
    list_result(a, d, role, last.axes, is_final ? last.node->type.dtype : FRIT_F32);
}

static void build_op(frit_attention_builder *a, frit_op op, const draft *d) {
    const frit_dtype *weights = a->m->weight_dtypes;
    frit_dtype dtype = weights[op == FRIT_OP_ATTENTION_GRADIENT || weights[0] == FRIT_DTYPE_COUNT];
    int count = d->operand_count + d->result_count;
    frit_attention_attrs attrs = {{d->roles, count},
                                  {d->ranks, count},
                                  {d->axes, d->axis_count},
                                  {d->dtypes, d->result_count},
                                  a->masking,
                                  a->bias_dtype,
                                  dtype == FRIT_DTYPE_COUNT ? FRIT_F32 : dtype};
    const frit_node *node = frit_build(
        a->b, (frit_node){op, .operands = d->operands, .operand_count = d->operand_count, .attrs.attention = &attrs});
    for (int i = 0; i < d->result_count; i++)
        a->arrays[d->roles[d->operand_count + i]].node = frit_build_result(a->b, node, i);
}

static void build_forward(frit_attention_builder *a) {
    const frit_attention_match *m = a->m;
    a->budget = BUDGET;
    a->table_axis = FRIT_AXIS_OUTER + m->order.count - 1;
    a->arrays[ROLE(QUERIES)] = frit_rebuilt(a, m->queries);
    a->arrays[ROLE(KEYS)] = frit_rebuilt(a, m->keys);
    a->arrays[ROLE(VALUES)] = frit_rebuilt(a, m->values);
    build_score_terms(a);
    for (int i = 0; i < m->kept_count; i++) {
        frit_labelled kept = frit_build_compact(a, m->kept[i]);
        kept.node = m->kept_if[i] ? kept.node : frit_build_unary(a->b, FRIT_OP_NOT, kept.node);
        a->arrays[ROLE(KEPT)] = i ? frit_build_combined(a, FRIT_OP_AND, a->arrays[ROLE(KEPT)], kept) : kept;
    }
    draft d = list_operands(a, ROLE(KEPT));
    frit_axis_order rows = frit_axes_among(m->order, ~(1U << FRIT_AXIS_KEY)), output = rows;
    output.at[output.count++] = FRIT_AXIS_WIDTH;
    list_exit(a, &d, ROLE(OUTPUT));
    if (!d.result_count)
        list_result(a, &d, ROLE(OUTPUT), output, FRIT_F32);
    for (frit_attention_role role = ROLE(MAXIMUM); frit_has_gradient(m) && role <= ROLE(SUM); role++)
        list_result(a, &d, role, rows, FRIT_F32);
    build_op(a, FRIT_OP_ATTENTION, &d);
}

/* Builds an elementwise function of stored arrays again, from those arrays behind a barrier with `first`. Returns NULL
 * if the node is no such function. */
static const frit_node *compute_after(frit_builder *b, const frit_node *node, const frit_node *first, int depth) {
    if (node->op == FRIT_OP_BROADCAST)
        return node;
    if (node->op == FRIT_OP_PARAMETER || frit_producer_of(node)->op == FRIT_OP_ATTENTION)
        return frit_build_result(
            b, frit_build(b, (frit_node){FRIT_OP_OPTIMIZATION_BARRIER, FRIT_OPERANDS(node, first)}), 0);
    const frit_node *operands[3];
    if (depth == 0 || (node->op != FRIT_OP_RESHAPE && !frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE)))
        return NULL;
    for (int k = 0; k < node->operand_count; k++)
        if (!(operands[k] = compute_after(b, node->operands[k], first, depth - 1)))
            return NULL;
    return frit_build_like(b, node, operands);
}

/* A cotangent that comes elementwise from the output, as a loss's does, is computed once within delta's sum, and once
 * more afterwards. It can then take the output's memory. */
static void build_gradient(frit_attention_builder *a) {
    frit_labelled cotangent = a->arrays[ROLE(COTANGENT)] = frit_rebuilt(a, a->m->cotangent);
    frit_labelled output = as_dtype(a, a->arrays[ROLE(OUTPUT)], FRIT_F32);
    const frit_node *terms =
        frit_build_binary(a->b, FRIT_OP_MULTIPLY, output.node,
                          frit_arrange(a->b, &a->m->sizes, as_dtype(a, cotangent, FRIT_F32), output.axes));
    a->arrays[ROLE(DELTA)] =
        (frit_labelled){frit_build_reduce(a->b, FRIT_OP_ADD, terms, FRIT_INTS(output.axes.count - 1)),
                        frit_axes_among(output.axes, ~(1U << FRIT_AXIS_WIDTH))};
    if (frit_has_trait(cotangent.node, FRIT_TRAIT_ELEMENTWISE) && cotangent.axes.count == output.axes.count) {
        const frit_node *later = compute_after(a->b, cotangent.node, a->arrays[ROLE(DELTA)].node, MOST_REPEATED_DEPTH);
        a->arrays[ROLE(COTANGENT)].node = later ? later : cotangent.node;
    }
    draft d = list_operands(a, ROLE(SUM));
    for (frit_attention_role role = ROLE(QUERY_GRADIENT); role <= ROLE(BIAS_GRADIENT); role++)
        list_exit(a, &d, role);
    build_op(a, FRIT_OP_ATTENTION_GRADIENT, &d);
}

const frit_node *frit_build_alias(frit_attention_builder *a, frit_attention_role role, frit_labelled alias) {
    a->b->location = a->m->product.node->location;
    if (!a->arrays[ROLE(OUTPUT)].node)
        build_forward(a);
    a->b->location = alias.node->location;
    if (!a->arrays[role].node)
        build_gradient(a);
    frit_labelled result = a->arrays[role];
    if (a->m->exits[role].factor != 1)
        result.node =
            frit_build_binary(a->b, FRIT_OP_MULTIPLY, result.node, build_scalar(a, a->m->exits[role].factor).node);
    result = as_dtype(a, result, alias.node->type.dtype);
    return frit_build_reshape(a->b, frit_arrange(a->b, &a->m->sizes, result, alias.axes), alias.node->type.shape);
}
