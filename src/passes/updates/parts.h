/* What the sweeps of this folder share. */
#ifndef FRIT_PASSES_UPDATES_PARTS_H
#define FRIT_PASSES_UPDATES_PARTS_H

#include "ir/updates.h"
#include "passes/sweep.h"

/* A smaller array is rewritten whole as quickly as it is updated. */
enum { FRIT_MIN_UPDATED_ELEMENTS = 64 };

/* Each is in the file of its name. */
frit_sweeper frit_sweep_windows, frit_sweep_one_hots, frit_sweep_selects, frit_sweep_loops, frit_sweep_layers,
    frit_sweep_undo_logs, frit_sweep_slices, frit_sweep_sums, frit_sweep_accumulators, frit_sweep_forks,
    frit_sweep_barriers, frit_sweep_recurrences;
/* As frit_sweep_forks, for those that the other sweeps would handle badly. */
frit_sweeper frit_sweep_hard_forks;

/* patterns.c */
const frit_function *frit_pass_sources_of_patterns(frit_arena *arena, const frit_function *function);

/* Whether adding a zero of this type may be left out. */
static inline bool frit_may_keep_negative_zeros(const frit_sweep *s, frit_dtype dtype) {
    return !s->sweepers->is_strict || frit_dtype_is(dtype, FRIT_KIND_BITS);
}

/* Where a slice or an update starts in one dimension: at a node's value or, if that is NULL, at a known place. */
typedef struct frit_window_start {
    const frit_node *node;
    int64_t place;
} frit_window_start;

/* The part of an array that a slice reads, or that a dynamic update writes. */
typedef struct frit_window {
    frit_ints sizes;
    frit_window_start *starts;
} frit_window;

/* Whether it is a dynamic slice, or a slice with no strides. */
bool frit_is_window_slice(const frit_node *node);
frit_window frit_window_of(frit_arena *arena, const frit_node *node);
bool frit_same_window(frit_window a, frit_window b);
/* One element of a vector of indices, if it is a node of its own; otherwise NULL. */
const frit_node *frit_component_of(const frit_node *indices, int64_t place);

/* These take an update as the model of a place in an array, and ignore its array and its new elements. */
const frit_node *frit_read_updated(frit_builder *b, const frit_node *update, const frit_node *array);
const frit_node *frit_write_updated(frit_builder *b, const frit_node *update, const frit_node *array,
                                    const frit_node *values);
bool frit_overwrites(const frit_node *update);
/* About what it costs to read and write the update's place, in elements of a plain pass over an array. */
int64_t frit_update_cost(int64_t elements, int64_t windows);
int64_t frit_cost_of_update(const frit_node *update);

/* The result of the same update on other operands. */
const frit_node *frit_build_update_like(frit_builder *b, const frit_node *update, const frit_node *const *operands);
/* A dynamic slice of the first operand, from the others. */
const frit_node *frit_build_slice_at(frit_builder *b, const frit_node *const *operands, frit_ints sizes);
const frit_node *frit_build_loop(frit_builder *b, frit_node_list starts, const frit_function *const regions[2]);

#endif
