/* Emits a nest's loops, and in them its stores and reductions. A loop becomes pieces: one for each range of its
 * index-set splitting, and a peeled last trip where the range is no multiple of the step. With 4 lanes and 2 vectors:
 *
 *     for i in 0..19: vectorized   ->   for t in 0..2:  body(8*t + lane);  body(8*t + 4 + lane)
 *                                       body(16 + lane), with 3 lanes active
 *
 * The copies of a body are always jammed: the loops inside it are emitted once, for a list of points. */
#include "ir/identity.h"
#include "lower/emission/channels.h"
#include "lower/emission/emission.h"
#include "lower/emission/masks.h"

typedef struct point {
    const frit_index *flat;
    int active; /* Lanes. */
    int vector; /* Which of a trip's vectors it is in. */
    int block_row;
} point;

typedef struct points {
    const point *at;
    int count;
} points;

typedef struct nest_emitter {
    frit_emission *em;
    const frit_domain *domain;
    const frit_schedule *schedule;
    const frit_value *grid; /* As frit_emit_loops takes it. */
    bool has_lanes;
    int reducing_vectors; /* If the lanes run along the reduction, the vectors of a trip; otherwise 0. */
    points outer;
    frit_element **accumulators; /* Variables: for each outer point and reduction, those of each vector and result. */
} nest_emitter;

/* Trips of a loop that are alike. Each covers `span` values of its counter, from `start` on. */
typedef struct piece {
    int64_t start, span, trips;
    int64_t first_trip;       /* Counted through the whole loop. */
    frit_counter_range range; /* That the loop's masks leave. */
} piece;

static void emit_level(nest_emitter *n, int level, points ps);

static const frit_array *result_array(const nest_emitter *n, int result) {
    return n->em->arrays[n->domain->nest->parameter_count + result];
}

/* Variables keep a bool as a mask of one width. */
static frit_element settled(frit_emitter *e, frit_dtype dtype, frit_element element) {
    return dtype == FRIT_BOOL ? (frit_element){frit_emit_convert(e, element.real, FRIT_T_I32), 0} : element;
}

static frit_element new_accumulator(const nest_emitter *n, frit_dtype dtype, frit_element initial) {
    frit_emitter *e = n->em->e;
    initial = settled(e, dtype, initial);
    return (frit_element){frit_emit_variable(e, initial.real, n->has_lanes),
                          initial.imag ? frit_emit_variable(e, initial.imag, n->has_lanes) : 0};
}

static frit_element read_accumulator(frit_emitter *e, frit_element accumulator) {
    return (frit_element){frit_emit1(e, FRIT_K_GET, accumulator.real),
                          accumulator.imag ? frit_emit1(e, FRIT_K_GET, accumulator.imag) : 0};
}

static void write_accumulator(frit_emitter *e, frit_dtype dtype, frit_element accumulator, frit_element element) {
    element = settled(e, dtype, element);
    frit_emit2(e, FRIT_K_SET, accumulator.real, element.real);
    if (accumulator.imag)
        frit_emit2(e, FRIT_K_SET, accumulator.imag, element.imag);
}

static frit_element combine(frit_emission *em, const frit_node *reduction, frit_element a, frit_element b) {
    frit_apply_region(em, reduction->regions[0], (frit_element[]){a, b}, &a);
    return a;
}

static frit_element identity_element(frit_emission *em, const frit_node *reduction) {
    frit_dtype dtype = reduction->operands[0]->type.dtype;
    frit_element_storage identity = frit_identity_of(frit_monoid_of(reduction->regions[0]), dtype);
    return frit_constant_element(em->e, dtype, &identity);
}

static frit_element swap_lanes(frit_emitter *e, frit_element element, int distance) {
    return (frit_element){frit_emit_with(e, FRIT_K_SWAP_LANES, element.real, distance),
                          element.imag ? frit_emit_with(e, FRIT_K_SWAP_LANES, element.imag, distance) : 0};
}

/* When the lanes run along the reduction, those past its end must not count. */
static frit_element term_element(nest_emitter *n, const frit_node *reduction, int operand, frit_position position) {
    frit_emission *em = n->em;
    frit_element term = frit_element_at(em, reduction->operands[operand], position);
    if (!n->reducing_vectors || em->active == em->e->lanes)
        return term;
    frit_value lane = frit_emit_lane(em->e);
    frit_value is_active = frit_emit2(em->e, FRIT_K_LT, lane, frit_emit_bits(em->e, FRIT_T_I32, em->active));
    return frit_select_element(em->e, is_active, term, identity_element(em, reduction));
}

