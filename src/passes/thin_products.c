/* The terms are put in the order in which the weights lie in memory. On the weights that is only a view; the rows,
 * which are small, are copied. With two codes in each byte of w: u8[512,32], which decode to f32[512,64]:
 *
 *     dot(x: f32[64], decode(w))   ->   y = transpose(reshape(x, [2,16,2]))             [group 2, code 2, term 16]
 *                                       v = transpose(reshape(decode(w), [512,2,16,2]))
 *                                       sum(thin_product(broadcast(y), v))
 *
 * So one load of 16 bytes gives two vectors of weights, and each meets a contiguous vector of `y`. */
#include "passes/thin_products.h"

#include "ir/library_operation.h"
#include "ir/thin_product.h"
#include "passes/weight_sources.h"

enum {
    MAX_ROWS = 16,
    CACHED_BYTES = 2 << 20,
    MIN_WEIGHTS = 2048,
    MIN_TERMS = 16,
    MAX_CODES = 32,
    WORD_BYTES = 4,
    VECTOR = 16, /* The lanes of the widest. */
    MIN_RUN = 4, /* Of neighbours in memory. */
    /* By terms, a sum is split only to bound its rounding error. */
    MAX_SPLIT_BY_TERMS = 16384,
    /* By columns, threads share the splits. Each should repay a task, and be far larger than its sums. */
    SPLIT_BYTES = 128 << 10,
    MIN_SPLIT_RATIO = 16,
    ENOUGH_SPLITS = 16,
    MAX_SPLIT_BY_COLUMNS = 512,
    MAX_GROUP_BY_COLUMNS = 32, /* The weights of a group are read across many times, and should stay in the cache. */
    MAX_UNSPLIT_RATIO = 32,    /* How much longer a sum may be, if nothing divides it. */
};

/* The dimensions of a side, once each kind is merged. */
enum { BATCH, FREE, SUMMED };

/* A dimension, with the codes that share an element in memory moved to its front. */
typedef struct packing {
    frit_dims sizes, order;
    int64_t codes, elements;
    int64_t run; /* How many of those elements are neighbours in memory, with no code between them. */
} packing;

typedef struct layout {
    packing columns, terms;
    packing words; /* Of the terms again, which takes the elements of a word as further codes. */
    bool by_columns, has_inner_batch;
    int64_t extents[FRIT_THIN_AXES];
} layout;

static const frit_node *merge_dimensions(frit_builder *b, const frit_node *x, frit_ints batching, frit_ints summed) {
    frit_ints shape = x->type.shape;
    frit_dims order = frit_dims_of(batching), free = frit_dims_other(shape.count, batching, summed);
    frit_dims_append(&order, FRIT_VIEW(free));
    frit_dims_append(&order, summed);
    return frit_build_reshape(b, frit_build_transpose(b, x, FRIT_VIEW(order)),
                              FRIT_INTS(frit_elements_along(shape, batching),
                                        frit_elements_along(shape, FRIT_VIEW(free)),
                                        frit_elements_along(shape, summed)));
}

static packing no_packing(int64_t size) {
    return (packing){frit_dims_filled(1, size), frit_dims_filled(1, 0), 1, size, 1};
}

static packing find_packing(const frit_node *weights, int dimension) {
    frit_strided_runs runs = frit_find_strided_runs(weights, dimension);
    packing p = {.sizes = runs.sizes, .codes = 1, .elements = 1, .run = 1};
    for (int is_code = 1; is_code >= 0; is_code--)
        for (int i = 0; i < runs.sizes.count; i++)
            if ((runs.strides.at[i] == 0) == is_code) {
                frit_dims_push(&p.order, i);
                *(is_code ? &p.codes : &p.elements) *= runs.sizes.at[i];
            }
    int64_t minor = p.order.count ? p.order.at[p.order.count - 1] : -1;
    if (minor >= 0 && runs.strides.at[minor] == 1)
        p.run = runs.sizes.at[minor];
    return p.codes <= MAX_CODES ? p : no_packing(weights->type.shape.at[dimension]);
}

