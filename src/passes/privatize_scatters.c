/* Privatization of scatters. Any two updates of a scatter may hit the same element, so threads cannot simply share
 * them. If it combines many updates into a small array, as a histogram or a sparse product does, the updates are split
 * into parts. Each part goes into a private copy of the array, and the copies are then combined. The parts depend on
 * shapes alone.
 *
 *     scatter_add(h: f32[256], i, u: f32[1048576])
 *         ->   copies = scatter_add(zeros: f32[16,256], reshape(i), reshape(u, [16,65536])), batched along axis 0
 *              add(h, sum(copies, axis 0))
 *
 * With only a few bins, each is a reduction of its own, which has no stores at all:
 *
 *     scatter_add(h: f32[4], i, u)   ->   add(h, sum(select(i == iota, u, 0): f32[4,1048576], axis 1))
 */
#include "ir/indexing.h"
#include "ops/scalar.h"
#include "passes/carries.h"
#include "passes/indexed.h"
#include "passes/passes.h"

enum {
    MIN_UPDATES = 1 << 16,
    MIN_REUSE = 8, /* The fewest updates for each element of all the copies, unless there are only two. */
    FEW_PARTS = 16,
    MOST_PARTS = 128,
    MIN_PART_UPDATES = 1 << 15, /* If there are more than a few. */
    /* On a CPU, threads share wide windows by ranges of the array, which pays once its copies would leave the cache. */
    MIN_WIDE_WINDOW = 16,
    MAX_COPIED_BYTES = 1 << 17,
    MAX_BIN_BYTES = 96, /* Of the sums of all bins. Beyond this, comparing with each bin costs more than a store. */
    MIN_BINNED_UPDATES = 256,
    BINNED_BLOCK = 2048, /* So many updates stay in the cache while each bin reads them. */
    MIN_CHAINED_GATHERS = 3,
    MAX_VISITS = 200,
    MIN_FILLED_BYTES = 1 << 14,
};

static frit_ints shifted(frit_arena *arena, frit_ints dimensions) {
    int64_t *list = FRIT_ARRAY(arena, int64_t, dimensions.count);
    for (int i = 0; i < dimensions.count; i++)
        list[i] = dimensions.at[i] + 1;
    return (frit_ints){list, dimensions.count};
}

/* The last part is filled up with `fill`. */
static const frit_node *split_first(frit_builder *b, const frit_node *x, int64_t parts, const frit_node *fill) {
    frit_dims shape = frit_dims_of(FRIT_INTS(parts)), none = frit_dims_filled(x->type.shape.count, 0), high = none;
    frit_dims_append(&shape, x->type.shape);
    shape.at[1] = frit_ceil_div(shape.at[1], parts);
    high.at[0] = parts * shape.at[1] - x->type.shape.at[0];
    x = frit_build_pad(b, x, fill, FRIT_VIEW(none), FRIT_VIEW(high), FRIT_VIEW(none));
    return frit_build_reshape(b, x, FRIT_VIEW(shape));
}

/* An update that fills up a part is the identity, so it may have any index. */
static const frit_node *split_indices(frit_builder *b, const frit_node *indices, int64_t parts) {
    return split_first(b, indices, parts, frit_build_bits(b, frit_scalar_type(indices->type.dtype), 0));
}

/* Whether computing it takes one gather after another, as a search does. */
static bool chains_gathers(const frit_node *x, int gathers, int *visits) {
    gathers += x->op == FRIT_OP_GATHER;
    if (gathers == MIN_CHAINED_GATHERS || --*visits < 0 || !frit_has_trait(x, FRIT_TRAIT_ELEMENTWISE | FRIT_TRAIT_VIEW))
        return gathers == MIN_CHAINED_GATHERS;
    for (int k = 0; k < x->operand_count; k++)
        if (x->operands[k]->type.shape.count && chains_gathers(x->operands[k], gathers, visits))
            return true;
    return false;
}

static bool may_regroup(const frit_node *scatter) {
    return frit_may_regroup_scatter(scatter) && !scatter->attrs.scatter->input_batching_dims.count &&
           !scatter->attrs.scatter->grouped_indices;
}

