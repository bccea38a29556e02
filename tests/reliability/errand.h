/* A user's whole errand through <frit/frit.h>: load a program, make its arguments, run it, and read its results. */
#ifndef FRIT_TESTS_RELIABILITY_ERRAND_H
#define FRIT_TESTS_RELIABILITY_ERRAND_H

#include "base/text.h"

typedef FRIT_VECTOR(const char *) path_list;

/* The IR cases, and a program in bytecode. */
path_list sample_programs(frit_arena *arena);
/* A new folder, which goes with the arena. */
const char *temporary_folder(frit_arena *arena);

/* `settings` has names and values in turn, and then NULL. */
frit_status open_context(const char *const *settings, frit_context **out);
/* Each gives a hash of the results, for arguments that depend only on their types. Neither leaves anything behind. */
frit_status run_program(frit_context *context, const frit_program *program, uint64_t *digest);
frit_status load_and_run(frit_context *context, const char *path, uint64_t *digest);

#endif
