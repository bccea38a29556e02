/* The shapes that a library has entry points for, from a choice such as "rows=1,8,64 steps=10". */
#ifndef FRIT_API_AOT_SHAPES_H
#define FRIT_API_AOT_SHAPES_H

#include "api/exported.h"
#include "import/import.h"

typedef struct frit_chosen_shape {
    const char *suffix; /* "_rows8_steps10" */
    const frit_type *parameters;
} frit_chosen_shape;

typedef FRIT_VECTOR(frit_chosen_shape) frit_chosen_shapes;

/* One for each combination of the values. Raises unless the choice names just the symbols that the export has. */
frit_chosen_shapes frit_choose_shapes(frit_arena *arena, const frit_exported *exported,
                                      const frit_declared_signature *declared, const char *choice);

#endif
