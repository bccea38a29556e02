/* Makers of programs that work on an array in place, as scientific code does: loops over its rows, columns and
 * elements, sums and updates under masks, and sums with sparse terms. */
#include "ir/lookups.h"
#include "random/generator.h"

enum { MAX_NESTING = 2, MAX_TERM_DEPTH = 3 };

/* What a statement can see. These are also the carries of each loop, and the operands of each case. */
enum { COUNTER, OUTER, ARRAY, TABLE, VARIABLES };

typedef struct scope {
    generator *g;
    const frit_node *at[VARIABLES];
    int thin_axis; /* If not negative, every statement works on one index along it. */
} scope;

typedef struct window {
    frit_dims sizes;
    const frit_node *starts[POOL_RANK];
} window;

typedef const frit_node *statement(scope *s);
static statement roll_statement, roll_term;

static const frit_node *with_number(frit_builder *b, frit_op op, const frit_node *x, int64_t number) {
    return frit_build_binary(b, op, x, frit_build_bits(b, x->type, (uint64_t)number));
}

static const frit_node *near_counter(const scope *s, int64_t last) {
    generator *g = s->g;
    const frit_node *x = s->at[one_in(g->d, 3) ? OUTER : COUNTER];
    switch (roll(g->d, 0, 11)) {
    case 0: return indices_of(g, x->type, last);
    case 1: return frit_build_binary(g->b, FRIT_OP_SUBTRACT, frit_build_bits(g->b, x->type, (uint64_t)last), x);
    case 2: return with_number(g->b, FRIT_OP_MULTIPLY, x, roll(g->d, 2, last / 3 + 2));
    case 3: return with_number(g->b, one_in(g->d, 2) ? FRIT_OP_REMAINDER : FRIT_OP_DIVIDE, x, roll(g->d, 1, 4));
    case 4: return with_number(g->b, one_in(g->d, 2) ? FRIT_OP_MINIMUM : FRIT_OP_MAXIMUM, x, roll(g->d, 0, 4));
    case 5:
    case 6: return with_number(g->b, FRIT_OP_ADD, x, ROLL_AMONG(g->d, -1, -1, 1, 1, 2, last / 2, last - 1));
    default: return x;
    }
}

/* With the guards that JAX puts around an index. */
static const frit_node *guarded(generator *g, const frit_node *x, int64_t size, frit_dtype dtype) {
    if (one_in(g->d, 4))
        x = frit_build_convert(g->b, x, one_in(g->d, 8) ? FRIT_U8 : FRIT_I32);
    if (!one_in(g->d, 4))
        x = frit_build_select(g->b, frit_build_compare(g->b, FRIT_LT, x, frit_build_bits(g->b, x->type, 0)),
                              with_number(g->b, FRIT_OP_ADD, x, size), x);
    return frit_build_convert(g->b, x, dtype);
}

static window window_of_size(const scope *s, frit_dims sizes) {
    generator *g = s->g;
    frit_ints shape = s->at[ARRAY]->type.shape;
    frit_type index = frit_scalar_type(one_in(g->d, 2) ? FRIT_I32 : FRIT_I64);
    window w = {.sizes = sizes};
    for (int d = 0; d < shape.count; d++) {
        int64_t room = shape.at[d] - sizes.at[d];
        w.starts[d] = room && !one_in(g->d, sizes.at[d] > 1 ? 2 : 10)
                          ? guarded(g, near_counter(s, room), shape.at[d], index.dtype)
                          : frit_build_bits(g->b, index, (uint64_t)roll(g->d, 0, frit_min(room, 1)));
    }
    return w;
}

static window roll_window(const scope *s, int64_t longest) {
    frit_dims sizes = frit_dims_of(s->at[ARRAY]->type.shape);
    int thin_axis = s->thin_axis < 0 ? (int)roll(s->g->d, 0, sizes.count) : s->thin_axis;
    for (int d = 0; d < sizes.count; d++) {
        int64_t size = d == thin_axis ? 1 : ROLL_AMONG(s->g->d, 1, 2, sizes.at[d] - 2, longest, longest, longest);
        sizes.at[d] = frit_max(frit_min(frit_min(size, longest), sizes.at[d]), 1);
    }
    return window_of_size(s, sizes);
}

static const frit_node *index_vector(frit_builder *b, const window *w) {
    const frit_node *parts[POOL_RANK];
    for (int d = 0; d < w->sizes.count; d++)
        parts[d] = frit_build_broadcast(b, w->starts[d], FRIT_INTS(1), FRIT_NO_INTS);
    return frit_build_concatenate(b, parts, w->sizes.count, 0);
}

static const frit_node *read_window(generator *g, const frit_node *x, const window *w) {
    frit_dims all = frit_dims_range(0, w->sizes.count);
    if (one_in(g->d, 8)) {
        frit_gather_attrs attrs = {FRIT_VIEW(all), .start_index_map = FRIT_VIEW(all),
                                   .slice_sizes = FRIT_VIEW(w->sizes)};
        return frit_build(
            g->b, (frit_node){.op = FRIT_OP_GATHER, FRIT_OPERANDS(x, index_vector(g->b, w)), .attrs.gather = &attrs});
    }
    const frit_node *operands[1 + POOL_RANK] = {x};
    memcpy(operands + 1, w->starts, sizeof w->starts);
    return frit_build(g->b, (frit_node){FRIT_OP_DYNAMIC_SLICE, .operands = operands, .operand_count = 1 + all.count,
                                        .attrs.dynamic_slice = &(frit_dynamic_slice_attrs){FRIT_VIEW(w->sizes)}});
}

