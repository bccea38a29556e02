/* Cache tiling: slices for speed. A large array that passes between the library and its neighbours, such as attention's
 * scores, is produced and consumed slice by slice, each within one core's cache. With x: f32[8192,64] and u:
 * f32[64,512], and a cache of 1 MiB:
 *
 *     y = dot(tanh(dot(x, u)), v)   ->   for i in 0..64: y[rows i] = dot(tanh(dot(x[rows i], u)), v)
 *
 * That is the *near* search. If arrays are far larger than every cache, a *wide* search first slices everything that a
 * dimension runs through, to the size of the shared cache. */
#include "plan/fit/fit.h"
#include "plan/fit/search.h"
#include "plan/parallel_loops.h"

enum {
    SEED_CACHES = 4, /* The least array that is worth slicing for a cache is this many times its size. */
    NEAR_IDS = 256,  /* How far a near subgraph may stretch to either side of its seed. */
    MIN_OUTER_SLICES = 4,
    MAX_DEPTH = 3, /* Of slices within slices. */
};

/* The model is rough, so slicing must promise to save this share of a subgraph's time. */
static const double WORTHWHILE = 0.08;

typedef struct tiler {
    frit_arena *arena;
    frit_pricing pricing;
    int depth;
    bool is_begun; /* The enclosing loop was made so that this function could be sliced further. */
} tiler;

typedef struct candidate {
    frit_subgraph subgraph;
    double gain;
} candidate;

static const frit_function *tile_function(tiler t, const frit_function *function);

static int64_t near_seed_bytes(const tiler *t) {
    return SEED_CACHES * t->pricing.machine->caches.l2;
}

static bool touches_library(const frit_function *function, int64_t bytes) {
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *op = function->nodes[i];
        for (int k = -1; frit_reads_from_memory(op) && k < op->operand_count; k++)
            if (frit_type_bytes((k < 0 ? op : op->operands[k])->type) >= bytes)
                return true;
    }
    return false;
}

static double subgraph_cycles(const frit_subgraph *subgraph) {
    double total = 0;
    for (int id = subgraph->first; id <= subgraph->last; id++)
        if (frit_mark_of(subgraph, subgraph->facts->function->nodes[id])->is_member)
            total += frit_op_cycles(subgraph->facts->machine, subgraph->facts->function->nodes[id]);
    return total;
}

/* Its gain is 0 if no cut is worth making. */
static candidate best_subgraph(const tiler *t, const frit_facts *facts, frit_growth growth) {
    candidate best = {.gain = 0};
    frit_arena *scratch = frit_arena_child(facts->arena);
    frit_dims dimensions;
    for (int number = 0; frit_candidate_cuts(growth.seed, number, &dimensions); number++) {
        frit_subgraph subgraph;
        growth.dimensions = FRIT_VIEW(dimensions);
        if (!frit_grow_subgraph(scratch, facts, growth, &subgraph) || frit_mark_of(&subgraph, growth.seed)->is_output)
            continue;
        double gain = -frit_choose_slices(scratch, &subgraph, t->pricing, INT64_MAX).cycles;
        if (gain > best.gain && (t->is_begun || gain > WORTHWHILE * subgraph_cycles(&subgraph)))
            best = (candidate){subgraph, gain};
    }
    if (best.gain > 0)
        frit_keep_subgraph(facts->arena, &best.subgraph);
    frit_arena_end(scratch);
    return best;
}

static bool is_seed(const frit_facts *facts, const frit_node *node, int64_t bytes) {
    return node->operand_count && frit_facts_of_producer(facts, node)->is_stored &&
           frit_type_bytes(node->type) >= bytes;
}

