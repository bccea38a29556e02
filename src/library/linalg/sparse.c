/* The product of a sparse matrix in compressed rows and a dense matrix or vector, which is row-major. The operands are
 * the entries, where each row starts among them, their columns, and the dense array. Entries whose place is out of
 * range are padding, and count for nothing. */
#include "library/linalg/handlers.h"
#include "library/variants.h"

enum {
    ENTRY_CYCLES = 4,
    WIDEST_BLOCK = 32, /* Of columns, whose sums stay in registers through a row. */
    CHAINS = 4,        /* Partial sums of a single column, so that each addition need not wait for the last. */
};

typedef struct sparse_product {
    frit_batch batch;
    frit_batch_body multiply_rows;
    int64_t entries, depth, columns;
    bool wide_indices;
} sparse_product;

typedef struct sparse_job {
    const sparse_product *product;
    const frit_call *call;
} sparse_job;

/* One row's entries, and the dense array from the first column that is still to be multiplied. */
typedef struct sparse_row {
    const void *entries, *indices, *dense;
    int64_t begin, end, columns;
    uint64_t depth;
    bool wide_indices;
} sparse_row;

FRIT_ALWAYS_INLINE int64_t index_at(const void *indices, bool is_wide, int64_t position) {
    return is_wide ? ((const int64_t *)indices)[position] : ((const int32_t *)indices)[position];
}

FRIT_ALWAYS_INLINE sparse_row row_of(const sparse_job *job, int64_t row, bool is_wide) {
    const sparse_product *product = job->product;
    void *const *operands = job->call->operands;
    return (sparse_row){operands[0],
                        operands[2],
                        operands[3],
                        frit_min(frit_max(index_at(operands[1], is_wide, row), 0), product->entries),
                        frit_min(index_at(operands[1], is_wide, row + 1), product->entries),
                        product->columns,
                        (uint64_t)product->depth,
                        is_wide};
}

#define SCALAR uint32_t
#define NAME multiply_i32
#include "library/linalg/sparse.inc"
#define SCALAR uint64_t
#define NAME multiply_i64
#include "library/linalg/sparse.inc"
#define SCALAR float _Complex
#define NAME multiply_c64
#include "library/linalg/sparse.inc"
#define SCALAR double _Complex
#define NAME multiply_c128
#include "library/linalg/sparse.inc"
#define SCALAR float
#define NAME multiply_f32
#define IS_VECTORIZED
#include "library/linalg/sparse.inc"
#define SCALAR double
#define NAME multiply_f64
#define IS_VECTORIZED
#include "library/linalg/sparse.inc"

static const frit_batch_body *const multipliers[FRIT_DTYPE_COUNT] = {
    [FRIT_I32] = multiply_i32, [FRIT_I64] = multiply_i64, [FRIT_F32] = multiply_f32,
    [FRIT_F64] = multiply_f64, [FRIT_C64] = multiply_c64, [FRIT_C128] = multiply_c128};

static frit_status run_sparse_product(const void *state, const frit_call *call) {
    const sparse_product *product = state;
    frit_run_batch(&product->batch, call->threads, NULL, product->multiply_rows, &(sparse_job){product, call});
    return NULL;
}

static bool has_sparse_types(const frit_operation *operation) {
    if (operation->operand_count != 4 || operation->result_count != 1 || operation->attrs.custom_call->aliases.count)
        return false;
    frit_type entries = operation->operand_types[0], starts = operation->operand_types[1],
              columns = operation->operand_types[2];
    frit_type dense = operation->operand_types[3], result = operation->result_types[0];
    int rank = result.shape.count;
    return multipliers[result.dtype] && entries.dtype == result.dtype && dense.dtype == result.dtype &&
           (starts.dtype == FRIT_I32 || starts.dtype == FRIT_I64) && columns.dtype == starts.dtype &&
           (rank == 1 || rank == 2) && dense.shape.count == rank &&
           (rank == 1 || dense.shape.at[1] == result.shape.at[1]) &&
           frit_type_elements(starts) == result.shape.at[0] + 1 &&
           frit_type_elements(columns) == frit_type_elements(entries);
}

bool frit_prepare_sparse_product(frit_arena *arena, const frit_library_options *options,
                                 const frit_operation *operation, frit_routine *out) {
    if (!frit_operation_calls(operation, "cpu_csr_sparse_dense_ffi"))
        return false;
    if (!has_sparse_types(operation))
        frit_fail_call(operation, FRIT_INVALID_ARGUMENT, "expected %s",
                       "e entries, m + 1 row starts, e columns and a dense [k] or [k, n], giving [m] or [m, n]; with "
                       "i32 or i64 indices, and i32, i64, f32, f64 or complex elements");
    frit_type result = operation->result_types[0];
    sparse_product *product = FRIT_NEW(arena, sparse_product);
    *product = (sparse_product){.multiply_rows = multipliers[result.dtype][options->isa],
                                .entries = frit_type_elements(operation->operand_types[0]),
                                .depth = operation->operand_types[3].shape.at[0],
                                .columns = result.shape.count == 2 ? result.shape.at[1] : 1,
                                .wide_indices = operation->operand_types[1].dtype == FRIT_I64};
    int64_t rows = product->columns ? result.shape.at[0] : 0;
    double row_entries = 1 + (double)product->entries / (double)frit_max(rows, 1);
    product->batch = frit_plan_batch(frit_library_machine(options), options->threads, rows,
                                     row_entries * (double)(ENTRY_CYCLES + product->columns), 0);
    *out = (frit_routine){.run = run_sparse_product, product, 0};
    return true;
}
