/* What stands behind the handles of <frit/frit.h>, and the checks that all its functions make of their arguments. */
#ifndef FRIT_API_PUBLIC_HANDLES_H
#define FRIT_API_PUBLIC_HANDLES_H

#include "api/launch.h"
#include "api/saved.h"

struct frit_context {
    frit_arena arena; /* It holds the context itself. */
    frit_options options;
    frit_devices *devices;
};

/* Returns from the calling function, with its name, unless the condition holds. */
#define FRIT_DEMAND(condition, what)                                             \
    do {                                                                         \
        if (!(condition))                                                        \
            return frit_errorf(FRIT_INVALID_ARGUMENT, "%s: %s", __func__, what); \
    } while (0)

/* For a function that makes something: it is NULL until it is made. */
#define FRIT_DEMAND_OUT(out)               \
    do {                                   \
        FRIT_DEMAND(out, "`out` is NULL"); \
        *(out) = NULL;                     \
    } while (0)

/* Reads a struct that starts with its size, and may be NULL, into one of this version. What it lacks is zero. */
frit_status frit_read_sized(const void *given, void *ours, size_t size, const char *type_name);
#define FRIT_READ_SIZED(type, given, ours) frit_read_sized((given), (type *){(ours)}, sizeof(type), #type)
/* Writes as much as the caller's struct has room for, and leaves its size. */
void frit_write_sized(void *theirs, const void *ours, size_t size);

/* Says why there can be no array of a type that a caller gave. NULL if there can. */
const char *frit_given_type_fault(frit_type type);

/* Makes a program of the source that `find` gives. That may raise, and what it makes in the arena is kept. */
typedef frit_saved (*frit_source_finder)(frit_arena *arena, const void *subject, const frit_compile_options *options);
frit_status frit_make_program(frit_context *context, frit_source_finder find, const void *subject,
                              const frit_compile_options *options, frit_program **out);

#endif