/* Moves the codes to the front of a dimension of a side, or else back. */
static const frit_node *reorder(frit_builder *b, const frit_node *x, int dimension, const packing *p, bool back) {
    if (frit_ints_is_iota(FRIT_VIEW(p->order)))
        return x;
    frit_ints whole = x->type.shape;
    frit_dims shape = frit_dims_of(FRIT_INTS(frit_ints_product((frit_ints){whole.at, dimension})));
    frit_dims sizes = back ? frit_dims_pick(FRIT_VIEW(p->sizes), FRIT_VIEW(p->order)) : p->sizes;
    frit_dims moves = back ? frit_dims_inverse(FRIT_VIEW(p->order)) : p->order, order = frit_dims_filled(1, 0);
    frit_dims_append(&shape, FRIT_VIEW(sizes));
    frit_dims_push(&shape, frit_type_elements(x->type) / frit_ints_product(FRIT_VIEW(shape)));
    for (int i = 0; i <= moves.count; i++)
        frit_dims_push(&order, 1 + (i < moves.count ? moves.at[i] : i));
    x = frit_build_transpose(b, frit_build_reshape(b, x, FRIT_VIEW(shape)), FRIT_VIEW(order));
    return frit_build_reshape(b, x, whole);
}

/* The divisor of `size` that is largest up to `most`; or if those are all far smaller, `size`. */
static int64_t even_part(int64_t size, int64_t most) {
    for (int64_t part = frit_max(most, 1); part < size && 4 * part >= most; part--)
        if (size % part == 0)
            return part;
    return size;
}

/* Divides the terms into splits of about `most` elements, and those into groups. False if the sums stay too long. */
static bool divide_terms(layout *l, int64_t group, int64_t most) {
    int64_t *extents = l->extents;
    extents[FRIT_THIN_CODE] = l->words.codes;
    extents[FRIT_THIN_TERM] = l->by_columns ? even_part(group, MAX_GROUP_BY_COLUMNS) : even_part(group, most);
    extents[FRIT_THIN_GROUP] = even_part(l->words.elements / extents[FRIT_THIN_TERM], most / extents[FRIT_THIN_TERM]);
    int64_t split = extents[FRIT_THIN_GROUP] * extents[FRIT_THIN_TERM];
    extents[FRIT_THIN_SPLIT] = l->words.elements / split;
    return split <= MAX_UNSPLIT_RATIO * most && split * l->words.codes >= MIN_TERMS;
}

static int64_t split_by_columns(const layout *l, int weight_bytes) {
    int64_t sum_bytes = 4 * l->extents[FRIT_THIN_ROW] * l->columns.codes;
    int64_t elements = frit_max(SPLIT_BYTES / l->columns.elements, MIN_SPLIT_RATIO * sum_bytes) / weight_bytes;
    elements = frit_max(elements, l->terms.elements / ENOUGH_SPLITS);
    return frit_max(frit_min(elements, MAX_SPLIT_BY_COLUMNS), MAX_GROUP_BY_COLUMNS);
}

/* A vector can load whole words, and shift each element out in turn. That saves widening the load, and for codes in
 * small groups it saves making a table for each. The groups then share a vector, so what rounds a weight is done for
 * each. */
static packing find_words(const layout *l, const frit_node *weights, frit_dtype stored, frit_dtype decoded) {
    int64_t codes = l->terms.codes, elements = l->terms.elements,
            per_word = WORD_BYTES / frit_max(frit_dtypes[stored].bytes, 1);
    bool gains = codes == 1 ? stored == FRIT_BF16
                            : per_word == WORD_BYTES && !frit_is_narrow_float(decoded) &&
                                  codes * per_word <= MAX_CODES && frit_find_group_size(weights, SUMMED) <= VECTOR;
    if (l->by_columns || !gains || l->terms.run % (VECTOR * per_word))
        return (packing){.codes = codes, .elements = elements, .run = l->terms.run};
    return (packing){frit_dims_of(FRIT_INTS(codes, elements / per_word, per_word)), frit_dims_of(FRIT_INTS(2, 0, 1)),
                     codes * per_word, elements / per_word, l->terms.run / per_word};
}

static int64_t stride_along(const frit_node *weights, int dimension) {
    frit_strided_runs runs = frit_find_strided_runs(weights, dimension);
    return runs.strides.count ? runs.strides.at[runs.strides.count - 1] : INT64_MAX;
}

