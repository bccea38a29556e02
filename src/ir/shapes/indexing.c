/* Shape rules of the ops that take their indices from arrays. */
#include "ir/shapes/rules.h"

#include "ir/indexing.h"

static void expect_slice_fits(frit_arena *arena, const frit_node *node, const char *what, frit_ints sizes) {
    frit_ints shape = frit_operand_type(node, 0).shape;
    frit_expect_list(arena, node, what, sizes, shape.count, 0);
    for (int d = 0; d < shape.count; d++)
        EXPECT(sizes.at[d] <= shape.at[d], "expected %s to fit in %s, but got %s", what, INTS_NAME(shape),
               INTS_NAME(sizes));
}

/* The operands from `first` on are integer scalars of one type, one for each dimension. */
static void expect_start_indices(frit_arena *arena, const frit_node *node, int first) {
    int rank = frit_operand_type(node, 0).shape.count;
    EXPECT(node->operand_count - first == rank, "expected %d start indices, but got %d", rank,
           node->operand_count - first);
    for (int i = first; i < node->operand_count; i++) {
        frit_type scalar = {.dtype = frit_operand_type(node, first).dtype};
        frit_expect_kind(arena, node, "a start index", scalar, FRIT_KIND_INTEGER);
        frit_expect_type(arena, node, "every start index", frit_operand_type(node, i), scalar);
    }
}

void frit_shape_dynamic_slice(frit_arena *arena, frit_node *node) {
    frit_expect_operands(node, 1);
    expect_start_indices(arena, node, 1);
    expect_slice_fits(arena, node, "slice_sizes", node->attrs.dynamic_slice->slice_sizes);
    node->type = frit_new_type(arena, node, frit_operand_type(node, 0).dtype, node->attrs.dynamic_slice->slice_sizes);
}

void frit_shape_update_slice(frit_arena *arena, frit_node *node) {
    frit_expect_operands(node, 2);
    expect_start_indices(arena, node, 2);
    frit_type update = frit_operand_type(node, 1);
    node->type = frit_operand_type(node, 0);
    frit_expect_type(arena, node, "the update", update, (frit_type){node->type.dtype, update.shape});
    expect_slice_fits(arena, node, "the update's shape", update.shape);
}

/* Gather and scatter have the same attributes under different names. */
typedef struct indexing_names {
    const char *window_dims, *collapsed_dims, *operand_batching_dims, *indices_batching_dims, *index_map;
} indexing_names;

static const indexing_names gather_names = {"offset_dims", "collapsed_slice_dims", "operand_batching_dims",
                                            "start_indices_batching_dims", "start_index_map"};
static const indexing_names scatter_names = {"update_window_dims", "inserted_window_dims", "input_batching_dims",
                                             "scatter_indices_batching_dims", "scatter_dims_to_operand_dims"};

static void expect_ascending(frit_arena *arena, const frit_node *node, const char *what, frit_ints list) {
    for (int i = 1; i < list.count; i++)
        EXPECT(list.at[i - 1] < list.at[i], "expected %s in ascending order, but got %s", what, INTS_NAME(list));
}

static void expect_index_vectors(frit_arena *arena, const frit_node *node, const frit_indexing *indexing,
                                 const indexing_names *names) {
    frit_ints operand = frit_operand_type(node, 0).shape, indices = indexing->indices.shape;
    int64_t vector_dim = indexing->index_vector_dim;
    frit_expect_kind(arena, node, "the indices", indexing->indices, FRIT_KIND_INTEGER);
    frit_expect_range(node, "index_vector_dim", vector_dim, 0, indices.count);
    int64_t length = vector_dim < indices.count ? indices.at[vector_dim] : 1;
    EXPECT(indexing->index_map.count == length, "expected %" PRId64 " entries in %s, as in an index, but got %s",
           length, names->index_map, INTS_NAME(indexing->index_map));
    frit_expect_dimensions(arena, node, names->indices_batching_dims, indexing->indices_batching_dims, indices.count,
                           vector_dim < indices.count ? UINT64_C(1) << vector_dim : 0);
    frit_dims of_indices = frit_dims_pick(indices, indexing->indices_batching_dims);
    frit_dims of_operand = frit_dims_pick(operand, indexing->operand_batching_dims);
    frit_expect_shape(arena, node, names->indices_batching_dims, FRIT_VIEW(of_indices), FRIT_VIEW(of_operand));
}

