#include "ir/compose.h"
#include "ir/eval/eval.h"
#include "passes/expand_random.h"
#include "support/test.h"

/* Gives the op's state and bits, and then its expansion's. */
static void generate(frit_arena *arena, frit_rng_algorithm algorithm, frit_ints state, frit_type type,
                     const void *values[4]) {
    frit_builder b = frit_builder_begin(arena);
    frit_type types[] = {{FRIT_U64, FRIT_INTS(state.count)}, type};
    const frit_node *input = frit_build_parameter(&b, types[0]);
    const frit_node *node =
        frit_build(&b, (frit_node){FRIT_OP_RNG_BIT_GENERATOR, FRIT_OPERANDS(input), .result_types = types,
                                   .result_count = 2, .attrs.rng = &(frit_rng_attrs){algorithm}});
    const frit_node *results[4] = {frit_build_result(&b, node, 0), frit_build_result(&b, node, 1)};
    frit_expand_rng_bits(&b, node, input, results + 2);
    CHECK(frit_type_equal(results[2]->type, types[0]) && frit_type_equal(results[3]->type, type));
    frit_evaluate(arena, frit_builder_end(&b, (frit_str){0}, results, 4), (const void *[]){state.at}, values);
}

TEST(expansion_gives_the_evaluators_bits) {
    const frit_ints shapes[] = {FRIT_NO_INTS,    FRIT_INTS(0),       FRIT_INTS(7),      FRIT_INTS(3, 4),
                                FRIT_INTS(3, 5), FRIT_INTS(5, 3, 5), FRIT_INTS(3, 2, 4)};
    const frit_dtype dtypes[] = {FRIT_U8, FRIT_U16, FRIT_I32, FRIT_U32, FRIT_U64, FRIT_F32};
    const int64_t state[] = {0x0123456789ABCDEF, -2, 77}; /* The counter is about to carry. */
    for (int variant = 0; variant < 4; variant++) {
        frit_ints words = {state, variant == 3 ? 3 : 2};
        for (size_t s = 0; s < FRIT_COUNT(shapes); s++) {
            for (size_t d = 0; d < FRIT_COUNT(dtypes); d++) {
                const void *values[4];
                frit_type type = {dtypes[d], shapes[s]};
                generate(arena, (frit_rng_algorithm)frit_min(variant, FRIT_RNG_PHILOX), words, type, values);
                CHECK(memcmp(values[0], values[2], (size_t)words.count * sizeof *state) == 0);
                CHECK(memcmp(values[1], values[3], (size_t)frit_type_bytes(type)) == 0);
            }
        }
    }
}

/* The expected words are those of jax.lax.rng_bit_generator on XLA. */
TEST(expansion_gives_xlas_bits) {
    const void *values[4];
    generate(arena, FRIT_RNG_THREE_FRY, FRIT_INTS(1, 2), (frit_type){FRIT_U32, FRIT_INTS(3)}, values);
    CHECK(memcmp(values[3], (uint32_t[]){0x0296E954, 0x802FD53B, 0xED3492D3}, 3 * sizeof(uint32_t)) == 0);
    generate(arena, FRIT_RNG_DEFAULT, FRIT_INTS(1, 2), (frit_type){FRIT_U32, FRIT_INTS(5)}, values);
    CHECK(memcmp(values[3], (uint32_t[]){0x7D34A749, 0xA9B8BBE8, 0x7BA423D7, 0x2FB324D9, 0x6CF923FE},
                 5 * sizeof(uint32_t)) == 0);
}
