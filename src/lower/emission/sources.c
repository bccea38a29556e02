/* Emits the element of a view. Where the ranges of the indices do not settle which source has it, every candidate is
 * read, at a position that is clamped into bounds, and a select picks one:
 *
 *     pad(x, p, low=2) at [i]   ->   select(i - 2 >= 0, load x[max(i - 2, 0)], p)
 *
 * That is always right. The scheduler splits loops so that it is seldom needed. It cannot do so for a roll by a
 * distance that is only known at run time, so there a branch finds the vectors that lie within one part. */
#include "ir/identity.h"
#include "lower/emission/emission.h"

enum { MAX_BRANCHED_PARTS = 4 };

typedef struct start_reader {
    frit_emission *em;
    frit_value fits; /* If there is one, it is narrowed to where clamping changed no start. */
} start_reader;

/* A start is clamped before it becomes an index, so no access can stray. */
static const frit_index *read_start(void *context, frit_start where) {
    start_reader *reader = context;
    frit_emission *em = reader->em;
    const frit_node *indices = where.indices;
    frit_position position = where.position;
    int64_t limit = where.limit;
    frit_emitter *e = em->e;
    frit_dtype dtype = indices->type.dtype;
    frit_element element = frit_element_at(em, indices, position);
    if (dtype != FRIT_U64 && limit >= INT32_MAX)
        element = frit_convert_element(e, dtype, FRIT_I64, element);
    frit_value start = element.real;
    /* An unsigned start that looks negative is past the limit. */
    if (dtype == FRIT_U64 || dtype == FRIT_U32)
        start = frit_emit_select(e, frit_emit2(e, FRIT_K_LT, start, frit_emit_bits(e, frit_type_of(e, start), 0)),
                                 frit_emit_bits(e, frit_type_of(e, start), limit + 1), start);
    /* In a region even a scalar can differ from lane to lane, as the region's arguments do. */
    bool varying = position.flat->varying || (em->frame && frit_instruction_of(e, start)->varying);
    if (!varying)
        start = frit_emit1(e, FRIT_K_FIRST_LANE, start);
    frit_value_type type = frit_type_of(e, start);
    frit_value clamped = frit_emit2(e, FRIT_K_MIN, frit_emit2(e, FRIT_K_MAX, start, frit_emit_bits(e, type, 0)),
                                    frit_emit_bits(e, type, limit));
    if (reader->fits) {
        frit_value_type mask_type = varying ? FRIT_T_I32 : FRIT_T_INDEX;
        reader->fits = frit_emit2(e, FRIT_K_AND, frit_emit_convert(e, reader->fits, mask_type),
                                  frit_emit_convert(e, frit_emit2(e, FRIT_K_EQ, start, clamped), mask_type));
    }
    if (frit_instruction_of(e, clamped)->op == FRIT_K_CONSTANT)
        return frit_index_constant(em->x, frit_instruction_of(e, clamped)->immediate);
    return frit_index_leaf(
        em->x,
        (frit_atom){
            .kind = FRIT_ATOM_DATA, .max = limit, .loops = position.flat->loops, .varying = varying, .value = clamped});
}

static frit_view_mapper mapper_of(start_reader *reader) {
    return (frit_view_mapper){.x = reader->em->x, .clamps = true, .read_start = read_start, .context = reader};
}

frit_position frit_emit_updated_position(frit_emission *em, const frit_node *update, frit_position position,
                                         frit_value *fits) {
    start_reader reader = {em, fits ? frit_emit_bits(em->e, FRIT_T_INDEX, -1) : 0};
    frit_view_mapper mapper = mapper_of(&reader);
    position = frit_updated_position(&mapper, update, position);
    if (fits)
        *fits = reader.fits;
    return position;
}

/* A mask of where all the source's tests hold, or 0 if it has none. */
static frit_value emit_tests(frit_emitter *e, const frit_view_source *source) {
    frit_value mask = 0;
    for (int i = 0; i < source->tests.count; i++) {
        frit_value test = frit_emit_index(e, source->tests.at[i]);
        frit_value holds = frit_emit2(e, FRIT_K_LT, frit_emit_bits(e, frit_type_of(e, test), -1), test);
        holds = frit_emit_convert(e, holds, FRIT_T_I32);
        mask = mask ? frit_emit2(e, FRIT_K_AND, mask, holds) : holds;
    }
    return mask;
}

static frit_element source_element(frit_emission *em, frit_view_source source) {
    return frit_element_at(em, source.node, source.position);
}

static frit_element concatenated_element(frit_emission *em, const frit_view_mapper *mapper, const frit_node *node,
                                         frit_position position) {
    frit_element element = {0};
    frit_view_source part;
    for (frit_part_cursor cursor = {0}; frit_next_part(mapper, node, position, &cursor, &part);) {
        frit_value mask = emit_tests(em->e, &part);
        frit_element later = source_element(em, part);
        element = mask ? frit_select_element(em->e, mask, later, element) : later;
    }
    return element;
}

