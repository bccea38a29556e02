/* Emits the element of a node at a position, by asking for the elements of its operands, down to the loads. So the
 * values inside a nest never exist as arrays. Each element is emitted once while it is in scope.
 *
 *     add(x, transpose(y)) at [i, j]   ->   a = load x[i, j];  b = load y[j, i];  add a, b */
#include "lower/emission/emission.h"
#include "plan/nest.h"

enum {
    /* Only a region can hold a long reduction that is not the nest's own, and there it has to be unrolled. */
    MAX_UNROLLED_IN_REGION = 1024,
    /* Of the recursion through a region's operands. Fusion bounds the size of a nest, but not that of its regions. */
    MAX_DEPTH_IN_REGION = 1024,
};

typedef struct known_value {
    const frit_node *node;
    const frit_index *flat;
    int frame;
    int lanes;              /* That were active, if the position varies: a gather fills no others. */
    frit_element *elements; /* One for each result. */
} known_value;

static const frit_element *elements_at(frit_emission *em, const frit_node *node, frit_position position);

frit_element frit_element_at(frit_emission *em, const frit_node *node, frit_position position) {
    return *elements_at(em, node, position);
}

void frit_apply_region(frit_emission *em, const frit_function *region, const frit_element *arguments,
                       frit_element *results) {
    const frit_element *outer_arguments = em->arguments;
    int outer_frame = em->frame;
    em->arguments = FRIT_COPY(em->arena, frit_element, arguments, region->parameter_count);
    em->frame = ++em->frames;
    frit_position scalar = frit_scalar_position(em->x);
    /* The scalars of a long region are emitted in order, so that each finds its operands known. */
    for (int i = 0; region->node_count > MAX_DEPTH_IN_REGION && i < region->node_count; i++)
        if (!region->nodes[i]->type.shape.count && region->nodes[i]->type.dtype != FRIT_TOKEN)
            frit_element_at(em, region->nodes[i], scalar);
    for (int i = 0; i < region->result_count; i++)
        results[i] = frit_element_at(em, region->results[i], scalar);
    em->arguments = outer_arguments;
    em->frame = outer_frame;
}

void frit_add_term(frit_emission *em, const frit_node *reduce, frit_element *arguments) {
    const frit_node *x = reduce->operands[0];
    while (frit_has_trait(x, FRIT_TRAIT_VIEW) && x->operand_count == 1)
        x = x->operands[0];
    /* In the last vector of a row, the term may be a select between the product and nothing. */
    const frit_instruction *term = frit_instruction_of(em->e, arguments[reduce->result_count].real);
    if (frit_is_unrounded_product(x) && term->op == FRIT_K_MUL && term->type & FRIT_T_FLOATS)
        arguments[0].real = frit_emit3(em->e, FRIT_K_FMA, term->a, term->b, arguments[0].real);
    else
        frit_apply_region(em, reduce->regions[0], arguments, arguments);
}

static void unroll_reduction(frit_emission *em, const frit_node *node, frit_position position, frit_element *results) {
    int count = node->result_count;
    int64_t length = frit_reduced_length(node);
    if (length > MAX_UNROLLED_IN_REGION)
        frit_fail_at(node, FRIT_UNIMPLEMENTED, "inside the region of another op, at most %d elements can be reduced",
                     MAX_UNROLLED_IN_REGION);
    frit_element *arguments = FRIT_ARRAY(em->arena, frit_element, 2 * count);
    for (int i = 0; i < count; i++)
        arguments[i] = frit_element_at(em, node->operands[count + i], frit_scalar_position(em->x));
    for (int64_t t = 0; t < length; t++) {
        frit_position term = frit_term_position(em->x, node, position, frit_index_constant(em->x, t));
        for (int i = 0; i < count; i++)
            arguments[count + i] = frit_element_at(em, node->operands[i], term);
        frit_add_term(em, node, arguments);
    }
    memcpy(results, arguments, (size_t)count * sizeof *results);
}

static frit_element iota_element(frit_emission *em, const frit_node *iota, frit_position position) {
    const frit_index *index = position.at[iota->attrs.iota->iota_dimension];
    frit_value count = frit_emit_index_vector(em->e, index);
    frit_dtype dtype = frit_is_wide(frit_type_of(em->e, count)) ? FRIT_I64 : FRIT_I32;
    return frit_convert_element(em->e, dtype, iota->type.dtype, (frit_element){count, 0});
}

