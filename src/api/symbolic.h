/* Programs whose parameters have symbolic sizes, as `jax.export` makes them. Frit compiles only static shapes, so it
 * *specializes* such a program for each set of shapes that it meets. An export checks its own constraints as it is
 * read. */
#ifndef FRIT_API_SYMBOLIC_H
#define FRIT_API_SYMBOLIC_H

#include "api/saved.h"
#include "import/import.h"

/* NULL if the program's parameters are static, or if it cannot be read. */
const frit_declared_signature *frit_symbolic_signature(frit_arena *arena, const frit_saved *source);
/* Compiles the request's program, which is the source's. If that is symbolic, it returns NULL and sets `*symbolic`. */
frit_executable *frit_compile_unless_symbolic(frit_arena *arena, const frit_saved *source,
                                              const frit_compile_request *request,
                                              const frit_declared_signature **symbolic);

bool frit_is_symbolic(frit_type type);
/* "f32[?,3]" */
const char *frit_say_declared(frit_arena *arena, frit_type type);
/* Takes a type for each parameter. Raises if one does not suit it, or if together they break a constraint. */
const frit_module *frit_specialize(frit_arena *arena, const frit_saved *source, const frit_declared_signature *declared,
                                   const frit_type *parameters);

#endif
