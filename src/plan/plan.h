/* A plan: the steps that run a program, in order, and the buffers that they read and write. Its steps still refer to
 * the graph. A target turns it into an image (image/image.h), and does not change it. */
#ifndef FRIT_PLAN_PLAN_H
#define FRIT_PLAN_PLAN_H

#include "image/image.h"
#include "ir/graph.h"

typedef struct frit_step frit_step;

typedef struct frit_block {
    frit_step *const *steps;
    int count;
} frit_block;

/* Places in the plan's table of buffers. */
typedef struct frit_buffer_ids {
    int *at;
    int count;
} frit_buffer_ids;

/* What a nest is to a product. Its rows are 0 if it is not a stage. */
typedef struct frit_stage_role {
    int array; /* FRIT_A or FRIT_B for a prologue, and FRIT_C for the epilogue. */
    int64_t rows;
} frit_stage_role;

typedef struct frit_shifts {
    const frit_image_shift *at;
    int count;
} frit_shifts;

/* One loop nest of a fusion, or a stage of a product. */
typedef struct frit_fused_nest {
    const frit_function *function;
    /* For each of its parameters and then each of its results: a buffer, or the complement of a strip buffer's number.
     * In a stage, -1 stands for the product's own array. */
    frit_buffer_ids arrays;
    const char *const *reasons; /* For each result, why fusion stopped there, as in "it is a result". */
    frit_stage_role stage;
} frit_fused_nest;

typedef struct frit_fused_nests {
    const frit_fused_nest *at;
    int count;
} frit_fused_nests;

/* The results of each nest are cut into `strips` equal parts, and a thread takes one strip through all the nests. A
 * value that only the fusion uses then needs just a *strip buffer*, which stays in the cache. */
typedef struct frit_fusion_step {
    frit_fused_nests nests;
    int64_t strips;
    frit_ints strip_bytes; /* Of each strip buffer. */
} frit_fusion_step;

/* A loop's state, and the buffer in which the body leaves its next value. They trade addresses after each trip. */
typedef struct frit_swap {
    int carry, next;
} frit_swap;

typedef struct frit_loop_step {
    frit_block condition, body;
    int predicate; /* The buffer of the condition's result. */
    frit_swap *swaps;
    int swap_count;
    /* For a parallel loop, whose trips may run in any order or at once. Any other has 0 trips here. */
    struct {
        int64_t first, trips; /* The values of the induction variable. */
        int counter;          /* Its buffer. */
        int start;            /* The time when the loop begins. */
        frit_trip_sharing sharing;
    } parallel;
} frit_loop_step;

struct frit_step {
    frit_step_kind kind;
    int id;                /* Its place in the plan's `steps`. */
    int time;              /* On the clock of the buffers' lifetimes, when it ends. */
    const frit_node *node; /* For a fusion, its last; for a copy, or a run of short steps, NULL. */
    double runs;           /* How often it runs, as far as the trip counts of the loops around it are known. */
    int workspace;         /* A buffer whose size the loader sets. Only routines and parallel loops have one. */
    union {
        frit_fusion_step fusion;
        struct {
            /* After the op's operands come the starts that the shifts read. An array that only passes between a product
             * and its stage has the empty buffer. */
            frit_buffer_ids operands, results;
            frit_shifts shifts;
            frit_fused_nests stages;
        } library;
        struct {
            int from, to;
        } copy;
        frit_loop_step loop;
        struct {
            int index; /* A buffer. */
            const frit_block *branches;
            int count;
        } branch;
        /* One kernel: a loop whose trips are so short, or else a run of short steps within a larger loop. */
        struct {
            frit_block wrapped;      /* The loop alone, or the run. */
            frit_buffer_ids buffers; /* All that it uses, perhaps with repeats. */
            int carry_count;         /* Of a loop: only so many of the first hold anything before it or after it. */
        } small_loop;
    };
};

typedef struct frit_plan {
    frit_block main;
    frit_step *const *steps; /* Those of all blocks. */
    int step_count;
    frit_buffer_table buffers;
    const frit_node *const *values; /* For each buffer, the first value that it holds. An entry may be NULL. */
    const char *const *constants;   /* Where each is. */
    int64_t constant_bytes;
    const int *result_aliases; /* For each result, the donated parameter whose memory it is, or -1. */
    int result_count;
} frit_plan;

/* A fusion's nests, or a product's stages. */
static inline frit_fused_nests frit_nests_of(const frit_step *step) {
    if (step->kind == FRIT_STEP_LIBRARY)
        return step->library.stages;
    return step->kind == FRIT_STEP_FUSION ? step->fusion.nests : (frit_fused_nests){0};
}

/* The blocks within a step: a loop's condition and body, a case's branches, or what a small loop wraps. */
int frit_count_blocks(const frit_step *step);
frit_block frit_block_of(const frit_step *step, int index);
/* Calls `visit` for each mention of a buffer in the step itself, apart from its workspace and a loop's counter. */
void frit_visit_buffers(frit_step *step, void (*visit)(void *context, int *buffer), void *context);

/* The buffers of a small loop, in order and each once. Unless `is_written` is NULL, it gets a list that says which. */
frit_ints frit_list_small_loop_buffers(frit_arena *arena, const frit_step *step, bool **is_written);
/* The place of one of them in that list. */
int frit_find_small_loop_buffer(frit_ints buffers, int buffer);

/* Pairs results with donated parameters of their size: first as the program asks, and then in order. */
const int *frit_choose_aliases(frit_arena *arena, const frit_module *module);

/* What a target lets the planner do. */
typedef struct frit_plan_options {
    bool has_small_loops, has_parallel_loops;
    /* A value may overwrite an input of another element type. A C compiler that assumes strict aliasing could move the
     * load past the store. */
    bool reuses_across_types;
    bool slices_in_place; /* See slices.h. */
} frit_plan_options;

struct frit_units;

/* Assigns buffers to the values of the module's units, and makes the steps. `scratch` is the units' own. */
frit_plan frit_make_plan(frit_arena *arena, frit_arena *scratch, const frit_module *module,
                         const struct frit_units *units, frit_plan_options options);

#endif
