#include "random/generator.h"

#include "ops/scalar.h"
#include "random/program.h"

/* The evaluator takes about a tenth of a microsecond for an element of an op, so few programs are large. */
enum { SMALL_LIMIT = 3000, LARGE_ODDS = 14, MAX_DEPTH = 2 };

// clang-format off
static const struct {
    maker *make;
    int weight;
} makers[] = {
    {make_unary, 10}, {make_binary, 20}, {make_choice, 7}, {make_convert, 5}, {make_bitcast, 2},
    {make_multiply_add, 5}, {make_mask, 3}, {make_narrow_product, 2},
    {make_ragged_dot, 2}, {make_bf16_formula, 2}, {make_search, 1}, {make_symmetric_product, 1}, {make_pixels, 2},
    {make_thin_product, 3}, {make_lookup, 1}, {make_interleaving, 1},
    {make_banded_product, 1}, {make_matrix_vector, 1}, {make_masked_triangles, 1}, {make_quotients, 1},
    {make_sparse_product, 1}, {make_wide_window, 1}, {make_long_stride, 1}, {make_binary_search, 1}, {make_compaction, 1},
    {make_gathered_windows, 1},
    {make_broadcast, 5}, {make_reshape, 7}, {make_transpose, 7}, {make_reverse, 3}, {make_slice, 6}, {make_pad, 5},
    {make_concatenate, 5}, {make_windows, 1}, {make_stencil, 2},
    {make_dynamic_slice, 4}, {make_update_slice, 5}, {make_gather, 4}, {make_scatter, 4},
    {make_reduce, 10}, {make_normalize, 4}, {make_scan, 2}, {make_reduce_window, 3}, {make_select_and_scatter, 2},
    {make_dot, 6}, {make_convolution, 4}, {make_layer, 1}, {make_sort, 2}, {make_top_k, 1}, {make_fft, 1},
    {make_linear_algebra, 2}, {make_random_bits, 1},
    {make_staged_product, 3}, {make_residuals, 2},
    {make_attention, 2},
    {make_loop_in_place, 4}, {make_masked_range, 2}, {make_sparse_sum, 2}, {make_fork, 2}, {make_stacked_masks, 1},
    {make_masked_product, 1},
    {make_cache, 3}, {make_sampler, 1},
    {make_batched_loop, 2}, {make_row_updates, 1},
    {make_while, 5}, {make_case, 2}, {make_call, 1}, {make_barrier, 1}, {make_training, 2}, {make_stacking_loop, 1},
};
// clang-format on

void offer(generator *g, const frit_node *node) {
    for (int i = frit_result_count(node) - 1; i >= 0; i--) {
        frit_type type = frit_result_type(node, i);
        int64_t elements = frit_type_elements(type);
        if (type.dtype == FRIT_TOKEN || type.shape.count > POOL_RANK || elements > g->limit)
            continue;
        if (elements || one_in(g->d, 3))
            FRIT_PUSH(g->b->arena, g->pool,
                      frit_has_trait(node, FRIT_TRAIT_MANY) ? frit_build_result(g->b, node, i) : node);
    }
}

const frit_node *pick(generator *g) {
    int64_t last = g->pool.count - 1;
    return g->pool.at[one_in(g->d, 3) ? roll(g->d, 0, last) : last];
}

static maker *roll_maker(dice *d) {
    int total = 0;
    for (size_t i = 0; i < FRIT_COUNT(makers); i++)
        total += makers[i].weight;
    size_t chosen = 0;
    for (int64_t ticket = roll(d, 1, total); ticket > makers[chosen].weight; chosen++)
        ticket -= makers[chosen].weight;
    return makers[chosen].make;
}

