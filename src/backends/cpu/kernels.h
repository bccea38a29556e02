/* A program's generated kernels. Nests that are alike are compiled once. */
#ifndef FRIT_BACKENDS_CPU_KERNELS_H
#define FRIT_BACKENDS_CPU_KERNELS_H

#include "backends/cpu/jit/jit.h"
#include "backends/cpu/library/library.h"
#include "base/table.h"
#include "kernel/interpret.h"
#include "kernel/lower/lower.h"

typedef struct frit_cpu_kernel {
    const frit_function *source;
    int64_t strips;
    frit_lowered_nest lowered; /* Its instructions are kept only for the interpreter. */
    frit_native_kernel entry;  /* NULL for the portable ISA, and until the kernels are loaded. */
    size_t frame_bytes;
} frit_cpu_kernel;

/* Start one with its arenas and target. The kernels live in `arena`. */
typedef struct frit_kernel_set {
    frit_arena *arena, *scratch;
    const frit_cpu_target *target;
    frit_table known;
    FRIT_VECTOR(frit_cpu_kernel *) kernels;
    FRIT_VECTOR(frit_machine_code) code;
} frit_kernel_set;

const frit_cpu_kernel *frit_compile_nest(frit_kernel_set *set, const frit_function *nest, int64_t strips);
const frit_cpu_kernel *frit_compile_region(frit_kernel_set *set, const frit_function *region);
const frit_cpu_kernel *frit_compile_small_loop(frit_kernel_set *set, const frit_plan *plan, const frit_step *step);
/* Makes the kernels runnable, and returns the size of their machine code. */
size_t frit_load_kernels(frit_kernel_set *set);

static inline void frit_run_kernel(const frit_cpu_kernel *kernel, const int64_t *arguments, void *frame) {
    if (kernel->entry)
        kernel->entry(arguments, frame);
    else
        frit_interpret(&kernel->lowered.kernel, arguments, frame);
}

#endif