/* Returns 0 if the scatter is better left whole. */
static int64_t count_parts(const frit_node *scatter, bool is_for_cpu) {
    const frit_scatter_attrs *attrs = scatter->attrs.scatter;
    const frit_node *x = scatter->operands[0], *indices = scatter->operands[1], *updates = scatter->operands[2];
    int64_t count = frit_type_elements(updates->type), reuse = count / frit_max(frit_type_elements(x->type), 1);
    bool leads_with_updates = attrs->index_vector_dim > 0 && frit_ints_find(attrs->update_window_dims, 0) < 0;
    if (reuse < 2 || !leads_with_updates ||
        frit_max(x->type.shape.count, frit_max(indices->type.shape.count, updates->type.shape.count)) == FRIT_MAX_RANK)
        return 0;
    if (is_for_cpu && frit_elements_along(updates->type.shape, attrs->update_window_dims) >= MIN_WIDE_WINDOW &&
        frit_type_bytes(x->type) > MAX_COPIED_BYTES)
        return 0;
    /* A power of two is shared evenly among most counts of threads. */
    int64_t parts = 2, length = updates->type.shape.at[0];
    int64_t most = frit_max(FEW_PARTS, frit_min(frit_min(MOST_PARTS, count / MIN_PART_UPDATES), length / MOST_PARTS));
    while (2 * parts <= frit_min(most, reuse / MIN_REUSE))
        parts *= 2;
    if (length >= parts * parts)
        return parts;
    while (length % parts)
        parts--;
    return parts > 1 ? parts : 0;
}

/* Makes one list of the updates, if their windows and their index vectors come last. */
static frit_node list_updates(frit_builder *b, frit_node scatter) {
    frit_scatter_attrs *attrs = FRIT_COPY(b->arena, frit_scatter_attrs, scatter.attrs.scatter, 1);
    const frit_node **operands = FRIT_COPY(b->arena, const frit_node *, scatter.operands, 3);
    frit_ints shape = operands[2]->type.shape;
    int windows = attrs->update_window_dims.count, listed = shape.count - windows;
    if (listed < 2 || attrs->index_vector_dim != listed || (windows && attrs->update_window_dims.at[0] != listed))
        return scatter;
    frit_dims list = frit_dims_of(FRIT_INTS(frit_ints_product((frit_ints){shape.at, listed})));
    operands[1] = frit_build_reshape(b, operands[1], FRIT_INTS(list.at[0], attrs->scatter_dims_to_operand_dims.count));
    frit_dims_append(&list, (frit_ints){shape.at + listed, windows});
    operands[2] = frit_build_reshape(b, operands[2], FRIT_VIEW(list));
    frit_dims within = frit_dims_range(1, windows);
    attrs->update_window_dims = frit_ints_copy(b->arena, FRIT_VIEW(within));
    attrs->index_vector_dim = 1;
    scatter.operands = operands;
    scatter.attrs.scatter = attrs;
    return scatter;
}

static bool scatter_in_parts(const frit_match *m) {
    frit_builder *b = m->b;
    if (!may_regroup(m->node) || frit_type_elements(m->node->operands[2]->type) < MIN_UPDATES)
        return false;
    /* Listing them may put divisions into the indices, so it is only for a first dimension that is hard to cut. */
    frit_node scatter = m->node->operands[2]->type.shape.at[0] < FEW_PARTS ? list_updates(b, *m->node) : *m->node;
    int64_t parts = count_parts(&scatter, m->library != NULL);
    if (!parts)
        return false;
    const frit_scatter_attrs *old = scatter.attrs.scatter;
    const frit_node *x = scatter.operands[0];
    frit_op monoid = frit_monoid_of(scatter.regions[0]);
    const frit_node *identity = frit_build_identity(b, frit_scalar_type(x->type.dtype), monoid);
    frit_dims shape = frit_dims_of(FRIT_INTS(parts));
    frit_dims_append(&shape, x->type.shape);
    const frit_node *fill = frit_build_fill(b, identity, FRIT_VIEW(shape));
    /* A scatter takes one vector at a time, and would wait for each gather. A nest of their own interleaves them. */
    const frit_node *indices = scatter.operands[1];
    if (chains_gathers(indices, 0, &(int){MAX_VISITS}))
        frit_build_results(b, (frit_node){FRIT_OP_OPTIMIZATION_BARRIER, FRIT_OPERANDS(indices)}, &indices);
    indices = split_indices(b, indices, parts);
    const frit_node *updates = split_first(b, scatter.operands[2], parts, identity);
    scatter.operands = FRIT_NODES(fill, indices, updates);
    scatter.attrs.scatter = &(frit_scatter_attrs){shifted(b->arena, old->update_window_dims),
                                                  shifted(b->arena, old->inserted_window_dims),
                                                  FRIT_INTS(0),
                                                  FRIT_INTS(0),
                                                  shifted(b->arena, old->scatter_dims_to_operand_dims),
                                                  old->index_vector_dim + 1,
                                                  .unique_indices = false};
    const frit_node *copies = frit_build_result(b, frit_build(b, scatter), 0);
    const frit_node *total = frit_build_reduce_with(b, scatter.regions[0], copies, identity, FRIT_INTS(0));
    return frit_replace(m, frit_build_binary(b, monoid, x, total));
}

