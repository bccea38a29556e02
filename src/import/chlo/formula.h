/* A notation for elementwise formulas. A term is a node with its builder, and a number takes the type of the term
 * that it is combined with. Both sides of a choice are always computed. */
#ifndef FRIT_IMPORT_CHLO_FORMULA_H
#define FRIT_IMPORT_CHLO_FORMULA_H

#include "ir/compose.h"

#include <math.h>

typedef struct frit_term {
    frit_builder *b;
    const frit_node *node;
} frit_term;

static inline frit_term number(frit_term like, double value) {
    return (frit_term){like.b, frit_build_number(like.b, like.node->type, value)};
}

static inline frit_term bit_pattern(frit_term like, uint64_t bits) {
    return (frit_term){like.b, frit_build_bits(like.b, like.node->type, bits)};
}

static inline frit_term apply(frit_op op, frit_term x) {
    return (frit_term){x.b, frit_build_unary(x.b, op, x.node)};
}

static inline frit_term combine(frit_op op, frit_term x, frit_term y) {
    return (frit_term){x.b, frit_build_binary(x.b, op, x.node, y.node)};
}

static inline frit_term converted(frit_term x, frit_dtype dtype) {
    return (frit_term){x.b, frit_build_convert(x.b, x.node, dtype)};
}

static inline frit_term reinterpreted(frit_term x, frit_dtype dtype) {
    return (frit_term){x.b, frit_build_bitcast(x.b, x.node, dtype)};
}

static inline frit_term add(frit_term x, frit_term y) {
    return combine(FRIT_OP_ADD, x, y);
}

static inline frit_term subtract(frit_term x, frit_term y) {
    return combine(FRIT_OP_SUBTRACT, x, y);
}

static inline frit_term multiply(frit_term x, frit_term y) {
    return combine(FRIT_OP_MULTIPLY, x, y);
}

static inline frit_term divide(frit_term x, frit_term y) {
    return combine(FRIT_OP_DIVIDE, x, y);
}

static inline frit_term plus(frit_term x, double y) {
    return add(x, number(x, y));
}

static inline frit_term times(frit_term x, double y) {
    return multiply(x, number(x, y));
}

static inline frit_term one_minus(frit_term x) {
    return subtract(number(x, 1), x);
}

static inline frit_term reciprocal(frit_term x) {
    return divide(number(x, 1), x);
}

static inline frit_term compare(frit_term x, frit_direction direction, frit_term y) {
    return (frit_term){x.b, frit_build_compare(x.b, direction, x.node, y.node)};
}

static inline frit_term is(frit_term x, frit_direction direction, double y) {
    return compare(x, direction, number(x, y));
}

static inline frit_term both(frit_term first, frit_term second) {
    return combine(FRIT_OP_AND, first, second);
}

static inline frit_term either(frit_term first, frit_term second) {
    return combine(FRIT_OP_OR, first, second);
}

static inline frit_term choose(frit_term condition, frit_term x, frit_term y) {
    return (frit_term){x.b, frit_build_select(x.b, condition.node, x.node, y.node)};
}

/* `value` where the condition holds, and elsewhere `x`. */
static inline frit_term unless(frit_term condition, double value, frit_term x) {
    return choose(condition, number(x, value), x);
}

/* Of f64: `x`, negated where `sign` has its sign bit set. */
static inline frit_term with_sign_of(frit_term sign, frit_term x) {
    return choose(is(reinterpreted(sign, FRIT_I64), FRIT_LT, 0), apply(FRIT_OP_NEGATE, x), x);
}

#endif
