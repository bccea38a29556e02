/* An *update* is a dynamic_update_slice, or a scatter into one array. A *chain* leads from a value back to the array
 * that it is an updated version of. Its links are updates, reshapes, and loops and cases that only update that array.
 */
#ifndef FRIT_IR_UPDATES_H
#define FRIT_IR_UPDATES_H

#include "ir/graph.h"

/* Whether its elements are its operand's, in the same order. */
bool frit_is_reshape(const frit_node *node);
const frit_node *frit_under_reshapes(const frit_node *node);

/* If the value is an update's result, returns that op. Otherwise returns NULL. */
const frit_node *frit_update_of(const frit_node *value);
/* The operand of a scatter or a dynamic update that has the new elements; if there are several, the last. */
static inline const frit_node *frit_updates_of(const frit_node *update) {
    return update->operands[update->op == FRIT_OP_SCATTER ? update->operand_count - 1 : 1];
}

/* For a loop or a case, the operand that every path makes into this result by a chain; or -1. */
int frit_updated_operand(const frit_node *control, int result);
/* The same, but for a case it is enough that one branch does. The result then takes over that operand's memory. */
int frit_overwritten_operand(const frit_node *control, int result);
/* The value one link back, or NULL at the chain's root. */
const frit_node *frit_previous_version(const frit_node *value);
const frit_node *frit_root_of_chain(const frit_node *value);

#endif
