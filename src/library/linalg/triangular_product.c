/* `frit.triangular_product(a, b)` is a batch of matrix products in which some matrices are triangles. Its integer
 * attributes `lhs` and `rhs` say which part of an operand is not all 0, and `result` says which part is needed; the
 * rest of the result is 0. Each is a frit_triangle. `transposes_lhs` and `transposes_rhs` say that an operand is stored
 * as its transpose.
 *
 * The result is cut into blocks, and each sums only the terms that are 0 in neither operand. 0 times an infinity or a
 * NaN is NaN, so if an operand has one, all the terms are summed. */
#include "library/dense/matmul.h"
#include "library/linalg/handlers.h"
#include "ops/triangles.h"

#include <stdatomic.h>

enum { BLOCK = 192, CHECKED_ELEMENTS = 1 << 16 };

typedef struct triangular_product {
    frit_dtype dtype;
    frit_isa isa;
    int64_t count, m, n, k;
    frit_triangle lhs, rhs, result;
    bool transposes[2];
    frit_batch blocks;
} triangular_product;

typedef struct product_job {
    const triangular_product *p;
    const frit_call *call;
    const char *checked;
    int64_t checked_elements;
    atomic_bool is_spoilt;
} product_job;

static void check_elements(void *context, int64_t task, int worker) {
    (void)worker;
    product_job *job = context;
    const frit_dense_kernels *kernels = frit_dense_kernels_for(job->p->isa, job->p->dtype);
    int64_t first = task * CHECKED_ELEMENTS;
    if (!kernels->all_finite(job->checked + first * kernels->element_bytes,
                             frit_min(CHECKED_ELEMENTS, job->checked_elements - first)))
        job->is_spoilt = true;
}

static frit_matmul_operand part_of(void *array, frit_dtype dtype, int64_t index, int64_t rows, int64_t columns,
                                   bool transposes, int64_t row, int64_t column) {
    int64_t down = transposes ? 1 : columns, across = transposes ? rows : 1;
    return (frit_matmul_operand){(char *)array +
                                     (index * rows * columns + row * down + column * across) * frit_dtypes[dtype].bytes,
                                 down, across};
}

/* Clears what is not needed of a block, or all of it. */
static void clear_block(const triangular_product *p, const frit_matmul *block, int64_t row, int64_t column, bool all) {
    int64_t bytes = frit_dtypes[p->dtype].bytes;
    for (int64_t i = 0; i < block->m && (all || p->result); i++) {
        int64_t cut = frit_min(frit_max(row + i - column + (p->result == FRIT_LOWER), 0), block->n);
        int64_t first = all || p->result == FRIT_UPPER ? 0 : cut, end = all || p->result == FRIT_LOWER ? block->n : cut;
        memset((char *)block->c.at + (i * p->n + first) * bytes, 0, (size_t)((end - first) * bytes));
    }
}

static void multiply_blocks(void *context, int64_t begin, int64_t end, void *scratch) {
    const product_job *job = context;
    const triangular_product *p = job->p;
    int64_t down = frit_ceil_div(p->m, BLOCK), across = frit_ceil_div(p->n, BLOCK);
    for (int64_t task = begin; task < end; task++) {
        int64_t index = task / (down * across), row = task / across % down * BLOCK, column = task % across * BLOCK;
        int64_t rows = frit_min(BLOCK, p->m - row), columns = frit_min(BLOCK, p->n - column), first = 0, limit = p->k;
        if (!job->is_spoilt) {
            first = frit_max(p->lhs == FRIT_UPPER ? row : 0, p->rhs == FRIT_LOWER ? column : 0);
            limit =
                frit_min(p->lhs == FRIT_LOWER ? row + rows : limit, p->rhs == FRIT_UPPER ? column + columns : limit);
            limit = frit_min(limit, p->k);
        }
        bool is_empty =
            first >= limit || (p->result == FRIT_LOWER && column > row) || (p->result == FRIT_UPPER && row > column);
        first = is_empty ? 0 : first;
        frit_matmul block = {
            p->dtype,
            rows,
            columns,
            limit - first,
            part_of(job->call->operands[0], p->dtype, index, p->m, p->k, p->transposes[0], row, first),
            part_of(job->call->operands[1], p->dtype, index, p->k, p->n, p->transposes[1], first, column),
            part_of(job->call->results[0], p->dtype, index, p->m, p->n, false, row, column),
            FRIT_STORE_SET};
        if (!is_empty)
            frit_multiply_matrices(p->isa, &block, scratch, NULL);
        clear_block(p, &block, row, column, is_empty);
    }
}

