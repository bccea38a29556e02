/* A rule names only what can be cut. Every dimension that it leaves out gets an uncuttable factor of its own. */
#include "ir/dimensions.h"

#include "ir/attention.h"
#include "ir/indexing.h"

#include <string.h>

/* Values are numbered operands first, and then results. */
typedef struct draft {
    frit_arena *arena;
    const frit_node *node;
    int result, value_count; /* `result` is the first result's number. */
    frit_ints **values;
    FRIT_VECTOR(frit_factor) factors;
} draft;

static frit_ints shape_of(const draft *r, int value) {
    if (r->node->op == FRIT_OP_RESULT)
        return r->node->type.shape;
    return value < r->result ? r->node->operands[value]->type.shape
                             : frit_result_type(r->node, value - r->result).shape;
}

static int rank_of(const draft *r, int value) {
    return shape_of(r, value).count;
}

static int64_t size_of(const draft *r, int value, int64_t dimension) {
    return shape_of(r, value).at[dimension];
}

static void begin_factor(draft *r, frit_factor_kind kind, int64_t size) {
    FRIT_PUSH(r->arena, r->factors, (frit_factor){.size = size, .kind = kind});
}

/* Makes the latest factor the most minor of this dimension. */
static void attach(draft *r, int value, int64_t dimension) {
    frit_ints *list = &r->values[value][dimension];
    int64_t *longer = FRIT_ARRAY(r->arena, int64_t, list->count + 1);
    for (int i = 0; i < list->count; i++)
        longer[i] = list->at[i];
    longer[list->count] = r->factors.count - 1;
    *list = (frit_ints){longer, list->count + 1};
}

static void attach_all(draft *r, int first, int count, int64_t dimension) {
    for (int value = first; value < first + count; value++)
        attach(r, value, dimension);
}

/* Begins a parallel factor that is this whole dimension of every result. */
static void begin_result_factor(draft *r, int64_t dimension) {
    begin_factor(r, FRIT_FACTOR_PARALLEL, size_of(r, r->result, dimension));
    attach_all(r, r->result, r->value_count - r->result, dimension);
}

/* The dimension passes unchanged through every value that is not a scalar. */
static void pass(draft *r, int64_t dimension) {
    begin_result_factor(r, dimension);
    for (int value = 0; value < r->result; value++)
        if (rank_of(r, value))
            attach(r, value, dimension);
}

static void pass_leading(draft *r, int count) {
    for (int d = 0; d < count; d++)
        pass(r, d);
}

static void pass_all_but(draft *r, frit_ints held) {
    for (int d = 0; d < rank_of(r, 0); d++)
        if (frit_ints_find(held, d) < 0)
            pass(r, d);
}

/* Makes the latest factor slide: result i reads `span` of an operand's `size` elements, from i * stride - low on. */
static void slide(draft *r, int64_t size, int64_t stride, int64_t low, int64_t span) {
    frit_factor *factor = &r->factors.at[r->factors.count - 1];
    if (size != factor->size || stride != 1 || low != 0 || span != 1)
        *factor = (frit_factor){.size = factor->size,
                                .kind = FRIT_FACTOR_PARALLEL,
                                .slides = true,
                                .stride = stride,
                                .halo_before = low,
                                .halo_after = span - 1 - low};
}

static void pass_sliding(draft *r, int d, int64_t stride, int64_t low, int64_t span) {
    pass(r, d);
    slide(r, size_of(r, 0, d), stride, low, span);
}

static int64_t span_of(int64_t window, int64_t dilation) {
    return window ? (window - 1) * dilation + 1 : 0;
}

static void rule_opaque(draft *r) {
    (void)r;
}

static void rule_elementwise(draft *r) {
    pass_leading(r, rank_of(r, r->result));
}

static void rule_iota(draft *r) {
    rule_elementwise(r);
    r->factors.at[r->node->attrs.iota->iota_dimension].needs_offset = true;
}

