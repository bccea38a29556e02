#include "tensorflow/op.h"

#include "api/public/handles.h"
#include "api/statistics.h"
#include "tensorflow/inputs.h"
#include "tensorflow/seeds.h"

#include <pthread.h>

#define OP_NAME "FritCall"

/* A small result is copied to TensorFlow's own memory, which its ops may then overwrite. */
enum { MOST_COPIED_BYTES = 4096 };

static _Atomic int64_t flops, declined_calls;

/* Under a memory limit, calls take turns, so that each has all of it. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

/* `end_call` releases all that this holds, so the steps of a call may raise. */
typedef struct call {
    frit_arena arena;
    frit_tf_cluster *cluster;
    frit_tf_inputs inputs;
    frit_tf_variant *variant;
    bool has_turn;
    frit_buffer **buffers; /* The arguments, the guard's result, and the program's. Any may be NULL. */
    int buffer_count;
} call;

static void require_success(const call *c) {
    frit_require(frit_tf_outcome(c->inputs.status));
}

static void *allocate_output(const call *c, int output, frit_ints shape, int64_t bytes) {
    tf_context *context = c->inputs.context;
    tf_tensor *tensor = frit_tf.AllocateOutput(context, output, frit_tf.ExpectedOutputDataType(context, output),
                                               shape.at, shape.count, (size_t)bytes, c->inputs.status);
    require_success(c);
    void *data = frit_tf.TensorData(tensor);
    frit_tf.DeleteTensor(tensor); /* The op still holds its output. */
    return data;
}

static void free_result(void *data, size_t bytes, void *buffer) {
    (void)data;
    (void)bytes;
    frit_buffer_destroy(buffer);
}

/* If TensorFlow takes the buffer over, it leaves NULL. */
static void give_result(const call *c, int output, frit_buffer **result) {
    frit_buffer *buffer = *result;
    frit_ints shape = buffer->type.shape;
    int64_t bytes = frit_buffer_bytes(buffer);
    int dtype = frit_tf.ExpectedOutputDataType(c->inputs.context, output);
    FRIT_ASSERT(frit_tf_dtype(dtype) == buffer->type.dtype);
    if (bytes <= MOST_COPIED_BYTES || !frit_is_addressable(buffer->device)) {
        frit_require(frit_buffer_fetch(buffer, allocate_output(c, output, shape, bytes)));
        return;
    }
    *result = NULL;
    tf_tensor *tensor =
        frit_tf.NewTensor(dtype, shape.at, shape.count, buffer->data, (size_t)bytes, free_result, buffer);
    frit_tf.SetOutput(c->inputs.context, output, tensor, c->inputs.status);
    frit_tf.DeleteTensor(tensor);
    require_success(c);
}

static void launch(const call *c, const frit_executable *executable, frit_buffer **results) {
    frit_tf_seeds seeds = {0};
    if (c->inputs.interface->has_seed)
        memcpy(seeds.seed, c->inputs.arrays[c->inputs.count].data, sizeof seeds.seed);
    frit_launch_request request = {c->variant->context->devices->at, c->buffers, c->inputs.count,
                                   .host_context = &seeds};
    frit_require(frit_launch(executable, &request, results));
}

static void borrow_arguments(call *c, int result_count) {
    frit_devices *devices = c->variant->context->devices;
    c->has_turn = devices->memory_limit && pthread_mutex_lock(&turn) == 0;
    c->buffers = FRIT_ARRAY(&c->arena, frit_buffer *, c->inputs.count + 1 + result_count);
    c->buffer_count = c->inputs.count + 1 + result_count;
    for (int i = 0; i < c->inputs.count; i++) {
        frit_tf_array array = c->inputs.arrays[i];
        frit_require(frit_buffer_borrow(devices->at, array.type, array.data, (frit_loan){0}, &c->buffers[i]));
        c->buffers[i]->may_overwrite = i < c->inputs.interface->variables;
    }
}

static bool passes_guard(const call *c) {
    bool passes = true;
    if (c->variant->guard) {
        launch(c, c->variant->guard, &c->buffers[c->inputs.count]);
        frit_require(frit_buffer_fetch(c->buffers[c->inputs.count], &passes));
    }
    return passes;
}

/* Returns false if the guard fails. */
static bool run_program(call *c) {
    const frit_executable_info *info = frit_executable_describe(c->variant->program);
    borrow_arguments(c, info->signature.result_count);
    if (!passes_guard(c))
        return false;
    frit_buffer **results = &c->buffers[c->inputs.count + 1];
    launch(c, c->variant->program, results);
    frit_count_execution();
    flops += (int64_t)info->flops;
    int given = frit_tf.NumOutputs(c->inputs.context) - 1;
    for (int i = given; i < info->signature.result_count; i++) {
        int variable = info->signature.result_aliases[i];
        FRIT_ASSERT(variable >= 0 && variable < c->inputs.interface->variables);
        if (results[i]->data != c->inputs.arrays[variable].data) /* The device has memory of its own. */
            frit_require(frit_buffer_fetch(results[i], c->inputs.arrays[variable].data));
    }
    for (int i = 0; i < given; i++)
        give_result(c, i + 1, &results[i]);
    return true;
}

