/* Builds a mask or a bias along only the axes that it depends on, though the program may have broadcast its parts.
 *
 *     and(broadcast(x[key]), broadcast(y[key])): bool[row, key]   ->   and(x, y): bool[key]
 */
#include "passes/attention/terms.h"

enum { MOST_DEPTH = 10 };

bool frit_may_look_into(frit_attention_builder *a, frit_labelled value, int depth) {
    return frit_has_trait(value.node, FRIT_TRAIT_ELEMENTWISE) && depth < MOST_DEPTH && a->budget-- > 0;
}

bool frit_find_counted_axes(frit_attention_builder *a, frit_labelled iota, frit_axis_order *axes) {
    frit_grouped_axes grouped;
    *axes = (frit_axis_order){0};
    if (iota.node->op != FRIT_OP_IOTA || !frit_group_axes(&a->m->sizes, iota.axes, iota.node->type.shape, &grouped))
        return false;
    frit_append_group(axes, &grouped, iota.node->attrs.iota->iota_dimension);
    return true;
}

frit_labelled frit_build_labelled(frit_attention_builder *a, frit_node sketch, const frit_labelled *operands) {
    unsigned set = 0;
    const frit_node *arranged[FRIT_MOST_ELEMENTWISE_OPERANDS];
    for (int k = 0; k < sketch.operand_count; k++)
        set |= frit_axis_set(operands[k].axes);
    frit_axis_order axes = frit_axes_among(a->m->order, set);
    if (set >> a->table_axis & 1)
        axes.at[axes.count++] = (int8_t)a->table_axis;
    for (int k = 0; k < sketch.operand_count; k++)
        arranged[k] = frit_arrange(a->b, &a->m->sizes, operands[k], axes);
    return (frit_labelled){frit_build_like(a->b, &sketch, arranged), axes};
}

frit_labelled frit_build_combined(frit_attention_builder *a, frit_op op, frit_labelled x, frit_labelled y) {
    return frit_build_labelled(a, (frit_node){op, .operand_count = 2}, (frit_labelled[]){x, y});
}

static frit_labelled build_compact(frit_attention_builder *a, frit_labelled value, int depth) {
    const frit_node *node = value.node;
    frit_axis_order counted;
    if (frit_find_counted_axes(a, value, &counted)) {
        frit_type type = {node->type.dtype, FRIT_INTS(node->type.shape.at[node->attrs.iota->iota_dimension])};
        return (frit_labelled){frit_build_iota(a->b, type, 0), counted};
    }
    if (!value.axes.count || !frit_may_look_into(a, value, depth))
        return frit_rebuilt(a, value);
    frit_labelled operands[FRIT_MOST_ELEMENTWISE_OPERANDS] = {0};
    for (int k = 0; k < node->operand_count; k++) {
        operands[k] = build_compact(a, frit_operand_origin(&a->m->sizes, value, k), depth + 1);
        operands[k].node = frit_build_convert(a->b, operands[k].node, node->operands[k]->type.dtype);
    }
    frit_labelled compact = frit_build_labelled(a, *node, operands);
    return compact.axes.count < value.axes.count ? compact : frit_rebuilt(a, value);
}

frit_labelled frit_build_compact(frit_attention_builder *a, frit_labelled value) {
    return build_compact(a, value, 0);
}
