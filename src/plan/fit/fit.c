/* Fits a function to a budget of memory, in rounds. Each round traces the function's memory, and makes one kind of move
 * wherever that is over the budget:
 *
 * - It slices a subgraph into a loop (slicing.c chooses, slice.c builds).
 * - It rematerializes values (evict.c chooses, rematerialize.c builds).
 * - It runs a scan again for its gradient, from checkpoints (checkpoints.c chooses, replay.c builds).
 * - It descends into the loops and branches that run then, and fits those.
 *
 * Of the first two, it takes the one that costs less time for each byte that it saves. Checkpoints take the place
 * of slicing where they reach the budget and it does not, and are otherwise the last resort. A move that turns out to
 * gain nothing is undone. */
#include "plan/fit/fit.h"

#include "passes/rewrite.h"
#include "plan/fit/checkpoints.h"
#include "plan/fit/rematerialize.h"
#include "plan/fit/search.h"
#include "plan/fit/slicing.h"

#include <math.h>

enum {
    MAX_ROUNDS = 10,
    MAX_DEPTH = 6,     /* Of the loops that are looked into. */
    SLIGHT_SHARE = 64, /* A saving of under this share of the peak is slight. */
};

/* Recomputing may add at most this many times a function's own work. */
static const double MAX_EXTRA_WORK = 3;

enum { SLICE = 1, RECOMPUTE = 2, CHECKPOINT = 4, DESCEND = 8, ANY_MOVE = SLICE | RECOMPUTE | CHECKPOINT | DESCEND };

typedef struct fitter {
    frit_arena *arena;
    frit_fitting *fitting;
    frit_goal goal;
    int depth;
    bool is_loop_body;
    const frit_timeline *timeline;
    double allowance; /* The cycles that recomputing may still add. */
} fitter;

static const frit_function *fit_function(fitter f, const frit_function *function, int64_t *peak);

static const frit_function *fit_region(void *context, const frit_node *op, int region) {
    fitter inner = *(const fitter *)context;
    const frit_timeline *t = inner.timeline;
    int time = t->times[op->id];
    if (t->live[time] <= inner.goal.budget || inner.depth++ == MAX_DEPTH)
        return op->regions[region];
    inner.goal.budget = frit_max(inner.goal.budget - (t->live[time] - t->inner[time]), 0);
    inner.is_loop_body = op->op == FRIT_OP_WHILE && region == 1;
    return fit_function(inner, op->regions[region], &(int64_t){0});
}

static int slice(const fitter *f, const frit_slicing *chosen, const frit_function **function) {
    *function = frit_slice_subgraphs(f->arena, chosen->subgraphs.at, chosen->subgraphs.count);
    f->fitting->sliced_subgraphs += chosen->subgraphs.count;
    f->fitting->most_slices = frit_max(f->fitting->most_slices, chosen->most_slices);
    return SLICE;
}

static double price_of_slicing(const fitter *f, const frit_slicing *s) {
    return s->subgraphs.count ? frit_price_per_byte(f->goal, s->cycles, f->timeline->peak, s->peak) : INFINITY;
}

static int checkpoint(fitter *f, const frit_checkpointing *chosen, const frit_function **function) {
    *function = frit_build_checkpoints(f->arena, *function, chosen);
    f->allowance -= chosen->cycles;
    f->fitting->checkpointed_loops += chosen->pairs.count;
    return CHECKPOINT;
}

static double price_of_checkpoints(const fitter *f, const frit_checkpointing *c) {
    return c->pairs.count && f->allowance >= 0 ? frit_price_per_byte(f->goal, c->cycles, f->timeline->peak, c->peak)
                                               : INFINITY;
}

/* A loop's results cannot be rematerialized. So if slicing alone will not be enough, rematerialization comes first. */
static int slice_or_recompute(fitter *f, frit_arena *scratch, unsigned open, const frit_function **function) {
    const frit_timeline *t = f->timeline;
    frit_facts facts = frit_gather_facts(scratch, t->machine, *function);
    frit_slicing sliced = open & SLICE ? frit_choose_slicing(f->goal, t, &facts, false) : (frit_slicing){0};
    double slice_price = sliced.falls_short ? INFINITY : price_of_slicing(f, &sliced);
    frit_checkpointing replayed =
        open & CHECKPOINT ? frit_choose_checkpoints(f->goal, t, &facts) : (frit_checkpointing){0};
    bool may_checkpoint = price_of_checkpoints(f, &replayed) < INFINITY;
    bool needs_checkpoints =
        may_checkpoint && replayed.peak <= f->goal.budget && (slice_price == INFINITY || sliced.peak > f->goal.budget);
    slice_price = needs_checkpoints ? price_of_checkpoints(f, &replayed) : slice_price;
    if (open & RECOMPUTE && slice_price > 0) {
        frit_remat_plan remats = frit_choose_remats(scratch, t, f->goal.budget, f->allowance);
        if (remats.remats.count && frit_price_per_byte(f->goal, remats.cycles, t->peak, remats.peak) < slice_price) {
            *function = frit_rematerialize(f->arena, t, &remats);
            f->allowance -= remats.cycles;
            f->fitting->recomputed_values += remats.remats.count;
            return RECOMPUTE;
        }
    }
    if (sliced.falls_short && !needs_checkpoints)
        sliced = frit_choose_slicing(f->goal, t, &facts, true);
    if (price_of_slicing(f, &sliced) < INFINITY && !needs_checkpoints)
        return slice(f, &sliced, function);
    return may_checkpoint ? checkpoint(f, &replayed, function) : 0;
}

