/* Makers of products, sorts, transforms, linear algebra and random bits. */
#include "ir/precision.h"
#include "random/generator.h"

/* The multiplications that one op may ask of the evaluator. */
static int64_t work_limit(const generator *g) {
    return g->is_large ? frit_max(g->limit, 1500000) : 20 * g->limit;
}

/* A value that is often a transpose, and now and then a reversal, which a product may absorb. */
static const frit_node *viewed_value(generator *g, frit_type type, frit_ints reversible) {
    frit_dims order = roll_permutation(g->d, type.shape.count), inverse = frit_dims_inverse(FRIT_VIEW(order));
    frit_dims shape = frit_dims_pick(type.shape, FRIT_VIEW(inverse));
    const frit_node *x =
        one_in(g->d, 3)
            ? frit_build_transpose(g->b, value_of(g, (frit_type){type.dtype, FRIT_VIEW(shape)}), FRIT_VIEW(order))
            : value_of(g, type);
    return one_in(g->d, 4)
               ? frit_build_reverse(g->b, x,
                                    (frit_ints){reversible.at, (int)roll(g->d, reversible.count > 0, reversible.count)})
               : x;
}

/* Offers a product, and often its transpose too. */
static void offer_product(generator *g, const frit_node *product) {
    offer(g, product);
    if (one_in(g->d, 3))
        make_transpose(g, product);
}

static frit_ints roll_precisions(generator *g) {
    if (!one_in(g->d, 4))
        return FRIT_NO_INTS;
    return frit_ints_copy(g->b->arena, FRIT_INTS(roll(g->d, 0, FRIT_PRECISION_HIGHEST), FRIT_PRECISION_HIGHEST));
}

static int64_t roll_precision_type(generator *g) {
    return ROLL_AMONG(g->d, FRIT_BF16, FRIT_BF16, FRIT_F16, FRIT_TF32, FRIT_F32, FRIT_F64, FRIT_F8E5M2, FRIT_F8E4M3FN);
}

static frit_dot_algorithm roll_algorithm(generator *g) {
    frit_dot_algorithm algorithm = {.component_counts = {1, 1}};
    algorithm.precision_types[0] = roll_precision_type(g);
    algorithm.precision_types[1] = one_in(g->d, 3) ? roll_precision_type(g) : algorithm.precision_types[0];
    algorithm.accumulation_type = ROLL_AMONG(g->d, FRIT_F32, FRIT_F32, FRIT_F32, FRIT_F16, FRIT_BF16, FRIT_F64);
    algorithm.num_primitive_operations = ROLL_AMONG(g->d, 1, 1, 1, 3);
    if (algorithm.num_primitive_operations > 1 && one_in(g->d, 2))
        algorithm.component_counts[roll(g->d, 0, 1)] = 3;
    return algorithm;
}

void make_dot(generator *g, const frit_node *x) {
    frit_ints shape = x->type.shape;
    frit_dims order = roll_permutation(g->d, shape.count);
    int contracted = (int)frit_min(ROLL_AMONG(g->d, 0, 1, 1, 1, 1, 1, 2), shape.count);
    int batched = (int)frit_min(ROLL_AMONG(g->d, 0, 0, 0, 1, 1, 2), shape.count - contracted);
    frit_dims sizes = frit_dims_pick(shape, (frit_ints){order.at, contracted + batched});
    int64_t room = frit_min(work_limit(g) / frit_max(frit_type_elements(x->type), 1),
                            g->limit / frit_max(frit_ints_product(FRIT_VIEW(sizes)), 1));
    for (int64_t own = ROLL_AMONG(g->d, 0, 1, 1, 1, 1, 2); own > 0; own--) {
        frit_dims_push(&sizes, g->is_large ? roll(g->d, 1, frit_max(frit_min(room, 150), 1)) : roll_size(g, room));
        room /= frit_max(sizes.at[sizes.count - 1], 1);
    }
    frit_dims mixing = roll_permutation(g->d, sizes.count), places = frit_dims_inverse(FRIT_VIEW(mixing));
    frit_dims other_shape = frit_dims_pick(FRIT_VIEW(sizes), FRIT_VIEW(mixing));
    frit_dtype result = roll_wider(g, x->type.dtype);
    const frit_node *y = viewed_value(g, (frit_type){one_in(g->d, 3) ? result : x->type.dtype, FRIT_VIEW(other_shape)},
                                      FRIT_VIEW(mixing));

    int side = (int)roll(g->d, 0, 1);
    const frit_node *operands[] = {side ? y : x, side ? x : y};
    const int64_t *left = side ? places.at : order.at, *right = side ? order.at : places.at;
    frit_dot_attrs attrs = {{left + contracted, batched},
                            {right + contracted, batched},
                            {left, contracted},
                            {right, contracted},
                            .precision_config = roll_precisions(g)};
    if (frit_dtype_is(x->type.dtype, FRIT_KIND_FLOAT) && one_in(g->d, 5))
        attrs.algorithm = roll_algorithm(g);
    frit_node sketch = {.op = FRIT_OP_DOT, .operand_count = 2, .type.dtype = result, .attrs.dot = &attrs};
    offer_product(g, frit_build_like(g->b, &sketch, operands));
}

