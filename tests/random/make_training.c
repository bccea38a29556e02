/* Makers of what training looks like: layers whose values are wanted again on the way back, and scans that stack their
 * results and sum products. These are what slicing, recomputing and the loop passes work on. */
#include "random/generator.h"

enum { MOST_LAYERS = 6 };

static const frit_node *multiply(generator *g, const frit_node *x, int x_dimension, const frit_node *y,
                                 int y_dimension) {
    frit_dot_attrs attrs = {.lhs_contracting_dimensions = FRIT_INTS(x_dimension),
                            .rhs_contracting_dimensions = FRIT_INTS(y_dimension)};
    return frit_build(
        g->b, (frit_node){.op = FRIT_OP_DOT, FRIT_OPERANDS(x, y), .type.dtype = x->type.dtype, .attrs.dot = &attrs});
}

/* Integers keep the comparison exact through any depth, and floats reach the library. */
static frit_dtype roll_layer_type(generator *g) {
    return (frit_dtype)ROLL_AMONG(g->d, FRIT_I32, FRIT_I32, FRIT_U8, FRIT_I64, FRIT_F32, FRIT_F64, FRIT_F64);
}

static const frit_node *small_numbers(generator *g, frit_dtype dtype, frit_ints shape) {
    frit_type type = {FRIT_I8, shape};
    const frit_node *x = value_holding(g, type, roll_elements(g->d, g->b->arena, type));
    return frit_build_convert(g->b, frit_build_binary(g->b, FRIT_OP_REMAINDER, x, frit_build_number(g->b, x->type, 3)),
                              dtype);
}

static const frit_node *centre(generator *g, const frit_node *x, int along) {
    const frit_node *total =
        frit_build_reduce(g->b, one_in(g->d, 2) ? FRIT_OP_ADD : FRIT_OP_MAXIMUM, x, FRIT_INTS(along));
    return frit_build_binary(g->b, FRIT_OP_SUBTRACT, x,
                             frit_build_broadcast(g->b, total, x->type.shape, FRIT_INTS(1 - along)));
}

/* One layer may mix the rows, as batch statistics do, and then they cannot be sliced apart there. */
static const frit_node *roll_activation(generator *g, const frit_node *x, const frit_node *input) {
    switch (roll(g->d, 0, 5)) {
    case 0: return centre(g, x, 0);
    case 1: return centre(g, x, 1);
    case 2: return frit_build_binary(g->b, FRIT_OP_ADD, x, fit(g, input, x->type));
    case 3: return frit_build_binary(g->b, FRIT_OP_ADD, x, frit_build_iota(g->b, x->type, roll(g->d, 0, 1)));
    default: return frit_build_binary(g->b, FRIT_OP_MAXIMUM, x, frit_build_number(g->b, x->type, 0));
    }
}

void make_training(generator *g, const frit_node *x) {
    (void)x;
    int64_t rows = roll(g->d, 8, 70), layers = roll(g->d, 1, MOST_LAYERS), width = roll(g->d, 2, 6);
    frit_dtype dtype = roll_layer_type(g);
    const frit_node *inputs[MOST_LAYERS], *weights[MOST_LAYERS], *sums[MOST_LAYERS];
    const frit_node *h = small_numbers(g, dtype, FRIT_INTS(rows, width));
    for (int i = 0; i < layers; i++) {
        inputs[i] = h;
        weights[i] = small_numbers(g, dtype, FRIT_INTS(h->type.shape.at[1], roll(g->d, 5, 24)));
        sums[i] = multiply(g, h, 1, weights[i], 0);
        h = roll_activation(g, sums[i], h);
    }
    offer(g, frit_build_reduce(g->b, FRIT_OP_ADD, h, FRIT_INTS(0, 1)));
    for (int64_t i = layers - 1; i >= 0; i--) {
        const frit_node *zero = frit_build_number(g->b, h->type, 0);
        h = frit_build_select(g->b, frit_build_compare(g->b, FRIT_GT, sums[i], zero), h, zero);
        if (one_in(g->d, 6))
            h = frit_build_result(
                g->b, frit_build(g->b, (frit_node){.op = FRIT_OP_OPTIMIZATION_BARRIER, FRIT_OPERANDS(h, weights[i])}),
                0);
        offer(g, multiply(g, inputs[i], 0, h, 0));
        h = multiply(g, h, 1, weights[i], 1);
    }
    offer(g, h);
}

enum { COUNTER, STATE, STACK, SUM, INPUTS, WEIGHTS, CARRIES };

static const frit_node *access_row(frit_builder *b, const frit_node *array, const frit_node *update,
                                   const frit_node *row) {
    const frit_node *zero = frit_build_number(b, row->type, 0);
    frit_ints shape = array->type.shape, one = FRIT_INTS(1, shape.at[1], shape.at[2]);
    if (update)
        return frit_build(b, (frit_node){.op = FRIT_OP_DYNAMIC_UPDATE_SLICE,
                                         FRIT_OPERANDS(array, frit_build_reshape(b, update, one), row, zero, zero)});
    frit_node slice = {.op = FRIT_OP_DYNAMIC_SLICE,
                       FRIT_OPERANDS(array, row, zero, zero),
                       .attrs.dynamic_slice = &(frit_dynamic_slice_attrs){one}};
    return frit_build_reshape(b, frit_build(b, slice), (frit_ints){shape.at + 1, 2});
}

