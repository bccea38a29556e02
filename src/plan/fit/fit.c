/* Fits a function in rounds. Each round traces its memory, and makes one kind of move at every time that is over the
 * budget: it slices, recomputes, or fits the loops that run then. Of the first two it takes the one that costs less for
 * each byte that it saves. A move that turns out to gain nothing is undone. */
#include "plan/fit/fit.h"

#include "passes/rewrite.h"
#include "plan/fit/recompute.h"
#include "plan/fit/search.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_ROUNDS = 10,
    MAX_DEPTH = 6,     /* Of the loops that are looked into. */
    MAX_SEEDS = 3,     /* The largest values at a time. */
    MAX_FAILURES = 8,  /* Times at which no region helps, in one round. */
    DEEP_CUT = 8,      /* A move that divides the peak by this is good whatever the budget. */
    SLIGHT_SHARE = 64, /* Of the peak. Less is not worth a move, unless it is all that is missing. */
};

/* Recomputing may add at most this many times a function's own work. */
static const double MAX_EXTRA_WORK = 3;

enum { SLICE = 1, RECOMPUTE = 2, DESCEND = 4 };

typedef struct fitter {
    frit_arena *arena;
    frit_fitting *fitting;
    frit_machine_model model;
    int64_t budget;
    int64_t slight_bytes;
    int depth;
    bool is_loop_body;
    const frit_timeline *timeline;
    double allowance; /* The nanoseconds that recomputing may still add. */
} fitter;

typedef struct slicing {
    FRIT_VECTOR(frit_region) regions;
    int64_t peak; /* The highest that a region is left with. */
    int64_t most_slices;
    double nanoseconds;
    bool falls_short; /* Too much lives beside some region. */
} slicing;

static const frit_function *fit_function(fitter f, const frit_function *function, int64_t *peak);

/* The nanoseconds for each byte that a move takes off the excess. A gain in time is taken first. */
static double price_per_byte(const fitter *f, double nanoseconds, int64_t before, int64_t after) {
    int64_t saved = before - frit_max(after, f->budget);
    if (after > f->budget && saved <= f->slight_bytes)
        return INFINITY;
    return nanoseconds > 0 ? nanoseconds / (double)saved : nanoseconds - (double)saved;
}

/* The bytes in use beside a slice, while the region's loop runs. */
static int64_t bytes_around(const fitter *f, const frit_region *region) {
    int64_t bytes = 0;
    for (int id = 0; id < region->end; id++) {
        const frit_node *value = region->facts->function->nodes[id], *op = frit_producer_of(value);
        const frit_mark *mark = frit_mark_of(region, op);
        const frit_lifetime *life = &f->timeline->values[id];
        if (frit_mark_of(region, value)->is_output)
            bytes += life->made < 0 ? frit_type_bytes(value->type) : life->bytes;
        else if (op->id <= region->last && !mark->is_member && !mark->is_after &&
                 region->facts->of[id].reach >= region->first)
            bytes += life->bytes;
    }
    return bytes;
}

/* Writes the largest values that live at the time, largest first, and returns how many. It needs room for one more. */
static int find_seeds(const fitter *f, int time, frit_growth within, const frit_node **seeds) {
    const frit_function *function = f->timeline->units.function;
    int count = 0;
    for (int id = within.base; id < within.end; id++) {
        const frit_lifetime *life = &f->timeline->values[id];
        const frit_node *value = function->nodes[id], *op = frit_producer_of(value);
        if (!life->bytes || life->made > time || life->last_read < time || op->id < within.base)
            continue;
        int at = count < MAX_SEEDS ? count++ : MAX_SEEDS;
        for (; at && f->timeline->values[seeds[at - 1]->id].bytes < life->bytes; at--)
            seeds[at] = seeds[at - 1];
        seeds[at] = value;
    }
    return count;
}

typedef struct offer {
    frit_region region;
    frit_price price;
    int64_t around, peak;
    double per_byte;
} offer;

/* What lives around a region stays, however its slices are sliced again, so that comes before its price. */
static bool is_better(const fitter *f, const offer *o, const offer *best) {
    if (o->per_byte == INFINITY || best->per_byte == INFINITY)
        return o->per_byte < INFINITY;
    int64_t ours = frit_max(o->around, f->budget), theirs = frit_max(best->around, f->budget);
    bool differ =
        frit_min(ours, theirs) == f->budget ? ours != theirs : frit_max(ours, theirs) > 2 * frit_min(ours, theirs);
    return differ ? ours < theirs : o->per_byte < best->per_byte;
}

static bool has_cut_already(const frit_region *region, const frit_node *seed, frit_ints dimensions) {
    const frit_node *op = frit_producer_of(seed);
    frit_cuts cut;
    return region->cut_count == 1 && dimensions.count == 1 && frit_mark_of(region, op)->is_member &&
           frit_cut_dimensions(region, op, frit_place_of(seed), frit_mark_of(region, op)->factors, &cut) &&
           cut.at[0] == dimensions.at[0];
}

