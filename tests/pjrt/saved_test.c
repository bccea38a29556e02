#include "pjrt/saved.h"
#include "support/test.h"

static frit_str save(frit_arena *arena) {
    return frit_pjrt_save(arena, frit_str_of("a program"), frit_str_of("options, "), frit_str_of("and more")).whole;
}

TEST(what_is_saved_reads_back) {
    pjrt_saved read;
    frit_require(frit_pjrt_read_saved(save(arena), &read));
    CHECK(frit_str_is(read.program, "a program") && frit_str_is(read.options, "options, and more"));
}

TEST(every_cut_and_every_flipped_bit_is_noticed) {
    frit_str whole = save(arena);
    pjrt_saved read;
    for (size_t size = 0; size < whole.size; size++) {
        frit_str cut = {frit_arena_copy(arena, whole.data, size), size};
        CHECK_ERROR(frit_pjrt_read_saved(cut, &read), "compile the program again");
    }
    for (size_t bit = 0; bit < 8 * whole.size; bit++) {
        char *damaged = frit_arena_copy(arena, whole.data, whole.size);
        damaged[bit / 8] ^= (char)(1 << bit % 8);
        CHECK_ERROR(frit_pjrt_read_saved((frit_str){damaged, whole.size}, &read), "compile the program again");
    }
}

TEST(a_newer_format_is_named) {
    frit_str whole = save(arena);
    ((char *)whole.data)[8] = 2;
    pjrt_saved read;
    CHECK_ERROR(frit_pjrt_read_saved(whole, &read), "format version 2");
}
