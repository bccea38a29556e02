/* Other programs. */
#ifndef FRIT_BASE_SUBPROCESS_H
#define FRIT_BASE_SUBPROCESS_H

#include "base/text.h"

typedef struct frit_finished_program {
    bool has_started, has_succeeded;
    frit_str output; /* All that it wrote, to either stream. */
} frit_finished_program;

/* The arguments end with NULL. The first names the program, which is looked for on the PATH. No shell reads them. */
frit_finished_program frit_run_subprocess(frit_arena *arena, const char *const *arguments);

#endif
