/* Drops the carries of loops, and the operands and results of cases, that no result and no effect depends on. JAX
 * leaves those of a `while_loop` in place, such as a solver's statistics:
 *
 *     x, s = while p(x): x = f(x); s = g(s, x)     ->     x = while p(x): x = f(x)
 *     return x                                            return x
 *
 * One liveness analysis spans all the nested regions, so a carry that only passes through an inner loop is dead too. */
#include "passes/dead_carries.h"

#include "ir/builder.h"

/* One region of one op, or the outermost function. */
typedef struct frame {
    const frit_function *function;
    struct frame *parent;
    const frit_node *op;    /* In the parent's function. */
    bool *is_live;          /* For each node. */
    bool *is_wanted;        /* For each result of the op. Its regions share this. */
    struct frame **regions; /* For each live loop or case. */
} frame;

typedef struct place {
    frame *frame;
    const frit_node *node;
} place;

typedef struct liveness {
    frit_arena *arena;
    FRIT_VECTOR(place) pending;
    bool is_cyclic; /* The outermost function is a loop's body. */
} liveness;

static bool is_control(const frit_node *node) {
    return node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE;
}

static void mark(liveness *l, frame *f, const frit_node *node) {
    if (!f->is_live[node->id])
        FRIT_PUSH(l->arena, l->pending, (place){f, node});
    f->is_live[node->id] = true;
}

static void begin_frame(liveness *l, frame *f) {
    f->is_live = FRIT_ARRAY(l->arena, bool, f->function->node_count);
    f->regions = FRIT_ARRAY(l->arena, frame *, f->function->node_count);
    for (int i = 0; f->function->has_effects && i < f->function->node_count; i++)
        if (frit_has_effects(f->function->nodes[i]))
            mark(l, f, f->function->nodes[i]);
}

static frame *enter(liveness *l, frame *f, const frit_node *op) {
    if (f->regions[op->id])
        return f->regions[op->id];
    frame *regions = f->regions[op->id] = FRIT_ARRAY(l->arena, frame, op->region_count);
    bool *is_wanted = FRIT_ARRAY(l->arena, bool, op->result_count);
    for (int r = 0; r < op->region_count; r++) {
        regions[r] = (frame){op->regions[r], f, op, .is_wanted = is_wanted};
        begin_frame(l, &regions[r]);
    }
    f->is_live[op->id] = true;
    if (op->op == FRIT_OP_WHILE)
        mark(l, regions, op->regions[0]->results[0]);
    else
        mark(l, f, op->operands[0]);
    return regions;
}

static void want(liveness *l, frame *f, const frit_node *op, int64_t result) {
    frame *regions = enter(l, f, op);
    regions->is_wanted[result] = true;
    for (int r = op->op == FRIT_OP_WHILE; r < op->region_count; r++)
        mark(l, &regions[r], op->regions[r]->results[result]);
    if (op->op == FRIT_OP_WHILE)
        mark(l, f, op->operands[result]);
}

static void visit(liveness *l, frame *f, const frit_node *node) {
    if (node->op == FRIT_OP_PARAMETER && f->op && f->op->op == FRIT_OP_WHILE)
        want(l, f->parent, f->op, node->id);
    else if (node->op == FRIT_OP_PARAMETER && f->op)
        mark(l, f->parent, f->op->operands[1 + node->id]);
    else if (node->op == FRIT_OP_PARAMETER && l->is_cyclic)
        mark(l, f, f->function->results[node->id]);
    else if (node->op == FRIT_OP_RESULT && is_control(node->operands[0]))
        want(l, f, node->operands[0], node->attrs.position->index);
    else if (is_control(node))
        enter(l, f, node);
    else
        for (int k = 0; k < node->operand_count; k++)
            mark(l, f, node->operands[k]);
}

/* With `wanted`, the function is a loop's body. */
static frame *find_live(frit_arena *arena, const frit_function *function, const bool *wanted) {
    liveness l = {arena, .is_cyclic = wanted != NULL};
    frame *outermost = FRIT_NEW(arena, frame);
    outermost->function = function;
    begin_frame(&l, outermost);
    for (int i = 0; i < function->result_count; i++)
        if (!wanted || wanted[i])
            mark(&l, outermost, function->results[i]);
    while (l.pending.count) {
        place next = l.pending.at[--l.pending.count];
        visit(&l, next.frame, next.node);
    }
    return outermost;
}