static const frit_node *scatter(generator *g, const frit_node *x, const frit_node *indices, const frit_node *values,
                                frit_scatter_attrs attrs) {
    frit_op op =
        (frit_op)ROLL_AMONG(g->d, FRIT_OP_COUNT, FRIT_OP_COUNT, FRIT_OP_ADD, FRIT_OP_ADD, FRIT_OP_ADD, FRIT_OP_MAXIMUM);
    const frit_function *region =
        op == FRIT_OP_COUNT ? frit_build_overwriter(g->b, x->type.dtype) : frit_build_combiner(g->b, op, x->type.dtype);
    frit_node sketch = {.op = FRIT_OP_SCATTER,
                        FRIT_OPERANDS(x, indices, values),
                        .regions = &region,
                        .region_count = 1,
                        .attrs.scatter = &attrs};
    return frit_build_result(g->b, frit_build(g->b, sketch), 0);
}

static const frit_node *write_window(generator *g, const frit_node *x, const window *w, const frit_node *values) {
    frit_dims all = frit_dims_range(0, w->sizes.count);
    if (one_in(g->d, 2))
        return scatter(g, x, index_vector(g->b, w), values,
                       (frit_scatter_attrs){FRIT_VIEW(all), .scatter_dims_to_operand_dims = FRIT_VIEW(all)});
    const frit_node *operands[2 + POOL_RANK] = {x, values};
    memcpy(operands + 2, w->starts, sizeof w->starts);
    return frit_build(
        g->b, (frit_node){.op = FRIT_OP_DYNAMIC_UPDATE_SLICE, .operands = operands, .operand_count = 2 + all.count});
}

static const frit_node *roll_test(const scope *s, frit_ints shape) {
    generator *g = s->g;
    int axis = (int)roll(g->d, 0, shape.count - 1), other = (int)roll(g->d, 0, shape.count - 1);
    axis = shape.at[axis] < shape.at[other] ? other : axis;
    frit_dtype dtype =
        (frit_dtype)ROLL_AMONG(g->d, FRIT_I32, FRIT_I32, FRIT_I32, FRIT_I64, FRIT_I64, FRIT_U32, FRIT_I8, FRIT_U64);
    const frit_node *place = frit_build_iota(g->b, (frit_type){dtype, FRIT_INTS(shape.at[axis])}, 0);
    if (one_in(g->d, 4))
        place = with_number(g->b, one_in(g->d, 2) ? FRIT_OP_ADD : FRIT_OP_SUBTRACT, place,
                            ROLL_AMONG(g->d, 1, 5, INT32_MAX - 9));
    if (one_in(g->d, 6))
        place = one_in(g->d, 2) ? frit_build_reverse(g->b, place, FRIT_INTS(0))
                                : frit_build_binary(g->b, FRIT_OP_ADD, place, place);
    place = frit_build_broadcast(g->b, place, shape, FRIT_INTS(axis));
    const frit_node *limit =
        one_in(g->d, 2) ? indices_of(g, frit_scalar_type(dtype), shape.at[axis]) : near_counter(s, shape.at[axis]);
    limit = frit_build_broadcast(g->b, frit_build_convert(g->b, limit, dtype), shape, FRIT_NO_INTS);
    other = (int)roll(g->d, 0, shape.count - 1);
    if (one_in(g->d, 5))
        limit = frit_build_binary(g->b, FRIT_OP_ADD, frit_build_iota(g->b, limit->type, other), limit);
    else if (one_in(g->d, 5))
        limit =
            frit_build_broadcast(g->b, indices_of(g, (frit_type){dtype, FRIT_INTS(shape.at[other])}, shape.at[axis]),
                                 shape, FRIT_INTS(other));
    bool swaps = one_in(g->d, 3);
    return frit_build_compare(g->b, (frit_direction)roll(g->d, FRIT_EQ, FRIT_LT), swaps ? limit : place,
                              swaps ? place : limit);
}

static const frit_node *roll_mask(const scope *s, frit_ints shape) {
    const frit_node *mask = roll_test(s, shape);
    while (one_in(s->g->d, 3))
        mask = frit_build_binary(s->g->b, one_in(s->g->d, 5) ? FRIT_OP_OR : FRIT_OP_AND, mask, roll_test(s, shape));
    if (one_in(s->g->d, 8))
        mask = frit_build_binary(s->g->b, FRIT_OP_OR, mask, value_of(s->g, frit_scalar_type(FRIT_BOOL)));
    return one_in(s->g->d, 8) ? frit_build_unary(s->g->b, FRIT_OP_NOT, mask) : mask;
}

static const frit_node *choose(generator *g, const frit_node *mask, const frit_node *x, const frit_node *otherwise) {
    bool swaps = one_in(g->d, 4);
    return frit_build_select(g->b, mask, swaps ? otherwise : x, swaps ? x : otherwise);
}

