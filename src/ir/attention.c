#include "ir/attention.h"

#include "ir/shapes/rules.h"

const char *frit_describe_attention_node(const frit_node *node, frit_attention *attention) {
    frit_type types[FRIT_ATTENTION_OPERANDS];
    if (node->operand_count > FRIT_ATTENTION_OPERANDS)
        return "it has too many operands";
    for (int i = 0; i < node->operand_count; i++)
        types[i] = node->operands[i]->type;
    frit_operation operation = {node->op, node->operand_count, .operand_types = types, .attrs = node->attrs};
    return frit_describe_attention(&operation, attention);
}

void frit_shape_attention(frit_arena *arena, frit_node *node) {
    frit_attention attention;
    const char *fault = frit_describe_attention_node(node, &attention);
    EXPECT(!fault, "%s", fault);
    const frit_attention_attrs *attrs = node->attrs.attention;
    frit_type *results = frit_new_results(arena, node, attrs->result_dtypes.count);
    for (int i = 0; i < node->result_count; i++) {
        const frit_attention_array *array = &attention.arrays[attrs->roles.at[node->operand_count + i]];
        frit_dims shape = frit_dims_pick((frit_ints){attention.sizes, FRIT_ATTENTION_AXES}, array->axes);
        results[i] = frit_new_type(arena, node, array->dtype, FRIT_VIEW(shape));
    }
}