/* Returns the weights in the layout's order, or NULL if no layout reads them a vector at a time. */
static const frit_node *lay_out(frit_builder *b, layout *l, const frit_node *weights, frit_dtype stored,
                                frit_dtype decoded) {
    const int64_t *shape = weights->type.shape.at;
    l->terms = find_packing(weights, SUMMED);
    l->by_columns = l->terms.run < MIN_RUN;
    l->columns = l->by_columns ? find_packing(weights, FREE) : no_packing(shape[FREE]);
    l->has_inner_batch = !l->by_columns && stride_along(weights, BATCH) < stride_along(weights, FREE);
    l->extents[FRIT_THIN_BATCH] = l->has_inner_batch ? 1 : shape[BATCH];
    l->extents[FRIT_THIN_SUBCOLUMN] = l->has_inner_batch ? shape[BATCH] : l->columns.codes;
    l->extents[FRIT_THIN_COLUMN] = l->columns.elements;
    weights = reorder(b, reorder(b, weights, SUMMED, &l->terms, false), FREE, &l->columns, false);
    l->words = find_words(l, weights, stored, decoded);
    weights = reorder(b, weights, SUMMED, &l->words, false);

    /* A kernel has code for each code, but tests no other index. */
    int64_t last = (shape[BATCH] - 1) * shape[FREE] + l->columns.elements - 1;
    if (frit_find_weight_source(weights, last * shape[SUMMED] + l->words.elements - 1).parts !=
        frit_find_weight_source(weights, 0).parts)
        return NULL;
    if (!l->by_columns)
        return divide_terms(l, l->words.run % VECTOR ? l->words.run : VECTOR, MAX_SPLIT_BY_TERMS) ? weights : NULL;
    if (l->columns.run < MIN_RUN || (l->columns.run % VECTOR && l->columns.run < l->columns.elements))
        return NULL;
    int64_t group = frit_gcd(frit_find_group_size(weights, SUMMED), l->terms.elements);
    group = group * l->terms.codes < MIN_TERMS ? l->terms.elements : group;
    return divide_terms(l, group, split_by_columns(l, frit_dtypes[stored].bytes)) ? weights : NULL;
}

/* The array with a dimension for each of these axes. */
static const frit_node *with_axes(frit_builder *b, const layout *l, const frit_node *x, frit_ints axes) {
    frit_dims shape = frit_dims_pick((frit_ints){l->extents, FRIT_THIN_AXES}, axes);
    return frit_build_reshape(b, x, FRIT_VIEW(shape));
}

static const frit_node *transpose_axes(frit_builder *b, const layout *l, const frit_node *x, frit_ints from,
                                       frit_ints to) {
    frit_dims order = {0};
    for (int i = 0; i < to.count; i++)
        frit_dims_push(&order, frit_ints_find(from, to.at[i]));
    return frit_build_transpose(b, with_axes(b, l, x, from), FRIT_VIEW(order));
}

static const frit_node *spread(frit_builder *b, const layout *l, const frit_node *x, frit_ints axes) {
    frit_dims shape = frit_dims_filled(FRIT_THIN_AXES, 0), dimensions = {0};
    for (frit_thin_axis axis = 0; axis < FRIT_THIN_AXES; axis++)
        shape.at[frit_thin_dimension(l->by_columns, axis)] = l->extents[axis];
    for (int i = 0; i < axes.count; i++)
        frit_dims_push(&dimensions, frit_thin_dimension(l->by_columns, (frit_thin_axis)axes.at[i]));
    return frit_build_broadcast(b, with_axes(b, l, x, axes), FRIT_VIEW(shape), FRIT_VIEW(dimensions));
}

/* Returns the sums as [batch, row, column]. By terms, the rows are laid out in the order in which the kernel reads
 * them. */
static const frit_node *multiply(frit_builder *b, const layout *l, const frit_node *rows, const frit_node *weights) {
    enum { S = FRIT_THIN_SPLIT, N = FRIT_THIN_COLUMN, M = FRIT_THIN_ROW };
    enum { G = FRIT_THIN_GROUP, T = FRIT_THIN_TERM, C = FRIT_THIN_CODE };
    /* Whichever of these two the dot's batch is, and then the other. */
    int64_t batch = l->has_inner_batch ? FRIT_THIN_SUBCOLUMN : FRIT_THIN_BATCH;
    int64_t other = l->has_inner_batch ? FRIT_THIN_BATCH : FRIT_THIN_SUBCOLUMN;
    frit_ints shape = FRIT_INTS(rows->type.shape.at[BATCH], rows->type.shape.at[FREE], weights->type.shape.at[FREE]);
    frit_ints packed = l->by_columns ? FRIT_INTS(batch, M, C, S, G, T) : FRIT_INTS(batch, S, G, C, M, T);
    rows = reorder(b, reorder(b, rows, SUMMED, &l->terms, false), SUMMED, &l->words, false);
    rows = transpose_axes(b, l, rows, FRIT_INTS(batch, M, C, S, G, T), packed);
    const frit_node *terms = frit_build_binary(b, FRIT_OP_THIN_PRODUCT, spread(b, l, rows, packed),
                                               spread(b, l, weights, FRIT_INTS(batch, other, N, C, S, G, T)));
    frit_dims summed = frit_thin_summed_dimensions(l->by_columns);
    const frit_node *sums = frit_build_reduce(b, FRIT_OP_ADD, terms, FRIT_VIEW(summed));
    if (l->extents[S] > 1)
        sums = frit_build_reduce(b, FRIT_OP_ADD, sums, FRIT_INTS(1));
    sums = transpose_axes(b, l, sums, FRIT_INTS(FRIT_THIN_BATCH, M, FRIT_THIN_SUBCOLUMN, N),
                          FRIT_INTS(batch, M, other, N));
    return reorder(b, frit_build_reshape(b, sums, shape), 2, &l->columns, true);
}

