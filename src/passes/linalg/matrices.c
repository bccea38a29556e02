/* What can be told of a matrix from the ops that make it. */
#include "ops/scalar.h"
#include "passes/linalg/linalg.h"

enum {
    MAX_DEPTH = 6,
    MAX_POSITION = 1 << 29, /* So that no sum of two overflows. */
};

frit_strided_axis frit_axis_of(const frit_node *node, int dimension) {
    frit_ints shape = node->type.shape;
    return (frit_strided_axis){shape.at[dimension],
                               frit_ints_product((frit_ints){shape.at + dimension + 1, shape.count - dimension - 1})};
}

int frit_dimension_of_axis(const frit_node *node, frit_strided_axis axis) {
    for (int d = 0; d < node->type.shape.count; d++)
        if (node->type.shape.at[d] == axis.size && frit_axis_of(node, d).stride == axis.stride)
            return d;
    return -1;
}

bool frit_follow_axes(const frit_node *view, frit_strided_axis *axes, int count) {
    if (view->op != FRIT_OP_TRANSPOSE && view->op != FRIT_OP_BROADCAST)
        return view->op == FRIT_OP_RESHAPE;
    frit_strided_axis found[FRIT_MAX_RANK];
    for (int i = 0; i < count; i++) {
        int d = frit_dimension_of_axis(view, axes[i]);
        if (d >= 0)
            d = view->op == FRIT_OP_TRANSPOSE ? (int)view->attrs.transpose->permutation.at[d]
                                              : frit_ints_find(view->attrs.broadcast->broadcast_dimensions, d);
        found[i] = d >= 0 && axes[i].size > 1 ? frit_axis_of(view->operands[0], d) : axes[i];
        if (axes[i].size > 1 && (d < 0 || found[i].size != axes[i].size))
            return false;
    }
    memcpy(axes, found, (size_t)count * sizeof *axes);
    return true;
}

bool frit_transposes_matrices(const frit_node *node) {
    if (node->op != FRIT_OP_TRANSPOSE || node->type.shape.count < 2)
        return false;
    frit_ints order = node->attrs.transpose->permutation;
    return frit_ints_is_iota((frit_ints){order.at, order.count - 2}) && order.at[order.count - 1] == order.count - 2;
}

/* An integer array that is a row's number, a column's or neither, plus a constant. */
typedef struct position {
    int rows, columns; /* Their factors. */
    int64_t offset;
} position;

/* The two dimensions are the node's own, or -1 if it is broadcast along them. */
static bool find_position(const frit_node *x, int rows, int columns, int depth, position *p) {
    const void *element = frit_splat_of(x);
    if (depth == MAX_DEPTH || (x->type.dtype != FRIT_I32 && x->type.dtype != FRIT_I64))
        return false;
    position other;
    if (element) {
        *p = (position){0, 0, frit_load_integer(x->type.dtype, element)};
    } else if (x->op == FRIT_OP_IOTA) {
        int64_t d = x->attrs.iota->iota_dimension;
        *p = (position){d == rows, d == columns, 0};
        return (d == rows || d == columns) && x->type.shape.at[d] > 1 && x->type.shape.at[d] < MAX_POSITION;
    } else if (x->op == FRIT_OP_BROADCAST) {
        frit_ints from = x->attrs.broadcast->broadcast_dimensions;
        return find_position(x->operands[0], frit_ints_find(from, rows), frit_ints_find(from, columns), depth + 1, p);
    } else if (x->op == FRIT_OP_ADD && find_position(x->operands[0], rows, columns, depth + 1, p) &&
               find_position(x->operands[1], rows, columns, depth + 1, &other)) {
        *p = (position){p->rows + other.rows, p->columns + other.columns, p->offset + other.offset};
    } else {
        return false;
    }
    return p->offset > -MAX_POSITION && p->offset < MAX_POSITION && p->rows + p->columns <= 1;
}

