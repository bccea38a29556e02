#include "api/public/fixture.h"
#include "base/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static const char doubling[] = "func.func @main(%x: tensor<3xf64> {tf.aliasing_output = 0 : i32}) -> tensor<3xf64> {"
                               "  %y = stablehlo.add %x, %x : tensor<3xf64>  return %y : tensor<3xf64> }";
static const char endless[] =
    "func.func @main() -> tensor<f32> { %one = stablehlo.constant dense<1.0> : tensor<f32>"
    "  %y = stablehlo.while(%x = %one) : tensor<f32> cond {"
    "    %go = stablehlo.compare LE, %x, %one : (tensor<f32>, tensor<f32>) -> tensor<i1>"
    "    stablehlo.return %go : tensor<i1>"
    "  } do { %next = stablehlo.cosine %x : tensor<f32>  stablehlo.return %next : tensor<f32> }"
    "  return %y : tensor<f32> }";

static frit_program *compile(frit_arena *arena, frit_context *context, const char *text) {
    frit_program *program;
    frit_require(frit_program_compile(context, text, strlen(text), NULL, &program));
    return owned_program(arena, program);
}

static double last_of_run(const frit_program *program, frit_buffer *x, const frit_run_options *options) {
    frit_buffer *result;
    double y[3];
    frit_require(frit_program_run(program, &x, 1, &result, 1, options));
    frit_require(frit_buffer_read(result, y, sizeof y));
    frit_buffer_destroy(result);
    return y[2];
}

TEST(a_donated_argument_is_consumed_unless_it_is_kept) {
    frit_context *context = new_context(arena, NULL, NULL);
    frit_program *program = compile(arena, context, doubling);
    frit_buffer *x = new_buffer(arena, context, F64(3), (double[]){1, 2, 3}), *result;
    CHECK(last_of_run(program, x, FRIT_SIZED(frit_run_options, .kept = FRIT_INTS(0))) == 6);
    CHECK(last_of_run(program, x, NULL) == 6);
    CHECK(!frit_buffer_data(x));
    CHECK_ERROR(frit_program_run(program, &x, 1, &result, 1, NULL), "deleted or donated");
    CHECK(!result);
}

static void count_release(void *elements, void *count) {
    *(int *)count += elements != NULL;
}

TEST(wrapped_memory_is_used_in_place_never_written_and_released_once) {
    frit_context *context = new_context(arena, NULL, NULL);
    double elements[] = {1, 2, 3, 4};
    int releases = 0;
    frit_buffer *x;
    frit_device *device = frit_context_device(context, 0);
    CHECK_ERROR(frit_buffer_wrap(device, F64(3), (char *)elements + 4, count_release, &releases, &x), "not aligned");
    frit_require(frit_buffer_wrap(device, F64(3), elements, count_release, &releases, &x));
    CHECK(frit_buffer_data(x) == elements);
    CHECK(last_of_run(compile(arena, context, doubling), x, NULL) == 6);
    frit_buffer_destroy(x);
    CHECK(elements[2] == 3 && releases == 1);
}

TEST(programs_and_buffers_outlive_their_context) {
    frit_arena *shorter = frit_arena_child(arena);
    frit_context *context = new_context(shorter, NULL, NULL);
    frit_program *program = compile(arena, context, doubling);
    frit_buffer *x = new_buffer(arena, context, F64(3), (double[]){1, 2, 3});
    frit_arena_end(shorter);
    CHECK(last_of_run(program, x, NULL) == 6);
}

TEST(a_saved_program_loads) {
    char path[] = "/tmp/frit-test-XXXXXX";
    CHECK(close(mkstemp(path)) == 0);
    frit_context *context = new_context(arena, NULL, NULL);
    frit_program *loaded;
    frit_require(frit_program_save(compile(arena, context, doubling), path));
    frit_require(frit_program_load(context, path, NULL, &loaded));
    CHECK(last_of_run(owned_program(arena, loaded), new_buffer(arena, context, F64(3), (double[]){1, 2, 4}), NULL) ==
          8);
    CHECK(unlink(path) == 0);
    CHECK_ERROR(frit_program_load(context, path, NULL, &loaded), path);
}

