/* The inputs of one call of the op, in place, with its variables locked. */
#ifndef FRIT_TENSORFLOW_INPUTS_H
#define FRIT_TENSORFLOW_INPUTS_H

#include "tensorflow/abi.h"
#include "tensorflow/clusters.h"

/* The caller fills in the first three fields, and zeroes the rest. */
typedef struct frit_tf_inputs {
    tf_context *context;
    tf_status *status;
    const frit_tf_interface *interface;

    frit_tf_array *arrays; /* The seed follows these, if there is one. */
    int count;
    bool repeats_variable; /* Two handles name one variable, so that the arrays are of no use. */
    tf_tensor **tensors;
    int held;
    tf_locks *locks;
} frit_tf_inputs;

/* The variables' arrays are theirs alone, and may be overwritten while they are locked. Even if this raises, the inputs
 * must be dropped. */
void frit_tf_take_inputs(frit_arena *arena, frit_tf_inputs *inputs);
/* The arrays may still be read. */
void frit_tf_unlock_inputs(frit_tf_inputs *inputs);
/* They may then be taken again. */
void frit_tf_drop_inputs(frit_tf_inputs *inputs);

#endif
