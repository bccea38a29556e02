/* Chooses what to recompute by rehearsing the units in order. Whenever the budget would be passed, it drops the value
 * that is cheapest to make again for each byte that it frees. A unit that needs a dropped value has it made first,
 * along with whatever that needs in turn. */
#include "plan/fit/facts.h"
#include "plan/fit/price.h"
#include "plan/fit/recompute.h"

#include <limits.h>
#include <math.h>

enum {
    MAX_CHAIN = 256,   /* Of values that are made again one from another. */
    SLIGHT_RATIO = 16, /* What is this much smaller than a value is kept for it, and not made again. */
    LEAST_SHARE = 32,  /* Of the peak: the least budget that is tried. */
};

typedef struct value_state {
    FRIT_VECTOR(int) reads; /* The times, ascending. */
    int next_read;          /* A place in those. */
    bool is_held, is_listed;
    int pins;
    /* How it is made from other stored values. */
    bool has_recipe;
    frit_node_list sources;
    double nanoseconds;
    /* What making it would take, as last worked out. */
    int priced_in;
    double price;
    int visited_by;
} value_state;

typedef struct rehearsal {
    frit_arena *arena;
    const frit_timeline *t;
    value_state *values;
    const bool *is_compared;
    frit_node_list droppable; /* Those that are held, and some that no longer are. */
    int64_t budget, held;
    double allowance;
    int now;
    int last_excess; /* The last time that would be over the budget if nothing were dropped. */
    int pricings;    /* Counts the searches for a value to drop. A price holds for one of them. */
    frit_recomputation chosen;
} rehearsal;

static const frit_lifetime *life_of(const rehearsal *r, const frit_node *value) {
    return &r->t->values[value->id];
}

static void add_to_recipe(const rehearsal *r, const frit_node *made, const frit_node *node) {
    value_state *recipe = &r->values[made->id];
    if (node != made && node->op == FRIT_OP_RESULT && node->operands[0]->op == FRIT_OP_OPTIMIZATION_BARRIER)
        node = frit_storage_of(node);
    if (r->values[node->id].visited_by == made->id + 1)
        return;
    r->values[node->id].visited_by = made->id + 1;
    if (node != made && (life_of(r, node)->made >= 0 || node->op == FRIT_OP_PARAMETER)) {
        FRIT_PUSH(r->arena, recipe->sources, node);
        recipe->nanoseconds +=
            frit_memory_nanoseconds(frit_min(frit_type_bytes(node->type), 4 * frit_type_bytes(made->type)));
        return;
    }
    if (node->op == FRIT_OP_WHILE || node->op == FRIT_OP_CASE || node->op == FRIT_OP_CUSTOM_CALL)
        recipe->nanoseconds = INFINITY;
    recipe->nanoseconds += frit_op_nanoseconds(node);
    for (int k = 0; k < node->operand_count; k++)
        add_to_recipe(r, made, node->operands[k]);
}

/* Two kinds of value cannot be made again. One with no source to put behind a barrier would merge with its first
 * making, and one that is compared might round differently among other neighbours. */
static const value_state *recipe_of(const rehearsal *r, const frit_node *value) {
    value_state *state = &r->values[value->id];
    if (!state->has_recipe) {
        state->has_recipe = true;
        state->nanoseconds = frit_memory_nanoseconds(frit_type_bytes(value->type));
        add_to_recipe(r, value, value);
        if (!state->sources.count || r->is_compared[value->id])
            state->nanoseconds = INFINITY;
    }
    return state;
}

/* Whether the source is simply kept until the value has been made again. */
static bool is_kept_for(const rehearsal *r, const frit_node *source, const frit_node *value) {
    const frit_lifetime *life = life_of(r, source);
    return life->made < 0 || life->last_read == INT_MAX ||
           SLIGHT_RATIO * frit_type_bytes(source->type) <= frit_type_bytes(value->type);
}

static double price_at(const rehearsal *r, const frit_node *value, int time, int depth) {
    value_state *state = &r->values[value->id];
    if (state->priced_in == r->pricings && depth)
        return state->price;
    double price = depth < MAX_CHAIN ? recipe_of(r, value)->nanoseconds : INFINITY;
    for (int i = 0; i < state->sources.count && price < INFINITY; i++) {
        const frit_node *source = state->sources.at[i];
        if (!is_kept_for(r, source, value) && !(r->values[source->id].is_held && life_of(r, source)->last_read >= time))
            price += price_at(r, source, time, depth + 1);
    }
    state->priced_in = depth ? r->pricings : state->priced_in;
    return state->price = price;
}

static int next_read_of(const rehearsal *r, const frit_node *value) {
    value_state *state = &r->values[value->id];
    while (state->next_read < state->reads.count && state->reads.at[state->next_read] < r->now)
        state->next_read++;
    return state->next_read < state->reads.count ? state->reads.at[state->next_read] : -1;
}

static void release(rehearsal *r, const frit_node *value) {
    r->held -= r->values[value->id].is_held ? life_of(r, value)->bytes : 0;
    r->values[value->id].is_held = false;
}

static void hold(rehearsal *r, const frit_node *value) {
    value_state *state = &r->values[value->id];
    const frit_lifetime *life = life_of(r, value);
    state->is_held = true;
    r->held += life->bytes;
    if (!state->is_listed && life->bytes > r->t->peak / FRIT_NEGLIGIBLE_SHARE && life->last_read < INT_MAX) {
        state->is_listed = true;
        FRIT_PUSH(r->arena, r->droppable, value);
    }
}