static offer best_offer(const fitter *f, const frit_facts *facts, int time, frit_growth growth) {
    offer best = {.per_byte = INFINITY};
    const frit_node *seeds[MAX_SEEDS + 1];
    frit_dims dimensions;
    for (int s = 0, count = find_seeds(f, time, growth, seeds); s < count; s++)
        for (int number = 0; frit_candidate_cuts(seeds[s], number, &dimensions); number++) {
            offer o;
            growth.seed = seeds[s];
            growth.dimensions = FRIT_VIEW(dimensions);
            if (has_cut_already(&best.region, seeds[s], growth.dimensions) ||
                !frit_grow_region(facts->arena, facts, growth, &o.region))
                continue;
            o.around = bytes_around(f, &o.region);
            o.price = frit_choose_slices(&o.region, f->model,
                                         frit_max(f->budget - o.around, frit_max(o.around / 8, f->slight_bytes)));
            o.peak = o.around + o.price.bytes;
            o.per_byte =
                o.price.slices ? price_per_byte(f, o.price.nanoseconds, f->timeline->live[time], o.peak) : INFINITY;
            if (is_better(f, &o, &best))
                best = o;
        }
    return best;
}

static int by_first_id(const void *a, const void *b) {
    return ((const frit_region *)a)->first - ((const frit_region *)b)->first;
}

/* Closes the times of the units among the region's ids, and those between its members' units. */
static void close_times(const frit_timeline *t, const frit_region *region, bool *is_closed) {
    int first = t->units.count, last = -1;
    for (int u = 0; u < t->units.count; u++) {
        const frit_node *op = t->units.at[u].node;
        is_closed[u] |= op->id >= region->first && op->id <= region->last;
        first = frit_is_member(region, op) ? (int)frit_min(first, u) : first;
        last = frit_is_member(region, op) ? u : last;
    }
    for (int u = first; u < last; u++)
        is_closed[u] = true;
}

/* Takes the highest time that is still open, and then the next, in the ids that earlier regions leave. Unless it is
 * to persist, it stops as soon as it falls short. */
static slicing choose_slicing(const fitter *f, const frit_facts *facts, bool persists) {
    const frit_timeline *t = f->timeline;
    slicing s = {0};
    bool *is_closed = FRIT_ARRAY(facts->arena, bool, t->units.count);
    for (int failures = 0;;) {
        int time = -1;
        for (int u = 0; u < t->units.count; u++)
            time = !is_closed[u] && (time < 0 || t->live[u] > t->live[time]) ? u : time;
        if (time < 0 || t->live[time] <= frit_max(f->budget, s.peak) || failures == MAX_FAILURES)
            break;
        int id = t->units.at[time].node->id;
        frit_growth growth = {.base = facts->function->parameter_count,
                              .end = facts->function->node_count,
                              .may_sum = true,
                              .enters_loops = true};
        for (const frit_region *taken = s.regions.at; taken < s.regions.at + s.regions.count; taken++) {
            growth.base = taken->last < id ? (int)frit_max(growth.base, taken->last + 1) : growth.base;
            growth.end = taken->first > id ? (int)frit_min(growth.end, taken->first) : growth.end;
        }
        offer o = best_offer(f, facts, time, growth);
        is_closed[time] = true;
        s.falls_short |= o.per_byte == INFINITY || o.around > frit_max(f->budget, t->peak / DEEP_CUT);
        if (s.falls_short && !persists)
            break;
        if (o.per_byte == INFINITY) {
            s.peak = s.regions.count || t->live[time] == t->peak ? s.peak : t->peak;
            failures++;
            continue;
        }
        close_times(t, &o.region, is_closed);
        FRIT_PUSH(facts->arena, s.regions, o.region);
        s.peak = frit_max(s.peak, o.peak);
        s.nanoseconds += o.price.nanoseconds;
        s.most_slices = frit_max(s.most_slices, o.price.slices);
    }
    if (s.regions.count)
        qsort(s.regions.at, (size_t)s.regions.count, sizeof(frit_region), by_first_id);
    return s;
}

static const frit_function *fit_region(void *context, const frit_node *op, int region) {
    fitter inner = *(const fitter *)context;
    const frit_timeline *t = inner.timeline;
    int time = 0;
    while (t->units.at[time].node != op)
        time++;
    if (t->live[time] <= inner.budget || inner.depth++ == MAX_DEPTH)
        return op->regions[region];
    inner.budget = frit_max(inner.budget - (t->live[time] - t->inner[time]), 0);
    inner.is_loop_body = op->op == FRIT_OP_WHILE && region == 1;
    return fit_function(inner, op->regions[region], &(int64_t){0});
}

static int slice(const fitter *f, const slicing *chosen, const frit_function **function) {
    *function = frit_slice_regions(f->arena, chosen->regions.at, chosen->regions.count);
    f->fitting->sliced_regions += chosen->regions.count;
    f->fitting->most_slices = frit_max(f->fitting->most_slices, chosen->most_slices);
    return SLICE;
}