static const frit_node *masked(generator *g, const frit_node *mask, const frit_node *x) {
    if (one_in(g->d, 6))
        return frit_build_binary(g->b, FRIT_OP_MULTIPLY, x, frit_build_convert(g->b, mask, x->type.dtype));
    return choose(g, mask, x, frit_build_number(g->b, x->type, one_in(g->d, 6) ? 1 : 0));
}

static const frit_node *rolled(const scope *s, const frit_node *x) {
    int axis = (int)roll(s->g->d, 0, x->type.shape.count - 1);
    int64_t size = x->type.shape.at[axis];
    const frit_node *reversed = frit_build_reverse(s->g->b, x, FRIT_INTS(axis)), *parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] = one_in(s->g->d, 3) ? reversed : x;
    x = frit_build_concatenate(s->g->b, parts, (int)roll(s->g->d, 2, 3), axis);
    return frit_build_dynamic_slice_along(s->g->b, x, axis, near_counter(s, size), size);
}

/* As large as the window, and perhaps read from the array that is about to be written. */
static const frit_node *roll_operand(const scope *s, const window *w) {
    generator *g = s->g;
    window other = one_in(g->d, 3) ? *w : window_of_size(s, w->sizes);
    const frit_node *x = read_window(g, s->at[one_in(g->d, 3) ? TABLE : ARRAY], &other);
    if (one_in(g->d, 10))
        return frit_build_reverse(g->b, x, FRIT_INTS(roll(g->d, 0, w->sizes.count - 1)));
    if (one_in(g->d, 8)) {
        other = window_of_size(s, frit_dims_filled(w->sizes.count, 1));
        return fit(g, read_window(g, s->at[ARRAY], &other), x->type);
    }
    return one_in(g->d, 8) ? rolled(s, x) : x;
}

static const frit_node *roll_formula(const scope *s, const window *w) {
    const frit_node *x = roll_operand(s, w);
    for (int64_t count = roll(s->g->d, 0, 2); count > 0; count--)
        x = frit_build_binary(s->g->b, one_in(s->g->d, 4) ? FRIT_OP_MAXIMUM : FRIT_OP_ADD, x, roll_operand(s, w));
    return x;
}

static const frit_node *assign_window(scope *s) {
    generator *g = s->g;
    window w = roll_window(s, INT32_MAX);
    const frit_node *values = roll_formula(s, &w), *old = read_window(g, s->at[ARRAY], &w);
    if (one_in(g->d, 3))
        values = choose(g, roll_mask(s, values->type.shape), values, old);
    else if (one_in(g->d, 3))
        values = masked(g, roll_mask(s, values->type.shape), values);
    return write_window(g, s->at[ARRAY], &w,
                        one_in(g->d, 4) ? frit_build_binary(g->b, FRIT_OP_ADD, old, values) : values);
}

static const frit_node *assign_under_mask(scope *s) {
    generator *g = s->g;
    const frit_node *x = s->at[ARRAY], *mask = roll_mask(s, x->type.shape);
    window all = window_of_size(s, frit_dims_of(x->type.shape));
    const frit_node *values =
        one_in(g->d, 3) ? roll_formula(s, &all) : frit_build_binary(g->b, FRIT_OP_ADD, x, s->at[TABLE]);
    if (one_in(g->d, 2))
        return choose(g, mask, values, x);
    frit_op op = x->type.dtype == FRIT_BOOL || one_in(g->d, 2) ? FRIT_OP_ADD : FRIT_OP_SUBTRACT;
    return frit_build_binary(g->b, one_in(g->d, 6) ? FRIT_OP_MULTIPLY : op, x, masked(g, mask, values));
}

/* A dot of these two along some dimensions, or the same as a sum of products. */
static const frit_node *multiply_along(generator *g, const frit_node *x, const frit_node *y, frit_ints along) {
    if (x->type.dtype == FRIT_BOOL || one_in(g->d, 2))
        return frit_build_reduce(g->b, FRIT_OP_ADD, frit_build_binary(g->b, FRIT_OP_MULTIPLY, x, y), along);
    frit_dims batch = frit_dims_other(x->type.shape.count, along, FRIT_NO_INTS);
    frit_dot_attrs attrs = {FRIT_VIEW(batch), FRIT_VIEW(batch), along, .rhs_contracting_dimensions = along};
    return frit_build(
        g->b, (frit_node){.op = FRIT_OP_DOT, FRIT_OPERANDS(x, y), .type.dtype = x->type.dtype, .attrs.dot = &attrs});
}

