/* Trees of files that stand for the system's. */
#ifndef FRIT_TESTS_BASE_TREES_H
#define FRIT_TESTS_BASE_TREES_H

#include "base/arena.h"

/* An empty folder, which is removed with the arena. */
const char *make_root(frit_arena *arena);
/* Makes a folder if there is no text. */
void make_entry(frit_arena *arena, const char *root, const char *name, const char *text);

#endif
