/* Lowering turns a nest (plan/nest.h) into a kernel (kernel/kernel.h), in three steps. For `y = x * broadcast(w)`, with
 * x of shape [64, 128]:
 *
 * 1. analysis/ finds which element of each array every iteration of the plain loops reads or writes.
 *
 *        for i0 in 0..64, i1 in 0..128:  load x[128*i0 + i1],  load w[i1],  store y[128*i0 + i1]
 *
 * 2. schedule/ decides from those accesses how the loops run. A schedule is a plain value, which can be printed.
 *
 *        for i0 in 0..64
 *          for i1 in 0..128: vectorized
 *
 * 3. emission/ writes the kernel IR for the nest under the schedule, and makes no decision about loops.
 *
 * Analysis and emission share the index arithmetic of index.h and views.h. What an op does to an element is in
 * elements/ and math/, and emit.h builds the instructions.
 *
 * A nest of thin products has a scheduler and an emitter of its own, schedule/thin.c and emission/thin.c.
 *
 * The functions here use the scheduler for processors with vector registers. A back end for another kind of machine
 * calls the three steps itself, with a scheduler of its own. */
#ifndef FRIT_LOWER_LOWER_H
#define FRIT_LOWER_LOWER_H

#include "base/machine.h"
#include "kernel/kernel.h"
#include "plan/plan.h"

typedef struct frit_lowering_options {
    int lanes; /* The most that the target has. */
    bool strict;
    const frit_machine *machine; /* A region needs none. */
} frit_lowering_options;

/* The kernel's arguments are the addresses of the nest's parameters, those of its results, and then a begin and an end
 * for each dimension of the grid. It computes that box of the grid, and boxes can run in any order or at once. */
typedef struct frit_lowered_nest {
    frit_kernel kernel;
    int grid_rank;
    int64_t grid[FRIT_MAX_GRID_RANK];
    double cycles;     /* A rough estimate, for the whole grid. */
    int64_t grain;     /* Of a stage: the elements in one part of a row. */
    bool repeats_work; /* Some work is done again for each box, so the boxes should be few. */
} frit_lowered_nest;

/* With more than one strip, the grid is the strips. */
frit_lowered_nest frit_lower_nest(frit_arena *arena, const frit_function *nest, int64_t strips,
                                  frit_lowering_options options);
/* For a stage of a product. The grid is the rows, and then if it can be the equal parts of a row. */
frit_lowered_nest frit_lower_stage(frit_arena *arena, const frit_function *nest, int64_t rows,
                                   frit_lowering_options options);
/* For a step that is a small loop. The arguments are the addresses of all the plan's buffers, and then the words
 * that image/image.h lists. */
frit_kernel frit_lower_small_loop(frit_arena *arena, const frit_plan *plan, const frit_step *step,
                                  frit_lowering_options options);
/* For a region on scalars. The arguments are the addresses of its parameters and then of its results. */
frit_kernel frit_lower_region(frit_arena *arena, const frit_function *region, frit_lowering_options options);

/* These print the accesses and the schedules that the first two functions follow. */
void frit_describe_nest(frit_text *text, const frit_function *nest, int64_t strips, frit_lowering_options options);
void frit_describe_small_loop(frit_text *text, const frit_plan *plan, const frit_step *step,
                              frit_lowering_options options);

#endif
