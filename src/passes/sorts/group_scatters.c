/* Sorts the updates of a long scatter by their places, so that those that collide are neighbours, and still in order.
 * Then each such *group* can have a thread of its own, with no atomics, and the result is repeatable.
 *
 *     scatter(x, i: [2 0 2 1], u)   ->   p = order(i): [1 3 0 2];  scatter(x, i[p], u[p]), with grouped_indices
 *
 * One group may have most of the updates. A scatter that overwrites keeps only the last of each group. One whose terms
 * may be regrouped is a segmented reduction: the list is cut into blocks, and the first group of each, which may go on
 * from the block before, is reduced to one update of a shorter list. The other groups are shorter than a block. */
#include "passes/sorts/expansion.h"

#include "ir/indexing.h"
#include "ir/lookups.h"
#include "passes/indexed.h"

enum {
    MIN_CHAIN = 128,         /* Fewer updates in turn take less time than the steps of a sort. */
    ENOUGH_CHAINS = 1 << 15, /* So many side by side keep a device busy as they are. */
    BLOCK = 64,
};

/* The updates are seen as a list of *windows*. A window has only the dimensions that no index moves, so two windows are
 * either apart or at the same *place*. That is a row-major number in the operand's other dimensions. */
typedef struct listing {
    frit_builder *b;
    const frit_node *scatter;
    frit_indexing indexing;
    frit_dims window_dims, list_dims; /* Of the updates. */
    frit_dims place_dims;             /* Of the operand. */
    frit_ints operand, updates;       /* Shapes. */
    int64_t length, places;           /* A window that is dropped has the place after the last. */
} listing;

static listing list_windows(frit_builder *b, const frit_node *scatter) {
    listing l = {b, scatter, frit_indexing_of(scatter), .operand = scatter->operands[0]->type.shape,
                 .updates = scatter->operands[scatter->operand_count - 1]->type.shape};
    frit_dims along = frit_operand_window_dims(&l.indexing), fixed = {0};
    for (int w = 0; w < along.count; w++)
        if (frit_ints_find(l.indexing.index_map, along.at[w]) < 0) {
            frit_dims_push(&fixed, along.at[w]);
            frit_dims_push(&l.window_dims, l.indexing.window_dims.at[w]);
        }
    l.list_dims = frit_dims_other(l.updates.count, FRIT_VIEW(l.window_dims), FRIT_NO_INTS);
    l.place_dims = frit_dims_other(l.operand.count, FRIT_VIEW(fixed), FRIT_NO_INTS);
    l.length = frit_elements_along(l.updates, FRIT_VIEW(l.list_dims));
    l.places = frit_elements_along(l.operand, FRIT_VIEW(l.place_dims));
    return l;
}

/* For each batch dimension of the indices, its position among the list's dimensions. */
static frit_dims find_batch_dims(const listing *l) {
    frit_dims dims = frit_dims_other(l->updates.count, l->indexing.window_dims, FRIT_NO_INTS);
    for (int i = 0; i < dims.count; i++)
        dims.at[i] = frit_ints_find(FRIT_VIEW(l->list_dims), dims.at[i]);
    return dims;
}

/* One part of each window's index vector, as a u64, so that a negative one is too large. */
static const frit_node *starts_of(const listing *l, int part, frit_ints list_shape) {
    frit_builder *b = l->b;
    const frit_node *x = l->scatter->operands[l->scatter->result_count];
    frit_dims dims = find_batch_dims(l), shape = frit_dims_pick(list_shape, FRIT_VIEW(dims));
    if (l->indexing.index_vector_dim < x->type.shape.count)
        x = frit_build_slice_along(b, x, (int)l->indexing.index_vector_dim, part, part + 1);
    x = frit_build_bitcast(b, frit_build_convert(b, frit_build_reshape(b, x, FRIT_VIEW(shape)), FRIT_I64), FRIT_U64);
    return frit_build_broadcast(b, x, list_shape, FRIT_VIEW(dims));
}

