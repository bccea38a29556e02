/* The vector kernels of attention. kernels/template.inc is their one source, and each ISA supplies its primitives.
 *
 * They work on *tiles* in a workspace: lines of 4-byte *words*, each line a whole number of vectors. A word is an f32,
 * or in a *paired* tile two bf16 that are consecutive terms of a sum. */
#ifndef FRIT_LIBRARY_ATTENTION_KERNELS_H
#define FRIT_LIBRARY_ATTENTION_KERNELS_H

#include "ops/attention.h"

enum { FRIT_WIDEST_PANEL = 64, FRIT_KEY_BLOCK = 64 };

typedef struct frit_word_tile {
    float *at;
    int64_t stride; /* From line to line, in words. */
    int lines, vectors;
} frit_word_tile;

/* Rows of an operand or a result. Row i starts at `at + offsets[i]`, or if there are none at `at + i * row_stride`. */
typedef struct frit_strided_rows {
    char *at;
    frit_dtype dtype; /* One of attention's, or for a load also bool. */
    const int64_t *offsets;
    int64_t row_stride, column_stride; /* In bytes. */
    int rows, columns;
} frit_strided_rows;

/* Rows that will soon be read. They lie too far apart for the processor's own prefetcher, so the products fetch a few
 * of them for each register tile. It is a stack, and each entry loses its rows from the front. */
enum { FRIT_MOST_PREFETCHES = 8 };
typedef struct frit_prefetches {
    frit_strided_rows at[FRIT_MOST_PREFETCHES];
    int count;
} frit_prefetches;

/* sum[line, lane] = sum(a[line * a_line + term * a_term] * b[term * b_term + lane]), over the terms. */
typedef struct frit_tile_product {
    const float *a, *b;
    int64_t a_line, a_term, b_term;
    int terms;
    frit_word_tile c;
    bool accumulates;     /* c = c * factors[lane] + sum. Otherwise c = sum * scale. */
    const float *factors; /* NULL stands for ones. */
    float scale;
    frit_prefetches *ahead; /* May be NULL. */
} frit_tile_product;

/* All that lies between a scaled product and a score. Each pointer is a tile like the scores', or NULL. */
typedef struct frit_score_terms {
    const float *bias, *live; /* The second is 0 where a key is not live. */
    float *slopes;            /* Gets the derivative of the cap's function. */
    bool has_cap;
    float cap, fill;
    frit_masking masking;
    frit_dtype bias_dtype;
} frit_score_terms;

/* The running maximum of each row's scores, and the sum of exp(score - maximum). */
typedef struct frit_row_statistics {
    float maximum[FRIT_WIDEST_PANEL], sum[FRIT_WIDEST_PANEL];
} frit_row_statistics;

typedef struct frit_score_gradients {
    const frit_row_statistics *statistics;
    const float *deltas;
    const float *kept, *live, *slopes; /* Each is a tile like the scores', or NULL. */
    float *of_weights;                 /* A tile that becomes the gradient of the product of queries and keys. */
    float *of_scores;                  /* A tile that gets the gradient of the scores, or NULL. */
    float scale;
} frit_score_gradients;

typedef void frit_tile_multiplier(const frit_tile_product *product);

typedef struct frit_attention_kernels {
    int lanes, panel_rows;
    frit_tile_multiplier *multiply;
    /* c[line, key] = scale * sum(queries[line] * keys[key]), over so many vectors. The queries are contiguous. It reads
     * at least as many keys as there are lanes. */
    void (*multiply_rows)(frit_word_tile c, const float *queries, frit_word_tile keys, float scale,
                          frit_prefetches *ahead);

    /* Widens the rows to f32, and fills the last vector of each line with `padding`. */
    void (*load)(float *to, int64_t stride, const frit_strided_rows *from, float padding);
    void (*store)(const frit_strided_rows *to, const float *from, int64_t stride);
    /* This reads whole squares of lanes by lanes. */
    void (*transpose)(float *to, int64_t stride, frit_word_tile from);
    /* These round to bf16, and pair each two lines, or each two of so many columns. A lone last one is paired with 0.
     * `to` has the tile's stride, and may be the tile itself. */
    void (*pair_lines)(float *to, frit_word_tile from);
    void (*pair_columns)(float *to, frit_word_tile from, int columns);
    /* tile[line] += factors[line] * terms */
    void (*add_to_lines)(frit_word_tile tile, const float *factors, const float *terms);
    /* tile[line] *= factors[line] */
    void (*scale_lines)(frit_word_tile tile, const float *factors);
    /* For these two, NaN counts as infinity. */
    float (*largest)(frit_word_tile tile);
    float (*largest_square_norm)(frit_word_tile tile);

    /* Makes 0 each word whose line, counted from `key`, is outside its lane's range. */
    void (*mark_ranges)(frit_word_tile live, bool has_mask, const int32_t *first, const int32_t *end, int32_t key);
    void (*finish_scores)(frit_word_tile scores, const frit_score_terms *terms);
    /* These two are a step of the online softmax. They turn scores into exp(score - new maximum), or 0 where a `kept`
     * that is not NULL is 0. They update the statistics, and write the factor by which each row's old terms shrink. The
     * rows are the lanes for the first, which may then pair the lines; for the second they are the lines. */
    void (*weigh_lanes)(frit_word_tile scores, const float *kept, frit_row_statistics *statistics, float *factors,
                        bool pairs);
    void (*weigh_lines)(frit_word_tile scores, const float *kept, frit_row_statistics *statistics, float *factors);
    /* Turns scores, whose lanes are the rows, into weights, and pulls the gradient back through the softmax. */
    void (*pull_back)(frit_word_tile scores, const frit_score_gradients *gradients);
} frit_attention_kernels;

extern const frit_attention_kernels frit_portable_attention_kernels, frit_avx2_attention_kernels,
    frit_avx512_attention_kernels, frit_neon_attention_kernels;
/* Of paired tiles, with the shapes of frit_avx512_attention_kernels. It needs AVX512-BF16. */
frit_tile_multiplier frit_multiply_bf16_tiles;

#endif
