/* An image's kernels, as routines call them on the host. */
#ifndef FRIT_LOADER_KERNELS_H
#define FRIT_LOADER_KERNELS_H

#include "kernel/interpret.h"
#include "library/stages.h"
#include "loader/code.h"
#include "loader/load.h"

struct frit_loaded_kernel {
    const frit_host_kernel *record;
    frit_native_kernel entry; /* NULL if it is interpreted. */
    frit_kernel ir;           /* Has the tables, and for the interpreter also the instructions. */
};

/* `code` is where the image's code is mapped, if it has machine code. */
const frit_loaded_kernel *frit_load_kernels(frit_arena *arena, const frit_image *image, const char *code);

/* The bytes of a kernel's arguments, with the addresses of its tables. */
static inline int64_t frit_kernel_argument_bytes(const frit_loaded_kernel *kernel) {
    return ((int64_t)kernel->ir.first_table + kernel->ir.table_count) * (int64_t)sizeof(int64_t);
}

/* The caller has set the arguments before the tables'. */
static inline void frit_run_kernel(const frit_loaded_kernel *kernel, int64_t *arguments, void *frame) {
    frit_pass_tables(&kernel->ir, arguments);
    if (kernel->entry)
        kernel->entry(arguments, frame);
    else
        frit_interpret(&kernel->ir, arguments, frame);
}

/* The routine that runs a fusion's kernels, with its grid or its strips shared among the threads. */
frit_routine frit_bind_fusion(frit_loader *loader, int step, int threads);
frit_routine frit_bind_small_loop(frit_loader *loader, int step);
frit_stages frit_bind_stages(frit_loader *loader, const frit_image_step *step, const frit_operation *operation);
/* For a sort of this many arrays. */
frit_comparator frit_bind_comparator(frit_loader *loader, int64_t kernel, int arrays);

#endif
