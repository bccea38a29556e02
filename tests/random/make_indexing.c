/* Makers of the ops that take their indices from arrays. */
#include "random/generator.h"

static frit_dtype roll_index_dtype(generator *g) {
    return one_in(g->d, 2) ? FRIT_I32 : roll_dtype(g->d, FRIT_KIND_INTEGER);
}

static int64_t roll_slice_size(generator *g, int64_t size) {
    return one_in(g->d, 2) ? size : roll_size(g, size) * (size > 0);
}

static frit_dims roll_slice_sizes(generator *g, frit_ints shape) {
    frit_dims sizes = {0};
    for (int d = 0; d < shape.count; d++)
        frit_dims_push(&sizes, roll_slice_size(g, shape.at[d]));
    return sizes;
}

/* Adds the start indices after the sketch's own operands. */
static void offer_with_starts(generator *g, frit_node sketch, frit_ints sizes) {
    const frit_node *operands[2 + POOL_RANK];
    frit_type index = frit_scalar_type(roll_index_dtype(g));
    for (int i = 0; i < sketch.operand_count; i++)
        operands[i] = sketch.operands[i];
    for (int d = 0; d < sizes.count; d++)
        operands[sketch.operand_count++] = indices_of(g, index, sketch.operands[0]->type.shape.at[d] - sizes.at[d]);
    offer(g, frit_build_like(g->b, &sketch, operands));
}

void make_dynamic_slice(generator *g, const frit_node *x) {
    frit_dims sizes = roll_slice_sizes(g, x->type.shape);
    frit_dynamic_slice_attrs attrs = {FRIT_VIEW(sizes)};
    offer_with_starts(g, (frit_node){.op = FRIT_OP_DYNAMIC_SLICE, FRIT_OPERANDS(x), .attrs.dynamic_slice = &attrs},
                      FRIT_VIEW(sizes));
}

/* The update often reads the array that it overwrites. */
void make_update_slice(generator *g, const frit_node *x) {
    frit_dims sizes = roll_slice_sizes(g, x->type.shape);
    frit_type type = {x->type.dtype, FRIT_VIEW(sizes)};
    const frit_node *update = value_of(g, type);
    if (one_in(g->d, 2))
        update = frit_build_binary(g->b, FRIT_OP_ADD, update, fit(g, x, type));
    offer_with_starts(g, (frit_node){.op = FRIT_OP_DYNAMIC_UPDATE_SLICE, FRIT_OPERANDS(x, update)}, FRIT_VIEW(sizes));
}

/* The attributes that a gather and a scatter share, and the shape of the gather's result or the scatter's updates. */
typedef struct layout {
    frit_dims sizes, window_dims, collapsed, operand_batching, indices_batching, index_map, slices;
    frit_dims window_sizes, batch_sizes;
    int64_t vector_dim, last_index;
    const frit_node *indices;
} layout;

static void roll_operand_roles(generator *g, frit_ints operand, layout *l) {
    frit_dims order = one_in(g->d, 2) ? roll_permutation(g->d, operand.count) : frit_dims_range(0, operand.count);
    for (int d = 0; d < operand.count; d++) {
        bool is_dropped = operand.at[d] && one_in(g->d, 2);
        frit_dims_push(&l->sizes, is_dropped ? 1 : roll_slice_size(g, operand.at[d]));
        if (is_dropped)
            frit_dims_push(one_in(g->d, 4) ? &l->operand_batching : &l->collapsed, d);
        else
            frit_dims_push(&l->window_sizes, l->sizes.at[d]);
    }
    for (int i = 0; i < operand.count; i++) {
        int64_t d = order.at[i], room = operand.at[d] - l->sizes.at[d];
        if (frit_ints_find(FRIT_VIEW(l->operand_batching), d) >= 0 || one_in(g->d, 6) == (room > 0))
            continue;
        l->last_index = l->index_map.count && one_in(g->d, 2) ? l->last_index : room;
        frit_dims_push(&l->index_map, d);
    }
}

static void roll_index_array(generator *g, frit_ints operand, layout *l) {
    frit_dims sizes = frit_dims_pick(operand, FRIT_VIEW(l->operand_batching));
    int64_t room = g->limit / frit_max(frit_ints_product(FRIT_VIEW(sizes)), 1) /
                   frit_max(frit_ints_product(FRIT_VIEW(l->window_sizes)), 1) / frit_max(l->index_map.count, 1);
    for (int64_t extra = ROLL_AMONG(g->d, 0, 1, 1, 1, 2); extra > 0; extra--) {
        int64_t size = g->is_large && extra == 1 ? roll(g->d, 1, room / 2 + 1) : roll_size(g, room);
        frit_dims_push(&sizes, size);
        room /= frit_max(size, 1);
    }
    frit_dims order = roll_permutation(g->d, sizes.count), places = frit_dims_inverse(FRIT_VIEW(order)), shape = {0};
    l->batch_sizes = frit_dims_pick(FRIT_VIEW(sizes), FRIT_VIEW(order));
    l->vector_dim = one_in(g->d, 2) ? sizes.count : roll(g->d, 0, sizes.count);
    for (int d = 0; d <= sizes.count; d++)
        frit_dims_push(&shape, d == l->vector_dim ? l->index_map.count : l->batch_sizes.at[d - (d > l->vector_dim)]);
    if (l->vector_dim == sizes.count && l->index_map.count == 1 && one_in(g->d, 2))
        shape.count--;
    for (int i = 0; i < l->operand_batching.count; i++)
        frit_dims_push(&l->indices_batching, places.at[i] + (places.at[i] >= l->vector_dim));
    l->indices = indices_of(g, (frit_type){roll_index_dtype(g), FRIT_VIEW(shape)}, l->last_index);
}

