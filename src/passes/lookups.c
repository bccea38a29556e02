/* Simplifies the work around gathers and scatters.
 *
 * A part of a gather or of a scatter needs only a part of its work:
 *
 *     x[:, [1, 0]][:, 0:1]               ->   x[:, 1:2]
 *     scatter(y: f32[9000], i, u)[0:50]  ->   scatter(y[0:50], i, u)
 *
 * A running count, with which programs compact an array, is made in 32 bits:
 *
 *     scan(i64(mask), add)   ->   i64(scan(i32(mask), add))
 *
 * It also unrolls binary searches (binary_searches.c), and finds the gathers that are sliding windows
 * (gathered_windows.c). */
#include "ir/identity.h"
#include "ops/scalar.h"
#include "passes/binary_searches.h"
#include "passes/gathered_windows.h"
#include "passes/indexed.h"

enum { MAX_DEPTH = 4 }; /* Of the views between a slice and a scatter or a gather. */

/* The elements from `start` up to `limit`. */
typedef struct box {
    frit_dims start, limit;
} box;

static const frit_node *slice_plainly(frit_builder *b, const frit_node *x, box part) {
    frit_dims strides = frit_dims_filled(part.start.count, 1);
    return frit_build_slice(b, x, FRIT_VIEW(part.start), FRIT_VIEW(part.limit), FRIT_VIEW(strides));
}

static const frit_node *reshape_to(frit_builder *b, const frit_node *x, box part) {
    for (int d = 0; d < part.start.count; d++)
        part.limit.at[d] -= part.start.at[d];
    return frit_build_reshape(b, x, FRIT_VIEW(part.limit));
}

/* Returns NULL unless `x` is a gather by a list of constants, of which the part needs only one. */
static const frit_node *slice_gather(frit_builder *b, const frit_node *x, box part, int depth) {
    if (x->op != FRIT_OP_GATHER || depth == MAX_DEPTH)
        return NULL;
    const frit_gather_attrs *gather = x->attrs.gather;
    const frit_node *source = x->operands[0], *indices = x->operands[1];
    if (indices->op == FRIT_OP_BROADCAST &&
        frit_type_elements(indices->operands[0]->type) == frit_type_elements(indices->type))
        indices = indices->operands[0];
    frit_dims listed = frit_dims_other(x->type.shape.count, gather->offset_dims, FRIT_NO_INTS);
    if (indices->op != FRIT_OP_CONSTANT || listed.count != 1 || gather->start_index_map.count != 1 ||
        gather->operand_batching_dims.count || part.limit.at[listed.at[0]] != part.start.at[listed.at[0]] + 1)
        return NULL;
    box read = {frit_dims_filled(source->type.shape.count, 0), frit_dims_filled(source->type.shape.count, 1)};
    frit_dims along = frit_dims_other(read.start.count, gather->collapsed_slice_dims, FRIT_NO_INTS);
    for (int i = 0; i < along.count; i++) {
        read.start.at[along.at[i]] = part.start.at[gather->offset_dims.at[i]];
        read.limit.at[along.at[i]] = part.limit.at[gather->offset_dims.at[i]];
    }
    frit_dtype dtype = indices->type.dtype;
    int64_t axis = gather->start_index_map.at[0];
    int64_t shift = frit_clamp_start(
        dtype, indices->attrs.constant->value.data + part.start.at[listed.at[0]] * frit_dtypes[dtype].bytes,
        source->type.shape.at[axis] - gather->slice_sizes.at[axis]);
    read.start.at[axis] += shift;
    read.limit.at[axis] += shift;
    const frit_node *deeper = slice_gather(b, source, read, depth + 1);
    return reshape_to(b, deeper ? deeper : slice_plainly(b, source, read), part);
}

/* Whether `x` is a scatter's result, or is stacked from such, and nothing else reads them. */
static bool is_only_scattered(const int *uses, const frit_node *x, int depth) {
    if (uses[x->id] != 1 || depth == MAX_DEPTH)
        return false;
    if (x->op != FRIT_OP_CONCATENATE && x->op != FRIT_OP_BROADCAST)
        return frit_producer_of(x)->op == FRIT_OP_SCATTER;
    for (int k = 0; k < x->operand_count; k++)
        if (!is_only_scattered(uses, x->operands[k], depth + 1))
            return false;
    return true;
}

/* The updates beyond the part are then out of bounds, and are dropped. */
static bool is_head_of_scatter(const frit_node *scatter, box part) {
    if (scatter->op != FRIT_OP_SCATTER || scatter->result_count != 1 || !frit_ints_all(FRIT_VIEW(part.start), 0))
        return false;
    for (int d = 0; d < part.limit.count; d++)
        if (part.limit.at[d] < scatter->result_types[0].shape.at[d] &&
            frit_ints_find(scatter->attrs.scatter->inserted_window_dims, d) < 0)
            return false;
    return true;
}

