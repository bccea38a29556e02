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
    const frit_index *start;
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
    const frit_index *trips[FRIT_THIN_AXES + 1]; /* The number of each loop's current trip. */
    /* The tile's sums, in the order of `number_of_sum`: their variables, and within a trip their values. */
    frit_value *variables, *sums;
    int sum_count;
} thin_emitter;

static void emit_loop(thin_emitter *t, int level);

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

static void read_sums(const thin_emitter *t) {
    for (int i = 0; i < t->sum_count; i++)
        t->sums[i] = frit_emit1(t->em->e, FRIT_K_GET, t->variables[i]);
}

static void emit_terms(thin_emitter *t) {
    FRIT_ASSERT(t->sums);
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
        frit_emit_prefetches(t->em, t->schedule, t->trips, loads);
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

/* Its row-major number, with lanes along the columns. */
static const frit_index *result_index(thin_emitter *t, place p) {
    const frit_index *at[FRIT_THIN_AXES], *flat = frit_index_constant(t->em->x, 0);
    find_indices(t, p, FRIT_THIN_COLUMN, at);
    frit_dims kept = frit_reduction_dimensions(t->domain->reductions.at[0], false);
    frit_dims strides = frit_dims_strides(FRIT_VIEW(t->domain->outer));
    for (int i = 0; i < kept.count; i++)
        flat = frit_index_add(t->em->x, flat, strides.at[i], at[kept.at[i]]);
    return flat;
}

/* What the tile's terms are added to: the initial value, or the sum of the earlier groups. */
static frit_value sum_so_far(thin_emitter *t, const frit_node *sum, const frit_index *flat) {
    frit_emission *em = t->em;
    frit_element initial = frit_element_at(em, sum->operands[1], frit_scalar_position(em->x));
    if (!t->schedule->accumulates)
        return initial.real;
    const frit_function *nest = t->domain->nest;
    const frit_array *results = em->arrays[nest->parameter_count + frit_result_of_sum(nest, sum)];
    frit_value group = frit_emit_index(em->e, t->tile[FRIT_THIN_GROUP].start);
    frit_value is_first = frit_emit2(em->e, FRIT_K_EQ, group, frit_emit_bits(em->e, FRIT_T_INDEX, 0));
    frit_element stored = frit_load_element(em, results, sum->operands[0]->type.dtype, flat, true);
    return frit_select_element(em->e, is_first, initial, stored).real;
}

/* The vector of the tile's sums that starts at the place. */
static frit_value finish_sum(thin_emitter *t, int reduction, place p) {
    frit_value vectors[FRIT_MAX_LANES] = {0};
    int count = t->schedule->by_columns ? 1 : copies_of(t, FRIT_THIN_COLUMN);
    for (int i = 0; i < count; i++, p.at[FRIT_THIN_COLUMN]++)
        vectors[i] = add_chains(t, t->variables + number_of_sum(t, reduction, p), t->schedule->chains);
    return t->schedule->by_columns ? vectors[0] : add_lanes(t->em->e, vectors, count);
}

/* A result may be in the memory of a parameter, so the loads of each element come before its stores. */
static void store_results(thin_emitter *t, place p) {
    frit_emission *em = t->em;
    const frit_function *nest = t->domain->nest;
    const frit_index *flat = result_index(t, p);
    for (int r = 0; r < t->domain->reductions.count; r++) {
        const frit_node *sum = t->domain->reductions.at[r];
        frit_value before = sum_so_far(t, sum, flat);
        frit_element total = {frit_emit2(em->e, FRIT_K_ADD, before, finish_sum(t, r, p)), 0};
        em->reduced[sum->id] = FRIT_COPY(em->arena, frit_element, &total, 1);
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
    emit_loop(t, t->schedule->outer_count);
    frit_ints axes = FRIT_INTS(FRIT_THIN_ROW, FRIT_THIN_SUBCOLUMN, FRIT_THIN_COLUMN);
    axes.count -= !t->schedule->by_columns;
    place p = {0};
    do
        store_results(t, p);
    while (next_place(t, &p, axes));
}

/* Emits `count` trips from `first` on, each of which covers `size` of the axis. */
static void emit_trips(thin_emitter *t, int level, int64_t first, int64_t count, int64_t size) {
    frit_emission *em = t->em;
    const frit_thin_loop *loop = &t->schedule->loops[level];
    frit_atom counter = {
        .kind = FRIT_ATOM_COUNTER, .min = first, .max = first + count - 1, .loops = frit_loop_bit(level)};
    bool is_shared = level < FRIT_THIN_GRID_RANK && frit_thin_trips(loop) > 1;
    bool has_scope =
        frit_open_trips(em->e, first, count, is_shared ? t->grid + 2 * (ptrdiff_t)level : NULL, &counter.value);
    extent whole = t->tile[loop->axis];
    t->trips[level] = frit_index_leaf(em->x, counter);
    t->tile[loop->axis] = (extent){frit_index_add(em->x, whole.start, loop->span, t->trips[level]), size};
    if (level + 1 == t->schedule->outer_count)
        emit_tile(t);
    else if (level + 1 == t->schedule->count)
        emit_terms(t);
    else
        emit_loop(t, level + 1);
    t->tile[loop->axis] = whole;
    if (has_scope)
        frit_emit_end(em->e);
}

static void emit_loop(thin_emitter *t, int level) {
    int64_t size = t->tile[t->schedule->loops[level].axis].size, span = t->schedule->loops[level].span;
    if (size >= span)
        emit_trips(t, level, 0, size / span, span);
    if (size % span)
        emit_trips(t, level, size / span, 1, size % span);
}

void frit_emit_thin_loops(frit_emission *em, const frit_domain *domain, const frit_thin_schedule *schedule,
                          const frit_value *grid) {
    thin_emitter t = {em, domain, schedule, grid, .sums = NULL};
    for (int level = schedule->count - 1; level >= 0; level--)
        t.tile[schedule->loops[level].axis] = (extent){frit_index_constant(em->x, 0), schedule->loops[level].extent};
    emit_loop(&t, 0);
}
