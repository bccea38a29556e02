#include "import/import.h"
#include "import/programs.h"

static frit_str artifact(frit_arena *arena) {
    return read_test_file(arena, "import/portable.mlir.bc");
}

TEST(bytecode_means_what_its_text_means) {
    frit_module module = frit_import(arena, artifact(arena), frit_str_of("portable"));
    CHECK(
        frit_function_equal(module.main, read_program(arena, read_test_file(arena, "import/portable.mlir").data).main));
    CHECK(frit_str_is(module.name, "portable") && module.parameters[0].donated && !module.parameters[1].donated);
    const frit_location *location = find_node(module.main, FRIT_OP_TANH)->location;
    CHECK(frit_str_is(location->file, "model.py") && frit_str_is(location->name, "jit(f)/tanh"));
    CHECK(location->line == 12 && location->column == 8);
}

TEST(nothing_points_into_the_program) {
    frit_str program = artifact(arena);
    frit_module module = frit_import(arena, program, frit_str_of("portable"));
    memset((char *)program.data, 0, program.size);
    CHECK(frit_function_equal(module.main, frit_import(arena, artifact(arena), frit_str_of("portable")).main));
    CHECK(frit_str_is(module.name, "portable") &&
          frit_str_is(find_node(module.main, FRIT_OP_TANH)->location->file, "model.py"));
}

static frit_status try_changed(frit_arena *arena, const char *old, const char *new) {
    frit_str program = artifact(arena);
    char *place = memmem(program.data, program.size, old, strlen(old));
    CHECK(place);
    for (size_t i = 0; new[i]; i++)
        place[i] = new[i];
    return try_reading(arena, program);
}

TEST(what_cannot_be_read_is_named) {
    frit_require(try_changed(arena, "v1.17.0", "v1.25.0"));
    CHECK_ERROR(try_changed(arena, "v1.17.0", "v1.26.3"), "test.mlir: this is StableHLO 1.26.3, and the newest");
    CHECK_ERROR(try_changed(arena, "StableHLO", "MLIR21.0."), "plain MLIR bytecode");
    CHECK_ERROR(try_changed(arena, "tanh_v", "coth_v"), "model.py:12:8: stablehlo.coth: Frit does not know this op");
}

/* The artifact's one axis ends with the byte 1, for no part. The byte 3 makes the first attribute its part. */
TEST(a_part_of_an_axis_is_two_sizes) {
    frit_str program = artifact(arena);
    int refusals = 0;
    for (char *byte = (char *)program.data; byte < program.data + program.size; byte++) {
        if (*byte != 1)
            continue;
        *byte = 3;
        frit_status status = try_reading(arena, program);
        refusals += status && strstr(frit_status_message(status), "a part of an axis is not two sizes");
        frit_status_free(status);
        *byte = 1;
    }
    CHECK_EQ(refusals, 1);
}

TEST(damaged_bytecode_never_crashes) {
    frit_str program = artifact(arena);
    char *bytes = (char *)program.data;
    for (size_t i = 0; i < program.size; i++) {
        CHECK_ERROR(try_reading(arena, (frit_str){bytes, i}), "test.mlir");
        char original = bytes[i];
        const int changes[] = {0, 1, 0xFF, original + 2, original - 2, original ^ 0x40};
        for (size_t k = 0; k < FRIT_COUNT(changes); k++) {
            bytes[i] = (char)changes[k];
            frit_status_free(try_reading(arena, program));
        }
        bytes[i] = original;
    }
}
