#ifndef FRIT_IR_LIBRARY_OPERATION_H
#define FRIT_IR_LIBRARY_OPERATION_H

#include "ir/graph.h"
#include "ops/product.h"

/* All that a routine is told of a node with the trait LIBRARY. It is `frit_operation_of`, but a sort's attributes also
 * say what its region compares. It shares the node's types and attributes. */
const frit_operation *frit_library_operation(frit_arena *arena, const frit_node *node);
/* `frit_describe_product`, for a node. */
void frit_describe_product_node(const frit_node *node, frit_product *product);
/* Whether it is a custom call that the library's dense linear algebra serves. Such a call only computes, and is safe on
 * any thread. */
bool frit_calls_linear_algebra(const frit_node *node);
/* How many leading dimensions of its arrays are sure to be a batch, whose members it treats one by one. The right-hand
 * sides of `frit.solve` may lack them. */
int frit_batch_rank_of_call(const frit_node *call);

#endif
