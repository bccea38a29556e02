/* Emits the element of a view. Where the ranges of the indices do not settle which source has it, every candidate is
 * read, at a position that is clamped into bounds, and a select picks one:
 *
 *     pad(x, p, low=2) at [i]   ->   select(i - 2 >= 0, load x[max(i - 2, 0)], p)
 *
 * That is always right. The scheduler splits loops so that it is seldom needed. */
#include "lower/emission/emission.h"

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

frit_element frit_view_element(frit_emission *em, const frit_node *node, frit_position position) {
    start_reader reader = {em, 0};
    frit_view_mapper mapper = mapper_of(&reader);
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
