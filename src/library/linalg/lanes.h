/* A batch of tiny matrices is vectorized across the batch: each lane takes a matrix. A *group* is as many matrices as
 * there are lanes. Its arrays are transposed into a thread's workspace, so that each real becomes a vector, and the
 * kernel's results are transposed back. A matrix's result does not depend on its place or on its neighbours. */
#ifndef FRIT_LIBRARY_LINALG_LANES_H
#define FRIT_LIBRARY_LINALG_LANES_H

#include "library/linalg/matrix.h"

/* The `info` of an iterative method, for a matrix that has an infinity or a NaN. */
enum { FRIT_INFO_NOT_FINITE = -4 };

/* These do what LAPACK's routines do, on views of a group. Pivots and `info` are vectors of reals too. */
struct frit_lane_kernels {
    int lanes;
    /* `count` matrices of so many reals. Spare lanes get the last matrix. */
    void (*load)(void *vectors, const void *matrices, int64_t step, int64_t reals, int64_t count);
    void (*store)(const void *vectors, void *matrices, int64_t reals, int64_t count);
    /* With no `info`, it clears the upper triangle, and a factor that failed is NaN. */
    void (*cholesky)(const frit_matrix_view *a, void *info);
    void (*solve_triangle)(const frit_matrix_view *a, const frit_matrix_view *b, bool lower, bool unit_diagonal);
    void (*lu)(const frit_matrix_view *a, void *pivots, void *info);
    /* By LU, which overwrites a. */
    void (*solve)(const frit_matrix_view *a, const frit_matrix_view *b);
    void (*qr)(const frit_matrix_view *a, void *taus);
    void (*form_q)(const frit_matrix_view *a, const void *taus, int64_t count);
    /* These two take `frit_lane_work`. The second computes no vectors if `u` is NULL. */
    void (*eigh)(const frit_matrix_view *a, bool lower, bool wants_vectors, void *values, void *info, char *work);
    void (*svd)(const frit_matrix_view *a, void *values, const frit_matrix_view *u, const frit_matrix_view *vt,
                void *info, char *work);
};

/* In elements, for a matrix whose shorter side is n. */
static inline int64_t frit_lane_work(int64_t n) {
    return n * (3 * n + 5);
}

enum { FRIT_MOST_LANE_OPERANDS = 2, FRIT_MOST_LANE_RESULTS = 5 };

typedef struct frit_lane_array {
    int64_t count;   /* Of reals or integers, for one matrix. It may be 0. */
    bool is_integer; /* Only a result. */
    bool is_shared;  /* Only an operand: all the batch has the same one. */
    int source;      /* The operand that a result starts as, or -1. */
    size_t offset;   /* In the workspace. */
} frit_lane_array;

typedef struct frit_lane_plan frit_lane_plan;

typedef struct frit_lane_group {
    const frit_lane_plan *plan;
    void *in[FRIT_MOST_LANE_OPERANDS], *out[FRIT_MOST_LANE_RESULTS];
    char *work;
} frit_lane_group;

struct frit_lane_plan {
    frit_dtype dtype;
    int64_t count;
    int operand_count, result_count;
    frit_lane_array in[FRIT_MOST_LANE_OPERANDS], out[FRIT_MOST_LANE_RESULTS];
    int64_t work_elements;
    double steps;          /* About how many multiply-adds one matrix takes. */
    bool keeps_subnormals; /* Whatever the program does. */
    void (*solve)(const frit_lane_group *group);
    const void *problem; /* For `solve`. */

    /* What planning adds. */
    const frit_lane_kernels *kernels;
    size_t work_offset;
    frit_batch groups;
};

/* Whether lanes are the faster way to eliminate or to substitute, in so many matrices of this order. */
bool frit_eliminates_in_lanes(frit_isa isa, frit_dtype dtype, int64_t count, int64_t order, int64_t elements);
frit_routine frit_prepare_lanes(frit_arena *arena, const frit_library_options *options, frit_lane_plan plan);

/* A group's matrices. */
static inline frit_matrix_view frit_rows_in_lanes(const frit_lane_group *group, void *at, int64_t rows,
                                                  int64_t columns) {
    int64_t bytes = frit_dtypes[group->plan->dtype].bytes * group->plan->kernels->lanes;
    return (frit_matrix_view){at, rows, columns, columns * bytes, bytes, false};
}

static inline frit_lane_array frit_lane_matrix(frit_dtype dtype, int64_t elements, int source) {
    return (frit_lane_array){elements * (frit_dtype_is(dtype, FRIT_KIND_COMPLEX) ? 2 : 1), .source = source};
}

/* As `frit_solve_triangular`. */
void frit_solve_triangular_in_lanes(const frit_lane_group *group, const frit_matrix_view *a, const frit_matrix_view *b,
                                    const frit_solve_attrs *how);

#endif
