#include "random/forms.h"

#include "ir/print.h"
#include "support/test.h"

#include <inttypes.h>
#include <stdlib.h>

enum { QUICK_COUNT = 8 };

static bool fails(const program *candidate, void *context) {
    return check_program(candidate, true).verdict == *(const verdict *)context;
}

void check_programs(frit_arena *arena, maker *first) {
    const char *given = getenv("FRIT_RANDOM_SEED");
    uint64_t seed = given ? strtoull(given, NULL, 10) : 1, end = seed + (uint64_t)test_samples(QUICK_COUNT);
    for (frit_arena *scratch = frit_arena_child(arena); seed < end; seed++) {
        program p = generate_program_with(scratch, seed, first);
        outcome o = check_program(&p, true);
        if (o.verdict != VERDICT_PASSED) {
            frit_text text = {.arena = scratch};
            p = shrink_program(scratch, p, fails, &o.verdict);
            frit_print_module(&text, &p.module, false);
            FAIL("seed %" PRIu64 " fails while %s\n%s", seed, o.message, frit_text_str(&text).data);
        }
        frit_arena_end(scratch);
    }
}
