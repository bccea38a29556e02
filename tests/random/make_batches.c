/* Makes loops over a batch of small arrays, as vmap does, and loops whose trips update rows. A few of each have a flaw:
 * an op that mixes the members, a carry that goes on changing, or a trip that reads another's row. */
#include "ir/lookups.h"
#include "random/generator.h"

enum { COUNTER, TRIPS, FIRST_ARRAY, MOST_CARRIES = 7, MAX_NESTING = 2 };

/* Every value of the pool has the batch as its first dimension. */
typedef struct batched {
    generator g;
    const frit_node *counter;
    int64_t size;
} batched;

static const frit_node *number(frit_builder *b, frit_dtype dtype, int64_t value) {
    return frit_build_number(b, frit_scalar_type(dtype), (double)value);
}

static frit_dims roll_member_shape(const batched *v) {
    frit_dims shape = frit_dims_of(FRIT_INTS(v->size));
    for (int64_t rank = ROLL_AMONG(v->g.d, 0, 1, 1, 1, 2, 2); rank > 0; rank--)
        frit_dims_push(&shape, ROLL_AMONG(v->g.d, 1, 2, 2, 3, 4, 5));
    return shape;
}

/* Gives each member this shape, by cutting or repeating its elements. */
static const frit_node *fit_members(batched *v, const frit_node *x, frit_type type) {
    frit_builder *b = v->g.b;
    x = frit_build_convert(b, x, type.dtype);
    int64_t has = frit_type_elements(x->type) / v->size, wants = frit_type_elements(type) / v->size;
    if (has != wants) {
        int64_t copies = frit_ceil_div(wants, has);
        x = frit_build_reshape(b, x, FRIT_INTS(v->size, has));
        x = frit_build_broadcast(b, x, FRIT_INTS(v->size, copies, has), FRIT_INTS(0, 2));
        x = frit_build_slice_along(b, frit_build_reshape(b, x, FRIT_INTS(v->size, copies * has)), 1, 0, wants);
    }
    return frit_build_reshape(b, x, type.shape);
}

static const frit_node *other_like(batched *v, frit_type type) {
    if (one_in(v->g.d, 8))
        return frit_build_iota(v->g.b, type, roll(v->g.d, 0, type.shape.count - 1));
    return one_in(v->g.d, 8) ? small_whole_numbers(&v->g, type) : fit_members(v, pick(&v->g), type);
}

/* Each member reads or writes a place of its own along dimension 1, or all the same place. */
static const frit_node *index_members(batched *v, const frit_node *x) {
    frit_builder *b = v->g.b;
    bool is_shared = one_in(v->g.d, 2);
    const frit_node *places = is_shared ? frit_build_reshape(b, v->counter, FRIT_INTS(1))
                                        : fit_members(v, pick(&v->g), (frit_type){FRIT_I32, FRIT_INTS(v->size, 1)});
    places = frit_build_binary(b, FRIT_OP_AND, places, number(b, FRIT_I32, 3));
    int rank = x->type.shape.count;
    frit_dims sizes = frit_dims_of(x->type.shape), windows = frit_dims_range(!is_shared, rank - 1 - !is_shared);
    frit_ints batching = is_shared ? FRIT_NO_INTS : FRIT_INTS(0);
    sizes.at[1] = 1;
    sizes.at[0] = is_shared ? v->size : 1;
    frit_gather_attrs read = {FRIT_VIEW(windows), FRIT_INTS(1), batching,        batching,
                              FRIT_INTS(1),       !is_shared,   FRIT_VIEW(sizes)};
    const frit_node *rows =
        frit_build(b, (frit_node){.op = FRIT_OP_GATHER, FRIT_OPERANDS(x, places), .attrs.gather = &read});
    if (one_in(v->g.d, 3))
        return rows;
    frit_scatter_attrs write = {FRIT_VIEW(windows), FRIT_INTS(1),           batching, batching, FRIT_INTS(1),
                                !is_shared,         .unique_indices = false};
    const frit_function *region = one_in(v->g.d, 3) ? frit_build_combiner(b, FRIT_OP_ADD, x->type.dtype)
                                                    : frit_build_overwriter(b, x->type.dtype);
    frit_node scatter = {FRIT_OP_SCATTER, FRIT_OPERANDS(x, places, other_like(v, rows->type)), .regions = &region,
                         .region_count = 1, .attrs.scatter = &write};
    return frit_build_result(b, frit_build(b, scatter), 0);
}

