/* An operation has no region and no operands' values, so what a sort or a dot needs of those goes into its attributes
 * here.
 *
 * This recognises the comparators that front ends write. Their grammar, with x and y the same term of the two sides:
 *
 *   order = x < y | x > y | or(x < y, and(x == y, order)) | select(x == y, order, x < y)
 *   term  = part | select(part != part, NaN, select(part == 0, 0, part))
 *   part  = parameter | real(parameter) | imag(parameter) */
#include "ir/library_operation.h"

#include "library/linalg/handlers.h"
#include "ops/scalar.h"

#include <math.h>

/* Beyond so many keys, a compiled comparator serves. */
enum { MOST_KEYS = 16 };

static bool is_compare(const frit_node *node, frit_direction direction) {
    return node->op == FRIT_OP_COMPARE && node->attrs.compare->comparison_direction == direction;
}

/* Whether the node compares these two, in either order. */
static bool compares(const frit_node *node, frit_direction direction, const frit_node *x, const frit_node *y) {
    return is_compare(node, direction) &&
           ((node->operands[0] == x && node->operands[1] == y) || (node->operands[0] == y && node->operands[1] == x));
}

static bool is_zero(const frit_node *node) {
    const void *element = frit_splat_of(node);
    return element && frit_load_number(node->type.dtype, element) == 0;
}

static bool is_nan_above_numbers(const frit_node *node) {
    const void *element = frit_splat_of(node);
    if (!element)
        return false;
    /* In the total order, a NaN with a sign is below the numbers, unless it is its type's only one. */
    frit_dtype dtype = node->type.dtype;
    const frit_dtype_info *info = &frit_dtypes[dtype];
    bool has_one_nan =
        info->specials == FRIT_SPECIALS_NAN_NEGATIVE_ZERO || info->specials == FRIT_SPECIALS_POWERS_OF_TWO;
    return isnan(frit_load_number(dtype, element)) &&
           (has_one_nan || !(frit_load_bits(dtype, element) >> (info->bits - 1)));
}

/* The part that a term makes canonical, or NULL. */
static const frit_node *canonicalised_part(const frit_node *term) {
    if (term->op != FRIT_OP_SELECT || term->operands[2]->op != FRIT_OP_SELECT ||
        !frit_dtype_is(term->type.dtype, FRIT_KIND_FLOAT))
        return NULL;
    const frit_node *nan_test = term->operands[0], *inner = term->operands[2];
    const frit_node *zero_test = inner->operands[0], *zero = inner->operands[1], *part = inner->operands[2];
    bool matches = compares(nan_test, FRIT_NE, part, part) && !nan_test->attrs.compare->total_order &&
                   is_nan_above_numbers(term->operands[1]) && compares(zero_test, FRIT_EQ, part, zero) &&
                   !zero_test->attrs.compare->total_order && is_zero(zero);
    return matches ? part : NULL;
}

/* Returns the parameter's position, or -1. */
static int64_t match_term(const frit_node *term, int64_t *flags) {
    const frit_node *part = canonicalised_part(term);
    *flags = part ? FRIT_KEY_CANONICAL : 0;
    if (!part)
        part = term;
    if ((part->op == FRIT_OP_REAL || part->op == FRIT_OP_IMAG) &&
        frit_dtype_is(part->operands[0]->type.dtype, FRIT_KIND_COMPLEX)) {
        *flags |= part->op == FRIT_OP_IMAG ? FRIT_KEY_IMAGINARY : 0;
        part = part->operands[0];
    }
    if (part->op != FRIT_OP_PARAMETER || frit_dtype_is(term->type.dtype, FRIT_KIND_COMPLEX))
        return -1;
    return part->attrs.position->index;
}

/* Returns the key that the node orders by, or -1. */
static int64_t match_strict_order(const frit_node *node) {
    if (!is_compare(node, FRIT_LT) && !is_compare(node, FRIT_GT))
        return -1;
    int64_t flags, other_flags;
    int64_t left = match_term(node->operands[0], &flags), right = match_term(node->operands[1], &other_flags);
    if (left < 0 || right != (left ^ 1) || flags != other_flags)
        return -1;
    flags |= is_compare(node, FRIT_GT) != (left > right) ? FRIT_KEY_DESCENDING : 0;
    /* A partial order leaves the place of a NaN open, so any will do. */
    flags |= node->attrs.compare->total_order ? 0 : FRIT_KEY_CANONICAL;
    return left / 2 * FRIT_KEY_OPERAND + flags;
}

static bool is_tie_of(const frit_node *tie, const frit_node *order) {
    return order->op == FRIT_OP_COMPARE && compares(tie, FRIT_EQ, order->operands[0], order->operands[1]) &&
           (tie->attrs.compare->total_order == order->attrs.compare->total_order ||
            !frit_dtype_is(order->operands[0]->type.dtype, FRIT_KIND_FLOAT));
}

