/* Makers of long scatters, wide windows, long strides and searches. Their operands are their own, since those of the
 * pool are mostly too small. */
#include "ir/lookups.h"
#include "ops/scalar.h"
#include "random/generator.h"

static frit_dtype roll_element_dtype(generator *g, unsigned kinds) {
    return one_in(g->d, 2) ? roll_dtype(g->d, kinds) : (frit_dtype)ROLL_AMONG(g->d, FRIT_F32, FRIT_F64);
}

static const frit_node *roll_values(generator *g, frit_type type) {
    return one_in(g->d, 4) ? value_holding(g, type, roll_elements(g->d, g->b->arena, type))
                           : small_whole_numbers(g, type);
}

static frit_op roll_monoid(generator *g, frit_dtype dtype) {
    if (!one_in(g->d, 2) || frit_dtype_is(dtype, FRIT_KIND_COMPLEX))
        return FRIT_OP_ADD;
    return (frit_op)(frit_dtype_is(dtype, FRIT_KIND_BITS)
                         ? ROLL_AMONG(g->d, FRIT_OP_MAXIMUM, FRIT_OP_MULTIPLY, FRIT_OP_XOR, FRIT_OP_AND)
                         : ROLL_AMONG(g->d, FRIT_OP_MAXIMUM, FRIT_OP_MINIMUM));
}

/* In runs of equal indices, which may ascend. A few are out of range, and so may the last ones be, as padding is. */
static const frit_node *roll_runs(generator *g, int64_t count, int64_t size) {
    frit_dtype dtype = one_in(g->d, 4) ? roll_dtype(g->d, FRIT_KIND_INTEGER) : FRIT_I32;
    int64_t *indices = FRIT_ARRAY(g->b->arena, int64_t, count), run = ROLL_AMONG(g->d, 1, 1, 3, 12, 50), index = 0;
    int64_t used = one_in(g->d, 4) ? roll(g->d, 0, count) : count;
    bool ascends = one_in(g->d, 2);
    for (int64_t i = 0; i < count; i++) {
        if (one_in(g->d, run))
            index = ascends ? i * size / count : roll(g->d, 0, size - 1);
        indices[i] = i >= used           ? size
                     : one_in(g->d, 200) ? ROLL_AMONG(g->d, -1, size, -size, INT32_MAX, INT64_MIN)
                                         : index;
    }
    char *elements = frit_arena_bytes(g->b->arena, (size_t)(count * frit_dtypes[dtype].bytes));
    for (int64_t i = 0; i < count; i++)
        frit_store_bits(dtype, elements + i * frit_dtypes[dtype].bytes, (uint64_t)indices[i]);
    return value_holding(g, (frit_type){dtype, FRIT_INTS(count, 1)}, elements);
}

/* x[indices], for a vector or a matrix. */
static const frit_node *take_rows(frit_builder *b, const frit_node *x, const frit_node *indices) {
    frit_dims sizes = frit_dims_of(x->type.shape), window = frit_dims_range(1, sizes.count - 1);
    sizes.at[0] = 1;
    frit_gather_attrs attrs = {FRIT_VIEW(window), FRIT_INTS(0), .start_index_map = FRIT_INTS(0), 1, FRIT_VIEW(sizes)};
    return frit_build(b, (frit_node){FRIT_OP_GATHER, FRIT_OPERANDS(x, indices), .attrs.gather = &attrs});
}

static const frit_node *put_rows(frit_builder *b, const frit_function *region, const frit_node *x,
                                 const frit_node *indices, const frit_node *updates, bool is_by_columns) {
    int listed = indices->type.shape.count - 1;
    frit_dims window = frit_dims_range(is_by_columns ? 0 : listed, x->type.shape.count - 1);
    frit_ints indexed = FRIT_INTS(is_by_columns);
    frit_scatter_attrs attrs = {FRIT_VIEW(window), indexed, .scatter_dims_to_operand_dims = indexed, listed};
    frit_node sketch = {FRIT_OP_SCATTER, FRIT_OPERANDS(x, indices, updates), .regions = &region, .region_count = 1,
                        .attrs.scatter = &attrs};
    return frit_build_result(b, frit_build(b, sketch), 0);
}

