/* Seeded random kernels, with nested scopes, variables, and more live values than there are registers.
 * FRIT_TEST_KERNELS sets how many are tried on each machine. */
#include "backends/cpu/jit/harness.h"

#include <stdlib.h>

enum { DEFAULT_KERNELS = 300, MAX_DEPTH = 4, POINTERS = 40, IN_BYTES = 8192, OUT_BYTES = 1 << 18, SLOT_BYTES = 128 };

typedef FRIT_VECTOR(frit_value) values;

typedef struct generator {
    frit_emitter e;
    uint64_t state;
    int active; /* The lanes that are specified. */
    int reach;  /* How far back operands are drawn from. */
    values pool, variables;
    int slots;
} generator;

static int below(generator *g, int limit) {
    return (int)(test_random(&g->state) % (uint64_t)limit);
}

static frit_value_type any_type(generator *g, unsigned types) {
    for (;;) {
        unsigned type = 1U << below(g, 5);
        if (type & types)
            return type;
    }
}

static frit_value small_index(generator *g, frit_value value, int mask) {
    return frit_emit2(&g->e, FRIT_K_AND, value, test_index(&g->e, mask));
}

static frit_value fresh_load(generator *g, frit_value_type type, frit_value offset) {
    frit_access access = test_whole(&g->e, type);
    access.count = g->active;
    access.bytes >>= type == FRIT_T_I32 ? below(g, 3) : 0;
    access.stride = access.bytes * (below(g, 4) ? 1 : below(g, 6) - 2);
    return frit_emit(&g->e, (frit_instruction){.op = FRIT_K_LOAD,
                                               .type = type,
                                               .a = test_argument(&g->e, 1 + below(g, POINTERS)),
                                               .b = offset,
                                               .immediate = below(g, 64) * 8,
                                               .access = access});
}

static frit_value leaf(generator *g, frit_value_type type) {
    if (below(g, 2) && type & FRIT_T_FLOATS)
        return frit_emit_float(&g->e, type, (below(g, 200) - 100) / 8.0);
    if (below(g, 2))
        return frit_emit_bits(&g->e, type, (int64_t)test_random(&g->state) >> (below(g, 2) ? 58 : 0));
    if (type == FRIT_T_INDEX)
        return test_argument(&g->e, 1 + below(g, POINTERS));
    if (type & FRIT_T_INTS && !below(g, 4))
        return frit_emit(&g->e, (frit_instruction){.op = FRIT_K_LANE, .type = type});
    return fresh_load(g, type, 0);
}

static frit_value pick(generator *g, frit_value_type type) {
    for (int tries = 0; g->pool.count && tries < 12; tries++) {
        frit_value value = g->pool.at[g->pool.count - 1 - below(g, (int)frit_min(g->pool.count, g->reach))];
        if (frit_type_of(&g->e, value) == type)
            return value;
    }
    return leaf(g, type);
}

static frit_value comparison(generator *g, frit_value_type type) {
    frit_value a = pick(g, type);
    return frit_emit2(&g->e, FRIT_K_EQ + below(g, type & FRIT_T_FLOATS ? 4 : 2), a, pick(g, type));
}

/* With zeros in the unspecified lanes. */
static frit_value specified(generator *g, frit_value value) {
    frit_emitter *e = &g->e;
    if (g->active == e->lanes)
        return value;
    frit_value lane = frit_emit(e, (frit_instruction){.op = FRIT_K_LANE, .type = FRIT_T_I32});
    frit_value active = frit_emit2(e, FRIT_K_LT, lane, frit_emit_bits(e, FRIT_T_I32, g->active));
    return frit_emit_select(e, active, value, frit_emit_bits(e, frit_type_of(e, value), 0));
}

static frit_value condition(generator *g) {
    switch (below(g, 4)) {
    case 0: return small_index(g, pick(g, FRIT_T_INDEX), 3);
    case 1: return below(g, 2) ? comparison(g, FRIT_T_INDEX) : frit_emit_not(&g->e, comparison(g, FRIT_T_INDEX));
    default: return frit_emit1(&g->e, FRIT_K_ANY, specified(g, comparison(g, any_type(g, FRIT_T_VECTORS))));
    }
}

