/* Makers of elementwise ops and bitcasts. */
#include "random/bounds.h"
#include "random/generator.h"

static bool is_defined(frit_op op, frit_dtype dtype) {
    if (op == FRIT_OP_COMPLEX)
        return dtype == FRIT_F32 || dtype == FRIT_F64;
    if (op == FRIT_OP_REMAINDER && frit_dtype_is(dtype, FRIT_KIND_COMPLEX))
        return false;
    return frit_dtype_is(dtype, frit_ops[op].kinds);
}

/* Any elementwise op of the table that needs no more than its operands. */
static frit_op roll_op(generator *g, int operand_count, frit_dtype dtype) {
    bool avoids_rounding = g->avoids_rounding || (g->is_large && frit_dtype_is(dtype, FRIT_KIND_COMPLEX));
    for (;;) {
        frit_op op = (frit_op)roll(g->d, 0, FRIT_OP_COUNT - 1);
        if (operand_count == 2 && one_in(g->d, 16))
            op = (frit_op)ROLL_AMONG(g->d, FRIT_OP_ADD, FRIT_OP_ADD, FRIT_OP_SUBTRACT, FRIT_OP_MULTIPLY);
        const frit_op_info *info = &frit_ops[op];
        bool is_plain = (info->traits & (FRIT_TRAIT_ELEMENTWISE | FRIT_TRAIT_DECLARED)) == FRIT_TRAIT_ELEMENTWISE &&
                        !info->schema->size && op != FRIT_OP_SUMMED_PRODUCT && op != FRIT_OP_THIN_PRODUCT;
        if (is_plain && info->operand_count == operand_count && is_defined(op, dtype) &&
            !(avoids_rounding && is_approximate(op, dtype)))
            return op;
    }
}

void make_unary(generator *g, const frit_node *x) {
    if (frit_dtype_is(x->type.dtype, FRIT_KIND_FLOAT) && one_in(g->d, 16)) {
        frit_precision_attrs attrs = {roll(g->d, 2, 12), roll(g->d, 0, 24)};
        offer(g, frit_build(g->b,
                            (frit_node){.op = FRIT_OP_REDUCE_PRECISION, FRIT_OPERANDS(x), .attrs.precision = &attrs}));
        return;
    }
    offer(g, frit_build_unary(g->b, roll_op(g, 1, x->type.dtype), x));
}

void make_binary(generator *g, const frit_node *x) {
    frit_op op = roll_op(g, 2, x->type.dtype);
    const frit_node *y = value_of(g, x->type);
    offer(g, one_in(g->d, 2) ? frit_build_binary(g->b, op, x, y) : frit_build_binary(g->b, op, y, x));
}

/* A product that is added, in any of the ways that may be contracted; or one whose rounding is also observed. */
void make_multiply_add(generator *g, const frit_node *x) {
    frit_builder *b = g->b;
    x = frit_build_convert(b, x, x->type.dtype == FRIT_F64 || one_in(g->d, 4) ? FRIT_F64 : FRIT_F32);
    const frit_node *product = frit_build_binary(b, FRIT_OP_MULTIPLY, x, value_of(g, x->type)), *term;
    frit_dims reduced = roll_dimensions(g->d, x->type.shape.count, (int)roll(g->d, 0, x->type.shape.count));
    frit_dims kept = frit_dims_other(x->type.shape.count, FRIT_VIEW(reduced), FRIT_NO_INTS);
    switch (roll(g->d, 0, 4)) {
    case 0: offer(g, frit_build_reduce(b, FRIT_OP_ADD, product, FRIT_VIEW(reduced))); return;
    case 1: term = frit_build_unary(b, FRIT_OP_ROUND_NEAREST_EVEN, product); break;
    case 2:
        term = frit_build_reduce(b, FRIT_OP_MAXIMUM, product, FRIT_VIEW(reduced));
        term = frit_build_broadcast(b, term, x->type.shape, FRIT_VIEW(kept));
        break;
    default: term = value_of(g, x->type);
    }
    if (one_in(g->d, 4))
        product = frit_build_unary(b, FRIT_OP_NEGATE, product);
    frit_op op = one_in(g->d, 2) ? FRIT_OP_ADD : FRIT_OP_SUBTRACT;
    offer(g, one_in(g->d, 2) ? frit_build_binary(b, op, product, term) : frit_build_binary(b, op, term, product));
}

/* A product with a converted bool, which may be broadcast, reshaped or sliced on the way. */
void make_mask(generator *g, const frit_node *x) {
    x = as_kind(g, x, FRIT_KIND_INEXACT);
    const frit_node *mask = one_in(g->d, 2) ? value_of(g, (frit_type){FRIT_BOOL, x->type.shape})
                                            : frit_build_convert(g->b, pick(g), FRIT_BOOL);
    if (one_in(g->d, 4))
        mask = frit_build_convert(g->b, mask, roll_dtype(g->d, FRIT_KIND_ARRAY));
    mask = fit(g, mask, x->type);
    offer(g, one_in(g->d, 2) ? frit_build_binary(g->b, FRIT_OP_MULTIPLY, x, mask)
                             : frit_build_binary(g->b, FRIT_OP_MULTIPLY, mask, x));
}

void make_choice(generator *g, const frit_node *x) {
    const frit_node *y = value_of(g, x->type);
    if (one_in(g->d, 5)) {
        offer(g, frit_build_clamp(g->b, y, x, value_of(g, x->type)));
        return;
    }
    frit_compare_attrs attrs = {roll(g->d, FRIT_EQ, FRIT_LT), false};
    attrs.total_order = frit_dtype_is(x->type.dtype, FRIT_KIND_FLOAT) && one_in(g->d, 6);
    const frit_node *condition =
        one_in(g->d, 4)
            ? value_of(g, (frit_type){FRIT_BOOL, x->type.shape})
            : frit_build(g->b, (frit_node){.op = FRIT_OP_COMPARE, FRIT_OPERANDS(x, y), .attrs.compare = &attrs});
    if (one_in(g->d, 4))
        offer(g, condition);
    if (one_in(g->d, 3)) {
        x = value_of(g, (frit_type){roll_dtype(g->d, FRIT_KIND_ARRAY), x->type.shape});
        y = value_of(g, x->type);
    }
    offer(g, frit_build_select(g->b, condition, x, y));
}

void make_convert(generator *g, const frit_node *x) {
    offer(g, frit_build_convert(g->b, x, roll_dtype(g->d, FRIT_KIND_ARRAY)));
}

void make_bitcast(generator *g, const frit_node *x) {
    frit_ints shape = x->type.shape;
    if (one_in(g->d, 8))
        x = as_kind(g, x, FRIT_KIND_COMPLEX);
    bool is_complex = frit_dtype_is(x->type.dtype, FRIT_KIND_COMPLEX);
    for (int tries = 0; tries < 8; tries++) {
        frit_dtype dtype = roll_dtype(g->d, is_complex ? FRIT_KIND_COMPLEX : FRIT_KIND_BITS | FRIT_KIND_FLOAT);
        int from = frit_dtypes[x->type.dtype].bits, to = frit_dtypes[dtype].bits;
        bool can_merge = shape.count && shape.at[shape.count - 1] * from == to;
        bool can_split = from % to == 0 && __builtin_popcount((unsigned)from) == 1;
        if (dtype != x->type.dtype &&
            (from == to || can_split || (can_merge && __builtin_popcount((unsigned)to) == 1))) {
            offer(g, frit_build_bitcast(g->b, x, dtype));
            return;
        }
    }
}
