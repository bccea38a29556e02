/* Lowering for a GPU: the shared analysis and emission (lower/lower.h), with a scheduler of its own between them. */
#ifndef FRIT_BACKENDS_GPU_SCHEDULE_H
#define FRIT_BACKENDS_GPU_SCHEDULE_H

#include "backends/gpu/tiles.h"
#include "lower/schedule/schedule.h"

frit_schedule frit_schedule_for_gpu(const frit_accesses *accesses, int largest_group);

/* The kernel's arguments are the addresses of the nest's parameters, those of its results, and then a number: with one
 * lane that of the work-item, and with more that of the work-group. It may be past the last item. */
typedef struct frit_gpu_nest {
    frit_kernel kernel;
    int64_t groups;
    int group_size;
    const frit_prefetch_role *prefetch; /* May be NULL. */
} frit_gpu_nest;

frit_gpu_nest frit_lower_nest_for_gpu(frit_arena *arena, const frit_function *nest, int largest_group, bool strict);
/* For a stage of a product. It has one lane, and its last argument is the row-major number of an element. */
frit_kernel frit_lower_stage_for_gpu(frit_arena *arena, const frit_function *nest, bool strict);

#endif
