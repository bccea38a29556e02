/* A *pattern* is an array of integers or bools that a few simple ops make from iotas and from much smaller arrays, its
 * *sources*. A mask such as `arange(n) < i` is one. Only its sources need to pass into a loop or out of it. The other
 * sweeps, and the bounds of loops, can then see what it is.
 *
 *     for i: masks[i] = iota < k                       for i: ks[i] = k
 *     for j: f(masks[j])                         ->    for j: f(iota < ks[j])
 */
#include "ops/scalar.h"
#include "passes/counted_loops.h"
#include "passes/updates/parts.h"

enum { MIN_PATTERN_ELEMENTS = 32, MAX_PATTERN_NODES = 24, MIN_SHRINKING = 16 };

/* Stand for dimensions that have none in the array that is built: one of size 1, and one that is sliced. */
enum { DROPPED = -1, SLICED = -2 };

static bool only_changes_units(const frit_node *node) {
    if (node->op != FRIT_OP_RESHAPE)
        return false;
    frit_dims sizes[2] = {0};
    for (int side = 0; side < 2; side++) {
        frit_ints shape = (side ? node : node->operands[0])->type.shape;
        for (int d = 0; d < shape.count; d++)
            if (shape.at[d] != 1)
                frit_dims_push(&sizes[side], shape.at[d]);
    }
    return frit_ints_equal(FRIT_VIEW(sizes[0]), FRIT_VIEW(sizes[1]));
}

static bool is_source(const frit_node *node, int64_t elements) {
    return node->op != FRIT_OP_IOTA && frit_type_elements(node->type) <= elements / MIN_SHRINKING;
}

static bool is_made_of_sources(const frit_node *node, int64_t elements, int *budget) {
    if (is_source(node, elements) || node->op == FRIT_OP_IOTA)
        return true;
    bool is_simple = frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) && !frit_has_trait(node, FRIT_TRAIT_COSTLY);
    if (--*budget < 0 || !frit_dtype_is(node->type.dtype, FRIT_KIND_BITS) ||
        !(is_simple || node->op == FRIT_OP_BROADCAST || only_changes_units(node)))
        return false;
    for (int k = 0; k < node->operand_count; k++)
        if (!frit_dtype_is(node->operands[k]->type.dtype, FRIT_KIND_BITS) ||
            !is_made_of_sources(node->operands[k], elements, budget))
            return false;
    return true;
}

static bool is_pattern(const frit_node *node) {
    int64_t elements = frit_type_elements(node->type);
    return elements >= MIN_PATTERN_ELEMENTS && frit_dtype_is(node->type.dtype, FRIT_KIND_BITS) &&
           is_made_of_sources(node, elements, &(int){MAX_PATTERN_NODES});
}

static void list_sources(frit_arena *arena, const frit_node *node, int64_t elements, frit_node_list *sources) {
    if (frit_splat_of(node))
        return;
    if (is_source(node, elements))
        FRIT_PUSH(arena, *sources, node);
    for (int k = 0; k < node->operand_count && !is_source(node, elements); k++)
        list_sources(arena, node->operands[k], elements, sources);
}

static frit_node_list sources_of(frit_arena *arena, const frit_node *pattern) {
    frit_node_list sources = {0};
    list_sources(arena, pattern, frit_type_elements(pattern->type), &sources);
    return sources;
}

/* Builds a pattern again in another shape, with every op at its full size. */
typedef struct spreader {
    frit_builder *b;
    int64_t elements; /* Of the old pattern. */
    frit_ints shape;
    const frit_node *const *sources; /* What stands for each, in the order of `sources_of`. */
    bool are_stacked;                /* They have one more dimension, which is the shape's first. */
    const frit_node *start;          /* Of the dimension that is sliced. */
} spreader;

static const frit_node *spread_source(spreader *p, frit_dims places) {
    const frit_node *x = *p->sources++;
    frit_dims kept = frit_dims_filled(p->are_stacked, 0);
    for (int d = 0; d < places.count; d++) {
        if (places.at[d] == SLICED)
            x = frit_build_dynamic_slice_along(p->b, x, d, p->start, 1);
        if (places.at[d] >= 0)
            frit_dims_push(&kept, places.at[d]);
    }
    frit_dims sizes = frit_dims_pick(p->shape, FRIT_VIEW(kept));
    return frit_build_broadcast(p->b, frit_build_reshape(p->b, x, FRIT_VIEW(sizes)), p->shape, FRIT_VIEW(kept));
}

