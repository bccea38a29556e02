/* Cuts a loop over a batch into parts of that batch. Each part runs the whole loop by itself, on one thread and in its
 * cache, so the threads never wait for each other. A part of a vmapped `while` ends as soon as its own rows are done.
 *
 *     while any(p): x = f(x): f32[4096]    ->    for i in 0..16:
 *                                                    u = x[rows i]: f32[256]
 *                                                    while any(p[rows i]): u = f(u)
 *                                                    y[rows i] = u
 *
 * The parts are as small as they can be without their overheads counting, which depends on shapes alone. A scan and its
 * gradient are cut together, so that only one part's stacks exist at a time. */
#include "passes/carries.h"
#include "passes/counted_loops.h"
#include "passes/dead_carries.h"
#include "passes/loops/apart.h"
#include "passes/loops/chains.h"
#include "passes/loops/cut_batches.h"
#include "passes/loops/loops.h"
#include "passes/loops/work.h"
#include "passes/rewrite.h"

#include <math.h>

enum {
    MIN_TASKS = 8,      /* Of work in the whole loop. */
    OVERHEAD_SHARE = 6, /* A part's own work is this many times what every part repeats, */
    UNEVEN_SHARE = 3,   /* or this many if the parts may end at different times. */
    COPYING_SHARE = 3,  /* The loop's work is this many times the copying of the parts in and out. */
    MAX_OP_TASKS = 4,   /* Threads could share a longer op, which is better than a few parts, */
    ENOUGH_PARTS = 16,  /* though not than so many. */
    MAX_PARTS = 1 << 14,
    NESTED_DOUBT =
        8,          /* An inner loop may make far fewer trips than is guessed, and would then lose each time it runs. */
    MAX_CHAINS = 4, /* That are tried in one function. */
    VECTOR_ROWS = 16,
    TRIP_CYCLES = 30,     /* What a trip takes beside its ops, */
    STEP_CYCLES = 15,     /* and a reduction or an update beside its elements, */
    ROUTINE_CYCLES = 300, /* and a call of the library. */
    SIMPLE_LATENCY = 1,   /* Of an op's first vector, which a part with few rows cannot hide. */
    COSTLY_LATENCY = 40,
};

/* In cycles, for all the trips. */
typedef struct survey {
    frit_arena *scratch;
    const frit_machine *machine;
    double divided, repeated; /* The work that the parts share out, and what each of them does. */
    bool is_uneven, is_unsafe;
} survey;

static void survey_control(survey *v, const frit_batch_split *s, const frit_batch_region *regions, const frit_node *op,
                           const frit_function *around, double runs);

/* Each part reads all of an operand that lacks the batch, such as a matrix of weights. */
static double cycles_to_share(const survey *v, const frit_batch_split *s, const frit_batch_region *r,
                              const frit_node *op) {
    const frit_node *product = op->op == FRIT_OP_THIN_PRODUCT ? op : NULL;
    double cycles = 0;
    for (int k = 0; (product || frit_has_trait(op, FRIT_TRAIT_LIBRARY)) && k < op->operand_count; k++) {
        const frit_node *x =
            product && op->operands[k]->op == FRIT_OP_BROADCAST ? op->operands[k]->operands[0] : op->operands[k];
        int64_t bytes = frit_cut_dimension(s, r, x) < 0 ? frit_type_bytes(x->type) : 0;
        cycles += (double)bytes *
                  (2 * bytes <= v->machine->caches.l2 ? v->machine->costs.l2_byte : v->machine->costs.l3_byte);
    }
    return op->op == FRIT_OP_DOT && frit_cut_dimension(s, r, op) < 0
               ? cycles + v->machine->costs.store * (double)frit_type_elements(op->type)
               : cycles;
}

