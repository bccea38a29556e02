/* A product with a vector, in which one side is masked along the sum, becomes a multiply and a reduce. Its kernel then
 * runs only over the range of the mask (lower/analysis/masks.h), provided that the other factor is zero outside it too.
 *
 *     dot(select(mask, a, 0), y)   ->   sum(select(mask, a, 0) * select(mask | y is not all finite, y, 0))
 *
 * So a NaN in `y` spreads as it did. Testing `y` must cost little: it is far smaller than `a`, or it is invariant in a
 * loop, which the test then leaves. The same is done if the results are masked, since the kernel then skips their rows.
 */
#include "ir/precision.h"
#include "passes/counted_loops.h"
#include "passes/rewrite.h"
#include "passes/updates/sparse_terms.h"
#include "passes/updates/updates.h"

enum { MIN_TERMS = 128, MIN_GATED_TERMS = 256, MAX_GATED_TERMS = 8192, MIN_REPAID_TESTS = 16, MAX_MASK_DEPTH = 6 };

typedef struct masked_product {
    int large, masked;    /* Among the dot's operands. The sum's terms have the shape of the large one. */
    frit_dims dimensions; /* Of the large side, that those of the other run along. */
    bool needs_test;
} masked_product;

/* Whether the value may follow an iota along this dimension or, unless `needs_iota`, may change along it at all. */
static bool changes_along(const frit_node *x, int64_t dimension, bool needs_iota, int depth) {
    if (x->op == FRIT_OP_IOTA)
        return x->attrs.iota->iota_dimension == dimension;
    if (x->op == FRIT_OP_BROADCAST) {
        int source = frit_ints_find(x->attrs.broadcast->broadcast_dimensions, dimension);
        return source >= 0 && changes_along(x->operands[0], source, needs_iota, depth);
    }
    if (!frit_has_trait(x, FRIT_TRAIT_ELEMENTWISE) || depth == MAX_MASK_DEPTH)
        return !needs_iota;
    for (int k = 0; k < x->operand_count; k++)
        if (changes_along(x->operands[k], dimension, needs_iota, depth + 1))
            return true;
    return false;
}

/* The condition of a select between something and zeros, or NULL. */
static const frit_node *mask_of(const frit_node *x) {
    return x->op == FRIT_OP_SELECT && (frit_is_zeros(x->operands[1]) || frit_is_zeros(x->operands[2])) ? x->operands[0]
                                                                                                       : NULL;
}

static const frit_node *under_broadcast(const frit_node *node) {
    return node->op == FRIT_OP_BROADCAST ? node->operands[0] : node;
}

static frit_ints summed_of(const frit_node *dot, int side) {
    return side ? dot->attrs.dot->rhs_contracting_dimensions : dot->attrs.dot->lhs_contracting_dimensions;
}

static frit_ints batch_of(const frit_node *dot, int side) {
    return side ? dot->attrs.dot->rhs_batching_dimensions : dot->attrs.dot->lhs_batching_dimensions;
}

/* A range that differs from lane to lane bounds no loop, so a mask may not change along a last dimension that is free.
 */
static bool bounds_sum(const frit_node *dot, int side) {
    const frit_node *mask = mask_of(dot->operands[side]);
    int64_t summed = summed_of(dot, side).at[0], last = dot->operands[side]->type.shape.count - 1;
    return mask && changes_along(mask, summed, true, 0) && (summed == last || !changes_along(mask, last, false, 0));
}

static bool find_layout(const frit_node *dot, masked_product *p) {
    frit_dtype dtype = dot->type.dtype;
    if (frit_has_algorithm(dot->attrs.dot) || (dtype != FRIT_F32 && dtype != FRIT_F64) ||
        dot->operands[0]->type.dtype != dtype || dot->operands[1]->type.dtype != dtype || summed_of(dot, 0).count != 1)
        return false;
    p->large = dot->operands[1]->type.shape.count > dot->operands[0]->type.shape.count;
    frit_ints shape = dot->operands[!p->large]->type.shape, batch = batch_of(dot, !p->large);
    if (shape.count != batch.count + 1 || !frit_ints_is_iota(batch_of(dot, p->large)))
        return false;
    p->dimensions = frit_dims_filled(shape.count, summed_of(dot, p->large).at[0]);
    for (int i = 0; i < batch.count; i++)
        p->dimensions.at[batch.at[i]] = i;
    return shape.at[summed_of(dot, !p->large).at[0]] >= MIN_TERMS;
}

/* For each node of a function. */
typedef struct facts {
    bool is_invariant;
    bool is_gated; /* It is only read, through elementwise ops, on one side of a select by a mask of its last dimension.
                    */
} facts;

static const frit_function *rewrite_function(frit_arena *arena, const frit_function *function, const frit_node *loop);

/* The node's regions, if any of them changes. */
static const void *match_control(const frit_sweep *s, const frit_node *control) {
    const frit_function **regions = FRIT_ARRAY(s->scratch, const frit_function *, control->region_count);
    bool changed = false;
    for (int r = 0; r < control->region_count; r++) {
        bool repays =
            r && control->op == FRIT_OP_WHILE && frit_count_trips(s->scratch, control).trips >= MIN_REPAID_TESTS;
        regions[r] = rewrite_function(s->b->arena, control->regions[r], repays ? control : NULL);
        changed |= regions[r] != control->regions[r];
    }
    return changed ? (const void *)regions : NULL;
}

