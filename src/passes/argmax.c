/* Splits an argmax into two plain reductions. An argmax must visit its terms in order. The maximum need not, nor need
 * the least place at which it occurs:
 *
 *     argmax(x)   ->   min(select(x == max(x) or x != x, iota, INT_MAX))
 */
#include "passes/argmax.h"

#include "ir/identity.h"
#include "ir/updates.h"

enum {
    MIN_SPLIT_LENGTH = 32, /* A shorter search is as quick with a row in each lane. */
    MIN_DEFERRED_LENGTH = 1 << 20,
    MAX_REPEATED_OPS = 3, /* Fusion computes so few twice, rather than store their result. */
};

static bool is_parameter(const frit_node *node, int index) {
    return node->op == FRIT_OP_PARAMETER && node->id == index;
}

static bool compares(const frit_node *node, frit_direction direction, int first, int second) {
    return node->op == FRIT_OP_COMPARE && node->attrs.compare->comparison_direction == direction &&
           !node->attrs.compare->total_order && is_parameter(node->operands[0], first) &&
           is_parameter(node->operands[1], second);
}

static bool selects(const frit_node *node, int first, int second) {
    return node->op == FRIT_OP_SELECT && is_parameter(node->operands[1], first) &&
           is_parameter(node->operands[2], second);
}

/* Whether the region is argmax's or argmin's. Given (a, i) and (b, j), that keeps a if it is better or NaN. It keeps i
 * in those cases, and also if a == b and i < j. */
static bool is_argmax_region(const frit_function *region, frit_direction better) {
    enum { A, I, B, J };
    if (!selects(region->results[0], A, B) || !selects(region->results[1], I, J))
        return false;
    const frit_node *wins = region->results[0]->operands[0], *keeps = region->results[1]->operands[0];
    if (wins->op != FRIT_OP_OR || keeps->op != FRIT_OP_OR || keeps->operands[0] != wins ||
        keeps->operands[1]->op != FRIT_OP_AND)
        return false;
    const frit_node *ties = keeps->operands[1];
    return compares(wins->operands[0], better, A, B) && compares(wins->operands[1], FRIT_NE, A, A) &&
           compares(ties->operands[0], FRIT_EQ, A, B) && compares(ties->operands[1], FRIT_LT, I, J);
}

static bool counts_along(const frit_node *node, int64_t dimension) {
    if (node->op == FRIT_OP_BROADCAST &&
        frit_ints_equal(node->attrs.broadcast->broadcast_dimensions, FRIT_INTS(dimension)))
        return node->operands[0]->op == FRIT_OP_IOTA &&
               node->operands[0]->type.shape.at[0] == node->type.shape.at[dimension];
    return node->op == FRIT_OP_IOTA && node->attrs.iota->iota_dimension == dimension;
}

static int64_t length_of(const frit_node *argmax) {
    return argmax->operands[0]->type.shape.at[argmax->attrs.axes->dimensions.at[0]];
}

frit_op frit_argmax_monoid(const frit_node *node) {
    if (node->op != FRIT_OP_REDUCE || node->result_count != 2 || node->attrs.axes->dimensions.count != 1 ||
        !counts_along(node->operands[1], node->attrs.axes->dimensions.at[0]))
        return FRIT_OP_COUNT;
    frit_dtype place_type = node->operands[1]->type.dtype;
    bool can_count = place_type == FRIT_I64 || (place_type == FRIT_I32 && length_of(node) <= INT32_MAX);
    frit_op best = is_argmax_region(node->regions[0], FRIT_GT) ? FRIT_OP_MAXIMUM : FRIT_OP_MINIMUM;
    bool is_argmax = can_count && !frit_dtype_is(node->operands[0]->type.dtype, FRIT_KIND_COMPLEX) &&
                     (best == FRIT_OP_MAXIMUM || is_argmax_region(node->regions[0], FRIT_LT)) &&
                     frit_is_identity(node->operands[2], best) && frit_is_all_zero_bits(node->operands[3]);
    return is_argmax ? best : FRIT_OP_COUNT;
}