/* One column of pairs of indices, after gathers by constants have put the columns in another order. */
static const frit_node *pick_column(generator *g, const frit_node *pairs) {
    frit_gather_attrs attrs = {FRIT_INTS(0), FRIT_INTS(1), .start_index_map = FRIT_INTS(1), 1,
                               FRIT_INTS(pairs->type.shape.at[0], 1)};
    for (int64_t left = roll(g->d, 1, 2); left > 0; left--) {
        int32_t *order = FRIT_ARRAY(g->b->arena, int32_t, 2);
        order[0] = (int32_t)roll(g->d, -1, 2);
        order[1] = 1 - order[0];
        const frit_node *indices = frit_build_constant(g->b, (frit_type){FRIT_I32, FRIT_INTS(2, 1)}, order);
        pairs = frit_build(g->b, (frit_node){FRIT_OP_GATHER, FRIT_OPERANDS(pairs, indices), .attrs.gather = &attrs});
    }
    int64_t column = roll(g->d, 0, 1);
    return frit_build_slice_along(g->b, pairs, 1, column, column + 1);
}

void make_sparse_product(generator *g, const frit_node *unused) {
    (void)unused;
    frit_builder *b = g->b;
    frit_dtype dtype = roll_element_dtype(g, FRIT_KIND_NUMBER);
    int64_t width = ROLL_AMONG(g->d, 1, 1, 1, 1, 2, 3, 8, 20, 40), rank = 1 + (width > 1);
    int64_t work = g->is_large && !g->depth && one_in(g->d, 2)
                       ? roll(g->d, 60000, 80000) * (width > 3 ? roll(g->d, 1, 5) : 1)
                       : roll(g->d, 100, 3000);
    int64_t count = work / width, rows = one_in(g->d, 3) ? roll(g->d, 1, 30) : roll(g->d, 1, g->limit / width);
    const frit_node *indices = roll_runs(g, count, rows), *updates;
    frit_type type = {dtype, {(const int64_t[]){count, width}, (int)rank}};
    if (one_in(g->d, 2)) {
        const frit_node *columns = frit_build_convert(b, roll_runs(g, count, 50), indices->type.dtype);
        if (one_in(g->d, 2))
            columns = pick_column(g, frit_build_concatenate(b, FRIT_NODES(indices, columns), 2, 1));
        const frit_node *table = roll_values(g, (frit_type){dtype, {(const int64_t[]){50, width}, (int)rank}});
        if (rank == 2 && one_in(g->d, 2))
            table = frit_build_transpose(b, roll_values(g, (frit_type){dtype, FRIT_INTS(width, 50)}), FRIT_INTS(1, 0));
        updates = take_rows(b, table, columns);
        const frit_node *entries = small_whole_numbers(g, (frit_type){dtype, FRIT_INTS(count)});
        updates =
            frit_build_binary(b, FRIT_OP_MULTIPLY, updates, frit_build_broadcast(b, entries, type.shape, FRIT_INTS(0)));
    } else {
        updates = one_in(g->d, 4) ? frit_build_number(b, type, 1) : roll_values(g, type);
    }
    type.shape.at = (const int64_t[]){rows, width};
    const frit_node *x = one_in(g->d, 2) ? frit_build_number(b, type, 0) : roll_values(g, type);
    const frit_function *region =
        one_in(g->d, 5) ? frit_build_overwriter(b, dtype) : frit_build_combiner(b, roll_monoid(g, dtype), dtype);
    bool is_by_columns = rank == 2 && one_in(g->d, 4);
    if (is_by_columns) {
        x = frit_build_transpose(b, x, FRIT_INTS(1, 0));
        updates = frit_build_transpose(b, updates, FRIT_INTS(1, 0));
    }
    if (!is_by_columns && one_in(g->d, 3)) {
        int64_t lists = count % 3 ? 2 - count % 2 : 3;
        indices = frit_build_reshape(b, indices, FRIT_INTS(lists, count / lists, 1));
        updates =
            frit_build_reshape(b, updates, (frit_ints){(const int64_t[]){lists, count / lists, width}, (int)rank + 1});
    }
    const frit_node *y = put_rows(b, region, x, indices, updates, is_by_columns);
    offer(g, y);
    /* More with the same indices, which may start from the same array or from the last result. */
    while (one_in(g->d, 3)) {
        dtype = one_in(g->d, 2) ? dtype : roll_element_dtype(g, FRIT_KIND_NUMBER);
        region =
            one_in(g->d, 5) ? frit_build_overwriter(b, dtype) : frit_build_combiner(b, roll_monoid(g, dtype), dtype);
        y = put_rows(b, region, frit_build_convert(b, one_in(g->d, 4) ? y : x, dtype), indices,
                     small_whole_numbers(g, (frit_type){dtype, updates->type.shape}), is_by_columns);
        offer(g, y);
    }
}

