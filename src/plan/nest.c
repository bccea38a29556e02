#include "plan/nest.h"

#include "ir/dimensions.h"
#include "ir/thin_product.h"
#include "ops/scalar.h"

enum {
    MAX_UNROLLED_TERMS = 9, /* A 3 by 3 window. */
    TINY_ELEMENTS = 16,     /* One vector. */
};

frit_dims frit_reduction_dimensions(const frit_node *reduction, bool reduced) {
    int rank = reduction->operands[0]->type.shape.count;
    frit_ints along = reduction->op == FRIT_OP_SCAN ? (frit_ints){&reduction->attrs.scan->dimension, 1}
                                                    : reduction->attrs.axes->dimensions;
    frit_dims kept = frit_dims_other(rank, along, FRIT_NO_INTS);
    return reduced ? frit_dims_other(rank, FRIT_VIEW(kept), FRIT_NO_INTS) : kept;
}

int64_t frit_reduced_length(const frit_node *reduce) {
    int64_t length = 1;
    for (int i = 0; i < reduce->attrs.axes->dimensions.count; i++)
        length *= reduce->operands[0]->type.shape.at[reduce->attrs.axes->dimensions.at[i]];
    return length;
}

bool frit_is_long_reduction(const frit_node *node) {
    return node->op == FRIT_OP_REDUCE && frit_reduced_length(node) > MAX_UNROLLED_TERMS;
}

bool frit_is_thin_nest(const frit_function *nest) {
    bool has_sum = false;
    for (int i = nest->parameter_count; i < nest->node_count; i++) {
        if (!frit_is_long_reduction(nest->nodes[i]))
            continue;
        if (!frit_sums_thin_product(nest->nodes[i]))
            return false;
        has_sum = true;
    }
    return has_sum;
}

static bool is_long_chain(const frit_node *node) {
    return frit_has_trait(node, FRIT_TRAIT_COSTLY) && frit_real_dtype(node->type.dtype) == FRIT_F64 &&
           node->op != FRIT_OP_DIVIDE && node->op != FRIT_OP_SQRT;
}

bool frit_has_long_chains(const frit_function *nest) {
    return frit_has_node(nest, is_long_chain);
}

bool frit_is_unrounded_product(const frit_node *node) {
    return node->op == FRIT_OP_SUMMED_PRODUCT || node->op == FRIT_OP_THIN_PRODUCT;
}

/* An update of a tiny array is a select for each element, so that the array can stay in registers. One store is cheaper
 * than more selects than this. */
enum { MOST_SELECTED_ELEMENTS = 6 };

bool frit_updates_in_place(const frit_node *node) {
    if (node->op != FRIT_OP_DYNAMIC_UPDATE_SLICE)
        return frit_has_trait(node, FRIT_TRAIT_UPDATES);
    int64_t elements = frit_type_elements(node->type);
    int64_t written = frit_type_elements(node->operands[1]->type);
    for (int i = 2; i < node->operand_count; i++)
        if (!frit_splat_of(node->operands[i]))
            return elements > (written == 1 ? MOST_SELECTED_ELEMENTS : TINY_ELEMENTS);
    return elements > TINY_ELEMENTS && 2 * written <= elements;
}

bool frit_reads_same_element(const frit_node *node, int operand) {
    if (node->op == FRIT_OP_DYNAMIC_UPDATE_SLICE)
        return operand == 0;
    if (node->op == FRIT_OP_GATHER)
        return operand == 1 && node->attrs.gather->start_index_map.count == 1 &&
               frit_ints_all(node->attrs.gather->slice_sizes, 1);
    if (node->op == FRIT_OP_REDUCE)
        return operand < node->result_count && frit_reduced_length(node) == 1;
    return frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) || node->op == FRIT_OP_RESULT || frit_is_reshape(node);
}