static void survey_region(survey *v, const frit_batch_split *s, const frit_batch_region *r, double runs) {
    for (int i = r->function->parameter_count; i < r->function->node_count; i++) {
        const frit_node *op = r->function->nodes[i];
        if (r->regions[i]) {
            survey_control(v, s, r->regions[i], op, r->function, runs);
            continue;
        }
        double cycles = frit_estimate_op(v->scratch, op);
        bool is_divided = frit_has_batch(s, r, op), is_step = frit_has_trait(op, FRIT_TRAIT_MANY | FRIT_TRAIT_UPDATES);
        *(is_divided ? &v->divided : &v->repeated) += runs * cycles;
        v->repeated += runs * (frit_has_trait(op, FRIT_TRAIT_LIBRARY) ? ROUTINE_CYCLES : is_step * STEP_CYCLES);
        if (is_divided && frit_has_trait(op, FRIT_TRAIT_ELEMENTWISE))
            v->repeated += runs * (frit_has_trait(op, FRIT_TRAIT_COSTLY) ? COSTLY_LATENCY : SIMPLE_LATENCY);
        v->repeated += is_divided ? runs * cycles_to_share(v, s, r, op) : 0;
    }
}

/* For each result of the op, its node or NULL. */
static const frit_node *const *find_results(frit_arena *arena, const frit_function *around, const frit_node *op) {
    const frit_node **results = FRIT_ARRAY(arena, const frit_node *, op->result_count);
    for (int i = op->id + 1; i < around->node_count; i++)
        if (around->nodes[i]->op == FRIT_OP_RESULT && around->nodes[i]->operands[0] == op)
            results[around->nodes[i]->attrs.position->index] = around->nodes[i];
    return results;
}

/* Whether the loop has a result that counts the trips of the slowest row, or that follows from those. */
static bool reveals_trips(const survey *v, const frit_batch_split *s, const frit_batch_region *body,
                          const frit_node *loop, const frit_function *around) {
    const frit_node *const *results = find_results(v->scratch, around, loop);
    for (int k = 0; k < loop->operand_count; k++)
        if (results[k] && !frit_is_invariant(loop, k) && frit_cut_dimension(s, body, body->function->nodes[k]) < 0)
            return true;
    return false;
}

static void survey_control(survey *v, const frit_batch_split *s, const frit_batch_region *regions, const frit_node *op,
                           const frit_function *around, double runs) {
    const frit_node *any = op->op == FRIT_OP_WHILE ? frit_find_any_test(op) : NULL;
    if (any && frit_cut_dimension(s, regions, any->operands[0]) >= 0) {
        v->is_uneven = true;
        v->is_unsafe |= reveals_trips(v, s, &regions[1], op, around) ||
                        !frit_done_rows_stay(s->batches, regions, op, s->batch.number);
    }
    runs = op->op == FRIT_OP_WHILE ? runs * frit_likely_trips(v->scratch, op) : runs / op->region_count;
    v->repeated += runs * TRIP_CYCLES;
    for (int i = 0; i < op->region_count; i++)
        survey_region(v, s, &regions[i], runs);
}

/* It prefers parts that divide the batch, and then an even number of them. */
static void choose_parts(frit_batch_split *s, double least_rows) {
    int64_t whole = s->batch.rows, unit = 1;
    while (unit < VECTOR_ROWS && (double)unit < least_rows)
        unit *= 2;
    int64_t most = frit_min(whole / frit_round_up((int64_t)ceil(least_rows), unit), MAX_PARTS);
    for (s->parts = most; s->parts > 1 && 2 * s->parts > most; s->parts--) {
        s->rows = whole / s->parts;
        bool is_balanced = s->parts % 2 == 0 || s->parts >= ENOUGH_PARTS;
        if (whole % s->parts == 0 && is_balanced &&
            (s->rows % unit == 0 || s->batch.is_summed || s->rows >= ENOUGH_PARTS * unit))
            return;
    }
    s->rows = frit_round_up(frit_ceil_div(whole, frit_max(most - most % 2, 1)), unit);
    s->parts = frit_ceil_div(whole, s->rows);
}