/* Moves the elements that a mask keeps to the front, and takes the first few, as a neighbour list does. */
void make_compaction(generator *g, const frit_node *x) {
    frit_builder *b = g->b;
    int64_t count = frit_type_elements(x->type);
    if (count < 2)
        return;
    x = frit_build_reshape(b, x, FRIT_INTS(count));
    const frit_node *mask = value_of(g, (frit_type){FRIT_BOOL, x->type.shape}), *rows[2];
    const frit_node *places = frit_build_running_sum(b, frit_build_convert(b, mask, FRIT_I64), 0, one_in(g->d, 4));
    places = frit_build_select(b, mask, places, frit_build_number(b, places->type, (double)count - 1));
    for (int i = 0; i < 2; i++) {
        rows[i] = put_rows(b, frit_build_overwriter(b, x->type.dtype), frit_build_number(b, x->type, 2),
                           frit_build_reshape(b, places, FRIT_INTS(count, 1)), i ? value_of(g, x->type) : x, false);
        rows[i] = frit_build_broadcast(b, rows[i], FRIT_INTS(1, count), FRIT_INTS(1));
    }
    const frit_node *stacked = frit_build_concatenate(b, rows, (int)roll(g->d, 1, 2), 0);
    offer(g, frit_build_slice_along(b, stacked, 1, one_in(g->d, 5), roll(g->d, 1, count)));
}

void make_wide_window(generator *g, const frit_node *unused) {
    (void)unused;
    int rank = (int)roll(g->d, 1, 3);
    frit_dims shape = {0}, sizes = {0}, strides = {0}, bases = {0}, dilations = {0}, padding = {0};
    for (int d = 0; d < rank; d++) {
        frit_dims_push(&shape, rank == 1 ? roll(g->d, 300, 900) : rank == 2 ? roll(g->d, 8, 50) : roll(g->d, 4, 11));
        frit_dims_push(&sizes, one_in(g->d, 2 * rank) && rank > 1 ? 1 : roll(g->d, 2, frit_min(shape.at[d], 300)));
        frit_dims_push(&strides, ROLL_AMONG(g->d, 1, 1, 1, 1, 2, 3));
        frit_dims_push(&bases, ROLL_AMONG(g->d, 1, 1, 1, 1, 1, 1, 1, 2));
        frit_dims_push(&dilations, ROLL_AMONG(g->d, 1, 1, 1, 1, 2, 3));
        for (int side = 0; side < 2; side++)
            frit_dims_push(&padding, ROLL_AMONG(g->d, 0, sizes.at[d] / 2, sizes.at[d] / 2, 1, -1));
    }
    /* Scans pay only along a long dimension. */
    if (rank > 1 && one_in(g->d, 2)) {
        int64_t d = roll(g->d, 0, rank - 1);
        shape = frit_dims_filled(rank, roll(g->d, 2, 3));
        sizes = frit_dims_filled(rank, roll(g->d, 1, 2));
        padding = frit_dims_filled(2 * rank, roll(g->d, 0, 1));
        shape.at[d] = roll(g->d, 200, 300);
        sizes.at[d] = roll(g->d, 40, 70);
    }
    frit_dtype dtype = roll_element_dtype(g, FRIT_KIND_ARRAY);
    frit_op monoid = roll_monoid(g, dtype);
    const frit_function *region = frit_build_combiner(g->b, monoid, dtype);
    const frit_node *x = roll_values(g, (frit_type){dtype, FRIT_VIEW(shape)});
    const frit_node *init = frit_build_number(g->b, frit_scalar_type(dtype), (double)ROLL_AMONG(g->d, 0, 0, 1, 2));
    frit_window_attrs attrs = {FRIT_VIEW(sizes), FRIT_VIEW(strides), FRIT_VIEW(bases), FRIT_VIEW(dilations),
                               FRIT_VIEW(padding)};
    offer(g, frit_build(g->b, (frit_node){FRIT_OP_REDUCE_WINDOW, FRIT_OPERANDS(x, init), .regions = &region,
                                          .region_count = 1, .attrs.window = &attrs}));
}

/* first + step * iota, along one dimension of the type. */
static const frit_node *roll_progression(generator *g, frit_type type, int64_t dimension, int64_t first, int64_t step) {
    frit_builder *b = g->b;
    frit_type line = {type.dtype, FRIT_INTS(type.shape.at[dimension])};
    const frit_node *x =
        frit_build_binary(b, FRIT_OP_MULTIPLY, frit_build_iota(b, line, 0), frit_build_number(b, line, (double)step));
    x = frit_build_binary(b, FRIT_OP_SUBTRACT, x, frit_build_number(b, line, (double)-first));
    x = one_in(g->d, 12) ? frit_build_binary(b, FRIT_OP_MULTIPLY, x, x) : x;
    return frit_build_broadcast(b, x, type.shape, FRIT_INTS(dimension));
}