/* Where each of a view's operand's dimensions goes. */
static frit_dims places_of_operand(const frit_node *view, frit_dims places) {
    frit_ints from = view->operands[0]->type.shape;
    frit_dims inner = frit_dims_filled(from.count, DROPPED);
    for (int d = 0, e = 0; d < from.count; d++) {
        if (from.at[d] == 1)
            continue;
        while (view->op == FRIT_OP_RESHAPE && view->type.shape.at[e] == 1)
            e++;
        inner.at[d] = places.at[view->op == FRIT_OP_RESHAPE ? e++ : view->attrs.broadcast->broadcast_dimensions.at[d]];
    }
    return inner;
}

/* `places` has, for each of the node's dimensions, that of the new shape. NULL if an iota runs along the sliced one. */
static const frit_node *spread(spreader *p, const frit_node *node, frit_dims places) {
    frit_type type = {node->type.dtype, p->shape};
    if (frit_splat_of(node))
        return frit_build_splat(p->b, type, frit_splat_of(node));
    if (is_source(node, p->elements))
        return spread_source(p, places);
    if (node->op == FRIT_OP_IOTA) {
        int64_t place = places.at[node->attrs.iota->iota_dimension];
        return place == SLICED    ? NULL
               : place == DROPPED ? frit_build_number(p->b, type, 0)
                                  : frit_build_iota(p->b, type, place);
    }
    if (!frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE))
        return spread(p, node->operands[0], places_of_operand(node, places));
    const frit_node *operands[3];
    for (int k = 0; k < node->operand_count; k++)
        if (!(operands[k] = spread(p, node->operands[k], places)))
            return NULL;
    return frit_build_like(p->b, node, operands);
}

/* Whether the part is one index along the first dimension of the whole. */
static bool is_layer(const frit_node *part, const frit_node *whole) {
    return whole->type.shape.count && part->type.shape.at[0] == 1 && whole->type.shape.at[0] > 1 &&
           frit_type_elements(part->type) * whole->type.shape.at[0] == frit_type_elements(whole->type);
}

static bool counts_along_first(const frit_node *pattern, frit_dims places, int64_t elements) {
    if (pattern->op == FRIT_OP_IOTA)
        return places.at[pattern->attrs.iota->iota_dimension] == 0;
    bool counts = false;
    for (int k = 0; k < pattern->operand_count && !is_source(pattern, elements); k++)
        counts |= counts_along_first(
            pattern->operands[k],
            frit_has_trait(pattern, FRIT_TRAIT_VIEW) ? places_of_operand(pattern, places) : places, elements);
    return counts;
}

/* A constant that counts from 0, as NumPy's arange makes it. */
static bool is_arange(const frit_node *node) {
    frit_type type = node->type;
    if (node->op != FRIT_OP_CONSTANT || type.shape.count != 1 || type.shape.at[0] < MIN_PATTERN_ELEMENTS ||
        !frit_dtype_is(type.dtype, FRIT_KIND_INTEGER))
        return false;
    const char *element = node->attrs.constant->value.data;
    for (int64_t i = 0; i < type.shape.at[0]; i++, element += frit_dtypes[type.dtype].bytes)
        if (frit_load_integer(type.dtype, element) != i)
            return false;
    return true;
}

static const frit_node *layer_under(const frit_node *node) {
    const frit_node *slice = only_changes_units(node) ? node->operands[0] : node;
    return slice->op == FRIT_OP_DYNAMIC_SLICE && is_layer(slice, slice->operands[0]) ? slice : NULL;
}

static bool takes_layer_of_pattern(const frit_node *node) {
    const frit_node *whole = layer_under(node) ? layer_under(node)->operands[0] : NULL;
    return whole && frit_type_elements(node->type) >= MIN_PATTERN_ELEMENTS && is_pattern(whole) &&
           !counts_along_first(whole, frit_dims_range(0, whole->type.shape.count), frit_type_elements(whole->type));
}

static const frit_node *take_layer(const frit_sweep *s, const frit_node *node) {
    const frit_node *slice = layer_under(node), *whole = slice->operands[0];
    frit_node_list sources = sources_of(s->scratch, whole);
    for (int i = 0; i < sources.count; i++)
        sources.at[i] = s->copies[sources.at[i]->id];
    frit_dims places = frit_dims_range(0, node->type.shape.count);
    places = node == slice ? places : places_of_operand(node, places);
    places.at[0] = SLICED;
    spreader p = {s->b, frit_type_elements(whole->type), node->type.shape, sources.at,
                  .start = s->copies[slice->operands[1]->id]};
    return spread(&p, whole, places);
}

