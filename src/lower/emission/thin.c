/* Emits a nest of thin products under its schedule. By terms, with a tile of 2 columns and 1 row:
 *
 *     for n:  s0 = s1 = 0
 *             for k:  a = x[k + lane];  s0 += a * decode(w[2*n, k + lane]);  s1 += a * decode(w[2*n + 1, k + lane])
 *             store y[2*n + lane], 2 lanes:  [sum of the lanes of s0, sum of the lanes of s1]
 *
 * By columns the lanes are results already, and a row's element is the same in all of them. Either way, what follows
 * the sums is vectorized along the columns. */
#include "lower/emission/emission.h"
#include "lower/tabulate.h"
#include "plan/nest.h"

/* The part of an axis that the current trip covers. */
typedef struct extent {
    const frit_index *start, *trip;
    int64_t size;
} extent;

/* A place in the tile: for each axis, how many vectors or elements it is from the tile's start. */
typedef struct place {
    int at[FRIT_THIN_AXES];
} place;

typedef struct thin_emitter {
    frit_emission *em;
    const frit_domain *domain;
    const frit_thin_schedule *schedule;
    const frit_value *grid;
    extent tile[FRIT_THIN_AXES];
    /* The tile's sums, in the order of `number_of_sum`: their variables, and within a trip their values. */
    frit_value *variables, *sums;
    int sum_count;
} thin_emitter;

static void emit_axis(thin_emitter *t, frit_thin_axis axis);

static int step_of(const thin_emitter *t, frit_thin_axis axis) {
    return axis == frit_vectorized_axis(t->schedule) ? t->schedule->lanes : 1;
}

static int copies_of(const thin_emitter *t, frit_thin_axis axis) {
    return (int)frit_ceil_div(t->tile[axis].size, step_of(t, axis));
}

/* Goes through the places along these axes, the last fastest. After the last place, returns false at the first. */
static bool next_place(const thin_emitter *t, place *p, frit_ints axes) {
    for (int i = axes.count - 1; i >= 0; i--) {
        if (++p->at[axes.at[i]] < copies_of(t, (frit_thin_axis)axes.at[i]))
            return true;
        p->at[axes.at[i]] = 0;
    }
    return false;
}

/* Of the first of a result's chains. */
static int number_of_sum(const thin_emitter *t, int reduction, place p) {
    int number = reduction;
    for (frit_thin_axis axis = FRIT_THIN_COLUMN; axis <= FRIT_THIN_ROW; axis++)
        number = number * copies_of(t, axis) + p.at[axis];
    return number * t->schedule->chains;
}

/* Gives the index along each dimension of the terms, with lanes along one axis, and sets how many are active. */
static void find_indices(thin_emitter *t, place p, frit_thin_axis vectorized, const frit_index **at) {
    frit_indexer *x = t->em->x;
    for (frit_thin_axis axis = 0; axis < FRIT_THIN_AXES; axis++) {
        int64_t offset = (int64_t)p.at[axis] * step_of(t, axis);
        const frit_index *index = frit_index_affine(x, t->tile[axis].start, 1, offset);
        if (axis == vectorized) {
            t->em->active = (int)frit_min(t->tile[axis].size - offset, t->schedule->lanes);
            frit_atom lane = {.kind = FRIT_ATOM_LANE, .max = t->em->active - 1, .varying = true};
            index = frit_index_add(x, index, 1, frit_index_leaf(x, lane));
        }
        at[frit_thin_dimension(t->schedule->by_columns, axis)] = index;
    }
}

/* Of the rows or the weights. Lanes past the last term are 0. */
static frit_value emit_factor(thin_emitter *t, const frit_node *factor, place p, frit_noted_loads *loads) {
    frit_emission *em = t->em;
    frit_emitter *e = em->e;
    const frit_index **at = FRIT_ARRAY(em->arena, const frit_index *, FRIT_THIN_AXES);
    find_indices(t, p, frit_vectorized_axis(t->schedule), at);
    em->loads = loads;
    frit_value value = frit_element_at(em, factor, frit_position_at(em->x, factor->type.shape, at)).real;
    em->loads = NULL;
    value = frit_tabulate(e, value);
    if (t->schedule->by_columns || em->active == e->lanes)
        return value;
    frit_value is_active = frit_emit2(e, FRIT_K_LT, frit_emit_lane(e), frit_emit_bits(e, FRIT_T_I32, em->active));
    return frit_emit_select(e, is_active, value, frit_emit_bits(e, frit_type_of(e, value), 0));
}

static frit_value multiply_add(frit_emitter *e, frit_value a, frit_value b, frit_value sum) {
    if (frit_type_of(e, a) & FRIT_T_FLOATS)
        return frit_emit3(e, FRIT_K_FMA, a, b, sum);
    return frit_emit2(e, FRIT_K_ADD, sum, frit_emit2(e, FRIT_K_MUL, a, b));
}

/* Adds one term, or one vector of them, to each sum of the tile. Of the rows and the weights, the fewer are kept in
 * registers while the others pass. */
