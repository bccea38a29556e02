/* Products that are too small to repay the planning of dense/, and complex ones. A *tile* is a few vectors of a few
 * columns of C, which stay in registers. A *strip* is a row of tiles. */

enum { STRIP_ROWS = TILE_VECTORS * WIDTH, STRIP_BYTES = TILE_VECTORS * VECTOR_BYTES };

/* c -= a b. The rows of a and of c are adjacent, and at most STRIP_ROWS. */
typedef struct strip {
    frit_matrix_view c, a, b;
    /* If not NULL, the tile then solves x u = c. The upper triangle u is the rows that follow b's, and these are the
     * reciprocals of its diagonal, not yet conjugated. */
    const scalar *reciprocals;
} strip;

INLINE void solve_tile(const strip *s, vector tile[TILE_COLUMNS][TILE_VECTORS], vector signs, int vectors,
                       int columns) {
    UNROLLED(j, columns) {
        UNROLLED(v, vectors) {
            tile[j][v] = multiple(factor_of(tile[j][v], signs), &s->reciprocals[j]);
            factor known = factor_of(-tile[j][v], signs);
            UNROLLED(later, columns) {
                if (later > j)
                    tile[later][v] = add_multiple(tile[later][v], known, &AT(s->b, s->a.columns + j, later));
            }
        }
    }
}

/* The conjugate of a, times b, is the conjugate of a times the conjugate of b. */
INLINE void subtract_tile(const strip *s, int vectors, int columns) {
    vector tile[TILE_COLUMNS][TILE_VECTORS], signs = turning_signs(s->a.conjugate != s->b.conjugate);
    int last = (int)s->c.rows * PARTS - (vectors - 1) * LANES;
    UNROLLED(j, columns) {
        UNROLLED(v, vectors) {
            tile[j][v] = splat(0);
            __builtin_prefetch(address(&s->c, 0, j) + v * VECTOR_BYTES);
        }
    }
    const char *a = s->a.at, *b = s->b.at;
    for (int64_t k = s->a.columns; k > 0; k--, a += s->a.across, b += s->b.down) {
        factor terms[TILE_VECTORS];
        UNROLLED(v, vectors) {
            const char *from = a + v * VECTOR_BYTES;
            terms[v] = factor_of(v + 1 < vectors ? load(from) : load_first(from, last), signs);
        }
        UNROLLED(j, columns) {
            UNROLLED(v, vectors) {
                tile[j][v] = add_multiple(tile[j][v], terms[v], (const scalar *)(b + j * s->b.across));
            }
        }
    }
    char *c = s->c.at;
    int64_t step = s->c.across;
    UNROLLED(j, columns) {
        UNROLLED(v, vectors) {
            const char *from = c + j * step + v * VECTOR_BYTES;
            vector sum = IS_COMPLEX ? tile[j][v] * conjugating_signs(s->a.conjugate) : tile[j][v];
            tile[j][v] = (v + 1 < vectors ? load(from) : load_first(from, last)) - sum;
        }
    }
    if (s->reciprocals)
        solve_tile(s, tile, signs, vectors, columns);
    UNROLLED(j, columns) {
        UNROLLED(v, vectors) {
            if (v + 1 < vectors)
                store(c + j * step + v * VECTOR_BYTES, tile[j][v]);
            else
                store_first(c + j * step + v * VECTOR_BYTES, tile[j][v], last);
        }
    }
}

#define DEFINE_TILES(name, columns)                      \
    KERNEL void name(const strip *s) {                   \
        if (s->c.rows <= WIDTH)                          \
            subtract_tile(s, 1, columns);                \
        else if (s->c.rows <= STRIP_ROWS - WIDTH)        \
            subtract_tile(s, TILE_VECTORS - 1, columns); \
        else                                             \
            subtract_tile(s, TILE_VECTORS, columns);     \
    }
DEFINE_TILES(subtract_wide_tile, TILE_COLUMNS)
DEFINE_TILES(subtract_half_tile, TILE_COLUMNS / 2)
DEFINE_TILES(subtract_one_column, 1)

/* Uses the strip up. If it solves, each tile's columns become further terms of the next. */
KERNEL void subtract_strip(strip *s) {
    for (int64_t left = s->c.columns, done = 0; left > 0; left -= done) {
        done = left >= TILE_COLUMNS ? TILE_COLUMNS : left >= TILE_COLUMNS / 2 ? TILE_COLUMNS / 2 : 1;
        (done == TILE_COLUMNS ? subtract_wide_tile : done > 1 ? subtract_half_tile : subtract_one_column)(s);
        if (left == done)
            return;
        s->c.at += done * s->c.across;
        s->b.at += done * s->b.across;
        if (s->reciprocals) {
            s->reciprocals += done;
            s->a.columns += done;
        }
    }
}

/* A strip of A is copied if its rows are not adjacent, or if many tiles read it. */
KERNEL void subtract_product(const frit_matrix_view *c_given, const frit_matrix_view *a_given,
                             const frit_matrix_view *b_given) {
    enum { DEPTH = 128, COPIED_COLUMNS = 64 };
    bool swaps = c_given->down != SCALAR_BYTES;
    frit_matrix_view c = swaps ? frit_transposed(*c_given) : *c_given;
    frit_matrix_view a = swaps ? frit_transposed(*b_given) : *a_given, b = swaps ? frit_transposed(*a_given) : *b_given;
    vector room[DEPTH][TILE_VECTORS];
    for (int64_t k = 0; k < a.columns; k += DEPTH) {
        int64_t depth = frit_min(DEPTH, a.columns - k);
        for (int64_t i = 0; i < c.rows; i += STRIP_ROWS) {
            int64_t rows = frit_min(STRIP_ROWS, c.rows - i);
            strip s = {frit_submatrix(c, i, 0, rows, c.columns), frit_submatrix(a, i, k, rows, depth),
                       frit_submatrix(b, k, 0, depth, c.columns), NULL};
            if (a.down != SCALAR_BYTES || c.columns >= COPIED_COLUMNS) {
                frit_matrix_view copy = {(char *)room, rows, depth, SCALAR_BYTES, STRIP_BYTES, a.conjugate};
                copy_matrix(&copy, &s.a, false);
                s.a = copy;
            }
            subtract_strip(&s);
        }
    }
}
