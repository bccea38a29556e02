#ifndef FRIT_IMPORT_BYTECODE_BYTECODE_H
#define FRIT_IMPORT_BYTECODE_BYTECODE_H

#include "import/mlir.h"

bool frit_is_bytecode(frit_str program);
/* Reads a StableHLO portable artifact, and returns its top-level block. */
frit_mlir_block *frit_read_bytecode(frit_arena *scratch, frit_str program);

#endif