void take_steps(generator *g, int64_t count) {
    for (int64_t step = 0; step < count; step++) {
        maker *make = one_in(g->d, 2) ? g->favourites[roll(g->d, 0, FRIT_COUNT(g->favourites) - 1)] : roll_maker(g->d);
        bool nests = make == make_while || make == make_case || make == make_call;
        bool is_long = make == make_cache || make == make_sampler || make == make_training ||
                       make == make_stacking_loop || make == make_residuals;
        is_long |= make == make_batched_loop || make == make_row_updates;
        is_long |= make == make_attention;
        is_long |= make == make_loop_in_place || make == make_masked_range || make == make_sparse_sum ||
                   make == make_fork || make == make_stacked_masks || make == make_masked_product;
        if (is_long ? !g->depth : !nests || g->depth < (g->is_large ? 1 : MAX_DEPTH))
            make(g, pick(g));
    }
}

int64_t roll_size(generator *g, int64_t limit) {
    if (one_in(g->d, 60))
        return 0;
    int64_t size = one_in(g->d, 4) ? ROLL_AMONG(g->d, 12, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100, 129, 300)
                                   : roll(g->d, 1, 9);
    return size <= limit ? size : roll(g->d, 1, frit_max(limit, 1));
}

frit_dtype roll_wider(generator *g, frit_dtype dtype) {
    if (!one_in(g->d, 6) || dtype == FRIT_BOOL)
        return dtype;
    if (frit_dtype_is(dtype, FRIT_KIND_INTEGER))
        return frit_integer_dtype(frit_dtypes[dtype].kind, frit_dtypes[dtype].bits < 32 ? 32 : 64);
    if (frit_dtype_is(dtype, FRIT_KIND_COMPLEX))
        return FRIT_C128;
    return frit_dtypes[dtype].bits < 32 ? FRIT_F32 : FRIT_F64;
}

const frit_node *as_kind(generator *g, const frit_node *x, unsigned kinds) {
    return frit_dtype_is(x->type.dtype, kinds) ? x : frit_build_convert(g->b, x, roll_dtype(g->d, kinds));
}

const frit_node *value_holding(generator *g, frit_type type, const void *elements) {
    if (g->depth || one_in(g->d, 5))
        return frit_build_constant(g->b, type, elements);
    FRIT_PUSH(g->b->arena, g->inputs, elements);
    return frit_build_parameter(g->b, type);
}

const frit_node *small_whole_numbers(generator *g, frit_type type) {
    char *elements = frit_arena_bytes(g->b->arena, (size_t)frit_type_bytes(type));
    for (int64_t i = 0; i < frit_type_elements(type); i++)
        frit_store_number(type.dtype, elements + i * frit_dtypes[type.dtype].bytes, (double)roll(g->d, -3, 4));
    return value_holding(g, type, elements);
}

/* Finds a dimension of `to`, all different, for each of `from` to be broadcast along. */
static bool find_embedding(generator *g, frit_ints from, frit_ints to, frit_dims *dimensions) {
    frit_dims order = one_in(g->d, 2) ? roll_permutation(g->d, to.count) : frit_dims_range(0, to.count);
    *dimensions = (frit_dims){0};
    for (int d = 0; d < from.count; d++)
        for (int i = 0; i < to.count && dimensions->count == d; i++)
            if ((from.at[d] == 1 || from.at[d] == to.at[order.at[i]]) &&
                frit_ints_find(FRIT_VIEW(*dimensions), order.at[i]) < 0)
                frit_dims_push(dimensions, order.at[i]);
    return dimensions->count == from.count;
}

/* Slices what is too long, and pads what is too short. */
static const frit_node *resize(generator *g, const frit_node *x, frit_ints shape) {
    frit_dims low = frit_dims_filled(shape.count, 0), high = low, none = low;
    for (int d = 0; d < shape.count; d++) {
        int64_t excess = x->type.shape.at[d] - shape.at[d], start = roll(g->d, 0, frit_max(excess, -excess));
        if (excess > 0) {
            x = frit_build_slice_along(g->b, x, d, start, start + shape.at[d]);
        } else {
            low.at[d] = start;
            high.at[d] = -excess - start;
        }
    }
    if (frit_ints_equal(x->type.shape, shape))
        return x;
    const frit_node *fill = frit_build_number(g->b, frit_scalar_type(x->type.dtype), (double)roll(g->d, 0, 2));
    return frit_build_pad(g->b, x, fill, FRIT_VIEW(low), FRIT_VIEW(high), FRIT_VIEW(none));
}