/* The batch or output dimension, the feature dimension, and then the spatial ones. */
static frit_dims roll_convolution_layout(generator *g, int rank) {
    if (one_in(g->d, 3))
        return roll_permutation(g->d, rank);
    if (one_in(g->d, 3))
        return frit_dims_range(0, rank);
    frit_dims layout = frit_dims_of(FRIT_INTS(0, rank - 1)), spatial = frit_dims_range(1, rank - 2);
    frit_dims_append(&layout, FRIT_VIEW(spatial));
    return layout;
}

static int64_t roll_groups(generator *g, int64_t size) {
    int64_t groups = size && one_in(g->d, 2) ? size : roll(g->d, 2, 4);
    return size % groups ? 1 : groups;
}

/* Any convolution at all. */
void make_convolution(generator *g, const frit_node *x) {
    frit_ints shape = x->type.shape;
    int rank = shape.count, spatial = rank - 2;
    if (rank < 2)
        return;
    frit_dims input = roll_convolution_layout(g, rank), kernel = roll_convolution_layout(g, rank);
    frit_dims output = one_in(g->d, 2) ? input : roll_convolution_layout(g, rank);
    frit_dims strides = {0}, padding = {0}, lhs_dilation = {0}, rhs_dilation = {0}, reversal = {0};
    frit_dims kernel_shape = {.count = rank};
    int64_t room = work_limit(g) / frit_max(frit_type_elements(x->type), 1);
    for (int s = 0; s < spatial; s++) {
        int64_t size = shape.at[input.at[2 + s]];
        int64_t taps = frit_min(one_in(g->d, 10) ? size : ROLL_AMONG(g->d, 1, 2, 3, 3, 3, 5), frit_max(room, 1));
        kernel_shape.at[kernel.at[2 + s]] = taps;
        room /= frit_max(taps, 1);
        frit_dims_push(&strides, ROLL_AMONG(g->d, 1, 1, 1, 2, 3));
        frit_dims_push(&lhs_dilation, ROLL_AMONG(g->d, 1, 1, 1, 1, 1, 2, 3));
        frit_dims_push(&rhs_dilation, ROLL_AMONG(g->d, 1, 1, 1, 1, 2));
        frit_dims_push(&reversal, one_in(g->d, 6));
        for (int side = 0; side < 2; side++)
            frit_dims_push(&padding, one_in(g->d, 2) ? taps / 2 : ROLL_AMONG(g->d, 0, 0, 1, 2, -1));
    }
    int64_t feature_groups = one_in(g->d, 3) ? roll_groups(g, shape.at[input.at[1]]) : 1;
    int64_t batch_groups = feature_groups == 1 && one_in(g->d, 5) ? roll_groups(g, shape.at[input.at[0]]) : 1;
    kernel_shape.at[kernel.at[0]] = roll_size(g, room) * feature_groups * batch_groups;
    kernel_shape.at[kernel.at[1]] = shape.at[input.at[1]] / feature_groups;
    frit_convolution_attrs attrs = {FRIT_VIEW(strides),
                                    FRIT_VIEW(padding),
                                    FRIT_VIEW(lhs_dilation),
                                    FRIT_VIEW(rhs_dilation),
                                    FRIT_VIEW(reversal),
                                    input.at[0],
                                    input.at[1],
                                    {input.at + 2, spatial},
                                    kernel.at[1],
                                    kernel.at[0],
                                    {kernel.at + 2, spatial},
                                    output.at[0],
                                    output.at[1],
                                    {output.at + 2, spatial},
                                    feature_groups,
                                    batch_groups,
                                    roll_precisions(g)};
    const frit_node *y =
        viewed_value(g, (frit_type){x->type.dtype, FRIT_VIEW(kernel_shape)}, attrs.kernel_spatial_dimensions);
    frit_node sketch = {.op = FRIT_OP_CONVOLUTION, FRIT_OPERANDS(x, y), .attrs.convolution = &attrs};
    sketch.type.dtype = roll_wider(g, x->type.dtype);
    if (frit_ints_product(FRIT_VIEW(kernel_shape)) <= g->limit)
        offer_product(g, frit_build(g->b, sketch));
}

