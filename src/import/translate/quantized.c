/* Ops on quantized arrays, which the graph IR holds as their integers. StableHLO defines most of them as dequantizing
 * the operands, applying the op to floats, and quantizing the results:
 *
 *     add(x, y): quant<i8, 0.5:3>   ->   i8(round(clamp((f32(x - 3) * 0.5 + f32(y - 3) * 0.5) / 0.5 + 3)))
 *
 * Ops that only move or pick elements work on the integers. So do dots and convolutions whose sums fit an i32. */
#include "import/quantization.h"
#include "import/translate/translator.h"
#include "ops/scalar.h"

/* So many of an op's scales count as one value against the limit on a program's size. */
enum { SCALES_PER_VALUE = 16 };

/* In what an op's operands reach its translation. */
typedef enum treatment {
    AS_FLOATS,
    AS_INTEGERS,
    AS_INTEGERS_IF_ALIKE, /* If all its quantized arrays have one scale and zero point. */
    AS_ITS_REGION_HAS,    /* Its region works on quantized scalars. */
    AS_PRODUCT,
} treatment;

/* An op that is not listed passes its arrays on as they are, as a loop, a call, a collective or a check does. */
static const struct {
    const char *names; /* Without their dialect, and each between spaces. */
    treatment treatment;
} treatments[] = {
    {" dot dot_general convolution ", AS_PRODUCT},
    {" reduce reduce_window scatter select_and_scatter all_reduce reduce_scatter ", AS_ITS_REGION_HAS},
    {" bitcast_convert broadcast_in_dim constant dynamic_broadcast_in_dim dynamic_reshape reshape sort transpose ",
     AS_INTEGERS},
    {" broadcast clamp compare concatenate dynamic_gather dynamic_pad dynamic_slice dynamic_update_slice gather "
     "maximum "
     "minimum pad real_dynamic_slice reverse select slice torch_index_select ",
     AS_INTEGERS_IF_ALIKE},
    {" batch_norm_grad batch_norm_inference batch_norm_training cholesky dynamic_conv dynamic_iota einsum erf exp2 fft "
     "iota log2 rng "
     "triangular_solve unary_einsum ",
     AS_FLOATS},
};

static treatment treatment_of(const frit_site *site, const frit_translation *translation) {
    frit_str name = site->op->name->text;
    if (frit_str_starts_with(name, "chlo."))
        return AS_FLOATS;
    const char *dot = strchr(translation->name, '.'), *word = frit_format(site->scratch, " %s ", dot ? dot + 1 : "");
    for (size_t i = 0; i < FRIT_COUNT(treatments); i++)
        if (strstr(treatments[i].names, word))
            return treatments[i].treatment;
    bool is_elementwise = translation->translate == frit_translate_plain &&
                          frit_ops[translation->variant].traits & FRIT_TRAIT_ELEMENTWISE;
    return is_elementwise ? AS_FLOATS : AS_INTEGERS;
}

/* The numbers as an array of this type, running along the axis. */
static const frit_node *build_along(const frit_site *site, frit_type type, int64_t axis, const double *numbers,
                                    int count) {
    if (axis == FRIT_PER_TENSOR)
        return frit_build_number(site->b, type, numbers[0]);
    if (axis >= type.shape.count || type.shape.at[axis] != count)
        frit_reject(site, "a quantized type has %d scales along dimension %d of %s", count, (int)axis,
                    frit_type_name(site->scratch, type));
    frit_charge(site, count / SCALES_PER_VALUE);
    int64_t bytes = frit_dtypes[type.dtype].bytes;
    char *elements = frit_arena_bytes(site->translator->arena, (size_t)(count * bytes));
    for (int i = 0; i < count; i++)
        frit_store_number(type.dtype, elements + i * bytes, numbers[i]);
    const frit_node *list = frit_build_constant(site->b, (frit_type){type.dtype, FRIT_INTS(count)}, elements);
    return frit_build_broadcast(site->b, list, type.shape, FRIT_INTS(axis));
}

static const frit_node *scales_of(const frit_site *site, const frit_quantization *q, frit_type type) {
    return build_along(site, type, q->axis, q->scales, q->zero_points.count);
}

static const frit_node *zero_points_of(const frit_site *site, const frit_quantization *q, frit_type type) {
    double *numbers = FRIT_ARRAY(site->scratch, double, q->zero_points.count);
    for (int i = 0; i < q->zero_points.count; i++)
        numbers[i] = (double)q->zero_points.at[i];
    return build_along(site, type, q->axis, numbers, q->zero_points.count);
}

