/* Emits the updates of a scatter. If each lane has an update of its own, their places and values are computed as
 * vectors, and then written one lane after another, since two may have the same place:
 *
 *     places = i[16*t + lane];  values = d[16*t + lane] * x[j[16*t + lane]]
 *     if places[0] fits:  y[places[0]] += values[0]
 *     if places[1] fits:  y[places[1]] += values[1]   ...
 *
 * With sorted indices, each of those writes would wait for the one before. So a vector that has at most two places is
 * summed across its lanes instead, and written twice. */
#include "ir/identity.h"
#include "lower/emission/emission.h"

/* The place of a lane whose update is dropped. */
enum { NOWHERE = -1 };

static void write_update(frit_emission *em, const frit_domain *domain, const frit_index *place,
                         const frit_element *values) {
    const frit_node *scatter = domain->root;
    const frit_array *const *results = em->arrays + domain->nest->parameter_count;
    int count = scatter->result_count;
    frit_element *arguments = FRIT_ARRAY(em->arena, frit_element, 2 * count);
    for (int i = 0; i < count; i++) {
        arguments[i] = frit_load_element(em, results[i], scatter->result_types[i].dtype, place, true);
        arguments[count + i] = values[i];
    }
    frit_apply_region(em, scatter->regions[0], arguments, arguments);
    for (int i = 0; i < count; i++)
        frit_store_element(em, results[i], scatter->result_types[i].dtype, place, arguments[i]);
}

static frit_value is_somewhere(frit_emitter *e, frit_value place) {
    return frit_emit2(e, FRIT_K_LT, frit_emit_bits(e, frit_type_of(e, place), NOWHERE), place);
}

/* Writes the first lane of the values. */
static void write_unless_dropped(frit_emission *em, const frit_domain *domain, frit_value place,
                                 const frit_element *values) {
    frit_atom atom = {
        .kind = FRIT_ATOM_DATA, .max = frit_type_elements(domain->root->result_types[0]) - 1, .value = place};
    frit_emit_if(em->e, is_somewhere(em->e, place));
    write_update(em, domain, frit_index_leaf(em->x, atom), values);
    frit_emit_end(em->e);
}

/* The emitter merges the swaps that the lanes have in common, which leaves one for each. */
static frit_value bring_to_front(frit_emitter *e, frit_value x, int lane) {
    for (int distance = e->lanes / 2; x && distance; distance /= 2)
        x = lane & distance ? frit_emit_with(e, FRIT_K_SWAP_LANES, x, distance) : x;
    return x;
}

static frit_element element_to_front(frit_emitter *e, frit_element x, int lane) {
    frit_value real = bring_to_front(e, x.real, lane);
    return (frit_element){real, bring_to_front(e, x.imag, lane)};
}

/* Combines each lane with the one whose number differs in this bit. There is room for the region's arguments. */
static void fold_lanes(frit_emission *em, const frit_node *scatter, frit_element *terms, int distance) {
    for (int i = 0; i < scatter->result_count; i++)
        terms[scatter->result_count + i] = element_to_front(em->e, terms[i], distance);
    frit_apply_region(em, scatter->regions[0], terms, terms);
}

/* Whether each result is its own monoid's. A narrow float is rounded after each term, and a complex product has no
 * exact identity. */
static bool may_regroup(const frit_node *scatter) {
    const frit_function *region = scatter->regions[0];
    for (int i = 0; i < scatter->result_count; i++) {
        const frit_node *x = region->results[i], *own = region->nodes[i],
                        *term = region->nodes[scatter->result_count + i];
        if (!frit_has_trait(x, FRIT_TRAIT_MONOID) || frit_is_narrow_float(x->type.dtype) ||
            (x->op != FRIT_OP_ADD && frit_dtype_is(x->type.dtype, FRIT_KIND_COMPLEX)) ||
            !((x->operands[0] == own && x->operands[1] == term) || (x->operands[0] == term && x->operands[1] == own)))
            return false;
    }
    return true;
}

