#include "lower/schedule/small_loop.h"

enum {
    MAX_REGISTERS = 16,       /* For one array. */
    MAX_UNROLLED_POINTS = 64, /* Of a nest, counting the terms of its reductions. */
    MAX_UNROLLED_WORK = 256,  /* Those points times the nest's nodes. More is quicker in vectors. */
    COSTLY_NODES = 16,        /* What a math function counts for. */
};

typedef struct loop_scheduler {
    frit_arena *arena;
    frit_small_loop_schedule *schedule;
    const frit_machine *machine;
    int most_lanes;
    bool *needs_memory; /* For each of the loop's buffers: some access could not name a register. */
} loop_scheduler;

int frit_small_loop_argument(const frit_small_loop_schedule *schedule, int buffer) {
    return frit_find_small_loop_buffer(schedule->buffers, buffer);
}

static const frit_image_buffer *buffer_of(const frit_small_loop_schedule *schedule, int argument) {
    return &schedule->plan->buffers.at[schedule->buffers.at[argument]];
}

static bool is_tiny(const frit_domain *domain, bool has_registers) {
    int64_t results = frit_ints_product(FRIT_VIEW(domain->outer)),
            points = results * frit_ints_product(FRIT_VIEW(domain->inner));
    int computing = 0;
    for (int i = domain->nest->parameter_count; i < domain->nest->node_count; i++)
        computing += frit_has_trait(domain->nest->nodes[i], FRIT_TRAIT_COSTLY) ? COSTLY_NODES : 1;
    /* A longer sum reads arrays that are in memory, and one term after another would be a long chain. */
    return points <= MAX_UNROLLED_POINTS && points <= results * MAX_REGISTERS &&
           (results <= 2 || (has_registers && results <= MAX_REGISTERS && points * computing <= MAX_UNROLLED_WORK));
}

/* Whether the data may say where an access is. */
static bool has_starts(const frit_function *nest) {
    for (int i = nest->parameter_count; i < nest->node_count; i++) {
        frit_op op = nest->nodes[i]->op;
        if (op == FRIT_OP_DYNAMIC_SLICE || op == FRIT_OP_DYNAMIC_UPDATE_SLICE || op == FRIT_OP_GATHER ||
            op == FRIT_OP_SCATTER)
            return true;
    }
    return false;
}

static void schedule_nest(loop_scheduler *s, frit_scheduled_nest *n) {
    if (!is_tiny(&n->domain, s->schedule->step->node != NULL)) {
        n->accesses = frit_analyse_nest(s->arena, &n->domain, 1);
        n->schedule = frit_schedule_for_vectors(s->arena, &n->accesses, s->machine, s->most_lanes);
        n->schedule.grid.rank = 0;
        s->schedule->lanes = s->most_lanes;
        return;
    }
    n->accesses.loops = frit_loops_over(&n->domain, 1);
    if (has_starts(n->domain.nest))
        n->accesses = frit_find_accesses(s->arena, &n->domain, n->accesses.loops);
    n->schedule = frit_plain_schedule(&n->accesses.loops);
    for (frit_loop *loop = n->schedule.loops; loop < n->schedule.loops + n->schedule.count; loop++) {
        loop->kind = FRIT_LOOP_UNROLLED;
        loop->copies = (int)loop->extent;
    }
}

/* Whether the counter is a constant in each copy of the body: no range of the loop has two whole trips. */
static bool has_constant_counter(const frit_loop *loop) {
    for (int range = 0; range <= loop->splits.count; range++)
        if (frit_range_size(loop, range) >= 2 * (int64_t)loop->copies)
            return false;
    return loop->kind != FRIT_LOOP_VECTORIZED;
}

/* A buffer may hold values of several types in turn, but its registers have one width. */
static void note_use(const loop_scheduler *s, int argument, int part_bytes) {
    s->needs_memory[argument] |= part_bytes != buffer_of(s->schedule, argument)->part_bytes;
}

static void note_accesses(const loop_scheduler *s, const frit_scheduled_nest *n) {
    const frit_function *nest = n->domain.nest;
    uint64_t counted_loops = 0;
    bool is_vectorized = false;
    for (int level = 0; level < n->schedule.count; level++) {
        if (!has_constant_counter(&n->schedule.loops[level]))
            counted_loops |= frit_collapsed_loops(&n->schedule, level, &n->accesses.loops);
        is_vectorized |= n->schedule.loops[level].kind == FRIT_LOOP_VECTORIZED;
    }
    for (int i = 0; i < nest->parameter_count + nest->result_count; i++) {
        bool is_result = i >= nest->parameter_count;
        frit_dtype dtype = (is_result ? nest->results[i - nest->parameter_count] : nest->nodes[i])->type.dtype;
        note_use(s, n->arguments[i], frit_dtypes[frit_real_dtype(dtype)].bytes);
        /* A register has the same element in all its lanes, which a vectorized nest does not promise. */
        s->needs_memory[n->arguments[i]] |= is_result && is_vectorized;
    }
    for (int i = 0; i < n->accesses.count; i++) {
        const frit_nest_access *access = &n->accesses.at[i];
        if (access->array != FRIT_NO_ARRAY && (access->is_indirect || access->index->loops & counted_loops))
            s->needs_memory[n->arguments[access->array]] = true;
    }
}

