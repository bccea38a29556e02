/* Every shape of access, with its first and its last byte against a guard page. */
#include "backends/cpu/jit/harness.h"

#include <sys/mman.h>

static const int steps[] = {0, 1, -1, 2, -2, 3, -3, 4, 5, -7, 8, 16, -17};

static frit_value_type type_for(int bytes) {
    return bytes == 8 ? FRIT_T_F64 : FRIT_T_I32;
}

static frit_access packed(frit_access access) {
    int bytes = access.bytes == 8 ? 8 : 4;
    return (frit_access){bytes, bytes, access.count};
}

/* The offset of lane 0, when the access touches the buffer's start or its end. */
static int64_t against_edge(test_buffer buffer, frit_access access, bool at_end) {
    int64_t reach = access.stride * (access.count - 1);
    return at_end ? (int64_t)buffer.size - access.bytes - frit_max(reach, 0) : -frit_min(reach, 0);
}

static void check_access(frit_arena *arena, test_machine machine, frit_access access, test_buffer in, test_buffer out) {
    frit_emitter e = frit_emitter_begin(arena, machine.lanes, true);
    frit_value_type type = type_for(access.bytes);
    frit_value from = test_argument(&e, 0);
    frit_value to = test_argument(&e, 1);
    frit_access whole = test_whole(&e, type);
    for (int at_end = 0; at_end < 2; at_end++) {
        frit_value loaded = test_load(&e, type, from, against_edge(in, access, at_end), access);
        test_store(&e, loaded, to, (int64_t)out.size / 2 + at_end * 128, access.stride ? packed(access) : whole);
        frit_value first = test_load(&e, frit_bits_type(type), from, against_edge(in, access, !at_end), access);
        first = frit_emit_convert(&e, frit_emit1(&e, FRIT_K_FIRST_LANE, first), FRIT_T_I64);
        test_store(&e, first, to, (int64_t)out.size / 2 + 256 + 8 * (int64_t)at_end, (frit_access){8, 8, 1});
        test_store(&e, test_load(&e, type, from, 8, whole), to, against_edge(out, access, at_end), access);
    }
    memset(out.bytes, 0x5A, out.size);
    test_against_interpreter(&e, machine.isa, (int64_t[]){(intptr_t)in.bytes, (intptr_t)out.bytes}, out);
    frit_arena_end(arena);
}

/* As the parts of complex numbers are moved. */
static void check_pair(frit_arena *arena, test_machine machine, frit_access access, test_buffer in, test_buffer out) {
    frit_emitter e = frit_emitter_begin(arena, machine.lanes, true);
    frit_value from = test_argument(&e, 0), to = test_argument(&e, 1), parts[2];
    frit_access both = {access.stride, 2 * access.bytes, access.count};
    for (int at_end = 0; at_end < 2; at_end++) {
        for (int i = 0; i < 2; i++)
            parts[i] =
                test_load(&e, type_for(access.bytes), from, against_edge(in, both, at_end) + i * access.bytes, access);
        for (int i = 0; i < 2; i++)
            test_store(&e, parts[!i], to, against_edge(out, both, at_end) + i * access.bytes, access);
        test_store(&e, parts[0], to, (int64_t)out.size / 2 + at_end * 128, packed(access));
    }
    memset(out.bytes, 0x5A, out.size);
    test_against_interpreter(&e, machine.isa, (int64_t[]){(intptr_t)in.bytes, (intptr_t)out.bytes}, out);
    frit_arena_end(arena);
}

static void check_strides(frit_arena *arena, test_machine machine) {
    test_buffer in = test_guarded_buffer(arena, 4096);
    test_buffer out = test_guarded_buffer(arena, 8192);
    frit_arena *scratch = frit_arena_child(arena);
    test_fill_randomly(in, 1);
    for (int bytes = 1; bytes <= 8; bytes *= 2)
        for (int count = 1; count <= machine.lanes; count++)
            for (size_t i = 0; i < FRIT_COUNT(steps); i++) {
                frit_access access = {steps[i] * bytes, bytes, count};
                check_access(scratch, machine, access, in, out);
                if (bytes >= 4 && steps[i] * steps[i] >= 4)
                    check_pair(scratch, machine, access, in, out);
            }
}

