/* A bias that depends only on the distance from the query to the key, as ALiBi's does, is stored once for each
 * distance.
 *
 *     slopes[head] * abs(iota(key) - iota(row))   ->   table = slopes[head] * abs(iota - rows + 1), shift = rows - 1 -
 * iota(row)
 */
#include "passes/attention/terms.h"

/* The value is slope * (key + shift), for a shift that each row has. */
static bool tabulate_distance(frit_attention_builder *a, frit_linear l, frit_dtype dtype, frit_labelled *table) {
    int64_t keys = a->m->sizes.of[FRIT_AXIS_KEY], rows = frit_type_elements(l.rest.node->type);
    if ((l.slope != 1 && l.slope != -1) || rows == 1 || l.most - l.least > 2 * (double)rows)
        return false;
    int64_t first = (int64_t)(l.slope > 0 ? l.least : l.most), length = keys + (int64_t)(l.most - l.least);
    frit_labelled start = frit_build_i64(a, first);
    frit_labelled shift =
        frit_build_combined(a, FRIT_OP_SUBTRACT, l.slope > 0 ? l.rest : start, l.slope > 0 ? start : l.rest);
    int64_t *known = &a->m->sizes.of[a->table_axis];
    if (!frit_claim_origin(&a->arrays[FRIT_ATTENTION_SHIFT], shift) || (*known && *known != length))
        return false;
    *known = length;
    *table = (frit_labelled){frit_build_iota(a->b, (frit_type){FRIT_I64, FRIT_INTS(length)}, 0),
                             {{(int8_t)a->table_axis}, 1}};
    *table = frit_build_combined(a, l.slope > 0 ? FRIT_OP_ADD : FRIT_OP_SUBTRACT, start, *table);
    table->node = frit_build_convert(a->b, table->node, dtype);
    return true;
}

static bool build_table(frit_attention_builder *a, frit_labelled value, int depth, frit_labelled *table) {
    const frit_node *node = value.node;
    frit_linear l;
    *table = frit_build_compact(a, value);
    if (!frit_has_axis(*table, FRIT_AXIS_KEY) ||
        (frit_find_linear(a, value, 0, &l) && tabulate_distance(a, l, node->type.dtype, table)))
        return true;
    frit_labelled operands[FRIT_MOST_ELEMENTWISE_OPERANDS];
    if (!frit_may_look_into(a, value, depth))
        return false;
    for (int k = 0; k < node->operand_count; k++) {
        if (!build_table(a, frit_operand_origin(&a->m->sizes, value, k), depth + 1, &operands[k]))
            return false;
        operands[k].node = frit_build_convert(a->b, operands[k].node, node->operands[k]->type.dtype);
    }
    *table = frit_build_labelled(a, *node, operands);
    return true;
}

bool frit_tabulate_bias(frit_attention_builder *a, frit_labelled *bias) {
    frit_labelled table, *shift = &a->arrays[FRIT_ATTENTION_SHIFT];
    if (a->table_axis < FRIT_ATTENTION_AXES && build_table(a, *bias, 0, &table) && shift->node &&
        !(frit_axis_set(table.axes) & frit_axis_set(shift->axes))) {
        *bias = table;
        return true;
    }
    shift->node = NULL;
    return false;
}
