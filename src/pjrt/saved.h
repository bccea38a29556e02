/* Saved executables, with their options in the form that PJRT has them. */
#ifndef FRIT_PJRT_SAVED_H
#define FRIT_PJRT_SAVED_H

#include "api/saved.h"

/* The program's hash, and a copy of its options in the arena. The later options are joined to those, and override them.
 */
frit_saved frit_pjrt_copy_source(frit_arena *arena, const frit_saved *source, frit_str later_options);
/* It stands for the program, its options and its answers, and so is the same wherever that is compiled or loaded. */
uint64_t frit_pjrt_fingerprint(const frit_saved *source);
frit_status frit_pjrt_read_saved(frit_str whole, frit_saved *out);

#endif
