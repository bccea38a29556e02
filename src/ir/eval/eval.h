/* The naive evaluator of the graph IR: the oracle for everything else, and the constant folder's arithmetic.
 * It follows the specification element by element, on libm, and shares no lowering with the compiler. */
#ifndef FRIT_IR_EVAL_EVAL_H
#define FRIT_IR_EVAL_EVAL_H

#include "ir/graph.h"

/* Values are dense row-major elements of the nodes' types. The results are made in the arena, aligned.
 * Any op but a parameter, a result or a custom call can be evaluated. */
void frit_evaluate_node(frit_arena *arena, const frit_node *node, const void *const *operands, const void **results);
void frit_evaluate(frit_arena *arena, const frit_function *function, const void *const *arguments,
                   const void **results);

#endif
