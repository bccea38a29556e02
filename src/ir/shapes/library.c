/* Shape rules of products, sorts, transforms, linear algebra and random bits. */
#include "ir/precision.h"
#include "ir/shapes/rules.h"

/* The specification's limit on the dimensions of one transform. */
enum { MAX_FFT_RANK = 3 };

static void set_product_type(frit_arena *arena, frit_node *node, frit_ints shape) {
    frit_expect_kind(arena, node, "the second operand", frit_operand_type(node, 1), FRIT_KIND_ARRAY);
    frit_expect_kind(arena, node, "the result", (frit_type){.dtype = node->type.dtype}, FRIT_KIND_ARRAY);
    node->type = frit_new_type(arena, node, node->type.dtype, shape);
}

static void expect_paired(frit_arena *arena, const frit_node *node, const char *what, frit_ints of_lhs,
                          frit_ints of_rhs) {
    frit_dims lhs = frit_dims_pick(frit_operand_type(node, 0).shape, of_lhs);
    frit_dims rhs = frit_dims_pick(frit_operand_type(node, 1).shape, of_rhs);
    frit_expect_shape(arena, node, what, FRIT_VIEW(rhs), FRIT_VIEW(lhs));
}

static void append_free_sizes(frit_dims *shape, frit_ints operand, uint64_t taken) {
    for (int d = 0; d < operand.count; d++)
        if (!(taken >> d & 1))
            frit_dims_push(shape, operand.at[d]);
}

static void expect_precisions(const frit_node *node, frit_ints precisions) {
    EXPECT(precisions.count == 0 || precisions.count == 2,
           "expected a precision for each of the 2 operands, but got %d", precisions.count);
    for (int i = 0; i < precisions.count; i++)
        frit_expect_range(node, "a precision", precisions.at[i], FRIT_PRECISION_DEFAULT, FRIT_PRECISION_HIGHEST);
}

static void expect_real_for_algorithm(frit_arena *arena, const frit_node *node) {
    for (int side = 0; side < 2; side++)
        frit_expect_kind(arena, node, "an operand of a dot with an algorithm", frit_operand_type(node, side),
                         FRIT_KIND_BITS | FRIT_KIND_FLOAT);
}

void frit_shape_dot(frit_arena *arena, frit_node *node) {
    const frit_dot_attrs *dot = node->attrs.dot;
    expect_precisions(node, dot->precision_config);
    if (frit_has_algorithm(dot))
        expect_real_for_algorithm(arena, node);
    frit_ints lhs = frit_operand_type(node, 0).shape, rhs = frit_operand_type(node, 1).shape;
    uint64_t left =
        frit_expect_dimensions(arena, node, "lhs_batching_dimensions", dot->lhs_batching_dimensions, lhs.count, 0);
    uint64_t right =
        frit_expect_dimensions(arena, node, "rhs_batching_dimensions", dot->rhs_batching_dimensions, rhs.count, 0);
    left = frit_expect_dimensions(arena, node, "lhs_contracting_dimensions", dot->lhs_contracting_dimensions, lhs.count,
                                  left);
    right = frit_expect_dimensions(arena, node, "rhs_contracting_dimensions", dot->rhs_contracting_dimensions,
                                   rhs.count, right);
    expect_paired(arena, node, "rhs_batching_dimensions", dot->lhs_batching_dimensions, dot->rhs_batching_dimensions);
    expect_paired(arena, node, "rhs_contracting_dimensions", dot->lhs_contracting_dimensions,
                  dot->rhs_contracting_dimensions);
    frit_dims shape = frit_dims_pick(lhs, dot->lhs_batching_dimensions);
    append_free_sizes(&shape, lhs, left);
    append_free_sizes(&shape, rhs, right);
    set_product_type(arena, node, FRIT_VIEW(shape));
}

static void expect_layout(frit_arena *arena, const frit_node *node, const char *what, frit_ints others,
                          frit_ints spatial) {
    int rank = frit_operand_type(node, 0).shape.count;
    frit_expect_list(arena, node, "each list of spatial dimensions", spatial, rank - 2, 0);
    uint64_t taken = frit_expect_dimensions(arena, node, what, others, rank, 0);
    frit_expect_dimensions(arena, node, what, spatial, rank, taken);
}

