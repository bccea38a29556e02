/* Orders rows by keys, with a multiway merge by ranks. An *item* is an i64 with 32 bits of a key above the element's
 * column, so no two in a row are equal. A round merges about 16 sorted runs. Each item counts the smaller ones in every
 * run by a binary search, and is scattered to that place:
 *
 *     runs [3 8] [1 9] [4 5]   ->   ranks 1 4 0 5 2 3   ->   [1 3 4 5 8 9]
 *
 * That is n log^2 n work in two kernels a round, and neighbours search along much the same path. A row of a million
 * takes five rounds. Longer keys are sorted 32 bits at a time, from the least significant. */
#include "passes/sorts/expansion.h"

#include "ir/lookups.h"
#include "passes/carries.h"

enum {
    COLUMN_BITS = 31,
    PIECE_BITS = 32,
    MIN_RUNS = 10, /* Of a round with searches. Fewer would be unrolled, which makes too long a kernel. */
    /* The first round compares all pairs of so many items; or of more, if the device would otherwise be idle. */
    FIRST_RUN = 32,
    LONG_FIRST_RUN = 256,
    FEW_ITEMS = 1 << 16,
    MIN_SELECTED_RATIO = 64, /* Of a row's length to what is wanted of it, if only some blocks are to be sorted. */
};

static int64_t power_of_two_within(int64_t limit) {
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)limit));
}

/* The formula of FRIT_ENCODE_KEY, as a u32 or a u64. */
static const frit_node *encode_key(frit_builder *b, const frit_node *x, frit_sort_key key) {
    if (frit_dtype_is(x->type.dtype, FRIT_KIND_COMPLEX))
        x = frit_build_unary(b, key.offset ? FRIT_OP_IMAG : FRIT_OP_REAL, x);
    /* No integer has the width of these, and they have no NaN. */
    if (frit_integer_dtype(FRIT_KIND_UNSIGNED, frit_dtypes[key.dtype].bits) == FRIT_DTYPE_COUNT)
        x = frit_build_convert(b, x, key.dtype = FRIT_F32);
    int width = frit_dtypes[key.dtype].bits;
    const frit_node *bits = frit_build_bitcast(b, x, frit_integer_dtype(FRIT_KIND_UNSIGNED, width));
    const frit_node *encoded = bits = frit_build_convert(b, bits, width > PIECE_BITS ? FRIT_U64 : FRIT_U32);
    frit_key_code code = frit_key_code_of(key);
    if (code.sign) {
        const frit_node *magnitude = frit_build_with_bits(b, FRIT_OP_AND, bits, (int64_t)(code.sign - 1));
        const frit_node *zero = frit_build_like_bits(b, bits, (int64_t)code.minus_zero);
        encoded = frit_build_select(b, frit_build_compare(b, FRIT_EQ, bits, magnitude),
                                    frit_build_with_bits(b, FRIT_OP_ADD, magnitude, (int64_t)code.plus_zero),
                                    frit_build_binary(b, FRIT_OP_SUBTRACT, zero, magnitude));
        const frit_node *is_last =
            code.lone_nan == code.sign
                ? frit_build_compare(b, FRIT_EQ, bits, frit_build_like_bits(b, bits, (int64_t)code.lone_nan))
                : frit_build_compare(b, FRIT_GT, magnitude, frit_build_like_bits(b, bits, (int64_t)code.last_ordered));
        encoded = frit_build_select(b, is_last, frit_build_like_bits(b, bits, (int64_t)code.mask), encoded);
    }
    return frit_build_with_bits(b, FRIT_OP_XOR, encoded, (int64_t)code.flip);
}

static const frit_node *make_items(frit_builder *b, const frit_node *piece) {
    piece = frit_build_with_bits(b, FRIT_OP_SHIFT_LEFT, frit_build_convert(b, piece, FRIT_I64), COLUMN_BITS);
    return frit_build_binary(b, FRIT_OP_OR, piece, frit_build_iota(b, piece->type, 1));
}

static const frit_node *columns_of(frit_builder *b, const frit_node *items) {
    return frit_build_convert(b, frit_build_with_bits(b, FRIT_OP_AND, items, INT32_MAX), FRIT_I32);
}

/* matrix[row, places[row, i, j]] */
static const frit_node *look_up(frit_builder *b, const frit_node *matrix, const frit_node *places) {
    frit_ints shape = places->type.shape;
    places = frit_build_reshape(b, places, FRIT_INTS(shape.at[0], shape.at[1] * shape.at[2]));
    return frit_build_reshape(b, frit_build_take_along_last(b, matrix, places), shape);
}

/* Each item's place once the sorted runs of this width are merged into runs of `span`. The span is a power of two, or
 * the whole row. */
