/* What an instruction set brings to matmul and convolution: kernels for one register tile, packing, and block sizes.
 * Offsets and steps count bytes, so that the code around the kernels serves every element type. */
#ifndef FRIT_BACKENDS_CPU_LIBRARY_DENSE_KERNELS_H
#define FRIT_BACKENDS_CPU_LIBRARY_DENSE_KERNELS_H

#include "base/isa.h"
#include "ir/types.h"

/* The three arrays of C = A B. */
enum { FRIT_A, FRIT_B, FRIT_C, FRIT_ARRAYS };
/* No tile is larger. */
enum { FRIT_TILE_ROWS = 8, FRIT_TILE_VECTORS = 4 };

typedef enum frit_store { FRIT_STORE_SET, FRIT_STORE_ADD, FRIT_STORE_SUBTRACT } frit_store;

/* What the lanes of a tile's vectors follow. */
typedef enum frit_form {
    FRIT_FORM_OUTER,    /* Columns, which are adjacent in B and C. An element of A is broadcast. */
    FRIT_FORM_LANEWISE, /* Columns, which are adjacent in A too: each lane is a product of its own. */
    FRIT_FORM_INNER,    /* The sum, whose terms are adjacent in A and B. The lanes are added up at the end. */
    FRIT_FORM_COUNT
} frit_form;

/* The offsets of a row, a column or a batch in each array. */
typedef struct frit_place {
    int64_t in[FRIT_ARRAYS];
} frit_place;

/* Terms of a sum that lie at even steps from these offsets. `count` is positive. */
typedef struct frit_run {
    int64_t a, b, count;
} frit_run;

typedef struct frit_terms {
    const frit_run *runs, *end;
    int64_t a_step, b_step;
} frit_terms;

typedef struct frit_tile {
    frit_terms terms;
    const frit_place *rows;
    const frit_place *columns; /* Only for the inner form, and for `scatter`. */
    frit_store store;
} frit_tile;

/* Sums the terms in their order, so that an element's bits do not depend on the tile that it falls in. Nothing need be
 * aligned. The last vector may be ragged: only `columns` columns are stored. A kernel of one vector also reads no more
 * than those, while a wider one reads whole vectors. */
typedef void (*frit_tile_kernel)(const frit_tile *tile, const char *a, const char *b, char *c, int columns);

/* A copy into panels of `width` lanes, which are whole vectors. A panel holds one term after another, and what
 * fills up a ragged last vector is harmless to compute with. */
typedef struct frit_packing {
    frit_terms terms; /* Their `a` side is the source. */
    const frit_place *lanes;
    int array; /* Which of the lanes' offsets counts. */
    int lane_count, width;
    bool adjacent; /* The lanes are known to be. */
    int64_t panel_bytes;
} frit_packing;

typedef struct frit_dense_kernels {
    int element_bytes, lanes;
    int64_t block_bytes; /* Of a packed block of B: half of the second-level cache that is usual with this ISA. */
    /* By form, by vectors (columns, in the inner form) less one, and by rows less one. Each form has the kernels for a
     * range of widths from 1; each width has the kernel for one row, and the rows of any wider one. Others are NULL. */
    frit_tile_kernel tiles[FRIT_FORM_COUNT][FRIT_TILE_VECTORS][FRIT_TILE_ROWS];
    void (*pack)(const frit_packing *packing, const char *source, char *panels);
    /* Stores `sums`, whose rows are FRIT_TILE_VECTORS vectors apart, to the places of the tile's rows and columns. */
    void (*scatter)(const frit_tile *tile, const char *sums, char *c, int rows, int columns);
    /* Adds `parts` arrays, which are `part_bytes` apart, to the `count` elements of c. */
    void (*add_parts)(const char *first_part, int64_t part_bytes, int64_t parts, char *c, int64_t count);
    bool (*all_finite)(const char *array, int64_t count);
} frit_dense_kernels;

extern const frit_dense_kernels frit_portable_f32_kernels, frit_portable_f64_kernels;
extern const frit_dense_kernels frit_avx2_f32_kernels, frit_avx2_f64_kernels;
extern const frit_dense_kernels frit_avx512_f32_kernels, frit_avx512_f64_kernels;

const frit_dense_kernels *frit_dense_kernels_for(frit_isa isa, frit_dtype dtype);

#endif