const frit_node *fit(generator *g, const frit_node *x, frit_type type) {
    frit_dims dimensions;
    x = frit_build_convert(g->b, x, type.dtype);
    if (frit_ints_equal(x->type.shape, type.shape))
        return x;
    if (find_embedding(g, x->type.shape, type.shape, &dimensions))
        return frit_build_broadcast(g->b, x, type.shape, FRIT_VIEW(dimensions));
    if (x->type.shape.count == type.shape.count && frit_type_elements(x->type) != frit_type_elements(type))
        return resize(g, x, type.shape);
    if (frit_type_elements(x->type) != frit_type_elements(type)) {
        x = frit_build_reshape(g->b, x, FRIT_INTS(frit_type_elements(x->type)));
        x = resize(g, x, FRIT_INTS(frit_type_elements(type)));
    }
    return frit_build_reshape(g->b, x, type.shape);
}

static const frit_node *new_value(generator *g, frit_type type) {
    if (frit_type_elements(type) > g->limit || one_in(g->d, 6))
        return frit_build_number(g->b, type, (double)ROLL_AMONG(g->d, 0, 2, 2, -2, 4, 1, 6, 16, -7) / 2);
    if (type.shape.count && one_in(g->d, 8))
        return frit_build_iota(g->b, type, roll(g->d, 0, type.shape.count - 1));
    if (!type.shape.count || !one_in(g->d, 4))
        return value_holding(g, type, roll_elements(g->d, g->b->arena, type));
    frit_dims dimensions = roll_dimensions(g->d, type.shape.count, (int)roll(g->d, 0, type.shape.count - 1));
    frit_dims shape = frit_dims_pick(type.shape, FRIT_VIEW(dimensions));
    const frit_node *smaller = new_value(g, (frit_type){type.dtype, FRIT_VIEW(shape)});
    return frit_build_broadcast(g->b, smaller, type.shape, FRIT_VIEW(dimensions));
}

const frit_node *value_of(generator *g, frit_type type) {
    for (int64_t tries = roll(g->d, 0, 3); tries > 0; tries--) {
        const frit_node *x = g->pool.at[roll(g->d, 0, g->pool.count - 1)];
        if (frit_ints_equal(x->type.shape, type.shape) || one_in(g->d, 4))
            return fit(g, x, type);
    }
    return new_value(g, type);
}

const frit_node *indices_of(generator *g, frit_type type, int64_t last) {
    if (!one_in(g->d, g->depth ? 2 : 4))
        return value_holding(g, type, roll_indices(g->d, g->b->arena, type, last));
    /* In a loop, the first value of the pool is the counter. */
    const frit_node *x = g->depth && one_in(g->d, 2) ? fit(g, g->pool.at[0], type) : value_of(g, type);
    if (one_in(g->d, 2))
        return x;
    return frit_build_binary(g->b, FRIT_OP_REMAINDER, x, frit_build_number(g->b, type, (double)(last + 1)));
}

/* A large shape has one dimension stretched to bring it near the limit. */
static frit_dims roll_shape(generator *g) {
    int64_t rank = g->is_large ? roll(g->d, 1, 4) : ROLL_AMONG(g->d, 0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5);
    int64_t room = g->limit / 2;
    frit_dims shape = {0};
    while (shape.count < rank) {
        int64_t size = frit_max(roll_size(g, room), g->is_large);
        frit_dims_push(&shape, size);
        room /= frit_max(size, 1);
    }
    frit_dims order = roll_permutation(g->d, shape.count);
    if (g->is_large) {
        int64_t *stretched = &shape.at[order.at[0]];
        *stretched = frit_max(*stretched * room - roll(g->d, 0, 1), 1);
        order = roll_permutation(g->d, shape.count);
    }
    return frit_dims_pick(FRIT_VIEW(shape), FRIT_VIEW(order));
}

