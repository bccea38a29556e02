#include "passes/loops/chains.h"

#include "passes/counted_loops.h"
#include "passes/simplify.h"

/* The earlier loop that has made the most of what this one only reads, or NULL. */
static const frit_node *find_first_loop(frit_arena *scratch, const frit_node *last, int64_t least_bytes) {
    int64_t *bytes = NULL;
    const frit_node *first = NULL;
    for (int k = 0; k < last->operand_count; k++) {
        const frit_node *x = last->operands[k];
        while (x->op == FRIT_OP_TRANSPOSE || x->op == FRIT_OP_RESHAPE)
            x = x->operands[0];
        const frit_node *maker = frit_producer_of(x);
        if (maker->op != FRIT_OP_WHILE || !frit_is_invariant(last, k))
            continue;
        bytes = bytes ? bytes : FRIT_ARRAY(scratch, int64_t, last->id);
        bytes[maker->id] += frit_type_bytes(x->type);
        first = bytes[maker->id] >= (first ? bytes[first->id] : least_bytes) ? maker : first;
    }
    return first;
}

static bool is_member(const frit_chain *chain, const frit_node *node) {
    node = frit_producer_of(node);
    return node->id <= chain->last->id && chain->is_member[node->id];
}

static const frit_node *copy_input(frit_arena *scratch, frit_builder *b, frit_chain *chain, const frit_node *value) {
    if (frit_splat_of(value))
        return frit_build_splat(b, value->type, frit_splat_of(value));
    FRIT_PUSH(scratch, chain->inputs, value);
    return frit_build_parameter(b, value->type);
}

/* Lists the inputs and the outputs on the way. */
static const frit_function *outline(const frit_sweep *s, frit_chain *chain) {
    const frit_function *function = s->function;
    frit_builder b = frit_builder_begin(s->b->arena);
    b.simplify = frit_simplify;
    const frit_node **copies = FRIT_ARRAY(s->scratch, const frit_node *, function->node_count);
    int *inner_uses = FRIT_ARRAY(s->scratch, int, function->node_count);
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        if (!is_member(chain, node))
            continue;
        const frit_node **operands = FRIT_ARRAY(s->scratch, const frit_node *, node->operand_count);
        b.location = node->location;
        for (int k = 0; k < node->operand_count; k++) {
            const frit_node *x = node->operands[k];
            operands[k] = copies[x->id] = copies[x->id] ? copies[x->id] : copy_input(s->scratch, &b, chain, x);
            inner_uses[x->id]++;
        }
        copies[i] = frit_build_like(&b, node, operands);
    }
    frit_node_list results = {0};
    for (int i = 0; i < function->node_count; i++)
        if (is_member(chain, function->nodes[i]) && s->uses[i] > inner_uses[i]) {
            FRIT_PUSH(s->scratch, chain->outputs, function->nodes[i]);
            FRIT_PUSH(s->scratch, results, copies[i]);
        }
    return frit_builder_end(&b, (frit_str){0}, results.at, results.count);
}

const frit_chain *frit_find_chain(const frit_sweep *s, const frit_node *loop, int64_t bytes) {
    const frit_node *first = s->function->has_effects ? NULL : find_first_loop(s->scratch, loop, bytes);
    if (!first)
        return NULL;
    const frit_node *const *nodes = s->function->nodes;
    bool *follows = FRIT_ARRAY(s->scratch, bool, loop->id + 1), *members = FRIT_ARRAY(s->scratch, bool, loop->id + 1);
    follows[first->id] = members[loop->id] = true;
    for (int i = first->id + 1; i <= loop->id; i++)
        for (int k = 0; k < nodes[i]->operand_count; k++)
            follows[i] |= follows[nodes[i]->operands[k]->id];
    for (int i = loop->id; i > first->id; i--)
        for (int k = 0; members[i] && k < nodes[i]->operand_count; k++)
            members[nodes[i]->operands[k]->id] = follows[nodes[i]->operands[k]->id];
    frit_chain *chain = FRIT_COPY(s->scratch, frit_chain, (&(frit_chain){loop, members, .follows = follows}), 1);
    const frit_function *region = outline(s, chain);

    frit_builder b = frit_builder_begin(s->scratch);
    const frit_node **operands = FRIT_ARRAY(s->scratch, const frit_node *, chain->inputs.count + 1);
    for (int k = 0; k <= chain->inputs.count; k++)
        operands[k] = frit_build_parameter(&b, k ? chain->inputs.at[k - 1]->type : frit_scalar_type(FRIT_I32));
    chain->op = frit_build(&b, (frit_node){FRIT_OP_CASE, .operands = operands, .operand_count = chain->inputs.count + 1,
                                           .regions = &region, .region_count = 1});
    return chain;
}

const frit_node **frit_begin_replacing_chain(frit_sweep *s, const frit_chain *chain) {
    frit_begin_sweep(s);
    for (int i = s->function->parameter_count; i < chain->last->id; i++)
        if (!chain->follows[i])
            frit_copy_node(s, s->function->nodes[i]);
    s->b->location = chain->last->location;
    const frit_node **operands = FRIT_ARRAY(s->scratch, const frit_node *, chain->inputs.count + 1);
    for (int k = 0; k <= chain->inputs.count; k++)
        operands[k] = k ? s->copies[chain->inputs.at[k - 1]->id] : frit_build_bits(s->b, frit_scalar_type(FRIT_I32), 0);
    return operands;
}

const frit_function *frit_end_replacing_chain(frit_sweep *s, const frit_chain *chain, const frit_node *const *results) {
    for (int i = 0; i < chain->outputs.count; i++)
        s->copies[chain->outputs.at[i]->id] = results[i];
    for (int i = s->function->parameter_count; i < s->function->node_count; i++)
        if (!s->copies[i] && !is_member(chain, s->function->nodes[i]))
            frit_copy_node(s, s->function->nodes[i]);
    return frit_end_sweep(s);
}
