/* Finds the loops whose trips would be mostly the overhead of going from step to step. */
#include "ir/thin_product.h"
#include "plan/buffers.h"
#include "plan/nest.h"

/* For one trip. Beyond these the overhead of the steps is small beside their work, or the kernel would be huge. */
enum { MAX_ELEMENTS = 8192, MAX_NODES = 2048 };

typedef struct loop_size {
    const frit_planner *p;
    int64_t elements, nodes;
    frit_buffer_list buffers;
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
    for (int n = 0; n < frit_nests_of(step).count; n++)
        measure_nest(size, step->fusion.nests.at[n].function);
    if (step->kind == FRIT_STEP_COPY)
        measure_copy(size, step->copy.to);
    /* In one kernel, a carry is copied where it would have been swapped. */
    for (int i = 0; step->kind == FRIT_STEP_WHILE && i < step->loop.swap_count; i++)
        measure_copy(size, step->loop.swaps[i].carry);
    if (step->kind != FRIT_STEP_SMALL_LOOP)
        frit_visit_buffers(step, note_buffer, size);
    for (int b = 0; b < frit_count_blocks(step); b++)
        for (int i = 0; i < frit_block_of(step, b).count; i++)
            if (!measure_step(size, frit_block_of(step, b).steps[i]))
                return false;
    return size->elements <= MAX_ELEMENTS && ++size->nodes <= MAX_NODES;
}

bool frit_wrap_small_loop(frit_planner *p, frit_step_list *block, const int *carries, int count, int start) {
    loop_size size = {.p = p};
    for (int k = 0; k < count; k++)
        FRIT_PUSH(p->scratch, size.buffers, carries[k]);
    frit_step *loop = block->at[block->count - 1];
    if (!measure_step(&size, loop))
        return false;
    block->count--;
    frit_block inner = {FRIT_COPY(p->arena, frit_step *, &loop, 1), 1};
    frit_buffer_ids buffers = {FRIT_COPY(p->arena, int, size.buffers.at, size.buffers.count), size.buffers.count};
    const frit_step *wrapper = frit_add_step(
        p, block, (frit_step){FRIT_STEP_SMALL_LOOP, .node = loop->node, .small_loop = {inner, buffers, count}});
    frit_hold_buffer_since(p, wrapper->workspace, start);
    return true;
}
