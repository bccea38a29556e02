#include "passes/sweep.h"

#include "passes/rewrite.h"
#include "passes/simplify.h"

enum {
    MAX_ROUNDS = 8, /* A round undoes one level of nested selects or slices. */
    MAX_EARLY_NODES = 64,
};

void frit_begin_sweep(frit_sweep *s) {
    *s->b = frit_builder_begin(s->b->arena);
    s->b->simplify = frit_simplify;
    s->copies = FRIT_ARRAY(s->scratch, const frit_node *, s->function->node_count);
    s->results = FRIT_ARRAY(s->scratch, const frit_node **, s->function->node_count);
    for (int i = 0; i < s->function->parameter_count; i++) {
        s->b->location = s->function->nodes[i]->location;
        s->copies[i] = frit_build_parameter(s->b, s->function->nodes[i]->type);
    }
}

const frit_function *frit_end_sweep(frit_sweep *s) {
    const frit_function *old = s->function;
    const frit_node **results = FRIT_ARRAY(s->scratch, const frit_node *, old->result_count);
    for (int i = 0; i < old->result_count; i++)
        results[i] = s->copies[old->results[i]->id];
    return frit_builder_end(s->b, old->name, results, old->result_count);
}

const frit_node **frit_copied_operands(const frit_sweep *s, const frit_node *node) {
    const frit_node **operands = FRIT_ARRAY(s->scratch, const frit_node *, node->operand_count);
    for (int k = 0; k < node->operand_count; k++)
        operands[k] = s->copies[node->operands[k]->id];
    return operands;
}

void frit_copy_node(frit_sweep *s, const frit_node *node) {
    const frit_node **results = node->op == FRIT_OP_RESULT ? s->results[node->operands[0]->id] : NULL;
    s->b->location = node->location;
    s->copies[node->id] =
        results ? results[node->attrs.position->index] : frit_build_like(s->b, node, frit_copied_operands(s, node));
}

void frit_replace_node(frit_sweep *s, const frit_node *node, const frit_node *value) {
    if (frit_has_trait(node, FRIT_TRAIT_MANY))
        s->results[node->id] = FRIT_COPY(s->scratch, const frit_node *, &value, 1);
    else
        s->copies[node->id] = value;
}

const frit_function *frit_sweep_with(frit_sweep *s, const void *context, frit_sweep_match *match,
                                     frit_sweep_rewrite *rewrite) {
    const frit_function *function = s->function;
    const void **matches = NULL;
    for (int i = function->parameter_count; i < function->node_count; i++) {
        const void *found = match(s, context, function->nodes[i]);
        if (!found)
            continue;
        matches = matches ? matches : FRIT_ARRAY(s->scratch, const void *, function->node_count);
        matches[i] = found;
    }
    if (!matches)
        return function;
    frit_begin_sweep(s);
    for (int i = function->parameter_count; i < function->node_count; i++) {
        s->b->location = function->nodes[i]->location;
        if (matches[i])
            rewrite(s, function->nodes[i], matches[i]);
        else if (!s->copies[i])
            frit_copy_node(s, function->nodes[i]);
    }
    return frit_end_sweep(s);
}

frit_sweep frit_begin_copy(const frit_sweep *s, const frit_function *region, frit_builder *b) {
    *b = frit_builder_nested(s->b);
    frit_sweep inner = {.scratch = s->scratch, .function = region, .b = b};
    frit_begin_sweep(&inner);
    return inner;
}

void frit_copy_the_rest(frit_sweep *s) {
    for (int i = s->function->parameter_count; i < s->function->node_count; i++)
        if (!s->copies[i])
            frit_copy_node(s, s->function->nodes[i]);
}

static bool is_independent(const frit_node *node, const frit_node *current, int *budget) {
    if (node->id < current->id)
        return true;
    if (--*budget < 0 || node == current || frit_has_effects(node) || node->op == FRIT_OP_WHILE ||
        node->op == FRIT_OP_CASE)
        return false;
    for (int k = 0; k < node->operand_count; k++)
        if (!is_independent(node->operands[k], current, budget))
            return false;
    return true;
}

const frit_node *frit_copy_early(frit_sweep *s, const frit_node *node) {
    if (!s->copies[node->id] && !s->results[node->id]) {
        for (int k = 0; k < node->operand_count; k++)
            frit_copy_early(s, node->operands[k]);
        frit_copy_node(s, node);
    }
    return s->copies[node->id];
}

bool frit_can_copy_early(const frit_node *node, const frit_node *current) {
    return is_independent(node, current, &(int){MAX_EARLY_NODES});
}

const frit_function *frit_end_region(const frit_sweep *s, frit_builder *b, const frit_node *const *results, int count) {
    return frit_run_sweeps(b->arena, frit_builder_end(b, (frit_str){0}, results, count), s->sweepers);
}

/* Returns the regions of a loop or a case, if any of them changes. */
static const void *rewrite_regions(const frit_sweep *s, const void *context, const frit_node *node) {
    (void)context;
    if (node->op != FRIT_OP_WHILE && node->op != FRIT_OP_CASE)
        return NULL;
    const frit_function **regions = FRIT_ARRAY(s->scratch, const frit_function *, node->region_count);
    bool changed = false;
    for (int r = 0; r < node->region_count; r++) {
        regions[r] = frit_run_sweeps(s->b->arena, node->regions[r], s->sweepers);
        changed |= regions[r] != node->regions[r];
    }
    return changed ? (const void *)regions : NULL;
}

void frit_take_regions(frit_sweep *s, const frit_node *node, const void *regions) {
    frit_node control = *node;
    control.regions = (const frit_function *const *)regions;
    s->copies[node->id] = frit_build_like(s->b, &control, frit_copied_operands(s, node));
}

static const frit_function *sweep_regions(frit_sweep *s) {
    return frit_sweep_with(s, NULL, rewrite_regions, frit_take_regions);
}

static bool apply(frit_sweep *s, frit_sweeper *sweep) {
    s->uses = s->uses ? s->uses : frit_count_uses(s->scratch, s->function);
    const frit_function *function = sweep(s);
    if (function == s->function)
        return false;
    s->function = function;
    s->uses = NULL;
    frit_arena_end(s->scratch);
    return true;
}

const frit_function *frit_run_sweeps(frit_arena *arena, const frit_function *function, const frit_sweepers *sweepers) {
    frit_builder b = frit_builder_begin(arena);
    frit_sweep s = {.scratch = frit_arena_child(arena), .function = function, .sweepers = sweepers, .b = &b};
    for (int round = 0; sweepers->outside_in && round < MAX_ROUNDS && apply(&s, sweepers->outside_in);)
        round++;
    apply(&s, sweep_regions);
    for (int round = 0, changed = true; changed && round < MAX_ROUNDS; round++) {
        changed = false;
        for (int i = 0; i < sweepers->count; i++)
            changed |= apply(&s, sweepers->at[i]);
    }
    frit_arena_end(s.scratch);
    return s.function;
}