/* Each trip's row of the stack: in order, in reverse, or with some written twice and some never. */
static const frit_node *roll_row(generator *g, const frit_node *counter, int64_t trips) {
    switch (roll(g->d, 0, 4)) {
    case 0:
        return frit_build_binary(g->b, FRIT_OP_SUBTRACT, frit_build_number(g->b, counter->type, (double)trips - 1),
                                 counter);
    case 1:
        return frit_build_binary(g->b, (frit_op)ROLL_AMONG(g->d, FRIT_OP_DIVIDE, FRIT_OP_ADD, FRIT_OP_MULTIPLY),
                                 counter, frit_build_number(g->b, counter->type, 2));
    default: return counter;
    }
}

static const frit_function *roll_scan_body(generator g, const frit_node *const *starts, int64_t trips) {
    frit_builder b = frit_builder_nested(g.b);
    g.b = &b;
    const frit_node *p[CARRIES], *ends[CARRIES];
    for (int k = 0; k < CARRIES; k++)
        ends[k] = p[k] = frit_build_parameter(&b, starts[k]->type);
    const frit_node *x = access_row(&b, p[INPUTS], NULL, roll_row(&g, p[COUNTER], trips));
    bool has_state = one_in(g.d, 2);
    const frit_node *weights = one_in(g.d, 2) ? centre(&g, p[WEIGHTS], 1) : p[WEIGHTS];
    const frit_node *y = multiply(&g, x, 1, weights, (int)roll(g.d, 0, 1));
    if (has_state)
        y = ends[STATE] = frit_build_binary(&b, FRIT_OP_SUBTRACT, y, p[STATE]);
    if (one_in(g.d, 2))
        ends[SUM] = frit_build_binary(&b, FRIT_OP_ADD, p[SUM], multiply(&g, x, 0, y, 0));
    ends[STACK] = access_row(&b, p[STACK], y, roll_row(&g, p[COUNTER], trips));
    ends[COUNTER] = frit_build_binary(&b, FRIT_OP_ADD, p[COUNTER], frit_build_number(&b, p[COUNTER]->type, 1));
    return frit_builder_end(&b, (frit_str){0}, ends, CARRIES);
}

void make_stacking_loop(generator *g, const frit_node *x) {
    (void)x;
    int64_t trips = ROLL_AMONG(g->d, 2, 3, 6, 8, 9), rows = roll(g->d, 4, 6), width = roll(g->d, 24, 32);
    frit_dtype dtype = roll_layer_type(g);
    const frit_node *starts[CARRIES] = {
        [COUNTER] = frit_build_number(g->b, frit_scalar_type(one_in(g->d, 4) ? FRIT_I64 : FRIT_I32), one_in(g->d, 8)),
        [STATE] = frit_build_number(g->b, (frit_type){dtype, FRIT_INTS(rows, width)}, 1),
        [STACK] = frit_build_number(g->b, (frit_type){dtype, FRIT_INTS(trips + one_in(g->d, 8), rows, width)}, 7),
        [SUM] = frit_build_number(g->b, (frit_type){dtype, FRIT_INTS(width, width)}, 0),
        [INPUTS] = small_numbers(g, dtype, FRIT_INTS(trips, rows, width)),
        [WEIGHTS] = small_numbers(g, dtype, FRIT_INTS(width, width))};
    frit_builder b = frit_builder_nested(g->b);
    const frit_node *counter = frit_build_parameter(&b, starts[COUNTER]->type);
    for (int k = 1; k < CARRIES; k++)
        frit_build_parameter(&b, starts[k]->type);
    const frit_node *goes_on =
        frit_build_compare(&b, FRIT_LT, counter, frit_build_number(&b, counter->type, (double)trips));
    const frit_function *regions[] = {frit_builder_end(&b, (frit_str){0}, &goes_on, 1),
                                      roll_scan_body(*g, starts, trips)};
    const frit_node *loop = frit_build(
        g->b,
        (frit_node){
            .op = FRIT_OP_WHILE, .operands = starts, .operand_count = CARRIES, .regions = regions, .region_count = 2});
    if (one_in(g->d, 2)) {
        offer(g, loop);
        return;
    }
    /* The stack is then only scratch, which slicing the rows through the loop would save. */
    offer(g, frit_build_reduce(g->b, FRIT_OP_ADD, frit_build_result(g->b, loop, STACK), FRIT_INTS(0, 2)));
    for (int k = COUNTER; k <= SUM; k++)
        if (k != STACK && one_in(g->d, 2))
            offer(g, frit_build_result(g->b, loop, k));
}
