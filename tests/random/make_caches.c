/* Makers of the many ways to change a small part of a large array, as programs do to a key-value cache. */
#include "random/generator.h"

enum { MAX_NESTING = 2, CARRIES = 5 };

static const frit_node *roll_version(generator *g, const frit_node *x, int nesting);

static const frit_node *last_offered(generator *g, const frit_node *otherwise) {
    const frit_node *last = g->pool.at[g->pool.count - 1];
    return frit_type_equal(last->type, otherwise->type) ? last : otherwise;
}

static int longest_dimension(frit_ints shape) {
    int longest = 0;
    for (int d = 0; d < shape.count; d++)
        longest = shape.at[d] > shape.at[longest] ? d : longest;
    return longest;
}

static const frit_node *roll_index(generator *g, frit_ints shape, int64_t last) {
    return indices_of(g, (frit_type){one_in(g->d, 5) ? FRIT_I64 : FRIT_I32, shape}, last);
}

static const frit_node *row_along(generator *g, const frit_node *x, int axis) {
    frit_dims sizes = frit_dims_of(x->type.shape);
    sizes.at[axis] = 1;
    return value_of(g, (frit_type){x->type.dtype, FRIT_VIEW(sizes)});
}

/* One row along the axis at each of the indices, which are a scalar or have one for each of the first dimension. */
static const frit_node *scatter_rows(generator *g, const frit_node *x, int axis, const frit_node *indices,
                                     const frit_node *rows, bool overwrites) {
    int batch = indices->type.shape.count;
    frit_dims window = frit_dims_range(batch, x->type.shape.count - batch), batching = frit_dims_range(0, batch);
    frit_scatter_attrs attrs = {FRIT_VIEW(window), FRIT_NO_INTS, FRIT_VIEW(batching),   FRIT_VIEW(batching),
                                FRIT_INTS(axis),   batch,        .unique_indices = true};
    frit_builder b = frit_builder_nested(g->b);
    const frit_node *old = frit_build_parameter(&b, frit_scalar_type(x->type.dtype));
    const frit_node *next = frit_build_parameter(&b, old->type);
    next = overwrites ? next : frit_build_binary(&b, FRIT_OP_ADD, old, next);
    const frit_function *region = frit_builder_end(&b, (frit_str){0}, &next, 1);
    frit_node scatter = {.op = FRIT_OP_SCATTER,
                         FRIT_OPERANDS(x, indices, rows),
                         .regions = &region,
                         .region_count = 1,
                         .attrs.scatter = &attrs};
    return frit_build_result(g->b, frit_build(g->b, scatter), 0);
}

/* A sum with zeros may leave a -0 as it is, so it is only for integers. */
static const frit_node *update_by_mask(generator *g, const frit_node *x, int axis, const frit_node *position) {
    frit_builder *b = g->b;
    frit_ints shape = x->type.shape;
    frit_dims batch = frit_dims_range(0, position->type.shape.count);
    const frit_node *iota = frit_build_iota(b, (frit_type){position->type.dtype, FRIT_INTS(shape.at[axis])}, 0);
    bool is_equal = !one_in(g->d, 4);
    const frit_node *mask =
        frit_build_compare(b, is_equal ? FRIT_EQ : FRIT_NE, frit_build_broadcast(b, iota, shape, FRIT_INTS(axis)),
                           frit_build_broadcast(b, position, shape, FRIT_VIEW(batch)));
    const frit_node *fresh =
        one_in(g->d, 4) ? frit_build_reverse(b, x, FRIT_INTS(axis)) : fit(g, row_along(g, x, axis), x->type);
    const frit_node *other = x;
    bool is_sum = frit_dtype_is(x->type.dtype, FRIT_KIND_INTEGER) && one_in(g->d, 2);
    if (is_sum)
        other = frit_build_number(b, x->type, 0);
    else if (x->type.dtype == FRIT_F32 && one_in(g->d, 3))
        other = frit_build_binary(b, FRIT_OP_MULTIPLY, x,
                                  frit_build_binary(b, FRIT_OP_SUBTRACT, frit_build_number(b, x->type, 1),
                                                    frit_build_convert(b, mask, FRIT_F32)));
    const frit_node *chosen = frit_build_select(b, mask, is_equal ? fresh : other, is_equal ? other : fresh);
    return is_sum ? frit_build_binary(b, FRIT_OP_ADD, x, chosen) : chosen;
}

static const frit_node *update_row(generator *g, const frit_node *x) {
    frit_ints shape = x->type.shape;
    int axis = longest_dimension(shape);
    const frit_node *position = roll_index(g, (frit_ints){shape.at, axis && one_in(g->d, 2)}, shape.at[axis] - 1);
    if (one_in(g->d, 3))
        return update_by_mask(g, x, axis, position);
    if (position->type.shape.count || one_in(g->d, 3))
        return scatter_rows(g, x, axis, position, row_along(g, x, axis), one_in(g->d, 2));
    return frit_build_dynamic_update_along(g->b, x, row_along(g, x, axis), axis, position);
}

