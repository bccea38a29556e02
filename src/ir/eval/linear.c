/* Fourier transforms, Cholesky factors and triangular solves, by their defining formulas. */
#include "ir/eval/parts.h"

#include <math.h>

static double complex *load_all(const frit_evaluation *e, int operand) {
    frit_type type = frit_eval_type(e, operand);
    int64_t count = frit_type_elements(type);
    double complex *values = FRIT_ARRAY(e->scratch, double complex, count);
    for (int64_t place = 0; place < count; place++)
        values[place] = frit_load_complex(type.dtype, frit_operand_at(e, operand, place));
    return values;
}

static void store_all(const frit_evaluation *e, const double complex *values) {
    for (int64_t place = 0, count = frit_type_elements(e->node->type); place < count; place++)
        frit_store_complex(e->node->type.dtype, frit_result_at(e, 0, place), values[place]);
}

/* Quarter turns are exact, so that the transforms of simple signals are. */
static long double complex root_of_unity(int64_t power, int64_t order, bool inverse) {
    static const long double complex quarter_turns[] = {1, I, -1, -I};
    long double angle = acosl(0) * (long double)(4 * power % order) / (long double)order;
    long double complex root = quarter_turns[4 * power / order] * (cosl(angle) + sinl(angle) * I);
    return inverse ? root : conjl(root);
}

/* Transforms one dimension, of `length` points, and gives it the result's size. An input that is shorter is the first
 * half of a real signal's spectrum. */
static double complex *transform(const frit_evaluation *e, const double complex *input, frit_dims *shape, int dimension,
                                 int64_t length) {
    bool inverse = e->node->attrs.fft->fft_type == FRIT_IFFT || e->node->attrs.fft->fft_type == FRIT_IRFFT;
    frit_lines from = frit_lines_along(FRIT_VIEW(*shape), dimension);
    shape->at[dimension] = e->node->type.shape.at[dimension];
    frit_lines to = frit_lines_along(FRIT_VIEW(*shape), dimension);
    double complex *output = FRIT_ARRAY(e->scratch, double complex, to.count *to.length);
    long double complex *roots = FRIT_ARRAY(e->scratch, long double complex, length);
    for (int64_t i = 0; i < length; i++)
        roots[i] = root_of_unity(i, length, inverse);
    for (int64_t line = 0; line < to.count; line++) {
        const double complex *signal = input + frit_line_place(from, line, 0);
        for (int64_t k = 0; k < to.length; k++) {
            long double complex total = 0;
            for (int64_t i = 0, power = 0; i < length; i++, power = (power + k) % length)
                total += roots[power] *
                         (i < from.length ? signal[i * from.stride] : conj(signal[(length - i) * from.stride]));
            output[frit_line_place(to, line, k)] = (double complex)(inverse ? total / (long double)length : total);
        }
    }
    return output;
}

void frit_eval_fft(const frit_evaluation *e) {
    if (!frit_type_elements(e->node->type))
        return;
    frit_ints lengths = e->node->attrs.fft->fft_length;
    frit_dims shape = frit_dims_of(frit_eval_type(e, 0).shape);
    double complex *values = load_all(e, 0);
    for (int i = 0; i < lengths.count; i++)
        values = transform(e, values, &shape, shape.count - lengths.count + i, lengths.at[i]);
    store_all(e, values);
}

typedef struct matrix {
    double complex *elements;
    int64_t row_stride, column_stride;
} matrix;

static matrix matrix_of(double complex *elements, int64_t columns, bool transposed) {
    return transposed ? (matrix){elements, 1, columns} : (matrix){elements, columns, 1};
}

static double complex *at(matrix m, int64_t row, int64_t column) {
    return &m.elements[row * m.row_stride + column * m.column_stride];
}

/* Overwrites the lower triangle with its factor. Returns false if the matrix is not positive definite. */
static bool factor(matrix a, int64_t size) {
    for (int64_t row = 0; row < size; row++) {
        for (int64_t column = 0; column <= row; column++) {
            double complex rest = *at(a, row, column);
            for (int64_t k = 0; k < column; k++)
                rest -= *at(a, row, k) * conj(*at(a, column, k));
            if (column == row && !(creal(rest) > 0))
                return false;
            *at(a, row, column) = column == row ? sqrt(creal(rest)) : rest / creal(*at(a, column, column));
        }
    }
    return true;
}

/* The upper factor is the transpose of the lower factor of the transpose. */
void frit_eval_cholesky(const frit_evaluation *e) {
    frit_ints shape = e->node->type.shape;
    int64_t size = shape.at[shape.count - 1], count = frit_ints_product(shape);
    double complex *values = load_all(e, 0);
    for (int64_t first = 0; first < count; first += size * size) {
        matrix a = matrix_of(values + first, size, !e->node->attrs.cholesky->lower);
        bool is_positive = factor(a, size);
        for (int64_t row = 0; row < size; row++)
            for (int64_t column = 0; column < size; column++)
                if (column > row || !is_positive)
                    *at(a, row, column) = column > row ? 0 : NAN + NAN * I;
    }
    store_all(e, values);
}

/* Solves a x = b in the place of one column of b. A real problem is kept real, so that its infinities survive. */
static void substitute(const frit_evaluation *e, matrix a, bool lower, matrix b, int64_t size, int64_t column) {
    bool is_real = frit_dtype_is(e->node->type.dtype, FRIT_KIND_FLOAT);
    for (int64_t step = 0; step < size; step++) {
        int64_t row = lower ? step : size - 1 - step;
        double complex *x = at(b, row, column);
        for (int64_t k = lower ? 0 : row + 1; k < (lower ? row : size); k++)
            *x -= is_real ? creal(*at(a, row, k)) * creal(*at(b, k, column)) : *at(a, row, k) * *at(b, k, column);
        if (!e->node->attrs.solve->unit_diagonal)
            *x = is_real ? creal(*x) / creal(*at(a, row, row)) : *x / *at(a, row, row);
    }
}

/* A system on the right is the transpose of one on the left. */
void frit_eval_triangular_solve(const frit_evaluation *e) {
    const frit_solve_attrs *solve = e->node->attrs.solve;
    frit_ints shape = e->node->type.shape;
    int64_t rows = shape.at[shape.count - 2], columns = shape.at[shape.count - 1];
    int64_t size = solve->left_side ? rows : columns, systems = solve->left_side ? columns : rows;
    bool transposed = (solve->transpose_a != FRIT_NO_TRANSPOSE) == solve->left_side;
    double complex *a = load_all(e, 0), *b = load_all(e, 1);
    if (solve->transpose_a == FRIT_ADJOINT)
        for (int64_t place = 0, count = frit_type_elements(frit_eval_type(e, 0)); place < count; place++)
            a[place] = conj(a[place]);
    for (int64_t batch = 0; batch * rows * columns < frit_ints_product(shape); batch++)
        for (int64_t system = 0; system < systems; system++)
            substitute(e, matrix_of(a + batch * size * size, size, transposed), solve->lower != transposed,
                       matrix_of(b + batch * rows * columns, columns, !solve->left_side), size, system);
    store_all(e, b);
}
