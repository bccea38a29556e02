#include "ops/attention.h"

enum { KEY = 1 << FRIT_AXIS_KEY, DEPTH = 1 << FRIT_AXIS_DEPTH, WIDTH = 1 << FRIT_AXIS_WIDTH };
enum { OUTER = (1 << FRIT_ATTENTION_AXES) - (1 << FRIT_AXIS_OUTER) };

typedef enum use { NEVER, MAY_READ, READS, MAY_WRITE, WRITES } use;

#define ANY_FLOAT FRIT_DTYPE_COUNT

static const struct {
    use uses[2]; /* By the forward op, and by the gradient. */
    frit_dtype dtype;
    unsigned needed_axes, optional_axes;
} roles[FRIT_ATTENTION_ROLES] = {
    [FRIT_ATTENTION_QUERIES] = {{READS, READS}, ANY_FLOAT, DEPTH, OUTER},
    [FRIT_ATTENTION_KEYS] = {{READS, READS}, ANY_FLOAT, KEY | DEPTH, OUTER},
    [FRIT_ATTENTION_VALUES] = {{READS, READS}, ANY_FLOAT, KEY | WIDTH, OUTER},
    [FRIT_ATTENTION_SCALE] = {{READS, READS}, FRIT_F32, 0, 0},
    [FRIT_ATTENTION_CAP] = {{MAY_READ, MAY_READ}, FRIT_F32, 0, 0},
    [FRIT_ATTENTION_BIAS] = {{MAY_READ, MAY_READ}, ANY_FLOAT, 0, KEY | OUTER},
    [FRIT_ATTENTION_SHIFT] = {{MAY_READ, MAY_READ}, FRIT_I64, 0, OUTER},
    [FRIT_ATTENTION_MASK] = {{MAY_READ, MAY_READ}, FRIT_BOOL, 0, KEY | OUTER},
    [FRIT_ATTENTION_FIRST] = {{MAY_READ, MAY_READ}, FRIT_I64, 0, OUTER},
    [FRIT_ATTENTION_END] = {{MAY_READ, MAY_READ}, FRIT_I64, 0, OUTER},
    [FRIT_ATTENTION_FILL] = {{READS, READS}, FRIT_F32, 0, 0},
    [FRIT_ATTENTION_KEPT] = {{MAY_READ, MAY_READ}, FRIT_BOOL, 0, KEY | OUTER},
    [FRIT_ATTENTION_COTANGENT] = {{NEVER, READS}, ANY_FLOAT, 0, WIDTH | OUTER},
    [FRIT_ATTENTION_DELTA] = {{NEVER, READS}, FRIT_F32, 0, OUTER},
    [FRIT_ATTENTION_MAXIMUM] = {{MAY_WRITE, READS}, FRIT_F32, 0, OUTER},
    [FRIT_ATTENTION_SUM] = {{MAY_WRITE, READS}, FRIT_F32, 0, OUTER},
    [FRIT_ATTENTION_OUTPUT] = {{WRITES, NEVER}, ANY_FLOAT, WIDTH, OUTER},
    [FRIT_ATTENTION_QUERY_GRADIENT] = {{NEVER, MAY_WRITE}, ANY_FLOAT, DEPTH, OUTER},
    [FRIT_ATTENTION_KEY_GRADIENT] = {{NEVER, MAY_WRITE}, ANY_FLOAT, KEY | DEPTH, OUTER},
    [FRIT_ATTENTION_VALUE_GRADIENT] = {{NEVER, MAY_WRITE}, ANY_FLOAT, KEY | WIDTH, OUTER},
    [FRIT_ATTENTION_BIAS_GRADIENT] = {{NEVER, MAY_WRITE}, FRIT_F32, KEY, OUTER},
    [FRIT_ATTENTION_PICK] = {{MAY_READ, MAY_READ}, FRIT_I64, 0, 0},
};

