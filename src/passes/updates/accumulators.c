/* A sum with a sparse term that a case or a loop makes moves into it, where sums.c can turn it into an update. The
 * gradient of a lookup under a cond, or in a scan within a scan, has such a sum.
 *
 *     x + case(p, zeros with [i] = u, zeros)     ->   case(p, x + (zeros with [i] = u), x)
 *     t = zeros; for j: t += term(j);  x + t     ->   t = x; for j: t += term(j)
 *
 * The second regroups a sum, and so does taking such a term out of a sum of several. */
#include "passes/rewrite.h"
#include "passes/updates/sparse_terms.h"

enum { MAX_TERMS = 16 };

/* The operands of a tree of adds, whose inner values nothing else reads. */
typedef struct terms {
    const frit_node *at[2 * MAX_TERMS];
    int count;
} terms;

static bool gather_terms(const int *uses, const frit_node *node, int depth, terms *t) {
    if (node->op == FRIT_OP_ADD && (!depth || uses[node->id] == 1))
        return depth < MAX_TERMS && gather_terms(uses, node->operands[0], depth + 1, t) &&
               gather_terms(uses, node->operands[1], depth + 1, t);
    if (t->count == MAX_TERMS)
        return false;
    t->at[t->count++] = node;
    return true;
}

/* How often each region that has been looked at uses its nodes. */
typedef struct region_uses {
    const frit_function *region;
    const int *uses;
} region_uses;

typedef struct finder {
    frit_arena *arena;
    frit_table *known;
} finder;

static bool is_for_region(const void *item, const void *region) {
    return ((const region_uses *)item)->region == region;
}

static const int *uses_in(const finder *f, const frit_function *region) {
    uint64_t hash = frit_hash_word(0, (uintptr_t)region);
    region_uses *found = frit_table_find(f->known, hash, is_for_region, region);
    if (!found) {
        found = FRIT_NEW(f->arena, region_uses);
        *found = (region_uses){region, frit_count_uses(f->arena, region)};
        frit_table_add(f->arena, f->known, hash, found);
    }
    return found->uses;
}

static bool is_made_inside(const finder *f, const int *uses, const frit_node *value);

/* Whether a region's result is a sum of sparse terms and, unless that is NULL, of one carry. */
static bool sums_sparse_terms(const finder *f, const frit_function *region, int result, const frit_node *carry) {
    const int *uses = uses_in(f, region);
    const frit_node *sum = region->results[result];
    terms t = {0};
    if (!gather_terms(uses, sum, 0, &t) || (carry && (uses[carry->id] != 1 || uses[sum->id] != 1)))
        return false;
    bool has_carry = !carry;
    for (int i = 0; i < t.count; i++) {
        has_carry |= t.at[i] == carry;
        if (t.at[i] != carry && !frit_is_sparse_term(t.at[i]) && !is_made_inside(f, uses, t.at[i]))
            return false;
    }
    return has_carry;
}

/* Whether it is a sparse term from a case or a loop, with one reader. */
static bool is_made_inside(const finder *f, const int *uses, const frit_node *value) {
    const frit_node *control = frit_producer_of(value);
    if ((control->op != FRIT_OP_WHILE && control->op != FRIT_OP_CASE) || uses[value->id] != 1)
        return false;
    int k = (int)value->attrs.position->index;
    if (control->op == FRIT_OP_WHILE)
        return frit_is_zeros(control->operands[k]) && !uses_in(f, control->regions[0])[k] &&
               sums_sparse_terms(f, control->regions[1], k, control->regions[1]->nodes[k]);
    bool has_term = false;
    for (int r = 0; r < control->region_count; r++) {
        if (frit_is_zeros(control->regions[r]->results[k]))
            continue;
        if (!sums_sparse_terms(f, control->regions[r], k, NULL))
            return false;
        has_term = true;
    }
    return has_term;
}

/* Narrow floats would lose small terms in a large sum. */
static bool may_move(const frit_sweep *s, const frit_node *sum) {
    return sum->op == FRIT_OP_ADD && frit_type_elements(sum->type) >= FRIT_MIN_UPDATED_ELEMENTS &&
           frit_may_keep_negative_zeros(s, sum->type.dtype) && !frit_is_narrow_float(sum->type.dtype);
}

/* The dense terms come first, then those of cases and loops in the order that they run in, and then the rest. */
static int rank_of(const frit_sweep *s, const finder *f, const frit_node *term) {
    if (is_made_inside(f, s->uses, term))
        return frit_producer_of(term)->id;
    return frit_is_sparse_term(term) ? s->function->node_count : -1;
}

static bool is_chain(const frit_sweep *s, const frit_node *sum, const terms *t) {
    for (int i = t->count - 1; i > 0; i--, sum = sum->operands[0])
        if (sum->op != FRIT_OP_ADD || sum->operands[1] != t->at[i] || (i < t->count - 1 && s->uses[sum->id] != 1))
            return false;
    return true;
}

/* Takes the sum apart if it is only of sparse terms, with some from cases or loops. */
static bool gather_addends(const frit_sweep *s, const finder *f, const frit_node *addend, terms *t) {
    terms inner = {0};
    bool is_sparse = gather_terms(s->uses, addend, 1, &inner), has_control = false;
    for (int i = 0; is_sparse && i < inner.count; i++) {
        bool is_inside = is_made_inside(f, s->uses, inner.at[i]);
        has_control |= is_inside;
        is_sparse = is_inside || frit_is_sparse_term(inner.at[i]);
    }
    if (!is_sparse || !has_control)
        inner = (terms){{addend}, 1};
    for (int i = 0; i < inner.count; i++)
        t->at[t->count++] = inner.at[i];
    return is_sparse && has_control;
}