static bool is_maximum(const frit_node *node) {
    return node->op == FRIT_OP_REDUCE && frit_monoid_of(node->regions[0]) == FRIT_OP_MAXIMUM;
}

static bool is_exponential(const frit_node *node) {
    return node->op == FRIT_OP_EXP;
}

static bool is_dot(const frit_node *node) {
    return node->op == FRIT_OP_DOT;
}

/* The attention pass has its own ways with the masks of a softmax, and of the loop that is its gradient. */
static bool may_have_attention(const frit_function *function) {
    return frit_has_node(function, is_maximum) && frit_has_node(function, is_exponential) &&
           frit_has_node(function, is_dot);
}

/* The pattern that a loop stacks in this carry, or NULL. */
static const frit_node *stacked_pattern(frit_arena *scratch, const frit_node *loop, int carry) {
    const frit_node *update = loop->regions[1]->results[carry];
    if (update->op != FRIT_OP_DYNAMIC_UPDATE_SLICE || !is_layer(update->operands[1], update) ||
        !is_pattern(update->operands[1]) || update->type.shape.count == FRIT_MAX_RANK)
        return NULL;
    frit_counted_loop counting = frit_count_trips(scratch, loop);
    return frit_coverage_of(scratch, &counting, carry) == FRIT_COVERS_ALL ? update->operands[1] : NULL;
}

/* For a loop or a case, returns the pattern that each operand is or stacks, if there is any. */
static const void *match(const frit_sweep *s, const void *context, const frit_node *node) {
    (void)context;
    bool is_loop = node->op == FRIT_OP_WHILE;
    if (!is_loop && node->op != FRIT_OP_CASE)
        return is_arange(node) || takes_layer_of_pattern(node) ? node : NULL;
    const frit_node **patterns = FRIT_ARRAY(s->scratch, const frit_node *, node->operand_count);
    bool has_any = false;
    for (int k = 0; k < node->operand_count; k++) {
        const frit_node *operand = node->operands[k];
        patterns[k] = is_loop && !frit_is_invariant(node, k) ? stacked_pattern(s->scratch, node, k)
                      : is_pattern(operand)                  ? operand
                                                             : NULL;
        has_any |= patterns[k] != NULL;
    }
    return has_any ? (const void *)patterns : NULL;
}

/* The loop or the case that is being built. In place of each pattern, it has one operand for each of its sources. */
typedef struct new_control {
    frit_sweep *s;
    const frit_node *old;
    const frit_node *const *patterns;
    frit_node_list operands;
    int *places; /* Where each old operand's start among the new. */
} new_control;

static bool stacks(const new_control *n, int k) {
    return n->patterns[k] && n->patterns[k] != n->old->operands[k];
}

static frit_dims with_first(int64_t size, frit_ints shape) {
    frit_dims longer = frit_dims_of(FRIT_INTS(size));
    frit_dims_append(&longer, shape);
    return longer;
}

static void list_operands(new_control *n) {
    frit_sweep *s = n->s;
    for (int k = 0; k < n->old->operand_count; k++) {
        const frit_node *operand = n->old->operands[k];
        frit_node_list sources =
            n->patterns[k] ? sources_of(s->scratch, n->patterns[k]) : (frit_node_list){&operand, 1, 1};
        n->places[k] = n->operands.count;
        for (int i = 0; i < sources.count; i++) {
            frit_type type = sources.at[i]->type;
            frit_dims shape = stacks(n, k) ? with_first(operand->type.shape.at[0], type.shape) : (frit_dims){0};
            FRIT_PUSH(s->scratch, n->operands,
                      stacks(n, k) ? frit_build_number(s->b, (frit_type){type.dtype, FRIT_VIEW(shape)}, 0)
                                   : s->copies[sources.at[i]->id]);
        }
    }
}

static const frit_node *from_sources(const new_control *n, frit_builder *b, int k, const frit_node *const *sources) {
    const frit_node *pattern = n->patterns[k];
    frit_dims places = frit_dims_range(0, pattern->type.shape.count);
    places.at[0] = stacks(n, k) ? DROPPED : 0;
    spreader p = {b, frit_type_elements(pattern->type), n->old->operands[k]->type.shape, sources,
                  .are_stacked = stacks(n, k)};
    return spread(&p, pattern, places);
}