/* Evenly spaced windows, which now and then pass an end of the array. */
void make_gathered_windows(generator *g, const frit_node *unused) {
    (void)unused;
    frit_builder *b = g->b;
    int rank = (int)roll(g->d, 1, 3), axis = (int)roll(g->d, 0, rank - 1), listed = (int)roll(g->d, 1, 2);
    int64_t count = roll(g->d, 20, 300), size = roll(g->d, 2, 100), first = ROLL_AMONG(g->d, 0, 0, 0, 1, 5, -1);
    int64_t stride = ROLL_AMONG(g->d, 1, 1, 1, 2, 7, 0), dilation = listed == 2 ? ROLL_AMONG(g->d, 1, 1, 2) : 1;
    frit_dims shape = frit_dims_filled(rank, roll(g->d, 1, 2)), sizes = shape;
    shape.at[axis] =
        frit_max(first + (count - 1) * stride + (size - 1) * dilation + ROLL_AMONG(g->d, 1, 1, 1, 4, 0), size);
    sizes.at[axis] = listed == 2 ? 1 : size;
    frit_type type = {one_in(g->d, 2) ? FRIT_I32 : FRIT_I64, {(const int64_t[]){count, size}, listed}};
    const frit_node *indices = roll_progression(g, type, 0, first - 3 * (int64_t)(listed - 1), stride);
    if (listed == 2)
        indices = frit_build_binary(b, FRIT_OP_ADD, indices, roll_progression(g, type, 1, 3, dilation));
    indices = frit_build_select(b, frit_build_compare(b, FRIT_LT, indices, frit_build_number(b, type, 0)),
                                frit_build_number(b, type, 2), indices);
    frit_dims offsets = roll_dimensions(g->d, rank + 1, rank + 1 - listed);
    frit_gather_attrs attrs = {FRIT_VIEW(offsets),
                               {FRIT_INTS(axis).at, listed - 1},
                               .start_index_map = FRIT_INTS(axis),
                               listed,
                               FRIT_VIEW(sizes)};
    const frit_node *x = roll_values(g, (frit_type){roll_element_dtype(g, FRIT_KIND_NUMBER), FRIT_VIEW(shape)});
    x = frit_build(b, (frit_node){FRIT_OP_GATHER, FRIT_OPERANDS(x, indices), .attrs.gather = &attrs});
    int within = frit_ints_find(x->type.shape, size);
    offer(g, one_in(g->d, 4) ? x : frit_build_reduce(b, roll_monoid(g, x->type.dtype), x, FRIT_INTS(within)));
}

void make_long_stride(generator *g, const frit_node *unused) {
    (void)unused;
    int spatial = (int)ROLL_AMONG(g->d, 1, 1, 2, 2, 3), rank = spatial + 2;
    frit_dims input = roll_permutation(g->d, rank), kernel = roll_permutation(g->d, rank),
              output = roll_permutation(g->d, rank);
    frit_dims shape = {.count = rank}, taps = {.count = rank}, strides = {0}, padding = {0}, reversal = {0};
    shape.at[input.at[0]] = roll(g->d, 1, 2);
    shape.at[input.at[1]] = taps.at[kernel.at[0]] = roll(g->d, 1, 3);
    taps.at[kernel.at[1]] = roll(g->d, 1, 3);
    for (int i = 0; i < spatial; i++) {
        int64_t stride = spatial == 1 ? roll(g->d, 4, 24) : roll(g->d, 4 - spatial, 9 - 2 * spatial);
        int64_t length =
            one_in(g->d, 2) ? stride * roll(g->d, 1, 4 - spatial) : roll(g->d, 1, (4 - spatial) * stride + 1);
        frit_dims_push(&strides, stride);
        frit_dims_push(&reversal, one_in(g->d, 3));
        taps.at[kernel.at[2 + i]] = length;
        shape.at[input.at[2 + i]] = roll(g->d, 6, 12) / spatial;
        for (int side = 0; side < 2; side++)
            frit_dims_push(&padding, one_in(g->d, 2) ? length - 1 : roll(g->d, -2, length + stride));
    }
    frit_dims ones = frit_dims_filled(spatial, 1);
    frit_convolution_attrs attrs = {FRIT_VIEW(ones),
                                    FRIT_VIEW(padding),
                                    FRIT_VIEW(strides),
                                    FRIT_VIEW(ones),
                                    FRIT_VIEW(reversal),
                                    input.at[0],
                                    input.at[1],
                                    {input.at + 2, spatial},
                                    kernel.at[0],
                                    kernel.at[1],
                                    {kernel.at + 2, spatial},
                                    output.at[0],
                                    output.at[1],
                                    {output.at + 2, spatial},
                                    1,
                                    1,
                                    FRIT_NO_INTS};
    frit_dtype dtype = (frit_dtype)ROLL_AMONG(g->d, FRIT_F32, FRIT_F32, FRIT_F64, FRIT_BF16, FRIT_F16);
    const frit_node *x = roll_values(g, (frit_type){dtype, FRIT_VIEW(shape)});
    const frit_node *y = small_whole_numbers(g, (frit_type){dtype, FRIT_VIEW(taps)});
    offer(g, frit_build(g->b, (frit_node){FRIT_OP_CONVOLUTION, FRIT_OPERANDS(x, y), .type.dtype = roll_wider(g, dtype),
                                          .attrs.convolution = &attrs}));
}

