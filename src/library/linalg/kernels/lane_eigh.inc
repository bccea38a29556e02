/* Eigenvalues and eigenvectors of Hermitian matrices, with a matrix in each lane. Reflectors make it tridiagonal, and
 * the implicit QL method with Wilkinson's shift does the rest (Golub and Van Loan, section 8.3). LAPACK takes the same
 * steps for a small matrix, so the eigenvectors nearly always have its signs. */

/* Of the lower triangle. `w` has room for a column. */
KERNEL void tridiagonalize(const frit_matrix_view *matrix, vector *d, vector *e, number *taus, number *w) {
    const frit_matrix_view a = *matrix;
    int64_t n = a.rows;
    for (int64_t k = 0; k + 1 < n; k++) {
        make_reflector(matrix, k + 1, k, &taus[k]);
        number tau = taus[k], overlap = number_of(splat(0));
        e[k] = RE(ELEMENT(a, k + 1, k));
        ELEMENT(a, k + 1, k) = number_of(splat(1));
        for (int64_t i = k + 1; i < n; i++) {
            number sum = scaled(ELEMENT(a, i, k), RE(ELEMENT(a, i, i)));
            for (int64_t j = k + 1; j < i; j++)
                sum = plus_product(sum, ELEMENT(a, i, j), ELEMENT(a, j, k));
            for (int64_t j = i + 1; j < n; j++)
                sum = plus_product(sum, conjugate(ELEMENT(a, j, i)), ELEMENT(a, j, k));
            w[i] = product(tau, sum);
            overlap = plus_product(overlap, conjugate(w[i]), ELEMENT(a, i, k));
        }
        overlap = scaled(product(tau, overlap), splat(0.5F));
        for (int64_t i = k + 1; i < n; i++) {
            w[i] = minus_product(w[i], overlap, ELEMENT(a, i, k));
            for (int64_t j = k + 1; j <= i; j++)
                ELEMENT(a, i, j) = minus_product(minus_product(ELEMENT(a, i, j), ELEMENT(a, i, k), conjugate(w[j])),
                                                 w[i], conjugate(ELEMENT(a, j, k)));
        }
    }
    for (int64_t k = 0; k < n; k++)
        d[k] = RE(ELEMENT(a, k, k));
}

typedef struct tridiagonal {
    vector *d, *e;
    int64_t n;
    frit_matrix_view vectors;
    mask is_reversed; /* So that the end with the smaller element, which converges sooner, comes first. */
} tridiagonal;

/* Diagonalizes the 2 by 2 block at row k. The eigenvalue of the larger magnitude comes first, before any reversal. */
INLINE void diagonalize_pair(const tridiagonal *t, int64_t k, mask acts) {
    vector top = t->d[k], side = t->e[k], bottom = t->d[k + 1];
    exchange_where(t->is_reversed, &top, &bottom);
    vector sum = top + bottom, gap = top - bottom, twice = side + side, root = length_of(gap, twice);
    vector first = 0.5F * (sum + choose(sum < 0, -root, root));
    mask top_is_larger = magnitude(top) > magnitude(bottom);
    vector second =
        choose(top_is_larger, top, bottom) / first * choose(top_is_larger, bottom, top) - side / first * side;
    second = choose(sum == 0, -first, second);
    vector reach = gap + choose(gap < 0, -root, root);
    vector length = with_sign_of(length_of(reach, twice), choose(magnitude(reach) > magnitude(twice), reach, -twice));
    rotation turn = {-twice / length, reach / length};
    mask is_other = (sum < 0) == (gap < 0);
    turn = (rotation){choose(is_other, -turn.s, turn.c), choose(is_other, turn.c, turn.s)};
    turn.s = choose(t->is_reversed, -turn.s, turn.s);
    exchange_where(t->is_reversed, &first, &second);
    t->d[k] = choose(acts, first, t->d[k]);
    t->d[k + 1] = choose(acts, second, t->d[k + 1]);
    t->e[k] = choose(acts, splat(0), side);
    rotate_columns(&t->vectors, k, turn, acts);
}

