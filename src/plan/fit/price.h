/* What slicing a subgraph would cost or save, by a rough model of a processor. The model does not depend on the number
 * of threads, so neither do the plans that it chooses. */
#ifndef FRIT_PLAN_FIT_PRICE_H
#define FRIT_PLAN_FIT_PRICE_H

#include "plan/fit/subgraph.h"

/* Where a function runs. */
typedef struct frit_pricing {
    const frit_machine *machine;
    bool is_one_thread; /* The function is a trip that one thread runs alone. */
} frit_pricing;

typedef struct frit_price {
    double cycles; /* Beyond the time without slices, and so perhaps negative. */
    int64_t bytes; /* That one slice needs while it runs. */
    int64_t slices;
} frit_price;

/* Sets the rows of the subgraph's slices: the quickest that need no more than `room`, or else the smallest. */
frit_price frit_choose_slices(frit_arena *scratch, frit_subgraph *subgraph, frit_pricing pricing, int64_t room);

/* Whether nothing fuses into the op: it is the library's, or an argmax that waits to be split. */
bool frit_reads_from_memory(const frit_node *op);

/* Of the arithmetic alone, with each loop's body counted once. */
double frit_op_cycles(const frit_machine *machine, const frit_node *op);
/* Of reading or writing so much of an array that is in no cache. */
double frit_memory_cycles(const frit_machine *machine, int64_t bytes);
/* Of the arithmetic, and of reading what the library and the reductions take. */
double frit_function_cycles(const frit_machine *machine, const frit_function *function);

#endif
