/* The gradient of a scan is a second loop, for which the first stacks its *residuals*. This has the second loop compute
 * some of them again, as `jax.checkpoint` would, from those that are stacked anyway. That is done for what takes only a
 * few simple ops, such as a sigmoid's slope:
 *
 *     for i: ss[i] = s, ds[i] = s * (1 - s)                      for i: ss[i] = s
 *     for i: f(ss[j], ds[j])                                ->   for i: f(ss[j], ss[j] * (1 - ss[j]))
 *
 * Attention asks the same for its scores. Each loop then holds an attention of its own.
 *
 *     for i: qs[i] = q, ks[i] = k, xs[i] = exp(q k - max)        for i: qs[i] = q, ks[i] = k
 *     for i: f(qs[j], ks[j], xs[j])                         ->   for i: f(qs[j], ks[j], exp(qs[j] ks[j] - max))
 */
#include "passes/residuals.h"

#include "ir/updates.h"
#include "passes/counted_loops.h"
#include "passes/rewrite.h"
#include "passes/simplify.h"
#include "passes/sweep.h"

enum { MOST_DEPTH = 48, MOST_SIMPLE_OPS = 4 };

/* What is known of a node of the first loop's body. */
typedef struct fact {
    bool is_score;          /* It is a product of queries and keys, or follows from one with no other dot between. */
    bool is_mask;           /* It is broadcast to mask the scores. */
    bool is_stacked;        /* The second loop takes it from the first. */
    int simple_ops;         /* If not 0, so many make it from what stays stacked. */
    const frit_node *stack; /* A result of the loop that has a layer for each trip's value of this node, rearranged. */
    const frit_node *again; /* The same value in the new second body. */
} fact;

typedef struct pair {
    frit_arena *arena;
    const frit_node *first, *second;
    frit_counted_loop counting; /* Of the first loop. */
    fact *facts;
    int *residuals; /* For each carry of the second loop, the first's stack that it is, if that goes; or -1. */
    frit_builder b; /* Of the new second body. */
    frit_node_list operands, parameters;
    const frit_node *layer; /* The index at which the new body reads the stacks. */
} pair;

static bool is_rearrangement(const frit_node *node) {
    return frit_is_reshape(node) || node->op == FRIT_OP_TRANSPOSE;
}

static bool is_cheap(const frit_node *node) {
    const frit_node *op = frit_producer_of(node);
    return frit_has_trait(op, FRIT_TRAIT_ELEMENTWISE | FRIT_TRAIT_VIEW) || op->op == FRIT_OP_CONSTANT ||
           op->op == FRIT_OP_IOTA || (op->op == FRIT_OP_REDUCE && op->result_count == 1);
}

static bool mark_product(pair *p, const frit_node *scores, int *budget) {
    if (scores->op == FRIT_OP_DOT)
        return p->facts[scores->id].is_score = true;
    const frit_node *mask = scores->op == FRIT_OP_SELECT ? scores->operands[0] : scores;
    if (mask != scores && mask->op == FRIT_OP_BROADCAST && !frit_is_reshape(mask))
        p->facts[mask->operands[0]->id].is_mask = true;
    for (int k = 0; is_cheap(scores) && k < scores->operand_count && (*budget)-- > 0; k++)
        if (frit_type_elements(scores->operands[k]->type) == frit_type_elements(scores->type) &&
            mark_product(p, scores->operands[k], budget))
            return true;
    return false;
}

static void mark_scores(pair *p) {
    const frit_function *body = p->first->regions[1];
    for (const frit_node *const *node = body->nodes; node < body->nodes + body->node_count; node++)
        if ((*node)->op == FRIT_OP_REDUCE && frit_monoid_of((*node)->regions[0]) == FRIT_OP_MAXIMUM)
            mark_product(p, (*node)->operands[0], &(int){MOST_DEPTH});
    for (const frit_node *const *node = body->nodes; node < body->nodes + body->node_count; node++)
        for (int k = 0; is_cheap(*node) && k < (*node)->operand_count; k++)
            p->facts[(*node)->id].is_score |= p->facts[(*node)->operands[k]->id].is_score;
}

static bool is_layer_of(const pair *p, const frit_node *layer, const frit_node *stack) {
    return stack->type.shape.count && stack->type.shape.at[0] == p->counting.trips && layer->type.shape.at[0] == 1 &&
           frit_type_elements(layer->type) * p->counting.trips == frit_type_elements(stack->type);
}

