/* The attributes of ops, as typed structs. A schema lists each struct's fields under their StableHLO names, and
 * drives copying, comparing, reading and printing. Lists are always whole: readers fill in the defaults. */
#ifndef FRIT_OPS_ATTRS_H
#define FRIT_OPS_ATTRS_H

#include "ops/types.h"

/* An attribute that Frit only carries, for a custom call's handler. */
typedef struct frit_attribute {
    enum { FRIT_ATTRIBUTE_STRING, FRIT_ATTRIBUTE_SCALAR, FRIT_ATTRIBUTE_ARRAY, FRIT_ATTRIBUTE_DICTIONARY } kind;
    frit_str name;                        /* Its key in the dictionary that holds it. */
    frit_type type;                       /* Of a scalar or an array. */
    frit_str bytes;                       /* The string, or the elements, which are aligned. */
    const struct frit_attribute *entries; /* Of a dictionary, sorted by name. */
    int entry_count;
} frit_attribute;

/* Returns NULL if the dictionary is NULL, is no dictionary, or lacks the name. */
const frit_attribute *frit_attribute_find(const frit_attribute *dictionary, const char *name);

/* Enumerations are numbered as VHLO numbers them, and held in int64_t fields. */
typedef enum frit_direction { FRIT_EQ, FRIT_NE, FRIT_GE, FRIT_GT, FRIT_LE, FRIT_LT } frit_direction;
typedef enum frit_fft_type { FRIT_FFT, FRIT_IFFT, FRIT_RFFT, FRIT_IRFFT } frit_fft_type;
typedef enum frit_precision { FRIT_PRECISION_DEFAULT, FRIT_PRECISION_HIGH, FRIT_PRECISION_HIGHEST } frit_precision;
typedef enum frit_rng_algorithm { FRIT_RNG_DEFAULT, FRIT_RNG_THREE_FRY, FRIT_RNG_PHILOX } frit_rng_algorithm;
typedef enum frit_transposition { FRIT_NO_TRANSPOSE = 1, FRIT_TRANSPOSE, FRIT_ADJOINT } frit_transposition;

/* Which parameter of its function, or which result of its operand. */
typedef struct frit_position_attrs {
    int64_t index;
} frit_position_attrs;

/* Every element, aligned for its type. Nodes share the bytes, which must outlive them all. */
typedef struct frit_constant_attrs {
    frit_str value;
} frit_constant_attrs;

typedef struct frit_iota_attrs {
    int64_t iota_dimension;
} frit_iota_attrs;

typedef struct frit_precision_attrs {
    int64_t exponent_bits, mantissa_bits;
} frit_precision_attrs;

/* `frit.multiply_add(x, y, z)` is x * y + z with one rounding, after these changes of sign. */
typedef struct frit_multiply_add_attrs {
    bool negates_product, negates_term;
} frit_multiply_add_attrs;

/* The element type says whether integers are signed. Complex numbers order by real part, then by imaginary. */
typedef struct frit_compare_attrs {
    int64_t comparison_direction;
    bool total_order;
} frit_compare_attrs;

typedef struct frit_broadcast_attrs {
    frit_ints broadcast_dimensions;
} frit_broadcast_attrs;

typedef struct frit_transpose_attrs {
    frit_ints permutation;
} frit_transpose_attrs;

typedef struct frit_axis_attrs {
    int64_t dimension;
} frit_axis_attrs;

typedef struct frit_axes_attrs {
    frit_ints dimensions;
} frit_axes_attrs;

typedef struct frit_slice_attrs {
    frit_ints start_indices, limit_indices, strides;
} frit_slice_attrs;

typedef struct frit_pad_attrs {
    frit_ints edge_padding_low, edge_padding_high, interior_padding;
} frit_pad_attrs;

typedef struct frit_dynamic_slice_attrs {
    frit_ints slice_sizes;
} frit_dynamic_slice_attrs;

typedef struct frit_gather_attrs {
    frit_ints offset_dims, collapsed_slice_dims, operand_batching_dims, start_indices_batching_dims, start_index_map;
    int64_t index_vector_dim;
    frit_ints slice_sizes;
} frit_gather_attrs;

/* A window that is partly out of bounds is dropped whole, as XLA and JAX have it. */
typedef struct frit_scatter_attrs {
    frit_ints update_window_dims, inserted_window_dims, input_batching_dims, scatter_indices_batching_dims;
    frit_ints scatter_dims_to_operand_dims;
    int64_t index_vector_dim;
    bool unique_indices;
    /* Not StableHLO's. The windows are listed along the first dimension, and any that overlap are neighbours in that
     * list, and have the same place. */
    bool grouped_indices;
} frit_scatter_attrs;

