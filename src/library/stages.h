/* A product's *stages* are generated kernels that its routine runs on small parts of an array, while those are in the
 * cache. A *prologue* computes an operand as the routine packs it, and an *epilogue* takes in finished sums:
 *
 *     w = f32(q) * scale          for each block of B:   prologue:  w[block] = f32(q[block]) * scale[block]
 *     p = dot(x, w)        ->         for each tile:     p[tile] = dot(x[rows], w[block])
 *     y = max(p + b, 0)                                  epilogue:  y[tile] = max(p[tile] + b[columns], 0)
 *
 * So w is never stored whole, and nor is p unless something else reads it. */
#ifndef FRIT_LIBRARY_STAGES_H
#define FRIT_LIBRARY_STAGES_H

#include "library/library.h"
#include "ops/product.h"

/* A rectangle of a stage's array, and where its elements are. */
typedef struct frit_stage_tile {
    int64_t row, rows;
    int64_t column, columns; /* It starts at a multiple of the grain, and ends at one or with the row. */
    const char *address;     /* Of its first element. */
    int64_t pitch;           /* The bytes from one of its rows to the next. */
} frit_stage_tile;

/* An array that has as many elements as the stage's own, and so is most likely read or written in step with it. */
typedef struct frit_stage_stream {
    int64_t array; /* Among the call's. */
    int64_t element_bytes;
} frit_stage_stream;

enum { FRIT_MOST_STREAMS = 4 };

/* It sees its array as a row-major matrix. */
typedef struct frit_stage {
    int64_t rows, columns, grain, element_bytes;
    double cycles;       /* For the whole array. */
    int64_t frame_bytes; /* Each thread needs a frame of its own. It is a multiple of FRIT_ALIGNMENT. */
    void (*run)(const struct frit_stage *self, const frit_call *call, const frit_stage_tile *tile, void *frame);
    frit_stage_stream streams[FRIT_MOST_STREAMS]; /* Those that are worth prefetching. */
    int stream_count;
    /* For a prologue that reads just one array, which is no smaller than its own: that array's place among the call's.
     * What it makes can then be packed once, and kept with that array. Otherwise -1. */
    int source;
} frit_stage;

typedef struct frit_stages {
    const frit_stage *at[FRIT_ARRAYS]; /* Any may be NULL. */
    /* The call has memory for these arrays, and they must be whole in it. It has none for an operand with a prologue.
     */
    bool is_stored[FRIT_ARRAYS];
} frit_stages;

/* As `frit_prepare_library_call`, for a dot or a convolution. */
frit_routine frit_prepare_staged_product(frit_arena *arena, const frit_library_options *options,
                                         const frit_operation *operation, frit_stages stages);

/* The rest is for the methods of products. A method is given the stages, and clears those that it will run itself. It
 * also marks as stored each array that it needs whole. What is left is then done around it, in the workspace. */

/* Runs a stage on all of its array. The frames have room for each of the call's threads. */
void frit_run_whole_stage(const frit_stage *stage, const frit_call *call, const void *array, void *frames);

static inline int64_t frit_stage_row_bytes(const frit_stage *stage) {
    return stage->columns * stage->element_bytes;
}

#endif