/* Writes the trip's value of each source into its stack. */
static void stack_sources(const new_control *n, const frit_sweep *body, int k, const frit_node **stack) {
    frit_node_list sources = sources_of(body->scratch, n->patterns[k]);
    const frit_node *start = body->copies[body->function->results[k]->operands[2]->id];
    for (int i = 0; i < sources.count; i++) {
        frit_dims shape = with_first(1, sources.at[i]->type.shape);
        const frit_node *layer = frit_build_reshape(body->b, body->copies[sources.at[i]->id], FRIT_VIEW(shape));
        stack[i] = frit_build_dynamic_update_along(body->b, stack[i], layer, 0, start);
    }
}

static const frit_function *build_region(const new_control *n, int r) {
    const frit_function *region = n->old->regions[r];
    frit_builder b = frit_builder_nested(n->s->b);
    frit_sweep inner = {.scratch = n->s->scratch, .function = region, .b = &b};
    inner.copies = FRIT_ARRAY(inner.scratch, const frit_node *, region->node_count);
    inner.results = FRIT_ARRAY(inner.scratch, const frit_node **, region->node_count);
    int first = n->old->op == FRIT_OP_CASE;
    const frit_node **carries = FRIT_ARRAY(inner.scratch, const frit_node *, n->operands.count);
    for (int k = first; k < n->operands.count; k++)
        carries[k] = frit_build_parameter(&b, n->operands.at[k]->type);
    for (int k = first; k < n->old->operand_count; k++)
        inner.copies[k - first] =
            n->patterns[k] ? from_sources(n, &b, k, carries + n->places[k]) : carries[n->places[k]];
    frit_copy_the_rest(&inner);
    if (first || r == 0)
        return frit_run_sweeps(b.arena, frit_end_sweep(&inner), n->s->sweepers);
    for (int k = 0; k < n->old->operand_count; k++) {
        if (stacks(n, k))
            stack_sources(n, &inner, k, carries + n->places[k]);
        else if (!n->patterns[k])
            carries[n->places[k]] = inner.copies[region->results[k]->id];
    }
    return frit_end_region(n->s, &b, carries, n->operands.count);
}

static void rewrite_control(frit_sweep *s, const frit_node *old, const frit_node *const *patterns) {
    new_control n = {s, old, patterns, .places = FRIT_ARRAY(s->scratch, int, old->operand_count)};
    list_operands(&n);
    const frit_function **regions = FRIT_ARRAY(s->scratch, const frit_function *, old->region_count);
    for (int r = 0; r < old->region_count; r++)
        regions[r] = build_region(&n, r);
    const frit_node *control = s->copies[old->id] = frit_build(s->b, (frit_node){.op = old->op,
                                                                                 .operands = n.operands.at,
                                                                                 .operand_count = n.operands.count,
                                                                                 .regions = regions,
                                                                                 .region_count = old->region_count});
    if (old->op == FRIT_OP_CASE)
        return;
    const frit_node **ends = FRIT_ARRAY(s->scratch, const frit_node *, n.operands.count);
    for (int k = 0; k < n.operands.count; k++)
        ends[k] = frit_build_result(s->b, control, k);
    const frit_node **results = s->results[old->id] = frit_copied_operands(s, old);
    for (int k = 0; k < old->operand_count; k++)
        results[k] = !patterns[k]    ? ends[n.places[k]]
                     : stacks(&n, k) ? from_sources(&n, s->b, k, ends + n.places[k])
                                     : results[k];
}

static void rewrite(frit_sweep *s, const frit_node *node, const void *matched) {
    if (frit_has_trait(node, FRIT_TRAIT_MANY))
        rewrite_control(s, node, (const frit_node *const *)matched);
    else
        s->copies[node->id] = node->op == FRIT_OP_CONSTANT ? frit_build_iota(s->b, node->type, 0) : take_layer(s, node);
}

static const frit_function *sweep_patterns(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match, rewrite);
}

const frit_function *frit_pass_sources_of_patterns(frit_arena *arena, const frit_function *function) {
    static frit_sweeper *const sweepers[] = {sweep_patterns};
    if (may_have_attention(function))
        return function;
    return frit_run_sweeps(arena, function,
                           &(frit_sweepers){sweepers, FRIT_COUNT(sweepers), .outside_in = sweep_patterns});
}
