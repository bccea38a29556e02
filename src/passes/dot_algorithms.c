#include "passes/dot_algorithms.h"

#include "ir/precision.h"

/* To one of an algorithm's types. */
static const frit_node *round_to(frit_builder *b, const frit_node *x, int64_t type) {
    if (type != FRIT_TF32)
        return frit_build_convert(b, x, (frit_dtype)type);
    frit_precision_attrs format = {frit_dtypes[FRIT_F32].exponent_bits, FRIT_TF32_MANTISSA_BITS};
    x = frit_build_convert(b, x, FRIT_F32);
    return frit_build(b, (frit_node){.op = FRIT_OP_REDUCE_PRECISION, FRIT_OPERANDS(x), .attrs.precision = &format});
}

bool frit_spell_out_algorithm(const frit_match *m) {
    if (!frit_has_algorithm(m->node->attrs.dot))
        return false;
    const frit_dot_algorithm *algorithm = &m->node->attrs.dot->algorithm;
    const frit_node *operands[2];
    for (int side = 0; side < 2; side++)
        operands[side] = round_to(m->b, m->node->operands[side], frit_operand_precision(algorithm, side));
    frit_dot_attrs attrs = *m->node->attrs.dot;
    attrs.algorithm = (frit_dot_algorithm){0};
    /* The algorithm has made its roundings, so tensor cores must make no more. */
    frit_ints highest = FRIT_INTS(FRIT_PRECISION_HIGHEST, FRIT_PRECISION_HIGHEST);
    if (frit_operand_precision(algorithm, 0) == FRIT_F32 || frit_operand_precision(algorithm, 1) == FRIT_F32)
        attrs.precision_config = highest;
    frit_node plain = *m->node;
    plain.attrs.dot = &attrs;
    plain.type.dtype = frit_sum_precision(algorithm);
    const frit_node *sums = round_to(m->b, frit_build_like(m->b, &plain, operands), algorithm->accumulation_type);
    return frit_replace(m, frit_build_convert(m->b, sums, m->node->type.dtype));
}
