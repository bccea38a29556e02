/* What the tests of dot and convolution share. */
#ifndef FRIT_TESTS_BACKENDS_CPU_LIBRARY_PRODUCTS_H
#define FRIT_TESTS_BACKENDS_CPU_LIBRARY_PRODUCTS_H

#include "library/routines.h"

typedef struct product {
    const frit_node *node;
    routine_maker prepare;
} product;

typedef struct dice {
    uint64_t state;
} dice;

/* From `low` to `high`, both included. */
int64_t roll(dice *d, int64_t low, int64_t high);
/* Mostly small, and sometimes up to `most`. */
int64_t roll_size(dice *d, int64_t most);
frit_dims roll_permutation(dice *d, int count);

/* A dot or a convolution of two parameters, with its type inferred. */
product build_product(frit_arena *arena, frit_op op, const void *attrs, frit_dtype dtype, frit_ints lhs, frit_ints rhs);

/* Prepares the node and runs it as `run_guarded` does. */
const void *run_product(frit_arena *arena, frit_isa isa, bool strict, frit_threads *threads, product p,
                        void *const *operands);

/* On every instruction set, the node must give what the evaluator gives: exactly for small integers, in strict mode,
 * and within rounding for fractions. Three threads must not change a bit. The label names the case in a failure. */
void check_product(frit_arena *arena, product p, int label);
/* The same, on no more than three. */
void check_product_on_few_threads(frit_arena *arena, product p, int label);
/* Puts an infinity or a NaN into each operand, and expects them where the evaluator has them. */
void check_specials(frit_arena *arena, product p, int label);

#endif