static void expect_convolution_lists(frit_arena *arena, const frit_node *node) {
    const frit_convolution_attrs *conv = node->attrs.convolution;
    frit_type lhs = frit_operand_type(node, 0), rhs = frit_operand_type(node, 1);
    EXPECT(lhs.shape.count >= 2 && lhs.shape.count == rhs.shape.count,
           "expected an input and a kernel of the same rank, at least 2, but got %s and %s", TYPE_NAME(lhs),
           TYPE_NAME(rhs));
    expect_layout(arena, node, "the input's layout",
                  FRIT_INTS(conv->input_batch_dimension, conv->input_feature_dimension),
                  conv->input_spatial_dimensions);
    expect_layout(arena, node, "the kernel's layout",
                  FRIT_INTS(conv->kernel_input_feature_dimension, conv->kernel_output_feature_dimension),
                  conv->kernel_spatial_dimensions);
    expect_layout(arena, node, "the output's layout",
                  FRIT_INTS(conv->output_batch_dimension, conv->output_feature_dimension),
                  conv->output_spatial_dimensions);
    int spatial = lhs.shape.count - 2;
    frit_expect_list(arena, node, "window_strides", conv->window_strides, spatial, 1);
    frit_expect_list(arena, node, "padding", conv->padding, 2 * spatial, -FRIT_MAX_ELEMENTS);
    frit_expect_list(arena, node, "lhs_dilation", conv->lhs_dilation, spatial, 1);
    frit_expect_list(arena, node, "rhs_dilation", conv->rhs_dilation, spatial, 1);
    frit_expect_list(arena, node, "window_reversal", conv->window_reversal, spatial, 0);
}

static void expect_groups(const frit_node *node, const char *what, int64_t size, int64_t groups) {
    EXPECT(size % groups == 0, "cannot divide %s, of size %" PRId64 ", into %" PRId64 " groups", what, size, groups);
}

void frit_shape_convolution(frit_arena *arena, frit_node *node) {
    const frit_convolution_attrs *conv = node->attrs.convolution;
    expect_convolution_lists(arena, node);
    expect_precisions(node, conv->precision_config);
    frit_ints lhs = frit_operand_type(node, 0).shape, rhs = frit_operand_type(node, 1).shape;
    int64_t feature_groups = conv->feature_group_count, batch_groups = conv->batch_group_count;
    int64_t batch = lhs.at[conv->input_batch_dimension], features = lhs.at[conv->input_feature_dimension];
    int64_t outputs = rhs.at[conv->kernel_output_feature_dimension];
    frit_expect_range(node, "feature_group_count", feature_groups, 1, FRIT_MAX_ELEMENTS);
    frit_expect_range(node, "batch_group_count", batch_groups, 1, FRIT_MAX_ELEMENTS);
    EXPECT(feature_groups == 1 || batch_groups == 1, "expected groups of features or of the batch, but got both");
    expect_groups(node, "the input's batch", batch, batch_groups);
    expect_groups(node, "the input's features", features, feature_groups);
    expect_groups(node, "the kernel's output features", outputs, feature_groups * batch_groups);
    EXPECT(rhs.at[conv->kernel_input_feature_dimension] == features / feature_groups,
           "expected a kernel with %" PRId64 " input features, but got %" PRId64, features / feature_groups,
           rhs.at[conv->kernel_input_feature_dimension]);

    frit_dims shape = {.count = lhs.count};
    shape.at[conv->output_batch_dimension] = batch / batch_groups;
    shape.at[conv->output_feature_dimension] = outputs;
    for (int64_t s = 0; s < lhs.count - 2; s++) {
        int64_t size = lhs.at[conv->input_spatial_dimensions.at[s]];
        int64_t padded = conv->padding.at[2 * s] + conv->padding.at[2 * s + 1] +
                         frit_dilated_size(node, size, conv->lhs_dilation.at[s]);
        shape.at[conv->output_spatial_dimensions.at[s]] =
            frit_window_count(node, padded, rhs.at[conv->kernel_spatial_dimensions.at[s]], conv->rhs_dilation.at[s],
                              conv->window_strides.at[s]);
    }
    set_product_type(arena, node, FRIT_VIEW(shape));
}

void frit_shape_sort(frit_arena *arena, frit_node *node) {
    frit_expect_operands(node, 1);
    frit_expect_dimensions(arena, node, "dimension", FRIT_INTS(node->attrs.sort->dimension),
                           frit_operand_type(node, 0).shape.count, 0);
    frit_expect_comparator(arena, node, node->regions[0], node->operand_count);
    frit_shape_barrier(arena, node);
}