/* What each trip of the first loop puts in its own layer of this carry, or NULL if the carry is no such stack. */
static const frit_node *layer_stacked(const pair *p, int64_t carry) {
    const frit_function *body = p->first->regions[1];
    const frit_node *update = body->results[carry];
    bool is_stack = update->op == FRIT_OP_DYNAMIC_UPDATE_SLICE && update->operands[0] == body->nodes[carry] &&
                    p->counting.uses[carry] == 1 && p->counting.uses[update->id] == 1 &&
                    is_layer_of(p, update->operands[1], update) &&
                    update->operands[2] == body->nodes[p->counting.counter];
    return is_stack ? update->operands[1] : NULL;
}

static bool repeats_mask(const pair *p, const frit_node *layer) {
    return layer->op == FRIT_OP_BROADCAST && !frit_is_reshape(layer) && p->facts[layer->operands[0]->id].is_mask;
}

/* What the first loop stacks for this carry of the second, or NULL. */
static const frit_node *layer_passed(const pair *p, int carry) {
    const frit_node *stack = p->second->operands[carry];
    bool is_passed = frit_producer_of(stack) == p->first && frit_is_invariant(p->second, carry);
    return is_passed ? layer_stacked(p, stack->attrs.position->index) : NULL;
}

static int count_simple_ops(const pair *p, const frit_node *node) {
    if (!frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) || frit_has_trait(node, FRIT_TRAIT_COSTLY))
        return 0;
    int ops = 1;
    for (int k = 0; k < node->operand_count; k++) {
        const fact *operand = &p->facts[node->operands[k]->id];
        if (!operand->simple_ops && !operand->is_stacked && !frit_splat_of(node->operands[k]))
            return 0;
        ops += operand->simple_ops;
    }
    return ops <= MOST_SIMPLE_OPS ? ops : 0;
}

static void mark_simple_values(pair *p) {
    for (int i = 0; i < p->second->operand_count; i++)
        if (layer_passed(p, i))
            p->facts[frit_under_reshapes(layer_passed(p, i))->id].is_stacked = true;
    const frit_function *body = p->first->regions[1];
    for (int i = body->parameter_count; i < body->node_count; i++)
        p->facts[i].simple_ops = count_simple_ops(p, body->nodes[i]);
}

/* Sorts the stacks that the second loop takes into those that stay, and those that go. Only that loop may read the
 * latter, and only in its body, once. */
static bool find_stacks(pair *p, const int *uses) {
    const int *condition_uses = frit_count_uses(p->arena, p->second->regions[0]);
    const int *body_uses = frit_count_uses(p->arena, p->second->regions[1]);
    bool has_residuals = false;
    for (int i = 0; i < p->second->operand_count; i++) {
        const frit_node *stack = p->second->operands[i];
        p->residuals[i] = -1;
        const frit_node *layer = layer_passed(p, i);
        bool is_read_once = uses[stack->id] == 1 && !condition_uses[i] && body_uses[i] == 2;
        bool is_score = layer && (p->facts[layer->id].is_score || repeats_mask(p, layer));
        if (is_score && !is_read_once)
            return false;
        if (is_score || (layer && is_read_once && p->facts[frit_under_reshapes(layer)->id].simple_ops)) {
            p->residuals[i] = (int)stack->attrs.position->index;
            has_residuals = true;
            continue;
        }
        for (; layer; layer = is_rearrangement(layer) ? layer->operands[0] : NULL)
            p->facts[layer->id].stack = stack;
    }
    return has_residuals;
}

static const frit_node *invariant_carry(pair *p, const frit_node *operand) {
    for (int i = 0; i < p->operands.count; i++)
        if (p->operands.at[i] == operand && (i >= p->second->operand_count || frit_is_invariant(p->second, i)))
            return p->parameters.at[i];
    FRIT_PUSH(p->arena, p->operands, operand);
    FRIT_PUSH(p->arena, p->parameters, frit_build_parameter(&p->b, operand->type));
    return p->parameters.at[p->parameters.count - 1];
}

/* Takes the layer out of the stack, and undoes what rearranged the node into it. */
static const frit_node *unstack(pair *p, const frit_node *node, const frit_node *stack) {
    const frit_node *value = frit_build_dynamic_slice_along(&p->b, invariant_carry(p, stack), 0, p->layer, 1);
    for (const frit_node *at = layer_stacked(p, stack->attrs.position->index); at != node; at = at->operands[0]) {
        frit_dims inverse =
            frit_dims_inverse(at->op == FRIT_OP_TRANSPOSE ? at->attrs.transpose->permutation : FRIT_NO_INTS);
        value = at->op == FRIT_OP_TRANSPOSE ? frit_build_transpose(&p->b, value, FRIT_VIEW(inverse))
                                            : frit_build_reshape(&p->b, value, at->operands[0]->type.shape);
    }
    return value;
}

static const frit_node *compute_again(pair *p, const frit_node *node, int depth);