/* Makes the best of the moves that are open, and returns which that was; or 0. */
static int make_move(fitter *f, frit_arena *scratch, unsigned open, const frit_function **function) {
    const frit_timeline *t = f->timeline;
    int64_t inner = t->inner[t->peak_time];
    bool can_descend = open & DESCEND && inner > frit_min(f->goal.slight_bytes, t->peak - f->goal.budget - 1);
    bool loop_suffices = can_descend && t->peak - inner + inner / FRIT_DEEP_CUT <= f->goal.budget;
    int move = loop_suffices ? 0 : slice_or_recompute(f, scratch, open, function);
    if (move || !can_descend)
        return move;
    *function = frit_change_regions(f->arena, *function, fit_region, f);
    return DESCEND;
}

/* Whether the peak is much the same, but fewer units come near it. That is progress too, since peaks of equal height
 * may need different moves. */
static bool has_fewer_peaks(const frit_timeline *next, const frit_timeline *t) {
    int64_t near = t->peak - t->peak / FRIT_DEEP_CUT, count = 0;
    for (int u = 0; u < t->units.count; u++)
        count += t->live[u] >= near;
    for (int u = 0; u < next->units.count; u++)
        count -= next->live[u] >= near;
    return count > 0 && next->peak <= t->peak + t->peak / SLIGHT_SHARE;
}

static const frit_function *fit_function(fitter f, const frit_function *function, int64_t *peak) {
    const frit_machine *machine = f.goal.pricing.machine;
    frit_arena *traces = frit_arena_child(f.arena);
    frit_timeline timeline = frit_trace_memory(traces, machine, function, f.is_loop_body);
    f.allowance = MAX_EXTRA_WORK * frit_function_cycles(machine, function);
    f.timeline = &timeline;
    unsigned open = ANY_MOVE;
    for (int round = 0; round < MAX_ROUNDS && timeline.peak > f.goal.budget; round++) {
        frit_arena *scratch = frit_arena_child(f.arena);
        frit_fitting fitting = *f.fitting;
        const frit_function *changed = function;
        f.goal.slight_bytes =
            f.depth ? f.goal.slight_bytes : frit_max(timeline.peak / SLIGHT_SHARE, f.goal.slight_bytes);
        int move = make_move(&f, scratch, open, &changed);
        frit_arena_end(scratch);
        if (!move)
            break;
        frit_arena *next_traces = frit_arena_child(f.arena);
        frit_timeline next =
            changed == function ? timeline : frit_trace_memory(next_traces, machine, changed, f.is_loop_body);
        if (next.peak < timeline.peak || has_fewer_peaks(&next, &timeline)) {
            frit_arena_end(traces);
            traces = next_traces;
            timeline = next;
            function = changed;
            open = ANY_MOVE;
        } else {
            frit_arena_end(next_traces);
            *f.fitting = fitting;
            open &= ~(unsigned)move;
        }
    }
    *peak = timeline.peak;
    frit_arena_end(traces);
    return function;
}

/* Gives each array a barrier of its own, so that a dimension can be sliced through it. The ops keep their order, so
 * whatever the barrier delayed is still delayed. */
static bool split_barrier(const frit_match *m) {
    if (m->node->operand_count < 2)
        return false;
    for (int k = 0; k < m->node->operand_count; k++)
        m->results[k] = frit_build_apart(m->b, m->node->operands[k]);
    return true;
}

const frit_function *frit_fit(frit_arena *arena, const frit_function *function, int64_t budget,
                              const frit_machine *machine, frit_fitting *fitting) {
    static const frit_rule rules[] = {{FRIT_OP_OPTIMIZATION_BARRIER, "split-barrier", split_barrier}};
    static const frit_pass pass = FRIT_PASS("split-barriers", rules);
    *fitting = (frit_fitting){0};
    function = frit_rewrite(&(frit_rewriter){.arena = arena}, &pass, function);
    return fit_function((fitter){arena, fitting, .goal = {{machine, false}, .budget = budget}}, function,
                        &fitting->peak);
}