static const frit_node *reduce_under_mask(const scope *s, const window *w) {
    generator *g = s->g;
    const frit_node *x = roll_operand(s, w), *y = roll_operand(s, w), *mask = roll_mask(s, x->type.shape);
    frit_dims along = roll_dimensions(g->d, w->sizes.count, (int)roll(g->d, 1, w->sizes.count));
    if (one_in(g->d, 2)) {
        frit_op monoid =
            (frit_op)ROLL_AMONG(g->d, FRIT_OP_ADD, FRIT_OP_ADD, FRIT_OP_MAXIMUM, FRIT_OP_MINIMUM, FRIT_OP_MULTIPLY);
        x = one_in(g->d, 2) ? masked(g, mask, x) : choose(g, mask, x, frit_build_identity(g->b, x->type, monoid));
        return frit_build_reduce(g->b, monoid, x, FRIT_VIEW(along));
    }
    /* As in a sparse product, the other factor may be the same element wherever the mask is false. */
    if (one_in(g->d, 3))
        y = choose(g, mask, y, fit(g, value_of(g, frit_scalar_type(y->type.dtype)), y->type));
    else if (!one_in(g->d, 3))
        y = masked(g, one_in(g->d, 6) ? roll_mask(s, x->type.shape) : mask, y);
    return multiply_along(g, masked(g, mask, x), y, FRIT_VIEW(along));
}

static const frit_node *assign_reduction(scope *s) {
    window from = roll_window(s, INT32_MAX), to = roll_window(s, one_in(s->g->d, 2) ? 1 : INT32_MAX);
    const frit_node *sums = reduce_under_mask(s, &from);
    return write_window(s->g, s->at[ARRAY], &to, fit(s->g, sums, (frit_type){sums->type.dtype, FRIT_VIEW(to.sizes)}));
}

static scope begin_scope(const scope *outer, generator *g, frit_builder *b) {
    const generator *from = outer->g;
    *b = frit_builder_nested(from->b);
    *g = (generator){from->d, b, .depth = from->depth + 1, .limit = from->limit, .is_large = from->is_large};
    scope s = {g, .thin_axis = outer->thin_axis};
    for (int i = 0; i < VARIABLES; i++)
        FRIT_PUSH(b->arena, g->pool, s.at[i] = frit_build_parameter(b, outer->at[i]->type));
    return s;
}

static const frit_node *in_case(scope *s, statement *branch) {
    const frit_function *branches[3];
    int count = (int)roll(s->g->d, 2, 3);
    for (int r = 0; r < count; r++) {
        generator g;
        frit_builder b;
        scope inner = begin_scope(s, &g, &b);
        const frit_node *result = branch(&inner);
        branches[r] = frit_builder_end(&b, (frit_str){0}, &result, 1);
    }
    const frit_node *index = frit_build_convert(s->g->b, near_counter(s, count), FRIT_I32);
    frit_node choice = {.op = FRIT_OP_CASE,
                        FRIT_OPERANDS(index, s->at[COUNTER], s->at[OUTER], s->at[ARRAY], s->at[TABLE]),
                        .regions = branches,
                        .region_count = count};
    return frit_build_result(s->g->b, frit_build(s->g->b, choice), 0);
}

/* The counter runs up or down, to a constant or to the counter of the loop around. It may end at its type's limit. */
static const frit_node *in_loop(scope *s, const frit_node *array, statement *trip) {
    generator *outer = s->g, g;
    frit_builder test, b;
    frit_type counter = s->at[COUNTER]->type;
    int64_t step = ROLL_AMONG(outer->d, 1, 1, 1, 1, 2, -1), trips = roll(outer->d, 0, outer->depth ? 3 : 7);
    int64_t first =
        step > 0 ? ROLL_AMONG(outer->d, 0, 0, 0, 1, 1, -2, 30, INT32_MAX - 2 * trips) : trips - roll(outer->d, 0, 2);
    bool is_relative = outer->depth && one_in(outer->d, 3);
    const frit_node *limit = is_relative ? with_number(outer->b, FRIT_OP_REMAINDER, s->at[COUNTER], 5) : s->at[COUNTER];
    first = is_relative ? (step > 0 ? 0 : 3) : first;

    scope inner = begin_scope(s, &g, &test);
    const frit_node *end =
        is_relative ? inner.at[OUTER] : frit_build_bits(&test, counter, (uint64_t)(first + step * trips));
    const frit_node *goes_on = frit_build_compare(
        &test, step > 0 ? FRIT_LT : (frit_direction)roll(g.d, FRIT_GE, FRIT_GT), inner.at[COUNTER], end);
    inner = begin_scope(s, &g, &b);
    inner.at[ARRAY] = trip(&inner);
    inner.at[COUNTER] = with_number(&b, FRIT_OP_ADD, inner.at[COUNTER], step);
    const frit_function *regions[] = {frit_builder_end(&test, (frit_str){0}, &goes_on, 1),
                                      frit_builder_end(&b, (frit_str){0}, inner.at, VARIABLES)};
    frit_node loop = {.op = FRIT_OP_WHILE,
                      FRIT_OPERANDS(frit_build_bits(outer->b, counter, (uint64_t)first), limit, array, s->at[TABLE]),
                      .regions = regions,
                      .region_count = 2};
    return frit_build_result(outer->b, frit_build(outer->b, loop), ARRAY);
}

static const frit_node *zeros(scope *s) {
    return frit_build_number(s->g->b, s->at[ARRAY]->type, 0);
}

