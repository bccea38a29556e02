/* Emits whole kernels: their arguments, and the part of the grid that one call computes. */
#include "lower/emission/emission.h"

frit_value frit_emit_argument(frit_emitter *e, int number) {
    return frit_emit(e, (frit_instruction){.op = FRIT_K_ARGUMENT, .type = FRIT_T_INDEX, .immediate = number});
}

frit_emission frit_begin_emission(frit_emitter *e, const frit_function *function, const frit_array *const *arrays) {
    frit_emission em = {.arena = e->arena,
                        .e = e,
                        .x = FRIT_NEW(e->arena, frit_indexer),
                        .arrays = arrays,
                        .active = 1,
                        .reduced = FRIT_ARRAY(e->arena, const frit_element *, function->node_count),
                        .is_stored = frit_stored_nodes(e->arena, function)};
    em.x->arena = e->arena;
    return em;
}

/* For a kernel that is this one function, and whose first arguments are the addresses of its arrays. */
static frit_emission begin_kernel(frit_emitter *e, const frit_function *function) {
    int count = function->parameter_count + function->result_count;
    const frit_array **arrays = FRIT_ARRAY(e->arena, const frit_array *, count);
    for (int i = 0; i < count; i++) {
        frit_array array = {.address = frit_emit_argument(e, i)};
        array.elements = i < function->parameter_count ? frit_type_elements(function->nodes[i]->type) : 0;
        arrays[i] = FRIT_COPY(e->arena, frit_array, &array, 1);
    }
    return frit_begin_emission(e, function, arrays);
}

static frit_value scaled(frit_emitter *e, frit_value high, int64_t base, frit_value low) {
    return frit_emit2(e, FRIT_K_ADD, frit_emit2(e, FRIT_K_MUL, high, frit_emit_bits(e, FRIT_T_INDEX, base)), low);
}

/* Takes the last digit off a number. */
static frit_value take_digit(frit_emitter *e, frit_value *number, int64_t base) {
    frit_value whole = *number;
    *number = frit_emit_with(e, FRIT_K_QUOTIENT, whole, base);
    return scaled(e, *number, -base, whole);
}

/* The row-major number of the element that comes `item`-th in the order of the tiles. An item beyond the edge of the
 * array gets a number past the last. */
static frit_value tiled_element(frit_emitter *e, frit_value item, frit_grid_tiles t) {
    frit_value column = take_digit(e, &item, t.side), row = take_digit(e, &item, t.side);
    column = scaled(e, take_digit(e, &item, frit_ceil_div(t.columns, t.side)), t.side, column);
    frit_value between = take_digit(e, &item, t.between);
    row = scaled(e, take_digit(e, &item, frit_ceil_div(t.rows, t.side)), t.side, row);
    frit_value place = scaled(e, scaled(e, scaled(e, item, t.rows, row), t.between, between), t.columns, column);
    frit_value outside =
        frit_emit2(e, FRIT_K_OR, frit_emit2(e, FRIT_K_LT, frit_emit_bits(e, FRIT_T_INDEX, t.rows - 1), row),
                   frit_emit2(e, FRIT_K_LT, frit_emit_bits(e, FRIT_T_INDEX, t.columns - 1), column));
    return frit_emit2(e, FRIT_K_OR, place,
                      frit_emit2(e, FRIT_K_AND, outside, frit_emit_bits(e, FRIT_T_INDEX, FRIT_MAX_ELEMENTS)));
}

static const frit_value *emit_box(frit_emitter *e, int rank, int first_argument) {
    frit_value *bounds = FRIT_ARRAY(e->arena, frit_value, 2 * rank + 1);
    for (int i = 0; i < 2 * rank; i++)
        bounds[i] = frit_emit_argument(e, first_argument + i);
    return bounds;
}

