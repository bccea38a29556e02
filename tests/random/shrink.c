/* Shrinks a failing program by small edits, keeping each one after which it still fails and is smaller. */
#include "ir/compose.h"
#include "ir/eval/eval.h"
#include "random/program.h"

typedef enum edit_kind {
    EDIT_RETURN_ONLY,  /* The node, of the main function, becomes the only result. */
    EDIT_DROP_RESULT,  /* The main function no longer returns the node. */
    EDIT_TO_PARAMETER, /* The node, of the main function, becomes a parameter that has its value. */
    EDIT_INLINE,       /* The loop, case or call becomes one run of its last region. */
    EDIT_TO_EARLIER,   /* The node becomes an operand, or else a parameter, of the same type. */
    EDIT_TO_ONES,      /* The node, of a region, becomes a constant. */
    EDIT_DONATE_NOTHING,
    EDIT_KIND_COUNT
} edit_kind;

typedef struct editor {
    frit_arena *arena;
    edit_kind kind;
    const frit_node *target;
} editor;

typedef FRIT_VECTOR(const frit_node *) node_list;

const void **evaluate_every_node(frit_arena *arena, const frit_function *function, const void *const *arguments) {
    node_list nodes = {0};
    for (int id = 0; id < function->node_count; id++)
        if (!frit_has_trait(function->nodes[id], FRIT_TRAIT_MANY))
            FRIT_PUSH(arena, nodes, function->nodes[id]);
    frit_function everything = *function;
    everything.results = nodes.at;
    everything.result_count = nodes.count;
    const void **results = FRIT_ARRAY(arena, const void *, nodes.count);
    const void **values = FRIT_ARRAY(arena, const void *, function->node_count);
    frit_evaluate(arena, &everything, arguments, results);
    for (int i = 0; i < nodes.count; i++)
        values[nodes.at[i]->id] = results[i];
    return values;
}

/* The regions of other ops are left alone, as the bounds rely on their form. */
static bool is_control(const frit_node *node) {
    return node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE || node->op == FRIT_OP_CALL;
}

static void list_nodes(frit_arena *arena, const frit_function *function, node_list *nodes) {
    for (int id = 0; id < function->node_count; id++) {
        const frit_node *node = function->nodes[id];
        FRIT_PUSH(arena, *nodes, node);
        for (int r = 0; is_control(node) && r < node->region_count; r++)
            list_nodes(arena, node->regions[r], nodes);
    }
}

static int size_of(frit_arena *arena, const program *p) {
    node_list nodes = {0};
    list_nodes(arena, p->module.main, &nodes);
    int size = p->module.main->result_count + (p->module.parameters != NULL);
    for (int i = 0; i < nodes.count; i++)
        size += nodes.at[i]->op == FRIT_OP_PARAMETER ? 1 : 2 + nodes.at[i]->operand_count;
    return size;
}

static const frit_node *earlier_of_type(const frit_function *function, const frit_node *node) {
    const frit_node *user = node->op == FRIT_OP_RESULT ? node->operands[0] : node;
    for (int i = 0; i < user->operand_count; i++)
        if (frit_type_equal(user->operands[i]->type, node->type))
            return user->operands[i];
    for (int i = 0; i < function->parameter_count; i++)
        if (frit_type_equal(function->nodes[i]->type, node->type))
            return function->nodes[i];
    return NULL;
}

static const frit_function *edit_region(const editor *e, const frit_function *region);

static const frit_node *copy_node(const editor *e, frit_builder *b, const frit_node *node,
                                  const frit_node *const *copies) {
    const frit_node *source = node->op == FRIT_OP_RESULT ? node->operands[0] : node;
    const frit_node **operands = FRIT_ARRAY(e->arena, const frit_node *, source->operand_count);
    for (int i = 0; i < source->operand_count; i++)
        operands[i] = copies[source->operands[i]->id];
    if (node->op == FRIT_OP_RESULT && e->kind == EDIT_INLINE && source == e->target && is_control(source)) {
        const frit_node **results = FRIT_ARRAY(e->arena, const frit_node *, source->result_count);
        frit_build_inline(b, source->regions[source->region_count - 1], operands + (source->op == FRIT_OP_CASE),
                          results);
        return results[node->attrs.position->index];
    }
    if (node->op == FRIT_OP_RESULT)
        return frit_build_like(b, node, &copies[source->id]);
    frit_node sketch = *node;
    const frit_function **regions = FRIT_ARRAY(e->arena, const frit_function *, node->region_count);
    for (int r = 0; r < node->region_count; r++)
        regions[r] = is_control(node) ? edit_region(e, node->regions[r]) : node->regions[r];
    sketch.regions = regions;
    return frit_build_like(b, &sketch, operands);
}

static const frit_node **copy_nodes(const editor *e, frit_builder *b, const frit_function *function, bool is_main) {
    const frit_node **copies = FRIT_ARRAY(e->arena, const frit_node *, function->node_count);
    for (int id = 0; id < function->node_count; id++) {
        const frit_node *node = function->nodes[id];
        bool is_target = node == e->target && node->type.dtype != FRIT_TOKEN;
        if (node->op == FRIT_OP_PARAMETER || (is_target && is_main && e->kind == EDIT_TO_PARAMETER))
            copies[id] = frit_build_parameter(b, node->type);
        else if (is_target && e->kind == EDIT_TO_EARLIER && earlier_of_type(function, node))
            copies[id] = copies[earlier_of_type(function, node)->id];
        else if (is_target && !is_main && e->kind == EDIT_TO_ONES)
            copies[id] = frit_build_number(b, node->type, 1);
        else
            copies[id] = copy_node(e, b, node, copies);
    }
    return copies;
}