static frit_status run_triangular_product(const void *state, const frit_call *call) {
    const triangular_product *p = state;
    product_job job = {p, call, .is_spoilt = false};
    for (int side = 0; side < 2; side++) {
        job.checked = call->operands[side];
        job.checked_elements = (side ? p->lhs : p->rhs) ? p->count * p->k * (side ? p->n : p->m) : 0;
        frit_parallel_for(call->threads, frit_ceil_div(job.checked_elements, CHECKED_ELEMENTS), check_elements, &job);
    }
    frit_run_batch(&p->blocks, call->threads, call->workspace, multiply_blocks, &job);
    return NULL;
}

static bool find_sizes(const frit_operation *operation, triangular_product *p) {
    if (operation->operand_count != 2 || operation->result_count != 1)
        return false;
    frit_type c = operation->result_types[0];
    int rank = c.shape.count;
    if (rank < 2 || operation->operand_types[0].shape.count != rank || (c.dtype != FRIT_F32 && c.dtype != FRIT_F64))
        return false;
    p->dtype = c.dtype;
    p->count = frit_ints_product((frit_ints){c.shape.at, rank - 2});
    p->m = c.shape.at[rank - 2];
    p->n = c.shape.at[rank - 1];
    p->k = operation->operand_types[0].shape.at[rank - 1 - p->transposes[0]];
    for (int side = 0; side < 2; side++) {
        frit_dims shape = frit_dims_of(c.shape);
        shape.at[rank - 2 + p->transposes[side]] = side ? p->k : p->m;
        shape.at[rank - 1 - p->transposes[side]] = side ? p->n : p->k;
        if (!frit_type_equal(operation->operand_types[side], (frit_type){c.dtype, FRIT_VIEW(shape)}))
            return false;
    }
    return true;
}

static frit_triangle triangle_named(const frit_operation *operation, const char *name) {
    int64_t value = frit_config_int(operation->attrs.custom_call, name, FRIT_WHOLE);
    frit_check_own_call(operation, value >= FRIT_WHOLE && value <= FRIT_UPPER, "each triangle to be 0, 1 or 2");
    return (frit_triangle)value;
}

frit_routine frit_prepare_triangular_product(frit_arena *arena, const frit_library_options *options,
                                             const frit_operation *operation) {
    const frit_custom_call_attrs *attrs = operation->attrs.custom_call;
    triangular_product p = {
        .isa = options->isa,
        .lhs = triangle_named(operation, "lhs"),
        .rhs = triangle_named(operation, "rhs"),
        .result = triangle_named(operation, "result"),
        .transposes = {frit_config_int(attrs, "transposes_lhs", 0), frit_config_int(attrs, "transposes_rhs", 0)}};
    frit_check_own_call(operation, find_sizes(operation, &p), "two batches of matrices of floats, and their product");
    size_t bytes = frit_matmul_workspace_bytes(options->isa);
    p.blocks = frit_plan_batch(frit_library_machine(options), frit_affordable_threads(options, bytes),
                               p.count * frit_ceil_div(p.m, BLOCK) * frit_ceil_div(p.n, BLOCK), (double)p.k * BLOCK * 4,
                               bytes);
    p.blocks.chunk = 1; /* They differ widely in cost. */
    return (frit_routine){
        .run = run_triangular_product, FRIT_COPY(arena, triangular_product, &p, 1), frit_batch_bytes(&p.blocks)};
}
