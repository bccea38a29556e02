#include "gpu/caches.h"

#include "base/text.h"
#include "support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void *path) {
    (void)nftw(path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

const char *new_cache_folder(frit_arena *arena) {
    char *folder = mkdtemp((char *)frit_format(arena, "/tmp/frit-cache-XXXXXX"));
    CHECK(folder);
    frit_arena_defer(arena, remove_folder, folder);
    return folder;
}
