/* A program's generated kernels. Nests that are alike are compiled once. */
#ifndef FRIT_BACKENDS_CPU_KERNELS_H
#define FRIT_BACKENDS_CPU_KERNELS_H

#include "backends/target.h"
#include "base/table.h"

/* What a kernel was made from. */
typedef struct frit_cpu_kernel {
    const frit_function *source; /* A nest or a region; NULL for a small loop. */
    const frit_step *loop;
    int64_t strips;
    bool is_stage; /* Its strips are then its rows. */
    int number;    /* Its place among the CPU's distinct kernels, */
    int64_t index; /* and among all the image's. */
} frit_cpu_kernel;

/* A place where a kernel is used, for reports. */
typedef struct frit_kernel_use {
    const void *place; /* The nest, the region, or the step of the small loop. */
    const frit_cpu_kernel *kernel;
    const struct frit_kernel_use *earlier;
} frit_kernel_use;

/* Start one with its codegen alone. */
typedef struct frit_kernel_set {
    frit_codegen *codegen;
    int count;
    frit_table known;
} frit_kernel_set;

/* Adds the step's kernels to the image, and returns them as a frit_codegen has them. */
frit_ints frit_compile_step(frit_kernel_set *set, const frit_step *step);
/* Prints its accesses, its schedule and its instructions. It lowers the kernel again, since none of those are kept. */
void frit_print_cpu_kernel(frit_text *text, const frit_plan *plan, const frit_options *options,
                           const frit_cpu_kernel *kernel);

#endif
