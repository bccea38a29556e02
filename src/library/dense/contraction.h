/* A *contraction* is how the CPU computes the product of ops/product.h. Here its m, n and k are called rows, columns
 * and terms. It goes through three steps:
 *
 *   plan.c       chooses the micro-kernels, the packing and the blocks of terms, from the shapes alone
 *   schedule.c   cuts the work into tasks for the threads, and lays out the workspace
 *   contract.c   runs the tasks, with pack.c
 *
 * A convolution is direct, with no im2col: its input is A, read in place. Each spatial dimension gives an axis of rows,
 * the positions, and an axis of terms, the taps. Near the edges some taps fall in the padding, so the positions are cut
 * into *spans*, within which the same taps meet the input. With 8 elements, 3 taps and a padding of 1 on each side:
 *
 *   positions   0      1 to 6    7
 *   taps        1, 2   0, 1, 2   0, 1
 *
 * One span from each dimension makes a *box*, so that a padded image has nine: the interior, four edges and four
 * corners. A box is a plain matrix product, so no padding and no hole of a dilated input is ever multiplied. */
#ifndef FRIT_LIBRARY_DENSE_CONTRACTION_H
#define FRIT_LIBRARY_DENSE_CONTRACTION_H

#include "base/machine.h"
#include "library/dense/split_k.h"
#include "library/stages.h"

typedef struct frit_window_span {
    int64_t positions;
    int64_t first_tap, taps; /* There may be no taps. */
    int64_t a, c;            /* The offsets of its first position, in A at its first tap. */
} frit_window_span;

/* The spans of one spatial dimension, which its two axes both point to. The axis of positions has the size of all spans
 * together, and the strides between neighbours in a span. The axis of taps has the size and the stride of B's taps, but
 * its stride in A is between the neighbouring taps of a span. */
typedef struct frit_window_spans {
    int index; /* Under FRIT_MAX_RANK, and different for each window. */
    const frit_window_span *spans;
    int64_t span_count;
    int64_t tap_step; /* From one tap of a span to the next. It is 1 unless the input is dilated. */
} frit_window_spans;

typedef struct frit_contraction_axis {
    frit_role role;
    int64_t size;
    int64_t stride[FRIT_ARRAYS];     /* In bytes; 0 in the array that the role has no part in. */
    const frit_window_spans *window; /* Or NULL. */
} frit_contraction_axis;

typedef struct frit_contraction {
    const frit_dense_kernels *kernels;
    frit_contraction_axis *axes; /* At most FRIT_MAX_RANK of each role. */
    int axis_count;
    frit_offsets origin; /* Of the element whose indices are all 0. */
    frit_store_mode store;
    /* The size of C, if it is a whole array that is set, or else 0. Only then can K be split. */
    int64_t c_bytes;
    int64_t member_steps[2]; /* As frit_dense_operands has them. */
} frit_contraction;

/* The axes of one role, major first. There is at least one. */
typedef struct frit_contraction_axes {
    const frit_contraction_axis *at;
    int count;
    int64_t size;
} frit_contraction_axes;

/* The columns of one micro-tile. */
typedef struct frit_panel {
    const frit_microkernel *kernels;    /* By rows less one. */
    const frit_offsets *column_offsets; /* For the inner form. */
    frit_offsets offset;                /* Of its first column, for the others. */
    int columns;
} frit_panel;

/* Where each list and buffer starts in one worker's workspace. */
typedef struct frit_worker_layout {
    int64_t runs, packed_runs, columns, panels, terms, sums, packed_a, produced, frame, packed_b, bytes;
} frit_worker_layout;

typedef struct frit_contraction_plan {
    const frit_dense_kernels *kernels;
    frit_contraction_axes batch, rows, columns, terms;
    frit_offsets origin;
    frit_store_mode store;
    int64_t c_bytes, box_count;

    /* The plan. It sets the order of every sum, and so depends on the shapes and the ISA alone. */
    frit_microkernel_form form;
    bool swapped; /* A and B have changed places. */
    bool packs_a, packs_b;
    /* If the kernels are narrow and B's words must be put together as it is packed, the step between their members.
     * Otherwise 0. */
    int64_t b_member_step;
    bool scatters;           /* C's columns are not adjacent, so sums go through a buffer. */
    bool streams_b_in_place; /* B is large and the rows few, so packing it would not pay. */
    frit_microtile_shape microtile;
    int64_t block_terms; /* A block of terms is summed in registers, and then added to C. */
    int64_t k_splits;    /* Each sums its own share of the blocks; see split_k.h. */
    double cycles;       /* An estimate, for one thread. */

    /* What it has taken on besides. Neither changes a sum. */
    const frit_stage *stages[FRIT_ARRAYS];
    bool keeps_sums_aside;                         /* They go from the workspace to the epilogue, and never to C. */
    bool is_prepacked;                             /* B is as `frit_prepack` leaves it. */
    bool shares_packing;                           /* Each call first does that, into the end of the workspace. */
    const struct frit_contraction_plan *prepacked; /* The same plan for such a B, if that is offered. */

    /* The schedule. A task is one split of K, group of batches, block of columns and share of each box's rows. */
    int workers;
    int64_t group_batches, block_columns, row_shares;
    int64_t panel_bytes, packed_b_bytes; /* The second is for one batch. */
    int64_t sums_pitch;                  /* Of the rows of sums in the workspace, or 0 if they go straight to C. */
    int64_t produced_pitch[2];           /* Of the rows that a prologue writes. */
    frit_worker_layout layout;
} frit_contraction_plan;

