/* LU with partial pivoting, of a few columns whose rows are adjacent. Vectors always cover the same rows, so that a
 * load finds the earlier store whole. */

/* The lanes of the vector that starts at row `first` that are below row k. */
INLINE mask is_below(int64_t first, int64_t k) {
    return lane_numbers() >= (integer)frit_max(k + 1 - first, 0) * PARTS;
}

INLINE vector sizes_below(const scalar *column, int64_t rows, int64_t first, int64_t k) {
    vector sizes = magnitude(load_first((const char *)(column + first), (int)frit_min(WIDTH, rows - first) * PARTS));
    return choose(is_below(first, k), IS_COMPLEX ? sizes + swap_lanes(sizes, 1) : sizes, splat(0));
}

/* The first of the largest, from row k on. */
INLINE int64_t find_pivot(const scalar *column, int64_t rows, int64_t k) {
    vector largest = splat(0);
    for (int64_t first = k & -WIDTH; first < rows; first += WIDTH)
        largest = larger(sizes_below(column, rows, first, k), largest);
    if (!bits_of(largest > size_of(column[k])))
        return k;
    UNROLLED(stage, __builtin_ctz(WIDTH)) {
        largest = larger(swap_lanes(largest, PARTS << stage), largest);
    }
    for (int64_t first = k & -WIDTH; first < rows; first += WIDTH) {
        unsigned found = bits_of(sizes_below(column, rows, first, k) == largest);
        if (found)
            return first + __builtin_ctz(found) / PARTS;
    }
    return k;
}

INLINE void exchange_elements(const frit_matrix_view *a, int64_t row, int64_t other) {
    char *x = address(a, row, 0), *y = address(a, other, 0);
    for (int64_t j = 0, step = a->across, end = a->columns * step; j < end; j += step) {
        scalar moved = *(scalar *)(x + j);
        *(scalar *)(x + j) = *(scalar *)(y + j);
        *(scalar *)(y + j) = moved;
    }
}

/* Divides the column below row k by its pivot, and subtracts its multiples from the later columns. */
INLINE void eliminate_column(const frit_matrix_view *a, int64_t k) {
    scalar pivot_row[FRIT_LU_PANEL], pivot = AT(*a, k, k) == 0 ? 1 : AT(*a, k, k);
    for (int64_t j = k + 1; j < a->columns; j++)
        pivot_row[j] = AT(*a, k, j);
    if (IS_COMPLEX && !has_reciprocal(pivot)) {
        for (int64_t i = k + 1; i < a->rows; i++)
            AT(*a, i, k) /= pivot;
        pivot = 1;
    }
    scalar reciprocal = IS_COMPLEX ? quotient(1, pivot) : 1;
    for (int64_t first = (k + 1) & -WIDTH; first < a->rows; first += WIDTH) {
        int count = (int)frit_min(WIDTH, a->rows - first) * PARTS;
        mask below = is_below(first, k);
        char *at = address(a, first, k);
        vector old = load_first(at, count), signs = turning_signs(false);
        vector ratios = IS_COMPLEX ? multiple(factor_of(old, signs), &reciprocal) : old / __real__ pivot;
        store_first(at, choose(below, ratios, old), count);
        factor negated = factor_of(-ratios, signs);
        for (int64_t j = k + 1; j < a->columns; j++) {
            at += a->across;
            old = load_first(at, count);
            store_first(at, choose(below, add_multiple(old, negated, &pivot_row[j]), old), count);
        }
    }
}

KERNEL int64_t lu_panel(const frit_matrix_view *panel, int32_t *pivots) {
    const frit_matrix_view a = *panel;
    int64_t info = 0;
    for (int64_t k = 0; k < frit_min(a.rows, a.columns); k++) {
        int64_t best = find_pivot(&AT(a, 0, k), a.rows, k);
        pivots[k] = (int32_t)best + 1;
        if (best != k)
            exchange_elements(&a, k, best);
        if (AT(a, k, k) == 0 && info == 0)
            info = k + 1;
        if (k + 1 < a.rows)
            eliminate_column(&a, k);
    }
    return info;
}

/* A few columns at a time, which stay in the cache. */
KERNEL void exchange_rows(const frit_matrix_view *a, const int32_t *pivots, int64_t count) {
    enum { COLUMNS = 8 };
    while (count > 0 && pivots[count - 1] == count)
        count--;
    for (int64_t j = 0; count && j < a->columns; j += COLUMNS) {
        frit_matrix_view part = frit_submatrix(*a, 0, j, a->rows, frit_min(COLUMNS, a->columns - j));
        for (int64_t k = 0; k < count; k++)
            if (pivots[k] != k + 1)
                exchange_elements(&part, k, pivots[k] - 1);
    }
}
