#include "ir/indexing.h"

frit_indexing frit_indexing_of(const frit_node *gather_or_scatter) {
    const frit_node *node = gather_or_scatter;
    int rank = node->operands[0]->type.shape.count;
    frit_type indices = node->operands[node->operand_count / 2]->type;
    if (node->op == FRIT_OP_GATHER) {
        const frit_gather_attrs *gather = node->attrs.gather;
        return (frit_indexing){.window_dims = gather->offset_dims,
                               .collapsed_dims = gather->collapsed_slice_dims,
                               .operand_batching_dims = gather->operand_batching_dims,
                               .indices_batching_dims = gather->start_indices_batching_dims,
                               .index_map = gather->start_index_map,
                               .index_vector_dim = gather->index_vector_dim,
                               .operand_rank = rank,
                               .indices = indices};
    }
    const frit_scatter_attrs *scatter = node->attrs.scatter;
    return (frit_indexing){.window_dims = scatter->update_window_dims,
                           .collapsed_dims = scatter->inserted_window_dims,
                           .operand_batching_dims = scatter->input_batching_dims,
                           .indices_batching_dims = scatter->scatter_indices_batching_dims,
                           .index_map = scatter->scatter_dims_to_operand_dims,
                           .index_vector_dim = scatter->index_vector_dim,
                           .operand_rank = rank,
                           .indices = indices};
}

frit_dims frit_index_batch_dims(const frit_indexing *indexing) {
    return frit_dims_other(indexing->indices.shape.count, FRIT_INTS(indexing->index_vector_dim), FRIT_NO_INTS);
}

frit_dims frit_operand_window_dims(const frit_indexing *indexing) {
    return frit_dims_other(indexing->operand_rank, indexing->collapsed_dims, indexing->operand_batching_dims);
}
