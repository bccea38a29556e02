/* A program's kernels and constants on each card. They get there when it first runs on that card, if not before. */
#ifndef FRIT_BACKENDS_GPU_PROGRAM_H
#define FRIT_BACKENDS_GPU_PROGRAM_H

#include "backends/gpu/modules.h"
#include "runtime/executor.h"

#include <pthread.h>

typedef struct frit_gpu_program {
    frit_arena *arena;
    frit_options options;
    const frit_image *image;
    frit_text kernels; /* Their source, without a prelude, as modules.h describes it. */
    int kernel_count;
    FRIT_VECTOR(int) deferred;
    bool
        *only_launches; /* For each step, whether it does nothing but launch kernels that are built with the program. */
    pthread_mutex_t mutex; /* Held while anything is put on a card. */
    frit_kept_entries kept;
    _Atomic(struct frit_loaded_program *) loaded[FRIT_MAX_GPUS]; /* By the card's number. */
} frit_gpu_program;

/* It starts with the image's kernels, and lasts as long as the arena. */
frit_gpu_program *frit_begin_gpu_program(frit_arena *arena, const frit_image *image, const frit_options *options);
/* These kernels are only a fallback, so each is compiled when it is first launched. */
void frit_defer_kernels(frit_gpu_program *program, int first, int count);
/* Builds those that are not deferred. It raises. */
void frit_put_kernels_on(frit_gpu_program *program, frit_gpu *gpu);
/* The target's `build_kernels`. */
frit_status frit_build_gpu_kernels(const frit_loaded_image *loaded);
/* A loaded image's `run`. It only adds to the card's queue, unless the host has to see a value. */
frit_status frit_run_on_gpu(const frit_loaded_image *loaded, const frit_routine *routines,
                            const frit_run_request *request);
/* For a routine. The launch's kernel is filled in from its number. */
frit_status frit_launch_kernel(const frit_gpu_program *program, frit_gpu *gpu, int number, frit_gpu_launch launch);

#endif
