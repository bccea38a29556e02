/* A process has one timeline, so this file has one case. */
#include "base/files.h"
#include "report/trace.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void remove_file(void *path) {
    (void)unlink(path);
}

/* The path has no folder, as when the working directory is gone and the options cannot make it absolute. */
TEST(a_timeline_is_whole_even_between_flushes) {
    static char path[] = "frit-trace-XXXXXX";
    CHECK(chdir(P_tmpdir) == 0 && close(mkstemp(path)) == 0);
    frit_arena_defer(arena, remove_file, path);
    frit_require(frit_trace_start(path));
    size_t last_size = frit_read_path(arena, path).size;
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < 1000; i++)
            frit_trace_bytes(FRIT_ARRAYS_COUNTER, i, i);
        frit_str file = frit_read_path(arena, path);
        CHECK(file.size > last_size && strcmp(file.data + file.size - strlen("}}\n]\n"), "}}\n]\n") == 0);
        last_size = file.size;
    }
    frit_require(frit_trace_status());
}
