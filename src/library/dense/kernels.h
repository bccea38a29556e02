/* What an instruction set brings to dots and convolutions: micro-kernels, packing, and block sizes.
 *
 * A *micro-kernel* computes one *micro-tile*: a few rows and a few vectors of C, which it keeps in registers while it
 * goes through the terms of their sums. *Packing* copies a block of an operand into *panels*, each as wide as a
 * micro-tile, in the order that a micro-kernel reads them. An operand that can be read well in place is not packed.
 *
 * Offsets and steps count bytes, so that the code around the kernels serves every element type.
 *
 * *Narrow* kernels multiply 8- or 16-bit operands with dot-product instructions, and sum in 32 bits. Such an
 * instruction takes a *word* of 4 or 2 consecutive terms from each operand, in each lane. To all the other code a word
 * is one term, and one 4-byte element, so that a narrow product is planned and blocked as an f32 one with a shorter K.
 */
#ifndef FRIT_LIBRARY_DENSE_KERNELS_H
#define FRIT_LIBRARY_DENSE_KERNELS_H

#include "base/isa.h"
#include "ops/product.h"

/* No micro-tile is larger. */
enum { FRIT_MICROTILE_ROWS = 8, FRIT_MICROTILE_VECTORS = 4 };

/* Whether a result replaces what C holds, or is added to it or subtracted from it. */
typedef enum frit_store_mode { FRIT_STORE_SET, FRIT_STORE_ADD, FRIT_STORE_SUBTRACT } frit_store_mode;

/* Which index a micro-kernel vectorizes. */
typedef enum frit_microkernel_form {
    FRIT_FORM_OUTER,    /* Outer products: a broadcast element of A times adjacent columns of B. */
    FRIT_FORM_LANEWISE, /* The columns are adjacent in A too, as in a depthwise convolution. */
    FRIT_FORM_INNER,    /* Inner products, of terms that are adjacent in A and B. Lanes are added last. */
    FRIT_FORM_COUNT
} frit_microkernel_form;

/* The offsets of a row, a column or a batch in each array. */
typedef struct frit_offsets {
    int64_t in[FRIT_ARRAYS];
} frit_offsets;

/* A *run*: consecutive terms of a sum, at a constant step from these offsets in A and in B. `count` is positive. */
typedef struct frit_k_run {
    int64_t a, b, count;
} frit_k_run;

/* A plain matrix product has one run. A convolution may have one for each row of its filter. */
typedef struct frit_k_runs {
    const frit_k_run *runs, *end;
    int64_t a_step, b_step;
} frit_k_runs;

/* The arguments of a micro-kernel. Rows are given by their offsets, so they need not be evenly spaced. */
typedef struct frit_microtile {
    frit_k_runs terms;
    const frit_offsets *rows;    /* FRIT_MICROTILE_ROWS more follow its own, for prefetching A. */
    const frit_offsets *columns; /* Only for the inner form, and for `scatter`. */
    frit_store_mode store;
    /* With each term, the outer form prefetches one address. The first lies `ahead` of `b`. */
    int64_t ahead, ahead_step;
    bool is_c_near; /* It is in the cache, and needs no prefetching. */
} frit_microtile;

/* Sums the terms in their order, so that an element's bits do not depend on the tile that it falls in. Nothing need be
 * aligned. The last vector may be ragged: only `columns` columns are stored. A kernel of one vector also reads no more
 * than those, while a wider one reads whole vectors. */
typedef void (*frit_microkernel)(const frit_microtile *tile, const char *a, const char *b, char *c, int columns);

/* A copy into panels of `width` lanes, which are whole vectors. A panel holds one term after another, and what
 * fills up a ragged last vector is harmless to compute with. */
typedef struct frit_packing {
    frit_k_runs terms; /* Their `a` side is the source. */
    const frit_offsets *lanes;
    int array; /* Which of the lanes' offsets counts. */
    int lane_count, width;
    bool adjacent; /* The lanes are known to be. */
    int64_t panel_bytes;
    int64_t member_step; /* For `pack_words`: from one member of a word to the next, in the source. */
} frit_packing;

/* Winograd's transforms: of a window and of coefficients to points, and of points back to coefficients. */
typedef enum frit_winograd_transform {
    FRIT_WEIGH_WINDOW,
    FRIT_EVALUATE,
    FRIT_COLLECT,
    FRIT_TRANSFORM_COUNT
} frit_winograd_transform;
enum { FRIT_MOST_POINTS = 8 };

/* A transform of some lines, each of whose values is `lanes` adjacent elements. Points have room for whole vectors. */
typedef struct frit_transform_lines {
    int64_t from_step, to_step, from_line, to_line;
    int lines, lanes;
    /* On the side that is not points, only the values [first, end) of these many exist, and the address is the first's.
     * The others are 0 if read. Only a window may lack its first. */
    int first, end, coefficients;
    bool adds;     /* To what it collects into. */
    int64_t ahead; /* What lies this far from each of those values is prefetched. */
} frit_transform_lines;

/* Returns false if it collects something that is not finite, and perhaps if it nearly does. */
typedef bool (*frit_transform_kernel)(const frit_transform_lines *pass, const char *from, char *to);

enum { FRIT_DEPTHWISE_POSITIONS = 8, FRIT_MOST_DEPTHWISE_TAPS = 7, FRIT_MOST_DEPTHWISE_STRIDE = 2 };