typedef struct splitting {
    frit_sweepers sweepers; /* First, so that it leads back here. */
    const frit_machine *machine;
    const frit_function *main;
    bool *is_nested; /* The function that is being swept is a region. */
} splitting;

/* The cycles to move the parts in and out. What the parts all compute alike is added to what they repeat. */
static double cycles_to_copy(survey *v, const frit_batch_split *s) {
    const frit_batch_region *body = frit_body_of(s);
    double cycles = 0, each = v->machine->costs.l3_byte;
    for (int k = 0; k < body->function->parameter_count; k++) {
        const frit_node *operand = s->op->operands[k + (s->op->op == FRIT_OP_CASE)];
        if (frit_cut_dimension(s, body, body->function->nodes[k]) >= 0 && !frit_splat_of(operand))
            cycles += each * (double)frit_type_bytes(operand->type);
    }
    for (int i = 0; i < s->op->result_count; i++)
        if (s->is_wanted[i])
            *(frit_cut_dimension(s, body, body->function->results[i]) >= 0 ? &cycles : &v->repeated) +=
                each * (double)frit_type_bytes(s->op->result_types[i]);
    return cycles;
}

/* Returns false if it is wrong, or does not pay. */
static bool plan_split(const frit_sweep *sweep, frit_batch_split *s) {
    const splitting *how = (const splitting *)sweep->sweepers;
    const frit_machine *machine = how->machine;
    if (s->batch.is_summed &&
        (sweep->sweepers->is_strict || !(s->is_partial = frit_find_partial_sums(s->batches, s->op, s->batch.number))))
        return false;
    survey v = {.scratch = sweep->scratch, .machine = machine};
    survey_control(&v, s, s->batches->regions, s->op, sweep->function, 1);
    double copied = cycles_to_copy(&v, s), sure = v.divided;
    if (*how->is_nested && s->op->op == FRIT_OP_WHILE && !frit_count_trips(sweep->scratch, s->op).trips)
        sure /= NESTED_DOUBT;
    if (v.is_unsafe || sure < MIN_TASKS * machine->costs.task || sure < COPYING_SHARE * copied)
        return false;
    double share = (v.is_uneven ? UNEVEN_SHARE : OVERHEAD_SHARE) * v.repeated / v.divided;
    choose_parts(s, fmin(share, 1) * (double)s->batch.rows);
    /* Rows in two parts would count twice. */
    if (s->batch.is_summed && s->parts * s->rows != s->batch.rows)
        return false;
    return s->parts >= ENOUGH_PARTS ||
           (s->parts > 1 && frit_estimate_longest_op(sweep->scratch, frit_body_of(s)->function) <=
                                (double)s->parts * MAX_OP_TASKS * machine->costs.task);
}

/* Takes the batch that gives the most parts. Returns NULL if none is worth cutting. */
static const frit_batch_split *choose_split(const frit_sweep *sweep, const frit_node *op, const bool *is_wanted) {
    const frit_batches *batches = frit_find_batches(sweep->scratch, op);
    frit_dims tried = {0};
    frit_batch_split best = {.parts = 1};
    const frit_batch_region *body = batches ? &batches->regions[op->region_count - 1] : NULL;
    for (int k = 0; body && k < body->function->parameter_count; k++) {
        const frit_node *x = body->function->nodes[k];
        for (int d = 0; (op->op == FRIT_OP_CASE || !frit_is_invariant(op, k)) && d < x->type.shape.count; d++) {
            frit_batch_split s = {op, is_wanted, batches, .batch = frit_batch_at(batches, body, x, d)};
            if (s.batch.rows < 2 || tried.count == FRIT_MAX_RANK ||
                frit_ints_find(FRIT_VIEW(tried), s.batch.number) >= 0)
                continue;
            frit_dims_push(&tried, s.batch.number);
            if (plan_split(sweep, &s) && s.parts > best.parts)
                best = s;
        }
    }
    return best.op ? FRIT_COPY(sweep->scratch, frit_batch_split, &best, 1) : NULL;
}