/* A product of matrices that are large enough for the narrow kernels. Each may be transposed, or widened beforehand. */
static void make_narrow_matmul(generator *g, const frit_node *x) {
    bool is_float = one_in(g->d, 3);
    frit_dtype sum =
        is_float ? FRIT_F32 : (frit_dtype)ROLL_AMONG(g->d, FRIT_I32, FRIT_I32, FRIT_U32, FRIT_I64, FRIT_I16);
    int64_t longest = g->is_large ? 70 : 20, depth = roll(g->d, 5, 2 * longest), terms[2];
    const frit_node *operands[2];
    for (int i = 0; i < 2; i++) {
        frit_dtype dtype =
            is_float ? FRIT_BF16 : (frit_dtype)ROLL_AMONG(g->d, FRIT_I8, FRIT_I8, FRIT_U8, FRIT_I16, FRIT_I4);
        int64_t side = roll(g->d, 3, longest);
        terms[i] = roll(g->d, 0, 1);
        frit_type type = {dtype, terms[i] ? FRIT_INTS(side, depth) : FRIT_INTS(depth, side)};
        operands[i] = frit_build_convert(g->b, i ? value_of(g, type) : fit(g, x, type), one_in(g->d, 4) ? sum : dtype);
    }
    frit_dot_attrs attrs = {.lhs_contracting_dimensions = {&terms[0], 1}, .rhs_contracting_dimensions = {&terms[1], 1}};
    frit_node sketch = {.op = FRIT_OP_DOT, .operand_count = 2, .type.dtype = sum, .attrs.dot = &attrs};
    offer_product(g, frit_build_like(g->b, &sketch, operands));
}

/* That; or a dot or a convolution of narrow floats, which is widened at once or after a view. */
void make_narrow_product(generator *g, const frit_node *x) {
    if (one_in(g->d, 2)) {
        make_narrow_matmul(g, x);
        return;
    }
    x = frit_build_convert(g->b, x, (frit_dtype)ROLL_AMONG(g->d, FRIT_BF16, FRIT_BF16, FRIT_F16, FRIT_F8E4M3FN));
    int before = g->pool.count;
    (one_in(g->d, 3) ? make_convolution : make_dot)(g, x);
    if (g->pool.count == before)
        return;
    const frit_node *product = g->pool.at[g->pool.count - 1];
    g->pool.count = one_in(g->d, 3) ? g->pool.count : before;
    offer(g, frit_build_convert(g->b, product, (frit_dtype)ROLL_AMONG(g->d, FRIT_F32, FRIT_F32, FRIT_F64, FRIT_BF16)));
}

/* A layer of an image network, with enough features for the fast algorithms, and then its bias and rectifier. */
void make_layer(generator *g, const frit_node *x) {
    int64_t features = ROLL_AMONG(g->d, 3, 8, 16, 16, 17), outputs = ROLL_AMONG(g->d, 8, 16, 16, 19);
    int64_t side = roll(g->d, 4, g->is_large ? 20 : 8), batch = roll(g->d, 1, 2), stride = one_in(g->d, 4) ? 2 : 1;
    frit_dtype dtype = one_in(g->d, 4) ? roll_dtype(g->d, FRIT_KIND_NUMBER)
                                       : (frit_dtype)ROLL_AMONG(g->d, FRIT_F32, FRIT_F32, FRIT_F32, FRIT_BF16, FRIT_I8);
    x = fit(g, x, (frit_type){dtype, FRIT_INTS(batch, side, side + 1, features)});
    const frit_node *kernel = value_of(g, (frit_type){dtype, FRIT_INTS(3, 3, features, outputs)});
    frit_convolution_attrs attrs = {.window_strides = FRIT_INTS(stride, stride), .padding = FRIT_INTS(1, 1, 1, 1)};
    attrs.lhs_dilation = attrs.rhs_dilation = FRIT_INTS(1, 1);
    attrs.window_reversal = FRIT_INTS(0, 0);
    attrs.input_spatial_dimensions = attrs.output_spatial_dimensions = FRIT_INTS(1, 2);
    attrs.kernel_spatial_dimensions = FRIT_INTS(0, 1);
    attrs.input_feature_dimension = attrs.output_feature_dimension = attrs.kernel_output_feature_dimension = 3;
    attrs.kernel_input_feature_dimension = 2;
    attrs.feature_group_count = attrs.batch_group_count = 1;
    frit_node sketch = {
        .op = FRIT_OP_CONVOLUTION, FRIT_OPERANDS(x, kernel), .type.dtype = dtype, .attrs.convolution = &attrs};
    x = frit_build(g->b, sketch);
    const frit_node *bias = value_of(g, (frit_type){dtype, FRIT_INTS(outputs)});
    x = frit_build_binary(g->b, FRIT_OP_ADD, x, frit_build_broadcast(g->b, bias, x->type.shape, FRIT_INTS(3)));
    offer(g, frit_build_binary(g->b, FRIT_OP_MAXIMUM, x, frit_build_number(g->b, x->type, 0)));
}

