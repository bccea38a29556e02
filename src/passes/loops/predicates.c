/* vmap turns a `while` into a loop that runs until every member of the batch is done, and that keeps the state of those
 * that are. It tests the members in the condition, and again in the body. This tests them once, and carries the answer:
 *
 *     while any(f(x)): x = select(f(x), g(x), x)    ->    p = f(x)
 *                                                         while any(p): x = select(p, g(x), x); p = p and f(x)
 *
 * The two tests can then never round differently, and it is plain to see that a member that is done stays so. */
#include "passes/counted_loops.h"
#include "passes/loops/batches.h"
#include "passes/loops/loops.h"
#include "passes/updates/parts.h"

enum { MAX_TEST_NODES = 1024 };

/* Whether a node of the condition and one of the body compute the same. `twins` has the pairs found so far. */
static bool are_twins(const frit_node **twins, const frit_node *ours, const frit_node *theirs) {
    if (twins[ours->id])
        return twins[ours->id] == theirs;
    bool same = ours->operand_count == theirs->operand_count && frit_same_operation(ours, theirs);
    for (int k = 0; same && k < ours->operand_count; k++)
        same = are_twins(twins, ours->operands[k], theirs->operands[k]);
    twins[ours->id] = same ? theirs : NULL;
    return same;
}

/* The array that says where the carry changes, or NULL. */
static const frit_node *mask_of(const frit_function *body, int carry) {
    const frit_node *next = body->results[carry];
    if (next->op != FRIT_OP_SELECT || next->operands[2] != body->nodes[carry])
        return NULL;
    const frit_node *mask = next->operands[0];
    if (mask->op != FRIT_OP_BROADCAST && !frit_is_reshape(mask))
        return mask;
    return frit_under_reshapes(mask->operands[0]);
}

/* Whether `p and f(x)` is just `f(x)`: each member's test reads only state of its own, which stays as it is once the
 * test fails. */
static bool members_stay_done(frit_arena *arena, const frit_node *loop, const frit_node *const *twins,
                              const frit_node *test) {
    for (int k = 0; k < loop->operand_count; k++)
        if (twins[k] && !frit_is_invariant(loop, k) && mask_of(loop->regions[1], k) != test)
            return false;
    const frit_batches *batches = frit_find_batches(arena, loop);
    for (int d = 0; batches && d < test->type.shape.count; d++) {
        frit_batch_class members = frit_batch_at(batches, &batches->regions[1], test, d);
        if (test->type.shape.at[d] > 1 && (members.rows != test->type.shape.at[d] || members.is_summed))
            return false;
    }
    return batches != NULL;
}

static bool is_control(const frit_node *node) {
    return node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE;
}

/* Returns the body's test. */
static const void *match(const frit_sweep *s, const void *context, const frit_node *loop) {
    (void)context;
    const frit_node *any = loop->op == FRIT_OP_WHILE ? frit_find_any_test(loop) : NULL, *test = NULL;
    if (!any || frit_under_reshapes(any->operands[0])->op == FRIT_OP_PARAMETER ||
        loop->regions[0]->node_count > MAX_TEST_NODES + loop->operand_count ||
        frit_has_node(loop->regions[0], is_control))
        return NULL;
    for (int k = 0; k < loop->operand_count && !test; k++)
        test = mask_of(loop->regions[1], k);
    const frit_node **twins = FRIT_ARRAY(s->scratch, const frit_node *, loop->regions[0]->node_count);
    bool is_vmapped = test && are_twins(twins, frit_under_reshapes(any->operands[0]), test) &&
                      members_stay_done(s->scratch, loop, twins, test);
    return is_vmapped ? test : NULL;
}

/* Returns the copy of each node. */
static const frit_node **inline_replacing(frit_builder *b, const frit_function *function,
                                          const frit_node *const *arguments, const frit_node *old,
                                          const frit_node *replacement) {
    const frit_node **copies = FRIT_ARRAY(b->arena, const frit_node *, function->node_count);
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        const frit_node **operands = FRIT_ARRAY(b->arena, const frit_node *, node->operand_count);
        for (int k = 0; k < node->operand_count; k++)
            operands[k] = copies[node->operands[k]->id];
        b->location = node->location;
        copies[i] = i < function->parameter_count ? arguments[i]
                    : node == old                 ? replacement
                                                  : frit_build_like(b, node, operands);
    }
    return copies;
}

static void rewrite(frit_sweep *s, const frit_node *loop, const void *body_test) {
    const frit_function *condition = loop->regions[0], *body = loop->regions[1];
    const frit_node *test = frit_under_reshapes(frit_find_any_test(loop)->operands[0]);
    int count = loop->operand_count;
    frit_node_list starts = {frit_copied_operands(s, loop), count, count};
    const frit_node *first_test = inline_replacing(s->b, condition, starts.at, NULL, NULL)[test->id];
    FRIT_PUSH(s->scratch, starts, first_test);

    frit_builder builders[] = {frit_builder_nested(s->b), frit_builder_nested(s->b)};
    const frit_node **copies[2], **carries = FRIT_ARRAY(s->scratch, const frit_node *, count + 1);
    for (int r = 0; r < 2; r++) {
        for (int k = 0; k <= count; k++)
            carries[k] = frit_build_parameter(&builders[r], starts.at[k]->type);
        copies[r] = inline_replacing(&builders[r], loop->regions[r], carries, r ? body_test : test, carries[count]);
    }
    for (int k = 0; k < count; k++)
        carries[k] = copies[1][body->results[k]->id];
    const frit_node *next_test = inline_replacing(&builders[1], condition, carries, NULL, NULL)[test->id];
    carries[count] = frit_build_binary(&builders[1], FRIT_OP_AND, carries[count], next_test);
    const frit_function *regions[] = {
        frit_builder_end(&builders[0], condition->name, &copies[0][condition->results[0]->id], 1),
        frit_builder_end(&builders[1], body->name, carries, count + 1)};
    s->b->location = loop->location;
    s->copies[loop->id] = frit_build_loop(s->b, starts, regions);
}

static const frit_function *sweep_loops(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match, rewrite);
}

const frit_function *frit_carry_predicates(frit_arena *arena, const frit_function *function) {
    return frit_run_sweeps(arena, function, &(frit_sweepers){.outside_in = sweep_loops});
}
