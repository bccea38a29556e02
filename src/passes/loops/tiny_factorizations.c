/* Spells out the factorizations and solves of tiny real matrices within loops, element by element. A call of the
 * library would take longer than their arithmetic, and would keep the loop from being one kernel:
 *
 *     for t: x = triangular_solve(l: f64[2,2], b)    ->    for t: x0 = b0 / l00;  x1 = (b1 - l10 * x0) / l11
 *
 * With a batch, each element is an array over it. Rows are exchanged by selects, and pivots are LAPACK's. */
#include "ir/library_operation.h"
#include "passes/linalg/linalg.h"
#include "passes/loops/loops.h"
#include "passes/simplify.h"

#include <math.h>

enum { MAX_ORDER = 4, MAX_SIDES = 8 };

typedef const frit_node *element;

typedef struct matrix {
    int rows, columns;
    element at[MAX_SIDES][MAX_ORDER + MAX_SIDES];
} matrix;

typedef struct speller {
    frit_builder *b;
    frit_ints batch;
} speller;

static element number(const speller *s, frit_dtype dtype, double value) {
    return frit_build_number(s->b, (frit_type){dtype, s->batch}, value);
}

static element minus_product(const speller *s, element x, element y, element z) {
    return frit_build_binary(s->b, FRIT_OP_SUBTRACT, x, frit_build_binary(s->b, FRIT_OP_MULTIPLY, y, z));
}

static element quotient(const speller *s, element x, element y) {
    return frit_build_binary(s->b, FRIT_OP_DIVIDE, x, y);
}

static element equals(const speller *s, element x, double value) {
    return frit_build_compare(s->b, FRIT_EQ, x, number(s, x->type.dtype, value));
}

/* An array that lacks the batch is the same for all of it. */
static matrix take_apart(const speller *s, const frit_node *x, bool transposes) {
    int rank = x->type.shape.count, rows = (int)x->type.shape.at[rank - 2], columns = (int)x->type.shape.at[rank - 1];
    matrix m = {.rows = transposes ? columns : rows, .columns = transposes ? rows : columns};
    frit_dims leading = frit_dims_range(0, rank - 2);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) {
            element e =
                frit_build_slice_along(s->b, frit_build_slice_along(s->b, x, rank - 2, i, i + 1), rank - 1, j, j + 1);
            e = frit_build_reshape(s->b, e, (frit_ints){x->type.shape.at, rank - 2});
            m.at[transposes ? j : i][transposes ? i : j] = frit_build_broadcast(s->b, e, s->batch, FRIT_VIEW(leading));
        }
    return m;
}

/* Joins arrays of one shape along a new dimension, which comes right after the batch. */
static element stack(const speller *s, const element *parts, int count) {
    FRIT_ASSERT(count > 0 && parts[0]);
    frit_ints own = parts[0]->type.shape;
    frit_dims shape = frit_dims_of(s->batch);
    frit_dims_push(&shape, 1);
    frit_dims_append(&shape, (frit_ints){own.at + s->batch.count, own.count - s->batch.count});
    element reshaped[MAX_SIDES];
    for (int i = 0; i < count; i++)
        reshaped[i] = frit_build_reshape(s->b, parts[i], FRIT_VIEW(shape));
    return frit_build_concatenate(s->b, reshaped, count, s->batch.count);
}

static element put_together(const speller *s, const matrix *m, int first_column, bool transposes) {
    int columns = m->columns - first_column;
    element rows[MAX_SIDES] = {0}, row[MAX_SIDES] = {0};
    for (int i = 0; i < (transposes ? columns : m->rows); i++) {
        for (int j = 0; j < (transposes ? m->rows : columns); j++)
            row[j] = m->at[transposes ? j : i][first_column + (transposes ? i : j)];
        rows[i] = stack(s, row, transposes ? m->rows : columns);
    }
    return stack(s, rows, transposes ? columns : m->rows);
}