/* Leaves the lanes' total in every lane. If `prefixes` is not NULL, each of its lanes gains those before it. */
static frit_element combine_lanes(frit_emission *em, const frit_node *reduction, frit_element total,
                                  frit_element *prefixes) {
    frit_emitter *e = em->e;
    for (int distance = 1; distance < e->lanes; distance *= 2) {
        frit_element neighbours = swap_lanes(e, total, distance);
        if (prefixes)
            *prefixes = frit_select_element(e, frit_emit_lane_has_bit(e, distance),
                                            combine(em, reduction, neighbours, *prefixes), *prefixes);
        total = combine(em, reduction, total, neighbours);
    }
    return total;
}

static void scan_term(nest_emitter *n, const frit_node *scan, frit_element accumulator, frit_position outer,
                      const frit_index *term) {
    frit_emission *em = n->em;
    if (scan->attrs.scan->reverse)
        term = frit_index_affine(em->x, term, -1, n->domain->inner.at[0] - 1);
    frit_position position = frit_term_position(em->x, scan, outer, term);
    frit_element running = term_element(n, scan, 0, position), before = read_accumulator(em->e, accumulator);
    frit_element total = n->reducing_vectors ? combine_lanes(em, scan, running, &running) : running;
    write_accumulator(em->e, scan->type.dtype, accumulator, combine(em, scan, before, total));
    frit_store_element(em, result_array(n, 0), scan->type.dtype, position.flat, combine(em, scan, before, running));
}

static void reduce_term(nest_emitter *n, const frit_node *reduce, const frit_element *accumulators, frit_position outer,
                        const frit_index *term) {
    frit_emission *em = n->em;
    int count = reduce->result_count;
    frit_position position = frit_term_position(em->x, reduce, outer, term);
    frit_element *arguments = FRIT_ARRAY(em->arena, frit_element, 2 * count);
    for (int i = 0; i < count; i++)
        arguments[count + i] = term_element(n, reduce, i, position);
    for (int i = 0; i < count; i++)
        arguments[i] = read_accumulator(em->e, accumulators[i]);
    frit_add_term(em, reduce, arguments);
    for (int i = 0; i < count; i++)
        write_accumulator(em->e, reduce->result_types[i].dtype, accumulators[i], arguments[i]);
}

static void emit_terms(nest_emitter *n, points terms) {
    const frit_domain *domain = n->domain;
    for (const point *term = terms.at; term < terms.at + terms.count; term++)
        for (int p = 0; p < n->outer.count; p++)
            for (int r = 0; r < domain->reductions.count; r++) {
                const frit_node *reduction = domain->reductions.at[r];
                const frit_element *accumulators = n->accumulators[p * domain->reductions.count + r] + term->vector;
                frit_ints shape = domain->root ? FRIT_VIEW(domain->outer) : reduction->result_types[0].shape;
                frit_position outer = frit_position_of(n->em->x, shape, n->outer.at[p].flat);
                n->em->active = n->reducing_vectors ? term->active : n->outer.at[p].active;
                if (domain->root)
                    scan_term(n, reduction, *accumulators, outer, term->flat);
                else
                    reduce_term(n, reduction, accumulators, outer, term->flat);
            }
}

static frit_element initial_element(frit_emission *em, const frit_node *reduction, int result) {
    return frit_element_at(em, reduction->operands[frit_result_count(reduction) + result], frit_scalar_position(em->x));
}

/* Lanes that share a reduction start from the identity, so that its initial value counts once. */
static frit_element *begin_reduction(const nest_emitter *n, const frit_node *reduction) {
    bool shares = n->reducing_vectors && reduction->op == FRIT_OP_REDUCE;
    int count = shares ? n->reducing_vectors : frit_result_count(reduction);
    frit_element *accumulators = FRIT_ARRAY(n->em->arena, frit_element, count);
    for (int i = 0; i < count; i++) {
        frit_element initial = shares ? identity_element(n->em, reduction) : initial_element(n->em, reduction, i);
        accumulators[i] = new_accumulator(n, frit_result_type(reduction, shares ? 0 : i).dtype, initial);
    }
    return accumulators;
}

