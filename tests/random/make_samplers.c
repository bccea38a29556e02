/* Makers of what programs do with a long sorted row when they sample from it. */
#include "ir/lookups.h"
#include "random/generator.h"

#include <math.h>

/* Sorts the keys and a payload along the last dimension, as JAX would or by the total order. */
static const frit_node *sort_pair(generator *g, const frit_node *keys, const frit_node *payload, bool descends) {
    frit_builder b = frit_builder_nested(g->b);
    const frit_node *sides[4];
    bool is_float = frit_dtype_is(keys->type.dtype, FRIT_KIND_FLOAT), is_canonical = is_float && one_in(g->d, 2);
    for (int i = 0; i < 4; i++) {
        const frit_node *x = sides[i] =
            frit_build_parameter(&b, frit_scalar_type((i < 2 ? keys : payload)->type.dtype));
        if (i >= 2 || !is_canonical)
            continue;
        const frit_node *zero = frit_build_number(&b, x->type, 0);
        const frit_node *plain = frit_build_select(&b, frit_build_compare(&b, FRIT_EQ, x, zero), zero, x);
        sides[i] =
            frit_build_select(&b, frit_build_compare(&b, FRIT_NE, x, x), frit_build_number(&b, x->type, NAN), plain);
    }
    frit_compare_attrs order = {descends ? FRIT_GT : FRIT_LT, .total_order = is_float};
    const frit_node *precedes =
        frit_build(&b, (frit_node){.op = FRIT_OP_COMPARE, FRIT_OPERANDS(sides[0], sides[1]), .attrs.compare = &order});
    const frit_function *region = frit_builder_end(&b, (frit_str){0}, &precedes, 1);
    return frit_build(g->b, (frit_node){.op = FRIT_OP_SORT,
                                        FRIT_OPERANDS(keys, payload),
                                        .regions = &region,
                                        .region_count = 1,
                                        .attrs.sort = &(frit_sort_attrs){.dimension = 1}});
}

static const frit_node *iota_like(generator *g, const frit_node *x) {
    return frit_build_iota(g->b, (frit_type){FRIT_I32, x->type.shape}, 1);
}

static void offer_ends(generator *g, const frit_node *keys) {
    const frit_node *sort = sort_pair(g, keys, iota_like(g, keys), one_in(g->d, 2));
    int64_t length = keys->type.shape.at[1], count = roll(g->d, 1, 70),
            start = one_in(g->d, 2) ? roll(g->d, 0, 3) : length - count;
    bool reverses = one_in(g->d, 2);
    for (int i = 0; i < 2; i++) {
        const frit_node *sorted = frit_build_result(g->b, sort, i);
        sorted = reverses ? frit_build_reverse(g->b, sorted, FRIT_INTS(1)) : sorted;
        offer(g, frit_build_slice_along(g->b, sorted, 1, start, start + count));
    }
}

/* Small whole numbers, so that their sums are exact in any order. A few are heavy, and a rare one is negative. */
static const frit_node *roll_weights(generator *g, frit_ints shape) {
    int64_t count = frit_ints_product(shape), rarity = ROLL_AMONG(g->d, 2, 30, 200);
    float *weights = FRIT_ARRAY(g->b->arena, float, count);
    for (int64_t i = 0; i < count; i++)
        weights[i] = (float)(one_in(g->d, rarity)  ? roll(g->d, 1, 4000)
                             : one_in(g->d, 10000) ? -9000
                                                   : roll(g->d, 0, 4));
    return value_holding(g, (frit_type){FRIT_F32, shape}, weights);
}

static void offer_nucleus(generator *g, frit_ints shape) {
    frit_builder *b = g->b;
    const frit_node *keys = roll_weights(g, shape), *sorted[2];
    bool descends = one_in(g->d, 2);
    const frit_node *sort = one_in(g->d, 3) && descends
                                ? frit_build(b, (frit_node){.op = FRIT_OP_TOP_K,
                                                            FRIT_OPERANDS(keys),
                                                            .attrs.top_k = &(frit_top_k_attrs){shape.at[1]}})
                                : sort_pair(g, keys, iota_like(g, keys), descends);
    for (int i = 0; i < 2; i++)
        sorted[i] = descends ? frit_build_result(b, sort, i)
                             : frit_build_reverse(b, frit_build_result(b, sort, i), FRIT_INTS(1));
    const frit_node *total = frit_build_reduce(b, FRIT_OP_ADD, sorted[0], FRIT_INTS(1));
    const frit_node *limit =
        frit_build_binary(b, FRIT_OP_MULTIPLY, total, frit_build_number(b, total->type, (double)roll(g->d, -1, 9) / 8));
    const frit_node *sums = frit_build_running_sum(b, sorted[0], 1, false);
    sums = one_in(g->d, 3) ? frit_build_binary(b, FRIT_OP_SUBTRACT, sums, sorted[0]) : sums;
    const frit_node *kept = frit_build_compare(b, (frit_direction)ROLL_AMONG(g->d, FRIT_LT, FRIT_LT, FRIT_LE, FRIT_GT),
                                               sums, frit_build_broadcast(b, limit, shape, FRIT_INTS(0)));
    const frit_node *masked = frit_build_select(b, kept, sorted[0], frit_build_number(b, keys->type, -1));
    const frit_node *places = frit_build_reduce(b, FRIT_OP_ADD, frit_build_convert(b, kept, FRIT_I32), FRIT_INTS(1));
    places = one_in(g->d, 3)
                 ? indices_of(g, (frit_type){FRIT_I32, FRIT_INTS(shape.at[0], roll(g->d, 1, 2))}, shape.at[1] - 1)
                 : frit_build_reshape(b, places, FRIT_INTS(shape.at[0], 1));
    const frit_node *chosen = frit_build_take_along_last(b, sorted[roll(g->d, 0, 1)], places);
    offer(g, chosen);
    offer(g, frit_build_result(b, sort_pair(g, sorted[1], masked, false), 1));
}

void make_sampler(generator *g, const frit_node *x) {
    frit_dims shape = frit_dims_of(FRIT_INTS(roll(g->d, 1, 2), roll(g->d, 512, 1400)));
    if (one_in(g->d, 2)) {
        offer_nucleus(g, FRIT_VIEW(shape));
        return;
    }
    frit_type type = {frit_real_dtype(x->type.dtype), FRIT_VIEW(shape)};
    const frit_node *keys =
        one_in(g->d, 4) ? fit(g, x, type) : value_holding(g, type, roll_elements(g->d, g->b->arena, type));
    if (one_in(g->d, 2)) {
        offer_ends(g, keys);
        return;
    }
    const frit_node *order = frit_build_result(g->b, sort_pair(g, keys, iota_like(g, keys), false), 1);
    offer(g, sort_pair(g, order, value_of(g, type), one_in(g->d, 5)));
}