static frit_element constant_element(frit_emission *em, const frit_node *node, frit_position position) {
    const char *data = node->attrs.constant->value.data;
    if (!position.flat->count)
        return frit_constant_element(em->e, node->type.dtype,
                                     data + position.flat->constant * frit_dtypes[node->type.dtype].bytes);
    frit_value table = frit_emit_table(em->e, (frit_str){data, (size_t)frit_type_bytes(node->type)});
    return frit_load_element(em, &(frit_array){.address = table}, node->type.dtype, position.flat, false);
}

static frit_element elementwise_element(frit_emission *em, const frit_node *node, frit_position position) {
    frit_element operands[3];
    frit_value parts[2 * FRIT_COUNT(operands)];
    int count = 0;
    for (int k = 0; k < node->operand_count; k++) {
        operands[k] = frit_element_at(em, node->operands[k], position);
        parts[count++] = operands[k].real;
        parts[count++] = operands[k].imag;
    }
    struct frit_scope *suspended = frit_suspend_scope(em->e, parts, count);
    frit_element element = frit_emit_elementwise(em->e, node, operands);
    frit_resume_scope(em->e, suspended);
    return element;
}

static frit_element compute_element(frit_emission *em, const frit_node *node, frit_position position) {
    if (frit_has_trait(node, FRIT_TRAIT_ELEMENTWISE))
        return elementwise_element(em, node, position);
    if (frit_is_lowered_as_view(node))
        return frit_view_element(em, node, position);
    switch (node->op) {
    case FRIT_OP_PARAMETER: return frit_load_element(em, em->arrays[node->id], node->type.dtype, position.flat, false);
    case FRIT_OP_CONSTANT: return constant_element(em, node, position);
    case FRIT_OP_IOTA: return iota_element(em, node, position);
    default:
        frit_fail_at(node, FRIT_UNIMPLEMENTED,
                     "this op cannot be used inside the region of a reduction, a scatter or a sort");
    }
}

static frit_element opaque_element(frit_emitter *e, frit_element element) {
    frit_value real = frit_emit_opaque(e, element.real);
    return (frit_element){real, frit_emit_opaque(e, element.imag)};
}

static bool same_value(const void *item, const void *key) {
    const known_value *a = item, *b = key;
    return a->node == b->node && a->flat == b->flat && a->frame == b->frame && a->lanes == b->lanes;
}

static bool is_in_scope(const frit_emission *em, const known_value *known) {
    for (int i = 0; i < frit_result_count(known->node); i++)
        if (!frit_in_scope(em->e, known->elements[i].real) || !frit_in_scope(em->e, known->elements[i].imag))
            return false;
    return true;
}

static const frit_element *elements_at(frit_emission *em, const frit_node *node, frit_position position) {
    node = frit_skip_barriers(node);
    if (node->op == FRIT_OP_RESULT)
        return elements_at(em, node->operands[0], position) + node->attrs.position->index;
    if (em->frame && node->op == FRIT_OP_PARAMETER)
        return &em->arguments[node->id];
    if (!em->frame && em->reduced[node->id])
        return em->reduced[node->id];

    known_value key = {node, position.flat, em->frame, position.flat->varying ? em->active : 0, NULL};
    uint64_t hash = frit_hash_word((uint64_t)node->id << 32 | (uint32_t)em->frame, (uintptr_t)position.flat);
    known_value *known = frit_table_find(&em->known, hash, same_value, &key);
    if (known && is_in_scope(em, known))
        return known->elements;
    if (!known) {
        key.elements = FRIT_ARRAY(em->arena, frit_element, frit_result_count(node));
        known = FRIT_COPY(em->arena, known_value, &key, 1);
        frit_table_add(em->arena, &em->known, hash, known);
    }
    if (em->frame && ++em->depth_in_region > MAX_DEPTH_IN_REGION)
        frit_fail_at(node, FRIT_UNIMPLEMENTED,
                     "inside the region of another op, at most %d ops on arrays can be chained", MAX_DEPTH_IN_REGION);
    if (node->op == FRIT_OP_REDUCE)
        unroll_reduction(em, node, position, known->elements);
    else
        known->elements[0] = compute_element(em, node, position);
    em->depth_in_region -= em->frame != 0;
    bool is_opaque = frit_must_be_opaque(node, !em->frame && em->is_stored[node->id]);
    for (int i = 0; is_opaque && i < frit_result_count(node); i++)
        known->elements[i] = opaque_element(em->e, known->elements[i]);
    return known->elements;
}