/* Leaves the variables locked. The variant stays NULL if none can serve. */
static void find_variant(call *c) {
    frit_tf_inputs *inputs = &c->inputs;
    inputs->interface = frit_tf_interface_of(c->cluster);
    for (;;) {
        frit_tf_take_inputs(&c->arena, inputs);
        c->variant = inputs->repeats_variable ? NULL : frit_tf_find_variant(c->cluster, inputs->arrays, inputs->count);
        if (c->variant || inputs->repeats_variable)
            return;
        frit_tf_unlock_inputs(inputs);
        frit_require(frit_tf_add_variant(c->cluster, inputs->arrays, inputs->count));
        frit_tf_drop_inputs(inputs);
    }
}

static void make_call(void *state) {
    call *c = state;
    if (c->cluster)
        find_variant(c);
    bool declines = !(c->variant && c->variant->program && run_program(c));
    *(bool *)allocate_output(c, 0, FRIT_NO_INTS, sizeof(bool)) = declines;
    for (int i = 1; declines && i < frit_tf.NumOutputs(c->inputs.context); i++)
        allocate_output(c, i, FRIT_INTS(0), 0);
    declined_calls += declines;
}

static void end_call(call *c) {
    for (int i = 0; i < c->buffer_count; i++)
        frit_buffer_destroy(c->buffers[i]);
    if (c->has_turn)
        pthread_mutex_unlock(&turn);
    frit_tf_drop_inputs(&c->inputs);
    frit_tf_release_variant(c->variant);
    frit_arena_end(&c->arena);
}

static void compute(void *cluster, tf_context *context) {
    tf_status *status = frit_tf.NewStatus();
    call c = {frit_arena_begin(frit_system_allocator()), cluster, .inputs = {.context = context, .status = status}};
    frit_status error = frit_catch(make_call, &c);
    end_call(&c);
    if (error) {
        frit_tf.SetStatus(status, (int)frit_status_code(error), frit_status_message(error));
        frit_tf.OpKernelContext_Failure(context, status);
        frit_status_free(error);
    }
    frit_tf.DeleteStatus(status);
}

/* A kernel's state is its cluster. If that is gone, it is NULL, and the kernel declines every call. */
static void *create_kernel(tf_construction *construction) {
    tf_status *status = frit_tf.NewStatus();
    int64_t id = -1;
    frit_tf.OpKernelConstruction_GetAttrInt64(construction, "cluster", &id, status);
    frit_tf.DeleteStatus(status);
    return frit_tf_find_cluster(id);
}

static void destroy_kernel(void *cluster) {
    frit_tf_release_cluster(cluster);
}

static void register_op(tf_status *status) {
    tf_op_builder *op = frit_tf.NewOpDefinitionBuilder(OP_NAME);
    frit_tf.OpDefinitionBuilderAddAttr(op, "cluster: int");
    frit_tf.OpDefinitionBuilderAddAttr(op, "N: int >= 0");
    frit_tf.OpDefinitionBuilderAddAttr(op, "Tin: list(type) >= 0");
    frit_tf.OpDefinitionBuilderAddAttr(op, "Tout: list(type) >= 0");
    frit_tf.OpDefinitionBuilderAddInput(op, "variables: N * resource");
    frit_tf.OpDefinitionBuilderAddInput(op, "tensors: Tin");
    frit_tf.OpDefinitionBuilderAddOutput(op, "declined: bool");
    frit_tf.OpDefinitionBuilderAddOutput(op, "results: Tout");
    frit_tf.OpDefinitionBuilderSetIsStateful(op, true);
    frit_tf.OpDefinitionBuilderSetShapeInferenceFunction(op, frit_tf.ShapeInferenceContextSetUnknownShape);
    frit_tf.RegisterOpDefinition(op, status);
}

frit_status frit_tf_register(void *library, frit_context *context, frit_tf_compiler compiler) {
    FRIT_TRY(frit_tf_find_functions(library));
    frit_tf_set_compiler(context, compiler);
    tf_status *status = frit_tf.NewStatus();
    register_op(status);
    if (!frit_tf.GetCode(status))
        frit_tf.RegisterKernelBuilder(
            OP_NAME, frit_tf.NewKernelBuilder(OP_NAME, "CPU", create_kernel, compute, destroy_kernel), status);
    frit_status outcome = frit_tf_outcome(status);
    frit_tf.DeleteStatus(status);
    return outcome;
}

frit_tf_counts frit_tf_totals(void) {
    return (frit_tf_counts){flops, declined_calls};
}