static double price_of_slicing(const fitter *f, const slicing *s) {
    return s->regions.count ? price_per_byte(f, s->nanoseconds, f->timeline->peak, s->peak) : INFINITY;
}

/* What a loop makes cannot be made again, so recomputing comes first if it will be needed in any case. */
static int slice_or_recompute(fitter *f, frit_arena *scratch, unsigned open, const frit_function **function) {
    const frit_timeline *t = f->timeline;
    frit_facts facts = frit_gather_facts(scratch, *function);
    slicing sliced = open & SLICE ? choose_slicing(f, &facts, false) : (slicing){0};
    double slice_price = sliced.falls_short ? INFINITY : price_of_slicing(f, &sliced);
    if (open & RECOMPUTE && slice_price > 0) {
        frit_recomputation remade = frit_choose_recomputation(scratch, t, f->budget, f->allowance);
        if (remade.remakings.count && price_per_byte(f, remade.nanoseconds, t->peak, remade.peak) < slice_price) {
            *function = frit_recompute(f->arena, t, &remade);
            f->allowance -= remade.nanoseconds;
            f->fitting->recomputed_values += remade.remakings.count;
            return RECOMPUTE;
        }
    }
    if (sliced.falls_short)
        sliced = choose_slicing(f, &facts, true);
    return price_of_slicing(f, &sliced) < INFINITY ? slice(f, &sliced, function) : 0;
}

/* Makes the best of the moves that are open, and returns which that was; or 0. */
static int make_move(fitter *f, frit_arena *scratch, unsigned open, const frit_function **function) {
    const frit_timeline *t = f->timeline;
    int64_t inner = t->inner[t->peak_time];
    bool can_descend = open & DESCEND && inner > frit_min(f->slight_bytes, t->peak - f->budget - 1);
    bool loop_suffices = can_descend && t->peak - inner + inner / DEEP_CUT <= f->budget;
    int move = loop_suffices ? 0 : slice_or_recompute(f, scratch, open, function);
    if (move || !can_descend)
        return move;
    *function = frit_change_regions(f->arena, *function, fit_region, f);
    return DESCEND;
}

/* Whether the peak is much the same, but fewer units come near it. Equal peaks may need different moves. */
static bool is_thinner(const frit_timeline *next, const frit_timeline *t) {
    int64_t near = t->peak - t->peak / DEEP_CUT, count = 0;
    for (int u = 0; u < t->units.count; u++)
        count += t->live[u] >= near;
    for (int u = 0; u < next->units.count; u++)
        count -= next->live[u] >= near;
    return count > 0 && next->peak <= t->peak + t->peak / SLIGHT_SHARE;
}

static const frit_function *fit_function(fitter f, const frit_function *function, int64_t *peak) {
    frit_arena *traces = frit_arena_child(f.arena);
    frit_timeline timeline = frit_trace_memory(traces, function, f.is_loop_body);
    f.allowance = MAX_EXTRA_WORK * frit_function_nanoseconds(function);
    f.timeline = &timeline;
    unsigned open = SLICE | RECOMPUTE | DESCEND;
    for (int round = 0; round < MAX_ROUNDS && timeline.peak > f.budget; round++) {
        frit_arena *scratch = frit_arena_child(f.arena);
        frit_fitting fitting = *f.fitting;
        const frit_function *changed = function;
        f.slight_bytes = f.depth ? f.slight_bytes : frit_max(timeline.peak / SLIGHT_SHARE, f.slight_bytes);
        int move = make_move(&f, scratch, open, &changed);
        frit_arena_end(scratch);
        if (!move)
            break;
        frit_arena *next_traces = frit_arena_child(f.arena);
        frit_timeline next = changed == function ? timeline : frit_trace_memory(next_traces, changed, f.is_loop_body);
        if (next.peak < timeline.peak || is_thinner(&next, &timeline)) {
            frit_arena_end(traces);
            traces = next_traces;
            timeline = next;
            function = changed;
            open = SLICE | RECOMPUTE | DESCEND;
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

/* Each array gets a barrier of its own, so that a dimension can pass through it. The ops keep their order, so what the
 * barrier held back still waits. */
static bool split_barrier(const frit_match *m) {
    if (m->node->operand_count < 2)
        return false;
    for (int k = 0; k < m->node->operand_count; k++)
        m->results[k] = frit_build_apart(m->b, m->node->operands[k]);
    return true;
}

const frit_function *frit_fit(frit_arena *arena, const frit_function *function, int64_t budget, int64_t cache_bytes,
                              frit_fitting *fitting) {
    static const frit_rule rules[] = {{FRIT_OP_OPTIMIZATION_BARRIER, "split-barrier", split_barrier}};
    static const frit_pass pass = FRIT_PASS("split-barriers", rules);
    *fitting = (frit_fitting){0};
    function = frit_rewrite(&(frit_rewriter){.arena = arena}, &pass, function);
    return fit_function((fitter){arena, fitting, {cache_bytes, false}, .budget = budget}, function, &fitting->peak);
}