/* Splits an order into the comparison of its first key, and what decides a tie, which is NULL if nothing does. */
static const frit_node *split_order(const frit_node *order, const frit_node **rest) {
    if (order->op == FRIT_OP_SELECT && is_tie_of(order->operands[0], order->operands[2])) {
        *rest = order->operands[1];
        return order->operands[2];
    }
    for (int i = 0; order->op == FRIT_OP_OR && i < 2; i++) {
        const frit_node *first = order->operands[i], *both = order->operands[1 - i];
        for (int j = 0; both->op == FRIT_OP_AND && j < 2; j++) {
            if (is_tie_of(both->operands[j], first)) {
                *rest = both->operands[1 - j];
                return first;
            }
        }
    }
    *rest = NULL;
    return order;
}

/* Returns none unless the region compares keys lexicographically. */
static frit_ints keys_of(frit_arena *arena, const frit_function *region) {
    int64_t keys[MOST_KEYS];
    int count = 0;
    for (const frit_node *order = region->results[0]; order; count++) {
        int64_t key = match_strict_order(split_order(order, &order));
        if (key < 0 || count == MOST_KEYS || region->has_effects)
            return FRIT_NO_INTS;
        keys[count] = key;
    }
    return frit_ints_copy(arena, (frit_ints){keys, count});
}

/* Front ends sort an iota beside the keys to get the permutation, and reverse both to get it descending. */
static frit_sort_contents contents_of(const frit_node *operand, int dimension) {
    const frit_dtype_info *info = &frit_dtypes[operand->type.dtype];
    if (!(info->kind & FRIT_KIND_INTEGER) || info->bits < 32 || operand->type.shape.at[dimension] > INT32_MAX)
        return FRIT_HOLDS_ANYTHING;
    bool reversed = false;
    for (; dimension >= 0; operand = operand->operands[0]) {
        if (operand->op == FRIT_OP_IOTA && operand->attrs.iota->iota_dimension == dimension)
            return reversed ? FRIT_HOLDS_REVERSED_INDEX : FRIT_HOLDS_INDEX;
        if (operand->op == FRIT_OP_REVERSE) {
            reversed ^= frit_ints_find(operand->attrs.axes->dimensions, dimension) >= 0;
        } else if (operand->op == FRIT_OP_BROADCAST) {
            int64_t length = operand->type.shape.at[dimension];
            dimension = frit_ints_find(operand->attrs.broadcast->broadcast_dimensions, dimension);
            if (dimension >= 0 && operand->operands[0]->type.shape.at[dimension] != length)
                break;
        } else {
            break;
        }
    }
    return FRIT_HOLDS_ANYTHING;
}

static const frit_operation *dot_operation(frit_arena *arena, const frit_node *node) {
    frit_dot_attrs attrs = *node->attrs.dot;
    attrs.is_symmetric = node->operands[0] == node->operands[1] &&
                         frit_ints_equal(attrs.lhs_batching_dimensions, attrs.rhs_batching_dimensions) &&
                         frit_ints_equal(attrs.lhs_contracting_dimensions, attrs.rhs_contracting_dimensions);
    frit_operation *operation = FRIT_COPY(arena, frit_operation, frit_operation_of(arena, node), 1);
    operation->attrs.dot = FRIT_COPY(arena, frit_dot_attrs, &attrs, 1);
    return operation;
}

const frit_operation *frit_library_operation(frit_arena *arena, const frit_node *node) {
    if (node->op == FRIT_OP_DOT)
        return dot_operation(arena, node);
    if (node->op != FRIT_OP_SORT)
        return frit_operation_of(arena, node);
    int64_t dimension = node->attrs.sort->dimension, *contents = FRIT_ARRAY(arena, int64_t, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        contents[i] = contents_of(node->operands[i], (int)dimension);
    frit_sort_attrs attrs = {dimension, keys_of(arena, node->regions[0]), {contents, node->operand_count}};
    frit_node analysed = *node;
    analysed.attrs.sort = FRIT_COPY(arena, frit_sort_attrs, &attrs, 1);
    return frit_operation_of(arena, &analysed);
}

void frit_describe_product_node(const frit_node *node, frit_product *product) {
    const frit_type operands[] = {node->operands[0]->type, node->operands[1]->type};
    frit_describe_product(&(frit_operation){node->op, 2, 1, operands, &node->type, node->attrs, node->location},
                          product);
}

static bool is_product_call(const frit_node *node) {
    return frit_calls(node, "frit.triangular_product") || frit_calls(node, "frit.two_sided_product");
}

bool frit_calls_linear_algebra(const frit_node *node) {
    if (node->op != FRIT_OP_CUSTOM_CALL || frit_has_effects(node))
        return false;
    frit_dtype dtype;
    return frit_calls(node, "frit.solve") || frit_calls(node, "frit.lu_permutation") || is_product_call(node) ||
           frit_find_linalg_handler(node->attrs.custom_call->call_target_name, &dtype);
}

int frit_batch_rank_of_call(const frit_node *call) {
    if (!call->operand_count || is_product_call(call))
        return 0;
    return (int)frit_max(call->operands[0]->type.shape.count - (frit_calls(call, "frit.lu_permutation") ? 1 : 2), 0);
}
