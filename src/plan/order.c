/* List scheduling of the units, for memory. They keep the program's order, with two exceptions. A unit that frees at
 * least as much as it allocates runs as soon as it can, while its inputs are in the cache. And an update in place lets
 * the other readers of its array go first.
 *
 *     a = dot(x, w)              a = dot(x, w)
 *     b = dot(x, v)      ->      s = sum(a)        frees a
 *     c = dot(b, v)              b = dot(x, v)
 *     s = sum(a)                 c = dot(b, v)
 */
#include "ir/updates.h"
#include "plan/units.h"

#include <stdlib.h>

enum { MAX_ADVANCED_UNITS = 32 }; /* That run early for the sake of one reader. It bounds the time that this takes. */

typedef struct value_state {
    FRIT_VECTOR(int) readers; /* Each unit once. */
    int readers_left;
    int maker; /* The unit, if it is computed. */
    bool is_result;
} value_state;

typedef struct orderer {
    frit_arena *arena;
    const frit_unit *units;
    value_state *values;
    int *inputs_awaited;
    bool *placed;
    FRIT_VECTOR(int) candidates;
    FRIT_VECTOR(frit_unit) order;
} orderer;

static bool is_computed(const frit_node *value) {
    return value->op != FRIT_OP_PARAMETER && value->op != FRIT_OP_CONSTANT;
}

static bool can_advance(const orderer *o, int index) {
    return !o->placed[index] && !o->inputs_awaited[index] && !frit_has_effects(o->units[index].node);
}

static bool frees_memory(const orderer *o, const frit_unit *unit) {
    int64_t freed = 0, allocated = 0;
    for (int i = 0; i < unit->output_count; i++)
        if (unit->outputs[i] && !o->values[unit->outputs[i]->id].is_result)
            allocated += frit_type_bytes(unit->outputs[i]->type);
    for (int k = 0; k < unit->input_count; k++) {
        const frit_node *input = unit->inputs[k];
        const value_state *value = &o->values[input->id];
        if (value->readers_left == 1 && is_computed(input) && !value->is_result)
            freed += frit_type_bytes(input->type);
        /* The output may be this parameter's next value, as an updated weight is. If it ran before the parameter's
         * other readers, it could not overwrite the parameter. */
        bool may_replace =
            input->op == FRIT_OP_PARAMETER && unit->nest && frit_type_equal(input->type, unit->nest->results[0]->type);
        if (value->readers_left > 1 && (may_replace || k < unit->updated_count))
            return false;
    }
    return freed > 0 && freed >= allocated;
}

static void propose_readers(orderer *o, const value_state *value) {
    for (int r = value->readers.count - 1; r >= 0; r--)
        FRIT_PUSH(o->arena, o->candidates, value->readers.at[r]);
}

static void place(orderer *o, int index) {
    const frit_unit *unit = &o->units[index];
    o->placed[index] = true;
    FRIT_PUSH(o->arena, o->order, *unit);
    for (int k = 0; k < unit->input_count; k++) {
        bool is_repeat = false;
        for (int j = 0; j < k && !is_repeat; j++)
            is_repeat = unit->inputs[j] == unit->inputs[k];
        value_state *value = &o->values[unit->inputs[k]->id];
        if (!is_repeat && --value->readers_left == 1)
            propose_readers(o, value);
    }
    for (int i = 0; i < unit->output_count; i++) {
        if (!unit->outputs[i])
            continue;
        const value_state *value = &o->values[unit->outputs[i]->id];
        for (int r = 0; r < value->readers.count; r++)
            o->inputs_awaited[value->readers.at[r]]--;
        propose_readers(o, value);
    }
}

