/* Layout propagation for convolutional networks, which are fastest with their features last (NHWC, or "channels last").
 * The pass puts transposes around each NCHW convolution, and sinks the transpose of its result through the ops that
 * follow, until it meets and cancels the transpose before the next convolution. So only the network's edges transpose:
 *
 *     a = convolution(x, k): NCHW           a = convolution(transpose(x), transpose(k)): NHWC
 *     b = tanh(a)                     ->    b = tanh(a)
 *     c = convolution(b, j)                 c = transpose(convolution(b, transpose(j))): NCHW
 */
#include "passes/passes.h"
#include "passes/permute.h"

enum {
    FEWEST_FEATURES = 16, /* With fewer, it is better to vectorize along the image. */
    ENOUGH_LAYERS = 4,    /* The transposes pay off with this many 1x1 convolutions, or with one larger one. */
};

static bool are_last(frit_ints spatial) {
    for (int i = 0; i < spatial.count; i++)
        if (spatial.at[i] != 2 + i)
            return false;
    return spatial.count > 0;
}

/* The permutation from NCHW to NHWC. */
static frit_dims image_order(int rank) {
    frit_dims order = frit_dims_range(1, rank);
    order.at[0] = 0;
    order.at[rank - 1] = 1;
    return order;
}

/* The permutation from OIHW to IHWO, which is a plain matrix transpose. With few input features it is to HWIO, which
 * gives longer contiguous runs. */
static frit_dims filter_order(frit_ints shape) {
    bool few = shape.at[1] < FEWEST_FEATURES;
    frit_dims order = frit_dims_range(1 + few, shape.count - 1 - few);
    frit_dims_append(&order, few ? FRIT_INTS(1, 0) : FRIT_INTS(0));
    return order;
}

/* Back from NHWC to NCHW. */
static frit_dims return_order(int rank) {
    frit_dims order = image_order(rank);
    return frit_dims_inverse(FRIT_VIEW(order));
}

/* Returns the permutation for one of a convolution's arrays, and updates its dimension numbers to match. A 1x1 filter
 * is a matrix, which the library takes in either order. */
static frit_dims permute_array(frit_builder *b, frit_type type, bool is_filter, int64_t *first, int64_t *second,
                               frit_ints *spatial) {
    int rank = type.shape.count;
    if (!are_last(*spatial) || (is_filter && frit_elements_along(type.shape, *spatial) == 1))
        return frit_dims_range(0, rank);
    frit_dims order = is_filter ? filter_order(type.shape) : image_order(rank),
              places = frit_dims_inverse(FRIT_VIEW(order));
    *first = places.at[*first];
    *second = places.at[*second];
    *spatial = frit_ints_pick(b->arena, FRIT_VIEW(places), *spatial);
    return order;
}

/* A filter's gradient sums over the images, and its result is the filter. */
static bool is_filter_gradient(const frit_convolution_attrs *attrs) {
    return attrs->input_feature_dimension == 0;
}

static bool transpose_convolution(const frit_match *m) {
    frit_node node = *m->node;
    frit_convolution_attrs attrs = *node.attrs.convolution;
    if (!are_last(attrs.input_spatial_dimensions))
        return false;
    bool gradient = is_filter_gradient(&attrs);
    frit_dims input = permute_array(m->b, node.operands[0]->type, false, &attrs.input_batch_dimension,
                                    &attrs.input_feature_dimension, &attrs.input_spatial_dimensions);
    frit_dims kernel = permute_array(m->b, node.operands[1]->type, !gradient, &attrs.kernel_input_feature_dimension,
                                     &attrs.kernel_output_feature_dimension, &attrs.kernel_spatial_dimensions);
    frit_dims output = permute_array(m->b, node.type, gradient, &attrs.output_batch_dimension,
                                     &attrs.output_feature_dimension, &attrs.output_spatial_dimensions);
    node.attrs.convolution = &attrs;
    node.operands = FRIT_NODES(frit_build_transpose(m->b, node.operands[0], FRIT_VIEW(input)),
                               frit_build_transpose(m->b, node.operands[1], FRIT_VIEW(kernel)));
    frit_dims back = frit_dims_inverse(FRIT_VIEW(output));
    return frit_replace(m, frit_build_transpose(m->b, frit_build(m->b, node), FRIT_VIEW(back)));
}

