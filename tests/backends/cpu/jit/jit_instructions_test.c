/* Every instruction that computes, at every type, on every pair of some awkward values. */
#include "backends/cpu/jit/harness.h"
#include "base/machine.h"

#include <math.h>

static const double floats[] = {0,      -0.0,   1,       -1,    0.5,     -2.5,     3.5,       1e-40,
                                1e-310, 6e-8,   2.98e-8, 65504, 65520,   1.000489, 0x1p31,    -0x1p31,
                                1e30,   -1e300, 0.1,     7.25,  -1234.5, INFINITY, -INFINITY, NAN};
static const int64_t integers[] = {
    0,  1,  -1, 2,   3,   5,         8,         16,        24,         31,        32,        33,
    63, 64, 65, 256, -77, INT32_MAX, INT32_MIN, 0x1234567, UINT32_MAX, INT64_MAX, INT64_MIN, 0x123456789ABCDEF};
enum { SAMPLES = FRIT_COUNT(floats), PAIRS = SAMPLES * SAMPLES, COLUMN_BYTES = PAIRS * 8 };

static const frit_value_type vector_types[] = {FRIT_T_I32, FRIT_T_I64, FRIT_T_F32, FRIT_T_F64};

/* A kernel that loops over three columns of operands, and writes each result to a column of its own. */
typedef struct sweep {
    frit_emitter e;
    frit_isa isa;
    frit_value_type type;
    test_buffer in;
    frit_value counter, out, x, y, z;
    int results;
} sweep;

static void write_sample(uint8_t *to, frit_value_type type, int number) {
    if (type == FRIT_T_F32)
        memcpy(to, &(float){(float)floats[number]}, 4);
    else
        memcpy(to, type == FRIT_T_F64 ? (const void *)&floats[number] : &integers[number], type == FRIT_T_I32 ? 4 : 8);
}

static frit_value sample(sweep *s, int number) {
    if (s->type & FRIT_T_FLOATS)
        return frit_emit_float(&s->e, s->type, floats[number]);
    return frit_emit_bits(&s->e, s->type, integers[number]);
}

static frit_value advanced(sweep *s, frit_value base, int64_t step) {
    return frit_emit2(&s->e, FRIT_K_ADD, base, frit_emit2(&s->e, FRIT_K_MUL, s->counter, test_index(&s->e, step)));
}

static frit_value load_column(sweep *s, frit_value row, int column) {
    frit_value_type type = s->type == FRIT_T_INDEX ? FRIT_T_I64 : s->type;
    frit_access access = test_whole(&s->e, type);
    if (s->type != FRIT_T_INDEX)
        return test_load(&s->e, type, row, column * COLUMN_BYTES, access);
    access.count = 1;
    return frit_emit1(&s->e, FRIT_K_FIRST_LANE, test_load(&s->e, type, row, column * COLUMN_BYTES, access));
}

static sweep begin_sweep(frit_arena *arena, test_machine machine, frit_value_type type) {
    sweep s = {.e = frit_emitter_begin(frit_arena_child(arena), machine.lanes, true), .isa = machine.isa, .type = type};
    s.in = test_guarded_buffer(s.e.arena, 3 * COLUMN_BYTES);
    int bytes = type & (FRIT_T_I32 | FRIT_T_F32) ? 4 : 8;
    for (int i = 0; i < PAIRS; i++) {
        write_sample(s.in.bytes + i * bytes, type, i % SAMPLES);
        write_sample(s.in.bytes + COLUMN_BYTES + i * bytes, type, i / SAMPLES);
        write_sample(s.in.bytes + 2 * COLUMN_BYTES + i * bytes, type, (7 * i + i / SAMPLES) % SAMPLES);
    }
    int lanes = type == FRIT_T_INDEX ? 1 : machine.lanes;
    s.counter = frit_emit_loop(&s.e, test_index(&s.e, 0), test_index(&s.e, PAIRS / lanes));
    frit_value row = advanced(&s, test_argument(&s.e, 0), lanes * bytes);
    s.out = advanced(&s, test_argument(&s.e, 1), lanes * 8);
    s.x = load_column(&s, row, 0);
    s.y = load_column(&s, row, 1);
    s.z = load_column(&s, row, 2);
    return s;
}

