#include "ir/graph.h"

#include "base/table.h"

bool frit_has_effects(const frit_node *node) {
    for (int i = 0; i < node->region_count; i++)
        if (node->regions[i]->has_effects)
            return true;
    return node->op == FRIT_OP_CUSTOM_CALL && node->attrs.custom_call->has_side_effect;
}

frit_op frit_monoid_of(const frit_function *function) {
    if (function->parameter_count != 2 || function->result_count != 1)
        return FRIT_OP_COUNT;
    const frit_node *root = function->results[0];
    bool combines_parameters = frit_has_trait(root, FRIT_TRAIT_MONOID) && root->operands[0] != root->operands[1] &&
                               root->operands[0]->op == FRIT_OP_PARAMETER && root->operands[1]->op == FRIT_OP_PARAMETER;
    return combines_parameters ? root->op : FRIT_OP_COUNT;
}

const void *frit_splat_of(const frit_node *node) {
    if (node->op == FRIT_OP_BROADCAST)
        node = node->operands[0];
    bool is_single = node->op == FRIT_OP_CONSTANT && frit_type_elements(node->type) == 1;
    return is_single ? node->attrs.constant->value.data : NULL;
}

bool frit_same_operation(const frit_node *a, const frit_node *b) {
    if (a->op != b->op || a->operand_count != b->operand_count || a->region_count != b->region_count ||
        frit_result_count(a) != frit_result_count(b))
        return false;
    for (int i = 0; i < frit_result_count(a); i++)
        if (!frit_type_equal(frit_result_type(a, i), frit_result_type(b, i)))
            return false;
    if (!frit_attrs_equal(frit_ops[a->op].schema, a->attrs.any, b->attrs.any))
        return false;
    /* Callees' names are compared first. Callees are shared, so walking two chains of them that only look alike would
     * take exponential time. */
    bool has_callees = a->op == FRIT_OP_CALL || a->op == FRIT_OP_CUSTOM_CALL;
    for (int i = 0; i < a->region_count; i++)
        if ((has_callees && !frit_str_equal(a->regions[i]->name, b->regions[i]->name)) ||
            !frit_function_equal(a->regions[i], b->regions[i]))
            return false;
    return true;
}

uint64_t frit_operation_hash(const frit_node *node) {
    uint64_t hash = frit_hash_word(node->op, node->type.dtype);
    for (int d = 0; d < node->type.shape.count; d++)
        hash = frit_hash_word(hash, (uint64_t)node->type.shape.at[d]);
    for (int i = 0; i < node->region_count; i++)
        hash = frit_hash_word(hash, (uint64_t)node->regions[i]->node_count);
    return frit_attrs_hash(hash, frit_ops[node->op].schema, node->attrs.any);
}

static bool same_ids(const frit_node *const *a, const frit_node *const *b, int count) {
    for (int i = 0; i < count; i++)
        if (a[i]->id != b[i]->id)
            return false;
    return true;
}

bool frit_function_equal(const frit_function *a, const frit_function *b) {
    if (a == b)
        return true;
    if (a->node_count != b->node_count || a->result_count != b->result_count)
        return false;
    for (int i = 0; i < a->node_count; i++) {
        const frit_node *first = a->nodes[i], *second = b->nodes[i];
        if (!frit_same_operation(first, second) || !same_ids(first->operands, second->operands, first->operand_count))
            return false;
    }
    return same_ids(a->results, b->results, a->result_count);
}

const frit_operation *frit_operation_of(frit_arena *arena, const frit_node *node) {
    frit_type *operand_types = FRIT_ARRAY(arena, frit_type, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        operand_types[i] = node->operands[i]->type;
    frit_operation operation = {.op = node->op,
                                .operand_count = node->operand_count,
                                .result_count = frit_result_count(node),
                                .operand_types = operand_types,
                                .result_types =
                                    frit_has_trait(node, FRIT_TRAIT_MANY) ? node->result_types : &node->type,
                                .attrs = node->attrs,
                                .location = node->location};
    return FRIT_COPY(arena, frit_operation, &operation, 1);
}

bool frit_has_node(const frit_function *function, bool (*test)(const frit_node *node)) {
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        for (int r = 0; r < node->region_count; r++)
            if (frit_has_node(node->regions[r], test))
                return true;
        if (test(node))
            return true;
    }
    return false;
}