/* `is_first` is a mask of the lanes that go to the first of the two places. */
static void write_two_runs(frit_emission *em, const frit_domain *domain, const frit_value places[2],
                           frit_value is_first, const frit_element *values) {
    frit_emitter *e = em->e;
    const frit_node *scatter = domain->root;
    int count = scatter->result_count, quarter = e->lanes / 4;
    frit_element *runs[2];
    for (int run = 0; run < 2; run++) {
        runs[run] = FRIT_ARRAY(em->arena, frit_element, 2 * count);
        for (int i = 0; i < count; i++) {
            const frit_node *monoid = scatter->regions[0]->results[i];
            frit_element_storage bits = frit_identity_of(monoid->op, monoid->type.dtype);
            frit_element identity = frit_constant_element(e, monoid->type.dtype, &bits);
            runs[run][i] = frit_select_element(e, is_first, run ? identity : values[i], run ? values[i] : identity);
        }
        fold_lanes(em, scatter, runs[run], 2 * quarter);
        fold_lanes(em, scatter, runs[run], quarter);
    }
    /* Each total now has room in a quarter of the lanes, so one vector takes both the rest of the way. */
    for (int i = 0; i < count; i++)
        runs[0][i] = frit_select_element(e, frit_emit_lane_has_bit(e, quarter), runs[1][i], runs[0][i]);
    for (int distance = quarter / 2; distance; distance /= 2)
        fold_lanes(em, scatter, runs[0], distance);
    for (int i = 0; i < count; i++)
        runs[1][i] = element_to_front(e, runs[0][i], quarter);
    for (int run = 0; run < 2; run++)
        write_unless_dropped(em, domain, places[run], runs[run]);
}

static frit_value place_in_lane(frit_emitter *e, frit_value places, int lane) {
    return frit_emit1(e, FRIT_K_FIRST_LANE, bring_to_front(e, places, lane));
}

static void write_each_lane(frit_emission *em, const frit_domain *domain, frit_value places,
                            const frit_element *values) {
    frit_emitter *e = em->e;
    frit_element *fronts = FRIT_ARRAY(em->arena, frit_element, domain->root->result_count);
    for (int lane = 0; lane < em->active; lane++) {
        for (int i = 0; i < domain->root->result_count; i++)
            fronts[i] = element_to_front(e, values[i], lane);
        write_unless_dropped(em, domain, place_in_lane(e, places, lane), fronts);
    }
}

static void write_runs_or_lanes(frit_emission *em, const frit_domain *domain, frit_value places,
                                const frit_element *values) {
    frit_emitter *e = em->e;
    frit_value ends[] = {place_in_lane(e, places, 0), place_in_lane(e, places, e->lanes - 1)}, runs[2];
    for (int i = 0; i < 2; i++)
        runs[i] = frit_emit2(e, FRIT_K_EQ, places, frit_emit_convert(e, ends[i], frit_type_of(e, places)));
    frit_value has_more = frit_emit1(e, FRIT_K_ANY, frit_emit_not(e, frit_emit2(e, FRIT_K_OR, runs[0], runs[1])));
    frit_emit_if(e, has_more);
    write_each_lane(em, domain, places, values);
    frit_emit_end(e);

    frit_emit_if(e, frit_emit2(e, FRIT_K_EQ, has_more, frit_emit_bits(e, FRIT_T_INDEX, 0)));
    write_two_runs(em, domain, ends, runs[0], values);
    frit_emit_end(e);
}

static const frit_element *emit_values(frit_emission *em, const frit_node *scatter, frit_position update) {
    frit_element *values = FRIT_ARRAY(em->arena, frit_element, scatter->result_count);
    for (int i = 0; i < scatter->result_count; i++)
        values[i] = frit_element_at(em, scatter->operands[scatter->result_count + 1 + i], update);
    return values;
}

