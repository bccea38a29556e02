/* Leaves out the work that goes into results that nothing reads, or into zeros:
 *
 *     syevd(a), whose eigenvectors are not used   ->   the same, with the mode 'N'
 *     tril(tril(a).T @ tril(b))                   ->   tril(frit.triangular_product(tril(a), tril(b)))
 *     (inv(l.T) @ tril(b)) @ inv(l)               ->   inv(l.T) @ (tril(b) @ inv(l))
 *
 * The last two are most of a Cholesky's gradient. In the third each `inv` is a triangular solve, and the library finds
 * for itself that the first one's result is triangular too. */
#include "passes/linalg/linalg.h"

enum {
    MIN_ORDER = 384,      /* Of a triangle, which the library cuts into blocks of half that. */
    MIN_LONE_ORDER = 576, /* With only one triangle, the saving must repay the stages that the product loses. */
    MIN_SIDE = 96,
};

static bool computes_eigenvectors(const frit_node *node) {
    return (frit_calls_lapack(node, "syevd_ffi") || frit_calls_lapack(node, "heevd_ffi")) &&
           frit_config_int(node->attrs.custom_call, "mode", 0) == 'V';
}

static const void *find_unused_vectors(const frit_sweep *s, const void *context, const frit_node *node) {
    (void)context;
    if (!computes_eigenvectors(node))
        return NULL;
    for (int i = node->id + 1, left = s->uses[node->id]; left > 0; i++) {
        const frit_node *result = s->function->nodes[i];
        if (result->op != FRIT_OP_RESULT || result->operands[0] != node)
            continue;
        if (result->attrs.position->index == 0)
            return NULL;
        left--;
    }
    return node;
}

static void skip_vectors(frit_sweep *s, const frit_node *node, const void *matched) {
    (void)matched;
    frit_arena *arena = s->b->arena;
    frit_custom_call_attrs attrs = *node->attrs.custom_call;
    frit_attribute *config = FRIT_COPY(arena, frit_attribute, attrs.backend_config, 1);
    frit_attribute *entries = FRIT_COPY(arena, frit_attribute, config->entries, config->entry_count);
    entries[frit_attribute_find(config, "mode") - config->entries] = frit_byte_attribute(arena, "mode", 'N');
    config->entries = entries;
    attrs.backend_config = config;
    frit_node call = *node;
    call.attrs.custom_call = &attrs;
    s->copies[node->id] = frit_build_like(s->b, &call, frit_copied_operands(s, node));
}

static const frit_function *skip_eigenvectors(frit_sweep *s) {
    return frit_sweep_with(s, NULL, find_unused_vectors, skip_vectors);
}

static int64_t side_of(const frit_node *x, int from_end) {
    return x->type.shape.at[x->type.shape.count - from_end];
}

static bool is_large_solve(const frit_node *node) {
    return node->op == FRIT_OP_TRIANGULAR_SOLVE && side_of(node, 1) >= MIN_ORDER && side_of(node, 2) >= MIN_ORDER;
}

static frit_triangle triangle_of_solve(const frit_node *solve) {
    return solve->attrs.solve->lower == (solve->attrs.solve->transpose_a == FRIT_NO_TRANSPOSE) ? FRIT_LOWER
                                                                                               : FRIT_UPPER;
}

static const void *find_solves_out_of_order(const frit_sweep *s, const void *context, const frit_node *node) {
    (void)context;
    const frit_node *first = is_large_solve(node) ? node->operands[1] : node;
    if (first == node || !is_large_solve(first) || s->uses[first->id] > 1 ||
        first->attrs.solve->left_side == node->attrs.solve->left_side)
        return NULL;
    frit_triangle sides = frit_triangle_of(first->operands[1]);
    return sides == triangle_of_solve(node) && sides != triangle_of_solve(first) ? first : NULL;
}

static void exchange_solves(frit_sweep *s, const frit_node *node, const void *matched) {
    const frit_node *first = matched, *const *copies = s->copies;
    const frit_node *x =
        frit_build_like(s->b, node, FRIT_NODES(copies[node->operands[0]->id], copies[first->operands[1]->id]));
    s->copies[node->id] = frit_build_like(s->b, first, FRIT_NODES(copies[first->operands[0]->id], x));
}

static const frit_function *order_solves(frit_sweep *s) {
    return frit_sweep_with(s, NULL, find_solves_out_of_order, exchange_solves);
}