static void keep(sweep *s, frit_value result) {
    if (frit_type_of(&s->e, result) == FRIT_T_INDEX)
        result = frit_emit_convert(&s->e, result, FRIT_T_I64);
    frit_access access = test_whole(&s->e, frit_type_of(&s->e, result));
    access.count = s->type == FRIT_T_INDEX ? 1 : access.count;
    test_store(&s->e, test_canonical(&s->e, result), s->out, (int64_t)s->results++ * COLUMN_BYTES, access);
}

static void end_sweep(sweep *s) {
    frit_emit_end(&s->e);
    test_buffer out = test_guarded_buffer(s->e.arena, (size_t)s->results * COLUMN_BYTES);
    test_against_interpreter(&s->e, s->isa, (int64_t[]){(intptr_t)s->in.bytes, (intptr_t)out.bytes}, out);
    frit_arena_end(s->e.arena);
}

static void keep_binary(sweep *s, frit_opcode op) {
    keep(s, frit_emit2(&s->e, op, s->x, s->y));
    keep(s, frit_emit2(&s->e, op, s->x, s->x));
    for (int i = 0; i < SAMPLES; i++) {
        keep(s, frit_emit2(&s->e, op, s->x, sample(s, i)));
        keep(s, frit_emit2(&s->e, op, sample(s, i), s->y));
    }
}

static void check_binary(frit_arena *arena, test_machine machine) {
    for (frit_opcode op = FRIT_K_ADD; op < FRIT_K_LOAD; op++) {
        for (unsigned type = FRIT_T_INDEX; type <= FRIT_T_F64; type *= 2) {
            if (frit_opcodes[op].operand_count != 2 || op == FRIT_K_PERMUTE || !(frit_opcodes[op].types & type))
                continue;
            sweep s = begin_sweep(arena, machine, type);
            keep_binary(&s, op);
            end_sweep(&s);
        }
    }
}

TEST(binary_instructions) {
    test_each_machine(arena, check_binary);
}

static void keep_float_results(sweep *s) {
    const frit_value operands[] = {s->x, s->y, s->z, sample(s, 18)};
    for (frit_opcode op = FRIT_K_FMA; op <= FRIT_K_FNMA; op++)
        for (int i = 0; i < 64; i++)
            keep(s, frit_emit3(&s->e, op, operands[i & 3], operands[i >> 2 & 3], operands[i >> 4]));
    keep(s, frit_emit1(&s->e, FRIT_K_SQRT, s->x));
    for (int rounding = FRIT_ROUND_EVEN; rounding <= FRIT_ROUND_TO_ZERO; rounding++)
        keep(s, frit_emit_with(&s->e, FRIT_K_ROUND, s->x, rounding));
    keep(s, frit_emit_bitcast(&s->e, s->x, frit_bits_type(s->type)));
    if (s->type == FRIT_T_F32)
        keep(s, frit_emit1(&s->e, FRIT_K_TO_HALF, s->x));
    if (s->type == FRIT_T_F32 && s->e.lanes == FRIT_MAX_LANES &&
        frit_has_feature(frit_this_machine(), FRIT_FEATURE_AVX512_BF16))
        keep(s, frit_emit1(&s->e, FRIT_K_TO_BFLOAT, s->x));
}

