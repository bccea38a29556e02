/* Removes the overhead of going from step to step in a loop. A loop whose steps are all short becomes one kernel. In
 * any other loop, each run of short steps does, with its copies and its branches, so that a trip only goes from those
 * kernels to the library's routines and the long kernels, and back:
 *
 *     while:  fusion, copy, case(copy)(fusion), solve, fusion, fusion    ->    while:  kernel, solve, kernel */
#include "ir/thin_product.h"
#include "plan/buffers.h"
#include "plan/nest.h"

/* For one trip. Beyond these the overhead of the steps is small beside their work, or the kernel would be huge. */
enum { MAX_ELEMENTS = 8192, MAX_NODES = 2048 };
/* For one step of a run. A longer step keeps its own kernel, which others that are alike share, and profiles name. */
enum { MAX_SHORT_ELEMENTS = 1024, MAX_SHORT_NODES = 64 };

typedef struct loop_size {
    const frit_planner *p;
    int64_t elements, nodes;
    frit_buffer_list buffers;
    bool is_run; /* It may have no loop, and each of its steps must be short. */
} loop_size;

static void measure_nest(loop_size *size, const frit_function *nest) {
    const frit_node *root = frit_producer_of(nest->results[0]);
    int64_t elements =
        frit_type_elements(frit_updates_in_place(root) ? frit_updates_of(root)->type : nest->results[0]->type);
    for (int i = 0; i < nest->node_count; i++)
        if (frit_is_long_reduction(nest->nodes[i]))
            elements = frit_type_elements(nest->nodes[i]->operands[0]->type);
    /* Such a product is faster under its own schedule, which adds up the lanes of several sums at once. */
    for (int i = 0; i < nest->node_count; i++)
        size->elements += frit_sums_thin_product_by(nest->nodes[i], false) ? MAX_ELEMENTS : 0;
    size->elements += elements;
    size->nodes += nest->node_count;
}

static void note_buffer(void *context, int *buffer) {
    loop_size *size = context;
    FRIT_PUSH(size->p->scratch, size->buffers, *buffer);
}

static void measure_copy(loop_size *size, int to) {
    const frit_image_buffer *buffer = &frit_buffer_at(size->p, to)->buffer;
    size->elements += buffer->bytes / buffer->part_bytes;
}

static bool measure_step(loop_size *size, frit_step *step) {
    if (step->kind == FRIT_STEP_LIBRARY || (step->kind == FRIT_STEP_FUSION && step->fusion.strips > 1))
        return false;
    if (step->kind == FRIT_STEP_WHILE && step->loop.parallel.trips)
        return false;
    if (size->is_run && (step->kind == FRIT_STEP_WHILE || step->kind == FRIT_STEP_SMALL_LOOP))
        return false;
    int64_t elements = size->elements, nodes = size->nodes;
    for (int n = 0; n < frit_nests_of(step).count; n++)
        measure_nest(size, step->fusion.nests.at[n].function);
    if (step->kind == FRIT_STEP_COPY)
        measure_copy(size, step->copy.to);
    /* In one kernel, a carry is copied where it would have been swapped. */
    for (int i = 0; step->kind == FRIT_STEP_WHILE && i < step->loop.swap_count; i++)
        measure_copy(size, step->loop.swaps[i].carry);
    if (size->is_run && (size->elements - elements > MAX_SHORT_ELEMENTS || size->nodes - nodes > MAX_SHORT_NODES))
        return false;
    if (step->kind != FRIT_STEP_SMALL_LOOP)
        frit_visit_buffers(step, note_buffer, size);
    for (int b = 0; b < frit_count_blocks(step); b++)
        for (int i = 0; i < frit_block_of(step, b).count; i++)
            if (!measure_step(size, frit_block_of(step, b).steps[i]))
                return false;
    return (size->is_run || size->elements <= MAX_ELEMENTS) && ++size->nodes <= MAX_NODES;
}