static void emit_term(thin_emitter *t, place p, int chain, frit_noted_loads *loads) {
    frit_emission *em = t->em;
    int reductions = t->domain->reductions.count, rows = copies_of(t, FRIT_THIN_ROW);
    int subcolumns = copies_of(t, FRIT_THIN_SUBCOLUMN), columns = copies_of(t, FRIT_THIN_COLUMN) * subcolumns;
    int weights = reductions * columns;
    frit_value *decoded = FRIT_ARRAY(em->arena, frit_value, weights);
    frit_value *elements = FRIT_ARRAY(em->arena, frit_value, reductions * rows);
    for (int i = 0; i < weights * rows; i++) {
        int weight = rows <= weights ? i / rows : i % weights, r = weight / columns;
        p.at[FRIT_THIN_ROW] = rows <= weights ? i % rows : i / weights;
        p.at[FRIT_THIN_COLUMN] = weight % columns / subcolumns;
        p.at[FRIT_THIN_SUBCOLUMN] = weight % subcolumns;
        const frit_node *const *factors = t->domain->reductions.at[r]->operands[0]->operands;
        frit_value *element = &elements[r * rows + p.at[FRIT_THIN_ROW]];
        if (!decoded[weight])
            decoded[weight] = emit_factor(t, factors[1], p, loads);
        if (!*element)
            *element = emit_factor(t, factors[0], p, NULL);
        frit_value *sum = &t->sums[number_of_sum(t, r, p) + chain];
        *sum = multiply_add(em->e, *element, decoded[weight], *sum);
    }
}

static void prefetch(thin_emitter *t, frit_noted_loads loads) {
    const frit_thin_schedule *s = t->schedule;
    frit_thin_axis level = !s->by_columns                    ? FRIT_THIN_COLUMN
                           : s->extents[FRIT_THIN_SPLIT] > 1 ? FRIT_THIN_SPLIT
                                                             : FRIT_THIN_BATCH;
    const frit_index *trip = frit_index_constant(t->em->x, 0);
    int64_t trips = 1;
    for (frit_thin_axis axis = FRIT_THIN_AXES - 1; axis > level; axis--) {
        trip = frit_index_add(t->em->x, trip, trips, t->tile[axis].trip);
        trips *= frit_ceil_div(s->extents[axis], s->spans[axis]);
    }
    frit_emit_prefetches(t->em, loads, (int)level, trip, trips);
}

static void read_sums(const thin_emitter *t) {
    for (int i = 0; i < t->sum_count; i++)
        t->sums[i] = frit_emit1(t->em->e, FRIT_K_GET, t->variables[i]);
}

static void emit_terms(thin_emitter *t) {
    frit_noted_loads loads = {0};
    place p = {0};
    int number = 0;
    read_sums(t);
    do
        emit_term(t, p, number++ % t->schedule->chains, &loads);
    while (next_place(t, &p, FRIT_INTS(FRIT_THIN_GROUP, FRIT_THIN_TERM, FRIT_THIN_CODE)));
    for (int i = 0; i < t->sum_count; i++)
        frit_emit2(t->em->e, FRIT_K_SET, t->variables[i], t->sums[i]);
    if (t->schedule->prefetches)
        prefetch(t, loads);
}

static frit_value add_chains(thin_emitter *t, const frit_value *sums, int count) {
    if (count == 1)
        return frit_emit1(t->em->e, FRIT_K_GET, *sums);
    frit_value first = add_chains(t, sums, count / 2);
    return frit_emit2(t->em->e, FRIT_K_ADD, first, add_chains(t, sums + count / 2, count - count / 2));
}

/* Returns a vector whose lane i is the sum of the lanes of vector i. Each round halves the number of vectors: those of
 * a pair trade half their lanes, and are added. It overwrites the vectors. */
static frit_value add_lanes(frit_emitter *e, frit_value *vectors, int count) {
    for (int distance = 1; distance < e->lanes; distance *= 2, count = (count + 1) / 2) {
        frit_value takes_second = frit_emit_lane_has_bit(e, distance);
        for (int i = 0; i < count; i += 2) {
            frit_value first = vectors[i], second = vectors[i + (i + 1 < count)];
            frit_value kept = frit_emit_select(e, takes_second, second, first);
            frit_value traded = frit_emit_select(e, takes_second, first, second);
            vectors[i / 2] = frit_emit2(e, FRIT_K_ADD, kept, frit_emit_with(e, FRIT_K_SWAP_LANES, traded, distance));
        }
    }
    return vectors[0];
}

/* The vector of results that starts at the place. */
static frit_element finish_sum(thin_emitter *t, int reduction, place p) {
    frit_emission *em = t->em;
    frit_value vectors[FRIT_MAX_LANES] = {0};
    int count = t->schedule->by_columns ? 1 : copies_of(t, FRIT_THIN_COLUMN);
    for (int i = 0; i < count; i++, p.at[FRIT_THIN_COLUMN]++)
        vectors[i] = add_chains(t, t->variables + number_of_sum(t, reduction, p), t->schedule->chains);
    frit_value sum = t->schedule->by_columns ? vectors[0] : add_lanes(em->e, vectors, count);
    const frit_node *initial = t->domain->reductions.at[reduction]->operands[1];
    return (frit_element){
        frit_emit2(em->e, FRIT_K_ADD, frit_element_at(em, initial, frit_scalar_position(em->x)).real, sum), 0};
}

