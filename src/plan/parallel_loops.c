/* Finds parallel loops: those whose trips depend on nothing but the counter, and write parts of the state that do not
 * overlap. The loader may then give each thread trips of its own.
 *
 *   while i < 8: y[i] = f(x[i])      parallel
 *   while i < 8: x[i] = f(x[i])      parallel
 *   while i < 8: s = s + f(x[i])     not parallel, since a trip needs the one before */
#include "plan/parallel_loops.h"

#include "base/machine.h"
#include "passes/loops/apart.h"
#include "passes/loops/work.h"
#include "plan/buffers.h"
#include "plan/nest.h"

enum {
    MIN_TASKS = 4,   /* Of work in the whole loop. */
    STEP_CYCLES = 4, /* For a step that is not the library's, beside its ops. */
};

bool frit_is_parallel_loop(frit_arena *arena, const frit_counted_loop *counting) {
    return frit_has_independent_trips(arena, counting) && !frit_has_node(counting->loop->regions[1], frit_calls_out);
}

static bool is_buffer(const frit_planner *p, int buffer, int wanted) {
    return buffer >= 0 && frit_buffer_at(p, buffer) == frit_buffer_at(p, wanted);
}

/* Whether the plan moves or rewrites all of a buffer where the graph only updates a part. */
static bool writes_whole(const frit_planner *p, const frit_step *step, int buffer) {
    bool writes =
        step->kind == FRIT_STEP_COPY && (is_buffer(p, step->copy.to, buffer) || is_buffer(p, step->copy.from, buffer));
    for (int n = 0; n < frit_nests_of(step).count; n++) {
        const frit_fused_nest *nest = &frit_nests_of(step).at[n];
        for (int i = 0; i < nest->function->result_count; i++)
            writes |= is_buffer(p, nest->arrays.at[nest->function->parameter_count + i], buffer) &&
                      !frit_updates_in_place(frit_producer_of(nest->function->results[i]));
    }
    for (int i = 0; step->kind == FRIT_STEP_WHILE && i < step->loop.swap_count; i++)
        writes |= is_buffer(p, step->loop.swaps[i].carry, buffer);
    for (int b = 0; b < frit_count_blocks(step); b++)
        for (int i = 0; !writes && i < frit_block_of(step, b).count; i++)
            writes = writes_whole(p, frit_block_of(step, b).steps[i], buffer);
    return writes;
}

/* What the steps take beside their ops' arithmetic, in all their runs. */
static double overhead_of(const frit_step *step) {
    double cycles =
        step->runs * (step->kind == FRIT_STEP_LIBRARY ? frit_reference_machine.costs.step_start : STEP_CYCLES);
    for (int b = 0; b < frit_count_blocks(step); b++)
        for (int i = 0; i < frit_block_of(step, b).count; i++)
            cycles += overhead_of(frit_block_of(step, b).steps[i]);
    return cycles;
}

/* A small loop gets a loop around it, whose trips are ranges of its own. */
static frit_step *surround(frit_planner *p, frit_step_list *block, int start) {
    frit_step *kernel = block->at[--block->count];
    const frit_step *inner = kernel->small_loop.wrapped.steps[0];
    frit_buffer_at(p, kernel->workspace)->buffer.first = start + 1; /* So that each thread has its own. */
    frit_loop_step loop = {.body = {FRIT_COPY(p->arena, frit_step *, &kernel, 1), 1}, .parallel = inner->loop.parallel};
    loop.parallel.sharing = FRIT_SHARE_RANGES;
    frit_step *outer = frit_add_step(p, block, (frit_step){FRIT_STEP_WHILE, .node = inner->node, .loop = loop});
    frit_touch_buffer(p, loop.parallel.counter);
    return outer;
}

void frit_mark_parallel_loop(frit_planner *p, frit_step_list *block, const frit_counted_loop *counting,
                             const int *carries, int start) {
    frit_step *added = block->at[block->count - 1];
    frit_step *loop = added->kind == FRIT_STEP_WHILE ? added : added->small_loop.wrapped.steps[0];
    const frit_node *node = counting->loop;
    double task = frit_reference_machine.costs.task, trips = (double)counting->trips;
    double cycles = trips > 1 ? frit_estimate_op(p->scratch, node) + overhead_of(loop) / loop->runs : 0;
    if (cycles < MIN_TASKS * task || !frit_is_parallel_loop(p->scratch, counting))
        return;
    for (int k = 0; k < node->operand_count; k++)
        if (k != counting->counter && !frit_is_invariant(node, k) && writes_whole(p, loop, carries[k]))
            return;
    loop->loop.parallel.first = counting->first;
    loop->loop.parallel.trips = counting->trips;
    loop->loop.parallel.counter = carries[counting->counter];
    loop->loop.parallel.start = start;
    if (frit_estimate_longest_op(p->scratch, node->regions[1]) <= trips * task)
        loop->loop.parallel.sharing = FRIT_SHARE_ALWAYS;
    /* Long trips gain nothing from being in one kernel, and the loops within them could not pause there. */
    if (loop != added && cycles < trips * task)
        loop = surround(p, block, start);
    else
        block->at[block->count - 1] = loop;
    loop->workspace = frit_add_buffer(p, (frit_image_buffer){.kind = FRIT_BUFFER_SCRATCH}, 0);
    frit_hold_buffer_since(p, loop->workspace, start);
}
