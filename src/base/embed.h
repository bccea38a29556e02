#ifndef FRIT_BASE_EMBED_H
#define FRIT_BASE_EMBED_H

#include "base/os/system.h"

/* Defines a constant in assembly. Its declaration follows, and ends with FRIT_LABEL, since Mach-O would otherwise put
 * an underscore before the name. */
#define FRIT_ASSEMBLE_CONSTANT(name, text) \
    __asm__(".pushsection " FRIT_CONSTANTS_SECTION "\n.balign 8\n" #name ":\n" text "\n.popsection")
#define FRIT_LABEL(name) __asm__(#name) __attribute__((visibility("hidden")))

/* Makes a string of a file's text, when Frit is built. The path starts from src/, as an include's does. The build must
 * be told that the C file depends on it. */
#define FRIT_EMBED(name, path)                                     \
    FRIT_ASSEMBLE_CONSTANT(name, ".incbin \"" path "\"\n.byte 0"); \
    extern const char name[] FRIT_LABEL(name) /* NOLINT(bugprone-macro-parentheses) */

#endif