static const frit_element *end_reduction(const nest_emitter *n, const frit_node *reduce,
                                         const frit_element *accumulators) {
    frit_emission *em = n->em;
    int count = n->reducing_vectors ? n->reducing_vectors : reduce->result_count;
    frit_element *results = FRIT_ARRAY(em->arena, frit_element, count);
    for (int i = 0; i < count; i++)
        results[i] = read_accumulator(em->e, accumulators[i]);
    if (!n->reducing_vectors)
        return results;
    for (int distance = 1; distance < count; distance *= 2)
        for (int i = 0; i + distance < count; i += 2 * distance)
            results[i] = combine(em, reduce, results[i], results[i + distance]);
    results[0] = combine(em, reduce, initial_element(em, reduce, 0), combine_lanes(em, reduce, results[0], NULL));
    return results;
}

/* An INDEX that is nonzero if the gate is open for any of the points. */
static frit_value is_gate_open(const nest_emitter *n, points ps) {
    frit_emission *em = n->em;
    frit_gate gate = n->schedule->gate;
    frit_value any = frit_emit_bits(em->e, FRIT_T_INDEX, 0);
    for (int p = 0; p < ps.count; p++) {
        em->active = ps.at[p].active;
        frit_value holds =
            frit_element_at(em, gate.condition, frit_position_of(em->x, gate.condition->type.shape, ps.at[p].flat))
                .real;
        any = frit_emit2(em->e, FRIT_K_OR, any,
                         frit_emit1(em->e, FRIT_K_ANY, gate.opens_if ? holds : frit_emit_not(em->e, holds)));
    }
    return any;
}

static void emit_reductions(nest_emitter *n, points ps) {
    int count = n->domain->reductions.count;
    n->outer = ps;
    n->accumulators = FRIT_ARRAY(n->em->arena, frit_element *, ps.count * count);
    for (int i = 0; i < ps.count * count; i++)
        n->accumulators[i] = begin_reduction(n, n->domain->reductions.at[i % count]);
    points start = {&(point){frit_index_constant(n->em->x, 0), .active = 1}, 1};
    if (n->schedule->gate.condition)
        frit_emit_if(n->em->e, is_gate_open(n, ps));
    if (n->schedule->outer_count < n->schedule->count)
        emit_level(n, n->schedule->outer_count, start);
    else
        emit_terms(n, start);
    if (n->schedule->gate.condition)
        frit_emit_end(n->em->e);
}

/* How many points from this one on are all the channels of their lanes' pixels; or else 1. */
static int count_channels(frit_indexer *x, const point *first, int left) {
    const frit_index *varying = frit_index_varying_part(x, first->flat);
    int64_t count = varying->count == 1 ? varying->terms->factor : 1;
    for (int i = 1; i < count; i++)
        if (count > frit_min(left, FRIT_MOST_CHANNELS) || first[i].flat != frit_index_affine(x, first->flat, 1, i))
            return 1;
    return (int)count;
}

/* Every load comes before any store, since a result may be in the memory of a parameter. */
static void store_results(nest_emitter *n, points ps) {
    frit_emission *em = n->em;
    const frit_domain *domain = n->domain;
    const frit_function *nest = domain->nest;
    frit_element *elements = FRIT_ARRAY(em->arena, frit_element, ps.count * nest->result_count);
    for (int p = 0; p < ps.count; p++) {
        em->active = ps.at[p].active;
        em->block_row = ps.at[p].block_row;
        for (int r = 0; r < domain->reductions.count; r++)
            em->reduced[domain->reductions.at[r]->id] =
                end_reduction(n, domain->reductions.at[r], n->accumulators[p * domain->reductions.count + r]);
        for (int i = 0; i < nest->result_count; i++)
            elements[i * ps.count + p] = frit_element_at(
                em, nest->results[i], frit_position_of(em->x, nest->results[i]->type.shape, ps.at[p].flat));
    }
    for (int p = 0, channels; p < ps.count; p += channels) {
        em->active = ps.at[p].active;
        channels = count_channels(em->x, &ps.at[p], ps.count - p);
        for (int i = 0; i < nest->result_count; i++)
            frit_store_channels(em, result_array(n, i), nest->results[i]->type.dtype, ps.at[p].flat,
                                &elements[i * ps.count + p], channels);
    }
}

