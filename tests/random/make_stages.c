/* Makes products with what can become their stages: operands that are computed or sliced, and sums that go on through
 * elementwise ops, perhaps into a part of a larger array. */
#include "random/generator.h"

static const frit_node *along(generator *g, frit_type type, int dimension) {
    const frit_node *line = value_of(g, (frit_type){type.dtype, {type.shape.at + dimension, 1}});
    return frit_build_broadcast(g->b, line, type.shape, FRIT_INTS(dimension));
}

static const frit_node *layer_of_stack(generator *g, frit_type type) {
    frit_dims shape = frit_dims_of(FRIT_INTS(roll(g->d, 2, 3)));
    frit_dims_append(&shape, type.shape);
    const frit_node *stack = value_of(g, (frit_type){type.dtype, FRIT_VIEW(shape)});
    frit_type index = frit_scalar_type(roll_dtype(g->d, FRIT_KIND_INTEGER));
    const frit_node *layer =
        one_in(g->d, 3) ? frit_build_slice_along(g->b, stack, 0, 1, 2)
                        : frit_build_dynamic_slice_along(g->b, stack, 0, indices_of(g, index, shape.at[0] - 1), 1);
    return frit_build_reshape(g->b, layer, type.shape);
}

/* Codes with a scale for each group of a row. */
static const frit_node *dequantized(generator *g, frit_type type) {
    int64_t row = type.shape.at[type.shape.count - 1], group = frit_gcd(row, ROLL_AMONG(g->d, 4, 16, 32, row));
    frit_ints groups = frit_ints_copy(g->b->arena, FRIT_INTS(frit_type_elements(type) / row, row / group, group));
    const frit_node *codes = value_of(g, (frit_type){(frit_dtype)ROLL_AMONG(g->d, FRIT_I8, FRIT_I4, FRIT_U8), groups});
    const frit_node *scales = value_of(g, (frit_type){type.dtype, {groups.at, 2}});
    scales = frit_build_broadcast(g->b, scales, groups, FRIT_INTS(0, 1));
    return frit_build_reshape(
        g->b, frit_build_binary(g->b, FRIT_OP_MULTIPLY, frit_build_convert(g->b, codes, type.dtype), scales),
        type.shape);
}

static const frit_node *roll_operand(generator *g, frit_type type) {
    frit_type narrow = {frit_dtype_is(type.dtype, FRIT_KIND_FLOAT) ? FRIT_F16 : FRIT_I4, type.shape};
    frit_type wide = {frit_dtype_is(type.dtype, FRIT_KIND_FLOAT) ? FRIT_F64 : FRIT_I32, type.shape};
    switch (roll(g->d, 0, 8)) {
    case 4: return frit_build_convert(g->b, value_of(g, wide), type.dtype);
    case 0: return layer_of_stack(g, type);
    case 1: return dequantized(g, type);
    case 2:
        return frit_build_convert(g->b, one_in(g->d, 2) ? layer_of_stack(g, narrow) : value_of(g, narrow), type.dtype);
    case 3: return frit_build_binary(g->b, FRIT_OP_MAXIMUM, value_of(g, type), along(g, type, type.shape.count - 1));
    default: return value_of(g, type);
    }
}

static frit_dtype sums_of(frit_dtype dtype) {
    return dtype == FRIT_BF16 ? FRIT_F32 : frit_dtype_is(dtype, FRIT_KIND_INTEGER) ? FRIT_I32 : dtype;
}

/* One of its three sizes may be long enough for several blocks. */
static const frit_node *roll_dot(generator *g, frit_dtype dtype, frit_ints result) {
    int64_t rows = result.at[result.count - 2], columns = result.at[result.count - 1];
    int64_t room = (g->is_large ? 400000 : 40000) / frit_ints_product(result);
    int64_t depth = room > 600 && one_in(g->d, 2) ? roll(g->d, 513, frit_min(room, 2200)) : roll(g->d, 5, 40);
    depth = one_in(g->d, 2) ? frit_round_up(depth, 16) : depth;
    int batched = result.count - 2, flips_a = one_in(g->d, 6), flips_b = one_in(g->d, 2);
    frit_ints lhs = FRIT_INTS(result.at[0], flips_a ? depth : rows, flips_a ? rows : depth);
    frit_ints rhs = FRIT_INTS(result.at[0], flips_b ? columns : depth, flips_b ? depth : columns);
    const frit_node *x = roll_operand(g, (frit_type){dtype, {lhs.at + !batched, result.count}});
    const frit_node *y = roll_operand(g, (frit_type){dtype, {rhs.at + !batched, result.count}});
    frit_ints batch = {FRIT_INTS(0).at, batched};
    frit_dot_attrs attrs = {batch, batch, FRIT_INTS(batched + !flips_a),
                            .rhs_contracting_dimensions = FRIT_INTS(batched + flips_b)};
    return frit_build(
        g->b, (frit_node){.op = FRIT_OP_DOT, FRIT_OPERANDS(x, y), .type.dtype = sums_of(dtype), .attrs.dot = &attrs});
}