/* An operand gives its axes their sizes, and a result takes them. */
static const char *lay_out(frit_attention *a, frit_attention_role role, const frit_ints *shape) {
    frit_attention_array *array = &a->arrays[role];
    unsigned seen = 0;
    int picks = 0;
    for (int d = 0; d < array->axes.count; d++)
        picks += array->axes.at[d] == FRIT_AXIS_PICKED;
    if (picks && (!shape || role == FRIT_ATTENTION_PICK || a->pick_count + picks > FRIT_ATTENTION_PICKS))
        return "too many dimensions are picked";
    a->pick_count += picks;
    frit_attention_pick *pick = &a->picks[a->pick_count];
    int64_t stride = frit_dtypes[array->dtype].bytes;
    for (int d = array->axes.count - 1; d >= 0; d--) {
        int64_t axis = array->axes.at[d];
        bool is_shifted = axis == FRIT_AXIS_SHIFTED_KEY && role == FRIT_ATTENTION_BIAS;
        axis = is_shifted ? FRIT_AXIS_KEY : axis;
        if (axis < FRIT_AXIS_PICKED || axis >= FRIT_ATTENTION_AXES || (axis >= 0 && seen >> axis & 1))
            return "an array has an unknown axis, or one axis twice";
        int64_t size = shape ? shape->at[d] : a->sizes[frit_max(axis, 0)];
        if (size < 1 || (axis >= 0 && !is_shifted && a->sizes[axis] && a->sizes[axis] != size))
            return "an axis has no size, or two";
        if (axis == FRIT_AXIS_PICKED) {
            *--pick = (frit_attention_pick){role, .size = size, .stride = stride};
        } else {
            seen |= 1U << axis;
            *(is_shifted ? &a->table_length : &a->sizes[axis]) = size;
            array->strides[axis] = size > 1 ? stride : 0;
        }
        if (__builtin_mul_overflow(stride, size, &stride))
            return "an array is too large";
    }
    return (seen & ~roles[role].optional_axes) == roles[role].needed_axes ? NULL : "an array has the wrong axes";
}

static const char *describe_array(frit_attention *a, const frit_operation *operation, int position, frit_ints axes) {
    const frit_attention_attrs *attrs = operation->attrs.attention;
    int64_t role = attrs->roles.at[position];
    if (role < 0 || role >= FRIT_ATTENTION_ROLES || (a->arrays[role].is_present && role != FRIT_ATTENTION_PICK))
        return "a role is unknown, or is given twice";
    const frit_type *type = position < a->operand_count ? &operation->operand_types[position] : NULL;
    use u = roles[role].uses[a->is_gradient];
    if (type ? u != MAY_READ && u != READS : u != MAY_WRITE && u != WRITES)
        return "an array has a role that it cannot have";
    int64_t dtype = type ? type->dtype : attrs->result_dtypes.at[position - a->operand_count];
    if (roles[role].dtype == ANY_FLOAT ? !frit_is_attention_dtype(dtype) : dtype != roles[role].dtype)
        return "an array has the wrong element type";
    if (type && type->shape.count != axes.count)
        return "an operand has the wrong rank";
    a->arrays[role] = (frit_attention_array){true, position, (frit_dtype)dtype, axes, {0}};
    return lay_out(a, (frit_attention_role)role, type ? &type->shape : NULL);
}

static unsigned outer_axes_of(const frit_attention *a, frit_attention_role role) {
    unsigned axes = 0;
    for (int axis = FRIT_AXIS_OUTER; axis < FRIT_ATTENTION_AXES; axis++)
        axes |= a->arrays[role].strides[axis] ? 1U << axis : 0;
    return axes;
}

static const char *find_heads(frit_attention *a) {
    unsigned all = outer_axes_of(a, FRIT_ATTENTION_QUERIES) | outer_axes_of(a, FRIT_ATTENTION_KEYS);
    a->head_axes = outer_axes_of(a, FRIT_ATTENTION_KEYS) | outer_axes_of(a, FRIT_ATTENTION_VALUES) |
                   outer_axes_of(a, FRIT_ATTENTION_KEY_GRADIENT) | outer_axes_of(a, FRIT_ATTENTION_VALUE_GRADIENT);
    for (frit_attention_role role = 0; role < FRIT_ATTENTION_ROLES; role++) {
        use u = roles[role].uses[a->is_gradient];
        if (!a->arrays[role].is_present && (u == READS || u == WRITES))
            return "an array is missing";
        if (outer_axes_of(a, role) & ~all)
            return "an outer axis is neither the queries' nor the keys'";
        bool sums_rows = role == FRIT_ATTENTION_KEY_GRADIENT || role == FRIT_ATTENTION_VALUE_GRADIENT;
        if (a->arrays[role].is_present && u >= MAY_WRITE && outer_axes_of(a, role) != (sums_rows ? a->head_axes : all))
            return "a result lacks an outer axis";
    }
    return NULL;
}

