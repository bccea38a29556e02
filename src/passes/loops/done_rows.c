/* Proves that a trip leaves a row of the batch as it is once the loop's predicate is false for it. Each carry must be a
 * select on the predicate, or an update that writes back what was there. Since no op mixes the rows, any view of the
 * predicate is false in such a row too. */
#include "ir/indexing.h"

#include "passes/loops/batches.h"
#include "passes/rewrite.h"
#include "passes/updates/parts.h"

enum { MAX_STEPS = 256 }; /* For one carry. */

typedef struct proof {
    frit_arena *arena;
    const frit_node *predicate; /* A carry. */
    int steps;
} proof;

/* Whether the mask has this value in every row that is done. */
static bool is_known(proof *p, const frit_node *mask, bool value) {
    if (--p->steps < 0 || mask->type.dtype != FRIT_BOOL)
        return false;
    if (mask->op == FRIT_OP_NOT)
        return is_known(p, mask->operands[0], !value);
    if (mask->op == (value ? FRIT_OP_OR : FRIT_OP_AND))
        return is_known(p, mask->operands[0], value) || is_known(p, mask->operands[1], value);
    if (frit_has_trait(mask, FRIT_TRAIT_VIEW) && mask->op != FRIT_OP_PAD && mask->op != FRIT_OP_CONCATENATE)
        return is_known(p, mask->operands[0], value);
    return mask == p->predicate && !value;
}

/* What the value is in the rows that are done. */
static const frit_node *when_done(proof *p, const frit_node *value) {
    for (value = frit_under_reshapes(value); value->op == FRIT_OP_SELECT; value = frit_under_reshapes(value)) {
        bool takes_second = is_known(p, value->operands[0], false);
        if (!takes_second && !is_known(p, value->operands[0], true))
            break;
        value = value->operands[1 + takes_second];
    }
    return value;
}

static bool reads_place_of(frit_arena *arena, const frit_node *read, const frit_node *update) {
    if (!read->operand_count || !frit_type_equal(read->operands[0]->type, update->operands[0]->type))
        return false;
    if (update->op == FRIT_OP_DYNAMIC_UPDATE_SLICE)
        return frit_is_window_slice(read) &&
               frit_same_window(frit_window_of(arena, read), frit_window_of(arena, update));
    if (read->op != FRIT_OP_GATHER || read->operands[1] != update->operands[1] ||
        !frit_type_equal(read->type, frit_updates_of(update)->type))
        return false;
    frit_indexing x = frit_indexing_of(read), y = frit_indexing_of(update);
    return frit_ints_equal(x.window_dims, y.window_dims) && frit_ints_equal(x.collapsed_dims, y.collapsed_dims) &&
           frit_ints_equal(x.operand_batching_dims, y.operand_batching_dims) &&
           frit_ints_equal(x.indices_batching_dims, y.indices_batching_dims) &&
           frit_ints_equal(x.index_map, y.index_map) && x.index_vector_dim == y.index_vector_dim;
}

static bool stays(proof *p, const frit_node *value, const frit_node *carry) {
    value = when_done(p, value);
    const frit_node *update = frit_update_of(value);
    if (!update || --p->steps < 0 || !frit_overwrites(update))
        return value == carry;
    const frit_node *written = when_done(p, frit_updates_of(update));
    return reads_place_of(p->arena, written, update) && stays(p, written->operands[0], carry) &&
           stays(p, update->operands[0], carry);
}

bool frit_done_rows_stay(const frit_batches *batches, const frit_batch_region *regions, const frit_node *loop,
                         int number) {
    const frit_function *body = loop->regions[1];
    const frit_node *any = frit_find_any_test(loop), *tested = frit_under_reshapes(any->operands[0]);
    /* The test's result must do nothing but end the loop. */
    const int *uses = frit_count_uses(batches->arena, loop->regions[0]);
    for (int i = any->id; i < loop->regions[0]->node_count; i++) {
        const frit_node *node = loop->regions[0]->nodes[i];
        bool passes_on = node == any || node->op == FRIT_OP_AND || frit_producer_of(node) == any;
        if (passes_on && uses[i] > 1)
            return false;
    }
    if (tested->op != FRIT_OP_PARAMETER)
        return false;
    for (int k = 0; k < loop->operand_count; k++) {
        proof p = {batches->arena, body->nodes[tested->id], MAX_STEPS};
        if (frit_batch_dimension(batches, &regions[1], body->nodes[k], number) >= 0 &&
            !stays(&p, body->results[k], body->nodes[k]) && !(k == tested->id && is_known(&p, body->results[k], false)))
            return false;
    }
    return true;
}
