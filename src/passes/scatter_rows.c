/* Lays out a long scatter so that each update is a row in memory. `vmap` of a sparse product has them as columns,
 * whose elements would each be gathered and scattered alone:
 *
 *     y.at[:, i].add(d * x[:, j])   ->   transpose(transpose(y).at[i].add(d * barrier(transpose(x))[j]))
 */
#include "ir/indexing.h"
#include "passes/indexed.h"

enum {
    MIN_ROW = 8,
    MIN_ELEMENTS = 1 << 14, /* Of the updates. */
    MIN_REUSE = 4,          /* How often an array's elements must be used, to repay its transposition. */
    MAX_VISITS = 48,
};

static const frit_node *flip(frit_builder *b, const frit_node *x) {
    return frit_build_transpose(b, x, FRIT_INTS(1, 0));
}

/* For a gather or a scatter with one list of indices into a matrix, the dimension that they run along. Otherwise -1. */
static int64_t indexed_dimension(const frit_node *node, frit_type slices) {
    frit_indexing indexing = frit_indexing_of(node);
    frit_type matrix = node->operands[0]->type;
    if (indexing.operand_rank != 2 || slices.shape.count != 2 || indexing.index_map.count != 1 ||
        indexing.window_dims.count != 1 || !frit_ints_equal(indexing.collapsed_dims, indexing.index_map) ||
        slices.shape.at[indexing.window_dims.at[0]] < MIN_ROW || frit_type_elements(slices) < MIN_ELEMENTS)
        return -1;
    return frit_type_elements(slices) >= MIN_REUSE * frit_type_elements(matrix) ? indexing.index_map.at[0] : -1;
}

/* The same value, with each matrix whose columns it gathers read from a transposed copy. */
static const frit_node *gather_from_rows(frit_builder *b, const frit_node *x, int *visits) {
    const frit_node *node = frit_producer_of(x), *operands[3];
    int64_t along = x->op == FRIT_OP_GATHER ? indexed_dimension(x, x->type) : -1;
    if (along >= 0) {
        const frit_node *rows = along ? flip(b, x->operands[0]) : x->operands[0];
        if (rows->op != FRIT_OP_TRANSPOSE)
            return x;
        frit_build_results(b, (frit_node){FRIT_OP_OPTIMIZATION_BARRIER, FRIT_OPERANDS(rows)}, &rows);
        return frit_build_like(b, x, FRIT_NODES(along ? flip(b, rows) : rows, x->operands[1]));
    }
    bool sums_nothing = node->op == FRIT_OP_REDUCE && node->result_count == 1 && !node->attrs.axes->dimensions.count;
    bool passes = sums_nothing || frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE) || node->op == FRIT_OP_TRANSPOSE ||
                  node->op == FRIT_OP_BROADCAST;
    if (!passes || x->type.shape.count != 2 || --*visits < 0)
        return x;
    for (int k = 0; k < node->operand_count; k++)
        operands[k] = gather_from_rows(b, node->operands[k], visits);
    const frit_node *rebuilt = frit_build_like(b, node, operands);
    return sums_nothing ? frit_build_result(b, rebuilt, 0) : rebuilt;
}

static bool scatters_long_rows(const frit_node *node) {
    return node->op == FRIT_OP_SCATTER && node->result_count == 1 &&
           indexed_dimension(node, node->operands[2]->type) >= 0;
}

bool frit_scatters_long_rows(const frit_function *function) {
    return frit_has_node(function, scatters_long_rows);
}

static bool scatter_rows(const frit_match *m) {
    frit_builder *b = m->b;
    frit_node scatter = *m->node;
    if (!scatters_long_rows(&scatter))
        return false;
    frit_scatter_attrs attrs = *scatter.attrs.scatter;
    bool has_columns = attrs.inserted_window_dims.at[0] == 1;
    const frit_node *x = has_columns ? flip(b, scatter.operands[0]) : scatter.operands[0];
    const frit_node *updates = gather_from_rows(b, scatter.operands[2], &(int){MAX_VISITS});
    bool gathers_rows = updates != scatter.operands[2];
    updates = attrs.update_window_dims.at[0] ? updates : flip(b, updates);
    /* Updates that are in memory as columns are better read so. */
    if (!gathers_rows && updates->op == FRIT_OP_TRANSPOSE)
        return false;
    attrs.update_window_dims = FRIT_INTS(1);
    attrs.inserted_window_dims = attrs.scatter_dims_to_operand_dims = FRIT_INTS(0);
    scatter.attrs.scatter = &attrs;
    x = frit_build_result(b, frit_build_like(b, &scatter, FRIT_NODES(x, scatter.operands[1], updates)), 0);
    return frit_replace(m, has_columns ? flip(b, x) : x);
}

static const frit_rule rules[] = {{FRIT_OP_SCATTER, "scatter-rows", scatter_rows}};

const frit_pass frit_scatter_rows_pass = FRIT_PASS("scatter-rows", rules);
