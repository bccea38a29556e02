/* Makes formulas of bf16 values, whose roundings may be left out. */
#include "random/generator.h"

enum { MOST_STEPS = 5 };

/* Some of its inner values have several readers, and some are offered too. */
void make_bf16_formula(generator *g, const frit_node *x) {
    const frit_node *values[MOST_STEPS + 1] = {frit_build_convert(g->b, x, FRIT_BF16)};
    int steps = (int)roll(g->d, 2, MOST_STEPS);
    for (int i = 0; i < steps; i++) {
        frit_op op =
            (frit_op)ROLL_AMONG(g->d, FRIT_OP_ADD, FRIT_OP_SUBTRACT, FRIT_OP_MULTIPLY, FRIT_OP_DIVIDE, FRIT_OP_MAXIMUM,
                                FRIT_OP_NEGATE, g->avoids_rounding ? FRIT_OP_ABS : FRIT_OP_TANH);
        const frit_node *other = one_in(g->d, 3) ? values[roll(g->d, 0, i)] : value_of(g, values[0]->type);
        values[i + 1] = frit_ops[op].operand_count == 1 ? frit_build_unary(g->b, op, values[i])
                                                        : frit_build_binary(g->b, op, values[i], other);
        if (one_in(g->d, 6))
            offer(g, values[i]);
    }
    if (one_in(g->d, 4))
        make_reduce(g, frit_build_convert(g->b, values[steps], FRIT_F32));
    else
        offer(g, values[steps]);
}
