#include "api/aot/link.h"

#include "base/files.h"
#include "base/os/system.h"
#include "base/subprocess.h"
#include "report/words.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 4, LONGEST_OUTPUT = 2000 };

typedef FRIT_VECTOR(const char *) command;

typedef struct linking {
    frit_arena *arena;
    const frit_link_request *request;
    const char *folder;
} linking;

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void *folder) {
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* Its path is absolute, so that no tool takes a file in it for an option. */
static const char *make_folder(frit_arena *arena) {
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : P_tmpdir;
    char absolute[PATH_MAX];
    char *folder = realpath(parent, absolute) ? mkdtemp((char *)frit_format(arena, "%s/frit-XXXXXX", absolute)) : NULL;
    if (!folder)
        frit_fail(FRIT_UNAVAILABLE, "cannot make a folder in %s: %s; set TMPDIR to another", parent, strerror(errno));
    frit_arena_defer(arena, remove_folder, folder);
    return folder;
}

static const char *path_of(const linking *l, const char *name) {
    return frit_format(l->arena, "%s/%s", l->folder, name);
}

static const char *write_file(const linking *l, const char *name, const frit_str *pieces, int count) {
    const char *path = path_of(l, name);
    frit_new_file *file = frit_begin_file(l->arena, path);
    for (int i = 0; i < count; i++)
        frit_write(file, pieces[i]);
    frit_finish_file(file, false);
    return path;
}

static frit_str run(const linking *l, command words, const char *const *more) {
    do
        FRIT_PUSH(l->arena, words, *more);
    while (*more++);
    frit_finished_program done = frit_run_subprocess(l->arena, words.at);
    if (!done.has_started)
        frit_fail(FRIT_FAILED_PRECONDITION,
                  "making a library takes the system's C compiler and linker, and `%s` was not found; install them, as "
                  "with `" FRIT_COMPILER_INSTALLER "`, or name a compiler in CC",
                  words.at[0]);
    if (!done.has_succeeded)
        frit_fail(FRIT_FAILED_PRECONDITION, "`%s` could not make the library:\n%.*s", words.at[0],
                  (int)frit_min((int64_t)done.output.size, LONGEST_OUTPUT), done.output.data);
    return done.output;
}

static frit_str run_compiler(const linking *l, const char *const *more) {
    command words = {0};
    char *rest = (char *)frit_format(l->arena, "%s", l->request->compiler);
    for (const char *word; (word = strsep(&rest, " \t"));)
        if (*word)
            FRIT_PUSH(l->arena, words, word);
    return run(l, words, more);
}

/* The compiler knows where the tools for its own target are. */
static void run_tool(const linking *l, const char *name, const char *const *more) {
    frit_str found = run_compiler(l, WORDS(frit_format(l->arena, "-print-prog-name=%s", name)));
    command words = {0};
    FRIT_PUSH(l->arena, words, frit_str_copy(l->arena, (frit_str){found.data, strcspn(found.data, "\n")}).data);
    run(l, words, more);
}

/* The files of one link. A static library is one object in which only the entry points are global, so a program can
 * link several. */
typedef struct files {
    const char *entries, *image, *runtime;
    const char *object, *library;
} files;

static void link_elf(const linking *l, const files *f) {
    if (l->request->soname) {
        run_compiler(l, WORDS("-O1", "-fPIC", "-shared", "-s", "-o", f->library, f->entries, f->image, f->runtime,
                              "-Xlinker", frit_format(l->arena, "-soname=%s", l->request->soname),
                              "-Wl,-z,now,--no-undefined,--as-needed,--exclude-libs,ALL", "-pthread", "-lm", "-ldl"));
        return;
    }
    run_compiler(l, WORDS("-O1", "-fPIC", "-r", "-nostdlib", "-o", f->object, f->entries, f->image, f->runtime));
    run_tool(l, "objcopy", WORDS("--wildcard", "--localize-symbol=frit_*", "--strip-debug", f->object));
    run_tool(l, "ar", WORDS("rcsD", f->library, f->object));
}

/* With -r too, Apple's linker makes all but the exported symbols local. */
static void link_mach_o(const linking *l, const files *f, const char *name) {
    const char *exported = frit_format(l->arena, "-Wl,-exported_symbol,_%s_*", name);
    if (l->request->soname) {
        run_compiler(l, WORDS("-O1", "-dynamiclib", "-o", f->library, f->entries, f->image, f->runtime, exported,
                              "-Wl,-x", "-install_name", frit_format(l->arena, "@rpath/%s", l->request->soname)));
        return;
    }
    run_compiler(l, WORDS("-O1", "-r", "-nostdlib", "-o", f->object, f->entries, f->image, f->runtime, exported));
    run_tool(l, "ar", WORDS("rcs", f->library, f->object));
}

frit_str frit_link_library(const frit_library_contents *contents, const frit_link_request *request) {
    frit_arena *arena = frit_arena_child(contents->arena);
    linking l = {arena, request, make_folder(arena)};
    frit_text source = {.arena = arena}, assembly = source;
    frit_print_library_source(&source, contents);
    frit_data_pieces data = frit_print_library_assembly(&assembly, contents, path_of(&l, "data.bin"));
    write_file(&l, "data.bin", data.at, data.count);
    files f = {.object = path_of(&l, "library.o"), .library = path_of(&l, "library.a")};
    f.entries = write_file(&l, "entries.c", (frit_str[]){frit_text_str(&source)}, 1);
    f.image = write_file(&l, "data.s", (frit_str[]){frit_text_str(&assembly)}, 1);
    f.runtime = write_file(&l, "runtime.a", &request->runtime, 1);
    if (contents->format == FRIT_MACH_O)
        link_mach_o(&l, &f, contents->name);
    else
        link_elf(&l, &f);
    frit_str bytes = frit_read_path(contents->arena, f.library);
    frit_arena_end(arena);
    return bytes;
}
