/* Turns the source of kernels into their handles on a card: from the cache, or else by compiling them side by side. */
#ifndef FRIT_BACKENDS_GPU_MODULES_H
#define FRIT_BACKENDS_GPU_MODULES_H

#include "backends/gpu/gpu.h"
#include "base/table.h"
#include "ops/types.h"

/* A kernel is compiled and cached apart from its neighbours. So its text starts where the kernel before it ends, and
 * needs nothing but the prelude. It ends with the first line after "KERNEL(" that is only "}". Any other name that it
 * declares outside its body starts with its own name and "_". Returns the text of each. */
const frit_str *frit_split_kernels(frit_arena *arena, frit_str text, int count);

/* The cache entries of one program, in memory, so that its other cards need no disk and no compiler. */
typedef struct frit_kept_entries {
    frit_arena *arena; /* NULL if none are to be kept. */
    frit_table table;
} frit_kept_entries;

typedef struct frit_kernel_order {
    frit_gpu *gpu;
    const frit_options *options;
    const frit_str *texts; /* By the kernel's number. */
    frit_ints numbers;     /* Of those that are wanted. */
    frit_kept_entries *kept;
} frit_kernel_order;

/* Writes the handles of the wanted kernels at their numbers. They last as long as the arena. */
void frit_build_kernels(frit_arena *arena, const frit_kernel_order *order, _Atomic(void *) *handles);

#endif
