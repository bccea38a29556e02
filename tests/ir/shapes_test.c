/* What the shape rules refuse, and how they say so. The random programs cover what they accept. */
#include "ir/compose.h"
#include "ir/one_op.h"
#include "support/test.h"

typedef struct attempt {
    frit_arena *arena;
    one_op op;
} attempt;

static void import_attempt(void *context) {
    import_one_op(((attempt *)context)->arena, ((attempt *)context)->op);
}

#define CHECK_REFUSED(words, ...) CHECK_ERROR(frit_catch(import_attempt, &(attempt){arena, {__VA_ARGS__}}), words)
#define HUGE "9223372036854775807"

TEST(elementwise_operands_must_agree) {
    CHECK_REFUSED("one_op.mlir:2:", "add", "", "2xf32; 3xf32", "2xf32");
    CHECK_REFUSED("stablehlo.add: expected every operand to be tensor<2xf32>, but got tensor<2xi32>", "add", "",
                  "2xf32; 2xi32", "2xf32");
    CHECK_REFUSED("of a float or complex type, but got tensor<i32>", "sqrt", "", "i32", "i32");
    CHECK_REFUSED("parts of f32 or f64", "complex", "", "f16; f16", "complex<f32>");
    CHECK_REFUSED("a last dimension of 4", "bitcast_convert", "", "3xi8", "i32");
    CHECK_REFUSED("both types or neither to be complex", "bitcast_convert", "", "f64", "complex<f32>");
}

TEST(views_stay_inside_their_operands) {
    CHECK_REFUSED("cannot broadcast [3] to [2, 4]", "broadcast_in_dim", "{broadcast_dimensions = array<i64: 1>}",
                  "3xf32", "2x4xf32");
    CHECK_REFUSED("expected the 6 elements", "reshape", "", "2x3xf32", "7xf32");
    CHECK_REFUSED("already taken", "transpose", "{permutation = array<i64: 0, 0>}", "2x2xf32", "2x2xf32");
    CHECK_REFUSED("an array of rank 1", "reverse", "{dimensions = array<i64: 64>}", "2xf32", "2xf32");
    CHECK_REFUSED("start <= limit <= 4", "slice",
                  "{start_indices = array<i64: 1>, limit_indices = array<i64: 5>, strides = array<i64: 1>}", "4xf32",
                  "4xf32");
    CHECK_REFUSED("an operand to be tensor<1x3xf32>", "concatenate", "{dimension = 0 : i64}", "2x3xf32; 1x4xf32",
                  "3x3xf32");
    CHECK_REFUSED("to fit in [4]", "dynamic_slice", "{slice_sizes = array<i64: 5>}", "4xf32; i32", "5xf32");
    CHECK_REFUSED("expected 2 start indices", "dynamic_update_slice", "", "4x4xf32; 1x1xf32; i32", "4x4xf32");
}

#define PADDING(low, interior)            \
    "{edge_padding_low = array<i64: " low \
    ">, edge_padding_high = array<i64: 0>, interior_padding = array<i64: " interior ">}"

TEST(sizes_cannot_overflow) {
    CHECK_REFUSED("negative size", "pad", PADDING("-5", "0"), "4xf32; f32", "0xf32");
    CHECK_REFUSED("edge_padding_low from", "pad", PADDING(HUGE, "0"), "4xf32; f32", "4xf32");
    CHECK_REFUSED("span more than 2^48", "pad", PADDING("0", "4294967295"), "4294967297xf32; f32", "1xf32");
    CHECK_REFUSED("more than 2^48 elements", "dot_general", "{dot_dimension_numbers = #stablehlo.dot<>}",
                  "4294967296xf32; 4294967296xf32", "0xf32");
}

#define GATHER(numbers, sizes) \
    "{dimension_numbers = #stablehlo.gather<" numbers ">, slice_sizes = array<i64: " sizes ">}"

