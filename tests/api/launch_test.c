#include "api/launch.h"
#include "support/failing_heap.h"
#include "support/test.h"

static const char program[] = "func.func @main(%a: tensor<4xi32> {tf.aliasing_output = 0 : i32}, %b: tensor<4xi32>)\n"
                              "    -> (tensor<4xi32>, tensor<4xi32>) {\n"
                              "  %reversed = stablehlo.reverse %b, dims = [0] : tensor<4xi32>\n"
                              "  %sum = stablehlo.add %a, %reversed : tensor<4xi32>\n"
                              "  return %sum, %b : tensor<4xi32>, tensor<4xi32>\n"
                              "}";
static const int32_t counting[4] = {1, 2, 3, 4};
static const int32_t fives[4] = {5, 5, 5, 5};

typedef struct fixture {
    failing_heap heap;
    frit_executable *executable;
    frit_devices *devices;
    frit_buffer *made[3], *results[2];
    int made_count;
} fixture;

static void end_fixture(void *context) {
    fixture *f = context;
    for (int i = 0; i < f->made_count; i++)
        frit_buffer_destroy(f->made[i]);
    for (size_t i = 0; i < FRIT_COUNT(f->results); i++)
        frit_buffer_destroy(f->results[i]);
    frit_devices_release(f->devices);
    frit_executable_destroy(f->executable);
}

static fixture *begin_fixture(frit_arena *arena) {
    fixture *f = FRIT_NEW(arena, fixture);
    f->heap = failing_heap_after(INT32_MAX, true);
    frit_options options = {.threads = 1, .isa = frit_best_isa(), .devices = 2};
    frit_compile_request request = {.program = frit_str_of(program), .options = options};
    frit_require(frit_compile(arena->heap, &request, &f->executable));
    frit_arena_defer(arena, end_fixture, f);
    frit_require(frit_devices_create(&f->heap.allocator, &options, NULL, &f->devices));
    return f;
}

static frit_buffer *make_counting(fixture *f, int device, frit_dtype dtype) {
    frit_buffer **buffer = &f->made[f->made_count++];
    frit_require(frit_buffer_create(&f->devices->at[device], (frit_type){dtype, FRIT_INTS(4)}, buffer));
    memcpy((*buffer)->data, counting, sizeof counting);
    return *buffer;
}

static frit_status launch(fixture *f, frit_buffer *a, frit_buffer *b, frit_ints kept) {
    frit_launch_request request = {f->devices->at, (frit_buffer *[]){a, b}, b ? 2 : 1, .kept = kept};
    return frit_launch(f->executable, &request, f->results);
}

static bool holds(const frit_buffer *buffer, const int32_t *elements) {
    return !frit_buffer_is_deleted(buffer) && memcmp(buffer->data, elements, sizeof counting) == 0;
}

TEST(a_donated_argument_becomes_the_result) {
    fixture *f = begin_fixture(arena);
    frit_buffer *a = make_counting(f, 0, FRIT_I32);
    frit_buffer *b = make_counting(f, 0, FRIT_I32);
    frit_require(launch(f, a, b, FRIT_NO_INTS));
    CHECK(frit_buffer_is_deleted(a) && f->results[0]->data == a->data && f->results[1]->data != b->data);
    CHECK(holds(f->results[0], fives) && holds(f->results[1], counting) && holds(b, counting));
    CHECK_EQ(frit_pool_describe(f->devices->at[0].pool).bytes_in_use, 3 * sizeof counting);
}

TEST(an_argument_that_is_kept_is_copied) {
    fixture *f = begin_fixture(arena);
    frit_buffer *a = make_counting(f, 0, FRIT_I32);
    frit_require(launch(f, a, make_counting(f, 0, FRIT_I32), FRIT_INTS(0)));
    CHECK(holds(f->results[0], fives) && holds(a, counting));
}

TEST(an_argument_that_comes_twice_is_copied) {
    fixture *f = begin_fixture(arena);
    frit_buffer *a = make_counting(f, 0, FRIT_I32);
    frit_require(launch(f, a, a, FRIT_NO_INTS));
    CHECK(holds(f->results[0], fives) && holds(f->results[1], counting) && holds(a, counting));
}

TEST(wrong_arguments_are_explained) {
    fixture *f = begin_fixture(arena);
    frit_buffer *a = make_counting(f, 0, FRIT_I32);
    CHECK_ERROR(launch(f, a, NULL, FRIT_NO_INTS), "takes 2 arguments, but was given 1");
    CHECK_ERROR(launch(f, a, make_counting(f, 0, FRIT_F32), FRIT_NO_INTS),
                "argument 1 should be a tensor<4xi32>, but is a tensor<4xf32>");
    CHECK_ERROR(launch(f, a, make_counting(f, 1, FRIT_I32), FRIT_NO_INTS), "argument 1 is on device 1");
    CHECK(holds(a, counting));
    frit_buffer_delete(a);
    CHECK_ERROR(launch(f, a, a, FRIT_NO_INTS), "argument 0: the buffer has been deleted");
}

TEST(whichever_allocation_fails_the_arguments_are_intact) {
    fixture *f = begin_fixture(arena);
    frit_buffer *a = make_counting(f, 0, FRIT_I32);
    frit_buffer *b = make_counting(f, 0, FRIT_I32);
    int failures = 0;
    f->heap.allowed = 0;
    for (frit_status error; (error = launch(f, a, b, FRIT_NO_INTS)); f->heap.allowed = ++failures) {
        CHECK_ERROR(error, "out of");
        CHECK(holds(a, counting) && holds(b, counting));
        CHECK_EQ(frit_pool_describe(f->devices->at[0].pool).bytes_in_use, 2 * sizeof counting);
    }
    CHECK(failures >= 2 && holds(f->results[0], fives));
}