static const frit_node *slice_scatters(frit_builder *b, const frit_node *x, box part, int depth) {
    const frit_node *producer = frit_producer_of(x);
    if (is_head_of_scatter(producer, part)) {
        const frit_node *head = slice_plainly(b, producer->operands[0], part);
        return frit_build_result(
            b, frit_build_like(b, producer, FRIT_NODES(head, producer->operands[1], producer->operands[2])), 0);
    }
    if (depth < MAX_DEPTH && x->op == FRIT_OP_BROADCAST && frit_ints_find(x->operands[0]->type.shape, 1) < 0) {
        frit_ints dimensions = x->attrs.broadcast->broadcast_dimensions;
        box inner = {frit_dims_pick(FRIT_VIEW(part.start), dimensions),
                     frit_dims_pick(FRIT_VIEW(part.limit), dimensions)};
        for (int d = 0; d < part.start.count; d++)
            part.limit.at[d] -= part.start.at[d];
        return frit_build_broadcast(b, slice_scatters(b, x->operands[0], inner, depth + 1), FRIT_VIEW(part.limit),
                                    dimensions);
    }
    int64_t axis = x->op == FRIT_OP_CONCATENATE ? x->attrs.axis->dimension : -1;
    if (depth == MAX_DEPTH || axis < 0 || part.limit.at[axis] - part.start.at[axis] < x->type.shape.at[axis])
        return slice_plainly(b, x, part);
    const frit_node **parts = FRIT_ARRAY(b->arena, const frit_node *, x->operand_count);
    for (int k = 0; k < x->operand_count; k++) {
        part.limit.at[axis] = x->operands[k]->type.shape.at[axis];
        parts[k] = slice_scatters(b, x->operands[k], part, depth + 1);
    }
    return frit_build_concatenate(b, parts, x->operand_count, axis);
}

static bool slice_indexed(const frit_match *m) {
    const frit_slice_attrs *slice = m->node->attrs.slice;
    const frit_node *x = m->node->operands[0];
    if (!frit_ints_all(slice->strides, 1) || !frit_type_elements(m->node->type))
        return false;
    box part = {frit_dims_of(slice->start_indices), frit_dims_of(slice->limit_indices)};
    const frit_node *sliced = is_only_scattered(m->uses, m->original->operands[0], 0) ? slice_scatters(m->b, x, part, 0)
                                                                                      : slice_gather(m->b, x, part, 0);
    return sliced && frit_replace(m, sliced);
}

static bool count_in_32_bits(const frit_match *m) {
    frit_builder *b = m->b;
    frit_node scan = *m->node;
    const frit_node *x = scan.operands[0];
    if (x->op != FRIT_OP_CONVERT || x->operands[0]->type.dtype != FRIT_BOOL ||
        (x->type.dtype != FRIT_I64 && x->type.dtype != FRIT_U64) || frit_monoid_of(scan.regions[0]) != FRIT_OP_ADD ||
        !frit_is_all_zero_bits(scan.operands[1]) || x->type.shape.at[scan.attrs.scan->dimension] > INT32_MAX)
        return false;
    const frit_node *counts = frit_build_running_sum(b, frit_build_convert(b, x->operands[0], FRIT_I32),
                                                     scan.attrs.scan->dimension, scan.attrs.scan->reverse);
    return frit_replace(m, frit_build_convert(b, counts, x->type.dtype));
}

static const frit_rule rules[] = {
    {FRIT_OP_WHILE, "unroll-searches", frit_unroll_searches},
    {FRIT_OP_SLICE, "slice-indexed", slice_indexed},
    {FRIT_OP_GATHER, "view-gathered-windows", frit_view_gathered_windows},
    {FRIT_OP_SCAN, "count-in-32-bits", count_in_32_bits},
};

const frit_pass frit_lookups_pass = FRIT_PASS("lookups", rules);

static bool may_apply(const frit_node *node) {
    switch (node->op) {
    case FRIT_OP_WHILE: return frit_steps_searches(node);
    case FRIT_OP_SCAN: return node->operands[0]->op == FRIT_OP_CONVERT;
    case FRIT_OP_GATHER: return frit_gathers_windows(node);
    case FRIT_OP_SLICE: break;
    default: return false;
    }
    const frit_node *x = node->operands[0];
    for (int depth = 0; depth < MAX_DEPTH && (x->op == FRIT_OP_CONCATENATE || x->op == FRIT_OP_BROADCAST); depth++)
        x = x->operands[0];
    return x->op == FRIT_OP_GATHER || frit_producer_of(x)->op == FRIT_OP_SCATTER;
}

bool frit_has_lookups(const frit_function *function) {
    return frit_has_node(function, may_apply);
}
