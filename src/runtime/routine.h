/* What a back end makes of one step of a plan: a function to call, and the workspace that it needs. */
#ifndef FRIT_RUNTIME_ROUTINE_H
#define FRIT_RUNTIME_ROUTINE_H

#include "ops/operation.h"
#include "runtime/cancel.h"
#include "runtime/driver.h"
#include "runtime/threads.h"

/* Arrays are dense and row-major, and aligned for their element type, perhaps no further. An empty one's address
 * means nothing. A result overlaps no operand, unless the op's attributes say that the two are the same memory. */
typedef struct frit_call {
    void *const *operands; /* Read only. */
    void *const *results;
    void *workspace; /* Aligned to FRIT_ALIGNMENT, and not cleared. */
    frit_threads *threads;
    void *host_context;        /* What the caller of the executable gave, for custom calls. */
    const atomic_bool *cancel; /* May be NULL. */
    frit_driver *driver;       /* Of the device that has all the addresses. */
    void **run_state;          /* If the routine has a hook: a pointer of its own for the whole run, at first NULL. */
    const void *packed;        /* If the routine has a packer: what that made of its operand, or NULL. */
    void *const *arrays;       /* All that the step has: the operands, the results, and then its stages' own. */
    frit_semaphore *permits;   /* Those that the calling thread holds one of, or NULL. */
    void **table;              /* For a small loop: the address of every buffer, and room for its other arguments. */
} frit_call;

/* Before a run's first step, every hook prepares, and then every hook initializes, whether or not the run will reach
 * its routine. Every hook finishes when the run ends, even after a failure, and then returns NULL. */
typedef enum frit_hook_stage { FRIT_HOOK_PREPARE, FRIT_HOOK_INITIALIZE, FRIT_HOOK_FINISH } frit_hook_stage;

/* Its call has no operands and no results. On the CPU, the workspace is the one that the routine will get. */
typedef struct frit_hook {
    frit_status (*run)(const void *state, frit_hook_stage stage, const frit_call *call);
    const void *state;
} frit_hook;

/* A routine's offer to pack one operand ahead of time. It then runs faster, and gives the same bits. */
typedef struct frit_packer {
    int operand; /* Its place among the call's arrays. */
    int64_t bytes;
    frit_ints layout; /* Packers with the same numbers here make the same bytes. */
    void (*pack)(const struct frit_packer *self, const void *operand, void *packed, void *scratch,
                 frit_threads *threads);
    const void *state;
    int64_t scratch_bytes;
    bool also_reads_operand; /* The routine still looks at the operand itself. */
} frit_packer;

typedef struct frit_routine {
    frit_status (*run)(const void *state, const frit_call *call); /* May run on many threads at once. */
    const void *state;
    size_t workspace_bytes;
    const frit_hook *hook;     /* May be NULL. */
    const frit_packer *packer; /* May be NULL. */
} frit_routine;

/* How a front end serves the custom calls that the back end does not know. `find` returns false for a target that it
 * does not know either, and may raise. The routine's state goes in the arena, which lives as long as the operation
 * does. */
typedef struct frit_call_resolver {
    bool (*find)(void *context, frit_arena *arena, const frit_operation *operation, frit_routine *out);
    void *context;
} frit_call_resolver;

#endif