/* Something reads a version, so that it must exist as it was written. */
static const frit_node *maybe_read(generator *g, const frit_node *x) {
    if (one_in(g->d, 3))
        offer(g, frit_build_reduce(g->b, FRIT_OP_MAXIMUM, x, FRIT_INTS(longest_dimension(x->type.shape))));
    else if (one_in(g->d, 12))
        offer(g, x);
    else if (one_in(g->d, 6))
        (one_in(g->d, 2) ? make_slice : make_dynamic_slice)(g, x);
    return x;
}

static const frit_node *roll_condition(generator *g, frit_ints shape) {
    frit_dims leading = frit_dims_range(0, (int)roll(g->d, 0, one_in(g->d, 4) ? shape.count : 1));
    const frit_node *bits = roll_index(g, (frit_ints){shape.at, leading.count}, 1);
    const frit_node *holds = frit_build_compare(g->b, FRIT_GT, bits, frit_build_bits(g->b, bits->type, 0));
    return frit_build_broadcast(g->b, holds, shape, FRIT_VIEW(leading));
}

static const frit_node *select_between(generator *g, const frit_node *x, const frit_node *y) {
    bool swaps = one_in(g->d, 3);
    return frit_build_select(g->b, roll_condition(g, x->type.shape), swaps ? y : x, swaps ? x : y);
}

static generator begin_inner(const generator *outer, frit_builder *b, const frit_node *const *operands, int count) {
    generator g = {outer->d, b, .depth = outer->depth + 1, .limit = outer->limit, .is_large = outer->is_large};
    *b = frit_builder_nested(outer->b);
    for (int i = 0; i < count; i++)
        FRIT_PUSH(b->arena, g.pool, frit_build_parameter(b, operands[i]->type));
    return g;
}

/* Adds what the region read last to a running total, so that it is not dead. */
static const frit_node *add_latest(generator *g, const frit_node *total) {
    return frit_build_binary(g->b, FRIT_OP_MAXIMUM, total, fit(g, g->pool.at[g->pool.count - 1], total->type));
}

static const frit_node *update_in_case(generator *g, const frit_node *x, int nesting) {
    const frit_node *operands[] = {indices_of(g, frit_scalar_type(FRIT_I32), 1), roll_index(g, FRIT_NO_INTS, 9),
                                   value_of(g, (frit_type){x->type.dtype, FRIT_INTS(5)}), x};
    const frit_function *branches[2];
    for (int i = 0; i < 2; i++) {
        frit_builder b;
        generator inner = begin_inner(g, &b, operands + 1, 3);
        const frit_node *results[] = {inner.pool.at[2], inner.pool.at[1]};
        results[0] = one_in(g->d, 3) ? results[0] : roll_version(&inner, results[0], nesting);
        results[1] = add_latest(&inner, results[1]);
        branches[i] = frit_builder_end(&b, (frit_str){0}, results, 2);
    }
    const frit_node *choice = frit_build(
        g->b,
        (frit_node){
            .op = FRIT_OP_CASE, .operands = operands, .operand_count = 4, .regions = branches, .region_count = 2});
    offer(g, frit_build_result(g->b, choice, 1));
    return frit_build_result(g->b, choice, 0);
}

/* The carries are a counter, an index, a total, and two arrays. The first array is updated, or with `axis` not negative
 * is scanned along that into the second. */
static const frit_node *update_in_loop(generator *g, const frit_node *x, int axis, int nesting) {
    const frit_node *starts[CARRIES] = {
        frit_build_bits(g->b, frit_scalar_type(FRIT_I32), 0), roll_index(g, FRIT_NO_INTS, 9),
        value_of(g, (frit_type){x->type.dtype, FRIT_INTS(5)}), x, frit_build_number(g->b, x->type, 1)};
    int64_t trips = axis < 0 ? roll(g->d, 0, 3) : x->type.shape.at[axis] - one_in(g->d, 10);
    frit_builder test, b;
    generator inner = begin_inner(g, &test, starts, CARRIES);
    const frit_node *goes_on =
        frit_build_compare(&test, FRIT_LT, inner.pool.at[0], frit_build_bits(&test, starts[0]->type, (uint64_t)trips));

    inner = begin_inner(g, &b, starts, CARRIES);
    const frit_node **ends = FRIT_COPY(b.arena, const frit_node *, inner.pool.at, CARRIES), *at = ends[0];
    inner.pool.count = one_in(g->d, 10) ? CARRIES : 3;
    if (axis < 0) {
        ends[3] = roll_version(&inner, ends[3], nesting);
    } else {
        if (one_in(g->d, 3))
            at = frit_build_binary(&b, FRIT_OP_SUBTRACT, frit_build_bits(&b, at->type, (uint64_t)trips - 1), at);
        const frit_node *layer = frit_build_dynamic_slice_along(&b, ends[3], axis, at, 1);
        ends[4] = frit_build_dynamic_update_along(&b, ends[4], roll_version(&inner, layer, nesting), axis, at);
    }
    ends[0] = frit_build_binary(&b, FRIT_OP_ADD, ends[0], frit_build_bits(&b, at->type, 1));
    ends[2] = add_latest(&inner, ends[2]);
    const frit_function *regions[] = {frit_builder_end(&test, (frit_str){0}, &goes_on, 1),
                                      frit_builder_end(&b, (frit_str){0}, ends, CARRIES)};
    const frit_node *loop = frit_build(
        g->b,
        (frit_node){
            .op = FRIT_OP_WHILE, .operands = starts, .operand_count = CARRIES, .regions = regions, .region_count = 2});
    offer(g, frit_build_result(g->b, loop, 2));
    return frit_build_result(g->b, loop, axis < 0 ? 3 : 4);
}

