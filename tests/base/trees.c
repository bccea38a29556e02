#include "base/trees.h"

#include "base/text.h"
#include "support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void make_entry(frit_arena *arena, const char *root, const char *name, const char *text) {
    const char *path = frit_format(arena, "%s/%s", root, name);
    if (!text) {
        CHECK_EQ(mkdir(path, 0700), 0);
        return;
    }
    FILE *file = fopen(path, "w");
    CHECK(file);
    (void)fputs(text, file);
    CHECK_EQ(fclose(file), 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_tree(void *root) {
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *make_root(frit_arena *arena) {
    char *root = mkdtemp((char *)frit_format(arena, "%s/frit-tree-XXXXXX", P_tmpdir));
    CHECK(root);
    frit_arena_defer(arena, remove_tree, root);
    return root;
}
