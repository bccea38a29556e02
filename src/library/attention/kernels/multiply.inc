/* The product of two tiles, in register tiles of up to 6 lines by VECTORS vectors. The including file defines MULTIPLY,
 * which is the function's head, and `add_product`, which adds the products of two vectors' words to their sums. */

#define UNROLLED _Pragma("GCC unroll 16")

enum { LINES = 6, CACHE_LINE = 64 };

/* Fetches whole rows into the L2, until it has about so many cache lines. */
INLINE void prefetch(frit_prefetches *ahead, int64_t lines) {
    if (!ahead || !ahead->count)
        return;
    frit_strided_rows *next = &ahead->at[ahead->count - 1];
    uintptr_t bytes = (uintptr_t)(next->columns * next->column_stride);
    int row = 0;
    for (; row < next->rows && lines > 0; row++) {
        uintptr_t start =
            (uintptr_t)next->at + (uintptr_t)(next->offsets ? next->offsets[row] : row * next->row_stride);
        for (uintptr_t at = start / CACHE_LINE * CACHE_LINE; at < start + bytes; at += CACHE_LINE, lines--)
            __builtin_prefetch((const void *)at, 0, 2);
    }
    next->rows -= row;
    if (!next->rows)
        ahead->count--;
    else if (next->offsets)
        next->offsets += row;
    else
        next->at += row * next->row_stride;
}

INLINE void multiply_in_registers(const frit_tile_product *p, int line, int first, int lines, int vectors) {
    prefetch(p->ahead, (int64_t)p->terms * vectors / 16 + 4);
    vector sums[LINES][VECTORS];
    UNROLLED for (int i = 0; i < lines; i++) {
        UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = (vector){0};
    }
    const float *a = p->a + line * p->a_line, *b = p->b + first * LANES;
    int64_t a_line = p->a_line, a_term = p->a_term, b_term = p->b_term;
    for (int64_t term = 0, terms = p->terms; term < terms; term++) {
        vector factors[VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) factors[v] = load(b + term * b_term + v * LANES);
        UNROLLED for (int i = 0; i < lines; i++) {
            vector word = splat(a[term * a_term + i * a_line]);
            UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = add_product(word, factors[v], sums[i][v]);
        }
    }
    int64_t stride = p->c.stride;
    float *c = p->c.at + line * stride + first * LANES;
    if (!p->accumulates) {
        vector scale = splat(p->scale);
        UNROLLED for (int i = 0; i < lines; i++) {
            UNROLLED for (int v = 0; v < vectors; v++) store(c + i * stride + v * LANES, sums[i][v] * scale);
        }
        return;
    }
    const float *factors = p->factors;
    UNROLLED for (int v = 0; v < vectors; v++) {
        vector factor = factors ? load(factors + (first + v) * LANES) : splat(1);
        UNROLLED for (int i = 0; i < lines; i++) {
            float *to = c + i * stride + v * LANES;
            store(to, multiply_add(load(to), factor, sums[i][v]));
        }
    }
}

/* A last 8 lines go as 4 and 4, because 2 lines have too few sums to hide the latency of adding to them. */
INLINE void multiply_vectors(const frit_tile_product *p, int first, int vectors) {
    int line = 0, lines = p->c.lines;
    for (; lines - line >= LINES && lines - line != 8; line += LINES)
        multiply_in_registers(p, line, first, LINES, vectors);
    for (; lines - line >= 4; line += 4)
        multiply_in_registers(p, line, first, 4, vectors);
    if (lines - line == 3)
        multiply_in_registers(p, line, first, 3, vectors);
    else
        for (; line < lines; line++)
            multiply_in_registers(p, line, first, 1, vectors);
}

TARGET MULTIPLY(const frit_tile_product *p) {
    for (int first = 0, left = p->c.vectors; left > 0;) {
        int vectors = left > VECTORS && left < 2 * VECTORS ? (left + 1) / 2 : (int)frit_min(left, VECTORS);
        if (vectors == VECTORS)
            multiply_vectors(p, first, VECTORS);
        else if (VECTORS > 3 && vectors == 3)
            multiply_vectors(p, first, 3);
        else if (VECTORS > 2 && vectors == 2)
            multiply_vectors(p, first, 2);
        else
            multiply_vectors(p, first, 1);
        first += vectors;
        left -= vectors;
    }
}
