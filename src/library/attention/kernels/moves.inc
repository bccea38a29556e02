/* The kernels that convert and move words. See template.inc. */

INLINE integers lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (integers)load(numbers);
}

/* The high half of each word is the nearest bf16. A NaN here is quiet, so cutting it short leaves a NaN. */
INLINE words round_to_bf16(vector x) {
    words bits = (words)x;
    return (words)choose(x <= INFINITY, (vector)(bits + 0x7fff + (bits >> 16 & 1)), x);
}

INLINE vector pair(words low, words high) {
    return (vector)(low >> 16 | (high & 0xffff0000));
}

INLINE vector load_as(frit_dtype dtype, const void *from) {
    return dtype == FRIT_F32    ? load(from)
           : dtype == FRIT_BF16 ? (vector)(load_shorts(from) << 16)
           : dtype == FRIT_F16  ? load_f16(from)
                                : __builtin_convertvector((integers)load_bytes(from), vector);
}

INLINE void store_as(frit_dtype dtype, void *to, vector value) {
    if (dtype == FRIT_F32)
        store(to, value);
    else if (dtype == FRIT_BF16)
        store_shorts(to, round_to_bf16(value) >> 16);
    else
        store_f16(to, value);
}

INLINE char *row_at(const frit_strided_rows *rows, int64_t row) {
    return rows->at + (rows->offsets ? rows->offsets[row] : row * rows->row_stride);
}

/* Fewer elements than a vector has, or any that are not adjacent. */
INLINE vector gather_as(frit_dtype dtype, int bytes, const char *from, int64_t stride, int count) {
    char gathered[VECTOR_BYTES] = {0};
#ifdef HAS_MASKS
    if (stride == bytes) {
        store(gathered, load_part(from, count * bytes));
        return load_as(dtype, gathered);
    }
#endif
    for (int i = 0; i < count; i++)
        memcpy(gathered + i * bytes, from + i * stride, (size_t)bytes);
    return load_as(dtype, gathered);
}

INLINE void scatter_as(frit_dtype dtype, int bytes, char *to, int64_t stride, int count, vector value) {
    char narrowed[VECTOR_BYTES] = {0};
    store_as(dtype, narrowed, value);
#ifdef HAS_MASKS
    if (stride == bytes) {
        store_part(to, load(narrowed), count * bytes);
        return;
    }
#endif
    for (int i = 0; i < count; i++)
        memcpy(to + i * stride, narrowed + i * bytes, (size_t)bytes);
}

INLINE void load_rows_of(frit_dtype dtype, int bytes, float *to, int64_t stride, frit_strided_rows from,
                         float padding) {
    int64_t direct = from.column_stride == bytes ? from.columns / LANES * LANES : 0;
    for (int64_t row = 0; row < from.rows; row++, to += stride) {
        const char *at = row_at(&from, row);
        int64_t column = 0;
        for (; column < direct; column += LANES)
            store(to + column, load_as(dtype, at + column * bytes));
        for (; column < from.columns; column += LANES) {
            int count = (int)frit_min(from.columns - column, LANES);
            vector value = gather_as(dtype, bytes, at + column * from.column_stride, from.column_stride, count);
            store(to + column, choose(lane_numbers() < count, value, splat(padding)));
        }
    }
}

TARGET static void load_rows(float *to, int64_t stride, const frit_strided_rows *from, float padding) {
    switch (from->dtype) {
    case FRIT_F32: load_rows_of(FRIT_F32, 4, to, stride, *from, padding); break;
    case FRIT_BF16: load_rows_of(FRIT_BF16, 2, to, stride, *from, padding); break;
    case FRIT_F16: load_rows_of(FRIT_F16, 2, to, stride, *from, padding); break;
    default: load_rows_of(FRIT_BOOL, 1, to, stride, *from, padding);
    }
}

INLINE void store_rows_of(frit_dtype dtype, int bytes, frit_strided_rows to, const float *from, int64_t stride) {
    int64_t direct = to.column_stride == bytes ? to.columns / LANES * LANES : 0;
    for (int64_t row = 0; row < to.rows; row++, from += stride) {
        char *at = row_at(&to, row);
        int64_t column = 0;
        for (; column < direct; column += LANES)
            store_as(dtype, at + column * bytes, load(from + column));
        for (; column < to.columns; column += LANES)
            scatter_as(dtype, bytes, at + column * to.column_stride, to.column_stride,
                       (int)frit_min(to.columns - column, LANES), load(from + column));
    }
}

TARGET static void store_rows(const frit_strided_rows *to, const float *from, int64_t stride) {
    switch (to->dtype) {
    case FRIT_F32: store_rows_of(FRIT_F32, 4, *to, from, stride); break;
    case FRIT_BF16: store_rows_of(FRIT_BF16, 2, *to, from, stride); break;
    default: store_rows_of(FRIT_F16, 2, *to, from, stride);
    }
}

/* A perfect shuffle, done log2(LANES) times, is a transpose. */
INLINE void transpose_square(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    vector lines[LANES], shuffled[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) lines[i] = load(from + i * from_stride);
    UNROLLED for (int step = 0; step < LANE_BITS; step++) {
        UNROLLED for (int i = 0; i < LANES; i++) shuffled[i] = interleave(lines[i / 2], lines[(i + LANES) / 2], i % 2);
        UNROLLED for (int i = 0; i < LANES; i++) lines[i] = shuffled[i];
    }
    UNROLLED for (int i = 0; i < LANES; i++) store(to + i * to_stride, lines[i]);
}

TARGET static void transpose(float *to, int64_t stride, frit_word_tile from) {
    for (int64_t line = 0; line < from.lines; line += LANES) {
        EACH_VECTOR (from) {
            transpose_square(to + lane * stride + line, stride, from.at + at, from.stride);
        }
    }
}

TARGET static void pair_lines(float *to, frit_word_tile from) {
    for (int64_t line = 0; line < from.lines; line += 2, to += from.stride) {
        EACH_VECTOR (from) {
            words high = line + 1 < from.lines ? round_to_bf16(load(from.at + at + from.stride)) : (words){0};
            store(to + lane, pair(round_to_bf16(load(from.at + at)), high));
        }
    }
}

TARGET static void pair_columns(float *to, frit_word_tile from, int columns) {
    EACH_LINE (from) {
        char *shorts = (char *)(to + line * from.stride);
        EACH_VECTOR (from) {
            store_as(FRIT_BF16, shorts + 2 * lane, load(from.at + at));
        }
        if (columns % 2)
            memset(shorts + 2 * columns, 0, 2);
    }
}
