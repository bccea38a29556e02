/* A schedule says how the loops of a nest run. It is the second step of lowering, and a plain value: a scheduler makes
 * it from the nest's accesses, and emission follows it. For `x + broadcast(b)` on [512, 8, 16], with 16 lanes:
 *
 *     for i0 in 0..512                         for i0 in 0..512
 *       for i1 in 0..8                  ->       for i1.i2 in 0..128: collapsed, vectorized by 16
 *         for i2 in 0..16
 *           x[128*i0 + 16*i1 + i2] + b[16*i1 + i2] */
#ifndef FRIT_LOWER_SCHEDULE_SCHEDULE_H
#define FRIT_LOWER_SCHEDULE_SCHEDULE_H

#include "base/machine.h"
#include "lower/analysis/accesses.h"
#include "lower/analysis/masks.h"

typedef enum frit_loop_kind {
    FRIT_LOOP_PLAIN,
    FRIT_LOOP_VECTORIZED,  /* At most one loop is. Its copies are vectors, whose instructions are interleaved. */
    FRIT_LOOP_UNROLLED,    /* It has a copy for each value of its counter. */
    FRIT_LOOP_JAMMED,      /* Unroll-and-jam: its copies go through the inner loops together, and share their loads. */
    FRIT_LOOP_TRANSPOSING, /* The same, with a copy for each lane. They load square blocks, and transpose them. */
} frit_loop_kind;

typedef struct frit_loop {
    int64_t extent, stride; /* As in a frit_plain_loop. */
    frit_loop_kind kind;
    int copies; /* Of the body, in one trip. */
    /* Index-set splitting: it runs as one loop after another, up to each of these and then to its extent. A test that
     * has the same answer throughout one of those ranges is not emitted. */
    frit_ints splits;
    double vector_cycles; /* For the printer: the nest's estimate with this loop vectorized, or 0 if there is none. */
    int mask_bounds;      /* If not 0, it runs only over the range that so many masks leave (analysis/masks.h). */
} frit_loop;

/* What one call of the kernel computes of the grid, and so which arguments follow the arrays. */
typedef enum frit_grid_kind {
    FRIT_GRID_OF_BOXES,  /* A range of each loop's trips, given by a begin and an end for each. */
    FRIT_GRID_OF_ITEMS,  /* One point, given by its row-major number. It does nothing for a number past the last. */
    FRIT_GRID_OF_GROUPS, /* One point that exists. Its lanes are threads, whose barriers are better under no test. */
} frit_grid_kind;

/* Numbers the points of a grid of one loop tile by tile, as though it were [batches, rows, between, columns]. */
typedef struct frit_grid_tiles {
    int64_t side; /* A tile is so many rows by so many columns; 0 if there are no tiles. */
    int64_t batches, rows, between, columns;
} frit_grid_tiles;

/* The first `rank` loops, whose trips may run in any order, or at once. */
typedef struct frit_kernel_grid {
    frit_grid_kind kind;
    int rank;
    frit_grid_tiles tiles;
    int64_t owned_elements; /* If not 0, the grid is no loop, but so many elements of a scatter's result. */
} frit_kernel_grid;

typedef struct frit_schedule {
    frit_loop loops[FRIT_MAX_LOOPS]; /* Outermost first: those over the results, then those of the reduction. */
    int count, outer_count;
    int window_level; /* If not 0, the loops from this one on run within one window of a scatter. */
    /* Of a scatter with `grouped_indices`: the first update of each group makes them all, and the others none. */
    bool walks_groups;
    frit_kernel_grid grid;
    frit_gate gate; /* The loops of the reduction run only where it is open. */
    int lanes;
    bool streams; /* Its results should bypass the caches, which spares reading their old contents (streaming.h). */
    double cycles, scalar_cycles; /* Estimates for the whole nest, as it is and with no vectors; 0 if there are none. */
} frit_schedule;

/* The loops as they are. */
frit_schedule frit_plain_schedule(const frit_plain_loops *loops);
/* The scheduler for a processor whose vectors have up to so many lanes. */
frit_schedule frit_schedule_for_vectors(frit_arena *arena, const frit_accesses *accesses, const frit_machine *machine,
                                        int lanes);

/* How many values of its counter a trip covers. */
static inline int64_t frit_loop_span(const frit_loop *loop, int lanes) {
    return (int64_t)loop->copies * (loop->kind == FRIT_LOOP_VECTORIZED ? lanes : 1);
}

/* A loop's splits make one more range than their number. */
static inline int64_t frit_range_end(const frit_loop *loop, int range) {
    return range < loop->splits.count ? loop->splits.at[range] : loop->extent;
}

static inline int64_t frit_range_size(const frit_loop *loop, int range) {
    return frit_range_end(loop, range) - (range ? loop->splits.at[range - 1] : 0);
}

/* With the peeled last trip of each range that is no multiple of the span. */
int64_t frit_trip_count(const frit_loop *loop, int lanes);
/* A bit for each of the plain loops that the schedule's loop at this level stands for. */
uint64_t frit_collapsed_loops(const frit_schedule *schedule, int level, const frit_plain_loops *plain);

/* `plain` are the loops that it was made from, which give the counters their names. */
void frit_print_schedule(frit_text *text, const frit_schedule *schedule, const frit_plain_loops *plain);

#endif
