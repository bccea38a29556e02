/* Products of a row-major matrix of reals with vectors. */
#if !IS_COMPLEX

enum { AHEAD_BYTES = 8192 }; /* More than the memory delivers within its latency. */

/* Several short rows at once are too many streams for the processor's own prefetcher. So this fetches what follows
 * them, in order. */
INLINE void prefetch_after(const char *at, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i += FRIT_ALIGNMENT)
        __builtin_prefetch((const void *)((uintptr_t)at + (uintptr_t)(AHEAD_BYTES + i)));
}

KERNEL void multiply_rows(const frit_matrix_view *matrix, const void *x, void *y, bool prefetches) {
    const frit_matrix_view a = *matrix;
    const char *rows[LINES];
    int64_t first = 0;
    for (; first + LINES <= a.rows; first += LINES) {
        list_lines(rows, address(&a, first, 0), a.down, LINES);
        if (prefetches)
            prefetch_after(rows[0], LINES * a.down);
        multiply_lines(rows, false, x, a.columns, (real *)y + first);
    }
    if (first == a.rows)
        return;
    real totals[LINES];
    list_lines(rows, address(&a, first, 0), a.down, a.rows - first);
    multiply_lines(rows, false, x, a.columns, totals);
    UNROLLED(r, LINES - 1) {
        if (first + r < a.rows)
            ((real *)y)[first + r] = totals[r];
    }
}

enum { BUSY_SUMS = 8 }; /* So many independent sums hide the latency of a multiply-add. */

INLINE void add_row(vector *sums, const char *row, real weight, int vectors, int last) {
    UNROLLED(v, vectors) {
        sums[v] =
            multiply_add(load_some(row + v * VECTOR_BYTES, v + 1 < vectors ? LANES : last), splat(weight), sums[v]);
    }
}

/* For so many vectors of columns. If they are few, the rows take turns among several chains of sums. */
INLINE void combine_columns(const frit_matrix_view *a, const real *x, char *y, bool adds, bool prefetches,
                            int vectors) {
    const int chains = BUSY_SUMS / vectors, last = (int)a->columns - (vectors - 1) * LANES;
    const char *row = a->at;
    vector sums[BUSY_SUMS];
    UNROLLED(i, BUSY_SUMS) {
        sums[i] = splat(0);
    }
    int64_t i = 0, step = a->down;
    for (; i + chains <= a->rows; i += chains, row += chains * step) {
        if (prefetches)
            prefetch_after(row, chains * step);
        UNROLLED(chain, chains) {
            add_row(sums + chain * vectors, row + chain * step, x[i + chain], vectors, last);
        }
    }
    for (; chains > 1 && i < a->rows; i++, row += step)
        add_row(sums, row, x[i], vectors, last);
    UNROLLED(v, vectors) {
        int count = v + 1 < vectors ? LANES : last;
        UNROLLED(turn, chains - 1) {
            sums[(chains - 2 - turn) / 2 * vectors + v] += sums[(chains - 1 - turn) * vectors + v];
        }
        store_first(y + v * VECTOR_BYTES, adds ? load_first(y + v * VECTOR_BYTES, count) + sums[v] : sums[v], count);
    }
}

/* If a vector holds several whole rows, each lane takes its own row's weight. Returns how many rows it has summed. */
INLINE int64_t combine_short_rows(const frit_matrix_view *a, const real *x, real *y, bool adds, bool prefetches) {
    enum { CHAINS = 4 };
    const int width = (int)a->columns, rows = LANES / width;
    vector sums[CHAINS], spread = (__builtin_convertvector(lane_numbers(), vector) + 0.5F) / (real)width;
    mask owners = __builtin_convertvector(spread, mask);
    UNROLLED(chain, CHAINS) {
        sums[chain] = splat(0);
    }
    int64_t i = 0;
    for (; i + CHAINS * rows <= a->rows; i += CHAINS * rows) {
        if (prefetches)
            prefetch_after(address(a, i, 0), CHAINS * rows * a->down);
        UNROLLED(chain, CHAINS) {
            vector weights = pick_lanes(load_first((const char *)(x + i + chain * rows), rows), owners);
            sums[chain] = multiply_add(load_first(address(a, i + chain * rows, 0), rows * width), weights, sums[chain]);
        }
    }
    vector total = (sums[0] + sums[1]) + (sums[2] + sums[3]), sum = adds ? load_first((char *)y, width) : splat(0);
    for (int r = 0; r < rows; r++)
        sum += pick_lanes(total, lane_numbers() + r * width);
    store_first((char *)y, sum, width);
    return i;
}

