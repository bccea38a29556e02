/* What goes into a library, once its program has been compiled. */
#ifndef FRIT_API_AOT_CONTENTS_H
#define FRIT_API_AOT_CONTENTS_H

#include "api/executable.h"
#include "base/table.h"
#include "standalone/variant.h"

typedef struct frit_compiled_variant {
    frit_variant_settings settings;
    const frit_image *image;
    frit_str tables;
} frit_compiled_variant;

typedef struct frit_compiled_entry {
    const char *name; /* "policy", or "policy_rows8". */
    frit_program_signature signature;
    FRIT_VECTOR(frit_compiled_variant) variants; /* The best first. */
    int64_t scratch_bytes, room_bytes;           /* As a frit_entry_point has them. */
} frit_compiled_entry;

/* Of the object files: Linux's, or macOS's. */
typedef enum frit_object_format { FRIT_ELF, FRIT_MACH_O } frit_object_format;

typedef struct frit_library_contents {
    frit_arena *arena;
    const char *name;
    frit_object_format format;
    FRIT_VECTOR(frit_compiled_entry) entries;
    /* The constants of all the variants, each once. Each is aligned to FRIT_ALIGNMENT among them. */
    FRIT_VECTOR(frit_str) constants;
    int64_t constant_bytes;
    frit_table origins;
} frit_library_contents;

/* Compiles an entry point for a set of ISAs, with a bit for each. */
void frit_add_entry(frit_library_contents *contents, const char *name, const frit_module *module, frit_options options,
                    unsigned isas);

/* The first line of each header, by which Frit knows that it may replace one. */
#define FRIT_HEADER_MARK "/* Written by Frit, which replaces this file when it compiles the library again. */\n"

/* header.c */
void frit_print_library_header(frit_text *text, const frit_library_contents *contents);
/* The parameters of an entry point's functions for its arrays, each with a comma before it unless it is the first. */
void frit_print_array_parameters(frit_text *text, const frit_compiled_entry *entry, bool is_first);

/* sources.c: the library's functions in C; and its data, as a file of bytes and the assembly that takes them in. */
typedef FRIT_VECTOR(frit_str) frit_data_pieces;
void frit_print_library_source(frit_text *text, const frit_library_contents *contents);
frit_data_pieces frit_print_library_assembly(frit_text *text, const frit_library_contents *contents,
                                             const char *data_path);

/* parts.c: the symbols of the runtime that none of the variants can reach. */
typedef FRIT_VECTOR(const char *) frit_symbol_list;
typedef struct frit_unused_parts {
    frit_symbol_list functions, tables;
} frit_unused_parts;
frit_unused_parts frit_find_unused_parts(const frit_library_contents *contents);

#endif
