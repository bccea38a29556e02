/* The ops that the graph IR has under the same name. Their attributes are read by schema; what is left to do here is
 * to fill in defaults, and to make explicit the broadcasts and conversions that StableHLO implies. */
#include "import/translate/translator.h"

/* VHLO's number for the comparison type TOTALORDER. */
enum { TOTAL_ORDER = 2 };

/* In text, these leave out an empty list, a default window, or a dimension that is 0. */
static bool may_omit_attrs(frit_op op) {
    return op == FRIT_OP_GATHER || op == FRIT_OP_SCATTER || op == FRIT_OP_DOT || op == FRIT_OP_CONVOLUTION ||
           op == FRIT_OP_REDUCE_WINDOW || op == FRIT_OP_SELECT_AND_SCATTER;
}

static void read_field(const frit_site *site, const frit_field *field, bool may_omit, void *value) {
    if (field->kind == FRIT_FIELD_ALGORITHM) {
        *(frit_dot_algorithm *)value = frit_read_dot_algorithm(site);
        return;
    }
    bool is_needed = !may_omit && field->kind != FRIT_FIELD_BOOL;
    const frit_mlir_attr *attr = is_needed ? frit_needed_attr(site, field->name) : frit_attr(site, field->name);
    if (!attr)
        return;
    if (field->kind == FRIT_FIELD_INTS)
        *(frit_ints *)value = frit_as_ints(site, attr, field->name);
    else if (field->kind == FRIT_FIELD_BOOL)
        *(bool *)value = frit_as_int(site, attr, field->name) != 0;
    else
        *(int64_t *)value = frit_as_int(site, attr, field->name);
}

static void default_to(const frit_site *site, frit_ints *list, int count, int64_t value) {
    if (list->count)
        return;
    int64_t *filled = FRIT_ARRAY(site->scratch, int64_t, count);
    for (int i = 0; i < count; i++)
        filled[i] = value;
    *list = (frit_ints){filled, count};
}

static int first_rank(const frit_site *site) {
    return site->operands.count ? site->operands.at[0]->type.shape.count : 0;
}

static void complete_window(const frit_site *site, frit_window_attrs *window) {
    int rank = first_rank(site);
    default_to(site, &window->window_dimensions, rank, 1);
    default_to(site, &window->window_strides, rank, 1);
    default_to(site, &window->base_dilations, rank, 1);
    default_to(site, &window->window_dilations, rank, 1);
    default_to(site, &window->padding, 2 * rank, 0);
}

static void complete_convolution(const frit_site *site, frit_convolution_attrs *convolution) {
    int count = convolution->input_spatial_dimensions.count;
    default_to(site, &convolution->window_strides, count, 1);
    default_to(site, &convolution->padding, 2 * count, 0);
    default_to(site, &convolution->lhs_dilation, count, 1);
    default_to(site, &convolution->rhs_dilation, count, 1);
    default_to(site, &convolution->window_reversal, count, 0);
    convolution->precision_config = frit_read_precisions(site);
}

void *frit_read_attrs(const frit_site *site, frit_op op) {
    const frit_schema *schema = frit_ops[op].schema;
    if (!schema->size)
        return NULL;
    void *attrs = frit_arena_array(site->scratch, 1, schema->size);
    for (int i = 0; op != FRIT_OP_SORT && i < schema->field_count; i++)
        read_field(site, &schema->fields[i], may_omit_attrs(op), (char *)attrs + schema->fields[i].offset);
    if (schema == &frit_window_schema) {
        complete_window(site, attrs);
    } else if (op == FRIT_OP_CONVOLUTION) {
        complete_convolution(site, attrs);
    } else if (op == FRIT_OP_DOT) {
        ((frit_dot_attrs *)attrs)->precision_config = frit_read_precisions(site);
    } else if (op == FRIT_OP_SCATTER) {
        ((frit_scatter_attrs *)attrs)->grouped_indices = false; /* Only a pass may state it. */
    } else if (op == FRIT_OP_SORT) {
        int64_t dimension = frit_int_attr_or(site, "dimension", -1);
        ((frit_sort_attrs *)attrs)->dimension = dimension < 0 ? dimension + first_rank(site) : dimension;
    } else if (op == FRIT_OP_COMPARE) {
        ((frit_compare_attrs *)attrs)->total_order = frit_int_attr_or(site, "compare_type", 0) == TOTAL_ORDER &&
                                                     frit_dtype_is(site->operands.at[0]->type.dtype, FRIT_KIND_FLOAT);
    }
    return attrs;
}

