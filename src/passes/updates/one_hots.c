/* An array that changes only where a one-hot mask is set is updated at that position. If there is a position for each
 * of a batch, the update is a scatter.
 *
 *     select(iota == i, u, x)   ->   x with [i] = select(iota[i] == i, u[i], x[i])
 *
 * The same goes for `x + hot * u` and `x * (1 - hot) + hot * u`, where the product with the mask is a select by now.
 *
 * The new elements are the old expression's, so a position that is out of bounds still changes nothing. This pays only
 * if both versions are in memory anyway, as a loop's state is. */
#include "ir/identity.h"
#include "ops/scalar.h"
#include "passes/updates/parts.h"

enum { MAX_DEPTH = 6 };

/* A value, and for each of its dimensions the array's dimension that it runs along. That is -1 for some of size 1. */
typedef struct aligned {
    const frit_node *node;
    frit_dims dimensions;
} aligned;

typedef struct one_hot {
    const frit_node *compare;
    frit_dims compared; /* How it lies in the array. */
    int64_t axis;
    aligned position;
    const frit_node *elsewhere, *array; /* The operand that gives the other elements, and the array that they equal. */
} one_hot;

/* Looks through a reshape that only adds or drops dimensions of size 1. */
static bool align_reshape(const aligned *x, frit_dims *dimensions) {
    frit_ints from = x->node->operands[0]->type.shape, to = x->node->type.shape;
    *dimensions = frit_dims_filled(from.count, -1);
    for (int d = 0, e = 0; d < from.count; d++) {
        if (from.at[d] == 1)
            continue;
        while (e < to.count && to.at[e] == 1)
            e++;
        if (e == to.count || to.at[e] != from.at[d])
            return false;
        dimensions->at[d] = x->dimensions.at[e++];
    }
    return true;
}

static aligned under_views(aligned x) {
    for (frit_dims next;; x = (aligned){x.node->operands[0], next}) {
        if (x.node->op == FRIT_OP_BROADCAST) {
            next = frit_dims_pick(FRIT_VIEW(x.dimensions), x.node->attrs.broadcast->broadcast_dimensions);
        } else if (x.node->op == FRIT_OP_TRANSPOSE) {
            frit_dims inverse = frit_dims_inverse(x.node->attrs.transpose->permutation);
            next = frit_dims_pick(FRIT_VIEW(x.dimensions), FRIT_VIEW(inverse));
        } else if (x.node->op != FRIT_OP_RESHAPE || !align_reshape(&x, &next)) {
            return x;
        }
    }
}

/* The position's dimensions that are longer than 1, as dimensions of the array. */
static frit_dims batch_of(const aligned *position) {
    frit_dims batch = {0};
    for (int d = 0; d < position->dimensions.count; d++)
        if (position->node->type.shape.at[d] != 1)
            frit_dims_push(&batch, position->dimensions.at[d]);
    return batch;
}

/* Finds the comparison of an iota with a position that the mask is a view of. */
static bool find_position(const frit_node *mask, one_hot *h) {
    frit_ints shape = mask->type.shape;
    aligned test = under_views((aligned){mask, frit_dims_range(0, shape.count)});
    h->compare = test.node;
    h->compared = test.dimensions;
    if (test.node->op != FRIT_OP_COMPARE || test.node->attrs.compare->comparison_direction > FRIT_NE)
        return false;
    frit_dtype dtype = test.node->operands[0]->type.dtype;
    for (int side = 0; side < 2 && (dtype == FRIT_I32 || dtype == FRIT_U32 || dtype == FRIT_I64); side++) {
        aligned iota = under_views((aligned){test.node->operands[side], test.dimensions});
        if (iota.node->op != FRIT_OP_IOTA || iota.node->type.shape.at[iota.node->attrs.iota->iota_dimension] == 1)
            continue;
        h->axis = iota.dimensions.at[iota.node->attrs.iota->iota_dimension];
        h->position = under_views((aligned){test.node->operands[!side], test.dimensions});
        frit_dims batch = batch_of(&h->position);
        if (shape.at[h->axis] <= INT32_MAX && frit_ints_find(FRIT_VIEW(batch), h->axis) < 0)
            return true;
    }
    return false;
}

/* The operand of the select that is taken away from the position. */
static const frit_node *taken_elsewhere(const frit_node *select, const one_hot *h) {
    return select->operands[h->compare->attrs.compare->comparison_direction == FRIT_EQ ? 2 : 1];
}