static const void *match_sum(const frit_sweep *s, const void *f, const frit_node *sum) {
    terms t = {0};
    if (!may_move(s, sum))
        return NULL;
    bool has_control = gather_addends(s, f, sum->operands[0], &t);
    if (!gather_addends(s, f, sum->operands[1], &t) && !has_control)
        return NULL;
    int ranks[FRIT_COUNT(t.at)];
    for (int i = 0; i < t.count; i++) {
        const frit_node *term = t.at[i];
        int rank = rank_of(s, f, term), j = i;
        for (; j > 0 && ranks[j - 1] > rank; j--) {
            ranks[j] = ranks[j - 1];
            t.at[j] = t.at[j - 1];
        }
        ranks[j] = rank;
        t.at[j] = term;
    }
    return is_chain(s, sum, &t) ? NULL : FRIT_COPY(s->scratch, terms, &t, 1);
}

static void regroup(frit_sweep *s, const frit_node *node, const void *matched) {
    const terms *t = matched;
    const frit_node *sum = s->copies[t->at[0]->id];
    for (int i = 1; i < t->count; i++)
        sum = frit_build_binary(s->b, FRIT_OP_ADD, sum, s->copies[t->at[i]->id]);
    frit_replace_node(s, node, sum);
}

static const void *match_control(const frit_sweep *s, const void *sums, const frit_node *node) {
    (void)s;
    const frit_node_list *own = (const frit_node_list *)sums + node->id;
    return own->count ? own : NULL;
}

static int result_added_by(const frit_node *sum) {
    return (int)sum->operands[1]->attrs.position->index;
}

/* The branch with one more parameter for each sum, which it adds to that sum's result. */
static const frit_function *add_in_branch(const frit_sweep *s, const frit_function *branch, frit_node_list sums) {
    frit_builder b = frit_builder_nested(s->b);
    const frit_node **parameters = FRIT_ARRAY(s->scratch, const frit_node *, branch->parameter_count),
                    **results = FRIT_ARRAY(s->scratch, const frit_node *, branch->result_count);
    for (int k = 0; k < branch->parameter_count; k++)
        parameters[k] = frit_build_parameter(&b, branch->nodes[k]->type);
    frit_build_inline(&b, branch, parameters, results);
    for (int i = 0; i < sums.count; i++) {
        const frit_node *x = frit_build_parameter(&b, sums.at[i]->type), **term = &results[result_added_by(sums.at[i])];
        *term = frit_is_zeros(*term) ? x : frit_build_binary(&b, FRIT_OP_ADD, x, *term);
    }
    return frit_builder_end(&b, (frit_str){0}, results, branch->result_count);
}

static void move_sums_in(frit_sweep *s, const frit_node *old, const void *matched) {
    const frit_node_list *sums = matched;
    frit_node control = *old;
    frit_node_list operands = {frit_copied_operands(s, old), old->operand_count, old->operand_count};
    for (int i = 0; i < sums->count; i++) {
        const frit_node *x = frit_copy_early(s, sums->at[i]->operands[0]);
        if (old->op == FRIT_OP_WHILE)
            operands.at[result_added_by(sums->at[i])] = x;
        else
            FRIT_PUSH(s->scratch, operands, x);
    }
    s->b->location = old->location;
    const frit_function **regions = FRIT_COPY(s->scratch, const frit_function *, old->regions, old->region_count);
    for (int r = 0; old->op == FRIT_OP_CASE && r < old->region_count; r++)
        regions[r] = add_in_branch(s, regions[r], *sums);
    control.regions = regions;
    control.operand_count = operands.count;
    s->copies[old->id] = frit_build_like(s->b, &control, operands.at);
    for (int i = 0; i < sums->count; i++)
        s->copies[sums->at[i]->id] = frit_build_result(s->b, s->copies[old->id], result_added_by(sums->at[i]));
}

static bool has_control(const frit_function *function) {
    for (int i = 0; i < function->node_count; i++)
        if (function->nodes[i]->op == FRIT_OP_WHILE || function->nodes[i]->op == FRIT_OP_CASE)
            return true;
    return false;
}

const frit_function *frit_sweep_accumulators(frit_sweep *s) {
    const frit_function *function = s->function;
    if (!has_control(function))
        return function;
    const finder *f = &(finder){s->scratch, &(frit_table){0}};
    const frit_function *regrouped = frit_sweep_with(s, f, match_sum, regroup);
    if (regrouped != function)
        return regrouped;
    frit_node_list *sums = FRIT_ARRAY(s->scratch, frit_node_list, function->node_count); /* For each control op. */
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *sum = function->nodes[i];
        if (!may_move(s, sum) || !is_made_inside(f, s->uses, sum->operands[1]))
            continue;
        const frit_node *control = frit_producer_of(sum->operands[1]);
        if (frit_can_copy_early(sum->operands[0], control))
            FRIT_PUSH(s->scratch, sums[control->id], sum);
    }
    return frit_sweep_with(s, sums, match_control, move_sums_in);
}