TEST(indexing_is_consistent) {
    CHECK_REFUSED("expected 2 entries in start_index_map", "gather",
                  GATHER("collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1", "1"),
                  "4xf32; 3x2xi32", "3xf32");
    CHECK_REFUSED("collapsed or batching dimension from 1 to 1", "gather",
                  GATHER("collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1", "0"),
                  "0xf32; 3xi32", "3xf32");
    CHECK_REFUSED("start_indices_batching_dims to have the sizes [4]", "gather",
                  GATHER("operand_batching_dims = [0], start_indices_batching_dims = [0], index_vector_dim = 1", "1"),
                  "4xf32; 5x0xi32", "5xf32");
    CHECK_REFUSED("an update's window to fit in [4]", "scatter",
                  "(" COMBINER("add", "f32") ") {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = "
                                             "[0], scatter_dims_to_operand_dims = [0], index_vector_dim = 0>}",
                  "4xf32; 1xi32; 5xf32", "4xf32");
}

TEST(regions_match_their_operands) {
    CHECK_REFUSED("in f32 or a wider type", "reduce", "(" COMBINER("add", "f16") ") {dimensions = array<i64: 0>}",
                  "4xf32; f32", "f16");
    CHECK_REFUSED("the initial value to be tensor<f32>", "reduce",
                  "(" COMBINER("add", "f32") ") {dimensions = array<i64: 0>}", "4xf32; 1xf32", "f32");
    CHECK_REFUSED("the comparator's result", "sort", "(" COMBINER("add", "f32") ") {dimension = 0 : i64}", "4xf32",
                  "4xf32");
    CHECK_REFUSED("window_dimensions from 1", "reduce_window",
                  "(" COMBINER("add", "f32") ") {window_dimensions = array<i64: 0>}", "4xf32; f32", "4xf32");
    CHECK_REFUSED("the condition to be tensor<i1>", "while", "(" COMBINER("add", "f32") ", " COMBINER("add", "f32") ")",
                  "f32; f32", "f32; f32");
}

TEST(library_ops_check_their_sizes) {
    CHECK_REFUSED("rhs_contracting_dimensions to have the sizes [3], but got [4]", "dot_general",
                  "{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [0], "
                  "rhs_contracting_dimensions = [0]>}",
                  "3xf32; 4xf32", "f32");
    CHECK_REFUSED("a kernel with 2 input features", "convolution",
                  "{dimension_numbers = #stablehlo.conv<[b, f]x[o, i]->[b, f]>, feature_group_count = 2 : i64, "
                  "batch_group_count = 1 : i64}",
                  "1x4xf32; 2x4xf32", "1x2xf32");
    CHECK_REFUSED("the operand to have the sizes [5]", "fft",
                  "{fft_type = #stablehlo<fft_type IRFFT>, fft_length = array<i64: 8>}", "4xcomplex<f32>", "8xf32");
    CHECK_REFUSED("square matrices", "cholesky", "{lower = true}", "2x3xf32", "2x3xf32");
    CHECK_REFUSED("k from 0 to 4", "chlo.top_k", "{k = 5 : i64}", "4xf32", "5xf32; 5xi32");
}

TEST(declared_shapes_are_copied) {
    frit_builder b = frit_builder_begin(arena);
    int64_t sizes[] = {2, 3};
    const frit_node *x = frit_build_parameter(&b, (frit_type){FRIT_F32, {sizes, 2}});
    frit_node sketch = {.op = FRIT_OP_CUSTOM_CALL, .attrs.custom_call = &(frit_custom_call_attrs){.api_version = 4}};
    sketch.result_types = &(frit_type){FRIT_F32, {sizes, 2}};
    sketch.result_count = 1;
    const frit_node *call = frit_build(&b, sketch);
    sizes[0] = 0;
    CHECK_EQ(frit_type_elements(x->type), 6);
    CHECK_EQ(frit_type_elements(call->result_types[0]), 6);
}