static const frit_node *compute_parameter(pair *p, const frit_node *parameter) {
    if (frit_is_invariant(p->first, parameter->id))
        return invariant_carry(p, p->first->operands[parameter->id]);
    if (parameter->id != p->counting.counter)
        return NULL;
    frit_type type = p->layer->type;
    return frit_build_clamp(&p->b, frit_build_number(&p->b, type, 0), p->layer,
                            frit_build_number(&p->b, type, (double)p->counting.trips - 1));
}

static const frit_node *compute_op(pair *p, const frit_node *node, int depth) {
    const frit_node **operands = FRIT_ARRAY(p->arena, const frit_node *, node->operand_count);
    for (int k = 0; k < node->operand_count; k++)
        if (!(operands[k] = compute_again(p, node->operands[k], depth + 1)))
            return NULL;
    p->b.location = node->location;
    return frit_build_like(&p->b, node, operands);
}

/* Returns NULL if the node needs what the first loop has not kept. */
static const frit_node *compute_again(pair *p, const frit_node *node, int depth) {
    fact *known = &p->facts[node->id];
    if (known->again || depth > MOST_DEPTH)
        return known->again;
    if (known->stack)
        return known->again = unstack(p, node, known->stack);
    if (node->op == FRIT_OP_PARAMETER)
        return known->again = compute_parameter(p, node);
    /* This is how the second loop takes a layer of a scan's input, so the two are merged. */
    const frit_node *counter = p->first->regions[1]->nodes[p->counting.counter],
                    *input = node->operand_count ? node->operands[0] : node;
    if (node->op == FRIT_OP_DYNAMIC_SLICE && is_layer_of(p, node, input) && node->operands[1] == counter) {
        input = compute_again(p, input, depth + 1);
        return known->again = input ? frit_build_dynamic_slice_along(&p->b, input, 0, p->layer, 1) : NULL;
    }
    return known->again = is_cheap(node) || known->is_score ? compute_op(p, node, depth) : NULL;
}

/* Returns what stands for the second body's reading of a stack that goes, or NULL if nothing can. */
static const frit_node *replace_slice(pair *p, const frit_node *slice, const frit_node *const *operands) {
    if (slice->op != FRIT_OP_DYNAMIC_SLICE || !is_layer_of(p, slice, slice->operands[0]) ||
        (p->layer && p->layer != operands[1]) ||
        !frit_type_equal(operands[1]->type, p->first->operands[p->counting.counter]->type))
        return NULL;
    p->layer = operands[1];
    return compute_again(p, layer_stacked(p, p->residuals[slice->operands[0]->id]), 0);
}

static bool is_residual(const pair *p, const frit_node *node) {
    return node->op == FRIT_OP_PARAMETER && p->residuals[node->id] >= 0;
}

static const frit_function *build_second_body(pair *p, const frit_node *idle) {
    const frit_function *body = p->second->regions[1];
    const frit_node **copies = FRIT_ARRAY(p->arena, const frit_node *, body->node_count);
    for (int i = 0; i < body->parameter_count; i++) {
        FRIT_PUSH(p->arena, p->operands, p->residuals[i] < 0 ? p->second->operands[i] : idle);
        FRIT_PUSH(p->arena, p->parameters, copies[i] = frit_build_parameter(&p->b, p->operands.at[i]->type));
    }
    for (int i = body->parameter_count; i < body->node_count; i++) {
        const frit_node *node = body->nodes[i];
        const frit_node **operands = FRIT_ARRAY(p->arena, const frit_node *, node->operand_count);
        for (int k = 0; k < node->operand_count; k++) {
            operands[k] = copies[node->operands[k]->id];
            if (k && is_residual(p, node->operands[k]))
                return NULL;
        }
        p->b.location = node->location;
        copies[i] = node->operand_count && is_residual(p, node->operands[0]) ? replace_slice(p, node, operands)
                                                                             : frit_build_like(&p->b, node, operands);
        if (!copies[i])
            return NULL;
    }
    const frit_node **results = FRIT_COPY(p->arena, const frit_node *, p->parameters.at, p->parameters.count);
    for (int i = 0; i < body->result_count; i++) {
        if (is_residual(p, body->results[i]) && body->results[i]->id != i)
            return NULL;
        results[i] = copies[body->results[i]->id];
    }
    return frit_builder_end(&p->b, body->name, results, p->parameters.count);
}

/* A copy of a loop's region for other operands. Where an operand's type has changed, the region gets zeros, and a body
 * passes the operand along. */