/* A few elements or short windows along the last dimension, for each of the first if it is `batched`. */
static const frit_node *scatter_several(const scope *s, const frit_node *x) {
    generator *g = s->g;
    frit_ints shape = x->type.shape;
    int batched = shape.count > 1 && shape.at[0] <= 4 && one_in(g->d, 2);
    frit_dims values = frit_dims_of(FRIT_INTS(batched ? shape.at[0] : 1, roll(g->d, 1, 4), roll(g->d, 1, 2)));
    values.at[2] = frit_min(values.at[2], shape.at[shape.count - 1]);
    frit_dims inserted = frit_dims_range(batched, shape.count - 1 - batched), batch = frit_dims_range(0, batched);
    int64_t last = one_in(g->d, 2) ? 2 : shape.at[shape.count - 1] - 1;
    return scatter(g, x, indices_of(g, (frit_type){FRIT_I32, {values.at, 2}}, last),
                   value_of(g, (frit_type){x->type.dtype, FRIT_VIEW(values)}),
                   (frit_scatter_attrs){FRIT_INTS(2), FRIT_VIEW(inserted), FRIT_VIEW(batch), FRIT_VIEW(batch),
                                        FRIT_INTS(shape.count - 1), .index_vector_dim = 2});
}

static const frit_node *update_a_little(const scope *s, const frit_node *x) {
    if (one_in(s->g->d, 2))
        return scatter_several(s, x);
    window w = roll_window(s, 2);
    return write_window(s->g, x, &w, roll_operand(s, &w));
}

static const frit_node *pad_a_little(scope *s) {
    window w = roll_window(s, 2);
    frit_dims low = w.sizes, high = low, none = frit_dims_filled(low.count, 0);
    for (int d = 0; d < low.count; d++) {
        int64_t room = s->at[ARRAY]->type.shape.at[d] - w.sizes.at[d];
        low.at[d] = roll(s->g->d, 0, frit_min(room, 2));
        high.at[d] = room - low.at[d];
    }
    const frit_node *x = roll_operand(s, &w);
    return frit_build_pad(s->g->b, x, frit_build_number(s->g->b, frit_scalar_type(x->type.dtype), 0), FRIT_VIEW(low),
                          FRIT_VIEW(high), FRIT_VIEW(none));
}

/* The same for all of a batch, as vmap makes it, or else a mask of positions. */
static const frit_node *roll_predicate(const scope *s) {
    frit_ints shape = s->at[ARRAY]->type.shape;
    if (one_in(s->g->d, 4))
        return roll_mask(s, shape);
    frit_dims leading = frit_dims_range(0, (int)roll(s->g->d, 0, 1));
    const frit_node *bits = indices_of(s->g, (frit_type){FRIT_I32, {shape.at, leading.count}}, 1);
    bits = frit_build_compare(s->g->b, FRIT_GT, bits, frit_build_bits(s->g->b, bits->type, 0));
    return frit_build_broadcast(s->g->b, bits, shape, FRIT_VIEW(leading));
}

static const frit_node *sparse_term(scope *s, int depth) {
    generator *g = s->g;
    frit_type type = s->at[ARRAY]->type;
    int64_t form = roll(g->d, 0, depth < MAX_TERM_DEPTH ? 13 : 5);
    if (form <= 5)
        return form ? update_a_little(s, zeros(s)) : pad_a_little(s);
    const frit_node *x = sparse_term(s, depth + 1);
    switch (form) {
    case 6: return update_a_little(s, x);
    case 7: return choose(g, roll_predicate(s), x, zeros(s));
    case 8:
        return choose(g, roll_predicate(s), x, sparse_term(s, depth + 2 < MAX_TERM_DEPTH ? depth + 2 : MAX_TERM_DEPTH));
    case 9:
        return frit_build_binary(g->b, FRIT_OP_MULTIPLY, x, frit_build_number(g->b, type, (double)roll(g->d, -2, 3)));
    case 10: return frit_dtype_is(type.dtype, FRIT_KIND_NUMBER) ? frit_build_unary(g->b, FRIT_OP_NEGATE, x) : x;
    default: return frit_build_binary(g->b, FRIT_OP_ADD, x, sparse_term(s, depth + 1));
    }
}

static const frit_node *add_term(scope *s) {
    const frit_node *x = s->at[ARRAY], *term = roll_term(s);
    if (one_in(s->g->d, 4) && x->type.dtype != FRIT_BOOL)
        return frit_build_binary(s->g->b, FRIT_OP_SUBTRACT, x, term);
    bool swaps = one_in(s->g->d, 4);
    return frit_build_binary(s->g->b, FRIT_OP_ADD, swaps ? term : x, swaps ? x : term);
}

static const frit_node *term_or_zeros(scope *s) {
    return one_in(s->g->d, 3) ? zeros(s) : roll_term(s);
}

/* It reads only the table, as the gradient of a lookup does. */
static const frit_node *accumulate(scope *s) {
    scope apart = *s;
    apart.at[ARRAY] = s->at[TABLE];
    s->g->pool.at[ARRAY] = s->at[TABLE];
    return frit_build_binary(s->g->b, FRIT_OP_ADD, s->at[ARRAY], roll_term(&apart));
}

