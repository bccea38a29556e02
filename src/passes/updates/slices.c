/* A slice of a layer is a slice of its stack, which a library routine can then read in place.
 *
 *     stack[l][0]   ->   stack[l, 0]
 */
#include "passes/updates/parts.h"

/* Writes the outer slice as a window of the inner one's array. No dimension may be cut by both. */
static bool compose(frit_arena *arena, const frit_node *outer, const frit_node *inner, frit_window *both) {
    frit_ints between = outer->operands[0]->type.shape, whole = inner->operands[0]->type.shape;
    frit_window second = frit_window_of(arena, outer);
    *both = frit_window_of(arena, inner);
    int64_t *sizes = FRIT_COPY(arena, int64_t, both->sizes.at, whole.count);
    for (int d = 0, e = 0; d < whole.count; d++) {
        if (sizes[d] == 1)
            continue;
        while (e < between.count && between.at[e] == 1)
            e++;
        if (e == between.count || between.at[e] != sizes[d])
            return false;
        if (second.sizes.at[e] < sizes[d]) {
            if (sizes[d] < whole.at[d])
                return false;
            sizes[d] = second.sizes.at[e];
            both->starts[d] = second.starts[e];
        }
        e++;
    }
    for (int d = 0; d < whole.count; d++)
        if (both->starts[d].node && both->starts[d].node->type.dtype == FRIT_U64)
            return false;
    both->sizes.at = sizes;
    return true;
}

static const void *match(const frit_sweep *s, const void *context, const frit_node *node) {
    (void)context;
    if (!frit_is_window_slice(node) || frit_type_elements(node->type) < FRIT_MIN_UPDATED_ELEMENTS)
        return NULL;
    const frit_node *inner = frit_under_reshapes(node->operands[0]);
    frit_window both;
    return inner->op == FRIT_OP_DYNAMIC_SLICE && compose(s->scratch, node, inner, &both)
               ? FRIT_COPY(s->scratch, frit_window, &both, 1)
               : NULL;
}

static void rewrite(frit_sweep *s, const frit_node *node, const void *matched) {
    const frit_window *both = matched;
    const frit_node *operands[1 + FRIT_MAX_RANK] = {s->copies[frit_under_reshapes(node->operands[0])->operands[0]->id]};
    for (int d = 0; d < both->sizes.count; d++) {
        frit_window_start start = both->starts[d];
        operands[1 + d] = start.node ? frit_build_convert(s->b, s->copies[start.node->id], FRIT_I64)
                                     : frit_build_bits(s->b, frit_scalar_type(FRIT_I64), (uint64_t)start.place);
    }
    frit_replace_node(s, node,
                      frit_build_reshape(s->b, frit_build_slice_at(s->b, operands, both->sizes), node->type.shape));
}

const frit_function *frit_sweep_slices(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match, rewrite);
}
