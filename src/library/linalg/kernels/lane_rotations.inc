/* What the iterations for eigenvalues and for singular values share, with a matrix in each lane. Both work on a real
 * diagonal d and the diagonal e beside it, and gather their rotations in real matrices. A matrix of those that has no
 * rows stands for one that is not wanted. */

#define ENTRY(m, row, column) (*(vector *)address(&(m), row, column))

static const real ROUNDING = LIMIT(EPSILON) / 2;
/* The largest element is scaled to about this. Its square is in range, and so are the squares of far smaller ones. */
static const real WORKING_SIZE = REAL_BITS == 32 ? 0x1p30 : 0x1p250;
enum { SWEEPS_PER_ROW = 30 };

/* Scales all of the matrix, or its lower triangle, and clears it in the lanes where that is not finite. Returns those
 * lanes. Results are scaled back by `unscaled`. */
KERNEL mask normalize(const frit_matrix_view *matrix, bool only_lower, vector *up) {
    const frit_matrix_view a = *matrix;
    vector size = splat(0);
    number zeros = number_of(splat(0));
    for (int64_t j = 0; j < a.columns; j++) {
        for (int64_t i = only_lower ? j : 0; i < a.rows; i++) {
            size = largest_part(size, only_lower && i == j ? number_of(RE(ELEMENT(a, i, j))) : ELEMENT(a, i, j));
            zeros = plus_product(zeros, ELEMENT(a, i, j), number_of(splat(0)));
        }
    }
    mask is_bad = RE(zeros) != 0;
    scaling scale = scaling_for(size);
    for (int64_t j = 0; j < a.columns; j++)
        for (int64_t i = only_lower ? j : 0; i < a.rows; i++)
            ELEMENT(a, i, j) = choose_number(is_bad, number_of(splat(0)),
                                             scaled(scaled(ELEMENT(a, i, j), scale.down), splat(WORKING_SIZE)));
    *up = choose(is_bad, splat(NAN), scale.up);
    return is_bad;
}

INLINE vector unscaled(vector x, vector up) {
    return x * (1 / WORKING_SIZE) * up;
}

INLINE vector info_of(mask is_bad, mask is_stuck) {
    return choose(is_bad, splat(FRIT_INFO_NOT_FINITE), choose(is_stuck, splat(1), splat(0)));
}

/* It takes (x, y) to (c x + s y, c y - s x). */
typedef struct rotation {
    vector c, s;
} rotation;

INLINE vector length_of(vector x, vector y) {
    scaling scale = scaling_for(larger(magnitude(x), magnitude(y)));
    x *= scale.down;
    y *= scale.down;
    return square_root(multiply_add(x, x, y * y)) * scale.up;
}

/* The rotation that takes (x, y) to (r, 0), whose cosine is not negative. */
INLINE rotation rotation_onto_axis(vector x, vector y, vector *r) {
    scaling scale = scaling_for(larger(magnitude(x), magnitude(y)));
    vector f = x * scale.down, g = y * scale.down;
    vector length = with_sign_of(square_root(multiply_add(f, f, g * g)), choose(x == 0, y, x));
    mask is_there = y == 0;
    *r = choose(is_there, x, length * scale.up);
    return (rotation){choose(is_there, splat(1), f / length), choose(is_there, splat(0), g / length)};
}

INLINE void rotate(rotation turn, vector *x, vector *y) {
    vector first = multiply_add(turn.c, *x, turn.s * *y);
    *y = multiply_add(turn.c, *y, -turn.s * *x);
    *x = first;
}

/* Of columns j and j + 1. */
INLINE void rotate_columns(const frit_matrix_view *m, int64_t j, rotation turn, mask acts) {
    vector *x = &ENTRY(*m, 0, j), *y = x + m->rows;
    for (int64_t i = 0, rows = m->rows; i < rows; i++) {
        vector first = x[i], second = y[i];
        rotate(turn, &first, &second);
        x[i] = choose(acts, first, x[i]);
        y[i] = choose(acts, second, y[i]);
    }
}

INLINE void exchange_columns_where(mask m, const frit_matrix_view *a, int64_t j, const frit_matrix_view *b, int64_t k) {
    for (int64_t i = 0; i < a->rows; i++)
        exchange_where(m, &ENTRY(*a, i, j), &ENTRY(*b, i, k));
}

INLINE void reverse_where(mask m, vector *values, int64_t count) {
    for (int64_t i = 0; i < count / 2; i++)
        exchange_where(m, &values[i], &values[count - 1 - i]);
}

KERNEL void reverse_columns_where(mask m, const frit_matrix_view *a) {
    for (int64_t j = 0; j < a->columns / 2; j++)
        exchange_columns_where(m, a, j, a, a->columns - 1 - j);
}

KERNEL frit_matrix_view take_identity(char **work, int64_t n, bool is_wanted) {
    frit_matrix_view m = take_matrix(work, is_wanted ? n : 0, n, VECTOR_BYTES);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < m.rows; i++)
            ENTRY(m, i, j) = splat(i == j);
    return m;
}

/* By selection, as in LAPACK, which settles the order of equal values. The matrices' columns move along. */
KERNEL void sort_with_columns(vector *d, int64_t n, bool ascends, const frit_matrix_view *matrices, int count) {
    for (int64_t turn = 0; turn + 1 < n; turn++) {
        int64_t place = ascends ? turn : n - 1 - turn, step = ascends ? 1 : -1, end = ascends ? n : -1;
        vector least = d[place], best = splat((real)place);
        for (int64_t j = place + step; j != end; j += step) {
            best = choose(d[j] < least, splat((real)j), best);
            least = choose(d[j] < least, d[j], least);
        }
        for (int64_t j = place + step; j != end; j += step) {
            mask moves = best == (real)j;
            exchange_where(moves, &d[place], &d[j]);
            for (int i = 0; i < count && matrices[i].rows && any(moves); i++)
                exchange_columns_where(moves, &matrices[i], place, &matrices[i], j);
        }
    }
}

/* Sets the matrix of numbers to the real one, with an identity beyond that; or to NaN. */
KERNEL void embed(const frit_matrix_view *to, const frit_matrix_view *from, mask is_bad) {
    for (int64_t j = 0; j < to->columns; j++) {
        for (int64_t i = 0; i < to->rows; i++) {
            vector value = i < from->rows && j < from->columns ? ENTRY(*from, i, j) : splat(i == j);
            ELEMENT(*to, i, j) = choose_number(is_bad, NUMBER(splat(NAN), splat(NAN)), number_of(value));
        }
    }
}
