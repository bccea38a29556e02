/* Finds the pairs of loops whose stacks take too much memory, and chooses their segments. replay.c builds them. */
#include "plan/fit/checkpoints.h"

#include "passes/counted_loops.h"
#include "passes/dead_carries.h"
#include "passes/rewrite.h"
#include "passes/simplify.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_INDEX_DEPTH = 6,
    KEPT_SHARE = 3, /* Kept layers take one part in this many of the spare room, since code motion may stack more. */
};

/* Evaluates an index that is the counter plus or minus constants. Returns false for any other. */
static bool index_at(const frit_counted_loop *c, const frit_node *node, int64_t trip, int depth, int64_t *value) {
    if ((node->type.dtype != FRIT_I32 && node->type.dtype != FRIT_I64) || depth > MAX_INDEX_DEPTH)
        return false;
    int64_t x[2] = {0};
    if (node->op == FRIT_OP_PARAMETER && node->id == c->counter) {
        *value = c->first + trip;
    } else if (node->op == FRIT_OP_ADD || node->op == FRIT_OP_SUBTRACT || node->op == FRIT_OP_CONVERT) {
        for (int k = 0; k < node->operand_count; k++)
            if (!index_at(c, node->operands[k], trip, depth + 1, &x[k]))
                return false;
        *value = node->op == FRIT_OP_ADD ? x[0] + x[1] : x[0] - x[1];
    } else {
        bool is_passed = node->op == FRIT_OP_PARAMETER && frit_is_invariant(c->loop, node->id);
        if (!frit_constant_index(is_passed ? c->loop->operands[node->id] : node, value))
            return false;
    }
    return *value >= INT32_MIN && *value <= INT32_MAX;
}

/* 1 if the trips go up through all the stack's layers, -1 if they go down, and otherwise 0. */
static int direction_of(const frit_counted_loop *c, const frit_node *stack, const frit_node *layer,
                        const frit_node *index) {
    int64_t first, last;
    if (stack->type.shape.at[0] != c->trips || layer->type.shape.at[0] != 1 || !index_at(c, index, 0, 0, &first) ||
        !index_at(c, index, c->trips - 1, 0, &last) || frit_min(first, last) || frit_max(first, last) != c->trips - 1)
        return 0;
    return first < last ? 1 : -1;
}

static int writing_direction(const frit_counted_loop *forward, int carry) {
    const frit_function *body = forward->loop->regions[1];
    const frit_node *update = body->results[carry];
    bool is_stack = update->op == FRIT_OP_DYNAMIC_UPDATE_SLICE && update->operands[0] == body->nodes[carry] &&
                    forward->uses[carry] == 1 && forward->uses[update->id] == 1 && update->type.shape.count &&
                    frit_type_elements(update->operands[1]->type) * forward->trips == frit_type_elements(update->type);
    return is_stack ? direction_of(forward, update, update->operands[1], update->operands[2]) : 0;
}

/* For each invariant carry that the body only reads a layer at a time, the direction in which it does; otherwise 0. */
static const int *reading_directions(frit_arena *arena, const frit_counted_loop *backward) {
    const frit_function *body = backward->loop->regions[1];
    int *directions = FRIT_ARRAY(arena, int, body->parameter_count);
    for (int i = body->parameter_count; i < body->node_count; i++) {
        const frit_node *slice = body->nodes[i];
        if (slice->op == FRIT_OP_DYNAMIC_SLICE && slice->type.shape.count &&
            slice->operands[0]->op == FRIT_OP_PARAMETER)
            directions[slice->operands[0]->id] += direction_of(backward, slice->operands[0], slice, slice->operands[1]);
    }
    for (int k = 0; k < body->parameter_count; k++) {
        int reads = backward->uses[k] - 1;
        directions[k] =
            frit_is_invariant(backward->loop, k) && reads && abs(directions[k]) == reads ? directions[k] / reads : 0;
    }
    return directions;
}