/* Whether the slice takes from an array of the update's shape just the window that the update writes. */
static bool takes_window_of(const frit_node *slice, const frit_node *update) {
    frit_ints shape = update->type.shape, window = update->operands[1]->type.shape;
    if (slice->op != FRIT_OP_SLICE || !frit_ints_all(slice->attrs.slice->strides, 1) ||
        !frit_ints_equal(slice->operands[0]->type.shape, shape) || !frit_ints_equal(slice->type.shape, window))
        return false;
    for (int d = 0; d < shape.count; d++) {
        const frit_node *start = update->operands[2 + d];
        if (!frit_splat_of(start) ||
            slice->attrs.slice->start_indices.at[d] !=
                frit_clamp_start(start->type.dtype, frit_splat_of(start), shape.at[d] - window.at[d]))
            return false;
    }
    return true;
}

const bool *frit_overwritable_inputs(frit_arena *arena, const frit_function *nest) {
    bool *same = FRIT_ARRAY(arena, bool, nest->node_count);
    /* For each node: NULL until it is read; then the update in whose window it is read element for element, or else
     * itself. */
    const frit_node **windows = FRIT_ARRAY(arena, const frit_node *, nest->node_count);
    for (int i = 0; i < nest->node_count; i++)
        same[i] = true;
    for (int i = 0; i < nest->result_count; i++)
        windows[nest->results[i]->id] = nest->results[i];
    for (int i = nest->node_count - 1; i >= 0; i--) {
        const frit_node *node = nest->nodes[i], *window = windows[i] == node ? NULL : windows[i];
        for (int k = 0; k < node->operand_count; k++) {
            const frit_node *x = node->operands[k], *passed = frit_reads_same_element(node, k) ? window : NULL;
            if (node->op == FRIT_OP_DYNAMIC_UPDATE_SLICE && k == 1 && same[i] && !frit_updates_in_place(node))
                passed = node;
            windows[x->id] = passed && (!windows[x->id] || windows[x->id] == passed) ? passed : x;
            same[x->id] &= (same[i] && frit_reads_same_element(node, k)) || (window && takes_window_of(node, window));
        }
    }
    return same;
}

/* Where a slice or an update of one window starts in a dimension; -1 if that is only known at run time. */
static int64_t known_start(const frit_node *node, int d, int64_t room) {
    if (node->op == FRIT_OP_SLICE)
        return node->attrs.slice->start_indices.at[d];
    if (node->op == FRIT_OP_SCATTER)
        return room && frit_ints_find(node->attrs.scatter->scatter_dims_to_operand_dims, d) >= 0 ? -1 : 0;
    const frit_node *start = node->operands[node->operand_count - node->type.shape.count + d];
    return frit_splat_of(start) ? frit_clamp_start(start->type.dtype, frit_splat_of(start), room) : room ? -1 : 0;
}

/* Empty unless the update has one window. */
static frit_dims updated_sizes(const frit_node *update) {
    frit_ints shape = frit_updates_of(update)->type.shape;
    if (update->op != FRIT_OP_SCATTER)
        return frit_dims_of(shape);
    const frit_scatter_attrs *a = update->attrs.scatter;
    if (a->input_batching_dims.count || frit_elements_along(shape, a->update_window_dims) != frit_ints_product(shape))
        return (frit_dims){0};
    frit_dims sizes = frit_dims_filled(update->operands[0]->type.shape.count, 1);
    frit_dims kept = frit_dims_other(sizes.count, a->inserted_window_dims, FRIT_NO_INTS);
    for (int i = 0; i < kept.count; i++)
        sizes.at[kept.at[i]] = shape.at[a->update_window_dims.at[i]];
    return sizes;
}