static const frit_node *multiply_members(batched *v, const frit_node *x) {
    frit_builder *b = v->g.b;
    x = frit_build_convert(b, frit_build_convert(b, frit_build_convert(b, x, FRIT_I32), FRIT_I8), FRIT_F32);
    frit_ints shape = x->type.shape;
    int64_t width = ROLL_AMONG(v->g.d, 1, 2, 6, 20);
    const frit_node *weights = small_whole_numbers(&v->g, (frit_type){FRIT_F32, FRIT_INTS(shape.at[1], width)});
    frit_dims kept = frit_dims_other(shape.count, FRIT_INTS(1), FRIT_NO_INTS),
              result = frit_dims_pick(shape, FRIT_VIEW(kept));
    frit_dims_push(&result, width);
    frit_dot_attrs attrs = {.lhs_contracting_dimensions = FRIT_INTS(1), .rhs_contracting_dimensions = FRIT_INTS(0)};
    const frit_node *dot = frit_build(b, (frit_node){FRIT_OP_DOT, FRIT_OPERANDS(x, weights),
                                                     .type = {FRIT_F32, FRIT_VIEW(result)}, .attrs.dot = &attrs});
    return frit_build_convert(b, dot, FRIT_I32);
}

static const frit_node *rearrange_members(batched *v, const frit_node *x) {
    frit_builder *b = v->g.b;
    int d = (int)roll(v->g.d, 1, x->type.shape.count - 1);
    int64_t size = x->type.shape.at[d], cut = roll(v->g.d, 1, size);
    switch (roll(v->g.d, 0, 9)) {
    case 0: return frit_build_slice_along(b, x, d, size - cut, size);
    case 1: return size > 5 ? x : frit_build_concatenate(b, FRIT_NODES(x, other_like(v, x->type)), 2, d);
    case 2: return frit_build_reverse(b, x, FRIT_INTS(d));
    case 3: return frit_build_reduce(b, one_in(v->g.d, 2) ? FRIT_OP_ADD : FRIT_OP_MAXIMUM, x, FRIT_INTS(d));
    case 4: return frit_build_running_sum(b, x, d, one_in(v->g.d, 2));
    case 5: return frit_build_dynamic_slice_along(b, x, d, v->counter, cut);
    case 6:
        return frit_build_dynamic_update_along(b, x, other_like(v, frit_build_slice_along(b, x, d, 0, cut)->type), d,
                                               v->counter);
    case 7: return multiply_members(v, x);
    default: return index_members(v, x);
    }
}

/* A remainder is exact, and costly enough for a short loop to be worth cutting. */
static const frit_node *combine_members(batched *v, const frit_node *x) {
    frit_builder *b = v->g.b;
    frit_dims order =
        one_in(v->g.d, 4) ? roll_permutation(v->g.d, x->type.shape.count) : frit_dims_range(0, x->type.shape.count);
    frit_dims back = frit_dims_inverse(FRIT_VIEW(order));
    const frit_node *y = frit_build_transpose(b, other_like(v, x->type), FRIT_VIEW(order));
    x = frit_build_binary(b, (frit_op)ROLL_AMONG(v->g.d, FRIT_OP_ADD, FRIT_OP_MULTIPLY, FRIT_OP_XOR, FRIT_OP_SUBTRACT),
                          frit_build_transpose(b, x, FRIT_VIEW(order)), y);
    x = frit_build_binary(b, FRIT_OP_REMAINDER, x, number(b, x->type.dtype, ROLL_AMONG(v->g.d, 7, 101, 127)));
    return frit_build_transpose(b, x, FRIT_VIEW(back));
}

static const frit_node *build_batched_control(batched *v, const frit_node *x);