/* Orders by the first `keys` operands in turn. A key is the operand itself or, now and then, its magnitude. */
static const frit_function *roll_comparator(generator *g, const frit_node *const *operands, int count, int keys) {
    frit_builder b = frit_builder_nested(g->b);
    const frit_node *p[6], *precedes = NULL;
    assert(0 < keys && keys <= count && count <= 3);
    for (int i = 0; i < 2 * count; i++)
        p[i] = frit_build_parameter(&b, frit_scalar_type(operands[i / 2]->type.dtype));
    for (ptrdiff_t key = keys - 1; key >= 0; key--) {
        const frit_node *first = p[2 * key], *second = p[2 * key + 1];
        if (frit_dtype_is(first->type.dtype, FRIT_KIND_SIGNED | FRIT_KIND_FLOAT) && one_in(g->d, 6)) {
            first = frit_build_unary(&b, FRIT_OP_ABS, first);
            second = frit_build_unary(&b, FRIT_OP_ABS, second);
        }
        frit_compare_attrs attrs = {one_in(g->d, 3) ? FRIT_GT : FRIT_LT, false};
        attrs.total_order = frit_dtype_is(first->type.dtype, FRIT_KIND_FLOAT) && !one_in(g->d, 3);
        frit_node sketch = {.op = FRIT_OP_COMPARE, FRIT_OPERANDS(first, second), .attrs.compare = &attrs};
        const frit_node *ordered = frit_build(&b, sketch);
        attrs.comparison_direction = FRIT_EQ;
        if (precedes)
            ordered = frit_build_binary(&b, FRIT_OP_OR, ordered,
                                        frit_build_binary(&b, FRIT_OP_AND, frit_build(&b, sketch), precedes));
        precedes = ordered;
    }
    return frit_builder_end(&b, (frit_str){0}, &precedes, 1);
}

static bool can_sort(const generator *g, const frit_node *x) {
    return x->type.shape.count && frit_type_elements(x->type) <= work_limit(g) / 20;
}

void make_sort(generator *g, const frit_node *x) {
    if (!can_sort(g, x))
        return;
    int count = (int)roll(g->d, 1, 3);
    const frit_node *operands[] = {x, x, x};
    for (int i = 1; i < count; i++)
        operands[i] = value_of(g, (frit_type){roll_dtype(g->d, FRIT_KIND_ARRAY), x->type.shape});
    const frit_function *region = roll_comparator(g, operands, count, (int)roll(g->d, 1, count));
    frit_sort_attrs attrs = {.dimension = roll(g->d, 0, x->type.shape.count - 1)};
    frit_node sketch = {
        .op = FRIT_OP_SORT, .operand_count = count, .regions = &region, .region_count = 1, .attrs.sort = &attrs};
    offer(g, frit_build_like(g->b, &sketch, operands));
}

void make_top_k(generator *g, const frit_node *x) {
    if (!can_sort(g, x))
        return;
    x = as_kind(g, x, FRIT_KIND_BITS | FRIT_KIND_FLOAT);
    frit_top_k_attrs attrs = {roll(g->d, 0, x->type.shape.at[x->type.shape.count - 1])};
    offer(g, frit_build(g->b, (frit_node){.op = FRIT_OP_TOP_K, FRIT_OPERANDS(x), .attrs.top_k = &attrs}));
}

void make_fft(generator *g, const frit_node *x) {
    frit_ints shape = x->type.shape;
    int count = (int)frit_min(ROLL_AMONG(g->d, 1, 1, 2, 3), shape.count);
    if (!count || g->avoids_rounding || !frit_type_elements(x->type))
        return;
    frit_dims lengths = frit_dims_of((frit_ints){shape.at + shape.count - count, count});
    for (int i = 0; i < count; i++)
        if (lengths.at[i] * frit_type_elements(x->type) > 4 * work_limit(g))
            return;
    frit_fft_attrs attrs = {roll(g->d, FRIT_FFT, FRIT_IRFFT), FRIT_VIEW(lengths)};
    frit_dtype dtype = one_in(g->d, 3) ? FRIT_C128 : FRIT_C64;
    if (attrs.fft_type == FRIT_IRFFT)
        lengths.at[count - 1] = frit_max(2 * lengths.at[count - 1] - roll(g->d, 1, 2), 1);
    x = frit_build_convert(g->b, x, attrs.fft_type == FRIT_RFFT ? frit_real_dtype(dtype) : dtype);
    offer(g, frit_build(g->b, (frit_node){.op = FRIT_OP_FFT, FRIT_OPERANDS(x), .attrs.fft = &attrs}));
}

