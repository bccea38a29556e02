/* A sort by the indices that another sort gave puts each element at its index, which a scatter does in one pass.
 *
 *     order = argsort(x); sort(order, y)   ->   order = argsort(x); iota, scatter(y to order)
 */
#include "passes/sorts/parts.h"

bool frit_undoes_sort(frit_arena *arena, const frit_row_sort *sort) {
    const frit_node *places = sort->node->operands[sort->key];
    while (frit_reverses_rows(places))
        places = places->operands[0];
    frit_row_sort first;
    return !sort->is_descending && places->op == FRIT_OP_RESULT &&
           frit_describe_row_sort(arena, places->operands[0], &first) &&
           first.contents.at[places->attrs.position->index] != FRIT_HOLDS_ANYTHING;
}

static const void *match(const frit_sweep *s, const void *context, const frit_node *node) {
    (void)context;
    frit_row_sort sort;
    bool undoes = frit_describe_row_sort(s->scratch, node, &sort) && frit_undoes_sort(s->scratch, &sort);
    return undoes ? FRIT_COPY(s->scratch, frit_row_sort, &sort, 1) : NULL;
}

static void rewrite(frit_sweep *s, const frit_node *node, const void *matched) {
    const frit_row_sort *sort = matched;
    const frit_node **operands = frit_copied_operands(s, node), *places = operands[sort->key];
    for (int k = 0; k < node->operand_count; k++)
        operands[k] = k == sort->key ? frit_build_iota(s->b, places->type, sort->last)
                                     : frit_build_put_along_last(s->b, operands[k], places);
    s->results[node->id] = operands;
}

const frit_function *frit_sweep_permutations(frit_sweep *s) {
    return frit_sweep_with(s, NULL, match, rewrite);
}
