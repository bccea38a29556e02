/* jax.checkpoint puts a barrier before what it computes again, and every cotangent passes through it. One that is only
 * updated on its way to a result goes around the barrier instead, so that its chain of updates is not broken.
 *
 *     a', x' = barrier(a, x);  return x' with [i] = f(a')   ->   a' = barrier(a);  return x with [i] = f(a')
 */
#include "passes/rewrite.h"
#include "passes/updates/parts.h"

static bool is_barrier(const frit_node *node) {
    return node->op == FRIT_OP_OPTIMIZATION_BARRIER;
}

/* Whether it is a version of an array, or a term to be added to one, rather than the result of arithmetic. */
static bool is_version(const frit_node *value) {
    const frit_node *op = frit_producer_of(frit_under_reshapes(value));
    return op->op == FRIT_OP_PARAMETER || op->op == FRIT_OP_SELECT || op->op == FRIT_OP_PAD ||
           op->op == FRIT_OP_WHILE || op->op == FRIT_OP_CASE || is_barrier(op) ||
           frit_has_trait(op, FRIT_TRAIT_UPDATES) || (op->op == FRIT_OP_ADD && !frit_is_narrow_float(op->type.dtype));
}

/* Marks the values that become results by nothing but updates, selects and sums of versions. */
static const bool *find_state(const frit_sweep *s) {
    const frit_function *function = s->function;
    bool *is_state = FRIT_ARRAY(s->scratch, bool, function->node_count);
    for (int i = 0; i < function->result_count; i++)
        is_state[function->results[i]->id] =
            frit_type_elements(function->results[i]->type) >= FRIT_MIN_UPDATED_ELEMENTS;
    for (int i = function->node_count - 1; i >= 0; i--) {
        const frit_node *node = function->nodes[i], *op = frit_producer_of(node);
        if (!is_state[i])
            continue;
        if (node->op == FRIT_OP_SELECT ||
            (node->op == FRIT_OP_ADD && is_version(node->operands[0]) && is_version(node->operands[1]))) {
            for (int k = node->operand_count - 2; k < node->operand_count; k++)
                is_state[node->operands[k]->id] = true;
        } else if (op->op == FRIT_OP_WHILE || op->op == FRIT_OP_CASE) {
            int k = frit_overwritten_operand(op, (int)node->attrs.position->index);
            k = op->op == FRIT_OP_WHILE ? (int)node->attrs.position->index : k;
            if (k >= 0)
                is_state[op->operands[k]->id] = true;
        } else if (is_barrier(op) || frit_previous_version(node)) {
            is_state[op->operands[is_barrier(op) ? node->attrs.position->index : 0]->id] = true;
        }
    }
    return is_state;
}

static const void *match(const frit_sweep *s, const void *bypasses, const frit_node *node) {
    (void)s;
    return ((bool *const *)bypasses)[node->id];
}

static void rewrite(frit_sweep *s, const frit_node *barrier, const void *matched) {
    const bool *bypasses = matched;
    const frit_node **results = s->results[barrier->id] = frit_copied_operands(s, barrier);
    frit_node_list kept = {0};
    for (int k = 0; k < barrier->operand_count; k++)
        if (!bypasses[k])
            FRIT_PUSH(s->scratch, kept, results[k]);
    if (!kept.count)
        return;
    const frit_node *smaller =
        frit_build(s->b, (frit_node){.op = barrier->op, .operands = kept.at, .operand_count = kept.count});
    for (int k = 0, next = 0; k < barrier->operand_count; k++)
        results[k] = bypasses[k] ? results[k] : frit_build_result(s->b, smaller, next++);
}

static const frit_function *bypass_barriers(frit_sweep *s) {
    const frit_function *function = s->function;
    const bool *is_state = find_state(s);
    bool **bypasses = FRIT_ARRAY(s->scratch, bool *, function->node_count);
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *barrier = frit_producer_of(function->nodes[i]);
        int64_t k = is_state[i] && is_barrier(barrier) ? function->nodes[i]->attrs.position->index : -1;
        if (k < 0 || !is_version(barrier->operands[k]))
            continue;
        if (!bypasses[barrier->id])
            bypasses[barrier->id] = FRIT_ARRAY(s->scratch, bool, barrier->operand_count);
        bypasses[barrier->id][k] = true;
    }
    return frit_sweep_with(s, (const void *)bypasses, match, rewrite);
}

/* Outside loops, a barrier costs one copy at most, and is left as the program has it. */
static const void *match_loop(const frit_sweep *s, const void *context, const frit_node *node) {
    (void)context;
    static frit_sweeper *const sweepers[] = {bypass_barriers};
    if (node->op != FRIT_OP_WHILE || !frit_has_node(node->regions[1], is_barrier))
        return NULL;
    const frit_function *body =
        frit_run_sweeps(s->b->arena, node->regions[1], &(frit_sweepers){.at = sweepers, .count = FRIT_COUNT(sweepers)});
    return body == node->regions[1] ? NULL : body;
}

static void take_body(frit_sweep *s, const frit_node *loop, const void *body) {
    frit_node_list starts = {frit_copied_operands(s, loop), loop->operand_count, loop->operand_count};
    s->copies[loop->id] = frit_build_loop(s->b, starts, (const frit_function *[]){loop->regions[0], body});
}

const frit_function *frit_sweep_barriers(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match_loop, take_body);
}
