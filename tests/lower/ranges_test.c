/* Folding by ranges, and tabulation, change no value: random chains of bit ops against the same chains in C. */
#include "base/table.h"
#include "kernel/interpret.h"
#include "lower/tabulate.h"
#include "support/test.h"

enum { CHAINS = 20000, MAX_STEPS = 9 };

typedef struct value {
    frit_value emitted;
    int32_t lanes[FRIT_MAX_LANES];
} value;

static uint32_t below(uint64_t *state, uint32_t end) {
    *state = frit_hash_word(*state, 1);
    return (uint32_t)(*state >> 32) % end;
}

static int32_t compute(frit_opcode op, int32_t a, int32_t b) {
    uint32_t x = (uint32_t)a, y = (uint32_t)b;
    switch (op) {
    case FRIT_K_SHL: return y < 32 ? (int32_t)(x << y) : 0;
    case FRIT_K_SHR_U: return y < 32 ? (int32_t)(x >> y) : 0;
    case FRIT_K_SHR_S: return a >> (y < 32 ? y : 31);
    case FRIT_K_AND: return a & b;
    case FRIT_K_OR: return a | b;
    case FRIT_K_XOR: return a ^ b;
    case FRIT_K_ADD: return (int32_t)(x + y);
    case FRIT_K_SUB: return (int32_t)(x - y);
    case FRIT_K_MIN: return a < b ? a : b;
    case FRIT_K_MAX: return a > b ? a : b;
    default: return -(a < b);
    }
}

/* The second operand is mostly a constant, and that often the last one again, as in a sign extension. */
static value roll_step(frit_emitter *e, uint64_t *state, const value *chain, int count, int32_t *constant) {
    static const frit_opcode ops[] = {FRIT_K_SHL, FRIT_K_SHL, FRIT_K_SHR_U, FRIT_K_SHR_U, FRIT_K_SHR_S,
                                      FRIT_K_AND, FRIT_K_AND, FRIT_K_AND,   FRIT_K_OR,    FRIT_K_XOR,
                                      FRIT_K_ADD, FRIT_K_SUB, FRIT_K_MIN,   FRIT_K_MAX,   FRIT_K_LT};
    static const int32_t constants[] = {0, 1, 3, 4, 4, 7, 8, 15, 15, 16, 24, 28, 31, 32, 240, 255, -8, INT32_MAX};
    frit_opcode op = ops[below(state, FRIT_COUNT(ops))];
    if (below(state, 3))
        *constant = constants[below(state, FRIT_COUNT(constants))];
    const value *a = &chain[count - 1], *b = below(state, 6) ? NULL : &chain[below(state, (uint32_t)count)];
    value result = {.emitted =
                        frit_emit2(e, op, a->emitted, b ? b->emitted : frit_emit_bits(e, FRIT_T_I32, *constant))};
    for (int i = 0; i < e->lanes; i++)
        result.lanes[i] = compute(op, a->lanes[i], b ? b->lanes[i] : *constant);
    return result;
}

static frit_instruction access_to(frit_emitter *e, int argument, int bytes) {
    frit_value address =
        frit_emit(e, (frit_instruction){.op = FRIT_K_ARGUMENT, .type = FRIT_T_INDEX, .immediate = argument});
    return (frit_instruction){.op = FRIT_K_LOAD, .type = FRIT_T_I32, .a = address, .access = {4, bytes, e->lanes}};
}

/* Returns whether tabulation changed the chain. */
static bool check_chain(frit_arena *arena, uint64_t *state) {
    frit_emitter e = frit_emitter_begin(arena, FRIT_MIN_LANES << below(state, 3), false);
    int bytes = 1 << below(state, 3), count = 2 + (int)below(state, MAX_STEPS - 1);
    value chain[MAX_STEPS] = {{.emitted = frit_emit(&e, access_to(&e, 0, bytes))}};
    for (int i = 0; i < e.lanes; i++)
        chain[0].lanes[i] = (int32_t)(below(state, UINT32_MAX) >> (32 - 8 * bytes));
    int32_t constant = 4, found[FRIT_MAX_LANES] = {0};
    for (int i = 1; i < count; i++)
        chain[i] = roll_step(&e, state, chain, i, &constant);
    const value *last = &chain[count - 1];
    frit_instruction store = access_to(&e, 1, 4);
    store.op = FRIT_K_STORE;
    store.type = FRIT_T_NONE;
    store.c = frit_tabulate(&e, last->emitted);
    frit_emit(&e, store);

    frit_kernel kernel = frit_emitter_end(&e, arena);
    frit_verify_kernel(arena, &kernel);
    frit_interpret(&kernel, (int64_t[]){(intptr_t)chain[0].lanes, (intptr_t)found},
                   frit_arena_bytes(arena, frit_interpreter_frame_bytes(&kernel)));
    frit_value_range range = frit_range_of(&e, last->emitted);
    for (int i = 0; i < e.lanes; i++) {
        CHECK_EQ(found[i], last->lanes[i]);
        CHECK(range.min <= found[i] && found[i] <= range.max);
    }
    return store.c != last->emitted;
}

TEST(chains_of_bit_ops_keep_their_values) {
    uint64_t state = 0;
    int tabulated = 0;
    for (int i = 0; i < CHAINS; i++) {
        frit_arena *scratch = frit_arena_child(arena);
        tabulated += check_chain(scratch, &state);
        frit_arena_end(scratch);
    }
    CHECK(tabulated > CHAINS / 20);
}