/* Overwrites the columns of `x` from the first on. The two matrices may be one. */
static void substitute(const speller *s, const matrix *a, bool lower, bool unit_diagonal, matrix *x, int first) {
    int n = a->rows;
    for (int j = first; j < x->columns; j++)
        for (int step = 0; step < n; step++) {
            int i = lower ? step : n - 1 - step;
            for (int done = 0; done < step; done++) {
                int k = lower ? done : n - 1 - done;
                x->at[i][j] = minus_product(s, x->at[i][j], a->at[i][k], x->at[k][j]);
            }
            x->at[i][j] = unit_diagonal ? x->at[i][j] : quotient(s, x->at[i][j], a->at[i][i]);
        }
}

/* Brings the first of the largest elements below the diagonal onto it, and returns the number of its row. */
static element exchange_rows(const speller *s, matrix *m, int k) {
    element pivot = number(s, FRIT_I32, k), largest = frit_build_unary(s->b, FRIT_OP_ABS, m->at[k][k]);
    element beats[MAX_ORDER] = {0}, is_beaten = number(s, FRIT_BOOL, 0);
    for (int i = k + 1; i < m->rows; i++) {
        element size = frit_build_unary(s->b, FRIT_OP_ABS, m->at[i][k]);
        beats[i] = frit_build_compare(s->b, FRIT_GT, size, largest);
        largest = frit_build_select(s->b, beats[i], size, largest);
        pivot = frit_build_select(s->b, beats[i], number(s, FRIT_I32, i), pivot);
    }
    element top[MAX_ORDER + MAX_SIDES];
    memcpy((void *)top, (const void *)m->at[k], sizeof top);
    for (int i = m->rows - 1; i > k; i--) {
        element wins = frit_build_binary(s->b, FRIT_OP_AND, beats[i], frit_build_unary(s->b, FRIT_OP_NOT, is_beaten));
        is_beaten = frit_build_binary(s->b, FRIT_OP_OR, is_beaten, beats[i]);
        for (int j = 0; j < m->columns; j++) {
            m->at[k][j] = frit_build_select(s->b, wins, m->at[i][j], m->at[k][j]);
            m->at[i][j] = frit_build_select(s->b, wins, top[j], m->at[i][j]);
        }
    }
    return pivot;
}

/* LU with partial pivoting, which also eliminates in any columns beyond the square. A pivot of 0 scales nothing. */
static void eliminate(const speller *s, matrix *m, element *pivots) {
    for (int k = 0; k < m->rows; k++) {
        pivots[k] = exchange_rows(s, m, k);
        element pivot = m->at[k][k];
        pivot = frit_build_select(s->b, equals(s, pivot, 0), number(s, pivot->type.dtype, 1), pivot);
        for (int i = k + 1; i < m->rows; i++) {
            m->at[i][k] = quotient(s, m->at[i][k], pivot);
            for (int j = k + 1; j < m->columns; j++)
                m->at[i][j] = minus_product(s, m->at[i][j], m->at[i][k], m->at[k][j]);
        }
    }
}

/* Its matrices are column-major, and its rows are numbered from 1. */
static void spell_lu(const speller *s, const frit_node *a, element *results) {
    matrix m = take_apart(s, a, true);
    element pivots[MAX_ORDER] = {0}, first_zero = number(s, FRIT_I32, 0);
    eliminate(s, &m, pivots);
    for (int k = m.rows - 1; k >= 0; k--) {
        pivots[k] = frit_build_binary(s->b, FRIT_OP_ADD, pivots[k], number(s, FRIT_I32, 1));
        first_zero = frit_build_select(s->b, equals(s, m.at[k][k], 0), number(s, FRIT_I32, k + 1), first_zero);
    }
    results[0] = put_together(s, &m, 0, true);
    results[1] = stack(s, pivots, m.rows);
    results[2] = first_zero;
}

static element spell_solve(const speller *s, const frit_node *a, const frit_node *b) {
    matrix m = take_apart(s, a, false), sides = take_apart(s, b, false);
    for (int i = 0; i < m.rows; i++)
        for (int j = 0; j < sides.columns; j++)
            m.at[i][m.rows + j] = sides.at[i][j];
    m.columns += sides.columns;
    element pivots[MAX_ORDER];
    eliminate(s, &m, pivots);
    substitute(s, &m, false, false, &m, m.rows);
    return put_together(s, &m, m.rows, false);
}

