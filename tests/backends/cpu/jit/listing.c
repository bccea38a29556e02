#include "backends/cpu/jit/listing.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Returns the instruction of a line, with single spaces and no comment; or NULL. */
static const char *instruction_of(char *line, const char *comment) {
    char *start = strstr(line, ":\t");
    if (!start)
        return NULL;
    char *out = start += 2;
    const char *end = strstr(start, comment);
    for (const char *c = start; *c && c != end; c++) {
        if (!isspace(*c))
            *out++ = *c;
        else if (c[1] && c + 1 != end && !isspace(c[1]))
            *out++ = ' ';
    }
    *out = '\0';
    return start;
}

static void remove_file(void *path) {
    unlink(path);
}

static void close_pipe(void *pipe) {
    pclose(pipe);
}

static FILE *disassemble(frit_arena *arena, frit_str code, const char *objdump) {
    const char *folder = getenv("TMPDIR");
    char *path = (char *)frit_format(arena, "%s/frit-encode-XXXXXX", folder ? folder : "/tmp");
    int file = mkstemp(path);
    CHECK(file >= 0);
    frit_arena_defer(arena, remove_file, path);
    CHECK_EQ(write(file, code.data, code.size), code.size);
    close(file);
    FILE *pipe = popen(frit_format(arena, "%s -D -b binary --no-show-raw-insn '%s'", objdump, path), "r");
    CHECK(pipe);
    frit_arena_defer(arena, close_pipe, pipe);
    return pipe;
}

void test_check_listing(test_listing *l, const char *objdump, const char *comment) {
    FILE *pipe = disassemble(l->code.arena, frit_text_str(&l->code), objdump);
    int count = 0;
    for (char line[256]; fgets(line, sizeof line, pipe);) {
        const char *actual = instruction_of(line, comment);
        if (!actual)
            continue;
        CHECK(count < l->expected.count);
        if (strcmp(actual, l->expected.at[count]) != 0)
            FAIL("`%s` disassembles as `%s`", l->expected.at[count], actual);
        count++;
    }
    CHECK_EQ(count, l->expected.count);
}
