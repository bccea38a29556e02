/* Slices come in order, and the best so far win every tie, so the places are those of the whole op. */
#include "plan/fit/selections.h"

#include "ir/lookups.h"
#include "passes/argmax.h"

bool frit_is_selection(const frit_facts *facts, const frit_node *op) {
    return op->op == FRIT_OP_TOP_K || (frit_argmax_monoid(op) != FRIT_OP_COUNT && !facts->of[op->id].values[0]);
}

static void build_top_k(frit_builder *b, const frit_node *op, const frit_node *x, const frit_node *results[2]) {
    frit_node sketch = *op;
    frit_top_k_attrs attrs = *op->attrs.top_k;
    attrs.k = frit_min(attrs.k, x->type.shape.at[x->type.shape.count - 1]);
    sketch.attrs.top_k = &attrs;
    sketch.operands = &x;
    frit_build_results(b, sketch, results);
}

static void merge_top_k(frit_builder *b, const frit_node *op, const frit_node *const *old,
                        const frit_node *const *fresh, const frit_node *merged[2]) {
    int last = old[0]->type.shape.count - 1;
    build_top_k(b, op, frit_build_concatenate(b, FRIT_NODES(old[0], fresh[0]), 2, last), merged);
    merged[1] =
        frit_build_take_along_last(b, frit_build_concatenate(b, FRIT_NODES(old[1], fresh[1]), 2, last), merged[1]);
}

static void merge_argmax(frit_builder *b, const frit_node *op, const frit_node *const *old,
                         const frit_node *const *fresh, const frit_node *merged[2]) {
    frit_direction holds = frit_argmax_monoid(op) == FRIT_OP_MAXIMUM ? FRIT_GE : FRIT_LE;
    const frit_node *stays = frit_build_binary(b, FRIT_OP_OR, frit_build_compare(b, holds, old[0], fresh[0]),
                                               frit_build_compare(b, FRIT_NE, old[0], old[0]));
    for (int i = 0; i < 2; i++)
        merged[i] = frit_build_select(b, stays, old[i], fresh[i]);
}

void frit_merge_selection(frit_builder *b, const frit_node *op, const frit_node *slice, const frit_node *offset,
                          const frit_node *best[2]) {
    const frit_node *fresh[2], *merged[2];
    (op->op == FRIT_OP_TOP_K ? build_top_k : frit_build_argmax)(b, op, slice, fresh);
    fresh[1] = frit_build_binary(b, FRIT_OP_ADD, fresh[1], frit_build_convert(b, offset, fresh[1]->type.dtype));
    (op->op == FRIT_OP_TOP_K ? merge_top_k : merge_argmax)(b, op, best, fresh, merged);
    const frit_node *is_first = frit_build_compare(b, FRIT_EQ, offset, frit_build_bits(b, offset->type, 0));
    for (int i = 0; i < 2; i++) {
        bool may_be_first = frit_type_equal(fresh[i]->type, merged[i]->type);
        best[i] = may_be_first ? frit_build_select(b, is_first, fresh[i], merged[i]) : merged[i];
    }
}
