/* A select between an array and what a counted loop makes of it by small updates. vmap writes this for a loop over
 * layers within a while loop over tokens. The loop logs what each update overwrites, and a second loop goes back
 * through that log to undo the updates where the select does not take them.
 *
 *     y = x; for l: y[l, i] = u             y = x; for l: old[l] = y[l, i]; at[l] = i; y[l, i] = u
 *     z = select(p, y, x)              ->   z = y; for l backward: z[l, at[l]] = select(p, z[l, at[l]], old[l])
 */
#include "passes/counted_loops.h"
#include "passes/updates/parts.h"

typedef struct undoing {
    const frit_node *select;
    int side, carry; /* The select's operand that is the loop's result, and which result that is. */
    frit_counted_loop counting;
    frit_node_list updates; /* In the loop's body, the last first. */
    /* For each update, what it overwrote and then each of its indices that is not constant, stacked over the trips. */
    int first_log, log_count;
    const frit_node **logs; /* Results of the new loop. */
    struct undoing *next;   /* Of the same loop. */
} undoing;

static bool find_updates(frit_arena *arena, undoing *u, const frit_node *loop) {
    const frit_function *body = loop->regions[1];
    int64_t cost = 0;
    for (const frit_node *x = body->results[u->carry]; x != body->nodes[u->carry]; x = frit_previous_version(x)) {
        const frit_node *update = frit_update_of(x);
        if (!update && !frit_is_reshape(x))
            return false;
        if (!update)
            continue;
        if (frit_updates_of(update)->type.shape.count == FRIT_MAX_RANK ||
            update->operands[1]->type.shape.count == FRIT_MAX_RANK)
            return false;
        FRIT_PUSH(arena, u->updates, update);
        cost = frit_add_saturating(cost, frit_cost_of_update(update));
    }
    u->counting = frit_count_trips(arena, loop);
    return cost && u->counting.trips && cost <= frit_type_elements(u->select->type) / u->counting.trips;
}

static undoing *match_select(frit_arena *arena, const frit_node *select) {
    if (select->op != FRIT_OP_SELECT || select->operands[0]->op != FRIT_OP_BROADCAST)
        return NULL;
    for (int side = 1; side <= 2; side++) {
        const frit_node *result = frit_under_reshapes(select->operands[side]), *loop = frit_producer_of(result);
        if (loop->op != FRIT_OP_WHILE)
            continue;
        undoing u = {select, side, .carry = (int)result->attrs.position->index};
        if (frit_under_reshapes(loop->operands[u.carry]) == frit_under_reshapes(select->operands[3 - side]) &&
            find_updates(arena, &u, loop))
            return FRIT_COPY(arena, undoing, &u, 1);
    }
    return NULL;
}

static bool is_logged_index(const frit_node *update, int operand) {
    return (update->op == FRIT_OP_SCATTER ? operand == 1 : operand >= 2) && !frit_splat_of(update->operands[operand]);
}

/* Starts a copy of a region of the loop, to which more can be added. */
static frit_sweep copy_region(const frit_sweep *s, const frit_function *region, frit_builder *b) {
    frit_sweep inner = frit_begin_copy(s, region, b);
    frit_copy_the_rest(&inner);
    return inner;
}

typedef struct logger {
    frit_sweep *s;
    frit_builder *body;
    const frit_node *trip;
    int64_t trips;
    frit_node_list starts, ends;
} logger;

static void add_log(logger *l, const frit_node *entry) {
    frit_dims shape = frit_dims_of(FRIT_INTS(l->trips));
    frit_dims_append(&shape, entry->type.shape);
    const frit_node *start = frit_build_number(l->s->b, (frit_type){entry->type.dtype, FRIT_VIEW(shape)}, 1);
    shape.at[0] = 1;
    entry = frit_build_reshape(l->body, entry, FRIT_VIEW(shape));
    FRIT_PUSH(l->s->scratch, l->starts, start);
    FRIT_PUSH(l->s->scratch, l->ends,
              frit_build_dynamic_update_along(l->body, frit_build_parameter(l->body, start->type), entry, 0, l->trip));
}

static void log_updates(logger *l, const frit_sweep *body, undoing *u) {
    u->first_log = l->starts.count;
    for (int i = 0; i < u->updates.count; i++) {
        frit_node update = *u->updates.at[i];
        update.operands = frit_copied_operands(body, &update);
        add_log(l, frit_read_updated(l->body, &update, update.operands[0]));
        for (int k = 1; k < update.operand_count; k++)
            if (is_logged_index(u->updates.at[i], k))
                add_log(l, update.operands[k]);
    }
    u->log_count = l->starts.count - u->first_log;
}

static void build_logging_loop(frit_sweep *s, const frit_node *loop, undoing *first) {
    frit_builder test, b;
    frit_sweep condition = copy_region(s, loop->regions[0], &test), body = copy_region(s, loop->regions[1], &b);
    const frit_node *counter = body.copies[first->counting.counter];
    const frit_node *trip =
        frit_build_binary(&b, FRIT_OP_SUBTRACT, frit_build_convert(&b, counter, FRIT_I64),
                          frit_build_bits(&b, frit_scalar_type(FRIT_I64), (uint64_t)first->counting.first));
    logger l = {s, &b, trip, .trips = first->counting.trips};
    for (int k = 0; k < loop->operand_count; k++) {
        FRIT_PUSH(s->scratch, l.starts, s->copies[loop->operands[k]->id]);
        FRIT_PUSH(s->scratch, l.ends, body.copies[loop->regions[1]->results[k]->id]);
    }
    for (undoing *u = first; u; u = u->next)
        log_updates(&l, &body, u);
    FRIT_ASSERT(l.starts.at);
    for (int k = loop->operand_count; k < l.starts.count; k++)
        frit_build_parameter(&test, l.starts.at[k]->type);
    const frit_function *regions[] = {frit_end_sweep(&condition),
                                      frit_builder_end(&b, (frit_str){0}, l.ends.at, l.ends.count)};
    s->copies[loop->id] = frit_build_loop(s->b, l.starts, regions);
    for (undoing *u = first; u; u = u->next) {
        u->logs = FRIT_ARRAY(s->scratch, const frit_node *, u->log_count);
        for (int i = 0; i < u->log_count; i++)
            u->logs[i] = frit_build_result(s->b, s->copies[loop->id], u->first_log + i);
    }
}

