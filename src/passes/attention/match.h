/* One attention, as it is found in a function. attention.c has the overview. */
#ifndef FRIT_PASSES_ATTENTION_MATCH_H
#define FRIT_PASSES_ATTENTION_MATCH_H

#include "passes/attention/labels.h"

enum { FRIT_MOST_SCORE_STEPS = 12, FRIT_MOST_ALIASES = 8, FRIT_MOST_KEPT_CONDITIONS = 2 };

/* An elementwise op between the product of queries and keys and the softmax. Its operands are origins. */
typedef struct frit_score_step {
    frit_op op; /* MULTIPLY or DIVIDE by a scalar, ADD or SUBTRACT of a bias, TANH, SELECT or CONVERT. */
    frit_labelled result;
    frit_labelled operand; /* The scalar, the bias or the condition. */
    frit_labelled fill;    /* A select's scalar, */
    bool live_if;          /* and the condition under which it takes the score. */
} frit_score_step;

/* A result of the op, and the nodes that it replaces. Each of those is the one before, rearranged or rounded. */
typedef struct frit_attention_exit {
    frit_labelled aliases[FRIT_MOST_ALIASES];
    int count;
    double factor; /* They hold the op's result times this, as after dropout. */
} frit_attention_exit;

typedef struct frit_attention_match {
    frit_axis_sizes sizes;
    frit_axis_order order;                        /* The scores' axes. */
    frit_labelled maximum, scores;                /* The softmax's first reduction, and the origin of its operand. */
    frit_labelled product;                        /* Of queries and keys. */
    frit_score_step steps[FRIT_MOST_SCORE_STEPS]; /* From the product on. */
    int step_count;
    frit_masking masking;
    frit_labelled queries, keys, values, cotangent; /* Origins. The last is only for a gradient. */
    /* Conditions on the weights, such as dropout's, and the value at which each keeps a weight. */
    frit_labelled kept[FRIT_MOST_KEPT_CONDITIONS];
    bool kept_if[FRIT_MOST_KEPT_CONDITIONS];
    int kept_count;
    frit_dtype weight_dtypes[2]; /* Forward, and in the gradient. */
    frit_attention_exit exits[FRIT_ATTENTION_ROLES];
} frit_attention_match;

/* The nodes that read node i are at[starts[i]] up to at[starts[i + 1]]. NULL stands for the function's caller. */
typedef struct frit_readers {
    const frit_node **at;
    int *starts;
} frit_readers;

/* scores.c. Follows the scores back from the maximum, whose label and sizes are set, to the queries and keys. */
bool frit_match_scores(frit_attention_match *m);
/* Labels the origins of a dot's operands, from its own label. It must sum over this one axis, whose size it sets if
 * that is 0. The first is the side that lacks the key. */
bool frit_label_factors(frit_axis_sizes *sizes, frit_labelled dot, int summed, frit_labelled factors[2]);

/* exits.c. Finds what reads the scores. Returns false unless the op's results can replace all of that. */
bool frit_match_exits(frit_arena *scratch, frit_attention_match *m, const frit_readers *readers);
/* A bit for each, as in the op's descriptor. */
unsigned frit_head_axes(const frit_attention_match *m);

/* What builds the ops of one match. */
typedef struct frit_attention_builder {
    frit_builder *b;
    frit_attention_match *m;
    const frit_node *const *rebuilt;            /* By the id of each node of the match's function. */
    frit_labelled arrays[FRIT_ATTENTION_ROLES]; /* Operands and results, in the new function. */
    frit_masking masking;
    frit_dtype bias_dtype;
    int table_axis; /* An axis that the scores lack, for a table of biases to lie along. */
    int budget;     /* Of nodes to look at in masks and biases. */
} frit_attention_builder;

/* build.c. Returns what replaces an alias of the result of this role, and builds its op if that is not yet built. */
const frit_node *frit_build_alias(frit_attention_builder *a, frit_attention_role role, frit_labelled alias);

static inline frit_labelled frit_rebuilt(const frit_attention_builder *a, frit_labelled value) {
    return (frit_labelled){a->rebuilt[value.node->id], value.axes};
}

static inline bool frit_has_gradient(const frit_attention_match *m) {
    return m->cotangent.node != NULL;
}

#endif