static void rule_broadcast(draft *r) {
    for (int d = 0; d < rank_of(r, 1); d++) {
        int from = frit_ints_find(r->node->attrs.broadcast->broadcast_dimensions, d);
        begin_result_factor(r, d);
        if (from >= 0 && size_of(r, 0, from) == size_of(r, 1, d))
            attach(r, 0, from);
    }
}

/* Walks both shapes from the major end. While they have covered the same number of elements, a common divisor of what
 * remains of the two current dimensions is a factor of both. Otherwise the shape that is behind advances by an
 * uncuttable factor. */
static void rule_reshape(draft *r) {
    int64_t total = frit_type_elements(r->node->type), covered[2] = {1, 1}, left[2] = {1, 1};
    int dimension[2] = {-1, -1};
    while (covered[0] < total || covered[1] < total) {
        for (int side = 0; side < 2; side++)
            while (left[side] == 1 && covered[side] < total)
                left[side] = size_of(r, side, ++dimension[side]);
        int64_t common = covered[0] == covered[1] ? frit_gcd(left[0], left[1]) : 1;
        int behind = covered[1] < covered[0];
        int64_t size = common > 1 ? common : left[behind];
        begin_factor(r, common > 1 ? FRIT_FACTOR_PARALLEL : FRIT_FACTOR_UNCUTTABLE, size);
        for (int side = 0; side < 2; side++) {
            if (common == 1 && side != behind)
                continue;
            attach(r, side, dimension[side]);
            left[side] /= size;
            covered[side] *= size;
        }
    }
}

static void rule_transpose(draft *r) {
    for (int d = 0; d < rank_of(r, 1); d++) {
        begin_result_factor(r, d);
        attach(r, 0, r->node->attrs.transpose->permutation.at[d]);
    }
}

static void rule_reverse(draft *r) {
    pass_all_but(r, r->node->attrs.axes->dimensions);
}

static void rule_slice(draft *r) {
    const frit_slice_attrs *slice = r->node->attrs.slice;
    for (int d = 0; d < rank_of(r, 0); d++)
        pass_sliding(r, d, slice->strides.at[d], -slice->start_indices.at[d], 1);
}

static void rule_pad(draft *r) {
    const frit_pad_attrs *pad = r->node->attrs.pad;
    for (int d = 0; d < rank_of(r, 0); d++)
        if (pad->interior_padding.at[d] == 0)
            pass_sliding(r, d, 1, pad->edge_padding_low.at[d], 1);
}

static void rule_concatenate(draft *r) {
    pass_all_but(r, FRIT_INTS(r->node->attrs.axis->dimension));
}

/* Where the slice is as large as the operand, every start is clamped to 0. */
static void pass_whole(draft *r, int slice) {
    for (int d = 0; d < rank_of(r, 0); d++)
        if (size_of(r, slice, d) == size_of(r, 0, d))
            pass(r, d);
}

static void rule_dynamic_slice(draft *r) {
    pass_whole(r, r->result);
}

static void rule_update_slice(draft *r) {
    pass_whole(r, 1);
}

static void rule_windows(draft *r) {
    const frit_windows_attrs *windows = r->node->attrs.windows;
    pass_all_but(r, windows->dimensions);
    for (int i = 0; i < windows->dimensions.count; i++)
        pass_sliding(r, (int)windows->dimensions.at[i], windows->strides.at[i], 0,
                     span_of(windows->sizes.at[i], windows->dilations.at[i]));
}

/* Of a gather's operand, or of a scatter's inputs and results. */
static void attach_indexed(draft *r, int count, int64_t dimension) {
    attach_all(r, 0, count, dimension);
    if (r->node->op == FRIT_OP_SCATTER)
        attach_all(r, r->result, count, dimension);
}

/* There are `count` indexed arrays, then the indices, and then as many arrays of slices. `unbatched` is the kind of a
 * dimension of the indices that the indexed arrays lack. */