void frit_build_argmax(frit_builder *b, const frit_node *argmax, const frit_node *x, const frit_node *results[2]) {
    frit_ints shape = x->type.shape, along = argmax->attrs.axes->dimensions;
    frit_dims others = frit_dims_other(shape.count, along, FRIT_NO_INTS);
    frit_dtype place_type = argmax->operands[1]->type.dtype;
    results[0] = frit_build_reduce(b, frit_argmax_monoid(argmax), x, along);
    const frit_node *best = frit_build_broadcast(b, results[0], shape, FRIT_VIEW(others));
    const frit_node *wins =
        frit_build_binary(b, FRIT_OP_OR, frit_build_compare(b, FRIT_EQ, x, best), frit_build_compare(b, FRIT_NE, x, x));
    const frit_node *places =
        frit_build_select(b, wins, frit_build_iota(b, (frit_type){place_type, shape}, along.at[0]),
                          frit_build_identity(b, frit_scalar_type(place_type), FRIT_OP_MINIMUM));
    results[1] = frit_build_reduce(b, FRIT_OP_MINIMUM, places, along);
}

static bool is_worth_splitting(const frit_node *node) {
    return frit_argmax_monoid(node) != FRIT_OP_COUNT && length_of(node) >= MIN_SPLIT_LENGTH &&
           node->attrs.axes->dimensions.at[0] == node->operands[0]->type.shape.count - 1;
}

static bool split_argmax(const frit_match *m) {
    if (!is_worth_splitting(m->node))
        return false;
    const frit_node *split[2];
    frit_build_argmax(m->b, m->node, m->node->operands[0], split);
    /* The extreme value still comes from the original op, which knows whether it is 0 or -0. It is seldom used. */
    frit_build_results(m->b, *m->node, m->results);
    m->results[1] = split[1];
    return true;
}

/* Whether a few simple ops make the value from one parameter and scalars. */
static bool is_cheap_to_repeat(const frit_node *x, int ops) {
    x = frit_under_reshapes(x);
    if (!ops || !frit_has_trait(x, FRIT_TRAIT_ELEMENTWISE) || frit_has_trait(x, FRIT_TRAIT_COSTLY))
        return x->op == FRIT_OP_PARAMETER;
    const frit_node *array = NULL;
    for (const frit_node *const *operand = x->operands; operand < x->operands + x->operand_count; operand++) {
        if ((*operand)->op == FRIT_OP_BROADCAST && frit_type_elements((*operand)->operands[0]->type) == 1)
            continue;
        if (array && array != *operand)
            return false;
        array = *operand;
    }
    return !array || is_cheap_to_repeat(array, ops - 1);
}

/* The two reductions could not be sliced along the row, as the whole argmax can. The barrier shows fitting that the row
 * will be stored unless it is sliced. */
bool frit_split_or_defer_argmax(const frit_match *m) {
    const frit_node *const *operands = m->node->operands;
    if (!is_worth_splitting(m->node) || length_of(m->node) < MIN_DEFERRED_LENGTH ||
        is_cheap_to_repeat(operands[0], MAX_REPEATED_OPS))
        return split_argmax(m);
    frit_node deferred = *m->node;
    deferred.operands = FRIT_NODES(frit_build_apart(m->b, operands[0]), operands[1], operands[2], operands[3]);
    frit_build_results(m->b, deferred, m->results);
    return true;
}

bool frit_has_argmax_to_split(const frit_function *function) {
    return frit_has_node(function, is_worth_splitting);
}

static const frit_rule rules[] = {{FRIT_OP_REDUCE, "split-argmax", split_argmax}};

const frit_pass frit_split_argmax_pass = FRIT_PASS("split-argmax", rules);