/* The integers less their zero points, in a type in which that cannot wrap. */
static const frit_node *centre(const frit_site *site, const frit_quantization *q, const frit_node *x) {
    if (frit_ints_all(q->zero_points, 0))
        return x;
    x = frit_build_convert(
        site->b, x, frit_integer_dtype(FRIT_KIND_SIGNED, (int)frit_max(2 * (int64_t)frit_dtypes[q->storage].bits, 16)));
    return frit_build_binary(site->b, FRIT_OP_SUBTRACT, x, zero_points_of(site, q, x->type));
}

static const frit_node *dequantize(const frit_site *site, const frit_quantization *q, const frit_node *x) {
    if (!q)
        return x;
    x = frit_build_convert(site->b, centre(site, q, x), q->expressed);
    return frit_build_binary(site->b, FRIT_OP_MULTIPLY, x, scales_of(site, q, x->type));
}

/* For floats that have been divided by their scales. A bound may round outward as a float, so it is applied again. */
static const frit_node *round_to_storage(const frit_site *site, const frit_quantization *q, const frit_node *x) {
    frit_builder *b = site->b;
    x = frit_build_binary(b, FRIT_OP_ADD, x, zero_points_of(site, q, x->type));
    x = frit_build_clamp(b, frit_build_number(b, x->type, (double)q->min), x,
                         frit_build_number(b, x->type, (double)q->max));
    x = frit_build_convert(b, frit_build_unary(b, FRIT_OP_ROUND_NEAREST_EVEN, x), q->storage);
    if (frit_dtypes[q->storage].bits <= frit_dtypes[q->expressed].mantissa_bits)
        return x;
    return frit_build_clamp(b, frit_build_bits(b, x->type, (uint64_t)q->min), x,
                            frit_build_bits(b, x->type, (uint64_t)q->max));
}

static const frit_node *quantize(const frit_site *site, const frit_quantization *q, const frit_node *x) {
    if (!q)
        return x;
    if (!frit_dtype_is(x->type.dtype, FRIT_KIND_FLOAT))
        frit_reject(site, "expected floats to quantize, but got %s", frit_type_name(site->scratch, x->type));
    x = frit_build_convert(site->b, x, q->expressed);
    return round_to_storage(site, q, frit_build_binary(site->b, FRIT_OP_DIVIDE, x, scales_of(site, q, x->type)));
}

static const frit_quantization *of_operand(const frit_site *site, int index) {
    return site->op->operands.at[index]->type->quantization;
}

static const frit_quantization *of_result(const frit_site *site, int index) {
    return frit_declared_result(site, index)->quantization;
}

void frit_translate_quantize(frit_site *site) {
    if (!of_result(site, 0)) {
        frit_static_type(site, frit_declared_result(site, 0));
        frit_reject(site, "expected a quantized result");
    }
    frit_yield(site, quantize(site, of_result(site, 0), dequantize(site, of_operand(site, 0), site->operands.at[0])));
}

void frit_translate_dequantize(frit_site *site) {
    if (!of_operand(site, 0))
        frit_reject(site, "expected a quantized operand");
    frit_yield(site, dequantize(site, of_operand(site, 0), site->operands.at[0]));
}

/* Translates the op as if its quantized results were declared with these element types, or else their expressed ones.
 */
static void translate_as(frit_site *site, const frit_translation *translation, const frit_dtype *dtype) {
    const frit_mlir_op *op = site->op;
    frit_mlir_op *plain = FRIT_COPY(site->scratch, frit_mlir_op, op, 1);
    plain->results = FRIT_COPY(site->scratch, frit_mlir_value, op->results, op->result_count);
    for (int i = 0; i < op->result_count; i++) {
        frit_mlir_type type = *op->results[i].type;
        if (type.quantization || dtype)
            type.array.dtype = dtype ? *dtype : type.quantization->expressed;
        type.quantization = NULL;
        plain->results[i].type = FRIT_COPY(site->scratch, frit_mlir_type, &type, 1);
    }
    site->op = plain;
    frit_apply_translation(site, translation);
    site->op = op;
}