static int by_number(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

typedef struct advance {
    int at[MAX_ADVANCED_UNITS];
    int count;
} advance;

/* False if that makes too many. */
static bool advance_too(const orderer *o, advance *needed, int unit) {
    for (int i = 0; i < needed->count; i++)
        if (needed->at[i] == unit)
            return true;
    if (o->placed[unit] || needed->count == MAX_ADVANCED_UNITS)
        return o->placed[unit];
    needed->at[needed->count++] = unit;
    return true;
}

/* Places the reader now, after the units that it still waits for, unless one of those is the update. If one of them
 * updates an array of at least so many bytes, it waits for that array's earlier readers too. */
static void place_before(orderer *o, int reader, int update, int64_t bytes) {
    advance needed = {{reader}, 1};
    for (int i = 0; i < needed.count; i++) {
        const frit_unit *unit = &o->units[needed.at[i]];
        if (needed.at[i] == update || frit_has_effects(unit->node))
            return;
        for (int k = 0; k < unit->input_count; k++) {
            const value_state *input = &o->values[unit->inputs[k]->id];
            if (is_computed(unit->inputs[k]) && !advance_too(o, &needed, input->maker))
                return;
            bool overwrites =
                (k < unit->updated_count || unit->regions) && frit_type_bytes(unit->inputs[k]->type) >= bytes;
            for (int r = 0; overwrites && input->readers.at[r] < needed.at[i]; r++)
                if (input->readers.at[r] == update ? frit_type_bytes(unit->inputs[k]->type) > bytes
                                                   : !advance_too(o, &needed, input->readers.at[r]))
                    return;
        }
    }
    qsort(needed.at, (size_t)needed.count, sizeof *needed.at, by_number);
    for (int i = 0; i < needed.count; i++)
        place(o, needed.at[i]);
}

static void place_other_readers(orderer *o, int index, const frit_node *array) {
    const value_state *value = &o->values[array->id];
    for (int r = 0; r < value->readers.count; r++)
        if (!o->placed[value->readers.at[r]])
            place_before(o, value->readers.at[r], index, frit_type_bytes(array->type));
}

/* A loop or a case may update an array too. */
static void clear_the_way(orderer *o, int index) {
    const frit_unit *unit = &o->units[index];
    for (int k = 0; k < unit->updated_count; k++)
        place_other_readers(o, index, unit->inputs[k]);
    for (int i = 0; unit->regions && i < unit->output_count; i++) {
        int operand = unit->outputs[i] ? frit_overwritten_operand(unit->node, i) : -1;
        if (operand >= 0)
            place_other_readers(o, index, unit->inputs[operand]);
    }
}

void frit_order_units(frit_arena *scratch, frit_units *units) {
    for (int u = 0; u < units->count; u++)
        for (int r = 0; r < frit_count_unit_regions(&units->at[u]); r++)
            frit_order_units(scratch, &units->at[u].regions[r]);
    const frit_function *function = units->function;
    orderer o = {.arena = scratch,
                 .units = units->at,
                 .values = FRIT_ARRAY(scratch, value_state, function->node_count),
                 .inputs_awaited = FRIT_ARRAY(scratch, int, units->count),
                 .placed = FRIT_ARRAY(scratch, bool, units->count)};
    for (int i = 0; i < function->result_count; i++)
        o.values[frit_storage_of(function->results[i])->id].is_result = true;
    for (int u = 0; u < units->count; u++)
        for (int i = 0; i < units->at[u].output_count; i++)
            if (units->at[u].outputs[i])
                o.values[units->at[u].outputs[i]->id].maker = u;
    for (int u = 0; u < units->count; u++)
        for (int k = 0; k < units->at[u].input_count; k++) {
            const frit_node *input = units->at[u].inputs[k];
            value_state *value = &o.values[input->id];
            if (value->readers.count && value->readers.at[value->readers.count - 1] == u)
                continue;
            FRIT_PUSH(scratch, value->readers, u);
            value->readers_left++;
            o.inputs_awaited[u] += is_computed(input);
        }

    for (int u = 0; u < units->count; u++) {
        if (o.placed[u])
            continue;
        clear_the_way(&o, u);
        place(&o, u);
        while (o.candidates.count) {
            int candidate = o.candidates.at[--o.candidates.count];
            if (can_advance(&o, candidate) && frees_memory(&o, &o.units[candidate]))
                place(&o, candidate);
        }
    }
    units->at = o.order.at;
}
