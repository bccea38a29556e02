/* Expands the ops that no kernel computes into ops that kernels do: windowed ops (expand_windows.c), random bits
 * (expand_random.c), bitcasts between widths, a scatter of one window, and scatters that interleave arrays. It also
 * puts transposes around a custom call that asks for layouts.
 *
 *     scatter_add(x, indices = [1], y: f32[8])   ->   dynamic_update_slice(x, add(x[1:9], y), 1)
 */
#include "ops/scalar.h"
#include "passes/expand_interleaving.h"
#include "passes/expand_random.h"
#include "passes/expand_windows.h"
#include "passes/passes.h"

static const frit_node *as_rows(frit_builder *b, const frit_node *x, int64_t width) {
    return frit_build_reshape(b, x, FRIT_INTS(frit_type_elements(x->type) / width, width));
}

static frit_dtype bits_type(const frit_node *node, frit_dtype dtype) {
    frit_dtype bits = dtype == FRIT_BOOL ? FRIT_BOOL : frit_integer_dtype(FRIT_KIND_UNSIGNED, frit_dtypes[dtype].bits);
    if (bits == FRIT_DTYPE_COUNT)
        frit_fail_at(node, FRIT_UNIMPLEMENTED, "%s cannot be packed into a type of another width",
                     frit_dtypes[dtype].name);
    return bits;
}

/* Splits or joins unsigned integers, low bits first. The result's shape is left to the caller. */
static const frit_node *regroup_bits(frit_builder *b, const frit_node *x, frit_dtype to) {
    int from_bits = frit_dtypes[x->type.dtype].bits, to_bits = frit_dtypes[to].bits;
    if (from_bits == to_bits)
        return x;
    int64_t narrow = frit_min(from_bits, to_bits), pieces = frit_max(from_bits, to_bits) / narrow;
    if (to_bits > from_bits) {
        x = frit_build_convert(b, as_rows(b, x, pieces), to);
    } else {
        x = as_rows(b, x, 1);
        x = frit_build_broadcast(b, x, FRIT_INTS(x->type.shape.at[0], pieces), FRIT_INTS(0, 1));
    }
    const frit_node *shifts = frit_build_binary(b, FRIT_OP_MULTIPLY, frit_build_iota(b, x->type, 1),
                                                frit_build_bits(b, x->type, (uint64_t)narrow));
    if (to_bits > from_bits)
        return frit_build_reduce(b, FRIT_OP_OR, frit_build_binary(b, FRIT_OP_SHIFT_LEFT, x, shifts), FRIT_INTS(1));
    x = frit_build_binary(b, FRIT_OP_SHIFT_RIGHT_LOGICAL, x, shifts);
    return frit_build_convert(
        b, frit_build_binary(b, FRIT_OP_AND, x, frit_build_bits(b, x->type, (UINT64_C(1) << narrow) - 1)), to);
}

/* A bitcast between types of different widths, done with shifts on unsigned integers. */
static bool expand_repack(const frit_match *m) {
    frit_builder *b = m->b;
    const frit_node *x = m->node->operands[0];
    frit_dtype to = m->node->type.dtype, to_part = frit_real_dtype(to);
    if (frit_dtype_is(x->type.dtype, FRIT_KIND_COMPLEX)) {
        x = as_rows(b, x, 1);
        x = frit_build_concatenate(
            b, FRIT_NODES(frit_build_unary(b, FRIT_OP_REAL, x), frit_build_unary(b, FRIT_OP_IMAG, x)), 2, 1);
    }
    x = frit_build_bitcast(b, x, bits_type(m->node, x->type.dtype));
    x = frit_build_bitcast(b, regroup_bits(b, x, bits_type(m->node, to_part)), to_part);
    if (to != to_part) {
        x = as_rows(b, x, 2);
        x = frit_build_binary(b, FRIT_OP_COMPLEX, frit_build_slice_along(b, x, 1, 0, 1),
                              frit_build_slice_along(b, x, 1, 1, 2));
    }
    return frit_replace(m, frit_build_reshape(b, x, m->node->type.shape));
}

/* Takes the next layout off the list, and returns its dimensions from major to minor. */
static frit_dims take_layout(const int64_t **layouts, int rank) {
    frit_dims order = {0};
    for (int d = rank - 1; d >= 0; d--)
        frit_dims_push(&order, (*layouts)[d]);
    *layouts += rank;
    return order;
}

static bool lay_out_custom_call(const frit_match *m) {
    frit_node call = *m->node;
    frit_custom_call_attrs attrs = *call.attrs.custom_call;
    if (attrs.laid_out)
        return false;
    attrs.laid_out = true;
    call.attrs.custom_call = &attrs;
    const int64_t *layouts = attrs.layouts.at;
    if (!attrs.layouts.count) {
        frit_build_results(m->b, call, m->results);
        return true;
    }
    const frit_node **operands = FRIT_COPY(m->b->arena, const frit_node *, call.operands, call.operand_count);
    for (int i = 0; i < call.operand_count; i++) {
        frit_dims order = take_layout(&layouts, operands[i]->type.shape.count);
        if (order.count)
            operands[i] = frit_build_transpose(m->b, operands[i], FRIT_VIEW(order));
    }
    const int64_t *result_layouts = layouts;
    frit_type *types = FRIT_COPY(m->b->arena, frit_type, call.result_types, call.result_count);
    for (int i = 0; i < call.result_count; i++) {
        frit_dims order = take_layout(&layouts, types[i].shape.count);
        frit_dims shape = frit_dims_pick(types[i].shape, FRIT_VIEW(order));
        types[i].shape = frit_ints_copy(m->b->arena, FRIT_VIEW(shape));
    }
    call.operands = operands;
    call.result_types = types;
    frit_build_results(m->b, call, m->results);
    for (int i = 0; i < call.result_count; i++) {
        frit_dims order = take_layout(&result_layouts, types[i].shape.count);
        frit_dims back = frit_dims_inverse(FRIT_VIEW(order));
        if (order.count)
            m->results[i] = frit_build_transpose(m->b, m->results[i], FRIT_VIEW(back));
    }
    return true;
}

