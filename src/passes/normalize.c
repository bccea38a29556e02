/* Canonicalization: removes the corner cases that every later pass would otherwise have to handle. These are ops on
 * empty arrays, dot algorithms, regions whose types differ from their operands', branches that are known or tiny, loops
 * of one trip, and carries that a loop only passes along.
 *
 *     dot(x: f32[4,0], y: f32[0,4])          ->   broadcast(0): f32[4,4]
 *     case(i, abs, negate)(x: f32[4])        ->   select(i == 0, abs(x), negate(x))
 */
#include "passes/counted_loops.h"
#include "passes/dot_algorithms.h"
#include "passes/passes.h"
#include "passes/simplify.h"

enum {
    MAX_SELECTED_ELEMENTS = 64, /* In all of a case's branches. With so few, a select is faster than a branch. */
    COSTLY_WEIGHT = 8,          /* An element of a costly op counts as so many. */
};

static bool is_empty(const frit_node *node) {
    return frit_type_elements(node->type) == 0;
}

static bool drop_if_results_are_empty(const frit_match *m) {
    if (!frit_has_trait(m->node, FRIT_TRAIT_MANY) || frit_has_effects(m->node))
        return false;
    for (int i = 0; i < m->node->result_count; i++)
        if (frit_type_elements(m->node->result_types[i]))
            return false;
    for (int i = 0; i < m->node->result_count; i++)
        m->results[i] = frit_build_constant(m->b, m->node->result_types[i], "");
    return true;
}

/* There is nothing to add up, or to gather from. */
static bool zero_if_operand_is_empty(const frit_match *m) {
    bool has_nothing = is_empty(m->node->operands[0]) ||
                       (m->node->op != FRIT_OP_GATHER && is_empty(m->node->operands[m->node->operand_count - 1]));
    return has_nothing && frit_replace(m, frit_build_number(m->b, m->node->type, 0));
}

/* Converts the operands of a reduction or a scatter to the types that its region works in, which are its results'. */
static const frit_node *const *promote_operands(const frit_match *m) {
    const frit_node *node = m->node;
    int count = frit_result_count(node);
    const frit_node **operands = FRIT_COPY(m->b->arena, const frit_node *, node->operands, node->operand_count);
    for (int i = 0; i < count; i++) {
        /* A scatter has its indices in the middle. */
        int second = node->operand_count - count + i;
        operands[i] = frit_build_convert(m->b, operands[i], node->result_types[i].dtype);
        operands[second] = frit_build_convert(m->b, operands[second], node->result_types[i].dtype);
    }
    return operands;
}

static bool normalize_reduction(const frit_match *m) {
    frit_node node = *m->node;
    node.operands = promote_operands(m);
    if (node.op == FRIT_OP_REDUCE && is_empty(node.operands[0])) {
        for (int i = 0; i < node.result_count; i++)
            m->results[i] = frit_build_broadcast(m->b, node.operands[node.result_count + i], node.result_types[i].shape,
                                                 FRIT_NO_INTS);
        return true;
    }
    if (node.op == FRIT_OP_SCATTER && is_empty(node.operands[node.operand_count - 1])) {
        memcpy(m->results, node.operands, (size_t)node.result_count * sizeof(const frit_node *));
        return true;
    }
    frit_build_results(m->b, node, m->results);
    return true;
}

static bool take_known_branch(const frit_match *m) {
    int64_t index = 0;
    if (m->node->region_count > 1 && !frit_constant_index(m->node->operands[0], &index))
        return false;
    if (index < 0 || index >= m->node->region_count)
        index = m->node->region_count - 1;
    frit_build_inline(m->b, m->node->regions[index], m->node->operands + 1, m->results);
    return true;
}

static bool are_branches_cheap(const frit_match *m) {
    int64_t elements = 0;
    for (int r = 0; r < m->node->region_count; r++) {
        const frit_function *branch = m->node->regions[r];
        for (int i = branch->parameter_count; i < branch->node_count; i++) {
            const frit_node *node = branch->nodes[i];
            if (!frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE | FRIT_TRAIT_VIEW) && node->op != FRIT_OP_CONSTANT)
                return false;
            int64_t weight = frit_has_trait(node, FRIT_TRAIT_COSTLY) ? COSTLY_WEIGHT : 1;
            elements = frit_add_saturating(elements, weight * frit_type_elements(node->type));
        }
    }
    for (int i = 0; i < m->node->result_count; i++) {
        if (m->node->result_types[i].dtype == FRIT_TOKEN)
            return false;
        elements = frit_add_saturating(elements, frit_type_elements(m->node->result_types[i]));
    }
    return m->on_scalars || elements <= MAX_SELECTED_ELEMENTS;
}

/* If-conversion: computes every branch, and selects. That is safe because no op traps. */
static bool if_convert(const frit_match *m) {
    if (!are_branches_cheap(m))
        return false;
    const frit_node *node = m->node, *index = node->operands[0];
    const frit_node **taken = FRIT_ARRAY(m->b->arena, const frit_node *, node->result_count);
    frit_build_inline(m->b, node->regions[node->region_count - 1], node->operands + 1, m->results);
    for (int r = 0; r < node->region_count - 1; r++) {
        const frit_node *chosen = frit_build_compare(m->b, FRIT_EQ, index, frit_build_number(m->b, index->type, r));
        frit_build_inline(m->b, node->regions[r], node->operands + 1, taken);
        for (int i = 0; i < node->result_count; i++)
            m->results[i] = frit_build_select(m->b, chosen, taken[i], m->results[i]);
    }
    return true;
}

static bool inline_only_trip(const frit_match *m) {
    if (frit_count_trips(m->b->arena, m->node).trips != 1)
        return false;
    frit_build_inline(m->b, m->node->regions[1], m->node->operands, m->results);
    return true;
}

/* After the loop, an invariant carry is replaced by its initial value. */
static bool forward_invariants(const frit_match *m) {
    frit_build_results(m->b, *m->node, m->results);
    for (int i = 0; i < m->node->result_count; i++)
        if (frit_is_invariant(m->node, i))
            m->results[i] = m->node->operands[i];
    return true;
}

static const frit_rule rules[] = {
    {FRIT_ANY_OP, "drop-empty-results", drop_if_results_are_empty},
    {FRIT_OP_DOT, "empty-dot", zero_if_operand_is_empty},
    {FRIT_OP_DOT, "spell-out-algorithm", frit_spell_out_algorithm},
    {FRIT_OP_CONVOLUTION, "empty-convolution", zero_if_operand_is_empty},
    {FRIT_OP_GATHER, "empty-gather", zero_if_operand_is_empty},
    {FRIT_OP_FFT, "empty-fft", zero_if_operand_is_empty},
    {FRIT_OP_REDUCE, "promote-reduce", normalize_reduction},
    {FRIT_OP_REDUCE_WINDOW, "promote-reduce-window", normalize_reduction},
    {FRIT_OP_SCATTER, "promote-scatter", normalize_reduction},
    {FRIT_OP_CASE, "known-branch", take_known_branch},
    {FRIT_OP_CASE, "if-convert", if_convert},
    {FRIT_OP_WHILE, "only-trip", inline_only_trip},
    {FRIT_OP_WHILE, "forward-invariants", forward_invariants},
};

const frit_pass frit_normalize_pass = FRIT_PASS("normalize", rules);