/* Dot-product instructions multiply several times as fast, but the library must first pack the weights. That pays for
 * weights that stay in the cache, and for integers with enough rows. */
static bool gains_from_narrow_kernels(const layout *l, frit_dtype sum, frit_type stored) {
    bool is_cached = frit_type_bytes(stored) <= CACHED_BYTES, has_many_rows = l->extents[FRIT_THIN_ROW] > MAX_ROWS / 2;
    if (frit_dtype_is(sum, FRIT_KIND_INTEGER))
        return l->terms.codes * l->columns.codes == 1 && (is_cached || has_many_rows);
    return stored.dtype == FRIT_BF16 && is_cached && has_many_rows;
}

/* For floats that need no decoding, and several rows, the library is better if it keeps the weights packed in the
 * cache. It is also better if a thin product would spend its time on adding up lanes, on unused lanes, or on
 * transposing. */
static bool suits_library(const layout *l, frit_dtype sum, frit_type stored, bool is_swapped) {
    const int64_t *extents = l->extents;
    if (stored.dtype != sum || !frit_dtype_is(sum, FRIT_KIND_FLOAT) || extents[FRIT_THIN_ROW] <= MAX_ROWS / 4)
        return false;
    if (frit_type_bytes(stored) <= CACHED_BYTES / 2 && !is_swapped)
        return true;
    if (l->by_columns)
        return is_swapped || extents[FRIT_THIN_COLUMN] < VECTOR;
    return extents[FRIT_THIN_GROUP] * extents[FRIT_THIN_TERM] < 4 * extents[FRIT_THIN_ROW];
}

int frit_thin_weights_of(const frit_node *dot) {
    frit_product product;
    frit_describe_product_node(dot, &product);
    int64_t m = frit_product_size(&product, FRIT_ROLE_M), n = frit_product_size(&product, FRIT_ROLE_N);
    int64_t depth = frit_product_size(&product, FRIT_ROLE_K);
    bool is_thin = frit_min(m, n) <= MAX_ROWS && depth >= MIN_TERMS && frit_max(m, n) * depth >= MIN_WEIGHTS;
    return is_thin && frit_dtype_is(product.sum_dtype, FRIT_KIND_INTEGER | FRIT_KIND_FLOAT) ? m <= n : -1;
}

const frit_node *frit_build_thin_product(frit_builder *b, const frit_node *dot, bool has_narrow_kernels) {
    int side = frit_thin_weights_of(dot);
    if (side < 0)
        return NULL;
    frit_dtype dtype = frit_sum_dtype(dot->operands[0]->type.dtype, dot->operands[1]->type.dtype, dot->type.dtype);
    dtype = frit_dtypes[dtype].bits < 32 ? FRIT_I32 : dtype;
    const frit_dot_attrs *attrs = dot->attrs.dot;
    const frit_node *sides[] = {merge_dimensions(b, frit_build_convert(b, dot->operands[0], dtype),
                                                 attrs->lhs_batching_dimensions, attrs->lhs_contracting_dimensions),
                                merge_dimensions(b, frit_build_convert(b, dot->operands[1], dtype),
                                                 attrs->rhs_batching_dimensions, attrs->rhs_contracting_dimensions)};
    const frit_node *source = frit_find_weight_source(sides[side], 0).array;
    layout l = {.extents[FRIT_THIN_ROW] = sides[!side]->type.shape.at[FREE]};
    const frit_node *weights =
        source ? lay_out(b, &l, sides[side], source->type.dtype, dot->operands[side]->type.dtype) : NULL;
    if (!weights || suits_library(&l, dtype, source->type, !side) ||
        (has_narrow_kernels && gains_from_narrow_kernels(&l, dtype, source->type)))
        return NULL;
    const frit_node *sums = multiply(b, &l, sides[!side], weights);
    return frit_build_reshape(b, side ? sums : frit_build_transpose(b, sums, FRIT_INTS(0, 2, 1)), dot->type.shape);
}
