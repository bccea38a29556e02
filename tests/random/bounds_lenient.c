/* Unless strict, a product with a converted bool selects, a narrow product that is widened keeps its f32 sums, and a
 * sum with a masked or a sparse term may leave a -0 as it is. */
#include "random/bounds.h"

static bool is_view(const frit_node *node) {
    return frit_has_trait(node, FRIT_TRAIT_VIEW) && node->op != FRIT_OP_PAD && node->op != FRIT_OP_CONCATENATE;
}

static bool is_narrow_product(const frit_node *node) {
    return (node->op == FRIT_OP_DOT || node->op == FRIT_OP_CONVOLUTION) && frit_is_narrow_float(node->type.dtype) &&
           frit_is_narrow_float(node->operands[0]->type.dtype) && frit_is_narrow_float(node->operands[1]->type.dtype);
}

static bool widens(const frit_node *node) {
    return node->op == FRIT_OP_CONVERT && frit_dtype_is(node->type.dtype, FRIT_KIND_INEXACT) &&
           frit_dtypes[node->type.dtype].bits > frit_dtypes[node->operands[0]->type.dtype].bits;
}

static bool is_mask(const bounding *n, int operand) {
    return n->operands[operand].is_mask || n->node->operands[operand]->type.dtype == FRIT_BOOL;
}

bool bound_masked_product(const bounding *n, bounded *result) {
    frit_type type = n->node->type;
    if (n->node->op != FRIT_OP_MULTIPLY || !frit_dtype_is(type.dtype, FRIT_KIND_INEXACT) ||
        !(is_mask(n, 0) || is_mask(n, 1)))
        return false;
    int mask = !is_mask(n, 0);
    bounded x = n->operands[!mask];
    int64_t count = frit_type_elements(type), bytes = frit_dtypes[type.dtype].bytes;
    char *elements = frit_arena_copy(n->arena, x.elements, (size_t)(count * bytes));
    double *errors = filled(n, count, 0);
    bool has_any = false;
    for (int64_t place = 0; place < count; place++) {
        bool keeps = operand_value(n, mask, place) != 0;
        if (!keeps)
            frit_store_number(type.dtype, elements + place * bytes, 0);
        errors[place] = error_at(n->operands[mask], place) > 0 ? INFINITY : keeps ? error_at(x, place) : 0;
        has_any |= errors[place] > 0;
    }
    *result = (bounded){elements, has_any ? errors : NULL, .is_mask = x.is_mask, .has_filler = true};
    return true;
}

bool bound_widened_product(const bounding *n, const bounded *factors, bounded *result) {
    if (!widens(n->node) || !is_narrow_product(n->node->operands[0]))
        return false;
    frit_node product = *n->node->operands[0], conversion = *n->node;
    product.type.dtype = FRIT_F32;
    conversion.operands = (const frit_node *[]){&product};
    bounded sums = {0};
    bound_node(&(bounding){n->arena, .node = &product, .operands = factors}, &sums);
    bound_node(&(bounding){n->arena, .node = &conversion, .operands = &sums}, result);
    return true;
}

/* Whether a dot has no free dimension, and a mask on one side. */
static bool is_masked_inner_product(const bounding *n) {
    if (n->node->op != FRIT_OP_DOT)
        return false;
    return n->node->type.shape.count == n->node->attrs.dot->lhs_batching_dimensions.count &&
           (is_mask(n, 0) || is_mask(n, 1));
}

/* How far the narrow value may be from the sum that was rounded to it. The sum has the narrow value's error too. */
static double rounding_of(const bounding *n, int64_t place) {
    frit_dtype narrow = n->node->operands[0]->type.dtype;
    double size = cabs(operand_value(n, 0, place)) + error_at(n->operands[0], place);
    bool keeps_sign = frit_dtypes[narrow].specials != FRIT_SPECIALS_POWERS_OF_TWO;
    return keeps_sign && size < largest_of(narrow) ? ulp_of(narrow, size) : INFINITY;
}

static bool may_add_negative_zero(const bounding *n, int64_t place) {
    for (int k = 0; k < (n->node->op == FRIT_OP_SCATTER ? 1 : 2); k++) {
        double complex value = operand_value(n, k, place);
        if ((creal(value) == 0 && signbit(creal(value))) || (cimag(value) == 0 && signbit(cimag(value))) ||
            error_at(n->operands[k], place) > 0)
            return true;
    }
    return false;
}

/* A zero that a select or a pad puts in, or that an update leaves, need not be added. */
static void allow_either_zero(const bounding *n, bounded *result) {
    const frit_node *node = n->node;
    bool scatters = node->op == FRIT_OP_SCATTER && node->result_count == 1;
    if (node->op != FRIT_OP_ADD && node->op != FRIT_OP_SUBTRACT && !scatters)
        return;
    frit_type type = frit_result_type(node, 0);
    bool has_filler = n->operands[node->operand_count - 1].has_filler || (!scatters && n->operands[0].has_filler);
    if (!has_filler || !frit_dtype_is(type.dtype, FRIT_KIND_INEXACT))
        return;
    double *errors = filled(n, frit_type_elements(type), 0);
    bool has_any = false;
    for (int64_t place = 0; place < frit_type_elements(type); place++) {
        double complex value = frit_load_complex(type.dtype, element_at(type.dtype, result->elements, place));
        bool has_zero = creal(value) == 0 || (frit_dtype_is(type.dtype, FRIT_KIND_COMPLEX) && cimag(value) == 0);
        errors[place] = fmax(error_at(*result, place), has_zero && may_add_negative_zero(n, place) ? EITHER_ZERO : 0);
        has_any |= errors[place] > 0;
    }
    result->errors = has_any ? errors : NULL;
}

static void note_filler(const bounding *n, bounded *results) {
    const frit_node *node = n->node;
    bool has_filler = node->op == FRIT_OP_SELECT || node->op == FRIT_OP_PAD || node->op == FRIT_OP_CASE ||
                      node->op == FRIT_OP_WHILE || frit_has_trait(node, FRIT_TRAIT_UPDATES);
    for (int k = 0; k < node->operand_count && frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE | FRIT_TRAIT_VIEW); k++)
        has_filler |= n->operands[k].has_filler || is_mask(n, k);
    for (int i = 0; i < frit_result_count(node); i++)
        results[i].has_filler |= has_filler;
}

void allow_leniency(const bounding *n, bounded *result) {
    const frit_node *node = n->node;
    allow_either_zero(n, result);
    note_filler(n, result);
    if (frit_has_trait(node, FRIT_TRAIT_MANY) || !node->operand_count)
        return;
    bool has_zero = frit_dtypes[node->type.dtype].specials != FRIT_SPECIALS_POWERS_OF_TWO;
    result->is_mask = (is_view(node) || node->op == FRIT_OP_CONVERT) && is_mask(n, 0) && has_zero;
    result->is_narrow_product = is_narrow_product(node) || (is_view(node) && n->operands[0].is_narrow_product);
    bool may_be_unrounded = widens(node) && n->operands[0].is_narrow_product;
    if (!may_be_unrounded && !is_masked_inner_product(n))
        return;
    int64_t count = frit_type_elements(node->type);
    double *errors = filled(n, count, 0);
    for (int64_t place = 0; place < count; place++) {
        double size = cabs(frit_load_complex(node->type.dtype, element_at(node->type.dtype, result->elements, place)));
        double extra = may_be_unrounded ? 2 * rounding_of(n, place) : isfinite(size) ? 0 : INFINITY;
        errors[place] = error_at(*result, place) + extra;
    }
    result->errors = errors;
}
