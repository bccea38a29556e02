/* The graph's reductions. */
#include "api/public/graph.h"
#include "passes/gradient/gradient.h"

static const frit_node *reduce(frit_builder *b, frit_op monoid, const frit_node *x, frit_ints dimensions, bool keep) {
    if (x->type.dtype == FRIT_TOKEN)
        frit_fail(FRIT_INVALID_ARGUMENT, "expected an array, but got a token");
    frit_dims given = frit_given_dimensions(dimensions, x->type.shape.count), shape = frit_dims_of(x->type.shape);
    const frit_node *reduced = frit_build_reduce(b, monoid, x, FRIT_VIEW(given));
    for (int i = 0; i < given.count; i++)
        shape.at[given.at[i]] = 1;
    return keep ? frit_build_reshape(b, reduced, FRIT_VIEW(shape)) : reduced;
}

#define REDUCTION(name, monoid)                                                                   \
    frit_tensor frit_op_##name(frit_tensor x, frit_ints dimensions, bool keep) {                  \
        FRIT_RETURN_OP(frit_graph_of(x), reduce(b, FRIT_OP_##monoid, x->node, dimensions, keep)); \
    }

REDUCTION(sum, ADD)
REDUCTION(product, MULTIPLY)
REDUCTION(max, MAXIMUM)
REDUCTION(min, MINIMUM)

/* A narrow type may hold neither the sum nor the count. */
static const frit_node *mean(frit_builder *b, const frit_node *x, frit_ints dimensions, bool keep) {
    frit_dtype dtype = x->type.dtype;
    if (!frit_dtype_is(dtype, FRIT_KIND_INEXACT))
        frit_fail(FRIT_INVALID_ARGUMENT, "expected floats, but got %s; frit_op_convert makes them",
                  frit_type_name(b->arena, x->type));
    const frit_node *wide = frit_build_convert(b, x, frit_is_narrow_float(dtype) ? FRIT_F32 : dtype);
    const frit_node *sum = reduce(b, FRIT_OP_ADD, wide, dimensions, keep);
    int64_t count = frit_type_elements(x->type) / frit_max(frit_type_elements(sum->type), 1);
    return frit_build_convert(
        b, frit_build_binary(b, FRIT_OP_DIVIDE, sum, frit_build_number(b, sum->type, (double)count)), dtype);
}

frit_tensor frit_op_mean(frit_tensor x, frit_ints dimensions, bool keep) {
    FRIT_RETURN_OP(frit_graph_of(x), mean(b, x->node, dimensions, keep));
}

/* It is spelt as JAX spells it, which the vector-forms pass knows. */
static const frit_function *search_region(const frit_builder *outer, frit_dtype dtype) {
    frit_builder b = frit_builder_nested(outer);
    const frit_node *x = frit_build_parameter(&b, frit_scalar_type(dtype));
    const frit_node *i = frit_build_parameter(&b, frit_scalar_type(FRIT_I32));
    const frit_node *y = frit_build_parameter(&b, frit_scalar_type(dtype));
    const frit_node *j = frit_build_parameter(&b, frit_scalar_type(FRIT_I32));
    const frit_node *wins =
        frit_build_binary(&b, FRIT_OP_OR, frit_build_compare(&b, FRIT_GT, x, y), frit_build_compare(&b, FRIT_NE, x, x));
    const frit_node *ties = frit_build_binary(&b, FRIT_OP_AND, frit_build_compare(&b, FRIT_EQ, x, y),
                                              frit_build_compare(&b, FRIT_LT, i, j));
    const frit_node *keeps = frit_build_binary(&b, FRIT_OP_OR, wins, ties);
    return frit_builder_end(&b, (frit_str){0},
                            FRIT_NODES(frit_build_select(&b, wins, x, y), frit_build_select(&b, keeps, i, j)), 2);
}

static const frit_node *argmax(frit_builder *b, const frit_node *x, int dimension) {
    int64_t d = frit_given_dimension(dimension, x->type.shape.count);
    if (x->type.shape.at[d] == 0 || x->type.shape.at[d] > INT32_MAX)
        frit_fail(FRIT_INVALID_ARGUMENT, "expected from 1 to 2^31 - 1 elements along dimension %d of %s", (int)d,
                  frit_type_name(b->arena, x->type));
    const frit_function *region = search_region(b, x->type.dtype);
    const frit_node *places = frit_build_iota(b, (frit_type){FRIT_I32, x->type.shape}, d);
    const frit_node *least = frit_build_identity(b, frit_scalar_type(x->type.dtype), FRIT_OP_MAXIMUM);
    frit_node sketch = {.op = FRIT_OP_REDUCE,
                        FRIT_OPERANDS(x, places, least, frit_build_number(b, frit_scalar_type(FRIT_I32), 0)),
                        .regions = &region,
                        .region_count = 1,
                        .attrs.axes = &(frit_axes_attrs){{&d, 1}}};
    return frit_build_result(b, frit_build(b, sketch), 1);
}

frit_tensor frit_op_argmax(frit_tensor x, int dimension) {
    FRIT_RETURN_OP(frit_graph_of(x), argmax(b, x->node, dimension));
}

frit_tensor frit_op_cumulative_sum(frit_tensor x, int dimension) {
    FRIT_RETURN_OP(
        frit_graph_of(x),
        frit_build_running_sum(b, x->node, frit_given_dimension(dimension, x->node->type.shape.count), false));
}

/* Taking the maximum away changes neither the result nor its gradient, and keeps the exponentials finite. */
static const frit_node *softmax(frit_builder *b, const frit_node *x, int64_t dimension, bool takes_logarithm) {
    frit_ints along = {&dimension, 1};
    const frit_node *largest = frit_build_stop_gradient(b, reduce(b, FRIT_OP_MAXIMUM, x, along, true));
    const frit_node *shifted = frit_stretched_binary(b, FRIT_OP_SUBTRACT, x, largest);
    const frit_node *powers = frit_build_unary(b, FRIT_OP_EXP, shifted);
    const frit_node *total = reduce(b, FRIT_OP_ADD, powers, along, true);
    return takes_logarithm
               ? frit_stretched_binary(b, FRIT_OP_SUBTRACT, shifted, frit_build_unary(b, FRIT_OP_LOG, total))
               : frit_stretched_binary(b, FRIT_OP_DIVIDE, powers, total);
}

frit_tensor frit_op_softmax(frit_tensor x, int dimension) {
    FRIT_RETURN_OP(frit_graph_of(x), softmax(b, x->node, dimension, false));
}

frit_tensor frit_op_log_softmax(frit_tensor x, int dimension) {
    FRIT_RETURN_OP(frit_graph_of(x), softmax(b, x->node, dimension, true));
}
