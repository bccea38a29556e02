/* A *sweep* copies one function and applies one rewrite. Unlike a pass's rules, a rewrite looks at the function as it
 * was, and so knows who else reads a value. A sweep that finds nothing builds nothing. */
#ifndef FRIT_PASSES_SWEEP_H
#define FRIT_PASSES_SWEEP_H

#include "ir/compose.h"

typedef struct frit_sweep frit_sweep;
/* Returns the sweep's function, or a rewritten one. */
typedef const frit_function *frit_sweeper(frit_sweep *s);

typedef struct frit_sweepers {
    frit_sweeper *const *at;
    int count;
    frit_sweeper *outside_in; /* Also runs on a function before its regions are swept. May be NULL. */
    bool is_strict;
} frit_sweepers;

/* Sweeps each loop's and case's regions, and then the function, until no sweeper finds anything more. The result may be
 * the function itself, or share regions with it. */
const frit_function *frit_run_sweeps(frit_arena *arena, const frit_function *function, const frit_sweepers *sweepers);

struct frit_sweep {
    frit_arena *scratch;
    const frit_function *function;
    const int *uses;
    const frit_sweepers *sweepers;
    frit_builder *b;
    const frit_node **copies;   /* For each node, what stands for it in the new function. */
    const frit_node ***results; /* For an op with many that was replaced, its results. */
};

/* Starts the new function, with its parameters. */
void frit_begin_sweep(frit_sweep *s);
const frit_function *frit_end_sweep(frit_sweep *s);
const frit_node **frit_copied_operands(const frit_sweep *s, const frit_node *node);
void frit_copy_node(frit_sweep *s, const frit_node *node);
/* Sets the one result of an op, whether or not it has the trait MANY. */
void frit_replace_node(frit_sweep *s, const frit_node *node, const frit_node *value);
/* Returns what the rewrite needs to know, or NULL if it does not apply to the node. */
typedef const void *frit_sweep_match(const frit_sweep *s, const void *context, const frit_node *node);
/* Sets the node's copy or its results. It may also set the copies of later nodes. */
typedef void frit_sweep_rewrite(frit_sweep *s, const frit_node *node, const void *matched);
/* A whole sweep. */
const frit_function *frit_sweep_with(frit_sweep *s, const void *context, frit_sweep_match *match,
                                     frit_sweep_rewrite *rewrite);
/* A rewrite for a loop or a case, whose match is its new regions. */
frit_sweep_rewrite frit_take_regions;
/* Starts a copy of a region in `b`, with its parameters. More may be added, and the copies of some nodes set, before
 * the second function copies the other nodes. */
frit_sweep frit_begin_copy(const frit_sweep *s, const frit_function *region, frit_builder *b);
void frit_copy_the_rest(frit_sweep *s);
/* Copies a node ahead of its turn, with what it needs. */
const frit_node *frit_copy_early(frit_sweep *s, const frit_node *node);
/* Whether that takes only a few nodes, and none that depends on `current`. */
bool frit_can_copy_early(const frit_node *node, const frit_node *current);
/* Ends a region that a rewrite has built, and sweeps it. */
const frit_function *frit_end_region(const frit_sweep *s, frit_builder *b, const frit_node *const *results, int count);

#endif
