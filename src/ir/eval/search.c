/* `frit.search`, as the ops that it stands for. */
#include "ir/compose.h"
#include "ir/eval/eval.h"
#include "ir/eval/parts.h"

#include <string.h>

void frit_eval_search(const frit_evaluation *e) {
    frit_search_attrs how = *e->node->attrs.search;
    frit_builder b = frit_builder_begin(e->scratch);
    const frit_node *operands[3] = {0};
    for (int i = 0; i < e->node->operand_count; i++)
        operands[i] = frit_build_parameter(&b, frit_eval_type(e, i));
    frit_dot_attrs dot = {.lhs_contracting_dimensions = FRIT_INTS(1), .rhs_contracting_dimensions = FRIT_INTS(1)};
    const frit_node *scores = frit_build_like(
        &b, &(frit_node){FRIT_OP_DOT, .operand_count = 2, .type.dtype = FRIT_F32, .attrs.dot = &dot}, operands);
    if (operands[2])
        scores = frit_build_binary(&b, how.subtracts ? FRIT_OP_SUBTRACT : FRIT_OP_ADD,
                                   frit_build_broadcast(&b, operands[2], scores->type.shape, FRIT_INTS(1)), scores);
    scores = how.negates ? frit_build_unary(&b, FRIT_OP_NEGATE, scores) : scores;
    const frit_node *best =
        frit_build(&b, (frit_node){FRIT_OP_TOP_K, FRIT_OPERANDS(scores), .attrs.top_k = &(frit_top_k_attrs){how.k}});
    const frit_node *results[] = {frit_build_result(&b, best, 0), frit_build_result(&b, best, 1)};
    const void *values[2];
    frit_evaluate(e->scratch, frit_builder_end(&b, (frit_str){0}, results, 2), e->operands, values);
    for (int i = 0; i < 2; i++)
        memcpy(e->results[i], values[i], (size_t)frit_type_bytes(e->node->result_types[i]));
}
