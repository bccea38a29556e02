/* From a plan to an image. */
#ifndef FRIT_BACKENDS_CODEGEN_H
#define FRIT_BACKENDS_CODEGEN_H

#include "backends/target.h"
#include "passes/entry_layouts.h"

typedef struct frit_codegen_request {
    const frit_target *target;
    const frit_options *options;
    const frit_module *module; /* That the plan was made from. */
    const frit_plan *plan;
    frit_entry_layouts layouts;
    const frit_type *types; /* Of the parameters and then the results, if those of the module are packed; else NULL. */
    frit_image_facts facts; /* Those that neither the module nor the plan can tell. */
} frit_codegen_request;

typedef struct frit_generated {
    const frit_image *image;
    const struct frit_kernel_use *kernel_uses;
} frit_generated;

/* Has the target compile the kernels, and writes all else itself. The image shares the module's constants. */
frit_generated frit_generate_image(frit_arena *arena, const frit_codegen_request *request);

#endif
