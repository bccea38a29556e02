/* Makes two loops as a scan and its gradient are: the first stacks values, some of which follow from others, and the
 * second reads them. */
#include "passes/counted_loops.h"
#include "random/generator.h"

enum { COUNTER, STATE, FIRST_STACK, MOST_STACKS = 5 };

/* The second loop reads the layers last first if `mirror` is the last layer. */
typedef struct shape {
    int64_t trips, mirror;
    bool is_reversed;
} shape;

static const frit_function *roll_body(generator *g, const frit_node *const *starts, int count, shape s, bool is_first) {
    FRIT_ASSERT(count > FIRST_STACK);
    frit_builder b = frit_builder_nested(g->b);
    const frit_node *carries[FIRST_STACK + MOST_STACKS] = {0}, *values[MOST_STACKS + 1];
    for (int k = 0; k < count; k++)
        carries[k] = frit_build_parameter(&b, starts[k]->type);
    const frit_node *counter = carries[COUNTER], *state = values[0] = carries[STATE];
    const frit_node *mirrored =
        frit_build_binary(&b, FRIT_OP_SUBTRACT, frit_build_number(&b, counter->type, (double)s.mirror), counter);
    const frit_node *layer = is_first == s.is_reversed ? mirrored : counter;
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
        carries[k] = frit_build_dynamic_update_along(&b, carries[k], one_in(g->d, 5) ? values[0] : state, 0, layer);
    }
    /* Reversing it keeps slicing from cutting the loops. */
    carries[STATE] = one_in(g->d, 2) ? frit_build_reverse(&b, state, FRIT_INTS(1)) : state;
    carries[COUNTER] = frit_build_binary(&b, FRIT_OP_ADD, counter, frit_build_number(&b, counter->type, 1));
    return frit_builder_end(&b, (frit_str){0}, carries, count);
}

static const frit_node *build_loop(generator *g, const frit_node **starts, int count, shape s, bool is_first) {
    return frit_build_counted_loop(g->b, (frit_node_list){starts, count, count}, s.trips,
                                   roll_body(g, starts, count, s, is_first));
}

/* Long ones are run from checkpoints under a limit. They are of integers, since rounding errors would swamp floats. */
void make_residuals(generator *g, const frit_node *x) {
    bool is_long = !g->depth && one_in(g->d, 2);
    int64_t trips = roll(g->d, 2, is_long ? 19 : 4), width = roll(g->d, 2, 70);
    shape s = {trips, trips - 1 + (one_in(g->d, 5) ? roll(g->d, -1, 1) : 0), one_in(g->d, 4)};
    int count = FIRST_STACK + (int)roll(g->d, 2, MOST_STACKS);
    frit_dtype dtype = is_long ? FRIT_I32 : (frit_dtype)ROLL_AMONG(g->d, FRIT_I32, FRIT_U8, FRIT_F32, FRIT_F64);
    const frit_node *starts[FIRST_STACK + MOST_STACKS] = {frit_build_number(g->b, frit_scalar_type(FRIT_I32), 0),
                                                          fit(g, x, (frit_type){dtype, FRIT_INTS(1, width)})};
    for (int k = FIRST_STACK; k < count; k++)
        starts[k] = frit_build_number(g->b, (frit_type){dtype, FRIT_INTS(trips + one_in(g->d, 15), width)}, 3);
    const frit_node *first = build_loop(g, starts, count, s, true);
    for (int k = STATE; k < count; k++)
        starts[k] = frit_build_result(g->b, first, k);
    if (one_in(g->d, 4))
        offer(g, starts[roll(g->d, STATE, count - 1)]);
    offer(g, frit_build_result(g->b, build_loop(g, starts, count, s, false), STATE));
}
