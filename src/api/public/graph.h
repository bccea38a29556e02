/* A graph is a builder with a lasting error. Its ops are written as raising functions, which FRIT_RETURN_OP calls. */
#ifndef FRIT_API_PUBLIC_GRAPH_H
#define FRIT_API_PUBLIC_GRAPH_H

#include "ir/compose.h"

struct frit_graph_tensor {
    frit_graph *graph;
    const frit_node *node; /* NULL after an error. */
};

struct frit_graph {
    frit_arena arena;
    frit_builder builder;
    frit_table calls; /* Of functions that JAX exported. */
    frit_status error;
    struct frit_graph_tensor failed;
    int nodes_before_call;
    frit_catcher catcher;
};

static inline frit_graph *frit_graph_of(frit_tensor x) {
    return x ? x->graph : NULL;
}

/* Returns false if the graph is NULL or has an error. Otherwise `frit_leave_graph` must follow. */
bool frit_enter_graph(frit_graph *graph);
/* Keeps what was raised as the graph's error, with the name of the call. */
void frit_leave_graph(frit_graph *graph, const char *call);

/* Runs a statement that may raise, in which `b` is the graph's builder. */
#define FRIT_IN_GRAPH(graph, statement)          \
    do {                                         \
        frit_graph *volatile entered = (graph);  \
        if (!frit_enter_graph(entered))          \
            break;                               \
        if (!_setjmp(entered->catcher.target)) { \
            frit_builder *b = &entered->builder; \
            statement;                           \
        }                                        \
        frit_leave_graph(entered, __func__);     \
    } while (0)

/* The whole body of an op's function. The expression gives its node. */
#define FRIT_RETURN_OP(graph, expression)                          \
    frit_tensor volatile made = frit_failed_tensor(graph);         \
    FRIT_IN_GRAPH(graph, made = frit_tensor_for(b, (expression))); \
    return made

frit_tensor frit_failed_tensor(frit_graph *graph);
/* A new tensor. Its node is new too, so that its gradient is its own. */
frit_tensor frit_tensor_for(frit_builder *b, const frit_node *node);

/* These check what a caller gave, and raise. */
const frit_node *frit_node_of(frit_builder *b, frit_tensor x);
frit_type frit_given_type(frit_type type);
void frit_expect_one_dtype(frit_builder *b, const frit_node *x, const frit_node *y);
frit_ints frit_given_list(const char *what, frit_ints list);
/* Those that are negative count from the end. */
int frit_given_dimension(int64_t dimension, int rank);
frit_dims frit_given_dimensions(frit_ints dimensions, int rank);

/* Broadcasting, as in NumPy. */
frit_dims frit_common_shape(frit_builder *b, frit_ints first, frit_ints second);
const frit_node *frit_stretch(frit_builder *b, const frit_node *x, frit_ints shape);
const frit_node *frit_stretched_binary(frit_builder *b, frit_op op, const frit_node *x, const frit_node *y);

#endif