static bool can_be_cut(const frit_counted_loop *counting) {
    for (int k = 0; k < counting->loop->operand_count; k++)
        if (counting->loop->operands[k]->type.dtype == FRIT_TOKEN)
            return false;
    return counting->trips > 1 && !frit_has_effects(counting->loop);
}

/* What a pair would save, as it is being chosen. */
typedef struct candidate {
    frit_loop_pair pair;
    int64_t layer_bytes, state_bytes; /* Of one trip's layers, and of one checkpoint. */
    int first_time, last_time;
} candidate;

static int64_t stacked_bytes(const candidate *c) {
    return c->pair.trips * c->layer_bytes;
}

static void find_stacks(const frit_facts *facts, const frit_counted_loop *forward, const frit_counted_loop *backward,
                        frit_loop_pair *pair) {
    const int *directions = reading_directions(facts->arena, backward);
    int *reads = FRIT_ARRAY(facts->arena, int, pair->forward->operand_count);
    for (int k = 0; k < pair->backward->operand_count; k++) {
        const frit_node *stack = pair->backward->operands[k];
        int carry = frit_producer_of(stack) == pair->forward ? ~frit_port_of(stack) : -1;
        bool is_mirrored = carry >= 0 && directions[k] && writing_direction(forward, carry) == -directions[k] &&
                           !facts->of[pair->backward->id].values[k] && !facts->of[stack->id].is_result;
        pair->stacks[k] = is_mirrored ? carry : -1;
        if (is_mirrored)
            pair->is_stack[carry] = ++reads[carry] == facts->of[stack->id].readers.count;
    }
    for (int k = 0; k < pair->backward->operand_count; k++)
        if (pair->stacks[k] >= 0 && !pair->is_stack[pair->stacks[k]])
            pair->stacks[k] = -1;
}

/* Its `layer_bytes` are 0 if the loops are no pair. */
static candidate pair_up(const frit_timeline *t, const frit_facts *facts, const frit_node *first,
                         const frit_node *second) {
    frit_arena *arena = facts->arena;
    frit_counted_loop forward = frit_count_trips(arena, first), backward = frit_count_trips(arena, second);
    if (forward.trips != backward.trips || !can_be_cut(&forward) || !can_be_cut(&backward))
        return (candidate){0};
    int count = first->operand_count;
    candidate c = {{first, second, forward.trips, FRIT_ARRAY(arena, bool, count),
                    .stacks = FRIT_ARRAY(arena, int, second->operand_count)},
                   .first_time = t->times[first->id],
                   .last_time = t->times[second->id]};
    find_stacks(facts, &forward, &backward, &c.pair);
    c.pair.is_replayed = frit_find_needed_carries(arena, first->regions[1], c.pair.is_stack);
    for (int k = 0; k < count; k++) {
        const frit_node *start = first->operands[k];
        c.pair.is_replayed[k] &= !c.pair.is_stack[k];
        c.layer_bytes += c.pair.is_stack[k] ? frit_type_bytes(start->type) / forward.trips : 0;
        c.state_bytes += c.pair.is_replayed[k] && !frit_is_invariant(first, k) ? frit_type_bytes(start->type) : 0;
        if (c.pair.is_stack[k] && t->values[start->id].made >= 0)
            c.first_time = (int)frit_min(c.first_time, t->values[start->id].made);
    }
    return c;
}

/* Of the earlier loops that are in no pair yet, takes the one that stacks most for this one. */
static candidate find_forward_loop(const frit_timeline *t, const frit_facts *facts, const frit_node *backward,
                                   int *last_tries) {
    candidate best = {0};
    for (int k = 0; k < backward->operand_count; k++) {
        const frit_node *forward = frit_producer_of(backward->operands[k]);
        if (forward->op != FRIT_OP_WHILE || last_tries[forward->id] >= backward->id)
            continue;
        last_tries[forward->id] = backward->id;
        candidate c = pair_up(t, facts, forward, backward);
        best = stacked_bytes(&c) > stacked_bytes(&best) ? c : best;
    }
    if (best.layer_bytes)
        last_tries[best.pair.forward->id] = last_tries[backward->id] = INT32_MAX;
    return best;
}

