/* The generator keeps a pool of values. Each step picks one, and a *maker* builds an op on it and offers the results
 * to the pool. A maker that does not suit the value offers nothing. To cover a new op or pattern, add a maker. */
#ifndef FRIT_TESTS_RANDOM_GENERATOR_H
#define FRIT_TESTS_RANDOM_GENERATOR_H

#include "ir/compose.h"
#include "random/dice.h"
#include "random/program.h"

/* The highest rank of a value in the pool. */
enum { POOL_RANK = 5 };

typedef struct generator generator;
typedef void maker(generator *g, const frit_node *x);

struct generator {
    dice *d;
    frit_builder *b;
    FRIT_VECTOR(const frit_node *) pool;
    FRIT_VECTOR(const void *) inputs; /* Only the main function may gain parameters. */
    int depth;                        /* 0 in the main function. */
    int64_t limit;                    /* On the elements of an array. */
    bool is_large, avoids_rounding;   /* The second keeps out the functions that are not correctly rounded. */
    maker *favourites[3]; /* These take half of a program's steps, so that long chains of a few ops come up. */
};

maker make_unary, make_binary, make_multiply_add, make_mask, make_choice, make_convert, make_bitcast;
maker make_broadcast, make_reshape, make_transpose, make_reverse, make_slice, make_pad, make_concatenate, make_windows;
maker make_stencil, make_dynamic_slice, make_update_slice, make_gather, make_scatter;
maker make_reduce, make_normalize, make_scan, make_reduce_window, make_select_and_scatter;
maker make_dot, make_convolution, make_narrow_product;
maker make_thin_product, make_lookup, make_interleaving;
maker make_ragged_dot, make_bf16_formula, make_search, make_symmetric_product, make_pixels;
maker make_banded_product, make_matrix_vector, make_masked_triangles, make_quotients;
maker make_sparse_product, make_wide_window, make_long_stride, make_binary_search, make_compaction,
    make_gathered_windows;
maker make_layer, make_sort, make_top_k, make_fft, make_linear_algebra, make_random_bits;
maker make_staged_product, make_residuals;
maker make_attention;
maker make_cache, make_sampler;
maker make_loop_in_place, make_masked_range, make_sparse_sum, make_fork, make_stacked_masks, make_masked_product;
maker make_batched_loop, make_batched_chain, make_summing_loop, make_row_updates;
maker make_while, make_case, make_call, make_barrier, make_training, make_stacking_loop;

/* A short program that starts with this maker's ops. */
program generate_program_with(frit_arena *arena, uint64_t seed, maker *first);

/* Adds a value, or each result of an op of many, to the pool, unless it is too large. */
void offer(generator *g, const frit_node *node);
void take_steps(generator *g, int64_t count);
/* Any value of the pool, most likely a recent one. */
const frit_node *pick(generator *g);
/* A value of this type: from the pool, made from one of the pool, or new. */
const frit_node *value_of(generator *g, frit_type type);
/* A new value with these elements: a parameter or a constant. */
const frit_node *value_holding(generator *g, frit_type type, const void *elements);
/* A new value whose sums of products are exact. */
const frit_node *small_whole_numbers(generator *g, frit_type type);
/* Matrices whose diagonal outweighs the rest, so that they are well conditioned and positive definite. */
const frit_node *dominant_matrices(generator *g, frit_type type);
/* Makes `x` a value of this type, by views and a conversion. */
const frit_node *fit(generator *g, const frit_node *x, frit_type type);
/* Integers for indexing, mostly from 0 to `last`. */
const frit_node *indices_of(generator *g, frit_type type, int64_t last);
/* `x`, converted if it is not of one of these kinds. */
const frit_node *as_kind(generator *g, const frit_node *x, unsigned kinds);
/* The size of a dimension, at most `limit` and rarely 0. */
int64_t roll_size(generator *g, int64_t limit);
/* A type that holds every value of this one, and is usually the same. */
frit_dtype roll_wider(generator *g, frit_dtype dtype);
/* An associative region for these inputs. It may not commute, unless it `must_commute`. Writes initial values. */
const frit_function *roll_combiner(generator *g, const frit_node *const *inputs, int count, bool must_commute,
                                   const frit_node **inits);

/* A loop whose trips update rows, mostly their own. The same dice give the same trips in either order. */
const frit_node *build_row_updates(generator *g, int64_t trips, int64_t width, bool is_backward);

enum { MOST_ATTENTION_RESULTS = 5 };
/* Writes an attention's output or gradients, and returns their count. One that `is_alone` is larger, and rounds between
 * its steps in ways that the op need not follow. */
int build_attention(generator *g, bool is_alone, const frit_node **results);

#endif
