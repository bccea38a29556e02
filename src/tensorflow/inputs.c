#include "tensorflow/inputs.h"

/* The memory that a variable had before this thread's latest copy. */
static _Thread_local const void *copied_from;

static void copy_variable(tf_context *context, tf_tensor *from, tf_tensor *to) {
    (void)context;
    size_t bytes = frit_tf.TensorByteSize(from);
    if (bytes) {
        copied_from = frit_tf.TensorData(from);
        memcpy(frit_tf.TensorData(to), copied_from, bytes);
    }
    frit_tf.DeleteTensor(from);
    frit_tf.DeleteTensor(to);
}

static void lock(frit_tf_inputs *inputs, const int *places, int count, bool is_exclusive, bool is_sparse) {
    frit_tf.MaybeLockVariableInputMutexesInOrder(inputs->context, is_exclusive, is_sparse, places, (size_t)count,
                                                 copy_variable, &inputs->locks, inputs->status);
    frit_require(frit_tf_outcome(inputs->status));
}

static void lock_variables(frit_arena *arena, frit_tf_inputs *inputs) {
    const frit_tf_interface *interface = inputs->interface;
    int *places = FRIT_ARRAY(arena, int, interface->variables);
    for (int i = 0; i < interface->variables; i++)
        places[i] = i;
    /* A change of mode takes the variable's lock, so it comes first. */
    if (interface->sparse_variables) {
        lock(inputs, places, interface->sparse_variables, false, true);
        frit_tf_unlock_inputs(inputs);
    }
    if (interface->variables)
        lock(inputs, places, interface->variables, interface->writes_variables, false);
}

static frit_tf_array array_of(frit_arena *arena, const tf_tensor *tensor) {
    int rank = frit_tf.NumDims(tensor);
    int64_t *shape = FRIT_ARRAY(arena, int64_t, rank);
    for (int d = 0; d < rank; d++)
        shape[d] = frit_tf.Dim(tensor, d);
    frit_tf_array array = {{frit_tf_dtype(frit_tf.TensorType(tensor)), {shape, rank}}, frit_tf.TensorData(tensor)};
    if (array.type.dtype == FRIT_TOKEN)
        frit_fail(FRIT_INVALID_ARGUMENT, "an input has a type that its op does not declare");
    return array;
}

static bool is_among(const frit_tf_array *arrays, int count, const void *data) {
    for (int i = 0; data && i < count; i++)
        if (arrays[i].data == data)
            return true;
    return false;
}

void frit_tf_take_inputs(frit_arena *arena, frit_tf_inputs *inputs) {
    const frit_tf_interface *interface = inputs->interface;
    int all = frit_tf.NumInputs(inputs->context);
    inputs->count = all - interface->has_seed;
    inputs->arrays = FRIT_ARRAY(arena, frit_tf_array, all);
    inputs->tensors = FRIT_ARRAY(arena, tf_tensor *, all);
    lock_variables(arena, inputs);
    for (int i = 0; i < all; i++) {
        bool is_sparse = i < interface->sparse_variables;
        copied_from = NULL;
        if (i < interface->variables)
            frit_tf.GetInputTensorFromVariable(inputs->context, i, true, false, is_sparse, copy_variable,
                                               &inputs->tensors[i], inputs->status);
        else
            frit_tf.GetInput(inputs->context, i, &inputs->tensors[i], inputs->status);
        if (!inputs->tensors[i])
            frit_fail(FRIT_FAILED_PRECONDITION, "input %d has no value", i);
        inputs->held++;
        inputs->arrays[i] = array_of(arena, inputs->tensors[i]);
        /* A dense variable that is already held here has just been copied. */
        inputs->repeats_variable |= is_among(inputs->arrays, i, is_sparse ? inputs->arrays[i].data : copied_from);
    }
}

void frit_tf_unlock_inputs(frit_tf_inputs *inputs) {
    frit_tf.ReleaseVariableInputLockHolder(inputs->locks);
    inputs->locks = NULL;
}

/* The tensors go first, or the next writer would find its variables held, and copy them. */
void frit_tf_drop_inputs(frit_tf_inputs *inputs) {
    while (inputs->held)
        frit_tf.DeleteTensor(inputs->tensors[--inputs->held]);
    frit_tf_unlock_inputs(inputs);
    inputs->repeats_variable = false;
}