static void roll_layout(generator *g, frit_ints operand, bool windows_last, layout *l) {
    *l = (layout){0};
    roll_operand_roles(g, operand, l);
    roll_index_array(g, operand, l);
    int windows = l->window_sizes.count, rank = windows + l->batch_sizes.count;
    l->window_dims = windows_last ? frit_dims_range(rank - windows, windows) : roll_dimensions(g->d, rank, windows);
    for (int d = 0, w = 0; d < rank; d++) {
        bool in_window = frit_ints_find(FRIT_VIEW(l->window_dims), d) >= 0;
        frit_dims_push(&l->slices, in_window ? l->window_sizes.at[w] : l->batch_sizes.at[d - w]);
        w += in_window;
    }
}

void make_gather(generator *g, const frit_node *x) {
    layout l;
    roll_layout(g, x->type.shape, one_in(g->d, 2), &l);
    frit_gather_attrs attrs = {FRIT_VIEW(l.window_dims),
                               FRIT_VIEW(l.collapsed),
                               FRIT_VIEW(l.operand_batching),
                               FRIT_VIEW(l.indices_batching),
                               FRIT_VIEW(l.index_map),
                               l.vector_dim,
                               FRIT_VIEW(l.sizes)};
    offer(g, frit_build(g->b, (frit_node){.op = FRIT_OP_GATHER, FRIT_OPERANDS(x, l.indices), .attrs.gather = &attrs}));
}

/* Overwrites rows in a shuffled order. Some places are past the end, and none comes twice. */
static void overwrite_unique_rows(generator *g, const frit_node *x) {
    frit_builder *b = g->b, region = frit_builder_begin(b->arena);
    frit_dims shape = frit_dims_of(x->type.shape), windows = frit_dims_range(1, shape.count - 1);
    int64_t places = shape.at[0] + roll(g->d, 0, 3), step = roll(g->d, 1, 100);
    while (frit_gcd(step, places) != 1)
        step++;
    shape.at[0] -= roll(g->d, 0, shape.at[0] / 4);
    frit_type type = {FRIT_I32, FRIT_INTS(shape.at[0], 1)};
    const frit_node *indices =
        frit_build_binary(b, FRIT_OP_MULTIPLY, frit_build_iota(b, type, 0), frit_build_number(b, type, (double)step));
    indices = frit_build_binary(b, FRIT_OP_REMAINDER, indices, frit_build_number(b, type, (double)places));
    frit_build_parameter(&region, frit_scalar_type(x->type.dtype));
    const frit_node *update = frit_build_parameter(&region, frit_scalar_type(x->type.dtype));
    const frit_function *overwrite = frit_builder_end(&region, frit_str_of("overwrite"), &update, 1);
    frit_scatter_attrs attrs = {FRIT_VIEW(windows), FRIT_INTS(0), .scatter_dims_to_operand_dims = FRIT_INTS(0),
                                .index_vector_dim = 1, .unique_indices = true};
    const frit_node *updates = value_of(g, (frit_type){x->type.dtype, FRIT_VIEW(shape)});
    offer(g, frit_build(b, (frit_node){FRIT_OP_SCATTER, FRIT_OPERANDS(x, indices, updates), .regions = &overwrite,
                                       .region_count = 1, .attrs.scatter = &attrs}));
}

/* The order of updates matters only with the windows last, where every natural order is the same. */
void make_scatter(generator *g, const frit_node *x) {
    if (x->type.shape.count && x->type.shape.at[0] > 1 && one_in(g->d, g->is_large ? 4 : 12)) {
        overwrite_unique_rows(g, x);
        return;
    }
    layout l;
    bool windows_last = !one_in(g->d, 3);
    int count = one_in(g->d, 6) ? 2 : 1;
    roll_layout(g, x->type.shape, windows_last, &l);
    const frit_node *operands[5] = {x}, *unused_inits[2];
    if (count == 2)
        operands[1] = value_of(g, (frit_type){roll_dtype(g->d, FRIT_KIND_INTEGER), x->type.shape});
    operands[count] = l.indices;
    for (int i = 0; i < count; i++)
        operands[count + 1 + i] = value_of(g, (frit_type){operands[i]->type.dtype, FRIT_VIEW(l.slices)});
    const frit_function *region = roll_combiner(g, operands, count, !windows_last, unused_inits);
    frit_scatter_attrs attrs = {FRIT_VIEW(l.window_dims),
                                FRIT_VIEW(l.collapsed),
                                FRIT_VIEW(l.operand_batching),
                                FRIT_VIEW(l.indices_batching),
                                FRIT_VIEW(l.index_map),
                                l.vector_dim,
                                .unique_indices = l.batch_sizes.count == l.operand_batching.count};
    frit_node sketch = {.op = FRIT_OP_SCATTER, .operand_count = 2 * count + 1, .regions = &region, .region_count = 1};
    sketch.attrs.scatter = &attrs;
    offer(g, frit_build_like(g->b, &sketch, operands));
}
