/* Products of a vector with a few *lines* of a matrix: its rows or its columns, whichever are contiguous. */

enum { LINES = IS_COMPLEX ? 4 : 8 };

/* If there are too few lines, the last stands in for the others. */
INLINE void list_lines(const char *lines[LINES], const char *first, int64_t step, int64_t count) {
    UNROLLED(r, LINES) {
        lines[r] = first;
        first += r + 1 < count ? step : 0;
    }
}

/* Sets totals[r] to the sum of the scalars in sums[r]. Each round halves the vectors, until one is left. */
INLINE void add_up_lanes(vector sums[LINES], scalar *totals) {
    UNROLLED(stage, __builtin_ctz(WIDTH)) {
        int count = LINES >> stage;
        UNROLLED(r, count / 2) {
            trade_lanes(&sums[2 * r], &sums[2 * r + 1], PARTS << stage);
            sums[r] = sums[2 * r] + sums[2 * r + 1];
        }
        if (count <= 1)
            sums[0] += swap_lanes(sums[0], PARTS << stage);
    }
    UNROLLED(r, (LINES + WIDTH - 1) / WIDTH) {
        vector sum = sums[r];
        memcpy(totals + r * WIDTH, &sum, (size_t)frit_min(LINES, WIDTH) * sizeof(scalar));
    }
}

INLINE void add_terms(const char *const lines[LINES], const char *x, int64_t offset, int count, vector *sums,
                      vector *crossed) {
    vector terms = load_some(x + offset, count);
    UNROLLED(r, LINES) {
        vector line = load_some(lines[r] + offset, count);
        sums[r] = multiply_add(line, terms, sums[r]);
        crossed[r] = IS_COMPLEX ? multiply_add(line, swap_lanes(terms, 1), crossed[r]) : crossed[r];
    }
}

/* totals[r] = lines[r] . x, or with the lines conjugated. */
INLINE void multiply_lines(const char *const lines[LINES], bool conjugates, const char *x, int64_t length,
                           scalar *totals) {
    vector sums[LINES], crossed[LINES];
    UNROLLED(r, LINES) {
        sums[r] = crossed[r] = splat(0);
    }
    int64_t whole = (length - 1) & -WIDTH;
    for (int64_t i = 0; i < whole; i += WIDTH)
        add_terms(lines, x, i * SCALAR_BYTES, LANES, sums, crossed);
    add_terms(lines, x, whole * SCALAR_BYTES, (int)(length - whole) * PARTS, sums, crossed);
    UNROLLED(r, IS_COMPLEX ? LINES : 0) {
        trade_lanes(&sums[r], &crossed[r], 1);
        sums[r] = multiply_add(crossed[r], turning_signs(conjugates), sums[r]);
    }
    add_up_lanes(sums, totals);
}

/* y -= the sum of lines[r] * factors[r], or with the lines conjugated. */
INLINE void subtract_lines(char *y, const char *const lines[LINES], bool conjugates, const scalar *factors,
                           int64_t length) {
    for (int64_t i = 0; i < length * SCALAR_BYTES; i += VECTOR_BYTES) {
        int count = (int)frit_min(LANES, length * PARTS - i / (int)sizeof(real));
        vector sums[2] = {0};
        UNROLLED(r, LINES) {
            factor line = factor_of(load_first(lines[r] + i, count), turning_signs(conjugates));
            sums[r % 2] = add_multiple(sums[r % 2], line, &factors[r]);
        }
        store_first(y + i, load_first(y + i, count) - (sums[0] + sums[1]) * conjugating_signs(conjugates), count);
    }
}

/* The rows from `first` on, of which there are at most LINES, less what `known` holds for each. */
INLINE void substitute(const frit_matrix_view *a, scalar *x, int64_t first, int count, const scalar *known, bool lower,
                       bool unit_diagonal) {
    scalar solved[LINES] = {0};
    UNROLLED(turn, LINES) {
        if (turn >= count)
            break;
        int64_t r = lower ? turn : count - 1 - turn;
        scalar rest = x[first + r] - known[r];
        UNROLLED(k, turn) {
            rest -= times(READ(*a, first + r, first + (lower ? k : count - 1 - k)), solved[k]);
        }
        if (!unit_diagonal) { /* The reciprocal need not wait for the earlier unknowns. */
            scalar pivot = READ(*a, first + r, first + r);
            rest = __builtin_expect(has_reciprocal(pivot), true) ? times(rest, quotient(1, pivot)) : rest / pivot;
        }
        x[first + r] = solved[turn] = rest;
    }
}

/* By blocks of LINES unknowns. With contiguous rows, a block first takes in all that is known. With contiguous columns,
 * it afterwards passes itself on to all that is not; so only the last block may be short. */
KERNEL void solve_vector(const frit_matrix_view *triangle, void *side, bool lower, bool unit_diagonal) {
    const frit_matrix_view a = *triangle;
    bool by_rows = a.across == SCALAR_BYTES;
    scalar *x = side;
    for (int64_t done = 0; done < a.rows; done += LINES) {
        int count = (int)frit_min(LINES, a.rows - done);
        int64_t first = lower ? done : a.rows - done - count, left = a.rows - done - count;
        const char *lines[LINES];
        scalar known[LINES] = {0};
        if (by_rows && done) {
            int64_t start = lower ? 0 : first + count;
            list_lines(lines, address(&a, first, start), a.down, count);
            multiply_lines(lines, a.conjugate, (const char *)(x + start), done, known);
        }
        substitute(&a, x, first, count, known, lower, unit_diagonal);
        if (!by_rows && left) {
            int64_t start = lower ? first + count : 0;
            list_lines(lines, address(&a, start, first), a.across, LINES);
            subtract_lines((char *)(x + start), lines, a.conjugate, x + first, left);
        }
    }
}