static const void *match(const frit_sweep *s, const void *context, const frit_node *node) {
    const facts *known = context;
    if (node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE)
        return match_control(s, node);
    masked_product p = {0};
    if (node->op != FRIT_OP_DOT || !find_layout(node, &p))
        return NULL;
    p.masked = bounds_sum(node, p.large) ? p.large : !p.large;
    if (!bounds_sum(node, p.masked)) {
        frit_ints shape = node->operands[p.large]->type.shape;
        int64_t last = shape.count - 1;
        bool has_long_rows = summed_of(node, p.large).at[0] == last && shape.at[last] >= MIN_GATED_TERMS &&
                             shape.at[last] <= MAX_GATED_TERMS;
        return known[node->id].is_gated && has_long_rows ? FRIT_COPY(s->scratch, masked_product, &p, 1) : NULL;
    }
    const frit_node *x = node->operands[p.masked], *y = node->operands[!p.masked];
    p.needs_test = !mask_of(y) || under_broadcast(mask_of(y)) != under_broadcast(mask_of(x));
    bool is_cheap =
        known[y->id].is_invariant || frit_type_elements(y->type) <= frit_type_elements(x->type) / MIN_REPAID_TESTS;
    return !p.needs_test || is_cheap ? FRIT_COPY(s->scratch, masked_product, &p, 1) : NULL;
}

static const frit_node *multiply_and_reduce(const frit_sweep *s, const frit_node *dot, const masked_product *p) {
    frit_builder *b = s->b;
    frit_ints shape = dot->operands[p->large]->type.shape;
    const frit_node **factors = frit_copied_operands(s, dot), *y = factors[!p->masked];
    factors[!p->large] = frit_build_broadcast(b, factors[!p->large], shape, FRIT_VIEW(p->dimensions));
    if (p->needs_test) {
        const frit_node *select = dot->operands[p->masked], *mask = s->copies[select->operands[0]->id];
        mask = frit_is_zeros(select->operands[2]) ? mask : frit_build_unary(b, FRIT_OP_NOT, mask);
        mask = p->masked == p->large ? mask : frit_build_broadcast(b, mask, shape, FRIT_VIEW(p->dimensions));
        frit_dims all = frit_dims_range(0, y->type.shape.count);
        const frit_node *is_finite =
            frit_build_reduce(b, FRIT_OP_AND, frit_build_unary(b, FRIT_OP_IS_FINITE, y), FRIT_VIEW(all));
        mask = frit_build_binary(b, FRIT_OP_OR, mask, frit_build_unary(b, FRIT_OP_NOT, is_finite));
        factors[!p->masked] =
            frit_build_select(b, mask, factors[!p->masked], frit_build_number(b, frit_scalar_type(y->type.dtype), 0));
    }
    return frit_build_reduce(b, FRIT_OP_ADD, frit_build_binary(b, FRIT_OP_MULTIPLY, factors[0], factors[1]),
                             summed_of(dot, p->large));
}

static void rewrite(frit_sweep *s, const frit_node *node, const void *matched) {
    if (node->op == FRIT_OP_DOT)
        s->copies[node->id] = multiply_and_reduce(s, node, matched);
    else
        frit_take_regions(s, node, matched);
}

static bool masks_rows(const frit_node *node) {
    int rank = node->type.shape.count;
    return node->op == FRIT_OP_SELECT && rank && changes_along(node->operands[0], rank - 1, true, 0);
}

/* `loop` is not NULL if the function is the body of a loop that makes many trips. */
static const facts *find_facts(frit_arena *arena, const frit_function *function, const frit_node *loop) {
    facts *known = FRIT_ARRAY(arena, facts, function->node_count);
    for (int i = 0; loop && i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        known[i].is_invariant =
            node->op == FRIT_OP_PARAMETER ? frit_is_invariant(loop, i) : !frit_has_trait(node, FRIT_TRAIT_MANY);
        for (int k = 0; k < node->operand_count; k++)
            known[i].is_invariant &= known[node->operands[k]->id].is_invariant;
    }
    const int *uses = frit_count_uses(arena, function);
    for (int i = function->node_count - 1; i >= 0; i--) {
        const frit_node *node = function->nodes[i];
        bool gates = masks_rows(node) || (known[i].is_gated && frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE));
        for (int k = node->op == FRIT_OP_SELECT; gates && k < node->operand_count; k++)
            known[node->operands[k]->id].is_gated = uses[node->operands[k]->id] == 1;
    }
    return known;
}

static const frit_function *rewrite_function(frit_arena *arena, const frit_function *function, const frit_node *loop) {
    frit_builder b = frit_builder_begin(arena);
    frit_sweep s = {.scratch = frit_arena_child(arena), .function = function, .b = &b};
    function = frit_sweep_with(&s, find_facts(s.scratch, function, loop), match, rewrite);
    frit_arena_end(s.scratch);
    return function;
}

static bool has_vector_side(const frit_node *node) {
    return node->op == FRIT_OP_DOT && find_layout(node, &(masked_product){0});
}

const frit_function *frit_expand_masked_products(frit_arena *arena, const frit_function *function) {
    return frit_has_node(function, has_vector_side) ? rewrite_function(arena, function, NULL) : function;
}
