/* A gather of one window is a dynamic slice, and a scatter that puts an updated slice back is a dynamic update. vmap
 * writes every slice and update in these forms, and `stack.at[i].set(layer)` is a scatter too.
 *
 *     s = gather(x, [i]); t = update(s)        s = x[i]; t = update(s)
 *     y = scatter(x, [i], t)              ->   y = x with [i] = select(i is in bounds, t, s)
 */
#include "passes/simplify.h"
#include "passes/updates/parts.h"

enum { MAX_DEPTH = 8 }; /* Of an index expression. */

/* One element of a vector of indices. It is computed from scalars where it can be, so that two spellings of one index
 * become one node. */
static const frit_node *element_of(frit_builder *b, const frit_node *x, int64_t place, int depth) {
    int64_t count = frit_type_elements(x->type);
    if (depth < MAX_DEPTH && x->type.shape.count) {
        if (frit_is_reshape(x))
            return element_of(b, x->operands[0], place, depth + 1);
        if (x->op == FRIT_OP_BROADCAST && frit_type_elements(x->operands[0]->type) == 1)
            return element_of(b, x->operands[0], 0, depth + 1);
        if (x->op == FRIT_OP_CONCATENATE && x->type.shape.at[x->attrs.axis->dimension] == count) {
            int k = 0;
            for (; place >= frit_type_elements(x->operands[k]->type); k++)
                place -= frit_type_elements(x->operands[k]->type);
            return element_of(b, x->operands[k], place, depth + 1);
        }
        if (frit_has_trait(x, FRIT_TRAIT_ELEMENTWISE) && frit_dtype_is(x->operands[0]->type.dtype, FRIT_KIND_BITS)) {
            const frit_node *operands[3];
            for (int k = 0; k < x->operand_count; k++)
                operands[k] = element_of(b, x->operands[k], place, depth + 1);
            return frit_build_like(b, x, operands);
        }
    }
    x = frit_build_slice_along(b, frit_build_reshape(b, x, FRIT_INTS(count)), 0, place, place + 1);
    return frit_build_reshape(b, x, FRIT_NO_INTS);
}

/* Writes a start for each dimension of the array. */
static void find_starts(frit_builder *b, const frit_node *indices, frit_ints indexed, int rank,
                        const frit_node **starts) {
    for (int d = 0; d < rank; d++) {
        int place = frit_ints_find(indexed, d);
        starts[d] =
            place < 0 ? frit_build_bits(b, frit_scalar_type(indices->type.dtype), 0) : element_of(b, indices, place, 0);
    }
}

static const frit_node *gather_as_slice(frit_builder *b, const frit_node *gather, const frit_node *const *inputs) {
    const frit_gather_attrs *a = gather->attrs.gather;
    const frit_node *operands[1 + FRIT_MAX_RANK] = {inputs[0]};
    find_starts(b, inputs[1], a->start_index_map, a->slice_sizes.count, operands + 1);
    return frit_build_reshape(b, frit_build_slice_at(b, operands, a->slice_sizes), gather->type.shape);
}

/* Whether `start` is clamped to just the range that a dynamic update would clamp it to. */
static bool is_clamped_to(const frit_node *start, int64_t room) {
    int64_t low, high;
    return start->op == FRIT_OP_CLAMP && frit_constant_index(start->operands[0], &low) && low == 0 &&
           frit_constant_index(start->operands[2], &high) && high == room;
}

static const frit_node *is_within(frit_builder *b, const frit_node *start, int64_t room) {
    start = frit_build_convert(b, frit_build_convert(b, start, FRIT_I64), FRIT_U64);
    return frit_build_compare(b, FRIT_LE, start, frit_build_bits(b, start->type, (uint64_t)room));
}