/* A result may be in the memory of a parameter, so the loads of each element come before its stores. */
static void store_results(thin_emitter *t, place p) {
    frit_emission *em = t->em;
    const frit_function *nest = t->domain->nest;
    const frit_index *at[FRIT_THIN_AXES], *flat = frit_index_constant(em->x, 0);
    find_indices(t, p, FRIT_THIN_COLUMN, at);
    frit_dims kept = frit_reduction_dimensions(t->domain->reductions.at[0], false);
    frit_dims strides = frit_dims_strides(FRIT_VIEW(t->domain->outer));
    for (int i = 0; i < kept.count; i++)
        flat = frit_index_add(em->x, flat, strides.at[i], at[kept.at[i]]);
    for (int r = 0; r < t->domain->reductions.count; r++) {
        frit_element sum = finish_sum(t, r, p);
        em->reduced[t->domain->reductions.at[r]->id] = FRIT_COPY(em->arena, frit_element, &sum, 1);
    }
    frit_element *elements = FRIT_ARRAY(em->arena, frit_element, nest->result_count);
    for (int i = 0; i < nest->result_count; i++)
        elements[i] =
            frit_element_at(em, nest->results[i], frit_position_of(em->x, nest->results[i]->type.shape, flat));
    for (int i = 0; i < nest->result_count; i++)
        frit_store_element(em, em->arrays[nest->parameter_count + i], nest->results[i]->type.dtype, flat, elements[i]);
}

static void emit_tile(thin_emitter *t) {
    frit_emitter *e = t->em->e;
    int count = t->schedule->chains, reductions = t->domain->reductions.count;
    for (frit_thin_axis axis = FRIT_THIN_COLUMN; axis <= FRIT_THIN_ROW; axis++)
        count *= copies_of(t, axis);
    t->sum_count = reductions * count;
    t->sums = FRIT_ARRAY(e->arena, frit_value, t->sum_count);
    t->variables = FRIT_ARRAY(e->arena, frit_value, t->sum_count);
    for (int i = 0; i < t->sum_count; i++) {
        frit_value_type type = frit_storage_type(t->domain->reductions.at[i / count]->operands[0]->type.dtype);
        t->variables[i] = frit_emit_variable(e, frit_emit_bits(e, type, 0), true);
    }
    emit_axis(t, FRIT_THIN_GROUP);
    for (frit_thin_axis axis = FRIT_THIN_GROUP; axis < FRIT_THIN_AXES; axis++)
        t->tile[axis].start = frit_index_constant(t->em->x, 0);
    frit_ints axes = FRIT_INTS(FRIT_THIN_ROW, FRIT_THIN_SUBCOLUMN, FRIT_THIN_COLUMN);
    axes.count -= !t->schedule->by_columns;
    place p = {0};
    do
        store_results(t, p);
    while (next_place(t, &p, axes));
}

/* Emits `count` trips from `first` on, each of which covers `size` of the axis. */
static void emit_trips(thin_emitter *t, frit_thin_axis axis, int64_t first, int64_t count, int64_t size) {
    frit_emission *em = t->em;
    frit_atom counter = {
        .kind = FRIT_ATOM_COUNTER, .min = first, .max = first + count - 1, .loops = frit_loop_bit((int)axis)};
    bool is_shared = (int)axis < FRIT_THIN_GRID_RANK && t->schedule->extents[axis] > t->schedule->spans[axis];
    bool has_scope =
        frit_open_trips(em->e, first, count, is_shared ? t->grid + 2 * (ptrdiff_t)axis : NULL, &counter.value);
    const frit_index *trip = frit_index_leaf(em->x, counter);
    t->tile[axis] = (extent){frit_index_affine(em->x, trip, t->schedule->spans[axis], 0), trip, size};
    if (axis + 1 == FRIT_THIN_GROUP)
        emit_tile(t);
    else if (axis + 1 == FRIT_THIN_AXES)
        emit_terms(t);
    else
        emit_axis(t, axis + 1);
    if (has_scope)
        frit_emit_end(em->e);
}

static void emit_axis(thin_emitter *t, frit_thin_axis axis) {
    int64_t size = t->schedule->extents[axis], span = t->schedule->spans[axis];
    emit_trips(t, axis, 0, size / span, span);
    if (size % span)
        emit_trips(t, axis, size / span, 1, size % span);
}

void frit_emit_thin_loops(frit_emission *em, const frit_domain *domain, const frit_thin_schedule *schedule,
                          const frit_value *grid) {
    emit_axis(&(thin_emitter){em, domain, schedule, grid, .sums = NULL}, FRIT_THIN_BATCH);
}