bool *frit_find_needed_carries(frit_arena *arena, const frit_function *body, const bool *wanted) {
    return find_live(arena, body, wanted)->is_live;
}

/* Takes the frames of an op's regions. */
static bool keeps_parameter(const frame *regions, int parameter) {
    if (regions->op->op == FRIT_OP_WHILE)
        return regions->is_wanted[parameter];
    for (int r = 0; r < regions->op->region_count; r++)
        if (regions[r].is_live[parameter])
            return true;
    return false;
}

static bool has_dead_parts(const frame *f) {
    for (int i = 0; i < f->function->node_count; i++) {
        const frame *regions = f->regions[i];
        if (!regions)
            continue;
        for (int k = 0; k < regions->op->result_count; k++)
            if (!regions->is_wanted[k])
                return true;
        for (int k = 0; k < regions->function->parameter_count; k++)
            if (!keeps_parameter(regions, k))
                return true;
        for (int r = 0; r < regions->op->region_count; r++)
            if (has_dead_parts(&regions[r]))
                return true;
    }
    return false;
}

static const frit_function *copy_live(frit_arena *arena, const frame *f);

static const frit_node *copy_control(frit_builder *b, const frame *regions, const frit_node *const *copies) {
    frit_node op = *regions->op;
    frit_node_list operands = {0};
    for (int k = 0, first = op.op == FRIT_OP_CASE; k < op.operand_count; k++)
        if (k < first || keeps_parameter(regions, k - first))
            FRIT_PUSH(b->arena, operands, copies[op.operands[k]->id]);
    const frit_function **functions = FRIT_ARRAY(b->arena, const frit_function *, op.region_count);
    for (int r = 0; r < op.region_count; r++)
        functions[r] = copy_live(b->arena, &regions[r]);
    return frit_build(b, (frit_node){op.op, .operands = operands.at, .operand_count = operands.count,
                                     .regions = functions, .region_count = op.region_count, .attrs = op.attrs});
}

static const frit_node *copy_node(frit_builder *b, const frame *f, const frit_node *node,
                                  const frit_node *const *copies) {
    if (is_control(node))
        return copy_control(b, f->regions[node->id], copies);
    if (node->op == FRIT_OP_RESULT && is_control(node->operands[0])) {
        int index = 0;
        for (int i = 0; i < node->attrs.position->index; i++)
            index += f->regions[node->operands[0]->id]->is_wanted[i];
        return frit_build_result(b, copies[node->operands[0]->id], index);
    }
    const frit_node **operands = FRIT_ARRAY(b->arena, const frit_node *, node->operand_count);
    for (int k = 0; k < node->operand_count; k++)
        operands[k] = copies[node->operands[k]->id];
    return frit_build_like(b, node, operands);
}

static const frit_function *copy_live(frit_arena *arena, const frame *f) {
    const frit_function *function = f->function;
    const frame *siblings = f->op ? f->parent->regions[f->op->id] : NULL;
    frit_builder b = frit_builder_begin(arena);
    const frit_node **copies = FRIT_ARRAY(arena, const frit_node *, function->node_count);
    for (int i = 0; i < function->node_count; i++) {
        b.location = function->nodes[i]->location;
        if (i < function->parameter_count)
            copies[i] =
                !siblings || keeps_parameter(siblings, i) ? frit_build_parameter(&b, function->nodes[i]->type) : NULL;
        else if (f->is_live[i])
            copies[i] = copy_node(&b, f, function->nodes[i], copies);
    }
    bool keeps_all = !siblings || (f == siblings && f->op->op == FRIT_OP_WHILE);
    frit_node_list results = {0};
    for (int i = 0; i < function->result_count; i++)
        if (keeps_all || f->is_wanted[i])
            FRIT_PUSH(arena, results, copies[function->results[i]->id]);
    return frit_builder_end(&b, function->name, results.at, results.count);
}

const frit_function *frit_drop_dead_carries(frit_arena *arena, const frit_function *function) {
    if (!frit_has_node(function, is_control))
        return function;
    frit_arena *scratch = frit_arena_child(arena);
    const frame *outermost = find_live(scratch, function, NULL);
    function = has_dead_parts(outermost) ? copy_live(arena, outermost) : function;
    frit_arena_end(scratch);
    return function;
}
