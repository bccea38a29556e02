/* Right values for the evaluator. Where the specification is silent, they are those of XLA on the CPU. */
#include "import/import.h"
#include "ir/eval/eval.h"
#include "ir/eval/parts.h"
#include "ir/one_op.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>

#define NAN32 "0x7FC00000"
#define INF32 "0x7F800000"
#define CHECK_OP(...) check_op(arena, __LINE__, (one_op){__VA_ARGS__})

static bool is_same(frit_dtype dtype, const void *actual, const void *expected) {
    if (frit_dtype_is(dtype, FRIT_KIND_COMPLEX))
        return cabs(frit_load_complex(dtype, actual) - frit_load_complex(dtype, expected)) <=
               1e-7 * cabs(frit_load_complex(dtype, expected));
    return isnan(frit_load_number(dtype, expected)) ? isnan(frit_load_number(dtype, actual))
                                                    : memcmp(actual, expected, (size_t)frit_dtypes[dtype].bytes) == 0;
}

static void check_op(frit_arena *arena, int line, one_op op) {
    const frit_function *function = import_one_op(arena, op);
    const void **results = FRIT_ARRAY(arena, const void *, function->result_count);
    frit_evaluate(arena, function, NULL, results);
    for (int i = 0, count = function->result_count / 2; i < count; i++) {
        frit_type type = function->results[i]->type;
        for (int64_t at = 0, size = frit_dtypes[type.dtype].bytes; at < frit_type_bytes(type); at += size)
            if (!is_same(type.dtype, (const char *)results[i] + at, (const char *)results[count + i] + at))
                FAIL("line %d: element %d of result %d is %.17g", line, (int)(at / size), i,
                     frit_load_number(type.dtype, (const char *)results[i] + at));
    }
}

TEST(integer_division_never_traps) {
    const char *pairs = "[7, -7, 7, -2147483648] : 4xi32; [2, 2, 0, -1] : 4xi32";
    CHECK_OP("divide", "", pairs, "[3, -3, -1, -2147483648] : 4xi32");
    CHECK_OP("remainder", "", pairs, "[1, -1, 7, 0] : 4xi32");
    CHECK_OP("divide", "", "[-9223372036854775808] : 1xi64; [-1] : 1xi64", "[-9223372036854775808] : 1xi64");
    CHECK_OP("divide", "", "[9, 9] : 2xui4; [0, 15] : 2xui4", "[15, 0] : 2xui4");
    CHECK_OP("power", "", "[0, 1, -1, -1, 2, 3] : 6xi8; [-1, -3, -3, -2, -1, 5] : 6xi8",
             "[0, 1, -1, 1, 0, -13] : 6xi8");
}

TEST(bits_follow_the_width) {
    const char *pairs = "[-128, -128, -128, 5, 5] : 5xi8; [1, 8, -1, 0, 7] : 5xi8";
    CHECK_OP("shift_left", "", pairs, "[0, 0, 0, 5, -128] : 5xi8");
    CHECK_OP("shift_right_logical", "", pairs, "[64, 0, 0, 5, 0] : 5xi8");
    CHECK_OP("shift_right_arithmetic", "", pairs, "[-64, -1, -1, 5, 0] : 5xi8");
    CHECK_OP("shift_right_arithmetic", "", "[128] : 1xui8; [2] : 1xui8", "[224] : 1xui8");
    CHECK_OP("count_leading_zeros", "", "[0, 1, -1] : 3xi4", "[4, 3, 0] : 3xi4");
    CHECK_OP("popcnt", "", "[-1, 5] : 2xi16", "[16, 2] : 2xi16");
    CHECK_OP("add", "", "[true, false] : 2xi1; [true, false] : 2xi1", "[true, false] : 2xi1");
    CHECK_OP("bitcast_convert", "", "[4660] : 1xui16", "[[4, 3, 2, 1]] : 1x4xui4");
    CHECK_OP("bitcast_convert", "", "[0, 0, 128, 63] : 4xui8", "1.0 : f32");
}