/* A value that is soon needed again frees its memory for only a part of the time in which memory is short. */
static const frit_node *cheapest_to_drop(rehearsal *r) {
    const frit_node *cheapest = NULL;
    double least = INFINITY;
    int kept = 0;
    r->pricings++;
    for (int i = 0; i < r->droppable.count; i++) {
        const frit_node *value = r->droppable.at[i];
        value_state *state = &r->values[value->id];
        if (!(state->is_listed = state->is_held))
            continue;
        r->droppable.at[kept++] = value;
        int time = next_read_of(r, value);
        if (state->pins || time <= r->now)
            continue;
        double relief =
            (double)life_of(r, value)->bytes * (double)frit_max(frit_min(time, r->last_excess + 1) - r->now, 1);
        double price = price_at(r, value, time, 0) / relief;
        if (price < least) {
            least = price;
            cheapest = value;
        }
    }
    r->droppable.count = kept;
    return cheapest;
}

/* An op that could not fit even alone will have to be sliced, so it gets only half of the budget made free. */
static void make_room(rehearsal *r, int64_t bytes, const frit_node *const *inputs, int input_count) {
    int64_t alone = bytes;
    for (int k = 0; k < input_count; k++)
        alone += life_of(r, inputs[k])->bytes;
    int64_t goal = alone > r->budget ? alone + r->budget / 2 : r->budget;
    for (const frit_node *value; r->held + bytes > goal && (value = cheapest_to_drop(r));)
        release(r, value);
    r->chosen.peak = frit_max(r->chosen.peak, r->held + bytes);
}

/* Pins the value, and makes it if it is not held. Returns false once that has taken too long. */
static bool obtain(rehearsal *r, const frit_node *value, int depth) {
    r->values[value->id].pins++;
    if (r->values[value->id].is_held || life_of(r, value)->made < 0)
        return true;
    const value_state *recipe = recipe_of(r, value);
    r->chosen.nanoseconds += recipe->nanoseconds;
    if (depth > MAX_CHAIN || r->chosen.nanoseconds > r->allowance)
        return false;
    bool may_fuse = true;
    for (int i = 0; i < recipe->sources.count; i++) {
        const frit_node *source = recipe->sources.at[i];
        if (is_kept_for(r, source, value) &&
            (r->values[source->id].is_held || life_of(r, source)->last_read < r->now)) {
            r->values[source->id].pins++;
            continue;
        }
        may_fuse &= life_of(r, source)->last_read >= life_of(r, value)->last_read;
        if (!obtain(r, source, depth + 1))
            return false;
    }
    make_room(r, life_of(r, value)->bytes, recipe->sources.at, recipe->sources.count);
    hold(r, value);
    FRIT_PUSH(r->arena, r->chosen.remakings, (frit_remaking){value, r->now, may_fuse});
    for (int i = 0; i < recipe->sources.count; i++)
        if (!--r->values[recipe->sources.at[i]->id].pins && life_of(r, recipe->sources.at[i])->last_read < r->now)
            release(r, recipe->sources.at[i]);
    return true;
}

/* `usual` is what would be held before the unit if nothing had been dropped. */
static bool run_unit(rehearsal *r, int64_t *usual) {
    const frit_unit *unit = &r->t->units.at[r->now];
    for (int k = 0; k < unit->input_count; k++)
        if (!obtain(r, unit->inputs[k], 0))
            return false;
    make_room(r, r->t->live[r->now] - *usual, unit->inputs, unit->input_count);
    int64_t before = r->held;
    for (int i = 0; i < unit->output_count; i++)
        if (unit->outputs[i] && life_of(r, unit->outputs[i])->last_read > r->now)
            hold(r, unit->outputs[i]);
    for (int k = 0; k < unit->input_count; k++)
        if (!--r->values[unit->inputs[k]->id].pins && life_of(r, unit->inputs[k])->last_read == r->now)
            release(r, unit->inputs[k]);
    *usual += r->held - before;
    return true;
}

static bool rehearse(frit_arena *arena, const frit_timeline *t, int64_t budget, double allowance,
                     frit_recomputation *out) {
    rehearsal r = {arena,
                   t,
                   FRIT_ARRAY(arena, value_state, t->units.function->node_count),
                   .is_compared = frit_find_compared(arena, t->units.function),
                   .budget = budget,
                   .allowance = allowance};
    for (int u = 0; u < t->units.count; u++) {
        r.last_excess = t->live[u] > budget ? u : r.last_excess;
        for (int k = 0; k < t->units.at[u].input_count; k++)
            FRIT_PUSH(arena, r.values[t->units.at[u].inputs[k]->id].reads, u);
    }
    for (int64_t usual = 0; r.now < t->units.count; r.now++)
        if (!run_unit(&r, &usual))
            return false;
    *out = r.chosen;
    return true;
}

frit_recomputation frit_choose_recomputation(frit_arena *arena, const frit_timeline *timeline, int64_t budget,
                                             double nanoseconds) {
    frit_recomputation chosen = {.peak = timeline->peak};
    budget = frit_max(budget, timeline->peak / LEAST_SHARE + 1);
    while (budget < timeline->peak && !rehearse(arena, timeline, budget, nanoseconds, &chosen))
        budget += budget / 2 + 1;
    return chosen;
}
