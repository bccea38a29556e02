#include "api/aot/library.h"

#include "api/aot/link.h"
#include "api/aot/shapes.h"
#include "api/source.h"
#include "api/symbolic.h"
#include "base/files.h"
#include "image/file.h"
#include "library/linalg/lapack.h"
#include "report/words.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

enum { LONGEST_NAME = 100 };

#define INITIALS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const unsigned ARM_ISAS = 1U << FRIT_ISA_NEON;

static bool has_suffix(const char *path, const char *suffix) {
    const char *last = strrchr(path, '.');
    return last && strcmp(last, suffix) == 0;
}

bool frit_is_library_path(const char *path) {
    return has_suffix(path, ".so") || has_suffix(path, ".dylib") || has_suffix(path, ".a");
}

static const char *file_name_of(const char *path) {
    return frit_str_after_last(frit_str_of(path), '/').data;
}

static const char *choose_name(frit_arena *arena, const frit_library_request *request) {
    const char *file = file_name_of(request->path);
    file += strncmp(file, "lib", 3) == 0 ? 3 : 0;
    const char *name = request->name ? request->name : frit_format(arena, "%.*s", (int)strcspn(file, "."), file);
    size_t size = strlen(name);
    if (!strspn(name, INITIALS) || strspn(name, INITIALS "_0123456789") != size || size > LONGEST_NAME ||
        strncasecmp(frit_format(arena, "%s_", name), "frit_", strlen("frit_")) == 0)
        frit_fail(FRIT_INVALID_ARGUMENT,
                  "'%s' cannot name a library; give a name of up to %d letters, digits and underscores, which starts "
                  "with a letter, and not with frit",
                  frit_printable(arena, frit_str_of(name), LONGEST_NAME), LONGEST_NAME);
    return name;
}

/* A bit for each. */
static unsigned choose_isas(frit_arena *arena, const char *list) {
    unsigned isas = 0;
    char *rest = (char *)frit_format(arena, "%s", list);
    for (const char *name; (name = strsep(&rest, ","));) {
        frit_isa isa = FRIT_ISA_PORTABLE + 1;
        while (isa < FRIT_ISA_COUNT && strcmp(name, frit_isa_name(isa)) != 0)
            isa++;
        if (isa == FRIT_ISA_COUNT)
            frit_fail(FRIT_INVALID_ARGUMENT, "a library is for avx2, avx512, both of those or neon, and not for '%s'",
                      frit_printable(arena, frit_str_of(name), LONGEST_NAME));
        isas |= 1U << isa;
    }
    if (isas & ARM_ISAS && isas != ARM_ISAS)
        frit_fail(FRIT_INVALID_ARGUMENT, "one library cannot be for both x86-64 and Arm; make one for each");
    if (isas != ARM_ISAS && frit_isa_available(FRIT_ISA_NEON))
        frit_fail(FRIT_UNIMPLEMENTED, "Frit on Arm cannot make a library for x86-64");
    return isas;
}

/* A library is for the system of its runtime. Each Mach-O object for Arm starts with these bytes. */
static frit_object_format format_of(frit_str runtime) {
    static const unsigned char start[] = {0xCF, 0xFA, 0xED, 0xFE, 0x0C, 0x00, 0x00, 0x01};
    return memmem(runtime.data, runtime.size, start, sizeof start) ? FRIT_MACH_O : FRIT_ELF;
}

static frit_link_request choose_tools(frit_arena *arena, const frit_library_request *request, unsigned isas) {
    bool crosses = isas == ARM_ISAS && !frit_isa_available(FRIT_ISA_NEON);
    frit_str runtime = crosses ? request->arm_runtime : request->own_runtime;
    if (request->runtime)
        runtime = frit_read_path(arena, request->runtime);
    else if (crosses && !runtime.size)
        frit_fail(FRIT_INVALID_ARGUMENT,
                  "a library for Arm needs Frit's runtime for Arm; install a wheel from `make wheels`, "
                  "or build Frit with a cross compiler and give its libfrit_runtime.a as the runtime");
    if (!memmem(runtime.data, runtime.size, frit_build_id, strlen(frit_build_id)))
        frit_fail(FRIT_INVALID_ARGUMENT, "%s is not the runtime of this Frit; build both from the same sources",
                  request->runtime ? request->runtime : "libfrit_runtime.a");
    frit_object_format format = format_of(runtime);
    if (has_suffix(request->path, ".dylib") && format != FRIT_MACH_O)
        frit_fail(FRIT_INVALID_ARGUMENT,
                  "a .dylib is for macOS, and the runtime is for Linux; make it on a Mac, or end its name in .so");
    const char *compiler = getenv("CC");
    bool is_named = compiler && compiler[strspn(compiler, " \t")];
    if (!is_named && format != format_of(request->own_runtime))
        frit_fail(FRIT_INVALID_ARGUMENT, "%s is for another operating system; name a compiler for that in CC",
                  request->runtime);
    if (!is_named)
        compiler = crosses ? "aarch64-linux-gnu-gcc" : "cc";
    return (frit_link_request){compiler, runtime, has_suffix(request->path, ".a") ? NULL : file_name_of(request->path)};
}

