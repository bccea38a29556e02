/* What the sorts share. A *row* is the elements along the sorted dimension at one index of the other dimensions.
 *
 * Elements stay where they are until the end. What is sorted is an *item*, an integer of 63 bits:
 *
 *   | as many of the key's top bits as fit | the element's index in its row |
 *
 * The index makes every sort stable, and says where to fetch each operand's element from. Keys that are too long for
 * one item are cut into *pieces*, and items that tie on one piece are sorted again on the next.
 *
 *   network.c   many short rows, one in each vector lane    split.c   one long row, on all threads
 *   sort.c      a radix sort of each row by one thread      merge.c   any comparator that is no list of keys */
#ifndef FRIT_LIBRARY_SORT_ROWS_H
#define FRIT_LIBRARY_SORT_ROWS_H

#include "library/batch.h"
#include "library/prepare.h"
#include "library/sort/keys.h"

typedef struct frit_key_piece {
    frit_key_code code;
    int operand, offset;
    int shift; /* The piece is the key's bits from this one up; what overflows the item is in an earlier piece. */
} frit_key_piece;

/* Where a result's elements come from. Reading them from the items saves a cache miss each. */
typedef enum frit_sort_source {
    FRIT_FROM_OPERAND,
    FRIT_FROM_KEY,
    FRIT_FROM_INDEX,
    FRIT_FROM_REVERSED_INDEX
} frit_sort_source;

typedef struct frit_sort_result {
    int bits, bytes; /* Of an element. An operand has those of the result in its place. */
    frit_sort_source source;
} frit_sort_result;

typedef struct frit_sort_rows {
    int64_t count, length, stride; /* The stride is in elements. */
    int64_t kept;                  /* The length of a row of the results. */
    int operand_count, result_count;
    const frit_sort_result *results; /* One that has no operand holds indices. */
    int index_bits;
    const frit_key_piece *pieces;
    int piece_count;
    frit_isa isa;
} frit_sort_rows;

/* One row of one call. */
typedef struct frit_sort_row {
    const frit_sort_rows *rows;
    const frit_call *call;
    int64_t first, first_result; /* In elements. */
} frit_sort_row;

frit_sort_rows frit_sort_rows_of(frit_arena *arena, frit_isa isa, const frit_operation *operation, int dimension,
                                 const frit_sort_keys *keys);
frit_sort_row frit_sort_row_at(const frit_sort_rows *rows, const frit_call *call, int64_t index);

static inline int64_t frit_item_index(int index_bits, uint64_t item) {
    return (int64_t)(item & ((UINT64_C(1) << index_bits) - 1));
}

static inline uint64_t frit_item_of(int index_bits, uint64_t piece, int64_t index) {
    return (piece << index_bits | (uint64_t)index) & INT64_MAX;
}

static inline const char *frit_sort_element(const frit_sort_row *row, int operand, int64_t index) {
    return (const char *)row->call->operands[operand] +
           (row->first + index * row->rows->stride) * row->rows->results[operand].bytes;
}

enum { FRIT_SORT_LANES = 16 };

/* Items in groups of FRIT_SORT_LANES, of which the first `lanes` are used. Either they are the neighbouring places of
 * one row, or each group is one place in several rows. */
typedef struct frit_item_grid {
    frit_sort_row row;
    int64_t first_place, groups;
    int lanes;
    int64_t row_step, result_row_step; /* From lane to lane, in elements; both 0 within one row. */
} frit_item_grid;

/* Makes the items of the grid's places, with the first piece. */
void frit_load_grid(const frit_item_grid *grid, uint64_t *items);
/* Writes the items' elements to the grid's places in the results. */
void frit_store_grid(const frit_item_grid *grid, const uint64_t *items);
/* The same two, for the places of a row from `begin` up to `end`. Places that are not kept are not written. */
void frit_make_items(const frit_sort_row *row, int64_t begin, int64_t end, uint64_t *items);
void frit_write_results(const frit_sort_row *row, const uint64_t *items, int64_t begin, int64_t end);

/* Sorts items stably, whatever they hold above their indices, on the pieces from this one on. */
void frit_sort_from_piece(const frit_sort_row *row, int piece, uint64_t *items, uint64_t *spare, int64_t count);
/* Finishes the sort of items that are in order of this piece. */
void frit_break_ties(const frit_sort_row *row, int piece, uint64_t *items, uint64_t *spare, int64_t count);

/* If most of the row's keys are equal, sorts it and writes its results. Otherwise returns false. */
bool frit_sort_around_common_key(const frit_sort_row *row, uint64_t *items, uint64_t *spare);

/* Two of the ways to sort by keys, and the function that picks among all. */
bool frit_suits_network(const frit_sort_rows *rows);
frit_routine frit_prepare_network_sort(frit_arena *arena, const frit_library_options *options,
                                       const frit_sort_rows *rows);
frit_routine frit_prepare_split_sort(frit_arena *arena, int threads, const frit_sort_rows *rows);
frit_routine frit_prepare_key_sort(frit_arena *arena, const frit_library_options *options, const frit_sort_rows *rows);

frit_routine frit_prepare_merge_sort(frit_arena *arena, const frit_machine *machine, int threads,
                                     const frit_sort_rows *rows, const frit_comparator *comparator);

#endif