/* Most values that nothing uses become results, and a few others do too, even twice. */
static const frit_function *finish(generator *g) {
    bool *used = FRIT_ARRAY(g->b->arena, bool, g->b->nodes.count);
    for (int id = 0; id < g->b->nodes.count; id++)
        for (int i = 0; i < g->b->nodes.at[id]->operand_count; i++)
            used[g->b->nodes.at[id]->operands[i]->id] = true;
    FRIT_VECTOR(const frit_node *) results = {0};
    for (int i = g->pool.count - 1; i >= 0; i--)
        if (!results.count || (!used[g->pool.at[i]->id] && !one_in(g->d, 4)))
            FRIT_PUSH(g->b->arena, results, g->pool.at[i]);
    while (one_in(g->d, 3))
        FRIT_PUSH(g->b->arena, results, pick(g));
    return frit_builder_end(g->b, frit_str_of("main"), results.at, results.count);
}

static const frit_parameter_info *roll_donations(dice *d, frit_arena *arena, const frit_function *main) {
    frit_parameter_info *parameters = FRIT_ARRAY(arena, frit_parameter_info, main->parameter_count);
    bool *taken = FRIT_ARRAY(arena, bool, main->result_count);
    for (int i = 0; i < main->parameter_count; i++) {
        int result = (int)roll(d, 0, main->result_count - 1);
        parameters[i] = (frit_parameter_info){.donated = !one_in(d, 4), .alias = -1};
        if (parameters[i].donated && !taken[result] &&
            frit_type_equal(main->nodes[i]->type, main->results[result]->type)) {
            parameters[i].alias = result;
            taken[result] = true;
        }
    }
    return parameters;
}

/* With a favourite, the program is large, and short. */
static program generate(frit_arena *arena, uint64_t seed, bool may_be_large, maker *favourite) {
    dice d = {frit_hash_word(0, seed)};
    frit_builder b = frit_builder_begin(arena);
    generator g = {.d = &d, .b = &b, .limit = SMALL_LIMIT};
    g.is_large = one_in(&d, LARGE_ODDS) && may_be_large;
    g.avoids_rounding = one_in(&d, 2);
    if (g.is_large)
        g.limit = 2000 * (one_in(&d, 20) ? 1000 : ROLL_AMONG(&d, 10, 20, 20, 40, 40, 70, 140, 300));
    for (size_t i = 0; i < FRIT_COUNT(g.favourites); i++)
        g.favourites[i] = roll_maker(&d);
    /* Only large arrays have their reductions split, their scans blocked and their stages run in strips. */
    if (g.is_large)
        g.favourites[0] = one_in(&d, 2) ? make_normalize : one_in(&d, 2) ? make_scan : make_reduce;
    if (favourite) {
        g.is_large = true;
        g.limit = 60000;
        g.favourites[0] = g.favourites[1] = favourite;
    }
    frit_dims shape = roll_shape(&g);
    frit_type type = {roll_dtype(&d, FRIT_KIND_ARRAY), FRIT_VIEW(shape)};
    FRIT_PUSH(arena, g.inputs, roll_elements(&d, arena, type));
    FRIT_PUSH(arena, g.pool, frit_build_parameter(&b, type));
    if (favourite)
        favourite(&g, g.pool.at[0]);
    take_steps(&g, favourite ? roll(&d, 0, 2) : roll(&d, 2, g.is_large ? 6 : 14));

    program p = {.seed = seed, .module = {.name = frit_str_of("random"), .main = finish(&g)}, .inputs = g.inputs.at};
    p.module.parameters = one_in(&d, 2) ? roll_donations(&d, arena, p.module.main) : NULL;
    p.strict = one_in(&d, 3);
    p.constants_are_data = one_in(&d, 10);
    return p;
}

program generate_program(frit_arena *arena, uint64_t seed, bool may_be_large) {
    return generate(arena, seed, may_be_large, NULL);
}

program generate_staged_program(frit_arena *arena, uint64_t seed) {
    return generate(arena, seed, true, make_staged_product);
}

program generate_program_with(frit_arena *arena, uint64_t seed, maker *first) {
    return generate(arena, seed, true, first);
}
