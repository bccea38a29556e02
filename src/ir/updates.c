#include "ir/updates.h"

bool frit_is_reshape(const frit_node *node) {
    if (node->op != FRIT_OP_BROADCAST)
        return node->op == FRIT_OP_RESHAPE;
    frit_ints dimensions = node->attrs.broadcast->broadcast_dimensions;
    for (int i = 1; i < dimensions.count; i++)
        if (dimensions.at[i] < dimensions.at[i - 1])
            return false;
    return frit_type_elements(node->type) == frit_type_elements(node->operands[0]->type);
}

const frit_node *frit_under_reshapes(const frit_node *node) {
    while (frit_is_reshape(node))
        node = node->operands[0];
    return node;
}

const frit_node *frit_update_of(const frit_node *value) {
    const frit_node *op = frit_producer_of(value);
    bool is_scatter = op != value && op->op == FRIT_OP_SCATTER && op->result_count == 1;
    return is_scatter || op->op == FRIT_OP_DYNAMIC_UPDATE_SLICE ? op : NULL;
}

int frit_updated_operand(const frit_node *control, int result) {
    if (control->op == FRIT_OP_WHILE) {
        const frit_function *body = control->regions[1];
        return frit_root_of_chain(body->results[result]) == body->nodes[result] ? result : -1;
    }
    int parameter = -1;
    for (int r = 0; r < control->region_count; r++) {
        const frit_node *root = frit_root_of_chain(control->regions[r]->results[result]);
        if (root->op != FRIT_OP_PARAMETER || (r && root->id != parameter))
            return -1;
        parameter = root->id;
    }
    return parameter + 1;
}

int frit_overwritten_operand(const frit_node *control, int result) {
    if (control->op == FRIT_OP_WHILE)
        return frit_updated_operand(control, result);
    for (int r = 0; r < control->region_count; r++) {
        const frit_node *root = frit_root_of_chain(control->regions[r]->results[result]);
        if (root->op == FRIT_OP_PARAMETER)
            return root->id + 1;
    }
    return -1;
}

const frit_node *frit_previous_version(const frit_node *value) {
    const frit_node *op = frit_producer_of(value);
    if (frit_is_reshape(value) || frit_update_of(value))
        return op->operands[0];
    if (op == value || (op->op != FRIT_OP_WHILE && op->op != FRIT_OP_CASE))
        return NULL;
    int operand = frit_updated_operand(op, (int)value->attrs.position->index);
    return operand < 0 ? NULL : op->operands[operand];
}

const frit_node *frit_root_of_chain(const frit_node *value) {
    for (const frit_node *previous; (previous = frit_previous_version(value));)
        value = previous;
    return value;
}