static void add_nest(loop_scheduler *s, const frit_step *step) {
    const frit_function *nest = step->fusion.nests.at->function;
    frit_scheduled_nest *n = FRIT_NEW(s->arena, frit_scheduled_nest);
    int *arguments = FRIT_ARRAY(s->arena, int, nest->parameter_count + nest->result_count);
    for (int i = 0; i < nest->parameter_count + nest->result_count; i++)
        arguments[i] = frit_small_loop_argument(s->schedule, step->fusion.nests.at->arrays.at[i]);
    n->arguments = arguments;
    n->domain = frit_find_domain(s->arena, nest);
    schedule_nest(s, n);
    note_accesses(s, n);
    FRIT_PUSH(s->arena, s->schedule->nests, n);
}

static void note_buffer(const loop_scheduler *s, int buffer, int part_bytes) {
    note_use(s, frit_small_loop_argument(s->schedule, buffer), part_bytes);
}

static void note_copy(const loop_scheduler *s, int from, int to) {
    int part_bytes = s->schedule->plan->buffers.at[to].part_bytes;
    note_buffer(s, from, part_bytes);
    note_buffer(s, to, part_bytes);
    if (s->schedule->plan->buffers.at[to].bytes > (int64_t)MAX_REGISTERS * part_bytes)
        s->schedule->lanes = s->most_lanes;
}

static void add_step(loop_scheduler *s, const frit_step *step) {
    switch (step->kind) {
    case FRIT_STEP_FUSION: add_nest(s, step); break;
    case FRIT_STEP_COPY: note_copy(s, step->copy.from, step->copy.to); break;
    case FRIT_STEP_CASE: note_buffer(s, step->branch.index, sizeof(int32_t)); break;
    case FRIT_STEP_WHILE:
        note_buffer(s, step->loop.predicate, 1);
        for (int i = 0; i < step->loop.swap_count; i++)
            note_copy(s, step->loop.swaps[i].next, step->loop.swaps[i].carry);
        break;
    default: break;
    }
    for (int b = 0; b < frit_count_blocks(step); b++)
        for (int i = 0; i < frit_block_of(step, b).count; i++)
            add_step(s, frit_block_of(step, b).steps[i]);
}

frit_small_loop_schedule frit_schedule_small_loop(frit_arena *arena, const frit_plan *plan, const frit_step *step,
                                                  const frit_machine *machine, int lanes) {
    bool *is_written;
    frit_ints buffers = frit_list_small_loop_buffers(arena, step, &is_written);
    bool *in_registers = FRIT_ARRAY(arena, bool, buffers.count);
    frit_small_loop_schedule schedule = {plan, step, buffers, FRIT_MIN_LANES, .in_registers = in_registers};
    loop_scheduler s = {arena, &schedule, machine, lanes, FRIT_ARRAY(arena, bool, buffers.count)};
    add_step(&s, step);
    /* The loads of an array that is only read need no registers of their own. */
    for (int i = 0; step->node && i < buffers.count; i++) {
        const frit_image_buffer *buffer = buffer_of(&schedule, i);
        in_registers[i] =
            is_written[i] && !s.needs_memory[i] && buffer->bytes <= (int64_t)MAX_REGISTERS * buffer->part_bytes;
    }
    FRIT_VECTOR(int64_t) read_only = {0};
    for (int i = 0; i < buffers.count; i++)
        if (!is_written[i])
            FRIT_PUSH(arena, read_only, buffers.at[i]);
    schedule.read_only = (frit_ints){read_only.at, read_only.count};
    return schedule;
}

static void print_buffers(frit_text *text, const frit_small_loop_schedule *schedule, const int *arguments, int count) {
    for (int i = 0; i < count; i++)
        frit_print_buffer_name(text, schedule->plan->buffers, schedule->buffers.at[arguments[i]]);
}

void frit_print_small_loop_schedule(frit_text *text, const frit_small_loop_schedule *schedule) {
    frit_print(text, "in registers:");
    int held = 0;
    for (int i = 0; i < schedule->buffers.count; i++)
        if (schedule->in_registers[i]) {
            print_buffers(text, schedule, &i, 1);
            held++;
        }
    frit_print(text, held ? "\n" : " nothing\n");
    for (int i = 0; i < schedule->nests.count; i++) {
        const frit_scheduled_nest *n = schedule->nests.at[i];
        const frit_function *nest = n->domain.nest;
        frit_print(text, "\nnest");
        print_buffers(text, schedule, n->arguments, nest->parameter_count);
        frit_print(text, " ->");
        print_buffers(text, schedule, n->arguments + nest->parameter_count, nest->result_count);
        frit_print(text, "\n");
        if (n->accesses.count)
            frit_print_accesses(text, &n->accesses);
        frit_print_schedule(text, &n->schedule, &n->accesses.loops);
    }
}
