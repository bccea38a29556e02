/* Concatenation in place. If parts come straight from products, the concatenation becomes updates of a new array. Each
 * update is then its product's epilogue, so the part is never stored by itself.
 *
 *     a = relu(conv(x, u))                      y = unset
 *     b = relu(conv(x, v))             ->       y = update(y, relu(conv(x, u)), at [0, 0, 0, 0])
 *     y = concatenate(a, b, axis 3)             y = update(y, relu(conv(x, v)), at [0, 0, 0, 64])
 */
#include "ir/updates.h"
#include "passes/carries.h"
#include "passes/passes.h"

enum {
    FEWEST_BYTES = 32 << 10, /* A smaller array is copied within the first-level cache. */
    MOST_PARTS = 64,
    MOST_VISITS = 64, /* In the search behind one part. */
};

/* The id of the latest product that reaches this value, and nothing else, through elementwise ops; or 0. */
static int find_product(const frit_node *value, const int *uses, int *visits) {
    if (value->op == FRIT_OP_DOT || value->op == FRIT_OP_CONVOLUTION)
        return !uses || uses[value->id] == 1 ? value->id : 0;
    int latest = 0;
    bool passes_on = frit_has_trait(value, FRIT_TRAIT_ELEMENTWISE) || value->op == FRIT_OP_RESHAPE;
    for (int k = 0; passes_on && k < value->operand_count && (*visits)++ < MOST_VISITS; k++)
        latest = (int)frit_max(latest, find_product(value->operands[k], uses, visits));
    return latest;
}

static bool is_same_node(const void *item, const void *key) {
    return item == key;
}

static void note_stored(frit_arena *arena, frit_table *stored, const frit_node *value) {
    value = frit_under_reshapes(value);
    if (value->op == FRIT_OP_CONCATENATE)
        frit_table_add(arena, stored, frit_hash_word(0, (uintptr_t)value), (void *)value);
}

static void list_stored(frit_arena *arena, frit_table *stored, const frit_function *function) {
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        for (int r = 0; r < node->region_count; r++)
            list_stored(arena, stored, node->regions[r]);
        for (int k = 0; frit_has_trait(node, FRIT_TRAIT_LIBRARY) && k < node->operand_count; k++)
            note_stored(arena, stored, node->operands[k]);
    }
    for (int i = 0; i < function->result_count; i++)
        note_stored(arena, stored, function->results[i]);
}

/* The concatenations that must be in memory. Any other is only a view in the kernels that read it. */
static const void *find_stored(frit_arena *arena, const frit_function *function) {
    frit_table *stored = FRIT_NEW(arena, frit_table);
    list_stored(arena, stored, function);
    return stored;
}

static const frit_node *update_part(frit_builder *b, const frit_node *concatenation, const frit_node *whole, int part) {
    int dimension = (int)concatenation->attrs.axis->dimension;
    int64_t start = 0;
    for (int k = 0; k < part; k++)
        start += concatenation->operands[k]->type.shape.at[dimension];
    const frit_node *update = concatenation->operands[part];
    const frit_node *index = frit_build_bits(b, frit_scalar_type(FRIT_I64), (uint64_t)start);
    /* An update of most of an array is made in place only if its start is not known. */
    if (2 * frit_type_elements(update->type) > frit_type_elements(whole->type))
        index = frit_build_apart(b, index);
    return frit_build_dynamic_update_along(b, whole, update, dimension, index);
}

/* The updates are in the order of the products, and the other parts come last. */
static bool concatenate_in_place(const frit_match *m) {
    const frit_node *original = m->original;
    if (original->operand_count > MOST_PARTS || frit_type_bytes(original->type) < FEWEST_BYTES ||
        !frit_table_find(m->analysis, frit_hash_word(0, (uintptr_t)original), is_same_node, original))
        return false;
    int times[MOST_PARTS];
    int64_t saved = 0;
    for (int k = 0; k < original->operand_count; k++) {
        const frit_node *part = original->operands[k];
        int product = m->uses[part->id] == 1 ? find_product(part, m->uses, &(int){0}) : 0;
        times[k] = product ? product : original->id;
        saved += product ? frit_type_bytes(part->type) : 0;
    }
    if (4 * saved < frit_type_bytes(original->type))
        return false;
    const frit_node *whole = frit_build_unset(m->b, original->type);
    for (int done = 0; done < original->operand_count; done++) {
        int next = 0;
        for (int k = 1; k < original->operand_count; k++)
            next = times[k] < times[next] ? k : next;
        whole = update_part(m->b, m->node, whole, next);
        times[next] = original->id + 1;
    }
    return frit_replace(m, whole);
}

static const frit_rule rules[] = {{FRIT_OP_CONCATENATE, "concatenate-in-place", concatenate_in_place}};

const frit_pass frit_concatenations_pass = {"concatenations", rules, FRIT_COUNT(rules), find_stored};

static bool joins_products(const frit_node *node) {
    if (node->op != FRIT_OP_CONCATENATE || frit_type_bytes(node->type) < FEWEST_BYTES)
        return false;
    for (int k = 0; k < node->operand_count; k++)
        if (find_product(node->operands[k], NULL, &(int){0}))
            return true;
    return false;
}

bool frit_joins_products(const frit_function *function) {
    return frit_has_node(function, joins_products);
}
