/* The scheduler for processors with vector registers. The loops keep their row-major order, and it decides in turn:
 *
 * 1. Loop collapsing. Neighbouring loops become one if every access moves through both as through one.
 * 2. Vectorization of the loop that gives the least estimated time, or of none.
 * 3. Index-set splitting where a test of a pad or a concatenation changes its answer, and unrolling of tiny loops.
 * 4. Unroll-and-jam of one outer loop, and interleaving of the vectorized one.
 * 5. How many of the outermost loops are the grid that threads share.
 *
 * Steps 3 and 4 copy the body, within a budget for the size of the code. For `pad(x, low=1, high=1)` on [1000, 62]:
 *
 *     for i0 in 0..1000                        for i0 in 0..1000
 *       for i1 in 0..64                 ->       for i1 in 0..64: vectorized by 16, split at [1, 63], 14 peeled
 *         test i1 - 1 >= 0
 *         test -i1 + 62 >= 0 */
#include "lower/lower.h"
#include "lower/schedule/scatters.h"
#include "lower/schedule/streaming.h"
#include "plan/nest.h"

#include <math.h>
#include <stdlib.h>

/* Sizes are in vector instructions, in all copies of the body. */
enum {
    MAX_UNROLLED_EXTENT = 4,
    MAX_CODE_SIZE = 2400,
    MAX_INTERLEAVED_SIZE = 400, /* For copies that are made only to overlap their work. */
    MAX_LONG_INTERLEAVED_SIZE = 1000,
    MIN_JAMMED_CYCLES = 24000, /* A shorter nest does not repay the time to compile jammed copies. */
    LONG_CYCLES = 200000,      /* So long a nest soon repays the time to compile more copies. */
    MAX_DIVIDING_SIZE = 20,    /* So short a body is done before its one division is. */
    MIN_CHAINED_CYCLES = 1000, /* A shorter one repays them if it has long chains of instructions. */
    MAX_VECTORS = 4,           /* In one trip of the vectorized loop. */
    JAMMED_COPIES = 4,         /* The results of a reduction that are computed side by side, to share its terms. */
    /* A test left in the vectorized loop makes gathers of its loads, so up to this many ranges are worth any size. */
    MAX_VECTORIZED_RANGES = 8,
    MAX_PART_RANGES = 4096,   /* Splits between the parts of a concatenation copy no code, so there may be many. */
    MIN_MASKED_ELEMENTS = 32, /* Of a loop with those inside it. Fewer take less time than finding their range. */
    MIN_MASKED_TRIPS = 8,     /* With fewer and longer trips, little could be skipped. */
    MIN_GATED_TERMS = 256,    /* Fewer take less time than a branch that is mispredicted. */
    ENOUGH_GRID_POINTS = 64,
    MANY_GRID_POINTS = 1024, /* A grid goes on to so many, as long as each point is worth a few tasks. */
    COARSE_TASKS = 4,
    FAR_STRIDE = 16384, /* In elements. Lanes that store so far apart are as many streams to memory. */
};

/* Stands for a level where no loop is vectorized. */
enum { NO_LOOP = -1 };

typedef struct loop_facts {
    int plain_level;             /* Of the analysed loop whose factors hold for it: the innermost that it collapses. */
    FRIT_VECTOR(int64_t) splits; /* Where its tests change their answers. */
    bool is_linear;              /* No index divides it, and no test depends on it. */
    bool crosses_parts;          /* It runs through the parts of a concatenation. */
} loop_facts;

typedef struct scheduler {
    frit_schedule *schedule;
    const frit_domain *domain;
    const frit_accesses *accesses;
    const frit_machine *machine;
    int first;                        /* The outermost level that may change. */
    loop_facts facts[FRIT_MAX_LOOPS]; /* As the schedule's loops. */
    double runs[FRIT_MAX_LOOPS + 1];  /* How often the code inside each number of analysed loops runs. */
    int64_t code_size;                /* Of the copies of the body so far. */
    int64_t copies, part_ranges;
    bool has_masked_blocks; /* A loop runs over one block of a longer range that is masked. */
} scheduler;

/* How far the access moves for each value of the counter of the schedule's loop at this level. */
static int64_t stride_of(const scheduler *s, const frit_nest_access *access, int level) {
    return frit_factor_of(access->index, s->facts[level].plain_level);
}