static void store_slice(nest_emitter *n, const frit_node *node, frit_position update) {
    frit_emission *em = n->em;
    const frit_index *place = frit_emit_updated_position(em, node, update, NULL).flat;
    frit_store_element(em, result_array(n, 0), node->type.dtype, place, frit_element_at(em, node->operands[1], update));
}

static void emit_body(nest_emitter *n, points ps) {
    const frit_node *root = n->domain->root;
    if (n->domain->reductions.count)
        emit_reductions(n, ps);
    if (!root)
        store_results(n, ps);
    for (int p = 0; root && root->op != FRIT_OP_SCAN && p < ps.count; p++) {
        n->em->active = ps.at[p].active;
        frit_position update = frit_position_of(n->em->x, FRIT_VIEW(n->domain->outer), ps.at[p].flat);
        if (n->schedule->walks_groups)
            frit_emit_scatter_group(n->em, n->domain, update);
        else if (root->op == FRIT_OP_SCATTER)
            frit_emit_scatter_update(n->em, n->domain, update, n->schedule->window_level > 0);
        else
            store_slice(n, root, update);
    }
}

/* The points of one trip, which starts at `start` and covers `span` values. */
static points spread_points(const nest_emitter *n, const frit_loop *loop, points ps, const frit_index *start,
                            int64_t span) {
    frit_emission *em = n->em;
    int64_t step = loop->kind == FRIT_LOOP_VECTORIZED ? em->e->lanes : 1, copies = frit_ceil_div(span, step);
    point *spread = FRIT_ARRAY(em->arena, point, ps.count * copies), *next = spread;
    for (int p = 0; p < ps.count; p++)
        for (int copy = 0; copy < copies; copy++, next++) {
            const frit_index *counter = frit_index_affine(em->x, start, 1, copy * step);
            *next = ps.at[p];
            next->block_row = loop->kind == FRIT_LOOP_TRANSPOSING ? copy : next->block_row;
            if (loop->kind == FRIT_LOOP_VECTORIZED) {
                *next = (point){next->flat, (int)frit_min(step, span - copy * step), copy, next->block_row};
                frit_atom lane = {.kind = FRIT_ATOM_LANE, .max = next->active - 1, .varying = true};
                counter = frit_index_add(em->x, counter, 1, frit_index_leaf(em->x, lane));
            }
            next->flat = frit_index_add(em->x, next->flat, loop->stride, counter);
        }
    return (points){spread, (int)(next - spread)};
}

bool frit_open_trips(frit_emitter *e, int64_t first, int64_t count, const frit_value *bounds, frit_value *trip) {
    frit_value begin = frit_emit_bits(e, FRIT_T_INDEX, first), end = frit_emit_bits(e, FRIT_T_INDEX, first + count);
    if (bounds) {
        begin = frit_emit2(e, FRIT_K_MAX, bounds[0], begin);
        end = frit_emit2(e, FRIT_K_MIN, bounds[1], end);
    }
    if (count > 1)
        *trip = frit_emit_loop(e, begin, end);
    else if (bounds)
        frit_emit_if(e, frit_emit2(e, FRIT_K_LT, begin, end));
    return count > 1 || bounds;
}

/* As frit_open_trips, for those of a piece's trips that this call of the kernel has. */
static bool open_piece(const nest_emitter *n, int level, piece part, frit_value *trip) {
    frit_emitter *e = n->em->e;
    const frit_kernel_grid *grid = &n->schedule->grid;
    if (level >= grid->rank || grid->kind == FRIT_GRID_OF_BOXES) {
        const frit_value *box = level < grid->rank ? n->grid + 2 * (ptrdiff_t)level : NULL;
        if (!part.range.end)
            return frit_open_trips(e, part.first_trip, part.trips, box, trip);
        frit_value bounds[2];
        frit_emit_trips_in_range(e, part.range, part.start, part.span, part.first_trip, bounds);
        for (int i = 0; box && i < 2; i++)
            bounds[i] = frit_emit2(e, i ? FRIT_K_MIN : FRIT_K_MAX, bounds[i], box[i]);
        return frit_open_trips(e, part.first_trip, part.trips, bounds, trip);
    }
    *trip = n->grid[level];
    if (grid->kind == FRIT_GRID_OF_GROUPS)
        return false;
    frit_emit_if(e, frit_emit2(e, FRIT_K_LT, *trip, frit_emit_bits(e, FRIT_T_INDEX, part.first_trip + part.trips)));
    return true;
}