/* A loop that slicing made is known by its uninitialized carries. */
static bool is_candidate(const frit_sweep *sweep, const frit_node *op) {
    if (op->op != FRIT_OP_WHILE)
        return false;
    for (int k = 0; k < op->operand_count; k++)
        if (frit_is_unset(frit_producer_of(op->operands[k])))
            return false;
    frit_counted_loop counting = frit_count_trips(sweep->scratch, op);
    return frit_estimate_op(sweep->scratch, op) >=
               MIN_TASKS * ((const splitting *)sweep->sweepers)->machine->costs.task &&
           !frit_has_independent_trips(sweep->scratch, &counting);
}

static const void *match_loop(const frit_sweep *sweep, const void *context, const frit_node *loop) {
    (void)context;
    if (!is_candidate(sweep, loop))
        return NULL;
    const frit_node *const *results = find_results(sweep->scratch, sweep->function, loop);
    bool *is_wanted = FRIT_ARRAY(sweep->scratch, bool, loop->result_count);
    for (int k = 0; k < loop->result_count; k++)
        is_wanted[k] = results[k] && !frit_is_invariant(loop, k);
    return choose_split(sweep, loop, is_wanted);
}

static void split_loop(frit_sweep *sweep, const frit_node *loop, const void *split) {
    /* The results that are not wanted are dead, or are their operands. */
    const frit_node **results = sweep->results[loop->id] = frit_copied_operands(sweep, loop);
    frit_build_in_parts(sweep->b, split, frit_copied_operands(sweep, loop), results);
}

/* Cuts the last chain that is worth it, or returns NULL. */
static const frit_function *split_chain(frit_sweep *sweep) {
    int64_t cache = ((const splitting *)sweep->sweepers)->machine->caches.l2;
    for (int i = sweep->function->node_count - 1, tries = MAX_CHAINS; i >= 0 && tries; i--) {
        const frit_node *loop = sweep->function->nodes[i];
        const frit_chain *chain = is_candidate(sweep, loop) ? frit_find_chain(sweep, loop, cache / 4) : NULL;
        if (!chain)
            continue;
        tries--;
        bool *is_wanted = FRIT_ARRAY(sweep->scratch, bool, chain->outputs.count);
        memset(is_wanted, true, (size_t)chain->outputs.count);
        const frit_batch_split *split = choose_split(sweep, chain->op, is_wanted);
        if (!split)
            continue;
        const frit_node **operands = frit_begin_replacing_chain(sweep, chain);
        const frit_node **results = FRIT_ARRAY(sweep->scratch, const frit_node *, chain->outputs.count);
        frit_build_in_parts(sweep->b, split, operands, results);
        return frit_end_replacing_chain(sweep, chain, results);
    }
    return NULL;
}

static const frit_function *sweep_loops(frit_sweep *s) {
    const splitting *how = (const splitting *)s->sweepers;
    *how->is_nested = s->function != how->main;
    for (int count = 0; count < MAX_CHAINS; count++) {
        const frit_function *cut = split_chain(s);
        if (!cut)
            break;
        s->function = cut;
        s->uses = frit_count_uses(s->scratch, cut);
    }
    return frit_sweep_with(s, NULL, match_loop, split_loop);
}

const frit_function *frit_split_batches(frit_arena *arena, const frit_function *function, const frit_machine *machine,
                                        bool is_strict) {
    splitting how = {{.outside_in = sweep_loops, .is_strict = is_strict}, machine, function, &(bool){false}};
    const frit_function *cut = frit_run_sweeps(arena, function, &how.sweepers);
    return cut == function ? function : frit_prune_carries(arena, frit_drop_dead_carries(arena, cut));
}
