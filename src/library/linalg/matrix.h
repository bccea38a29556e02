/* Views of dense matrices, and the factorisations that are Frit's own code. */
#ifndef FRIT_LIBRARY_LINALG_MATRIX_H
#define FRIT_LIBRARY_LINALG_MATRIX_H

#include "library/batch.h"
#include "library/prepare.h"

typedef struct frit_matrix_view {
    char *at;
    int64_t rows, columns;
    int64_t down, across; /* In bytes, to the next row and the next column. */
    bool conjugate;       /* Only of what is read. */
} frit_matrix_view;

static inline frit_matrix_view frit_row_major(void *at, frit_dtype dtype, int64_t rows, int64_t columns) {
    int64_t bytes = frit_dtypes[dtype].bytes;
    return (frit_matrix_view){at, rows, columns, columns * bytes, bytes, false};
}

static inline frit_matrix_view frit_transposed(frit_matrix_view m) {
    return (frit_matrix_view){m.at, m.columns, m.rows, m.across, m.down, m.conjugate};
}

static inline frit_matrix_view frit_column_major(void *at, frit_dtype dtype, int64_t rows, int64_t columns) {
    return frit_transposed(frit_row_major(at, dtype, columns, rows));
}

static inline frit_matrix_view frit_submatrix(frit_matrix_view m, int64_t row, int64_t column, int64_t rows,
                                              int64_t columns) {
    return (frit_matrix_view){m.at + row * m.down + column * m.across, rows, columns, m.down, m.across, m.conjugate};
}

static inline frit_matrix_view frit_right_to_left(frit_matrix_view m) {
    return (frit_matrix_view){m.at + (m.columns - 1) * m.across, m.rows, m.columns, m.down, -m.across, m.conjugate};
}

/* With its rows and its columns in reverse, which makes an upper triangle a lower one. */
static inline frit_matrix_view frit_reversed(frit_matrix_view m) {
    return frit_right_to_left(frit_transposed(frit_right_to_left(frit_transposed(m))));
}

/* The largest *leaves*, which the kernels take whole: the orders of triangles, and the columns of an LU. */
enum { FRIT_SOLVED_LEAF = 128, FRIT_FACTORED_LEAF = 64, FRIT_LU_PANEL = 8 };

/* Where a larger one is cut. */
static inline int64_t frit_first_half(int64_t order, int64_t leaf) {
    return frit_round_up(order / 2, leaf / 2);
}

/* y = a x, and z = a' w, for a row-major a. The weights are w = (y + offsets) * scales, or with no offsets the scales.
 */
typedef struct frit_two_sided_product {
    frit_matrix_view a;
    const void *x, *offsets, *scales;
    void *y;
} frit_two_sided_product;

typedef struct frit_lane_kernels frit_lane_kernels;

/* The kernels of one element type. Each matrix has adjacent rows or adjacent columns. Those that return a number return
 * LAPACK's `info`: 0, or the place of the first bad pivot, counting from 1. */
typedef struct frit_matrix_kernels {
    /* Uses and changes the lower triangle alone. */
    int64_t (*cholesky)(const frit_matrix_view *a);
    /* These overwrite b with the x for which a x = b. The second takes a triangle of any order. */
    void (*solve_triangle)(const frit_matrix_view *a, const frit_matrix_view *b, bool lower, bool unit_diagonal);
    void (*solve_vector)(const frit_matrix_view *a, void *b, bool lower, bool unit_diagonal);
    /* c -= a b. */
    void (*subtract_product)(const frit_matrix_view *c, const frit_matrix_view *a, const frit_matrix_view *b);
    /* With partial pivoting, of a column-major matrix. Pivots count from 1. */
    int64_t (*lu_panel)(const frit_matrix_view *a, int32_t *pivots);
    void (*exchange_rows)(const frit_matrix_view *a, const int32_t *pivots, int64_t count);
    /* Overwrites b with the solution, and the diagonals with the upper factor's. `below[0]` and the last of `above` are
     * not part of the matrix. If `perturbs`, a pivot too small to divide by is moved away from zero. */
    int64_t (*solve_tridiagonal)(void *below, void *diagonal, void *above, frit_matrix_view b, bool perturbs);
    /* These three are only for real types, and a row-major a. The first is y = a x, and the second y = x a. */
    void (*multiply_rows)(const frit_matrix_view *a, const void *x, void *y, bool prefetches);
    void (*combine_rows)(const frit_matrix_view *a, const void *x, void *y, bool prefetches);
    void (*multiply_both_sides)(const frit_two_sided_product *product, void *z);
    const frit_lane_kernels *in_lanes;
} frit_matrix_kernels;

