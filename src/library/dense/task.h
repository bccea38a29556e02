/* What contract.c and pack.c share: one task of a scheduled contraction. */
#ifndef FRIT_LIBRARY_DENSE_TASK_H
#define FRIT_LIBRARY_DENSE_TASK_H

#include "library/dense/walk.h"

/* Memory that micro-kernels fetch for later as they work: an address with each term, `step` bytes after the last. */
typedef struct frit_prefetch_stream {
    uintptr_t at, end;
    int64_t step;
    /* It is a block with a row for each term, and each call takes one line of each row. Otherwise a call goes on where
     * the last one ended. */
    bool by_columns;
} frit_prefetch_stream;

typedef struct frit_contraction_task {
    const frit_contraction_plan *plan;
    const frit_contraction_call *call;
    const char *a, *b;
    char *c, *memory;
    frit_range columns, terms;
    int64_t row_share;
    int batch_count;
    frit_offsets batches[FRIT_GROUP_BATCHES];
    const frit_offsets *column_offsets; /* As the kernels take them. */
    const frit_microkernel *widest;
    const frit_panel *panels, *panels_end;
    /* The packed block of the first batch, and how far on the next batch's is. */
    const char *packed_b;
    int64_t packed_b_step;
    frit_prefetch_stream ahead[2]; /* What will be packed or read next, of A and of B. */
    bool is_last_block;
    /* While the epilogue's streams are to be prefetched: the chunk's next rows, and the offset in C that they count
     * from.
     */
    const frit_offsets *finishing;
    int64_t finishing_origin;
} frit_contraction_task;

/* Makes up the offsets that kernels look ahead to, after `rows` of which the first `listed` are there. */
static inline void frit_repeat_last_row(frit_offsets *offsets, int listed, int rows) {
    for (int r = listed; r < rows + FRIT_MICROTILE_ROWS; r++)
        offsets[r] = offsets[listed - 1];
}

/* Packs the task's terms and columns of B, for each of its batches. */
void frit_pack_b(frit_contraction_task *t);
/* Copies a chunk of one batch's rows, or has a prologue compute them, and points the tile at them. Returns their
 * address. */
const char *frit_pack_a(const frit_contraction_task *t, frit_microtile *tile, int64_t batch, int rows,
                        frit_offsets *packed_rows);
/* Where a prepacked B has this batch's block of terms, from the panel of this column on. */
int64_t frit_prepacked_offset(const frit_contraction_plan *plan, int64_t batch, int64_t block, int64_t column);

#endif