/* Applies a region on two scalars to two arrays. Returns NULL if the region has more than elementwise ops. */
static const frit_node *apply_to_arrays(frit_builder *b, const frit_function *region, const frit_node *x,
                                        const frit_node *y) {
    const frit_node **values = FRIT_ARRAY(b->arena, const frit_node *, region->node_count);
    values[0] = x;
    values[1] = y;
    for (int i = 2; i < region->node_count; i++) {
        const frit_node *node = region->nodes[i], *operands[3];
        if (node->type.shape.count || (node->op != FRIT_OP_CONSTANT && !frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE)))
            return NULL;
        for (int k = 0; k < node->operand_count; k++)
            operands[k] = values[node->operands[k]->id];
        values[i] = node->op == FRIT_OP_CONSTANT
                        ? frit_build_splat(b, (frit_type){node->type.dtype, x->type.shape}, frit_splat_of(node))
                        : frit_build_like(b, node, operands);
    }
    return values[region->results[0]->id];
}

/* One window at a known place, as in `x.at[1:-1].add(y)`, is an update of a slice. */
static bool scatter_one_window(const frit_match *m) {
    frit_builder *b = m->b;
    const frit_node *x = m->node->operands[0], *indices = m->node->operands[1];
    const frit_scatter_attrs *scatter = m->node->attrs.scatter;
    frit_ints indexed = scatter->scatter_dims_to_operand_dims, shape = x->type.shape;
    if (m->node->result_count != 1 || scatter->input_batching_dims.count ||
        frit_type_elements(indices->type) != indexed.count ||
        (!indexed.count && (indices->type.shape.count != 1 || scatter->index_vector_dim != 0)))
        return false;
    const char *splat = frit_splat_of(indices);
    if (indexed.count && !splat && indices->op != FRIT_OP_CONSTANT)
        return false;
    frit_dims start = frit_dims_filled(shape.count, 0), size = frit_dims_filled(shape.count, 1);
    for (int64_t i = 0; i < indexed.count; i++) {
        const char *element =
            splat ? splat : indices->attrs.constant->value.data + i * frit_dtypes[indices->type.dtype].bytes;
        start.at[indexed.at[i]] = frit_load_integer(indices->type.dtype, element);
    }
    const frit_node *updates = m->node->operands[2];
    frit_dims kept = frit_dims_other(shape.count, scatter->inserted_window_dims, FRIT_NO_INTS);
    for (int i = 0; i < kept.count; i++)
        size.at[kept.at[i]] = updates->type.shape.at[scatter->update_window_dims.at[i]];

    const frit_node *operands[2 + FRIT_MAX_RANK] = {x}, *old = x;
    for (int d = 0; d < shape.count; d++) {
        if (start.at[d] < 0 || start.at[d] > shape.at[d] - size.at[d])
            return frit_replace(m, x);
        old = frit_build_slice_along(b, old, d, start.at[d], start.at[d] + size.at[d]);
        operands[2 + d] = frit_build_bits(b, frit_scalar_type(FRIT_I64), (uint64_t)start.at[d]);
    }
    operands[1] = apply_to_arrays(b, m->node->regions[0], old, frit_build_reshape(b, updates, FRIT_VIEW(size)));
    frit_node update = {.op = FRIT_OP_DYNAMIC_UPDATE_SLICE, .operands = operands, .operand_count = 2 + shape.count};
    return operands[1] && frit_replace(m, frit_build(b, update));
}

static bool expand_random_bits(const frit_match *m) {
    frit_expand_rng_bits(m->b, m->node, m->node->operands[0], m->results);
    return true;
}

static const frit_rule rules[] = {
    {FRIT_OP_REDUCE_WINDOW, "cumulative", frit_expand_cumulative},
    {FRIT_OP_REDUCE_WINDOW, "reduce-window", frit_expand_reduce_window},
    {FRIT_OP_SELECT_AND_SCATTER, "select-and-scatter", frit_expand_select_and_scatter},
    {FRIT_OP_SCATTER, "scatter-one-window", scatter_one_window},
    {FRIT_OP_SCATTER, "interleaving", frit_expand_interleaving},
    {FRIT_OP_REPACK, "repack", expand_repack},
    {FRIT_OP_RNG_BIT_GENERATOR, "random-bits", expand_random_bits},
    {FRIT_OP_CUSTOM_CALL, "lay-out-custom-call", lay_out_custom_call},
};

const frit_pass frit_expand_pass = FRIT_PASS("expand", rules);