/* Whether the node is 1 - f32(mask), with the mask lying as it does in the select. */
static bool is_complement(const frit_node *node, const one_hot *h) {
    aligned x = under_views((aligned){node, frit_dims_range(0, node->type.shape.count)});
    frit_element_storage one;
    frit_store_number(node->type.dtype, &one, 1);
    if (x.node->op != FRIT_OP_SUBTRACT || !frit_is_filled_with(x.node->operands[0], one) ||
        h->compare->attrs.compare->comparison_direction != FRIT_EQ)
        return false;
    x = under_views((aligned){x.node->operands[1], x.dimensions});
    if (x.node->op != FRIT_OP_CONVERT)
        return false;
    x = under_views((aligned){x.node->operands[0], x.dimensions});
    for (int d = 0; x.node == h->compare && d < x.dimensions.count; d++)
        if (x.node->type.shape.at[d] != 1 && x.dimensions.at[d] != h->compared.at[d])
            return false;
    return x.node == h->compare;
}

static const frit_node *array_under(const one_hot *h) {
    const frit_node *x = h->elsewhere;
    for (int side = 0; x->op == FRIT_OP_MULTIPLY && frit_dtype_is(x->type.dtype, FRIT_KIND_FLOAT) && side < 2; side++)
        if (is_complement(x->operands[side], h))
            return x->operands[!side];
    return x;
}

/* Finds the mask of a select, or of a sum's term. Adding its zeros would change only a -0. */
static bool find_mask(const frit_sweep *s, const frit_node *node, one_hot *h) {
    if (node->op == FRIT_OP_SELECT) {
        h->elsewhere = find_position(node->operands[0], h) ? taken_elsewhere(node, h) : NULL;
        return h->elsewhere != NULL;
    }
    bool may_skip_zeros =
        frit_dtype_is(node->type.dtype, FRIT_KIND_INTEGER) ||
        (!s->sweepers->is_strict && frit_dtypes[node->type.dtype].specials != FRIT_SPECIALS_POWERS_OF_TWO);
    for (int side = 0; side < 2 && may_skip_zeros; side++) {
        const frit_node *term = node->operands[side];
        h->elsewhere = node->operands[!side];
        if (term->op == FRIT_OP_SELECT && find_position(term->operands[0], h) &&
            frit_is_all_zero_bits(taken_elsewhere(term, h)))
            return true;
    }
    return false;
}

/* Whether the value is in memory, or will be once the other sweeps are done. */
static bool is_stored(const frit_node *x) {
    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        x = frit_under_reshapes(x);
        if (x->op == FRIT_OP_PARAMETER || frit_update_of(x) || frit_producer_of(x)->op == FRIT_OP_WHILE ||
            frit_producer_of(x)->op == FRIT_OP_CASE)
            return true;
        if (!frit_is_window_slice(x))
            return false;
        x = x->operands[0];
    }
    return false;
}

/* Marks the values that end up in memory, as all or part of a result or of a loop's or a case's operand. */
static const bool *find_kept(const frit_sweep *s) {
    const frit_function *function = s->function;
    bool *kept = FRIT_ARRAY(s->scratch, bool, function->node_count);
    for (int i = 0; i < function->result_count; i++)
        kept[function->results[i]->id] = true;
    for (int i = function->node_count - 1; i >= 0; i--) {
        const frit_node *node = function->nodes[i];
        bool passes_on = node->op == FRIT_OP_SELECT || node->op == FRIT_OP_ADD || node->op == FRIT_OP_CONCATENATE ||
                         node->op == FRIT_OP_TRANSPOSE || frit_is_reshape(node);
        bool keeps = node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE || frit_has_trait(node, FRIT_TRAIT_UPDATES);
        for (int k = 0; k < node->operand_count && (keeps || (passes_on && kept[i])); k++)
            kept[node->operands[k]->id] = true;
    }
    return kept;
}

static const void *match(const frit_sweep *s, const void *kept, const frit_node *node) {
    one_hot h;
    int64_t elements = frit_type_elements(node->type);
    if ((node->op != FRIT_OP_SELECT && node->op != FRIT_OP_ADD) || !((const bool *)kept)[node->id] ||
        elements < FRIT_MIN_UPDATED_ELEMENTS || !find_mask(s, node, &h))
        return NULL;
    h.array = array_under(&h);
    int64_t cost = frit_update_cost(elements / node->type.shape.at[h.axis], frit_type_elements(h.position.node->type));
    return cost <= elements && is_stored(h.array) ? FRIT_COPY(s->scratch, one_hot, &h, 1) : NULL;
}