static const frit_node *rank_items(frit_builder *b, const frit_node *items, int64_t width, int64_t span) {
    int64_t length = items->type.shape.at[1];
    frit_type all = {FRIT_I32, FRIT_INTS(items->type.shape.at[0], length, frit_ceil_div(span, width))};
    int64_t mask = span < length ? -span : 0;
    /* The barrier keeps the places from being shared with other sorts, and so stored. */
    const frit_node *stride = frit_build_apart(b, frit_build_bits(b, frit_scalar_type(FRIT_I32), (uint64_t)width));
    const frit_node *start =
        frit_build_binary(b, FRIT_OP_ADD, frit_build_with_bits(b, FRIT_OP_AND, frit_build_iota(b, all, 1), mask),
                          frit_build_binary(b, FRIT_OP_MULTIPLY, frit_build_iota(b, all, 2), stride));
    const frit_node *own = frit_build_broadcast(b, items, all.shape, FRIT_INTS(0, 1)), *at = start;
    /* The steps add up to the width: they halve down to 1, which comes twice. */
    for (int64_t left = width; left; left /= 2) {
        int64_t step = frit_max(left / 2, 1);
        const frit_node *probe = frit_build_with_bits(b, FRIT_OP_ADD, at, step - 1);
        const frit_node *is_less = frit_build_compare(b, FRIT_LT, look_up(b, items, probe), own);
        const frit_node *exists = frit_build_compare(b, FRIT_LT, probe, frit_build_like_bits(b, at, length));
        at = frit_build_select(b, frit_build_binary(b, FRIT_OP_AND, exists, is_less),
                               frit_build_with_bits(b, FRIT_OP_ADD, at, step), at);
    }
    const frit_node *smaller =
        frit_build_reduce(b, FRIT_OP_ADD, frit_build_binary(b, FRIT_OP_SUBTRACT, at, start), FRIT_INTS(2));
    return frit_build_binary(b, FRIT_OP_ADD, smaller,
                             frit_build_with_bits(b, FRIT_OP_AND, frit_build_iota(b, smaller->type, 1), mask));
}

/* Sorts each run of `span` items, and keeps the first `count` of each row. */
static const frit_node *sort_runs(frit_builder *b, const frit_node *items, int64_t span, int64_t count) {
    int64_t first_run = frit_type_elements(items->type) <= FEW_ITEMS ? LONG_FIRST_RUN : FIRST_RUN;
    int64_t width = span <= first_run ? 1 : power_of_two_within(span / MIN_RUNS);
    items = width > 1 ? sort_runs(b, items, width, items->type.shape.at[1]) : frit_build_apart(b, items);
    const frit_node *room = frit_build_unset(b, (frit_type){FRIT_I64, FRIT_INTS(items->type.shape.at[0], count)});
    return frit_build_put_into(b, room, items, rank_items(b, items, width, span));
}

static const frit_node *first_columns(frit_builder *b, const frit_node *items, int64_t count) {
    return columns_of(b, sort_runs(b, items, items->type.shape.at[1], count));
}

/* The first k items of a row are in the k blocks whose own first items come first. So a long row is read only once. */
static const frit_node *order_by_piece(frit_builder *b, const frit_node *piece, int64_t count) {
    int64_t rows = piece->type.shape.at[0], length = piece->type.shape.at[1], block = 1;
    if (length <= LONG_FIRST_RUN || length < MIN_SELECTED_RATIO * count)
        return first_columns(b, make_items(b, piece), count);
    while (2 * block * block * count <= length)
        block *= 2;
    int64_t blocks = frit_ceil_div(length, block);
    piece = frit_build_pad(b, piece, frit_build_like_bits(b, piece, -1), FRIT_INTS(0, 0),
                           FRIT_INTS(0, blocks * block - length), FRIT_INTS(0, 0));
    const frit_node *items = make_items(b, piece),
                    *split = frit_build_reshape(b, items, FRIT_INTS(rows, blocks, block));
    const frit_node *best = first_columns(b, frit_build_reduce(b, FRIT_OP_MINIMUM, split, FRIT_INTS(2)), count);
    frit_type chosen = {FRIT_I32, FRIT_INTS(rows, count, block)};
    best = frit_build_broadcast(b, frit_build_with_bits(b, FRIT_OP_AND, best, -block), chosen.shape, FRIT_INTS(0, 1));
    items = look_up(b, items, frit_build_binary(b, FRIT_OP_ADD, best, frit_build_iota(b, chosen, 2)));
    return first_columns(b, frit_build_reshape(b, items, FRIT_INTS(rows, count * block)), count);
}

const frit_node *frit_build_order_by_keys(frit_builder *b, const frit_node *const *operands, frit_sort_keys keys,
                                          int64_t count) {
    const frit_node *order = NULL;
    for (int k = keys.count - 1; k >= 0; k--) {
        const frit_node *key = encode_key(b, operands[keys.at[k].operand], keys.at[k]);
        for (int shift = 0, width = frit_dtypes[key->type.dtype].bits; shift < width; shift += PIECE_BITS) {
            const frit_node *piece = shift ? frit_build_with_bits(b, FRIT_OP_SHIFT_RIGHT_LOGICAL, key, shift) : key;
            piece = frit_build_convert(b, order ? frit_build_take_along_last(b, piece, order) : piece, FRIT_U32);
            bool is_last = !k && shift + PIECE_BITS == width;
            const frit_node *moves = order_by_piece(b, piece, is_last ? count : key->type.shape.at[1]);
            order = order ? frit_build_take_along_last(b, order, moves) : moves;
        }
    }
    return order;
}
