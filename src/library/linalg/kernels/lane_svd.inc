/* The singular value decomposition, with a matrix in each lane. Reflectors make it bidiagonal, and the implicit QR
 * method does the rest, with the tests and the zero shift of Demmel and Kahan ("Accurate singular values of bidiagonal
 * matrices", 1990). LAPACK takes the same steps for a small matrix, so the vectors nearly always have its signs. */

static const real TOLERANCE = (REAL_BITS == 32 ? 10 : 98.7) * (LIMIT(EPSILON) / 2);

enum { LEFT, RIGHT };

typedef struct bidiagonal {
    vector *d, *e; /* The second lies above the first. */
    int64_t n;
    frit_matrix_view sides[2];
    mask
        is_reversed; /* And transposed, so that the end with the smaller element, which converges sooner, comes last. */
} bidiagonal;

/* Diagonalizes the 2 by 2 block at row k. The larger value comes first, before any reversal. The formulas are for the
 * triangle (f g; 0 h) with |f| >= |h|, in terms of ratios to f. */
INLINE void diagonalize_triangle(const bidiagonal *b, int64_t k, mask acts) {
    vector f = b->d[k], g = b->e[k], h = b->d[k + 1];
    exchange_where(b->is_reversed, &f, &h);
    mask is_swapped = magnitude(h) > magnitude(f);
    exchange_where(is_swapped, &f, &h);
    vector gap = (magnitude(f) - magnitude(h)) / magnitude(f), sum = 2 - gap, side = g / f;
    vector outer = length_of(sum, side), inner = length_of(gap, side), growth = 0.5F * (outer + inner);
    vector steep = choose(inner == 0, with_sign_of(splat(1), side), side / (inner + gap));
    vector tangent = (side / (outer + sum) + steep) * (0.5F + 0.5F * growth), secant = length_of(splat(1), tangent);
    rotation right = {1 / secant, tangent / secant};
    rotation left = {multiply_add(right.s, side, right.c) / growth, h / f * right.s / growth};
    mask is_flat = magnitude(f) < ROUNDING * magnitude(g); /* Then g is all that counts. */
    vector first = choose(is_flat, g, f * growth), second = choose(is_flat, f / g * h, h / growth);
    right = (rotation){choose(is_flat, f / g, right.c), choose(is_flat, splat(1), right.s)};
    left = (rotation){choose(is_flat, splat(1), left.c), choose(is_flat, h / g, left.s)};
    exchange_where(is_swapped, &left.c, &right.s);
    exchange_where(is_swapped, &left.s, &right.c);
    exchange_where(b->is_reversed, &first, &second);
    exchange_where(b->is_reversed, &left.c, &right.c);
    exchange_where(b->is_reversed, &left.s, &right.s);
    vector sign = choose(b->is_reversed, splat(-1), splat(1));
    b->d[k] = choose(acts, first, b->d[k]);
    b->d[k + 1] = choose(acts, second, b->d[k + 1]);
    b->e[k] = choose(acts, splat(0), g);
    rotate_columns(&b->sides[LEFT], k, (rotation){left.c, sign * left.s}, acts);
    rotate_columns(&b->sides[RIGHT], k, (rotation){right.c, sign * right.s}, acts);
}

/* Of the triangle (f g; 0 h), where g is not 0. */
INLINE vector smaller_singular_value(vector f, vector g, vector h) {
    f = magnitude(f);
    h = magnitude(h);
    return (f + f) * (h / (length_of(f + h, g) + length_of(f - h, g)));
}

/* Each lane's block ends at row `last`. `reaches[i + 1]` has the lanes whose blocks have e[i]. */
typedef struct blocks {
    int64_t first, last; /* The first row of the longest. */
    mask *reaches;
} blocks;

INLINE void sweep_with_shift(const bidiagonal *b, blocks in, vector shift, mask acts) {
    vector *d = b->d, *e = b->e, lead = splat(0), bulge = splat(0), length;
    for (int64_t i = in.first; i < in.last; i++) {
        mask is_in = acts & in.reaches[i + 1], goes_on = acts & in.reaches[i];
        vector start = (magnitude(d[i]) - shift) * (with_sign_of(splat(1), d[i]) + shift / d[i]);
        rotation right = rotation_onto_axis(choose(goes_on, lead, start), choose(goes_on, bulge, e[i]), &length);
        if (i > in.first)
            e[i - 1] = choose(goes_on, length, e[i - 1]);
        vector top = d[i], side = e[i], bottom = right.c * d[i + 1];
        rotate(right, &top, &side);
        rotation left = rotation_onto_axis(top, right.s * d[i + 1], &top);
        rotate(left, &side, &bottom);
        lead = side;
        d[i] = choose(is_in, top, d[i]);
        d[i + 1] = choose(is_in, bottom, d[i + 1]);
        if (i + 1 < in.last) {
            bulge = left.s * e[i + 1];
            e[i + 1] = choose(is_in, left.c * e[i + 1], e[i + 1]);
        }
        rotate_columns(&b->sides[RIGHT], i, right, is_in);
        rotate_columns(&b->sides[LEFT], i, left, is_in);
    }
    e[in.last - 1] = choose(acts, lead, e[in.last - 1]);
}