/* For a grid of boxes, a begin and an end for each of its loops. For the other kinds, the one trip of each. */
static const frit_value *emit_grid(frit_emitter *e, const frit_schedule *schedule, int first_argument) {
    const frit_kernel_grid *grid = &schedule->grid;
    if (grid->kind == FRIT_GRID_OF_BOXES)
        return emit_box(e, grid->rank, first_argument);
    frit_value *values = FRIT_ARRAY(e->arena, frit_value, grid->rank + 1);
    frit_value item = frit_emit_argument(e, first_argument);
    for (int level = grid->rank - 1; level > 0; level--)
        values[level] = take_digit(e, &item, schedule->loops[level].extent);
    values[0] = grid->tiles.side ? tiled_element(e, item, grid->tiles) : item;
    return values;
}

/* As an INDEX. A result that overwrites an input is in the cache already. */
static frit_value can_stream(const frit_emission *em, const frit_function *nest) {
    frit_emitter *e = em->e;
    frit_value zero = frit_emit_bits(e, FRIT_T_INDEX, 0), obstacles = zero;
    for (int i = nest->parameter_count; i < nest->parameter_count + nest->result_count; i++) {
        frit_value result = em->arrays[i]->address;
        frit_value offset = frit_emit2(e, FRIT_K_AND, result, frit_emit_bits(e, FRIT_T_INDEX, FRIT_ALIGNMENT - 1));
        obstacles = frit_emit2(e, FRIT_K_OR, obstacles, offset);
        for (int k = 0; k < nest->parameter_count; k++)
            obstacles = frit_emit2(e, FRIT_K_OR, obstacles, frit_emit2(e, FRIT_K_EQ, result, em->arrays[k]->address));
    }
    return frit_emit2(e, FRIT_K_EQ, obstacles, zero);
}

/* Only the addresses show whether it can stream, so the kernel has its loops twice. */
static void emit_streaming_loops(const frit_emission *outer, const frit_domain *domain, const frit_schedule *schedule,
                                 const frit_value *grid) {
    frit_emitter *e = outer->e;
    frit_value can = can_stream(outer, domain->nest);
    for (int streams = 0; streams < 2; streams++) {
        frit_emit_if(e, streams ? can : frit_emit2(e, FRIT_K_EQ, can, frit_emit_bits(e, FRIT_T_INDEX, 0)));
        frit_emission em = frit_begin_emission(e, domain->nest, outer->arrays);
        em.streams = streams;
        frit_emit_loops(&em, domain, schedule, grid);
        frit_emit_end(e);
    }
}

void frit_emit_nest_kernel(frit_emitter *e, const frit_domain *domain, const frit_schedule *schedule) {
    const frit_function *nest = domain->nest;
    frit_emission em = begin_kernel(e, nest);
    const frit_value *grid = emit_grid(e, schedule, nest->parameter_count + nest->result_count);
    frit_schedule loops = *schedule;
    if (schedule->grid.rank && schedule->grid.owned_elements) {
        em.owned = grid;
        loops.grid.rank = 0;
    }
    if (schedule->streams)
        emit_streaming_loops(&em, domain, schedule, grid);
    else
        frit_emit_loops(&em, domain, &loops, grid);
}

void frit_emit_thin_kernel(frit_emitter *e, const frit_domain *domain, const frit_thin_schedule *schedule) {
    const frit_function *nest = domain->nest;
    frit_emission em = begin_kernel(e, nest);
    e->is_ordered = true;
    frit_emit_thin_loops(&em, domain, schedule,
                         emit_box(e, FRIT_THIN_GRID_RANK, nest->parameter_count + nest->result_count));
}

void frit_emit_region_kernel(frit_emitter *e, const frit_function *region) {
    frit_emission em = begin_kernel(e, region);
    const frit_index *first = frit_index_constant(em.x, 0);
    frit_element *elements = FRIT_ARRAY(e->arena, frit_element, region->parameter_count + region->result_count);
    for (int i = 0; i < region->parameter_count; i++)
        elements[i] = frit_load_element(&em, em.arrays[i], region->nodes[i]->type.dtype, first, false);
    frit_apply_region(&em, region, elements, elements);
    for (int i = 0; i < region->result_count; i++)
        frit_store_element(&em, em.arrays[region->parameter_count + i], region->results[i]->type.dtype, first,
                           elements[i]);
}
