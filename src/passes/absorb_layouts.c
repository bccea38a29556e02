/* Folds transposes and reversals into the attributes of dots and convolutions. The library takes dimensions in any
 * order, and packs its operands anyway, so the transpose then costs nothing.
 *
 *     dot(x, transpose(w)), contracting [1] x [0]   ->   dot(x, w), contracting [1] x [1]
 *     transpose(dot(x, w), contracting [1] x [0])   ->   dot(w, x), contracting [0] x [1]
 */
#include "ir/precision.h"
#include "passes/passes.h"

/* A dot lists only its batch and contracting dimensions, and takes the others in order. So a transpose can be absorbed
 * only if it keeps those others in order. It may come before a conversion. */
static const frit_node *absorb_into_dot_side(frit_builder *b, const frit_node *x, frit_ints *batching,
                                             frit_ints *contracting) {
    if (x->op == FRIT_OP_CONVERT && x->operands[0]->op == FRIT_OP_TRANSPOSE)
        return frit_build_convert(b, absorb_into_dot_side(b, x->operands[0], batching, contracting), x->type.dtype);
    if (x->op != FRIT_OP_TRANSPOSE)
        return x;
    frit_ints permutation = x->attrs.transpose->permutation;
    frit_dims free = frit_dims_other(permutation.count, *batching, *contracting);
    for (int i = 1; i < free.count; i++)
        if (permutation.at[free.at[i]] < permutation.at[free.at[i - 1]])
            return x;
    *batching = frit_ints_pick(b->arena, permutation, *batching);
    *contracting = frit_ints_pick(b->arena, permutation, *contracting);
    return x->operands[0];
}

static bool absorb_into_dot(const frit_match *m) {
    frit_node dot = *m->node;
    frit_dot_attrs attrs = *dot.attrs.dot;
    const frit_node *lhs =
        absorb_into_dot_side(m->b, dot.operands[0], &attrs.lhs_batching_dimensions, &attrs.lhs_contracting_dimensions);
    const frit_node *rhs =
        absorb_into_dot_side(m->b, dot.operands[1], &attrs.rhs_batching_dimensions, &attrs.rhs_contracting_dimensions);
    dot.attrs.dot = &attrs;
    return frit_replace(m, frit_build_like(m->b, &dot, FRIT_NODES(lhs, rhs)));
}

static void permute_roles(frit_builder *b, frit_ints permutation, int64_t *first, int64_t *second, frit_ints *spatial) {
    *first = permutation.at[*first];
    *second = permutation.at[*second];
    *spatial = frit_ints_pick(b->arena, permutation, *spatial);
}

static const frit_node *absorb_reversal(frit_builder *b, const frit_node *kernel, frit_convolution_attrs *attrs) {
    frit_dims reversal = frit_dims_of(attrs->window_reversal);
    for (int i = 0; i < kernel->attrs.axes->dimensions.count; i++) {
        int spatial = frit_ints_find(attrs->kernel_spatial_dimensions, kernel->attrs.axes->dimensions.at[i]);
        if (spatial < 0)
            return kernel;
        reversal.at[spatial] = !reversal.at[spatial];
    }
    attrs->window_reversal = frit_ints_copy(b->arena, FRIT_VIEW(reversal));
    return kernel->operands[0];
}

static bool absorb_into_convolution(const frit_match *m) {
    frit_node convolution = *m->node;
    frit_convolution_attrs attrs = *convolution.attrs.convolution;
    const frit_node *kernel = convolution.operands[1];
    if (kernel->op == FRIT_OP_REVERSE)
        kernel = absorb_reversal(m->b, kernel, &attrs);
    if (kernel->op == FRIT_OP_TRANSPOSE) {
        permute_roles(m->b, kernel->attrs.transpose->permutation, &attrs.kernel_input_feature_dimension,
                      &attrs.kernel_output_feature_dimension, &attrs.kernel_spatial_dimensions);
        kernel = kernel->operands[0];
    }
    convolution.attrs.convolution = &attrs;
    return frit_replace(m, frit_build_like(m->b, &convolution, FRIT_NODES(convolution.operands[0], kernel)));
}

/* transpose(A B) = transpose(B) transpose(A). This applies only if nothing else reads the product. */
static bool swap_dot_operands(const frit_match *m) {
    const frit_node *dot = m->node->operands[0], *original = m->original->operands[0];
    if (dot->op != FRIT_OP_DOT || original->op != FRIT_OP_DOT || m->uses[original->id] > 1)
        return false;
    const frit_dot_attrs *attrs = dot->attrs.dot;
    int batch = attrs->lhs_batching_dimensions.count, rank = dot->type.shape.count;
    int rhs_start = dot->operands[0]->type.shape.count - attrs->lhs_contracting_dimensions.count;
    frit_dims swap = frit_dims_range(0, batch), rhs = frit_dims_range(rhs_start, rank - rhs_start),
              lhs = frit_dims_range(batch, rhs_start - batch);
    frit_dims_append(&swap, FRIT_VIEW(rhs));
    frit_dims_append(&swap, FRIT_VIEW(lhs));
    if (!frit_ints_equal(FRIT_VIEW(swap), m->node->attrs.transpose->permutation))
        return false;
    frit_node swapped = *dot;
    frit_dot_attrs exchanged = frit_exchange_dot_sides(m->b->arena, attrs);
    swapped.attrs.dot = &exchanged;
    m->b->location = dot->location;
    return frit_replace(m, frit_build_like(m->b, &swapped, FRIT_NODES(dot->operands[1], dot->operands[0])));
}

static const frit_rule rules[] = {
    {FRIT_OP_DOT, "absorb-into-dot", absorb_into_dot},
    {FRIT_OP_CONVOLUTION, "absorb-into-convolution", absorb_into_convolution},
    {FRIT_OP_TRANSPOSE, "swap-dot-operands", swap_dot_operands},
};

const frit_pass frit_absorb_layouts_pass = FRIT_PASS("absorb-layouts", rules);
