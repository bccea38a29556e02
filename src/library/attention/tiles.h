/* What the forward op and the gradient share: moving one head's rows into tiles, and finding a panel's scores.
 *
 * A key is *hidden* from a panel if it is live for none of its rows, or if its block's bias is very low. The others are
 * *visible*. Hidden keys are skipped, but only after their *ceiling*, a bound on their scores, shows that their weights
 * are 0. That fails for a row with no live key, or for a fill that is not low enough, and then they count as written.
 */
#ifndef FRIT_LIBRARY_ATTENTION_TILES_H
#define FRIT_LIBRARY_ATTENTION_TILES_H

#include "library/attention/plan.h"

/* Keys or values in a tile, with a line for each key or for each pair of keys. */
typedef struct frit_staged {
    frit_key_range range;
    frit_word_tile tile;
} frit_staged;

/* One thread's work on one head. */
typedef struct frit_head {
    const frit_attention_job *job;
    const frit_attention_plan *plan;
    const frit_attention_kernels *kernels;
    frit_attention_worker *w;
    int64_t index;
    char *arrays[FRIT_ATTENTION_ROLES];
    frit_staged keys, values, key_pairs;
    frit_prefetches ahead;
} frit_head;

/* What a panel sees of some keys of one block. */
typedef struct frit_sight {
    frit_key_range visible; /* If it is empty, it is at the end of those keys. */
    bool is_mixed;          /* Some visible key may not be live for some row. */
    bool has_bias_lines;    /* The worker's tile has the visible keys' bias. */
    float ceiling;          /* Of the hidden keys. */
} frit_sight;

/* Which terms of a sum a word holds. */
typedef enum frit_pairing { FRIT_UNPAIRED, FRIT_PAIRS_COLUMNS, FRIT_PAIRS_LINES } frit_pairing;

static inline int frit_key_count(frit_key_range range) {
    return (int)(range.end - range.start);
}

/* Its count is negative if the two lie apart. */
static inline frit_key_range frit_overlap(frit_key_range a, frit_key_range b) {
    return (frit_key_range){frit_max(a.start, b.start), frit_min(a.end, b.end)};
}

/* The least range that holds both. */
static inline frit_key_range frit_hull(frit_key_range a, frit_key_range b) {
    if (a.start >= a.end || b.start >= b.end)
        return b.start < b.end ? b : a;
    return (frit_key_range){frit_min(a.start, b.start), frit_max(a.end, b.end)};
}

/* The part of the range in the block where it starts. */
static inline frit_key_range frit_first_block(int64_t start, int64_t end) {
    return (frit_key_range){start, frit_min(end, (start / FRIT_KEY_BLOCK + 1) * FRIT_KEY_BLOCK)};
}

#define FRIT_EACH_BLOCK(block, range)                                                                      \
    for (frit_key_range block = frit_first_block((range).start, (range).end); (block).start < (range).end; \
         (block) = frit_first_block((block).end, (range).end))

static inline int frit_words_for(frit_tile_format format, int terms) {
    return format.pairs ? (terms + 1) / 2 : terms;
}

/* staging.c */
void frit_begin_head(frit_head *h, const frit_attention_job *job, int worker, int64_t index);
/* Finds the rows and the ranges of the head's panel of this number. */
void frit_begin_panel(const frit_head *h, frit_row_panel *panel, int64_t number);
/* Begins the worker's panels. Returns their count, and writes the range of keys that any of their rows has. */
int frit_begin_chunk(const frit_head *h, int64_t chunk, frit_key_range *keys);
/* A panel's rows of an array, along the depth or the width; or with an axis of -1, one element of each. It writes the
 * offsets, to which the result points. */
frit_strided_rows frit_rows_of(const frit_head *h, const frit_row_panel *panel, frit_attention_role role, int axis,
                               int64_t *offsets);
/* Some keys' rows of the keys, the values or their gradients. */
frit_strided_rows frit_key_rows_of(const frit_head *h, frit_attention_role role, frit_key_range range);
/* Has the next products prefetch the rows, if they are contiguous and there is room. The latest go first. */
void frit_look_ahead(frit_head *h, frit_strided_rows rows);
/* The same for the keys and values of the block after this one, within the range. */
void frit_look_past(frit_head *h, frit_key_range block, frit_key_range keys);
/* Loads a panel's queries or cotangent, with a line for each row. */
frit_word_tile frit_load_lines(const frit_head *h, const frit_row_panel *panel, frit_attention_role role, float *to);
/* Transposes those, so that the rows are the lanes. It uses the scratch tile, which may be `lines`. */
void frit_pack_lanes(const frit_head *h, float *to, frit_word_tile lines, int columns, bool pairs);
/* The reverse, into the scratch tile. */
frit_word_tile frit_unpack_lanes(const frit_head *h, const frit_row_panel *panel, float *from, frit_head_size size);
/* Returns these keys or values. They are loaded into `to` unless `staged` shows that it has them. */
frit_word_tile frit_stage_keys(const frit_head *h, frit_staged *staged, float *to, frit_attention_role role,
                               frit_key_range range, frit_pairing pairing);

/* scores.c */
frit_sight frit_survey(const frit_head *h, frit_row_panel *panel, frit_key_range block);
/* The ceiling of the keys outside the range of every row. */
float frit_outer_ceiling(const frit_head *h, frit_row_panel *panel);
/* Whether a score this high has a weight of 0 in every row, by the panel's statistics. */
bool frit_underflows(const frit_row_panel *panel, float ceiling);
/* Fills the worker's tile of scores, and those of live keys, kept weights and slopes that apply. */
frit_word_tile frit_find_scores(frit_head *h, const frit_row_panel *panel, const frit_sight *sight);

#endif
