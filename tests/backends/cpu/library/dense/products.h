/* What the tests of dot and convolution share. */
#ifndef FRIT_TESTS_BACKENDS_CPU_LIBRARY_DENSE_PRODUCTS_H
#define FRIT_TESTS_BACKENDS_CPU_LIBRARY_DENSE_PRODUCTS_H

#include "backends/cpu/library/library.h"

typedef frit_routine (*preparer)(frit_arena *arena, const frit_cpu_target *target, const frit_node *node);

typedef struct product {
    const frit_node *node;
    preparer prepare;
} product;

typedef struct dice {
    uint64_t state;
} dice;

/* From `low` to `high`, both included. */
int64_t roll(dice *d, int64_t low, int64_t high);
/* Mostly small, and sometimes up to `most`. */
int64_t roll_size(dice *d, int64_t most);
frit_dims roll_permutation(dice *d, int count);

frit_threads *start_threads(frit_arena *arena, int count);
/* A dot or a convolution of two parameters, with its type inferred. */
product build_product(frit_arena *arena, frit_op op, const void *attrs, frit_dtype dtype, frit_ints lhs, frit_ints rhs);

/* Prepares and runs the node, with each array and the workspace against a page that may not be touched. The result is
 * in the arena. */
const void *run_guarded(frit_arena *arena, frit_isa isa, bool strict, frit_threads *threads, product p,
                        const void *const *operands);

/* On every instruction set, the node must give what the evaluator gives: exactly for small integers, in strict mode,
 * and within rounding for fractions. The pool must not change a bit. The label names the case in a failure. */
void check_product(frit_arena *arena, frit_threads *threads, product p, int label);
/* Puts an infinity or a NaN into each operand, and expects them where the evaluator has them. */
void check_specials(frit_arena *arena, product p, int label);

#endif
