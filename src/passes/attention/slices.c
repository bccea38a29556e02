/* Lets attention read its queries, keys and values within a larger array, so that a slice of that is not copied. A
 * decoder's cache is often one layer of a stack, and a copy would read all the positions that the mask skips.
 *
 *     attention(q, caches[layer], ...)     ->   attention(q, caches, ..., pick = layer)
 *     attention(qkv[:, 0:64], ...)         ->   attention(reshape(qkv) to [n, 3, 64], ..., pick = 0)
 */
#include "ir/attention.h"
#include "passes/attention/labels.h"
#include "passes/passes.h"

/* An operand, as part of an array. */
typedef struct within {
    const frit_node *array;
    frit_dims shape, axes;
    const frit_node *picks[FRIT_ATTENTION_PICKS];
    int pick_count;
} within;

/* Returns which of the dimension's equal parts the slice takes, or NULL if it takes no such part. */
static const frit_node *part_taken(frit_builder *b, const frit_node *slice, int d) {
    int64_t size = slice->type.shape.at[d];
    if (slice->op == FRIT_OP_DYNAMIC_SLICE) {
        const frit_node *start = slice->operands[1 + d];
        return size == 1 && start->type.dtype != FRIT_U64 ? frit_build_convert(b, start, FRIT_I64) : NULL;
    }
    int64_t start = slice->attrs.slice->start_indices.at[d];
    bool is_part =
        slice->attrs.slice->strides.at[d] == 1 && start % size == 0 && slice->operands[0]->type.shape.at[d] % size == 0;
    return is_part ? frit_build_bits(b, frit_scalar_type(FRIT_I64), (uint64_t)(start / size)) : NULL;
}

static bool find_array(frit_builder *b, const frit_node *operand, frit_ints labels, int most_picks, within *w) {
    frit_axis_sizes sizes = {0};
    frit_axis_order axes = {0};
    for (int d = 0; d < labels.count; d++) {
        if (labels.at[d] == FRIT_AXIS_PICKED)
            return false;
        sizes.of[labels.at[d]] = operand->type.shape.at[d];
        if (operand->type.shape.at[d] != 1)
            axes.at[axes.count++] = (int8_t)labels.at[d];
    }
    const frit_node *slice = operand->op == FRIT_OP_RESHAPE ? operand->operands[0] : operand;
    frit_grouped_axes grouped;
    if ((slice->op != FRIT_OP_SLICE && slice->op != FRIT_OP_DYNAMIC_SLICE) ||
        !frit_group_axes(&sizes, axes, slice->type.shape, &grouped))
        return false;
    *w = (within){.array = slice->operands[0]};
    for (int d = 0; d < labels.count; d++) {
        if (operand->type.shape.at[d] == 1) {
            frit_dims_push(&w->shape, 1);
            frit_dims_push(&w->axes, labels.at[d]);
        }
    }
    for (int d = 0; d < slice->type.shape.count; d++) {
        int64_t parts = w->array->type.shape.at[d] / slice->type.shape.at[d];
        if (w->array->type.shape.at[d] != slice->type.shape.at[d]) {
            if (w->pick_count == most_picks || !(w->picks[w->pick_count++] = part_taken(b, slice, d)))
                return false;
            frit_dims_push(&w->shape, parts);
            frit_dims_push(&w->axes, FRIT_AXIS_PICKED);
        }
        for (int i = (int)grouped.starts[d]; i < grouped.starts[d + 1]; i++) {
            frit_dims_push(&w->shape, sizes.of[axes.at[i]]);
            frit_dims_push(&w->axes, axes.at[i]);
        }
    }
    /* The library is slow unless the innermost axis stays contiguous. */
    return w->axes.at[w->axes.count - 1] != FRIT_AXIS_PICKED;
}

typedef FRIT_VECTOR(int64_t) int_list;

static void append(frit_arena *arena, int_list *list, frit_ints more) {
    for (int i = 0; i < more.count; i++)
        FRIT_PUSH(arena, *list, more.at[i]);
}

static bool read_slices_in_place(const frit_match *m) {
    frit_attention attention;
    frit_describe_attention_node(m->node, &attention);
    frit_attention_attrs attrs = *m->node->attrs.attention;
    const frit_node *operands[FRIT_ATTENTION_OPERANDS], *picks[FRIT_ATTENTION_PICKS];
    int count = m->node->operand_count, pick_count = 0;
    int_list roles = {0}, ranks = {0}, axes = {0};
    frit_arena *arena = m->b->arena;
    if (attention.pick_count)
        return false;
    for (int i = 0; i < attrs.roles.count; i++) {
        int64_t role = attrs.roles.at[i];
        frit_ints labels = attention.arrays[role].axes;
        within w;
        for (int k = 0; i == count && k < pick_count; k++) {
            operands[count + k] = picks[k];
            FRIT_PUSH(arena, roles, FRIT_ATTENTION_PICK);
            FRIT_PUSH(arena, ranks, 0);
        }
        if (i < count)
            operands[i] = m->node->operands[i];
        if (i < count && role <= FRIT_ATTENTION_VALUES &&
            find_array(m->b, operands[i], labels, FRIT_ATTENTION_PICKS - pick_count, &w)) {
            operands[i] = frit_build_reshape(m->b, w.array, FRIT_VIEW(w.shape));
            labels = FRIT_VIEW(w.axes);
            for (int k = 0; k < w.pick_count; k++)
                picks[pick_count++] = w.picks[k];
        }
        FRIT_PUSH(arena, roles, role);
        FRIT_PUSH(arena, ranks, labels.count);
        append(arena, &axes, labels);
    }
    if (!pick_count)
        return false;
    attrs.roles = FRIT_VIEW(roles);
    attrs.ranks = FRIT_VIEW(ranks);
    attrs.axes = FRIT_VIEW(axes);
    frit_node sketch = {m->node->op, .operands = operands, .operand_count = count + pick_count,
                        .attrs.attention = &attrs};
    frit_build_results(m->b, sketch, m->results);
    return true;
}

static const frit_rule rules[] = {
    {FRIT_OP_ATTENTION, "read-slices-in-place", read_slices_in_place},
    {FRIT_OP_ATTENTION_GRADIENT, "read-slices-in-place", read_slices_in_place},
};

const frit_pass frit_attention_slices_pass = FRIT_PASS("attention-slices", rules);