/* It subtracts nothing, so the smallest values keep all their digits. */
INLINE void sweep_without_shift(const bidiagonal *b, blocks in, mask acts) {
    vector *d = b->d, *e = b->e, length, top;
    rotation right = {splat(1), splat(0)}, left = right;
    for (int64_t i = in.first; i < in.last; i++) {
        mask is_in = acts & in.reaches[i + 1], goes_on = acts & in.reaches[i];
        right = rotation_onto_axis(choose(goes_on, right.c * d[i], d[i]), e[i], &length);
        if (i > in.first)
            e[i - 1] = choose(goes_on, left.s * length, e[i - 1]);
        left = rotation_onto_axis(choose(goes_on, left.c * length, length), right.s * d[i + 1], &top);
        d[i] = choose(is_in, top, d[i]);
        rotate_columns(&b->sides[RIGHT], i, right, is_in);
        rotate_columns(&b->sides[LEFT], i, left, is_in);
    }
    vector bottom = right.c * d[in.last];
    d[in.last] = choose(acts, left.c * bottom, d[in.last]);
    e[in.last - 1] = choose(acts, left.s * bottom, e[in.last - 1]);
}

/* The next in a series whose least is about the smallest singular value. */
INLINE vector next_estimate(vector estimate, vector e, vector d) {
    return magnitude(d) * (estimate / (estimate + magnitude(e)));
}

/* Clears an e that is negligible beside the estimates. In the other lanes, sweeps once. */
INLINE void improve_blocks(const bidiagonal *b, blocks in, mask acts) {
    vector *d = b->d, *e = b->e, estimate = splat(0), least = splat(0), most = splat(0), top = splat(0);
    mask clears = acts & (magnitude(e[in.last - 1]) <= TOLERANCE * magnitude(d[in.last]));
    e[in.last - 1] = choose(clears, splat(0), e[in.last - 1]);
    acts &= ~clears;
    for (int64_t i = in.first; i < in.last; i++) {
        mask goes_on = in.reaches[i];
        top = choose(goes_on, top, magnitude(d[i]));
        estimate = choose(goes_on, estimate, top);
        clears = acts & in.reaches[i + 1] & (magnitude(e[i]) <= TOLERANCE * estimate);
        acts &= ~clears;
        estimate = next_estimate(estimate, e[i], d[i + 1]);
        least = -larger(-estimate, -choose(goes_on, least, top));
        most = larger(larger(magnitude(e[i]), magnitude(d[i + 1])), choose(goes_on, most, top));
        e[i] = choose(clears, splat(0), e[i]);
    }
    if (!any(acts))
        return;
    vector shift = smaller_singular_value(d[in.last - 1], e[in.last - 1], d[in.last]), ratio = shift / top;
    mask shifts = acts & ((real)b->n * TOLERANCE * least > ROUNDING * most) & (ratio * ratio >= ROUNDING);
    if (any(shifts))
        sweep_with_shift(b, in, shift, shifts);
    if (any(acts & ~shifts))
        sweep_without_shift(b, in, acts & ~shifts);
}

/* Starts each lane's block after its last e that is under the threshold. */
INLINE blocks find_blocks_above(const bidiagonal *b, int64_t last, vector threshold, mask *reaches) {
    mask goes_on = ~(mask){0};
    int64_t i = last;
    for (; i > 0; i--) {
        mask ends = goes_on & ~(magnitude(b->e[i - 1]) > threshold);
        b->e[i - 1] = choose(ends, splat(0), b->e[i - 1]);
        reaches[i] = goes_on &= ~ends;
        if (!any(goes_on))
            break;
    }
    reaches[i] = (mask){0};
    return (blocks){i, last, reaches};
}

/* Returns the lanes that did not converge. */
KERNEL mask diagonalize_bidiagonal(const bidiagonal *given, mask *reaches) {
    const bidiagonal b = *given;
    vector estimate = magnitude(b.d[0]), least = estimate;
    for (int64_t i = 1; i < b.n; i++) {
        estimate = next_estimate(estimate, b.e[i - 1], b.d[i]);
        least = -larger(-estimate, -least);
    }
    vector threshold = larger(TOLERANCE / MATH(sqrt)((real)b.n) * least, splat(LIMIT(MIN) / LIMIT(EPSILON)));
    mask is_stuck = {0};
    for (int64_t last = b.n - 1; last > 0; last--) {
        blocks in;
        for (int64_t sweeps = 0; (in = find_blocks_above(&b, last, threshold, reaches)).first < last; sweeps++) {
            if (sweeps == SWEEPS_PER_ROW * b.n) {
                is_stuck |= reaches[last];
                break;
            }
            mask is_pair = reaches[last] & ~reaches[last - 1];
            if (any(is_pair))
                diagonalize_triangle(&b, last - 1, is_pair);
            if (in.first + 1 < last)
                improve_blocks(&b, in, reaches[last - 1]);
        }
    }
    return is_stuck;
}

