/* Random well-typed programs with their inputs, and what is done with them. */
#ifndef FRIT_TESTS_RANDOM_PROGRAM_H
#define FRIT_TESTS_RANDOM_PROGRAM_H

#include "ir/graph.h"

typedef struct program {
    uint64_t seed;
    frit_module module;
    const void *const *inputs;
    bool strict, constants_are_data;
} program;

/* A seed always gives the same program. Only `may_be_large` ones have arrays that threads would share. */
program generate_program(frit_arena *arena, uint64_t seed, bool may_be_large);
/* It starts with a product that may have stages. */
program generate_staged_program(frit_arena *arena, uint64_t seed);

typedef enum verdict {
    VERDICT_PASSED,
    VERDICT_ENDLESS, /* A loop runs too long to check. Only shrinking makes such a program. */
    VERDICT_REFUSED,
    VERDICT_WRONG,
    VERDICT_CRASHED,
} verdict;

typedef struct outcome {
    verdict verdict;
    int64_t exact, bounded, unchecked; /* The results' elements, by how they were compared. */
    bool is_fitted;                    /* It was made to do with less memory. */
    /* Whether any run had a stage for each of a product's arrays, a slice read in place, and an operand packed ahead.
     */
    bool has_stage[3], has_slice, has_packing;
    char message[1024];
} outcome;

/* Compiles and runs the program on every instruction set, with one thread and with several, and under tight limits, and
 * compares the results with the evaluator's. That happens in a child process, so a crash or a hang is an outcome too.
 * If FRIT_DEVICES names a GPU, it runs once, there. */
outcome check_program(const program *p, bool quietly);

/* Returns a smaller program that `fails` still holds for. */
program shrink_program(frit_arena *arena, program p, bool (*fails)(const program *candidate, void *context),
                       void *context);

/* The value of every node of a function but those of many results. */
const void **evaluate_every_node(frit_arena *arena, const frit_function *function, const void *const *arguments);

#endif