static bool is_just_loaded(const frit_node *node) {
    while (frit_has_trait(node, FRIT_TRAIT_VIEW) && node->op != FRIT_OP_PAD && node->op != FRIT_OP_CONCATENATE)
        node = node->operands[0];
    return node->op == FRIT_OP_PARAMETER;
}

/* Whether the lanes run along a concatenation of a few arrays, from a start that is data. */
static bool is_rolled(const frit_emission *em, const frit_node *node, const frit_index *index) {
    bool has_start = false;
    for (int i = 0; i < index->count; i++) {
        const frit_atom *atom = index->terms[i].atom;
        if (atom->varying && atom->kind != FRIT_ATOM_LANE)
            return false;
        has_start |= atom->kind == FRIT_ATOM_DATA;
    }
    const frit_index *lanes = frit_index_varying_part(em->x, index);
    for (int k = 0; has_start && k < node->operand_count; k++)
        has_start = is_just_loaded(node->operands[k]) &&
                    node->operands[k]->type.shape.at[node->attrs.axis->dimension] > 2 * (lanes->max - lanes->min);
    return has_start && index->varying && em->e->has_permutes && !em->frame &&
           node->operand_count <= MAX_BRANCHED_PARTS && node->type.dtype != FRIT_BOOL;
}

static void set_element(frit_emitter *e, frit_element variables, frit_element element) {
    frit_emit2(e, FRIT_K_SET, variables.real, element.real);
    if (variables.imag)
        frit_emit2(e, FRIT_K_SET, variables.imag, element.imag);
}

static frit_element rolled_element(frit_emission *em, const frit_view_mapper *mapper, const frit_node *node,
                                   frit_position position) {
    frit_emitter *e = em->e;
    int64_t axis = node->attrs.axis->dimension, start = 0;
    const frit_index *lanes = frit_index_varying_part(em->x, position.at[axis]);
    lanes = frit_index_affine(em->x, lanes, 1, -lanes->min);
    frit_value lowest = frit_emit_index(e, frit_index_add(em->x, position.at[axis], -1, lanes));
    frit_value zero = frit_emit_bits(e, FRIT_T_INDEX, 0), is_within_any = zero;
    frit_element blank = frit_constant_element(e, node->type.dtype, &(frit_element_storage){.parts = {0, 0}});
    frit_element result = {frit_emit_variable(e, blank.real, true),
                           blank.imag ? frit_emit_variable(e, blank.imag, true) : 0};
    for (int k = 0; k < node->operand_count; start += node->operands[k++]->type.shape.at[axis]) {
        frit_ints shape = node->operands[k]->type.shape;
        int64_t room = shape.at[axis] - 1 - lanes->max;
        frit_value offset = frit_emit2(e, FRIT_K_SUB, lowest, frit_emit_bits(e, FRIT_T_INDEX, start));
        frit_value clamped =
            frit_emit2(e, FRIT_K_MIN, frit_emit2(e, FRIT_K_MAX, offset, zero), frit_emit_bits(e, FRIT_T_INDEX, room));
        frit_value is_within = frit_emit2(e, FRIT_K_EQ, offset, clamped);
        const frit_index **at = FRIT_COPY(em->arena, const frit_index *, position.at, shape.count);
        frit_atom first = {.kind = FRIT_ATOM_DATA, .max = room, .loops = at[axis]->loops, .value = clamped};
        at[axis] = frit_index_add(em->x, lanes, 1, frit_index_leaf(em->x, first));
        frit_emit_if(e, is_within);
        set_element(e, result, frit_element_at(em, node->operands[k], frit_position_at(em->x, shape, at)));
        frit_emit_end(e);
        is_within_any = frit_emit2(e, FRIT_K_OR, is_within_any, is_within);
    }
    frit_emit_if(e, frit_emit2(e, FRIT_K_EQ, is_within_any, zero));
    set_element(e, result, concatenated_element(em, mapper, node, position));
    frit_emit_end(e);
    return (frit_element){frit_emit1(e, FRIT_K_GET, result.real),
                          result.imag ? frit_emit1(e, FRIT_K_GET, result.imag) : 0};
}

frit_element frit_view_element(frit_emission *em, const frit_node *node, frit_position position) {
    start_reader reader = {em, 0};
    frit_view_mapper mapper = mapper_of(&reader);
    if (node->op == FRIT_OP_CONCATENATE && is_rolled(em, node, position.at[node->attrs.axis->dimension]))
        return rolled_element(em, &mapper, node, position);
    if (node->op == FRIT_OP_CONCATENATE)
        return concatenated_element(em, &mapper, node, position);
    frit_view_source source = frit_main_source(&mapper, node, position);
    if (!source.node)
        return source_element(em, frit_fallback_source(&mapper, node, position));
    frit_value mask = emit_tests(em->e, &source);
    frit_element element = source_element(em, source);
    if (!mask)
        return element;
    return frit_select_element(em->e, mask, element, source_element(em, frit_fallback_source(&mapper, node, position)));
}
