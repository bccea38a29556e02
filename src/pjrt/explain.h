/* What frit.explain calls. It is here because a program from JAX may call the handlers that JAX registered. */
#ifndef FRIT_PJRT_EXPLAIN_H
#define FRIT_PJRT_EXPLAIN_H

#include "report/scaling.h"
#include "report/sources.h"

#include <stdatomic.h>

/* python/frit/_explain.py declares the same. */
typedef struct frit_explain_call {
    frit_str program;
    const char *const *options; /* Keys and values in turn, and then NULL. */
    const frit_str *arguments;  /* The elements of whole arrays; one without data is random. */
    int64_t argument_count;
    const char *lapack; /* As `frit_lapack_prefer` takes it; or NULL. */
    int replicas, partitions;
    int local_devices; /* How many of those are in this process. */
    frit_simulated_machine simulated;
    bool runs;
    atomic_bool cancel;
    frit_source_reader reader;
    /* Gets "summary", "json" and "page"; or else "error". The text lasts only for the call. */
    void (*receive)(const char *what, const char *text);
} frit_explain_call;

__attribute__((visibility("default"))) void frit_explain_for_python(frit_explain_call *call);

#endif