/* Sets the segments' lengths, and returns the memory that they need. That is least if the checkpoints of each level
 * take as much as one segment's layers. */
static int64_t set_levels(candidate *c, int levels) {
    double ratio = (double)stacked_bytes(c) / (double)frit_max(c->state_bytes, 1), trips = (double)c->pair.trips;
    double fan_out = fmax(fmin(pow(ratio, 1.0 / (levels + 1)), pow(trips, 1.0 / levels)), 2);
    int64_t length = (int64_t)fmax(round(trips / pow(fan_out, levels)), 1), bytes = length * c->layer_bytes;
    c->pair.levels = levels;
    c->pair.kept = length;
    for (int level = 0; level < levels; level++) {
        int64_t count = level + 1 < levels ? (int64_t)round(fan_out) : c->pair.trips / length;
        c->pair.lengths[level] = length;
        bytes += (count + 1) * c->state_bytes;
        length *= count;
    }
    return bytes;
}

/* If no number of levels is enough, takes those that save more than a little. */
static int64_t choose_levels(candidate *c, int64_t room, int64_t slight_bytes) {
    int levels = 1;
    int64_t bytes = set_levels(c, levels);
    for (int more = 2; more <= FRIT_MAX_CHECKPOINT_LEVELS && bytes > room; more++) {
        int64_t less = set_levels(c, more);
        if (less <= room || less < bytes - slight_bytes) {
            levels = more;
            bytes = less;
        }
    }
    set_levels(c, levels);
    int64_t spare_layers = frit_max(room - bytes, 0) / KEPT_SHARE / c->layer_bytes;
    c->pair.kept += spare_layers;
    return bytes + spare_layers * c->layer_bytes;
}

static void add_during(int64_t *bytes, const candidate *c, int64_t amount) {
    for (int time = c->first_time; time <= c->last_time; time++)
        bytes[time] += amount;
}

frit_checkpointing frit_choose_checkpoints(frit_goal goal, const frit_timeline *t, const frit_facts *facts) {
    frit_arena *arena = facts->arena;
    FRIT_VECTOR(candidate) candidates = {0};
    int *last_tries = FRIT_ARRAY(arena, int, facts->function->node_count);
    int64_t *stacked = FRIT_ARRAY(arena, int64_t, t->units.count);
    int64_t *live = FRIT_COPY(arena, int64_t, t->live, t->units.count);
    for (int i = 0; i < facts->function->node_count; i++) {
        const frit_node *node = facts->function->nodes[i];
        candidate c = node->op == FRIT_OP_WHILE ? find_forward_loop(t, facts, node, last_tries) : (candidate){0};
        if (c.layer_bytes) {
            FRIT_PUSH(arena, candidates, c);
            add_during(stacked, &c, stacked_bytes(&c));
        }
    }

    frit_checkpointing chosen = {0};
    for (candidate *c = candidates.at; c < candidates.at + candidates.count; c++) {
        /* Pairs that are live together give up the same share of their stacks. */
        double share = 0;
        for (int time = c->first_time; time <= c->last_time; time++)
            share = fmax(share, (double)(t->live[time] - goal.budget) / (double)stacked[time]);
        int64_t bytes = choose_levels(c, (int64_t)(fmax(1 - share, 0) * (double)stacked_bytes(c)), goal.slight_bytes);
        if (share == 0 || bytes >= stacked_bytes(c))
            continue;
        add_during(live, c, bytes - stacked_bytes(c));
        chosen.cycles += c->pair.levels * frit_function_cycles(t->machine, c->pair.forward->regions[1]);
        FRIT_PUSH(arena, chosen.pairs, c->pair);
    }
    for (int time = 0; time < t->units.count; time++)
        chosen.peak = frit_max(chosen.peak, live[time]);
    return chosen;
}
