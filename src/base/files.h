/* Whole files. Each function raises, with the path and the system's reason. */
#ifndef FRIT_BASE_FILES_H
#define FRIT_BASE_FILES_H

#include "base/text.h"

/* The bytes are aligned to FRIT_ALIGNMENT, and followed by a NUL. `name` is for messages. */
frit_str frit_read_to_end(frit_arena *arena, int descriptor, const char *name);
frit_str frit_read_path(frit_arena *arena, const char *path);

/* A file that takes its path only when it is whole, so that a failure leaves what was there. It is dropped if the arena
 * ends first. A pipe or a device is written directly. */
typedef struct frit_new_file frit_new_file;

frit_new_file *frit_begin_file(frit_arena *arena, const char *path);
/* For a descriptor that is open already, and stays so. */
frit_new_file *frit_begin_stream(frit_arena *arena, int descriptor, const char *name);
void frit_write(frit_new_file *file, frit_str bytes);
/* A durable file is on the disk before it takes the path, and so outlasts a loss of power. */
void frit_finish_file(frit_new_file *file, bool durable);

/* Also makes those above it. */
void frit_make_folder(frit_arena *arena, const char *path);

#endif