/* An i32 matrix of one row. */
static const frit_node *find_places(const listing *l) {
    frit_builder *b = l->b;
    const frit_indexing *ix = &l->indexing;
    frit_dims shape = frit_dims_pick(l->updates, FRIT_VIEW(l->list_dims)), along = frit_operand_window_dims(ix);
    frit_dims batch_dims = find_batch_dims(l), index_dims = frit_index_batch_dims(ix);
    frit_type type = {FRIT_I32, FRIT_VIEW(shape)};
    const frit_node *place = frit_build_bits(b, type, 0), *fits = frit_build_bits(b, frit_scalar_type(FRIT_BOOL), 1);
    for (const int64_t *d = l->place_dims.at; d < l->place_dims.at + l->place_dims.count; d++) {
        int window = frit_ints_find(FRIT_VIEW(along), *d), batch = frit_ints_find(ix->operand_batching_dims, *d);
        int part = frit_ints_find(ix->index_map, *d);
        int64_t counted =
            window >= 0  ? frit_ints_find(FRIT_VIEW(l->list_dims), ix->window_dims.at[window])
            : batch >= 0 ? batch_dims.at[frit_ints_find(FRIT_VIEW(index_dims), ix->indices_batching_dims.at[batch])]
                         : -1;
        place = frit_build_with_bits(b, FRIT_OP_MULTIPLY, place, l->operand.at[*d]);
        if (counted >= 0)
            place = frit_build_binary(b, FRIT_OP_ADD, place, frit_build_iota(b, type, counted));
        if (part < 0)
            continue;
        const frit_node *start = starts_of(l, part, type.shape);
        const frit_node *last =
            frit_build_like_bits(b, start, l->operand.at[*d] - (window < 0 ? 1 : shape.at[counted]));
        fits = frit_build_binary(b, FRIT_OP_AND, fits, frit_build_compare(b, FRIT_LE, start, last));
        place = frit_build_binary(b, FRIT_OP_ADD, place, frit_build_convert(b, start, FRIT_I32));
    }
    place = frit_build_select(b, fits, place, frit_build_like_bits(b, place, l->places));
    return frit_build_reshape(b, place, FRIT_INTS(1, l->length));
}

/* Writes the sorted places, and their order. Scatters with the same places share the node. */
static void sort_places(frit_builder *b, const frit_node *places, const frit_node *sorted[2]) {
    frit_builder region = frit_builder_nested(b);
    const frit_node *sides[4];
    for (size_t i = 0; i < FRIT_COUNT(sides); i++)
        sides[i] = frit_build_parameter(&region, frit_scalar_type(FRIT_I32));
    const frit_function *less = frit_builder_end(
        &region, (frit_str){0}, FRIT_NODES(frit_build_compare(&region, FRIT_LT, sides[0], sides[1])), 1);
    frit_node sort = {FRIT_OP_SORT, FRIT_OPERANDS(places, frit_build_iota(b, places->type, 1)), .regions = &less,
                      .region_count = 1, .attrs.sort = &(frit_sort_attrs){.dimension = 1}};
    frit_build_results(b, sort, sorted);
}

/* A matrix with a window in each row, in this order. */
static const frit_node *take_windows(const listing *l, const frit_node *updates, const frit_node *order) {
    frit_builder *b = l->b;
    frit_dims dims = l->list_dims;
    frit_dims_append(&dims, FRIT_VIEW(l->window_dims));
    int64_t width = frit_ints_product(l->updates) / l->length;
    updates = frit_build_reshape(b, frit_build_transpose(b, updates, FRIT_VIEW(dims)), FRIT_INTS(l->length, width));
    frit_gather_attrs rows = {.offset_dims = FRIT_INTS(1),
                              .collapsed_slice_dims = FRIT_INTS(0),
                              .start_index_map = FRIT_INTS(0),
                              .index_vector_dim = 1,
                              .slice_sizes = FRIT_INTS(1, width)};
    order = frit_build_reshape(b, order, FRIT_INTS(l->length));
    return frit_build(b, (frit_node){FRIT_OP_GATHER, FRIT_OPERANDS(updates, order), .attrs.gather = &rows});
}

/* The place after the last gets a first index that is out of bounds. */
static const frit_node *index_vectors(const listing *l, const frit_node *places) {
    frit_builder *b = l->b;
    const frit_node *parts[FRIT_MAX_RANK];
    places = frit_build_reshape(b, places, FRIT_INTS(frit_type_elements(places->type), 1));
    for (int i = l->place_dims.count - 1; i > 0; i--) {
        parts[i] = frit_build_with_bits(b, FRIT_OP_REMAINDER, places, l->operand.at[l->place_dims.at[i]]);
        places = frit_build_with_bits(b, FRIT_OP_DIVIDE, places, l->operand.at[l->place_dims.at[i]]);
    }
    parts[0] = places;
    return frit_build_concatenate(b, parts, l->place_dims.count, 1);
}

/* Replaces the arrays with their updated selves. */
static void scatter_windows(const listing *l, const frit_node **arrays, const frit_node *places,
                            const frit_node *const *windows, bool is_unique) {
    frit_builder *b = l->b;
    frit_node scatter = *l->scatter;
    int count = scatter.result_count;
    const frit_node **operands = FRIT_ARRAY(b->arena, const frit_node *, scatter.operand_count);
    frit_dims shape = frit_dims_of(FRIT_INTS(frit_type_elements(places->type)));
    frit_dims sizes = frit_dims_pick(l->updates, FRIT_VIEW(l->window_dims)), within = frit_dims_range(1, sizes.count);
    frit_dims_append(&shape, FRIT_VIEW(sizes));
    operands[count] = index_vectors(l, places);
    for (int i = 0; i < count; i++) {
        operands[i] = arrays[i];
        operands[count + 1 + i] = frit_build_reshape(b, windows[i], FRIT_VIEW(shape));
    }
    scatter.operands = operands;
    scatter.attrs.scatter = &(frit_scatter_attrs){.update_window_dims = FRIT_VIEW(within),
                                                  .inserted_window_dims = FRIT_VIEW(l->place_dims),
                                                  .scatter_dims_to_operand_dims = FRIT_VIEW(l->place_dims),
                                                  .index_vector_dim = 1,
                                                  .unique_indices = is_unique,
                                                  .grouped_indices = !is_unique};
    frit_build_results(b, scatter, arrays);
}