static const char *describe_arrays(frit_attention *a, const frit_operation *operation) {
    const frit_attention_attrs *attrs = operation->attrs.attention;
    int axes_read = 0, picks = 0;
    for (int i = 0; i < attrs->roles.count; i++) {
        int64_t rank = attrs->ranks.at[i];
        if (rank < 0 || rank > FRIT_MAX_RANK || rank > attrs->axes.count - axes_read)
            return "a rank is out of range";
        const char *fault =
            describe_array(a, operation, i, rank ? (frit_ints){attrs->axes.at + axes_read, (int)rank} : FRIT_NO_INTS);
        if (fault)
            return fault;
        axes_read += (int)rank;
        if (attrs->roles.at[i] == FRIT_ATTENTION_PICK && picks++ < a->pick_count)
            a->picks[picks - 1].position = i;
        if (picks > a->pick_count)
            return "an index has no picked dimension before it";
    }
    return picks == a->pick_count && axes_read == attrs->axes.count ? NULL
                                                                    : "an axis or a picked dimension is left over";
}

const char *frit_describe_attention(const frit_operation *operation, frit_attention *a) {
    const frit_attention_attrs *attrs = operation->attrs.attention;
    *a = (frit_attention){operation->op == FRIT_OP_ATTENTION_GRADIENT, .operand_count = operation->operand_count};
    if (!attrs->result_dtypes.count || attrs->roles.count != a->operand_count + attrs->result_dtypes.count ||
        attrs->ranks.count != attrs->roles.count)
        return "each operand and result needs a role and a rank";
    if (attrs->masking < 0 || attrs->masking >= FRIT_MASKING_COUNT || !frit_is_attention_dtype(attrs->bias_dtype) ||
        !frit_is_attention_dtype(attrs->weight_dtype))
        return "the masking or a type is unknown";
    a->masking = (frit_masking)attrs->masking;
    a->bias_dtype = (frit_dtype)attrs->bias_dtype;
    a->weight_dtype = (frit_dtype)attrs->weight_dtype;
    const char *fault = describe_arrays(a, operation);
    if (fault)
        return fault;
    for (int axis = 0; axis < FRIT_ATTENTION_AXES; axis++)
        a->sizes[axis] = frit_max(a->sizes[axis], 1);
    if (a->sizes[FRIT_AXIS_KEY] > INT32_MAX / 2 || a->sizes[FRIT_AXIS_DEPTH] > FRIT_LARGEST_HEAD ||
        a->sizes[FRIT_AXIS_WIDTH] > FRIT_LARGEST_HEAD)
        return "there are too many keys, or a head is too large";
    if (frit_attention_has(a, FRIT_ATTENTION_SHIFT) ? a->table_length < a->sizes[FRIT_AXIS_KEY] : a->table_length != 0)
        return "a shift and a table of biases go together, and the table must be as long as the keys";
    return find_heads(a);
}

double frit_attention_flops(const frit_attention *a) {
    double scores = (double)a->sizes[FRIT_AXIS_KEY];
    for (int axis = FRIT_AXIS_OUTER; axis < FRIT_ATTENTION_AXES; axis++)
        scores *= (double)a->sizes[axis];
    int deep =
        1 + frit_attention_has(a, FRIT_ATTENTION_QUERY_GRADIENT) + frit_attention_has(a, FRIT_ATTENTION_KEY_GRADIENT);
    int wide = 1 + frit_attention_has(a, FRIT_ATTENTION_VALUE_GRADIENT);
    return 2 * scores * (double)(deep * a->sizes[FRIT_AXIS_DEPTH] + wide * a->sizes[FRIT_AXIS_WIDTH]);
}
