/* A card: a device of the runtime that also compiles and launches kernels. A card that has been opened stays so, and
 * any thread may use it. */
#ifndef FRIT_BACKENDS_GPU_GPU_H
#define FRIT_BACKENDS_GPU_GPU_H

#include "base/options.h"
#include "runtime/driver.h"

#include <pthread.h>

typedef struct frit_gpu frit_gpu;

/* No kernel takes more. So many addresses are all that CUDA passes. */
enum { FRIT_MAX_KERNEL_ARRAYS = 512 };

typedef struct frit_gpu_launch {
    void *kernel;
    int64_t groups;
    int group_size;
    void *const *arrays;
    int array_count;
} frit_gpu_launch;

typedef struct frit_gpu_calls {
    int64_t (*free_bytes)(frit_gpu *gpu);
    /* It only adds to the compute queue. */
    frit_status (*launch)(frit_gpu *gpu, const frit_gpu_launch *launch);

    /* These raise, and several threads may be in them at once. A module and its kernels last as long as the arena.
     * `load` returns NULL for a binary that the driver does not take. `compile` also writes a binary, unless that is
     * NULL. */
    void *(*compile)(frit_gpu *gpu, frit_arena *arena, frit_str source, frit_text *binary);
    void *(*load)(frit_gpu *gpu, frit_arena *arena, frit_str binary);
    void *(*find_kernel)(frit_gpu *gpu, frit_arena *arena, void *module, const char *name);
} frit_gpu_calls;

enum { FRIT_GPU_NAME_BYTES = 256, FRIT_NAMED_STEPS = 6 };

/* The steps that may not have ended, any of which may be the cause of a fault. Only faults.c uses it. */
typedef struct frit_step_log {
    pthread_mutex_t mutex;
    int64_t queued, done; /* Counts, since the card was opened. */
    struct frit_queued_step {
        const struct frit_image *image; /* NULL once its program is gone. */
        int id;
    } latest[FRIT_NAMED_STEPS]; /* A ring. */
} frit_step_log;

struct frit_gpu {
    frit_driver driver;
    const frit_gpu_calls *calls;
    frit_gpu_kind kind;
    int number;
    char name[FRIT_GPU_NAME_BYTES];
    char toolchain[FRIT_GPU_NAME_BYTES]; /* All else that a binary depends on. */
    int largest_group, most_arrays;      /* Of one kernel. */
    frit_step_log steps;
};

/* The driver must be a card's. */
static inline frit_gpu *frit_gpu_of(frit_driver *driver) {
    return (frit_gpu *)driver;
}

#endif
