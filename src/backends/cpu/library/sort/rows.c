#include "backends/cpu/library/sort/rows.h"

#include "backends/cpu/library/sort/radix.h"

enum { VECTOR_ITEMS = 16 }; /* A loop of a fixed length vectorises without a remainder. */

static void cut_keys_into_pieces(frit_arena *arena, frit_rows *rows, const frit_sort_keys *keys) {
    FRIT_VECTOR(frit_key_piece) pieces = {0};
    for (int i = 0; i < keys->count; i++) {
        frit_sort_key key = keys->at[i];
        for (int shift = frit_dtypes[key.dtype].bits; shift > 0;) {
            shift = (int)frit_max(shift - (64 - rows->index_bits), 0);
            FRIT_PUSH(arena, pieces, (frit_key_piece){frit_key_code_of(key), key.operand, key.offset, shift});
        }
    }
    rows->pieces = pieces.at;
    rows->piece_count = pieces.count;
}

frit_rows frit_rows_of(frit_arena *arena, frit_isa isa, const frit_node *node, int dimension,
                       const frit_sort_keys *keys) {
    frit_type type = node->operands[0]->type;
    frit_dtype *dtypes = FRIT_ARRAY(arena, frit_dtype, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        dtypes[i] = node->operands[i]->type.dtype;
    frit_rows rows = {.length = type.shape.at[dimension], .operand_count = node->operand_count, .dtypes = dtypes};
    rows.count = frit_type_elements(type) / rows.length;
    rows.stride = frit_dims_strides(type.shape).at[dimension];
    rows.kept = rows.length;
    rows.index_bits = frit_bit_length((uint64_t)rows.length - 1);
    rows.isa = isa;
    cut_keys_into_pieces(arena, &rows, keys);
    return rows;
}

frit_row frit_row_at(const frit_rows *rows, const frit_call *call, int64_t index) {
    int64_t inner = rows->stride == 1 ? 0 : index % rows->stride;
    return (frit_row){rows, call, (index - inner) * rows->length + inner, (index - inner) * rows->kept + inner};
}

static int64_t step_of(const frit_rows *rows, int operand) {
    return rows->stride * frit_dtypes[rows->dtypes[operand]].bytes;
}

FRIT_ALWAYS_INLINE void make_items_of_width(const frit_row *row, int64_t begin, int64_t end, uint64_t *restrict items,
                                            int width) {
    const frit_key_piece piece = row->rows->pieces[0];
    const char *restrict first = frit_row_element(row, piece.operand, 0) + piece.offset;
    int64_t step = step_of(row->rows, piece.operand), i = begin;
    uint64_t shift = (uint64_t)piece.shift, index_bits = (uint64_t)row->rows->index_bits;
    for (; step == width && i + VECTOR_ITEMS <= end; i += VECTOR_ITEMS) {
        uint64_t keys[VECTOR_ITEMS];
        for (int j = 0; j < VECTOR_ITEMS; j++)
            keys[j] = frit_load_key(&piece.code, first + (i + j) * width, width);
        for (int64_t j = 0; j < VECTOR_ITEMS; j++)
            items[i - begin + j] = keys[j] >> shift << index_bits | (uint64_t)(i + j);
    }
    for (; i < end; i++)
        items[i - begin] = frit_load_key(&piece.code, first + i * step, width) >> shift << index_bits | (uint64_t)i;
}

FRIT_VARIANTS(make_items, void, (const frit_row *row, int64_t begin, int64_t end, uint64_t *items),
              FRIT_WITH_WIDTH(row->rows->pieces[0].code.bytes, make_items_of_width(row, begin, end, items, width)));

void frit_make_items(const frit_row *row, int64_t begin, int64_t end, uint64_t *items) {
    make_items[row->rows->isa](row, begin, end, items);
}

FRIT_ALWAYS_INLINE void replace_pieces(const frit_row *row, frit_key_piece piece, uint64_t *items, int64_t count,
                                       int width) {
    const frit_rows rows = *row->rows;
    const char *first = frit_row_element(row, piece.operand, 0) + piece.offset;
    int64_t step = step_of(&rows, piece.operand);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = frit_item_index(&rows, items[i]);
        uint64_t key = frit_load_key(&piece.code, first + index * step, width);
        items[i] = key >> piece.shift << rows.index_bits | (uint64_t)index;
    }
}

void frit_sort_from_piece(const frit_row *row, int piece, uint64_t *items, uint64_t *spare, int64_t count) {
    const frit_key_piece *at = &row->rows->pieces[piece];
    FRIT_WITH_WIDTH(at->code.bytes, replace_pieces(row, *at, items, count, width));
    frit_radix_sort(items, spare, count, row->rows->index_bits);
    frit_break_ties(row, piece, items, spare, count);
}

void frit_break_ties(const frit_row *row, int piece, uint64_t *items, uint64_t *spare, int64_t count) {
    if (piece + 1 == row->rows->piece_count)
        return;
    int index_bits = row->rows->index_bits;
    for (int64_t begin = 0, end = 1; begin < count; begin = end++) {
        while (end < count && (items[end] ^ items[begin]) >> index_bits == 0)
            end++;
        if (end - begin > 1)
            frit_sort_from_piece(row, piece + 1, items + begin, spare + begin, end - begin);
    }
}

FRIT_ALWAYS_INLINE void gather(const frit_rows *rows, const uint64_t *items, int64_t count, const char *from, char *to,
                               int width) {
    const frit_rows local = {.index_bits = rows->index_bits};
    int64_t step = rows->stride * width;
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * step, from + frit_item_index(&local, items[i]) * step, (size_t)width);
}

void frit_write_results(const frit_row *row, const uint64_t *items, int64_t begin, int64_t end) {
    const frit_rows *rows = row->rows;
    int64_t count = frit_min(end, rows->kept) - begin, first = row->first_result + begin * rows->stride;
    if (count <= 0)
        return;
    for (int operand = 0; operand < rows->operand_count; operand++) {
        const frit_dtype_info *info = &frit_dtypes[rows->dtypes[operand]];
        const char *from = frit_row_element(row, operand, 0);
        char *to = (char *)row->call->results[operand] + first * info->bytes;
        if (info->bytes == 16)
            gather(rows, items, count, from, to, 16);
        else
            FRIT_WITH_WIDTH(info->bytes, gather(rows, items, count, from, to, width));
        for (int64_t i = 0; info->bits < 8 && i < count; i++)
            to[i * rows->stride] &= (char)((1 << info->bits) - 1);
    }
    if (!rows->writes_indices)
        return;
    int32_t *indices = (int32_t *)row->call->results[rows->operand_count] + first;
    for (int64_t i = 0; i < count; i++)
        indices[i * rows->stride] = (int32_t)frit_item_index(rows, items[i]);
}