static frit_value arithmetic(generator *g) {
    frit_opcode op = FRIT_K_ADD + below(g, FRIT_K_SELECT - FRIT_K_ADD);
    frit_value_type type = any_type(g, frit_opcodes[op].types);
    frit_value operands[3] = {0};
    for (int i = 0; i < frit_opcodes[op].operand_count; i++) {
        operands[i] = below(g, 8) ? pick(g, type) : leaf(g, type);
        if (op >= FRIT_K_AND && op <= FRIT_K_AND_NOT)
            operands[i] = test_canonical(&g->e, operands[i]);
    }
    if (op == FRIT_K_QUOTIENT)
        return frit_emit_with(&g->e, op, small_index(g, operands[0], INT32_MAX), 1 + below(g, 20));
    if (op == FRIT_K_ROUND)
        return frit_emit_with(&g->e, op, operands[0], below(g, 4));
    return frit_emit3(&g->e, op, operands[0], operands[1], operands[2]);
}

static frit_value computation(generator *g) {
    frit_emitter *e = &g->e;
    frit_value_type type = any_type(g, FRIT_T_VECTORS);
    frit_value x = pick(g, type);
    switch (below(g, 20)) {
    case 0: return frit_emit_convert(e, x, FRIT_T_I32);
    case 1: return frit_emit_convert(e, pick(g, FRIT_T_I32), type);
    case 2: return frit_emit_convert(e, pick(g, FRIT_T_INDEX), frit_bits_type(type));
    case 3: return frit_emit_bitcast(e, test_canonical(e, x), frit_bits_type(type));
    case 4: return frit_emit1(e, FRIT_K_FIRST_LANE, pick(g, frit_bits_type(type)));
    case 5: return frit_emit_with(e, FRIT_K_SWAP_LANES, specified(g, x), e->lanes >> (1 + below(g, 2)));
    case 6:
        return fresh_load(g, type,
                          frit_emit2(e, FRIT_K_MUL, small_index(g, pick(g, FRIT_T_INDEX), 63), test_index(e, 8)));
    case 7:
    case 8: {
        frit_value mask = comparison(g, any_type(g, FRIT_T_VECTORS));
        FRIT_PUSH(e->arena, g->pool, mask);
        return frit_emit_select(e, mask, x, pick(g, type));
    }
    default: return arithmetic(g);
    }
}

/* Mixes the value into a slot of the output, so that every trip of a loop leaves its mark. */
static void observe(generator *g, frit_value value) {
    frit_emitter *e = &g->e;
    if (frit_type_of(e, value) == FRIT_T_INDEX)
        value = frit_emit_convert(e, value, FRIT_T_I64);
    frit_value_type type = frit_bits_type(frit_type_of(e, value));
    frit_access access = test_whole(e, type);
    access.count = g->active;
    int64_t offset = g->slots++ * SLOT_BYTES % OUT_BYTES;
    value = frit_emit_bitcast(e, test_canonical(e, value), type);
    value = frit_emit2(e, FRIT_K_SUB, value, test_load(e, type, test_argument(e, 0), offset, access));
    test_store(e, value, test_argument(e, 0), offset, access);
}

static void use_variable(generator *g) {
    frit_emitter *e = &g->e;
    if (!g->variables.count || !below(g, 5)) {
        FRIT_PUSH(e->arena, g->variables, frit_emit_variable(e, pick(g, any_type(g, FRIT_T_ALL)), true));
        return;
    }
    frit_value variable = g->variables.at[below(g, g->variables.count)];
    frit_value other = g->variables.at[below(g, g->variables.count)];
    frit_value_type type = frit_type_of(e, variable);
    frit_value old = frit_emit1(e, FRIT_K_GET, variable);
    int choice = below(g, 4);
    if (choice == 0 && frit_type_of(e, other) == type) {
        frit_emit2(e, FRIT_K_SET, variable, frit_emit1(e, FRIT_K_GET, other));
        frit_emit2(e, FRIT_K_SET, other, old);
    } else if (choice == 1) {
        frit_emit2(e, FRIT_K_SET, variable, pick(g, type));
    } else if (choice == 2) {
        frit_emit2(e, FRIT_K_SET, variable, frit_emit2(e, FRIT_K_ADD, old, pick(g, type)));
    }
    if (below(g, 2))
        FRIT_PUSH(e->arena, g->pool, old);
}