void frit_shape_top_k(frit_arena *arena, frit_node *node) {
    frit_type operand = frit_operand_type(node, 0);
    frit_dims shape = frit_dims_of(operand.shape);
    frit_expect_kind(arena, node, "the operand", operand, FRIT_KIND_BITS | FRIT_KIND_FLOAT);
    frit_expect_range(node, "a rank", shape.count, 1, FRIT_MAX_RANK);
    int64_t *last = &shape.at[shape.count - 1];
    frit_expect_range(node, "a last dimension", *last, 0, (int64_t)INT32_MAX + 1);
    frit_expect_range(node, "k", node->attrs.top_k->k, 0, *last);
    *last = node->attrs.top_k->k;
    frit_type *results = frit_new_results(arena, node, 2);
    results[0] = frit_new_type(arena, node, operand.dtype, FRIT_VIEW(shape));
    results[1] = (frit_type){FRIT_I32, results[0].shape};
}

void frit_shape_search(frit_arena *arena, frit_node *node) {
    frit_search_attrs how = *node->attrs.search;
    frit_expect_range(node, "a count of operands", node->operand_count, how.subtracts ? 3 : 2, 3);
    frit_type queries = frit_operand_type(node, 0), table = frit_operand_type(node, 1);
    EXPECT(queries.shape.count == 2 && table.shape.count == 2 && queries.dtype == table.dtype &&
               queries.shape.at[1] == table.shape.at[1],
           "expected two matrices with rows of one type, but got %s and %s", TYPE_NAME(queries), TYPE_NAME(table));
    int64_t items = table.shape.at[0];
    frit_expect_range(node, "a count of items", items, 1, (int64_t)INT32_MAX + 1);
    frit_expect_range(node, "k", how.k, 1, items);
    if (node->operand_count == 3)
        frit_expect_type(arena, node, "the offsets", frit_operand_type(node, 2),
                         (frit_type){FRIT_F32, FRIT_INTS(items)});
    frit_type *results = frit_new_results(arena, node, 2);
    results[0] = frit_new_type(arena, node, FRIT_F32, FRIT_INTS(queries.shape.at[0], how.k));
    results[1] = (frit_type){FRIT_I32, results[0].shape};
}

void frit_shape_fft(frit_arena *arena, frit_node *node) {
    frit_type operand = frit_operand_type(node, 0);
    frit_ints lengths = node->attrs.fft->fft_length;
    int64_t kind = node->attrs.fft->fft_type;
    frit_expect_range(node, "fft_type", kind, FRIT_FFT, FRIT_IRFFT);
    frit_expect_range(node, "a count of lengths", lengths.count, 1, frit_min(MAX_FFT_RANK, operand.shape.count));
    frit_expect_list(arena, node, "fft_length", lengths, lengths.count, 0);
    EXPECT(kind != FRIT_RFFT || operand.dtype == FRIT_F32 || operand.dtype == FRIT_F64,
           "expected f32 or f64 for a real transform, but got %s", TYPE_NAME(operand));
    if (kind != FRIT_RFFT)
        frit_expect_kind(arena, node, "the operand", operand, FRIT_KIND_COMPLEX);

    frit_dims whole = frit_dims_of((frit_ints){operand.shape.at, operand.shape.count - lengths.count});
    frit_dims_append(&whole, lengths);
    frit_dims half = whole;
    int last = whole.count - 1;
    /* An empty spectrum stands for an empty signal, and so does its one constant term. */
    half.at[last] = whole.at[last] || operand.shape.at[last] ? whole.at[last] / 2 + 1 : 0;
    frit_expect_shape(arena, node, "the operand", operand.shape,
                      kind == FRIT_IRFFT ? FRIT_VIEW(half) : FRIT_VIEW(whole));
    if (kind == FRIT_RFFT)
        node->type = frit_new_type(arena, node, operand.dtype == FRIT_F32 ? FRIT_C64 : FRIT_C128, FRIT_VIEW(half));
    else if (kind == FRIT_IRFFT)
        node->type = frit_new_type(arena, node, frit_real_dtype(operand.dtype), FRIT_VIEW(whole));
    else
        node->type = operand;
}