static const frit_function *slice_wide(const tiler *t, const frit_facts *facts) {
    const frit_function *function = facts->function;
    frit_growth growth = {.base = function->parameter_count, .end = function->node_count, .may_sum = true};
    for (int64_t id = 0, bytes = SEED_CACHES * t->pricing.machine->caches.l3; id < function->node_count; id++)
        if (is_seed(facts, function->nodes[id], bytes) && facts->of[id].reach < function->node_count) {
            growth.seed = function->nodes[id];
            bytes = frit_type_bytes(growth.seed->type) + 1;
        }
    candidate best = growth.seed ? best_subgraph(t, facts, growth) : (candidate){.gain = 0};
    /* A subgraph with no sums is left to the near search, which will not take in more than it needs. */
    return best.gain > 0 && best.subgraph.has_sums ? frit_slice_subgraphs(t->arena, &best.subgraph, 1) : NULL;
}

/* If a slice is still large without its innermost cut, that cut is left to a loop within it. Then what the cut does not
 * touch, such as attention's keys, is sliced out once for all that loop's trips. */
static bool leave_innermost_cut(const tiler *t, frit_subgraph *subgraph, const frit_node *seed) {
    int innermost = frit_innermost_cut(subgraph);
    int64_t slices = 1;
    for (int c = 0; c < subgraph->cut_count; c++)
        slices *= c == innermost ? 1 : subgraph->rows[c] / subgraph->slice_rows[c];
    if (slices < MIN_OUTER_SLICES || frit_type_bytes(seed->type) / slices < near_seed_bytes(t))
        return false;
    subgraph->slice_rows[innermost] = subgraph->rows[innermost];
    return true;
}

static const frit_function *slice_near(tiler *t, const frit_facts *facts) {
    const frit_function *function = facts->function;
    FRIT_VECTOR(frit_subgraph) subgraphs = {0};
    bool is_begun = false;
    for (int id = function->parameter_count, base = id; id < function->node_count; id++) {
        const frit_node *seed = function->nodes[id];
        int producer = frit_producer_of(seed)->id;
        if (producer < base || !is_seed(facts, seed, near_seed_bytes(t)) || facts->of[id].reach - id > NEAR_IDS)
            continue;
        frit_growth growth = {seed, .base = (int)frit_max(base, producer - NEAR_IDS),
                              (int)frit_min(id + NEAR_IDS, function->node_count), t->pricing.is_one_thread,
                              .stays_near = true};
        candidate best = best_subgraph(t, facts, growth);
        if (best.gain > 0) {
            is_begun |= leave_innermost_cut(t, &best.subgraph, seed);
            FRIT_PUSH(facts->arena, subgraphs, best.subgraph);
            base = best.subgraph.last + 1;
        }
    }
    t->is_begun = is_begun;
    return subgraphs.count ? frit_slice_subgraphs(t->arena, subgraphs.at, subgraphs.count) : NULL;
}

static const frit_function *tile_region(void *context, const frit_node *op, int region) {
    tiler t = *(const tiler *)context;
    if (op->op == FRIT_OP_WHILE && !t.pricing.is_one_thread) {
        frit_arena *scratch = frit_arena_child(t.arena);
        frit_counted_loop counting = frit_count_trips(scratch, op);
        t.pricing.is_one_thread = frit_is_parallel_loop(scratch, &counting);
        frit_arena_end(scratch);
    }
    return tile_function(t, op->regions[region]);
}

static const frit_function *tile_function(tiler t, const frit_function *function) {
    if (t.depth < MAX_DEPTH && touches_library(function, near_seed_bytes(&t))) {
        frit_arena *scratch = frit_arena_child(t.arena);
        frit_facts facts = frit_gather_facts(scratch, t.pricing.machine, function);
        const frit_function *sliced = t.depth ? NULL : slice_wide(&t, &facts);
        sliced = sliced ? sliced : slice_near(&t, &facts);
        frit_arena_end(scratch);
        t.depth += sliced != NULL;
        function = sliced ? sliced : function;
    }
    return frit_change_regions(t.arena, function, tile_region, &t);
}

const frit_function *frit_tile_for_cache(frit_arena *arena, const frit_function *function,
                                         const frit_machine *machine) {
    return tile_function((tiler){arena, {machine, false}, 0, false}, function);
}
