/* Each file of findings/TARGET/ is an input that once crashed or hung that target, cut down to its cause. */
#include "base/files.h"
#include "fuzz/targets.h"
#include "support/test.h"

#include <glob.h>

static void free_paths(void *paths) {
    globfree(paths);
}

TEST(what_the_fuzzers_found_is_mended) {
    const char *root = TESTS_FOLDER "/fuzz/findings/";
    glob_t *found = FRIT_NEW(arena, glob_t);
    CHECK(glob(frit_format(arena, "%s*/*", root), 0, NULL, found) == 0);
    frit_arena_defer(arena, free_paths, found);
    for (char **path = found->gl_pathv; *path; path++) {
        const char *name = *path + strlen(root), *target = frit_format(arena, "%.*s", (int)strcspn(name, "/"), name);
        frit_require(frit_status_wrap(try_fuzz_input(target, frit_read_path(arena, *path)), "%s", name));
    }
}