static void index_slices(draft *r, int count, frit_factor_kind unbatched) {
    frit_indexing indexing = frit_indexing_of(r->node);
    int indices = count, slices = count + 1;
    frit_dims slices_batch = frit_dims_other(rank_of(r, slices), indexing.window_dims, FRIT_NO_INTS);
    frit_dims indices_batch = frit_index_batch_dims(&indexing), window = frit_operand_window_dims(&indexing);
    for (int i = 0; i < indices_batch.count; i++) {
        int batching = frit_ints_find(indexing.indices_batching_dims, indices_batch.at[i]);
        begin_factor(r, batching < 0 ? unbatched : FRIT_FACTOR_PARALLEL, size_of(r, indices, indices_batch.at[i]));
        attach(r, indices, indices_batch.at[i]);
        attach_all(r, slices, count, slices_batch.at[i]);
        if (batching >= 0)
            attach_indexed(r, count, indexing.operand_batching_dims.at[batching]);
    }
    for (int i = 0; i < window.count; i++) {
        if (size_of(r, slices, indexing.window_dims.at[i]) != size_of(r, 0, window.at[i]))
            continue;
        begin_factor(r, FRIT_FACTOR_PARALLEL, size_of(r, 0, window.at[i]));
        attach_all(r, slices, count, indexing.window_dims.at[i]);
        attach_indexed(r, count, window.at[i]);
    }
}

static void rule_gather(draft *r) {
    index_slices(r, 1, FRIT_FACTOR_PARALLEL);
}

static bool commutes(const frit_node *node) {
    return frit_monoid_of(node->regions[0]) != FRIT_OP_COUNT;
}

static void rule_scatter(draft *r) {
    bool has_parts = frit_can_scatter_in_parts(r->node);
    index_slices(r, r->node->result_count, has_parts ? FRIT_FACTOR_REDUCED : FRIT_FACTOR_UNCUTTABLE);
}

/* A region that may not commute must see its elements in order. Only a cut of the major reduced dimension keeps that
 * order. */
static void rule_reduce(draft *r) {
    bool can_cut = true;
    for (int d = 0, kept = 0; d < rank_of(r, 0); d++) {
        if (frit_ints_find(r->node->attrs.axes->dimensions, d) < 0) {
            begin_result_factor(r, kept++);
        } else {
            begin_factor(r, can_cut ? FRIT_FACTOR_REDUCED : FRIT_FACTOR_UNCUTTABLE, size_of(r, 0, d));
            can_cut &= commutes(r->node) || size_of(r, 0, d) == 1;
        }
        attach_all(r, 0, r->node->result_count, d);
    }
}

static void rule_scan(draft *r) {
    pass_all_but(r, FRIT_INTS(r->node->attrs.scan->dimension));
}

static void rule_reduce_window(draft *r) {
    const frit_window_attrs *window = r->node->attrs.window;
    for (int d = 0; d < rank_of(r, 0); d++)
        if (window->base_dilations.at[d] == 1)
            pass_sliding(r, d, window->window_strides.at[d], window->padding.at[(ptrdiff_t)2 * d],
                         span_of(window->window_dimensions.at[d], window->window_dilations.at[d]));
}

static void rule_select_scatter(draft *r) {
    const frit_window_attrs *window = r->node->attrs.window;
    for (int64_t d = 0; d < rank_of(r, 0); d++)
        if (window->window_dimensions.at[d] == 1 && window->window_strides.at[d] == 1 &&
            window->padding.at[2 * d] == 0 && window->padding.at[2 * d + 1] == 0)
            pass(r, d);
}

static void rule_repack(draft *r) {
    pass_leading(r, (int)frit_min(rank_of(r, 0), rank_of(r, 1)));
}

/* A sum of products cannot be cut if its result is narrowed to an integer or a bool, since each part would be narrowed
 * too. */
