/* Emission, the last step of lowering: it writes the kernel IR for a nest under a schedule. For `y = x * x`:
 *
 *     for i0 in 0..64: vectorized   ->   loop t from 0 to 4
 *                                          v = load x + 64*t, 16 lanes
 *                                          store y + 64*t, mul v, v
 *
 * Each function of the first group fills an emitter, which its caller begins and ends. The rest of this header is what
 * the files of this folder share. */
#ifndef FRIT_LOWER_EMISSION_EMISSION_H
#define FRIT_LOWER_EMISSION_EMISSION_H

#include "lower/elements/elements.h"
#include "lower/emission/indices.h"
#include "lower/schedule/small_loop.h"
#include "lower/schedule/thin.h"
#include "lower/views.h"

/* The arguments are the addresses of the nest's parameters, those of its results, and then what the grid takes. */
void frit_emit_nest_kernel(frit_emitter *e, const frit_domain *domain, const frit_schedule *schedule);
void frit_emit_thin_kernel(frit_emitter *e, const frit_domain *domain, const frit_thin_schedule *schedule);
/* These two have the arguments that lower/lower.h describes. */
void frit_emit_small_loop_kernel(frit_emitter *e, const frit_small_loop_schedule *schedule);
void frit_emit_region_kernel(frit_emitter *e, const frit_function *region);

/* An array that a kernel reads or writes. */
typedef struct frit_array {
    frit_value address;
    int64_t elements; /* If not 0, any of these may be read, wanted or not. */
    /* If it is held in registers, a variable with the bits of each real element, or half of a complex one. */
    const frit_value *variables;
    int variable_count, variable_bytes;
} frit_array;

typedef struct frit_noted_load {
    frit_value address; /* Of the array. */
    int bytes;          /* Of an element. */
    const frit_index *index;
} frit_noted_load;

typedef FRIT_VECTOR(frit_noted_load) frit_noted_loads;

/* The state of the emission of one nest. */
typedef struct frit_emission {
    frit_arena *arena;
    frit_emitter *e;
    frit_indexer *x;
    const frit_array *const *arrays; /* The nest's parameters, and then its results. */
    int active;                      /* How many lanes are in use. */
    int64_t outermost_extent;
    bool streams;            /* The results are aligned to FRIT_ALIGNMENT, and their stores should bypass the caches. */
    const frit_value *owned; /* If not NULL, a scatter writes only the windows that start from [0] up to [1]. */
    /* In a transposing loop: its counter, and which of its copies this is. */
    const frit_atom *block_counter;
    int block_row;
    const frit_element **reduced; /* For each long reduction, its results at the current element. */
    const bool *is_stored;        /* For each of the nest's nodes. */
    frit_table known;             /* The elements that have been emitted, by node and position. */
    /* Not NULL while the weights of a thin product are loaded. It gets an entry for each load, and narrow elements may
     * then be loaded with the rest of their words. */
    frit_noted_loads *loads;
    /* Inside a region, its arguments and a number that tells this use of it from others. */
    const frit_element *arguments;
    int frame, frames;
    int depth_in_region; /* How many nodes of regions are waiting for their operands. */
} frit_emission;

/* kernels.c */
frit_emission frit_begin_emission(frit_emitter *e, const frit_function *function, const frit_array *const *arrays);
frit_value frit_emit_argument(frit_emitter *e, int number);

/* loops.c. For a grid of boxes, `grid` has a begin and an end for each of its loops; for the other kinds, the one trip
 * of each. */
void frit_emit_loops(frit_emission *em, const frit_domain *domain, const frit_schedule *schedule,
                     const frit_value *grid);
/* Opens the loop, or the test, that runs `count` trips from `first` on; or unless `bounds` is NULL, those of them from
 * bounds[0] up to bounds[1]. Sets the value of the trip's number, unless that is a constant. Returns whether there is a
 * scope to close. */
bool frit_open_trips(frit_emitter *e, int64_t first, int64_t count, const frit_value *bounds, frit_value *trip);

/* scatters.c. The first opens a scope that is entered if the window that starts with this update is to be written. */
void frit_open_window(frit_emission *em, const frit_domain *domain, frit_position update);
void frit_emit_scatter_update(frit_emission *em, const frit_domain *domain, frit_position update, bool is_in_window);
/* For a schedule that `walks_groups`, which has one lane. */
void frit_emit_scatter_group(frit_emission *em, const frit_domain *domain, frit_position update);

/* sieve.c. Opens two scopes, which run only those of the loop's trips whose windows are in bounds and are owned, and
 * sets the counter's value. A trip's first update is at `flat + stride * counter`. False if that would not pay. */
bool frit_open_sieve(frit_emission *em, const frit_domain *domain, const frit_index *flat, int64_t stride,
                     frit_atom *counter);

/* thin.c. `grid` has a begin and an end for each loop of the grid. */
void frit_emit_thin_loops(frit_emission *em, const frit_domain *domain, const frit_thin_schedule *schedule,
                          const frit_value *grid);

/* prefetch.c. For one trip of the innermost loop, which made these loads. `trips` has the number of each loop's. */
void frit_emit_prefetches(frit_emission *em, const frit_thin_schedule *schedule, const frit_index *const *trips,
                          frit_noted_loads loads);

/* values.c */
frit_element frit_element_at(frit_emission *em, const frit_node *node, frit_position position);
/* The arguments are the region's parameters, and the results may overwrite them. */
void frit_apply_region(frit_emission *em, const frit_function *region, const frit_element *arguments,
                       frit_element *results);
/* One step of a reduce. The arguments are its running results, which this overwrites, and then the terms. */
void frit_add_term(frit_emission *em, const frit_node *reduce, frit_element *arguments);

/* sources.c */
frit_element frit_view_element(frit_emission *em, const frit_node *node, frit_position position);
/* As frit_updated_position. Unless NULL, `fits` gets a mask of whether the update's window is in bounds: an INDEX, or
 * an I32 if each lane has a window of its own. */
frit_position frit_emit_updated_position(frit_emission *em, const frit_node *update, frit_position position,
                                         frit_value *fits);

/* memory.c */
/* A mask of the lanes whose numbers have this bit, which is a power of two. */
frit_value frit_emit_lane_has_bit(frit_emitter *e, int bit);
/* Unless `is_written`, the kernel must not write the memory before it reads it. An array in registers has no variable
 * for an index that is not constant, so such an access goes through its memory, which is right but slow. */
frit_element frit_load_element(frit_emission *em, const frit_array *array, frit_dtype dtype, const frit_index *index,
                               bool is_written);
void frit_store_element(frit_emission *em, const frit_array *array, frit_dtype dtype, const frit_index *index,
                        frit_element element);
/* Stores up to 4 neighbouring elements in each lane. Unless there is one, the next lane's must follow them. */
void frit_store_channels(frit_emission *em, const frit_array *array, frit_dtype dtype, const frit_index *index,
                         const frit_element *elements, int count);
/* These copy an array that is in registers to its memory, and back. */
void frit_spill_array(frit_emission *em, const frit_array *array);
void frit_reload_array(frit_emission *em, const frit_array *array);

#endif
