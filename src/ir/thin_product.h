/* A *thin product* is a dot with few *rows* on one side. The other side, its *weights*, is read once, and so is what
 * takes the time. It is written as a sum, so that it fuses with whatever decodes the weights and reads the results:
 *
 *     sum(thin_product(broadcast(rows), broadcast(weights)))
 *
 * The terms have one dimension for each axis below, though many have size 1. Their order follows the weights in memory:
 *
 *     by terms, if a column's terms are neighbours:     [batch, split, row, subcolumn, column, group, code, term]
 *     by columns, if a term's columns are neighbours:   [batch, split, row, group, code, term, subcolumn, column]
 *
 * So vectors run along the last dimension, and the sums are [batch, split, row, subcolumn, column]. The weights are the
 * same for each row, and the rows for each column. By columns, the rows are also the same for each subcolumn. */
#ifndef FRIT_IR_THIN_PRODUCT_H
#define FRIT_IR_THIN_PRODUCT_H

#include "ir/graph.h"

/* In the order of the kernel's loops. The last three are summed. */
typedef enum frit_thin_axis {
    FRIT_THIN_BATCH,
    FRIT_THIN_SPLIT, /* Parts of a long sum, which are added up afterwards (split-K). */
    FRIT_THIN_COLUMN,
    /* By columns, those whose weights are packed in one element. By terms, a batch that lies within each column. */
    FRIT_THIN_SUBCOLUMN,
    FRIT_THIN_ROW,
    FRIT_THIN_GROUP, /* By columns, of the terms that share a scale. By terms, of those that fill the widest vector. */
    FRIT_THIN_TERM,
    FRIT_THIN_CODE, /* The terms whose weights are packed in one element. */
    FRIT_THIN_AXES
} frit_thin_axis;

/* The dimension of the terms that an axis is. */
static inline int frit_thin_dimension(bool by_columns, frit_thin_axis axis) {
    static const int dimensions[2][FRIT_THIN_AXES] = {{0, 1, 4, 3, 2, 5, 7, 6}, {0, 1, 7, 6, 2, 3, 5, 4}};
    return dimensions[by_columns][axis];
}

static inline frit_dims frit_thin_summed_dimensions(bool by_columns) {
    return frit_dims_range(frit_thin_dimension(by_columns, FRIT_THIN_GROUP), FRIT_THIN_AXES - FRIT_THIN_GROUP);
}

static inline bool frit_sums_thin_product_by(const frit_node *node, bool by_columns) {
    if (node->op != FRIT_OP_REDUCE || node->operands[0]->op != FRIT_OP_THIN_PRODUCT)
        return false;
    frit_dims summed = frit_thin_summed_dimensions(by_columns);
    return node->operands[0]->type.shape.count == FRIT_THIN_AXES && node->result_count == 1 &&
           frit_ints_equal(node->attrs.axes->dimensions, FRIT_VIEW(summed)) &&
           frit_monoid_of(node->regions[0]) == FRIT_OP_ADD;
}

static inline bool frit_sums_thin_product(const frit_node *node) {
    return frit_sums_thin_product_by(node, false) || frit_sums_thin_product_by(node, true);
}

#endif