void frit_wrap_small_loop(frit_planner *p, frit_step_list *block, const int *carries, int count, int start) {
    loop_size size = {.p = p};
    for (int k = 0; k < count; k++)
        FRIT_PUSH(p->scratch, size.buffers, carries[k]);
    frit_step *loop = block->at[block->count - 1];
    if (!measure_step(&size, loop))
        return;
    block->count--;
    frit_block inner = {FRIT_COPY(p->arena, frit_step *, &loop, 1), 1};
    frit_buffer_ids buffers = {FRIT_COPY(p->arena, int, size.buffers.at, size.buffers.count), size.buffers.count};
    const frit_step *wrapper = frit_add_step(
        p, block, (frit_step){FRIT_STEP_SMALL_LOOP, .node = loop->node, .small_loop = {inner, buffers, count}});
    frit_hold_buffer_since(p, wrapper->workspace, start);
}

static int first_time(const frit_step *step) {
    for (int b = 0; b < frit_count_blocks(step); b++)
        if (frit_block_of(step, b).count)
            return first_time(frit_block_of(step, b).steps[0]);
    return step->time;
}

static void list_step(frit_planner *p, frit_step *step) {
    step->id = p->steps.count;
    FRIT_PUSH(p->arena, p->steps, step);
}

/* The kernel does the steps in their order, so only its workspace needs a lifetime. */
static frit_step *wrap_run(frit_planner *p, frit_block run, frit_buffer_list buffers) {
    const frit_step *last = run.steps[run.count - 1];
    frit_step wrapper = {FRIT_STEP_SMALL_LOOP, .time = last->time, .runs = last->runs,
                         .workspace = frit_add_buffer(p, (frit_image_buffer){.kind = FRIT_BUFFER_SCRATCH}, 0),
                         .small_loop = {run, {FRIT_COPY(p->arena, int, buffers.at, buffers.count), buffers.count}, 0}};
    frit_buffer_at(p, wrapper.workspace)->buffer.first = first_time(run.steps[0]);
    frit_buffer_at(p, wrapper.workspace)->buffer.last = last->time;
    return FRIT_COPY(p->arena, frit_step, &wrapper, 1);
}

/* How many steps from the first on can be one run. */
static int measure_run(loop_size *size, frit_block steps) {
    int count = 0, buffers = 0;
    while (count < steps.count && measure_step(size, steps.steps[count])) {
        buffers = size->buffers.count;
        count++;
    }
    size->buffers.count = buffers;
    return count;
}

typedef enum setting { OUTSIDE_LOOPS, IN_LOOP, IN_KERNEL } setting;

static frit_block wrap_block(frit_planner *p, frit_block block, setting where);

static void wrap_within(frit_planner *p, frit_step *step, setting where) {
    if (step->kind == FRIT_STEP_SMALL_LOOP) {
        wrap_block(p, step->small_loop.wrapped, IN_KERNEL);
    } else if (step->kind == FRIT_STEP_WHILE) {
        step->loop.condition = wrap_block(p, step->loop.condition, where == IN_KERNEL ? where : IN_LOOP);
        step->loop.body = wrap_block(p, step->loop.body, where == IN_KERNEL ? where : IN_LOOP);
    } else if (step->kind == FRIT_STEP_CASE) {
        frit_block *branches = FRIT_ARRAY(p->arena, frit_block, step->branch.count);
        for (int b = 0; b < step->branch.count; b++)
            branches[b] = wrap_block(p, step->branch.branches[b], where);
        step->branch.branches = branches;
    }
}

/* It also lists the steps afresh, each after those within it. */
static frit_block wrap_block(frit_planner *p, frit_block block, setting where) {
    frit_step_list steps = {0};
    for (int i = 0, count; i < block.count; i += (int)frit_max(count, 1)) {
        loop_size size = {.p = p, .is_run = true};
        frit_step *step = block.steps[i];
        count = where == IN_LOOP ? measure_run(&size, (frit_block){block.steps + i, block.count - i}) : 0;
        if (count > 1 || (count && step->kind == FRIT_STEP_CASE))
            step = wrap_run(p, (frit_block){block.steps + i, count}, size.buffers);
        wrap_within(p, step, where);
        list_step(p, step);
        FRIT_PUSH(p->arena, steps, step);
    }
    return (frit_block){steps.at, steps.count};
}

frit_block frit_wrap_short_steps(frit_planner *p, frit_block main) {
    p->steps.count = 0;
    return wrap_block(p, main, OUTSIDE_LOOPS);
}