static frit_factor_kind kind_of_sum(const frit_node *node) {
    unsigned operands =
        frit_dtypes[node->operands[0]->type.dtype].kind | frit_dtypes[node->operands[1]->type.dtype].kind;
    unsigned coarser = operands & FRIT_KIND_INEXACT   ? FRIT_KIND_BITS
                       : operands & FRIT_KIND_INTEGER ? FRIT_KIND_BOOL
                                                      : 0;
    return frit_dtype_is(node->type.dtype, coarser) ? FRIT_FACTOR_UNCUTTABLE : FRIT_FACTOR_REDUCED;
}

static void rule_dot(draft *r) {
    const frit_dot_attrs *dot = r->node->attrs.dot;
    const frit_ints batching[] = {dot->lhs_batching_dimensions, dot->rhs_batching_dimensions};
    const frit_ints contracting[] = {dot->lhs_contracting_dimensions, dot->rhs_contracting_dimensions};
    int d = 0;
    for (; d < batching[0].count; d++) {
        begin_result_factor(r, d);
        attach(r, 0, batching[0].at[d]);
        attach(r, 1, batching[1].at[d]);
    }
    for (int side = 0; side < 2; side++) {
        frit_dims own = frit_dims_other(rank_of(r, side), batching[side], contracting[side]);
        for (int i = 0; i < own.count; i++) {
            begin_result_factor(r, d++);
            attach(r, side, own.at[i]);
        }
    }
    for (int i = 0; i < contracting[0].count; i++) {
        begin_factor(r, kind_of_sum(r->node), size_of(r, 0, contracting[0].at[i]));
        attach(r, 0, contracting[0].at[i]);
        attach(r, 1, contracting[1].at[i]);
    }
}

/* The letters are those of ops/attrs.h. Narrow terms are not cut, since the library takes them in whole words. */
static void rule_ragged_dot(draft *r) {
    frit_ragged_dot_attrs how = *r->node->attrs.ragged_dot;
    const char *weights = how.transposes_rhs ? "bgji" : "bgij";
    const char *values[] = {"bpri", how.contracts_rows ? "bprj" : weights, "bpg", "bpg",
                            "r",    how.contracts_rows ? weights : "bprj"};
    bool is_narrow = frit_dtypes[r->node->operands[0]->type.dtype].bits < 32;
    for (const char *letter = is_narrow ? "bprgj" : "bprgij"; *letter; letter++) {
        begin_factor(r, strchr(values[r->result], *letter) ? FRIT_FACTOR_PARALLEL : kind_of_sum(r->node), 0);
        for (int value = 0; value < r->value_count; value++) {
            const char *at = strchr(values[value], *letter);
            if (at) {
                r->factors.at[r->factors.count - 1].size = size_of(r, value, at - values[value]);
                attach(r, value, at - values[value]);
            }
        }
    }
}

static void rule_convolution(draft *r) {
    enum { INPUT, KERNEL, OUTPUT };
    const frit_convolution_attrs *conv = r->node->attrs.convolution;
    int64_t groups = conv->feature_group_count * conv->batch_group_count;
    if (groups > 1) {
        begin_factor(r, FRIT_FACTOR_PARALLEL, groups);
        attach(r, INPUT, conv->batch_group_count > 1 ? conv->input_batch_dimension : conv->input_feature_dimension);
        attach(r, KERNEL, conv->kernel_output_feature_dimension);
        attach(r, OUTPUT, conv->output_feature_dimension);
    }
    begin_result_factor(r, conv->output_batch_dimension);
    attach(r, INPUT, conv->input_batch_dimension);
    begin_factor(r, FRIT_FACTOR_PARALLEL, size_of(r, OUTPUT, conv->output_feature_dimension) / groups);
    attach(r, KERNEL, conv->kernel_output_feature_dimension);
    attach(r, OUTPUT, conv->output_feature_dimension);
    begin_factor(r, kind_of_sum(r->node), size_of(r, KERNEL, conv->kernel_input_feature_dimension));
    attach(r, INPUT, conv->input_feature_dimension);
    attach(r, KERNEL, conv->kernel_input_feature_dimension);
    for (int64_t s = 0; s < conv->input_spatial_dimensions.count; s++) {
        if (conv->lhs_dilation.at[s] != 1)
            continue;
        int64_t d = conv->input_spatial_dimensions.at[s];
        begin_result_factor(r, conv->output_spatial_dimensions.at[s]);
        attach(r, INPUT, d);
        slide(r, size_of(r, INPUT, d), conv->window_strides.at[s], conv->padding.at[2 * s],
              span_of(size_of(r, KERNEL, conv->kernel_spatial_dimensions.at[s]), conv->rhs_dilation.at[s]));
    }
}

