/* The products that the blocked algorithms subtract. Large real ones go to the matmul of dense/. */
#include "library/dense/matmul.h"
#include "library/linalg/matrix.h"

enum {
    SMALL_SIDE = 128,      /* Up to here, the kernel is done while the matmul would be planning and packing. */
    BLOCK = 192,           /* The rows and columns of a task. Its part of B stays in the cache. */
    SHARED_WORK = 1 << 18, /* Multiply-adds that repay waking a thread. */
    /* A triangle of a few such blocks is shared by blocks. A larger one is halved, which leaves a large rectangle. */
    LOWER_BLOCK = 144,
    MOST_LOWER_BLOCKS = 4,
    DIAGONAL_LEAF = 48,
    FEWEST_DIVIDED_SLOTS = 8,
};

typedef struct product {
    const frit_solver *solver;
    frit_matrix_view c, a, b;
} product;

static frit_matmul_operand operand_of(frit_matrix_view m, int64_t bytes) {
    return (frit_matmul_operand){m.at, m.down / bytes, m.across / bytes};
}

static product block_of(const product *p, int64_t down, int64_t across, int64_t side) {
    int64_t row = down * side, column = across * side, depth = p->a.columns;
    int64_t rows = frit_min(side, p->c.rows - row), columns = frit_min(side, p->c.columns - column);
    return (product){p->solver, frit_submatrix(p->c, row, column, rows, columns),
                     frit_submatrix(p->a, row, 0, rows, depth), frit_submatrix(p->b, 0, column, depth, columns)};
}

static void subtract_block(void *context, int64_t task, int worker) {
    (void)worker;
    const product *p = context;
    int64_t across = frit_ceil_div(p->c.columns, BLOCK);
    product part = block_of(p, task / across, task % across, BLOCK);
    p->solver->kernels->subtract_product(&part.c, &part.a, &part.b);
}

static void subtract_whole_product(const frit_solver *solver, frit_matrix_view c, frit_matrix_view a,
                                   frit_matrix_view b) {
    frit_threads *threads = solver->slots > 1 ? solver->threads : NULL;
    if (c.rows <= SMALL_SIDE && c.columns <= SMALL_SIDE) {
        solver->kernels->subtract_product(&c, &a, &b);
    } else if (!solver->slot_bytes || a.columns < SMALL_SIDE / 2) {
        frit_parallel_for(c.rows * c.columns < SHARED_WORK / a.columns ? NULL : threads,
                          frit_ceil_div(c.rows, BLOCK) * frit_ceil_div(c.columns, BLOCK), subtract_block,
                          &(product){solver, c, a, b});
    } else {
        int64_t bytes = frit_dtypes[solver->dtype].bytes;
        frit_matmul whole = {solver->dtype,
                             c.rows,
                             c.columns,
                             a.columns,
                             operand_of(a, bytes),
                             operand_of(b, bytes),
                             operand_of(c, bytes),
                             FRIT_STORE_SUBTRACT};
        frit_multiply_matrices(solver->isa, &whole, solver->workspace, threads);
    }
}

/* Copies what lies above the diagonal of a leaf. */
static void copy_upper_triangle(frit_matrix_view to, frit_matrix_view from, int64_t bytes) {
    bool by_rows = to.across == bytes;
    for (int64_t i = 0; i < to.rows; i++) {
        int64_t row = by_rows ? i : 0, column = by_rows ? i + 1 : i, count = by_rows ? to.rows - column : i;
        memcpy(to.at + row * to.down + column * to.across, from.at + row * from.down + column * from.across,
               (size_t)(count * bytes));
    }
}

/* The product is subtracted from the whole square, whose upper part is then put back. Not inlined, so that the copy is
 * not on the stack in a recursion. */
__attribute__((noinline)) static void subtract_from_leaf(const frit_solver *solver, frit_matrix_view c,
                                                         frit_matrix_view a, frit_matrix_view b) {
    double _Complex room[DIAGONAL_LEAF * DIAGONAL_LEAF];
    int64_t bytes = frit_dtypes[solver->dtype].bytes;
    frit_matrix_view saved = frit_row_major(room, solver->dtype, c.rows, c.rows);
    saved = c.across == bytes ? saved : frit_transposed(saved);
    copy_upper_triangle(saved, c, bytes);
    subtract_whole_product(solver, c, a, b);
    copy_upper_triangle(c, saved, bytes);
}

/* The tasks are the blocks on and below the diagonal, row by row. */
static void subtract_lower_block(void *context, int64_t task, int worker) {
    const product *p = context;
    frit_solver alone = frit_solver_in_slots(p->solver, worker, 1);
    int64_t row = 0;
    while (task > row)
        task -= ++row;
    product part = block_of(p, row, task, LOWER_BLOCK);
    frit_subtract_product(&alone, part.c, part.a, part.b, row == task);
}

/* Of a halved triangle, the tasks are the upper triangle, the rectangle and the lower triangle. If they run side by
 * side, each has slots in proportion to its work. */
static void subtract_third(void *context, int64_t task, int worker) {
    (void)worker;
    const product *p = context;
    int slots = p->solver->slots, starts[] = {0, slots / 4, slots - slots / 4, slots};
    frit_solver solver = slots < FEWEST_DIVIDED_SLOTS
                             ? *p->solver
                             : frit_solver_in_slots(p->solver, starts[task], starts[task + 1] - starts[task]);
    int64_t early = frit_first_half(p->c.rows, DIAGONAL_LEAF), late = p->c.rows - early, depth = p->a.columns;
    int64_t row = task > 0 ? early : 0, rows = task > 0 ? late : early;
    int64_t column = task > 1 ? early : 0, columns = task > 1 ? late : early;
    frit_subtract_product(&solver, frit_submatrix(p->c, row, column, rows, columns),
                          frit_submatrix(p->a, row, 0, rows, depth), frit_submatrix(p->b, 0, column, depth, columns),
                          task != 1);
}

void frit_subtract_product(const frit_solver *solver, frit_matrix_view c, frit_matrix_view a, frit_matrix_view b,
                           bool lower) {
    int64_t blocks = frit_ceil_div(c.rows, LOWER_BLOCK);
    if (!lower) {
        subtract_whole_product(solver, c, a, b);
    } else if (blocks > 1 && blocks <= MOST_LOWER_BLOCKS) {
        frit_parallel_for(solver->slots > 1 ? solver->threads : NULL, blocks * (blocks + 1) / 2, subtract_lower_block,
                          &(product){solver, c, a, b});
    } else if (c.rows <= DIAGONAL_LEAF) {
        subtract_from_leaf(solver, c, a, b);
    } else {
        frit_parallel_for(solver->slots < FEWEST_DIVIDED_SLOTS ? NULL : solver->threads, 3, subtract_third,
                          &(product){solver, c, a, b});
    }
}
