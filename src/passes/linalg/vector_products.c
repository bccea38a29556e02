/* Chooses between the library's routine and a thin product, for a matrix times a vector.
 *
 * A thin product fuses with what computes the matrix, and is made for weights that come from memory: it prefetches, and
 * threads share even a small one. The routine is better for short or ragged lines, and for a small matrix that the
 * program has just written, as BFGS does. That is in one core's cache, and to share it would cost more than the
 * product. */
#include "library/linalg/matrix_vector.h"
#include "passes/linalg/linalg.h"

enum { MAX_CACHED_BYTES = 1 << 20 };

static bool is_cached_matrix(frit_type type) {
    return type.shape.count >= 2 && frit_type_bytes(type) <= MAX_CACHED_BYTES;
}

static bool is_same_node(const void *item, const void *key) {
    return item == key;
}

static uint64_t hash_of(const frit_node *node) {
    return frit_hash_word(0, (uintptr_t)node);
}

static void add_changing_carries(frit_arena *arena, const frit_function *function, frit_table *carries) {
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        for (int r = 0; r < node->region_count && (node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE); r++)
            add_changing_carries(arena, node->regions[r], carries);
        const frit_function *body = node->op == FRIT_OP_WHILE ? node->regions[1] : NULL;
        for (int k = 0; body && k < body->parameter_count; k++)
            if (body->results[k] != body->nodes[k] && is_cached_matrix(body->nodes[k]->type))
                frit_table_add(arena, carries, hash_of(body->nodes[k]), (void *)body->nodes[k]);
    }
}

const void *frit_find_rewritten_matrices(frit_arena *arena, const frit_function *function) {
    frit_table *carries = FRIT_NEW(arena, frit_table);
    add_changing_carries(arena, function, carries);
    return carries;
}

bool frit_suits_vector_routine(const frit_match *m, const frit_product *product) {
    int side = frit_matrix_of_vector_product(product);
    if (side < 0)
        return false;
    const frit_node *a = m->original->operands[side];
    if (frit_has_trait(a, FRIT_TRAIT_ELEMENTWISE | FRIT_TRAIT_VIEW))
        return frit_has_trait(a, FRIT_TRAIT_ELEMENTWISE) && a->op != FRIT_OP_CONVERT && m->uses[a->id] > 1 &&
               is_cached_matrix(a->type);
    int64_t line_bytes = a->type.shape.at[a->type.shape.count - 1] * frit_dtypes[a->type.dtype].bytes;
    return line_bytes <= FRIT_SHORT_LINE_BYTES || (line_bytes % FRIT_ALIGNMENT && is_cached_matrix(a->type)) ||
           (m->analysis && frit_table_find(m->analysis, hash_of(a), is_same_node, a));
}
