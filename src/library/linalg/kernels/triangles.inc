/* Triangular solves and Cholesky, for one leaf. Both go through strips that solve (tiles.inc). */

/* For pivots at the ends of the range. */
KERNEL void solve_by_division(const frit_matrix_view *a, const frit_matrix_view *b, bool lower) {
    for (int64_t turn = 0; turn < a->rows; turn++) {
        int64_t i = lower ? turn : a->rows - 1 - turn;
        for (int64_t j = 0; j < b->columns; j++) {
            scalar rest = AT(*b, i, j);
            for (int64_t k = lower ? 0 : i + 1; k < (lower ? i : a->rows); k++)
                rest -= times(READ(*a, i, k), AT(*b, k, j));
            AT(*b, i, j) = rest / READ(*a, i, i);
        }
    }
}

/* Solves the transposed system, for a strip of right-hand sides at a time, in a copy. */
KERNEL void solve_triangle(const frit_matrix_view *a, const frit_matrix_view *b, bool lower, bool unit_diagonal) {
    int64_t n = a->rows;
    frit_matrix_view upper = frit_transposed(lower ? *a : frit_reversed(*a));
    scalar reciprocals[FRIT_SOLVED_LEAF];
    for (int64_t i = 0; i < n; i++) {
        if (!unit_diagonal && !has_reciprocal(AT(upper, i, i))) {
            solve_by_division(a, b, lower);
            return;
        }
        reciprocals[i] = unit_diagonal ? 1 : quotient(1, AT(upper, i, i));
    }
    vector room[FRIT_SOLVED_LEAF][TILE_VECTORS];
    for (int64_t first = 0; first < b->columns; first += STRIP_ROWS) {
        int64_t count = frit_min(STRIP_ROWS, b->columns - first);
        frit_matrix_view sides = frit_transposed(frit_submatrix(*b, 0, first, n, count));
        frit_matrix_view copy = {(char *)room, count, n, SCALAR_BYTES, STRIP_BYTES, false};
        copy_matrix(&copy, &sides, false);
        frit_matrix_view x = lower ? copy : frit_right_to_left(copy);
        subtract_strip(&(strip){x, frit_submatrix(x, 0, 0, count, 0), upper, reciprocals});
        copy_matrix(&copy, &sides, true);
    }
}

INLINE int64_t cholesky_by_elements(frit_matrix_view a) {
    for (int64_t j = 0; j < a.rows; j++) {
        real pivot = 0;
        for (int64_t i = j; i < a.rows; i++) {
            scalar rest = AT(a, i, j);
            for (int64_t k = 0; k < j; k++)
                rest -= times(AT(a, i, k), conjugate_if(true, AT(a, j, k)));
            if (i == j) {
                if (!(__real__ rest > 0))
                    return j + 1;
                pivot = MATH(sqrt)(__real__ rest);
            }
            AT(a, i, j) = i == j ? pivot : rest / pivot;
        }
    }
    return 0;
}

/* Left-looking, by blocks of columns, whose rows are adjacent. A block on the diagonal is factored in a copy, so that
 * what lies above the diagonal stays. */
KERNEL int64_t cholesky_by_columns(const frit_matrix_view *matrix) {
    enum { BLOCK = (int)TILE_COLUMNS < (int)STRIP_ROWS ? (int)TILE_COLUMNS : (int)STRIP_ROWS };
    const frit_matrix_view a = *matrix;
    for (int64_t j = 0; j < a.rows; j += BLOCK) {
        int64_t count = frit_min(BLOCK, a.rows - j);
        scalar room[BLOCK * BLOCK], reciprocals[BLOCK];
        frit_matrix_view corner = frit_submatrix(a, j, j, count, count), left = frit_submatrix(a, j, 0, count, j);
        frit_matrix_view copy = {(char *)room, count, count, SCALAR_BYTES, BLOCK * SCALAR_BYTES, false};
        frit_matrix_view adjoint = frit_transposed(left);
        adjoint.conjugate = IS_COMPLEX;
        copy_matrix(&copy, &corner, false);
        subtract_strip(&(strip){copy, left, adjoint, NULL});
        int64_t info = cholesky_by_elements(copy);
        if (info)
            return j + info;
        for (int64_t k = 0; k < count; k++) {
            reciprocals[k] = 1 / __real__ AT(copy, k, k);
            for (int64_t i = k; i < count; i++)
                AT(corner, i, k) = AT(copy, i, k);
        }
        for (int64_t i = j + count; i < a.rows; i += STRIP_ROWS) {
            int64_t rows = frit_min(STRIP_ROWS, a.rows - i);
            subtract_strip(
                &(strip){frit_submatrix(a, i, j, rows, count), frit_submatrix(a, i, 0, rows, j), adjoint, reciprocals});
        }
    }
    return 0;
}

KERNEL int64_t cholesky(const frit_matrix_view *a) {
    enum { SCALAR_ORDER = 12 }; /* Up to here, vectors cost more than they save. */
    if (a->rows <= SCALAR_ORDER)
        return cholesky_by_elements(*a);
    if (a->down == SCALAR_BYTES)
        return cholesky_by_columns(a);
    vector room[FRIT_FACTORED_LEAF * FRIT_FACTORED_LEAF / WIDTH];
    frit_matrix_view copy = {(char *)room, a->rows, a->rows, SCALAR_BYTES, frit_round_up(a->rows, WIDTH) * SCALAR_BYTES,
                             false};
    copy_matrix(&copy, a, false);
    int64_t info = cholesky_by_columns(&copy);
    copy_matrix(&copy, a, true);
    return info;
}