/* The node's elements at the update's place. They are computed from slices, so that the update does not read the array
 * that it overwrites. */
static const frit_node *read_at(const frit_sweep *s, const one_hot *h, const frit_node *update, const frit_node *node,
                                int depth) {
    bool is_private = !depth || s->uses[node->id] == 1 || node == h->elsewhere;
    if (depth == MAX_DEPTH || !is_private || !frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE))
        return frit_read_updated(s->b, update, s->copies[node->id]);
    const frit_node *operands[3];
    for (int k = 0; k < node->operand_count; k++)
        operands[k] = read_at(s, h, update, node->operands[k], depth + 1);
    return frit_build_like(s->b, node, operands);
}

static const frit_node *update_like(const frit_sweep *s, const one_hot *h, const frit_node *node,
                                    const frit_node *model) {
    return frit_write_updated(s->b, model, s->copies[h->array->id], read_at(s, h, model, node, 0));
}

static const frit_node *update_at_position(const frit_sweep *s, const one_hot *h, const frit_node *node) {
    frit_builder *b = s->b;
    const frit_node *position = frit_build_reshape(b, s->copies[h->position.node->id], FRIT_NO_INTS);
    frit_dims sizes = frit_dims_of(node->type.shape);
    sizes.at[h->axis] = 1;
    const frit_node *zeros = frit_build_bits(b, (frit_type){FRIT_I32, FRIT_VIEW(sizes)}, 0);
    const frit_node *operands[2 + FRIT_MAX_RANK] = {s->copies[h->array->id], zeros};
    for (int d = 0; d < sizes.count; d++)
        operands[2 + d] = d == h->axis ? position : frit_build_bits(b, position->type, 0);
    frit_node model = {.op = FRIT_OP_DYNAMIC_UPDATE_SLICE, .operands = operands, .operand_count = 2 + sizes.count};
    return update_like(s, h, node, &model);
}

static const frit_node *scatter_at_positions(const frit_sweep *s, const one_hot *h, const frit_node *node) {
    frit_ints shape = node->type.shape;
    frit_dims batch = batch_of(&h->position), ascending = frit_dims_ascending(shape.count, FRIT_VIEW(batch));
    frit_dims sizes = frit_dims_pick(shape, FRIT_VIEW(batch)), places = {0};
    const frit_node *indices = frit_build_reshape(s->b, s->copies[h->position.node->id], FRIT_VIEW(sizes));
    for (int i = 0; i < batch.count; i++)
        frit_dims_push(&places, frit_ints_find(FRIT_VIEW(batch), ascending.at[i]));
    frit_ints axis = {&h->axis, 1};
    frit_dims window = frit_dims_other(shape.count, FRIT_VIEW(batch), axis);
    frit_dims window_sizes = frit_dims_pick(shape, FRIT_VIEW(window));
    frit_dims window_dims = frit_dims_range(batch.count, window.count);
    frit_dims_append(&sizes, FRIT_VIEW(window_sizes));
    frit_scatter_attrs attrs = {FRIT_VIEW(window_dims), axis, FRIT_VIEW(ascending),
                                FRIT_VIEW(places),      axis, batch.count,
                                .unique_indices = true};
    const frit_node *zeros = frit_build_bits(s->b, (frit_type){FRIT_I32, FRIT_VIEW(sizes)}, 0);
    frit_node model = {
        .op = FRIT_OP_SCATTER, FRIT_OPERANDS(s->copies[h->array->id], indices, zeros), .attrs.scatter = &attrs};
    return update_like(s, h, node, &model);
}

static void rewrite(frit_sweep *s, const frit_node *node, const void *matched) {
    const one_hot *h = matched;
    bool is_batched = frit_type_elements(h->position.node->type) > 1;
    frit_replace_node(s, node, is_batched ? scatter_at_positions(s, h, node) : update_at_position(s, h, node));
}

const frit_function *frit_sweep_one_hots(frit_sweep *s) {
    return frit_sweep_with(s, find_kept(s), match, rewrite);
}
