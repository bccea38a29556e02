/* Transfers between a running program and the host, which is how JAX calls back into Python. */
#ifndef FRIT_PJRT_CALLBACKS_H
#define FRIT_PJRT_CALLBACKS_H

#include "pjrt/abi.h"
#include "pjrt/ffi/ffi.h"

/* The host context of each execution. */
typedef struct pjrt_run {
    frit_ffi_run ffi;
    const pjrt_execute_options *options;
    size_t index; /* Of the device, in the options' lists. */
    frit_threads *threads;
} pjrt_run;

/* A frit_call_resolver's `find`, for transfers and for users' handlers. */
bool frit_pjrt_find_call(void *context, frit_arena *arena, const frit_node *node, frit_routine *out);

#endif