static const frit_node *scatter_as_update(frit_builder *b, const frit_node *scatter, const frit_node *const *inputs) {
    const frit_scatter_attrs *a = scatter->attrs.scatter;
    frit_ints shape = inputs[0]->type.shape;
    frit_dims sizes = frit_dims_filled(shape.count, 1);
    frit_dims kept = frit_dims_other(shape.count, a->inserted_window_dims, FRIT_NO_INTS);
    for (int i = 0; i < kept.count; i++)
        sizes.at[kept.at[i]] = inputs[2]->type.shape.at[a->update_window_dims.at[i]];

    const frit_node *operands[2 + FRIT_MAX_RANK] = {inputs[0], inputs[0]}, **starts = operands + 2;
    const frit_node *fits = frit_build_bits(b, frit_scalar_type(FRIT_BOOL), 1);
    find_starts(b, inputs[1], a->scatter_dims_to_operand_dims, shape.count, starts);
    for (int d = 0; d < shape.count; d++) {
        int64_t room = shape.at[d] - sizes.at[d];
        if (is_clamped_to(starts[d], room))
            starts[d] = room ? starts[d]->operands[1] : starts[d]->operands[0];
        else
            fits = frit_build_binary(b, FRIT_OP_AND, fits, is_within(b, starts[d], room));
    }
    const frit_node *old = frit_build_slice_at(b, operands + 1, FRIT_VIEW(sizes));
    operands[1] = frit_build_select(b, fits, frit_build_reshape(b, inputs[2], FRIT_VIEW(sizes)), old);
    return frit_build(
        b, (frit_node){.op = FRIT_OP_DYNAMIC_UPDATE_SLICE, .operands = operands, .operand_count = 2 + shape.count});
}

static bool has_one_window(const frit_node *indices, frit_ints indexed, frit_ints batching) {
    return indexed.count && !batching.count && frit_type_elements(indices->type) == indexed.count;
}

static bool puts_slice_back(const frit_node *scatter) {
    const frit_node *values = frit_updates_of(scatter);
    if (scatter->result_count != 1 || !frit_overwrites(scatter) ||
        frit_type_elements(values->type) < FRIT_MIN_UPDATED_ELEMENTS)
        return false;
    const frit_node *root = frit_root_of_chain(values);
    return frit_is_window_slice(root) && frit_type_equal(root->operands[0]->type, scatter->operands[0]->type);
}

/* Whether it moves the dimension along which updated slices have been stacked, as vmap of jnp.stack does. */
static bool transposes_layers(const frit_sweep *s, const frit_node *transpose) {
    const frit_node *stack = transpose->operands[0];
    return stack->op == FRIT_OP_CONCATENATE && s->uses[stack->id] == 1 &&
           stack->type.shape.at[stack->attrs.axis->dimension] == stack->operand_count &&
           frit_is_window_slice(frit_root_of_chain(stack->operands[0])) &&
           frit_type_equal(frit_root_of_chain(stack->operands[0])->operands[0]->type, transpose->type);
}

static const frit_node *stack_transposed(const frit_sweep *s, const frit_node *transpose) {
    const frit_node *stack = transpose->operands[0], **layers = frit_copied_operands(s, stack);
    frit_ints permutation = transpose->attrs.transpose->permutation;
    for (int k = 0; k < stack->operand_count; k++)
        layers[k] = frit_build_transpose(s->b, layers[k], permutation);
    return frit_build_concatenate(s->b, layers, stack->operand_count,
                                  frit_ints_find(permutation, stack->attrs.axis->dimension));
}

static const void *match(const frit_sweep *s, const void *context, const frit_node *node) {
    (void)context;
    if (node->op == FRIT_OP_TRANSPOSE)
        return transposes_layers(s, node) ? node : NULL;
    if (node->op == FRIT_OP_GATHER) {
        const frit_gather_attrs *a = node->attrs.gather;
        bool is_large = frit_type_elements(node->type) >= FRIT_MIN_UPDATED_ELEMENTS;
        return is_large && has_one_window(node->operands[1], a->start_index_map, a->operand_batching_dims) ? node
                                                                                                           : NULL;
    }
    if (node->op != FRIT_OP_SCATTER)
        return NULL;
    const frit_scatter_attrs *a = node->attrs.scatter;
    bool is_one = has_one_window(node->operands[1], a->scatter_dims_to_operand_dims, a->input_batching_dims);
    return is_one && puts_slice_back(node) ? node : NULL;
}

static void rewrite(frit_sweep *s, const frit_node *node, const void *matched) {
    (void)matched;
    const frit_node **inputs = frit_copied_operands(s, node);
    if (node->op == FRIT_OP_TRANSPOSE)
        frit_replace_node(s, node, stack_transposed(s, node));
    else
        frit_replace_node(s, node,
                          (node->op == FRIT_OP_GATHER ? gather_as_slice : scatter_as_update)(s->b, node, inputs));
}

const frit_function *frit_sweep_windows(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match, rewrite);
}
