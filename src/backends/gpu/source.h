/* GPU source. Kernels are written once, in the words that a dialect's prelude defines. */
#ifndef FRIT_BACKENDS_GPU_SOURCE_H
#define FRIT_BACKENDS_GPU_SOURCE_H

#include "backends/gpu/tiles.h"
#include "base/options.h"
#include "ops/types.h"

/* The prelude, and then the kernels. */
frit_str frit_gpu_source(frit_arena *arena, frit_gpu_kind dialect, frit_str kernels);

/* Opens the kernel "kNUMBER", in which ADDRESS(i) is that of an array. */
void frit_begin_gpu_kernel(frit_text *text, int number, int array_count, int group_size);
/* The kernel's argument after its arrays is the number of the work-item, or with lanes that of the work-group.
 * `prefetch` may be NULL. */
void frit_print_gpu_kernel(frit_text *text, int number, const frit_kernel *kernel, int array_count, int group_size,
                           const frit_prefetch_role *prefetch);

/* A prologue or an epilogue, as a part of its product's kernel. */
typedef struct frit_gpu_stage {
    frit_kernel kernel;
    frit_ints slots; /* For each of its arrays, the place among those of the product's kernel; or -1 for its own. */
    frit_type own;
    int array; /* FRIT_A, FRIT_B or FRIT_C. */
} frit_gpu_stage;

/* Statements that compute the element whose number is `item`. The union `own` stands for that element of the stage's
 * own array, and has the members as_u8, as_u16, as_i32, as_i64, as_f32 and as_f64. The tables that they need go to
 * `text`, where the kernel of this number must come next. */
const char *frit_print_gpu_stage(frit_arena *arena, frit_text *text, int number, const frit_gpu_stage *stage,
                                 int depth);

#endif
