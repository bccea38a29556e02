/* The places in an array that slices read and that updates write. */
#include "ir/lookups.h"
#include "passes/simplify.h"
#include "passes/updates/parts.h"

enum { COST_OF_ELEMENT = 4, COST_OF_WINDOW = 24 };

bool frit_is_window_slice(const frit_node *node) {
    return node->op == FRIT_OP_DYNAMIC_SLICE ||
           (node->op == FRIT_OP_SLICE && frit_ints_all(node->attrs.slice->strides, 1));
}

frit_window frit_window_of(frit_arena *arena, const frit_node *node) {
    bool is_update = node->op == FRIT_OP_DYNAMIC_UPDATE_SLICE;
    frit_ints whole = node->operands[0]->type.shape, sizes = (is_update ? node->operands[1] : node)->type.shape;
    frit_window_start *starts = FRIT_ARRAY(arena, frit_window_start, sizes.count);
    for (int d = 0; d < sizes.count; d++) {
        int64_t room = whole.at[d] - sizes.at[d], place = 0;
        if (node->op == FRIT_OP_SLICE)
            place = node->attrs.slice->start_indices.at[d];
        else if (room && !frit_constant_index(node->operands[1 + is_update + d], &place))
            starts[d].node = node->operands[1 + is_update + d];
        starts[d].place = frit_max(frit_min(place, room), 0);
    }
    return (frit_window){sizes, starts};
}

bool frit_same_window(frit_window a, frit_window b) {
    if (!frit_ints_equal(a.sizes, b.sizes))
        return false;
    for (int d = 0; d < a.sizes.count; d++)
        if (a.starts[d].node != b.starts[d].node || a.starts[d].place != b.starts[d].place)
            return false;
    return true;
}

const frit_node *frit_component_of(const frit_node *indices, int64_t place) {
    indices = frit_under_reshapes(indices);
    if (frit_type_elements(indices->type) == 1)
        return indices;
    if (indices->op == FRIT_OP_BROADCAST && frit_type_elements(indices->operands[0]->type) == 1)
        return indices->operands[0];
    if (indices->op != FRIT_OP_CONCATENATE ||
        indices->type.shape.at[indices->attrs.axis->dimension] != frit_type_elements(indices->type) ||
        indices->operand_count != frit_type_elements(indices->type))
        return NULL;
    return frit_type_elements(indices->operands[place]->type) == 1 ? indices->operands[place] : NULL;
}

/* A window that a scatter drops is clamped by the gather. Writing it back drops it again. */
static const frit_node *gather_scattered(frit_builder *b, const frit_node *scatter, const frit_node *array) {
    const frit_scatter_attrs *a = scatter->attrs.scatter;
    int rank = array->type.shape.count;
    frit_dims sizes = frit_dims_filled(rank, 1);
    frit_dims kept = frit_dims_other(rank, a->inserted_window_dims, a->input_batching_dims);
    for (int i = 0; i < kept.count; i++)
        sizes.at[kept.at[i]] = frit_updates_of(scatter)->type.shape.at[a->update_window_dims.at[i]];
    frit_gather_attrs attrs = {a->update_window_dims,
                               a->inserted_window_dims,
                               a->input_batching_dims,
                               a->scatter_indices_batching_dims,
                               a->scatter_dims_to_operand_dims,
                               a->index_vector_dim,
                               FRIT_VIEW(sizes)};
    return frit_build(
        b, (frit_node){.op = FRIT_OP_GATHER, FRIT_OPERANDS(array, scatter->operands[1]), .attrs.gather = &attrs});
}

const frit_node *frit_read_updated(frit_builder *b, const frit_node *update, const frit_node *array) {
    array = frit_build_reshape(b, array, update->operands[0]->type.shape);
    if (update->op == FRIT_OP_SCATTER)
        return gather_scattered(b, update, array);
    const frit_node **operands =
        FRIT_COPY(b->arena, const frit_node *, update->operands + 1, update->operand_count - 1);
    operands[0] = array;
    return frit_build_slice_at(b, operands, update->operands[1]->type.shape);
}

const frit_node *frit_build_update_like(frit_builder *b, const frit_node *update, const frit_node *const *operands) {
    const frit_node *node = frit_build_like(b, update, operands);
    return update->op == FRIT_OP_SCATTER ? frit_build_result(b, node, 0) : node;
}

const frit_node *frit_write_updated(frit_builder *b, const frit_node *update, const frit_node *array,
                                    const frit_node *values) {
    const frit_node **operands = FRIT_COPY(b->arena, const frit_node *, update->operands, update->operand_count);
    operands[0] = frit_build_reshape(b, array, update->operands[0]->type.shape);
    operands[update->op == FRIT_OP_SCATTER ? 2 : 1] = values;
    frit_node write = *update;
    if (update->op == FRIT_OP_SCATTER) {
        const frit_function *region = frit_build_overwriter(b, array->type.dtype);
        write.regions = FRIT_COPY(b->arena, const frit_function *, &region, 1);
        write.region_count = 1;
    }
    return frit_build_update_like(b, &write, operands);
}

bool frit_overwrites(const frit_node *update) {
    return update->op != FRIT_OP_SCATTER || update->regions[0]->results[0] == update->regions[0]->nodes[1];
}

int64_t frit_update_cost(int64_t elements, int64_t windows) {
    return COST_OF_ELEMENT * elements + COST_OF_WINDOW * windows;
}

int64_t frit_cost_of_update(const frit_node *update) {
    frit_ints shape = frit_updates_of(update)->type.shape;
    int64_t elements = frit_ints_product(shape), windows = 1;
    if (update->op == FRIT_OP_SCATTER)
        windows = elements / frit_elements_along(shape, update->attrs.scatter->update_window_dims);
    return frit_update_cost(elements, windows);
}

const frit_node *frit_build_slice_at(frit_builder *b, const frit_node *const *operands, frit_ints sizes) {
    return frit_build(b, (frit_node){FRIT_OP_DYNAMIC_SLICE, .operands = operands, .operand_count = 1 + sizes.count,
                                     .attrs.dynamic_slice = &(frit_dynamic_slice_attrs){sizes}});
}

const frit_node *frit_build_loop(frit_builder *b, frit_node_list starts, const frit_function *const regions[2]) {
    return frit_build(b, (frit_node){.op = FRIT_OP_WHILE,
                                     .operands = starts.at,
                                     .operand_count = starts.count,
                                     .regions = regions,
                                     .region_count = 2});
}
