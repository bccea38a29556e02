#ifndef FRIT_IMPORT_TEXT_TEXT_H
#define FRIT_IMPORT_TEXT_TEXT_H

#include "import/mlir.h"

/* Reads StableHLO text, pretty or generic, and returns its top-level block. Large constants go straight to `arena`. */
frit_mlir_block *frit_read_text(frit_arena *arena, frit_arena *scratch, frit_str program, frit_str source_name);

/* Consumes `error`, and returns it with the file, line and column of `where`, and the line itself under it. */
frit_status frit_blame_text(frit_status error, frit_str program, frit_str source_name, const char *where);

#endif