/* Long enough for the scheduler to take an interest. */
static frit_value chain(generator *g) {
    frit_value_type type = any_type(g, FRIT_T_ALL);
    frit_value x = pick(g, type);
    for (int links = below(g, 24); links > 0; links--)
        x = frit_emit2(&g->e, FRIT_K_ADD + below(g, FRIT_K_DIV - FRIT_K_ADD), x, pick(g, type));
    return x;
}

static void fill_scope(generator *g, int depth, bool is_loop);

static void nest(generator *g, int depth) {
    frit_emitter *e = &g->e;
    bool is_loop = below(g, 2);
    if (is_loop) {
        frit_value begin = below(g, 2) ? test_index(e, 0) : small_index(g, pick(g, FRIT_T_INDEX), 1);
        frit_value end = below(g, 2) ? test_index(e, below(g, 4)) : small_index(g, pick(g, FRIT_T_INDEX), 3);
        FRIT_PUSH(e->arena, g->pool, frit_emit_loop(e, begin, end));
    } else {
        frit_emit_if(e, condition(g));
    }
    fill_scope(g, depth + 1, is_loop);
    g->pool.count -= is_loop;
    frit_emit_end(e);
}

static void fill_scope(generator *g, int depth, bool is_loop) {
    int first_value = g->pool.count;
    int first_variable = g->variables.count;
    for (int steps = 1 + below(g, 8 << below(g, 5) >> depth / 2); steps > 0; steps--) {
        int choice = below(g, 48);
        if (choice < 3 - depth / 2 && depth < MAX_DEPTH)
            nest(g, depth);
        else if (choice == 3 && is_loop)
            frit_emit1(&g->e, FRIT_K_WHILE, condition(g));
        else if (choice < 8)
            observe(g, pick(g, any_type(g, FRIT_T_ALL)));
        else if (choice < 20)
            use_variable(g);
        else
            FRIT_PUSH(g->e.arena, g->pool, choice < 24 ? chain(g) : computation(g));
    }
    for (; g->pool.count > first_value; g->pool.count--)
        if (below(g, 256) < g->reach)
            observe(g, g->pool.at[g->pool.count - 1]);
    for (; g->variables.count > first_variable; g->variables.count--)
        if (below(g, 8))
            observe(g, frit_emit1(&g->e, FRIT_K_GET, g->variables.at[g->variables.count - 1]));
}

static void check_random_kernels(frit_arena *arena, test_machine machine) {
    test_buffer in = test_guarded_buffer(arena, IN_BYTES);
    test_buffer out = test_guarded_buffer(arena, OUT_BYTES);
    test_fill_randomly(in, 3);
    int64_t arguments[1 + POINTERS] = {(intptr_t)out.bytes};
    for (int i = 1; i <= POINTERS; i++)
        arguments[i] = (intptr_t)in.bytes + IN_BYTES / 4 + i * 56;
    const char *asked = getenv("FRIT_TEST_KERNELS");
    uint64_t kernels = asked ? strtoull(asked, NULL, 10) : DEFAULT_KERNELS;
    frit_arena *scratch = frit_arena_child(arena);
    for (uint64_t seed = 0; seed < kernels; seed++) {
        generator g = {.e = frit_emitter_begin(scratch, machine.lanes, true), .state = seed << 32};
        g.active = below(&g, 2) ? machine.lanes : 1 + below(&g, machine.lanes);
        g.reach = 8 << below(&g, 6);
        fill_scope(&g, 0, false);
        test_buffer written = {out.bytes, (size_t)frit_min(OUT_BYTES, (int64_t)(g.slots + 1) * SLOT_BYTES)};
        test_against_interpreter(&g.e, machine.isa, arguments, written);
        frit_arena_end(scratch);
    }
}

TEST(random_kernels) {
    test_each_machine(arena, check_random_kernels);
}