static const frit_node *drop_where(const listing *l, const frit_node *condition, const frit_node *places) {
    return frit_build_select(l->b, condition, frit_build_like_bits(l->b, places, l->places), places);
}

static const frit_node *pad_matrix(frit_builder *b, const frit_node *x, const frit_node *fill, frit_ints high) {
    return frit_build_pad(b, x, fill, FRIT_INTS(0, 0), high, FRIT_INTS(0, 0));
}

/* Scatters all but the first group of each block, and leaves the shorter list. */
static void reduce_blocks(const listing *l, const frit_node **array, const frit_node **places,
                          const frit_node **windows) {
    frit_builder *b = l->b;
    const frit_function *region = l->scatter->regions[0];
    const frit_node *identity = frit_build_identity(b, region->results[0]->type, frit_monoid_of(region));
    int64_t length = (*windows)->type.shape.at[0], blocks = frit_ceil_div(length, BLOCK);
    frit_ints shape = FRIT_INTS(blocks, BLOCK, (*windows)->type.shape.at[1]);
    const frit_node *all =
        pad_matrix(b, *places, frit_build_like_bits(b, *places, l->places), FRIT_INTS(0, blocks * BLOCK - length));
    all = frit_build_reshape(b, all, FRIT_INTS(blocks, BLOCK));
    const frit_node *terms = pad_matrix(b, *windows, identity, FRIT_INTS(blocks * BLOCK - length, 0));
    const frit_node *heads = frit_build_reshape(b, frit_build_slice_along(b, all, 1, 0, 1), FRIT_INTS(blocks));
    const frit_node *is_first =
        frit_build_compare(b, FRIT_EQ, all, frit_build_broadcast(b, heads, all->type.shape, FRIT_INTS(0)));
    scatter_windows(l, array, drop_where(l, is_first, all), &terms, false);
    terms = frit_build_select(b, frit_build_broadcast(b, is_first, shape, FRIT_INTS(0, 1)),
                              frit_build_reshape(b, terms, shape), identity);
    *windows = frit_build_reduce_with(b, region, terms, identity, FRIT_INTS(1));
    *places = frit_build_reshape(b, heads, FRIT_INTS(1, blocks));
}

/* Whether the region's results do not depend on the old elements. */
static bool overwrites(frit_arena *arena, const frit_function *region) {
    const int *uses = frit_count_uses(arena, region);
    for (int i = 0; i < region->result_count; i++)
        if (uses[i])
            return false;
    return true;
}

/* A *chain* is the updates that one thread would have to make in turn. */
static bool is_worth_sorting(const listing *l) {
    int64_t elements = frit_ints_product(l->updates);
    if (l->scatter->attrs.scatter->unique_indices || !l->indexing.index_map.count || !elements || !l->places)
        return false;
    int64_t chain = l->length / frit_elements_along(l->operand, l->indexing.operand_batching_dims);
    return chain >= MIN_CHAIN && elements / chain < ENOUGH_CHAINS && l->length <= FRIT_MAX_EXPANDED_ROW &&
           l->places < INT32_MAX;
}

static bool group_updates(const frit_match *m) {
    frit_builder *b = m->b;
    listing l = list_windows(b, m->node);
    if (m->on_scalars || !is_worth_sorting(&l))
        return false;
    int count = m->node->result_count;
    const frit_node *places = find_places(&l), **windows = FRIT_ARRAY(b->arena, const frit_node *, count);
    const frit_node *sorted[2];
    sort_places(b, places, sorted);
    places = sorted[0];
    for (int i = 0; i < count; i++) {
        m->results[i] = m->node->operands[i];
        windows[i] = take_windows(&l, m->node->operands[count + 1 + i], sorted[1]);
    }
    bool keeps_last = overwrites(b->arena, m->node->regions[0]);
    if (keeps_last) {
        const frit_node *next = frit_build_slice_along(b, places, 1, 1, l.length);
        next = pad_matrix(b, next, frit_build_like_bits(b, places, l.places), FRIT_INTS(0, 1));
        places = drop_where(&l, frit_build_compare(b, FRIT_EQ, places, next), places);
    }
    while (frit_may_regroup_scatter(m->node) && frit_type_elements(places->type) > BLOCK)
        reduce_blocks(&l, m->results, &places, windows);
    scatter_windows(&l, m->results, places, windows, keeps_last);
    return true;
}

static const frit_rule rules[] = {
    {FRIT_OP_SCATTER, "reduce-each-bin", frit_reduce_each_bin},
    {FRIT_OP_SCATTER, "group-updates", group_updates},
};

const frit_pass frit_group_scatters_pass = FRIT_PASS("group-scatters", rules);
