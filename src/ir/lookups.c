#include "ir/lookups.h"

const frit_node *frit_build_take_along_last(frit_builder *b, const frit_node *x, const frit_node *places) {
    int rank = x->type.shape.count;
    frit_dims rows = frit_dims_range(0, rank - 1), ones = frit_dims_filled(rank, 1);
    frit_gather_attrs gather = {.collapsed_slice_dims = FRIT_INTS(rank - 1),
                                .operand_batching_dims = FRIT_VIEW(rows),
                                .start_indices_batching_dims = FRIT_VIEW(rows),
                                .start_index_map = FRIT_INTS(rank - 1),
                                .index_vector_dim = rank,
                                .slice_sizes = FRIT_VIEW(ones)};
    return frit_build(b, (frit_node){.op = FRIT_OP_GATHER, FRIT_OPERANDS(x, places), .attrs.gather = &gather});
}

const frit_node *frit_build_put_along_last(frit_builder *b, const frit_node *x, const frit_node *places) {
    return frit_build_put_into(b, frit_build_number(b, x->type, 1), x, places);
}

const frit_node *frit_build_put_into(frit_builder *b, const frit_node *y, const frit_node *x, const frit_node *places) {
    int rank = x->type.shape.count;
    frit_dims rows = frit_dims_range(0, rank - 1);
    frit_scatter_attrs attrs = {.inserted_window_dims = FRIT_INTS(rank - 1),
                                .input_batching_dims = FRIT_VIEW(rows),
                                .scatter_indices_batching_dims = FRIT_VIEW(rows),
                                .scatter_dims_to_operand_dims = FRIT_INTS(rank - 1),
                                .index_vector_dim = rank,
                                .unique_indices = true};
    const frit_function *region = frit_build_overwriter(b, x->type.dtype);
    frit_node scatter = {.op = FRIT_OP_SCATTER,
                         FRIT_OPERANDS(y, places, x),
                         .regions = &region,
                         .region_count = 1,
                         .attrs.scatter = &attrs};
    return frit_build_result(b, frit_build(b, scatter), 0);
}

const frit_function *frit_build_overwriter(const frit_builder *b, frit_dtype dtype) {
    frit_builder region = frit_builder_nested(b);
    frit_build_parameter(&region, frit_scalar_type(dtype));
    const frit_node *fresh = frit_build_parameter(&region, frit_scalar_type(dtype));
    return frit_builder_end(&region, (frit_str){0}, &fresh, 1);
}