/* The table need not be sorted: any way of searching must probe the same elements. */
void make_binary_search(generator *g, const frit_node *x) {
    enum { TABLE, QUERIES, COUNTER, LOW, HIGH, CARRIES };
    int64_t count = frit_type_elements(x->type), size = one_in(g->d, 2) ? roll(g->d, 1, 40) : roll(g->d, 1, 1500);
    if (frit_dtype_is(x->type.dtype, FRIT_KIND_COMPLEX))
        return;
    frit_type table = {x->type.dtype, FRIT_INTS(size)},
              places = {one_in(g->d, 2) ? FRIT_U32 : FRIT_I32, FRIT_INTS(count)};
    const frit_node *starts[CARRIES] = {[TABLE] = value_holding(g, table, roll_elements(g->d, g->b->arena, table)),
                                        [QUERIES] = frit_build_reshape(g->b, x, places.shape),
                                        [COUNTER] = frit_build_number(g->b, frit_scalar_type(FRIT_I32), 0),
                                        [LOW] = one_in(g->d, 6) ? indices_of(g, places, size)
                                                                : frit_build_number(g->b, places, 0),
                                        [HIGH] = frit_build_number(g->b, places, (double)size)};
    frit_builder test = frit_builder_nested(g->b), step = frit_builder_nested(g->b), *b = &step;
    const frit_node *tested[CARRIES], *c[CARRIES];
    for (int k = 0; k < CARRIES; k++) {
        tested[k] = frit_build_parameter(&test, starts[k]->type);
        c[k] = frit_build_parameter(b, starts[k]->type);
    }
    const frit_node *trips = frit_build_number(&test, starts[COUNTER]->type, (double)roll(g->d, 1, 12));
    const frit_node *goes_on = frit_build_compare(&test, FRIT_LT, tested[COUNTER], trips);
    const frit_node *middle = frit_build_binary(b, FRIT_OP_DIVIDE, frit_build_binary(b, FRIT_OP_ADD, c[LOW], c[HIGH]),
                                                frit_build_number(b, places, 2));
    const frit_node *probed = take_rows(b, c[TABLE], frit_build_reshape(b, middle, FRIT_INTS(count, 1)));
    if (one_in(g->d, 2))
        probed = frit_build_select(b, frit_build_compare(b, FRIT_NE, probed, probed),
                                   frit_build_number(b, probed->type, 1), probed);
    const frit_node *is_left = frit_build_compare(b, one_in(g->d, 2) ? FRIT_LT : FRIT_LE, c[QUERIES], probed);
    c[LOW] = frit_build_select(b, is_left, c[LOW], middle);
    c[HIGH] = frit_build_select(b, is_left, middle, c[HIGH]);
    c[COUNTER] = frit_build_binary(b, FRIT_OP_ADD, c[COUNTER], frit_build_number(b, c[COUNTER]->type, 1));
    const frit_function *regions[] = {frit_builder_end(&test, (frit_str){0}, &goes_on, 1),
                                      frit_builder_end(b, (frit_str){0}, c, CARRIES)};
    const frit_node *loop = frit_build(g->b, (frit_node){FRIT_OP_WHILE, .operands = starts, .operand_count = CARRIES,
                                                         .regions = regions, .region_count = 2});
    for (int k = one_in(g->d, 3) ? LOW : HIGH; k <= HIGH; k++)
        offer(g, frit_build_result(g->b, loop, k));
}