/* Features are last. It may be depthwise, or have two groups. */
static const frit_node *roll_convolution(generator *g, frit_dtype dtype, frit_ints result) {
    int64_t outputs = result.at[3], taps = ROLL_AMONG(g->d, 1, 3, 3, 3, 5, 7), stride = one_in(g->d, 4) ? 2 : 1;
    int64_t groups = one_in(g->d, 3) ? outputs : frit_gcd(outputs, roll(g->d, 1, 2));
    int64_t room = (g->is_large ? 600000 : 60000) / (frit_ints_product(result) * taps * taps);
    int64_t inputs = groups == outputs ? 1 : frit_min(ROLL_AMONG(g->d, 3, 8, 20, 64), frit_max(room, 1));
    frit_ints image = FRIT_INTS(result.at[0], result.at[1] * stride, result.at[2] * stride, inputs * groups);
    const frit_node *x = roll_operand(g, (frit_type){dtype, image});
    const frit_node *filter = roll_operand(g, (frit_type){dtype, FRIT_INTS(taps, taps, inputs, outputs)});
    frit_convolution_attrs attrs = {.window_strides = FRIT_INTS(stride, stride)};
    attrs.padding = FRIT_INTS(taps / 2, taps / 2, taps / 2, taps / 2);
    attrs.lhs_dilation = attrs.rhs_dilation = FRIT_INTS(1, 1);
    attrs.window_reversal = FRIT_INTS(0, 0);
    attrs.input_spatial_dimensions = attrs.output_spatial_dimensions = FRIT_INTS(1, 2);
    attrs.kernel_spatial_dimensions = FRIT_INTS(0, 1);
    attrs.input_feature_dimension = attrs.output_feature_dimension = attrs.kernel_output_feature_dimension = 3;
    attrs.kernel_input_feature_dimension = 2;
    attrs.feature_group_count = groups;
    attrs.batch_group_count = 1;
    return frit_build(g->b, (frit_node){.op = FRIT_OP_CONVOLUTION,
                                        FRIT_OPERANDS(x, filter),
                                        .type.dtype = sums_of(dtype),
                                        .attrs.convolution = &attrs});
}

/* Now and then a value on the way is offered too, so that it must be stored. */
static const frit_node *finish_sums(generator *g, const frit_node *x) {
    for (int64_t steps = roll(g->d, 0, 3); steps > 0; steps--) {
        if (one_in(g->d, 8))
            offer(g, x);
        int last = x->type.shape.count - 1;
        switch (roll(g->d, 0, 4)) {
        case 0: x = frit_build_binary(g->b, FRIT_OP_ADD, x, along(g, x->type, last)); break;
        case 1: x = frit_build_binary(g->b, FRIT_OP_MULTIPLY, x, along(g, x->type, (int)roll(g->d, 0, last))); break;
        case 2: x = frit_build_binary(g->b, FRIT_OP_ADD, x, value_of(g, x->type)); break;
        case 3: x = frit_build_binary(g->b, FRIT_OP_MAXIMUM, x, frit_build_number(g->b, x->type, 0)); break;
        default: x = frit_build_convert(g->b, x, (frit_dtype)ROLL_AMONG(g->d, FRIT_BF16, FRIT_F32, FRIT_F64));
        }
    }
    return x;
}

static const frit_node *roll_layer(generator *g, frit_dtype dtype, frit_ints shape) {
    return finish_sums(g, (shape.count == 4 ? roll_convolution : roll_dot)(g, dtype, shape));
}

void make_staged_product(generator *g, const frit_node *x) {
    (void)x;
    frit_dtype dtype =
        (frit_dtype)ROLL_AMONG(g->d, FRIT_F32, FRIT_F32, FRIT_F32, FRIT_F64, FRIT_BF16, FRIT_I8, FRIT_U8);
    int64_t most = g->is_large ? 12000 : 1200;
    int64_t columns =
        one_in(g->d, 2) ? ROLL_AMONG(g->d, 16, 32, 64, 128, 320) : roll(g->d, 8, one_in(g->d, 3) ? 300 : 40);
    int64_t rows = roll(g->d, 3, frit_max(frit_min(most / columns, one_in(g->d, 2) ? 30 : 220), 3)),
            side = roll(g->d, 2, one_in(g->d, 3) ? 19 : 7);
    frit_dims shape =
        frit_dims_of(one_in(g->d, 3)   ? FRIT_INTS(roll(g->d, 1, 2), frit_ceil_div(rows, side), side, columns)
                     : one_in(g->d, 4) ? FRIT_INTS(2, rows, columns)
                                       : FRIT_INTS(rows, columns));
    const frit_node *y = roll_layer(g, dtype, FRIT_VIEW(shape));
    int dimension = one_in(g->d, 2) ? shape.count - 1 : (int)roll(g->d, 0, shape.count - 1);
    if (one_in(g->d, 5)) {
        shape.at[dimension] += roll(g->d, 0, 9);
        const frit_node *other = one_in(g->d, 2) ? roll_layer(g, dtype, FRIT_VIEW(shape))
                                                 : value_of(g, (frit_type){y->type.dtype, FRIT_VIEW(shape)});
        y = frit_build_concatenate(g->b, FRIT_NODES(frit_build_convert(g->b, other, y->type.dtype), y), 2, dimension);
    } else if (one_in(g->d, 5)) {
        shape.at[dimension] += 5;
        y = frit_build_dynamic_update_along(g->b, value_of(g, (frit_type){y->type.dtype, FRIT_VIEW(shape)}), y,
                                            dimension, indices_of(g, frit_scalar_type(FRIT_I32), 5));
    }
    offer(g, y);
}