/* Whether it is a transpose from NHWC back to NCHW. */
static bool is_transpose_back(const frit_node *x) {
    if (x->op != FRIT_OP_TRANSPOSE || x->type.shape.count < 3)
        return false;
    frit_dims order = return_order(x->type.shape.count);
    return frit_ints_equal(x->attrs.transpose->permutation, FRIT_VIEW(order));
}

/* Whether the op combines elements across features, in an order that the transpose would change and that might
 * matter. */
static bool depends_on_order(const frit_node *node) {
    if (node->op == FRIT_OP_REDUCE)
        return frit_ints_find(node->attrs.axes->dimensions, 1) >= 0 &&
               frit_monoid_of(node->regions[0]) == FRIT_OP_COUNT;
    bool has_window = node->op == FRIT_OP_REDUCE_WINDOW || node->op == FRIT_OP_SELECT_AND_SCATTER;
    return has_window && node->attrs.window->window_dimensions.at[1] > 1;
}

static bool sink_transpose(const frit_match *m) {
    frit_node node = *m->node;
    int rank = 0;
    for (int i = 0; i < node.operand_count; i++)
        rank = is_transpose_back(node.operands[i]) ? node.operands[i]->type.shape.count : rank;
    bool has_starts = node.op == FRIT_OP_DYNAMIC_SLICE || node.op == FRIT_OP_DYNAMIC_UPDATE_SLICE;
    if (rank == 0 || has_starts || depends_on_order(&node))
        return false;
    frit_dims order = image_order(rank);
    if (!frit_permute_op(m->b, &node, FRIT_VIEW(order)))
        return false;
    const frit_node **operands = FRIT_ARRAY(m->b->arena, const frit_node *, node.operand_count);
    for (int i = 0; i < node.operand_count; i++) {
        const frit_node *x = node.operands[i];
        operands[i] = x->type.shape.count == rank ? frit_build_transpose(m->b, x, FRIT_VIEW(order)) : x;
    }
    node.operands = operands;
    frit_build_results(m->b, node, m->results);
    order = frit_order_of_results(m->node, order);
    frit_dims back = frit_dims_inverse(FRIT_VIEW(order));
    for (int i = 0; i < frit_result_count(m->node); i++)
        m->results[i] = frit_build_transpose(m->b, m->results[i], FRIT_VIEW(back));
    return true;
}

static int count_layers(const frit_function *function) {
    int layers = 0;
    for (int i = 0; i < function->node_count && layers < ENOUGH_LAYERS; i++) {
        const frit_node *node = function->nodes[i];
        for (int r = 0; r < node->region_count; r++)
            layers += count_layers(node->regions[r]);
        if (node->op != FRIT_OP_CONVOLUTION)
            continue;
        const frit_convolution_attrs *attrs = node->attrs.convolution;
        int64_t groups = attrs->feature_group_count * attrs->batch_group_count;
        frit_type filter = is_filter_gradient(attrs) ? node->type : node->operands[1]->type;
        int64_t taps = frit_elements_along(filter.shape, is_filter_gradient(attrs) ? attrs->output_spatial_dimensions
                                                                                   : attrs->kernel_spatial_dimensions);
        if (are_last(attrs->input_spatial_dimensions) && groups == 1 &&
            node->operands[1]->type.shape.at[attrs->kernel_output_feature_dimension] >= FEWEST_FEATURES)
            layers +=
                taps > 1 && frit_type_elements(filter) / taps >= FEWEST_FEATURES * FEWEST_FEATURES ? ENOUGH_LAYERS : 1;
    }
    return layers;
}

bool frit_wants_features_last(const frit_function *function) {
    return count_layers(function) >= ENOUGH_LAYERS;
}

static const frit_rule rules[] = {
    {FRIT_OP_CONVOLUTION, "transpose-convolution", transpose_convolution},
    {FRIT_ANY_OP, "sink-transpose", sink_transpose},
};

const frit_pass frit_features_last_pass = FRIT_PASS("features-last", rules);