TEST(mistakes_are_errors) {
    frit_context *context = new_context(arena, "devices", "cpu:2");
    frit_program *program = compile(arena, context, doubling), *none;
    frit_buffer *x = new_buffer(arena, context, F64(4), NULL), *out;
    frit_buffer *foreign = new_buffer(arena, new_context(arena, NULL, NULL), F64(3), NULL);
    CHECK(frit_context_device(context, 1) && !frit_context_device(context, 2));
    CHECK_ERROR(frit_program_run(program, &x, 1, &out, 1, NULL), "should be a tensor<3xf64>, but is a tensor<4xf64>");
    CHECK_ERROR(frit_program_run(program, NULL, 0, &out, 1, NULL), "takes 1 arguments");
    CHECK_ERROR(frit_program_run(program, &x, 1, NULL, 0, NULL), "has 1 results");
    CHECK_ERROR(frit_program_run(program, &foreign, 1, &out, 1, NULL), "another context");
    CHECK_ERROR(frit_buffer_read(x, &(double){0}, 8), "has 32 bytes");
    CHECK_ERROR(frit_buffer_from_host(frit_context_device(context, 0), F64(-1), NULL, &out), "frit_buffer_from_host");
    CHECK_ERROR(frit_program_compile(context, "func", 4, FRIT_SIZED(frit_compile_options, .name = "a.mlir"), &none),
                "a.mlir:1");
    CHECK_ERROR(frit_program_compile(context, "", 0, &(frit_compile_options){0}, &none),
                "sizeof(frit_compile_options)");
    CHECK_EQ(frit_size_of(F64(INT64_MAX, 2)), -1);
    CHECK(!frit_dtype_name((frit_dtype)99));
}

TEST(structs_of_other_versions_work) {
    frit_context *context = new_context(arena, "memory_limit", "1M");
    frit_device_facts older = {.size = offsetof(frit_device_facts, bytes_in_use), .bytes_in_use = -1};
    frit_device_describe(frit_context_device(context, 0), &older);
    CHECK(strcmp(older.kind, "cpu") == 0 && older.memory_limit == 1 << 20 && older.bytes_in_use == -1);
    struct {
        frit_compile_options known;
        int64_t more;
    } newer = {.known.size = sizeof newer};
    frit_program *program;
    frit_require(frit_program_compile(context, doubling, strlen(doubling), &newer.known, &program));
    frit_program_destroy(program);
    newer.more = 1;
    CHECK_ERROR(frit_program_compile(context, doubling, strlen(doubling), &newer.known, &program), "does not have");
}

typedef struct runner {
    const frit_program *program;
    frit_device *device;
    frit_cancel *cancel;
    double start, end;
    frit_status status;
} runner;

static void *double_often(void *context) {
    runner *r = context;
    frit_buffer *x, *next;
    r->status = frit_buffer_from_host(r->device, F64(3), (double[]){0, 0, r->start}, &x);
    for (int i = 0; i < 500 && !r->status; i++, x = next) {
        r->status = frit_program_run(r->program, &x, 1, &next, 1, NULL);
        frit_buffer_destroy(x);
    }
    r->end = x ? ((const double *)frit_buffer_data(x))[2] : 0;
    frit_buffer_destroy(x);
    return NULL;
}

TEST(one_program_runs_on_many_threads) {
    frit_context *context = new_context(arena, NULL, NULL);
    frit_program *program = compile(arena, context, doubling);
    runner runners[8];
    pthread_t threads[8];
    for (int i = 0; i < 8; i++) {
        runners[i] = (runner){program, frit_context_device(context, 0), .start = i};
        CHECK(pthread_create(&threads[i], NULL, double_often, &runners[i]) == 0);
    }
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 8; i++)
        CHECK(!runners[i].status && runners[i].end == i * 0x1p500);
}

static void *run_endlessly(void *context) {
    runner *r = context;
    frit_buffer *result;
    r->status = frit_program_run(r->program, NULL, 0, &result, 1, FRIT_SIZED(frit_run_options, .cancel = r->cancel));
    return NULL;
}

TEST(an_endless_loop_is_cancelled) {
    runner r = {.program = compile(arena, new_context(arena, NULL, NULL), endless)};
    pthread_t thread;
    frit_require(frit_cancel_create(&r.cancel));
    CHECK(pthread_create(&thread, NULL, run_endlessly, &r) == 0);
    usleep(20000);
    frit_cancel_set(r.cancel, true);
    pthread_join(thread, NULL);
    frit_cancel_destroy(r.cancel);
    CHECK_EQ(frit_status_code(r.status), FRIT_CANCELLED);
    frit_status_free(r.status);
}