void frit_shape_cholesky(frit_arena *arena, frit_node *node) {
    node->type = frit_operand_type(node, 0);
    frit_ints shape = node->type.shape;
    EXPECT(shape.count >= 2 && shape.at[shape.count - 2] == shape.at[shape.count - 1],
           "expected square matrices, but got %s", TYPE_NAME(node->type));
}

void frit_shape_solve(frit_arena *arena, frit_node *node) {
    frit_shape_cholesky(arena, node);
    frit_expect_range(node, "transpose_a", node->attrs.solve->transpose_a, FRIT_NO_TRANSPOSE, FRIT_ADJOINT);
    frit_type b = frit_operand_type(node, 1);
    frit_dims shape = frit_dims_of(node->type.shape);
    int free_dimension = shape.count - (node->attrs.solve->left_side ? 1 : 2);
    if (b.shape.count == shape.count)
        shape.at[free_dimension] = b.shape.at[free_dimension];
    frit_expect_type(arena, node, "the right-hand sides", b, (frit_type){node->type.dtype, FRIT_VIEW(shape)});
    node->type = b;
}

void frit_shape_rng_bits(frit_arena *arena, frit_node *node) {
    frit_type state = frit_operand_type(node, 0);
    int64_t algorithm = node->attrs.rng->rng_algorithm;
    frit_expect_range(node, "rng_algorithm", algorithm, FRIT_RNG_DEFAULT, FRIT_RNG_PHILOX);
    int64_t words = algorithm != FRIT_RNG_THREE_FRY && frit_type_elements(state) == 3 ? 3 : 2;
    frit_expect_type(arena, node, "the state", state, (frit_type){FRIT_U64, FRIT_INTS(words)});
    EXPECT(node->result_count == 2, "expected 2 results, a state and the bits, but got %d", node->result_count);
    frit_type bits = frit_new_type(arena, node, node->result_types[1].dtype, node->result_types[1].shape);
    frit_expect_kind(arena, node, "the bits", bits, FRIT_KIND_INTEGER | FRIT_KIND_FLOAT);
    EXPECT(frit_dtypes[bits.dtype].bits >= 8, "expected elements of at least 8 bits, but got %s", TYPE_NAME(bits));
    frit_type *results = frit_new_results(arena, node, 2);
    results[0] = state;
    results[1] = bits;
}

void frit_shape_ragged_dot(frit_arena *arena, frit_node *node) {
    frit_ragged_dot_attrs how = *node->attrs.ragged_dot;
    frit_type lhs = frit_operand_type(node, 0), rhs = frit_operand_type(node, 1), bounds = frit_operand_type(node, 2);
    EXPECT(lhs.shape.count == 4 && rhs.shape.count == 4 && bounds.shape.count == 3,
           "expected operands of rank 4 and bounds of rank 3, but got %s, %s and %s", TYPE_NAME(lhs), TYPE_NAME(rhs),
           TYPE_NAME(bounds));
    EXPECT(!how.contracts_rows || !how.transposes_rhs, "expected no transposed rhs where the rows are contracted");
    int64_t b = lhs.shape.at[0], p = lhs.shape.at[1], r = lhs.shape.at[2], i = lhs.shape.at[3];
    int64_t g = bounds.shape.at[2], j = rhs.shape.at[how.transposes_rhs ? 2 : 3];
    frit_ints rows = FRIT_INTS(b, p, r, j),
              weights = how.transposes_rhs ? FRIT_INTS(b, g, j, i) : FRIT_INTS(b, g, i, j);
    frit_expect_type(arena, node, "the rhs", rhs, (frit_type){lhs.dtype, how.contracts_rows ? rows : weights});
    frit_expect_type(arena, node, "the starts", bounds, (frit_type){FRIT_I64, FRIT_INTS(b, p, g)});
    frit_expect_type(arena, node, "the ends", frit_operand_type(node, 3), bounds);
    frit_expect_type(arena, node, "the positions", frit_operand_type(node, 4), (frit_type){FRIT_I64, FRIT_INTS(r)});
    frit_dtype sums = frit_dtype_is(lhs.dtype, FRIT_KIND_INTEGER) ? FRIT_I32
                      : lhs.dtype == FRIT_F64                     ? FRIT_F64
                                                                  : FRIT_F32;
    node->type = frit_new_type(arena, node, sums, how.contracts_rows ? weights : rows);
}