static void translate_on_floats(frit_site *site, const frit_translation *translation) {
    for (int k = 0; k < site->operands.count; k++)
        site->operands.at[k] = dequantize(site, of_operand(site, k), site->operands.at[k]);
    translate_as(site, translation, NULL);
    for (int i = 0; i < site->results.count && i < site->op->result_count; i++)
        site->results.at[i] = quantize(site, of_result(site, i), site->results.at[i]);
}

static bool are_alike(const frit_site *site) {
    const frit_quantization *first = NULL;
    int operands = site->op->operands.count;
    for (int i = 0; i < operands + site->op->result_count; i++) {
        const frit_mlir_type *type =
            i < operands ? site->op->operands.at[i]->type : site->op->results[i - operands].type;
        const frit_quantization *q = type->quantization;
        first = first ? first : q;
        if (q ? q->axis != FRIT_PER_TENSOR || !frit_quantization_equal(q, first)
              : frit_dtype_is(type->array.dtype, FRIT_KIND_FLOAT))
            return false;
    }
    return true;
}

/* The last region may work in other types than the operands have. Those come in two groups, as its parameters do. A
 * select_and_scatter's first operand is for its other region. */
static void requantize_for_region(frit_site *site) {
    int regions = site->op->regions.count, operands = site->operands.count;
    const frit_mlir_block *region = frit_region_of(site, regions ? regions - 1 : 0);
    int count = region->argument_count / 2;
    for (int k = regions - 1; k < operands && count; k++) {
        int place = k < count ? k : k - frit_max(operands - count, 0);
        const frit_quantization *from = of_operand(site, k),
                                *to = region->arguments[frit_max(place, 0)].type->quantization;
        if (from && to && !frit_quantization_equal(from, to))
            site->operands.at[k] = quantize(site, to, dequantize(site, from, site->operands.at[k]));
    }
}

/* How a product's right operand meets its result. */
typedef struct product_shape {
    frit_dims summed;       /* Its dimensions that are summed over. */
    frit_dims kept, places; /* The others, and where each is in the result. */
    bool is_dot;
} product_shape;

/* The product has been built, so its attributes have been checked. */
static product_shape shape_of_product(const frit_node *product) {
    int rank = product->operands[1]->type.shape.count;
    product_shape s = {.is_dot = product->op == FRIT_OP_DOT};
    if (s.is_dot) {
        const frit_dot_attrs *a = product->attrs.dot;
        frit_dims free = frit_dims_other(rank, a->rhs_batching_dimensions, a->rhs_contracting_dimensions);
        s.kept = frit_dims_ascending(rank, a->rhs_batching_dimensions);
        frit_dims_append(&s.kept, FRIT_VIEW(free));
        s.kept = frit_dims_ascending(rank, FRIT_VIEW(s.kept));
        for (int i = 0; i < s.kept.count; i++) {
            int batch = frit_ints_find(a->rhs_batching_dimensions, s.kept.at[i]);
            frit_dims_push(&s.places, batch >= 0 ? batch
                                                 : product->type.shape.count - free.count +
                                                       frit_ints_find(FRIT_VIEW(free), s.kept.at[i]));
        }
    } else {
        s.kept = frit_dims_of(FRIT_INTS(product->attrs.convolution->kernel_output_feature_dimension));
        s.places = frit_dims_of(FRIT_INTS(product->attrs.convolution->output_feature_dimension));
    }
    s.summed = frit_dims_other(rank, FRIT_VIEW(s.kept), FRIT_NO_INTS);
    return s;
}

/* A bound on the magnitude of an integer less its zero point. */
static double reach_of(const frit_quantization *q) {
    frit_quantization whole = {0};
    frit_set_storage(&whole, frit_dtypes[q->storage].bits, frit_dtype_is(q->storage, FRIT_KIND_SIGNED));
    return (double)(frit_ints_all(q->zero_points, 0) ? frit_max(-whole.min, whole.max) : whole.max - whole.min);
}

/* The product of the centred integers. A dot keeps its left operand narrow, since (x - z) . w = x . w - z * sum(w). A
 * convolution cannot, as its padding stands for the number 0. */
