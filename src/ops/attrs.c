#include "ops/attrs.h"

#include "base/table.h"
#include "ops/scalar.h"

/* A constant is told from others by its start, so that hashing a large one costs no more than a small one. */
enum { HASHED_ELEMENT_BYTES = 256 };

#define FIELD(attrs, name, kind) \
    { #name, FRIT_FIELD_##kind, offsetof(frit_##attrs##_attrs, name) }
#define SCHEMA(attrs, ...)                                    \
    static const frit_field attrs##_fields[] = {__VA_ARGS__}; \
    const frit_schema frit_##attrs##_schema = {sizeof(frit_##attrs##_attrs), attrs##_fields, FRIT_COUNT(attrs##_fields)}

const frit_schema frit_none_schema = {0, NULL, 0};
SCHEMA(position, FIELD(position, index, INT));
SCHEMA(constant, FIELD(constant, value, ELEMENTS));
SCHEMA(iota, FIELD(iota, iota_dimension, INT));
SCHEMA(precision, FIELD(precision, exponent_bits, INT), FIELD(precision, mantissa_bits, INT));
SCHEMA(multiply_add, FIELD(multiply_add, negates_product, BOOL), FIELD(multiply_add, negates_term, BOOL));
SCHEMA(compare, FIELD(compare, comparison_direction, INT), FIELD(compare, total_order, BOOL));
SCHEMA(broadcast, FIELD(broadcast, broadcast_dimensions, INTS));
SCHEMA(transpose, FIELD(transpose, permutation, INTS));
SCHEMA(axis, FIELD(axis, dimension, INT));
SCHEMA(axes, FIELD(axes, dimensions, INTS));
SCHEMA(slice, FIELD(slice, start_indices, INTS), FIELD(slice, limit_indices, INTS), FIELD(slice, strides, INTS));
SCHEMA(pad, FIELD(pad, edge_padding_low, INTS), FIELD(pad, edge_padding_high, INTS),
       FIELD(pad, interior_padding, INTS));
SCHEMA(dynamic_slice, FIELD(dynamic_slice, slice_sizes, INTS));
SCHEMA(gather, FIELD(gather, offset_dims, INTS), FIELD(gather, collapsed_slice_dims, INTS),
       FIELD(gather, operand_batching_dims, INTS), FIELD(gather, start_indices_batching_dims, INTS),
       FIELD(gather, start_index_map, INTS), FIELD(gather, index_vector_dim, INT), FIELD(gather, slice_sizes, INTS));
SCHEMA(scatter, FIELD(scatter, update_window_dims, INTS), FIELD(scatter, inserted_window_dims, INTS),
       FIELD(scatter, input_batching_dims, INTS), FIELD(scatter, scatter_indices_batching_dims, INTS),
       FIELD(scatter, scatter_dims_to_operand_dims, INTS), FIELD(scatter, index_vector_dim, INT),
       FIELD(scatter, unique_indices, BOOL), FIELD(scatter, grouped_indices, BOOL));
SCHEMA(windows, FIELD(windows, dimensions, INTS), FIELD(windows, sizes, INTS), FIELD(windows, strides, INTS),
       FIELD(windows, dilations, INTS));
SCHEMA(scan, FIELD(scan, dimension, INT), FIELD(scan, reverse, BOOL));
SCHEMA(window, FIELD(window, window_dimensions, INTS), FIELD(window, window_strides, INTS),
       FIELD(window, base_dilations, INTS), FIELD(window, window_dilations, INTS), FIELD(window, padding, INTS));
SCHEMA(rng, FIELD(rng, rng_algorithm, INT));
SCHEMA(dot, FIELD(dot, lhs_batching_dimensions, INTS), FIELD(dot, rhs_batching_dimensions, INTS),
       FIELD(dot, lhs_contracting_dimensions, INTS), FIELD(dot, rhs_contracting_dimensions, INTS),
       FIELD(dot, precision_config, INTS), FIELD(dot, algorithm, ALGORITHM), FIELD(dot, is_symmetric, BOOL),
       FIELD(dot, banded_operand, INT));
SCHEMA(ragged_dot, FIELD(ragged_dot, transposes_rhs, BOOL), FIELD(ragged_dot, contracts_rows, BOOL));
SCHEMA(convolution, FIELD(convolution, window_strides, INTS), FIELD(convolution, padding, INTS),
       FIELD(convolution, lhs_dilation, INTS), FIELD(convolution, rhs_dilation, INTS),
       FIELD(convolution, window_reversal, INTS), FIELD(convolution, input_batch_dimension, INT),
       FIELD(convolution, input_feature_dimension, INT), FIELD(convolution, input_spatial_dimensions, INTS),
       FIELD(convolution, kernel_input_feature_dimension, INT),
       FIELD(convolution, kernel_output_feature_dimension, INT), FIELD(convolution, kernel_spatial_dimensions, INTS),
       FIELD(convolution, output_batch_dimension, INT), FIELD(convolution, output_feature_dimension, INT),
       FIELD(convolution, output_spatial_dimensions, INTS), FIELD(convolution, feature_group_count, INT),
       FIELD(convolution, batch_group_count, INT), FIELD(convolution, precision_config, INTS));
SCHEMA(attention, FIELD(attention, roles, INTS), FIELD(attention, ranks, INTS), FIELD(attention, axes, INTS),
       FIELD(attention, result_dtypes, INTS), FIELD(attention, masking, INT), FIELD(attention, bias_dtype, INT),
       FIELD(attention, weight_dtype, INT));
SCHEMA(sort, FIELD(sort, dimension, INT), FIELD(sort, keys, INTS), FIELD(sort, contents, INTS));
SCHEMA(top_k, FIELD(top_k, k, INT));
SCHEMA(search, FIELD(search, k, INT), FIELD(search, subtracts, BOOL), FIELD(search, negates, BOOL));
SCHEMA(fft, FIELD(fft, fft_type, INT), FIELD(fft, fft_length, INTS));
SCHEMA(cholesky, FIELD(cholesky, lower, BOOL));
SCHEMA(solve, FIELD(solve, left_side, BOOL), FIELD(solve, lower, BOOL), FIELD(solve, unit_diagonal, BOOL),
       FIELD(solve, transpose_a, INT));
SCHEMA(custom_call, FIELD(custom_call, call_target_name, STRING), FIELD(custom_call, has_side_effect, BOOL),
       FIELD(custom_call, api_version, INT), FIELD(custom_call, backend_config, ATTRIBUTE),
       FIELD(custom_call, layouts, INTS), FIELD(custom_call, laid_out, BOOL), FIELD(custom_call, aliases, INTS),
       FIELD(custom_call, batch_rank, INT));

const frit_attribute *frit_attribute_find(const frit_attribute *dictionary, const char *name) {
    for (int i = 0; dictionary && i < dictionary->entry_count; i++)
        if (frit_str_is(dictionary->entries[i].name, name))
            return &dictionary->entries[i];
    return NULL;
}

int64_t frit_config_int(const frit_custom_call_attrs *call, const char *name, int64_t otherwise) {
    const frit_attribute *entry = frit_attribute_find(call->backend_config, name);
    bool is_int = entry && entry->kind == FRIT_ATTRIBUTE_SCALAR && frit_dtype_is(entry->type.dtype, FRIT_KIND_BITS);
    return is_int ? frit_load_integer(entry->type.dtype, entry->bytes.data) : otherwise;
}

const void *frit_attrs_copy(frit_arena *arena, const frit_schema *schema, const void *attrs) {
    if (!schema->size)
        return NULL;
    char *copy = frit_arena_copy(arena, attrs, schema->size);
    for (int i = 0; i < schema->field_count; i++) {
        void *field = copy + schema->fields[i].offset;
        if (schema->fields[i].kind == FRIT_FIELD_INTS)
            *(frit_ints *)field = frit_ints_copy(arena, *(frit_ints *)field);
        else if (schema->fields[i].kind == FRIT_FIELD_STRING)
            *(frit_str *)field = frit_str_copy(arena, *(frit_str *)field);
    }
    return copy;
}

/* The bytes that stand for a field's value. Carried attributes count as equal only when they are the same one. */
static frit_str field_bytes(const frit_field *field, const void *attrs) {
    const void *value = (const char *)attrs + field->offset;
    switch (field->kind) {
    case FRIT_FIELD_INT: return (frit_str){value, sizeof(int64_t)};
    case FRIT_FIELD_BOOL: return (frit_str){value, sizeof(bool)};
    case FRIT_FIELD_ATTRIBUTE: return (frit_str){value, sizeof(void *)};
    case FRIT_FIELD_ALGORITHM: return (frit_str){value, sizeof(frit_dot_algorithm)};
    case FRIT_FIELD_INTS: {
        const frit_ints *list = value;
        return (frit_str){(const char *)list->at, (size_t)list->count * sizeof(int64_t)};
    }
    default: return *(const frit_str *)value;
    }
}

bool frit_attrs_equal(const frit_schema *schema, const void *a, const void *b) {
    for (int i = 0; i < schema->field_count; i++) {
        frit_str first = field_bytes(&schema->fields[i], a), second = field_bytes(&schema->fields[i], b);
        if (!(first.data == second.data && first.size == second.size) && !frit_str_equal(first, second))
            return false;
    }
    return true;
}

uint64_t frit_attrs_hash(uint64_t hash, const frit_schema *schema, const void *attrs) {
    for (int i = 0; i < schema->field_count; i++) {
        frit_str bytes = field_bytes(&schema->fields[i], attrs);
        hash = frit_hash_bytes(hash, bytes.data, (size_t)frit_min((int64_t)bytes.size, HASHED_ELEMENT_BYTES));
    }
    return hash;
}
