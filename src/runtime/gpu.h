/* A card, as the runtime sees it through its driver. A card that has been opened stays so. Any thread may use it.
 *
 * Its memory has addresses, with which the pool and the plans compute as they do with the host's. The host must never
 * read or write at them. */
#ifndef FRIT_RUNTIME_GPU_H
#define FRIT_RUNTIME_GPU_H

#include "base/options.h"

#include <stdatomic.h>

typedef struct frit_gpu frit_gpu;

/* Each does its work in order, and neither waits for the other. */
typedef enum frit_queue { FRIT_COMPUTE_QUEUE, FRIT_TRANSFER_QUEUE, FRIT_QUEUE_COUNT } frit_queue;

/* No kernel takes more. So many addresses are all that CUDA passes. */
enum { FRIT_MAX_KERNEL_ARRAYS = 512 };

typedef struct frit_gpu_launch {
    void *kernel;
    int64_t groups;
    int group_size;
    void *const *arrays;
    int array_count;
} frit_gpu_launch;

typedef struct frit_gpu_driver {
    /* NULL if the card has no room. */
    void *(*map)(frit_gpu *gpu, size_t bytes);
    void (*unmap)(frit_gpu *gpu, void *address, size_t bytes);
    int64_t (*free_bytes)(frit_gpu *gpu);

    /* These two return when they are done. Neither they nor `copy` are given 0 bytes. */
    frit_status (*upload)(frit_gpu *gpu, frit_queue queue, void *to, const void *from, size_t bytes);
    frit_status (*download)(frit_gpu *gpu, frit_queue queue, void *to, const void *from, size_t bytes);
    /* These only add to the compute queue. An event is waited for once, and is then gone. */
    frit_status (*copy)(frit_gpu *gpu, void *to, const void *from, size_t bytes);
    frit_status (*launch)(frit_gpu *gpu, const frit_gpu_launch *launch);
    frit_status (*record)(frit_gpu *gpu, void **event);
    frit_status (*wait)(frit_gpu *gpu, void *event);

    /* These raise. A module and its kernels last as long as the arena. `load` returns NULL for a binary that the driver
     * does not take. `compile` also writes a binary, unless that is NULL. */
    void *(*compile)(frit_gpu *gpu, frit_arena *arena, frit_str source, frit_text *binary);
    void *(*load)(frit_gpu *gpu, frit_arena *arena, frit_str binary);
    void *(*find_kernel)(frit_gpu *gpu, frit_arena *arena, void *module, const char *name);
} frit_gpu_driver;

enum { FRIT_GPU_NAME_BYTES = 256 };

struct frit_gpu {
    const frit_gpu_driver *driver;
    frit_gpu_kind kind;
    int number;
    char name[FRIT_GPU_NAME_BYTES];
    char toolchain[FRIT_GPU_NAME_BYTES]; /* All else that a binary depends on. */
    int largest_group, most_arrays;      /* Of one kernel. */
    atomic_bool has_passed;              /* It has passed the self-check, which precedes its first use. */
};

/* Waits until the compute queue has done all that it has now. */
static inline frit_status frit_finish_gpu(frit_gpu *gpu) {
    void *event;
    FRIT_TRY(gpu->driver->record(gpu, &event));
    return gpu->driver->wait(gpu, event);
}

static inline frit_status frit_upload(frit_gpu *gpu, frit_queue queue, void *to, const void *from, int64_t bytes) {
    return bytes ? gpu->driver->upload(gpu, queue, to, from, (size_t)bytes) : NULL;
}

static inline frit_status frit_download(frit_gpu *gpu, frit_queue queue, void *to, const void *from, int64_t bytes) {
    return bytes ? gpu->driver->download(gpu, queue, to, from, (size_t)bytes) : NULL;
}

static inline frit_status frit_copy_on_gpu(frit_gpu *gpu, void *to, const void *from, int64_t bytes) {
    return bytes ? gpu->driver->copy(gpu, to, from, (size_t)bytes) : NULL;
}

#endif
