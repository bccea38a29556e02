#ifndef FRIT_IMPORT_TRANSLATE_TRANSLATE_H
#define FRIT_IMPORT_TRANSLATE_TRANSLATE_H

#include "import/import.h"
#include "import/mlir.h"

/* The program's bytes, and where to note the constants that are copied from them, which may be NULL. */
typedef struct frit_import_source {
    frit_str program;
    frit_excerpts *excerpts;
    const frit_type *parameters;       /* If not NULL, the entry's, in place of those that it declares. */
    frit_declared_signature *declared; /* If not NULL, it is filled in, and nothing is translated. */
} frit_import_source;

/* Turns a reader's top-level block into a module in `arena`. `*current` follows the op that is being translated, so
 * that it is the one at fault after a raise. `sharded` is NULL for one device, and otherwise gets all but the module.
 */
frit_module frit_translate(frit_arena *arena, frit_arena *scratch, const frit_mlir_block *top, frit_grid grid,
                           frit_sharded_module *sharded, frit_import_source source, const frit_mlir_op **current);

#endif
