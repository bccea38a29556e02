/* Attention, by the online softmax of FlashAttention. No array of scores is ever stored.
 *
 *   for each head, and each chunk of its rows           a task
 *     for each block of 64 keys that some row sees      its keys and values are staged once, and stay in L1
 *       for each panel of the chunk                     as many rows as a register tile has lanes
 *         scores[key, row]    = keys[key, :] . queries[:, row]
 *         weights             = exp(scores - running maximum)
 *         output[column, row] = output * factor + values[:, column] . weights[:, row]
 *
 * A panel's rows are the lanes of its vectors. So only queries and outputs are transposed, the softmax needs no sum
 * across lanes, and a head may have any size. With *few rows*, as in decoding, the lanes would stand empty. Then the
 * tiles are not transposed, and keys and values stream from where they lie.
 *
 * Blocks and panels depend on shapes alone, and every sum takes them in order. So neither the number of threads nor the
 * size of a chunk changes a bit. tiles.h says which keys are skipped. */
#ifndef FRIT_LIBRARY_ATTENTION_PLAN_H
#define FRIT_LIBRARY_ATTENTION_PLAN_H

#include "library/attention/kernels.h"
#include "library/prepare.h"

enum {
    FRIT_FEW_ROWS = 8,
    FRIT_LEAST_PART_KEYS = 256,
    FRIT_LARGEST_GROUP = 16,
    FRIT_LONGEST_CHUNK = 16 /* In panels. */
};

/* How the operands of a product are staged and multiplied. */
typedef struct frit_tile_format {
    bool pairs;
    frit_tile_multiplier *multiply;
} frit_tile_format;

/* Some outer axes, minor first, and the product of their sizes. */
typedef struct frit_axis_list {
    int at[FRIT_ATTENTION_AXES], count;
    int64_t size;
} frit_axis_list;

/* The depth or the width: its size, and the vectors and words of a line that holds it. */
typedef struct frit_head_size {
    int size, vectors;
    int64_t stride;
} frit_head_size;

typedef struct frit_attention_plan {
    frit_attention op;
    const frit_attention_kernels *kernels;
    frit_tile_format of_scores, of_weights; /* The second is for every product but that of queries and keys. */
    frit_axis_list heads, rows;
    int64_t keys;
    frit_head_size depth, width;
    bool has_few_rows, has_masking;
    unsigned roles_by_head; /* A bit for each array that varies from head to head. */
    bool hides_fill_only;   /* Each hidden key has the fill as its score, and nothing else bears on its weight. */
    int panel_rows, chunk_panels, threads;
    int64_t chunks;     /* Of each head. */
    double least_keys;  /* So many for each head repay a second thread. */
    int group_heads;    /* With few rows: how many heads a task takes through each block of keys together. */
    int key_parts;      /* Forward, with few rows: the most parts of a head's keys that are attended to apart. */
    int64_t owned_keys; /* For the gradient: how many keys' gradients a task sums. */
    bool sums_apart[2]; /* The gradients of the keys and of the values are summed in the workspace. */
    size_t worker_bytes, part_bytes; /* The workspace is so many for each thread, and then the parts' panels. */
} frit_attention_plan;

typedef struct frit_key_range {
    int64_t start, end;
} frit_key_range;

typedef struct frit_row_panel {
    int64_t first_row;
    int rows, vectors;
    frit_key_range any, all; /* The keys within some row's range, and within every row's. */
    int32_t first[FRIT_WIDEST_PANEL], end[FRIT_WIDEST_PANEL];
    int64_t bias_rows[FRIT_WIDEST_PANEL], mask_rows[FRIT_WIDEST_PANEL], kept_rows[FRIT_WIDEST_PANEL];
    frit_row_statistics statistics;
    float deltas[FRIT_WIDEST_PANEL];
    float query_norm; /* The largest, or negative until it is needed. */
    float ceiling;    /* No hidden key's score is higher. */
    bool is_packed, has_sums, has_fill_share;
    float *queries, *sums; /* The sums are of the output, or of the queries' gradient. */
    /* For the gradient: the cotangent as the queries are packed, and both with a line for each row. */
    float *cotangent, *query_lines, *cotangent_lines;
    float *fill_share; /* What each hidden key adds to its value's gradient. */
} frit_row_panel;

/* The start of one thread's workspace. A tile that the op does not need is NULL. */
typedef struct frit_attention_worker {
    float *scratch, *keys, *values, *key_pairs;
    float *scores, *live, *bias_lines, *bias, *kept, *slopes, *of_weights, *of_scores, *pairs;
    float *key_sums[2];
    frit_row_panel *panels;
    float key_norm; /* It lasts from task to task: the largest of the head `normed_head`. */
    int64_t normed_head;
} frit_attention_worker;

/* One call. */
typedef struct frit_attention_job {
    const frit_attention_plan *plan;
    const frit_call *call;
    char *arrays[FRIT_ATTENTION_ROLES];
    float scale, cap, fill;
} frit_attention_job;

static inline frit_attention_worker *frit_attention_worker_of(const frit_attention_job *job, int worker) {
    return (frit_attention_worker *)((char *)job->call->workspace + (size_t)worker * job->plan->worker_bytes);
}

/* The panel of one part of a head's keys. The parts of all heads are numbered in turn. The first lays it out. */
frit_row_panel *frit_new_part_panel(const frit_attention_job *job, int64_t part);
frit_row_panel *frit_part_panel(const frit_attention_job *job, int64_t part);

void frit_attend(const frit_attention_job *job, frit_threads *threads);
void frit_pull_back_attention(const frit_attention_job *job, frit_threads *threads);

#endif