static void take_batched_step(batched *v) {
    const frit_node *x = pick(&v->g);
    if (one_in(v->g.d, 60))
        x = frit_build_reverse(v->g.b, x, FRIT_INTS(0));
    else if (v->g.depth < MAX_NESTING && one_in(v->g.d, 10))
        x = build_batched_control(v, x);
    else
        x = x->type.shape.count > 1 && one_in(v->g.d, 2) ? rearrange_members(v, x) : combine_members(v, x);
    FRIT_PUSH(v->g.b->arena, v->g.pool, x);
}

static batched begin_batched(const batched *outer, frit_builder *b, const frit_node *const *operands, int count,
                             const frit_node **parameters) {
    *b = frit_builder_nested(outer->g.b);
    batched v = *outer;
    v.g.b = b;
    v.g.depth++;
    v.g.pool.count = v.g.pool.capacity = 0;
    for (int k = 0; k < count; k++) {
        parameters[k] = frit_build_parameter(b, operands[k]->type);
        if (k >= FIRST_ARRAY)
            FRIT_PUSH(b->arena, v.g.pool, parameters[k]);
    }
    v.counter = parameters[COUNTER];
    return v;
}

/* With a `trips` for each member, the first array counts that member's. */
static const frit_node *goes_on(frit_builder *b, const frit_node *const *carries) {
    return frit_build_compare(b, FRIT_LT, carries[carries[TRIPS]->type.shape.count ? FIRST_ARRAY : COUNTER],
                              carries[TRIPS]);
}

static const frit_function *roll_batched_body(const batched *outer, const frit_node *const *operands, int count) {
    frit_builder b;
    const frit_node *carries[MOST_CARRIES], *results[MOST_CARRIES];
    batched v = begin_batched(outer, &b, operands, count, carries);
    bool is_masked = carries[TRIPS]->type.shape.count > 0;
    for (int64_t steps = roll(v.g.d, 2, 7); steps > 0; steps--)
        take_batched_step(&v);
    results[COUNTER] = frit_build_binary(&b, FRIT_OP_ADD, v.counter, number(&b, FRIT_I32, 1));
    results[TRIPS] = carries[TRIPS];
    for (int k = FIRST_ARRAY; k < count; k++) {
        frit_type type = carries[k]->type;
        if (k == FIRST_ARRAY && is_masked)
            results[k] = frit_build_binary(&b, FRIT_OP_ADD, carries[k], number(&b, type.dtype, 1));
        else if (type.shape.count > 1 && one_in(v.g.d, 3))
            results[k] = fit_members(&v, index_members(&v, carries[k]), type);
        else
            results[k] = one_in(v.g.d, 6) ? carries[k] : combine_members(&v, fit_members(&v, pick(&v.g), type));
        if (is_masked && results[k] != carries[k] && !one_in(v.g.d, 15))
            results[k] = frit_build_select(&b, frit_build_broadcast(&b, goes_on(&b, carries), type.shape, FRIT_INTS(0)),
                                           results[k], carries[k]);
    }
    return frit_builder_end(&b, (frit_str){0}, results, count);
}

static const frit_function *build_batched_condition(const batched *outer, const frit_node *const *operands, int count) {
    frit_builder b;
    const frit_node *carries[MOST_CARRIES];
    batched v = begin_batched(outer, &b, operands, count, carries);
    const frit_node *test = goes_on(&b, carries);
    if (test->type.shape.count)
        test = frit_build_reduce(&b, FRIT_OP_OR, test, FRIT_INTS(0));
    if (one_in(v.g.d, 6))
        test = frit_build_binary(&b, FRIT_OP_AND, test,
                                 frit_build_compare(&b, FRIT_LT, v.counter, number(&b, FRIT_I32, 2)));
    return frit_builder_end(&b, (frit_str){0}, &test, 1);
}

