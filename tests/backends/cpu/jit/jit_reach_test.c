/* Kernels whose jumps, spills and constants lie beyond the reach of the short encodings. */
#include "backends/cpu/jit/harness.h"

enum {
    /* On Arm a conditional jump reaches 1 MiB, and an offset reaches 4096 registers' worth. */
    JUMP_REACH = 1 << 20,
    LIVE_VALUES = 4200,
    STEPS = 60000,
};

/* Has a constant for each of very many values, which are all live at once. */
static frit_value crowd(frit_emitter *e, frit_value x) {
    frit_value *values = FRIT_ARRAY(e->arena, frit_value, LIVE_VALUES);
    for (int i = 0; i < LIVE_VALUES; i++)
        values[i] = x = frit_emit2(e, FRIT_K_MUL, x, frit_emit_bits(e, frit_type_of(e, x), 2 * i + 7));
    for (int i = LIVE_VALUES - 2; i >= 0; i--)
        x = frit_emit2(e, i % 2 ? FRIT_K_XOR : FRIT_K_ADD, x, values[i]);
    return x;
}

static void check_crowds(frit_arena *arena, test_machine machine) {
    test_buffer out = test_guarded_buffer(arena, 4096);
    frit_emitter e = frit_emitter_begin(frit_arena_child(arena), machine.lanes, true);
    frit_access whole = test_whole(&e, FRIT_T_I32);
    frit_value base = test_argument(&e, 0);
    frit_value index = frit_emit_convert(&e, crowd(&e, test_argument(&e, 1)), FRIT_T_I32);
    test_store(&e, crowd(&e, frit_emit2(&e, FRIT_K_XOR, test_load(&e, FRIT_T_I32, base, 0, whole), index)), base, 0,
               whole);
    test_fill_randomly(out, 1);
    test_against_interpreter(&e, machine.isa, (int64_t[]){(intptr_t)out.bytes, 12345}, out);
    frit_arena_end(e.arena);
}

TEST(far_spills_and_constants) {
    test_each_machine(arena, check_crowds);
}

/* Every kind of jump crosses the loop's long body, and each conditional one goes both ways. */
static void emit_long_loop(frit_emitter *e) {
    frit_access whole = test_whole(e, FRIT_T_I64);
    frit_value base = test_argument(e, 0);
    frit_value lane = frit_emit(e, (frit_instruction){.op = FRIT_K_LANE, .type = FRIT_T_I64});
    frit_value trip = frit_emit_loop(e, test_index(e, 0), test_argument(e, 1));
    frit_emit1(e, FRIT_K_WHILE, frit_emit2(e, FRIT_K_LT, trip, test_index(e, 3)));
    frit_emit_if(e, frit_emit1(e, FRIT_K_ANY, frit_emit2(e, FRIT_K_LT, lane, frit_emit_convert(e, trip, FRIT_T_I64))));
    test_store(e, frit_emit2(e, FRIT_K_ADD, test_load(e, FRIT_T_I64, base, 0, whole), lane), base, 0, whole);
    frit_emit_end(e);
    frit_emit_if(e, frit_emit2(e, FRIT_K_EQ, trip, test_index(e, 1)));
    frit_value x = test_load(e, FRIT_T_I64, base, 0, whole);
    frit_value factor = frit_emit2(e, FRIT_K_OR, x, frit_emit_bits(e, FRIT_T_I64, 1));
    for (int i = 0; i < STEPS; i++)
        x = frit_emit2(e, i % 2 ? FRIT_K_ADD : FRIT_K_MUL, x, factor);
    test_store(e, x, base, 0, whole);
    frit_emit_end(e);
    frit_emit_end(e);
}

static void check_long_loop(frit_arena *arena, test_machine machine) {
    test_buffer out = test_guarded_buffer(arena, 4096);
    for (int trips = 0; trips <= 4 && machine.lanes == FRIT_MIN_LANES; trips += 2) {
        frit_emitter e = frit_emitter_begin(frit_arena_child(arena), machine.lanes, true);
        emit_long_loop(&e);
        test_fill_randomly(out, 2);
        test_against_interpreter(&e, machine.isa, (int64_t[]){(intptr_t)out.bytes, trips}, out);
        frit_arena_end(e.arena);
    }
}

TEST(far_jumps) {
    test_each_machine(arena, check_long_loop);
}

TEST(the_long_loop_assembles_for_arm_on_any_host) {
    frit_emitter e = frit_emitter_begin(arena, FRIT_MIN_LANES, true);
    emit_long_loop(&e);
    frit_kernel kernel = frit_emitter_end(&e, arena);
    CHECK(frit_assemble_kernel(arena, &kernel, FRIT_ISA_NEON).instruction_bytes > JUMP_REACH);
}