TEST(conversions_saturate_and_round_once) {
    CHECK_OP("convert", "", "[" NAN32 ", 3.0e9, -3.0e9, -1.9] : 4xf32", "[0, 2147483647, -2147483648, -1] : 4xi32");
    CHECK_OP("convert", "", "[-1.0, 1.0e30] : 2xf32", "[0, 18446744073709551615] : 2xui64");
    CHECK_OP("convert", "", "[1152921573326323713] : 1xi64", "[0x5D800001] : 1xf32");
    CHECK_OP("convert", "", "[-1, 300] : 2xi32", "[255, 44] : 2xui8");
    CHECK_OP("reduce_precision", "{exponent_bits = 5 : i32, mantissa_bits = 0 : i32}",
             "[" NAN32 ", 1.0e-8, 7.0e4, 1.5, 3.0, 6.0] : 6xf32", "[" INF32 ", 0.0, " INF32 ", 2.0, 2.0, 8.0] : 6xf32");
}

TEST(nan_and_zeros_keep_their_order) {
    const char *pairs = "[5.0, " NAN32 ", -0.0, 0.0] : 4xf32; [" NAN32 ", 5.0, 0.0, -0.0] : 4xf32";
    CHECK_OP("maximum", "", pairs, "[" NAN32 ", " NAN32 ", 0.0, 0.0] : 4xf32");
    CHECK_OP("minimum", "", pairs, "[" NAN32 ", " NAN32 ", -0.0, -0.0] : 4xf32");
    CHECK_OP("compare", "{comparison_direction = #stablehlo<comparison_direction LT>}", pairs, "false : 4xi1");
    CHECK_OP("compare",
             "{comparison_direction = #stablehlo<comparison_direction LT>, compare_type = #stablehlo<comparison_type "
             "TOTALORDER>}",
             pairs, "[true, false, true, false] : 4xi1");
    CHECK_OP("reduce", "(" COMBINER("maximum", "f32") ") {dimensions = array<i64: 0>}",
             "[" NAN32 ", 1.0, 3.0, 2.0] : 4xf32; 0.0 : f32", NAN32 " : f32");
}

TEST(infinity_to_a_negative_power_is_zero) {
    CHECK_OP("power", "", "[0xFF800000, " INF32 "] : 2xf32; [0xDF000000, 0xDF000000] : 2xf32", "[0.0, 0.0] : 2xf32");
}

TEST(functions_keep_their_digits) {
    CHECK_OP("exponential", "", "[1.0, 89.0] : 2xf32", "[2.71828175, " INF32 "] : 2xf32");
    CHECK_OP("log", "", "1.0e-38 : f32", "-87.49823 : f32");
    CHECK_OP("log_plus_one", "", "-0.5 : f64", "-0.6931471805599453 : f64");
    CHECK_OP("log_plus_one", "", "(1.0e-30, 2.0e-30) : complex<f64>", "(1.0e-30, 2.0e-30) : complex<f64>");
    CHECK_OP("exponential_minus_one", "", "(1.0e-30, 2.0e-30) : complex<f64>", "(1.0e-30, 2.0e-30) : complex<f64>");
    CHECK_OP("sqrt", "", "(-4.0, -0.0) : complex<f32>", "(0.0, -2.0) : complex<f32>");
    CHECK_OP(
        "power", "",
        "[(0.0, 0.0), (0.0, 0.0), (0.0, 2.0)] : 3xcomplex<f32>; [(0.0, 0.0), (2.0, 0.0), (2.0, 0.0)] : 3xcomplex<f32>",
        "[(1.0, 0.0), (0.0, 0.0), (-4.0, 0.0)] : 3xcomplex<f32>");
}

TEST(sums_round_once) {
    CHECK_OP("reduce", "(" COMBINER("add", "f32") ") {dimensions = array<i64: 0>}", "0.1 : 1000000xf32; 0.0 : f32",
             "100000.0 : f32");
    CHECK_OP("reduce", "(" COMBINER("add", "i32") ") {dimensions = array<i64: 1>}",
             "[[100, 100], [1, 2]] : 2x2xi8; 1 : i8", "[201, 4] : 2xi32");
    CHECK_OP("dot_general",
             "{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [0], rhs_contracting_dimensions = "
             "[1]>}",
             "[256.0, 1.0, 1.0] : 3xbf16; [[1.0, 1.0, 1.0], [0.0, 2.0, 3.0]] : 2x3xbf16", "[258.0, 5.0] : 2xbf16");
}