static bool is_zero(const frit_node *x) {
    const char *element = frit_splat_of(x);
    for (int i = 0; element && i < frit_dtypes[x->type.dtype].bytes; i++)
        if (element[i])
            return false;
    return element != NULL;
}

frit_triangle_mask frit_triangle_mask_of(const frit_node *node) {
    int columns = node->type.shape.count - 1, rows = columns - 1;
    if (node->op != FRIT_OP_SELECT || rows < 0 || is_zero(node->operands[1]) == is_zero(node->operands[2]))
        return (frit_triangle_mask){0};
    const frit_node *test = node->operands[0];
    if (test->op == FRIT_OP_BROADCAST) {
        rows = frit_ints_find(test->attrs.broadcast->broadcast_dimensions, rows);
        columns = frit_ints_find(test->attrs.broadcast->broadcast_dimensions, columns);
        test = test->operands[0];
    }
    position left, right;
    if (test->op != FRIT_OP_COMPARE || !find_position(test->operands[0], rows, columns, 0, &left) ||
        !find_position(test->operands[1], rows, columns, 0, &right))
        return (frit_triangle_mask){0};
    int64_t direction = test->attrs.compare->comparison_direction;
    int slope = left.rows - right.rows;
    if (direction == FRIT_EQ || direction == FRIT_NE || slope == 0 || slope != right.columns - left.columns)
        return (frit_triangle_mask){0};
    /* It keeps the elements where sign * (left - right) is positive, or is not negative. */
    bool inverts = is_zero(node->operands[1]), is_positive = (direction == FRIT_GT || direction == FRIT_LT) != inverts;
    int sign = (direction == FRIT_GE || direction == FRIT_GT) != inverts ? 1 : -1;
    return (frit_triangle_mask){node->operands[1 + inverts], sign * slope > 0 ? FRIT_LOWER : FRIT_UPPER,
                                is_positive - sign * (left.offset - right.offset)};
}

frit_triangle frit_triangle_of(const frit_node *node) {
    if (node->op == FRIT_OP_CHOLESKY)
        return node->attrs.cholesky->lower ? FRIT_LOWER : FRIT_UPPER;
    if (frit_transposes_matrices(node))
        return frit_other_triangle(frit_triangle_of(node->operands[0]));
    frit_triangle_mask mask = frit_triangle_mask_of(node);
    return mask.kept && mask.dropped >= 0 ? mask.triangle : FRIT_WHOLE;
}

bool frit_calls_lapack(const frit_node *node, const char *routine) {
    static const char prefix[] = "lapack_";
    if (node->op != FRIT_OP_CUSTOM_CALL)
        return false;
    frit_str name = node->attrs.custom_call->call_target_name;
    return name.size > sizeof prefix && frit_str_starts_with(name, prefix) &&
           frit_str_is((frit_str){name.data + sizeof prefix, name.size - sizeof prefix}, routine);
}

const frit_node *frit_build_library_call(frit_builder *b, const char *target, const frit_attribute *config,
                                         const frit_node *const *operands, int operand_count, const frit_type *types,
                                         int result_count) {
    frit_custom_call_attrs attrs = {frit_str_of(target), .api_version = FRIT_API_TYPED_FFI, .backend_config = config,
                                    .laid_out = true};
    return frit_build(b, (frit_node){.op = FRIT_OP_CUSTOM_CALL,
                                     .operands = operands,
                                     .operand_count = operand_count,
                                     .result_types = types,
                                     .result_count = result_count,
                                     .attrs.custom_call = &attrs});
}

frit_attribute frit_byte_attribute(frit_arena *arena, const char *name, uint8_t value) {
    return (frit_attribute){FRIT_ATTRIBUTE_SCALAR, frit_str_of(name), frit_scalar_type(FRIT_U8),
                            .bytes = {frit_arena_copy(arena, &value, 1), 1}};
}
