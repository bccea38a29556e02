/* The loader makes an image ready to run. All that depends on the number of threads is decided here:
 *
 *   map the code -> form waves of steps that run side by side -> bind a routine to each step, which states its
 * workspace
 *   -> assign offsets in the scratch block */
#ifndef FRIT_LOADER_LOAD_H
#define FRIT_LOADER_LOAD_H

#include "base/options.h"
#include "image/operations.h"
#include "runtime/executor.h"

typedef struct frit_load_request {
    const frit_options *options; /* The ISA and the machine must be those that the image was compiled for. */
    frit_call_resolver resolver; /* May be zero. */
    /* Routines choose smaller workspaces to keep the scratch within this, if they can. */
    int64_t scratch_limit;
    bool has_taken_attention; /* Whether the target's `takes_attention` has accepted the image's attention ops. */
} frit_load_request;

/* For each of the image's kernels that is for the host. */
typedef struct frit_loaded_kernel frit_loaded_kernel;

typedef struct frit_loader {
    frit_arena *arena, *scratch;
    const frit_image *image;
    frit_load_request request;
    frit_image_decoder decoder;
    const frit_loaded_kernel *kernels;
    frit_loaded_step *steps;
    frit_loaded_block *blocks;
} frit_loader;

/* What one step's routine may use. */
typedef struct frit_step_budget {
    int threads;
    int64_t workspace_bytes; /* At least 1. */
} frit_step_budget;

/* How a target makes the routine of a step that computes. */
typedef struct frit_binder {
    frit_routine (*bind)(void *context, frit_loader *loader, int step, frit_step_budget budget);
    void *context;
    bool runs_on_threads; /* Its routines may run side by side, and on fewer threads than they were bound for. */
} frit_binder;

/* The result lives in the arena, which the image must outlast. */
frit_loaded_image *frit_load_image_with(frit_arena *arena, const frit_image *image, const frit_load_request *request,
                                        frit_binder binder);
/* The same, for the host. */
frit_loaded_image *frit_load_image(frit_arena *arena, const frit_image *image, const frit_load_request *request);
/* The routine that runs the step on the host. A binder may fall back on it. */
frit_routine frit_bind_on_host(frit_loader *loader, int step, frit_step_budget budget);

/* The steps, each with its buffers and its share of the threads, and then the scratch block. */
void frit_print_loaded_image(frit_text *text, const frit_loaded_image *loaded);

#endif