TEST(indices_clamp_or_drop) {
    CHECK_OP("dynamic_slice", "{slice_sizes = array<i64: 2>}", "[1, 2, 3, 4] : 4xi32; 18446744073709551615 : ui64",
             "[3, 4] : 2xi32");
    CHECK_OP("dynamic_update_slice", "", "[1, 2, 3] : 3xi32; [8, 9] : 2xi32; -5 : i8", "[8, 9, 3] : 3xi32");
    CHECK_OP("gather",
             "{dimension_numbers = #stablehlo.gather<offset_dims = [1], start_index_map = [0], index_vector_dim = 1>, "
             "slice_sizes = array<i64: 2>}",
             "[1, 2, 3, 4] : 4xi32; [-1, 1, 3] : 3xi64", "[[1, 2], [2, 3], [3, 4]] : 3x2xi32");
    CHECK_OP("scatter",
             "(" COMBINER("add", "i32") ") {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], "
                                        "scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}",
             "0 : 4xi32; [-1, 0, 1, 3] : 4xi32; [[1, 2], [3, 4], [5, 6], [7, 8]] : 4x2xi32", "[3, 9, 6, 0] : 4xi32");
    CHECK_OP("pad",
             "{edge_padding_low = array<i64: -1>, edge_padding_high = array<i64: 2>, interior_padding = array<i64: 1>}",
             "[1, 2, 3] : 3xi32; 9 : i32", "[9, 2, 9, 3, 9, 9] : 6xi32");
}

TEST(windows_slide) {
    CHECK_OP("reduce_window",
             "(" COMBINER("add", "i32") ") {window_dimensions = array<i64: 2>, padding = dense<[[1, 0]]> : "
                                        "tensor<1x2xi64>}",
             "[1, 2, 3] : 3xi32; 10 : i32", "[21, 13, 15] : 3xi32");
    CHECK_OP("select_and_scatter",
             "(" COMPARATOR("GE", "i32") ", " COMBINER("add", "i32") ") {window_dimensions = array<i64: 2>, padding = "
                                                                     "dense<[[2, 0]]> : tensor<1x2xi64>}",
             "[-1, 5, 5] : 3xi32; [1, 2, 4, 8] : 4xi32; 0 : i32", "[2, 12, 0] : 3xi32");
    CHECK_OP("convolution",
             "{dimension_numbers = #stablehlo.conv<[b, f, 0]x[o, i, 0]->[b, f, 0]>, lhs_dilation = array<i64: 2>, "
             "window_reversal = array<i1: true>, feature_group_count = 2 : i64, batch_group_count = 1 : i64}",
             "[[[1, 2], [3, 4]]] : 1x2x2xi32; [[[1, 10]], [[2, 20]]] : 2x1x2xi32", "[[[10, 2], [60, 8]]] : 1x2x2xi32");
}

TEST(sorts_are_stable) {
    CHECK_OP("sort", "(" COMPARATOR("LT", "f32") ") {dimension = 0 : i64}", "[[1.0], [0.0], [-0.0], [0.0]] : 4x1xf32",
             "[[0.0], [-0.0], [0.0], [1.0]] : 4x1xf32");
    CHECK_OP("chlo.top_k", "{k = 3 : i64}", "[2.0, " NAN32 ", -1.0, 2.0] : 4xf32",
             "[" NAN32 ", 2.0, 2.0] : 3xf32; [1, 0, 3] : 3xi32");
}

TEST(linear_algebra) {
    const char *spectrum = "[(10.0, 0.0), (-2.0, 2.0), (-2.0, 0.0)] : 3xcomplex<f32>";
    const char *signal = "[1.0, 2.0, 3.0, 4.0] : 4xf32";
    CHECK_OP("fft", "{fft_type = #stablehlo<fft_type RFFT>, fft_length = array<i64: 4>}", signal, spectrum);
    CHECK_OP("fft", "{fft_type = #stablehlo<fft_type IRFFT>, fft_length = array<i64: 4>}", spectrum, signal);
    CHECK_OP("cholesky", "{lower = true}", "[[[4.0, 99.0], [2.0, 10.0]], [[1.0, 2.0], [2.0, 1.0]]] : 2x2x2xf32",
             "[[[2.0, 0.0], [1.0, 3.0]], [[" NAN32 ", 0.0], [" NAN32 ", " NAN32 "]]] : 2x2x2xf32");
    CHECK_OP("cholesky", "{lower = false}", "[[(4.0, 0.0), (0.0, 2.0)], [(9.0, 9.0), (10.0, 0.0)]] : 2x2xcomplex<f32>",
             "[[(2.0, 0.0), (0.0, 1.0)], [(0.0, 0.0), (3.0, 0.0)]] : 2x2xcomplex<f32>");
    CHECK_OP(
        "triangular_solve",
        "{left_side = false, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose NO_TRANSPOSE>}",
        "[[2.0, 99.0], [1.0, 4.0]] : 2x2xf32; [[4.0, 8.0]] : 1x2xf32", "[[1.0, 2.0]] : 1x2xf32");
}

