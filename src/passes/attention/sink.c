/* JAX hoists a mask and its fill out of a scan, as whole arrays. The match needs to see how they are made, so this
 * moves them back in. What attention does not absorb is hoisted again later, if that pays.
 *
 *     mask = broadcast(iota <= at)                 for i, at:
 *     for i, mask:                          ->         select(broadcast(iota <= at), ...)
 *         select(mask, ...)
 */
#include "passes/attention/loops.h"
#include "passes/counted_loops.h"
#include "passes/simplify.h"

enum { MOST_NODES = 64, MOST_OPERANDS = 3 };

static bool is_cheap(const frit_node *node, int *budget) {
    if (node->op == FRIT_OP_CONSTANT || node->op == FRIT_OP_IOTA)
        return true;
    if (node->op == FRIT_OP_BROADCAST && frit_type_elements(node->type) > frit_type_elements(node->operands[0]->type))
        return (*budget)-- > 0;
    bool is_view = node->op == FRIT_OP_RESHAPE || node->op == FRIT_OP_TRANSPOSE || node->op == FRIT_OP_BROADCAST;
    if (!(is_view || frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE)) || frit_has_trait(node, FRIT_TRAIT_COSTLY) ||
        (*budget)-- <= 0)
        return false;
    for (int k = 0; k < node->operand_count; k++)
        if (!is_cheap(node->operands[k], budget))
            return false;
    return true;
}

typedef struct sinker {
    frit_builder b;
    frit_node_list operands, parameters; /* Of the new loop, and of its new region. */
    int budget;
} sinker;

static const frit_node *add_carry(sinker *s, const frit_node *operand) {
    FRIT_PUSH(s->b.arena, s->operands, operand);
    FRIT_PUSH(s->b.arena, s->parameters, frit_build_parameter(&s->b, operand->type));
    return s->parameters.at[s->parameters.count - 1];
}

/* What a broadcast repeats becomes a carry, unless that is cheap too. */
static const frit_node *compute_within(sinker *s, const frit_node *node, int first_added) {
    int budget = s->budget--;
    if (!is_cheap(node, &budget)) {
        for (int i = first_added; i < s->operands.count; i++)
            if (s->operands.at[i] == node)
                return s->parameters.at[i];
        return add_carry(s, node);
    }
    const frit_node *operands[MOST_OPERANDS];
    for (int k = 0; k < node->operand_count; k++)
        operands[k] = compute_within(s, node->operands[k], first_added);
    s->b.location = node->location;
    return frit_build_like(&s->b, node, operands);
}

/* The cheap carries' places go to the least of the loop's operands, which nothing then reads there. */
static const frit_function *sink_into(frit_arena *arena, const frit_node *loop, int region, frit_node_list *operands) {
    const frit_function *function = loop->regions[region];
    sinker s = {.b = frit_builder_begin(arena)};
    s.b.simplify = frit_simplify;
    int count = loop->operand_count;
    const frit_node **arguments = FRIT_ARRAY(arena, const frit_node *, count), *least = loop->operands[0];
    bool *sinks = FRIT_ARRAY(arena, bool, count);
    for (int i = 0; i < count; i++)
        if (frit_type_bytes(loop->operands[i]->type) < frit_type_bytes(least->type) &&
            frit_type_bytes(loop->operands[i]->type))
            least = loop->operands[i];
    for (int i = 0; i < count; i++) {
        sinks[i] = frit_is_invariant(loop, i) && is_cheap(loop->operands[i], &(int){MOST_NODES});
        arguments[i] = add_carry(&s, sinks[i] ? least : loop->operands[i]);
    }
    for (int i = 0; i < count; i++) {
        s.budget = 2 * MOST_NODES;
        arguments[i] = sinks[i] ? compute_within(&s, loop->operands[i], count) : arguments[i];
    }
    s.b.location = NULL;
    const frit_node **results = FRIT_COPY(arena, const frit_node *, s.parameters.at, s.parameters.count);
    frit_build_inline(&s.b, function, arguments, results);
    for (int i = 0; region && i < count; i++)
        results[i] = sinks[i] ? s.parameters.at[i] : results[i];
    *operands = s.operands;
    return frit_builder_end(&s.b, function->name, results, region ? s.parameters.count : 1);
}

frit_node frit_sink_invariants(frit_arena *arena, const frit_node *loop) {
    frit_node sketch = *loop;
    frit_node_list operands;
    const frit_function **regions = FRIT_ARRAY(arena, const frit_function *, 2);
    for (int r = 0; r < 2; r++)
        regions[r] = sink_into(arena, loop, r, &operands);
    sketch.regions = regions;
    sketch.operands = operands.at;
    sketch.operand_count = operands.count;
    return sketch;
}
