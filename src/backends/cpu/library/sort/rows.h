/* What the sorts share. A row is the elements along the sorted dimension at one place in the others.
 *
 * Elements stay where they are until the end. What moves is an item: 64 bits, with an element's index in its row at
 * the bottom, and above that as much of its key as fits. Items that tie are sorted again on the keys' next piece. */
#ifndef FRIT_BACKENDS_CPU_LIBRARY_SORT_ROWS_H
#define FRIT_BACKENDS_CPU_LIBRARY_SORT_ROWS_H

#include "backends/cpu/library/batch.h"
#include "backends/cpu/library/library.h"
#include "backends/cpu/library/sort/keys.h"

typedef struct frit_key_piece {
    frit_key_code code;
    int operand, offset;
    int shift; /* The piece is the key's bits from this one up; what overflows the item is in an earlier piece. */
} frit_key_piece;

typedef struct frit_rows {
    int64_t count, length, stride; /* The stride is in elements. */
    int64_t kept;                  /* The length of a row of the results. */
    int operand_count;
    const frit_dtype *dtypes;
    bool writes_indices; /* To an i32 result after those of the operands. */
    int index_bits;
    const frit_key_piece *pieces;
    int piece_count;
    frit_isa isa;
} frit_rows;

/* One row of one call. */
typedef struct frit_row {
    const frit_rows *rows;
    const frit_call *call;
    int64_t first, first_result; /* In elements. */
} frit_row;

frit_rows frit_rows_of(frit_arena *arena, frit_isa isa, const frit_node *node, int dimension,
                       const frit_sort_keys *keys);
frit_row frit_row_at(const frit_rows *rows, const frit_call *call, int64_t index);

static inline int64_t frit_item_index(const frit_rows *rows, uint64_t item) {
    return (int64_t)(item & ((UINT64_C(1) << rows->index_bits) - 1));
}

static inline const char *frit_row_element(const frit_row *row, int operand, int64_t index) {
    return (const char *)row->call->operands[operand] +
           (row->first + index * row->rows->stride) * frit_dtypes[row->rows->dtypes[operand]].bytes;
}

/* Makes the items of the elements from `begin` up to `end`, with the first piece. */
void frit_make_items(const frit_row *row, int64_t begin, int64_t end, uint64_t *items);
/* Sorts items stably, whatever they hold above their indices, on the pieces from this one on. */
void frit_sort_from_piece(const frit_row *row, int piece, uint64_t *items, uint64_t *spare, int64_t count);
/* Finishes the sort of items that are in order of this piece. */
void frit_break_ties(const frit_row *row, int piece, uint64_t *items, uint64_t *spare, int64_t count);
/* Copies the items' elements to the results' places from `begin` up to `end`, as far as those are kept. */
void frit_write_results(const frit_row *row, const uint64_t *items, int64_t begin, int64_t end);

/* The three ways to sort by keys, and the one that picks among them. */
bool frit_suits_network(const frit_rows *rows);
frit_routine frit_prepare_network_sort(frit_arena *arena, int threads, const frit_rows *rows);
frit_routine frit_prepare_split_sort(frit_arena *arena, int threads, const frit_rows *rows);
frit_routine frit_prepare_key_sort(frit_arena *arena, int threads, const frit_rows *rows);

frit_routine frit_prepare_merge_sort(frit_arena *arena, int threads, const frit_rows *rows,
                                     const frit_comparator *comparator);

#endif
