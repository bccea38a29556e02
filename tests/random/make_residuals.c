/* Makes two loops as a scan and its gradient are: the first stacks values, some of which follow from others, and the
 * second reads them. */
#include "random/generator.h"

enum { COUNTER, STATE, FIRST_STACK, MOST_STACKS = 5 };

static const frit_node *build_loop(generator *g, const frit_node *const *starts, int count, int64_t trips,
                                   const frit_function *body) {
    frit_builder b = frit_builder_nested(g->b);
    const frit_node *counter = frit_build_parameter(&b, starts[COUNTER]->type);
    for (int k = 1; k < count; k++)
        frit_build_parameter(&b, starts[k]->type);
    const frit_node *goes_on =
        frit_build_compare(&b, FRIT_LT, counter, frit_build_number(&b, counter->type, (double)trips));
    const frit_function *regions[] = {frit_builder_end(&b, (frit_str){0}, &goes_on, 1), body};
    return frit_build(
        g->b,
        (frit_node){
            .op = FRIT_OP_WHILE, .operands = starts, .operand_count = count, .regions = regions, .region_count = 2});
}

static const frit_function *roll_body(generator *g, const frit_node *const *starts, int count, bool is_first) {
    frit_builder b = frit_builder_nested(g->b);
    const frit_node *carries[FIRST_STACK + MOST_STACKS] = {0}, *values[MOST_STACKS + 1];
    for (int k = 0; k < count; k++)
        carries[k] = frit_build_parameter(&b, starts[k]->type);
    const frit_node *counter = carries[COUNTER], *state = values[0] = carries[STATE];
    const frit_node *layer = frit_build_binary(&b, FRIT_OP_SUBTRACT,
                                               frit_build_number(&b, counter->type, (double)roll(g->d, 1, 4)), counter);
    for (int k = FIRST_STACK, made = 1; k < count; k++, made++) {
        if (!is_first) {
            const frit_node *read =
                frit_build_dynamic_slice_along(&b, carries[k], 0, one_in(g->d, 12) ? counter : layer, 1);
            state = frit_build_binary(&b, k % 2 ? FRIT_OP_ADD : FRIT_OP_SUBTRACT, state, read);
            continue;
        }
        const frit_node *other =
            one_in(g->d, 2) ? frit_build_number(&b, state->type, 2) : values[roll(g->d, 0, made - 1)];
        frit_op op = (frit_op)ROLL_AMONG(g->d, FRIT_OP_ADD, FRIT_OP_SUBTRACT, FRIT_OP_MULTIPLY, FRIT_OP_MAXIMUM);
        state = values[made] = frit_build_binary(&b, op, other, values[roll(g->d, 0, made - 1)]);
        carries[k] = frit_build_dynamic_update_along(&b, carries[k], one_in(g->d, 5) ? values[0] : state, 0, counter);
    }
    carries[STATE] = state;
    carries[COUNTER] = frit_build_binary(&b, FRIT_OP_ADD, counter, frit_build_number(&b, counter->type, 1));
    return frit_builder_end(&b, (frit_str){0}, carries, count);
}

void make_residuals(generator *g, const frit_node *x) {
    int64_t trips = roll(g->d, 2, 4), width = roll(g->d, 2, 70);
    int count = FIRST_STACK + (int)roll(g->d, 2, MOST_STACKS);
    frit_dtype dtype = (frit_dtype)ROLL_AMONG(g->d, FRIT_I32, FRIT_I32, FRIT_U8, FRIT_F32, FRIT_F64);
    const frit_node *starts[FIRST_STACK + MOST_STACKS] = {frit_build_number(g->b, frit_scalar_type(FRIT_I32), 0),
                                                          fit(g, x, (frit_type){dtype, FRIT_INTS(1, width)})};
    for (int k = FIRST_STACK; k < count; k++)
        starts[k] = frit_build_number(g->b, (frit_type){dtype, FRIT_INTS(trips + one_in(g->d, 15), width)}, 3);
    const frit_node *first = build_loop(g, starts, count, trips, roll_body(g, starts, count, true));
    for (int k = STATE; k < count; k++)
        starts[k] = frit_build_result(g->b, first, k);
    if (one_in(g->d, 4))
        offer(g, starts[roll(g->d, STATE, count - 1)]);
    offer(g, frit_build_result(g->b, build_loop(g, starts, count, trips, roll_body(g, starts, count, false)), STATE));
}
