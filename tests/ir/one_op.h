/* Programs of a single op, written briefly. */
#ifndef FRIT_TESTS_IR_ONE_OP_H
#define FRIT_TESTS_IR_ONE_OP_H

#include "ir/graph.h"

/* Values are separated by `;`. Each is "ELEMENTS : TYPE", such as "[1, 2] : 2xi32", or only a type, for a parameter. */
typedef struct one_op {
    const char *name;   /* Without "stablehlo.". */
    const char *suffix; /* Regions and attributes, in the generic form. */
    const char *operands, *results;
} one_op;

/* The function returns the op's results, and then those of `results` that have elements. */
const frit_function *import_one_op(frit_arena *arena, one_op op);

#define REGION(type, result_type, body)                                       \
    "{^bb0(%a: tensor<" type ">, %b: tensor<" type ">): %c = stablehlo." body \
    " stablehlo.return %c : tensor<" result_type ">}"
#define COMBINER(op, type) REGION(type, type, op " %a, %b : tensor<" type ">")
#define COMPARATOR(direction, type) \
    REGION(type, "i1", "compare " direction ", %a, %b : (tensor<" type ">, tensor<" type ">) -> tensor<i1>")

#endif