/* A block of rows is summed in registers. Long rows make it low, so that it is read as a few streams. */
KERNEL void combine_rows(const frit_matrix_view *a, const void *x, void *y, bool prefetches) {
    enum { TALL_BLOCK = 1024, LOW_BLOCK = 32, MOST_COLUMNS = BUSY_SUMS * LANES };
    int64_t block = a->columns > MOST_COLUMNS ? LOW_BLOCK : TALL_BLOCK;
    bool has_short_rows = 2 * a->columns <= LANES && a->down == a->columns * SCALAR_BYTES;
    for (int64_t i = 0; i < a->rows; i += block) {
        for (int64_t j = 0; j < a->columns; j += MOST_COLUMNS) {
            frit_matrix_view part =
                frit_submatrix(*a, i, j, frit_min(block, a->rows - i), frit_min(MOST_COLUMNS, a->columns - j));
            int64_t done = has_short_rows ? combine_short_rows(&part, (const real *)x + i, y, i > 0, prefetches) : 0;
            part = frit_submatrix(part, done, 0, part.rows - done, part.columns);
            UNROLLED(more, BUSY_SUMS) {
                if ((part.columns - 1) / LANES == more)
                    combine_columns(&part, (const real *)x + i + done, (char *)y + j * SCALAR_BYTES, i + done > 0,
                                    prefetches, more + 1);
            }
        }
    }
}

enum { PAIRED_ROWS = 4 };

/* The rows that are being multiplied by x, and those before them, which are being added to z. */
typedef struct paired_rows {
    const char *rows[LINES], *earlier[LINES];
    vector sums[LINES], weights[PAIRED_ROWS];
    uintptr_t later; /* The next rows. */
} paired_rows;

INLINE void multiply_paired_rows(paired_rows *p, const char *x, char *z, int64_t offset, int count) {
    vector terms = load_some(x + offset, count), sum = load_some(z + offset, count);
    UNROLLED(r, PAIRED_ROWS) {
        if (r * VECTOR_BYTES % FRIT_ALIGNMENT == 0)
            __builtin_prefetch((const void *)(p->later + (uintptr_t)(offset * PAIRED_ROWS + r * VECTOR_BYTES)), 0, 2);
        p->sums[r] = multiply_add(load_some(p->rows[r] + offset, count), terms, p->sums[r]);
        sum = multiply_add(load_some(p->earlier[r] + offset, count), p->weights[r], sum);
    }
    store_some(z + offset, sum, count);
}

/* One loop does both, so that memory is kept busy while the earlier rows come from the cache. Where there are too few
 * of those, z stands in with a weight of 0 at first, when it is 0 itself; at the end, the rest are added apart. */
KERNEL void multiply_both_sides(const frit_two_sided_product *product, void *z) {
    const frit_matrix_view a = product->a;
    const real *offsets = product->offsets, *scales = product->scales;
    int64_t whole = (a.columns - 1) / LANES * VECTOR_BYTES, count = 0, first = 0;
    real weights[PAIRED_ROWS] = {0}, totals[LINES];
    memset(z, 0, (size_t)a.columns * sizeof(real));
    for (; first < a.rows; first += count) {
        paired_rows p;
        count = frit_min(PAIRED_ROWS, a.rows - first);
        list_lines(p.rows, address(&a, first, 0), a.down, count);
        list_lines(p.earlier, first ? address(&a, first - PAIRED_ROWS, 0) : z, first ? a.down : 0, PAIRED_ROWS);
        p.later = (uintptr_t)p.rows[0] + (uintptr_t)frit_max(PAIRED_ROWS * a.down, AHEAD_BYTES);
        UNROLLED(r, LINES) {
            p.sums[r] = splat(0);
            p.weights[r % PAIRED_ROWS] = splat(weights[r % PAIRED_ROWS]);
        }
        for (int64_t i = 0; i < whole; i += VECTOR_BYTES)
            multiply_paired_rows(&p, product->x, z, i, LANES);
        multiply_paired_rows(&p, product->x, z, whole, (int)(a.columns - whole / SCALAR_BYTES));
        add_up_lanes(p.sums, totals);
        for (int64_t r = 0; r < count; r++) {
            ((real *)product->y)[first + r] = totals[r];
            weights[r] = offsets ? (totals[r] + offsets[first + r]) * scales[first + r] : scales[first + r];
        }
    }
    for (int64_t j = 0; j < a.columns; j += LANES) {
        frit_matrix_view rest = frit_submatrix(a, first - count, j, count, frit_min(LANES, a.columns - j));
        combine_columns(&rest, weights, (char *)z + j * SCALAR_BYTES, true, false, 1);
    }
}
#endif
