/* A *chain* is a loop, an earlier one whose stacks it reads, and all that lies between the two: a scan and its
 * gradient. */
#ifndef FRIT_PASSES_LOOPS_CHAINS_H
#define FRIT_PASSES_LOOPS_CHAINS_H

#include "passes/sweep.h"

typedef struct frit_chain {
    const frit_node *last;
    const bool *is_member,
        *follows; /* For each node up to the last loop. The second is for what depends on a member. */
    frit_node_list inputs, outputs;
    const frit_node *op; /* The same as a case with one branch, whose operands are stand-ins. */
} frit_chain;

/* Returns NULL unless the loop ends a chain whose stacks have at least so many bytes. The op's regions are built in the
 * sweep's arena. */
const frit_chain *frit_find_chain(const frit_sweep *s, const frit_node *loop, int64_t bytes);

/* These two begin and end a sweep that replaces a chain. The first copies what can come before it, and returns the op's
 * operands. The second takes the op's results, and copies the rest. */
const frit_node **frit_begin_replacing_chain(frit_sweep *s, const frit_chain *chain);
const frit_function *frit_end_replacing_chain(frit_sweep *s, const frit_chain *chain, const frit_node *const *results);

#endif
