/* Keeps f16, bf16 and i8 operands narrow. A dot that is no batch of matrices is made one, with its terms innermost.
 * Integers must have that layout, and are padded with zeros to whole groups.
 *
 *     dot(f32(x: f16[64,80]), f32(y: f16[80,32]))   ->   dot(x, y): f32[64,32]
 *     dot(x: i8[64,81], y: i8[81,30]): i32          ->   slice(dot(pad(x): i8[64,84], pad(transpose(y)): i8[32,84]))
 *
 * The sums stay wide for as long as a pass might split them. Then the product takes over their rounding:
 *
 *     f16(dot(x: f16[64,80], y: f16[80,32]): f32)   ->   dot(x, y): f16
 */
#include "passes/tensor_cores.h"

#include "ir/library_operation.h"
#include "ops/matrices.h"

static bool is_half(frit_dtype dtype) {
    return dtype == FRIT_F16 || dtype == FRIT_BF16;
}

/* Looks through a conversion that changes no value. Floats at the highest precision stay as the program has them. */
static const frit_node *before_widening(const frit_node *x, frit_precision precision) {
    if (x->op != FRIT_OP_CONVERT)
        return x;
    frit_dtype from = x->operands[0]->type.dtype, to = x->type.dtype;
    bool widens = from == FRIT_I8 ? frit_dtype_is(to, FRIT_KIND_SIGNED) && frit_dtypes[to].bytes > 1
                                  : is_half(from) && to == FRIT_F32 && precision != FRIT_PRECISION_HIGHEST;
    return widens ? x->operands[0] : x;
}

/* Makes the operand [batch, free, terms], and pads the last two to these multiples. */
static const frit_node *as_matrices(frit_builder *b, const frit_node *x, frit_ints batching, frit_ints contracting,
                                    int free_multiple, int term_multiple) {
    frit_dims others = frit_dims_other(x->type.shape.count, batching, contracting), order = frit_dims_of(batching);
    frit_dims_append(&order, FRIT_VIEW(others));
    frit_dims_append(&order, contracting);
    int64_t batch = frit_elements_along(x->type.shape, batching);
    int64_t rows = frit_elements_along(x->type.shape, FRIT_VIEW(others));
    int64_t terms = frit_elements_along(x->type.shape, contracting);
    x = frit_build_reshape(b, frit_build_transpose(b, x, FRIT_VIEW(order)), FRIT_INTS(batch, rows, terms));
    frit_ints high =
        FRIT_INTS(0, frit_round_up(rows, free_multiple) - rows, frit_round_up(terms, term_multiple) - terms);
    const frit_node *zero = frit_build_number(b, frit_scalar_type(x->type.dtype), 0);
    return frit_build_pad(b, x, zero, FRIT_INTS(0, 0, 0), high, FRIT_INTS(0, 0, 0));
}

static const frit_node *multiply_as_matrices(frit_builder *b, frit_node sketch, const frit_product *product) {
    const frit_dot_attrs *dot = sketch.attrs.dot;
    int group = sketch.type.dtype == FRIT_I32 ? FRIT_BYTE_GROUP : 1;
    const frit_node *operands[] = {
        as_matrices(b, sketch.operands[0], dot->lhs_batching_dimensions, dot->lhs_contracting_dimensions, 1, group),
        as_matrices(b, sketch.operands[1], dot->rhs_batching_dimensions, dot->rhs_contracting_dimensions, group,
                    group)};
    frit_dot_attrs attrs = {FRIT_INTS(0), FRIT_INTS(0), FRIT_INTS(2), FRIT_INTS(2),
                            .precision_config = dot->precision_config};
    sketch.attrs.dot = &attrs;
    const frit_node *sums = frit_build_like(b, &sketch, operands);
    sums = frit_build_slice_along(b, sums, 2, 0, frit_product_size(product, FRIT_ROLE_N));
    return frit_build_reshape(b, sums, sketch.type.shape);
}

const frit_node *frit_build_tensor_product(frit_builder *b, const frit_node *node) {
    frit_product product;
    frit_describe_product_node(node, &product);
    const frit_node *operands[] = {before_widening(node->operands[0], product.precision),
                                   before_widening(node->operands[1], product.precision)};
    frit_dtype narrow = operands[0]->type.dtype;
    bool is_dot = node->op == FRIT_OP_DOT;
    /* The library's convolutions have one type throughout. */
    bool has_floats = is_half(narrow) && product.sum_dtype == FRIT_F32 && (is_dot || node->type.dtype == narrow);
    bool has_bytes = is_dot && narrow == FRIT_I8 && frit_dtype_is(product.sum_dtype, FRIT_KIND_INTEGER) &&
                     !frit_may_overflow_byte_sums(&product);
    if (operands[1]->type.dtype != narrow || !(has_floats || has_bytes))
        return NULL;
    frit_node sketch = *node;
    sketch.type.dtype = has_floats ? FRIT_F32 : FRIT_I32;
    sketch.operands = operands;
    if (!is_dot || (frit_is_batch_of_matrices(&product) && (has_floats || frit_has_byte_groups(&product))))
        return frit_build_like(b, &sketch, operands);
    return multiply_as_matrices(b, sketch, &product);
}

static bool round_in_product(const frit_match *m) {
    const frit_node *sums = m->node->operands[0], *original = m->original->operands[0];
    frit_dtype narrow = m->node->type.dtype;
    if ((sums->op != FRIT_OP_DOT && sums->op != FRIT_OP_CONVOLUTION) || original->op != sums->op ||
        m->uses[original->id] > 1 || !is_half(narrow) || sums->operands[0]->type.dtype != narrow)
        return false;
    frit_node product = *sums;
    product.type.dtype = narrow;
    m->b->location = sums->location;
    return frit_replace(m, frit_build_like(m->b, &product, sums->operands));
}

static const frit_rule rules[] = {{FRIT_OP_CONVERT, "round-in-product", round_in_product}};

const frit_pass frit_round_products_pass = FRIT_PASS("round-products", rules);
