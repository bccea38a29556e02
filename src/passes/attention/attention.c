/* Finds attention by its structure, and makes it one op. ops/attention.h says what the op computes.
 *
 *     s = select(iota(row) >= iota(key), dot(q, k) * c, -1e30)
 *     x = exp(s - max(s))                                        ->   attention(q, k, v, scale c, fill -1e30,
 *     dot(x / sum(x), v)                                                        end = iota(row) + 1)
 *
 * A match starts at a maximum over one dimension, which becomes the key axis.
 *
 *   labels.h    names the axes of each value, whatever its layout
 *   scores.c    goes back to the queries and keys
 *   exits.c     goes forward to the dots that give the output and the gradients
 *   algebra.h   proves that those are what they seem
 *   terms.h     turns masks into bounds, and biases into tables
 *   build.c     builds the ops
 *   loops.h     first gathers what a scan has spread out */
#include "ir/attention.h"
#include "ir/updates.h"
#include "passes/attention/loops.h"
#include "passes/attention/match.h"
#include "passes/passes.h"
#include "passes/residuals.h"
#include "passes/simplify.h"

/* Below these sizes of one head, the separate ops are as fast, since the op spends some hundred cycles on each head. */
enum { LEAST_KEYS = 16, LEAST_HEAD_SIZE = 8, LEAST_TERMS = 9000 /* Of both products. */ };
enum { FEW_ROWS = 8, LEAST_KEYS_OF_FEW_ROWS = 32, LEAST_SCORES_OF_GRADIENT = 2048 };

static frit_readers find_readers(frit_arena *arena, const frit_function *function) {
    const int *uses = frit_count_uses(arena, function);
    frit_readers readers = {.starts = FRIT_ARRAY(arena, int, function->node_count + 1)};
    for (int i = 0; i < function->node_count; i++)
        readers.starts[i + 1] = readers.starts[i] + uses[i];
    readers.at = FRIT_ARRAY(arena, const frit_node *, readers.starts[function->node_count]);
    int *next = FRIT_COPY(arena, int, readers.starts, function->node_count);
    for (int i = 0; i < function->node_count; i++)
        for (int k = 0; k < function->nodes[i]->operand_count; k++)
            readers.at[next[function->nodes[i]->operands[k]->id]++] = function->nodes[i];
    return readers;
}

/* Each long dimension of the maximum is an outer axis at first. */
static bool label_maximum(const frit_node *result, frit_labelled *maximum, frit_axis_sizes *sizes) {
    const frit_node *reduce = frit_producer_of(result);
    if (result == reduce || reduce->op != FRIT_OP_REDUCE || !frit_is_attention_dtype(result->type.dtype) ||
        frit_monoid_of(reduce->regions[0]) != FRIT_OP_MAXIMUM)
        return false;
    *sizes = (frit_axis_sizes){0};
    *maximum = (frit_labelled){.node = result};
    int64_t keys = frit_elements_along(reduce->operands[0]->type.shape, reduce->attrs.axes->dimensions);
    sizes->of[FRIT_AXIS_KEY] = keys;
    for (int d = 0, axis = FRIT_AXIS_OUTER; d < result->type.shape.count; d++) {
        if (result->type.shape.at[d] == 1)
            continue;
        if (axis == FRIT_ATTENTION_AXES)
            return false;
        sizes->of[axis] = result->type.shape.at[d];
        maximum->axes.at[maximum->axes.count++] = (int8_t)axis++;
    }
    return keys >= LEAST_KEYS && keys <= INT32_MAX / 2;
}

/* A reshape may cut an axis in two, as it cuts heads into groups. The match then starts again with both. */
static bool split_axis(frit_labelled *maximum, frit_axis_sizes *sizes, const frit_axis_sizes *tried) {
    frit_axis_order *axes = &maximum->axes;
    int minor = FRIT_AXIS_OUTER + axes->count, place = axes->count;
    if (!tried->split_size || minor == FRIT_ATTENTION_AXES)
        return false;
    sizes->of[minor] = sizes->of[tried->split_axis] / tried->split_size;
    sizes->of[tried->split_axis] = tried->split_size;
    for (; axes->at[place - 1] != tried->split_axis; place--)
        axes->at[place] = axes->at[place - 1];
    axes->at[place] = (int8_t)minor;
    axes->count++;
    return true;
}

