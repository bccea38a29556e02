/* The planner's record of buffers and steps, as it walks a program in the order of execution. */
#ifndef FRIT_PLAN_BUFFERS_H
#define FRIT_PLAN_BUFFERS_H

#include "passes/counted_loops.h"
#include "plan/plan.h"

/* The buffer of every empty array and every token. */
enum { FRIT_NO_BYTES = 0 };

typedef struct frit_buffer_state {
    frit_image_buffer buffer;
    const frit_node *value; /* The first that it holds. May be NULL. */
    int merged_into;        /* Itself, until it turns out that it can be another buffer. */
    int owner;              /* The walk of a function that may overwrite it, or 0. */
    int busy_until;         /* The last of that function's steps to need what it holds. */
    bool is_destination;    /* A result of the program or a carry, where some value must end up. */
    bool awaits_copy;       /* During a delivery: it is still to be overwritten. */
} frit_buffer_state;

typedef struct frit_planner {
    frit_arena *arena, *scratch;
    FRIT_VECTOR(frit_buffer_state) buffers;
    FRIT_VECTOR(frit_step *) steps;
    int time;    /* The clock of the lifetimes. It moves on with each step. */
    int walks;   /* How many have begun. A walk is the planning of one function, at one place in the program. */
    double runs; /* Of the block that is being planned. */
    frit_plan_options options;
} frit_planner;

typedef FRIT_VECTOR(frit_step *) frit_step_list;
typedef FRIT_VECTOR(int) frit_buffer_list;
typedef FRIT_VECTOR(frit_swap) frit_swap_list;

frit_image_buffer frit_buffer_for(frit_buffer_kind kind, frit_type type, int index);
int frit_add_buffer(frit_planner *p, frit_image_buffer buffer, int owner);
/* The pointer lasts until the next buffer is added. */
frit_buffer_state *frit_buffer_at(const frit_planner *p, int buffer);
/* Marks the buffer as in use now, or as having been so since an earlier time. */
void frit_touch_buffer(const frit_planner *p, int buffer);
void frit_hold_buffer_since(const frit_planner *p, int buffer, int time);

/* Appends the step, at a time of its own, and touches its buffers. Its lists must be in the plan's arena. */
frit_step *frit_add_step(frit_planner *p, frit_step_list *block, frit_step step);
void frit_add_copy(frit_planner *p, frit_step_list *block, int from, int to);

/* These two are for a loop that has just been added, and began at the time `start`. The first wraps it as one kernel if
 * it is small enough. The second then lets threads share its trips, if they can. */
void frit_wrap_small_loop(frit_planner *p, frit_step_list *block, const int *carries, int count, int start);
void frit_mark_parallel_loop(frit_planner *p, frit_step_list *block, const frit_counted_loop *counting,
                             const int *carries, int start);
/* Within the loops that are not small, wraps each run of short steps as one kernel. No step may be added afterwards. */
frit_block frit_wrap_short_steps(frit_planner *p, frit_block main);

typedef struct frit_delivery {
    int owner; /* The walk that is ending. */
    const int *sources, *destinations;
    int count;
    frit_swap_list *swaps; /* In a loop's body, gets the pairs that trade addresses; otherwise NULL. */
} frit_delivery;

/* Gets each value into its destination, all as if at once: by having it computed there where that is safe. */
void frit_deliver(frit_planner *p, frit_step_list *block, frit_delivery delivery);
/* Numbers the buffers that remain, and names them so in every step. */
void frit_finish_plan(frit_planner *p, frit_plan *plan);

#endif
