/* Sorts a row in which most keys are equal, as logits are once all but a few have been masked. Those elements are in
 * order already, so one pass sets them aside, and only the others are sorted. */
#include "library/sort/radix.h"
#include "library/sort/rows.h"

enum {
    MIN_LENGTH = 1024, /* A shorter row does not repay the samples. */
    SAMPLES = 16,
    BLOCK_ITEMS = 1024,
    GROUP = 8,
};

/* Boyer and Moore's vote, among some elements that are spread over the row. */
static bool find_common_key(const frit_sort_row *row, uint64_t *key) {
    const frit_key_piece *piece = &row->rows->pieces[0];
    uint64_t keys[SAMPLES];
    int lead = 0, count = 0;
    for (int i = 0; i < SAMPLES; i++) {
        const char *element =
            frit_sort_element(row, piece->operand, i * (row->rows->length / SAMPLES) + i) + piece->offset;
        keys[i] = frit_load_key(&piece->code, element, piece->code.bytes);
        *key = lead ? *key : keys[i];
        lead += keys[i] == *key ? 1 : -1;
    }
    for (int i = 0; i < SAMPLES; i++)
        count += keys[i] == *key;
    return 4 * count >= 3 * SAMPLES;
}

/* Keeps the items that have another key, in order. Most groups have none, which is found first. */
FRIT_ALWAYS_INLINE int64_t keep_others(const uint64_t *items, int64_t count, uint64_t key, int index_bits,
                                       uint64_t *others) {
    int64_t kept = 0;
    for (int64_t first = 0; first < count; first += GROUP) {
        uint64_t differences = 0;
        for (int i = 0; i < GROUP; i++)
            differences |= items[first + i] >> index_bits ^ key;
        for (int64_t i = first; differences && i < frit_min(first + GROUP, count); i++) {
            others[kept] = items[i];
            kept += items[i] >> index_bits != key;
        }
    }
    return kept;
}

FRIT_VARIANTS(keep, int64_t, (const uint64_t *items, int64_t count, uint64_t key, int index_bits, uint64_t *others),
              return keep_others(items, count, key, index_bits, others));

/* Copies the runs of elements between the others to the results, from this place on. */
static void copy_runs(const frit_sort_row *row, const uint64_t *others, int64_t count, int64_t place) {
    const frit_sort_rows *rows = row->rows;
    for (int k = 0; k < rows->result_count; k++) {
        int64_t bytes = rows->results[k].bytes, begin = 0;
        const char *from = frit_sort_element(row, k, 0);
        char *to = (char *)row->call->results[k] + (row->first_result + place) * bytes;
        for (int64_t i = 0; i <= count; i++) {
            int64_t end = i < count ? frit_item_index(rows->index_bits, others[i]) : rows->length;
            memcpy(to, from + begin * bytes, (size_t)((end - begin) * bytes));
            to += (end - begin) * bytes;
            begin = end + 1;
        }
    }
}

/* Bools and types of under a byte are cleaned as they are moved, so they cannot just be copied. */
static bool has_plain_rows(const frit_sort_rows *rows) {
    for (int k = 0; k < rows->result_count; k++)
        if (rows->results[k].bits < 8)
            return false;
    return rows->length >= MIN_LENGTH && rows->stride == 1 && rows->piece_count == 1 &&
           rows->result_count == rows->operand_count;
}

bool frit_sort_around_common_key(const frit_sort_row *row, uint64_t *items, uint64_t *spare) {
    int64_t length = row->rows->length, count = 0, before = 0;
    int index_bits = row->rows->index_bits;
    uint64_t key = 0;
    if (!has_plain_rows(row->rows) || !find_common_key(row, &key))
        return false;
    uint64_t block[BLOCK_ITEMS] = {0};
    for (int64_t begin = 0; begin < length; begin += BLOCK_ITEMS) {
        int64_t size = frit_min(BLOCK_ITEMS, length - begin);
        frit_make_items(row, begin, begin + size, block);
        count += keep[row->rows->isa](block, size, key, index_bits, items + count);
    }
    for (int64_t i = 0; i < count; i++)
        before += items[i] >> index_bits < key;
    copy_runs(row, items, count, before);
    frit_radix_sort(items, spare, count, index_bits);
    frit_write_results(row, items, 0, before);
    frit_write_results(row, items + before, length - (count - before), length);
    return true;
}