static inline bool frit_is_lapack_dtype(frit_dtype dtype) {
    return frit_real_dtype(dtype) == FRIT_F32 || frit_real_dtype(dtype) == FRIT_F64;
}

const frit_matrix_kernels *frit_matrix_kernels_of(frit_isa isa, frit_dtype dtype);

/* What the blocked algorithms work with. */
typedef struct frit_solver {
    frit_dtype dtype;
    frit_isa isa;
    bool strict;
    const frit_matrix_kernels *kernels;
    int slots; /* Of the workspace: how many threads may share one matrix. */
    size_t slot_bytes;
    frit_threads *threads;
    void *workspace;
} frit_solver;

/* For a batch of triangles of this order, each with so many right-hand sides. Threads share the matrices, or else the
 * work on each. The caller fills in `threads` and `workspace`, which is a slot of `batch`. */
frit_solver frit_plan_solver(const frit_library_options *options, frit_dtype dtype, int64_t count, int64_t order,
                             int64_t sides, frit_batch *batch);

/* The same solver, with only so many of its slots and threads. */
static inline frit_solver frit_solver_in_slots(const frit_solver *solver, int first, int count) {
    frit_solver part = *solver;
    part.slots = count;
    part.threads = count > 1 ? frit_threads_narrow(solver->threads, count) : NULL;
    part.workspace = solver->slot_bytes ? (char *)solver->workspace + (size_t)first * solver->slot_bytes : NULL;
    return part;
}

/* c -= a b; if `lower`, only on and below the diagonal. */
void frit_subtract_product(const frit_solver *solver, frit_matrix_view c, frit_matrix_view a, frit_matrix_view b,
                           bool lower);
/* As the kernels, for any size. */
int64_t frit_factor_cholesky(const frit_solver *solver, frit_matrix_view a);
int64_t frit_factor_lu(const frit_solver *solver, frit_matrix_view a, int32_t *pivots);

/* a x = b, where x overwrites b. */
typedef struct frit_triangular_system {
    frit_matrix_view a, b;
    bool lower, unit_diagonal;
} frit_triangular_system;

/* Field by field: for a tiny system, copying whole views that were just written costs more than solving it. */
static inline frit_matrix_view frit_oriented(const frit_matrix_view *m, bool transposes, bool conjugate) {
    return (frit_matrix_view){m->at,
                              transposes ? m->columns : m->rows,
                              transposes ? m->rows : m->columns,
                              transposes ? m->across : m->down,
                              transposes ? m->down : m->across,
                              conjugate};
}

/* x op(a) = b is the transpose of op(a)' x' = b'. */
static inline frit_triangular_system frit_system_from_left(frit_dtype dtype, const frit_matrix_view *a,
                                                           const frit_matrix_view *b, const frit_solve_attrs *how) {
    bool transposes = (how->transpose_a != FRIT_NO_TRANSPOSE) == how->left_side;
    bool conjugate = how->transpose_a == FRIT_ADJOINT && frit_dtype_is(dtype, FRIT_KIND_COMPLEX);
    return (frit_triangular_system){frit_oriented(a, transposes, conjugate), frit_oriented(b, !how->left_side, false),
                                    how->lower != transposes, how->unit_diagonal};
}

/* How many of the first or of the last rows are all 0. */
int64_t frit_count_zero_rows(frit_dtype dtype, frit_matrix_view m, bool from_top);
/* Whether the triangle is finite, with no 0 on its diagonal. */
bool frit_is_regular_triangle(const frit_solver *solver, const frit_triangular_system *system);

/* Overwrites b as `stablehlo.triangular_solve` with these attributes says. */
void frit_solve_triangular(const frit_solver *solver, const frit_matrix_view *a, const frit_matrix_view *b,
                           const frit_solve_attrs *how);

#endif