/* A case, a scan or a `while` with trips for each member. Its other results join the pool. */
static const frit_node *build_batched_control(batched *v, const frit_node *x) {
    frit_builder *b = v->g.b;
    bool is_case = v->g.depth && one_in(v->g.d, 3), is_masked = !is_case && one_in(v->g.d, 2);
    frit_type counts = {FRIT_I32, FRIT_INTS(v->size)};
    const frit_node *all[1 + MOST_CARRIES] = {v->counter, number(b, FRIT_I32, 0)}, **operands = all + 1;
    int count = (int)roll(v->g.d, FIRST_ARRAY + 2, v->g.depth ? FIRST_ARRAY + 2 : MOST_CARRIES);
    operands[TRIPS] =
        frit_build_binary(b, FRIT_OP_AND, is_masked ? fit_members(v, x, counts) : v->counter, number(b, FRIT_I32, 3));
    /* So that whole parts are done early, and at different times. */
    if (is_masked && one_in(v->g.d, 2))
        operands[TRIPS] =
            frit_build_binary(b, FRIT_OP_DIVIDE, frit_build_iota(b, counts, 0), number(b, FRIT_I32, v->size / 4 + 1));
    operands[FIRST_ARRAY] = frit_build_number(b, counts, 0);
    for (int k = FIRST_ARRAY + 1; k < count; k++) {
        frit_dims shape = roll_member_shape(v);
        operands[k] =
            k == count - 1 ? x : other_like(v, (frit_type){one_in(v->g.d, 4) ? FRIT_I64 : FRIT_I32, FRIT_VIEW(shape)});
    }
    const frit_function *regions[2];
    regions[0] = (is_case ? roll_batched_body : build_batched_condition)(v, operands, count);
    regions[1] = roll_batched_body(v, operands, count);
    const frit_node *op =
        frit_build(b, (frit_node){is_case ? FRIT_OP_CASE : FRIT_OP_WHILE, .operands = operands - is_case,
                                  .operand_count = count + is_case, .regions = regions, .region_count = 2});
    for (int k = FIRST_ARRAY; k < count - 1; k++)
        FRIT_PUSH(b->arena, v->g.pool, frit_build_result(b, op, k));
    x = frit_build_result(b, op, count - 1);
    if (one_in(v->g.d, 8))
        x = frit_build_binary(b, FRIT_OP_ADD, x,
                              frit_build_convert(b, frit_build_result(b, op, COUNTER), x->type.dtype));
    return x;
}

void make_batched_loop(generator *g, const frit_node *x) {
    batched v = {*g, .size = g->is_large ? ROLL_AMONG(g->d, 256, 500, 512, 777) : ROLL_AMONG(g->d, 8, 16, 17, 40, 64)};
    frit_dims shape = roll_member_shape(&v);
    frit_type type = {FRIT_I32, FRIT_VIEW(shape)};
    x = frit_build_binary(g->b, FRIT_OP_XOR, value_holding(g, type, roll_elements(g->d, g->b->arena, type)),
                          frit_dtype_is(x->type.dtype, FRIT_KIND_BITS) ? fit(g, x, type)
                                                                       : frit_build_iota(g->b, type, 0));
    v.counter = value_holding(g, frit_scalar_type(FRIT_I32),
                              FRIT_COPY(g->b->arena, int32_t, &(int32_t){(int32_t)roll(g->d, 1, 3)}, 1));
    v.g.inputs = g->inputs;
    v.g.pool.count = v.g.pool.capacity = 0;
    FRIT_PUSH(g->b->arena, v.g.pool, x);
    x = build_batched_control(&v, x);
    g->inputs = v.g.inputs;
    for (int i = 1; i < v.g.pool.count; i++)
        offer(g, v.g.pool.at[i]);
    offer(g, x);
}

/* Its carries are the counter, a state, a stack of states and a sum. The first loop fills the stack, and the second
 * reads it. Both may add the members up. */