/* A system on the right is the transpose of one on the left. */
static element spell_triangular_solve(const speller *s, const frit_solve_attrs *how, const frit_node *a,
                                      const frit_node *b) {
    bool transposes = (how->transpose_a != FRIT_NO_TRANSPOSE) == how->left_side;
    matrix triangle = take_apart(s, a, transposes), x = take_apart(s, b, !how->left_side);
    substitute(s, &triangle, how->lower != transposes, how->unit_diagonal, &x, 0);
    return put_together(s, &x, 0, !how->left_side);
}

/* The factor of a matrix that is not positive definite is a triangle of NaN. */
static element spell_cholesky(const speller *s, const frit_node *a, bool lower) {
    matrix m = take_apart(s, a, !lower);
    element is_positive = number(s, FRIT_BOOL, 1), zero = number(s, a->type.dtype, 0);
    for (int i = 0; i < m.rows; i++)
        for (int j = 0; j <= i; j++) {
            element rest = m.at[i][j];
            for (int k = 0; k < j; k++)
                rest = minus_product(s, rest, m.at[i][k], m.at[j][k]);
            if (i == j)
                is_positive =
                    frit_build_binary(s->b, FRIT_OP_AND, is_positive, frit_build_compare(s->b, FRIT_GT, rest, zero));
            m.at[i][j] = i == j ? frit_build_unary(s->b, FRIT_OP_SQRT, rest) : quotient(s, rest, m.at[j][j]);
        }
    for (int i = 0; i < m.rows; i++)
        for (int j = 0; j < m.rows; j++)
            m.at[i][j] = j > i ? zero : frit_build_select(s->b, is_positive, m.at[i][j], number(s, a->type.dtype, NAN));
    return put_together(s, &m, 0, !lower);
}

/* The pivots are an LU's own, so none is above its row. */
static element spell_permutation(const speller *s, const frit_node *pivots) {
    int n = (int)pivots->type.shape.at[s->batch.count];
    element rows[MAX_ORDER] = {0};
    for (int i = 0; i < n; i++)
        rows[i] = number(s, FRIT_I32, i);
    for (int k = 0; k < n; k++) {
        element pivot =
            frit_build_reshape(s->b, frit_build_slice_along(s->b, pivots, s->batch.count, k, k + 1), s->batch);
        element top = rows[k];
        for (int i = k + 1; i < n; i++) {
            rows[k] = frit_build_select(s->b, equals(s, pivot, i), rows[i], rows[k]);
            rows[i] = frit_build_select(s->b, equals(s, pivot, i), top, rows[i]);
        }
    }
    return stack(s, rows, n);
}

static bool is_tiny(frit_type type, int64_t most) {
    int rank = type.shape.count;
    return (type.dtype == FRIT_F32 || type.dtype == FRIT_F64) && rank >= 2 && frit_type_elements(type) > 0 &&
           type.shape.at[rank - 2] <= most && type.shape.at[rank - 1] <= most;
}

static bool is_tiny_lu(const frit_node *op) {
    if (!frit_calls_lapack(op, "getrf_ffi") || !frit_calls_linear_algebra(op) || op->operand_count != 1 ||
        op->result_count != 3)
        return false;
    frit_type type = op->operands[0]->type;
    int rank = type.shape.count;
    return is_tiny(type, MAX_ORDER) && type.shape.at[rank - 1] == type.shape.at[rank - 2] &&
           frit_calls(op, type.dtype == FRIT_F32 ? "lapack_sgetrf_ffi" : "lapack_dgetrf_ffi") &&
           frit_type_equal(op->result_types[0], type) &&
           frit_type_equal(op->result_types[1], (frit_type){FRIT_I32, {type.shape.at, rank - 1}}) &&
           frit_type_equal(op->result_types[2], (frit_type){FRIT_I32, {type.shape.at, rank - 2}});
}