static void keep_integer_results(sweep *s) {
    int width = frit_is_wide(s->type) ? 64 : 32;
    for (int count = 0; count <= width; count++) {
        frit_value left = frit_emit2(&s->e, FRIT_K_SHL, s->x, frit_emit_bits(&s->e, s->type, count));
        frit_value right = frit_emit2(&s->e, FRIT_K_SHR_U, s->x, frit_emit_bits(&s->e, s->type, width - count));
        keep(s, frit_emit2(&s->e, FRIT_K_OR, count % 2 ? left : right, count % 2 ? right : left));
    }
    keep(s, frit_emit(&s->e, (frit_instruction){.op = FRIT_K_LANE, .type = s->type}));
    keep(s, frit_emit1(&s->e, FRIT_K_FIRST_LANE, s->y));
}

static void keep_mask_results(sweep *s) {
    frit_emitter *e = &s->e;
    frit_value less = frit_emit2(e, FRIT_K_LT, s->x, s->y);
    frit_value equal = frit_emit2(e, FRIT_K_EQ, s->y, s->z);
    frit_value_type other = frit_is_wide(s->type) ? FRIT_T_I32 : FRIT_T_I64;
    const frit_value masks[] = {
        less,
        frit_emit_not(e, less),
        frit_emit2(e, FRIT_K_AND, less, equal),
        frit_emit2(e, FRIT_K_OR, less, equal),
        frit_emit2(e, FRIT_K_XOR, less, equal),
        frit_emit2(e, FRIT_K_AND_NOT, less, equal),
        frit_emit_convert(e, equal, other),
        frit_emit_convert(e, frit_emit_not(e, less), other),
        frit_emit_with(e, FRIT_K_SWAP_LANES, equal, 1),
    };
    for (size_t i = 0; i < FRIT_COUNT(masks); i++) {
        keep(s, masks[i]);
        keep(s, frit_emit1(e, FRIT_K_ANY, masks[i]));
        frit_value bits = frit_emit_convert(e, masks[i], frit_bits_type(s->type));
        keep(s, frit_emit2(e, FRIT_K_OR, s->z, frit_emit_bitcast(e, bits, s->type)));
        keep(s, frit_emit_select(e, masks[i], s->x, s->z));
        keep(s, frit_emit_select(e, masks[i], s->x, sample(s, 0)));
        keep(s, frit_emit_select(e, masks[i], sample(s, 0), s->x));
    }
}

static void check_others(frit_arena *arena, test_machine machine) {
    for (size_t i = 0; i < FRIT_COUNT(vector_types); i++) {
        sweep s = begin_sweep(arena, machine, vector_types[i]);
        (s.type & FRIT_T_FLOATS ? keep_float_results : keep_integer_results)(&s);
        keep_mask_results(&s);
        for (int distance = 1; distance < machine.lanes; distance *= 2)
            keep(&s, frit_emit_with(&s.e, FRIT_K_SWAP_LANES, s.x, distance));
        if (!frit_is_wide(s.type))
            keep(&s, frit_emit2(&s.e, FRIT_K_PERMUTE, s.x, frit_emit_bitcast(&s.e, s.z, FRIT_T_I32)));
        for (size_t j = 0; j < FRIT_COUNT(vector_types); j++) {
            unsigned both = s.type | vector_types[j];
            if (!(both & FRIT_T_I64 && both & FRIT_T_FLOATS))
                keep(&s, frit_emit_convert(&s.e, s.x, vector_types[j]));
        }
        end_sweep(&s);
    }
}

TEST(other_vector_instructions) {
    test_each_machine(arena, check_others);
}

