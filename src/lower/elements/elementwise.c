/* Sends each elementwise op to the file for its kind of element. */
#include "lower/elements/kinds.h"
#include "lower/math/notation.inc"

/* The `real` of the result is 0 if the op is not defined for the type. */
static frit_element emit_op(frit_emitter *e, frit_op op, frit_dtype dtype, frit_element a, frit_element b) {
    switch (frit_dtypes[dtype].kind) {
    case FRIT_KIND_BOOL: return (frit_element){frit_bool_op(e, op, a.real, b.real), 0};
    case FRIT_KIND_FLOAT: return (frit_element){frit_float_op(e, op, dtype, a.real, b.real), 0};
    case FRIT_KIND_COMPLEX: return frit_complex_op(e, op, dtype, a, b);
    default: return (frit_element){frit_integer_op(e, op, dtype, a.real, b.real), 0};
    }
}

/* A narrow type goes through F64, where its product is exact and its sum all but exact. */
static frit_value emit_fma(frit_emitter *e, frit_dtype dtype, const frit_element *operands,
                           frit_multiply_add_attrs signs) {
    frit_dtype working = dtype == FRIT_F32 ? FRIT_F32 : FRIT_F64;
    frit_value x[3];
    for (int i = 0; i < 3; i++)
        x[i] = frit_convert_real(e, dtype, working, operands[i].real);
    if (signs.negates_product && signs.negates_term)
        x[2] = negate(e, x[2]);
    frit_opcode op = signs.negates_product ? FRIT_K_FNMA : signs.negates_term ? FRIT_K_FMS : FRIT_K_FMA;
    return frit_convert_real(e, working, dtype, frit_emit3(e, op, x[0], x[1], x[2]));
}

frit_element frit_emit_elementwise(frit_emitter *e, const frit_node *node, const frit_element *operands) {
    frit_dtype dtype = node->operands[0]->type.dtype, to = node->type.dtype;
    frit_element a = operands[0], b = node->operand_count > 1 ? operands[1] : (frit_element){0, 0};
    switch (node->op) {
    case FRIT_OP_CONVERT: return frit_convert_element(e, dtype, to, a);
    case FRIT_OP_BITCAST: return dtype == to ? a : (frit_element){frit_bitcast_real(e, dtype, to, a.real), 0};
    case FRIT_OP_REDUCE_PRECISION:
        return (frit_element){frit_reduce_precision(e, dtype, node->attrs.precision, a.real), 0};
    case FRIT_OP_COMPLEX: return (frit_element){a.real, b.real};
    case FRIT_OP_COMPARE: return (frit_element){frit_compare_elements(e, dtype, *node->attrs.compare, a, b), 0};
    case FRIT_OP_SELECT: return frit_select_element(e, a.real, b, operands[2]);
    case FRIT_OP_FMA: return (frit_element){emit_fma(e, dtype, operands, (frit_multiply_add_attrs){0}), 0};
    case FRIT_OP_MULTIPLY_ADD: return (frit_element){emit_fma(e, dtype, operands, *node->attrs.multiply_add), 0};
    case FRIT_OP_THIN_PRODUCT: return emit_op(e, FRIT_OP_MULTIPLY, dtype, a, b);
    case FRIT_OP_CLAMP:
        return emit_op(e, FRIT_OP_MINIMUM, dtype, emit_op(e, FRIT_OP_MAXIMUM, dtype, b, a), operands[2]);
    default: break;
    }
    frit_element result = emit_op(e, node->op, dtype, a, b);
    if (!result.real)
        frit_fail_at(node, FRIT_UNIMPLEMENTED, "it is not defined for elements of type %s", frit_dtypes[dtype].name);
    return result;
}

bool frit_must_be_opaque(const frit_node *node, bool is_stored) {
    bool chooses = node->op == FRIT_OP_PAD || node->op == FRIT_OP_CONCATENATE ||
                   node->op == FRIT_OP_DYNAMIC_UPDATE_SLICE || node->op == FRIT_OP_SELECT;
    bool converts = node->op == FRIT_OP_CONVERT || node->op == FRIT_OP_BITCAST;
    bool may_fold = converts ? frit_dtype_is(node->operands[0]->type.dtype, FRIT_KIND_BITS)
                             : node->op == FRIT_OP_CONSTANT && !frit_splat_of(node);
    return chooses || may_fold || node->op == FRIT_OP_REDUCE || is_stored;
}
