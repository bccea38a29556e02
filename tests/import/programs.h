/* Reads and evaluates small programs, for the importer's tests. */
#ifndef FRIT_TESTS_IMPORT_PROGRAMS_H
#define FRIT_TESTS_IMPORT_PROGRAMS_H

#include "ir/graph.h"
#include "support/test.h"

/* The program is named test.mlir, and what is read is verified. */
frit_module read_program(frit_arena *arena, const char *text);
frit_status try_reading(frit_arena *arena, frit_str program);
frit_str read_test_file(frit_arena *arena, const char *path);
/* The first node of the op, which must be there. */
const frit_node *find_node(const frit_function *function, frit_op op);

/* Evaluates `body`, which defines %r, and fails unless that is of this type and close to these elements. */
void check_result(frit_arena *arena, const char *body, const char *expected, const char *type);

#define CHECK_REFUSED(text, expected_words) CHECK_ERROR(try_reading(arena, frit_str_of(text)), (expected_words))

#endif
