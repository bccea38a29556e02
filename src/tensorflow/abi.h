/* The few functions of TensorFlow's C API that Frit calls. They are found at run time, so Frit builds without it. */
#ifndef FRIT_TENSORFLOW_ABI_H
#define FRIT_TENSORFLOW_ABI_H

#include "base/status.h"

typedef struct tf_status tf_status;
typedef struct tf_tensor tf_tensor;
typedef struct tf_op_builder tf_op_builder;
typedef struct tf_kernel_builder tf_kernel_builder;
typedef struct tf_construction tf_construction;
typedef struct tf_context tf_context;
typedef struct tf_locks tf_locks;

/* It copies a variable that is about to be written while another op still holds its value. It owns both tensors. */
typedef void (*tf_copier)(tf_context *context, tf_tensor *from, tf_tensor *to);
typedef void (*tf_shape_rule)(void *inference, tf_status *status);
typedef void (*tf_deallocator)(void *data, size_t bytes, void *owner);

// clang-format off
#define FRIT_EACH_TF_FUNCTION(X) \
    X(tf_status *, NewStatus, void) \
    X(void, DeleteStatus, tf_status *) \
    X(void, SetStatus, tf_status *, int code, const char *message) \
    X(int, GetCode, const tf_status *) \
    X(const char *, Message, const tf_status *) \
    X(tf_tensor *, NewTensor, int dtype, const int64_t *shape, int rank, void *data, size_t bytes, tf_deallocator, \
      void *owner) \
    X(void, DeleteTensor, tf_tensor *) \
    X(int, TensorType, const tf_tensor *) \
    X(int, NumDims, const tf_tensor *) \
    X(int64_t, Dim, const tf_tensor *, int dimension) \
    X(size_t, TensorByteSize, const tf_tensor *) \
    X(void *, TensorData, const tf_tensor *) \
    X(tf_op_builder *, NewOpDefinitionBuilder, const char *op) \
    X(void, OpDefinitionBuilderAddAttr, tf_op_builder *, const char *) \
    X(void, OpDefinitionBuilderAddInput, tf_op_builder *, const char *) \
    X(void, OpDefinitionBuilderAddOutput, tf_op_builder *, const char *) \
    X(void, OpDefinitionBuilderSetIsStateful, tf_op_builder *, bool) \
    X(void, OpDefinitionBuilderSetShapeInferenceFunction, tf_op_builder *, tf_shape_rule) \
    X(void, ShapeInferenceContextSetUnknownShape, void *inference, tf_status *) \
    X(void, RegisterOpDefinition, tf_op_builder *, tf_status *) \
    X(tf_kernel_builder *, NewKernelBuilder, const char *op, const char *device, void *(*create)(tf_construction *), \
      void (*compute)(void *kernel, tf_context *), void (*destroy)(void *kernel)) \
    X(void, RegisterKernelBuilder, const char *name, tf_kernel_builder *, tf_status *) \
    X(void, OpKernelConstruction_GetAttrInt64, tf_construction *, const char *name, int64_t *, tf_status *) \
    X(int, NumInputs, tf_context *) \
    X(int, NumOutputs, tf_context *) \
    X(void, GetInput, tf_context *, int input, tf_tensor **, tf_status *) \
    X(int, ExpectedOutputDataType, tf_context *, int output) \
    X(tf_tensor *, AllocateOutput, tf_context *, int output, int dtype, const int64_t *shape, int rank, size_t bytes, \
      tf_status *) \
    X(void, SetOutput, tf_context *, int output, const tf_tensor *, tf_status *) \
    X(void, OpKernelContext_Failure, tf_context *, tf_status *) \
    X(void, MaybeLockVariableInputMutexesInOrder, tf_context *, bool is_exclusive, bool is_sparse, const int *inputs, \
      size_t count, tf_copier, tf_locks **, tf_status *) \
    X(void, GetInputTensorFromVariable, tf_context *, int input, bool is_locked, bool is_variant, bool is_sparse, \
      tf_copier, tf_tensor **, tf_status *) \
    X(void, ReleaseVariableInputLockHolder, tf_locks *)
// clang-format on

/* Each has its name in TensorFlow, without the "TF_". */
typedef struct frit_tf_functions {
#define FRIT_DECLARE(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
    FRIT_EACH_TF_FUNCTION(FRIT_DECLARE)
#undef FRIT_DECLARE
} frit_tf_functions;

extern frit_tf_functions frit_tf;

/* Fills `frit_tf` from what dlopen gave for TensorFlow's library, or for one that depends on it. */
frit_status frit_tf_find_functions(void *library);
/* The two number their codes alike. */
frit_status frit_tf_outcome(const tf_status *status);
/* FRIT_TOKEN for a type that Frit does not take from TensorFlow. */
frit_dtype frit_tf_dtype(int dtype);

#endif