static uint64_t bit_of(const scheduler *s, int level) {
    return frit_loop_bit(s->facts[level].plain_level);
}

/* The loops that the index depends on through a quotient or a clamp, or if asked through data too. */
static uint64_t nonlinear_loops(const frit_index *index, bool counts_data) {
    uint64_t loops = 0;
    for (int i = 0; i < index->count; i++) {
        const frit_atom *atom = index->terms[i].atom;
        if (atom->operand || (counts_data && atom->kind == FRIT_ATOM_DATA))
            loops |= atom->loops;
    }
    return loops;
}

static int by_value(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Notes where along the loop the test starts or stops being always true, and always false. */
static void note_splits(frit_arena *arena, loop_facts *facts, int64_t extent, const frit_index *test) {
    int64_t factor = frit_factor_of(test, facts->plain_level), least = test->constant, most = test->constant;
    for (const frit_index_term *term = test->terms; term < test->terms + test->count; term++) {
        if (term->atom->kind == FRIT_ATOM_COUNTER && term->atom->loops == frit_loop_bit(facts->plain_level))
            continue;
        least += term->factor * (term->factor > 0 ? term->atom->min : term->atom->max);
        most += term->factor * (term->factor > 0 ? term->atom->max : term->atom->min);
    }
    for (int side = 0; factor && side < 2; side++) {
        int64_t rest = side ? most : least;
        int64_t split = factor > 0 ? frit_ceil_div(-rest, factor) : frit_floor_div(rest, -factor) + 1;
        if (split > 0 && split < extent)
            FRIT_PUSH(arena, facts->splits, split);
    }
}

static loop_facts gather_facts(frit_arena *arena, const frit_accesses *accesses, int level) {
    loop_facts facts = {.plain_level = level, .is_linear = true};
    for (const frit_nest_access *access = accesses->at; access < frit_accesses_end(accesses); access++) {
        uint64_t loops = frit_is_test(access) ? access->index->loops : nonlinear_loops(access->index, false);
        if (!(loops & frit_loop_bit(level)))
            continue;
        facts.is_linear = false;
        facts.crosses_parts |= access->kind == FRIT_ACCESS_PART_TEST;
        if (frit_is_test(access))
            note_splits(arena, &facts, accesses->loops.at[level].extent, access->index);
    }
    if (facts.splits.count)
        qsort(facts.splits.at, (size_t)facts.splits.count, sizeof(int64_t), by_value);
    int distinct = 0;
    for (int i = 0; i < facts.splits.count; i++)
        if (!distinct || facts.splits.at[i] != facts.splits.at[distinct - 1])
            facts.splits.at[distinct++] = facts.splits.at[i];
    facts.splits.count = distinct;
    return facts;
}

static bool is_ordered(const scheduler *s, int level) {
    return s->accesses->ordered_loops & bit_of(s, level);
}

static bool can_collapse(const scheduler *s, int outer, int inner) {
    if (inner == s->schedule->outer_count || !s->facts[outer].is_linear || !s->facts[inner].is_linear ||
        is_ordered(s, outer) != is_ordered(s, inner))
        return false;
    for (const frit_nest_access *access = s->accesses->at; access < frit_accesses_end(s->accesses); access++) {
        if (stride_of(s, access, outer) != stride_of(s, access, inner) * s->schedule->loops[inner].extent)
            return false;
    }
    return true;
}

static void collapse_loops(scheduler *s) {
    frit_schedule *schedule = s->schedule;
    for (int level = schedule->count - 2; level >= s->first; level--) {
        if (!can_collapse(s, level, level + 1))
            continue;
        schedule->loops[level + 1].extent *= schedule->loops[level].extent;
        size_t after = (size_t)(--schedule->count - level);
        memmove(&schedule->loops[level], &schedule->loops[level + 1], after * sizeof(frit_loop));
        memmove(&s->facts[level], &s->facts[level + 1], after * sizeof(loop_facts));
        schedule->outer_count -= level < schedule->outer_count;
    }
}

static void find_masked_loops(frit_arena *arena, scheduler *s) {
    frit_schedule *schedule = s->schedule;
    frit_indexer x = {.arena = arena};
    frit_masked_loop masked = {.result = frit_index_constant(&x, 0)};
    for (int level = 0; level < schedule->count; level++) {
        frit_loop *loop = &schedule->loops[level];
        masked.loop = (frit_plain_loop){loop->extent, loop->stride};
        masked.term = level == schedule->outer_count ? frit_index_constant(&x, 0) : masked.term;
        int64_t terms = masked.term ? 1 : frit_ints_product(FRIT_VIEW(s->domain->inner));
        frit_mask_bounds bounds = {0};
        if (level >= s->first && loop->extent > MAX_UNROLLED_EXTENT &&
            loop->extent * loop->stride * terms >= MIN_MASKED_ELEMENTS)
            bounds = frit_find_mask_bounds(&x, s->domain, masked);
        loop->mask_bounds = bounds.count;
        for (int i = 0; i < bounds.count; i++)
            s->has_masked_blocks |= bounds.at[i].base->max - bounds.at[i].base->min >= loop->extent;
        frit_atom counter = {
            .kind = FRIT_ATOM_COUNTER, .max = loop->extent - 1, .loops = frit_loop_bit(level), .value = level + 1};
        const frit_index **reached = masked.term ? &masked.term : &masked.result;
        *reached = frit_index_add(&x, *reached, loop->stride, frit_index_leaf(&x, counter));
    }
}

static bool is_scan(const scheduler *s) {
    return s->domain->root && s->domain->root->op == FRIT_OP_SCAN;
}

static bool can_vectorize(const scheduler *s, int level) {
    if (level >= s->schedule->outer_count)
        return s->domain->may_reassociate && (!is_scan(s) || level + 1 == s->schedule->count);
    if (!frit_is_scatter(s->domain) ||
        frit_can_scatter_by_lanes(s->accesses, s->facts[level].plain_level, s->schedule->loops[level].extent))
        return true;
    /* Otherwise the lanes of a scatter stay within one window, so that no two write the same element. */
    for (const frit_nest_access *access = s->accesses->at; access < frit_accesses_end(s->accesses); access++) {
        if (access->kind == FRIT_ACCESS_STORE && !stride_of(s, access, level))
            return false;
    }
    return s->facts[level].plain_level >= frit_loop_depth(s->accesses->ordered_loops);
}

/* With so many lanes in use, along the loop at this level. */
static double access_cost(const scheduler *s, const frit_nest_access *access, int level, double active) {
    const frit_costs *costs = &s->machine->costs;
    if (level == NO_LOOP)
        return costs->access;
    if (nonlinear_loops(access->index, true) & bit_of(s, level))
        return 2 * costs->access + active * costs->lane_access;
    int64_t stride = stride_of(s, access, level);
    if (stride == 0 || stride == 1 || access->kind == FRIT_ACCESS_IOTA || frit_is_test(access))
        return costs->access;
    if (stride == -1 || (stride == 2 && access->kind == FRIT_ACCESS_LOAD))
        return costs->shuffled_access;
    /* A few channels are shuffled too, but are stored so only if the loop over them is the last, and is unrolled. */
    bool is_shuffle = llabs(stride) <= MAX_UNROLLED_EXTENT &&
                      (access->kind == FRIT_ACCESS_LOAD || (!s->domain->root && level + 2 == s->schedule->outer_count));
    bool scatters = access->kind == FRIT_ACCESS_STORE && llabs(stride) > FAR_STRIDE;
    double by_lanes = active * costs->lane_access * (scatters ? 2 : 1);
    return is_shuffle ? fmin(costs->shuffled_access * (double)llabs(stride) / 2, by_lanes) : by_lanes;
}

static frit_ints splits_of(const scheduler *s, int level) {
    return (frit_ints){s->facts[level].splits.at, s->facts[level].splits.count};
}

/* The cycles of the whole nest, if the loop at this level is vectorized. */
static double estimate_cycles(const scheduler *s, int level, int lanes) {
    const frit_costs *costs = &s->machine->costs;
    double vectors = 1, active = 1, cycles = 0;
    int plain_level = FRIT_MAX_LOOPS;
    if (level != NO_LOOP) {
        frit_loop loop = {s->schedule->loops[level].extent, .kind = FRIT_LOOP_VECTORIZED, 1, splits_of(s, level)};
        vectors = (double)frit_trip_count(&loop, lanes);
        active = (double)loop.extent / vectors;
        plain_level = s->facts[level].plain_level;
    }
    for (int depth = 0; depth <= s->accesses->loops.count; depth++)
        cycles += (double)s->accesses->instructions[depth] * costs->instruction * s->runs[depth] /
                  (depth > plain_level ? active : 1);
    for (const frit_nest_access *access = s->accesses->at; access < frit_accesses_end(s->accesses); access++) {
        int depth = frit_loop_depth(access->index->loops);
        cycles += access_cost(s, access, level, active) * s->runs[depth] / (depth > plain_level ? active : 1);
    }
    /* Lanes that share a reduction are combined once for each result, and those of a scan in each vector. */
    if (level >= s->schedule->outer_count) {
        double results = (double)frit_ints_product(FRIT_VIEW(s->domain->outer));
        cycles += costs->horizontal_op * s->domain->reductions.count * results * (is_scan(s) ? vectors : 1);
    }
    return cycles;
}

/* However few its instructions, a nest takes the time to move its elements to and from the cache. */
static double least_cycles(const scheduler *s) {
    const frit_function *nest = s->domain->nest;
    double bytes = 0;
    for (const frit_nest_access *access = s->accesses->at; access < frit_accesses_end(s->accesses); access++) {
        if (access->array == FRIT_NO_ARRAY || (access->kind != FRIT_ACCESS_LOAD && access->kind != FRIT_ACCESS_STORE))
            continue;
        int result = access->array - nest->parameter_count;
        frit_type type = (result < 0 ? nest->nodes[access->array] : nest->results[result])->type;
        bytes += fmin(s->runs[frit_loop_depth(access->index->loops)], (double)frit_type_elements(type)) *
                 frit_dtypes[type.dtype].bytes;
    }
    return bytes * s->machine->costs.l2_byte;
}

/* Returns the level of the loop that it chose. The innermost wins a tie. */
static int vectorize(const scheduler *s, int lanes) {
    frit_schedule *schedule = s->schedule;
    int best = NO_LOOP;
    schedule->cycles = schedule->scalar_cycles = estimate_cycles(s, NO_LOOP, 1);
    for (int level = schedule->count - 1; level >= s->first; level--) {
        if (!can_vectorize(s, level))
            continue;
        schedule->loops[level].vector_cycles = estimate_cycles(s, level, lanes);
        if (schedule->loops[level].vector_cycles < schedule->cycles) {
            schedule->cycles = schedule->loops[level].vector_cycles;
            best = level;
        }
    }
    if (best != NO_LOOP) {
        schedule->loops[best].kind = FRIT_LOOP_VECTORIZED;
        while (schedule->lanes < lanes && schedule->lanes < schedule->loops[best].extent)
            schedule->lanes *= 2;
    }
    return best;
}

static void copy_body(scheduler *s, int64_t copies) {
    s->copies *= copies;
    s->code_size *= copies;
}

static bool afford_copies(scheduler *s, int64_t copies) {
    if (copies * s->code_size > MAX_CODE_SIZE)
        return false;
    copy_body(s, copies);
    return true;
}

static void split_loop(scheduler *s, int level) {
    frit_loop *loop = &s->schedule->loops[level];
    int ranges = s->facts[level].splits.count + 1;
    if (s->facts[level].crosses_parts && ranges * s->part_ranges * s->copies <= MAX_PART_RANGES)
        s->part_ranges *= ranges;
    else if (loop->kind == FRIT_LOOP_VECTORIZED && ranges <= MAX_VECTORIZED_RANGES)
        copy_body(s, ranges);
    else if (!afford_copies(s, ranges))
        return;
    loop->splits = splits_of(s, level);
}

/* Whether the loop's trips must not be jammed, since that would reorder the terms or the updates. */
static bool must_keep_order(const scheduler *s, int level) {
    if (level < s->schedule->outer_count)
        return frit_is_scatter(s->domain);
    return is_scan(s) || !s->domain->may_reassociate;
}

/* Unrolling decides the tests and divisions of a tiny loop, and lets its trips share what does not depend on it. */
static bool unroll_loop(scheduler *s, int level, int vectorized) {
    frit_loop *loop = &s->schedule->loops[level];
    bool gains = level > vectorized || level + 1 == s->schedule->outer_count || !s->facts[level].is_linear;
    if (loop->extent > MAX_UNROLLED_EXTENT || must_keep_order(s, level) || !gains || !afford_copies(s, loop->extent))
        return false;
    loop->kind = FRIT_LOOP_UNROLLED;
    loop->copies = (int)loop->extent;
    return true;
}

/* Whether neighbouring trips of an outer loop would gain from running side by side. In a reduction they can share its
 * vectors of terms, and in a map they can transpose what the lanes would load one by one. */
static bool gains_from_jamming(const scheduler *s, int level, int vectorized) {
    for (const frit_nest_access *access = s->accesses->at; access < frit_accesses_end(s->accesses); access++) {
        if (access->kind != FRIT_ACCESS_LOAD)
            continue;
        int64_t lane_stride = stride_of(s, access, vectorized);
        uint64_t loops = access->index->loops;
        bool shares = lane_stride && loops & bit_of(s, s->schedule->count - 1) && !(loops & bit_of(s, level));
        bool transposes = lane_stride >= s->schedule->lanes && stride_of(s, access, level) == 1;
        if (s->domain->reductions.count ? shares : transposes)
            return true;
    }
    return false;
}

static void unroll_and_jam(scheduler *s, int vectorized) {
    bool transposes = !s->domain->reductions.count;
    int copies = transposes ? s->schedule->lanes : JAMMED_COPIES;
    /* A block may be read whole, which in a strip could stray outside a tile. */
    if (s->domain->root || (transposes && s->accesses->loops.has_strips) || s->schedule->cycles < MIN_JAMMED_CYCLES ||
        copies * s->code_size > MAX_INTERLEAVED_SIZE)
        return;
    /* The blocks of a long sum have ranges far apart, and would all run over all of them. */
    if (s->has_masked_blocks)
        return;
    for (int level = (int)frit_min(vectorized, s->schedule->outer_count) - 1; level >= s->first; level--) {
        frit_loop *loop = &s->schedule->loops[level];
        if (loop->kind == FRIT_LOOP_PLAIN && gains_from_jamming(s, level, vectorized)) {
            loop->kind = transposes ? FRIT_LOOP_TRANSPOSING : FRIT_LOOP_JAMMED;
            loop->copies = copies;
            /* A block fills the registers, and leaves room for no more copies. */
            copy_body(s, transposes ? MAX_LONG_INTERLEAVED_SIZE : copies);
            return;
        }
    }
}

static bool has_gathers(const scheduler *s, int level) {
    for (const frit_nest_access *access = s->accesses->at; access < frit_accesses_end(s->accesses); access++)
        if (nonlinear_loops(access->index, true) & bit_of(s, level))
            return true;
    return false;
}

/* With a second copy of the body, the multipliers take every other quotient (elements/quotients.c). */
static bool waits_for_divider(const scheduler *s) {
    const frit_function *nest = s->domain->nest;
    int count = 0;
    for (int i = 0; i < nest->node_count && s->code_size <= MAX_DIVIDING_SIZE; i++)
        count += nest->nodes[i]->op == FRIT_OP_DIVIDE && nest->nodes[i]->type.dtype == FRIT_F64 &&
                 nest->nodes[i]->operands[1]->op == FRIT_OP_BROADCAST;
    return count == 1;
}

/* A reduction needs several accumulators to hide the latency of its additions, and a long map several chains. */
static void interleave(const scheduler *s, int level) {
    frit_loop *loop = &s->schedule->loops[level];
    bool reduces = s->domain->reductions.count && !(is_scan(s) && level >= s->schedule->outer_count);
    bool is_long = s->schedule->cycles > LONG_CYCLES;
    int64_t room = (is_long ? MAX_LONG_INTERLEAVED_SIZE : MAX_INTERLEAVED_SIZE) / s->code_size;
    bool has_chains = s->schedule->cycles > MIN_CHAINED_CYCLES && frit_has_long_chains(s->domain->nest);
    loop->copies = reduces || (!s->domain->root && (is_long || has_chains)) ? MAX_VECTORS : 1;
    if (loop->copies == 1 && !s->domain->root && s->schedule->cycles > MIN_CHAINED_CYCLES && waits_for_divider(s))
        loop->copies = 2;
    while (loop->copies > 1 &&
           (loop->copies > room || (int64_t)(loop->copies / 2) * s->schedule->lanes >= loop->extent))
        loop->copies /= 2;
    /* A range with two ends may be short, however long the loop is. */
    if (loop->mask_bounds)
        loop->copies = (int)frit_min(loop->copies, loop->mask_bounds > 1 ? 2 - has_gathers(s, level) : MAX_VECTORS);
    while (loop->mask_bounds && loop->copies > 1 && frit_trip_count(loop, s->schedule->lanes) < MIN_MASKED_TRIPS)
        loop->copies /= 2;
}

static int64_t grid_points(const frit_schedule *schedule, int level) {
    return frit_ceil_div(schedule->loops[level].extent, frit_loop_span(&schedule->loops[level], schedule->lanes));
}

static bool can_share_scatter(const scheduler *s) {
    if (!s->schedule->outer_count)
        return false;
    return (s->facts[0].plain_level == 0 && s->accesses->batch_loops & frit_loop_bit(0)) ||
           (grid_points(s->schedule, 0) >= ENOUGH_GRID_POINTS && frit_can_share_updates(s->domain->root, s->machine));
}

static int choose_grid_rank(const scheduler *s) {
    const frit_schedule *schedule = s->schedule;
    if (s->accesses->loops.has_strips)
        return 1;
    double tasks = frit_tasks_worth(s->machine, schedule->cycles);
    /* The estimate counts every part of a concatenation, but after a split each trip has only its own. */
    if (tasks < (s->part_ranges > 1 ? 4 : 2))
        return 0;
    if (frit_is_scatter(s->domain))
        return can_share_scatter(s);
    int rank = 0;
    for (int64_t points = 1; rank < frit_min(schedule->outer_count, FRIT_MAX_GRID_RANK); rank++) {
        bool is_coarse = points < MANY_GRID_POINTS && tasks > (double)(COARSE_TASKS * points);
        if (points >= ENOUGH_GRID_POINTS && !is_coarse)
            break;
        points *= grid_points(schedule, rank);
    }
    return rank;
}

frit_schedule frit_schedule_for_vectors(frit_arena *arena, const frit_accesses *accesses, const frit_machine *machine,
                                        int lanes) {
    frit_schedule schedule = frit_plain_schedule(&accesses->loops);
    scheduler s = {.schedule = &schedule,
                   .machine = machine,
                   .domain = accesses->domain,
                   .accesses = accesses,
                   .first = accesses->loops.has_strips,
                   .runs = {1},
                   .code_size = accesses->count + 1,
                   .copies = 1,
                   .part_ranges = 1};
    for (int level = 0; level < schedule.count; level++) {
        s.facts[level] = gather_facts(arena, accesses, level);
        s.runs[level + 1] = s.runs[level] * (double)schedule.loops[level].extent;
        s.code_size += accesses->instructions[level + 1];
    }

    collapse_loops(&s);
    if (frit_may_have_masks(s.domain))
        find_masked_loops(arena, &s);
    if (frit_ints_product(FRIT_VIEW(s.domain->inner)) >= MIN_GATED_TERMS)
        schedule.gate = frit_find_gate(arena, s.domain);
    int vectorized = vectorize(&s, lanes);
    /* The vectorized loop has the first claim on the budget, and then the others from the innermost outward. */
    if (vectorized != NO_LOOP)
        split_loop(&s, vectorized);
    for (int level = schedule.count - 1; level >= 0; level--)
        if (level != vectorized && (level < s.first || !unroll_loop(&s, level, vectorized)))
            split_loop(&s, level);
    if (vectorized != NO_LOOP) {
        unroll_and_jam(&s, vectorized);
        interleave(&s, vectorized);
    }
    schedule.cycles = fmax(schedule.cycles, least_cycles(&s));
    schedule.grid.rank = choose_grid_rank(&s);
    schedule.streams = !accesses->loops.has_strips && frit_should_stream(&schedule, s.domain, machine);
    if (frit_is_scatter(s.domain))
        frit_schedule_windows(&schedule, accesses, machine, lanes);
    return schedule;
}
