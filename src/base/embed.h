#ifndef FRIT_BASE_EMBED_H
#define FRIT_BASE_EMBED_H

/* Makes a string of a file's text, when Frit is built. The path starts from src/, as an include's does. The build must
 * be told that the C file depends on it. */
#define FRIT_EMBED(name, path)                                                               \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern __attribute__((visibility("hidden"))) const char name[] /* NOLINT(bugprone-macro-parentheses) */

#endif
