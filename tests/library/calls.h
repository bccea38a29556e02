/* Builds the library's custom calls. LAPACK's matrices are column-major, so their types are transposed. */
#ifndef FRIT_TESTS_LIBRARY_CALLS_H
#define FRIT_TESTS_LIBRARY_CALLS_H

#include "library/routines.h"

#include <complex.h>

typedef struct option {
    const char *name; /* NULL at the end of a list, which is sorted. */
    uint8_t value;
} option;

/* The lists of types end with a token. */
#define TYPES(...) ((const frit_type[]){__VA_ARGS__, {.dtype = FRIT_TOKEN}})
#define TYPE(dtype, ...) ((frit_type){dtype, FRIT_INTS(__VA_ARGS__)})
#define OPTIONS(...) ((const option[]){__VA_ARGS__, {NULL, 0}})

const frit_node *build_call(frit_arena *arena, const char *target, const frit_type *operands, const frit_type *results,
                            const option *options);
frit_routine make_call(frit_arena *arena, const frit_library_options *options, const frit_operation *operation);
const char *lapack_name(frit_arena *arena, frit_dtype dtype, const char *routine);
double complex at(frit_dtype dtype, const void *array, int64_t index);

#endif
