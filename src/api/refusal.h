#ifndef FRIT_API_REFUSAL_H
#define FRIT_API_REFUSAL_H

#include "api/executable.h"

typedef struct frit_shortage {
    int64_t limit;
    const char *source;  /* Of a limit that the user did not state; otherwise NULL. */
    int64_t other_bytes; /* That arrays other than the program's hold. */
} frit_shortage;

/* The error for a program whose plan needs least, and still does not fit. It never raises. */
frit_status frit_refuse(frit_allocator *heap, const frit_executable_info *least, frit_shortage shortage);

#endif
