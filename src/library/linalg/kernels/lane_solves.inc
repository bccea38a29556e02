/* Cholesky, LU and solves, with a matrix in each lane. */

/* Notes the first step that goes wrong, counting from 1. */
INLINE vector note_failure(vector info, mask fails, int64_t step) {
    return choose(fails & (info == 0), splat((real)(step + 1)), info);
}

KERNEL void cholesky_in_lanes(const frit_matrix_view *matrix, void *info) {
    const frit_matrix_view a = *matrix;
    vector failure = splat(0);
    for (int64_t j = 0; j < a.rows; j++) {
        vector pivot = splat(0);
        for (int64_t i = j; i < a.rows; i++) {
            number rest = ELEMENT(a, i, j);
            for (int64_t k = 0; k < j; k++)
                rest = minus_product(rest, ELEMENT(a, i, k), conjugate(ELEMENT(a, j, k)));
            if (i == j) {
                failure = note_failure(failure, ~(RE(rest) > 0), j);
                pivot = square_root(RE(rest));
            }
            ELEMENT(a, i, j) = i == j ? number_of(pivot) : NUMBER(RE(rest) / pivot, IM(rest) / pivot);
        }
    }
    if (info) {
        *(vector *)info = failure;
        return;
    }
    for (int64_t j = 0; j < a.rows; j++)
        for (int64_t i = 0; i < a.rows; i++)
            ELEMENT(a, i, j) = i < j ? number_of(splat(0))
                                     : choose_number(failure == 0, ELEMENT(a, i, j), NUMBER(splat(NAN), splat(NAN)));
}

/* Row i of b, less `ratio` times row k, from a column on. */
INLINE void subtract_row(const frit_matrix_view *b, int64_t i, number ratio, int64_t k, int64_t first) {
    for (int64_t j = first; j < b->columns; j++)
        ELEMENT(*b, i, j) = minus_product(ELEMENT(*b, i, j), ratio, ELEMENT(*b, k, j));
}

INLINE void substitute_in_lanes(frit_matrix_view a, frit_matrix_view b, bool lower, bool unit_diagonal) {
    for (int64_t turn = 0; turn < a.rows; turn++) {
        int64_t k = lower ? turn : a.rows - 1 - turn;
        if (!unit_diagonal) {
            divisor pivot = divisor_of(a.conjugate ? conjugate(ELEMENT(a, k, k)) : ELEMENT(a, k, k));
            for (int64_t j = 0; j < b.columns; j++)
                ELEMENT(b, k, j) = divided(ELEMENT(b, k, j), &pivot);
        }
        for (int64_t i = lower ? k + 1 : 0; i < (lower ? a.rows : k); i++)
            subtract_row(&b, i, a.conjugate ? conjugate(ELEMENT(a, i, k)) : ELEMENT(a, i, k), k, 0);
    }
}

KERNEL void solve_triangle_in_lanes(const frit_matrix_view *a, const frit_matrix_view *b, bool lower,
                                    bool unit_diagonal) {
    substitute_in_lanes(*a, *b, lower, unit_diagonal);
}

INLINE void exchange_rows_where(mask m, const frit_matrix_view *a, int64_t i, int64_t k, int64_t first) {
    for (int64_t j = first; j < a->columns; j++) {
        UNROLLED(part, PARTS) {
            exchange_where(m, (vector *)address(a, i, j) + part, (vector *)address(a, k, j) + part);
        }
    }
}

/* One step of elimination, which b's rows go through too. Returns each lane's pivot row. */
INLINE vector eliminate_in_lanes(const frit_matrix_view *a, const frit_matrix_view *b, int64_t k, bool keeps_lower) {
    vector best = splat((real)k), largest = pivot_size(ELEMENT(*a, k, k));
    for (int64_t i = k + 1; i < a->rows; i++) {
        vector size = pivot_size(ELEMENT(*a, i, k));
        best = choose(size > largest, splat((real)i), best);
        largest = larger(size, largest);
    }
    for (int64_t i = k + 1; i < a->rows; i++) {
        mask moves = best == (real)i;
        if (any(moves)) {
            exchange_rows_where(moves, a, i, k, keeps_lower ? 0 : k);
            exchange_rows_where(moves, b, i, k, 0);
        }
    }
    divisor pivot = divisor_of(choose_number(largest == 0, number_of(splat(1)), ELEMENT(*a, k, k)));
    for (int64_t i = k + 1; i < a->rows; i++) {
        number ratio = ELEMENT(*a, i, k) = divided(ELEMENT(*a, i, k), &pivot);
        subtract_row(a, i, ratio, k, k + 1);
        subtract_row(b, i, ratio, k, 0);
    }
    return best;
}

KERNEL void lu_in_lanes(const frit_matrix_view *matrix, void *pivots, void *info) {
    const frit_matrix_view a = *matrix;
    vector failure = splat(0);
    for (int64_t k = 0; k < frit_min(a.rows, a.columns); k++) {
        ((vector *)pivots)[k] = eliminate_in_lanes(&a, &(frit_matrix_view){0}, k, true) + 1;
        failure = note_failure(failure, pivot_size(ELEMENT(a, k, k)) == 0, k);
    }
    *(vector *)info = failure;
}

KERNEL void solve_in_lanes(const frit_matrix_view *matrix, const frit_matrix_view *sides) {
    const frit_matrix_view a = *matrix, b = *sides;
    for (int64_t k = 0; k + 1 < a.rows; k++)
        eliminate_in_lanes(&a, &b, k, false);
    substitute_in_lanes(a, b, false, false);
}