/* Takes layers out of the stack, all before any is put back, and updates each. */
static const frit_node *update_layers(generator *g, const frit_node *x, int axis, int nesting) {
    int64_t count = x->type.shape.at[axis];
    const frit_node *layers[4], *places[4], *stack = x;
    bool is_whole = count <= 4 && one_in(g->d, 3);
    int taken = (int)(is_whole ? count : roll(g->d, 1, 2));
    for (int i = 0; i < taken; i++) {
        places[i] = is_whole || one_in(g->d, 2) ? frit_build_bits(g->b, frit_scalar_type(FRIT_I32),
                                                                  (uint64_t)(is_whole ? i : roll(g->d, 0, count)))
                                                : roll_index(g, FRIT_NO_INTS, count - 1);
        layers[i] = roll_version(g, frit_build_dynamic_slice_along(g->b, x, axis, places[i], 1), nesting);
    }
    if (is_whole)
        return frit_build_concatenate(g->b, layers, taken, axis);
    for (int i = 0; i < taken; i++) {
        stack = one_in(g->d, 3) ? scatter_rows(g, stack, axis, places[i], layers[i], true)
                                : frit_build_dynamic_update_along(g->b, stack, layers[i], axis, places[i]);
        maybe_read(g, layers[i]);
    }
    return stack;
}

static const frit_node *update_rearranged(generator *g, const frit_node *x, int nesting) {
    if (one_in(g->d, 2)) {
        frit_dims order = roll_permutation(g->d, x->type.shape.count), back = frit_dims_inverse(FRIT_VIEW(order));
        const frit_node *turned = frit_build_transpose(g->b, x, FRIT_VIEW(order));
        return frit_build_transpose(g->b, roll_version(g, turned, nesting), FRIT_VIEW(back));
    }
    int64_t rows = x->type.shape.at[roll(g->d, 0, x->type.shape.count - 1)];
    const frit_node *flat = frit_build_reshape(g->b, x, FRIT_INTS(rows, frit_type_elements(x->type) / rows));
    return frit_build_reshape(g->b, roll_version(g, flat, nesting), x->type.shape);
}

static const frit_node *roll_change(generator *g, const frit_node *x, int nesting) {
    int axis = (int)roll(g->d, 0, 1);
    bool has_layers = x->type.shape.at[axis] > 1 && x->type.shape.at[axis] <= 4;
    switch (nesting > MAX_NESTING ? roll(g->d, 0, 2) : roll(g->d, has_layers ? 2 : 0, has_layers ? 13 : 8)) {
    case 2: (one_in(g->d, 2) ? make_scatter : make_update_slice)(g, x); return last_offered(g, x);
    case 3: return roll_version(g, roll_version(g, x, nesting + 1), nesting + 1);
    case 4: return select_between(g, roll_version(g, x, nesting), x);
    case 5: {
        const frit_node *first = roll_version(g, x, nesting + 1);
        return select_between(g, first, roll_version(g, x, nesting + 1));
    }
    case 6: return update_in_case(g, x, nesting + 1);
    case 7:
        return one_in(g->d, 2) ? update_in_loop(g, x, -1, nesting + 1)
                               : select_between(g, update_in_loop(g, x, -1, MAX_NESTING + 1), x);
    case 8: return update_rearranged(g, x, nesting + 1);
    case 9:
    case 10: return update_in_loop(g, x, axis, nesting + 1);
    case 11:
    case 12:
    case 13: return update_layers(g, x, axis, nesting + 1);
    default: return update_row(g, x);
    }
}

static const frit_node *roll_version(generator *g, const frit_node *x, int nesting) {
    return maybe_read(g, roll_change(g, x, nesting));
}

void make_cache(generator *g, const frit_node *x) {
    frit_dims shape = frit_dims_of(FRIT_INTS(roll(g->d, 1, 3), roll(g->d, 1, 3), roll(g->d, 24, 70), roll(g->d, 1, 4)));
    shape.count -= one_in(g->d, 4);
    frit_type type = {frit_dtype_is(x->type.dtype, FRIT_KIND_COMPLEX) ? FRIT_F32 : x->type.dtype, FRIT_VIEW(shape)};
    const frit_node *cache =
        one_in(g->d, 2) ? value_holding(g, type, roll_elements(g->d, g->b->arena, type)) : fit(g, x, type);
    offer(g, roll_version(g, cache, 0));
}
