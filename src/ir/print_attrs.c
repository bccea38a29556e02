#include "ir/print_attrs.h"

#include "ir/precision.h"
#include "ir/print_values.h"
#include "ir/spelling.h"

#include <inttypes.h>

static const void *field_of(const frit_node *node, const frit_field *field) {
    return (const char *)node->attrs.any + field->offset;
}

static void print_list(frit_text *text, frit_ints list) {
    frit_print(text, "[");
    frit_print_ints(text, list);
    frit_print(text, "]");
}

static void print_array(frit_text *text, frit_ints list) {
    frit_print(text, list.count ? "array<i64: " : "array<i64");
    frit_print_ints(text, list);
    frit_print(text, ">");
}

static void print_bare_field(frit_text *text, const frit_node *node, const frit_field *field) {
    const void *value = field_of(node, field);
    if (field->kind == FRIT_FIELD_INTS)
        print_list(text, *(const frit_ints *)value);
    else if (field->kind == FRIT_FIELD_BOOL)
        frit_print(text, *(const bool *)value ? "true" : "false");
    else if (frit_enum_word(field->name, *(const int64_t *)value))
        frit_print(text, frit_enum_word(field->name, *(const int64_t *)value));
    else
        frit_text_printf(text, "%" PRId64, *(const int64_t *)value);
}

bool frit_has_keywords(frit_op op) {
    const frit_schema *schema = frit_ops[op].schema;
    for (int i = 0; i < schema->field_count; i++)
        if (!frit_keyword_for(frit_ops[op].name, schema->fields[i].name))
            return false;
    return true;
}

void frit_print_keywords(frit_text *text, const frit_node *node) {
    const frit_op_info *op = &frit_ops[node->op];
    for (int i = 0; i < op->schema->field_count; i++) {
        const frit_field *field = &op->schema->fields[i];
        frit_text_printf(text, "%s%s = ", i || node->operand_count ? ", " : "",
                         frit_keyword_for(op->name, field->name));
        print_bare_field(text, node, field);
    }
}

/* Each word stands between `before` and `after`. */
static void print_precisions(frit_text *text, frit_ints precisions, const char *before, const char *after) {
    for (int i = 0; i < precisions.count; i++)
        frit_text_printf(text, "%s%s%s%s", i ? ", " : "[", before, frit_enum_word("precision_config", precisions.at[i]),
                         after);
    frit_print(text, "]");
}

void frit_print_dot_precision(frit_text *text, const frit_dot_attrs *dot) {
    if (dot->precision_config.count) {
        frit_print(text, ", precision = ");
        print_precisions(text, dot->precision_config, "", "");
    }
    const frit_dot_algorithm *a = &dot->algorithm;
    if (frit_has_algorithm(dot))
        frit_text_printf(text,
                         ", algorithm = <lhs_precision_type = %s, rhs_precision_type = %s, accumulation_type = %s, "
                         "lhs_component_count = %" PRId64 ", rhs_component_count = %" PRId64
                         ", num_primitive_operations = %" PRId64 ", allow_imprecise_accumulation = %s>",
                         frit_precision_type_name(a->precision_types[0]),
                         frit_precision_type_name(a->precision_types[1]),
                         frit_precision_type_name(a->accumulation_type), a->component_counts[0], a->component_counts[1],
                         a->num_primitive_operations, a->allow_imprecise_accumulation ? "true" : "false");
}

static void print_field(frit_text *text, const frit_node *node, const frit_field *field) {
    frit_text_printf(text, "%s = ", field->name);
    if (strcmp(field->name, "padding") == 0) {
        const frit_ints *padding = field_of(node, field);
        frit_print_elements(text, (frit_type){FRIT_I64, FRIT_INTS(padding->count / 2, 2)}, padding->at);
    } else if (strcmp(field->name, "window_reversal") == 0) {
        const frit_ints *flags = field_of(node, field);
        frit_print(text, "array<i1");
        for (int i = 0; i < flags->count; i++)
            frit_text_printf(text, "%s%s", i ? ", " : ": ", flags->at[i] ? "true" : "false");
        frit_print(text, ">");
    } else if (strcmp(field->name, "precision_config") == 0) {
        print_precisions(text, *(const frit_ints *)field_of(node, field), "#stablehlo<precision ", ">");
    } else if (field->kind == FRIT_FIELD_INTS) {
        print_array(text, *(const frit_ints *)field_of(node, field));
    } else {
        bool is_enum = strcmp(field->name, "transpose_a") == 0;
        frit_print(text, is_enum ? "#stablehlo<transpose " : "");
        print_bare_field(text, node, field);
        frit_print(text, is_enum ? ">" : "");
    }
}

static void print_layout(frit_text *text, const char *letters, int64_t first, int64_t second, frit_ints spatial) {
    for (int d = 0; d < spatial.count + 2; d++) {
        frit_print(text, d ? ", " : "[");
        if (d == first || d == second)
            frit_text_printf(text, "%c", letters[d == second]);
        else
            frit_text_printf(text, "%d", frit_ints_find(spatial, d));
    }
    frit_print(text, "]");
}

