/* The micro-kernels, and the other strategies in which sums reach C. Part of template.inc. */

/* With CORRECTS_SUMS, in the inner form the row after a tile's last has the sums for a row of A that is all zeros. */
typedef vector tile_sums[FRIT_MICROTILE_ROWS + 1][FRIT_MICROTILE_VECTORS];

/* Hides how an offset advances, so that the compiler keeps one index for all rows and not a pointer for each. */
#define KEEP_AS_INDEX(offset) __asm__("" : "+r"(offset))

/* Into the second-level cache. The address need not be in any array. */
INLINE void prefetch_far(uintptr_t address) {
    __builtin_prefetch((const char *)address, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
}

INLINE void begin_tile(const frit_microtile *tile, const char *a, const char **a_rows, tile_sums sums, int rows,
                       int width) {
    UNROLLED for (int r = 0; r < rows; r++) {
        a_rows[r] = a + tile->rows[r].in[FRIT_A];
        KEEP_AS_INDEX(a_rows[r]);
        UNROLLED for (int v = 0; v < width; v++) sums[r][v] = (vector){0};
    }
    UNROLLED for (int v = 0; v < width; v++) sums[rows][v] = (vector){0};
}

INLINE void add_corrections(const vector *factors, tile_sums sums, int rows, int width) {
    if (CORRECTS_SUMS) {
        UNROLLED for (int v = 0; v < width; v++) sums[rows][v] = add_products((vector){0}, factors[v], sums[rows][v]);
    }
}

INLINE void correct_sums(tile_sums sums, int rows, int width) {
    if (CORRECTS_SUMS) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < width; v++) sums[r][v] -= sums[rows][v];
        }
    }
}

INLINE void store_sums(const frit_microtile *tile, tile_sums sums, char *c, int last_lanes, int rows, int width) {
    const frit_offsets *offsets = tile->rows;
    if (tile->store != FRIT_STORE_SET) {
        vector sign = broadcast(tile->store == FRIT_STORE_ADD ? 1 : -1);
        lane_mask mask = first_lanes(last_lanes);
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < width; v++) {
                const char *at = c + offsets[r].in[FRIT_C] + v * VECTOR_BYTES;
                sums[r][v] = add_signed(sign, sums[r][v], v < width - 1 ? load(at) : load_masked(at, mask));
            }
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        char *row = c + offsets[r].in[FRIT_C];
        UNROLLED for (int v = 0; v < width - 1; v++) store(row + v * VECTOR_BYTES, sums[r][v]);
        store_first(row + (width - 1) * VECTOR_BYTES, sums[r][width - 1], last_lanes);
    }
}

INLINE vector load_columns(const char *row, int v, int width, lane_mask mask) {
    return width == 1 ? load_masked(row, mask) : load(row + v * VECTOR_BYTES);
}

INLINE void column_step(const char *const *a_rows, int64_t offset, const char *b_row, tile_sums sums, lane_mask mask,
                        frit_microkernel_form form, int rows, int width) {
    vector factors[FRIT_MICROTILE_VECTORS];
    UNROLLED for (int v = 0; v < width; v++) factors[v] = load_columns(b_row, v, width, mask);
    UNROLLED for (int r = 0; r < rows; r++) {
        const char *at = a_rows[r] + offset;
        UNROLLED for (int v = 0; v < width; v++) {
            vector term = form == FRIT_FORM_OUTER ? broadcast_term(at) : load_columns(at, v, width, mask);
            sums[r][v] = add_packed_products(term, factors[v], sums[r][v]);
        }
    }
}

/* The outer and the lanewise form. Unless loads are the limit, each line's worth of terms asks for the same terms of
 * the next tile's rows. */
INLINE void column_microkernel(const frit_microtile *tile, const char *a, const char *b, char *c, int columns,
                               frit_microkernel_form form, int rows, int width) {
    enum { LINE_TERMS = FRIT_ALIGNMENT / sizeof(real) };
    const char *a_rows[FRIT_MICROTILE_ROWS];
    tile_sums sums;
    begin_tile(tile, a, a_rows, sums, rows, width);
    UNROLLED for (int r = 0; r < rows && CORRECTS_SUMS; r++) {
        UNROLLED for (int v = 0; v < width; v++) sums[r][v] = broadcast((real)tile->rows[r].in[FRIT_B]);
    }
    if (!tile->is_c_near) {
        UNROLLED for (int r = 0; r < rows; r++) {
            const char *row = c + tile->rows[r].in[FRIT_C];
            KEEP_AS_INDEX(row);
            UNROLLED for (int v = 0; v < width; v++) __builtin_prefetch(row + v * VECTOR_BYTES, 1);
        }
    }
    int last_lanes = columns - (width - 1) * LANES;
    lane_mask mask = first_lanes(last_lanes);
    bool prefetches = form == FRIT_FORM_OUTER && width > 1;
    int64_t a_step = tile->terms.a_step, b_step = tile->terms.b_step;
    uintptr_t b_ahead = (uintptr_t)b + (uintptr_t)tile->ahead;
    for (const frit_k_run *run = tile->terms.runs; run < tile->terms.end; run++) {
        int64_t offset = run->a;
        const char *b_row = b + run->b;
        int64_t left = run->count;
        do {
            int64_t steps = left;
            if (prefetches && left >= LINE_TERMS) {
                steps = LINE_TERMS;
                const frit_offsets *ahead = tile->rows + rows;
                KEEP_AS_INDEX(ahead);
                UNROLLED for (int r = 0; r < rows; r++) __builtin_prefetch(a + offset + ahead[r].in[FRIT_A], 0, 2);
            }
            left -= steps;
            do {
                KEEP_AS_INDEX(offset);
                KEEP_AS_INDEX(b_row);
                KEEP_AS_INDEX(b_ahead);
                if (prefetches)
                    prefetch_far(b_ahead);
                column_step(a_rows, offset, b_row, sums, mask, form, rows, width);
                offset += a_step;
                b_row += b_step;
                b_ahead += (uintptr_t)tile->ahead_step;
            } while (--steps);
        } while (left);
    }
    KEEP_AS_INDEX(tile); /* So that no address in C is kept through the loops. */
    store_sums(tile, sums, c, last_lanes, rows, width);
}

