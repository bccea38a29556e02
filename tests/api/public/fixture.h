/* What the tests of <frit/frit.h> share. All that these make ends with the arena. */
#ifndef FRIT_TESTS_API_PUBLIC_FIXTURE_H
#define FRIT_TESTS_API_PUBLIC_FIXTURE_H

#include "support/test.h"

#include <frit/frit.h>

#define F64(...) ((frit_type){FRIT_F64, FRIT_INTS(__VA_ARGS__)})

/* `name` may be NULL, to set no option. */
frit_context *new_context(frit_arena *arena, const char *name, const char *value);
frit_graph *new_graph(frit_arena *arena);
frit_program *owned_program(frit_arena *arena, frit_program *program);
frit_buffer *owned_buffer(frit_arena *arena, frit_buffer *buffer);
frit_buffer *new_buffer(frit_arena *arena, frit_context *context, frit_type type, const void *elements);

#endif
