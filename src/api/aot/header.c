/* A library's header, for C and C++. The program's own names are only in comments, so they cannot clash with anything.
 */
#include "api/aot/contents.h"
#include "report/words.h"

#include <inttypes.h>

enum { LONGEST_NAME = 200 };

static const char *in_capitals(frit_arena *arena, const char *name) {
    char *capitals = (char *)frit_format(arena, "%s", name);
    for (char *c = capitals; *c; c++)
        *c = (char)(*c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c);
    return capitals;
}

/* Leaves nothing that could end a comment, begin another, join two lines or be a trigraph. */
static void print_in_comment(frit_text *text, frit_str name) {
    for (size_t i = 0; i < name.size && i < LONGEST_NAME; i++) {
        unsigned char c = (unsigned char)name.data[i];
        frit_text_printf(text, c >= ' ' && c <= '~' && !strchr("*?\\", c) ? "%c" : "<%02X>", c);
    }
}

/* A type that C lacks is an integer with its bits, and a complex number is two reals. */
static const char *c_type_of(frit_arena *arena, frit_dtype dtype) {
    dtype = frit_real_dtype(dtype);
    if (dtype == FRIT_F32 || dtype == FRIT_F64 || dtype == FRIT_BOOL)
        return dtype == FRIT_F32 ? "float" : dtype == FRIT_F64 ? "double" : "bool";
    return frit_format(arena, "%sint%d_t", frit_dtype_is(dtype, FRIT_KIND_SIGNED) ? "" : "u",
                       8 * frit_dtypes[dtype].bytes);
}

typedef struct array {
    const char *name;
    frit_str own_name;
    frit_type type;
    bool is_result;
} array;

static int count_arrays(const frit_compiled_entry *entry) {
    return entry->signature.parameter_count + entry->signature.result_count;
}

static array array_of(frit_arena *arena, const frit_compiled_entry *entry, int index) {
    const frit_program_signature *s = &entry->signature;
    int result = index - s->parameter_count;
    if (result >= 0)
        return (array){frit_format(arena, "result%d", result), {0}, s->results[result], true};
    return (array){frit_format(arena, "argument%d", index), s->parameter_names[index], s->parameters[index], false};
}

void frit_print_array_parameters(frit_text *text, const frit_compiled_entry *entry, bool is_first) {
    for (int i = 0; i < count_arrays(entry); i++) {
        array a = array_of(text->arena, entry, i);
        frit_text_printf(text, "%s\n    %s%s *%s", i || !is_first ? "," : "", a.is_result ? "" : "const ",
                         c_type_of(text->arena, a.type.dtype), a.name);
    }
}

static void print_arrays(frit_text *text, const frit_compiled_entry *entry, const char *capitals) {
    for (int i = 0; i < count_arrays(entry); i++) {
        array a = array_of(text->arena, entry, i);
        frit_text_printf(text, "/* %s is %s", a.name, frit_say_type(text->arena, a.type));
        if (a.own_name.size) {
            frit_print(text, ", named ");
            print_in_comment(text, a.own_name);
        }
        int64_t parts = frit_dtype_is(a.type.dtype, FRIT_KIND_COMPLEX) ? 2 : 1;
        frit_text_printf(text, " */\n#define %s_%s_COUNT %" PRId64 "\n", capitals, in_capitals(text->arena, a.name),
                         parts * frit_type_elements(a.type));
    }
}

static void print_entry(frit_text *text, const frit_compiled_entry *entry) {
    const char *name = entry->name, *capitals = in_capitals(text->arena, name);
    frit_text_printf(text, "\n/* ---- %s ---- */\n\n", name);
    print_arrays(text, entry, capitals);
    frit_text_printf(
        text,
        "\n#define %s_SCRATCH_BYTES %" PRId64 "\n\n"
        "/* Runs on the calling thread. It allocates nothing and makes no system call, unless the program uses\n"
        " * LAPACK. Threads may call it at once, each with a scratch of its own, which may have any alignment. */\n"
        "int %s_run(",
        capitals, entry->scratch_bytes, name);
    frit_print_array_parameters(text, entry, true);
    frit_text_printf(
        text,
        "%s\n    void *scratch);\n\n"
        "/* Threads, with a scratch of their own. They count the caller, and 0 stands for one for each core.\n"
        " * Creating a pool gives NULL on failure. Calls that share one take turns. */\n"
        "typedef struct %s_pool %s_pool;\n"
        "%s_pool *%s_pool_create(int threads);\n"
        "void %s_pool_destroy(%s_pool *pool);\n"
        "int %s_run_in_pool(\n    %s_pool *pool",
        count_arrays(entry) ? "," : "", name, name, name, name, name, name, name, name);
    frit_print_array_parameters(text, entry, false);
    frit_print(text, ");\n");
}

static void print_isas(frit_text *text, const frit_compiled_entry *entry) {
    for (int v = 0; v < entry->variants.count; v++)
        if (!v || entry->variants.at[v].settings.isa != entry->variants.at[v - 1].settings.isa)
            frit_text_printf(text, "%s%s", v ? " and " : "",
                             frit_isa_name((frit_isa)entry->variants.at[v].settings.isa));
}

void frit_print_library_header(frit_text *text, const frit_library_contents *contents) {
    const char *capitals = in_capitals(text->arena, contents->name);
    frit_print(text, FRIT_HEADER_MARK "/* The program ");
    print_in_comment(text, contents->entries.at->signature.name);
    frit_print(text, " for ");
    print_isas(text, contents->entries.at);
    frit_text_printf(
        text,
        ", from Frit " FRIT_VERSION ".\n *\n"
        " * Arrays are dense and row-major, and each COUNT is of the C type's elements. A complex number is two\n"
        " * reals, and any other type that C lacks is an integer with its bits. A result may overlap no other array.\n"
        " * A run returns 0 for success, or else one of the errors below. */\n"
        "#ifndef %s_LIBRARY_H\n#define %s_LIBRARY_H\n\n#include <stdbool.h>\n#include <stdint.h>\n\n"
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n",
        capitals, capitals);
    int number = 0;
#define PRINT_ERROR(name, message) \
    frit_text_printf(text, "#define %s_%s %d /* %s */\n", capitals, #name, ++number, message);
    FRIT_EACH_ENTRY_ERROR(PRINT_ERROR)
    frit_text_printf(text, "const char *%s_message(int error);\n", contents->name);
    for (int e = 0; e < contents->entries.count; e++)
        print_entry(text, &contents->entries.at[e]);
    frit_print(text, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}