TEST(a_graph_keeps_its_first_error_with_the_call_and_the_line) {
    frit_graph *graph = new_graph(arena);
    frit_tensor x = frit_op_parameter(graph, F64(2, 3));
    frit_graph_locate(graph, "model.c", 7);
    frit_tensor y = frit_op_tanh(frit_op_add(frit_op_matmul(x, x), x)), gradient;
    frit_graph_gradients(y, &x, 1, &gradient);
    CHECK_EQ(frit_tensor_size(gradient, 0), 0);
    frit_program *program;
    CHECK_ERROR(frit_graph_compile(graph, new_context(arena, NULL, NULL), &y, 1, NULL, &program),
                "frit_op_matmul: model.c:7: a tensor<2x3xf64> cannot be multiplied by a tensor<2x3xf64>");
    CHECK(!frit_op_tanh(NULL));
}

#define CHECK_REFUSED(call, words)                              \
    do {                                                        \
        frit_graph *graph = new_graph(arena);                   \
        frit_tensor x = frit_op_parameter(graph, F64(2, 3, 4)); \
        call;                                                   \
        CHECK_ERROR(frit_graph_status(graph), words);           \
    } while (0)

TEST(each_wrong_op_is_named) {
    CHECK_REFUSED(frit_op_add(x, frit_op_parameter(graph, F64(3))), "frit_op_add: the shapes [2, 3, 4] and [3]");
    CHECK_REFUSED(frit_op_less(x, frit_op_convert(x, FRIT_F32)), "frit_op_less: expected one element type");
    CHECK_REFUSED(frit_op_add(x, frit_op_parameter(new_graph(arena), F64(4))), "of another graph");
    CHECK_REFUSED(frit_op_add(x, NULL), "is NULL");
    CHECK_REFUSED(frit_op_sum(x, FRIT_INTS(3), false), "frit_op_sum: an array of rank 3 has no dimension 3");
    CHECK_REFUSED(frit_op_sum(x, FRIT_INTS(2, -1), false), "frit_op_sum");
    CHECK_REFUSED(frit_op_reshape(x, FRIT_INTS(5, -1)), "cannot take the shape [5, -1]");
    CHECK_REFUSED(frit_op_reshape(x, FRIT_INTS(-1, -1)), "frit_op_reshape");
    CHECK_REFUSED(frit_op_slice(x, 0, 1, 3, 1), "frit_op_slice");
    CHECK_REFUSED(frit_op_take(x, x, 0), "frit_op_take");
    CHECK_REFUSED(frit_op_not(x), "frit_op_not");
    CHECK_REFUSED(frit_op_convolve(x, x, NULL), "frit_op_convolve");
    CHECK_REFUSED(frit_op_max_pool(x, FRIT_INTS(2, 2), NULL), "one for each spatial dimension");
    CHECK_REFUSED(frit_op_random_uniform(&x, F64(2)), "frit_op_random_uniform");
    CHECK_REFUSED(frit_graph_gradients(x, &x, 1, &x), "sum it first");
    CHECK_REFUSED(frit_graph_call(graph, doubling, strlen(doubling), &x, 1, &x, 1), "should be a tensor<3xf64>");
}

TEST(a_graph_donates_only_in_the_program_that_asks) {
    frit_context *context = new_context(arena, NULL, NULL);
    frit_graph *graph = new_graph(arena);
    frit_tensor x = frit_op_parameter(graph, F64(3)), y = frit_op_multiply(x, x),
                sum = frit_op_sum(y, FRIT_INTS(0), true);
    frit_program *plain, *donating;
    const frit_compile_options *options = FRIT_SIZED(frit_compile_options, .donated = &x, .donated_count = 1);
    CHECK_ERROR(frit_graph_compile(graph, context, &sum, 1, options, &donating), "is donated to result 0, which is a");
    frit_require(frit_graph_compile(graph, context, &y, 1, options, &donating));
    frit_require(frit_graph_compile(graph, context, &y, 1, NULL, &plain));
    frit_buffer *argument = new_buffer(arena, context, F64(3), (double[]){1, 2, 3});
    CHECK(last_of_run(owned_program(arena, plain), argument, NULL) == 9 && frit_buffer_data(argument));
    CHECK(last_of_run(owned_program(arena, donating), argument, NULL) == 9 && !frit_buffer_data(argument));
}
