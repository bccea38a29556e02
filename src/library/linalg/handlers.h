/* The custom calls that JAX emits for dense linear algebra on the CPU. Each works on a batch of column-major matrices,
 * and has a *handler*: a row of a table. */
#ifndef FRIT_LIBRARY_LINALG_HANDLERS_H
#define FRIT_LIBRARY_LINALG_HANDLERS_H

#include "library/linalg/lapack.h"
#include "library/linalg/matrix.h"

enum { FRIT_MOST_LINALG_ARRAYS = 9, FRIT_MOST_LINALG_OPTIONS = 4 };

typedef struct frit_linalg_problem frit_linalg_problem;

/* One member of the batch. */
typedef struct frit_linalg_item {
    const frit_linalg_problem *problem;
    void *in[FRIT_MOST_LINALG_ARRAYS], *out[FRIT_MOST_LINALG_ARRAYS];
    frit_solver solver;
    /* LAPACK's workspaces. Only complex types have `real_work`. A `work_count` of -1 asks for the best count. */
    void *work, *real_work, *integer_work;
    int work_count;
    void *spare; /* Of `spare_bytes`, for copies of the operands that would be overwritten. */
    int info;    /* Goes to the last result, if that is a lone integer. */
} frit_linalg_item;

typedef struct frit_linalg_handler {
    const char *real_name, *complex_name; /* LAPACK's, without the type's letter. */
    /* The operands, ">", and the results, as words. A word's first letter is the element type: T for the call's, R for
     * its real type, C for its complex type, I for i32. The rest name its sizes after the batch's, rows before columns;
     * k is the lesser of m and n, and p is n - 1. A result that ends in a digit starts as a copy of that operand.
     * A word that starts with "?" is there for real types only. */
    const char *signature;
    /* The attributes, as words: "name=" and the characters that it may hold, or a bare name for any integer. */
    const char *options;
    /* Checks what the signature cannot say, and fills in the problem's needs. May raise. */
    void (*plan)(frit_linalg_problem *problem);
    void (*solve)(frit_linalg_item *item);
} frit_linalg_handler;

typedef struct frit_linalg_array {
    int64_t bytes; /* Of one member of the batch. */
    int source;    /* The operand that a result starts as, or -1. */
} frit_linalg_array;

struct frit_linalg_problem {
    const frit_linalg_handler *handler;
    const frit_operation *operation; /* Only while it is prepared. */
    frit_library_options library;
    frit_dtype dtype;
    bool is_complex, has_info;
    int sizes['z' - 'a' + 1]; /* By their letters in the signature. */
    int options[FRIT_MOST_LINALG_OPTIONS];
    int operand_count, result_count;
    frit_linalg_array in[FRIT_MOST_LINALG_ARRAYS], out[FRIT_MOST_LINALG_ARRAYS];
    frit_batch batch;
    frit_solver solver;

    bool own_code; /* LAPACK is not called. */
    frit_lapack_function function;
    int64_t work_count, real_work_count, integer_work_count, spare_bytes;
    size_t real_work_offset, integer_work_offset, spare_offset;
};

static inline int frit_linalg_size(const frit_linalg_problem *problem, char letter) {
    return problem->sizes[letter - 'a'];
}

/* Returns NULL if the name is none of the table's. Otherwise sets the type that it gives, or FRIT_DTYPE_COUNT. */
const frit_linalg_handler *frit_find_linalg_handler(frit_str name, frit_dtype *dtype);
/* Fills in the problem's sizes, arrays, options and `batch.count`. Raises if its operation does not fit the handler. */
void frit_match_signature(frit_arena *arena, frit_linalg_problem *problem);
frit_solve_attrs frit_trsm_attrs(const frit_linalg_problem *problem);
/* Returns false unless the problem is best solved in lanes (lanes.h). */
bool frit_prepare_call_in_lanes(frit_arena *arena, const frit_linalg_problem *problem, frit_routine *out);

/* Each returns false if the operation's target is not its own. */
bool frit_prepare_linalg_call(frit_arena *arena, const frit_library_options *options, const frit_operation *operation,
                              frit_routine *out);
bool frit_prepare_sparse_product(frit_arena *arena, const frit_library_options *options,
                                 const frit_operation *operation, frit_routine *out);

/* Frit's own targets. Each one's file says what it computes. */
typedef frit_routine frit_own_call(frit_arena *arena, const frit_library_options *options,
                                   const frit_operation *operation);
frit_own_call frit_prepare_lu_permutation, frit_prepare_tiny_solves, frit_prepare_two_sided_product,
    frit_prepare_triangular_product;
/* Raises unless it holds, and no result shares an operand's memory. */
void frit_check_own_call(const frit_operation *operation, bool holds, const char *expected);

#define frit_fail_call(operation, code, format, ...)                                                               \
    frit_fail_at(operation, code, "%.*s: " format, FRIT_STR_ARG((operation)->attrs.custom_call->call_target_name), \
                 __VA_ARGS__)

#endif