/* Transposes and reverses the matrix in its lanes that say so, or undoes that. */
KERNEL void reverse_bidiagonal(const bidiagonal *b) {
    reverse_where(b->is_reversed, b->d, b->n);
    reverse_where(b->is_reversed, b->e, b->n - 1);
    for (int64_t j = 0; j < b->n; j++)
        exchange_columns_where(b->is_reversed, &b->sides[LEFT], j, &b->sides[RIGHT], b->n - 1 - j);
}

/* Makes it upper bidiagonal if it is lower, and then diagonal, positive and sorted. Returns as above. */
KERNEL mask decompose_bidiagonal(bidiagonal *b, bool is_lower, mask *reaches) {
    for (int64_t i = 0; is_lower && i + 1 < b->n; i++) {
        rotation turn = rotation_onto_axis(b->d[i], b->e[i], &b->d[i]);
        b->e[i] = turn.s * b->d[i + 1];
        b->d[i + 1] *= turn.c;
        rotate_columns(&b->sides[LEFT], i, turn, ~(mask){0});
    }
    b->is_reversed = magnitude(b->d[0]) < magnitude(b->d[b->n - 1]);
    reverse_bidiagonal(b);
    mask is_stuck = diagonalize_bidiagonal(b, reaches);
    reverse_bidiagonal(b);
    const frit_matrix_view *signed_side = &b->sides[b->n > 1 ? RIGHT : LEFT];
    for (int64_t j = 0; j < b->n; j++) {
        vector sign = choose(b->d[j] < 0, splat(-1), splat(1));
        b->d[j] = magnitude(b->d[j]);
        for (int64_t i = 0; i < signed_side->rows; i++)
            ENTRY(*signed_side, i, j) *= sign;
    }
    sort_with_columns(b->d, b->n, false, b->sides, 2);
    return is_stuck;
}

/* A reflector from the right is made on the transpose, which gives its conjugate. That suits V', the transpose of V's
 * conjugate. */
KERNEL void bidiagonalize(const frit_matrix_view *a, const bidiagonal *b, number *const taus[2]) {
    frit_matrix_view transpose = frit_transposed(*a);
    for (int64_t j = 0; j < b->n; j++) {
        reduce_column(a, j, j, &taus[LEFT][j]);
        b->d[j] = RE(ELEMENT(*a, j, j));
        if (j + 1 < b->n) {
            reduce_column(&transpose, j + 1, j, &taus[RIGHT][j]);
            b->e[j] = RE(ELEMENT(*a, j, j + 1));
        }
    }
}

/* A wide matrix is worked on as its transpose. One that is far from square is first reduced to a triangle. So there are
 * two *long* and *short* sides, which are U and the transpose of V', or the other way round. */
KERNEL void svd_in_lanes(const frit_matrix_view *matrix, void *values, const frit_matrix_view *u,
                         const frit_matrix_view *vt, void *info, char *work) {
    bool is_wide = matrix->rows < matrix->columns;
    frit_matrix_view tall = is_wide ? frit_transposed(*matrix) : *matrix, core = tall;
    int64_t n = tall.columns;
    bool has_triangle = tall.rows >= (IS_COMPLEX ? 17 * n / 9 : 11 * n / 6), is_lower = is_wide && !has_triangle;
    bidiagonal b = {values, take_vectors(&work, n), .n = n};
    number *first_taus = take_numbers(&work, n), *taus[2];
    for (int side = LEFT; side <= RIGHT; side++) {
        b.sides[side] = take_identity(&work, n, u != NULL);
        taus[side] = take_numbers(&work, n);
    }
    vector up;
    mask is_bad = normalize(&tall, false, &up);
    if (has_triangle) {
        qr_in_lanes(&tall, first_taus);
        core = take_matrix(&work, n, n, sizeof(number));
        for (int64_t j = 0; j < n; j++)
            for (int64_t i = 0; i < n; i++)
                ELEMENT(core, is_wide ? j : i, is_wide ? i : j) = i <= j ? ELEMENT(tall, i, j) : number_of(splat(0));
    }
    bidiagonalize(&core, &b, taus);
    *(vector *)info = info_of(is_bad, decompose_bidiagonal(&b, is_lower, (mask *)take_vectors(&work, n)));
    for (int64_t i = 0; i < n; i++)
        b.d[i] = unscaled(b.d[i], up);
    if (!u)
        return;
    frit_matrix_view results[2] = {*u, frit_transposed(*vt)}, reflectors[2] = {core, frit_transposed(core)};
    for (int side = LEFT; side <= RIGHT; side++) {
        int own = side ^ is_lower;
        frit_matrix_view reflected = results[side];
        reflected.rows = reflectors[own].rows;
        embed(&results[side], &b.sides[side], is_bad);
        reflect_all(&reflectors[own], taus[own], n - own, own, &reflected);
    }
    if (has_triangle)
        reflect_all(&tall, first_taus, n, 0, &results[is_wide]);
}