/* Chooses the cheapest strategy, and may reorder and merge the contraction's axes. The plan keeps its own in `storage`,
 * which has room for FRIT_ROLE_COUNT more. */
frit_contraction_plan frit_plan_contraction(frit_contraction *contraction, frit_contraction_axis *storage);
/* Completes a plan, for a pool of at most this many threads. A limit on the workspace that is not 0 may shrink its
 * blocks of columns and make fewer splits of K. */
void frit_schedule_contraction(frit_contraction_plan *plan, const frit_machine *machine, int threads, int64_t limit);

/* These two come before and after the schedule. The first takes the stages that the plan can run, as library/stages.h
 * describes; they may be NULL. The second offers to pack B ahead of time, and returns NULL if that would gain nothing.
 * `first` is the operation's operand that the contraction had as A. */
void frit_take_stages(frit_contraction_plan *plan, frit_stages *stages, int first);
frit_packer *frit_offer_packer(frit_arena *arena, frit_contraction_plan *plan, const frit_machine *machine, int threads,
                               int first);
/* After the schedule. If many tasks would pack the same blocks of B, it has the threads pack B once, together, provided
 * that the workspace stays within a limit that is not 0. */
void frit_share_packing(frit_contraction_plan *plan, const frit_machine *machine, int threads, int64_t limit);
bool frit_can_run_epilogue(const frit_contraction_plan *plan, const frit_stage *stage);
/* Does both around the schedule, for a contraction that is a whole operation. */
frit_routine frit_contraction_routine(frit_arena *arena, const frit_library_options *options,
                                      const frit_contraction_plan *plan, frit_stages *stages, int first);

int64_t frit_prepacked_bytes(const frit_contraction_plan *plan);
void frit_prepack(const frit_contraction_plan *plan, const void *b, void *packed, frit_threads *threads);

typedef struct frit_contraction_call {
    const void *operands[2];
    void *c;
    int64_t c_offset; /* Of the part of C that the contraction is for. */
    void *workspace;
    frit_threads *threads;
    const frit_call *call;   /* Needed only by a plan with stages or a packer. */
    const char *next_packed; /* If not NULL, the prepacked B that the caller will most likely multiply next. */
} frit_contraction_call;

void frit_run_contraction(const frit_contraction_plan *plan, const frit_contraction_call *call);

int64_t frit_shared_packing_offset(const frit_contraction_plan *plan);
size_t frit_contraction_workspace_bytes(const frit_contraction_plan *plan);
/* The most that a worker of any plan needs. */
size_t frit_largest_worker_bytes(const frit_dense_kernels *kernels);
void frit_contract(const frit_contraction_plan *plan, const void *a, const void *b, void *c, void *workspace,
                   frit_threads *threads);

/* Sorts the axes, drops those of size 1, and merges those that can be. Returns how many are left. */
int frit_simplify_axes(frit_contraction_axis *axes, int count);
/* Whether the axes together step through adjacent elements of an array. */
bool frit_axes_adjacent(frit_contraction_axes axes, int array, int64_t element_bytes);
/* How many threads a job of this many cycles repays. */
int frit_useful_workers(const frit_machine *machine, double cycles, int threads);

static inline void frit_swap_operands(int64_t *values) {
    int64_t a = values[FRIT_A];
    values[FRIT_A] = values[FRIT_B];
    values[FRIT_B] = a;
}

/* The stride at which B's columns are adjacent. */
static inline int64_t frit_b_element_bytes(const frit_contraction_plan *plan) {
    return plan->b_member_step ? plan->kernels->narrow_bytes : plan->kernels->element_bytes;
}

static inline const frit_contraction_axis *frit_minor_axis(frit_contraction_axes axes) {
    return &axes.at[axes.count - 1];
}

/* A block of columns is whole panels, and ends where an epilogue can. */
static inline int64_t frit_column_grain(const frit_contraction_plan *plan) {
    int64_t panel = plan->microtile.columns;
    if (!plan->stages[FRIT_C])
        return panel;
    int64_t grain = plan->stages[FRIT_C]->grain;
    return frit_min(panel / frit_gcd(panel, grain) * grain, frit_round_up(plan->columns.size, panel));
}

/* See kernels/narrow.inc. */
static inline bool frit_flips_b(const frit_contraction_plan *plan) {
    return plan->kernels->flip && plan->form == FRIT_FORM_OUTER;
}

/* Whether the rows of B's prologue are terms. Otherwise they are columns. */
static inline bool frit_produces_terms(const frit_contraction_plan *plan) {
    return plan->columns.at->stride[FRIT_B] == plan->stages[FRIT_B]->element_bytes;
}

/* B's prologue computes at most so many of its rows at a time. */
enum { FRIT_PRODUCED_ROWS = 16 };
/* A *chunk* of rows is listed and packed at a time. Its size is a multiple of every micro-tile's rows, and of the
 * lanes. */
enum { FRIT_CHUNK_ROWS = 48 };
/* The most batches that share one set of runs and offsets. */
enum { FRIT_GROUP_BATCHES = 64 };
/* Lets the others take over from a thread that is held up. */
enum { FRIT_TASKS_PER_WORKER = 8 };

#endif
