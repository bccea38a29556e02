/* A scan that takes each layer of one stack, updates it and stacks the results carries a single stack instead. No trip
 * reads a layer that an earlier one wrote, so nothing changes. layers.c then updates that stack in place.
 *
 *     for l: ys[l] = update(xs[l])   ->   ys = xs; for l: ys[l] = update(ys[l])
 *
 * vmap puts two more things around such a scan, when it is in a loop over tokens. One is a select between ys and xs,
 * which moves into the scan. The other is a pair of transposes, which move out of the outer loop:
 *
 *     for t: c = transpose(f(transpose(c)))   ->   d = transpose(c); for t: d = f(d); c = transpose(d)
 */
#include "passes/counted_loops.h"
#include "passes/updates/parts.h"

/* What becomes of one carry. */
typedef struct carry {
    int source;              /* If this is ys, then xs. Otherwise -1. */
    int target;              /* If this is xs, then ys. Otherwise -1. */
    const frit_node *select; /* Between ys and xs, after the loop. May be NULL. */
    frit_ints permutation;   /* Not empty if it is to be carried transposed by this. */
} carry;

/* Whether the value is this result of the loop, and nothing else reads that. */
static bool is_only_reader(const frit_sweep *s, const frit_node *value, const frit_node *loop, int result) {
    while (s->uses[value->id] == 1 && frit_is_reshape(value))
        value = value->operands[0];
    return s->uses[value->id] == 1 && value->op == FRIT_OP_RESULT && value->operands[0] == loop &&
           value->attrs.position->index == result;
}

static const frit_node *find_select(const frit_sweep *s, const frit_node *loop, int ys, int xs) {
    for (int i = loop->id + 1; i < s->function->node_count; i++) {
        const frit_node *node = s->function->nodes[i];
        if (node->op != FRIT_OP_SELECT || node->operands[0]->op != FRIT_OP_BROADCAST)
            continue;
        for (int side = 1; side <= 2; side++)
            if (is_only_reader(s, node->operands[side], loop, ys) &&
                frit_under_reshapes(node->operands[3 - side]) == frit_under_reshapes(loop->operands[xs]))
                return frit_can_copy_early(node->operands[0], loop) ? node : NULL;
    }
    return NULL;
}

/* The carry whose layers the loop updates and stacks in `ys`, or -1. */
static int find_source(const frit_sweep *s, const frit_node *loop, int ys) {
    const frit_node *update = loop->regions[1]->results[ys];
    if (update->op != FRIT_OP_DYNAMIC_UPDATE_SLICE || frit_type_elements(update->type) < FRIT_MIN_UPDATED_ELEMENTS)
        return -1;
    const frit_node *slice = frit_root_of_chain(update->operands[1]);
    if (slice->op != FRIT_OP_DYNAMIC_SLICE)
        return -1;
    const frit_node *xs = slice->operands[0];
    if (xs->op != FRIT_OP_PARAMETER || !frit_is_invariant(loop, xs->id) || !frit_type_equal(xs->type, update->type) ||
        !frit_same_window(frit_window_of(s->scratch, slice), frit_window_of(s->scratch, update)))
        return -1;
    frit_counted_loop counting = frit_count_trips(s->scratch, loop);
    return frit_coverage_of(s->scratch, &counting, ys) == FRIT_COVERS_ALL && counting.uses[xs->id] == 2 ? xs->id : -1;
}

/* The transpose that the body's result is, perhaps under a select between it and the carry. Otherwise NULL. */
static const frit_node *last_transpose(const frit_function *body, int k) {
    const frit_node *result = body->results[k];
    if (result->op == FRIT_OP_SELECT && result->operands[2] == body->nodes[k])
        result = result->operands[1];
    else if (result->op == FRIT_OP_SELECT && result->operands[1] == body->nodes[k])
        result = result->operands[2];
    return result->op == FRIT_OP_TRANSPOSE ? result : NULL;
}

/* The permutation with which the body begins, if it ends with the inverse and has no other use for the carry. */
static frit_ints find_permutation(const frit_function *body, int k) {
    const frit_node *last = last_transpose(body, k), *first = NULL;
    if (!last || frit_type_elements(last->type) < FRIT_MIN_UPDATED_ELEMENTS)
        return FRIT_NO_INTS;
    frit_dims inverse = frit_dims_inverse(last->attrs.transpose->permutation);
    for (int i = body->parameter_count; i < body->node_count; i++) {
        const frit_node *node = body->nodes[i];
        for (int j = 0; j < node->operand_count; j++) {
            if (node->operands[j] != body->nodes[k] || (node == body->results[k] && node != last))
                continue;
            if (node == last || node->op != FRIT_OP_TRANSPOSE ||
                !frit_ints_equal(node->attrs.transpose->permutation, FRIT_VIEW(inverse)))
                return FRIT_NO_INTS;
            first = node;
        }
    }
    return first ? first->attrs.transpose->permutation : FRIT_NO_INTS;
}

static const void *match(const frit_sweep *s, const void *context, const frit_node *loop) {
    (void)context;
    if (loop->op != FRIT_OP_WHILE)
        return NULL;
    carry *carries = FRIT_ARRAY(s->scratch, carry, loop->operand_count);
    bool found = false;
    for (int k = 0; k < loop->operand_count; k++)
        carries[k] = (carry){-1, -1, .permutation = find_permutation(loop->regions[1], k)};
    for (int k = 0; k < loop->operand_count; k++) {
        int source = find_source(s, loop, k);
        if (source >= 0 && carries[source].target < 0) {
            carries[source].target = k;
            carries[k].source = source;
            carries[k].select = find_select(s, loop, k, source);
        }
        found |= carries[k].source >= 0 || carries[k].permutation.count;
    }
    return found ? carries : NULL;
}

