/* Copies and transposes blocks of a matrix, and multiplies vectors of neighbouring scalars. */

/* A vector that is known to be whole needs no mask. */
INLINE vector load_some(const char *from, int count) {
    return __builtin_constant_p(count) && count == LANES ? load(from) : load_first(from, count);
}

INLINE void store_some(char *to, vector value, int count) {
    if (__builtin_constant_p(count) && count == LANES)
        store(to, value);
    else
        store_first(to, value, count);
}

/* Copies `lines` lines of `length` elements, so that element j of line i becomes element i of line j. An element is
 * `parts` reals. If it `pads`, the new lines are filled up to whole vectors with their last elements. */
INLINE void transpose_elements(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t lines,
                               int64_t length, bool pads, int parts) {
    const int side = LANES / parts, bytes = parts * (int)sizeof(real);
    for (int64_t i = 0; i < lines; i += side) {
        int read = (int)frit_min(side, lines - i);
        for (int64_t j = 0; j < length; j += side) {
            int written = (int)frit_min(side, length - j);
            const char *source = from + i * from_step + j * bytes;
            char *target = to + j * to_step + i * bytes;
            vector block[LANES];
            UNROLLED(r, side) {
                block[r] = load_first(source, written * parts);
                source += r + 1 < read ? from_step : 0;
            }
            UNROLLED(stage, __builtin_ctz(side)) {
                UNROLLED(r, side) {
                    if (!(r >> stage & 1))
                        trade_lanes(&block[r], &block[r + (1 << stage)], parts << stage);
                }
            }
            UNROLLED(r, side) {
                if (r < written)
                    store_first(target + r * to_step, block[r], pads ? LANES : read * parts);
            }
        }
    }
}

KERNEL void transpose_reals(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t lines,
                            int64_t length, bool pads) {
    transpose_elements(to, to_step, from, from_step, lines, length, pads, 1);
}

/* The first view has adjacent rows, and the second adjacent rows or columns. */
KERNEL void copy_matrix(const frit_matrix_view *by_columns, const frit_matrix_view *other, bool to_other) {
    const frit_matrix_view *to = to_other ? other : by_columns, *from = to_other ? by_columns : other;
    if (other->down == SCALAR_BYTES) {
        int64_t whole = to->rows / WIDTH * VECTOR_BYTES;
        int rest = (int)(to->rows % WIDTH) * PARTS;
        for (int64_t j = 0; j < to->columns; j++) {
            const char *source = address(from, 0, j);
            char *target = address(to, 0, j);
            for (int64_t i = 0; i < whole; i += VECTOR_BYTES)
                store(target + i, load(source + i));
            if (rest)
                store_first(target + whole, load_first(source + whole, rest), rest);
        }
        return;
    }
    int64_t to_step = to_other ? to->down : to->across, from_step = to_other ? from->across : from->down;
    int64_t lines = to_other ? to->columns : to->rows, length = to_other ? to->rows : to->columns;
    if (IS_COMPLEX)
        transpose_elements(to->at, to_step, from->at, from_step, lines, length, false, PARTS);
    else
        transpose_reals(to->at, to_step, from->at, from_step, lines, length, false);
}

/* Multiplies the imaginary parts by -1 if it `conjugates`. */
INLINE vector conjugating_signs(bool conjugates) {
    return choose((lane_numbers() & (IS_COMPLEX && conjugates)) != 0, splat(-1), splat(1));
}

/* A vector that is ready to be multiplied by scalars. */
typedef struct factor {
    vector plain, turned; /* The second is the first times i, or times -i if the scalars are to be conjugated. */
} factor;

INLINE vector turning_signs(bool conjugates_scalars) {
    return conjugating_signs(true) * splat(conjugates_scalars ? 1 : -1);
}

INLINE factor factor_of(vector x, vector signs) {
    return (factor){x, IS_COMPLEX ? swap_lanes(x, 1) * signs : x};
}

INLINE vector add_multiple(vector sum, factor x, const scalar *y) {
    sum = multiply_add(x.plain, splat(((const real *)y)[0]), sum);
    return IS_COMPLEX ? multiply_add(x.turned, splat(((const real *)y)[PARTS - 1]), sum) : sum;
}

INLINE vector multiple(factor x, const scalar *y) {
    vector product = x.plain * ((const real *)y)[0];
    return IS_COMPLEX ? multiply_add(x.turned, splat(((const real *)y)[PARTS - 1]), product) : product;
}
