/* GPU source. Kernels are written once, in the words that a dialect's prelude defines. */
#ifndef FRIT_BACKENDS_GPU_SOURCE_H
#define FRIT_BACKENDS_GPU_SOURCE_H

#include "backends/gpu/tiles.h"
#include "base/options.h"

/* The prelude, and then the kernels. */
frit_str frit_gpu_source(frit_arena *arena, frit_gpu_kind dialect, frit_str kernels);

/* Opens the kernel "kNUMBER", in which ADDRESS(i) is that of an array. */
void frit_begin_gpu_kernel(frit_text *text, int number, int array_count, int group_size);
/* The kernel's argument after its arrays is the number of the work-item, or with lanes that of the work-group.
 * `prefetch` may be NULL. */
void frit_print_gpu_kernel(frit_text *text, int number, const frit_kernel *kernel, int array_count, int group_size,
                           const frit_prefetch_role *prefetch);

#endif
