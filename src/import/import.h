#ifndef FRIT_IMPORT_IMPORT_H
#define FRIT_IMPORT_IMPORT_H

#include "base/excerpts.h"
#include "ir/sharding.h"

/* The types that a program's entry declares, with tuples flattened. A size that is written `?` is FRIT_ANY_SIZE. */
typedef struct frit_declared_signature {
    int parameter_count, result_count;
    const frit_type *parameters, *results;
    const frit_str *parameter_names;
} frit_declared_signature;

/* Reads StableHLO, as text or as a portable artifact. `source_name` names it in errors. Nothing in the module
 * points into `program`. Raises on anything malformed or unsupported. */
frit_module frit_import(frit_arena *arena, frit_str program, frit_str source_name);
/* The same, for a program that runs on several devices. */
frit_sharded_module frit_import_sharded(frit_arena *arena, frit_str program, frit_str source_name, frit_grid grid);
/* Either of those, as `sharded` is NULL or not. It notes which of the module's constants are copies of the program's
 * bytes, unless `excerpts` is NULL. */
frit_module frit_import_noting(frit_arena *arena, frit_str program, frit_str source_name, frit_grid grid,
                               frit_sharded_module *sharded, frit_excerpts *excerpts);
/* The same, for a function that is already written for one device's shards, with explicit collectives. */
frit_module frit_import_manual(frit_arena *arena, frit_str program, frit_str source_name, frit_grid grid);
/* Translates none of the program. Raises if a type has no rank. */
frit_declared_signature frit_import_signature(frit_arena *arena, frit_str program, frit_str source_name);
/* As `frit_import`, with a type for each parameter, from which all the other shapes follow. */
frit_module frit_import_specialized(frit_arena *arena, frit_str program, frit_str source_name,
                                    const frit_type *parameters);

#endif
