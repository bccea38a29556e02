/* Passes over whole loops. Each returns the same function if it finds nothing to do. */
#ifndef FRIT_PASSES_LOOPS_LOOPS_H
#define FRIT_PASSES_LOOPS_LOOPS_H

#include "base/machine.h"
#include "ir/graph.h"

/* Removes the carries of loops, and the operands of cases, that are constant or follow from others. The function must
 * have no calls. */
const frit_function *frit_prune_carries(frit_arena *arena, const frit_function *function);
/* Has a vmapped `while` carry which members of its batch are still running. */
const frit_function *frit_carry_predicates(frit_arena *arena, const frit_function *function);
/* Within loops, replaces the factorizations and solves of tiny matrices with elementwise ops. Custom calls must have
 * their layouts. */
const frit_function *frit_spell_out_tiny_factorizations(frit_arena *arena, const frit_function *function);
/* Separates the sums from a loop whose trips are otherwise independent. It costs some memory. */
const frit_function *frit_distribute_sums(frit_arena *arena, const frit_function *function);
/* Cuts a loop over a batch into parts of that batch, which are the trips of a parallel loop. It costs some memory. Sums
 * over the batch are cut too, unless the program is strict. */
const frit_function *frit_split_batches(frit_arena *arena, const frit_function *function, const frit_machine *machine,
                                        bool is_strict);
/* Transposes the arrays of a loop whose last dimensions are short, so that a long one comes last. It costs some
 * memory. */
const frit_function *frit_turn_batches_last(frit_arena *arena, const frit_function *function);

#endif