/* An outer axis can be cut unless a result sums over it. */
static void rule_attention(draft *r) {
    frit_attention attention;
    frit_describe_attention_node(r->node, &attention);
    const frit_attention_attrs *attrs = r->node->attrs.attention;
    for (int axis = FRIT_AXIS_OUTER; axis < FRIT_ATTENTION_AXES; axis++) {
        bool is_parallel = true;
        for (int value = r->result; value < r->value_count; value++)
            is_parallel &= frit_ints_find(attention.arrays[attrs->roles.at[value]].axes, axis) >= 0;
        if (!is_parallel)
            continue;
        begin_factor(r, FRIT_FACTOR_PARALLEL, attention.sizes[axis]);
        for (int value = 0; value < r->value_count; value++) {
            int dimension = frit_ints_find(attention.arrays[attrs->roles.at[value]].axes, axis);
            if (dimension >= 0)
                attach(r, value, dimension);
        }
    }
}

static void rule_sort(draft *r) {
    pass_all_but(r, FRIT_INTS(r->node->attrs.sort->dimension));
}

static void rule_top_k(draft *r) {
    pass_leading(r, rank_of(r, 0) - 1);
}

static void rule_search(draft *r) {
    begin_result_factor(r, 0);
    attach(r, 0, 0);
}

static void rule_fft(draft *r) {
    pass_leading(r, rank_of(r, 0) - r->node->attrs.fft->fft_length.count);
}

static void rule_matrices(draft *r) {
    pass_leading(r, rank_of(r, 0) - 2);
    if (r->node->op == FRIT_OP_TRIANGULAR_SOLVE) {
        int systems = rank_of(r, 0) - (r->node->attrs.solve->left_side ? 1 : 2);
        begin_result_factor(r, systems);
        attach(r, 1, systems);
    }
}

static void (*const rules[FRIT_OP_COUNT])(draft *r) = {
#define FRIT_OP(id, name, operands, regions, traits, kinds, attrs, shape, dimensions) rule_##dimensions,
#include "ops/ops.def"
#undef FRIT_OP
};

frit_dimension_rule frit_dimension_rule_of(frit_arena *arena, const frit_node *node) {
    draft r = {.arena = arena, .node = node, .result = node->operand_count};
    r.value_count = r.result + frit_result_count(node);
    r.values = FRIT_ARRAY(arena, frit_ints *, r.value_count);
    for (int value = 0; value < r.value_count; value++)
        r.values[value] = FRIT_ARRAY(arena, frit_ints, rank_of(&r, value));
    rules[node->op](&r);
    for (int value = 0; value < r.value_count; value++) {
        for (int d = 0; d < rank_of(&r, value); d++) {
            if (r.values[value][d].count || size_of(&r, value, d) == 1)
                continue;
            begin_factor(&r, FRIT_FACTOR_UNCUTTABLE, size_of(&r, value, d));
            attach(&r, value, d);
        }
    }
    const frit_ints *const *values = (const frit_ints *const *)r.values;
    return (frit_dimension_rule){r.factors.at, r.factors.count, values, values + r.result};
}