static const frit_node *entry_of(frit_builder *b, const frit_node *log, const frit_node *trip) {
    frit_ints shape = {log->type.shape.at + 1, log->type.shape.count - 1};
    return frit_build_reshape(b, frit_build_dynamic_slice_along(b, log, 0, trip, 1), shape);
}

/* The undoing loop's carries, which its logs follow. */
enum { COUNTER, ARRAY, CONDITION, LOGS };

static const frit_node *undo_trip(frit_builder *b, const undoing *u, const frit_node *const *carries) {
    const frit_node *last = frit_build_bits(b, carries[COUNTER]->type, (uint64_t)u->counting.trips - 1);
    const frit_node *trip = frit_build_binary(b, FRIT_OP_SUBTRACT, last, carries[COUNTER]);
    const frit_node *condition = frit_build_like(b, u->select->operands[0], &carries[CONDITION]);
    const frit_node *array = carries[ARRAY], *const *logs = carries + LOGS;
    for (int i = 0; i < u->updates.count; i++) {
        frit_node update = *u->updates.at[i];
        const frit_node **operands = FRIT_COPY(b->arena, const frit_node *, update.operands, update.operand_count),
                        *choices[3];
        choices[3 - u->side] = entry_of(b, *logs++, trip);
        for (int k = 1; k < update.operand_count; k++) {
            if (is_logged_index(&update, k))
                operands[k] = entry_of(b, *logs++, trip);
            else if (frit_splat_of(operands[k]))
                operands[k] = frit_build_splat(b, operands[k]->type, frit_splat_of(operands[k]));
        }
        update.operands = operands;
        choices[u->side] = frit_read_updated(b, &update, array);
        array = frit_write_updated(
            b, &update, array, frit_build_select(b, frit_read_updated(b, &update, condition), choices[1], choices[2]));
    }
    return frit_build_reshape(b, array, u->select->type.shape);
}

static const frit_node *build_undoing_loop(frit_sweep *s, const undoing *u) {
    frit_node_list starts = {0};
    FRIT_PUSH(s->scratch, starts, frit_build_bits(s->b, frit_scalar_type(FRIT_I64), 0));
    FRIT_PUSH(s->scratch, starts, s->copies[u->select->operands[u->side]->id]);
    FRIT_PUSH(s->scratch, starts, s->copies[u->select->operands[0]->operands[0]->id]);
    for (int i = 0; i < u->log_count; i++)
        FRIT_PUSH(s->scratch, starts, u->logs[i]);
    frit_builder test = frit_builder_nested(s->b), b = test;
    const frit_node **tested = FRIT_ARRAY(s->scratch, const frit_node *, 2 * starts.count),
                    **carries = tested + starts.count;
    for (int k = 0; k < starts.count; k++) {
        tested[k] = frit_build_parameter(&test, starts.at[k]->type);
        carries[k] = frit_build_parameter(&b, starts.at[k]->type);
    }
    frit_type index = frit_scalar_type(FRIT_I64);
    const frit_node *goes_on =
        frit_build_compare(&test, FRIT_LT, tested[COUNTER], frit_build_bits(&test, index, (uint64_t)u->counting.trips));
    carries[ARRAY] = undo_trip(&b, u, carries);
    carries[COUNTER] = frit_build_binary(&b, FRIT_OP_ADD, carries[COUNTER], frit_build_bits(&b, index, 1));
    const frit_function *regions[] = {frit_builder_end(&test, (frit_str){0}, &goes_on, 1),
                                      frit_builder_end(&b, (frit_str){0}, carries, starts.count)};
    return frit_build_result(s->b, frit_build_loop(s->b, starts, regions), ARRAY);
}

const frit_function *frit_sweep_undo_logs(frit_sweep *s) {
    const frit_function *function = s->function;
    undoing **found = NULL; /* For a select, its own; for a loop, the first of its list. */
    for (int i = 0; i < function->node_count; i++) {
        undoing *u = match_select(s->scratch, function->nodes[i]);
        if (!u)
            continue;
        found = found ? found : FRIT_ARRAY(s->scratch, undoing *, function->node_count);
        u->next = found[u->counting.loop->id];
        found[i] = found[u->counting.loop->id] = u;
    }
    if (!found)
        return function;
    frit_begin_sweep(s);
    for (int i = function->parameter_count; i < function->node_count; i++) {
        const frit_node *node = function->nodes[i];
        s->b->location = node->location;
        if (!found[i])
            frit_copy_node(s, node);
        else if (node->op == FRIT_OP_WHILE)
            build_logging_loop(s, node, found[i]);
        else
            s->copies[i] = build_undoing_loop(s, found[i]);
    }
    return frit_end_sweep(s);
}