static const frit_node *multiply_integers(const frit_site *site, const frit_node *product, const product_shape *s) {
    frit_builder *b = site->b;
    const frit_quantization *left = of_operand(site, 0);
    const frit_node *x = product->operands[0], *w = centre(site, of_operand(site, 1), product->operands[1]);
    if (!s->is_dot || !left->zero_points.at[0])
        return frit_build_like(b, product, FRIT_NODES(centre(site, left, x), w));
    const frit_node *sums = frit_build_reduce(b, FRIT_OP_ADD, frit_build_convert(b, w, FRIT_I32), FRIT_VIEW(s->summed));
    sums = frit_build_binary(b, FRIT_OP_MULTIPLY, sums, zero_points_of(site, left, sums->type));
    return frit_build_binary(b, FRIT_OP_SUBTRACT, frit_build_like(b, product, FRIT_NODES(x, w)),
                             frit_build_broadcast(b, sums, product->type.shape, FRIT_VIEW(s->places)));
}

/* Returns NULL if the sums could overflow, or if a scale varies along them. */
static const frit_node *scale_integer_product(const frit_site *site, const frit_node *product) {
    const frit_quantization *left = of_operand(site, 0), *right = of_operand(site, 1), *out = of_result(site, 0);
    product_shape s = shape_of_product(product);
    int kept = frit_ints_find(FRIT_VIEW(s.kept), right->axis);
    int64_t axis = kept < 0 ? FRIT_PER_TENSOR : s.places.at[kept];
    double terms = (double)frit_elements_along(product->operands[1]->type.shape, FRIT_VIEW(s.summed));
    if (left->axis != FRIT_PER_TENSOR || (right->axis != FRIT_PER_TENSOR && kept < 0) ||
        terms * reach_of(left) * reach_of(right) > INT32_MAX ||
        (out->axis != FRIT_PER_TENSOR && (out->axis != axis || out->zero_points.count != right->zero_points.count)))
        return NULL;
    int count = right->zero_points.count;
    double *factors = FRIT_ARRAY(site->scratch, double, count);
    for (int i = 0; i < count; i++)
        factors[i] = left->scales[0] * right->scales[i] / out->scales[out->axis == FRIT_PER_TENSOR ? 0 : i];
    const frit_node *sums = frit_build_convert(site->b, multiply_integers(site, product, &s),
                                               out->expressed == FRIT_F64 ? FRIT_F64 : FRIT_F32);
    return round_to_storage(
        site, out,
        frit_build_binary(site->b, FRIT_OP_MULTIPLY, sums, build_along(site, sums->type, axis, factors, count)));
}

static void translate_product(frit_site *site, const frit_translation *translation) {
    if (site->operands.count == 2 && of_operand(site, 0) && of_operand(site, 1) && of_result(site, 0)) {
        translate_as(site, translation, &(frit_dtype){FRIT_I32});
        site->results.at[0] = scale_integer_product(site, site->results.at[0]);
        if (site->results.at[0])
            return;
        site->results.count = 0;
    }
    translate_on_floats(site, translation);
}

bool frit_has_quantized_arrays(const frit_mlir_op *op) {
    for (int k = 0; k < op->operands.count; k++)
        if (op->operands.at[k]->type->quantization)
            return true;
    for (int i = 0; i < op->result_count; i++)
        if (op->results[i].type->quantization)
            return true;
    return false;
}

/* A constant's integers may be written with the other signedness. */
static void translate_on_integers(frit_site *site, const frit_translation *translation) {
    frit_apply_translation(site, translation);
    const frit_quantization *q = site->results.count == 1 && site->op->result_count == 1 ? of_result(site, 0) : NULL;
    if (q && !site->operands.count && frit_dtype_is(site->results.at[0]->type.dtype, FRIT_KIND_INTEGER) &&
        frit_dtypes[site->results.at[0]->type.dtype].bits == frit_dtypes[q->storage].bits)
        site->results.at[0] = frit_build_bitcast(site->b, site->results.at[0], q->storage);
}

void frit_translate_quantized(frit_site *site, const frit_translation *translation) {
    treatment how = treatment_of(site, translation);
    for (int k = 0; how != AS_INTEGERS && k < site->op->operands.count; k++)
        if (site->op->operands.at[k]->type->kind == FRIT_MLIR_TUPLE)
            frit_reject(site, "expected arrays, but got a tuple");
    if (how == AS_ITS_REGION_HAS)
        requantize_for_region(site);
    if (how == AS_PRODUCT)
        translate_product(site, translation);
    else if (how == AS_FLOATS || (how == AS_INTEGERS_IF_ALIKE && !are_alike(site)))
        translate_on_floats(site, translation);
    else
        translate_on_integers(site, translation);
}
