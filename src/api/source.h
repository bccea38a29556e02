/* The forms in which users bring a program. */
#ifndef FRIT_API_SOURCE_H
#define FRIT_API_SOURCE_H

#include "api/saved.h"

/* Takes StableHLO, a serialized jax.export.Exported or a saved executable, and points into the bytes. Raises with
 * advice for the files that are mistaken for these. */
frit_saved frit_source_of(frit_str bytes, const char *name);

#endif