static void emit_piece(nest_emitter *n, int level, points ps, piece part) {
    frit_emission *em = n->em;
    frit_atom trip = {.kind = FRIT_ATOM_COUNTER,
                      .min = part.first_trip,
                      .max = part.first_trip + part.trips - 1,
                      .loops = frit_loop_bit(level)};
    bool opens_window = level + 1 == n->schedule->window_level;
    bool sifts = opens_window && frit_open_sieve(em, n->domain, ps.at->flat, n->schedule->loops[level].stride, &trip);
    bool has_scope = sifts || open_piece(n, level, part, &trip.value);
    const frit_index *start =
        frit_index_affine(em->x, frit_index_leaf(em->x, trip), part.span, part.start - part.span * part.first_trip);
    if (n->schedule->loops[level].kind == FRIT_LOOP_TRANSPOSING)
        em->block_counter = start->count ? start->terms[0].atom : NULL;
    ps = spread_points(n, &n->schedule->loops[level], ps, start, part.span);
    if (opens_window && !sifts)
        frit_open_window(em, n->domain, frit_position_of(em->x, FRIT_VIEW(n->domain->outer), ps.at->flat));
    if (level + 1 == n->schedule->outer_count)
        emit_body(n, ps);
    else if (level + 1 == n->schedule->count)
        emit_terms(n, ps);
    else
        emit_level(n, level + 1, ps);
    if (opens_window)
        frit_emit_end(em->e);
    if (has_scope)
        frit_emit_end(em->e);
}

/* The points go through the loop together, so it runs over the ranges of them all. */
static frit_counter_range masked_range(const nest_emitter *n, int level, points ps) {
    const frit_loop *loop = &n->schedule->loops[level];
    bool reduces = level >= n->schedule->outer_count;
    frit_counter_range all = {0};
    for (int i = 0; loop->mask_bounds && i < ps.count * (reduces ? n->outer.count : 1); i++) {
        const frit_index *flat = ps.at[i % ps.count].flat;
        frit_masked_loop masked = {{loop->extent, loop->stride},
                                   .result = reduces ? n->outer.at[i / ps.count].flat : flat,
                                   .term = reduces ? flat : NULL};
        frit_counter_range own = frit_emit_mask_range(n->em, n->domain, masked);
        if (!own.end)
            return own;
        all.begin = i && all.begin != own.begin ? frit_emit2(n->em->e, FRIT_K_MIN, all.begin, own.begin) : own.begin;
        all.end = i && all.end != own.end ? frit_emit2(n->em->e, FRIT_K_MAX, all.end, own.end) : own.end;
    }
    return all;
}

static void emit_level(nest_emitter *n, int level, points ps) {
    frit_counter_range range = masked_range(n, level, ps);
    const frit_loop *loop = &n->schedule->loops[level];
    int64_t span = frit_loop_span(loop, n->em->e->lanes);
    FRIT_ASSERT(span > 0);
    int64_t start = 0, trips = 0;
    for (int c = 0; c <= loop->splits.count; c++) {
        int64_t end = frit_range_end(loop, c);
        int64_t whole = (end - start) / span, rest = (end - start) % span;
        if (whole)
            emit_piece(n, level, ps, (piece){start, span, whole, trips, range});
        if (rest)
            emit_piece(n, level, ps, (piece){end - rest, rest, 1, trips + whole, range});
        trips += whole + (rest > 0);
        start = end;
    }
}

void frit_emit_loops(frit_emission *em, const frit_domain *domain, const frit_schedule *schedule,
                     const frit_value *grid) {
    nest_emitter n = {.em = em, .domain = domain, .schedule = schedule, .grid = grid};
    em->outermost_extent = schedule->count ? schedule->loops[0].extent : 1;
    for (int i = 0; i < schedule->count; i++) {
        bool is_vectorized = schedule->loops[i].kind == FRIT_LOOP_VECTORIZED;
        n.has_lanes |= is_vectorized;
        if (is_vectorized && i >= schedule->outer_count)
            n.reducing_vectors = schedule->loops[i].copies;
    }
    points start = {&(point){frit_index_constant(em->x, 0), .active = 1}, 1};
    if (schedule->outer_count)
        emit_level(&n, 0, start);
    else
        emit_body(&n, start);
}