/* The terms of loops and cases may be regrouped, so only integers have several. */
static const frit_node *roll_term(scope *s) {
    generator *g = s->g;
    frit_type type = s->at[ARRAY]->type;
    bool is_exact = frit_dtype_is(type.dtype, FRIT_KIND_BITS);
    switch (roll(g->d, g->depth <= MAX_NESTING ? 0 : 3, 9)) {
    case 0: return is_exact || g->depth <= 1 ? in_case(s, term_or_zeros) : sparse_term(s, 0);
    case 1: return is_exact ? in_loop(s, zeros(s), accumulate) : sparse_term(s, 0);
    case 2: {
        const frit_node *first = sparse_term(s, 1);
        return is_exact ? frit_build_binary(g->b, FRIT_OP_ADD, first, roll_term(s)) : first;
    }
    case 3: {
        const frit_node *scale =
            one_in(g->d, 3) ? s->at[TABLE] : fit(g, value_of(g, frit_scalar_type(type.dtype)), type);
        return frit_build_binary(g->b, FRIT_OP_MULTIPLY, scale, sparse_term(s, 2));
    }
    default: return sparse_term(s, 0);
    }
}

/* A few reads and writes of small parts, perhaps within a case or a loop. */
static const frit_node *small_changes(scope *s) {
    scope next = *s;
    for (int64_t count = roll(s->g->d, 1, 2); count > 0; count--) {
        int64_t form = roll(s->g->d, s->g->depth <= MAX_NESTING ? 0 : 2, 9);
        if (form <= 1)
            next.at[ARRAY] = form ? in_case(&next, small_changes) : in_loop(&next, next.at[ARRAY], small_changes);
        else
            next.at[ARRAY] = form == 2 ? add_term(&next) : update_a_little(&next, next.at[ARRAY]);
    }
    return next.at[ARRAY];
}

static const frit_node *changed_a_little(const scope *s, const frit_node *x) {
    scope branch = *s;
    branch.at[ARRAY] = x;
    if (one_in(s->g->d, 8)) {
        frit_node barrier = {.op = FRIT_OP_OPTIMIZATION_BARRIER, FRIT_OPERANDS(s->at[COUNTER], x)};
        branch.at[ARRAY] = frit_build_result(s->g->b, frit_build(s->g->b, barrier), 1);
    }
    x = one_in(s->g->d, 4) ? branch.at[ARRAY] : small_changes(&branch);
    if (one_in(s->g->d, 12))
        offer(s->g, x);
    return x;
}

/* Versions that exist at once, as in the gradient of a select. Their conditions may overlap, or leave a gap. */
static const frit_node *fork_and_join(scope *s) {
    generator *g = s->g;
    const frit_node *x = s->at[ARRAY], *none = zeros(s), *holds = roll_predicate(s);
    if (one_in(g->d, 3)) {
        const frit_node *first = changed_a_little(s, x);
        first = frit_build_select(g->b, holds, first, changed_a_little(s, x));
        return one_in(g->d, 2) ? first : choose(g, roll_predicate(s), first, changed_a_little(s, x));
    }
    const frit_node *taken = changed_a_little(s, frit_build_select(g->b, holds, x, none));
    const frit_node *other = one_in(g->d, 2) ? frit_build_select(g->b, holds, none, x)
                             : one_in(g->d, 2)
                                 ? frit_build_select(g->b, roll_predicate(s), x, none)
                                 : frit_build_select(g->b, frit_build_unary(g->b, FRIT_OP_NOT, holds), x, none);
    taken = one_in(g->d, 3) ? frit_build_select(g->b, holds, taken, none) : taken;
    return frit_build_binary(g->b, FRIT_OP_ADD, changed_a_little(s, other), taken);
}

/* Each trip reads an element near the one that the trip before wrote. */
static const frit_node *continue_recurrence(scope *s) {
    generator *g = s->g;
    frit_ints shape = s->at[ARRAY]->type.shape;
    window to = window_of_size(s, frit_dims_filled(shape.count, 1)), from = to;
    int axis = (int)roll(g->d, 0, shape.count - 1);
    frit_dtype dtype = to.starts[0]->type.dtype;
    const frit_node *place = s->at[one_in(g->d, 4) ? OUTER : COUNTER];
    int64_t offset = ROLL_AMONG(g->d, 0, 0, 1, shape.at[axis] - 3), back = ROLL_AMONG(g->d, 1, 1, 1, 0, 2, -1);
    for (int d = 0; d < shape.count; d++)
        if (one_in(g->d, 2))
            from.starts[d] = to.starts[d] = guarded(g, s->at[OUTER], shape.at[d], dtype);
    to.starts[axis] = guarded(g, with_number(g->b, FRIT_OP_ADD, place, offset), shape.at[axis], dtype);
    from.starts[axis] = guarded(g, with_number(g->b, FRIT_OP_ADD, place, offset - back), shape.at[axis], dtype);
    const frit_node *next =
        frit_build_binary(g->b, FRIT_OP_ADD, read_window(g, s->at[ARRAY], &from), roll_operand(s, &to));
    return write_window(g, one_in(g->d, 4) ? assign_window(s) : s->at[ARRAY], &to, next);
}

static const frit_node *roll_statements(scope *s) {
    scope next = *s;
    for (int64_t count = roll(s->g->d, 1, 2); count > 0; count--)
        next.at[ARRAY] = roll_statement(&next);
    return next.at[ARRAY];
}

