/* LU with partial pivoting, of a few columns whose rows are adjacent. Vectors always cover the same rows, so that a
 * load finds the earlier store whole. */

/* The lanes of the vector that starts at row `first` that are below row k. */
INLINE mask is_below(int64_t first, int64_t k) {
    return lane_numbers() >= (integer)frit_max(k + 1 - first, 0) * PARTS;
}

INLINE vector sizes_of(const scalar *at, int count) {
    vector sizes = magnitude(load_some((const char *)at, count));
    return IS_COMPLEX ? sizes + swap_lanes(sizes, 1) : sizes;
}

/* The first of the largest, from row k on. Each lane remembers where it saw its own largest. */
INLINE int64_t find_pivot(const scalar *column, int64_t rows, int64_t k) {
    int64_t first = k & -WIDTH;
    vector largest = sizes_of(column + first, (int)frit_min(WIDTH, rows - first) * PARTS);
    largest = larger(choose(is_below(first, k), largest, splat(0)), splat(0));
    mask places = lane_numbers() / (integer)PARTS + (integer)first, best = places;
    for (first += WIDTH; first < rows; first += WIDTH) {
        vector sizes = first + WIDTH <= rows ? sizes_of(column + first, LANES)
                                             : sizes_of(column + first, (int)(rows - first) * PARTS);
        places += (integer)WIDTH;
        best = (mask)choose(sizes > largest, (vector)places, (vector)best);
        largest = larger(sizes, largest);
    }
    if (!bits_of(largest > size_of(column[k])))
        return k;
    vector overall = largest;
    UNROLLED(stage, __builtin_ctz(WIDTH)) {
        overall = larger(swap_lanes(overall, PARTS << stage), overall);
    }
    int64_t found = rows;
    for (unsigned lanes = bits_of(largest == overall); lanes; lanes &= lanes - 1)
        found = frit_min(found, best[__builtin_ctz(lanes)]);
    return found;
}

INLINE void exchange_elements(const frit_matrix_view *a, int64_t row, int64_t other) {
    char *x = address(a, row, 0), *y = address(a, other, 0);
    for (int64_t j = 0, step = a->across, end = a->columns * step; j < end; j += step) {
        scalar moved = *(scalar *)(x + j);
        *(scalar *)(x + j) = *(scalar *)(y + j);
        *(scalar *)(y + j) = moved;
    }
}

/* One step, which divides a column by its pivot, and subtracts its multiples from so many later columns. */
typedef struct elimination {
    scalar pivot, pivot_row[FRIT_LU_PANEL - 1]; /* A complex pivot is replaced by its reciprocal. */
    int64_t step;
    int later;
} elimination;

INLINE void eliminate_rows(const elimination *e, char *at, mask below, int count) {
    vector old = load_some(at, count), signs = turning_signs(false);
    vector ratios = IS_COMPLEX ? multiple(factor_of(old, signs), &e->pivot) : old / __real__ e->pivot;
    store_some(at, choose(below, ratios, old), count);
    factor negated = factor_of(-ratios, signs);
    UNROLLED(j, FRIT_LU_PANEL - 1) {
        if (j == e->later)
            break;
        at += e->step;
        old = load_some(at, count);
        store_some(at, choose(below, add_multiple(old, negated, &e->pivot_row[j]), old), count);
    }
}

INLINE void eliminate_column(const frit_matrix_view *a, int64_t k) {
    elimination e = {AT(*a, k, k) == 0 ? 1 : AT(*a, k, k), .step = a->across, .later = (int)(a->columns - k - 1)};
    UNROLLED(j, FRIT_LU_PANEL - 1) {
        e.pivot_row[j] = AT(*a, k, k + frit_min(j + 1, e.later));
    }
    if (IS_COMPLEX && !has_reciprocal(e.pivot)) {
        for (int64_t i = k + 1; i < a->rows; i++)
            AT(*a, i, k) /= e.pivot;
        e.pivot = 1;
    }
    e.pivot = IS_COMPLEX ? quotient(1, e.pivot) : e.pivot;
    int64_t first = (k + 1) & -WIDTH;
    eliminate_rows(&e, address(a, first, k), is_below(first, k), (int)frit_min(WIDTH, a->rows - first) * PARTS);
    for (first += WIDTH; first + WIDTH <= a->rows; first += WIDTH)
        eliminate_rows(&e, address(a, first, k), ~(mask){0}, LANES);
    if (first < a->rows)
        eliminate_rows(&e, address(a, first, k), ~(mask){0}, (int)(a->rows - first) * PARTS);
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
