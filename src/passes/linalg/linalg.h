/* Rewrites of dense linear algebra, for the CPU's library. Each file opens with its examples. */
#ifndef FRIT_PASSES_LINALG_LINALG_H
#define FRIT_PASSES_LINALG_LINALG_H

#include "ops/product.h"
#include "ops/triangles.h"
#include "passes/rewrite.h"
#include "passes/sweep.h"

extern const frit_pass frit_factorizations_pass;
bool frit_has_factorizations(const frit_function *function);

/* These two return the same function if they change nothing. They change roundings, so strict programs skip them. The
 * second one's arena must outlast later passes, since it holds the attributes of custom calls. */
const frit_function *frit_pair_two_sided_products(frit_arena *arena, const frit_function *function);
const frit_function *frit_skip_unused_work(frit_arena *arena, const frit_function *function);

/* For legalize-dots, whose analysis is the first. */
const void *frit_find_rewritten_matrices(frit_arena *arena, const frit_function *function);
bool frit_suits_vector_routine(const frit_match *m, const frit_product *product);

/* The rest is what the files of this folder share. */

/* An index that steps through an array's elements in row-major order. */
typedef struct frit_strided_axis {
    int64_t size, stride;
} frit_strided_axis;

/* Of one of the node's dimensions. */
frit_strided_axis frit_axis_of(const frit_node *node, int dimension);
/* The node's dimension that the axis is, or -1. */
int frit_dimension_of_axis(const frit_node *node, frit_strided_axis axis);
/* Makes axes of a reshape, a transpose or a broadcast those of its operand. Returns false, and changes none, if the
 * node is another op or some axis has no counterpart. An axis of size 1 is anywhere. */
bool frit_follow_axes(const frit_node *view, frit_strided_axis *axes, int count);
/* Whether it is a transpose that exchanges only the last two dimensions. */
bool frit_transposes_matrices(const frit_node *node);

/* A select between `kept` and zeros, by the diagonals of its last two dimensions. It keeps that triangle, less so many
 * diagonals; a negative count adds some. */
typedef struct frit_triangle_mask {
    const frit_node *kept; /* NULL if the node is no such select. */
    frit_triangle triangle;
    int64_t dropped;
} frit_triangle_mask;

frit_triangle_mask frit_triangle_mask_of(const frit_node *node);
/* The part outside which the matrices are known to be 0. */
frit_triangle frit_triangle_of(const frit_node *node);

static inline frit_triangle frit_other_triangle(frit_triangle triangle) {
    return triangle == FRIT_LOWER ? FRIT_UPPER : triangle == FRIT_UPPER ? FRIT_LOWER : FRIT_WHOLE;
}

/* The LAPACK routine's name, after its type's letter: "getrf_ffi". */
bool frit_calls_lapack(const frit_node *node, const char *routine);
/* A custom call of the library's own, on row-major arrays. The config may be NULL. */
const frit_node *frit_build_library_call(frit_builder *b, const char *target, const frit_attribute *config,
                                         const frit_node *const *operands, int operand_count, const frit_type *types,
                                         int result_count);
frit_attribute frit_byte_attribute(frit_arena *arena, const char *name, uint8_t value);

bool frit_fuse_tiny_solve(const frit_match *m);

#endif
