/* Small kernels that are written by hand, and in which each work-item works alone. */
#ifndef FRIT_BACKENDS_GPU_ITEM_KERNELS_H
#define FRIT_BACKENDS_GPU_ITEM_KERNELS_H

#include "backends/gpu/program.h"

typedef struct frit_item_kernel {
    const frit_gpu_program *program; /* NULL stands for a kernel that does nothing. */
    int number, array_count;
    int64_t items;
} frit_item_kernel;

/* Adds it to the program. `arrays` declares each as a type and a name, with commas between, as in "f32 x,i32 info".
 * The body is lines of source, in which `item` is the work-item's number. */
frit_item_kernel frit_add_item_kernel(frit_gpu_program *program, int64_t items, const char *arrays, const char *body);
frit_status frit_launch_items(const frit_item_kernel *kernel, frit_driver *driver, void *const *arrays);

/* For a call of `frit.lu_permutation` that the library has checked. */
frit_routine frit_bind_gpu_permutation(frit_gpu_program *program, const frit_operation *operation);
/* Whether the routine is one of those. */
bool frit_is_item_routine(frit_routine routine);

#endif
