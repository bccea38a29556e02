/* Integers that are linear in the key's position. A sum counts only if it cannot wrap. */
#include "ops/scalar.h"
#include "passes/attention/terms.h"

#include <math.h>

frit_labelled frit_build_i64(frit_attention_builder *a, int64_t value) {
    return (frit_labelled){.node = frit_build_bits(a->b, frit_scalar_type(FRIT_I64), (uint64_t)value)};
}

static frit_linear constant_plus_key(frit_attention_builder *a, int64_t first) {
    return (frit_linear){1, frit_build_i64(a, first), (double)first, (double)first};
}

/* Past this an index is as good as infinite, and sums of a few cannot overflow. */
static const double far = 0x1p40;

static bool linear_constant(frit_attention_builder *a, frit_labelled value, frit_linear *l) {
    frit_dtype dtype = value.node->type.dtype;
    const char *elements = value.node->attrs.constant->value.data;
    int64_t count = frit_type_elements(value.node->type);
    double first = frit_load_number(dtype, elements);
    bool counts_keys = value.axes.count == 1 && value.axes.at[0] == FRIT_AXIS_KEY && fabs(first) < far;
    if (frit_has_axis(value, FRIT_AXIS_KEY) && !counts_keys)
        return false;
    l->least = l->most = first;
    for (int64_t i = 0; i < count; i++) {
        double element = frit_load_number(dtype, elements + i * frit_dtypes[dtype].bytes);
        if (counts_keys && element != first + (double)i)
            return false;
        l->least = fmin(l->least, element);
        l->most = fmax(l->most, element);
    }
    if (counts_keys)
        *l = constant_plus_key(a, (int64_t)first);
    return true;
}

/* Whether it lies within the type at every key, and so has not wrapped. */
static bool fits(const frit_attention_builder *a, frit_linear l, frit_dtype dtype) {
    double reach = (double)l.slope * (double)(a->m->sizes.of[FRIT_AXIS_KEY] - 1);
    double limit = fmin(ldexp(1, frit_dtypes[dtype].bits - 1), far);
    return l.least + fmin(reach, 0) >= (frit_dtype_is(dtype, FRIT_KIND_SIGNED) ? -limit : 0) &&
           l.most + fmax(reach, 0) < limit;
}

frit_linear frit_linear_sum(frit_attention_builder *a, frit_op op, frit_linear x, frit_linear y) {
    frit_labelled rest = frit_build_combined(a, op, x.rest, y.rest);
    return op == FRIT_OP_ADD ? (frit_linear){x.slope + y.slope, rest, x.least + y.least, x.most + y.most}
                             : (frit_linear){x.slope - y.slope, rest, x.least - y.most, x.most - y.least};
}

bool frit_find_linear(frit_attention_builder *a, frit_labelled value, int depth, frit_linear *l) {
    const frit_node *node = value.node;
    frit_dtype dtype = node->type.dtype;
    if (!frit_dtype_is(dtype, FRIT_KIND_INTEGER) || dtype == FRIT_U64)
        return false;
    frit_linear x, y;
    bool is_sum = node->op == FRIT_OP_ADD || node->op == FRIT_OP_SUBTRACT;
    if ((is_sum || node->op == FRIT_OP_CONVERT) && frit_may_look_into(a, value, depth) &&
        frit_find_linear(a, frit_operand_origin(&a->m->sizes, value, 0), depth + 1, &x) &&
        (!is_sum || frit_find_linear(a, frit_operand_origin(&a->m->sizes, value, 1), depth + 1, &y))) {
        *l = is_sum ? frit_linear_sum(a, node->op, x, y) : x;
        if (fits(a, *l, dtype))
            return true;
    }
    *l = (frit_linear){.least = -far, .most = far};
    frit_axis_order counted;
    if (frit_find_counted_axes(a, value, &counted)) {
        bool counts_keys = counted.count == 1 && counted.at[0] == FRIT_AXIS_KEY;
        double last = (double)node->type.shape.at[node->attrs.iota->iota_dimension] - 1;
        frit_linear range = counts_keys ? constant_plus_key(a, 0) : (frit_linear){.least = 0, .most = last};
        *l = fits(a, range, dtype) ? range : *l;
    } else if (node->op == FRIT_OP_CONSTANT && !linear_constant(a, value, l)) {
        return false;
    }
    if (l->slope)
        return true;
    l->rest = frit_build_compact(a, value);
    l->rest.node = frit_build_convert(a->b, l->rest.node, FRIT_I64);
    if (dtype == FRIT_I64)
        l->rest.node = frit_build_clamp(a->b, frit_build_i64(a, -2 * (int64_t)far).node, l->rest.node,
                                        frit_build_i64(a, 2 * (int64_t)far).node);
    return !frit_has_axis(l->rest, FRIT_AXIS_KEY);
}
