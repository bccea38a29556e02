/* Makers of loops, branches, calls and barriers. */
#include "random/generator.h"

enum { MOST_OPERANDS = 6 };

typedef struct values {
    const frit_node *at[MOST_OPERANDS];
    int count;
} values;

/* A loop's counter or a case's index, then `x`, and some others. Those of the type of `x` can trade places with it. */
static values roll_operands(generator *g, const frit_node *first, const frit_node *x) {
    values operands = {{first, x}, 2};
    for (int64_t extra = roll(g->d, 0, g->is_large ? 1 : MOST_OPERANDS - 2); extra > 0; extra--)
        operands.at[operands.count++] = one_in(g->d, 2) ? value_of(g, x->type) : pick(g);
    return operands;
}

static generator begin_region(const generator *outer, frit_builder *b, const frit_node *const *operands, int count) {
    *b = frit_builder_nested(outer->b);
    generator g = *outer;
    g.b = b;
    g.depth++;
    g.pool.count = g.pool.capacity = 0;
    for (int i = 0; i < count; i++)
        FRIT_PUSH(b->arena, g.pool, frit_build_parameter(b, operands[i]->type));
    return g;
}

/* What a region gives for one of its parameters: that, another, an update of it, or something new. */
static const frit_node *roll_successor(generator *g, const frit_node *parameter, int parameter_count) {
    frit_type type = parameter->type;
    const frit_node *other = g->pool.at[roll(g->d, 0, parameter_count - 1)];
    if (frit_type_equal(other->type, type) && one_in(g->d, 2))
        return other;
    if (one_in(g->d, 8))
        return parameter;
    if (one_in(g->d, 4))
        return frit_build_binary(g->b, FRIT_OP_ADD, parameter, fit(g, pick(g), type));
    if (one_in(g->d, 2)) {
        static maker *const updates[] = {make_update_slice, make_update_slice, make_scatter, make_reverse,
                                         make_stencil};
        updates[roll(g->d, 0, FRIT_COUNT(updates) - 1)](g, parameter);
        return fit(g, g->pool.at[g->pool.count - 1], type);
    }
    return fit(g, pick(g), type);
}

/* The region's results have the types of its parameters. A loop's body adds `step` to the first. */
static const frit_function *roll_region(const generator *outer, const frit_node *const *operands, int count, int step) {
    frit_builder b;
    generator g = begin_region(outer, &b, operands, count);
    const frit_node *results[MOST_OPERANDS];
    take_steps(&g, roll(g.d, 0, g.is_large ? 2 : 5));
    if (step)
        results[0] = frit_build_binary(&b, FRIT_OP_ADD, g.pool.at[0], frit_build_number(&b, operands[0]->type, step));
    for (int i = step != 0; i < count; i++)
        results[i] = roll_successor(&g, g.pool.at[i], count);
    return frit_builder_end(&b, (frit_str){0}, results, count);
}

/* The counter ends the loop, unless the first element of an integer carry does so sooner. */
static const frit_function *roll_condition(const generator *outer, values carries, int step, int64_t end) {
    frit_builder b;
    generator g = begin_region(outer, &b, carries.at, carries.count);
    const frit_node *counter = g.pool.at[0], *last = g.pool.at[carries.count - 1];
    const frit_node *goes_on = frit_build_compare(&b, step > 0 ? FRIT_LT : FRIT_GT, counter,
                                                  frit_build_number(&b, counter->type, (double)end));
    if (frit_dtype_is(last->type.dtype, FRIT_KIND_BITS) && one_in(g.d, 4))
        goes_on = frit_build_binary(&b, FRIT_OP_AND, goes_on, fit(&g, last, goes_on->type));
    return frit_builder_end(&b, (frit_str){0}, &goes_on, 1);
}

static void offer_control(generator *g, frit_op op, values operands, const frit_function *const *regions, int count) {
    frit_node sketch = {.op = op, .operand_count = operands.count, .regions = regions, .region_count = count};
    offer(g, frit_build_like(g->b, &sketch, operands.at));
}

void make_while(generator *g, const frit_node *x) {
    int64_t trips = g->is_large || g->depth ? roll(g->d, 1, 3) : ROLL_AMONG(g->d, 0, 1, 2, 2, 3, 3, 4, 5, 9);
    int step = (int)ROLL_AMONG(g->d, 1, 1, 1, 2, -1);
    int64_t start = step < 0 ? trips : 0;
    frit_type counter = frit_scalar_type(one_in(g->d, 4) ? FRIT_I64 : FRIT_I32);
    values carries = roll_operands(g, value_holding(g, counter, FRIT_COPY(g->b->arena, int64_t, &start, 1)), x);
    const frit_function *regions[2] = {roll_condition(g, carries, step, start + step * trips)};
    regions[1] = roll_region(g, carries.at, carries.count, step);
    offer_control(g, FRIT_OP_WHILE, carries, regions, 2);
}

void make_case(generator *g, const frit_node *x) {
    const frit_function *branches[3];
    int count = (int)roll(g->d, 1, FRIT_COUNT(branches));
    values operands = roll_operands(g, indices_of(g, frit_scalar_type(FRIT_I32), count - 1), x);
    for (int i = 0; i < count; i++)
        branches[i] = roll_region(g, operands.at + 1, operands.count - 1, 0);
    offer_control(g, FRIT_OP_CASE, operands, branches, count);
}

void make_call(generator *g, const frit_node *x) {
    values operands = roll_operands(g, pick(g), x);
    const frit_function *callee = roll_region(g, operands.at, operands.count, 0);
    offer_control(g, FRIT_OP_CALL, operands, &callee, 1);
}

void make_barrier(generator *g, const frit_node *x) {
    const frit_node *first = one_in(g->d, 4) ? frit_build(g->b, (frit_node){.op = FRIT_OP_AFTER_ALL}) : pick(g);
    offer_control(g, FRIT_OP_OPTIMIZATION_BARRIER, roll_operands(g, first, x), NULL, 0);
}