static const frit_node *build_stacking_loop(const batched *outer, const frit_node *const *starts, int64_t trips,
                                            bool fills) {
    enum { STATE = 1, STACK, SUM, COUNT };
    frit_builder builders[2], *b = &builders[1];
    const frit_node *carries[COUNT];
    begin_batched(outer, &builders[0], starts, COUNT, carries);
    const frit_node *test = frit_build_compare(builders, FRIT_LT, carries[COUNTER], number(builders, FRIT_I32, trips));
    batched v = begin_batched(outer, b, starts, COUNT, carries);
    frit_type type = carries[STATE]->type;
    const frit_node *row = frit_build_dynamic_slice_along(b, carries[STACK], 0, v.counter, 1);
    v.g.pool.at[0] = carries[STATE];
    v.g.pool.at[1] = fills ? carries[STATE] : frit_build_reshape(b, row, type.shape);
    for (int64_t steps = roll(v.g.d, 3, 6); steps > 0; steps--)
        take_batched_step(&v);
    carries[STATE] = combine_members(&v, fit_members(&v, pick(&v.g), type));
    if (fills)
        carries[STACK] = frit_build_dynamic_update_along(
            b, carries[STACK], frit_build_reshape(b, carries[STATE], row->type.shape), 0, v.counter);
    const frit_node *term = frit_build_reduce(b, FRIT_OP_ADD, carries[STATE], FRIT_INTS(0));
    if (one_in(v.g.d, 3))
        term = frit_build_binary(
            b, (frit_op)ROLL_AMONG(v.g.d, FRIT_OP_MULTIPLY, FRIT_OP_MULTIPLY, FRIT_OP_ADD, FRIT_OP_XOR), term,
            v.counter);
    if (!one_in(v.g.d, 4))
        carries[SUM] = frit_build_binary(b, one_in(v.g.d, 12) ? FRIT_OP_MAXIMUM : FRIT_OP_ADD, carries[SUM], term);
    carries[COUNTER] = frit_build_binary(b, FRIT_OP_ADD, v.counter, number(b, FRIT_I32, 1));
    const frit_function *regions[] = {frit_builder_end(builders, (frit_str){0}, &test, 1),
                                      frit_builder_end(b, (frit_str){0}, carries, COUNT)};
    return frit_build(outer->g.b, (frit_node){FRIT_OP_WHILE, .operands = starts, .operand_count = COUNT,
                                              .regions = regions, .region_count = 2});
}

void make_batched_chain(generator *g, const frit_node *x) {
    enum { TRIPS_OF_EACH = 12 };
    batched v = {*g, .size = ROLL_AMONG(g->d, 1024, 1024, 1000, 1200, 1531)};
    v.g.depth = MAX_NESTING - 2 + !one_in(g->d, 8);
    frit_type type = {FRIT_I32, FRIT_INTS(v.size, 6)};
    x = value_holding(g, type, roll_elements(g->d, g->b->arena, type));
    const frit_node *starts[] = {number(g->b, FRIT_I32, 0), x,
                                 frit_build_number(g->b, (frit_type){FRIT_I32, FRIT_INTS(TRIPS_OF_EACH, v.size, 6)}, 0),
                                 frit_build_number(g->b, (frit_type){FRIT_I32, FRIT_INTS(6)}, one_in(g->d, 10))};
    const frit_node *first = build_stacking_loop(&v, starts, TRIPS_OF_EACH, true);
    if (one_in(g->d, 2))
        offer(g, frit_build_unary(g->b, FRIT_OP_NEGATE, frit_build_result(g->b, first, (int)ROLL_AMONG(g->d, 1, 3))));
    for (int k = 1; k < 3 + one_in(g->d, 3); k++)
        starts[k] = frit_build_result(g->b, first, k);
    starts[1] = one_in(g->d, 8) ? frit_build_reverse(g->b, starts[1], FRIT_INTS(0))
                                : frit_build_binary(g->b, FRIT_OP_ADD, starts[1], x);
    const frit_node *second = build_stacking_loop(&v, starts, TRIPS_OF_EACH, false);
    offer(g, frit_build_result(g->b, second, 1));
    offer(g, frit_build_result(g->b, second, 3));
}