/* `frit.windows` lays out the windows that slide along some dimensions, one entry of each list for each. Such a
 * dimension comes to count windows, and the place within the window is a new dimension at the end:
 * result[.., i, .., k] = operand[.., i * stride + k * dilation, ..]. */
typedef struct frit_windows_attrs {
    frit_ints dimensions, sizes, strides, dilations;
} frit_windows_attrs;

/* `frit.scan(operand, init)` gives running reductions: element i combines init with the elements up to and
 * including i, or in reverse from the last down to i. Its region is a monoid's. */
typedef struct frit_scan_attrs {
    int64_t dimension;
    bool reverse;
} frit_scan_attrs;

/* `padding` is the low and the high amount of each dimension in turn. For select_and_scatter the dilations are 1. */
typedef struct frit_window_attrs {
    frit_ints window_dimensions, window_strides, base_dilations, window_dilations, padding;
} frit_window_attrs;

typedef struct frit_rng_attrs {
    int64_t rng_algorithm;
} frit_rng_attrs;

/* How a dot is to be computed; see ir/precision.h. The pairs are for the lhs and the rhs. All is 0 if it has none. */
typedef struct frit_dot_algorithm {
    int64_t precision_types[2], accumulation_type; /* Each is a frit_dtype, or FRIT_TF32. */
    int64_t component_counts[2], num_primitive_operations;
    int64_t allow_imprecise_accumulation;
} frit_dot_algorithm;

/* `precision_config` has a frit_precision for each operand, or is empty if both have the default. */
typedef struct frit_dot_attrs {
    frit_ints lhs_batching_dimensions, rhs_batching_dimensions, lhs_contracting_dimensions, rhs_contracting_dimensions;
    frit_ints precision_config;
    frit_dot_algorithm algorithm;
    bool is_symmetric;      /* It is an array times its own transpose. Only `frit_library_operation` sets this. */
    int64_t banded_operand; /* A hint, which changes no value: 1 if the lhs is likely a banded matrix, 2 for the rhs. */
} frit_dot_attrs;

/* `frit.ragged_dot(lhs, rhs, starts, ends, positions)` multiplies groups of rows. In each batch b and part p, group g
 * has the rows r for which starts[b, p, g] <= positions[r] < ends[b, p, g]. Those three are i64, and the positions are
 * consecutive. The sums are over each group with its own rows, and are in 32 bits unless the operands are f64:
 *
 *     result[b, p, r, j] = the sum of lhs[b, p, r, i] * rhs[b, g, i, j]
 *     result[b, p, r, j] = the sum of lhs[b, p, r, i] * rhs[b, g, j, i]      if it transposes the rhs
 *     result[b, g, i, j] = the sum of lhs[b, p, r, i] * rhs[b, p, r, j]      if it contracts the rows */
typedef struct frit_ragged_dot_attrs {
    bool transposes_rhs, contracts_rows;
} frit_ragged_dot_attrs;

typedef struct frit_convolution_attrs {
    frit_ints window_strides, padding, lhs_dilation, rhs_dilation, window_reversal;
    int64_t input_batch_dimension, input_feature_dimension;
    frit_ints input_spatial_dimensions;
    int64_t kernel_input_feature_dimension, kernel_output_feature_dimension;
    frit_ints kernel_spatial_dimensions;
    int64_t output_batch_dimension, output_feature_dimension;
    frit_ints output_spatial_dimensions;
    int64_t feature_group_count, batch_group_count;
    frit_ints precision_config; /* As a dot's. */
} frit_convolution_attrs;

/* `frit.attention` and `frit.attention_gradient`; see ops/attention.h. */
typedef struct frit_attention_attrs {
    frit_ints roles, ranks; /* Of each operand, and then of each result. */
    frit_ints axes;         /* Of each dimension of those, in turn. */
    frit_ints result_dtypes;
    int64_t masking;      /* A frit_masking. */
    int64_t bias_dtype;   /* A score is rounded to this type when a bias or the fill is added to it. */
    int64_t weight_dtype; /* The weights and their gradients may be rounded to this type before a product. */
} frit_attention_attrs;

/* A sort key is the position of an operand times FRIT_KEY_OPERAND, plus any of these flags. */
enum {
    FRIT_KEY_IMAGINARY = 1 << 0, /* Of a complex operand, the imaginary part and not the real one. */
    FRIT_KEY_CANONICAL = 1 << 1, /* The zeros are equal, and so are NaNs, which are the largest. Else total order. */
    FRIT_KEY_DESCENDING = 1 << 2,
    FRIT_KEY_OPERAND = 1 << 3,
};

