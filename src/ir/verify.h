#ifndef FRIT_IR_VERIFY_H
#define FRIT_IR_VERIFY_H

#include "ir/graph.h"

/* Raises unless the function and its regions keep every invariant of graph.h and every shape rule. */
void frit_verify(frit_arena *arena, const frit_function *function);

#endif