/* Each trip computes long on a row of its own, and adds the little that it gets to some carries. */
void make_summing_loop(generator *g, const frit_node *x) {
    enum { ROWS = 1, FIRST_SUM, COUNT = 5, TRIP_COUNT = 16, WIDTH = 4000 };
    int64_t first = ROLL_AMONG(g->d, 0, 0, 3, -2);
    frit_type rows = {FRIT_I32, FRIT_INTS(TRIP_COUNT, WIDTH)}, sum = {FRIT_I32, FRIT_INTS(4)};
    const frit_node *starts[COUNT] = {number(g->b, FRIT_I32, first),
                                      value_holding(g, rows, roll_elements(g->d, g->b->arena, rows))};
    for (int k = FIRST_SUM; k < COUNT; k++)
        starts[k] = fit(g, x, one_in(g->d, 2) ? sum : frit_scalar_type(FRIT_I32));
    frit_builder builders[] = {frit_builder_nested(g->b), frit_builder_nested(g->b)}, *b = &builders[1];
    const frit_node *carries[COUNT], *test = NULL;
    for (int r = 0; r < 2; r++) {
        for (int k = 0; k < COUNT; k++)
            carries[k] = frit_build_parameter(&builders[r], starts[k]->type);
        test =
            r ? test
              : frit_build_compare(builders, FRIT_LT, carries[COUNTER], number(builders, FRIT_I32, first + TRIP_COUNT));
    }
    const frit_node *row = frit_build_dynamic_slice_along(b, carries[ROWS], 0, carries[COUNTER], 1);
    for (int64_t divisor = 1009; divisor > 1000; divisor -= 2)
        row = frit_build_binary(b, FRIT_OP_REMAINDER, frit_build_binary(b, FRIT_OP_MULTIPLY, row, row),
                                number(b, FRIT_I32, divisor));
    for (int k = FIRST_SUM; k < COUNT; k++) {
        bool is_scalar = !carries[k]->type.shape.count || one_in(g->d, 3);
        const frit_node *term = frit_build_reduce(b, FRIT_OP_ADD, frit_build_reshape(b, row, FRIT_INTS(4, WIDTH / 4)),
                                                  is_scalar ? FRIT_INTS(0, 1) : FRIT_INTS(1));
        if (k > FIRST_SUM && frit_type_equal(carries[k - 1]->type, term->type) && one_in(g->d, 5))
            term = frit_build_binary(b, FRIT_OP_XOR, term, carries[k - 1]);
        term = one_in(g->d, 8) ? number(b, FRIT_I32, 3) : term;
        carries[k] = frit_build_binary(b, (frit_op)ROLL_AMONG(g->d, FRIT_OP_ADD, FRIT_OP_SUBTRACT, FRIT_OP_MULTIPLY),
                                       term, carries[k]);
    }
    carries[COUNTER] = frit_build_binary(b, FRIT_OP_ADD, carries[COUNTER], number(b, FRIT_I32, 1));
    const frit_function *regions[] = {frit_builder_end(builders, (frit_str){0}, &test, 1),
                                      frit_builder_end(b, (frit_str){0}, carries, COUNT)};
    offer(g, frit_build(g->b, (frit_node){FRIT_OP_WHILE, .operands = starts, .operand_count = COUNT, .regions = regions,
                                          .region_count = 2}));
}

/* x[slope * i + offset], with JAX's wrap-around of a negative index. */
static const frit_node *build_row(frit_builder *b, const frit_node *i, int64_t slope, int64_t offset, int64_t rows) {
    const frit_node *row = frit_build_binary(b, FRIT_OP_MULTIPLY, i, number(b, i->type.dtype, slope));
    row = frit_build_binary(b, FRIT_OP_ADD, row, number(b, i->type.dtype, offset));
    return frit_build_select(b, frit_build_compare(b, FRIT_LT, row, number(b, i->type.dtype, 0)),
                             frit_build_binary(b, FRIT_OP_ADD, row, number(b, i->type.dtype, rows)), row);
}

