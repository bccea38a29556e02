#include "golden/golden.h"

#include "base/files.h"
#include "support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 8 };

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void *path) {
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

golden_dump golden_compile(frit_arena *arena, const char *name, int threads) {
    const char *temporary = getenv("TMPDIR");
    char *root = (char *)frit_format(arena, "%s/frit-golden-XXXXXX", temporary ? temporary : "/tmp");
    CHECK(mkdtemp(root));
    frit_arena_defer(arena, remove_folder, root);
    frit_compile_request request = {
        .program = frit_read_path(arena, frit_format(arena, TESTS_FOLDER "/golden/%s.mlir", name)),
        .source_name = frit_str_of(frit_format(arena, "%s.mlir", name)),
        .options = {
            .threads = threads, .isa = FRIT_ISA_AVX2, .devices = 1, .dump = root, .machine = &frit_reference_machine}};
    const frit_executable *executable = frit_compile_in(arena, &request);
    return (golden_dump){frit_executable_describe(executable), frit_format(arena, "%s/0001-main", root)};
}

frit_str golden_read(frit_arena *arena, golden_dump dump, const char *file) {
    return frit_read_path(arena, frit_format(arena, "%s/%s", dump.folder, file));
}

frit_str golden_take_line(frit_str *text) {
    const char *newline = memchr(text->data, '\n', text->size);
    frit_str line = {text->data, newline ? (size_t)(newline - text->data) + 1 : text->size};
    *text = (frit_str){text->data + line.size, text->size - line.size};
    return line;
}

bool golden_is_renewing(void) {
    return getenv("FRIT_RENEW_GOLDEN") != NULL;
}

bool golden_matches(frit_arena *arena, const char *path, frit_str text) {
    if (golden_is_renewing()) {
        frit_new_file *file = frit_begin_file(arena, path);
        frit_write(file, text);
        frit_finish_file(file, false);
        return true;
    }
    frit_str saved = frit_read_path(arena, path);
    for (int number = 1; saved.size || text.size; number++) {
        frit_str expected = golden_take_line(&saved), actual = golden_take_line(&text);
        if (!frit_str_equal(expected, actual)) {
            printf("%s:%d differs. If that is intended, run `make golden` and read the diff.\n- %.*s\n+ %.*s\n", path,
                   number, FRIT_STR_ARG(expected), FRIT_STR_ARG(actual));
            return false;
        }
    }
    return true;
}