static const char *choose_header_path(frit_arena *arena, const char *library, const char *name) {
    const char *path = frit_format(arena, "%.*s%s.h", (int)(file_name_of(library) - library), library, name);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
        !frit_str_starts_with(frit_read_path(arena, path), FRIT_HEADER_MARK))
        frit_fail(FRIT_INVALID_ARGUMENT, "%s was not written by Frit, and would be lost; give the library another name",
                  path);
    return path;
}

static void add_entries(frit_library_contents *contents, const frit_library_request *request, frit_options options,
                        unsigned isas) {
    frit_arena *arena = contents->arena;
    frit_saved source = frit_source_of(request->program, request->source_name);
    options.strict |= source.strict;
    const frit_declared_signature *declared = frit_symbolic_signature(arena, &source);
    if (!declared) {
        frit_module module = frit_import(arena, source.program, source.source_name);
        if (request->shapes)
            frit_fail(FRIT_INVALID_ARGUMENT, "--shape: the program has no symbolic sizes");
        frit_add_entry(contents, contents->name, &module, options, isas);
        return;
    }
    frit_exported exported;
    if (!frit_read_exported(request->program, &exported))
        frit_fail(FRIT_INVALID_ARGUMENT, "the program has symbolic sizes, whose names only its export has; give the "
                                         "bytes of Exported.serialize(), with --shape");
    frit_chosen_shapes shapes = frit_choose_shapes(arena, &exported, declared, request->shapes ? request->shapes : "");
    for (int i = 0; i < shapes.count; i++)
        frit_add_entry(contents, frit_format(arena, "%s%s", contents->name, shapes.at[i].suffix),
                       frit_specialize(arena, &source, declared, shapes.at[i].parameters), options, isas);
}

frit_written_library frit_write_library(frit_arena *arena, const frit_library_request *request, frit_options options) {
    if (!frit_is_library_path(request->path))
        frit_fail(FRIT_INVALID_ARGUMENT, "a library's path ends in .so, .dylib or .a, and %s does not", request->path);
    frit_library_contents contents = {arena, .name = choose_name(arena, request)};
    unsigned isas = choose_isas(arena, request->isas ? request->isas : frit_isa_name(options.isa));
    frit_link_request tools = choose_tools(arena, request, isas);
    contents.format = format_of(tools.runtime);
    frit_written_library written = {.header_path = choose_header_path(arena, request->path, contents.name)};
    add_entries(&contents, request, options, isas);

    frit_new_file *library = frit_begin_file(arena, request->path),
                  *header = frit_begin_file(arena, written.header_path);
    frit_str bytes = frit_link_library(&contents, &tools);
    frit_text text = {.arena = arena};
    frit_print_library_header(&text, &contents);
    frit_write(library, bytes);
    frit_write(header, frit_text_str(&text));
    frit_finish_file(library, true);
    frit_finish_file(header, true);

    written.entry_count = contents.entries.count;
    written.file_bytes = (int64_t)bytes.size;
    written.constant_bytes = contents.constant_bytes;
    for (int e = 0; e < contents.entries.count; e++)
        written.scratch_bytes = frit_max(written.scratch_bytes, contents.entries.at[e].scratch_bytes);
    return written;
}

typedef struct python_call {
    frit_arena arena;
    const frit_library_request *request;
    const char *const *options;
} python_call;

static void write_for_python(void *context) {
    python_call *call = context;
    frit_options options;
    frit_require(frit_options_from_environment(&options));
    for (const char *const *option = call->options; *option; option += 2)
        frit_require(frit_set_program_option(&options, frit_str_of(option[0]), frit_str_of(option[1])));
    frit_write_library(&call->arena, call->request, options);
}

frit_status frit_write_library_for_python(const frit_library_request *request, const char *const *options,
                                          const char *lapack) {
    if (lapack)
        frit_lapack_prefer(lapack);
    python_call call = {frit_arena_begin(frit_system_allocator()), request, options};
    frit_status status = frit_catch(write_for_python, &call);
    frit_arena_end(&call.arena);
    return status;
}
