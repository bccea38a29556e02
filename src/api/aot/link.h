/* Links a library, with the system's C compiler. */
#ifndef FRIT_API_AOT_LINK_H
#define FRIT_API_AOT_LINK_H

#include "api/aot/contents.h"

typedef struct frit_link_request {
    const char *compiler; /* A command, which may have several words. */
    frit_str runtime;     /* The bytes of an archive. */
    const char *soname;   /* NULL for a static library. */
} frit_link_request;

/* Returns the library's bytes. */
frit_str frit_link_library(const frit_library_contents *contents, const frit_link_request *request);

#endif
