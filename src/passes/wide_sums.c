/* A dot or a convolution of narrow floats is summed in f32. If the program widens its result at once, it gets those
 * sums and not their rounding, as it does from XLA.
 *
 *   f32(transpose(dot(x, y) -> bf16))   ->   transpose(dot(x, y) -> f32)
 *
 * Readers of the narrow result get the same sums, rounded. But if the program also widens something that it picks from
 * the narrow result, such as its maximum, the two would no longer compare equal. Then all readers get the rounding. */
#include "passes/passes.h"
#include "passes/picks.h"

/* How a narrow value reaches a conversion that widens it. */
enum { THROUGH_VIEWS = 1, THROUGH_PICKS = 2 };

static bool widens(const frit_node *node) {
    if (node->op != FRIT_OP_CONVERT)
        return false;
    frit_dtype from = node->operands[0]->type.dtype, to = node->type.dtype;
    return frit_is_narrow_float(from) && frit_dtype_is(to, FRIT_KIND_INEXACT) &&
           frit_dtypes[to].bits > frit_dtypes[from].bits;
}

static bool is_narrow_product(const frit_node *node) {
    return (node->op == FRIT_OP_DOT || node->op == FRIT_OP_CONVOLUTION) &&
           frit_is_narrow_float(node->operands[0]->type.dtype) && frit_is_narrow_float(node->operands[1]->type.dtype);
}

static const uint8_t *find_routes(frit_arena *arena, const frit_function *function) {
    uint8_t *routes = FRIT_ARRAY(arena, uint8_t, function->node_count);
    for (int i = function->node_count - 1; i >= 0; i--) {
        const frit_node *node = function->nodes[i];
        if (widens(node))
            routes[node->operands[0]->id] |= THROUGH_VIEWS;
        else if (node->op == FRIT_OP_RESULT || frit_is_view_of_one(node))
            routes[node->operands[0]->id] |= routes[i];
        else if (routes[i] && frit_may_pick(node))
            for (int k = 0; k < node->operand_count; k++)
                routes[node->operands[k]->id] |= frit_is_narrow_float(node->operands[k]->type.dtype) * THROUGH_PICKS;
    }
    return routes;
}

static bool is_same_node(const void *item, const void *key) {
    return item == key;
}

static bool is_wide(const frit_table *wide, const frit_node *node) {
    return frit_table_find(wide, frit_hash_word(0, (uintptr_t)node), is_same_node, node) != NULL;
}

/* Adds the products that keep their sums, and the views between them and their conversions. */
static void mark_wide(frit_arena *arena, frit_table *wide, const frit_function *function) {
    const uint8_t *routes = find_routes(arena, function);
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        for (int r = 0; r < node->region_count; r++)
            mark_wide(arena, wide, node->regions[r]);
        if (routes[i] == THROUGH_VIEWS &&
            (is_narrow_product(node) ||
             (frit_is_view_of_one(node) && is_wide(wide, frit_producer_of(node->operands[0])))))
            frit_table_add(arena, wide, frit_hash_word(0, (uintptr_t)node), (void *)node);
    }
}

static const void *find_wide_nodes(frit_arena *arena, const frit_function *function) {
    frit_table *wide = FRIT_NEW(arena, frit_table);
    mark_wide(arena, wide, function);
    return wide;
}

/* Each marked node becomes a rounding of its f32 form, so its reader finds that form as the rounding's operand. */
static bool compute_in_f32(const frit_match *m) {
    if (!is_wide(m->analysis, m->original))
        return false;
    frit_node product = *m->node;
    product.type.dtype = FRIT_F32;
    const frit_node *sums = is_narrow_product(m->node)
                                ? frit_build(m->b, product)
                                : frit_build_view_of(m->b, m->node, m->node->operands[0]->operands[0]);
    return frit_replace(m, frit_build_convert(m->b, sums, frit_result_type(m->node, 0).dtype));
}

static bool skip_rounding(const frit_match *m) {
    return widens(m->node) && is_wide(m->analysis, frit_producer_of(m->original->operands[0])) &&
           frit_replace(m, frit_build_convert(m->b, m->node->operands[0]->operands[0], m->node->type.dtype));
}

static const frit_rule rules[] = {
    {FRIT_ANY_OP, "compute-in-f32", compute_in_f32},
    {FRIT_OP_CONVERT, "skip-rounding", skip_rounding},
};

bool frit_has_narrow_float_products(const frit_function *function) {
    return frit_has_node(function, is_narrow_product);
}

const frit_pass frit_wide_sums_pass = {"wide-sums", rules, FRIT_COUNT(rules), find_wide_nodes};
