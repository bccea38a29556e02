/* Solves with a tridiagonal matrix. */

/* Eliminates with partial pivoting. An exchange of rows makes a second diagonal above, which is left in `below`. */
static TARGET int64_t eliminate_tridiagonal(scalar *below, scalar *diagonal, scalar *above, frit_matrix_view b) {
    int64_t info = 0;
    for (int64_t i = 0; i < b.rows; i++) {
        bool last = i + 1 == b.rows, exchanges = !last && size_of(below[i + 1]) > size_of(diagonal[i]);
        if (!exchanges && diagonal[i] == 0 && info == 0)
            info = i + 1;
        if (last)
            break;
        scalar pivot_row[3] = {diagonal[i], above[i], 0};
        scalar other_row[3] = {below[i + 1], diagonal[i + 1], i + 2 < b.rows ? above[i + 1] : 0};
        const scalar *top = exchanges ? other_row : pivot_row, *bottom = exchanges ? pivot_row : other_row;
        scalar ratio = bottom[0] == 0 ? 0 : bottom[0] / top[0];
        diagonal[i] = top[0];
        above[i] = top[1];
        below[i + 1] = top[2];
        diagonal[i + 1] = bottom[1] - times(ratio, top[1]);
        if (exchanges && i + 2 < b.rows)
            above[i + 1] = -times(ratio, top[2]);
        for (int64_t j = 0; j < b.columns; j++) {
            scalar first = AT(b, i + exchanges, j), second = AT(b, i + !exchanges, j);
            AT(b, i, j) = first;
            AT(b, i + 1, j) = second - times(ratio, first);
        }
    }
    return info;
}

/* Moves the pivot by ever larger steps until the quotient is finite. */
static TARGET scalar divide_perturbed(scalar x, scalar pivot, real step) {
    const real least = LIMIT(MIN);
    step = (real)pivot < 0 ? -step : step;
    while (size_of(pivot) < 1 && (pivot == 0 || size_of(x) * least > size_of(pivot))) {
        pivot += step;
        step *= 2;
    }
    return x / pivot;
}

static TARGET int64_t solve_tridiagonal(void *below_at, void *diagonal_at, void *above_at, frit_matrix_view b,
                                        bool perturbs) {
    const real epsilon = LIMIT(EPSILON);
    scalar *below = below_at, *diagonal = diagonal_at, *above = above_at;
    int64_t n = b.rows, info = eliminate_tridiagonal(below, diagonal, above, b);
    real largest = 0;
    for (int64_t i = 0; perturbs && i < n; i++) {
        largest = MATH(fmax)(largest, size_of(diagonal[i]));
        if (i + 1 < n)
            largest = MATH(fmax)(largest, MATH(fmax)(size_of(above[i]), size_of(below[i + 1])));
    }
    real step = largest * epsilon;
    step = step > 0 ? step : epsilon;
    for (int64_t j = 0; j < b.columns; j++) {
        for (int64_t i = n - 1; i >= 0; i--) {
            scalar rest = AT(b, i, j);
            if (i + 2 < n)
                rest -= times(below[i + 1], AT(b, i + 2, j));
            if (i + 1 < n)
                rest -= times(above[i], AT(b, i + 1, j));
            AT(b, i, j) = perturbs ? divide_perturbed(rest, diagonal[i], step) : rest / diagonal[i];
        }
    }
    return info;
}