const frit_node *dominant_matrices(generator *g, frit_type type) {
    int rank = type.shape.count;
    frit_type small = {FRIT_I8, type.shape}, index = {FRIT_I32, type.shape};
    const frit_node *parts[2];
    for (int i = 0; i < 2; i++) {
        parts[i] = frit_build_binary(g->b, FRIT_OP_REMAINDER, value_of(g, small), frit_build_number(g->b, small, 5));
        parts[i] = frit_build_convert(g->b, parts[i], frit_real_dtype(type.dtype));
        parts[i] = frit_build_binary(g->b, FRIT_OP_DIVIDE, parts[i],
                                     frit_build_number(g->b, parts[i]->type, 16 * (double)type.shape.at[rank - 1]));
    }
    bool is_complex = frit_dtype_is(type.dtype, FRIT_KIND_COMPLEX);
    const frit_node *rest = is_complex ? frit_build_binary(g->b, FRIT_OP_COMPLEX, parts[0], parts[1]) : parts[0];
    const frit_node *on_diagonal = frit_build_compare(g->b, FRIT_EQ, frit_build_iota(g->b, index, rank - 2),
                                                      frit_build_iota(g->b, index, rank - 1));
    return frit_build_select(g->b, on_diagonal, frit_build_number(g->b, type, 1.5), rest);
}

void make_linear_algebra(generator *g, const frit_node *x) {
    frit_dims shape = frit_dims_of(x->type.shape);
    if (shape.count < 2 || g->avoids_rounding)
        return;
    frit_solve_attrs solve = {.transpose_a = roll(g->d, FRIT_NO_TRANSPOSE, FRIT_ADJOINT)};
    solve.left_side = one_in(g->d, 2);
    solve.lower = one_in(g->d, 2);
    solve.unit_diagonal = one_in(g->d, 3);
    int64_t size = shape.at[shape.count - (solve.left_side ? 2 : 1)];
    shape.at[shape.count - 2] = shape.at[shape.count - 1] = size;
    int64_t elements = frit_ints_product(FRIT_VIEW(shape));
    if (elements > g->limit || frit_max(elements, frit_type_elements(x->type)) * size > 4 * work_limit(g))
        return;
    frit_dtype dtype = (frit_dtype)ROLL_AMONG(g->d, FRIT_F32, FRIT_F32, FRIT_F64, FRIT_C64, FRIT_C128);
    const frit_node *a = dominant_matrices(g, (frit_type){dtype, FRIT_VIEW(shape)});
    frit_cholesky_attrs cholesky = {solve.lower};
    x = frit_build_convert(g->b, x, dtype);
    if (one_in(g->d, 2))
        offer(g, frit_build(g->b, (frit_node){.op = FRIT_OP_CHOLESKY, FRIT_OPERANDS(a), .attrs.cholesky = &cholesky}));
    else
        offer(g, frit_build(g->b,
                            (frit_node){.op = FRIT_OP_TRIANGULAR_SOLVE, FRIT_OPERANDS(a, x), .attrs.solve = &solve}));
}

void make_random_bits(generator *g, const frit_node *x) {
    frit_rng_attrs attrs = {roll(g->d, FRIT_RNG_DEFAULT, FRIT_RNG_PHILOX)};
    int64_t words = attrs.rng_algorithm == FRIT_RNG_THREE_FRY ? 2 : roll(g->d, 2, 3);
    frit_type state = {FRIT_U64, FRIT_INTS(words)};
    frit_type types[] = {
        state, {(frit_dtype)ROLL_AMONG(g->d, FRIT_U8, FRIT_U16, FRIT_U32, FRIT_U32, FRIT_U64), x->type.shape}};
    frit_node sketch = {.op = FRIT_OP_RNG_BIT_GENERATOR, FRIT_OPERANDS(value_of(g, state)), .attrs.rng = &attrs};
    sketch.result_types = types;
    sketch.result_count = 2;
    offer(g, frit_build(g->b, sketch));
}
