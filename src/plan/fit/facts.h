/* What slicing needs to know of a function. An *op* is any node but a RESULT, and a *value* is any node but an op with
 * many results. */
#ifndef FRIT_PLAN_FIT_FACTS_H
#define FRIT_PLAN_FIT_FACTS_H

#include "base/machine.h"
#include "ir/dimensions.h"
#include "plan/nest.h"

typedef struct frit_node_facts {
    frit_node_list readers;   /* Of a value: the ops. */
    const frit_node **values; /* Of an op: one for each result, or NULL if nothing uses it. */
    int reach;                /* Of a value: the last op that needs it in memory, or INT_MAX for a result. */
    bool is_result;
    bool is_stored;   /* Of an op: as the function stands, its results are in memory. */
    bool is_anchored; /* Of an op: it is a stored computation, or depends on one. */
    frit_dimension_rule rule;
    const struct frit_loop_dimension *loop_dimensions; /* Of a loop: one for each factor of its dimension rule. */
} frit_node_facts;

typedef struct frit_facts {
    frit_arena *arena;
    const frit_function *function;
    frit_node_facts *of; /* Each node. */
    const frit_machine *machine;
} frit_facts;

/* For each node, whether its exact bits may decide a comparison of two computed floats. Such a value must come out the
 * same wherever it is computed, or `x == x.max()` could be false for every element. */
const bool *frit_find_compared(frit_arena *arena, const frit_function *function);

frit_facts frit_gather_facts(frit_arena *arena, const frit_machine *machine, const frit_function *function);

static inline frit_node_facts *frit_facts_of_producer(const frit_facts *facts, const frit_node *value) {
    return &facts->of[frit_producer_of(value)->id];
}

/* A *port* names an operand or a result of an op: operand k is port k, and result i is port ~i. This is the port at
 * which the value's producer gives it. */
static inline int frit_port_of(const frit_node *value) {
    return ~(value->op == FRIT_OP_RESULT ? (int)value->attrs.position->index : 0);
}

enum { FRIT_LACKS_FACTOR = -1, FRIT_BURIES_FACTOR = -2 };

/* The op's dimension rule. A barrier of one array counts as elementwise, a selection's rows count as reduced,
 * and a loop's rule is from loop_dimensions.h. */
const frit_dimension_rule *frit_rule_of(const frit_facts *facts, const frit_node *op);
/* The major factor of a dimension, which is said to *lead* it: cutting that factor cuts the dimension into contiguous
 * slices. Returns -1 if it cannot be cut. */
int frit_leading_factor(const frit_facts *facts, const frit_node *op, int port, int dimension);
/* The dimension that the factor leads at this port. Returns FRIT_LACKS_FACTOR if no dimension has the factor, and
 * FRIT_BURIES_FACTOR if one has it behind another, so that a slice would not be contiguous. */
int frit_led_dimension(const frit_facts *facts, const frit_node *op, int port, int factor);

#endif