/* The loop that is being built. It has the old carries except each xs, and then the conditions of the selects. */
typedef struct new_loop {
    frit_sweep *s;
    const frit_node *old;
    const carry *carries;
    frit_node_list starts;
    int *places; /* Of each old carry among the new. For xs, that of ys. */
    int first_condition;
} new_loop;

/* The carry as the old loop had it. */
static const frit_node *turned_back(frit_builder *b, const carry *c, const frit_node *x) {
    frit_dims inverse = frit_dims_inverse(c->permutation);
    return inverse.count ? frit_build_transpose(b, x, FRIT_VIEW(inverse)) : x;
}

static const frit_node *turned(frit_builder *b, const carry *c, const frit_node *x) {
    if (!c->permutation.count)
        return x;
    if (x->op != FRIT_OP_SELECT)
        return frit_build_transpose(b, x, c->permutation);
    const frit_node *operands[3];
    for (int k = 0; k < 3; k++)
        operands[k] = frit_build_transpose(b, x->operands[k], c->permutation);
    return frit_build_like(b, x, operands);
}

/* Writes the layer only where the condition holds. */
static const frit_node *write_where(frit_builder *b, const frit_node *update, const frit_node *condition) {
    FRIT_ASSERT(update->op == FRIT_OP_DYNAMIC_UPDATE_SLICE);
    const frit_node *stack = update->operands[0], *layer = update->operands[1];
    layer = frit_build_select(b, frit_read_updated(b, update, condition), layer, frit_read_updated(b, update, stack));
    return frit_write_updated(b, update, stack, layer);
}

/* Where the select takes ys, from what its condition is a broadcast of. */
static const frit_node *takes_ys(frit_builder *b, const new_loop *n, const carry *c, const frit_node *source) {
    if (frit_under_reshapes(c->select->operands[1]) == frit_under_reshapes(n->old->operands[c->source]))
        source = frit_build_unary(b, FRIT_OP_NOT, source);
    return frit_build_like(b, c->select->operands[0], &source);
}

static const frit_function *build_region(const new_loop *n, int r) {
    frit_builder b = frit_builder_nested(n->s->b);
    frit_arena *scratch = n->s->scratch;
    int count = n->old->operand_count;
    const frit_node **parameters = FRIT_ARRAY(scratch, const frit_node *, n->starts.count);
    const frit_node **arguments = FRIT_ARRAY(scratch, const frit_node *, count);
    const frit_node **results = FRIT_ARRAY(scratch, const frit_node *, count);
    for (int k = 0; k < n->starts.count; k++)
        parameters[k] = frit_build_parameter(&b, n->starts.at[k]->type);
    for (int k = 0; k < count; k++)
        arguments[k] = turned_back(&b, &n->carries[k], parameters[n->places[k]]);
    frit_build_inline(&b, n->old->regions[r], arguments, results);
    if (r == 0)
        return frit_end_region(n->s, &b, results, 1);

    const frit_node **ends = FRIT_COPY(scratch, const frit_node *, parameters, n->starts.count);
    for (int k = 0, condition = n->first_condition; k < count; k++) {
        const carry *c = &n->carries[k];
        if (c->select)
            results[k] = write_where(&b, results[k], takes_ys(&b, n, c, parameters[condition++]));
        if (c->target < 0)
            ends[n->places[k]] = turned(&b, c, results[k]);
    }
    return frit_end_region(n->s, &b, ends, n->starts.count);
}

static void rewrite(frit_sweep *s, const frit_node *loop, const void *matched) {
    int count = loop->operand_count;
    const carry *carries = matched;
    const frit_node **starts = frit_copied_operands(s, loop);
    new_loop n = {s, loop, carries, .places = FRIT_ARRAY(s->scratch, int, count)};
    for (int k = 0; k < count; k++) {
        n.places[k] = n.starts.count;
        if (carries[k].target < 0)
            FRIT_PUSH(s->scratch, n.starts,
                      turned(s->b, &carries[k], starts[carries[k].source < 0 ? k : carries[k].source]));
    }
    n.first_condition = n.starts.count;
    for (int k = 0; k < count; k++) {
        if (carries[k].target >= 0)
            n.places[k] = n.places[carries[k].target];
        if (carries[k].select)
            FRIT_PUSH(s->scratch, n.starts, frit_copy_early(s, carries[k].select->operands[0]->operands[0]));
    }
    s->b->location = loop->location;
    const frit_function *regions[] = {build_region(&n, 0), build_region(&n, 1)};
    const frit_node *built = frit_build_loop(s->b, n.starts, regions);
    const frit_node **results = s->results[loop->id] = FRIT_ARRAY(s->scratch, const frit_node *, count);
    for (int k = 0; k < count; k++) {
        const carry *c = &carries[k];
        results[k] = c->target >= 0 ? starts[k] : turned_back(s->b, c, frit_build_result(s->b, built, n.places[k]));
        if (c->select)
            s->copies[c->select->id] = frit_build_reshape(s->b, results[k], c->select->type.shape);
    }
}

const frit_function *frit_sweep_loops(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match, rewrite);
}
