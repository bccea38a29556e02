#include "plan/fit/timeline.h"

#include "plan/nest.h"

#include <limits.h>

typedef struct tracer {
    frit_arena *arena;
    frit_timeline t;
    bool is_loop_body;
    bool *is_taken; /* For each value: another value has reused its memory. */
} tracer;

static bool is_changing_carry(const tracer *r, const frit_node *value) {
    return r->is_loop_body && value->op == FRIT_OP_PARAMETER && r->t.units.function->results[value->id] != value;
}

static bool can_be_taken(const tracer *r, int now, const frit_node *input, frit_type type) {
    const frit_lifetime *life = &r->t.values[input->id];
    return life->last_read == now && !r->is_taken[input->id] && (life->made >= 0 || is_changing_carry(r, input)) &&
           frit_type_bytes(input->type) == frit_type_bytes(type);
}

/* The input whose memory the unit's output can reuse, or NULL. */
static const frit_node *find_donor(const tracer *r, int now, int output, frit_type type, const bool *same_element) {
    const frit_unit *unit = &r->t.units.at[now];
    if (output < unit->updated_count || (!unit->nest && unit->node->op == FRIT_OP_WHILE))
        return can_be_taken(r, now, unit->inputs[output], type) ? unit->inputs[output] : NULL;
    bool is_result = unit->outputs[output] && r->t.values[unit->outputs[output]->id].last_read == INT_MAX;
    for (int k = 0; same_element && k < unit->input_count; k++)
        if (same_element[k] && can_be_taken(r, now, unit->inputs[k], type) &&
            (is_result || r->t.values[unit->inputs[k]->id].bytes))
            return unit->inputs[k];
    return NULL;
}

/* Returns the bytes that the unit's outputs add, and in `unused` those of outputs that nothing reads. */
static int64_t make_outputs(tracer *r, int now, int64_t *unused) {
    const frit_unit *unit = &r->t.units.at[now];
    const bool *same_element = unit->nest ? frit_overwritable_inputs(r->arena, unit->nest) : NULL;
    int64_t added = 0;
    for (int i = 0; i < unit->output_count; i++) {
        const frit_node *output = unit->outputs[i], *body_result = NULL;
        if (!unit->nest && unit->node->op == FRIT_OP_WHILE)
            body_result = unit->node->regions[1]->results[i];
        frit_type type = output ? output->type : frit_result_type(unit->node, i);
        frit_lifetime unread = {0}, *life = output ? &r->t.values[output->id] : &unread;
        bool is_free = (body_result && body_result->op == FRIT_OP_PARAMETER && body_result->id == i) ||
                       (life->last_read == INT_MAX && !r->is_loop_body);
        const frit_node *donor = is_free ? NULL : find_donor(r, now, i, type, same_element);
        life->made = now;
        life->bytes = is_free ? 0 : donor ? r->t.values[donor->id].bytes : frit_type_bytes(type);
        if (donor)
            r->is_taken[donor->id] = true;
        else
            added += life->bytes;
        *unused += life->last_read > now ? 0 : life->bytes;
    }
    return added;
}

static int64_t inner_peak(frit_arena *arena, const frit_machine *machine, const frit_unit *unit) {
    const frit_node *op = unit->node;
    int64_t peak = 0;
    for (int i = 0; !unit->nest && (op->op == FRIT_OP_WHILE || op->op == FRIT_OP_CASE) && i < op->region_count; i++)
        peak =
            frit_max(peak, frit_trace_memory(arena, machine, op->regions[i], op->op == FRIT_OP_WHILE && i == 1).peak);
    return peak;
}

frit_timeline frit_trace_memory(frit_arena *arena, const frit_machine *machine, const frit_function *function,
                                bool is_loop_body) {
    tracer r = {arena,
                {.machine = machine, .units = frit_find_units(arena, arena, machine, function, false)},
                is_loop_body,
                FRIT_ARRAY(arena, bool, function->node_count)};
    frit_timeline *t = &r.t;
    frit_order_units(arena, &t->units);
    t->values = FRIT_ARRAY(arena, frit_lifetime, function->node_count);
    t->live = FRIT_ARRAY(arena, int64_t, t->units.count);
    t->inner = FRIT_ARRAY(arena, int64_t, t->units.count);
    t->times = FRIT_ARRAY(arena, int, function->node_count);
    for (int i = 0; i < function->node_count; i++) {
        t->values[i] = (frit_lifetime){-1, -1, 0};
        t->times[i] = -1;
    }
    for (int u = 0; u < t->units.count; u++) {
        t->times[t->units.at[u].node->id] = u;
        for (int k = 0; k < t->units.at[u].input_count; k++)
            t->values[t->units.at[u].inputs[k]->id].last_read = u;
    }
    for (int i = 0; i < function->result_count; i++)
        t->values[frit_storage_of(function->results[i])->id].last_read = INT_MAX;

    int64_t held = 0;
    for (int u = 0; u < t->units.count; u++) {
        const frit_unit *unit = &t->units.at[u];
        int64_t freed = 0;
        held += make_outputs(&r, u, &freed);
        t->inner[u] = inner_peak(arena, machine, unit);
        t->live[u] = held + t->inner[u];
        if (t->live[u] > t->peak) {
            t->peak = t->live[u];
            t->peak_time = u;
        }
        for (int k = 0; k < unit->input_count; k++) {
            int id = unit->inputs[k]->id;
            freed += t->values[id].last_read == u && !r.is_taken[id] ? t->values[id].bytes : 0;
            r.is_taken[id] |= t->values[id].last_read == u;
        }
        held -= freed;
    }
    return *t;
}
