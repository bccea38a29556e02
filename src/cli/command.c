#include "cli/command.h"

#include <errno.h>
#include <stdio.h>

void frit_report(frit_status error) {
    (void)fflush(stdout);
    (void)fprintf(stderr, "frit: %s\n", frit_status_message(error));
    frit_status_free(error);
}

const char *frit_name_of_path(const char *path) {
    return strcmp(path, "-") == 0 ? "<stdin>" : path;
}

static void close_file(void *file) {
    (void)fclose(file);
}

frit_str frit_read_file(frit_arena *arena, const char *path) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file)
        frit_fail(FRIT_NOT_FOUND, "cannot open %s: %s", path, strerror(errno));
    if (file != stdin)
        frit_arena_defer(arena, close_file, file);
    frit_text text = {.arena = arena};
    char chunk[BUFSIZ];
    while (!feof(file)) {
        frit_text_append(&text, (frit_str){chunk, fread(chunk, 1, sizeof chunk, file)});
        if (ferror(file))
            frit_fail(FRIT_UNAVAILABLE, "cannot read %s: %s", frit_name_of_path(path), strerror(errno));
    }
    return frit_text_str(&text);
}