static const frit_node *update_row(dice *d, frit_builder *b, const frit_node *x, const frit_node *i, int64_t slope) {
    int64_t rows = x->type.shape.at[0], base = slope < 0 ? ROLL_AMONG(d, slope, rows + slope) : 0,
            span = frit_max(slope, -slope);
    int64_t from = base + roll(d, 0, span - 1) + (one_in(d, 6) ? ROLL_AMONG(d, -1, 1, span) : 0);
    const frit_node *row = frit_build_dynamic_slice_along(b, x, 0, build_row(b, i, slope, from, rows), 1);
    row = frit_build_binary(b, FRIT_OP_ADD, frit_build_binary(b, FRIT_OP_MULTIPLY, row, row),
                            frit_build_convert(b, i, FRIT_I32));
    row = frit_build_binary(b, FRIT_OP_REMAINDER, row, number(b, FRIT_I32, 1009));
    const frit_node *to = build_row(b, i, slope, base + roll(d, 0, span - 1) + one_in(d, 12), rows);
    if (one_in(d, 2))
        return frit_build_dynamic_update_along(b, x, row, 0, to);
    const frit_function *region = frit_build_overwriter(b, FRIT_I32);
    frit_scatter_attrs attrs = {FRIT_INTS(0, 1), .scatter_dims_to_operand_dims = FRIT_INTS(0)};
    frit_node scatter = {FRIT_OP_SCATTER, FRIT_OPERANDS(x, frit_build_reshape(b, to, FRIT_INTS(1)), row),
                         .regions = &region, .region_count = 1, .attrs.scatter = &attrs};
    return frit_build_result(b, frit_build(b, scatter), 0);
}

/* The carries are the counter, the outer loop's counter, and the array. An inner loop has a `slope` of its outer one.
 */
static const frit_node *build_trips(dice *d, frit_builder *outer, const frit_node *const *starts, int64_t trips,
                                    int64_t slope, bool is_inner, bool is_backward) {
    frit_builder builders[] = {frit_builder_nested(outer), frit_builder_nested(outer)}, *b = &builders[1];
    const frit_node *carries[3], *test = NULL;
    for (int r = 0; r < 2; r++) {
        for (int k = 0; k < 3; k++)
            carries[k] = frit_build_parameter(&builders[r], starts[k]->type);
        test = r ? test
                 : frit_build_compare(builders, FRIT_LT, carries[0], number(builders, starts[0]->type.dtype, trips));
    }
    const frit_node *i = carries[is_inner];
    i = is_backward ? frit_build_binary(b, FRIT_OP_SUBTRACT, number(b, i->type.dtype, trips - 1), i) : i;
    carries[2] = update_row(d, b, carries[2], i, slope);
    if (!is_inner && one_in(d, 3))
        carries[2] = build_trips(d, b, FRIT_NODES(number(b, FRIT_I32, 0), i, carries[2]), 2, slope, true, false);
    carries[0] = frit_build_binary(b, FRIT_OP_ADD, carries[0], number(b, starts[0]->type.dtype, 1));
    const frit_function *regions[] = {frit_builder_end(builders, (frit_str){0}, &test, 1),
                                      frit_builder_end(b, (frit_str){0}, carries, 3)};
    frit_node loop = {FRIT_OP_WHILE, .operands = starts, .operand_count = 3, .regions = regions, .region_count = 2};
    return frit_build_result(outer, frit_build(outer, loop), 2);
}

const frit_node *build_row_updates(generator *g, int64_t trips, int64_t width, bool is_backward) {
    int64_t slope = ROLL_AMONG(g->d, 1, 1, 2, 3, -1, -2);
    frit_type type = {FRIT_I32, FRIT_INTS(trips * frit_max(slope, -slope) + one_in(g->d, 4), width)};
    const frit_node *zero = number(g->b, one_in(g->d, 2) ? FRIT_I32 : FRIT_I64, 0);
    const frit_node *x = value_holding(g, type, roll_elements(g->d, g->b->arena, type));
    return build_trips(g->d, g->b, FRIT_NODES(zero, zero, x), trips, slope, false, is_backward);
}

void make_row_updates(generator *g, const frit_node *x) {
    (void)x;
    offer(g, build_row_updates(g, roll(g->d, 2, 12), ROLL_AMONG(g->d, 1, 3, 40), false));
}