void frit_yield_sketch(frit_site *site, frit_node sketch) {
    if (!sketch.operands) {
        sketch.operands = site->operands.at;
        sketch.operand_count = site->operands.count;
    }
    const frit_node *node = frit_build(site->b, sketch);
    if (frit_has_trait(node, FRIT_TRAIT_MANY))
        frit_yield_results(site, node, node->result_count);
    else
        frit_yield(site, node);
}

static void promote(frit_site *site, int operand, const frit_node *parameter) {
    frit_dtype from = site->operands.at[operand]->type.dtype, to = parameter->type.dtype;
    unsigned kinds = frit_dtype_is(from, FRIT_KIND_INTEGER) ? FRIT_KIND_INTEGER : frit_dtypes[from].kind;
    if (frit_dtype_is(to, kinds) && frit_dtypes[to].bits >= frit_dtypes[from].bits)
        site->operands.at[operand] = frit_build_convert(site->b, site->operands.at[operand], to);
}

/* A combining region may work in a wider type than its op's operands have, which come in two groups. */
static void promote_to_body(frit_site *site, const frit_function *body) {
    int count = site->operands.count / 2;
    for (int i = 0; i < count && i < body->parameter_count; i++) {
        promote(site, i, body->nodes[i]);
        promote(site, site->operands.count - count + i, body->nodes[i]);
    }
}

static void declare_types(const frit_site *site, frit_node *sketch) {
    if (frit_has_trait(sketch, FRIT_TRAIT_MANY)) {
        frit_type *types = FRIT_ARRAY(site->scratch, frit_type, site->op->result_count);
        for (int i = 0; i < site->op->result_count; i++)
            types[i] = frit_static_type(site, frit_declared_result(site, i));
        sketch->result_types = types;
        sketch->result_count = site->op->result_count;
    } else if (frit_has_trait(sketch, FRIT_TRAIT_ELEMENTWISE | FRIT_TRAIT_LIBRARY)) {
        sketch->type.dtype = frit_result_dtype(site, 0);
    } else {
        sketch->type = frit_static_type(site, frit_declared_result(site, 0));
    }
}

/* A `frit.` op comes as a custom call, which can only name its region. */
static const frit_function *region_or_callee(const frit_site *site, int index) {
    const frit_mlir_attr *callees = frit_attr(site, "called_computations");
    bool is_named = callees && index < callees->entries.count;
    return is_named ? frit_called_computation(site, index) : frit_closed_region(site, index);
}

static void translate_by_schema(frit_site *site, frit_op op) {
    const frit_function *regions[2];
    frit_node sketch = {.op = op, .regions = regions, .region_count = frit_ops[op].region_count};
    sketch.attrs.any = frit_read_attrs(site, op);
    for (int i = 0; i < sketch.region_count; i++)
        regions[i] = region_or_callee(site, i);
    if (sketch.region_count == 1 && (op == FRIT_OP_REDUCE || op == FRIT_OP_REDUCE_WINDOW || op == FRIT_OP_SCATTER))
        promote_to_body(site, regions[0]);
    if (frit_has_trait(&sketch, FRIT_TRAIT_DECLARED))
        declare_types(site, &sketch);
    frit_yield_sketch(site, sketch);
}

void frit_translate_plain(frit_site *site) {
    frit_op op = (frit_op)site->variant;
    const frit_node **x = site->operands.at;
    switch (op) {
    case FRIT_OP_CONSTANT: frit_yield(site, frit_constant_attr(site, "value")); break;
    case FRIT_OP_SELECT: frit_yield(site, frit_build_select(site->b, x[0], x[1], x[2])); break;
    case FRIT_OP_CLAMP: frit_yield(site, frit_build_clamp(site->b, x[0], x[1], x[2])); break;
    case FRIT_OP_CONVERT: frit_yield(site, frit_build_convert(site->b, x[0], frit_result_dtype(site, 0))); break;
    case FRIT_OP_BITCAST: frit_yield(site, frit_build_bitcast(site->b, x[0], frit_result_dtype(site, 0))); break;
    default: translate_by_schema(site, op);
    }
}