static const frit_function *with_operands(frit_arena *arena, const frit_node *loop, int region,
                                          frit_node_list operands) {
    const frit_function *function = loop->regions[region];
    frit_builder b = frit_builder_begin(arena);
    const frit_node **parameters = FRIT_ARRAY(arena, const frit_node *, 3 * operands.count);
    const frit_node **arguments = parameters + operands.count, **results = arguments + operands.count;
    for (int i = 0; i < operands.count; i++)
        parameters[i] = frit_build_parameter(&b, operands.at[i]->type);
    for (int i = 0; i < loop->operand_count; i++)
        arguments[i] =
            operands.at[i] == loop->operands[i] ? parameters[i] : frit_build_number(&b, loop->operands[i]->type, 0);
    frit_build_inline(&b, function, arguments, results);
    for (int i = 0; region && i < operands.count; i++)
        results[i] = operands.at[i] == loop->operands[i] ? results[i] : parameters[i];
    return frit_builder_end(&b, function->name, results, function->result_count);
}

static frit_node loop_of(frit_arena *arena, const frit_node *model, frit_node_list operands,
                         const frit_function *body) {
    const frit_function *regions[] = {with_operands(arena, model, 0, operands), body};
    frit_node sketch = *model;
    sketch.operands = operands.at;
    sketch.operand_count = operands.count;
    sketch.regions = FRIT_COPY(arena, const frit_function *, regions, 2);
    return sketch;
}

static bool recompute(frit_arena *arena, const frit_node *const loops[2], const int *uses, void (*mark)(pair *p),
                      frit_node sketches[2]) {
    pair p = {arena, loops[0], loops[1], frit_count_trips(arena, loops[0]), .b = frit_builder_begin(arena)};
    if (!p.counting.trips || p.counting.first != 0)
        return false;
    p.b.simplify = frit_simplify;
    p.facts = FRIT_ARRAY(arena, fact, p.first->regions[1]->node_count);
    p.residuals = FRIT_ARRAY(arena, int, p.second->operand_count);
    mark(&p);
    /* A scalar takes the place of each stack that goes, so that the other carries keep theirs. */
    const frit_node *idle = p.first->operands[p.counting.counter];
    const frit_function *second_body = find_stacks(&p, uses) ? build_second_body(&p, idle) : NULL;
    if (!second_body)
        return false;
    int count = p.first->operand_count;
    frit_node_list operands = {FRIT_COPY(arena, const frit_node *, p.first->operands, count), count, count};
    for (int i = 0; i < p.second->operand_count; i++)
        if (p.residuals[i] >= 0)
            operands.at[p.residuals[i]] = idle;
    sketches[0] = loop_of(arena, p.first, operands, with_operands(arena, p.first, 1, operands));
    sketches[1] = loop_of(arena, p.second, p.operands, second_body);
    return true;
}

bool frit_recompute_scores(frit_arena *arena, const frit_node *const loops[2], const int *uses, frit_node sketches[2]) {
    return recompute(arena, loops, uses, mark_scores, sketches);
}

static const void *find_sketch(const frit_sweep *s, const void *sketches, const frit_node *node) {
    (void)s;
    return ((const frit_node *const *)sketches)[node->id];
}

static void take_sketch(frit_sweep *s, const frit_node *node, const void *sketch) {
    s->copies[node->id] = frit_build_like(s->b, sketch, frit_copied_operands(s, sketch));
}

/* Each loop is in at most one pair. */
static const frit_function *sweep_pairs(frit_sweep *s) {
    const frit_node **sketches = FRIT_ARRAY(s->scratch, const frit_node *, s->function->node_count);
    for (int i = 0; i < s->function->node_count; i++) {
        const frit_node *loops[] = {NULL, s->function->nodes[i]};
        for (int k = 0; loops[1]->op == FRIT_OP_WHILE && k < loops[1]->operand_count; k++) {
            const frit_node *first = frit_producer_of(loops[1]->operands[k]);
            if (first->op == FRIT_OP_WHILE && !sketches[first->id] && (!loops[0] || first->id < loops[0]->id))
                loops[0] = first;
        }
        frit_node made[2];
        if (loops[0] && recompute(s->b->arena, loops, s->uses, mark_simple_values, made)) {
            sketches[loops[0]->id] = FRIT_COPY(s->scratch, frit_node, &made[0], 1);
            sketches[i] = FRIT_COPY(s->scratch, frit_node, &made[1], 1);
        }
    }
    return frit_sweep_with(s, sketches, find_sketch, take_sketch);
}

static bool reads_earlier_loop(const frit_node *node) {
    for (int k = 0; node->op == FRIT_OP_WHILE && k < node->operand_count; k++)
        if (frit_producer_of(node->operands[k])->op == FRIT_OP_WHILE)
            return true;
    return false;
}

const frit_function *frit_recompute_simple_residuals(frit_arena *arena, const frit_function *function) {
    static frit_sweeper *const sweepers[] = {sweep_pairs};
    if (!frit_has_node(function, reads_earlier_loop))
        return function;
    return frit_run_sweeps(arena, function, &(frit_sweepers){.at = sweepers, .count = FRIT_COUNT(sweepers)});
}
