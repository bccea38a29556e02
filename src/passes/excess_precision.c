/* Computes a formula of bf16 values in f32, and rounds only its result, as XLA does.
 *
 *     multiply(tanh(add(x, y)), x): bf16   ->   bf16(multiply(tanh(add(f32(x), f32(y))), f32(x)))
 *
 * A *formula* is arithmetic with one result: nothing else reads the values within it, so nothing can compare them with
 * their roundings, and they seldom have to be stored. A value that has a twin (value_numbers.h) stays unrounded only if
 * the twin does. All this is settled in the graph, so no later stage can change a value's bits. */
#include "passes/passes.h"
#include "passes/value_numbers.h"

typedef struct twins {
    uint64_t number;
    bool are_rounded;
} twins;

typedef struct inner_value {
    const frit_node *node;
    const twins *twins;
} inner_value;

typedef struct formulas {
    frit_table twins, inner_values;
} formulas;

static bool is_arithmetic(const frit_node *node) {
    if (node->type.dtype != FRIT_BF16)
        return false;
    switch (node->op) {
    case FRIT_OP_ADD:
    case FRIT_OP_SUBTRACT:
    case FRIT_OP_MULTIPLY:
    case FRIT_OP_NEGATE:
    case FRIT_OP_ABS:
    case FRIT_OP_MAXIMUM:
    case FRIT_OP_MINIMUM: return true;
    default: return frit_has_trait(node, FRIT_TRAIT_COSTLY) && node->op != FRIT_OP_REMAINDER;
    }
}

static bool widens(const frit_node *node) {
    return node->op == FRIT_OP_CONVERT && node->type.dtype == FRIT_F32 && node->operands[0]->type.dtype == FRIT_BF16;
}

static bool has_number(const void *item, const void *key) {
    return ((const twins *)item)->number == *(const uint64_t *)key;
}

static void note_value(const frit_numbering *n, const frit_node *node, bool is_inner) {
    formulas *found = n->context;
    uint64_t number = frit_number_of(n, node).number;
    twins *all = frit_table_find(&found->twins, number, has_number, &number);
    if (!all) {
        all = FRIT_COPY(n->arena, twins, &(twins){.number = number}, 1);
        frit_table_add(n->arena, &found->twins, number, all);
    }
    all->are_rounded |= !is_inner;
    if (is_inner)
        frit_table_add(n->arena, &found->inner_values, frit_hash_word(0, (uintptr_t)node),
                       FRIT_COPY(n->arena, inner_value, (&(inner_value){node, all}), 1));
}

/* What a value's readers have in common: the id of their formula's result, or one of these. */
enum { UNREAD = 0, SUMS = -1, NOTHING = -2 };

/* What this reader asks of its operand. JAX widens the terms of a sum, and that conversion can end a formula too. */
static int formula_of_reader(const frit_numbering *n, const frit_node *reader, int operand, int shared) {
    bool adds = reader->op == FRIT_OP_ADD || reader->op == FRIT_OP_SUBTRACT;
    if (is_arithmetic(reader) && !(adds && frit_may_cancel(n, reader, operand)))
        return shared > 0 ? shared : reader->id;
    if (widens(reader) && shared == SUMS)
        return reader->id;
    return reader->op == FRIT_OP_REDUCE && frit_monoid_of(reader->regions[0]) == FRIT_OP_ADD ? SUMS : NOTHING;
}

static void find_inner_values(const frit_numbering *n) {
    const frit_function *function = n->function;
    int *shared = FRIT_ARRAY(n->arena, int, function->node_count);
    for (int i = 0; i < function->result_count; i++)
        shared[function->results[i]->id] = NOTHING;
    for (int i = function->node_count - 1; i >= 0; i--) {
        const frit_node *node = function->nodes[i];
        if (is_arithmetic(node))
            note_value(n, node, shared[i] > 0);
        for (int k = 0; k < node->operand_count; k++) {
            int formula = formula_of_reader(n, node, k, shared[i]), *so_far = &shared[node->operands[k]->id];
            *so_far = *so_far == UNREAD || *so_far == formula ? formula : NOTHING;
        }
    }
}

static const void *find_formulas(frit_arena *arena, const frit_function *function) {
    formulas *found = FRIT_NEW(arena, formulas);
    frit_number_values(arena, function, find_inner_values, found);
    return found;
}

static bool is_for_node(const void *item, const void *key) {
    return ((const inner_value *)item)->node == key;
}

static bool is_unrounded(const formulas *found, const frit_node *node) {
    const inner_value *value =
        frit_table_find(&found->inner_values, frit_hash_word(0, (uintptr_t)node), is_for_node, node);
    return value && !value->twins->are_rounded;
}

/* Each op of a formula becomes a rounding of its f32 form, so its readers find that form as the rounding's operand. */
static const frit_node *wide_operand(const frit_match *m, int operand) {
    const frit_node *x = m->node->operands[operand];
    bool has_wide_form = x->op == FRIT_OP_CONVERT && is_unrounded(m->analysis, m->original->operands[operand]);
    return frit_build_convert(m->b, has_wide_form ? x->operands[0] : x, FRIT_F32);
}

static bool compute_in_f32(const frit_match *m) {
    if (!is_arithmetic(m->node) && !widens(m->node))
        return false;
    bool is_in_formula = is_unrounded(m->analysis, m->original);
    for (int k = 0; k < m->node->operand_count; k++)
        is_in_formula |= is_unrounded(m->analysis, m->original->operands[k]);
    if (!is_in_formula)
        return false;
    const frit_node *operands[2];
    for (int k = 0; k < m->node->operand_count; k++)
        operands[k] = wide_operand(m, k);
    return frit_replace(m, frit_build_convert(m->b, frit_build_like(m->b, m->node, operands), m->node->type.dtype));
}

static const frit_rule rules[] = {{FRIT_ANY_OP, "compute-in-f32", compute_in_f32}};

const frit_pass frit_excess_precision_pass = {"excess-precision", rules, FRIT_COUNT(rules), find_formulas};

bool frit_has_bf16_arithmetic(const frit_function *function) {
    return frit_has_node(function, is_arithmetic);
}
