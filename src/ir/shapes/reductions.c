/* Shape rules of the reductions, and of the regions that combine or compare scalars. */
#include "ir/shapes/rules.h"

static bool is_promotable(frit_dtype from, frit_dtype to) {
    unsigned family = frit_dtype_is(from, FRIT_KIND_INTEGER) ? FRIT_KIND_INTEGER : frit_dtypes[from].kind;
    return frit_dtype_is(to, family) && frit_dtypes[from].bits <= frit_dtypes[to].bits;
}

static void expect_signature(const frit_node *node, const frit_function *region, int parameters, int results) {
    EXPECT(region->parameter_count == parameters && region->result_count == results,
           "expected a region with %d parameters and %d results, but got one with %d and %d", parameters, results,
           region->parameter_count, region->result_count);
}

/* Returns the type that the region combines operand `index` in. */
static frit_dtype combined_dtype(frit_arena *arena, const frit_node *node, const frit_function *region, int index) {
    frit_dtype from = frit_operand_type(node, index).dtype;
    frit_type scalar = {.dtype = region->results[index]->type.dtype};
    EXPECT(is_promotable(from, scalar.dtype),
           "expected the region to work in %s or a wider type of its kind, but got %s", frit_dtypes[from].name,
           frit_dtypes[scalar.dtype].name);
    frit_expect_type(arena, node, "the region's result", region->results[index]->type, scalar);
    for (int i = index; i < region->parameter_count; i += region->result_count)
        frit_expect_type(arena, node, "the region's parameter", region->nodes[i]->type, scalar);
    return scalar.dtype;
}

static void expect_arrays_of_one_shape(frit_arena *arena, const frit_node *node, int count) {
    for (int i = 1; i < count; i++) {
        frit_type input = frit_operand_type(node, i);
        frit_expect_kind(arena, node, "every input", input, FRIT_KIND_ARRAY);
        frit_expect_shape(arena, node, "every input", input.shape, frit_operand_type(node, 0).shape);
    }
}

void frit_infer_combined(frit_arena *arena, frit_node *node, const frit_function *region, int count, frit_ints shape) {
    expect_arrays_of_one_shape(arena, node, count);
    expect_signature(node, region, 2 * count, count);
    frit_type *results = frit_new_results(arena, node, count);
    for (int i = 0; i < count; i++)
        results[i] = frit_new_type(arena, node, combined_dtype(arena, node, region, i), shape);
}

void frit_expect_comparator(frit_arena *arena, const frit_node *node, const frit_function *region, int count) {
    expect_arrays_of_one_shape(arena, node, count);
    expect_signature(node, region, 2 * count, 1);
    for (int i = 0; i < 2 * count; i++)
        frit_expect_type(arena, node, "the comparator's parameter", region->nodes[i]->type,
                         (frit_type){.dtype = frit_operand_type(node, i / 2).dtype});
    frit_expect_type(arena, node, "the comparator's result", region->results[0]->type, (frit_type){.dtype = FRIT_BOOL});
}

static void expect_init(frit_arena *arena, const frit_node *node, int init, int input) {
    frit_expect_type(arena, node, "the initial value", frit_operand_type(node, init),
                     (frit_type){.dtype = frit_operand_type(node, input).dtype});
}

/* Returns how many inputs there are. */
static int expect_inputs_and_inits(frit_arena *arena, const frit_node *node) {
    int count = node->operand_count / 2;
    EXPECT(count && node->operand_count % 2 == 0, "expected inputs and as many initial values, but got %d operands",
           node->operand_count);
    for (int i = 0; i < count; i++)
        expect_init(arena, node, count + i, i);
    return count;
}

void frit_shape_reduce(frit_arena *arena, frit_node *node) {
    int count = expect_inputs_and_inits(arena, node);
    frit_ints input = frit_operand_type(node, 0).shape, dimensions = node->attrs.axes->dimensions;
    uint64_t reduced = frit_expect_dimensions(arena, node, "dimensions", dimensions, input.count, 0);
    frit_dims shape = {0};
    for (int d = 0; d < input.count; d++)
        if (!(reduced >> d & 1))
            frit_dims_push(&shape, input.at[d]);
    frit_infer_combined(arena, node, node->regions[0], count, FRIT_VIEW(shape));
}

void frit_shape_scan(frit_arena *arena, frit_node *node) {
    const frit_function *region = node->regions[0];
    node->type = frit_operand_type(node, 0);
    expect_init(arena, node, 1, 0);
    frit_expect_dimensions(arena, node, "dimension", FRIT_INTS(node->attrs.scan->dimension), node->type.shape.count, 0);
    EXPECT(frit_monoid_of(region) != FRIT_OP_COUNT, "expected a region that is one associative op on its parameters");
    frit_expect_type(arena, node, "the region's result", region->results[0]->type, frit_operand_type(node, 1));
}

static frit_dims count_windows(frit_arena *arena, const frit_node *node) {
    const frit_window_attrs *window = node->attrs.window;
    frit_dims shape = frit_dims_of(frit_operand_type(node, 0).shape);
    frit_expect_list(arena, node, "window_dimensions", window->window_dimensions, shape.count, 1);
    frit_expect_list(arena, node, "window_strides", window->window_strides, shape.count, 1);
    frit_expect_list(arena, node, "base_dilations", window->base_dilations, shape.count, 1);
    frit_expect_list(arena, node, "window_dilations", window->window_dilations, shape.count, 1);
    frit_expect_list(arena, node, "padding", window->padding, 2 * shape.count, -FRIT_MAX_ELEMENTS);
    for (int64_t d = 0; d < shape.count; d++) {
        int64_t padded = window->padding.at[2 * d] + window->padding.at[2 * d + 1] +
                         frit_dilated_size(node, shape.at[d], window->base_dilations.at[d]);
        shape.at[d] = frit_window_count(node, padded, window->window_dimensions.at[d], window->window_dilations.at[d],
                                        window->window_strides.at[d]);
    }
    EXPECT(!frit_type_fault((frit_type){.shape = window->window_dimensions}),
           "a window of %s has more than 2^48 elements", INTS_NAME(window->window_dimensions));
    return shape;
}

void frit_shape_reduce_window(frit_arena *arena, frit_node *node) {
    int count = expect_inputs_and_inits(arena, node);
    frit_dims shape = count_windows(arena, node);
    frit_infer_combined(arena, node, node->regions[0], count, FRIT_VIEW(shape));
}

void frit_shape_select_scatter(frit_arena *arena, frit_node *node) {
    const frit_window_attrs *window = node->attrs.window;
    frit_type operand = frit_operand_type(node, 0);
    frit_dims windows = count_windows(arena, node);
    EXPECT(frit_ints_all(window->base_dilations, 1) && frit_ints_all(window->window_dilations, 1),
           "expected no dilation, but got %s and %s", INTS_NAME(window->base_dilations),
           INTS_NAME(window->window_dilations));
    frit_expect_type(arena, node, "the source", frit_operand_type(node, 1),
                     (frit_type){operand.dtype, FRIT_VIEW(windows)});
    expect_init(arena, node, 2, 0);
    frit_expect_comparator(arena, node, node->regions[0], 1);
    expect_signature(node, node->regions[1], 2, 1);
    node->type = (frit_type){combined_dtype(arena, node, node->regions[1], 0), operand.shape};
}