static bool permutes_for_tiny_lu(const frit_node *op) {
    if (!frit_calls(op, "frit.lu_permutation") || op->operand_count != 1 || op->result_count != 1)
        return false;
    const frit_node *x = op->operands[0];
    int64_t one;
    return x->op == FRIT_OP_SUBTRACT && frit_constant_index(x->operands[1], &one) && one == 1 &&
           x->operands[0]->op == FRIT_OP_RESULT && x->operands[0]->attrs.position->index == 1 &&
           is_tiny_lu(x->operands[0]->operands[0]) && frit_type_equal(op->result_types[0], x->type);
}

/* A call that does not fit is left to the library, which says what is wrong. */
static bool is_tiny_solve(const frit_node *op) {
    if (!frit_calls(op, "frit.solve") || op->operand_count != 2 || op->result_count != 1)
        return false;
    frit_type a = op->operands[0]->type, b = op->operands[1]->type, x = op->result_types[0];
    int rank = a.shape.count;
    return is_tiny(a, MAX_ORDER) && is_tiny(x, MAX_SIDES) && a.dtype == x.dtype && x.shape.count == rank &&
           a.shape.at[rank - 1] == a.shape.at[rank - 2] &&
           frit_ints_equal((frit_ints){a.shape.at, rank - 1}, (frit_ints){x.shape.at, rank - 1}) &&
           (frit_type_equal(b, x) || frit_type_equal(b, (frit_type){x.dtype, {x.shape.at + rank - 2, 2}}));
}

static bool is_spelled(const frit_node *op) {
    if (op->op == FRIT_OP_CHOLESKY || op->op == FRIT_OP_TRIANGULAR_SOLVE)
        return is_tiny(op->operands[0]->type, MAX_ORDER) && is_tiny(op->type, MAX_SIDES);
    return op->op == FRIT_OP_CUSTOM_CALL && !frit_has_effects(op) &&
           (is_tiny_lu(op) || is_tiny_solve(op) || permutes_for_tiny_lu(op));
}

static const void *match_op(const frit_sweep *s, const void *context, const frit_node *op) {
    (void)s;
    (void)context;
    return is_spelled(op) ? op : NULL;
}

static void spell(frit_sweep *sweep, const frit_node *op, const void *matched) {
    (void)matched;
    const frit_node **x = frit_copied_operands(sweep, op);
    bool permutes = frit_calls(op, "frit.lu_permutation");
    speller s = {sweep->b, {op->operands[0]->type.shape.at, x[0]->type.shape.count - 2 + permutes}};
    if (is_tiny_lu(op))
        spell_lu(&s, x[0], sweep->results[op->id] = FRIT_ARRAY(sweep->scratch, element, op->result_count));
    else if (op->op == FRIT_OP_CUSTOM_CALL)
        frit_replace_node(sweep, op, permutes ? spell_permutation(&s, x[0]) : spell_solve(&s, x[0], x[1]));
    else if (op->op == FRIT_OP_CHOLESKY)
        frit_replace_node(sweep, op, spell_cholesky(&s, x[0], op->attrs.cholesky->lower));
    else
        frit_replace_node(sweep, op, spell_triangular_solve(&s, op->attrs.solve, x[0], x[1]));
}

static const frit_function *sweep_ops(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match_op, spell);
}

static const void *match_loop(const frit_sweep *s, const void *context, const frit_node *op) {
    (void)s;
    (void)context;
    return op->op == FRIT_OP_WHILE && frit_has_node(op->regions[1], is_spelled) ? op : NULL;
}

static void spell_in_loop(frit_sweep *s, const frit_node *op, const void *matched) {
    (void)matched;
    const frit_function *regions[] = {
        op->regions[0], frit_run_sweeps(s->b->arena, op->regions[1], &(frit_sweepers){.outside_in = sweep_ops})};
    frit_node loop = *op;
    loop.regions = regions;
    s->copies[op->id] = frit_build_like(s->b, &loop, frit_copied_operands(s, op));
}

static const frit_function *sweep_loops(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match_loop, spell_in_loop);
}

const frit_function *frit_spell_out_tiny_factorizations(frit_arena *arena, const frit_function *function) {
    return frit_run_sweeps(arena, function, &(frit_sweepers){.outside_in = sweep_loops});
}