static bool is_worth_an_op(const frit_attention_match *m) {
    const int64_t *sizes = m->sizes.of;
    int64_t keys = sizes[FRIT_AXIS_KEY], depth = sizes[FRIT_AXIS_DEPTH], width = sizes[FRIT_AXIS_WIDTH];
    frit_dims shape =
        frit_shape_along(&m->sizes, frit_axes_among(m->order, ~frit_head_axes(m) & ~(1U << FRIT_AXIS_KEY)));
    int64_t rows = frit_ints_product(FRIT_VIEW(shape));
    if (frit_min(depth, width) < LEAST_HEAD_SIZE || frit_max(depth, width) > FRIT_LARGEST_HEAD)
        return false;
    if (frit_has_gradient(m))
        return rows >= FEW_ROWS && rows * keys >= LEAST_SCORES_OF_GRADIENT;
    return rows <= FEW_ROWS ? keys >= LEAST_KEYS_OF_FEW_ROWS : rows * keys >= LEAST_TERMS / (depth + width);
}

/* What replaces a node. */
typedef struct replacement {
    frit_attention_builder *builder;
    frit_attention_role role;
    const frit_labelled *alias;
} replacement;

typedef struct search {
    frit_arena *scratch;
    const frit_function *function;
    frit_readers readers;      /* Found when first needed. */
    replacement *replacements; /* By id; NULL until there is one. */
} search;

static bool match(search *s, const frit_node *node, frit_attention_match *m) {
    frit_labelled maximum;
    frit_axis_sizes sizes;
    if (!label_maximum(node, &maximum, &sizes))
        return false;
    bool matches;
    do {
        *m = (frit_attention_match){sizes, .maximum = maximum};
        matches = frit_match_scores(m);
        if (matches && !s->readers.at)
            s->readers = find_readers(s->scratch, s->function);
        matches = matches && frit_match_exits(s->scratch, m, &s->readers);
    } while (split_axis(&maximum, &sizes, &m->sizes));
    return matches && is_worth_an_op(m);
}

static void find_matches(search *s) {
    frit_attention_match found;
    for (int i = 0; i < s->function->node_count; i++) {
        if (!match(s, s->function->nodes[i], &found))
            continue;
        frit_attention_builder *builder = FRIT_NEW(s->scratch, frit_attention_builder);
        builder->m = FRIT_COPY(s->scratch, frit_attention_match, &found, 1);
        if (!s->replacements)
            s->replacements = FRIT_ARRAY(s->scratch, replacement, s->function->node_count);
        for (frit_attention_role role = 0; role < FRIT_ATTENTION_ROLES; role++) {
            const frit_attention_exit *exit = &builder->m->exits[role];
            for (const frit_labelled *alias = exit->aliases; alias < exit->aliases + exit->count; alias++)
                s->replacements[alias->node->id] = (replacement){builder, role, alias};
        }
    }
}

/* The nodes are the function's own, with the regions that they are to have. */
static const frit_function *rebuild(frit_arena *arena, const search *s, const frit_node *const *nodes) {
    const frit_function *function = s->function;
    frit_builder b = frit_builder_begin(arena);
    b.simplify = frit_simplify;
    const frit_node **rebuilt = FRIT_ARRAY(s->scratch, const frit_node *, function->node_count);
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = nodes[i];
        const replacement *r = s->replacements ? &s->replacements[i] : NULL;
        const frit_node **operands = FRIT_ARRAY(s->scratch, const frit_node *, node->operand_count);
        for (int k = 0; k < node->operand_count; k++)
            operands[k] = rebuilt[node->operands[k]->id];
        b.location = node->location;
        if (r && r->builder) {
            r->builder->b = &b;
            r->builder->rebuilt = rebuilt;
            rebuilt[i] = frit_build_alias(r->builder, r->role, *r->alias);
        } else {
            rebuilt[i] = i < function->parameter_count ? frit_build_parameter(&b, node->type)
                                                       : frit_build_like(&b, node, operands);
        }
    }
    const frit_node **results = FRIT_ARRAY(s->scratch, const frit_node *, function->result_count);
    for (int i = 0; i < function->result_count; i++)
        results[i] = rebuilt[function->results[i]->id];
    return frit_builder_end(&b, function->name, results, function->result_count);
}

/* A quick test, which every function with attention in it passes. */
static bool may_have_attention(const frit_function *function) {
    int dots = 0, exponentials = 0, maxima = 0;
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        dots += node->op == FRIT_OP_DOT;
        exponentials += node->op == FRIT_OP_EXP;
        maxima += node->op == FRIT_OP_REDUCE && frit_monoid_of(node->regions[0]) == FRIT_OP_MAXIMUM;
        for (int r = 0; (node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE) && r < node->region_count; r++)
            if (may_have_attention(node->regions[r]))
                return true;
    }
    return dots > 1 && exponentials && maxima;
}

static const frit_function *make_in(frit_arena *arena, frit_arena *scratch, const frit_function *function);