static const frit_node *statements_or_none(scope *s) {
    return one_in(s->g->d, 3) ? s->at[ARRAY] : roll_statements(s);
}

static const frit_node *roll_statement(scope *s) {
    switch (roll(s->g->d, s->g->depth <= MAX_NESTING ? 0 : 2, s->thin_axis < 0 ? 12 : 6)) {
    case 0: return in_case(s, statements_or_none);
    case 1: return in_loop(s, s->at[ARRAY], roll_statements);
    case 2: return assign_reduction(s);
    case 7:
    case 8: return assign_under_mask(s);
    case 9: return add_term(s);
    case 11: return fork_and_join(s);
    case 10: {
        const frit_node *updated = one_in(s->g->d, 2) ? add_term(s) : update_a_little(s, s->at[ARRAY]);
        return choose(s->g, roll_predicate(s), updated, one_in(s->g->d, 2) ? add_term(s) : s->at[ARRAY]);
    }
    default: return assign_window(s);
    }
}

static scope begin_program(generator *g, const frit_node *x, frit_ints shape) {
    frit_type type = {x->type.dtype, shape}, counter = frit_scalar_type(one_in(g->d, 2) ? FRIT_I32 : FRIT_I64);
    bool is_odd = frit_dtype_is(type.dtype, FRIT_KIND_COMPLEX) || frit_dtypes[type.dtype].bits < 32;
    type.dtype = is_odd && !one_in(g->d, 3) ? FRIT_I32 : type.dtype;
    scope s = {g, {indices_of(g, counter, 9), indices_of(g, counter, 9)}, .thin_axis = -1};
    for (int i = ARRAY; i <= TABLE; i++)
        s.at[i] = one_in(g->d, 4) ? fit(g, x, type) : value_holding(g, type, roll_elements(g->d, g->b->arena, type));
    return s;
}

/* With about so many elements. */
static frit_dims roll_array_shape(generator *g, int64_t elements) {
    frit_dims shape = {0};
    for (int64_t rank = ROLL_AMONG(g->d, 1, 2, 2, 2, 3); rank > 1; rank--) {
        frit_dims_push(&shape, frit_min(ROLL_AMONG(g->d, 2, 3, 4, 7, 8, 35, 40), elements));
        elements /= shape.at[shape.count - 1];
    }
    frit_dims_push(&shape, elements);
    frit_dims order = roll_permutation(g->d, shape.count);
    return one_in(g->d, 2) ? shape : frit_dims_pick(FRIT_VIEW(shape), FRIT_VIEW(order));
}

void make_loop_in_place(generator *g, const frit_node *x) {
    frit_dims shape = roll_array_shape(g, roll(g->d, 100, 1500));
    scope s = begin_program(g, x, FRIT_VIEW(shape));
    s.thin_axis = one_in(g->d, 2) ? -1 : (int)roll(g->d, shape.count / 2, shape.count - 1);
    s.at[ARRAY] = one_in(g->d, 4) ? assign_window(&s) : s.at[ARRAY];
    offer(g, in_loop(&s, s.at[ARRAY], one_in(g->d, 4) ? continue_recurrence : roll_statements));
}

void make_masked_range(generator *g, const frit_node *x) {
    frit_dims shape = roll_array_shape(g, roll(g->d, 40, one_in(g->d, 4) ? frit_min(g->limit, 60000) : 1500));
    scope s = begin_program(g, x, FRIT_VIEW(shape));
    window all = window_of_size(&s, shape);
    offer(g, one_in(g->d, 3) ? assign_under_mask(&s) : reduce_under_mask(&s, &all));
}

void make_sparse_sum(generator *g, const frit_node *x) {
    frit_dims shape = roll_array_shape(g, frit_min(g->limit, 6000));
    scope s = begin_program(g, x, FRIT_VIEW(shape));
    offer(g, one_in(g->d, 3) ? in_loop(&s, s.at[ARRAY], add_term) : add_term(&s));
}

void make_fork(generator *g, const frit_node *x) {
    frit_dims shape = roll_array_shape(g, frit_min(g->limit, 6000));
    scope s = begin_program(g, x, FRIT_VIEW(shape));
    offer(g, one_in(g->d, 2) ? in_loop(&s, s.at[ARRAY], fork_and_join) : fork_and_join(&s));
}

/* Ends a body, and builds the loop that runs it so many times. */
static const frit_node *count_to(generator *g, scope *body, int64_t trips, const frit_node *const *starts,
                                 const frit_node **ends, int count) {
    frit_builder test = frit_builder_nested(g->b);
    const frit_node *counter = frit_build_parameter(&test, starts[COUNTER]->type);
    for (int k = 1; k < count; k++)
        frit_build_parameter(&test, starts[k]->type);
    const frit_node *goes_on =
        frit_build_compare(&test, FRIT_LT, counter, frit_build_bits(&test, counter->type, (uint64_t)trips));
    ends[COUNTER] = with_number(body->g->b, FRIT_OP_ADD, body->at[COUNTER], 1);
    const frit_function *regions[] = {frit_builder_end(&test, (frit_str){0}, &goes_on, 1),
                                      frit_builder_end(body->g->b, (frit_str){0}, ends, count)};
    return frit_build(
        g->b,
        (frit_node){
            .op = FRIT_OP_WHILE, .operands = starts, .operand_count = count, .regions = regions, .region_count = 2});
}