TEST(strides_and_counts) {
    test_each_machine(arena, check_strides);
}

/* The inactive lanes' numbers are wild. */
static void check_gather(frit_arena *arena, test_machine machine, frit_access access, frit_value_type number_type,
                         test_buffer in, test_buffer out) {
    int64_t wide[FRIT_MAX_LANES];
    int32_t narrow[FRIT_MAX_LANES];
    int elements = (int)in.size / access.bytes;
    for (int i = 0; i < FRIT_MAX_LANES; i++)
        wide[i] = narrow[i] = i >= access.count ? INT32_MAX : i % 2 ? elements / 2 - 1 - i / 2 : i * 5 - elements / 2;
    frit_emitter e = frit_emitter_begin(arena, machine.lanes, true);
    frit_value gathered =
        frit_emit(&e, (frit_instruction){
                          .op = FRIT_K_GATHER,
                          .type = type_for(access.bytes),
                          .a = test_argument(&e, 0),
                          .b = access.count % 2 ? test_argument(&e, 3) : 0,
                          .c = test_load(&e, number_type, test_argument(&e, 2), 0, test_whole(&e, number_type)),
                          .immediate = (int64_t)in.size / 2 - access.count % 2 * 24,
                          .access = access,
                      });
    test_store(&e, gathered, test_argument(&e, 1), 0, packed(access));
    intptr_t numbers = number_type == FRIT_T_I64 ? (intptr_t)wide : (intptr_t)narrow;
    test_against_interpreter(&e, machine.isa, (int64_t[]){(intptr_t)in.bytes, (intptr_t)out.bytes, numbers, 24}, out);
    frit_arena_end(arena);
}

static void check_gathers(frit_arena *arena, test_machine machine) {
    test_buffer in = test_guarded_buffer(arena, 4096);
    test_buffer out = test_guarded_buffer(arena, 4096);
    frit_arena *scratch = frit_arena_child(arena);
    test_fill_randomly(in, 2);
    for (int bytes = 1; bytes <= 8; bytes *= 2) {
        for (int count = 1; count <= machine.lanes; count++) {
            check_gather(scratch, machine, (frit_access){0, bytes, count}, FRIT_T_I32, in, out);
            check_gather(scratch, machine, (frit_access){0, bytes, count}, FRIT_T_I64, in, out);
        }
    }
}

TEST(gathers) {
    test_each_machine(arena, check_gathers);
}

/* Only the lower lanes are stored, so the upper element numbers need not be computed, and must then not be followed. */
static void check_half_used_gather(frit_arena *arena, test_machine machine) {
    test_buffer buffer = test_guarded_buffer(arena, 4096);
    int64_t wide[FRIT_MAX_LANES];
    int32_t narrow[FRIT_MAX_LANES];
    for (int i = 0; i < FRIT_MAX_LANES; i++) {
        wide[i] = (int64_t)i << 12;
        narrow[i] = (i << 12) + i;
    }
    frit_emitter e = frit_emitter_begin(arena, machine.lanes, true);
    frit_value base = test_argument(&e, 0);
    frit_access whole = test_whole(&e, FRIT_T_I32);
    frit_value excess = test_load(&e, FRIT_T_I64, test_argument(&e, 1), 0, test_whole(&e, FRIT_T_I64));
    frit_value numbers = frit_emit2(&e, FRIT_K_SUB, frit_emit_convert(&e, excess, FRIT_T_I32),
                                    test_load(&e, FRIT_T_I32, test_argument(&e, 2), 0, whole));
    frit_value gathered = frit_emit(&e, (frit_instruction){.op = FRIT_K_GATHER,
                                                           .type = FRIT_T_I32,
                                                           .a = base,
                                                           .c = numbers,
                                                           .immediate = 256,
                                                           .access = {0, 4, e.lanes}});
    test_store(&e, gathered, base, 0, (frit_access){4, 4, e.lanes / 2});
    test_fill_randomly(buffer, 3);
    test_against_interpreter(&e, machine.isa, (int64_t[]){(intptr_t)buffer.bytes, (intptr_t)wide, (intptr_t)narrow},
                             buffer);
}

