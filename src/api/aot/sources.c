/* The two sources of a library. That in C only hands each call's arrays to the runtime. That in assembly puts the
 * machine code in the text section, and the tables and the weights in read-only data. */
#include "api/aot/contents.h"
#include "base/embed.h"

#include <inttypes.h>

FRIT_EMBED(frit_standalone_abi, "standalone/abi.h");

/* An unused part is zeros, which cannot be run. There are more of them than any table of kernels has. */
enum { EMPTY_BYTES = 4096 };

typedef enum section { CODE, DATA } section;

static const char *const sections[][2] = {
    [FRIT_ELF] = {".text", ".section .rodata"}, [FRIT_MACH_O] = {".text", ".const"}};

typedef struct assembly {
    frit_text *text;
    frit_object_format format;
    const char *path; /* Of the file of bytes, quoted. */
    frit_data_pieces pieces;
    int64_t bytes;
} assembly;

static void print_variants(frit_text *text, const frit_compiled_entry *entry, int e) {
    for (int v = 0; v < entry->variants.count; v++)
        frit_text_printf(text, "FRIT_DATA frit_settings_%d_%d[], frit_tables_%d_%d[], frit_code_%d_%d[];\n", e, v, e, v,
                         e, v);
    frit_text_printf(text, "static const frit_variant frit_variants_%d[] = {\n", e);
    for (int v = 0; v < entry->variants.count; v++)
        frit_text_printf(text, "    {frit_settings_%d_%d, frit_tables_%d_%d, frit_code_%d_%d, %zu},\n", e, v, e, v, e,
                         v, entry->variants.at[v].tables.size);
    frit_text_printf(text,
                     "};\nstatic char frit_room_%d[%" PRId64 "] __attribute__((aligned(%d)));\n"
                     "static frit_entry_point frit_entry_%d = {frit_variants_%d, %d, frit_constants, %" PRId64
                     ", frit_room_%d, sizeof frit_room_%d, 0, 0};\n",
                     e, entry->room_bytes, FRIT_ALIGNMENT, e, e, entry->variants.count, entry->scratch_bytes, e, e);
}

static void print_body(frit_text *text, const frit_compiled_entry *entry, const char *call) {
    frit_print(text, ") {\n    void *const arrays[] = {");
    for (int i = 0; i < entry->signature.parameter_count; i++)
        frit_text_printf(text, "(void *)argument%d, ", i);
    for (int i = 0; i < entry->signature.result_count; i++)
        frit_text_printf(text, "result%d, ", i);
    frit_text_printf(text, "0};\n    return %s;\n}\n", call);
}

static void print_functions(frit_text *text, const frit_compiled_entry *entry, int e) {
    const char *name = entry->name;
    frit_text_printf(text, "int %s_run(", name);
    frit_print_array_parameters(text, entry, true);
    frit_print(text,
               entry->signature.parameter_count + entry->signature.result_count ? ", void *scratch" : "void *scratch");
    print_body(text, entry, frit_format(text->arena, "frit_run_entry(&frit_entry_%d, arrays, scratch)", e));
    frit_text_printf(text,
                     "%s_pool *%s_pool_create(int threads) {\n"
                     "    return (%s_pool *)frit_create_entry_pool(&frit_entry_%d, threads);\n}\n"
                     "void %s_pool_destroy(%s_pool *pool) {\n    frit_destroy_entry_pool((frit_entry_pool *)pool);\n}\n"
                     "int %s_run_in_pool(%s_pool *pool",
                     name, name, name, e, name, name, name, name);
    frit_print_array_parameters(text, entry, false);
    print_body(text, entry, "frit_run_in_pool((frit_entry_pool *)pool, arrays)");
}

/* The constructor has the first priority that a program may use, so on Linux it runs before those of C++. */
void frit_print_library_source(frit_text *text, const frit_library_contents *contents) {
    frit_print_library_header(text, contents);
    frit_print(text, frit_standalone_abi);
    frit_print(text, "#define FRIT_DATA extern __attribute__((visibility(\"hidden\"))) const char\n"
                     "FRIT_DATA frit_constants[];\n");
    for (int e = 0; e < contents->entries.count; e++) {
        print_variants(text, &contents->entries.at[e], e);
        print_functions(text, &contents->entries.at[e], e);
    }
    frit_text_printf(text, "const char *%s_message(int error) {\n    return frit_entry_message(error);\n}\n",
                     contents->name);
    frit_print(text, "__attribute__((constructor(101))) static void frit_open_entries(void) {\n");
    for (int e = 0; e < contents->entries.count; e++)
        frit_text_printf(text, "    frit_open_entry(&frit_entry_%d);\n", e);
    frit_print(text, "}\n");
}