TEST(random_bits_are_those_of_xla) {
    const char *threefry = "{rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>}";
    const char *philox = "{rng_algorithm = #stablehlo<rng_algorithm DEFAULT>}";
    const char *state = "[0x123456789abcdef, 0xfffffffffffffffe] : 2xui64";
    CHECK_OP("rng_bit_generator", threefry, state,
             "[0x123456789abcdef, 7] : 2xui64; [[0x5b, 0xb4, 0x94, 0xdc, 0x89], [0x07, 0x13, 0xf1, 0xe4, 0xd8], [0xbd, "
             "0x18, 0x9e, 0x41, 0x32]] : 3x5xui8");
    CHECK_OP("rng_bit_generator", threefry, state,
             "[0x123456789abcdef, 1] : 2xui64; [0xe19a60b4b0f4215b, 0xacf8c4dc0b3d7494, 0x6b35c4f4aaa4d889] : 3xui64");
    CHECK_OP("rng_bit_generator", philox, state,
             "[0x123456789abcdef, 0] : 2xui64; [0xa485194, 0x41c5f806, 0xd6822fee, 0x3885a3d4, 0x41eb59f3] : 5xui32");
    CHECK_OP("rng_bit_generator", philox, state,
             "[0x123456789abcdef, 0] : 2xui64; [0x41c5f8060a485194, 0x3885a3d4d6822fee, 0x307385e041eb59f3] : 3xui64");
}

typedef struct counting_allocator {
    frit_allocator base;
    int live, peak;
} counting_allocator;

static void *allocate_counted(frit_allocator *self, size_t bytes) {
    counting_allocator *counter = (counting_allocator *)self;
    counter->peak = (int)frit_max(counter->peak, ++counter->live);
    return malloc(bytes);
}

static void release_counted(frit_allocator *self, void *memory) {
    ((counting_allocator *)self)->live -= memory != NULL;
    free(memory);
}

/* Runs a loop that swaps two carries and reduces, and returns the most allocations that were live at once. */
static int peak_of_loop(frit_arena *arena, int32_t trips) {
    static const char text[] =
        "func.func @main(%n: tensor<i32>) -> tensor<i32> {"
        "  %zero = stablehlo.constant dense<0> : tensor<i32>"
        "  %r:3 = stablehlo.while(%i = %n, %x = %zero, %y = %n) : tensor<i32>, tensor<i32>, tensor<i32> cond {"
        "    %more = stablehlo.compare GT, %i, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>"
        "    stablehlo.return %more : tensor<i1>"
        "  } do {"
        "    %step = stablehlo.constant dense<[2, -3]> : tensor<2xi32>"
        "    %next = stablehlo.reduce(%step init: %i) applies stablehlo.add across dimensions = [0]"
        "        : (tensor<2xi32>, tensor<i32>) -> tensor<i32>"
        "    stablehlo.return %next, %y, %x : tensor<i32>, tensor<i32>, tensor<i32>"
        "  }"
        "  return %r#1 : tensor<i32>"
        "}";
    const frit_function *function = frit_import(arena, frit_str_of(text), frit_str_of("loop.mlir")).main;
    counting_allocator *counter = FRIT_NEW(arena, counting_allocator);
    counter->base = (frit_allocator){allocate_counted, release_counted, true};
    frit_arena *counted = frit_arena_child(arena);
    counted->heap = &counter->base;
    const void *result;
    frit_evaluate(counted, function, (const void *[]){&trips}, &result);
    CHECK_EQ(*(const int32_t *)result, trips % 2 ? trips : 0);
    return counter->peak;
}

TEST(a_loop_runs_in_constant_memory) {
    CHECK_EQ(peak_of_loop(arena, 1001), peak_of_loop(arena, 2));
}
