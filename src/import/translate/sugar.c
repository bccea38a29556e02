/* The ops that are a short way to write others, most of which StableHLO keeps only for older programs. */
#include "import/translate/sugar.h"

static void translate_token(frit_site *site) {
    frit_yield_sketch(site, (frit_node){.op = FRIT_OP_AFTER_ALL});
}

static void translate_broadcast(frit_site *site) {
    const frit_node *x = site->operands.at[0];
    frit_dims shape = frit_dims_of(frit_ints_attr(site, "broadcast_sizes"));
    frit_dims dimensions = frit_dims_range(shape.count, x->type.shape.count);
    frit_dims_append(&shape, x->type.shape);
    frit_yield(site, frit_build_broadcast(site->b, x, FRIT_VIEW(shape), FRIT_VIEW(dimensions)));
}

static void translate_dot(frit_site *site) {
    frit_dot_attrs attrs = {.lhs_contracting_dimensions = FRIT_INTS(site->operands.at[0]->type.shape.count - 1),
                            .rhs_contracting_dimensions = FRIT_INTS(0),
                            .precision_config = frit_read_precisions(site)};
    frit_yield_sketch(site, (frit_node){FRIT_OP_DOT, .type.dtype = frit_result_dtype(site, 0), .attrs.dot = &attrs});
}

/* The indices' own dimensions take the place of `dim`, after the leading `batch_dims` that both operands have. */
static void translate_index_select(frit_site *site) {
    frit_ints shape = site->operands.at[0]->type.shape;
    int index_rank = site->operands.at[1]->type.shape.count;
    int64_t along = frit_int_attr(site, "dim"), batch = frit_int_attr(site, "batch_dims");
    along += along < 0 ? shape.count : 0;
    batch += batch < 0 ? index_rank : 0;
    if (batch < 0 || batch > along || batch > index_rank || along >= shape.count)
        frit_reject(site, "dim and batch_dims do not fit the operands' ranks");
    frit_dims batching = frit_dims_range(0, (int)batch), sizes = frit_dims_of(shape), offsets = {0};
    for (int d = 0; d < shape.count; d++) {
        if (d < batch || d == along)
            sizes.at[d] = frit_min(shape.at[d], 1);
        else
            frit_dims_push(&offsets, d < along ? d : d - 1 + index_rank - batch);
    }
    frit_gather_attrs attrs = {FRIT_VIEW(offsets), FRIT_INTS(along), FRIT_VIEW(batching), FRIT_VIEW(batching),
                               FRIT_INTS(along),   index_rank,       FRIT_VIEW(sizes)};
    frit_yield_sketch(site, (frit_node){FRIT_OP_GATHER, .attrs.gather = &attrs});
}

const frit_translation frit_sugar_translations[] = {
    {"stablehlo.create_token", translate_token, 0, 0},
    {"stablehlo.broadcast", translate_broadcast, 1, 0},
    {"stablehlo.dot", translate_dot, 2, 0},
    {"stablehlo.torch_index_select", translate_index_select, 2, 0},
    {"stablehlo.einsum", frit_translate_einsum, 2, 0},
    {"stablehlo.unary_einsum", frit_translate_einsum, 1, 0},
    {"stablehlo.map", frit_translate_map, -1, 0},
    {"stablehlo.rng", frit_translate_rng, 3, 0},
    {"stablehlo.batch_norm_inference", frit_translate_norm_inference, 5, 0},
    {"stablehlo.batch_norm_training", frit_translate_norm_training, 3, 0},
    {"stablehlo.batch_norm_grad", frit_translate_norm_gradient, 5, 0},
    {"stablehlo.uniform_quantize", frit_translate_quantize, 1, 0},
    {"stablehlo.uniform_dequantize", frit_translate_dequantize, 1, 0},
    /* TensorFlow's export leaves these two. */
    {"mhlo.copy", frit_yield_operands, 1, 0},
    {"mhlo.erf", frit_translate_plain, 1, FRIT_OP_ERF},
    {0},
};