static void begin_symbol(const assembly *a, section where, const char *name) {
    frit_text_printf(a->text, "%s\n.balign %d\n", sections[a->format][where], FRIT_ALIGNMENT);
    if (a->format == FRIT_MACH_O)
        frit_text_printf(a->text, ".private_extern _%s\n_%s:\n", name, name);
    else
        frit_text_printf(a->text, ".globl %s\n.hidden %s\n%s:\n", name, name, name);
}

static void add_bytes(assembly *a, frit_str bytes) {
    if (bytes.size)
        frit_text_printf(a->text, ".incbin %s, %" PRId64 ", %zu\n", a->path, a->bytes, bytes.size);
    frit_text_printf(a->text, ".balign %d\n", FRIT_ALIGNMENT);
    FRIT_PUSH(a->text->arena, a->pieces, bytes);
    a->bytes += (int64_t)bytes.size;
}

static const char *quoted(frit_arena *arena, const char *path) {
    frit_text text = {.arena = arena};
    for (; *path; path++)
        frit_text_printf(&text, "\\%03o", (unsigned char)*path);
    return frit_format(arena, "\"%s\"", frit_text_str(&text).data);
}

/* The file has no note that its code suits branch protection, so the linker leaves that off. */
static void end_for_elf(frit_text *text, frit_unused_parts unused) {
    frit_text_printf(text, ".bss\n.balign %d\n", FRIT_ALIGNMENT);
    const frit_symbol_list lists[] = {unused.functions, unused.tables};
    for (const frit_symbol_list *list = lists; list < lists + FRIT_COUNT(lists); list++)
        for (int i = 0; i < list->count; i++)
            frit_text_printf(text, ".weak %s\n.hidden %s\n%s:\n", list->at[i], list->at[i], list->at[i]);
    frit_text_printf(text, ".zero %d\n.section .note.GNU-stack, \"\", %%progbits\n", EMPTY_BYTES);
}

static void add_weak_mach_o_symbols(frit_text *text, section where, frit_symbol_list symbols) {
    frit_text_printf(text, "%s\n.balign %d\n", sections[FRIT_MACH_O][where], FRIT_ALIGNMENT);
    for (int i = 0; i < symbols.count; i++)
        frit_text_printf(text, ".private_extern _%s\n.weak_definition _%s\n_%s:\n.zero %d\n", symbols.at[i],
                         symbols.at[i], symbols.at[i], FRIT_ALIGNMENT);
}

/* Apple's linker drops a symbol's bytes with the symbol, so each has some of its own. It calls only into the text
 * section, and allows no weak symbol in the bss. */
static void end_for_mach_o(frit_text *text, frit_unused_parts unused) {
    add_weak_mach_o_symbols(text, CODE, unused.functions);
    add_weak_mach_o_symbols(text, DATA, unused.tables);
    frit_text_printf(text, ".no_dead_strip _frit_zeros\n_frit_zeros:\n.zero %d\n.subsections_via_symbols\n",
                     EMPTY_BYTES);
}

frit_data_pieces frit_print_library_assembly(frit_text *text, const frit_library_contents *contents,
                                             const char *data_path) {
    frit_arena *arena = text->arena;
    assembly a = {text, contents->format, .path = quoted(arena, data_path)};
    for (int e = 0; e < contents->entries.count; e++)
        for (int v = 0; v < contents->entries.at[e].variants.count; v++) {
            const frit_compiled_variant *variant = &contents->entries.at[e].variants.at[v];
            begin_symbol(&a, CODE, frit_format(arena, "frit_code_%d_%d", e, v));
            add_bytes(&a, (frit_str){variant->image->code.at, (size_t)variant->image->code.count});
            begin_symbol(&a, DATA, frit_format(arena, "frit_settings_%d_%d", e, v));
            add_bytes(&a, (frit_str){(const char *)&variant->settings, sizeof variant->settings});
            begin_symbol(&a, DATA, frit_format(arena, "frit_tables_%d_%d", e, v));
            add_bytes(&a, variant->tables);
        }
    begin_symbol(&a, DATA, "frit_constants");
    for (int i = 0; i < contents->constants.count; i++)
        add_bytes(&a, contents->constants.at[i]);
    (a.format == FRIT_MACH_O ? end_for_mach_o : end_for_elf)(text, frit_find_unused_parts(contents));
    return a.pieces;
}
