#include "ir/compose.h"
#include "ir/verify.h"
#include "support/test.h"

/* The sum of the negation of a parameter, with handles by which to damage it. */
typedef struct sample {
    frit_arena *arena;
    frit_function *function;
    frit_node *negation, *reduction;
} sample;

static sample new_sample(frit_arena *arena) {
    frit_builder b = frit_builder_begin(arena);
    const frit_node *x = frit_build_parameter(&b, (frit_type){FRIT_F32, FRIT_INTS(4)});
    const frit_node *negation = frit_build_unary(&b, FRIT_OP_NEGATE, x);
    const frit_node *sum = frit_build_reduce(&b, FRIT_OP_ADD, negation, FRIT_INTS(0));
    return (sample){arena, (frit_function *)frit_builder_end(&b, frit_str_of("main"), &sum, 1), (frit_node *)negation,
                    (frit_node *)sum->operands[0]};
}

static void verify_sample(void *context) {
    frit_verify(((sample *)context)->arena, ((sample *)context)->function);
}

#define CHECK_DAMAGE(damage, words)                        \
    do {                                                   \
        sample s = new_sample(arena);                      \
        verify_sample(&s);                                 \
        (damage);                                          \
        CHECK_ERROR(frit_catch(verify_sample, &s), words); \
    } while (0)

TEST(damage_is_found) {
    CHECK_DAMAGE(s.negation->id = 0, "believes that it is node 0");
    CHECK_DAMAGE(s.negation->type.dtype = FRIT_F64, "should have tensor<4xf32>");
    CHECK_DAMAGE(s.negation->operands = s.function->results, "not an earlier node");
    CHECK_DAMAGE(s.negation->operands = new_sample(arena).function->nodes, "of the same function");
    CHECK_DAMAGE(s.function->parameter_count = 2, "out of place");
    CHECK_DAMAGE(s.function->has_effects = true, "whether it has effects");
    CHECK_DAMAGE(s.function->results = s.function->nodes + s.reduction->id, "not one of its values");
    CHECK_DAMAGE(((frit_node *)s.reduction->regions[0]->results[0])->op = FRIT_OP_XOR, "stablehlo.xor");
}
