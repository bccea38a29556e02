/* What the sweeps of this folder share. They take only sorts of long rows, along the last dimension, by one key. */
#ifndef FRIT_PASSES_SORTS_PARTS_H
#define FRIT_PASSES_SORTS_PARTS_H

#include "ir/lookups.h"
#include "passes/sweep.h"

/* Shorter rows are sorted quickly enough, many at a time. */
enum { FRIT_MIN_LONG_ROW = 512 };

/* Each is in the file of its name. */
frit_sweeper frit_sweep_ends, frit_sweep_nuclei, frit_sweep_permutations;

typedef struct frit_row_sort {
    const frit_node *node;
    int last;       /* The sorted dimension. */
    int64_t length; /* Of a row. */
    int key;        /* An operand. */
    bool is_descending, is_canonical;
    frit_ints contents; /* A frit_sort_contents for each operand. */
} frit_row_sort;

/* False if the node is not such a sort. */
bool frit_describe_row_sort(frit_arena *arena, const frit_node *node, frit_row_sort *sort);
/* Whether the node reverses the last dimension and no other. */
bool frit_reverses_rows(const frit_node *node);
/* Whether the node sorts by the indices that another sort gave, and so undoes that one. */
bool frit_undoes_sort(frit_arena *arena, const frit_row_sort *sort);

#endif