/* Chases a bulge up to row k, from the end of each lane's block. `reaches[i]` has the lanes whose blocks have e[i]. */
INLINE void sweep_tridiagonal(const tridiagonal *t, int64_t k, int64_t end, const mask *reaches, mask acts) {
    vector *d = t->d, *e = t->e, half_gap = 0.5F * (d[k + 1] - d[k]);
    vector shift =
        d[k] -
        e[k] * (e[k] / (half_gap + with_sign_of(length_of(half_gap, e[k]), choose(half_gap == 0, e[k], half_gap))));
    vector lead = splat(0), moved = splat(0);
    rotation turn = {splat(1), splat(1)};
    for (int64_t i = end - 1; i >= k; i--) {
        mask is_in = acts & reaches[i], goes_on = acts & reaches[i + 1];
        vector bulge = choose(goes_on, turn.s * e[i], e[i]), side = choose(goes_on, turn.c * e[i], e[i]), length;
        turn = rotation_onto_axis(choose(goes_on, lead, d[i + 1] - shift), bulge, &length);
        e[i + 1] = choose(goes_on, length, e[i + 1]);
        vector below = choose(goes_on, d[i + 1] - moved, d[i + 1]);
        vector mixed = multiply_add(d[i] - below, turn.s, (turn.c + turn.c) * side);
        moved = turn.s * mixed;
        d[i + 1] = choose(is_in, below + moved, d[i + 1]);
        lead = multiply_add(turn.c, mixed, -side);
        rotate_columns(&t->vectors, i, (rotation){turn.c, -turn.s}, is_in);
    }
    d[k] = choose(acts, d[k] - moved, d[k]);
    e[k] = choose(acts, lead, e[k]);
}

/* Ends each lane's block, which starts at row k, at its first negligible e. Returns the last row of the longest. */
INLINE int64_t find_blocks(const tridiagonal *t, int64_t k, mask *reaches) {
    mask goes_on = ~(mask){0};
    int64_t i = k;
    for (; i + 1 < t->n; i++) {
        vector bound =
            multiply_add(ROUNDING * ROUNDING * magnitude(t->d[i]), magnitude(t->d[i + 1]), splat(LIMIT(MIN)));
        mask ends = goes_on & ~(t->e[i] * t->e[i] > bound);
        t->e[i] = choose(ends, splat(0), t->e[i]);
        reaches[i] = goes_on &= ~ends;
        if (!any(goes_on))
            break;
    }
    reaches[i] = (mask){0};
    return i;
}

/* Returns the lanes that did not converge. */
KERNEL mask diagonalize_tridiagonal(const tridiagonal *given, mask *reaches) {
    const tridiagonal t = *given;
    mask is_stuck = {0};
    for (int64_t k = 0; k + 1 < t.n; k++) {
        for (int64_t sweeps = 0, end; (end = find_blocks(&t, k, reaches)) > k; sweeps++) {
            if (sweeps == SWEEPS_PER_ROW * t.n) {
                is_stuck |= reaches[k];
                break;
            }
            mask is_pair = reaches[k] & ~reaches[k + 1];
            if (any(is_pair))
                diagonalize_pair(&t, k, is_pair);
            if (end > k + 1)
                sweep_tridiagonal(&t, k, end, reaches, reaches[k + 1]);
        }
    }
    return is_stuck;
}

/* An upper triangle is the lower one of the matrix in reverse. */
KERNEL void eigh_in_lanes(const frit_matrix_view *matrix, bool lower, bool wants_vectors, void *values, void *info,
                          char *work) {
    int64_t n = matrix->rows;
    frit_matrix_view a = lower ? *matrix : frit_reversed(*matrix);
    tridiagonal t = {values, take_vectors(&work, n), n, .vectors = take_identity(&work, n, wants_vectors)};
    number *taus = take_numbers(&work, n), *spare = take_numbers(&work, n);
    vector up;
    mask is_bad = normalize(&a, true, &up), is_upper = splat(lower) == 0;
    t.e[n - 1] = splat(0);
    tridiagonalize(&a, t.d, t.e, taus, spare);
    t.is_reversed = lower ? magnitude(t.d[n - 1]) < magnitude(t.d[0]) : magnitude(t.d[0]) < magnitude(t.d[n - 1]);
    reverse_where(t.is_reversed ^ is_upper, t.d, n);
    reverse_where(t.is_reversed ^ is_upper, t.e, n - 1);
    reverse_columns_where(t.is_reversed ^ is_upper, &t.vectors);
    *(vector *)info = info_of(is_bad, diagonalize_tridiagonal(&t, (mask *)spare));
    reverse_where(t.is_reversed, t.d, n);
    reverse_columns_where(t.is_reversed, &t.vectors);
    sort_with_columns(t.d, n, true, &t.vectors, 1);
    for (int64_t i = 0; i < n; i++)
        t.d[i] = unscaled(t.d[i], up);
    if (!wants_vectors)
        return;
    frit_matrix_view reflectors = take_matrix(&work, n, n, sizeof(number)), result = lower ? a : frit_right_to_left(a);
    copy_numbers(&reflectors, &a);
    embed(&result, &t.vectors, is_bad);
    reflect_all(&reflectors, taus, n - 1, 1, &result);
}