/* Returns the node itself if its regions have no attention. */
static const frit_node *make_in_regions(frit_arena *arena, frit_arena *scratch, const frit_node *node) {
    if (node->op != FRIT_OP_CASE && (node->op != FRIT_OP_WHILE || !may_have_attention(node->regions[1])))
        return node;
    frit_node sketch = node->op == FRIT_OP_WHILE ? frit_sink_invariants(arena, node) : *node;
    const frit_function **regions = FRIT_ARRAY(scratch, const frit_function *, sketch.region_count);
    bool has_changed = false;
    for (int r = 0; r < sketch.region_count; r++) {
        regions[r] = make_in(arena, scratch, sketch.regions[r]);
        has_changed |= regions[r] != sketch.regions[r];
    }
    sketch.regions = regions;
    return has_changed ? FRIT_COPY(scratch, frit_node, &sketch, 1) : node;
}

static int count_exponentials(const frit_node *loop) {
    int count = 0;
    for (int i = 0; i < loop->regions[1]->node_count; i++)
        count += loop->regions[1]->nodes[i]->op == FRIT_OP_EXP;
    return count;
}

/* Tries a loop with the one before whose stacks it reads. Computing scores again pays only if they all become ops. */
static void make_in_pair(frit_arena *arena, frit_arena *scratch, const frit_function *function, int second,
                         const frit_node **nodes) {
    const frit_node *loops[] = {NULL, function->nodes[second]};
    for (int k = 0; k < loops[1]->operand_count; k++) {
        const frit_node *first = frit_producer_of(loops[1]->operands[k]);
        if (first->op == FRIT_OP_WHILE && nodes[first->id] == first && (!loops[0] || first->id < loops[0]->id) &&
            may_have_attention(first->regions[1]))
            loops[0] = first;
    }
    frit_node *sketches = FRIT_ARRAY(scratch, frit_node, 2);
    if (!loops[0] || !frit_recompute_scores(arena, loops, frit_count_uses(scratch, function), sketches))
        return;
    const frit_node *made[] = {make_in_regions(arena, scratch, &sketches[0]),
                               make_in_regions(arena, scratch, &sketches[1])};
    if (count_exponentials(made[0]) < count_exponentials(loops[0]) &&
        count_exponentials(made[1]) <= count_exponentials(loops[1])) {
        nodes[loops[0]->id] = made[0];
        nodes[second] = made[1];
    }
}

static const frit_function *make_in(frit_arena *arena, frit_arena *scratch, const frit_function *function) {
    if (!may_have_attention(function))
        return function;
    search s = {scratch, .function = function};
    find_matches(&s);
    const frit_node **nodes = FRIT_ARRAY(scratch, const frit_node *, function->node_count);
    bool has_changed = s.replacements;
    for (int i = 0; i < function->node_count; i++) {
        nodes[i] = make_in_regions(arena, scratch, function->nodes[i]);
        if (nodes[i] == function->nodes[i] && nodes[i]->op == FRIT_OP_WHILE)
            make_in_pair(arena, scratch, function, i, nodes);
        has_changed |= nodes[i] != function->nodes[i];
    }
    return has_changed ? rebuild(arena, &s, nodes) : function;
}

const frit_function *frit_make_attention(frit_arena *arena, const frit_function *function) {
    frit_arena *scratch = frit_arena_child(arena);
    function = make_in(arena, scratch, function);
    frit_arena_end(scratch);
    return function;
}

static bool holds_square(const frit_node *gradient, bool is_main) {
    frit_attention a;
    frit_describe_attention_node(gradient, &a);
    const frit_attention_role roles[] = {FRIT_ATTENTION_BIAS, FRIT_ATTENTION_MASK, FRIT_ATTENTION_KEPT};
    for (const frit_attention_role *role = roles; role < roles + FRIT_COUNT(roles); role++) {
        const frit_attention_array *array = &a.arrays[*role];
        if (!array->strides[FRIT_AXIS_KEY] ||
            (is_main && frit_under_reshapes(gradient->operands[array->position])->op == FRIT_OP_PARAMETER))
            continue;
        for (int axis = FRIT_AXIS_OUTER; axis < FRIT_ATTENTION_AXES; axis++)
            if (array->strides[axis] && !(a.head_axes >> axis & 1))
                return true;
    }
    return frit_attention_has(&a, FRIT_ATTENTION_BIAS_GRADIENT);
}

static bool holds_squares(const frit_function *function, bool is_main) {
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        if (node->op == FRIT_OP_ATTENTION_GRADIENT && holds_square(node, is_main))
            return true;
        for (int r = 0; r < node->region_count; r++)
            if (holds_squares(node->regions[r], false))
                return true;
    }
    return false;
}

bool frit_attention_holds_squares(const frit_function *function) {
    return holds_squares(function, true);
}