static void print_convolution_dimensions(frit_text *text, const frit_convolution_attrs *c) {
    frit_print(text, "dimension_numbers = #stablehlo.conv<");
    print_layout(text, "bf", c->input_batch_dimension, c->input_feature_dimension, c->input_spatial_dimensions);
    frit_print(text, "x");
    print_layout(text, "io", c->kernel_input_feature_dimension, c->kernel_output_feature_dimension,
                 c->kernel_spatial_dimensions);
    frit_print(text, "->");
    print_layout(text, "bf", c->output_batch_dimension, c->output_feature_dimension, c->output_spatial_dimensions);
    frit_print(text, ">");
}

/* The fields up to `index_vector_dim` are the dimension numbers of a gather or a scatter. Only the next is StableHLO's.
 */
static void print_indexing(frit_text *text, const frit_node *node, const char *opening) {
    const frit_schema *schema = frit_ops[node->op].schema;
    frit_print(text, opening);
    int i = 0;
    for (; !i || strcmp(schema->fields[i - 1].name, "index_vector_dim") != 0; i++) {
        frit_text_printf(text, "%s%s = ", i ? ", " : "", schema->fields[i].name);
        print_bare_field(text, node, &schema->fields[i]);
    }
    frit_print(text, ">, ");
    print_field(text, node, &schema->fields[i]);
}

static void print_layouts(frit_text *text, const frit_node *node) {
    const int64_t *next = node->attrs.custom_call->layouts.at;
    for (int are_results = 0; are_results < 2; are_results++) {
        frit_print(text, are_results ? ", result_layouts = [" : ", operand_layouts = [");
        for (int i = 0; i < (are_results ? node->result_count : node->operand_count); i++) {
            int rank = (are_results ? node->result_types[i] : node->operands[i]->type).shape.count;
            frit_print(text, i ? ", dense<" : "dense<");
            if (rank)
                print_list(text, (frit_ints){next, rank});
            frit_text_printf(text, "> : tensor<%dxindex>", rank);
            next += rank;
        }
        frit_print(text, "]");
    }
}

static void print_aliases(frit_text *text, const frit_node *node) {
    frit_ints aliases = node->attrs.custom_call->aliases;
    for (int i = 0; i < aliases.count; i += 2) {
        frit_print(text, i ? ", " : ", output_operand_aliases = [");
        frit_print(text, "#stablehlo.output_operand_alias<output_tuple_indices = ");
        print_list(text, (frit_ints){&aliases.at[i], node->result_count > 1});
        frit_text_printf(text, ", operand_index = %" PRId64 ", operand_tuple_indices = []>", aliases.at[i + 1]);
    }
    frit_print(text, aliases.count ? "]" : "");
}

static void print_custom_call(frit_text *text, const frit_node *node) {
    const frit_custom_call_attrs *call = node->attrs.custom_call;
    frit_text_printf(text, "api_version = %" PRId64 " : i32", call->api_version);
    if (call->backend_config) {
        /* The op's own attribute must be a dictionary in that version, and a string in the others. */
        bool is_dictionary = call->backend_config->kind == FRIT_ATTRIBUTE_DICTIONARY;
        frit_print(text, is_dictionary == (call->api_version == FRIT_API_TYPED_FFI) ? ", " : ", mhlo.");
        frit_print(text, "backend_config = ");
        frit_print_attribute(text, call->backend_config);
    }
    frit_print(text, call->has_side_effect ? ", has_side_effect = true" : "");
    if (call->laid_out) {
        frit_print(text, ", frit.laid_out = ");
        print_array(text, call->layouts);
    } else if (call->layouts.count) {
        print_layouts(text, node);
    }
    print_aliases(text, node);
}

/* Whether the generic form lists the field by itself. */
static bool is_listed(const frit_node *node, const char *field) {
    if (node->op == FRIT_OP_CONVOLUTION)
        return strcmp(field, "precision_config") == 0 ? node->attrs.convolution->precision_config.count > 0
                                                      : !strstr(field, "_dimension");
    if (node->op == FRIT_OP_SORT)
        return strcmp(field, "dimension") == 0;
    return node->op != FRIT_OP_SELECT_AND_SCATTER || !strstr(field, "_dilations");
}

void frit_print_entries(frit_text *text, const frit_node *node) {
    const char *separator = "";
    switch (node->op) {
    case FRIT_OP_CUSTOM_CALL: print_custom_call(text, node); return;
    case FRIT_OP_GATHER: print_indexing(text, node, "dimension_numbers = #stablehlo.gather<"); return;
    case FRIT_OP_SCATTER: print_indexing(text, node, "scatter_dimension_numbers = #stablehlo.scatter<"); return;
    case FRIT_OP_SORT: frit_print(text, "is_stable = true, "); break;
    case FRIT_OP_CONVOLUTION:
        print_convolution_dimensions(text, node->attrs.convolution);
        separator = ", ";
        break;
    default: break;
    }
    const frit_schema *schema = frit_ops[node->op].schema;
    for (int i = 0; i < schema->field_count; i++) {
        if (!is_listed(node, schema->fields[i].name))
            continue;
        frit_print(text, separator);
        print_field(text, node, &schema->fields[i]);
        separator = ", ";
    }
}
