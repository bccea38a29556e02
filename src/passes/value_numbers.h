/* Global value numbering, to find *twins*: nodes that compute the same numbers, perhaps behind a barrier, in a loop, or
 * transposed. It looks through the ops that only move elements or change their sign. Nodes that are no twins may share
 * a number too, so it can only serve to rule an optimisation out. */
#ifndef FRIT_PASSES_VALUE_NUMBERS_H
#define FRIT_PASSES_VALUE_NUMBERS_H

#include "ir/graph.h"

typedef struct frit_value_number {
    uint64_t number;
    bool is_negated;     /* It is the negation of the value that has this number. */
    bool may_be_product; /* Some of its elements may be rounded products, as those of an argument may. */
} frit_value_number;

/* One function, with a number for each result of each of its nodes. */
typedef struct frit_numbering {
    frit_arena *arena;
    void (*visit)(const struct frit_numbering *n);
    void *context;
    const frit_function *function;
    const frit_value_number **numbers;
} frit_numbering;

/* Visits the function, which has no calls, and each region of its loops and branches. */
void frit_number_values(frit_arena *arena, const frit_function *function, void (*visit)(const frit_numbering *n),
                        void *context);

static inline frit_value_number frit_number_of(const frit_numbering *n, const frit_node *node) {
    return *n->numbers[node->id];
}

/* Whether this add or subtract may take from the operand on this side a rounded copy of itself, as `x * scale - max`
 * does. Unless that operand is rounded, the result would be the rounding error and not 0. */
bool frit_may_cancel(const frit_numbering *n, const frit_node *sum, int side);

#endif
