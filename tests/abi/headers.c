/* What the headers offer. This compiles only while that holds, so add to it, and change no line. A new field must not
 * lie in the padding that ended its struct before, which callers leave unset. */
#include <frit/backend.h>
#include <frit/frit.h>

#define FIELD(type, name, offset, bytes) \
    _Static_assert(offsetof(type, name) == (offset) && sizeof(((type *)0)->name) == (bytes), #type "." #name)
#define NUMBER(name, value) _Static_assert((name) == (value), #name)

FIELD(frit_ints, at, 0, 8);
FIELD(frit_ints, count, 8, 4);
_Static_assert(sizeof(frit_ints) == 16, "it is passed by value");

FIELD(frit_type, dtype, 0, 4);
FIELD(frit_type, shape, 8, 16);
_Static_assert(sizeof(frit_type) == 24, "it is passed by value");

FIELD(frit_device_facts, size, 0, 8);
FIELD(frit_device_facts, index, 8, 4);
FIELD(frit_device_facts, kind, 16, 8);
FIELD(frit_device_facts, memory_limit, 24, 8);
FIELD(frit_device_facts, bytes_in_use, 32, 8);
FIELD(frit_device_facts, peak_bytes_in_use, 40, 8);

FIELD(frit_compile_options, size, 0, 8);
FIELD(frit_compile_options, options, 8, 8);
FIELD(frit_compile_options, name, 16, 8);
FIELD(frit_compile_options, donated, 24, 8);
FIELD(frit_compile_options, donated_count, 32, 4);

FIELD(frit_program_facts, size, 0, 8);
FIELD(frit_program_facts, parameter_count, 8, 4);
FIELD(frit_program_facts, result_count, 12, 4);
FIELD(frit_program_facts, parameters, 16, 8);
FIELD(frit_program_facts, results, 24, 8);
FIELD(frit_program_facts, peak_bytes, 32, 8);
FIELD(frit_program_facts, scratch_bytes, 40, 8);
FIELD(frit_program_facts, ops, 48, 4);
FIELD(frit_program_facts, kernels, 52, 4);
FIELD(frit_program_facts, interpreted_kernels, 56, 4);
FIELD(frit_program_facts, flops, 64, 8);
FIELD(frit_program_facts, compile_seconds, 72, 8);

FIELD(frit_run_options, size, 0, 8);
FIELD(frit_run_options, device, 8, 8);
FIELD(frit_run_options, cancel, 16, 8);
FIELD(frit_run_options, kept, 24, 16);

FIELD(frit_window_options, size, 0, 8);
FIELD(frit_window_options, strides, 8, 16);
FIELD(frit_window_options, padding_low, 24, 16);
FIELD(frit_window_options, padding_high, 40, 16);
FIELD(frit_window_options, dilations, 56, 16);
FIELD(frit_window_options, input_dilations, 72, 16);
FIELD(frit_window_options, groups, 88, 8);
FIELD(frit_window_options, same, 96, 1);

FIELD(frit_host, size, 0, 8);
FIELD(frit_host, error, 8, 8);
FIELD(frit_host, node_count, 16, 8);
FIELD(frit_host, parameter_count, 24, 8);
FIELD(frit_host, result_count, 32, 8);
FIELD(frit_host, node, 40, 8);
FIELD(frit_host, result, 48, 8);
FIELD(frit_host, print, 56, 8);
FIELD(frit_host, op, 64, 8);
FIELD(frit_host, index, 72, 8);
FIELD(frit_host, type, 80, 8);
FIELD(frit_host, operand_count, 88, 8);
FIELD(frit_host, operand, 96, 8);
FIELD(frit_host, region_count, 104, 8);
FIELD(frit_host, region, 112, 8);
FIELD(frit_host, attribute, 120, 8);
FIELD(frit_host, elements, 128, 8);

FIELD(frit_backend, size, 0, 8);
FIELD(frit_backend, version, 8, 4);
FIELD(frit_backend, name, 16, 8);
FIELD(frit_backend, open, 24, 8);
FIELD(frit_backend, close, 32, 8);
FIELD(frit_backend, refuse, 40, 8);
FIELD(frit_backend, compile, 48, 8);
FIELD(frit_backend, destroy, 56, 8);
FIELD(frit_backend, allocate, 64, 8);
FIELD(frit_backend, release, 72, 8);
FIELD(frit_backend, open_queue, 80, 8);
FIELD(frit_backend, close_queue, 88, 8);
FIELD(frit_backend, upload, 96, 8);
FIELD(frit_backend, download, 104, 8);
FIELD(frit_backend, launch, 112, 8);
FIELD(frit_backend, finish, 120, 8);

NUMBER(FRIT_OK, 0);
NUMBER(FRIT_CANCELLED, 1);
NUMBER(FRIT_UNKNOWN, 2);
NUMBER(FRIT_INVALID_ARGUMENT, 3);
NUMBER(FRIT_NOT_FOUND, 5);
NUMBER(FRIT_RESOURCE_EXHAUSTED, 8);
NUMBER(FRIT_FAILED_PRECONDITION, 9);
NUMBER(FRIT_UNIMPLEMENTED, 12);
NUMBER(FRIT_INTERNAL, 13);
NUMBER(FRIT_UNAVAILABLE, 14);
NUMBER(FRIT_DATA_LOSS, 15);
NUMBER(FRIT_BOOL, 0);
NUMBER(FRIT_I2, 1);
NUMBER(FRIT_I4, 2);
NUMBER(FRIT_I8, 3);
NUMBER(FRIT_I16, 4);
NUMBER(FRIT_I32, 5);
NUMBER(FRIT_I64, 6);
NUMBER(FRIT_U2, 7);
NUMBER(FRIT_U4, 8);
NUMBER(FRIT_U8, 9);
NUMBER(FRIT_U16, 10);
NUMBER(FRIT_U32, 11);
NUMBER(FRIT_U64, 12);
NUMBER(FRIT_F4E2M1FN, 13);
NUMBER(FRIT_F6E2M3FN, 14);
NUMBER(FRIT_F6E3M2FN, 15);
NUMBER(FRIT_F8E3M4, 16);
NUMBER(FRIT_F8E4M3, 17);
NUMBER(FRIT_F8E4M3FN, 18);
NUMBER(FRIT_F8E4M3FNUZ, 19);
NUMBER(FRIT_F8E4M3B11FNUZ, 20);
NUMBER(FRIT_F8E5M2, 21);
NUMBER(FRIT_F8E5M2FNUZ, 22);
NUMBER(FRIT_F8E8M0FNU, 23);
NUMBER(FRIT_BF16, 24);
NUMBER(FRIT_F16, 25);
NUMBER(FRIT_F32, 26);
NUMBER(FRIT_F64, 27);
NUMBER(FRIT_C64, 28);
NUMBER(FRIT_C128, 29);
NUMBER(FRIT_TOKEN, 30);
NUMBER(FRIT_BACKEND_VERSION, 1);

/* NOLINTBEGIN(readability-redundant-declaration): one that differs from the header's does not compile. */
const char *frit_version(void);
frit_code frit_status_code(frit_status status);
const char *frit_status_message(frit_status status);
void frit_status_free(frit_status status);
const char *frit_dtype_name(frit_dtype dtype);
int64_t frit_size_of(frit_type type);
frit_status frit_options_create(const frit_options *base, frit_options **out);
frit_status frit_options_set(frit_options *options, const char *name, const char *value);
void frit_options_destroy(frit_options *options);
frit_status frit_context_create(const frit_options *options, frit_context **out);
void frit_context_destroy(frit_context *context);
const frit_options *frit_context_options(const frit_context *context);
int frit_context_device_count(const frit_context *context);
frit_device *frit_context_device(const frit_context *context, int index);
void frit_device_describe(const frit_device *device, frit_device_facts *facts);
frit_status frit_buffer_from_host(frit_device *device, frit_type type, const void *elements, frit_buffer **out);
frit_status frit_buffer_wrap(frit_device *device, frit_type type, const void *elements,
                             void (*release)(void *elements, void *context), void *context, frit_buffer **out);
frit_status frit_buffer_copy(frit_buffer *source, frit_device *device, frit_buffer **out);
void frit_buffer_destroy(frit_buffer *buffer);
frit_type frit_buffer_type(const frit_buffer *buffer);
frit_device *frit_buffer_device(const frit_buffer *buffer);
frit_status frit_buffer_read(frit_buffer *buffer, void *elements, size_t bytes);
const void *frit_buffer_data(const frit_buffer *buffer);
frit_status frit_program_compile(frit_context *context, const void *bytes, size_t count,
                                 const frit_compile_options *options, frit_program **out);
frit_status frit_program_load(frit_context *context, const char *path, const frit_compile_options *options,
                              frit_program **out);
frit_status frit_program_save(const frit_program *program, const char *path);
void frit_program_destroy(frit_program *program);
void frit_program_describe(const frit_program *program, frit_program_facts *facts);
frit_status frit_cancel_create(frit_cancel **out);
void frit_cancel_set(frit_cancel *cancel, bool requested);
void frit_cancel_destroy(frit_cancel *cancel);
frit_status frit_program_run(const frit_program *program, frit_buffer *const *arguments, int argument_count,
                             frit_buffer **results, int result_count, const frit_run_options *options);
frit_status frit_graph_create(frit_graph **out);
void frit_graph_destroy(frit_graph *graph);
frit_status frit_graph_status(const frit_graph *graph);
void frit_graph_locate(frit_graph *graph, const char *file, int line);
frit_status frit_graph_compile(const frit_graph *graph, frit_context *context, const frit_tensor *results, int count,
                               const frit_compile_options *options, frit_program **out);
frit_type frit_tensor_type(frit_tensor x);
int64_t frit_tensor_size(frit_tensor x, int dimension);
frit_tensor frit_op_parameter(frit_graph *graph, frit_type type);
frit_tensor frit_op_constant(frit_graph *graph, frit_type type, const void *elements);
frit_tensor frit_op_filled(frit_graph *graph, frit_type type, double number);
frit_tensor frit_op_scalar(frit_tensor like, double number);
frit_tensor frit_op_iota(frit_graph *graph, frit_type type, int dimension);
frit_tensor frit_op_random_uniform(frit_tensor *state, frit_type type);
frit_tensor frit_op_random_normal(frit_tensor *state, frit_type type);
frit_tensor frit_op_negate(frit_tensor x);
frit_tensor frit_op_abs(frit_tensor x);
frit_tensor frit_op_sign(frit_tensor x);
frit_tensor frit_op_floor(frit_tensor x);
frit_tensor frit_op_ceil(frit_tensor x);
frit_tensor frit_op_round(frit_tensor x);
frit_tensor frit_op_sqrt(frit_tensor x);
frit_tensor frit_op_rsqrt(frit_tensor x);
frit_tensor frit_op_exp(frit_tensor x);
frit_tensor frit_op_expm1(frit_tensor x);
frit_tensor frit_op_log(frit_tensor x);
frit_tensor frit_op_log1p(frit_tensor x);
frit_tensor frit_op_sin(frit_tensor x);
frit_tensor frit_op_cos(frit_tensor x);
frit_tensor frit_op_tanh(frit_tensor x);
frit_tensor frit_op_logistic(frit_tensor x);
frit_tensor frit_op_erf(frit_tensor x);
frit_tensor frit_op_relu(frit_tensor x);
frit_tensor frit_op_not(frit_tensor x);
frit_tensor frit_op_convert(frit_tensor x, frit_dtype dtype);
frit_tensor frit_op_add(frit_tensor x, frit_tensor y);
frit_tensor frit_op_subtract(frit_tensor x, frit_tensor y);
frit_tensor frit_op_multiply(frit_tensor x, frit_tensor y);
frit_tensor frit_op_divide(frit_tensor x, frit_tensor y);
frit_tensor frit_op_remainder(frit_tensor x, frit_tensor y);
frit_tensor frit_op_power(frit_tensor x, frit_tensor y);
frit_tensor frit_op_maximum(frit_tensor x, frit_tensor y);
frit_tensor frit_op_minimum(frit_tensor x, frit_tensor y);
frit_tensor frit_op_and(frit_tensor x, frit_tensor y);
frit_tensor frit_op_or(frit_tensor x, frit_tensor y);
frit_tensor frit_op_xor(frit_tensor x, frit_tensor y);
frit_tensor frit_op_equal(frit_tensor x, frit_tensor y);
frit_tensor frit_op_not_equal(frit_tensor x, frit_tensor y);
frit_tensor frit_op_less(frit_tensor x, frit_tensor y);
frit_tensor frit_op_less_equal(frit_tensor x, frit_tensor y);
frit_tensor frit_op_greater(frit_tensor x, frit_tensor y);
frit_tensor frit_op_greater_equal(frit_tensor x, frit_tensor y);
frit_tensor frit_op_select(frit_tensor condition, frit_tensor if_true, frit_tensor if_false);
frit_tensor frit_op_reshape(frit_tensor x, frit_ints shape);
frit_tensor frit_op_transpose(frit_tensor x, frit_ints permutation);
frit_tensor frit_op_broadcast(frit_tensor x, frit_ints shape);
frit_tensor frit_op_reverse(frit_tensor x, frit_ints dimensions);
frit_tensor frit_op_slice(frit_tensor x, int dimension, int64_t start, int64_t limit, int64_t stride);
frit_tensor frit_op_pad(frit_tensor x, frit_tensor fill, frit_ints low, frit_ints high);
frit_tensor frit_op_concatenate(const frit_tensor *parts, int count, int dimension);
frit_tensor frit_op_dynamic_slice(frit_tensor x, int dimension, frit_tensor start, int64_t size);
frit_tensor frit_op_dynamic_update(frit_tensor x, int dimension, frit_tensor start, frit_tensor window);
frit_tensor frit_op_take(frit_tensor x, frit_tensor indices, int dimension);
frit_tensor frit_op_one_hot(frit_tensor indices, int64_t classes, frit_dtype dtype);
frit_tensor frit_op_sum(frit_tensor x, frit_ints dimensions, bool keep);
frit_tensor frit_op_mean(frit_tensor x, frit_ints dimensions, bool keep);
frit_tensor frit_op_product(frit_tensor x, frit_ints dimensions, bool keep);
frit_tensor frit_op_max(frit_tensor x, frit_ints dimensions, bool keep);
frit_tensor frit_op_min(frit_tensor x, frit_ints dimensions, bool keep);
frit_tensor frit_op_argmax(frit_tensor x, int dimension);
frit_tensor frit_op_cumulative_sum(frit_tensor x, int dimension);
frit_tensor frit_op_softmax(frit_tensor x, int dimension);
frit_tensor frit_op_log_softmax(frit_tensor x, int dimension);
frit_tensor frit_op_matmul(frit_tensor x, frit_tensor y);
frit_tensor frit_op_convolve(frit_tensor x, frit_tensor kernel, const frit_window_options *options);
frit_tensor frit_op_max_pool(frit_tensor x, frit_ints sizes, const frit_window_options *options);
frit_tensor frit_op_average_pool(frit_tensor x, frit_ints sizes, const frit_window_options *options);
void frit_graph_call(frit_graph *graph, const void *bytes, size_t count, const frit_tensor *arguments,
                     int argument_count, frit_tensor *results, int result_count);
void frit_graph_gradients(frit_tensor of, const frit_tensor *with_respect_to, int count, frit_tensor *gradients);
frit_tensor frit_op_stop_gradient(frit_tensor x);
const frit_backend *frit_backend_entry(const frit_host *host);
/* NOLINTEND(readability-redundant-declaration) */