static void check_index(frit_arena *arena, test_machine machine) {
    sweep s = begin_sweep(arena, machine, FRIT_T_INDEX);
    frit_emitter *e = &s.e;
    frit_value mixed = frit_emit2(e, FRIT_K_XOR, s.x, s.y);
    frit_value dividend = frit_emit2(e, FRIT_K_AND, mixed, test_index(e, (INT64_C(1) << 62) - 1));
    for (int i = 0; i < SAMPLES; i++) {
        if (integers[i] <= 0)
            continue;
        frit_value quotient = frit_emit_with(e, FRIT_K_QUOTIENT, dividend, integers[i]);
        frit_value multiple = frit_emit2(e, FRIT_K_MUL, quotient, sample(&s, i));
        frit_value just_below = frit_emit2(e, FRIT_K_SUB, multiple, test_index(e, 1));
        keep(&s, quotient);
        keep(&s, frit_emit_with(e, FRIT_K_QUOTIENT, multiple, integers[i]));
        keep(&s, frit_emit_with(e, FRIT_K_QUOTIENT, frit_emit2(e, FRIT_K_MAX, just_below, sample(&s, 0)), integers[i]));
        keep(&s, frit_emit2(e, FRIT_K_ADD, s.x, frit_emit2(e, FRIT_K_MUL, s.y, sample(&s, i))));
        keep(&s, frit_emit2(e, FRIT_K_ADD, frit_emit2(e, FRIT_K_MUL, s.y, sample(&s, i)), s.z));
    }
    for (int count = 1; count < 64; count += 31)
        keep(&s, frit_emit_with(e, FRIT_K_SHIFT_DOWN, s.x, count));
    const frit_value conditions[] = {mixed, frit_emit2(e, FRIT_K_EQ, s.x, s.y), frit_emit2(e, FRIT_K_LT, s.x, s.y),
                                     frit_emit_not(e, frit_emit2(e, FRIT_K_LT, s.x, s.y))};
    for (size_t i = 0; i < FRIT_COUNT(conditions); i++)
        keep(&s, frit_emit3(e, FRIT_K_CHOOSE, conditions[i], s.y, s.z));
    keep(&s, frit_emit1(e, FRIT_K_FIRST_LANE, frit_emit_convert(e, s.x, FRIT_T_I32)));
    keep(&s, frit_emit_convert(e, s.x, FRIT_T_I32));
    end_sweep(&s);
}

TEST(index_instructions) {
    test_each_machine(arena, check_index);
}

/* Every f16, and the f32s just below, at and just above the middle between each and the next. */
static void check_halves(frit_arena *arena, test_machine machine) {
    enum { HALVES = 1 << 16 };
    frit_emitter emitter = frit_emitter_begin(frit_arena_child(arena), machine.lanes, true);
    frit_emitter *e = &emitter;
    frit_value counter = frit_emit_loop(e, test_index(e, 0), test_index(e, HALVES / machine.lanes));
    frit_value first = frit_emit2(e, FRIT_K_MUL, counter, test_index(e, machine.lanes));
    frit_value out = frit_emit2(e, FRIT_K_ADD, test_argument(e, 0), frit_emit2(e, FRIT_K_MUL, first, test_index(e, 4)));
    frit_value lane = frit_emit(e, (frit_instruction){.op = FRIT_K_LANE, .type = FRIT_T_I32});
    frit_value single =
        frit_emit1(e, FRIT_K_FROM_HALF, frit_emit2(e, FRIT_K_ADD, frit_emit_convert(e, first, FRIT_T_I32), lane));
    test_store(e, single, out, 0, test_whole(e, FRIT_T_F32));
    for (int i = 1; i <= 3; i++) {
        frit_value bits = frit_emit_bitcast(e, single, FRIT_T_I32);
        bits = frit_emit2(e, FRIT_K_ADD, bits, frit_emit_bits(e, FRIT_T_I32, 0x1000 + i - 2));
        frit_value half = frit_emit1(e, FRIT_K_TO_HALF, frit_emit_bitcast(e, bits, FRIT_T_F32));
        test_store(e, half, out, (int64_t)i * HALVES * 4, test_whole(e, FRIT_T_I32));
    }
    frit_emit_end(e);
    test_buffer written = test_guarded_buffer(e->arena, (size_t)HALVES * 4 * 4);
    test_against_interpreter(e, machine.isa, (int64_t[]){(intptr_t)written.bytes}, written);
    frit_arena_end(e->arena);
}

TEST(every_half) {
    test_each_machine(arena, check_halves);
}