/* Some neighbouring positions in one row of a depthwise convolution's output, for whole vectors of adjacent features.
 */
typedef struct frit_depthwise_tile {
    int64_t feature_bytes, positions;
    int64_t rows;     /* Of the filter, that meet the input. */
    uint32_t present; /* A bit for each element under the windows' rows that is no padding. */
    int64_t input_step, tap_step, output_step, input_row_step, tap_row_step;
} frit_depthwise_tile;

/* `input` is where the first window's row starts, which may be in the padding. */
typedef void (*frit_depthwise_kernel)(const frit_depthwise_tile *tile, const char *input, const char *filter,
                                      char *output);

typedef struct frit_dense_kernels {
    int element_bytes, lanes;
    /* These two are only for narrow kernels: the size of an operand's own elements, and the kernels for the same
     * product with A and B exchanged. Narrow kernels have no lanewise form, and none of Winograd's transforms. */
    int narrow_bytes;
    const struct frit_dense_kernels *exchanged;
    int64_t block_bytes; /* The most in a packed block of B: half of the L2 cache that is usual with this ISA. */
    /* By form, by vectors (columns, in the inner form) less one, and by rows less one. Each form has the kernels for a
     * range of widths from 1; each width has the kernel for one row, and the rows of any wider one. Others are NULL. */
    frit_microkernel microkernels[FRIT_FORM_COUNT][FRIT_MICROTILE_VECTORS][FRIT_MICROTILE_ROWS];
    /* By half the count of points, which is 1, 4, 6 or 8. */
    frit_transform_kernel transforms[FRIT_TRANSFORM_COUNT][FRIT_MOST_POINTS / 2 + 1];
    /* By the taps in a row of the filter, and by the stride. Most are NULL. */
    frit_depthwise_kernel depthwise[FRIT_MOST_DEPTHWISE_TAPS + 1][FRIT_MOST_DEPTHWISE_STRIDE + 1];
    void (*pack)(const frit_packing *packing, const char *source, char *panels);
    /* The same for a narrow B whose terms are not adjacent. It puts the words together as it copies. */
    void (*pack_words)(const frit_packing *packing, const char *source, char *panels);
    /* Only for kernels that flip bytes; see narrow.inc. The first is for a packed B. The second finds what each row's
     * sums must start from, and leaves that as the row's offset in B. */
    void (*flip)(char *panels, int64_t bytes);
    void (*find_corrections)(const frit_k_runs *terms, const char *a, frit_offsets *rows, int count);
    /* Stores any number of rows of sums, each of whole vectors, to the offsets of the tile's rows and columns. */
    void (*scatter)(const frit_microtile *tile, const char *sums, int64_t row_bytes, char *c, int rows, int columns);
    /* Adds `partials` arrays, which are `partial_bytes` apart, to the `count` elements of c. */
    void (*add_partial_sums)(const char *first_partial, int64_t partial_bytes, int64_t partials, char *c,
                             int64_t count);
    bool (*all_finite)(const char *array, int64_t count);
} frit_dense_kernels;

extern const frit_dense_kernels frit_portable_f32_kernels, frit_portable_f64_kernels;
extern const frit_dense_kernels frit_avx2_f32_kernels, frit_avx2_f64_kernels;
extern const frit_dense_kernels frit_avx512_f32_kernels, frit_avx512_f64_kernels;
extern const frit_dense_kernels frit_neon_f32_kernels, frit_neon_f64_kernels;
extern const frit_dense_kernels frit_avx2_i16_kernels, frit_avx512_i16_kernels, frit_avx512_bf16_kernels;
extern const frit_dense_kernels frit_avx512_i8_i8_kernels, frit_avx512_i8_u8_kernels;
extern const frit_dense_kernels frit_avx512_u8_i8_kernels, frit_avx512_u8_u8_kernels;
extern const frit_dense_kernels frit_avx2_i8_i8_kernels, frit_avx2_i8_u8_kernels, frit_avx2_u8_i8_kernels;
extern const frit_dense_kernels frit_neon_bf16_kernels, frit_neon_i8_i8_kernels, frit_neon_i8_u8_kernels;
extern const frit_dense_kernels frit_neon_u8_i8_kernels, frit_neon_u8_u8_kernels;

/* For f32 or f64. */
const frit_dense_kernels *frit_dense_kernels_for(frit_isa isa, frit_dtype dtype);

typedef struct frit_microtile_shape {
    int rows, columns;
    int width; /* As the table of kernels counts it. */
} frit_microtile_shape;

/* The widest micro-tile that cuts so many columns evenly. */
frit_microtile_shape frit_choose_microtile(const frit_dense_kernels *kernels, frit_microkernel_form form,
                                           int64_t columns);

/* The rows of the next micro-tile, given the kernels of its width. The last two share what is left, as one with few
 * rows has too few independent sums to hide the latency of a multiply-add. */
static inline int frit_next_microtile_rows(const frit_microkernel *kernels, int most, int left) {
    int rows = left < most ? left : most;
    if (left > rows && left < 2 * rows && kernels[(left - 1) / 2])
        return (left + 1) / 2;
    while (!kernels[rows - 1])
        rows--;
    return rows;
}

#endif