/* One loop stacks a mask for each trip, and a second uses them, as a scan's gradient does. Both are passed one more. */
void make_stacked_masks(generator *g, const frit_node *x) {
    enum { FIXED = VARIABLES, STACK, CARRIES };
    frit_dims shape = roll_array_shape(g, roll(g->d, 64, 400)), stacked = frit_dims_of(FRIT_INTS(roll(g->d, 1, 6)));
    scope s = begin_program(g, x, FRIT_VIEW(shape));
    int64_t trips = stacked.at[0];
    frit_dims_append(&stacked, FRIT_VIEW(shape));
    const frit_node *starts[CARRIES] = {frit_build_bits(g->b, s.at[COUNTER]->type, 0),
                                        s.at[OUTER],
                                        s.at[ARRAY],
                                        s.at[TABLE],
                                        roll_mask(&s, FRIT_VIEW(shape)),
                                        frit_build_bits(g->b, (frit_type){FRIT_BOOL, FRIT_VIEW(stacked)}, 1)};
    stacked.at[0] = 1;
    for (int pass = 0; pass < 2; pass++) {
        generator inner;
        frit_builder b;
        scope body = begin_scope(&s, &inner, &b);
        const frit_node *ends[CARRIES] = {NULL, body.at[OUTER], body.at[ARRAY], body.at[TABLE]}, *mask;
        for (int k = FIXED; k < CARRIES; k++)
            ends[k] = frit_build_parameter(&b, starts[k]->type);
        const frit_node *layer = one_in(g->d, 3) ? near_counter(&body, trips - 1) : body.at[COUNTER];
        if (pass) {
            mask =
                frit_build_reshape(&b, frit_build_dynamic_slice_along(&b, ends[STACK], 0, layer, 1), FRIT_VIEW(shape));
        } else {
            mask = one_in(g->d, 2) ? roll_predicate(&body) : roll_mask(&body, FRIT_VIEW(shape));
            mask = one_in(g->d, 3) ? frit_build_binary(&b, FRIT_OP_AND, mask, ends[FIXED]) : mask;
            ends[STACK] = frit_build_dynamic_update_along(
                &b, ends[STACK], fit(&inner, mask, (frit_type){FRIT_BOOL, FRIT_VIEW(stacked)}), 0, layer);
        }
        ends[ARRAY] = choose(&inner, mask, frit_build_binary(&b, FRIT_OP_ADD, ends[ARRAY], ends[TABLE]), ends[ARRAY]);
        const frit_node *loop = count_to(g, &body, trips, starts, ends, CARRIES);
        starts[ARRAY] = frit_build_result(g->b, loop, ARRAY);
        starts[STACK] = frit_build_result(g->b, loop, STACK);
    }
    if (one_in(g->d, 4))
        offer(g, starts[STACK]);
    offer(g, starts[ARRAY]);
}

/* A matrix times a vector, with masks on either, on both, or on the result. */
void make_masked_product(generator *g, const frit_node *x) {
    int summed = (int)roll(g->d, 0, 1);
    frit_dims shape = frit_dims_filled(2, roll(g->d, 14, 22));
    shape.at[summed] = roll(g->d, 128, g->is_large && one_in(g->d, 2) ? 500 : 135);
    scope s = begin_program(g, frit_build_convert(g->b, x, one_in(g->d, 2) ? FRIT_F32 : FRIT_F64), FRIT_VIEW(shape));
    frit_type type = {s.at[ARRAY]->type.dtype, FRIT_INTS(shape.at[summed])};
    const frit_node *matrix = s.at[ARRAY], *vector = value_holding(g, type, roll_elements(g->d, g->b->arena, type));
    const frit_node *mask = roll_mask(&s, type.shape);
    int64_t form = roll(g->d, 0, 5);
    if (form % 5)
        matrix = masked(g,
                        form == 1 ? roll_mask(&s, FRIT_VIEW(shape))
                                  : frit_build_broadcast(g->b, mask, FRIT_VIEW(shape), FRIT_INTS(summed)),
                        matrix);
    vector = form % 2 ? vector : choose(g, mask, vector, frit_build_number(g->b, type, 0));
    frit_ints along[] = {FRIT_INTS(summed), FRIT_INTS(0)};
    const frit_node *sides[] = {matrix, vector};
    int first = one_in(g->d, 2);
    frit_dot_attrs attrs = {.lhs_contracting_dimensions = along[first], .rhs_contracting_dimensions = along[!first]};
    const frit_node *product = frit_build(g->b, (frit_node){.op = FRIT_OP_DOT,
                                                            FRIT_OPERANDS(sides[first], sides[!first]),
                                                            .type.dtype = type.dtype,
                                                            .attrs.dot = &attrs});
    if (one_in(g->d, 6))
        offer(g, product);
    if (form == 5 || one_in(g->d, 3))
        product = choose(g, roll_mask(&s, product->type.shape), product, value_of(g, product->type));
    offer(g, product);
}