TEST(a_gather_that_is_half_used) {
    test_each_machine(arena, check_half_used_gather);
}

/* The displacement crosses the reach of an encoding in the middle of an access, or lies far beyond it. */
static void check_displacements(frit_arena *arena, test_machine machine) {
    static const int64_t displacements[] = {-328,
                                            -72,
                                            180,
                                            4020,
                                            16312,
                                            65456,
                                            70004,
                                            (1 << 24) - 72,
                                            -(1 << 24) - 64,
                                            INT32_MAX - 15,
                                            INT32_MIN + 16,
                                            INT64_C(5) << 40,
                                            -(INT64_C(3) << 33)};
    test_buffer buffer = test_guarded_buffer(arena, 4096);
    for (size_t i = 0; i < FRIT_COUNT(displacements); i++) {
        for (size_t j = 0; j < 2 * FRIT_COUNT(steps); j++) {
            frit_emitter e = frit_emitter_begin(arena, machine.lanes, true);
            frit_access access = {steps[j / 2] * 4, 4, machine.lanes - (int)j % 2};
            frit_value base = frit_emit2(&e, FRIT_K_ADD, test_argument(&e, 0), test_index(&e, 64));
            test_store(&e, test_load(&e, FRIT_T_F32, base, displacements[i], access), base, displacements[i] + 20,
                       access);
            test_fill_randomly(buffer, i);
            test_against_interpreter(&e, machine.isa, (int64_t[]){(intptr_t)buffer.bytes + 2048 - displacements[i]},
                                     buffer);
        }
    }
}

TEST(far_displacements) {
    test_each_machine(arena, check_displacements);
}

/* Three elements, more than 2^31 bytes apart, are loaded in reverse and stored in order. Only their pages exist. */
static void check_far_strides(frit_arena *arena, test_machine machine) {
    enum { COUNT = 3, PAGE = 1 << 16 };
    const int64_t stride = (INT64_C(1) << 31) + PAGE;
    size_t size = (size_t)stride * (COUNT - 1) + PAGE;
    char *space = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(space != MAP_FAILED);
    for (int i = 0; i < COUNT; i++) {
        CHECK(mprotect(space + i * stride, PAGE, PROT_READ | PROT_WRITE) == 0);
        space[i * stride] = (char)(i + 1);
    }
    frit_emitter e = frit_emitter_begin(arena, machine.lanes, true);
    frit_value base = test_argument(&e, 0);
    frit_value loaded = test_load(&e, FRIT_T_I64, base, stride * (COUNT - 1), (frit_access){-stride, 8, COUNT});
    test_store(&e, loaded, base, 0, (frit_access){stride, 8, COUNT});
    frit_kernel kernel = frit_emitter_end(&e, arena);
    test_run_natively(arena, &kernel, machine.isa, (int64_t[]){(intptr_t)space});
    for (int i = 0; i < COUNT; i++)
        CHECK_EQ(space[i * stride], COUNT - i);
    munmap(space, size);
}

TEST(far_strides) {
    test_each_machine(arena, check_far_strides);
}

/* Halves go between memory and the conversions without being widened. */
static void check_half_accesses(frit_arena *arena, test_machine machine) {
    test_buffer buffer = test_guarded_buffer(arena, 4096);
    for (int count = 1; count <= machine.lanes; count++) {
        frit_emitter e = frit_emitter_begin(arena, machine.lanes, true);
        frit_access access = {2, 2, count};
        frit_value base = test_argument(&e, 0);
        frit_value half = test_load(&e, FRIT_T_I32, base, against_edge(buffer, access, true), access);
        frit_value root = frit_emit1(&e, FRIT_K_SQRT, frit_emit1(&e, FRIT_K_FROM_HALF, half));
        test_store(&e, frit_emit1(&e, FRIT_K_TO_HALF, test_canonical(&e, root)), base, 0, access);
        test_fill_randomly(buffer, (uint64_t)count);
        test_against_interpreter(&e, machine.isa, (int64_t[]){(intptr_t)buffer.bytes}, buffer);
    }
}

TEST(halves_in_memory) {
    test_each_machine(arena, check_half_accesses);
}
