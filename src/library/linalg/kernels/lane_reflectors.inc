/* Householder reflectors, with a matrix in each lane. A reflector is 1 - tau v v', where v starts with a 1 that is not
 * stored. Signs and storage are LAPACK's. */

/* Makes the reflector whose adjoint turns column j, from row i on, into a real number and zeros. Tau is not
 * returned, since GCC clears the upper lanes of a struct that it returns in a register. */
KERNEL void make_reflector(const frit_matrix_view *matrix, int64_t i, int64_t j, number *tau) {
    const frit_matrix_view a = *matrix;
    number head = ELEMENT(a, i, j);
    vector size = splat(0), squares = splat(0);
    mask is_done = IM(head) == 0;
    for (int64_t r = i + 1; r < a.rows; r++) {
        size = largest_part(size, ELEMENT(a, r, j));
        is_done &= pivot_size(ELEMENT(a, r, j)) == 0;
    }
    *tau = number_of(splat(0));
    if (!any(~is_done))
        return;
    scaling scale = scaling_for(largest_part(size, head));
    for (int64_t r = i; r < a.rows; r++)
        squares = plus_square(squares, scaled(ELEMENT(a, r, j), scale.down));
    number first = scaled(head, scale.down);
    vector beta = with_sign_of(square_root(squares), -RE(first));
    number gap = NUMBER(RE(first) - beta, IM(first));
    vector inverse = 1 / (IS_COMPLEX ? plus_square(splat(0), gap) : RE(gap));
    number ratio = IS_COMPLEX ? scaled(conjugate(gap), inverse) : number_of(inverse);
    for (int64_t r = i + 1; r < a.rows; r++)
        ELEMENT(a, r, j) =
            choose_number(is_done, ELEMENT(a, r, j), product(scaled(ELEMENT(a, r, j), scale.down), ratio));
    ELEMENT(a, i, j) = choose_number(is_done, head, number_of(beta * scale.up));
    *tau = choose_number(is_done, *tau, NUMBER(-RE(gap) / beta, -IM(gap) / beta));
}

/* Multiplies c's columns from `first` on by the reflector at row i and column j of v. The two have the same rows. */
KERNEL void reflect(const frit_matrix_view *reflectors, int64_t i, int64_t j, const number *tau,
                    const frit_matrix_view *matrix, int64_t first) {
    const frit_matrix_view v = *reflectors, c = *matrix;
    mask acts = pivot_size(*tau) != 0;
    if (!any(acts))
        return;
    for (int64_t column = first; column < c.columns; column++) {
        number sum = ELEMENT(c, i, column);
        for (int64_t r = i + 1; r < c.rows; r++)
            sum = plus_product(sum, conjugate(ELEMENT(v, r, j)), ELEMENT(c, r, column));
        sum = product(sum, *tau);
        number head = ELEMENT(c, i, column);
        ELEMENT(c, i, column) = choose_number(acts, NUMBER(RE(head) - RE(sum), IM(head) - IM(sum)), head);
        for (int64_t r = i + 1; r < c.rows; r++) {
            number old = ELEMENT(c, r, column);
            ELEMENT(c, r, column) = choose_number(acts, minus_product(old, ELEMENT(v, r, j), sum), old);
        }
    }
}

/* Clears column j below row i, and takes the later columns along. */
INLINE void reduce_column(const frit_matrix_view *a, int64_t i, int64_t j, number *tau) {
    make_reflector(a, i, j, tau);
    number adjoint = conjugate(*tau);
    reflect(a, i, j, &adjoint, a, j + 1);
}

/* Multiplies c by the product of so many reflectors, of which number j starts at row j + offset. */
INLINE void reflect_all(const frit_matrix_view *v, const number *taus, int64_t count, int64_t offset,
                        const frit_matrix_view *c) {
    for (int64_t j = count - 1; j >= 0; j--)
        reflect(v, j + offset, j, &taus[j], c, 0);
}

KERNEL void qr_in_lanes(const frit_matrix_view *a, void *taus) {
    for (int64_t j = 0; j < frit_min(a->rows, a->columns); j++)
        reduce_column(a, j, j, (number *)taus + j);
}

/* From the last reflector to the first, so that each meets only the columns after its own. */
KERNEL void form_q_in_lanes(const frit_matrix_view *matrix, const void *taus, int64_t count) {
    const frit_matrix_view a = *matrix;
    for (int64_t j = a.columns - 1; j >= 0; j--) {
        number tau = j < count ? ((const number *)taus)[j] : number_of(splat(0));
        reflect(matrix, j, j, &tau, matrix, j + 1);
        for (int64_t i = 0; i < a.rows; i++)
            ELEMENT(a, i, j) = i > j && j < count ? product(negative(tau), ELEMENT(a, i, j)) : number_of(splat(0));
        ELEMENT(a, j, j) = NUMBER(1 - RE(tau), 0 - IM(tau));
    }
}
