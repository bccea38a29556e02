/* The files that a compile leaves, if asked: a folder of its stages, and its kernels' names for perf. */
#ifndef FRIT_REPORT_DUMP_H
#define FRIT_REPORT_DUMP_H

#include "report/report.h"

typedef struct frit_dump {
    frit_arena *arena;
    const char *folder;
    int stages;
} frit_dump;

/* Makes a new numbered folder under `root`, and writes the program there, unless that is empty. */
frit_dump frit_begin_dump(frit_arena *arena, const char *root, frit_str program);
void frit_dump_file(frit_arena *arena, const frit_dump *dump, const char *name, frit_str bytes);
/* The first stage also adds the module's name to the folder's. */
void frit_dump_stage(frit_dump *dump, const char *stage, const frit_module *module);
void frit_dump_report(const frit_dump *dump, frit_report *report);

void frit_write_perf_map(frit_arena *arena, const frit_report *report);

#endif
