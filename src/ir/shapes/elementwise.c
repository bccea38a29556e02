/* Shape rules of the leaves, the elementwise ops and the bitcasts. */
#include "ir/shapes/rules.h"

#include <limits.h>

void frit_shape_declared(frit_arena *arena, frit_node *node) {
    node->type = frit_new_type(arena, node, node->type.dtype, node->type.shape);
}

void frit_shape_constant(frit_arena *arena, frit_node *node) {
    frit_shape_declared(arena, node);
    frit_expect_kind(arena, node, "the result", node->type, FRIT_KIND_ARRAY);
    size_t bytes = node->attrs.constant->value.size;
    EXPECT(bytes == (size_t)frit_type_bytes(node->type), "expected %" PRId64 " bytes for %s, but got %zu",
           frit_type_bytes(node->type), TYPE_NAME(node->type), bytes);
}

void frit_shape_iota(frit_arena *arena, frit_node *node) {
    frit_shape_declared(arena, node);
    frit_expect_kind(arena, node, "the result", node->type, FRIT_KIND_ARRAY);
    frit_expect_dimensions(arena, node, "iota_dimension", FRIT_INTS(node->attrs.iota->iota_dimension),
                           node->type.shape.count, 0);
}

void frit_shape_same(frit_arena *arena, frit_node *node) {
    node->type = frit_operand_type(node, 0);
    for (int i = 1; i < node->operand_count; i++)
        frit_expect_type(arena, node, "every operand", frit_operand_type(node, i), node->type);
}

void frit_shape_real_part(frit_arena *arena, frit_node *node) {
    frit_shape_same(arena, node);
    node->type.dtype = frit_real_dtype(node->type.dtype);
}

void frit_shape_predicate(frit_arena *arena, frit_node *node) {
    frit_shape_same(arena, node);
    node->type.dtype = FRIT_BOOL;
}

void frit_shape_convert(frit_arena *arena, frit_node *node) {
    node->type.shape = frit_operand_type(node, 0).shape;
    frit_expect_kind(arena, node, "the result", node->type, FRIT_KIND_ARRAY);
}

static void expect_reinterpretable(frit_arena *arena, frit_node *node, bool widths_fit) {
    frit_dtype from = frit_operand_type(node, 0).dtype, to = node->type.dtype;
    frit_shape_convert(arena, node);
    EXPECT(frit_dtype_is(from, FRIT_KIND_COMPLEX) == frit_dtype_is(to, FRIT_KIND_COMPLEX),
           "expected both types or neither to be complex, but got %s and %s", frit_dtypes[from].name,
           frit_dtypes[to].name);
    EXPECT(widths_fit, "cannot regroup the %d bits of %s into the %d of %s", frit_dtypes[from].bits,
           frit_dtypes[from].name, frit_dtypes[to].bits, frit_dtypes[to].name);
}

void frit_shape_bitcast(frit_arena *arena, frit_node *node) {
    int from = frit_dtypes[frit_operand_type(node, 0).dtype].bits, to = frit_dtypes[node->type.dtype].bits;
    expect_reinterpretable(arena, node, from == to);
}

void frit_shape_repack(frit_arena *arena, frit_node *node) {
    frit_type operand = frit_operand_type(node, 0);
    int from = frit_dtypes[operand.dtype].bits, to = frit_dtypes[node->type.dtype].bits;
    int64_t narrow = frit_max(frit_min(from, to), 1), wide = frit_max(from, to), ratio = wide / narrow;
    expect_reinterpretable(arena, node, ratio > 1 && wide % narrow == 0);
    frit_dims shape = frit_dims_of(operand.shape);
    if (from > to) {
        frit_dims_push(&shape, ratio);
    } else {
        EXPECT(shape.count && shape.at[shape.count - 1] == ratio,
               "expected a last dimension of %" PRId64 " to make each %s, but got %s", ratio,
               frit_dtypes[node->type.dtype].name, TYPE_NAME(operand));
        shape.count--;
    }
    node->type = frit_new_type(arena, node, node->type.dtype, FRIT_VIEW(shape));
}

void frit_shape_precision(frit_arena *arena, frit_node *node) {
    frit_expect_range(node, "exponent_bits", node->attrs.precision->exponent_bits, 1, INT_MAX);
    frit_expect_range(node, "mantissa_bits", node->attrs.precision->mantissa_bits, 0, INT_MAX);
    frit_shape_same(arena, node);
}

void frit_shape_remainder(frit_arena *arena, frit_node *node) {
    frit_shape_same(arena, node);
    if (frit_dtype_is(node->type.dtype, FRIT_KIND_COMPLEX))
        frit_fail_at(node, FRIT_UNIMPLEMENTED, "StableHLO does not define the remainder of complex numbers");
}

void frit_shape_complex(frit_arena *arena, frit_node *node) {
    frit_shape_same(arena, node);
    frit_dtype part = node->type.dtype;
    EXPECT(part == FRIT_F32 || part == FRIT_F64, "expected parts of f32 or f64, but got %s", TYPE_NAME(node->type));
    node->type.dtype = part == FRIT_F32 ? FRIT_C64 : FRIT_C128;
}

void frit_shape_compare(frit_arena *arena, frit_node *node) {
    frit_expect_range(node, "comparison_direction", node->attrs.compare->comparison_direction, FRIT_EQ, FRIT_LT);
    frit_shape_predicate(arena, node);
}

void frit_shape_select(frit_arena *arena, frit_node *node) {
    node->type = frit_operand_type(node, 1);
    frit_expect_kind(arena, node, "on_true", node->type, FRIT_KIND_ARRAY);
    frit_expect_type(arena, node, "on_false", frit_operand_type(node, 2), node->type);
    frit_expect_shape(arena, node, "the predicate", frit_operand_type(node, 0).shape, node->type.shape);
}