static const frit_function *edit_region(const editor *e, const frit_function *region) {
    frit_builder b = frit_builder_begin(e->arena);
    const frit_node **copies = copy_nodes(e, &b, region, false);
    const frit_node **results = FRIT_ARRAY(e->arena, const frit_node *, region->result_count);
    for (int i = 0; i < region->result_count; i++)
        results[i] = copies[region->results[i]->id];
    return frit_builder_end(&b, region->name, results, region->result_count);
}

static bool is_used(const frit_function *function, const frit_node *node) {
    for (int id = 0; id < function->node_count; id++)
        for (int i = 0; i < function->nodes[id]->operand_count; i++)
            if (function->nodes[id]->operands[i] == node)
                return true;
    for (int i = 0; i < function->result_count; i++)
        if (function->results[i] == node)
            return true;
    return false;
}

/* Makes `main` the program's, less the parameters that nothing uses. A parameter past the old ones holds `value`. */
static program with_main(frit_arena *arena, program p, const frit_function *main, const void *value) {
    frit_builder b = frit_builder_begin(arena);
    const frit_node **arguments = FRIT_ARRAY(arena, const frit_node *, main->parameter_count);
    const frit_node **results = FRIT_ARRAY(arena, const frit_node *, main->result_count);
    const void **inputs = FRIT_ARRAY(arena, const void *, main->parameter_count);
    frit_parameter_info *parameters = FRIT_ARRAY(arena, frit_parameter_info, main->parameter_count);
    for (int i = 0; i < main->parameter_count; i++) {
        if (!is_used(main, main->nodes[i]))
            continue;
        bool is_old = i < p.module.main->parameter_count;
        frit_parameter_info *info = &parameters[b.parameter_count];
        *info = is_old && p.module.parameters ? p.module.parameters[i] : (frit_parameter_info){false, -1};
        if (main->result_count != p.module.main->result_count ||
            (info->alias >= 0 && !frit_type_equal(main->results[info->alias]->type, main->nodes[i]->type)))
            info->alias = -1;
        inputs[b.parameter_count] = is_old ? p.inputs[i] : value;
        arguments[i] = frit_build_parameter(&b, main->nodes[i]->type);
    }
    frit_build_inline(&b, main, arguments, results);
    p.module.main = frit_builder_end(&b, main->name, results, main->result_count);
    p.module.parameters = p.module.parameters ? parameters : NULL;
    p.inputs = inputs;
    return p;
}

static program edit_program(const editor *e, program p, const void *const *values) {
    const frit_function *main = p.module.main;
    bool in_main = e->target->id < main->node_count && main->nodes[e->target->id] == e->target;
    frit_builder b = frit_builder_begin(e->arena);
    const frit_node **copies = copy_nodes(e, &b, main, true);
    node_list results = {0};
    if (e->kind == EDIT_RETURN_ONLY && in_main && e->target->type.dtype != FRIT_TOKEN)
        FRIT_PUSH(e->arena, results, copies[e->target->id]);
    else
        for (int i = 0; i < main->result_count; i++)
            if (e->kind != EDIT_DROP_RESULT || main->results[i] != e->target)
                FRIT_PUSH(e->arena, results, copies[main->results[i]->id]);
    if (e->kind == EDIT_DONATE_NOTHING)
        p.module.parameters = NULL;
    return with_main(e->arena, p, frit_builder_end(&b, main->name, results.at, results.count),
                     in_main ? values[e->target->id] : NULL);
}

typedef struct shrinker {
    frit_arena *arena;
    program p;
    const void **values;
    bool (*fails)(const program *candidate, void *context);
    void *context;
} shrinker;

static bool try_edit(shrinker *s, edit_kind kind, const frit_node *target) {
    editor e = {frit_arena_child(s->arena), kind, target};
    program candidate = edit_program(&e, s->p, s->values);
    if (size_of(e.arena, &candidate) >= size_of(e.arena, &s->p) || !s->fails(&candidate, s->context)) {
        frit_arena_end(e.arena);
        return false;
    }
    s->p = candidate;
    s->values = evaluate_every_node(s->arena, candidate.module.main, candidate.inputs);
    return true;
}

program shrink_program(frit_arena *arena, program p, bool (*fails)(const program *candidate, void *context),
                       void *context) {
    shrinker s = {arena, p, evaluate_every_node(arena, p.module.main, p.inputs), fails, context};
    for (bool changed = true; changed;) {
        changed = false;
        for (edit_kind kind = 0; kind < EDIT_KIND_COUNT; kind++) {
            node_list nodes = {0};
            list_nodes(arena, s.p.module.main, &nodes);
            for (int i = 0; i < (kind == EDIT_DONATE_NOTHING ? nodes.count > 0 : nodes.count); i++) {
                if (!try_edit(&s, kind, nodes.at[i]))
                    continue;
                changed = true;
                nodes.count = 0;
                list_nodes(arena, s.p.module.main, &nodes);
            }
        }
    }
    return s.p;
}