/* Whether it multiplies large matrices of floats, which are the last two dimensions of each array. */
static bool is_large_product(const frit_node *node) {
    if (node->op != FRIT_OP_DOT || (node->type.dtype != FRIT_F32 && node->type.dtype != FRIT_F64))
        return false;
    const frit_dot_attrs *dot = node->attrs.dot;
    int rank = node->type.shape.count;
    if (dot->lhs_contracting_dimensions.count != 1 || dot->lhs_batching_dimensions.count != rank - 2 ||
        !frit_ints_is_iota(dot->lhs_batching_dimensions) || !frit_ints_is_iota(dot->rhs_batching_dimensions))
        return false;
    for (int side = 0; side < 2; side++) {
        const frit_node *x = node->operands[side];
        if (x->type.dtype != node->type.dtype || x->type.shape.count != rank || side_of(x, 1) < MIN_SIDE ||
            side_of(x, 2) < MIN_SIDE)
            return false;
    }
    return true;
}

/* For each node, the part that its users read. */
static const frit_triangle *find_needs(const frit_sweep *s) {
    const frit_function *f = s->function;
    frit_triangle *needs = FRIT_ARRAY(s->scratch, frit_triangle, f->node_count);
    for (int i = f->node_count - 1; i >= 0; i--) {
        const frit_node *node = f->nodes[i];
        frit_triangle_mask mask = frit_triangle_mask_of(node);
        for (int k = 0; k < node->operand_count && frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE); k++)
            if (s->uses[node->operands[k]->id] == 1)
                needs[node->operands[k]->id] =
                    node->operands[k] == mask.kept && mask.dropped >= 0 ? mask.triangle : needs[i];
    }
    return needs;
}

static const void *find_triangles(const frit_sweep *s, const void *needs, const frit_node *node) {
    if (!is_large_product(node))
        return NULL;
    int rank = node->type.shape.count, count = 0;
    const frit_node *arrays[] = {node->operands[0], node->operands[1], node};
    bool transposes[] = {node->attrs.dot->lhs_contracting_dimensions.at[0] == rank - 2,
                         node->attrs.dot->rhs_contracting_dimensions.at[0] == rank - 1, false};
    frit_triangle triangles[] = {frit_triangle_of(arrays[0]), frit_triangle_of(arrays[1]),
                                 ((const frit_triangle *)needs)[node->id]};
    for (int i = 0; i < 3; i++) {
        int64_t order = frit_min(side_of(arrays[i], 1), side_of(arrays[i], 2));
        bool is_square = 2 * order > frit_max(side_of(arrays[i], 1), side_of(arrays[i], 2));
        count += triangles[i] && is_square ? (order >= MIN_ORDER) + (order >= MIN_LONE_ORDER) : 0;
        triangles[i] = transposes[i] ? frit_other_triangle(triangles[i]) : triangles[i];
    }
    if (count < 2)
        return NULL;
    frit_arena *arena = s->b->arena;
    const char *const names[] = {"lhs", "result", "rhs", "transposes_lhs", "transposes_rhs"};
    const uint8_t values[] = {triangles[0], triangles[2], triangles[1], transposes[0], transposes[1]};
    frit_attribute *entries = FRIT_ARRAY(arena, frit_attribute, FRIT_COUNT(names));
    for (size_t i = 0; i < FRIT_COUNT(names); i++)
        entries[i] = frit_byte_attribute(arena, names[i], values[i]);
    frit_attribute config = {FRIT_ATTRIBUTE_DICTIONARY, .entry_count = FRIT_COUNT(names), .entries = entries};
    return FRIT_COPY(arena, frit_attribute, &config, 1);
}

static void multiply_triangles(frit_sweep *s, const frit_node *node, const void *config) {
    const frit_node *call = frit_build_library_call(s->b, "frit.triangular_product", config,
                                                    frit_copied_operands(s, node), 2, &node->type, 1);
    s->copies[node->id] = frit_build_result(s->b, call, 0);
}

static const frit_function *skip_triangles(frit_sweep *s) {
    return frit_sweep_with(s, find_needs(s), find_triangles, multiply_triangles);
}

static bool may_waste_work(const frit_node *node) {
    return computes_eigenvectors(node) || is_large_solve(node) || is_large_product(node);
}

const frit_function *frit_skip_unused_work(frit_arena *arena, const frit_function *function) {
    static frit_sweeper *const sweepers[] = {skip_eigenvectors, order_solves, skip_triangles};
    if (!frit_has_node(function, may_waste_work))
        return function;
    return frit_run_sweeps(arena, function, &(frit_sweepers){sweepers, .count = FRIT_COUNT(sweepers)});
}
