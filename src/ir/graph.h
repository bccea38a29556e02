/* The graph IR: StableHLO with static shapes, no tuples, and regions that capture nothing. A *region* is a function
 * that belongs to an op, such as a loop's body or a reduction's combiner. A loop's *carries* are the values that one
 * trip passes to the next.
 *
 * A node is one SSA value. An op with the trait MANY has no value of its own: RESULT nodes pick its results, even if
 * there is only one. Nodes and functions never change once built; a pass builds new ones. */
#ifndef FRIT_IR_GRAPH_H
#define FRIT_IR_GRAPH_H

#include "ops/operation.h"

typedef struct frit_function frit_function;
typedef struct frit_node frit_node;
typedef FRIT_VECTOR(const frit_node *) frit_node_list;

struct frit_node {
    frit_op op;
    int id; /* Its index in its function's `nodes`. */
    int operand_count, region_count, result_count;
    const frit_node *const *operands;
    const frit_function *const *regions;
    frit_type type;                /* A token for an op with the trait MANY. */
    const frit_type *result_types; /* Only for such an op. */
    frit_attrs attrs;
    const frit_location *location; /* May be NULL. */
};

struct frit_function {
    frit_str name;
    const frit_node *const *nodes; /* The parameters in order, and then the rest, each after its operands. */
    int node_count, parameter_count;
    const frit_node *const *results;
    int result_count;
    bool has_effects; /* Nodes with effects run in the order of `nodes`, even if nothing uses them. */
};

/* What the caller of a program says of one parameter, beside its type. */
typedef struct frit_parameter_info {
    bool donated;
    int alias; /* The result that should take its memory, or -1 for any that fits. */
} frit_parameter_info;

typedef struct frit_module {
    frit_str name;
    const frit_function *main;
    const frit_parameter_info *parameters; /* NULL if none is donated. */
    const frit_str *result_memory_kinds;   /* As JAX names them; an entry may be empty, and the list NULL. */
    const frit_str *parameter_layouts, *result_layouts; /* Likewise: "auto", or an order such as "{0,1}". */
    bool is_from_jax;
} frit_module;

static inline bool frit_has_trait(const frit_node *node, unsigned traits) {
    return (frit_ops[node->op].traits & traits) != 0;
}

/* These two treat an op without the trait MANY as having one result. */
static inline int frit_result_count(const frit_node *node) {
    return frit_has_trait(node, FRIT_TRAIT_MANY) ? node->result_count : 1;
}

static inline frit_type frit_result_type(const frit_node *node, int index) {
    return frit_has_trait(node, FRIT_TRAIT_MANY) ? node->result_types[index] : node->type;
}

/* For a RESULT, the op whose result it is. For any other node, the node itself. */
static inline const frit_node *frit_producer_of(const frit_node *node) {
    return node->op == FRIT_OP_RESULT ? node->operands[0] : node;
}

/* Whether the node is a custom call of this target. */
static inline bool frit_calls(const frit_node *node, const char *target) {
    return node->op == FRIT_OP_CUSTOM_CALL && frit_str_is(node->attrs.custom_call->call_target_name, target);
}

bool frit_has_effects(const frit_node *node);
/* If the function just applies an op with the trait MONOID to its two parameters, returns that op. Otherwise returns
 * FRIT_OP_COUNT. */
frit_op frit_monoid_of(const frit_function *function);
/* A *splat* is a constant with one element, or a broadcast of one. Returns that element, or NULL for any other node. */
const void *frit_splat_of(const frit_node *node);

/* Whether two nodes apply the same operation, whatever their operands are. Locations do not count, but the names of
 * callees do. */
bool frit_same_operation(const frit_node *a, const frit_node *b);
uint64_t frit_operation_hash(const frit_node *node);
/* Whether the test holds for any node of the function, or of its regions. */
bool frit_has_node(const frit_function *function, bool (*test)(const frit_node *node));
bool frit_function_equal(const frit_function *a, const frit_function *b);

/* The node without its operands' values and its regions. It shares the node's types and attributes. */
const frit_operation *frit_operation_of(frit_arena *arena, const frit_node *node);

#endif