static void scatter_lanes(frit_emission *em, const frit_domain *domain, frit_position update, const frit_index *place,
                          frit_value fits) {
    frit_emitter *e = em->e;
    const frit_node *scatter = domain->root;
    frit_value places = frit_emit_index_vector(e, place);
    places = frit_emit_select(e, fits, places, frit_emit_bits(e, frit_type_of(e, places), NOWHERE));
    const frit_element *values = emit_values(em, scatter, update);
    if (em->active == e->lanes && may_regroup(scatter)) {
        write_runs_or_lanes(em, domain, places, values);
        return;
    }
    frit_emit_if(e, frit_emit1(e, FRIT_K_ANY, fits));
    write_each_lane(em, domain, places, values);
    frit_emit_end(e);
}

void frit_open_window(frit_emission *em, const frit_domain *domain, frit_position update) {
    frit_emitter *e = em->e;
    frit_value fits;
    const frit_index *place = frit_emit_updated_position(em, domain->root, update, &fits).flat;
    if (em->owned) {
        frit_value start = frit_emit_index(e, place);
        fits = frit_emit2(e, FRIT_K_AND, fits,
                          frit_emit2(e, FRIT_K_XOR, frit_emit2(e, FRIT_K_LT, start, em->owned[0]),
                                     frit_emit2(e, FRIT_K_LT, start, em->owned[1])));
    }
    frit_emit_if(e, fits);
}

void frit_emit_scatter_update(frit_emission *em, const frit_domain *domain, frit_position update, bool is_in_window) {
    frit_value fits;
    const frit_index *place = frit_emit_updated_position(em, domain->root, update, &fits).flat;
    if (frit_type_of(em->e, fits) != FRIT_T_INDEX) {
        scatter_lanes(em, domain, update, place, fits);
        return;
    }
    const frit_element *values = emit_values(em, domain->root, update);
    if (!is_in_window)
        frit_emit_if(em->e, fits);
    write_update(em, domain, place, values);
    if (!is_in_window)
        frit_emit_end(em->e);
}

/* The same element of the window that has this number in the list. */
static frit_position in_window(frit_emission *em, const frit_domain *domain, frit_position update,
                               const frit_index *number) {
    const frit_index **at = FRIT_COPY(em->arena, const frit_index *, update.at, domain->outer.count);
    at[0] = number;
    return frit_position_at(em->x, FRIT_VIEW(domain->outer), at);
}

static frit_value goes_to(frit_emission *em, const frit_domain *domain, frit_position update, frit_value place) {
    frit_value fits, own = frit_emit_index(em->e, frit_emit_updated_position(em, domain->root, update, &fits).flat);
    return frit_emit2(em->e, FRIT_K_AND, fits, frit_emit2(em->e, FRIT_K_EQ, own, place));
}

void frit_emit_scatter_group(frit_emission *em, const frit_domain *domain, frit_position update) {
    frit_emitter *e = em->e;
    int64_t count = domain->outer.at[0];
    frit_value fits, zero = frit_emit_bits(e, FRIT_T_INDEX, 0), first = frit_emit_index(e, update.at[0]);
    const frit_index *place = frit_emit_updated_position(em, domain->root, update, &fits).flat;
    const frit_index *before = frit_index_clamp(em->x, frit_index_affine(em->x, update.at[0], 1, -1), 0, count - 1);
    frit_value own = frit_emit_index(e, place);
    frit_value follows = goes_to(em, domain, in_window(em, domain, update, before), own);
    follows = frit_emit2(e, FRIT_K_AND, follows, frit_emit2(e, FRIT_K_LT, zero, first));
    frit_emit_if(e, frit_emit2(e, FRIT_K_AND, fits, frit_emit2(e, FRIT_K_EQ, follows, zero)));
    frit_atom number = {.kind = FRIT_ATOM_COUNTER,
                        .max = count - 1,
                        .loops = frit_loop_bit(domain->outer.count),
                        .value = frit_emit_loop(e, first, frit_emit_bits(e, FRIT_T_INDEX, count))};
    frit_position member = in_window(em, domain, update, frit_index_leaf(em->x, number));
    frit_emit1(e, FRIT_K_WHILE, goes_to(em, domain, member, own));
    write_update(em, domain, place, emit_values(em, domain->root, member));
    frit_emit_end(e);
    frit_emit_end(e);
}