static void expect_indexing(frit_arena *arena, const frit_node *node, const frit_indexing *indexing,
                            const indexing_names *names) {
    int rank = frit_operand_type(node, 0).shape.count;
    uint64_t batching =
        frit_expect_dimensions(arena, node, names->operand_batching_dims, indexing->operand_batching_dims, rank, 0);
    frit_expect_dimensions(arena, node, names->collapsed_dims, indexing->collapsed_dims, rank, batching);
    frit_expect_dimensions(arena, node, names->index_map, indexing->index_map, rank, batching);
    expect_ascending(arena, node, names->operand_batching_dims, indexing->operand_batching_dims);
    expect_ascending(arena, node, names->collapsed_dims, indexing->collapsed_dims);
    expect_index_vectors(arena, node, indexing, names);

    int window_rank = rank - indexing->collapsed_dims.count - indexing->operand_batching_dims.count;
    int slices_rank = window_rank + frit_index_batch_dims(indexing).count;
    frit_expect_range(node, "the rank of the slices", slices_rank, 0, FRIT_MAX_RANK);
    frit_expect_list(arena, node, names->window_dims, indexing->window_dims, window_rank, 0);
    frit_expect_dimensions(arena, node, names->window_dims, indexing->window_dims, slices_rank, 0);
    expect_ascending(arena, node, names->window_dims, indexing->window_dims);
}

/* The shape of a gather's result or a scatter's updates, given the slice's size in each dimension of the operand. */
static frit_dims slices_shape(const frit_indexing *indexing, frit_ints slice_sizes) {
    frit_dims batch = frit_index_batch_dims(indexing), window = frit_operand_window_dims(indexing);
    frit_dims shape = {.count = batch.count + window.count};
    for (int d = 0, w = 0; d < shape.count; d++) {
        bool in_window = w < window.count && indexing->window_dims.at[w] == d;
        shape.at[d] = in_window ? slice_sizes.at[window.at[w++]] : indexing->indices.shape.at[batch.at[d - w]];
    }
    return shape;
}

void frit_shape_gather(frit_arena *arena, frit_node *node) {
    frit_indexing indexing = frit_indexing_of(node);
    frit_ints sizes = node->attrs.gather->slice_sizes;
    expect_indexing(arena, node, &indexing, &gather_names);
    expect_slice_fits(arena, node, "slice_sizes", sizes);
    frit_dims shape = slices_shape(&indexing, sizes);
    node->type = frit_new_type(arena, node, frit_operand_type(node, 0).dtype, FRIT_VIEW(shape));

    /* The specification lets a dropped dimension have size 0, but then there is no element to give. */
    int64_t least = frit_type_elements(node->type) ? 1 : 0;
    frit_dims window = frit_operand_window_dims(&indexing);
    for (int d = 0; d < sizes.count; d++)
        if (frit_ints_find(FRIT_VIEW(window), d) < 0)
            frit_expect_range(node, "the slice size of a collapsed or batching dimension", sizes.at[d], least, 1);
}

void frit_shape_scatter(frit_arena *arena, frit_node *node) {
    int count = node->operand_count / 2;
    EXPECT(count && node->operand_count % 2, "expected inputs, indices and as many updates, but got %d operands",
           node->operand_count);
    frit_indexing indexing = frit_indexing_of(node);
    frit_ints updates = frit_operand_type(node, count + 1).shape;
    expect_indexing(arena, node, &indexing, &scatter_names);
    frit_dims window = frit_operand_window_dims(&indexing), sizes = frit_dims_filled(indexing.operand_rank, 0);
    for (int w = 0; w < window.count && indexing.window_dims.at[w] < updates.count; w++)
        sizes.at[window.at[w]] = updates.at[indexing.window_dims.at[w]];
    expect_slice_fits(arena, node, "an update's window", FRIT_VIEW(sizes));
    frit_dims shape = slices_shape(&indexing, FRIT_VIEW(sizes));
    for (int i = 0; i < count; i++)
        frit_expect_type(arena, node, "the updates", frit_operand_type(node, count + 1 + i),
                         (frit_type){frit_operand_type(node, i).dtype, FRIT_VIEW(shape)});
    frit_infer_combined(arena, node, node->regions[0], count, frit_operand_type(node, 0).shape);
}