TARGET static void scatter_row(const frit_microtile *tile, const real *sums, char *row, int columns) {
    const frit_offsets *offsets = tile->columns;
    if (tile->store == FRIT_STORE_SET) {
        for (int i = 0; i < columns; i++)
            *(real *)(row + offsets[i].in[FRIT_C]) = sums[i];
        return;
    }
    real sign = tile->store == FRIT_STORE_ADD ? 1 : -1;
    for (int i = 0; i < columns; i++)
        *(real *)(row + offsets[i].in[FRIT_C]) += sign * sums[i];
}

/* For at most a vector of rows, which are adjacent in C. */
TARGET static void scatter_transposed(const frit_microtile *tile, const char *sums, int64_t row_bytes, char *c,
                                      int rows, int columns) {
    vector sign = broadcast(tile->store == FRIT_STORE_ADD ? 1 : -1);
    bool updates = tile->store != FRIT_STORE_SET;
    for (int first = 0; first < columns; first += LANES) {
        vector block[LANES];
        UNROLLED for (int r = 0; r < LANES; r++) block[r] =
            r < rows ? load(sums + r * row_bytes + first * REAL_BYTES) : (vector){0};
        transpose(block);
        for (int i = 0; i < LANES && first + i < columns; i++) {
            char *to = c + tile->columns[first + i].in[FRIT_C];
            store_first(to, updates ? add_signed(sign, block[i], load_masked(to, first_lanes(rows))) : block[i], rows);
        }
    }
}

TARGET static void scatter(const frit_microtile *tile, const char *sums, int64_t row_bytes, char *c, int rows,
                           int columns) {
    for (int r = 0, count = 0; r < rows; r += count) {
        int64_t start = tile->rows[r].in[FRIT_C];
        count = 1;
        while (count < LANES && r + count < rows && tile->rows[r + count].in[FRIT_C] == start + count * REAL_BYTES)
            count++;
        if (count >= FEWEST_TRANSPOSED) {
            scatter_transposed(tile, sums + r * row_bytes, row_bytes, c + start, count, columns);
        } else {
            count = 1;
            scatter_row(tile, (const real *)(sums + r * row_bytes), c + start, columns);
        }
    }
}

/* Adds the products of one vector of terms, or of its first `count` lanes. */
INLINE void inner_step(const char *const *a_rows, int64_t a_offset, const char *const *b_columns, int64_t b_offset,
                       tile_sums sums, bool whole, int count, int rows, int width) {
    lane_mask mask = first_lanes(count);
    vector factors[FRIT_MICROTILE_VECTORS];
    UNROLLED for (int v = 0; v < width; v++) {
        factors[v] = whole ? load(b_columns[v] + b_offset) : load_masked(b_columns[v] + b_offset, mask);
    }
    add_corrections(factors, sums, rows, width);
    UNROLLED for (int r = 0; r < rows; r++) {
        vector terms = whole ? load(a_rows[r] + a_offset) : load_masked(a_rows[r] + a_offset, mask);
        UNROLLED for (int v = 0; v < width; v++) sums[r][v] = add_products(terms, factors[v], sums[r][v]);
    }
}

INLINE void inner_microkernel(const frit_microtile *tile, const char *a, const char *b, char *c, int rows, int width) {
    const char *a_rows[FRIT_MICROTILE_ROWS];
    const char *b_columns[FRIT_MICROTILE_VECTORS];
    tile_sums sums;
    begin_tile(tile, a, a_rows, sums, rows, width);
    UNROLLED for (int v = 0; v < width; v++) b_columns[v] = b + tile->columns[v].in[FRIT_B];
    for (const frit_k_run *run = tile->terms.runs; run < tile->terms.end; run++) {
        int64_t a_offset = run->a;
        int64_t b_offset = run->b;
        int64_t left = run->count;
        for (; left >= LANES; left -= LANES, a_offset += VECTOR_BYTES, b_offset += VECTOR_BYTES) {
            KEEP_AS_INDEX(a_offset);
            inner_step(a_rows, a_offset, b_columns, b_offset, sums, true, LANES, rows, width);
        }
        if (left)
            inner_step(a_rows, a_offset, b_columns, b_offset, sums, false, (int)left, rows, width);
    }
    correct_sums(sums, rows, width);
    real totals[FRIT_MICROTILE_ROWS][FRIT_MICROTILE_VECTORS];
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < width; v++) totals[r][v] = total_of(sums[r][v]);
    }
    for (int r = 0; r < rows; r++)
        scatter_row(tile, totals[r], c + tile->rows[r].in[FRIT_C], width);
}

TARGET static void add_partial_sums(const char *first_partial, int64_t partial_bytes, int64_t partials, char *c,
                                    int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        int lanes = (int)frit_min(LANES, count - i);
        lane_mask mask = first_lanes(lanes);
        vector sum = load_masked(c + i * REAL_BYTES, mask);
        for (int64_t p = 0; p < partials; p++)
            sum += load_masked(first_partial + p * partial_bytes + i * REAL_BYTES, mask);
        store_first(c + i * REAL_BYTES, sum, lanes);
    }
}
