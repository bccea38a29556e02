/* A product may be fused with an add only if that add is its one reader. Even then, two things could reveal that the
 * product was not rounded:
 *
 * - A twin (value_numbers.h). Twins are fused only if all of them can be, in the same way.
 * - A subtraction of what may be the rounded product itself, as in `x * scale - max`, where the maximum is an argument
 *   or was taken over other products. Fused, that gives the rounding error instead of 0. */
#include "passes/product_uses.h"

#include "passes/rewrite.h"
#include "passes/value_numbers.h"

typedef struct twins {
    uint64_t number;
    uint64_t use; /* A hash of how each is added, or 0 if any must be rounded. */
} twins;

typedef struct candidate {
    const frit_node *product, *reader;
    const twins *twins;
} candidate;

struct frit_product_uses {
    frit_arena *arena;
    frit_table twins, candidates;
};

/* These two return a hash of the use, or 0 if the product must be rounded. */
static uint64_t use_in_sum(const frit_numbering *n, const frit_node *const *readers, const frit_node *x,
                           const frit_node **reader) {
    while ((*reader = readers[x->id]) && ((*reader)->op == FRIT_OP_RESHAPE || (*reader)->op == FRIT_OP_TRANSPOSE))
        x = *reader;
    bool is_term = *reader && (*reader)->op == FRIT_OP_REDUCE && (*reader)->operands[0] == x &&
                   frit_monoid_of((*reader)->regions[0]) == FRIT_OP_ADD;
    return is_term ? frit_number_of(n, *reader).number | 1 : 0;
}

static uint64_t use_in_add(const frit_numbering *n, const frit_node *const *readers, const frit_node *x,
                           const frit_node **reader) {
    if (readers[x->id] && readers[x->id]->op == FRIT_OP_NEGATE)
        x = readers[x->id];
    const frit_node *add = *reader = readers[x->id];
    if (!add || (add->op != FRIT_OP_ADD && add->op != FRIT_OP_SUBTRACT))
        return 0;
    int side = add->operands[1] == x;
    return frit_may_cancel(n, add, side) ? 0 : frit_hash_word(frit_number_of(n, add).number, (uint64_t)side) | 1;
}

static bool has_number(const void *item, const void *key) {
    return ((const twins *)item)->number == *(const uint64_t *)key;
}

static void note_product(const frit_numbering *n, const frit_node *const *readers, const frit_node *product) {
    frit_product_uses *found = n->context;
    candidate c = {.product = product};
    uint64_t number = frit_number_of(n, product).number, use = use_in_add(n, readers, product, &c.reader);
    use = use ? use : use_in_sum(n, readers, product, &c.reader);
    twins *all = frit_table_find(&found->twins, number, has_number, &number);
    if (!all) {
        all = FRIT_NEW(found->arena, twins);
        *all = (twins){number, use};
        frit_table_add(found->arena, &found->twins, number, all);
    }
    all->use = all->use == use ? use : 0;
    c.twins = all;
    frit_table_add(found->arena, &found->candidates, frit_hash_word(0, (uintptr_t)product),
                   FRIT_COPY(found->arena, candidate, &c, 1));
}

static void note_products(const frit_numbering *n) {
    const frit_function *function = n->function;
    /* For each node, its one reader; NULL if it has several uses, or is a result. */
    const frit_node **readers = FRIT_ARRAY(n->arena, const frit_node *, function->node_count);
    const int *uses = frit_count_uses(n->arena, function);
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        for (int k = 0; k < node->operand_count; k++)
            readers[node->operands[k]->id] = uses[node->operands[k]->id] == 1 ? node : NULL;
    }
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        if (node->op == FRIT_OP_MULTIPLY && (node->type.dtype == FRIT_F32 || node->type.dtype == FRIT_F64))
            note_product(n, readers, node);
    }
}

const frit_product_uses *frit_find_product_uses(frit_arena *arena, const frit_function *function) {
    frit_product_uses *found = FRIT_NEW(arena, frit_product_uses);
    found->arena = arena;
    frit_number_values(arena, function, note_products, found);
    return found;
}

static bool is_for_product(const void *item, const void *key) {
    return ((const candidate *)item)->product == key;
}

const frit_node *frit_fusing_reader(const frit_product_uses *uses, const frit_node *product) {
    const candidate *c =
        frit_table_find(&uses->candidates, frit_hash_word(0, (uintptr_t)product), is_for_product, product);
    return c && c->twins->use ? c->reader : NULL;
}
