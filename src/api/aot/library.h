/* Compiles a program to a library that runs without Frit, and writes its header beside it.
 *
 *   shapes.c     an entry point for each shape that is asked for
 *   contents.c   compiles each, in a variant for each ISA
 *   header.c, sources.c, parts.c   write the text around them
 *   link.c       links that with the runtime, whose side of it is in standalone/
 */
#ifndef FRIT_API_AOT_LIBRARY_H
#define FRIT_API_AOT_LIBRARY_H

#include "base/options.h"

/* python/frit/_compile_library.py declares the same. The last four may be NULL. */
typedef struct frit_library_request {
    frit_str program;     /* In any form. */
    frit_str own_runtime; /* The bytes of libfrit_runtime.a, for this architecture. */
    frit_str arm_runtime; /* Those for Arm, if this Frit came with them. */
    const char *source_name;
    const char *path;
    const char *name;    /* By default it follows from the path. */
    const char *isas;    /* "avx2,avx512". By default it is that of the options. */
    const char *shapes;  /* "rows=1,8 steps=10" */
    const char *runtime; /* The path of libfrit_runtime.a, for another architecture. */
} frit_library_request;

typedef struct frit_written_library {
    const char *header_path;
    int entry_count;
    int64_t file_bytes, constant_bytes, scratch_bytes; /* The last is the most of any entry point. */
} frit_written_library;

/* Whether it ends in .so, .dylib or .a. */
bool frit_is_library_path(const char *path);
/* Each file replaces an older one only once both are whole. */
frit_written_library frit_write_library(frit_arena *arena, const frit_library_request *request, frit_options options);

/* The options are keys and values in turn, and then NULL. `lapack` is as `frit_lapack_prefer` takes it, or NULL. */
__attribute__((visibility("default"))) frit_status
frit_write_library_for_python(const frit_library_request *request, const char *const *options, const char *lapack);

#endif