bool frit_can_read_while_updating(const frit_node *update, const frit_node *slice, bool element_for_element) {
    if (frit_result_count(update) != 1)
        return false;
    if (frit_type_elements(frit_updates_of(update)->type) == 1)
        return true;
    bool is_window = slice->op == FRIT_OP_DYNAMIC_SLICE ||
                     (slice->op == FRIT_OP_SLICE && frit_ints_all(slice->attrs.slice->strides, 1));
    frit_ints whole = update->operands[0]->type.shape;
    frit_dims sizes = updated_sizes(update);
    if (!element_for_element || !is_window || !frit_ints_equal(slice->operands[0]->type.shape, whole) ||
        !frit_ints_equal(slice->type.shape, FRIT_VIEW(sizes)))
        return false;
    /* Windows that are one element thick either coincide in that dimension, or do not meet at all. */
    for (int d = 0; d < whole.count; d++) {
        int64_t start = known_start(slice, d, whole.at[d] - sizes.at[d]);
        bool coincide = start >= 0 ? start == known_start(update, d, whole.at[d] - sizes.at[d])
                                   : update->op != FRIT_OP_SCATTER && update->operands[2 + d] == slice->operands[1 + d];
        if (sizes.at[d] > 1 && !coincide)
            return false;
    }
    return true;
}

bool frit_can_share_updated(frit_arena *arena, const frit_function *nest, int parameter) {
    const frit_node *update = frit_producer_of(nest->results[0]);
    /* For each node, whether it is read in any other way than element for element with the updates. */
    bool *strays = FRIT_ARRAY(arena, bool, nest->node_count);
    for (int i = update->id; i >= nest->parameter_count; i--) {
        const frit_node *node = nest->nodes[i];
        for (int k = 0; k < node->operand_count; k++) {
            const frit_node *x = node->operands[k];
            if (x->id == parameter && !frit_can_read_while_updating(update, node, !k && !strays[i]))
                return false;
            bool is_updates = k == (node->op == FRIT_OP_SCATTER ? node->operand_count - 1 : 1);
            strays[x->id] |= node == update ? !is_updates : strays[i] || !frit_reads_same_element(node, k);
        }
    }
    return true;
}

/* The factors of a value, major first, without those of size 1. */
static frit_dims factors_in_order(const frit_dimension_rule *rule, const frit_ints *dimensions, int rank) {
    frit_dims order = {0};
    for (int d = 0; d < rank; d++)
        for (int i = 0; i < dimensions[d].count; i++) {
            const frit_factor *factor = &rule->factors[dimensions[d].at[i]];
            if (factor->size != 1 || factor->slides)
                frit_dims_push(&order, dimensions[d].at[i]);
        }
    return order;
}

/* The product of the parallel factors that lead both the result and the operand. */
static int64_t shared_rows(const frit_dimension_rule *rule, const frit_node *node, int operand) {
    frit_dims ours = factors_in_order(rule, rule->results[0], frit_result_type(node, 0).shape.count);
    frit_dims theirs = factors_in_order(rule, rule->operands[operand], node->operands[operand]->type.shape.count);
    int64_t rows = 1;
    for (int i = 0; i < ours.count && i < theirs.count && ours.at[i] == theirs.at[i]; i++) {
        const frit_factor *factor = &rule->factors[ours.at[i]];
        if (factor->kind != FRIT_FACTOR_PARALLEL || factor->slides)
            break;
        rows *= factor->size;
    }
    return rows;
}

const int64_t *frit_aligned_rows(frit_arena *arena, const frit_function *nest) {
    int64_t *rows = FRIT_ARRAY(arena, int64_t, nest->node_count);
    for (int i = 0; i < nest->result_count; i++)
        rows[nest->results[i]->id] = frit_type_elements(nest->results[i]->type);
    for (int i = nest->node_count - 1; i >= 0; i--) {
        const frit_node *node = nest->nodes[i];
        frit_dimension_rule rule = {0};
        for (int k = 0; k < node->operand_count; k++) {
            int64_t aligned = rows[i];
            if (node->operands[k]->type.shape.count == 0 && node->op != FRIT_OP_RESULT) {
                aligned = 1;
            } else if (aligned > 1 && !frit_reads_same_element(node, k)) {
                rule = rule.results ? rule : frit_dimension_rule_of(arena, node);
                aligned = frit_gcd(aligned, shared_rows(&rule, node, k));
            }
            rows[node->operands[k]->id] = frit_gcd(rows[node->operands[k]->id], aligned);
        }
    }
    return rows;
}