/* Whether each update adds 1 to an integer, so that a block's sums fit in 32 bits. */
static bool counts(frit_op monoid, const frit_node *updates) {
    const void *element = frit_splat_of(updates);
    return monoid == FRIT_OP_ADD && element && frit_dtype_is(updates->type.dtype, FRIT_KIND_INTEGER) &&
           frit_load_integer(updates->type.dtype, element) == 1;
}

bool frit_reduce_each_bin(const frit_match *m) {
    frit_builder *b = m->b;
    if (!may_regroup(m->node) || m->on_scalars)
        return false;
    const frit_node *x = m->node->operands[0], *indices = m->node->operands[1], *updates = m->node->operands[2];
    frit_op monoid = frit_monoid_of(m->node->regions[0]);
    frit_dtype dtype = counts(monoid, updates) ? FRIT_I32 : x->type.dtype;
    int64_t count = frit_type_elements(updates->type), bins = frit_type_elements(x->type);
    if (x->type.shape.count != 1 || m->node->attrs.scatter->update_window_dims.count || count < MIN_BINNED_UPDATES ||
        frit_type_elements(indices->type) != count || frit_dtypes[indices->type.dtype].bits < 8 ||
        bins * frit_max(frit_dtypes[dtype].bytes, 4) > MAX_BIN_BYTES)
        return false;
    int64_t blocks = frit_ceil_div(count, BINNED_BLOCK);
    const frit_node *identity = frit_build_identity(b, frit_scalar_type(dtype), monoid);
    indices = split_indices(b, frit_build_reshape(b, indices, FRIT_INTS(count)), blocks);
    updates = frit_build_reshape(b, frit_build_convert(b, updates, dtype), FRIT_INTS(count));
    updates = split_first(b, updates, blocks, identity);
    frit_type all = {indices->type.dtype, FRIT_INTS(blocks, bins, indices->type.shape.at[1])};
    indices = frit_build_broadcast(b, indices, all.shape, FRIT_INTS(0, 2));
    const frit_node *hits = frit_build_compare(b, FRIT_EQ, indices, frit_build_iota(b, all, 1));
    const frit_node *terms =
        frit_build_select(b, hits, frit_build_broadcast(b, updates, all.shape, FRIT_INTS(0, 2)), identity);
    const frit_node *sums =
        frit_build_reduce_with(b, frit_build_combiner(b, monoid, dtype), terms, identity, FRIT_INTS(2));
    identity = frit_build_identity(b, frit_scalar_type(x->type.dtype), monoid);
    sums = frit_build_reduce_with(b, m->node->regions[0], frit_build_convert(b, sums, x->type.dtype), identity,
                                  FRIT_INTS(0));
    return frit_replace(m, frit_build_binary(b, monoid, x, sums));
}

/* A filled array that others read too would be stored, and then copied. */
static bool fill_apart(const frit_match *m) {
    const frit_node *x = m->node->operands[0];
    if (x->op != FRIT_OP_BROADCAST || x->operands[0]->type.shape.count || m->uses[m->original->operands[0]->id] == 1 ||
        frit_type_bytes(x->type) < MIN_FILLED_BYTES)
        return false;
    frit_node scatter = *m->node;
    const frit_node **operands = FRIT_COPY(m->b->arena, const frit_node *, scatter.operands, scatter.operand_count);
    operands[0] = frit_build_fill(m->b, x->operands[0], x->type.shape);
    scatter.operands = operands;
    frit_build_results(m->b, scatter, m->results);
    return true;
}

static const frit_rule rules[] = {
    {FRIT_OP_SCATTER, "reduce-each-bin", frit_reduce_each_bin},
    {FRIT_OP_SCATTER, "scatter-in-parts", scatter_in_parts},
    {FRIT_OP_SCATTER, "fill-apart", fill_apart},
};

const frit_pass frit_privatize_scatters_pass = FRIT_PASS("privatize-scatters", rules);