/* What an operand of a sort is known to hold along the sorted dimension. */
typedef enum frit_sort_contents { FRIT_HOLDS_ANYTHING, FRIT_HOLDS_INDEX, FRIT_HOLDS_REVERSED_INDEX } frit_sort_contents;

/* Every sort is stable. `dimension` is not negative. The lists are not StableHLO's, and are empty in a graph:
 * `frit_library_operation` fills them in, from the region and the operands that an operation lacks. */
typedef struct frit_sort_attrs {
    int64_t dimension;
    frit_ints keys;     /* The most significant first. Empty if the region is no lexicographic comparison of keys. */
    frit_ints contents; /* A frit_sort_contents for each operand. */
} frit_sort_attrs;

/* The k largest along the last dimension in total order, and their i32 indices; of equals, the first. */
typedef struct frit_top_k_attrs {
    int64_t k;
} frit_top_k_attrs;

/* `frit.search(queries, table)` is the top_k of `queries @ table.T`, in f32. A third operand has an offset for each
 * row of the table, to which that product is first added, or from which it is subtracted. */
typedef struct frit_search_attrs {
    int64_t k;
    bool subtracts;
    bool negates; /* The scores, just before the top_k. */
} frit_search_attrs;

typedef struct frit_fft_attrs {
    int64_t fft_type;
    frit_ints fft_length;
} frit_fft_attrs;

typedef struct frit_cholesky_attrs {
    bool lower;
} frit_cholesky_attrs;

typedef struct frit_solve_attrs {
    bool left_side, lower, unit_diagonal;
    int64_t transpose_a;
} frit_solve_attrs;

/* A custom call's `api_version`. The first has a string for its backend_config, and the second a dictionary. */
enum { FRIT_API_ORIGINAL = 1, FRIT_API_TYPED_FFI = 4 };

typedef struct frit_custom_call_attrs {
    frit_str call_target_name;
    bool has_side_effect;
    int64_t api_version;
    const frit_attribute *backend_config; /* A string or a dictionary, or NULL. */
    /* The dimensions of every operand in turn and then of every result, each minor to major, as the handler wants
     * them in memory. Empty if all are row-major. */
    frit_ints layouts;
    /* The node's types have been transposed to be those layouts, which now only say how to name the dimensions. */
    bool laid_out;
    frit_ints aliases;  /* Pairs of a result and the operand whose memory it must be. */
    int64_t batch_rank; /* So many first dimensions of every operand and result are said to be a batch. */
} frit_custom_call_attrs;

/* An integer in the dictionary that is a custom call's `backend_config`. */
int64_t frit_config_int(const frit_custom_call_attrs *call, const char *name, int64_t otherwise);

typedef enum frit_field_kind {
    FRIT_FIELD_INT,       /* int64_t */
    FRIT_FIELD_BOOL,      /* bool */
    FRIT_FIELD_INTS,      /* frit_ints */
    FRIT_FIELD_STRING,    /* frit_str */
    FRIT_FIELD_ELEMENTS,  /* frit_str, shared and not copied */
    FRIT_FIELD_ATTRIBUTE, /* const frit_attribute *, shared and not copied */
    FRIT_FIELD_ALGORITHM, /* frit_dot_algorithm */
} frit_field_kind;

typedef struct frit_field {
    const char *name;
    frit_field_kind kind;
    size_t offset;
} frit_field;

typedef struct frit_schema {
    size_t size;
    const frit_field *fields;
    int field_count;
} frit_schema;

/* Each struct above that ops.def names. */
// clang-format off
#define FRIT_EACH_ATTRS(X) \
    X(position) X(constant) X(iota) X(precision) X(compare) X(broadcast) X(transpose) X(axis) X(axes) X(slice) X(pad) \
    X(dynamic_slice) X(ragged_dot) X(gather) X(scatter) X(windows) X(scan) X(window) X(rng) X(dot) X(convolution) \
    X(sort) X(top_k) X(search) X(fft) X(cholesky) X(solve) X(custom_call) X(multiply_add) X(attention)
// clang-format on

#define FRIT_DECLARE_SCHEMA(name) extern const frit_schema frit_##name##_schema;
FRIT_EACH_ATTRS(FRIT_DECLARE_SCHEMA)
FRIT_DECLARE_SCHEMA(none)

typedef union frit_attrs {
    const void *any;
#define FRIT_DECLARE_MEMBER(name) const frit_##name##_attrs *name;
    FRIT_EACH_ATTRS(FRIT_DECLARE_MEMBER)
} frit_attrs;

const void *frit_attrs_copy(frit_arena *arena, const frit_schema *schema, const void *attrs);
bool frit_attrs_equal(const frit_schema *schema, const void *a, const void *b);
uint64_t frit_attrs_hash(uint64_t hash, const frit_schema *schema, const void *attrs);

#endif
